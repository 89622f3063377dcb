//! PostgreSQL's binary format, straight into Arrow builders.

use std::fmt::Write;

use highwater_core::Result;
use highwater_core::data::number::{DECIMAL_NAN, power_of_ten};
use highwater_core::data::{BatchBuilder, Column, ColumnBuilder, OwnedValue, Sink, calendar, collect};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type};

use crate::fault;

/// PostgreSQL counts from the year 2000.
pub const EPOCH_DAYS: i32 = calendar::days_from_civil(2000, 1, 1) as i32;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * calendar::DAY;

pub const NUMERIC_NEGATIVE: u16 = 0x4000;
pub const NUMERIC_NAN: u16 = 0xC000;

pub struct Decoder<'a> {
    columns: &'a [Column],
    batch: BatchBuilder<'a>,
}

impl<'a> Decoder<'a> {
    pub fn new(columns: &'a [Column]) -> Self {
        Self { columns, batch: BatchBuilder::taking_raw_text(columns) }
    }

    /// Each row is a count of fields, then each field's length and bytes. NULL has the length -1.
    pub fn rows(&mut self, mut chunk: &[u8], sink: &mut Sink) -> Result<()> {
        let cut_short = || fault::malformed("a row is cut short");
        while let Some((_, mut rest)) = chunk.split_first_chunk::<2>() {
            for (builder, column) in self.batch.builders.iter_mut().zip(self.columns) {
                let (length, after) = rest.split_first_chunk::<4>().ok_or_else(cut_short)?;
                rest = after;
                match usize::try_from(i32::from_be_bytes(*length)) {
                    Err(_) => builder.push_null(),
                    Ok(length) => {
                        let (field, after) = rest.split_at_checked(length).ok_or_else(cut_short)?;
                        rest = after;
                        append(builder, field).ok_or_else(|| column.unreadable(field))?;
                    }
                }
            }
            self.batch.end_row(chunk.len() - rest.len(), sink)?;
            chunk = rest;
        }
        Ok(())
    }

    pub fn finish(self, sink: &mut Sink) -> Result<()> {
        self.batch.finish(sink)
    }
}

/// A field of any type, as it was sent.
struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub fn values(rows: &[Row], columns: &[Column]) -> Result<Vec<Vec<OwnedValue>>> {
    collect(columns, |sink| {
        let mut batch = BatchBuilder::new(columns);
        for row in rows {
            for (place, (builder, column)) in batch.builders.iter_mut().zip(columns).enumerate() {
                match row.try_get(place).map_err(|error| fault::of_statement(&error))? {
                    Some(Raw(field)) => append(builder, field).ok_or_else(|| column.unreadable(field))?,
                    None => builder.push_null(),
                }
            }
            batch.end_row(0, sink)?;
        }
        batch.finish(sink)
    })
}

#[inline(always)]
fn append(builder: &mut ColumnBuilder, field: &[u8]) -> Option<()> {
    match builder {
        ColumnBuilder::Bool(builder) => builder.append_value(*field.first()? != 0),
        ColumnBuilder::Int16(builder) => builder.append_value(i16::from_be_bytes(field.try_into().ok()?)),
        ColumnBuilder::Int32(builder) => builder.append_value(i32::from_be_bytes(field.try_into().ok()?)),
        ColumnBuilder::Int64(builder) => builder.append_value(i64::from_be_bytes(field.try_into().ok()?)),
        ColumnBuilder::Float32(builder) => builder.append_value(f32::from_be_bytes(field.try_into().ok()?)),
        ColumnBuilder::Float64(builder) => builder.append_value(f64::from_be_bytes(field.try_into().ok()?)),
        ColumnBuilder::Decimal(builder, scale) => builder.append_value(Numeric::parse(field)?.scaled(*scale)?),
        ColumnBuilder::Numeric(builder) => builder.append_value(Numeric::parse(field)?.text()?),
        ColumnBuilder::Text(builder) => builder.append_value(std::str::from_utf8(field).ok()?),
        ColumnBuilder::Bytes(builder) => builder.append_value(field),
        ColumnBuilder::Uuid(builder) => builder.append_value(field).ok()?,
        ColumnBuilder::Time(builder) => builder.append_value(i64::from_be_bytes(field.try_into().ok()?)),
        ColumnBuilder::Date(builder) => builder.append_value(match i32::from_be_bytes(field.try_into().ok()?) {
            infinite @ (i32::MAX | i32::MIN) => infinite,
            days => days.checked_add(EPOCH_DAYS)?,
        }),
        ColumnBuilder::Timestamp(builder) => builder.append_value(match i64::from_be_bytes(field.try_into().ok()?) {
            infinite @ (i64::MAX | i64::MIN) => infinite,
            micros => micros.checked_add(EPOCH_MICROS)?,
        }),
    }
    Some(())
}

/// Digits in base 10,000, the first of which counts 10,000 to the power of `weight`.
struct Numeric<'a> {
    weight: i32,
    sign: u16,
    scale: usize,
    digits: &'a [[u8; 2]],
}

impl<'a> Numeric<'a> {
    fn parse(field: &'a [u8]) -> Option<Self> {
        let [_, weight, sign, scale, digits @ ..] = field.as_chunks().0 else { return None };
        let (weight, scale) = (i16::from_be_bytes(*weight).into(), u16::from_be_bytes(*scale).into());
        Some(Self { weight, sign: u16::from_be_bytes(*sign), scale, digits })
    }

    fn scaled(&self, scale: u8) -> Option<i128> {
        if self.sign >= NUMERIC_NAN {
            return (self.sign == NUMERIC_NAN).then_some(DECIMAL_NAN);
        }
        let mut magnitude = 0_i128;
        for (place, digit) in self.digits.iter().enumerate() {
            let digit = u16::from_be_bytes(*digit);
            let exponent = 4 * (self.weight - place as i32) + i32::from(scale);
            magnitude = magnitude.checked_add(match exponent {
                0.. => power_of_ten(exponent.try_into().ok()?)?.checked_mul(digit.into())?,
                _ => {
                    let unit = *[10, 100, 1000, 10_000].get(exponent.unsigned_abs() as usize - 1)?;
                    digit.is_multiple_of(unit).then_some(digit / unit)?.into()
                }
            })?;
        }
        Some(if self.sign == NUMERIC_NEGATIVE { -magnitude } else { magnitude })
    }

    fn text(&self) -> Option<String> {
        let mut text = String::from(match self.sign {
            0 => "",
            NUMERIC_NEGATIVE => "-",
            NUMERIC_NAN => return Some("NaN".into()),
            0xD000 => return Some("Infinity".into()),
            _ => return Some("-Infinity".into()),
        });
        let digit = |power: i32| {
            let digit = usize::try_from(self.weight - power).ok().and_then(|place| self.digits.get(place));
            digit.map_or(0, |digit| u16::from_be_bytes(*digit))
        };
        let top = self.weight.max(0);
        write!(text, "{}", digit(top)).ok()?;
        (0..top).rev().try_for_each(|power| write!(text, "{:04}", digit(power))).ok()?;
        if self.scale > 0 {
            let end = text.len() + 1 + self.scale;
            text.push('.');
            (1..=self.scale.div_ceil(4) as i32).try_for_each(|place| write!(text, "{:04}", digit(-place))).ok()?;
            text.truncate(end);
        }
        Some(text)
    }
}
