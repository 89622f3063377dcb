//! A file's bytes as plain UTF-8 that can be read at any offset. What is packed is first unpacked into a
//! temporary file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use highwater_core::job::Settings;
use highwater_core::reading::FileFormat;
use highwater_core::{AtPath, Error, Result, Stop};
use xxhash_rust::xxh3::Xxh3;

use crate::{refusal, sheet};

const GZIP: &[u8] = &[0x1f, 0x8b];
/// How much of either end tells a file from others.
const END_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct Content {
    place: Place,
    /// As it was when the file was listed. What is added later is left for the next run.
    pub length: u64,
}

#[derive(Clone)]
enum Place {
    /// Opened anew for each read, since there may be more files than can be open.
    File(PathBuf),
    Unpacked(Arc<Mutex<File>>, u64),
}

impl Content {
    pub fn of_file(path: PathBuf, length: u64) -> Self {
        Self { place: Place::File(path), length }
    }

    pub fn of_temporary(file: File) -> Result<Self> {
        Ok(Self {
            length: file.metadata().map_err(Error::Scratch)?.len(),
            place: Place::Unpacked(Arc::new(file.into()), 0),
        })
    }

    pub fn up_to(&self, length: u64) -> Self {
        Self { length: length.min(self.length), ..self.clone() }
    }

    /// Where it is, if it is a file of its own.
    pub fn path(&self) -> Option<&Path> {
        if let Place::File(path) = &self.place { Some(path) } else { None }
    }

    pub fn is_unpacked(&self) -> bool {
        matches!(self.place, Place::Unpacked(..))
    }

    /// Appends the bytes from `start` to `end`, or as many of them as there are.
    pub fn read_into(&self, start: u64, end: u64, bytes: &mut Vec<u8>) -> Result<()> {
        let count = end.min(self.length).saturating_sub(start);
        let mut read = |file: &mut File, offset| {
            bytes.reserve(count as usize);
            file.seek(SeekFrom::Start(offset + start)).and_then(|_| file.take(count).read_to_end(bytes)).map(drop)
        };
        match &self.place {
            Place::File(path) => match File::open(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    Err(Error::Restart(format!("{} was moved while it was read", path.display())))
                }
                file => file.and_then(|mut file| read(&mut file, 0)).at(path),
            },
            Place::Unpacked(file, offset) => {
                read(&mut *file.lock().map_err(|_| Error::Abandoned)?, *offset).map_err(Error::Scratch)
            }
        }
    }

    pub fn read(&self, start: u64, end: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_into(start, end, &mut bytes).map(|()| bytes)
    }

    /// A hash of both ends of the first `length` bytes. It costs the same however long the file is.
    pub fn fingerprint(&self, length: u64) -> Result<u64> {
        let mut ends = self.read(0, length.min(2 * END_BYTES))?;
        self.read_into(length.saturating_sub(END_BYTES).max(2 * END_BYTES), length, &mut ends)?;
        Ok(xxhash_rust::xxh3::xxh3_64(&ends))
    }

    /// A hash of every byte.
    pub fn digest(&self) -> Result<u64> {
        const BLOCK: u64 = 1 << 20;
        let mut hasher = Xxh3::new();
        (0..self.length)
            .step_by(BLOCK as usize)
            .try_for_each(|start| self.read(start, start + BLOCK).map(|block| hasher.update(&block)))?;
        Ok(hasher.digest())
    }

    fn stream(&self) -> impl BufRead {
        struct Stream<'a>(&'a Content, u64);
        impl Read for Stream<'_> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                let bytes = self.0.read(self.1, self.1 + buffer.len() as u64).map_err(io::Error::other)?;
                self.1 += bytes.len() as u64;
                bytes.as_slice().read(buffer)
            }
        }
        BufReader::with_capacity(1 << 18, Stream(self, 0))
    }
}

/// Unpacks into one temporary file, which has no name and so is gone with the process.
pub struct Unpacker<'a> {
    pub settings: &'a Settings,
    pub stop: &'a Stop,
    file: Option<Arc<Mutex<File>>>,
}

impl<'a> Unpacker<'a> {
    pub fn new(settings: &'a Settings, stop: &'a Stop) -> Self {
        Self { settings, stop, file: None }
    }

    /// Keeps what `write` writes.
    pub fn keep(&mut self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Content> {
        let file = match &self.file {
            Some(file) => file.clone(),
            None => self.file.insert(Arc::new(tempfile::tempfile().map_err(Error::Scratch)?.into())).clone(),
        };
        let mut guard = file.lock().map_err(|_| Error::Abandoned)?;
        let start = guard.seek(SeekFrom::End(0)).map_err(Error::Scratch)?;
        let mut out = BufWriter::new(&mut *guard);
        write(&mut out)?;
        let end = out.stream_position().map_err(Error::Scratch)?;
        Ok(Content { place: Place::Unpacked(file.clone(), start), length: end - start })
    }

    pub fn copy(&mut self, name: &str, mut from: impl Read) -> Result<Content> {
        let (stop, mut block) = (self.stop, vec![0; 1 << 16]);
        let unreadable = |error: io::Error| {
            refusal(name, error.to_string(), "If it is still being written, run again when it is complete")
        };
        self.keep(|out| {
            while let count @ 1.. = from.read(&mut block).map_err(unreadable)? {
                out.write_all(&block[..count]).map_err(Error::Scratch)?;
                stop.check()?;
            }
            Ok(())
        })
    }

    /// `packed` must not be something that this unpacker keeps.
    pub fn text_of(&mut self, name: &str, packed: &Content, format: Option<FileFormat>) -> Result<Content> {
        let start = packed.read(0, 4)?;
        let unknown = |label| {
            refusal(
                name,
                format!("there is no encoding `{label}`"),
                "Set `encoding` to one like windows-1252 or utf-16le",
            )
        };
        let named = self
            .settings
            .encoding
            .as_ref()
            .map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label)));
        let encoding = named.transpose()?.filter(|encoding| *encoding != UTF_8);
        let is_utf16 = Encoding::for_bom(&start).is_some_and(|(marked, _)| marked != UTF_8);
        let bytes: Box<dyn Read> = match format {
            Some(FileFormat::Parquet | FileFormat::Qvd) => return Ok(packed.clone()),
            Some(FileFormat::Xlsx) => {
                let sheet = self.settings.sheet.as_deref();
                return self.keep(|out| sheet::write_as_text(name, &packed.read(0, packed.length)?, sheet, out));
            }
            _ if start.starts_with(GZIP) => Box::new(MultiGzDecoder::new(packed.stream())),
            _ if is_utf16 || encoding.is_some() => Box::new(packed.stream()),
            _ => return Ok(packed.clone()),
        };
        self.copy(
            name,
            DecodeReaderBytesBuilder::new().encoding(encoding).bom_override(true).utf8_passthru(true).build(bytes),
        )
    }
}
