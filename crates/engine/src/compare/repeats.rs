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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_is_found_among_keys_that_were_spilled_between_searches() {
        // All in two partitions, so that few keys fill many blocks.
        let keys: Vec<u128> = (0..20_000_u128).map(|n| (n % 2) << 120 | n << 100).collect();
        for repeated in [0, 1, 7000, 15_001] {
            let mut repeats = Repeats::default();
            assert!(keys.chunks(1500).all(|keys| !repeats.note(keys.to_vec()).unwrap()));
            assert!(!repeats.search().unwrap());
            assert!(repeats.note(vec![keys[repeated]]).unwrap() || repeats.search().unwrap());
        }
    }
}
