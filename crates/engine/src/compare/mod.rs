//! Compares two streams of rows that may both be larger than memory.
//!
//! Each row is spooled, and stands in the comparison as a small record of hashes. Records are partitioned by key,
//! spilling to disk, and compared a partition at a time. The result is a bit for each row, by which the spools are
//! played back. Mirror, windows, `verify` and the search for deleted keys all come down to this.

mod lockstep;
mod records;
mod repeats;
mod spool;

use arrow_array::RecordBatch;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use highwater_core::Result;
pub use lockstep::Lockstep;
use records::{Record, Records};
pub use repeats::Repeats;
pub use spool::Spool;

/// A row's values that equal no others, not even themselves.
pub const ALWAYS_DIFFERS: u64 = u64::MAX;

/// The values of a row that is only matched, never compared.
pub const BEYOND_REACH: u64 = 0;

/// Rows, with a hash of each one's key and one of the values that are compared.
pub struct Hashed {
    pub rows: RecordBatch,
    pub keys: Vec<u128>,
    pub values: Vec<u64>,
}

/// The rows of one end.
pub struct Side {
    spool: Spool,
    records: Records,
    /// One bit for each row in the spool.
    within_reach: BooleanBufferBuilder,
    /// Rows that met their equal on the way here, and were not kept.
    paired: u64,
}

impl Default for Side {
    fn default() -> Self {
        let (spool, records) = Default::default();
        Self { spool, records, within_reach: BooleanBufferBuilder::new(0), paired: 0 }
    }
}

impl Side {
    pub fn push(&mut self, Hashed { rows, keys, values }: Hashed) -> Result<()> {
        for ((&key, &values), row) in keys.iter().zip(&values).zip(self.within_reach.len() as u64..) {
            self.records.push(Record { key, values, row })?;
        }
        self.within_reach.append_buffer(&BooleanBuffer::collect_bool(values.len(), |row| values[row] != BEYOND_REACH));
        if keys.is_empty() { Ok(()) } else { self.spool.push(rows) }
    }

    pub fn rows(&self) -> u64 {
        self.paired + self.within_reach.len() as u64
    }

    pub fn within_reach(&self) -> BooleanBuffer {
        self.within_reach.finish_cloned()
    }

    pub fn play(self, chosen: BooleanBuffer) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        self.spool.play(Some(chosen))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Matching {
    /// A key's rows match if they are all alike.
    ByKey,
    /// Each row matches one equal row.
    OneToOne,
}

pub struct Comparison {
    /// The source's rows that the target lacks, or has otherwise.
    pub wanted: BooleanBuffer,
    /// The target's rows that the source lacks.
    pub gone: BooleanBuffer,
}

pub fn compare(source: &mut Side, target: &mut Side, matching: Matching) -> Result<Comparison> {
    let [mut wanted, mut gone] = [source.within_reach.len(), target.within_reach.len()].map(|rows| {
        let mut bits = BooleanBufferBuilder::new(rows);
        bits.append_n(rows, false);
        bits
    });
    records::join(&mut source.records, &mut target.records, |ours, theirs| {
        let matched = match (matching, ours.first()) {
            (_, Some(first)) if first.values == ALWAYS_DIFFERS => {
                (0, if matching == Matching::ByKey { theirs.len() } else { 0 })
            }
            (Matching::OneToOne, _) => (ours.len().min(theirs.len()), ours.len().min(theirs.len())),
            (Matching::ByKey, None) => (0, 0),
            (Matching::ByKey, Some(first)) => {
                let all_alike =
                    !theirs.is_empty() && ours.iter().chain(theirs).all(|record| record.values == first.values);
                (if all_alike { ours.len() } else { 0 }, theirs.len())
            }
        };
        ours[matched.0..].iter().for_each(|record| wanted.set_bit(record.row as usize, true));
        theirs[matched.1..].iter().for_each(|record| gone.set_bit(record.row as usize, true));
    })?;
    Ok(Comparison { wanted: wanted.finish(), gone: gone.finish() })
}
