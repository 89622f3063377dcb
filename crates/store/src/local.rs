//! A folder on this machine.

use std::any::Any;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use highwater_core::source::Place;
use highwater_core::{AtPath, Error, FileLock, Result};

use crate::{Object, Store, Upload};

pub struct Local(pub PathBuf);

impl Store for Local {
    fn place(&self) -> Place {
        let name = self.0.canonicalize().unwrap_or_else(|_| self.0.clone()).display().to_string();
        Place { name, instance: Some("folders".to_owned()) }
    }

    fn path(&self, key: &str) -> PathBuf {
        self.0.join(key)
    }

    fn lock(&self, name: &str) -> Result<Box<dyn Any>> {
        Ok(Box::new(FileLock::take(&self.0, name)?))
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let path = self.path(folder);
        Ok(if_there(names_in(&path, after)).at(&path)?.unwrap_or_default())
    }

    fn list_root(&self) -> Result<Vec<String>> {
        names_in(&self.0, "").at(&self.0)
    }

    fn open(&self, key: &str) -> Result<Option<Object>> {
        let path = self.path(key);
        if_there(File::open(&path)).at(&path)?.map(|file| Object::local(path, file)).transpose()
    }

    fn modified(&self, key: &str) -> Result<Option<SystemTime>> {
        let path = self.path(key);
        if_there(path.metadata().and_then(|metadata| metadata.modified())).at(&path)
    }

    fn upload(&self, key: &str) -> Result<Upload> {
        let path = self.path(key);
        let folder = folder_of(&path);
        create_durably(folder).at(folder)?;
        // The library's own way to create it would let nobody else read the file.
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        // With its own name in it, whoever removes such files by name finds what a dead run left of one.
        let prefix = format!("{}{}-", Upload::HIDDEN_PREFIX, key.rsplit('/').next().unwrap_or_default());
        let hidden = tempfile::Builder::new().prefix(&prefix).make_in(folder, create).at(folder)?;
        let (file, hidden) = hidden.into_parts();
        Ok(Upload { key: key.to_owned(), file, hidden: Some(hidden) })
    }

    fn put(&self, Upload { key, file, hidden }: Upload, replace: bool) -> Result<bool> {
        let (path, hidden) = (self.path(&key), hidden.ok_or(Error::Abandoned)?);
        file.sync_all().at(&path)?;
        match if replace { hidden.persist(&path) } else { hidden.persist_noclobber(&path) } {
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(failed) => Err(failed.error).at(&path),
            Ok(()) => sync_folder(folder_of(&path)).map(|()| true).at(&path),
        }
    }

    fn remove(&self, key: &str) -> Result<()> {
        let path = self.path(key);
        if_there(fs::remove_file(&path)).at(&path)?;
        // As in a bucket, a folder goes with its last file.
        let _ = path.ancestors().skip(1).take(key.matches('/').count()).try_for_each(fs::remove_dir);
        Ok(())
    }
}

fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn names_in(folder: &Path, after: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().into_string().ok().filter(|name| name.as_str() > after) {
            let known = entry.file_type().ok().filter(|kind| !kind.is_symlink());
            names.push(if known.map_or_else(|| entry.path().is_dir(), |kind| kind.is_dir()) {
                name + "/"
            } else {
                name
            });
        }
    }
    names.sort_unstable();
    Ok(names)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn create_durably(folder: &Path) -> io::Result<()> {
    if folder.is_dir() || folder_of(folder) == folder {
        return Ok(());
    }
    create_durably(folder_of(folder))?;
    fs::create_dir_all(folder)?;
    sync_folder(folder_of(folder))
}

/// A new name is only durable once its folder is. Not every system can open one.
fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder).map_or(Ok(()), |opened| opened.sync_all())
}
