//! Where rows come from. A source is told which rows to read, never why.

use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::catalog::Index;
use crate::data::{Column, OwnedValue, Sink};
use crate::filter::{Filter, Key};
use crate::name::TableName;
use crate::plan::Refusal;
use crate::reading::{Followed, Reading};
use crate::variable::Variables;
use crate::watermark::Transaction;
use crate::{Result, Session};

pub trait Source: Send + Sync {
    /// Creates nothing: a source that is not there is an error.
    fn open(&self, session: &Session) -> Result<Box<dyn Reader + '_>>;

    /// The source for tables whose rows come from a `command`, where that is another.
    fn for_commands(&self) -> Option<&dyn Source> {
        None
    }
}

/// One connection to a source. From the first [`Reader::split`] on, all reads see one snapshot.
pub trait Reader: Send {
    fn clock(&self) -> &Clock;

    /// The tables that a wildcard may stand for: no views, partitions or inheritance children.
    fn tables(&mut self) -> Result<Vec<Listed>>;

    fn describe(&mut self, origin: &Origin, variables: &Variables) -> Result<SourceTable>;

    /// Describes the table's own origin. A source of files also decides here which of their bytes it is going to
    /// read. Any other refuses the settings that are about files.
    fn follow(
        &mut self,
        origin: &Origin,
        variables: &Variables,
        reading: &Reading,
    ) -> Result<(SourceTable, Option<Followed>)> {
        match reading.settings.file_setting() {
            Some(setting) => Err(Refusal::NeedsFiles(setting).into()),
            None => Ok((self.describe(origin, variables)?, None)),
        }
    }

    /// A query for whatever sets a column when a row is updated, or keeps that from happening. Its columns are texts:
    /// the schema, the table, the kind of thing, its name and its definition.
    fn mechanisms(&self) -> Option<&'static str> {
        None
    }

    /// The table's version, where the source can tell which rows were written since `earlier`. The snapshot
    /// comes after it.
    fn version(&mut self, _table: &TableName, _earlier: Option<&str>) -> Result<Option<Versioned>> {
        Ok(None)
    }

    /// The selected row that comes last by the selection's first column, in which it is not NULL.
    fn highest(&mut self, selection: &Selection) -> Result<Option<Vec<OwnedValue>>>;

    /// Other people's transactions that may yet commit rows behind the highest value or, with `by_clock`,
    /// behind the present time.
    fn open_transactions(&mut self, by_clock: bool) -> Result<Vec<Transaction>>;

    /// Takes the snapshot, and divides the selection into parts for up to `readers` readers.
    fn split(&mut self, selection: &Selection, readers: usize) -> Result<Vec<Part>>;

    /// Keys that divide the rows into ranges, in the source's order. None where the rows fit one range, or where
    /// the source cannot read by ranges.
    fn edges(&mut self, _partition: &Partition) -> Result<Vec<Key>> {
        Ok(Vec::new())
    }

    /// Takes the snapshot, and returns the name by which `others` can read parts from it, if they can.
    fn share(&mut self, selection: &Selection, _others: Others) -> Result<Option<String>> {
        self.split(selection, 1).map(|_| None)
    }

    /// Any reader of the same source can read a part, while the one that made it stays open.
    fn read(&mut self, part: &Part, sink: &mut Sink) -> Result<()>;

    /// The statement that reads the selection, or words to that effect.
    fn explain(&self, selection: &Selection) -> Result<String>;

    /// What the run should report about the parts that this reader made, once they are read.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Others {
    /// So many more readers in this process.
    Threads(usize),
    Processes,
}

/// A request to divide rows by a key.
#[derive(Clone, Debug)]
pub struct Partition {
    /// Its columns are the key. One that may be NULL is the only one.
    pub keys: Selection,
    /// How many each range should have.
    pub rows: u64,
    pub is_unique: bool,
    pub estimated_rows: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Clock {
    /// The source's time when the reader was opened, in the session's zone or else the source's own.
    pub now: ZonedDateTime,
    /// Set where open transactions cannot be seen: the time up to which commits have arrived. On a replica it
    /// lies before `now`, and is the epoch if the replica cannot tell.
    pub blind_after: Option<Timestamp>,
}

impl Clock {
    /// For a source that has no clock of its own.
    pub fn local(session: &Session) -> Self {
        Self { now: Timestamp::now().to_zoned_datetime(session.zone()), blind_after: None }
    }
}

#[derive(Clone, Debug)]
pub struct Versioned {
    /// In the end's own terms.
    pub version: String,
    /// A column that can be read with the others. It is true in each row that may have been written since the
    /// earlier version, and NULL in the others. `None` where that cannot be told for certain.
    pub touched: Option<Column>,
}

pub struct Listed {
    pub name: TableName,
    /// Whether the table is found without naming its schema.
    pub in_default_schema: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    Table(String),
    Query(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SourceTable {
    pub place: Place,
    /// The table's full name, as the source spells it. A query has none.
    pub name: Option<TableName>,
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
    pub estimated_rows: Option<u64>,
    /// Columns whose sequence hands out values out of order, and so makes a poor cursor.
    pub out_of_order: Vec<String>,
}

/// Which database or folder an end is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// The same for every URL that reaches it, a replica's included, and different for any other.
    pub name: String,
    /// Tells a server from one that was cloned from it, and one kind of a folder's files from another. A replica has none.
    pub instance: Option<String>,
}

impl Place {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), instance: None }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name && self.instance.as_ref().zip(other.instance.as_ref()).is_none_or(|(a, b)| a == b)
    }
}

impl SourceTable {
    pub fn primary_key(&self) -> Vec<String> {
        self.indexes.iter().find(|index| index.primary).map_or_default(Index::column_names)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub origin: Origin,
    /// The origin's name, as [`Reader::describe`] resolved it.
    pub table: Option<TableName>,
    pub columns: Vec<Column>,
    pub filter: Filter,
    pub variables: Variables,
    /// The reader may send [`crate::data::Batch::Wire`].
    pub undecoded: bool,
}

impl Selection {
    pub fn of(origin: Origin, table: &SourceTable, variables: Variables) -> Self {
        let (columns, filter) = (table.columns.clone(), Filter::default());
        Self { origin, table: table.name.clone(), columns, filter, variables, undecoded: false }
    }

    /// For a source that has no statement to show.
    pub fn in_words(&self) -> String {
        let (Origin::Table(name) | Origin::Query(name)) = &self.origin;
        let conditions = self.filter.range.iter().map(ToString::to_string).chain(self.filter.sql.iter().cloned());
        let conditions = conditions.map(|condition| format!(", where {condition}"));
        format!("-- the rows of `{name}`{}", conditions.collect::<String>())
    }

    /// The one part that is all of it, for the reader that holds the snapshot.
    pub fn whole(&self) -> Part {
        Part { selection: self.clone(), slice: None, snapshot: None }
    }
}

/// A piece of a selection that another thread, or another process, can read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub selection: Selection,
    /// A half-open stretch in the source's own unit, such as pages or row groups.
    pub slice: Option<(u64, u64)>,
    pub snapshot: Option<String>,
}
