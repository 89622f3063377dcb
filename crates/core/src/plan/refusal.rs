//! Why a table is refused before any row moves.

use crate::data::{Column, Type};
use crate::name::{Suggestion, TableName};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("`{setting}` names the column `{name}`, which {place} does not have. {suggestion}")]
    NoSuchColumn { setting: &'static str, name: String, place: &'static str, suggestion: Suggestion },
    #[error(
        "the target has no field `{name}`. Use `rename` or `exclude`, or `new_columns: add` to add it. {suggestion}"
    )]
    NoSuchField { name: String, suggestion: Suggestion },
    #[error(
        "the target tells documents apart by `{0}`, so that has to be the key. Load a column under this name, with \
         an alias or `rename`"
    )]
    NotTheTargetsKey(String),
    #[error("two columns would both be called `{0}`. Give one another name, with an alias or `rename`")]
    TwoColumnsOneName(String),
    #[error("no column is left to load. Look at `columns`, `exclude` and `rename`, and at the target's column names")]
    NoColumns,
    #[error(
        "`{setting}` needs the column `{name}` in the target, but it is not loaded there. Load it, or choose another"
    )]
    NotLoaded { setting: &'static str, name: String },
    #[error("the target has rows but no column `{0}` for the tag. Add the column and fill it in, or use another table")]
    NoTagColumn(String),
    #[error("`{setting}` gives {value}, which the column `{column}` of type {ty} cannot hold")]
    WrongValue { setting: &'static str, value: String, column: String, ty: Type },
    #[error("`mode: merge` needs a key, and the source has no primary key among the loaded columns. Set `key`")]
    NoKey,
    #[error("the cursor `{name}` is of type {ty}. Choose a number, date, timestamp or text that grows")]
    CursorType { name: String, ty: Type },
    #[error("`{setting}` needs a cursor that is {needed}, and `{cursor}` is of type {ty}")]
    CursorKind { setting: &'static str, needed: &'static str, cursor: String, ty: Type },
    #[error("the SQL uses `{0}`, which needs a `cursor`")]
    VariableNeedsCursor(&'static str),
    #[error("`{0}` is not a time. Write it like 2024-03-14 15:30:00")]
    BadTime(String),
    #[error("`--since {value}` is not {expected}")]
    BadSince { value: String, expected: String },
    #[error(
        "the source's column `{column}` is of type {incoming}, which does not fit the target's {existing}. \
         Run with --full-refresh, or change the target's column"
    )]
    TypeChanged { column: String, incoming: Type, existing: Type },
    #[error("`{setting}` returns {found} columns, but the key has {wanted}: {key}. Select just those, in that order")]
    KeyQueryColumns { setting: &'static str, found: usize, wanted: usize, key: String },
    #[error(
        "the target already has rows that Highwater did not load. If it may change them, write a `mode`: \
         `mirror` makes the table equal to the source"
    )]
    SomebodyElsesTable,
    #[error("the source and the target are the same table. Give the target another name")]
    OntoItself,
    #[error(
        "the table was last loaded from {old}, not from {new}. If the source has moved, run once with \
         --new-source. To load both into one table, give each a `tag`"
    )]
    NewSource { old: String, new: String },
    #[error("`{0}` needs a target that runs SQL, and this one does not")]
    NeedsDatabase(&'static str),
    #[error("`{0}` is for a `file:` source or a `command`, and would be ignored here")]
    NeedsFiles(&'static str),
    #[error("{place}: {problem}. {fix}")]
    File { place: String, problem: String, fix: String },
    #[error("`procedure` fills a table that the target must already have. Create it first")]
    ProcedureNeedsTable,
    #[error("a table that a `procedure` fills has no source rows to compare or backfill")]
    ProcedureHasNoSource,
    #[error("the target has no such table to compare with. Run the job first")]
    NothingToVerify,
    #[error("`{table}` uses {engine}, which cannot roll back. Change it to InnoDB")]
    CannotRollBack { table: TableName, engine: String },
    #[error("workers cannot share this target. Load into PostgreSQL, MySQL or Delta, or run on one machine")]
    CannotBeShared,
    #[error("{0}")]
    Unsupported(String),
}

/// Finds a column that a setting names, or says what might have been meant.
pub(super) fn named<'a>(
    columns: &'a [Column],
    name: &str,
    setting: &'static str,
    place: &'static str,
) -> Result<&'a Column, Refusal> {
    Column::find(columns, name).ok_or_else(|| {
        let suggestion = Suggestion::among(name, Column::names(columns));
        Refusal::NoSuchColumn { setting, name: name.to_owned(), place, suggestion }
    })
}
