//! A query's rows as batches.
//!
//! Where every column has a bounded size, rows are fetched in blocks. A value of any length does not fit a bound
//! buffer, and a forward cursor cannot go back for the rest, so then each value is asked for whole.

use std::sync::mpsc::{channel, sync_channel};

use highwater_core::data::{BATCH_BYTES, Column, OwnedValue, Sink, Type, collect};
use highwater_core::{Error, Result};
use odbc_api::buffers::{AnyColumnBufferSlice, BufferDesc, ColumnarDynBuffer};
use odbc_api::handles::StatementRef;
use odbc_api::{BlockCursor, Cursor, CursorImpl, CursorRow, Nullable, RowSetBuffer};

use crate::decode::{self, Fetched, Raw};
use crate::fault;
use crate::link::Link;

/// Room for any number, time or UUID as text.
const SHORT: usize = 64;
/// The most characters for which a column gets a buffer.
const LONGEST_BOUND: u32 = 4000;
const BLOCK_ROWS: usize = 1000;
/// The library clears all of a buffer for each value, so one that grew for a long value is not kept.
const KEPT_ROOM: usize = 4096;

/// The form in which a column's values cross the driver. Text keeps every digit, which ODBC's structures do not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Carrier {
    Double,
    /// Only for reading.
    Integer,
    Narrow,
    Wide,
    Binary,
}

impl Link {
    pub fn carrier(&self, ty: Type) -> Carrier {
        match ty {
            Type::Float32 | Type::Float64 => Carrier::Double,
            Type::Bytes => Carrier::Binary,
            Type::Text(_) | Type::Char(_) | Type::Json | Type::Unknown if !self.passes_utf8 => Carrier::Wide,
            _ => Carrier::Narrow,
        }
    }

    pub fn stream(&self, select: &str, columns: &[Column], sink: &mut Sink) -> Result<()> {
        let mut statement = self.statement()?;
        let cursor = self.checked(statement.execute(&self.spelled(select), ()))?;
        self.drain(cursor.ok_or_else(|| fault::refusal("the query returns no rows"))?, columns, sink)
    }

    pub fn values(&self, select: &str, columns: &[Column]) -> Result<Vec<Vec<OwnedValue>>> {
        collect(columns, |sink| self.stream(select, columns, sink))
    }

    /// The driver mostly keeps its thread busy, so another decodes.
    pub fn drain(&self, cursor: CursorImpl<StatementRef>, columns: &[Column], sink: &mut Sink) -> Result<()> {
        std::thread::scope(|scope| {
            let ((to_decode, fetched), (done, decoded)) = (sync_channel(1), channel());
            scope.spawn(move || {
                let mut send = |batch| done.send(Ok(batch)).map_err(|_| Error::Abandoned);
                decode::batches(fetched, columns, &mut send).or_else(|error| done.send(Err(error)))
            });
            self.fetch(cursor, columns, &mut |rows| {
                let is_taken = to_decode.send(rows).is_ok();
                decoded.try_iter().try_for_each(|batch| sink(batch?))?;
                is_taken.ok_or(Error::Abandoned)
            })?;
            drop(to_decode);
            decoded.into_iter().try_for_each(|batch| sink(batch?))
        })
    }

    fn fetch(&self, mut cursor: CursorImpl<StatementRef>, columns: &[Column], hand_over: &mut HandOver) -> Result<()> {
        let carrier = |column: &Column| match self.carrier(column.ty) {
            Carrier::Double if self.product.types.spells_floats => Carrier::Narrow,
            _ if is_integer(column.ty) && !self.product.types.are_loose => Carrier::Integer,
            carrier => carrier,
        };
        let carriers: Vec<_> = columns.iter().map(carrier).collect();
        let buffers: Option<Vec<_>> =
            columns.iter().zip(&carriers).map(|(column, carrier)| buffer(column.ty, *carrier)).collect();
        let mut rows = Rows { link: self, columns, carriers, fetched: Fetched::default() };
        let (outcome, cursor) = match buffers.filter(|_| !self.product.types.are_loose) {
            Some(buffers) => {
                let row_bytes = buffers.iter().map(BufferDesc::bytes_per_row).sum::<usize>();
                let size = (BATCH_BYTES / row_bytes.max(1)).clamp(1, BLOCK_ROWS);
                let mut blocks = self.checked(cursor.bind_buffer(ColumnarDynBuffer::from_descs(size, buffers)))?;
                (rows.in_blocks(&mut blocks, hand_over), self.checked(blocks.unbind())?.0)
            }
            None => (rows.one_by_one(&mut cursor, hand_over), cursor),
        };
        // The library panics if it cannot close a cursor, as on a lost connection. Freeing the statement closes it too.
        cursor.into_stmt();
        outcome.and_then(|()| hand_over(rows.fetched))
    }
}

fn is_integer(ty: Type) -> bool {
    matches!(ty, Type::Int16 | Type::Int32 | Type::Int64)
}

pub fn is_bounded(ty: Type) -> bool {
    buffer(ty, Carrier::Narrow).is_some()
}

/// A buffer that holds any value of the type, if there is one.
fn buffer(ty: Type, carrier: Carrier) -> Option<BufferDesc> {
    match (ty, carrier) {
        (_, Carrier::Double) => Some(BufferDesc::F64 { nullable: true }),
        (_, Carrier::Integer) => Some(BufferDesc::I64 { nullable: true }),
        (Type::Text(Some(length @ ..=LONGEST_BOUND)) | Type::Char(length @ ..=LONGEST_BOUND), _) => {
            Some(match carrier {
                Carrier::Wide => BufferDesc::WText { max_str_len: length as usize * 2 },
                _ => BufferDesc::Text { max_str_len: length as usize * 4 },
            })
        }
        (Type::Text(_) | Type::Char(_) | Type::Json | Type::Unknown | Type::Numeric | Type::Bytes, _) => None,
        _ => Some(BufferDesc::Text { max_str_len: SHORT }),
    }
}

type HandOver<'a> = dyn FnMut(Fetched) -> Result<()> + 'a;

struct Rows<'a> {
    link: &'a Link,
    columns: &'a [Column],
    carriers: Vec<Carrier>,
    fetched: Fetched,
}

impl Rows<'_> {
    fn in_blocks(
        &mut self,
        blocks: &mut BlockCursor<impl Cursor, ColumnarDynBuffer>,
        hand_over: &mut HandOver,
    ) -> Result<()> {
        let link = self.link;
        while let Some(block) = link.checked(blocks.fetch())? {
            if let Some(cut) = block.find_truncation() {
                let name = &self.columns[cut.buffer_index].name;
                return Err(Error::Restart(format!("`{name}` has a value that is longer than the database said")));
            }
            let slices: Vec<_> = (0..self.columns.len()).map(|place| block.column(place)).collect();
            for row in 0..block.num_rows() {
                for (place, slice) in slices.iter().enumerate() {
                    self.fetched.push(in_block(*slice, self.carriers[place], row));
                }
                self.end_row(hand_over)?;
            }
            link.stop.check()?;
        }
        Ok(())
    }

    fn one_by_one(&mut self, cursor: &mut impl Cursor, hand_over: &mut HandOver) -> Result<()> {
        let (link, mut bytes, mut units) = (self.link, Vec::new(), Vec::new());
        while let Some(mut row) = link.checked(cursor.next_row())? {
            for place in 0..self.columns.len() {
                let raw = whole(&mut row, place as u16 + 1, self.carriers[place], &mut bytes, &mut units);
                self.fetched.push(link.checked(raw)?);
                if bytes.capacity().max(units.capacity()) > KEPT_ROOM {
                    (bytes, units) = Default::default();
                }
            }
            self.end_row(hand_over)?;
            link.stop.check()?;
        }
        Ok(())
    }

    fn end_row(&mut self, hand_over: &mut HandOver) -> Result<()> {
        if self.fetched.size() < BATCH_BYTES / 4 { Ok(()) } else { hand_over(std::mem::take(&mut self.fetched)) }
    }
}

fn in_block(slice: AnyColumnBufferSlice<'_>, carrier: Carrier, row: usize) -> Option<Raw<'_>> {
    match carrier {
        Carrier::Double => slice.as_nullable_slice::<f64>()?.get(row).copied().map(Raw::Double),
        Carrier::Integer => slice.as_nullable_slice::<i64>()?.get(row).copied().map(Raw::Integer),
        Carrier::Narrow => slice.as_text()?.get(row).map(Raw::Narrow),
        Carrier::Wide => slice.as_wide_text()?.get(row).map(Raw::Wide),
        Carrier::Binary => slice.as_binary()?.get(row).map(Raw::Binary),
    }
}

fn whole<'a>(
    row: &mut CursorRow,
    number: u16,
    carrier: Carrier,
    bytes: &'a mut Vec<u8>,
    units: &'a mut Vec<u16>,
) -> Result<Option<Raw<'a>>, odbc_api::Error> {
    // The library panics where text follows bytes that filled the buffer to its end.
    bytes.clear();
    Ok(match carrier {
        Carrier::Double => {
            let mut double = Nullable::<f64>::null();
            row.get_data(number, &mut double)?;
            double.into_opt().map(Raw::Double)
        }
        Carrier::Integer | Carrier::Narrow => row.get_text(number, bytes)?.then_some(Raw::Narrow(bytes)),
        Carrier::Wide => row.get_wide_text(number, units)?.then_some(Raw::Wide(units)),
        Carrier::Binary => row.get_binary(number, bytes)?.then_some(Raw::Binary(bytes)),
    })
}
