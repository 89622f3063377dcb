//! Other ends, reached by Highwater through Debian's ODBC drivers and read back by their own clients.

use std::path::Path;

use super::{End, MysqlEnd, PostgresEnd, Rows};
use crate::servers::{MysqlServer, PostgresServer};
use crate::tools;

pub struct OdbcEnd {
    url: String,
    inner: Box<dyn End>,
}

/// The start of a URL for the driver that `package` registers as `name`.
fn driver(package: &str, name: &str) -> String {
    let registry = Path::new("/etc/odbcinst.ini");
    let is_registered = || std::fs::read_to_string(registry).is_ok_and(|text| text.contains(&format!("[{name}]")));
    tools::debian(&[package], || is_registered().then(|| registry.into()));
    format!("odbc:Driver={{{name}}}")
}

impl OdbcEnd {
    pub fn postgres_url(server: &PostgresServer, database: &str) -> String {
        let driver = driver("odbc-postgresql", "PostgreSQL Unicode");
        format!("{driver};Server=127.0.0.1;Port={};Database={database};UID=postgres;CommLog=0", server.port)
    }

    pub fn postgres(server: &PostgresServer) -> Self {
        let inner = PostgresEnd::on(server);
        Self { url: Self::postgres_url(server, &inner.database), inner: Box::new(inner) }
    }

    pub fn mariadb(server: &'static MysqlServer) -> Self {
        let (driver, inner) = (driver("odbc-mariadb", "MariaDB Unicode"), MysqlEnd::on(server));
        let url = format!("{driver};Server=127.0.0.1;Port={};Database={};UID=root", server.port, inner.database);
        Self { url, inner: Box::new(inner) }
    }

    pub fn sqlite(path: &Path) -> Self {
        let inner = super::sqlite::create(path);
        let file = inner.url().replace("sqlite:", "");
        Self { url: format!("{};Database={file}", driver("libsqliteodbc", "SQLite3")), inner }
    }
}

impl End for OdbcEnd {
    fn url(&self) -> String {
        self.url.clone()
    }

    fn sql_on(&mut self, connection: &str, script: &str) -> Rows {
        self.inner.sql_on(connection, script)
    }

    fn columns(&mut self, table: &str) -> Vec<String> {
        self.inner.columns(table)
    }
}
