//! What came of a change, or would.

use std::fmt;

use serde::Serialize;

/// A row's key, or all its values where there is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RowLabel(String);

impl RowLabel {
    pub fn new<'a>(values: impl IntoIterator<Item = (&'a str, crate::data::Value<'a>)>) -> Self {
        const SHOWN: usize = 12;
        let pairs = values.into_iter().take(SHOWN).map(|(name, value)| format!("{name} = {}", value.shown()));
        Self(pairs.collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for RowLabel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrokenRow {
    pub row: RowLabel,
    pub check: String,
    pub message: String,
}

impl fmt::Display for BrokenRow {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the row with {} fails `{}`: {}", self.row, self.check, self.message)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// Broken rows that the source sent. Recycled ones that are still broken were counted before.
    pub broken: u64,
    pub first_broken: Option<BrokenRow>,
    /// A row that was to be removed, but stays because another table refers to it.
    pub still_referenced: Option<BrokenRow>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Applied {
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub deleted: u64,
    /// Rows in the error table afterwards.
    pub waiting: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Differences {
    /// Rows that only the source has.
    pub missing: u64,
    pub different: u64,
    /// Rows that only the target has.
    pub extra: u64,
    pub samples: Vec<Difference>,
}

impl Differences {
    pub fn count_of(&mut self, kind: DifferenceKind) -> &mut u64 {
        match kind {
            DifferenceKind::Missing => &mut self.missing,
            DifferenceKind::Different => &mut self.different,
            DifferenceKind::Extra => &mut self.extra,
        }
    }

    pub fn total(&self) -> u64 {
        self.missing + self.different + self.extra
    }
}

impl fmt::Display for Differences {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} missing, {} different, {} extra", self.missing, self.different, self.extra)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub key: RowLabel,
    pub kind: DifferenceKind,
    /// The columns that differ, where both ends have the row.
    pub columns: Vec<String>,
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            DifferenceKind::Missing => write!(out, "{}: only in the source", self.key),
            DifferenceKind::Different => write!(out, "{}: differs in {}", self.key, self.columns.join(", ")),
            DifferenceKind::Extra => write!(out, "{}: only in the target", self.key),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    Missing,
    Different,
    Extra,
}
