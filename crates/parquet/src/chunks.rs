//! Lets the Parquet library read an [`Object`].

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use highwater_core::Error;
use highwater_store::Object;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::fault;

/// Most streams are opened for a page's header alone, so reads start short and grow.
const FIRST_READ: u64 = 1 << 10;
const LONGEST_READ: u64 = 256 << 10;

#[derive(Clone)]
pub struct Chunks {
    object: Arc<Object>,
    /// The library turns errors into text, which would make a lost connection look like a damaged file.
    failure: Arc<Mutex<Option<Error>>>,
}

impl Chunks {
    pub fn of(object: &Arc<Object>) -> Self {
        Self { object: object.clone(), failure: Arc::default() }
    }

    /// The reason behind an error that the library gave while reading this.
    pub fn explain(&self, error: impl Into<ParquetError>) -> Error {
        let failure = self.failure.lock().ok().and_then(|mut failure| failure.take());
        failure.unwrap_or_else(|| fault(&self.object.path, error))
    }

    fn read(&self, start: u64, length: u64) -> io::Result<Bytes> {
        self.object.read(start..start.saturating_add(length)).map_err(|error| {
            let reported = io::Error::other(error.to_string());
            let _ = self.failure.lock().map(|mut failure| failure.replace(error));
            reported
        })
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.object.size()
    }
}

impl ChunkReader for Chunks {
    type T = Stream;

    fn get_read(&self, start: u64) -> Result<Stream, ParquetError> {
        Ok(Stream { chunks: self.clone(), held: Bytes::new(), next: start, step: FIRST_READ })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.read(start, length as u64)?)
    }
}

pub struct Stream {
    chunks: Chunks,
    held: Bytes,
    next: u64,
    step: u64,
}

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() && self.next < self.chunks.len() {
            self.held = self.chunks.read(self.next, self.step.min(self.chunks.len() - self.next))?;
            self.next += self.held.len() as u64;
            self.step = LONGEST_READ.min(self.step * 4);
        }
        (&mut self.held).reader().read(into)
    }
}
