//! What a new file takes over from an older one.

use std::io::{Read, Seek};
use std::ops::Range;

use crate::dictionary::Dictionary;
use crate::{Code, NULL, Reader, Result, Symbol, Symbols};

/// An older file. Where it has a symbol for a value, the new file keeps that symbol as it is.
pub struct Base<'a, R> {
    pub reader: &'a Reader<R>,
    /// For each new field, the old one that it continues. With none, it is NULL in the old rows.
    pub fields: &'a [Option<usize>],
    /// The rows to keep, in ascending order.
    pub rows: &'a [Range<u64>],
}

impl<R: Read + Seek> Base<'_, R> {
    /// Sends the old codes of the kept rows, block by block, with a list for each new field.
    pub(crate) fn scan(&self, mut sink: impl FnMut(&[Vec<Code>]) -> Result<()>) -> Result<()> {
        for block in self.reader.blocks() {
            let ahead = &self.rows[self.rows.partition_point(|rows| rows.end <= block.start)..];
            let here = ahead.iter().take_while(|rows| rows.start < block.end);
            let kept: Vec<_> = here
                .flat_map(|rows| rows.start.max(block.start)..rows.end.min(block.end))
                .map(|row| (row - block.start) as usize)
                .collect();
            if !kept.is_empty() {
                let records = self.reader.records(block)?;
                let codes = |field: &Option<usize>| match field {
                    Some(field) => records.codes_at(*field, kept.iter().copied()),
                    None => Ok(vec![NULL; kept.len()]),
                };
                sink(&self.fields.iter().map(codes).collect::<Result<Vec<_>>>()?)?;
            }
        }
        Ok(())
    }
}

/// A field's final symbol table: the old symbols that are still used, then the new ones that the old file lacks.
pub struct Merged<'a> {
    /// The table's bytes.
    pub pieces: Vec<&'a [u8]>,
    pub count: Code,
    /// The final codes, by old code and by the dictionary's code.
    pub of_old: Vec<Code>,
    pub of_new: Vec<Code>,
}

impl<'a> Merged<'a> {
    /// `is_used` tells, by old code, whether a kept row has it. `on_added` sees each symbol that was not there.
    pub fn new(old: &'a Symbols, mut is_used: Vec<bool>, new: &'a Dictionary, on_added: impl FnMut(Symbol)) -> Self {
        let mut twins = vec![NULL; new.symbols.len() + 1];
        for (code, symbol) in (1..).zip(old.iter()).take_while(|_| !new.symbols.is_empty()) {
            if let Some(found) = new.find(symbol).filter(|found| twins[*found as usize] == NULL) {
                twins[found as usize] = code;
                is_used[code as usize] = true;
            }
        }
        let mut merged = Self { pieces: Vec::new(), count: 0, of_old: Vec::new(), of_new: Vec::new() };
        merged.of_old = merged.take(old, &is_used);
        let is_added: Vec<_> = twins.iter().map(|twin| *twin == NULL).collect();
        merged.of_new = merged.take(&new.symbols, &is_added);
        for (code, twin) in merged.of_new.iter_mut().zip(twins).filter(|(_, twin)| *twin != NULL) {
            *code = merged.of_old[twin as usize];
        }
        new.symbols.iter().zip(&is_added[1..]).filter_map(|(symbol, is)| is.then_some(symbol)).for_each(on_added);
        merged
    }

    /// Adds the symbols that are wanted, by code, and returns each one's final code.
    fn take(&mut self, symbols: &'a Symbols, is_wanted: &[bool]) -> Vec<Code> {
        let mut codes = Vec::with_capacity(is_wanted.len());
        codes.push(NULL);
        for run in is_wanted[1..].chunk_by(|a, b| a == b) {
            let (start, length) = (codes.len() as Code, run.len() as Code);
            if run[0] {
                self.pieces.push(symbols.bytes(start..start + length));
                codes.extend(self.count + 1..=self.count + length);
                self.count += length;
            } else {
                codes.resize(codes.len() + run.len(), NULL);
            }
        }
        codes
    }
}
