//! Finds out whether a key comes twice in a stream that may be larger than memory.

use highwater_core::Result;

use super::records::{self, Record, Records};

#[derive(Default)]
pub struct Repeats {
    records: Records,
    noted: usize,
    searched: usize,
}

impl Repeats {
    /// Returns whether it has found a repeat. It searches whenever the keys have doubled, so it is never far behind.
    pub fn note(&mut self, keys: Vec<u128>) -> Result<bool> {
        self.noted += keys.len();
        keys.into_iter().try_for_each(|key| self.records.push(Record { key, ..Record::default() }))?;
        if self.noted >= 2 * self.searched { self.search() } else { Ok(false) }
    }

    pub fn search(&mut self) -> Result<bool> {
        let mut repeats = false;
        records::join(&mut self.records, &mut Records::default(), |rows, _| repeats |= rows.len() > 1)?;
        self.searched = self.noted;
        Ok(repeats)
    }
}
