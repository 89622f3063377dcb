//! A folder of tables that a Python library reads.

use std::path::PathBuf;

use serde_json::json;

use super::{End, Rows};
use crate::Python;

const ANSWER: &str = "
import datetime, decimal
def spell(value):
    if value is None:
        return 'NULL'
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, bytes):
        return 'x' + value.hex()
    if isinstance(value, (float, decimal.Decimal)):
        text = format(decimal.Decimal(str(value)).normalize(decimal.Context(prec=200)), 'f')
        return text.replace('Infinity', 'inf')
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return str(value.astimezone(datetime.timezone.utc).replace(tzinfo=None))
    return str(value)
def answer(path, columns):
    table = read(path)
    if columns is None:
        return list(table)
    return ['|'.join(map(spell, row)) for row in zip(*(table[column] for column in columns))]
";

/// `read` defines a Python function of that name, from a table's path to a dictionary of its columns.
pub fn reader(environment: &str, packages: &[&str], read: &str) -> Python {
    Python::start(environment, packages, &format!("{read}{ANSWER}"))
}

pub struct DatasetEnd {
    pub scheme: &'static str,
    pub extension: &'static str,
    pub folder: PathBuf,
    pub reader: &'static Python,
}

impl DatasetEnd {
    fn path(&self, table: &str) -> PathBuf {
        self.folder.join(format!("{table}{}", self.extension))
    }

    fn ask(&self, table: &str, columns: Option<&[&str]>) -> Vec<String> {
        serde_json::from_value(self.reader.ask(&json!([self.path(table), columns]))).expect("a list of texts")
    }
}

impl End for DatasetEnd {
    fn url(&self) -> String {
        format!("{}:{}", self.scheme, self.folder.display())
    }

    fn sql_on(&mut self, _connection: &str, script: &str) -> Rows {
        panic!("{} runs no SQL: {script}", self.scheme)
    }

    fn rows(&mut self, table: &str, columns: &[&str]) -> Rows {
        self.ask(table, Some(columns))
    }

    fn columns(&mut self, table: &str) -> Vec<String> {
        self.ask(table, None)
    }

    fn drop_table(&mut self, table: &str) {
        let path = self.path(table);
        if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) }
            .expect("the table's removal");
    }
}
