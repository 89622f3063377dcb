//! Batches as the input of COPY: binary where every column allows it, and text where the server has to parse one.

use arrow_array::RecordBatch;
use bytes::{BufMut, Bytes};
use highwater_core::data::number::DECIMAL_NAN;
use highwater_core::data::{Cells, Column, Type, Value};

use crate::decode::{EPOCH_DAYS, EPOCH_MICROS, NUMERIC_NAN, NUMERIC_NEGATIVE};

pub fn has_binary_form(column: &Column) -> bool {
    !column.is_opaque() && column.ty != Type::Numeric
}

pub fn binary(batch: &RecordBatch, columns: &[Column]) -> Bytes {
    let cells = Cells::of(batch, columns);
    let mut out = Vec::with_capacity(batch.get_array_memory_size() + batch.num_rows() * (2 + 4 * columns.len()));
    for row in 0..batch.num_rows() {
        out.put_i16(columns.len() as i16);
        for (cells, column) in cells.iter().zip(columns) {
            put_field(&mut out, &cells.get(row), column.ty);
        }
    }
    out.into()
}

#[inline(always)]
fn put_field(out: &mut Vec<u8>, value: &Value, ty: Type) {
    #[inline(always)]
    fn put(out: &mut Vec<u8>, bytes: &[u8]) {
        out.extend_from_slice(&(bytes.len() as i32).to_be_bytes());
        out.extend_from_slice(bytes);
    }
    match (value, ty) {
        (Value::Null, _) => out.extend_from_slice(&(-1_i32).to_be_bytes()),
        (Value::Bool(value), _) => put(out, &[u8::from(*value)]),
        (Value::Int(int), Type::Int16) => put(out, &(*int as i16).to_be_bytes()),
        (Value::Int(int), Type::Int32) => put(out, &(*int as i32).to_be_bytes()),
        (Value::Int(int) | Value::Time(int), _) => put(out, &int.to_be_bytes()),
        (Value::Float(float), Type::Float32) => put(out, &(*float as f32).to_be_bytes()),
        (Value::Float(float), _) => put(out, &float.to_be_bytes()),
        (Value::Decimal(scaled, scale), _) => put_decimal(out, *scaled, *scale),
        (Value::Text(text) | Value::Numeric(text), _) => put(out, text.as_bytes()),
        (Value::Bytes(bytes), _) => put(out, bytes),
        (Value::Uuid(bytes), _) => put(out, bytes),
        (Value::Date(days), _) => {
            put(out, &days.wrapping_sub(if value.is_finite() { EPOCH_DAYS } else { 0 }).to_be_bytes())
        }
        (Value::Timestamp(micros) | Value::Instant(micros), _) => {
            put(out, &micros.wrapping_sub(if value.is_finite() { EPOCH_MICROS } else { 0 }).to_be_bytes());
        }
    }
}

fn put_decimal(out: &mut Vec<u8>, scaled: i128, scale: u8) {
    let (sign, mut rest) = match scaled {
        DECIMAL_NAN => (NUMERIC_NAN, 0),
        _ => (if scaled < 0 { NUMERIC_NEGATIVE } else { 0 }, scaled.unsigned_abs()),
    };
    // Digits of base 10,000 are counted from the point, so the lowest may be only partly filled.
    let fractional = scale.div_ceil(4);
    let mut padding = 10_u64.pow((fractional * 4 - scale).into());
    let (mut digits, mut count) = ([0_u16; 11], 0);
    while rest > 0 {
        let unit = 10_000 / padding;
        let (quotient, digit) = match u64::try_from(rest) {
            Ok(small) => ((small / unit).into(), small % unit),
            Err(_) => (rest / u128::from(unit), (rest % u128::from(unit)) as u64),
        };
        digits[count] = (digit * padding) as u16;
        (rest, padding, count) = (quotient, 1, count + 1);
    }
    out.put_i32(8 + 2 * count as i32);
    let weight = count as i16 - 1 - i16::from(fractional);
    for word in [count as u16, weight as u16, sign, scale.into()].iter().chain(digits[..count].iter().rev()) {
        out.put_u16(*word);
    }
}

pub fn text(batch: &RecordBatch, columns: &[Column]) -> Bytes {
    let cells = Cells::of(batch, columns);
    let (mut out, mut field) = (Vec::with_capacity(batch.get_array_memory_size()), String::new());
    for row in 0..batch.num_rows() {
        for (place, cells) in cells.iter().enumerate() {
            match cells.get(row) {
                Value::Null => out.extend_from_slice(b"\\N"),
                value => {
                    spell(&value, &mut field);
                    put_escaped(&mut out, &field);
                }
            }
            out.push(if place + 1 == columns.len() { b'\n' } else { b'\t' });
        }
    }
    out.into()
}

fn put_escaped(out: &mut Vec<u8>, text: &str) {
    for byte in text.bytes() {
        match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            _ => out.push(byte),
        }
    }
}

/// Sets `text` to the value as the server reads it. Its calendar has no year 0, and counts earlier years as BC.
pub fn spell(value: &Value, text: &mut String) {
    text.clear();
    // Writing to a string cannot fail.
    let _ = value.write(text);
    if value.ty().is_dated() && value.is_finite() && (text.starts_with('-') || text.starts_with("0000")) {
        let (year, rest) = text.trim_start_matches('-').split_once('-').unwrap_or_default();
        *text = format!("{:04}-{rest} BC", year.parse::<u32>().unwrap_or(0) + 1);
    }
}
