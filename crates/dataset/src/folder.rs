//! Tables as files in a local folder, replaced atomically.

use std::any::Any;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use highwater_core::source::Place;
use highwater_core::{AtPath, Result, failpoint, name};
use highwater_sqlite::FileLock;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// What would let a table's name leave the folder.
const UNSAFE: &AsciiSet = &CONTROLS.add(b'/').add(b'\\');

pub struct Folder {
    path: PathBuf,
    /// With its dot. Empty where a table is a folder.
    extension: &'static str,
    /// Set where the URL names a file: the one table, whatever a job calls it.
    only: Option<PathBuf>,
}

impl Folder {
    /// `path` is a folder, or one file with the extension.
    pub fn new(path: PathBuf, extension: &'static str) -> Self {
        let is_file =
            !extension.is_empty() && path.to_string_lossy().to_lowercase().ends_with(extension) && !path.is_dir();
        match path.parent().filter(|_| is_file) {
            Some(parent) => Self { path: Path::new(".").join(parent), extension, only: Some(path) },
            None => Self { path, extension, only: None },
        }
    }

    pub fn place(&self) -> Place {
        Place::named(self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).display().to_string())
    }

    pub fn path_of(&self, table: &str) -> PathBuf {
        let stem = table.strip_suffix(self.extension).unwrap_or(table);
        let name = utf8_percent_encode(stem, UNSAFE).to_string();
        // The library also escapes what is not ASCII, which file names can hold.
        let name = if stem.contains(|letter: char| letter.is_control() || "/\\".contains(letter)) {
            name
        } else {
            stem.to_owned()
        };
        let name = name.strip_prefix('.').map_or(name.clone(), |rest| format!("%2E{rest}"));
        let is_internal = name::TableName::bare(table).is_internal();
        self.only.clone().filter(|_| !is_internal).unwrap_or_else(|| self.path.join(name + self.extension))
    }

    pub fn tables(&self) -> Result<Vec<String>> {
        let files = match &self.only {
            Some(file) => vec![file.metadata().map(|_| file.clone()).at(file)?],
            None => fs::read_dir(&self.path)
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
                .at(&self.path)?,
        };
        let table = |file: &PathBuf| {
            let stem =
                file.file_name()?.to_str()?.strip_suffix(self.extension).filter(|stem| !stem.starts_with('.'))?;
            let decoded = percent_decode_str(stem).decode_utf8_lossy();
            Some(if self.path_of(&decoded) == *file { decoded.into_owned() } else { stem.to_owned() })
        };
        let mut tables: Vec<_> = files.iter().filter_map(table).collect();
        tables.sort();
        Ok(tables)
    }

    pub fn lock(&self, table: &str) -> Result<Box<dyn Any>> {
        Ok(Box::new(FileLock::take(
            &self.path,
            &self.path_of(table).file_name().unwrap_or_default().to_string_lossy(),
        )?))
    }

    pub fn open(&self, table: &str) -> Result<Option<(PathBuf, File)>> {
        let path = self.path_of(table);
        match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => Ok(Some((path.clone(), file.at(&path)?))),
        }
    }

    pub fn remove(&self, table: &str) -> Result<()> {
        let path = self.path_of(table);
        fs::remove_file(&path).at(&path)
    }

    /// The table's lock has to be held. The hidden name is always the same, so what a dead run left is overwritten.
    pub fn create(&self, table: &str) -> Result<(PendingFile, File)> {
        // Following a link keeps it a link.
        let destination = self.path_of(table).canonicalize().unwrap_or_else(|_| self.path_of(table));
        let path = destination.with_file_name(format!(
            ".highwater-{}.draft",
            name::fingerprint(&self.path_of(table).file_name().unwrap_or_default().to_string_lossy())
        ));
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&path).at(&path)?;
        if let Ok(old) = destination.metadata() {
            file.set_permissions(old.permissions()).at(&path)?;
        }
        Ok((PendingFile { path, destination }, file))
    }
}

/// A hidden file that either takes a table's place or is removed.
pub struct PendingFile {
    path: PathBuf,
    pub destination: PathBuf,
}

impl PendingFile {
    pub fn publish(self, file: &File) -> Result<()> {
        file.sync_all().at(&self.destination)?;
        failpoint("written")?;
        fs::rename(&self.path, &self.destination).at(&self.destination)?;
        // The new name is only durable once its folder is. Not every system can open one.
        let folder = self.destination.parent().unwrap_or(Path::new("."));
        File::open(folder).map_or(Ok(()), |opened| opened.sync_all().at(folder))
    }
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        // Fails once the file has its new name.
        let _ = fs::remove_file(&self.path);
    }
}
