//! Writing a file. The header and the width of a code depend on every row, so rows wait in a spool until the end.

use std::io::{self, BufWriter, Read, Seek, Write};

use crate::dictionary::Dictionary;
use crate::index::{self, PADDING};
use crate::revision::Merged;
use crate::symbol::MOST_SYMBOLS;
use crate::{Base, Code, Error, Header, NULL, Result, Sameness, Symbol, Symbols};

const BUFFER_BYTES: usize = 256 << 10;

pub struct Writer<S> {
    dictionaries: Vec<Dictionary>,
    has_nulls: Vec<bool>,
    spool: S,
    /// How many rows each block in the spool has.
    blocks: Vec<usize>,
}

impl<S: Read + Write + Seek> Writer<S> {
    /// `spool` is empty scratch space, which takes four bytes for each value.
    pub fn new(fields: impl IntoIterator<Item = Sameness>, spool: S) -> Self {
        let dictionaries: Vec<_> = fields.into_iter().map(Dictionary::new).collect();
        Self { has_nulls: vec![false; dictionaries.len()], dictionaries, spool, blocks: Vec::new() }
    }

    /// The code by which [`Writer::append`] knows a value.
    #[inline]
    pub fn code(&mut self, field: usize, symbol: Symbol) -> Result<Code> {
        self.dictionaries[field].enter(symbol)
    }

    /// Adds rows. `columns` has a list of codes for each field, all of one length.
    pub fn append(&mut self, columns: &[Vec<Code>]) -> Result<()> {
        for (codes, has_nulls) in columns.iter().zip(&mut self.has_nulls) {
            *has_nulls |= codes.contains(&NULL);
            let bytes: Vec<_> = codes.iter().flat_map(|code| code.to_le_bytes()).collect();
            self.spool.write_all(&bytes).map_err(Error::Spool)?;
        }
        self.blocks.extend(columns.first().map(Vec::len));
        Ok(())
    }

    /// Writes the file. A field loses those of Qlik's own tags that a value which was added contradicts.
    pub fn finish(self, header: Header, out: impl Write) -> Result<()> {
        self.write(header, None::<Base<io::Empty>>, out)
    }

    /// As [`Writer::finish`], with rows of an older file before the new ones.
    pub fn finish_on<R: Read + Seek>(self, base: Base<R>, header: Header, out: impl Write) -> Result<()> {
        self.write(header, Some(base), out)
    }

    fn write<R: Read + Seek>(mut self, mut header: Header, base: Option<Base<R>>, out: impl Write) -> Result<()> {
        let none = Symbols::default();
        let old_symbols = |field: usize| match base.as_ref().and_then(|base| Some((base.reader, base.fields[field]?))) {
            Some((reader, old)) => reader.symbols(old),
            None => Ok(&none),
        };
        let old = (0..self.dictionaries.len()).map(old_symbols).collect::<Result<Vec<_>>>()?;
        let mut used: Vec<_> = old.iter().map(|symbols| vec![false; symbols.len() + 1]).collect();
        header.no_of_records = self.blocks.iter().sum::<usize>() as u64;
        if let Some(base) = &base {
            base.scan(|columns| {
                header.no_of_records += columns.first().map_or(0, Vec::len) as u64;
                for (codes, is_used) in columns.iter().zip(&mut used) {
                    codes.iter().for_each(|code| is_used[*code as usize] = true);
                }
                Ok(())
            })?;
        }
        let has_nulls: Vec<_> = self.has_nulls.iter().zip(&used).map(|(new, old)| *new || old[NULL as usize]).collect();

        let mut tables = Vec::new();
        header.offset = 0;
        for (((field, old), is_used), new) in header.fields.iter_mut().zip(old).zip(used).zip(&self.dictionaries) {
            let table = Merged::new(old, is_used, new, |symbol| field.tags.retain(|tag| allows(tag, symbol)));
            field.no_of_symbols =
                Some(table.count as usize).filter(|count| *count <= MOST_SYMBOLS).ok_or(Error::TooManySymbols)?;
            field.offset = header.offset;
            field.length = table.pieces.iter().map(|piece| piece.len() as u64).sum();
            header.offset += field.length;
            tables.push(table);
        }
        index::lay_out(&mut header, has_nulls.into_iter());

        let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
        out.write_all(header.clone().into_xml()?.as_bytes())?;
        tables.iter().flat_map(|table| &table.pieces).try_for_each(|piece| out.write_all(piece))?;
        if let Some(base) = &base {
            base.scan(|columns| write_records(&header, columns, tables.iter().map(|table| &table.of_old), &mut out))?;
        }
        self.spool.rewind().map_err(Error::Spool)?;
        for rows in self.blocks {
            let columns = tables.iter().map(|_| unspool(&mut self.spool, rows)).collect::<Result<Vec<_>>>()?;
            write_records(&header, &columns, tables.iter().map(|table| &table.of_new), &mut out)?;
        }
        Ok(out.flush()?)
    }
}

fn unspool(spool: &mut impl Read, rows: usize) -> Result<Vec<Code>> {
    let mut codes = vec![NULL.to_le_bytes(); rows];
    spool.read_exact(codes.as_flattened_mut()).map_err(Error::Spool)?;
    Ok(codes.into_iter().map(Code::from_le_bytes).collect())
}

/// `final_codes` has a list for each field, which its codes in `columns` point into.
fn write_records<'a>(
    header: &Header,
    columns: &[Vec<Code>],
    final_codes: impl Iterator<Item = &'a Vec<Code>>,
    out: &mut impl Write,
) -> Result<()> {
    let length = columns.first().map_or(0, Vec::len) * header.record_byte_size;
    let mut records = vec![0; length + PADDING];
    for ((field, codes), final_codes) in header.fields.iter().zip(columns).zip(final_codes) {
        index::pack(&mut records, header.record_byte_size, field, codes.iter().map(|code| final_codes[*code as usize]));
    }
    Ok(out.write_all(&records[..length])?)
}

fn allows(tag: &str, symbol: Symbol) -> bool {
    match tag {
        "$numeric" | "$timestamp" => symbol.number().is_some(),
        "$integer" | "$date" => symbol.number().is_some_and(|number| number.fract() == 0.0),
        "$text" => symbol.number().is_none(),
        "$ascii" => symbol.text().is_ascii(),
        _ => true,
    }
}
