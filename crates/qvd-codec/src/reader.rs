//! Reading a file, part by part.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::index::PADDING;
use crate::{Damage, Header, Records, Result, Symbols};

pub(crate) const LONGEST_HEADER: u64 = 64 << 20;
/// How much of the index to handle at once, so that it stays in the processor's cache.
const BLOCK_BYTES: usize = 128 << 10;
const FEWEST_BLOCK_ROWS: usize = 256;

pub struct Reader<R> {
    file: Mutex<R>,
    header: Header,
    /// Where the header ends, and its offsets count from.
    data_start: u64,
    symbols: Vec<OnceLock<Symbols>>,
}

impl<R: Read + Seek> Reader<R> {
    /// Reads the header, and checks its sizes against the file's.
    pub fn new(mut file: R) -> Result<Self> {
        let size = file.seek(SeekFrom::End(0))?;
        file.rewind()?;
        let mut xml = Vec::new();
        let data_start = BufReader::new(file.by_ref().take(LONGEST_HEADER)).read_until(0, &mut xml)? as u64;
        let is_xml = xml.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&xml).trim_ascii_start().starts_with(b"<");
        if xml.pop() != Some(0) || !is_xml {
            return Err(
                if is_xml && data_start == LONGEST_HEADER { Damage::LongHeader } else { Damage::NoHeader }.into()
            );
        }
        let header = Header::parse(&xml, size.saturating_sub(data_start))?;
        let symbols = header.fields.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { file: Mutex::new(file), header, data_start, symbols })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    fn read(&self, offset: u64, length: u64, spare: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(length).unwrap_or(usize::MAX).saturating_add(spare))?;
        if length > 0 {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(self.data_start + offset))?;
            if (file.by_ref().take(length).read_to_end(&mut bytes)? as u64) < length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        bytes.resize(bytes.len() + spare, 0);
        Ok(bytes)
    }

    /// A field's symbols are read when they are first asked for, and then kept.
    pub fn symbols(&self, field: usize) -> Result<&Symbols> {
        let (kept, field) = (&self.symbols[field], &self.header.fields[field]);
        if let Some(symbols) = kept.get() {
            return Ok(symbols);
        }
        let symbols = Symbols::parse(self.read(field.offset, field.length, 0)?, field.no_of_symbols)
            .ok_or_else(|| field.damage("has values that cannot be read"))?;
        Ok(kept.get_or_init(|| symbols))
    }

    /// Rows past the end are left out.
    pub fn records(&self, rows: Range<u64>) -> Result<Records<'_>> {
        let [first, end] = [rows.start, rows.end].map(|row| row.min(self.header.no_of_records));
        let (rows, size) = (end.saturating_sub(first), self.header.record_byte_size as u64);
        let bytes = self.read(self.header.offset + first * size, rows * size, PADDING)?;
        Ok(Records { header: &self.header, first, rows: rows as usize, bytes })
    }

    /// Splits the rows into ranges of a good size for [`Reader::records`].
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Range<u64>> + use<R> {
        let Header { no_of_records: rows, record_byte_size, ref fields, .. } = self.header;
        let step = (BLOCK_BYTES / record_byte_size.max(fields.len())).max(FEWEST_BLOCK_ROWS) as u64;
        (0..rows.div_ceil(step) as usize).map(move |block| block as u64 * step..rows.min((block as u64 + 1) * step))
    }
}
