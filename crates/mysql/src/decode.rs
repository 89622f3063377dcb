//! Rows in the binary format, into Arrow.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use highwater_core::data::calendar::{self, DAY, SECOND};
use highwater_core::data::{BatchBuilder, Column, OwnedValue, Sink, Type, Value, collect, number};
use highwater_core::{Error, Result, lock};
use jiff::tz::TimeZone;
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::ParseBuf;

use crate::client::{Client, Field};
use crate::types::ZERO_DAY;
use crate::{SYSTEM, fault};

/// The names of the columns in which a zero date became NULL.
pub type Zeroed = Arc<Mutex<BTreeSet<String>>>;

pub struct Decoder<'a> {
    pub columns: &'a [Column],
    /// How far the session's clock is ahead of UTC, in microseconds.
    pub offset: i64,
    /// `None` in a target, whose values are all read as they are.
    pub zeroed: Option<&'a Zeroed>,
}

/// Why a value has no logical form.
enum Odd {
    ZeroDate,
    Other(String),
}

impl Decoder<'_> {
    /// Sends the rows of the query's first result. A procedure's columns are found by name, any other's by place.
    pub fn stream(&self, client: &mut Client, query: &str, by_name: bool, sink: &mut Sink) -> Result<()> {
        let (mut batch, mut results, mut places) = (BatchBuilder::new(self.columns), 0, Vec::new());
        client.select(query, &mut |fields, row| match row {
            Some(row) if results == 1 => {
                self.row(fields, &places, row, &mut batch).and_then(|()| batch.end_row(0, sink))
            }
            Some(_) => Ok(()),
            None => {
                results += 1;
                places = if results == 1 { self.places(fields, by_name)? } else { Vec::new() };
                Ok(())
            }
        })?;
        batch.finish(sink)
    }

    pub fn values(&self, client: &mut Client, query: &str) -> Result<Vec<Vec<OwnedValue>>> {
        collect(self.columns, |sink| self.stream(client, query, false, sink))
    }

    /// For each field, the columns that it fills.
    fn places(&self, fields: &[Field], by_name: bool) -> Result<Vec<Vec<usize>>> {
        let mut places = vec![Vec::new(); fields.len()];
        for (place, column) in self.columns.iter().enumerate() {
            let field =
                if by_name { fields.iter().position(|field| field.name_str() == column.name) } else { Some(place) };
            let gone = || Error::Restart(format!("the result has no column `{}`", column.name));
            field.and_then(|field| places.get_mut(field)).ok_or_else(gone)?.push(place);
        }
        Ok(places)
    }

    #[inline]
    fn row(&self, fields: &[Field], places: &[Vec<usize>], row: &[u8], batch: &mut BatchBuilder) -> Result<()> {
        let short = || fault::malformed("a row is cut short");
        // After one byte comes a bit for each NULL, starting with the third.
        let (head, values) = row.split_at_checked(1 + (fields.len() + 9) / 8).ok_or_else(short)?;
        let mut values = ParseBuf(values);
        for (at, (field, places)) in fields.iter().zip(places).enumerate() {
            if head[1 + (at + 2) / 8] & (1 << ((at + 2) % 8)) != 0 {
                places.iter().for_each(|&place| batch.builders[place].push_null());
                continue;
            }
            let bytes = take(&mut values, field.column_type()).ok_or_else(short)?;
            for &place in places {
                if let Err(odd) = self.push(bytes, field, place, batch) {
                    self.put_aside(odd, place, batch);
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn put_aside(&self, odd: Odd, place: usize, batch: &mut BatchBuilder) {
        let Column { name, ty, .. } = &self.columns[place];
        batch.builders[place].push_null();
        match odd {
            Odd::ZeroDate => self.zeroed.into_iter().for_each(|zeroed| lock(zeroed).extend([name.clone()])),
            Odd::Other(value) => batch.flaw(format!("fits({name})"), format!("`{name}` is {value}, which is no {ty}")),
        }
    }

    fn stays_native(&self, column: &Column) -> bool {
        self.zeroed.is_none() || column.native_in(SYSTEM).is_some_and(|native| native.stays_native)
    }

    /// Each arm ends in its own push, so that the compiler knows which kind of value that is.
    #[inline(always)]
    fn push(&self, bytes: &[u8], field: &Field, place: usize, batch: &mut BatchBuilder) -> Result<(), Odd> {
        use ColumnType::*;
        let column = &self.columns[place];
        let unsigned = |number: u64| i64::try_from(number).map_or(Value::Decimal(number.into(), 0), Value::Int);
        let converted = match field.column_type() {
            MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG
            | MYSQL_TYPE_LONGLONG => match field.flags().contains(ColumnFlags::UNSIGNED_FLAG) {
                true => unsigned(little(bytes)),
                false => {
                    let spare = 64 - 8 * bytes.len();
                    return cast(Value::Int((little(bytes) << spare) as i64 >> spare), column, place, batch);
                }
            },
            MYSQL_TYPE_BIT => unsigned(bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))),
            MYSQL_TYPE_FLOAT if column.ty == Type::Float32 => {
                batch.push(place, &Value::Float(f32::from_bits(little(bytes) as u32).into()));
                return Ok(());
            }
            MYSQL_TYPE_FLOAT => Value::Float(number::widen(f32::from_bits(little(bytes) as u32))),
            MYSQL_TYPE_DOUBLE => return cast(Value::Float(f64::from_bits(little(bytes))), column, place, batch),
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
                return cast(self.moment(bytes, column)?, column, place, batch);
            }
            MYSQL_TYPE_TIME => self.time(bytes, column)?,
            MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => return cast(decimal(bytes, column.ty), column, place, batch),
            _ if column.ty == Type::Bytes => Value::Bytes(bytes.into()),
            _ => match std::str::from_utf8(bytes) {
                Ok(text) if column.ty.is_text() || column.ty == Type::Json => {
                    batch.push(place, &Value::text(text));
                    return Ok(());
                }
                Ok(text) => Value::text(text),
                Err(_) => return Err(Odd::Other(Value::Bytes(bytes.into()).shown())),
            },
        };
        cast(converted, column, place, batch)
    }

    #[inline(always)]
    fn moment(&self, bytes: &[u8], column: &Column) -> Result<OwnedValue, Odd> {
        let part = |from: usize, to: usize| little(bytes.get(from..to).unwrap_or_default()) as i64;
        let (year, month, day) = (part(0, 2), part(2, 3), part(3, 4));
        let time = ((part(4, 5) * 60 + part(5, 6)) * 60 + part(6, 7)) * SECOND + part(7, 11);
        let (days, offset) = match calendar::valid_day(year, month, day) {
            Some(days) => (days, crate::dialect::offset_in(column, self.offset)),
            None if year + month + day + time > 0 => return Err(Odd::Other(format!("{year:04}-{month:02}-{day:02}"))),
            None if self.stays_native(column) => (ZERO_DAY, 0),
            None => return Err(Odd::ZeroDate),
        };
        Ok(match column.ty {
            Type::Date if time == 0 => Value::Date(days as i32),
            Type::Instant(_) => Value::Instant(days * DAY + time - offset),
            _ => Value::Timestamp(days * DAY + time),
        })
    }

    /// MySQL's times are spans, which may be negative or last for days.
    fn time(&self, bytes: &[u8], column: &Column) -> Result<OwnedValue, Odd> {
        let part = |from: usize, to: usize| little(bytes.get(from..to).unwrap_or_default()) as i64;
        let seconds = ((part(1, 3) * 24 + part(5, 6)) * 60 + part(6, 7)) * 60 + part(7, 8);
        let micros = (seconds * SECOND + part(8, 12)) * if part(0, 1) == 0 { 1 } else { -1 };
        match (0..=DAY).contains(&micros) || self.stays_native(column) {
            true => Ok(Value::Time(micros)),
            false => Err(Odd::Other(crate::encode::span(micros))),
        }
    }
}

#[inline(always)]
fn cast(value: Value, column: &Column, place: usize, batch: &mut BatchBuilder) -> Result<(), Odd> {
    match value.clone().cast(column.ty, &TimeZone::UTC) {
        Some(cast) => batch.push(place, &cast),
        None => return Err(Odd::Other(value.shown())),
    }
    Ok(())
}

#[inline]
fn take<'a>(values: &mut ParseBuf<'a>, ty: ColumnType) -> Option<&'a [u8]> {
    use ColumnType::*;
    match ty {
        MYSQL_TYPE_TINY => values.checked_eat(1),
        MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR => values.checked_eat(2),
        MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_FLOAT => values.checked_eat(4),
        MYSQL_TYPE_LONGLONG | MYSQL_TYPE_DOUBLE => values.checked_eat(8),
        _ => values.checked_eat_lenenc_str(),
    }
}

#[inline(always)]
fn little(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(all) => u64::from_le_bytes(*all),
        None => bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)),
    }
}

#[inline]
fn decimal(text: &[u8], ty: Type) -> Value<'_> {
    const ALWAYS_FITS: usize = 38;
    if ty == Type::Numeric || text.len() > ALWAYS_FITS {
        return Value::Numeric(String::from_utf8_lossy(text));
    }
    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
    let magnitude = digits.fold(0, |number, digit| number * 10 + i128::from(digit - b'0'));
    let scale = text.iter().rev().position(|byte| *byte == b'.').unwrap_or(0);
    Value::Decimal(if text.first() == Some(&b'-') { -magnitude } else { magnitude }, scale as u8)
}
