//! How far each file has been read, and what was learnt of the columns. Saved with the rows.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use highwater_core::Result;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::typing::Habits;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bookmark {
    /// Files that grow, known by their content.
    pub followed: Option<Entries>,
    /// Files that are loaded whole each time that they change.
    pub loaded: Option<Entries>,
    /// A followed file had no rows yet, so there is no telling whether it has been rotated since.
    pub had_blank: bool,
    pub taken: Option<Timestamp>,
    pub columns: Vec<String>,
    pub habits: BTreeMap<String, Habits>,
}

impl Bookmark {
    pub fn from_saved(saved: Option<&serde_json::Value>) -> Result<Self> {
        Ok(saved.map(Self::deserialize).transpose()?.unwrap_or_default())
    }
}

/// The start of a file, as far as it was read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entry {
    pub length: u64,
    pub hash: u64,
    pub lines: u64,
    /// Recognises the file without opening it.
    pub stamp: Option<u64>,
    /// The last record had no line break: where it starts, and how many lines come before it.
    pub unfinished: Option<(u64, u64)>,
    /// The job's name for the files stood for this one.
    pub is_live: bool,
}

/// Stored packed, at about 20 characters a file, since a folder may have a great many.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries(pub Vec<Entry>);

const IS_LIVE: u8 = 1;
const HAS_STAMP: u8 = 2;
const IS_UNFINISHED: u8 = 4;

impl Entry {
    /// Flags, the hash, and the rest as numbers of seven bits to a byte.
    fn pack(&self, out: &mut Vec<u8>) {
        let flags =
            [(self.is_live, IS_LIVE), (self.stamp.is_some(), HAS_STAMP), (self.unfinished.is_some(), IS_UNFINISHED)];
        out.push(flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum());
        out.extend(self.hash.to_le_bytes());
        for mut number in [self.length, self.lines]
            .into_iter()
            .chain(self.stamp)
            .chain(self.unfinished.into_iter().flat_map(<[u64; 2]>::from))
        {
            while number >= 0x80 {
                out.push(number as u8 | 0x80);
                number >>= 7;
            }
            out.push(number as u8);
        }
    }

    fn unpack(bytes: &mut &[u8]) -> Option<Self> {
        let flags = *bytes.split_off_first()?;
        let hash = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
        let mut number = || {
            let digits = bytes.split_off(..=bytes.iter().position(|byte| *byte < 0x80)?)?;
            Some(digits.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
        };
        Some(Self {
            length: number()?,
            lines: number()?,
            stamp: if flags & HAS_STAMP == 0 { None } else { Some(number()?) },
            unfinished: if flags & IS_UNFINISHED == 0 { None } else { Some((number()?, number()?)) },
            is_live: flags & IS_LIVE != 0,
            hash,
        })
    }
}

impl Serialize for Entries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        self.0.iter().for_each(|entry| entry.pack(&mut bytes));
        BASE64.encode(bytes).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
        let mut rest = &bytes[..];
        let entries = std::iter::from_fn(|| (!rest.is_empty()).then(|| Entry::unpack(&mut rest)));
        entries.collect::<Option<_>>().map(Self).ok_or_else(|| de::Error::custom("a file's position is cut short"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text is what format 1 of the state holds, so it may never stop opening.
    #[test]
    fn entries_keep_their_packed_form() {
        let entry =
            Entry { length: 300, hash: 7, lines: 2, stamp: Some(u64::MAX), unfinished: Some((290, 1)), is_live: true };
        let entries = Entries(vec![entry, Entry::default()]);
        let packed = serde_json::json!("BwcAAAAAAAAArAIC////////////AaICAQAAAAAAAAAAAAAA");
        assert_eq!(serde_json::to_value(&entries).unwrap(), packed);
        assert_eq!(Entries::deserialize(&packed).unwrap(), entries);
    }
}
