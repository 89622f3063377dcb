//! Parquet as a source and a target: one file for each table, with the state in its metadata.

mod chunks;
mod draft;
mod group;
mod properties;
mod read;
mod write;

use std::any::Any;
use std::path::{Path, PathBuf};

use highwater_core::data::{Column, Limits, Type};
use highwater_core::source::Place;
use highwater_core::target::Storage;
use highwater_core::{Error, Result};
use highwater_dataset::{Draft, Folder, Format, file_name, table_name};
use highwater_store::{S3, Store};
use parquet::errors::ParquetError;

use crate::draft::{Destination, ParquetDraft};
pub use crate::read::ParquetFile;
pub use crate::write::{Writer, is_small};

const SYSTEM: &str = "Parquet";
const EXTENSION: &str = ".parquet";
/// The key of the state in a file's metadata.
const STATE_KEY: &str = "highwater:state";

pub struct Parquet(Home);

enum Home {
    Folder(Folder),
    Bucket(S3),
}

impl Parquet {
    /// `path` is a folder of tables, or the file of one.
    pub fn new(path: PathBuf) -> Self {
        Self(Home::Folder(Folder::new(path, EXTENSION)))
    }

    pub fn on_s3(folder: S3) -> Self {
        Self(Home::Bucket(folder))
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
        match &self.0 {
            Home::Folder(folder) => folder.place(),
            Home::Bucket(bucket) => bucket.place(),
        }
    }

    fn extension(&self) -> &'static str {
        EXTENSION
    }

    fn tables(&self) -> Result<Vec<String>> {
        match &self.0 {
            Home::Folder(folder) => folder.tables(),
            Home::Bucket(bucket) => {
                Ok(bucket.list_root()?.iter().filter_map(|file| table_name(file, EXTENSION)).collect())
            }
        }
    }

    fn lock(&self, table: &str) -> Result<Box<dyn Any>> {
        match &self.0 {
            Home::Folder(folder) => folder.lock(table),
            Home::Bucket(bucket) => bucket.lock(&file_name(table, EXTENSION)),
        }
    }

    fn open(&self, table: &str) -> Result<Option<ParquetFile>> {
        match &self.0 {
            Home::Folder(folder) => folder.open(table)?.map(|(path, file)| ParquetFile::open(path, file)).transpose(),
            Home::Bucket(bucket) => bucket.open(&file_name(table, EXTENSION))?.map(ParquetFile::of).transpose(),
        }
    }

    fn draft(&self, table: &str, columns: &[Column], base: Option<&ParquetFile>) -> Result<Box<dyn Draft>> {
        let (path, file, destination) = match &self.0 {
            Home::Folder(folder) => {
                let (pending, file) = folder.create(table)?;
                (pending.destination.clone(), file, Destination::Folder(pending))
            }
            Home::Bucket(bucket) => {
                let upload = bucket.upload(&file_name(table, EXTENSION))?;
                let (path, file) = (bucket.path(&upload.key), upload.file.try_clone().map_err(Error::Scratch)?);
                let old = base.and_then(|base| base.object.version().cloned());
                (path, file, Destination::Bucket(bucket.clone(), upload, old))
            }
        };
        Ok(Box::new(ParquetDraft::new(path, file, destination, columns, base)?))
    }

    fn remove(&self, table: &str) -> Result<()> {
        match &self.0 {
            Home::Folder(folder) => folder.remove(table),
            Home::Bucket(bucket) => bucket.remove(&file_name(table, EXTENSION)),
        }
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
