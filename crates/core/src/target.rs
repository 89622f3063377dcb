//! Where rows go. A target is told what rows mean to it, never which mode said so.

use serde_json::Value;

use crate::catalog::{CheckConstraint, ForeignKey, Index};
use crate::change::{Applied, Change, Differences, Verdict};
use crate::data::{Batches, Column, Limits, OwnedValue, Sink};
use crate::depot::{Depots, Label};
use crate::filter::Filter;
use crate::name::{self, TableName};
use crate::plan::Refusal;
use crate::source::{Place, Versioned};
use crate::state::Identity;
use crate::{Result, Session};

pub trait Target: Send + Sync {
    /// Gets a connection ready while the source connects. Faults are left for [`Target::open`] to report.
    fn warm_up(&self, _session: &Session) {}

    fn has_schemas(&self) -> bool;

    /// How many tables can be written at once.
    fn writers(&self) -> usize {
        usize::MAX
    }

    /// Every foreign key between the target's tables.
    fn foreign_keys(&self, _session: &Session) -> Result<Vec<ForeignKey>> {
        Ok(Vec::new())
    }

    /// `None` where a load cannot resume, nor be shared among machines.
    fn depots(&self) -> Option<&dyn Depots> {
        None
    }

    /// Does a task that one of its loads handed to [`Session::cluster`].
    fn do_chore(&self, _common: Value, _task: Value, _session: &Session) -> Result<Value> {
        Err(Refusal::CannotBeShared.into())
    }

    /// Fails with [`crate::Error::Busy`] if `access` needs the table's lock and another run holds it.
    fn open(&self, table: &TableName, access: Access, session: &Session) -> Result<Box<dyn Load + '_>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Takes no lock, and leaves no trace.
    Inspect,
    Write,
    /// Keeps other runs out, but stays out of the way of an outside program that writes the table.
    Reserve,
}

/// One table's transaction, used in the order of these methods. Dropping it undoes everything.
pub trait Load {
    fn facts(&self) -> &TargetFacts;

    fn storage(&self) -> &dyn Storage;

    /// Whether a new table can take this one's place with nothing lost and nobody blocked.
    fn can_replace(&mut self) -> Result<bool>;

    /// Whether a depot can become the table that the change builds, with no row copied.
    fn can_adopt(&self, _change: &Change) -> bool {
        false
    }

    /// As [`crate::source::Reader::version`]. After [`Load::apply`], it is the version that the commit leaves, in
    /// which this load's own rows are not touched.
    fn version(&mut self, _earlier: Option<&str>) -> Result<Option<Versioned>> {
        Ok(None)
    }

    /// Counts rows, and may stop at `enough`.
    fn count(&mut self, shelf: Shelf, filter: &Filter, enough: Option<u64>) -> Result<u64>;

    fn highest(&mut self, column: &Column, filter: &Filter) -> Result<Option<OwnedValue>>;

    /// Sends decoded rows. After [`Load::prepare`] they have the changed table's columns, and those of a table that
    /// adopts a depot are the depot's.
    fn read(&mut self, shelf: Shelf, columns: &[Column], filter: &Filter, sink: &mut Sink) -> Result<()>;

    /// The statements that would carry out the change, or words to that effect. `removes` says whether
    /// removals may be staged.
    fn explain(&self, change: &Change, removes: bool) -> Result<Vec<String>>;

    /// For a target that cannot undo a failed run: the state that it saves before it changes any row.
    fn fall_back_on(&mut self, _state: &dyn Fn(Identity) -> Result<String>) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self, change: &Change) -> Result<()>;

    /// Stages rows. `columns` is [`Change::stage_columns`], or [`Change::columns`] for rows that are direct or undecoded.
    fn write(&mut self, change: &Change, columns: &[Column], batches: &mut Batches) -> Result<()>;

    /// Settles which staged rows count, and which are broken.
    fn judge(&mut self, change: &Change) -> Result<Verdict>;

    /// What [`Load::apply`] would do, with up to `samples` rows to show for it.
    fn preview(&mut self, change: &Change, samples: usize) -> Result<Differences>;

    /// For a target that finds some broken rows only by writing them: writes the good ones, and adds those that it
    /// is refused to the verdict for as long as `tolerate` passes it.
    fn deliver(&mut self, _change: &Change, verdict: Verdict, _tolerate: &Tolerate) -> Result<Verdict> {
        Ok(verdict)
    }

    fn apply(&mut self, change: &Change) -> Result<Applied>;

    /// Publishes rows, error rows and `state` durably, together or not at all. `state` is called with the
    /// identity that the table has by then.
    fn commit(self: Box<Self>, state: &dyn Fn(Identity) -> Result<String>) -> Result<()>;
}

pub type Tolerate<'a> = dyn Fn(&Verdict) -> Result<()> + Sync + 'a;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    Rows,
    Errors,
}

/// How a target keeps values. Pure, so that the planner can ask.
pub trait Storage {
    /// The name by which [`crate::data::Native`] and [`crate::catalog::Special`] know it.
    fn system(&self) -> &'static str;

    /// The closest column that holds every value of a source's column.
    fn column_for(&self, incoming: &Column) -> Column;

    /// The column in which values reach the field of the same name, in a table of [`Documents`].
    fn column_in_documents(&self, incoming: &Column) -> Result<Column, Refusal> {
        Ok(self.column_for(incoming))
    }

    fn limits(&self, column: &Column) -> Limits;

    /// Whether it runs SQL and has indexes.
    fn is_database(&self) -> bool;

    /// False where a type belongs to each value. A column's type then only describes what it holds so far.
    fn declares_types(&self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Default)]
pub struct TargetFacts {
    pub place: Place,
    /// The table's full name, as the target spells it.
    pub name: TableName,
    pub table: Option<TargetTable>,
    /// The error table's columns, if there is one.
    pub errors: Option<Vec<Column>>,
    pub state: Option<String>,
    pub identity: Identity,
    /// Those of every table in its schema or folder.
    pub depots: Vec<Label>,
}

#[derive(Clone, Debug, Default)]
pub struct TargetTable {
    /// A column of type `Unknown` takes values of any type.
    pub columns: Vec<Column>,
    /// Columns that the database computes, and nobody may write.
    pub computed: Vec<String>,
    /// Columns that draw their values from a sequence.
    pub sequenced: Vec<String>,
    pub indexes: Vec<Index>,
    pub checks: Vec<CheckConstraint>,
    /// Those from this table, and those to it.
    pub foreign_keys: Vec<ForeignKey>,
    pub documents: Option<Documents>,
}

/// A table whose rows are only ever written whole, under a schema that somebody else made.
#[derive(Clone, Debug)]
pub struct Documents {
    /// A row replaces the one that has its value in this column.
    pub key: String,
    /// Columns whose names have a `*`, and stand for any that fit. The first that fits counts.
    pub patterns: Vec<Column>,
    /// Its owner wants columns added as they come.
    pub takes_new_columns: bool,
}

impl TargetTable {
    pub fn column(&self, name: &str) -> Option<Column> {
        let mut patterns = self.documents.iter().flat_map(|documents| &documents.patterns);
        let by_pattern = || Some(patterns.find(|pattern| name::fits_pattern(name, &pattern.name))?.named(name));
        Column::find(&self.columns, name).cloned().or_else(by_pattern)
    }
}
