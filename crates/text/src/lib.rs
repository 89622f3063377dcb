//! Files and commands as a source.
//!
//! A run [`listing`]s the files, and decides by the [`bookmark`] which stretches of them to [`follow`]. The
//! [`survey`] goes through those once to find their columns, types and chunks, and [`decode`] then turns chunks into
//! batches on any number of threads.

mod bookmark;
mod command;
mod content;
mod decode;
mod follow;
mod listing;
mod reader;
mod sheet;
mod survey;
mod syntax;
mod table;
mod typing;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use highwater_core::plan::Refusal;
use highwater_core::reading::FileFormat;
use highwater_core::source::{Reader, Source};
use highwater_core::{Error, Result, Session};
use highwater_dataset::Snapshot;

/// Opens a file in a format that knows its own types.
pub type OpenTyped = fn(FileFormat, &Path) -> Result<Option<Box<dyn Snapshot>>>;

pub struct Files {
    /// A folder, one file, or `-` for standard input.
    path: PathBuf,
    open_typed: OpenTyped,
    /// It can be read only once, and a run may have to start over.
    standard_input: OnceLock<content::Content>,
    /// Where a part finds the table that it belongs to.
    tables: Mutex<Vec<Weak<table::Table>>>,
}

impl Files {
    pub fn new(path: PathBuf, open_typed: OpenTyped) -> Self {
        Self { path, open_typed, standard_input: OnceLock::new(), tables: Mutex::default() }
    }

    /// Whether the file's name says that it is of a format that this source reads.
    pub fn recognises(path: &Path) -> bool {
        listing::format_of(&path.to_string_lossy()).is_some()
    }

    /// Returns its number.
    fn register(&self, table: &Arc<table::Table>) -> Result<usize> {
        let mut tables = self.tables.lock().map_err(|_| Error::Abandoned)?;
        let free = tables.iter().position(|table| table.strong_count() == 0).unwrap_or_else(|| {
            tables.push(Weak::new());
            tables.len() - 1
        });
        tables[free] = Arc::downgrade(table);
        Ok(free)
    }
}

impl Source for Files {
    fn open(&self, session: &Session) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(reader::FileReader::new(self, session)))
    }
}

/// A file that cannot be read as it is, and what to do about it.
fn refusal(place: impl Into<String>, problem: impl Into<String>, fix: impl Into<String>) -> Error {
    Refusal::File { place: place.into(), problem: problem.into(), fix: fix.into() }.into()
}
