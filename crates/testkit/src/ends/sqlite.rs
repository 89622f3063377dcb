//! A SQLite file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use rusqlite::{Column, Connection, Row};

use super::{End, Rows};

struct SqliteEnd {
    path: PathBuf,
    connections: HashMap<String, Connection>,
}

pub fn create(path: &Path) -> Box<dyn End> {
    Box::new(SqliteEnd { path: path.with_extension("db"), connections: HashMap::new() })
}

fn spell(value: ValueRef, is_decimal: bool) -> String {
    match value {
        ValueRef::Text(text) if is_decimal => super::number(&String::from_utf8_lossy(text)),
        ValueRef::Null => "NULL".to_owned(),
        ValueRef::Integer(int) => int.to_string(),
        ValueRef::Real(float) => float.to_string(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
        ValueRef::Blob(bytes) => super::bytes(bytes),
    }
}

impl End for SqliteEnd {
    fn url(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    fn sql_on(&mut self, connection: &str, script: &str) -> Rows {
        let open = || {
            Connection::open(&self.path)
                .and_then(|opened| opened.execute_batch("PRAGMA synchronous = OFF").map(|()| opened))
        };
        let connection = self.connections.entry(connection.to_owned()).or_insert_with(|| open().expect("the database"));
        let run = |sql| -> rusqlite::Result<Rows> {
            let mut statement = connection.prepare(sql)?;
            let is_decimal = |column: Column| column.decl_type().is_some_and(|ty| ty.starts_with("DECIMAL_TEXT"));
            let decimals: Vec<_> = statement.columns().map(is_decimal).collect();
            let line = |row: &Row| {
                let values = decimals.iter().enumerate().map(|(place, is)| spell(row.get_ref_unwrap(place), *is));
                Ok(values.collect::<Vec<_>>().join("|"))
            };
            statement.query_map([], line)?.collect()
        };
        super::statements(script).fold(Vec::new(), |_, sql| run(sql).unwrap_or_else(|error| panic!("{sql}: {error}")))
    }

    fn columns(&mut self, table: &str) -> Vec<String> {
        self.sql(&format!("SELECT name FROM pragma_table_info('{table}')"))
    }
}
