//! SQLite as a source and a target, and as the embedded engine that gives targets without SQL their checks.

mod catalog;
mod database;
mod ddl;
mod dialect;
mod encoder;
mod insert;
mod source;
mod target;
mod types;
mod workbench;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;

use highwater_core::source::Origin;
pub use workbench::{Sieve, Workbench};

const SYSTEM: &str = "SQLite";

/// One database file.
pub struct Sqlite {
    path: PathBuf,
    /// Tables and queries that turned out to hold values of other types than their first rows.
    mixed: Mutex<HashSet<Origin>>,
}

impl Sqlite {
    /// Does not open the file yet.
    pub fn new(path: PathBuf) -> Self {
        Self { path, mixed: Mutex::default() }
    }
}
