//! A PostgreSQL whose superuser `postgres` needs no password.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use postgres::{Client, NoTls};

use crate::{Daemon, free_port, succeed, tools};

pub struct PostgresServer {
    pub daemon: Daemon,
    pub port: u16,
    programs: PathBuf,
    settings: Vec<String>,
    databases: AtomicU32,
}

impl PostgresServer {
    /// For tests that do not disturb the server.
    pub fn shared() -> &'static Self {
        static SERVER: LazyLock<PostgresServer> = LazyLock::new(|| PostgresServer::start(&["fsync=off"]));
        &SERVER
    }

    /// The newest version, from conda-forge.
    pub fn newest() -> &'static Self {
        static SERVER: LazyLock<PostgresServer> = LazyLock::new(|| {
            PostgresServer::from(tools::conda("postgresql-18", &["postgresql=18"]).join("bin"), &["fsync=off"])
        });
        &SERVER
    }

    /// The folder of the system's own programs.
    pub fn programs() -> PathBuf {
        tools::debian(&["postgresql"], || {
            let debian = std::fs::read_dir("/usr/lib/postgresql")
                .into_iter()
                .flatten()
                .flatten()
                .map(|version| version.path().join("bin/initdb"));
            debian.filter(|initdb| initdb.exists()).max().or_else(|| tools::on_path("initdb"))?.parent().map(Into::into)
        })
    }

    pub fn start(settings: &[&str]) -> Self {
        Self::from(Self::programs(), settings)
    }

    fn from(programs: PathBuf, settings: &[&str]) -> Self {
        let options =
            ["--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
        Self::filled_by(programs, settings, "initdb", &options)
    }

    /// A streaming replica of this server.
    pub fn replica(&self) -> Self {
        let options = [
            "--pgdata=data",
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            "--dbname",
            &self.url("postgres"),
        ];
        Self::filled_by(
            self.programs.clone(),
            &self.settings.iter().map(String::as_str).collect::<Vec<_>>(),
            "pg_basebackup",
            &options,
        )
    }

    fn filled_by(programs: PathBuf, settings: &[&str], program: &str, options: &[&str]) -> Self {
        let daemon = Daemon::new("postgres");
        succeed(daemon.command(programs.join(program)).args(options));
        let settings = settings.iter().map(ToString::to_string).collect();
        let mut server = Self { daemon, port: free_port(), programs, settings, databases: AtomicU32::new(0) };
        server.restart();
        server
    }

    /// Stops the server as a crash would, if it is running, and starts it.
    pub fn restart(&mut self) {
        self.daemon.stop();
        let mut command = Command::new(self.programs.join("postgres"));
        command.args(["-D", "data", "-k", "", "-p", &self.port.to_string()]);
        let always = ["listen_addresses=127.0.0.1", "timezone=UTC", "max_prepared_transactions=5"];
        for setting in always.into_iter().chain(self.settings.iter().map(String::as_str)) {
            command.args(["-c", setting]);
        }
        let url = self.url("postgres");
        self.daemon.start(&command, "QUIT", || Client::connect(&url, NoTls).is_ok());
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }

    pub fn connect(&self, database: &str) -> Client {
        Client::connect(&self.url(database), NoTls).expect("a connection")
    }

    /// Returns its name.
    pub fn new_database(&self) -> String {
        let name = format!("test_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.connect("postgres").batch_execute(&format!("CREATE DATABASE {name}")).expect("a new database");
        name
    }
}
