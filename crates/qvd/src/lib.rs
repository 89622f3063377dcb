//! Qlik's QVD as a source and a target: one file for each table, with the state in its header.

mod decode;
mod encode;
mod infer;
mod notes;
mod pattern;
mod read;
mod write;

use std::any::Any;
use std::path::{Path, PathBuf};

use highwater_core::data::{Column, Limits, Type};
use highwater_core::plan::Refusal;
use highwater_core::source::Place;
use highwater_core::target::Storage;
use highwater_core::{Error, Result};
use highwater_dataset::{Draft, Folder, Format};
pub use read::QvdFile;

const SYSTEM: &str = "QVD";
const EXTENSION: &str = ".qvd";

pub struct Qvd {
    folder: Folder,
}

impl Qvd {
    /// `path` is a folder of tables, or the file of one.
    pub fn new(path: PathBuf) -> Self {
        Self { folder: Folder::new(path, EXTENSION) }
    }
}

impl Storage for Qvd {
    fn system(&self) -> &'static str {
        SYSTEM
    }

    fn column_for(&self, incoming: &Column) -> Column {
        Column::new(&incoming.name, stored_type(incoming.ty))
    }

    fn limits(&self, column: &Column) -> Limits {
        Limits { no_nul: column.ty.is_text(), ..Limits::default() }
    }

    fn is_database(&self) -> bool {
        false
    }

    fn declares_types(&self) -> bool {
        false
    }
}

impl Format for Qvd {
    type Snapshot = QvdFile;

    fn place(&self) -> Place {
        self.folder.place()
    }

    fn extension(&self) -> &'static str {
        EXTENSION
    }

    fn tables(&self) -> Result<Vec<String>> {
        self.folder.tables()
    }

    fn lock(&self, table: &str) -> Result<Box<dyn Any>> {
        self.folder.lock(table)
    }

    fn open(&self, table: &str) -> Result<Option<QvdFile>> {
        self.folder.open(table)?.map(|(path, file)| QvdFile::open(path, file)).transpose()
    }

    fn draft(&self, table: &str, columns: &[Column], base: Option<&QvdFile>) -> Result<Box<dyn Draft>> {
        Ok(Box::new(write::QvdDraft::new(&self.folder, table, columns, base)?))
    }

    fn remove(&self, table: &str) -> Result<()> {
        self.folder.remove(table)
    }
}

/// Text has no length in a QVD.
fn stored_type(ty: Type) -> Type {
    if ty.is_text() || ty == Type::Unknown { Type::TEXT } else { ty }
}

/// Names the file in the codec's error, and the way out.
trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T> InFile<T> for qvd_codec::Result<T> {
    fn in_file(self, path: &Path) -> Result<T> {
        use qvd_codec::Error::*;
        self.map_err(|error| {
            let place = path.display().to_string();
            let refusal = |problem| Refusal::Unsupported(problem).into();
            match error {
                Io(source) => Error::File { path: path.to_owned(), source },
                Spool(source) => Error::Scratch(source),
                Damaged(damage) => {
                    Error::Damaged { place, format: SYSTEM, problem: format!("{damage}. Restore it, or make it anew") }
                }
                Compressed | Encrypted => refusal(format!("cannot read {place}: {error}. Have Qlik store it plainly")),
                BadName(_) => refusal(format!("cannot write {place}: {error}. Choose another, with `rename`")),
                NulInText | TooManySymbols | Header(_) => refusal(format!("cannot write {place}: {error}")),
            }
        })
    }
}
