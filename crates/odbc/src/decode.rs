//! From what a driver hands over to values.

use std::ops::Range;

use highwater_core::Result;
use highwater_core::data::number::{self, Digits};
use highwater_core::data::{BatchBuilder, Column, Sink, Type, Value};
use jiff::tz::TimeZone;

pub enum Raw<'a> {
    Double(f64),
    Integer(i64),
    Narrow(&'a [u8]),
    Wide(&'a [u16]),
    Binary(&'a [u8]),
}

/// Whole rows, copied out of the driver's buffers so that another thread can decode them.
#[derive(Default)]
pub struct Fetched {
    cells: Vec<Cell>,
    bytes: Vec<u8>,
    units: Vec<u16>,
}

/// A [`Raw`] value, or NULL. Ranges are of [`Fetched`]'s bytes or units.
enum Cell {
    Null,
    Double(f64),
    Integer(i64),
    Narrow(Range<usize>),
    Wide(Range<usize>),
    Binary(Range<usize>),
}

impl Fetched {
    #[inline]
    pub fn push(&mut self, raw: Option<Raw>) {
        fn keep<T: Copy>(kept: &mut Vec<T>, more: &[T]) -> Range<usize> {
            kept.extend_from_slice(more);
            kept.len() - more.len()..kept.len()
        }
        self.cells.push(match raw {
            None => Cell::Null,
            Some(Raw::Double(double)) => Cell::Double(double),
            Some(Raw::Integer(int)) => Cell::Integer(int),
            Some(Raw::Narrow(bytes)) => Cell::Narrow(keep(&mut self.bytes, bytes)),
            Some(Raw::Wide(units)) => Cell::Wide(keep(&mut self.units, units)),
            Some(Raw::Binary(bytes)) => Cell::Binary(keep(&mut self.bytes, bytes)),
        });
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.cells[..]) + self.bytes.len() + size_of_val(&self.units[..])
    }

    #[inline]
    fn get(&self, cell: &Cell) -> Option<Raw<'_>> {
        match cell {
            Cell::Null => None,
            Cell::Double(double) => Some(Raw::Double(*double)),
            Cell::Integer(int) => Some(Raw::Integer(*int)),
            Cell::Narrow(range) => Some(Raw::Narrow(&self.bytes[range.clone()])),
            Cell::Wide(range) => Some(Raw::Wide(&self.units[range.clone()])),
            Cell::Binary(range) => Some(Raw::Binary(&self.bytes[range.clone()])),
        }
    }
}

/// A value that is not exactly one of its column's type is read as NULL, and its row is marked as flawed.
pub fn batches(all: impl IntoIterator<Item = Fetched>, columns: &[Column], sink: &mut Sink) -> Result<()> {
    let (mut batch, mut buffer) = (BatchBuilder::new(columns), String::new());
    for fetched in all {
        for row in fetched.cells.chunks(columns.len().max(1)) {
            for (place, (cell, Column { name, ty, .. })) in row.iter().zip(columns).enumerate() {
                let value = fetched.get(cell).map_or(Value::Null, |raw| {
                    decode(&raw, *ty, &mut buffer).unwrap_or_else(|| {
                        let message = format!("`{name}` is {}, which cannot be read exactly as {ty}", raw.shown());
                        batch.flaw(format!("fits({name})"), message);
                        Value::Null
                    })
                });
                batch.push(place, &value);
            }
            batch.end_row(0, sink)?;
        }
    }
    batch.finish(sink)
}

/// A point in time with no offset is in UTC.
fn decode<'a>(raw: &Raw<'a>, ty: Type, buffer: &'a mut String) -> Option<Value<'a>> {
    let text = match *raw {
        Raw::Double(double) => return Some(Value::Float(double)),
        Raw::Integer(int) => return Value::Int(int).cast(ty, &TimeZone::UTC),
        Raw::Binary(bytes) => return Some(Value::Bytes(bytes.into())),
        Raw::Narrow(bytes) => std::str::from_utf8(bytes).ok()?,
        Raw::Wide(units) => {
            buffer.clear();
            for letter in char::decode_utf16(units.iter().copied()) {
                buffer.push(letter.ok()?);
            }
            buffer
        }
    };
    let value = match ty {
        Type::Text(_) | Type::Char(_) | Type::Unknown => return Some(Value::text(text)),
        Type::Float32 | Type::Float64 => return text.parse().ok().map(Value::Float),
        Type::Numeric if !number::is_special(text) => Value::Numeric(Digits::parse(text)?.to_string().into()),
        Type::Decimal(_, scale) if let Some(scaled) = at_scale(text, scale) => Value::Decimal(scaled.into(), scale),
        Type::Bool if let "0" | "1" = text => Value::Bool(text == "1"),
        _ if ty.is_number() => text.parse().map_or(Value::Numeric(text.into()), Value::Int),
        _ => Value::text(text),
    };
    value.cast(ty, &TimeZone::UTC)
}

/// The quick way to read a decimal that is short, and has just its column's places.
fn at_scale(text: &str, scale: u8) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').filter(|(_, fraction)| fraction.len() == usize::from(scale))?;
    let add = |number: i64, digit: char| number.checked_mul(10)?.checked_add(digit.to_digit(10)?.into());
    let unsigned = whole.strip_prefix('-');
    let magnitude = unsigned.unwrap_or(whole).chars().chain(fraction.chars()).try_fold(0, add).filter(|_| scale > 0)?;
    Some(if unsigned.is_some() { -magnitude } else { magnitude })
}

impl Raw<'_> {
    fn shown(&self) -> String {
        match *self {
            Self::Double(double) => Value::Float(double),
            Self::Integer(int) => Value::Int(int),
            Self::Narrow(bytes) | Self::Binary(bytes) => Value::Text(String::from_utf8_lossy(bytes)),
            Self::Wide(units) => Value::text(String::from_utf16_lossy(units)),
        }
        .shown()
    }
}
