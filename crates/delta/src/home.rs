//! One table's folder in a store.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use highwater_core::plan::Refusal;
use highwater_core::{Error, Result};
use highwater_store::{Object, Store, Upload};

use crate::SYSTEM;

/// Its methods are those of [`Store`], with names that start at the table's folder.
#[derive(Clone)]
pub struct Home {
    store: Arc<dyn Store>,
    folder: String,
}

impl Home {
    pub fn new(store: Arc<dyn Store>, folder: String) -> Self {
        Self { store, folder }
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.store.path(&self.key(name))
    }

    pub fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        self.store.list(&self.key(folder), after)
    }

    /// For a file that the log says is there.
    pub fn open(&self, name: &str) -> Result<Object> {
        self.store.open(&self.key(name))?.ok_or_else(|| self.damaged("", format!("its file `{name}` is missing")))
    }

    pub fn read(&self, name: &str) -> Result<Option<Bytes>> {
        self.store.read(&self.key(name))
    }

    pub fn modified(&self, name: &str) -> Result<Option<SystemTime>> {
        self.store.modified(&self.key(name))
    }

    pub fn upload(&self, name: &str) -> Result<Upload> {
        self.store.upload(&self.key(name))
    }

    pub fn put(&self, upload: Upload, replace: bool) -> Result<bool> {
        self.store.put(upload, replace)
    }

    pub fn write(&self, name: &str, bytes: &[u8], replace: bool) -> Result<bool> {
        self.store.write(&self.key(name), bytes, replace)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.store.remove(&self.key(name))
    }

    pub fn damaged(&self, name: &str, problem: impl ToString) -> Error {
        Error::Damaged { place: self.path(name).display().to_string(), format: SYSTEM, problem: problem.to_string() }
    }

    pub fn cannot_read(&self, feature: &str) -> Refusal {
        let place = self.path("");
        Refusal::Unsupported(format!(
            "{} uses {feature}, which Highwater cannot read. Copy it to a table without that",
            place.display()
        ))
    }

    pub fn cannot_write(&self, feature: &str) -> Refusal {
        let place = self.path("");
        Refusal::Unsupported(format!(
            "{} uses {feature}, which Highwater cannot write. Load into another table",
            place.display()
        ))
    }
}
