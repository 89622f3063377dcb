//! What a file format has to provide.

use std::any::Any;

use arrow_array::RecordBatch;
use highwater_core::Result;
use highwater_core::data::{Column, OwnedValue, Sink};
use highwater_core::source::Place;
use highwater_core::target::Storage;

pub trait Format: Storage + Send + Sync {
    type Snapshot: Snapshot;

    fn place(&self) -> Place;

    /// Fails if the folder is not there.
    fn tables(&self) -> Result<Vec<String>>;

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

    fn remove(&self, table: &str) -> Result<()>;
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

    /// Makes this the table, durably and all at once.
    fn publish(self: Box<Self>, state: Option<&str>) -> Result<()>;
}
