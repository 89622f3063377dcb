//! The index: one record for each row, which is a little-endian string of bits that holds a code for each field.

use crate::{Code, Damage, Field, Header, NULL, Result};

/// Lets the last code in a buffer be reached as a whole word.
pub(crate) const PADDING: usize = size_of::<u64>();
/// What Qlik uses in a field that has NULLs.
const BIAS_FOR_NULLS: i32 = -2;
/// The build number that the library qvdrs writes. Unlike Qlik, it spells NULL as the place after the last symbol.
const QVDRS_BUILD: &str = "50699";

/// Consecutive rows of a file.
pub struct Records<'a> {
    pub(crate) header: &'a Header,
    pub(crate) first: u64,
    pub(crate) rows: usize,
    pub(crate) bytes: Vec<u8>,
}

fn word(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
}

impl Records<'_> {
    /// One for each row.
    pub fn codes(&self, field: usize) -> Result<Vec<Code>> {
        self.codes_at(field, 0..self.rows)
    }

    /// `rows` count from the first of these records.
    pub fn codes_at(&self, field: usize, rows: impl Iterator<Item = usize> + Clone) -> Result<Vec<Code>> {
        let (size, field) = (self.header.record_byte_size, &self.header.fields[field]);
        let offset = if field.bit_width == 0 { 0 } else { field.bit_offset };
        let (mask, bias) = ((1 << field.bit_width.min(63)) - 1, i64::from(field.bias));
        let code = |row: usize| {
            let bits = (word(&self.bytes, row * size + offset / 8) >> (offset % 8)) & mask;
            (bits as i64 + bias + 1).clamp(0, Code::MAX.into()) as Code
        };
        let (mut codes, last): (Vec<_>, _) = (rows.clone().map(code).collect(), field.no_of_symbols as Code);
        if codes.iter().copied().max() > Some(last) {
            for (code, row) in codes.iter_mut().zip(rows).filter(|(code, _)| **code > last) {
                if *code > last + 1 || bias != 0 || self.header.qv_build_no != QVDRS_BUILD {
                    return Err(Damage::Code { name: field.name.clone(), row: self.first + row as u64 + 1 }.into());
                }
                *code = NULL;
            }
        }
        Ok(codes)
    }
}

/// Gives each field its bias and its bits, and the header its record size.
pub(crate) fn lay_out(header: &mut Header, has_nulls: impl Iterator<Item = bool>) {
    let mut used = 0;
    for (field, has_nulls) in header.fields.iter_mut().zip(has_nulls) {
        field.bias = if has_nulls { BIAS_FOR_NULLS } else { 0 };
        let highest = (field.no_of_symbols + field.bias.unsigned_abs() as usize).saturating_sub(1);
        field.bit_width = (usize::BITS - highest.leading_zeros()) as usize;
        field.bit_offset = if field.bit_width == 0 { 0 } else { used };
        used += field.bit_width;
    }
    header.record_byte_size = used.div_ceil(8).max(1);
    header.length = header.no_of_records * header.record_byte_size as u64;
    // In Qlik's files the widths always add up to whole bytes.
    if let Some(last) = header.fields.iter_mut().rev().find(|field| field.bit_width > 0 || used == 0) {
        last.bit_width += header.record_byte_size * 8 - used;
    }
}

/// Sets a field's bits in consecutive records, which end in [`PADDING`].
pub(crate) fn pack(records: &mut [u8], size: usize, field: &Field, codes: impl Iterator<Item = Code>) {
    let (start, shift, bias) = (field.bit_offset / 8, field.bit_offset % 8, u64::from(field.bias.unsigned_abs()));
    for (row, code) in codes.enumerate() {
        let bits = if code == NULL { 0 } else { u64::from(code - 1) + bias };
        if let Some(word) = records[row * size + start..].first_chunk_mut() {
            *word = (u64::from_le_bytes(*word) | bits << shift).to_le_bytes();
        }
    }
}
