//! Finds where in a job file a key is written, for a message to point at.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Location, Spanned};

use super::file::from_yaml;

/// A mapping's entries, with the place of each key.
struct Keys<T>(Vec<(Spanned<String>, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Keys<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Keys<T> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// Where a key is written: one of the job's own, or `tables`, a table and one of its keys.
pub fn locate(text: &str, path: &[&str]) -> Option<Location> {
    #[derive(Deserialize)]
    struct Outline {
        tables: Keys<Option<Keys<IgnoredAny>>>,
    }
    fn entry<T>(keys: Keys<T>, name: &str) -> Option<(Location, T)> {
        keys.0.into_iter().find(|(key, _)| key.value == name).map(|(key, value)| (key.referenced, value))
    }
    match *path {
        [_, table, key] => {
            let (location, keys) = entry(from_yaml::<Outline>(text).ok()?.tables, table)?;
            Some(keys.and_then(|keys| entry(keys, key)).map_or(location, |(location, _)| location))
        }
        _ => entry(from_yaml::<Keys<IgnoredAny>>(text).ok()?, path.first()?).map(|(location, _)| location),
    }
}
