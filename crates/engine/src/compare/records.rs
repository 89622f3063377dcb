//! Hashes of rows, partitioned by key and spilled to a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use highwater_core::{Error, Result};

/// With a block each, these take 8 MB.
const PARTITIONS: usize = 256;
const BLOCK_RECORDS: usize = 1024;
const RECORD_BYTES: usize = 32;
/// A partition with more records than this, as with hundreds of millions of rows, is gone through in several passes.
const RECORDS_PER_PASS: usize = 1 << 19;

#[derive(Clone, Copy, Default)]
pub struct Record {
    pub key: u128,
    pub values: u64,
    pub row: u64,
}

impl Record {
    fn to_bytes(self) -> [u8; RECORD_BYTES] {
        let mut bytes = [0; RECORD_BYTES];
        bytes[..16].copy_from_slice(&self.key.to_ne_bytes());
        bytes[16..].copy_from_slice(&(u128::from(self.values) << 64 | u128::from(self.row)).to_ne_bytes());
        bytes
    }

    fn from_bytes(bytes: &[u8; RECORD_BYTES]) -> Self {
        let [key, rest] = [0, 1].map(|half| u128::from_ne_bytes(bytes.as_chunks().0[half]));
        Self { key, values: (rest >> 64) as u64, row: rest as u64 }
    }
}

#[derive(Clone, Default)]
struct Partition {
    /// The numbers of its blocks in the file.
    spilled: Vec<u32>,
    recent: Vec<[u8; RECORD_BYTES]>,
}

pub struct Records {
    partitions: Vec<Partition>,
    file: Option<File>,
    blocks: u32,
}

impl Default for Records {
    fn default() -> Self {
        Self { partitions: vec![Partition::default(); PARTITIONS], file: None, blocks: 0 }
    }
}

impl Records {
    #[inline]
    pub fn push(&mut self, record: Record) -> Result<()> {
        let number = (record.key >> 120) as usize % PARTITIONS;
        self.partitions[number].recent.push(record.to_bytes());
        if self.partitions[number].recent.len() < BLOCK_RECORDS {
            Ok(())
        } else {
            self.spill(number).map_err(Error::Scratch)
        }
    }

    fn spill(&mut self, number: usize) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let partition = &mut self.partitions[number];
        // Blocks may have been read since the last one was written.
        file.seek(SeekFrom::End(0))?;
        file.write_all(partition.recent.as_flattened())?;
        partition.recent.clear();
        partition.spilled.push(self.blocks);
        self.blocks += 1;
        Ok(())
    }

    /// One pass's share of a partition, in the order of the keys.
    fn sorted(&mut self, number: usize, pass: usize, passes: usize) -> io::Result<Vec<Record>> {
        let partition = &self.partitions[number];
        let mut records = Vec::new();
        let mut take = |block: &[[u8; RECORD_BYTES]]| {
            records.extend(
                block
                    .iter()
                    .map(Record::from_bytes)
                    .filter(|record| passes == 1 || record.key as usize % passes == pass),
            );
        };
        take(&partition.recent);
        if let Some(file) = &mut self.file {
            let mut block = vec![[0; RECORD_BYTES]; BLOCK_RECORDS];
            for &spilled in &partition.spilled {
                file.seek(SeekFrom::Start(u64::from(spilled) * (BLOCK_RECORDS * RECORD_BYTES) as u64))?;
                file.read_exact(block.as_flattened_mut())?;
                take(&block);
            }
        }
        Ok(sort(&records))
    }
}

/// Hashes are spread evenly, so dealing them out by their next bits leaves next to nothing to sort.
fn sort(records: &[Record]) -> Vec<Record> {
    let bits = records.len().max(2).ilog2();
    let bucket = |record: &Record| ((record.key << 8) >> (128 - bits)) as usize;
    let mut ends = vec![0_usize; (1 << bits) + 1];
    records.iter().for_each(|record| ends[bucket(record) + 1] += 1);
    (1..ends.len()).for_each(|at| ends[at] += ends[at - 1]);
    let mut sorted = vec![Record::default(); records.len()];
    for record in records {
        sorted[ends[bucket(record)]] = *record;
        ends[bucket(record)] += 1;
    }
    sorted
        .chunk_by_mut(|a, b| bucket(a) == bucket(b))
        .for_each(|bucket| bucket.sort_unstable_by_key(|record| record.key));
    sorted
}

/// Calls `visit` for each key, with its records on either side.
pub fn join(left: &mut Records, right: &mut Records, mut visit: impl FnMut(&[Record], &[Record])) -> Result<()> {
    for number in 0..PARTITIONS {
        let blocks = left.partitions[number].spilled.len() + right.partitions[number].spilled.len();
        let passes = 1 + blocks * BLOCK_RECORDS / RECORDS_PER_PASS;
        for pass in 0..passes {
            let ours = left.sorted(number, pass, passes).map_err(Error::Scratch)?;
            let theirs = right.sorted(number, pass, passes).map_err(Error::Scratch)?;
            let (mut ours, mut theirs) = (&ours[..], &theirs[..]);
            while let Some(key) = ours.first().into_iter().chain(theirs.first()).map(|record| record.key).min() {
                visit(take_key(&mut ours, key), take_key(&mut theirs, key));
            }
        }
    }
    Ok(())
}

fn take_key<'a>(records: &mut &'a [Record], key: u128) -> &'a [Record] {
    let (taken, rest) = records.split_at(records.iter().take_while(|record| record.key == key).count());
    *records = rest;
    taken
}
