//! Tables as files in a local folder, replaced atomically.

use std::any::Any;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use highwater_core::source::Place;
use highwater_core::{AtPath, FileLock, Result, failpoint, name};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// What would let a table's name leave the folder.
const UNSAFE: &AsciiSet = &CONTROLS.add(b'/').add(b'\\');

/// The name of a table's file or folder, which is never hidden and never leads elsewhere.
pub fn file_name(table: &str, extension: &str) -> String {
    let stem = table.trim_suffix(extension);
    // The library also escapes what is not ASCII, which file names can hold.
    let is_unsafe = stem.contains(|letter: char| letter.is_control() || "/\\".contains(letter));
    let name = if is_unsafe { utf8_percent_encode(stem, UNSAFE).to_string() } else { stem.to_owned() };
    name.strip_prefix('.').map_or(name.clone(), |rest| format!("%2E{rest}")) + extension
}

/// The table that has this [`file_name`], if any.
pub fn table_name(file: &str, extension: &str) -> Option<String> {
    let stem = file.strip_suffix(extension).filter(|stem| !stem.starts_with('.'))?;
    let decoded = percent_decode_str(stem).decode_utf8_lossy();
    Some(if file_name(&decoded, extension) == file { decoded.into_owned() } else { stem.to_owned() })
}

pub struct Folder {
    path: PathBuf,
    /// With its dot. Empty where a table is a folder.
    extension: &'static str,
    /// Set where the URL names a file: the one table, whatever a job calls it.
    only: Option<PathBuf>,
}

impl Folder {
    /// `path` is a folder, or one file. A file that is not there yet is told by its extension.
    pub fn new(path: PathBuf, extension: &'static str) -> Self {
        let has_extension = path.to_string_lossy().to_lowercase().ends_with(extension);
        let is_file = !extension.is_empty() && (path.is_file() || (has_extension && !path.is_dir()));
        match path.parent().filter(|_| is_file) {
            Some(parent) => Self { path: Path::new(".").join(parent), extension, only: Some(path) },
            None => Self { path, extension, only: None },
        }
    }

    pub fn place(&self) -> Place {
        let name = self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).display().to_string();
        Place { name, instance: Some(self.extension.to_owned()) }
    }

    pub fn path_of(&self, table: &str) -> PathBuf {
        let is_internal = name::TableName::bare(table).is_internal();
        self.only.clone().filter(|_| !is_internal).unwrap_or_else(|| self.path.join(file_name(table, self.extension)))
    }

    pub fn tables(&self) -> Result<Vec<String>> {
        let files = match &self.only {
            Some(file) => vec![file.metadata().map(|_| file.clone()).at(file)?],
            None => fs::read_dir(&self.path)
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
                .at(&self.path)?,
        };
        let table = |file: &PathBuf| table_name(file.file_name()?.to_str()?, self.extension);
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
        Ok((PendingFile { path, destination, syncing: None }, file))
    }
}

/// A hidden file that either takes a table's place or is removed.
pub struct PendingFile {
    path: PathBuf,
    pub destination: PathBuf,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl PendingFile {
    /// Has the disk catch up in the background, so that little is left to wait for at the end.
    pub fn sync_ahead(&mut self, file: &File) -> Result<()> {
        if self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.wait()?;
            let started = file.try_clone().and_then(|file| thread::Builder::new().spawn(move || file.sync_data()));
            self.syncing = Some(started.at(&self.destination)?);
        }
        Ok(())
    }

    /// The system reports a failed write only once, so no sync's outcome may be dropped.
    fn wait(&mut self) -> Result<()> {
        let joined = self.syncing.take().map(|thread| thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
        joined.unwrap_or(Ok(())).at(&self.destination)
    }

    pub fn publish(mut self, file: &File) -> Result<()> {
        self.wait()?;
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
