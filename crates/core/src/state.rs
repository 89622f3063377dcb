//! What a target remembers about a table between runs. It is committed with the rows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::data::OwnedValue;
use crate::report::Counts;
use crate::watermark::Watermark;
use crate::{Error, Result};

/// Raise this, and migrate in [`TableState::parse`], whenever an older Highwater would misread the state.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableState {
    /// Highwater created the table, and so may alter it.
    pub made: bool,
    pub identity: Identity,
    /// The columns that came from a source, as opposed to those that somebody added in the target.
    pub columns: Vec<String>,
    /// The columns by which rows were last matched.
    pub key: Vec<String>,
    /// One for each `tag`. A table without tags has one, under the empty name.
    pub streams: BTreeMap<String, Stream>,
}

/// Tells the table that state was saved for from another that took its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub table: String,
    /// The identity of the place where state is kept. When both change, both were restored together.
    pub registry: String,
}

impl Identity {
    pub fn was_replaced_by(&self, present: &Self) -> bool {
        self.table != present.table && self.registry == present.registry
    }
}

/// How far one source has been loaded into the table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stream {
    pub source: Option<SourceId>,
    /// The columns that its rows have values for.
    pub columns: Vec<String>,
    /// The cursor that the watermark belongs to.
    pub cursor: Vec<String>,
    pub watermark: Watermark,
    /// How far files have been read, in their source's own terms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bookmark: Option<serde_json::Value>,
    /// The versions of the source's table and of the target's, when they were last made equal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equal_at: Option<(String, String)>,
    /// The key of the row with the highest value. Looking that row up spares a scan for the maximum.
    pub witness: Vec<OwnedValue>,
    /// The last run brought no rows. If the table is empty, that run may have left it so on purpose.
    pub left_empty: bool,
    /// Where a window starts that was cleared for an outside program, until the program has succeeded.
    /// NULL stands for the whole table.
    pub unfilled_from: Option<OwnedValue>,
    /// Hashes of the table's settings, and of those among them that choose rows.
    pub settings: String,
    pub row_choice: String,
    pub last_run: Option<LastRun>,
    /// The few before it, oldest first. Kept here, they cost a run no write of their own.
    pub earlier_runs: Vec<LastRun>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceId {
    pub database: String,
    pub table: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastRun {
    pub number: u64,
    pub started: Timestamp,
    pub seconds: f64,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    state: T,
}

impl TableState {
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        match serde_json::from_str::<Header>(text)?.format {
            ..=FORMAT_VERSION => Ok(serde_json::from_str(text)?),
            found => Err(Error::NewerState { found, known: FORMAT_VERSION }),
        }
    }

    pub fn to_text(&self) -> Result<String> {
        Ok(serde_json::to_string(&Versioned { format: FORMAT_VERSION, state: self })?)
    }
}
