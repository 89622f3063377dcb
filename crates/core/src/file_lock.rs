//! One writer for a table that lives in a file.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::{AtPath, Error, Result, name};

/// The system releases it when the process dies, so a dead run holds no lock.
pub struct FileLock {
    path: PathBuf,
    _file: File,
}

impl FileLock {
    /// Locks `table` by a hidden file in `folder`, which is created if need be.
    pub fn take(folder: &Path, table: &str) -> Result<Self> {
        fs::create_dir_all(folder).at(folder)?;
        let path = folder.join(format!(".highwater-{}.lock", name::fingerprint(&table.to_lowercase())));
        loop {
            let file = File::options().create(true).append(true).open(&path).at(&path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Err(Error::Busy),
                Err(TryLockError::Error(error)) => return Err(error).at(&path),
                // The last holder may have removed the file since it was opened here.
                Ok(()) if is_at(&file, &path) => return Ok(Self { path, _file: file }),
                Ok(()) => {}
            }
        }
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().ok().zip(fs::metadata(path).ok()).is_some_and(|(held, named)| held.ino() == named.ino())
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    true
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Only where `is_at` can tell. A file that is left behind does no harm.
        if cfg!(unix) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
