//! What a file format has to provide.

use std::any::Any;

use arrow_array::RecordBatch;
use arrow_buffer::BooleanBuffer;
use highwater_core::change::Definition;
use highwater_core::data::{Column, OwnedValue, Sink};
use highwater_core::depot::{Depots, Label};
use highwater_core::plan::Refusal;
use highwater_core::source::Place;
use highwater_core::target::Storage;
use highwater_core::{Result, Session};
use serde_json::Value;

pub trait Format: Storage + Send + Sync {
    type Snapshot: Snapshot;

    fn place(&self) -> Place;

    /// With its dot. Empty where a table is a folder.
    fn extension(&self) -> &'static str {
        ""
    }

    /// Fails if the folder is not there.
    fn tables(&self) -> Result<Vec<String>>;

    /// Those of [`Format::tables`] whose names are wanted. A format that has to look into each can spare the others.
    fn tables_where(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        Ok(self.tables()?.into_iter().filter(|table| is_wanted(table)).collect())
    }

    /// Keeps other runs from writing the table until the result is dropped. Fails with
    /// [`highwater_core::Error::Busy`] if one is.
    fn lock(&self, table: &str) -> Result<Box<dyn Any>>;

    fn open(&self, table: &str) -> Result<Option<Self::Snapshot>>;

    /// Starts the table's next version, with no rows. Nobody sees it until it is published.
    fn draft<'a>(
        &'a self,
        table: &str,
        columns: &[Column],
        base: Option<&Self::Snapshot>,
    ) -> Result<Box<dyn Draft + 'a>>;

    /// As [`Format::draft`], for a format that heeds more of a table's definition than its columns. Where the table
    /// adopts a depot, [`Draft::carry`] takes the segments of `adopted`, and none of the base.
    fn draft_as<'a>(
        &'a self,
        table: &Definition,
        base: Option<&Self::Snapshot>,
        _adopted: Option<&Self::Snapshot>,
        _session: &Session,
    ) -> Result<Box<dyn Draft + 'a>> {
        self.draft(&table.name.name, &table.columns, base)
    }

    /// `None` where a table is one file, which nobody can write in parts.
    fn loose_files(&self) -> Option<&dyn LooseFiles<Self::Snapshot>> {
        None
    }

    fn remove(&self, table: &str) -> Result<()>;
}

/// What a format has if its files can be written ahead of the version that names them.
pub trait LooseFiles<S>: Depots {
    fn labels(&self) -> Result<Vec<Label>>;

    /// The rows that the depot has so far.
    fn gathered(&self, label: &Label, columns: &[Column], session: &Session) -> Result<S>;

    /// See [`highwater_core::target::Target::do_chore`].
    fn do_chore(&self, common: Value, task: Value, session: &Session) -> Result<Value>;
}

/// One version of a table, which stays readable when another is published.
pub trait Snapshot: Send {
    fn columns(&self) -> &[Column];

    /// What was published with it.
    fn state(&self) -> Option<&str>;

    /// How many rows each segment has. A segment is whatever the format can skip or carry over as a whole.
    fn segments(&self) -> Vec<u64>;

    /// `None` where the format has no statistics.
    fn bounds(&self, segment: usize, column: usize) -> Option<Bounds>;

    /// Sends the rows of a segment in order, with the columns at `places`, which ascend. A value that its column's
    /// logical type cannot hold is a flaw.
    fn scan(&self, segment: usize, places: &[usize], sink: &mut Sink) -> Result<()>;

    /// As [`Snapshot::scan`], but only the rows whose bit is set in `wanted`.
    fn pick(&self, segment: usize, places: &[usize], wanted: &BooleanBuffer, sink: &mut Sink) -> Result<()> {
        let mut done = 0;
        self.scan(segment, places, &mut |batch| {
            let mask = wanted.slice(done, batch.row_count());
            done += mask.len();
            sink(batch.into_rows()?.keep(&mask.into())?.into())
        })
    }

    /// Itself, if several threads may read it at once.
    fn shared(&self) -> Option<&(dyn Snapshot + Sync)> {
        None
    }

    /// Why no next version can be written, so that a run is refused before it reads anything.
    fn refusal(&self) -> Option<Refusal> {
        None
    }
}

/// No value of a column lies outside these.
pub struct Bounds {
    pub low: OwnedValue,
    pub high: OwnedValue,
    pub has_nulls: bool,
}

/// Dropping it leaves the table as it was.
pub trait Draft {
    /// Takes a segment of the base over, less the rows at `without`, if it can do that without their values and
    /// wants to. Otherwise the rows are appended.
    fn carry(&mut self, segment: usize, without: &[u64]) -> Result<bool>;

    fn append(&mut self, rows: &RecordBatch) -> Result<()>;

    /// A hint that the next rows have nothing to do with the last, so that statistics are tighter if they stay apart.
    fn suggest_break(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes this the table, durably and all at once.
    fn publish(self: Box<Self>, state: Option<&str>) -> Result<()>;
}
