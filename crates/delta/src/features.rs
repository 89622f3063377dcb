//! Which tables may be read and written. A feature that a table lists but does not use is no obstacle.

use crate::actions::{Metadata, Protocol};
use crate::schema::Schema;

pub const DELETION_VECTORS: &str = "deletionVectors";
pub const ZONELESS_TIMESTAMPS: &str = "timestampNtz";

/// From these versions on, a protocol lists its features.
const LISTING_READER: i32 = 3;
const LISTING_WRITER: i32 = 7;

/// A `variant` column is refused as a type.
const READABLE: [&str; 5] =
    [DELETION_VECTORS, ZONELESS_TIMESTAMPS, "columnMapping", "vacuumProtocolCheck", "variantType"];

type InUse = fn(&Metadata, &Schema) -> bool;

/// The features that came before lists: each with the writer version that brings it, and whether it is in the way.
const OLDER: [(&str, i32, InUse); 7] = [
    ("appendOnly", 2, |_, _| false),
    ("invariants", 2, |_, schema| schema.notes("delta.invariants")),
    ("checkConstraints", 3, |table, _| table.configuration.keys().any(|key| key.starts_with("delta.constraints."))),
    ("changeDataFeed", 4, |table, _| table.is("delta.enableChangeDataFeed", "true")),
    ("generatedColumns", 4, |_, schema| schema.notes("delta.generationExpression")),
    ("columnMapping", 5, |table, _| maps_columns(table)),
    ("identityColumns", 6, |_, schema| schema.notes("delta.identity.")),
];

pub fn named(feature: &str) -> String {
    format!("the feature `{feature}`")
}

fn maps_columns(metadata: &Metadata) -> bool {
    metadata.property("delta.columnMapping.mode").is_some_and(|mode| !mode.eq_ignore_ascii_case("none"))
}

/// What keeps the table from being read.
pub fn unreadable(protocol: &Protocol, metadata: &Metadata) -> Option<String> {
    let unknown = protocol.reader_features.iter().flatten().find(|name| !READABLE.contains(&name.as_str()));
    match unknown {
        _ if protocol.min_reader_version > LISTING_READER => {
            Some(format!("reader version {}", protocol.min_reader_version))
        }
        _ if metadata.format.provider != "parquet" => Some(format!("the file format `{}`", metadata.format.provider)),
        Some(feature) => Some(named(feature)),
        None => maps_columns(metadata).then(|| named("columnMapping")),
    }
}

/// What keeps a table that can be read from being written.
pub fn unwritable(protocol: &Protocol, metadata: &Metadata, schema: &Schema) -> Option<String> {
    if protocol.min_writer_version > LISTING_WRITER {
        return Some(format!("writer version {}", protocol.min_writer_version));
    }
    let is_known = |name: &&str| READABLE.contains(name) || OLDER.iter().any(|(older, ..)| older == name);
    let unknown = protocol.writer_features.iter().flatten().map(String::as_str).find(|name| !is_known(name));
    let in_use = || OLDER.iter().find(|(_, _, in_use)| in_use(metadata, schema)).map(|(name, ..)| *name);
    (unknown.or_else(in_use).map(named))
        .or_else(|| metadata.partition_columns.first().map(|column| format!("partitions, by `{column}`")))
        .or_else(|| schema.nested().map(|column| format!("a nested type, in the column `{column}`")))
}

impl Protocol {
    /// What every reader and writer knows.
    pub const PLAIN: Self =
        Self { min_reader_version: 1, min_writer_version: 2, reader_features: None, writer_features: None };

    /// Adds a feature that both readers and writers have to know.
    pub fn require(&mut self, feature: &str) {
        let implied = OLDER.iter().filter(|(_, version, _)| *version <= self.min_writer_version);
        let writers =
            self.writer_features.get_or_insert_with(|| implied.map(|(name, ..)| (*name).to_owned()).collect());
        let readers = writers.iter().filter(|name| READABLE.contains(&name.as_str())).cloned().collect();
        for features in [self.reader_features.get_or_insert(readers), writers] {
            if !features.iter().any(|name| name == feature) {
                features.push(feature.to_owned());
            }
        }
        (self.min_reader_version, self.min_writer_version) = (LISTING_READER, LISTING_WRITER);
    }
}
