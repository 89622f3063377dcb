//! Reading a QVD file by blocks of rows.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use highwater_core::Result;
use highwater_core::data::{BatchBuilder, Column, Sink, Value};
use highwater_dataset::{Bounds, Snapshot};
use qvd_codec::Reader;

use crate::notes::Notes;
use crate::{InFile, decode, infer, stored_type};

#[derive(Clone)]
pub struct QvdFile {
    pub(crate) path: PathBuf,
    pub(crate) reader: Arc<Reader<File>>,
    pub(crate) notes: Notes,
    /// The rows of each segment.
    pub(crate) blocks: Vec<Range<u64>>,
    columns: Vec<Column>,
}

impl QvdFile {
    pub fn open(path: PathBuf, file: File) -> Result<Self> {
        let reader = Reader::new(file).in_file(&path)?;
        let notes = Notes::of(reader.header())?;
        let mut columns = Vec::new();
        for (place, field) in reader.header().fields.iter().enumerate() {
            let ty = match notes.types.get(&field.name) {
                Some(noted) => stored_type(*noted),
                None => infer::type_of(field, reader.symbols(place).in_file(&path)?),
            };
            columns.push(Column::new(&field.name, ty));
        }
        Ok(Self { path, blocks: reader.blocks().collect(), reader: reader.into(), notes, columns })
    }

    /// `rows` count from the start of the segment.
    fn send(&self, segment: usize, places: &[usize], rows: &[usize], sink: &mut Sink) -> Result<()> {
        let columns: Vec<_> = places.iter().map(|&place| self.columns[place].clone()).collect();
        let records = self.reader.records(self.blocks[segment].clone()).in_file(&self.path)?;
        let field = |&place: &usize| Ok((self.reader.symbols(place)?, records.codes_at(place, rows.iter().copied())?));
        let fields = places.iter().map(field).collect::<qvd_codec::Result<Vec<_>>>().in_file(&self.path)?;
        let mut batch = BatchBuilder::new(&columns);
        for row in 0..rows.len() {
            for (place, ((symbols, codes), Column { name, ty, .. })) in fields.iter().zip(&columns).enumerate() {
                let Some(symbol) = symbols.get(codes[row]) else {
                    batch.push(place, &Value::Null);
                    continue;
                };
                let value = decode::value_of(symbol, *ty).unwrap_or_else(|| {
                    let shown = Value::Text(symbol.text()).shown();
                    batch.flaw(format!("fits({name})"), format!("`{name}` is {shown}, which is no {ty}"));
                    Value::Null
                });
                batch.push(place, &value);
            }
            batch.end_row(0, sink)?;
        }
        batch.finish(sink)
    }
}

impl Snapshot for QvdFile {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn state(&self) -> Option<&str> {
        self.notes.state.as_deref()
    }

    fn segments(&self) -> Vec<u64> {
        self.blocks.iter().map(|rows| rows.end - rows.start).collect()
    }

    fn bounds(&self, _segment: usize, _column: usize) -> Option<Bounds> {
        None
    }

    fn scan(&self, segment: usize, places: &[usize], sink: &mut Sink) -> Result<()> {
        let Range { start, end } = self.blocks[segment];
        self.send(segment, places, &Vec::from_iter(0..(end - start) as usize), sink)
    }

    fn pick(&self, segment: usize, places: &[usize], wanted: &BooleanBuffer, sink: &mut Sink) -> Result<()> {
        self.send(segment, places, &Vec::from_iter(wanted.set_indices()), sink)
    }

    fn shared(&self) -> Option<&(dyn Snapshot + Sync)> {
        Some(self)
    }
}
