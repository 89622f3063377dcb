//! Replaying the log from its last checkpoint, and adding to it.

use std::collections::BTreeMap;

use highwater_core::Result;
use serde::Deserialize;

use crate::actions::{Action, Add, Entry, FileId, Metadata, Protocol, Remove, Transaction, file_id};
use crate::home::Home;
use crate::{checkpoint, features};

pub const FOLDER: &str = "_delta_log/";
pub const LAST_CHECKPOINT: &str = "_delta_log/_last_checkpoint";
const DIGITS: usize = 20;

/// What the log adds up to at its newest version.
pub struct Log {
    pub version: u64,
    /// The version of the checkpoint that it was read from.
    pub checkpoint: Option<u64>,
    pub protocol: Protocol,
    pub metadata: Metadata,
    pub contents: Contents,
}

#[derive(Default)]
pub struct Contents {
    pub files: BTreeMap<FileId, Add>,
    pub tombstones: BTreeMap<FileId, Remove>,
    pub transactions: BTreeMap<String, Transaction>,
}

/// Tombstones pile up for days, and only upkeep needs them.
#[derive(Clone, Copy, PartialEq)]
pub enum Tombstones {
    Wanted,
    Unwanted,
}

impl Log {
    /// `None` where there is no table. Refuses one that cannot be read.
    pub fn read(home: &Home, tombstones: Tombstones) -> Result<Option<Self>> {
        let listing = Listing::recent(home)?;
        let Some(version) = listing.newest() else { return Ok(None) };
        let (mut protocol, mut metadata, mut contents) = (None, None, Contents::default());
        let mut replay = |mut entry: Entry| {
            protocol = entry.protocol.take().or(protocol.take());
            metadata = entry.meta_data.take().or(metadata.take());
            contents.apply(entry);
        };
        let checkpoint = listing.checkpoints().pop();
        for name in checkpoint.iter().flat_map(|(_, parts)| parts) {
            checkpoint::read(home, &format!("{FOLDER}{name}"), tombstones, &mut replay)?;
        }
        let checkpoint = checkpoint.map(|(version, _)| version);
        for name in (checkpoint.map_or(0, |version| version.saturating_add(1))..=version).map(commit_name) {
            let Some(lines) = home.read(&name)? else {
                return Err(match listing.has_v2_checkpoint() {
                    true => home.cannot_read(&features::named("v2Checkpoint")).into(),
                    false => home.damaged("", format!("its commit `{name}` is missing")),
                });
            };
            for entry in serde_json::Deserializer::from_slice(&lines).into_iter() {
                replay(entry.map_err(|error| home.damaged(&name, error))?);
            }
        }
        let incomplete = || home.damaged("", "its log has no protocol or no schema");
        let (protocol, metadata) = protocol.zip(metadata).ok_or_else(incomplete)?;
        match features::unreadable(&protocol, &metadata) {
            Some(feature) => Err(home.cannot_read(&feature).into()),
            None => Ok(Some(Self { version, checkpoint, protocol, metadata, contents })),
        }
    }
}

impl Contents {
    fn apply(&mut self, entry: Entry) {
        if let Some(remove) = entry.remove {
            let id = file_id(&remove.path, remove.deletion_vector.as_ref());
            self.files.remove(&id);
            self.tombstones.insert(id, remove);
        }
        if let Some(add) = entry.add {
            let id = file_id(&add.path, add.deletion_vector.as_ref());
            self.tombstones.remove(&id);
            self.files.insert(id, add);
        }
        self.transactions.extend(entry.txn.map(|transaction| (transaction.app_id.clone(), transaction)));
    }
}

pub fn exists(home: &Home) -> Result<bool> {
    Ok(home.modified(LAST_CHECKPOINT)?.is_some() || Listing::from(home, 0)?.newest().is_some())
}

/// Writes the version after `base`. Returns `false`, having written nothing, if `base` is not the newest.
pub fn commit(home: &Home, base: Option<u64>, actions: &[Action]) -> Result<bool> {
    // A free name alone would not show that the table was dropped, or that its log was cleaned past `base`.
    if Listing::from(home, base.unwrap_or(0))?.newest() != base {
        return Ok(false);
    }
    let mut lines = Vec::new();
    for action in actions {
        serde_json::to_writer(&mut lines, action)?;
        lines.push(b'\n');
    }
    home.write(&commit_name(base.map_or(0, |base| base + 1)), &lines, false)
}

fn commit_name(version: u64) -> String {
    format!("{FOLDER}{version:0DIGITS$}.json")
}

pub fn checkpoint_name(version: u64) -> String {
    format!("{FOLDER}{version:0DIGITS$}.checkpoint.parquet")
}

/// The names of the log's files that belong to a version, in order.
pub struct Listing(pub Vec<(u64, String)>);

impl Listing {
    pub fn from(home: &Home, version: u64) -> Result<Self> {
        let names = home.list(FOLDER, &format!("{version:0DIGITS$}"))?.into_iter();
        Ok(Self(names.filter_map(|name| Some((name.get(..DIGITS)?.parse().ok()?, name))).collect()))
    }

    /// Enough for the newest version. The pointer to the last checkpoint is only a hint.
    fn recent(home: &Home) -> Result<Self> {
        #[derive(Deserialize)]
        struct Pointer {
            version: u64,
        }
        let pointer = home.read(LAST_CHECKPOINT)?.and_then(|json| serde_json::from_slice::<Pointer>(&json).ok());
        let hinted = pointer.map(|pointer| Self::from(home, pointer.version)).transpose()?;
        hinted.filter(|listing| !listing.checkpoints().is_empty()).map_or_else(|| Self::from(home, 0), Ok)
    }

    /// Each file with the words that follow its version.
    fn spelled(&self) -> impl Iterator<Item = (u64, &str, Vec<&str>)> {
        self.0.iter().map(|(version, name)| (*version, name.as_str(), name.split('.').skip(1).collect()))
    }

    fn newest(&self) -> Option<u64> {
        let counts = self.spelled().filter(|(_, _, words)| matches!(words[..], ["json"] | ["checkpoint", ..]));
        counts.map(|(version, ..)| version).max()
    }

    /// Those that have all their parts, oldest first.
    pub fn checkpoints(&self) -> Vec<(u64, Vec<&str>)> {
        let mut found: BTreeMap<(u64, usize), Vec<&str>> = BTreeMap::new();
        for (version, name, words) in self.spelled() {
            let parts = match words[..] {
                ["checkpoint", "parquet"] => 1,
                ["checkpoint", _, parts, "parquet"] => parts.parse().unwrap_or(0),
                _ => continue,
            };
            found.entry((version, parts)).or_default().push(name);
        }
        let complete = found.into_iter().filter(|((_, parts), names)| names.len() == *parts);
        complete.map(|((version, _), names)| (version, names)).collect()
    }

    fn has_v2_checkpoint(&self) -> bool {
        self.spelled().any(|(_, _, words)| matches!(words[..], ["checkpoint", _, _]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_in_parts_counts_only_when_it_has_them_all() {
        let part =
            |version: u64, part: u32| (version, format!("{version:020}.checkpoint.{part:010}.{:010}.parquet", 2));
        let listing = Listing(vec![part(10, 1), part(10, 2), part(20, 2)]);
        let found: Vec<_> = listing.checkpoints().into_iter().map(|(version, parts)| (version, parts.len())).collect();
        assert_eq!(found, [(10, 2)]);
    }
}
