//! Batches into a table, as arrays of parameters.

use std::num::NonZeroUsize;
use std::ops::Range;

use arrow_array::RecordBatch;
use highwater_core::data::{BATCH_BYTES, Batches, Cells, Column, Type, Value};
use highwater_core::{Error, Result};
use highwater_sql::{Dialect, column_list};
use odbc_api::buffers::{BoxColumBufferRefMut, BufferDesc};
use odbc_api::parameter::{InputParameter, VarCharBox, VarWCharBox};
use odbc_api::{BindParamDesc, DataType, InOrder};

use crate::link::Link;
use crate::read::Carrier;
use crate::{product, types};

/// Room for any value that is spelled out as text.
const SHORT: usize = 48;
/// An array has as much room for each value as for its longest, so rows are sent in runs that fit this.
const ARRAY_BYTES: usize = 4 * BATCH_BYTES;
/// More bytes than this have to be announced as long data.
const LONGEST_VARBINARY: usize = 2000;

/// The values of one column.
type Values<'a> = Box<dyn Fn(usize) -> Value<'a> + 'a>;

pub struct Insert<'a> {
    pub link: &'a Link,
    pub table: &'a str,
    pub columns: &'a [Column],
}

/// A batch's values, and the number of its first row if each row is to have one.
struct Numbered {
    batch: RecordBatch,
    first: Option<u64>,
}

impl Numbered {
    fn values(&self, columns: &[Column]) -> Vec<Values<'_>> {
        let own =
            Cells::of(&self.batch, columns).into_iter().map(|cells| Box::new(move |row| cells.get(row)) as Values);
        let numbers =
            self.first.map(|first| Box::new(move |row: usize| Value::Int((first + row as u64) as i64)) as Values);
        own.chain(numbers).collect()
    }
}

impl Insert<'_> {
    /// Returns how many rows there were. With `first`, the last column numbers them from there.
    pub fn batches(&self, batches: &mut Batches, first: Option<u64>) -> Result<u64> {
        let (columns, mut sent, mut spelled) = (self.columns, 0, None::<Vec<String>>);
        for batch in batches {
            let rows = Numbered { batch: batch?.into_rows()?.values, first: first.map(|first| first + sent) };
            let count = rows.batch.num_rows();
            sent += count as u64;
            if self.array_form().is_none() || count == 0 {
                self.in_runs(&rows.values(columns), count)?;
                continue;
            }
            // The next batch is spelled while the database works on the last.
            spelled = std::thread::scope(|scope| {
                let next = scope.spawn(|| array_texts(&rows.values(columns), count));
                spelled.take().map_or(Ok(()), |arrays| self.send_as_text(arrays))?;
                next.join().map(Some).map_err(|_| Error::Abandoned)
            })?;
        }
        spelled.map_or(Ok(()), |arrays| self.send_as_text(arrays))?;
        Ok(sent)
    }

    pub fn one_row(&self, texts: &[&str]) -> Result<()> {
        let values: Vec<_> = texts.iter().map(|text| Box::new(move |_| Value::text(*text)) as Values).collect();
        if self.array_form().is_some() { self.send_as_text(array_texts(&values, 1)) } else { self.in_runs(&values, 1) }
    }

    fn array_form(&self) -> Option<&'static str> {
        self.link.product.sql.from_array.filter(|_| !self.columns.iter().any(Column::is_opaque))
    }

    fn in_runs(&self, values: &[Values], rows: usize) -> Result<()> {
        let mut start = 0;
        while start < rows {
            let (end, widths) = run(values, start..if self.goes_singly() { start + 1 } else { rows });
            self.send(values, start..end, &widths)?;
            start = end;
        }
        Ok(())
    }

    fn goes_singly(&self) -> bool {
        self.link.product.setup.measures_bytes_once && self.columns.iter().any(|column| column.ty == Type::Bytes)
    }

    fn statement(&self, rows: &str) -> String {
        let dialect = &self.link.dialect;
        self.link.spelled(&dialect.insert(self.table, &column_list(dialect, self.columns), rows))
    }

    fn send(&self, values: &[Values], rows: Range<usize>, widths: &[usize]) -> Result<()> {
        let link = self.link;
        let sql = self.statement(&format!("VALUES ({})", vec!["?"; self.columns.len()].join(", ")));
        let parameters = self.columns.iter().zip(widths).map(|(column, width)| self.parameter(column.ty, *width));
        let prepared = link.checked(link.connection()?.prepare(&sql))?;
        let mut inserter = link.checked(prepared.into_column_inserter(rows.len(), parameters))?;
        inserter.set_num_rows(rows.len());
        for (place, (column, value)) in self.columns.iter().zip(values).enumerate() {
            let own = rows.clone().map(|row| match value(row) {
                Value::Instant(micros) if !link.product.types.has_offsets => Value::Timestamp(micros),
                other => other,
            });
            fill(inserter.column_mut(place), link.carrier(column.ty), own);
        }
        if self.goes_singly() {
            // Binds the parameters again, now that they have their lengths.
            inserter = link.checked(inserter.resize(rows.len(), InOrder::new(self.columns.len())))?;
        }
        link.checked(inserter.execute().map(drop))
    }

    /// One parameter for each column, with all of its values.
    fn send_as_text(&self, arrays: Vec<String>) -> Result<()> {
        let (link, form) = (self.link, self.array_form().unwrap_or_default());
        // A cast to text of some length would cut what is longer.
        let element = |ty: Type| types::declaration(link.product, if ty.is_text() { Type::TEXT } else { ty });
        let columns: Vec<_> =
            self.columns.iter().map(|column| product::fill(form, &[("type", &element(column.ty))])).collect();
        let parameter = |(column, array): (&Column, String)| -> Box<dyn InputParameter> {
            match link.carrier(column.ty) {
                Carrier::Wide => Box::new(VarWCharBox::from_str_slice(&array)),
                _ => Box::new(VarCharBox::from_string(array)),
            }
        };
        let parameters: Vec<_> = self.columns.iter().zip(arrays).map(parameter).collect();
        let sql = self.statement(&format!("SELECT {}", columns.join(", ")));
        link.checked(link.statement()?.execute(&sql, parameters.as_slice()).map(drop))
    }

    fn parameter(&self, ty: Type, width: usize) -> BindParamDesc {
        let length = NonZeroUsize::new(width);
        let as_text = |data_type| BindParamDesc { buffer_desc: BufferDesc::Text { max_str_len: width }, data_type };
        match (self.link.carrier(ty), ty) {
            (Carrier::Double, _) => BindParamDesc::f64(true),
            (Carrier::Wide, _) => BindParamDesc::wide_text(width),
            (Carrier::Binary, _) if width <= LONGEST_VARBINARY => BindParamDesc::binary(width),
            (Carrier::Binary, _) => {
                BindParamDesc { data_type: DataType::LongVarbinary { length }, ..BindParamDesc::binary(width) }
            }
            _ if !self.link.product.types.driver_converts => BindParamDesc::text(width),
            (_, Type::Date) => as_text(DataType::Date),
            (_, Type::Timestamp(digits)) => as_text(DataType::Timestamp { precision: digits.into() }),
            (_, Type::Decimal(precision, scale)) => {
                as_text(DataType::Decimal { precision: precision.into(), scale: scale.into() })
            }
            _ => BindParamDesc::text(width),
        }
    }
}

/// Where the first run of rows that fits an array ends, and the room that each column needs in it.
fn run(values: &[Values], rows: Range<usize>) -> (usize, Vec<usize>) {
    let width = |value: Value| match value {
        Value::Text(text) | Value::Numeric(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        _ => SHORT,
    };
    let (mut widths, mut wider) = (vec![1; values.len()], Vec::new());
    for row in rows.clone() {
        wider.clear();
        wider.extend(values.iter().zip(&widths).map(|(value, so_far)| width(value(row)).max(*so_far)));
        if row > rows.start && wider.iter().sum::<usize>() * (row + 1 - rows.start) > ARRAY_BYTES {
            return (row, widths);
        }
        std::mem::swap(&mut widths, &mut wider);
    }
    (rows.end, widths)
}

/// The array was made for this carrier, so it always has its form.
fn fill<'a>(array: BoxColumBufferRefMut, carrier: Carrier, values: impl Iterator<Item = Value<'a>>) -> Option<()> {
    let (mut text, mut units) = (String::new(), Vec::new());
    let values = values.map(Value::non_null).enumerate();
    match carrier {
        Carrier::Double => {
            let mut array = array.as_nullable_slice::<f64>()?;
            for (set, value) in values {
                array.set_cell(set, if let Some(Value::Float(float)) = value { Some(float) } else { None });
            }
        }
        Carrier::Binary => {
            let mut array = array.as_binary()?;
            for (set, value) in values {
                array.set_cell(set, if let Some(Value::Bytes(bytes)) = &value { Some(bytes) } else { None });
            }
        }
        Carrier::Integer | Carrier::Narrow => {
            let mut array = array.as_text()?;
            for (set, value) in values {
                array.set_cell(set, value.as_ref().map(|value| spelled(value, &mut text).as_bytes()));
            }
        }
        Carrier::Wide => {
            let mut array = array.as_wide_text()?;
            for (set, value) in values {
                units.clear();
                units.extend(value.as_ref().map_or("", |value| spelled(value, &mut text)).encode_utf16());
                array.set_cell(set, value.map(|_| &units[..]));
            }
        }
    }
    Some(())
}

fn spelled<'a>(value: &'a Value, buffer: &'a mut String) -> &'a str {
    match value {
        Value::Text(text) => text,
        Value::Bool(value) => ["0", "1"][usize::from(*value)],
        _ => {
            buffer.clear();
            // Writing to a string cannot fail.
            let _ = value.write(buffer);
            buffer
        }
    }
}

fn array_texts(values: &[Values], rows: usize) -> Vec<String> {
    values.iter().map(|value| array_text((0..rows).map(value))).collect()
}

/// Such as `{"a",NULL}`.
fn array_text<'a>(values: impl Iterator<Item = Value<'a>>) -> String {
    let (mut array, mut buffer) = (String::new(), String::new());
    for value in values {
        let text = spelled(&value, &mut buffer);
        let separator = if array.is_empty() { "{" } else { "," };
        match value {
            Value::Text(_) | Value::Bytes(_) if text.contains(['"', '\\']) => {
                array.extend([separator, "\"", &text.replace('\\', "\\\\").replace('"', "\\\""), "\""]);
            }
            Value::Text(_) => array.extend([separator, "\"", text, "\""]),
            _ => array.extend([separator, text]),
        }
    }
    array + "}"
}
