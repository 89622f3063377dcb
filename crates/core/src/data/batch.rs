//! Rows on their way from a source to a target.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BooleanArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow_schema::{ArrowError, Field, Schema};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Cells, Column, ColumnBuilder, OwnedValue, Type, Value};
use crate::{Error, Result};

/// A batch ends at whichever limit comes first, so a queue of a few batches is bounded in bytes.
pub const BATCH_BYTES: usize = 1 << 20;
pub const BATCH_ROWS: usize = 8192;
/// The rows that a builder has room for while nothing says how many will come.
const FIRST_ROOM: usize = 16;

pub enum Batch {
    Rows(Rows),
    /// Whole rows in a database's own wire format, for a target that [`Column::passes_to`] vouched for.
    Wire {
        bytes: Bytes,
        rows: usize,
    },
}

impl Batch {
    /// For whoever did not ask for the wire format.
    pub fn into_rows(self) -> Result<Rows> {
        match self {
            Self::Rows(rows) => Ok(rows),
            Self::Wire { .. } => Err(ArrowError::InvalidArgumentError("its rows were not decoded".to_owned()).into()),
        }
    }

    pub fn row_count(&self) -> usize {
        match self {
            Self::Rows(rows) => rows.values.num_rows(),
            Self::Wire { rows, .. } => *rows,
        }
    }
}

impl From<Rows> for Batch {
    fn from(rows: Rows) -> Self {
        Self::Rows(rows)
    }
}

impl From<RecordBatch> for Batch {
    fn from(values: RecordBatch) -> Self {
        Self::Rows(values.into())
    }
}

pub type Sink<'a> = dyn FnMut(Batch) -> Result<()> + 'a;
pub type Batches<'a> = dyn Iterator<Item = Result<Batch>> + 'a;

pub struct Rows {
    pub values: RecordBatch,
    pub flaws: Vec<Flaw>,
}

/// A row that its reader could not make complete sense of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flaw {
    pub row: usize,
    pub check: String,
    pub message: String,
}

impl From<RecordBatch> for Rows {
    fn from(values: RecordBatch) -> Self {
        Self { values, flaws: Vec::new() }
    }
}

impl Rows {
    /// The values, for a use that cannot put a flawed row aside.
    pub fn intact(self) -> Result<RecordBatch> {
        self.flaws.into_iter().next().map_or(Ok(self.values), |flaw| Err(Error::Flawed(flaw.message)))
    }

    pub fn keep(self, wanted: &BooleanArray) -> Result<Self> {
        let values = arrow_select::filter::filter_record_batch(&self.values, wanted)?;
        let kept = self.flaws.into_iter().filter(|flaw| wanted.value(flaw.row));
        let flaws = kept.map(|flaw| Flaw { row: wanted.slice(0, flaw.row).true_count(), ..flaw }).collect();
        Ok(Self { values, flaws })
    }

    /// Replaces `top` with the row that is highest in the first column, if that is higher.
    pub fn raise(&self, top: &mut Option<Vec<OwnedValue>>, columns: &[Column]) {
        let cells = Cells::of(&self.values, columns);
        let is_above = |a: &Value, b: &Value| a.compare(b).is_some_and(|order| order.is_gt());
        let candidates = (0..self.values.num_rows()).filter(|&row| !cells[0].get(row).is_null());
        let best =
            candidates.reduce(|best, row| if is_above(&cells[0].get(row), &cells[0].get(best)) { row } else { best });
        if let Some(row) = best.filter(|&row| top.as_ref().is_none_or(|top| is_above(&cells[0].get(row), &top[0]))) {
            *top = Some(cells.iter().map(|cells| cells.get(row).into_owned()).collect());
        }
    }

    pub fn to_values(&self, columns: &[Column]) -> Vec<Vec<OwnedValue>> {
        let cells = Cells::of(&self.values, columns);
        (0..self.values.num_rows()).map(|row| cells.iter().map(|cell| cell.get(row).into_owned()).collect()).collect()
    }
}

/// Fails unless each array has its column's Arrow type.
pub fn record_batch(columns: &[Column], arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields: Vec<_> = columns.iter().map(|column| Field::new(&column.name, column.ty.arrow(), true)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
}

/// Sends rows whose values have their columns' types.
pub fn send(columns: &[Column], rows: impl IntoIterator<Item = Vec<OwnedValue>>, sink: &mut Sink) -> Result<()> {
    let mut batch = BatchBuilder::new(columns);
    for row in rows {
        row.iter().enumerate().for_each(|(place, value)| batch.push(place, value));
        batch.end_row(0, sink)?;
    }
    batch.finish(sink)
}

/// The rows that `read` sends.
pub fn collect(columns: &[Column], read: impl FnOnce(&mut Sink) -> Result<()>) -> Result<Vec<Vec<OwnedValue>>> {
    let mut values = Vec::new();
    read(&mut |batch| {
        values.extend(batch.into_rows()?.to_values(columns));
        Ok(())
    })?;
    Ok(values)
}

/// Collects rows into batches of the right size.
pub struct BatchBuilder<'a> {
    columns: &'a [Column],
    pub builders: Vec<ColumnBuilder>,
    takes_raw_text: bool,
    flaws: Vec<Flaw>,
    rows: usize,
    bytes: usize,
}

impl<'a> BatchBuilder<'a> {
    pub fn new(columns: &'a [Column]) -> Self {
        Self::with_room(columns, FIRST_ROOM)
    }

    /// For about so many rows.
    pub fn with_room(columns: &'a [Column], rows: usize) -> Self {
        Self::start(columns, rows, false)
    }

    /// Its builders for text take bytes. Checking that a whole batch is UTF-8 is quicker than checking each value.
    pub fn taking_raw_text(columns: &'a [Column]) -> Self {
        Self::start(columns, FIRST_ROOM, true)
    }

    fn start(columns: &'a [Column], rows: usize, takes_raw_text: bool) -> Self {
        let taken = |ty: Type| if takes_raw_text && ty.is_text() { Type::Bytes } else { ty };
        // No value counts for less than four bytes.
        let rows = rows.min(BATCH_ROWS).min(BATCH_BYTES / (4 * columns.len().max(1)));
        let builders = columns.iter().map(|column| ColumnBuilder::new(taken(column.ty), rows)).collect();
        Self { columns, builders, takes_raw_text, flaws: Vec::new(), rows: 0, bytes: 0 }
    }

    /// Appends to one column a value that was cast to its type.
    #[inline(always)]
    pub fn push(&mut self, column: usize, value: &Value) {
        self.bytes += match value {
            Value::Text(text) | Value::Numeric(text) => text.len() + 4,
            Value::Bytes(bytes) => bytes.len() + 4,
            _ => 8,
        };
        self.builders[column].push(value);
    }

    /// Marks the row that is being built.
    pub fn flaw(&mut self, check: String, message: String) {
        self.flaws.push(Flaw { row: self.rows, check, message });
    }

    /// `bytes` is the size of what was appended to the builders directly.
    #[inline]
    pub fn end_row(&mut self, bytes: usize, sink: &mut Sink) -> Result<()> {
        self.rows += 1;
        self.bytes += bytes;
        if self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES {
            let room = self.rows + self.rows / 8;
            std::mem::replace(self, Self::start(self.columns, room, self.takes_raw_text)).finish(sink)?;
        }
        Ok(())
    }

    pub fn finish(mut self, sink: &mut Sink) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let arrays = self.builders.iter_mut().zip(self.columns).map(|(builder, column)| match builder {
            ColumnBuilder::Bytes(raw) if column.ty.is_text() => checked_text(&raw.finish(), column),
            builder => Ok(builder.finish()),
        });
        let arrays = arrays.collect::<Result<_>>()?;
        sink(Batch::Rows(Rows { values: record_batch(self.columns, arrays, self.rows)?, flaws: self.flaws }))
    }
}

fn checked_text(raw: &BinaryArray, column: &Column) -> Result<ArrayRef> {
    let culprit = || raw.iter().flatten().find(|bytes| std::str::from_utf8(bytes).is_err()).unwrap_or_default();
    let text = StringArray::try_from_binary(raw.clone()).map_err(|_| column.unreadable(culprit()))?;
    Ok(Arc::new(text))
}
