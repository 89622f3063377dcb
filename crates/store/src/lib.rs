//! Files in a local folder or an S3 bucket. A file appears whole or not at all, and only if a condition holds.

mod local;
mod object;
mod s3;

use std::any::Any;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use bytes::Bytes;
use highwater_core::source::Place;
use highwater_core::{AtPath, Error, Result};
pub use local::Local;
pub use object::Object;
pub use s3::{S3, Version};
use tempfile::TempPath;

/// A key is a path below the store's root, with `/` between its parts. A folder's key ends in `/`, or is empty.
pub trait Store: Send + Sync {
    fn place(&self) -> Place;

    /// What messages call a key.
    fn path(&self, key: &str) -> PathBuf;

    /// Keeps out the other runs that it can see, until the result is dropped or the process dies.
    fn lock(&self, name: &str) -> Result<Box<dyn Any>>;

    /// The names in a folder that sort after `after`, in order. Those of folders end in `/`.
    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>>;

    /// The names in the root. Unlike [`Store::list`], this fails if it is not there.
    fn list_root(&self) -> Result<Vec<String>>;

    fn open(&self, key: &str) -> Result<Option<Object>>;

    fn modified(&self, key: &str) -> Result<Option<SystemTime>>;

    fn upload(&self, key: &str) -> Result<Upload>;

    /// Makes the upload visible and durable, or returns `false` because the key is taken and `replace` is not set.
    /// After an error, either may have happened.
    fn put(&self, upload: Upload, replace: bool) -> Result<bool>;

    /// Succeeds if the file is already gone.
    fn remove(&self, key: &str) -> Result<()>;

    fn read(&self, key: &str) -> Result<Option<Bytes>> {
        self.open(key)?.map(|object| object.read(0..object.size())).transpose()
    }

    /// As [`Store::put`].
    fn write(&self, key: &str, bytes: &[u8], replace: bool) -> Result<bool> {
        let mut upload = self.upload(key)?;
        upload.file.write_all(bytes).at(&self.path(key))?;
        self.put(upload, replace)
    }
}

/// A file that is being written, and that nobody sees yet. Dropping it discards it.
pub struct Upload {
    pub key: String,
    pub file: File,
    /// Its hidden name, where it has one.
    hidden: Option<TempPath>,
}

impl Upload {
    const HIDDEN_PREFIX: &str = ".highwater-upload-";

    /// Whether this is the name of an upload, which a dead run may have left.
    pub fn is_hidden(name: &str) -> bool {
        name.starts_with(Self::HIDDEN_PREFIX)
    }
}

/// What a run does when its conditional put is refused.
pub fn outrun() -> Error {
    Error::Restart("another writer changed the table while it was being loaded".to_owned())
}
