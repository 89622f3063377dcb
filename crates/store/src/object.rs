//! One version of a file, which several threads may read at any place.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;

use bytes::Bytes;
use highwater_core::{AtPath, Error, Result, lock};

use crate::Version;

/// A remote file is fetched in pieces of this size, each at most once.
pub(crate) const BLOCK: u64 = 1 << 20;

type Fetch = dyn Fn(Range<u64>) -> Result<Vec<u8>> + Send + Sync;

pub struct Object {
    pub path: PathBuf,
    size: u64,
    /// The file itself, or a temporary one with the blocks that were fetched.
    file: Mutex<File>,
    remote: Option<Remote>,
}

struct Remote {
    version: Version,
    fetch: Box<Fetch>,
    is_fetched: Vec<Mutex<bool>>,
}

impl Object {
    pub fn local(path: PathBuf, file: File) -> Result<Self> {
        Ok(Self { size: file.metadata().at(&path)?.len(), path, file: file.into(), remote: None })
    }

    pub(crate) fn remote(path: PathBuf, size: u64, version: Version, first: &[u8], fetch: Box<Fetch>) -> Result<Self> {
        let mut file = tempfile::tempfile().map_err(Error::Scratch)?;
        file.write_all(first).map_err(Error::Scratch)?;
        let is_fetched = (0..size.div_ceil(BLOCK)).map(|block| Mutex::new(block == 0)).collect();
        Ok(Self { path, size, file: file.into(), remote: Some(Remote { version, fetch, is_fetched }) })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// `None` for a local file.
    pub fn version(&self) -> Option<&Version> {
        self.remote.as_ref().map(|remote| &remote.version)
    }

    /// The range is checked before anything is allocated, since it may come from a damaged file.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let cut_short = || io::Error::new(ErrorKind::UnexpectedEof, "the file is cut short");
        let Some(length) = range.end.checked_sub(range.start).filter(|_| range.end <= self.size) else {
            return Err(cut_short()).at(&self.path);
        };
        if let Some(remote) = &self.remote {
            (range.start / BLOCK..range.end.div_ceil(BLOCK)).try_for_each(|block| self.fetch(remote, block))?;
        }
        let (mut bytes, mut file) = (Vec::with_capacity(length as usize), lock(&self.file));
        file.seek(SeekFrom::Start(range.start)).at(&self.path)?;
        let count = (&*file).take(length).read_to_end(&mut bytes).at(&self.path)?;
        if count as u64 == length { Ok(bytes.into()) } else { Err(cut_short()).at(&self.path) }
    }

    fn fetch(&self, remote: &Remote, block: u64) -> Result<()> {
        let mut is_fetched = lock(&remote.is_fetched[block as usize]);
        if !*is_fetched {
            let start = block * BLOCK;
            let bytes = (remote.fetch)(start..self.size.min(start + BLOCK))?;
            let mut file = lock(&self.file);
            file.seek(SeekFrom::Start(start)).and_then(|_| file.write_all(&bytes)).map_err(Error::Scratch)?;
            *is_fetched = true;
        }
        Ok(())
    }
}
