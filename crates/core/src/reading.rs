//! What a source of files is told beside the name of what to read, and what it answers.

use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::{Column, Type};
use crate::job::Settings;

/// Columns that a source of files adds when a job names them.
pub const FILE_COLUMN: &str = "_file";
pub const LINE_COLUMN: &str = "_line";
/// A column that a source may add to say that of rows with one key, the one that is highest in it wins.
pub const RANK_COLUMN: &str = "_highwater_rank";
/// The check that a line fails if it cannot be split into the columns. Its row is incomplete, so it is not recycled.
pub const WELL_FORMED: &str = "well_formed";

pub struct Reading<'a> {
    /// Those from `command` to `types` matter here.
    pub settings: &'a Settings,
    /// The job's folder.
    pub folder: PathBuf,
    /// Nothing may be started, since this is only a look.
    pub is_dry: bool,
    pub following: Following,
    /// The rows are to be all that the table has, so no file at all must not pass for no rows.
    pub is_whole_table: bool,
    /// What [`Followed::bookmark`] was when the table was last loaded.
    pub bookmark: Option<&'a serde_json::Value>,
    /// The target's columns that are there to stay, by the source's names. They settle what values leave open.
    pub settled: Vec<Column>,
    pub now: Timestamp,
}

/// Which part of the files is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Following {
    Everything,
    ChangedFiles,
    /// What was added to each file since the bookmark.
    Added,
    /// Each file from its start: up to the bookmark, or on to its end.
    UpToBookmark,
    PastBookmark,
}

#[derive(Clone, Debug)]
pub struct Followed {
    /// To be committed with the rows.
    pub bookmark: serde_json::Value,
    /// The rows are only those that no earlier run has read.
    pub is_partial: bool,
    /// The rows were loaded from lines that have grown since. They are to be removed before the rest is read.
    pub retracts: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    #[serde(alias = "tsv", alias = "delimited", alias = "text")]
    Csv,
    #[serde(alias = "ndjson", alias = "json")]
    Jsonl,
    Xlsx,
    Parquet,
    Qvd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`true`, `false`, or the number of the header's line")]
pub enum Header {
    Present(bool),
    OnLine(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DecimalMark {
    #[serde(rename = "point", alias = ".")]
    Point,
    #[serde(rename = "comma", alias = ",")]
    Comma,
}

pub type Types = IndexMap<String, Type>;
