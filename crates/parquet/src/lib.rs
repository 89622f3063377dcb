//! Parquet as a source and a target: one file for each table, with the state in its metadata.

mod read;
mod write;

use std::any::Any;
use std::path::{Path, PathBuf};

use highwater_core::data::{Column, Limits, Type};
use highwater_core::source::Place;
use highwater_core::target::Storage;
use highwater_core::{Error, Result};
use highwater_dataset::{Draft, Folder, Format};
use parquet::errors::ParquetError;

pub use read::ParquetFile;

const SYSTEM: &str = "Parquet";
/// The key of the state in a file's metadata.
const STATE_KEY: &str = "highwater:state";

pub struct Parquet {
    folder: Folder,
}

impl Parquet {
    /// `path` is a folder of tables, or the file of one.
    pub fn new(path: PathBuf) -> Self {
        Self { folder: Folder::new(path, ".parquet") }
    }
}

impl Storage for Parquet {
    fn system(&self) -> &'static str {
        SYSTEM
    }

    fn column_for(&self, incoming: &Column) -> Column {
        let ty = match incoming.ty {
            Type::Unknown | Type::Text(_) | Type::Char(_) => Type::TEXT,
            Type::Time(_) => Type::TIME,
            Type::Timestamp(_) => Type::TIMESTAMP,
            Type::Instant(_) => Type::INSTANT,
            other => other,
        };
        Column::new(&incoming.name, ty)
    }

    fn limits(&self, column: &Column) -> Limits {
        Limits { finite: column.ty.is_dated() || matches!(column.ty, Type::Decimal(..)), ..Limits::default() }
    }

    fn is_database(&self) -> bool {
        false
    }
}

impl Format for Parquet {
    type Snapshot = ParquetFile;

    fn place(&self) -> Place {
        self.folder.place()
    }

    fn tables(&self) -> Result<Vec<String>> {
        self.folder.tables()
    }

    fn lock(&self, table: &str) -> Result<Box<dyn Any>> {
        self.folder.lock(table)
    }

    fn open(&self, table: &str) -> Result<Option<ParquetFile>> {
        self.folder.open(table)?.map(|(path, file)| ParquetFile::open(path, file)).transpose()
    }

    fn draft(&self, table: &str, columns: &[Column], base: Option<&ParquetFile>) -> Result<Box<dyn Draft>> {
        let (pending, file) = self.folder.create(table)?;
        Ok(Box::new(write::ParquetDraft::new(pending, file, columns, base)?))
    }

    fn remove(&self, table: &str) -> Result<()> {
        self.folder.remove(table)
    }
}

/// Tells a failing disk from a damaged file.
fn fault(path: &Path, error: impl Into<ParquetError>) -> Error {
    let damaged = |problem: String| Error::Damaged { place: path.display().to_string(), format: SYSTEM, problem };
    match error.into() {
        ParquetError::External(cause) => match cause.downcast() {
            Ok(source) => Error::File { path: path.to_owned(), source: *source },
            Err(other) => damaged(other.to_string()),
        },
        other => damaged(other.to_string()),
    }
}
