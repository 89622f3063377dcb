//! Writing the next version of a QVD file. Rows that did not change go over as codes, and their symbols as bytes.

use std::fs::File;
use std::ops::Range;

use arrow_array::{Array, RecordBatch};
use highwater_core::data::{Cells, Column, Type};
use highwater_core::{Error, Result};
use highwater_dataset::{Draft, Folder, PendingFile, Snapshot};
use qvd_codec::{Base, Field, Header, NULL, NumberFormat, Writer};

use crate::encode::{Encoder, field_for};
use crate::notes::Notes;
use crate::{InFile, QvdFile};

pub struct QvdDraft {
    pending: PendingFile,
    file: File,
    writer: Writer<File>,
    table: String,
    fields: Vec<NextField>,
    base: Option<QvdFile>,
    carried: Vec<Range<u64>>,
}

struct NextField {
    ty: Type,
    header: Field,
    encoder: Encoder,
    heritage: Heritage,
}

/// What a field gets from its namesake in the base.
#[derive(PartialEq)]
enum Heritage {
    Nothing,
    /// Another program left it with no values. It stays like this, open to any type, until it gets one.
    Blank(Field),
    /// Its symbols, from the field at this place.
    Symbols(usize),
    /// Only its values, since the new type spells them differently.
    Values,
}

impl NextField {
    fn new(column: &Column, base: Option<&QvdFile>) -> Result<Self> {
        let ty = column.ty;
        let fresh = Self { ty, header: field_for(column), encoder: Encoder::new(ty), heritage: Heritage::Nothing };
        let place = base.and_then(|base| base.columns().iter().position(|old| old.name == column.name));
        let Some((base, place)) = base.zip(place) else { return Ok(fresh) };
        let (old, old_type) = (base.reader.header().fields[place].clone(), base.columns()[place].ty);
        let is_plain = old.number_format == NumberFormat::default() && old.tags.is_empty();
        let is_respelled = ty.is_text() && old_type != Type::Int64;
        Ok(match base.notes.made {
            true if old.no_of_symbols == 0 => fresh,
            false if old_type == Type::Unknown => {
                let header =
                    if is_plain { Field { comment: old.comment.clone(), ..fresh.header } } else { old.clone() };
                Self { header, heritage: Heritage::Blank(old), ..fresh }
            }
            made if old_type != ty && (made || is_respelled) => Self { heritage: Heritage::Values, ..fresh },
            true => Self { header: old, heritage: Heritage::Symbols(place), ..fresh },
            false => {
                let encoder = Encoder::imitating(ty, &old, base.reader.symbols(place).in_file(&base.path)?);
                Self { ty, header: old, encoder, heritage: Heritage::Symbols(place) }
            }
        })
    }
}

impl QvdDraft {
    pub fn new(folder: &Folder, table: &str, columns: &[Column], base: Option<&QvdFile>) -> Result<Self> {
        let fields = columns.iter().map(|column| NextField::new(column, base)).collect::<Result<Vec<_>>>()?;
        let spool = tempfile::tempfile().map_err(Error::Scratch)?;
        let writer = Writer::new(fields.iter().map(|field| field.encoder.sameness()), spool);
        let (pending, file) = folder.create(table)?;
        Ok(Self { pending, file, writer, table: table.to_owned(), fields, base: base.cloned(), carried: Vec::new() })
    }

    fn header(&self, state: Option<&str>) -> Result<Header> {
        let (mut header, made) = match &self.base {
            Some(base) => (Header { fields: Vec::new(), ..base.reader.header().clone() }, base.notes.made),
            None => (Header { table_name: self.table.clone(), ..Header::default() }, true),
        };
        let mut notes = Notes { made, state: state.map(str::to_owned), ..Notes::default() };
        for field in &self.fields {
            if let Heritage::Blank(old) = &field.heritage {
                header.fields.push(old.clone());
            } else {
                header.fields.push(field.header.clone());
                notes.types.insert(field.header.name.clone(), field.ty);
            }
        }
        notes.sign(&mut header).map(|()| header)
    }
}

impl Draft for QvdDraft {
    fn carry(&mut self, segment: usize, without: &[u64]) -> Result<bool> {
        let keeps_symbols = self.fields.iter().all(|field| field.heritage != Heritage::Values);
        let Some(base) = self.base.as_ref().filter(|_| keeps_symbols) else { return Ok(false) };
        let Range { start, end } = base.blocks[segment];
        let mut next = start;
        for gap in without.iter().map(|row| start + row).chain([end]) {
            self.carried.extend(Some(next..gap).filter(|rows| !rows.is_empty()));
            next = gap + 1;
        }
        Ok(true)
    }

    fn append(&mut self, rows: &RecordBatch) -> Result<()> {
        let mut columns = Vec::new();
        for (place, (field, array)) in self.fields.iter_mut().zip(rows.columns()).enumerate() {
            if matches!(field.heritage, Heritage::Blank(_)) && array.null_count() < array.len() {
                field.heritage = Heritage::Nothing;
            }
            let (cells, encoder) = (Cells::new(array, field.ty), &mut field.encoder);
            let code = |row| encoder.symbol(&cells.get(row)).map_or(Ok(NULL), |symbol| self.writer.code(place, symbol));
            let codes: qvd_codec::Result<_> = (0..array.len()).map(code).collect();
            columns.push(codes.in_file(&self.pending.destination)?);
        }
        self.writer.append(&columns).in_file(&self.pending.destination)
    }

    fn publish(self: Box<Self>, state: Option<&str>) -> Result<()> {
        let header = self.header(state)?;
        let continued = |field: &NextField| match field.heritage {
            Heritage::Symbols(place) => Some(place),
            _ => None,
        };
        // Highwater's own symbols would come out the same, so they are only worth reading for rows that stay.
        let written = match self.base.as_ref().filter(|base| !base.notes.made || !self.carried.is_empty()) {
            Some(base) => {
                let fields: Vec<_> = self.fields.iter().map(continued).collect();
                let base = Base { reader: &base.reader, fields: &fields, rows: &self.carried };
                self.writer.finish_on(base, header, &self.file)
            }
            None => self.writer.finish(header, &self.file),
        };
        written.in_file(&self.pending.destination)?;
        self.pending.publish(&self.file)
    }
}
