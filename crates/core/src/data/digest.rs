//! Hashes of rows, which stand in for the rows when many are compared.

use arrow_array::RecordBatch;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{Cells, Column, Value, number};

/// One 128-bit hash for each row, over the columns at `places`. Equal values of one type hash alike.
///
/// Each value is hashed with its own seed and the results are added, so a NULL can simply add nothing.
pub fn digests(batch: &RecordBatch, columns: &[Column], places: &[usize]) -> Vec<u128> {
    let mut sums = vec![0_u128; batch.num_rows()];
    for (seed, &place) in places.iter().enumerate() {
        let array = batch.column(place);
        if array.null_count() == array.len() {
            continue;
        }
        let cells = Cells::new(array, columns[place].ty);
        for (row, sum) in sums.iter_mut().enumerate() {
            *sum = sum.wrapping_add(digest(&cells.get(row), seed as u64));
        }
    }
    sums
}

#[inline(always)]
fn digest(value: &Value, seed: u64) -> u128 {
    let word = |word: i64| xxh3_128_with_seed(&word.to_le_bytes(), seed);
    match value {
        Value::Null => 0,
        Value::Bool(value) => word((*value).into()),
        Value::Int(int) | Value::Time(int) | Value::Timestamp(int) | Value::Instant(int) => word(*int),
        Value::Date(days) => word((*days).into()),
        Value::Float(float) if float.is_nan() => word(-1),
        // Adding zero turns -0 into 0, which databases hold to be equal.
        Value::Float(float) => word((float + 0.0).to_bits() as i64),
        Value::Decimal(scaled, _) => xxh3_128_with_seed(&scaled.to_le_bytes(), seed),
        Value::Numeric(text) => xxh3_128_with_seed(number::trim_zeros(text).as_bytes(), seed),
        Value::Text(text) => xxh3_128_with_seed(text.as_bytes(), seed),
        Value::Bytes(bytes) => xxh3_128_with_seed(bytes, seed),
        Value::Uuid(bytes) => xxh3_128_with_seed(bytes, seed),
    }
}

/// For a batch that has just these columns.
pub fn whole_digests(rows: &RecordBatch, columns: &[Column]) -> Vec<u128> {
    digests(rows, columns, &Vec::from_iter(0..columns.len()))
}
