//! Sources and targets as a test sees them.

mod dataset;
mod delta;
mod folder;
mod mysql;
mod odbc;
mod parquet;
mod postgres;
mod qvd;
mod solr;
mod sqlite;

use std::path::Path;

pub use self::delta::deltalake;
pub use self::mysql::MysqlEnd;
pub use self::odbc::OdbcEnd;
pub use self::postgres::PostgresEnd;
pub use self::qvd::PYQVD;
pub use self::solr::SolrEnd;
use crate::servers::{MinioServer, MysqlServer, PostgresServer};

/// Each row is its values joined by `|`, spelled the same for every kind of end: `NULL`, `1` and `0` for booleans,
/// numbers with no needless zero, times as `2024-01-31 10:00:00.000001` in UTC, and bytes as `x00ff`.
pub type Rows = Vec<String>;

pub trait End: Send {
    fn url(&self) -> String;

    /// Runs SQL on the connection called `connection`, and returns the last statement's rows. Statements are
    /// standard SQL, and end in a semicolon and a line break. Panics where there is no SQL.
    fn sql_on(&mut self, connection: &str, script: &str) -> Rows;

    fn sql(&mut self, script: &str) -> Rows {
        self.sql_on("main", script)
    }

    fn rows(&mut self, table: &str, columns: &[&str]) -> Rows {
        self.sql(&format!("SELECT \"{}\" FROM \"{table}\"", columns.join("\", \"")))
    }

    fn columns(&mut self, table: &str) -> Vec<String>;

    /// Removes the table, as somebody other than Highwater would.
    fn drop_table(&mut self, table: &str) {
        self.sql(&format!("DROP TABLE \"{table}\""));
    }
}

pub struct Kind {
    pub name: &'static str,
    /// `db` runs SQL, `server` has concurrent transactions, `dataset` is made of files, and `any` is a target that
    /// keeps every promise.
    pub groups: &'static [&'static str],
    /// Only `cargo xtask test --all` has it.
    pub is_extra: bool,
    /// Makes a new, empty one. Files go to the path, which does not exist yet.
    pub create: fn(&Path) -> Box<dyn End>,
}

const KINDS: &[Kind] = &[
    Kind { name: "sqlite", groups: &["db", "any"], is_extra: false, create: sqlite::create },
    Kind {
        name: "postgres",
        groups: &["db", "server", "any"],
        is_extra: false,
        create: |_| Box::new(PostgresEnd::on(PostgresServer::shared())),
    },
    Kind {
        name: "postgres18",
        groups: &["postgres", "db", "server", "any"],
        is_extra: true,
        create: |_| Box::new(PostgresEnd::on(PostgresServer::newest())),
    },
    Kind {
        name: "mysql",
        groups: &["db", "server", "any"],
        is_extra: false,
        create: |_| Box::new(MysqlEnd::mariadb()),
    },
    Kind {
        name: "mysql8",
        groups: &["mysql", "db", "server", "any"],
        is_extra: true,
        create: |_| Box::new(MysqlEnd::mysql8()),
    },
    Kind {
        name: "odbc-postgres",
        groups: &["odbc", "db", "server", "any"],
        is_extra: false,
        create: |_| Box::new(OdbcEnd::postgres(PostgresServer::shared())),
    },
    Kind {
        name: "odbc-mariadb",
        groups: &["odbc", "db", "server", "any"],
        is_extra: false,
        create: |_| Box::new(OdbcEnd::mariadb(MysqlServer::shared())),
    },
    Kind {
        name: "odbc-sqlite",
        groups: &["odbc", "db", "any"],
        is_extra: false,
        create: |path| Box::new(OdbcEnd::sqlite(path)),
    },
    Kind { name: "parquet", groups: &["dataset", "any"], is_extra: false, create: parquet::create },
    Kind { name: "delta", groups: &["dataset", "any"], is_extra: false, create: delta::create },
    Kind {
        name: "parquet-s3",
        groups: &["parquet"],
        is_extra: true,
        create: |path| MinioServer::shared().end("parquet", path),
    },
    Kind {
        name: "delta-s3",
        groups: &["delta"],
        is_extra: true,
        create: |path| MinioServer::shared().end("delta", path),
    },
    Kind { name: "qvd", groups: &["dataset", "any"], is_extra: false, create: qvd::create },
    Kind { name: "file", groups: &[], is_extra: false, create: folder::create },
];

/// The kinds that any of the words names, by name or by group. `HIGHWATER_TEST_ENDS` narrows them to a list of names.
pub fn kinds(words: &str) -> Vec<&'static Kind> {
    let only = std::env::var("HIGHWATER_TEST_ENDS").ok();
    let is_on = |kind: &&Kind| {
        only.as_ref()
            .map_or(!kind.is_extra || crate::tools::all_servers(), |only| only.split(',').any(|name| name == kind.name))
    };
    KINDS.iter().filter(is_on).filter(|kind| words.split(' ').any(|word| kind.is(word))).collect()
}

/// The kind with this name, whatever `HIGHWATER_TEST_ENDS` says.
pub fn kind(name: &str) -> &'static Kind {
    KINDS.iter().find(|kind| kind.name == name).unwrap_or_else(|| panic!("there is no kind of end called {name}"))
}

impl Kind {
    pub fn is(&self, word: &str) -> bool {
        self.name == word || self.groups.contains(&word)
    }
}

/// Splits a script into its statements.
pub fn statements(script: &str) -> impl Iterator<Item = &str> {
    script.split(";\n").map(str::trim).filter(|statement| !statement.is_empty())
}

/// A number's text, with no needless zero.
pub fn number(text: &str) -> String {
    if text.contains('.') && !text.contains('e') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
        .to_owned()
}

/// A time's text, with six digits after the second or none.
pub fn time(text: &str) -> String {
    match text.split_once('.') {
        Some((seconds, fraction)) if fraction.bytes().all(|digit| digit == b'0') => seconds.to_owned(),
        Some((seconds, fraction)) => format!("{seconds}.{fraction:0<6}"),
        None => text.to_owned(),
    }
}

pub fn bytes(bytes: &[u8]) -> String {
    bytes.iter().fold("x".to_owned(), |hex, byte| format!("{hex}{byte:02x}"))
}
