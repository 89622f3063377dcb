//! What incoming rows mean to a target.

mod outcome;

pub use outcome::{Applied, BrokenRow, Difference, DifferenceKind, Differences, RowLabel, Verdict};
use serde::{Deserialize, Serialize};

use crate::catalog::{ForeignKey, Index};
use crate::data::{Column, Limits, OwnedValue, Type};
use crate::depot::Label;
use crate::filter::Filter;
use crate::name::TableName;
use crate::reading::RANK_COLUMN;
use crate::variable::Variables;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub table: Definition,
    pub fields: Vec<Field>,
    /// The columns by which rows match. With none, every row is added, and a removal takes one equal row.
    pub key: Vec<String>,
    pub on_match: OnMatch,
    /// Of rows with one key, the one that is greatest in these columns wins.
    pub version: Vec<String>,
    /// No two incoming rows share a key.
    pub distinct: bool,
    /// After `version`, the stage's rank decides between rows with one key.
    pub ranked: bool,
    /// No incoming row was read before, so one that equals an entry of the error table is another row.
    pub all_new: bool,
    /// Rows need no judging, and go straight into a table that is new or empty.
    pub direct: bool,
    /// The target's rows that this change may touch: those with its tag.
    pub scope: Filter,
    /// The table's columns that draw from a sequence, which has to move past the loaded values.
    pub sequenced: Vec<String>,
    /// Rows to remove before anything is added.
    pub clear: Option<Filter>,
    pub checks: Vec<Check>,
    /// Foreign keys to this table. A row that they still need is not removed.
    pub dependants: Vec<ForeignKey>,
    pub errors: Option<ErrorTable>,
    pub keep_stage: bool,
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// For `before` and `after`.
    pub variables: Variables,
}

/// How the table is to look, and how it gets there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: TableName,
    pub columns: Vec<Column>,
    pub build: Build,
    /// Indexes that it lacks. They are built after the rows are in.
    pub indexes: Vec<Index>,
    /// Highwater made the table, or is about to.
    pub is_ours: bool,
    /// Rows are going to be updated, so pages should leave room.
    pub expects_updates: bool,
    /// Removed rows may be marked as such, and stay in their files.
    pub deletion_vectors: bool,
    /// The new table starts with this depot's rows, which are never copied.
    pub adopts: Option<Label>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Build {
    #[default]
    Create,
    /// A new table takes the old one's place.
    Replace,
    Alter(Vec<Alteration>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Alteration {
    Add(Column),
    Widen(Column),
    Drop(String),
}

/// One column of the incoming rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub feed: Feed,
    /// As the target has it.
    pub column: Column,
    pub limits: Limits,
    /// Where the target's column is too narrow: a column of the stage that keeps the value for the error table.
    pub original: Option<Column>,
    pub original_limits: Limits,
    /// Whether a difference here makes a row count as changed.
    pub compared: bool,
    /// Two of the source's rows may differ in nothing else that the key has, so no two values may become one.
    pub identifies: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Feed {
    Source(Column),
    Constant(OwnedValue),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnMatch {
    #[default]
    Update,
    Keep,
    /// Update only these columns, and do not insert the rows that have no match.
    Fill(Vec<String>),
}

/// What a staged row asks for. A row with none asks to be in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Comes from the error table, and yields to a fresh row with its key.
    Recycled = 1,
    /// Removes its key, unless a later version of the row does not.
    Flagged = 2,
    /// Removes its key, whatever else is staged.
    Listed = 3,
}

/// The stage's own columns.
pub mod stage {
    pub const INTENT: &str = "_highwater_intent";
    /// The check that the row failed, and why. Both are NULL in a good row.
    pub const CHECK: &str = "_highwater_check";
    pub const MESSAGE: &str = "_highwater_message";
}

/// The error table's own columns.
pub mod errors {
    pub const CHECK: &str = "err_check";
    pub const MESSAGE: &str = "err_message";
    pub const RUN: &str = "err_run";
    pub const TIME: &str = "err_time";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorTable {
    pub definition: Definition,
    /// Entries that this run speaks for, whether or not their rows are staged.
    pub superseded: Option<Filter>,
    pub run: u64,
    pub time: OwnedValue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub rule: Rule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    NotNull(String),
    /// `enforced` means that the table has an index for it, which is checked row by row during an update.
    Unique {
        columns: Vec<String>,
        enforced: bool,
    },
    References {
        columns: Vec<String>,
        parent: TableName,
        parent_columns: Vec<String>,
    },
    Condition(String),
}

impl Change {
    pub fn columns(&self) -> Vec<Column> {
        self.fields.iter().map(|field| field.column.clone()).collect()
    }

    /// The columns of the table that `--keep-stage` leaves. The last is the flag.
    pub fn kept_columns(&self) -> Vec<Column> {
        let columns = self.columns().into_iter().map(|column| Column { nullable: true, ..column });
        columns.chain([Column::new("ind_update", Type::TEXT)]).collect()
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.column.name == name)
    }

    pub fn named_fields<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a Field> {
        names.iter().filter_map(|name| self.field(name))
    }

    pub fn columns_named(&self, names: &[String]) -> Vec<Column> {
        self.named_fields(names).map(|field| field.column.clone()).collect()
    }

    pub fn compared_columns(&self) -> Vec<Column> {
        self.compared_fields().map(|field| field.column.clone()).collect()
    }

    pub fn identity_columns(&self) -> Vec<Column> {
        self.identity().iter().map(|field| field.column.clone()).collect()
    }

    pub fn compared_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.compared)
    }

    /// The fields that are written to a row that matches and differs.
    pub fn updated_fields(&self) -> Vec<&Field> {
        match &self.on_match {
            _ if self.key.is_empty() => Vec::new(),
            OnMatch::Keep => Vec::new(),
            OnMatch::Update => self.fields.iter().filter(|field| !self.key.contains(&field.column.name)).collect(),
            OnMatch::Fill(columns) => self.named_fields(columns).collect(),
        }
    }

    /// The fields that tell rows apart: the key, or with none, all that are compared.
    pub fn identity(&self) -> Vec<&Field> {
        if self.key.is_empty() { self.compared_fields().collect() } else { self.named_fields(&self.key).collect() }
    }

    pub fn stage_columns(&self) -> Vec<Column> {
        let originals = self.fields.iter().filter_map(|field| field.original.clone());
        let own = [(stage::INTENT, Type::Int16), (stage::CHECK, Type::TEXT), (stage::MESSAGE, Type::TEXT)];
        let rank = self.ranked.then(|| Column::new(RANK_COLUMN, Type::Int64));
        self.columns()
            .into_iter()
            .chain(originals)
            .chain(rank)
            .chain(own.map(|(name, ty)| Column::new(name, ty)))
            .collect()
    }
}

impl Field {
    /// The stage's column that holds the value as the source sent it.
    pub fn as_sent(&self) -> &Column {
        self.original.as_ref().unwrap_or(&self.column)
    }

    pub fn source(&self) -> Option<&Column> {
        match &self.feed {
            Feed::Source(column) => Some(column),
            Feed::Constant(_) => None,
        }
    }
}
