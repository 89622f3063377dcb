//! A MariaDB or a MySQL whose `root` needs no password.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use mysql::prelude::Queryable;
use mysql::{Conn, OptsBuilder};

use crate::{Daemon, free_port, succeed, tools};

pub struct MysqlServer {
    pub daemon: Daemon,
    pub port: u16,
    program: PathBuf,
    settings: Vec<String>,
    databases: AtomicU32,
}

impl MysqlServer {
    /// For servers whose data need not survive a crash.
    pub const HASTY: &[&str] = &["--innodb-flush-log-at-trx-commit=0", "--skip-innodb-doublewrite"];

    /// MariaDB, for tests that do not disturb the server.
    pub fn shared() -> &'static Self {
        static SERVER: LazyLock<MysqlServer> = LazyLock::new(|| MysqlServer::start(MysqlServer::HASTY));
        &SERVER
    }

    /// The system's MariaDB. Settings are the server's own options, such as `--local-infile=0`.
    pub fn start(settings: &[&str]) -> Self {
        let program = tools::debian(&["mariadb-server"], || tools::on_path("mariadbd"));
        let daemon = Daemon::new("mariadb");
        let options = ["--auth-root-authentication-method=normal", "--skip-test-db", "--innodb-log-file-size=8M"];
        succeed(daemon.command("mariadb-install-db").args(places(&daemon)).args(options));
        Self::running(daemon, program, settings)
    }

    /// MySQL 8.4, from conda-forge.
    pub fn start_mysql8(settings: &[&str]) -> Self {
        let program = tools::conda("mysql-8.4", &["mysql-server=8.4"]).join("bin/mysqld");
        let daemon = Daemon::new("mysql");
        succeed(daemon.command(&program).args(places(&daemon)).arg("--initialize-insecure").args(Self::HASTY));
        Self::running(daemon, program, &[&["--mysqlx=0", "--skip-log-bin"], settings].concat())
    }

    fn running(daemon: Daemon, program: PathBuf, settings: &[&str]) -> Self {
        let settings = settings.iter().map(ToString::to_string).collect();
        let mut server = Self { daemon, port: free_port(), program, settings, databases: AtomicU32::new(0) };
        server.restart();
        server
    }

    /// Stops the server as a crash would, if it is running, and starts it.
    pub fn restart(&mut self) {
        self.daemon.stop();
        let mut command = Command::new(&self.program);
        command.args(places(&self.daemon)).arg(format!("--port={}", self.port));
        command.arg(format!("--socket={}/socket", self.daemon.folder.display()));
        command.args(["--bind-address=127.0.0.1", "--character-set-server=utf8mb4", "--default-time-zone=+00:00"]);
        command.args(&self.settings);
        let options = self.options("mysql");
        self.daemon.start(&command, "KILL", || Conn::new(options.clone()).is_ok());
    }

    pub fn url(&self, database: &str) -> String {
        format!("mysql://root@127.0.0.1:{}/{database}", self.port)
    }

    fn options(&self, database: &str) -> OptsBuilder {
        let address = OptsBuilder::new().ip_or_hostname(Some("127.0.0.1")).tcp_port(self.port).prefer_socket(false);
        address.user(Some("root")).db_name(Some(database))
    }

    pub fn connect(&self, database: &str) -> Conn {
        Conn::new(self.options(database)).expect("a connection")
    }

    /// Returns its name.
    pub fn new_database(&self) -> String {
        let name = format!("test_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.connect("mysql").query_drop(format!("CREATE DATABASE {name}")).expect("a new database");
        name
    }
}

/// Keeps the server to its own folder. One that starts removes other servers' files from its temporary folder.
fn places(daemon: &Daemon) -> [String; 3] {
    let folder = daemon.folder.display();
    ["--no-defaults".to_owned(), format!("--datadir={folder}/data"), format!("--tmpdir={folder}")]
}
