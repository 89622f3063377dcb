//! A temporary database in which ends that have no SQL get theirs done.

mod sieve;

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch};
use highwater_core::change::{Build, Change};
use highwater_core::data::{Batches, Column, Sink, Type, record_batch};
use highwater_core::name::TableName;
use highwater_core::target::{Load, TargetFacts};
use highwater_core::{Error, Result, Session};
use highwater_sql::{Connection, Dialect, SqlLoad, column_list, quoted};
use rusqlite::OpenFlags;
pub use sieve::Sieve;

use crate::database::Database;
use crate::dialect::SqliteDialect;
use crate::target::{SETTINGS, SqliteConnection};

/// Where a lent row stands in its own table. NULL in a row that was added or changed here.
const POSITION: &str = "_highwater_position";
const GONE: &str = "_highwater_gone";

/// Applies a change to the rows that a target lends it, and tells which of them went and which came.
pub struct Workbench {
    load: SqlLoad<SqliteDialect, SqliteConnection>,
}

impl Workbench {
    fn new(name: &TableName, session: &Session) -> Result<Self> {
        let database = Database::open(Path::new(""), OpenFlags::SQLITE_OPEN_READ_WRITE, session)?;
        database.run(&format!("{SETTINGS}; PRAGMA journal_mode = OFF; PRAGMA temp.journal_mode = OFF; BEGIN"))?;
        let facts = TargetFacts { name: name.clone(), ..TargetFacts::default() };
        let connection = SqliteConnection::new(database, name.clone(), None);
        Ok(Self { load: SqlLoad::new(SqliteDialect::default(), connection, facts, session.zone()) })
    }

    /// Sets up the change's tables with no rows. Returns the change as it is to be applied here.
    pub fn for_change(change: &Change, session: &Session) -> Result<(Self, Change)> {
        let mut bench = Self::new(&change.table.name, session)?;
        let mut here = change.clone();
        for definition in
            [&mut here.table].into_iter().chain(here.errors.iter_mut().map(|errors| &mut errors.definition))
        {
            bench.create(&definition.name, &definition.columns)?;
            (definition.build, definition.indexes, definition.adopts) = (Build::Alter(Vec::new()), Vec::new(), None);
        }
        let table = quoted(&change.table.name.name);
        let note = format!("WHEN old.{POSITION} IS NOT NULL BEGIN INSERT INTO {GONE} VALUES (old.{POSITION});");
        bench.run(format!(
            "CREATE TABLE {GONE} (position INTEGER PRIMARY KEY); \
             CREATE TRIGGER _highwater_removed AFTER DELETE ON {table} {note} END; \
             CREATE TRIGGER _highwater_changed AFTER UPDATE ON {table} {note} \
               UPDATE {table} SET {POSITION} = NULL WHERE _rowid_ = old._rowid_; END"
        ))?;
        Ok((bench, here))
    }

    pub fn load(&mut self) -> &mut dyn Load {
        &mut self.load
    }

    pub fn run(&mut self, sql: String) -> Result<()> {
        self.load.connection.execute(&[sql]).map(drop)
    }

    /// Creates a table that takes lent rows.
    pub fn create(&mut self, table: &TableName, columns: &[Column]) -> Result<()> {
        let dialect = &self.load.dialect;
        let columns =
            columns.iter().map(|column| dialect.column_definition(&Column::new(&column.name, column.ty)) + ", ");
        self.run(format!("CREATE TABLE {} ({}{POSITION} INTEGER)", dialect.table(table), columns.collect::<String>()))
    }

    pub fn index(&mut self, table: &TableName, columns: &[Column]) -> Result<()> {
        let (table, columns) = (self.load.dialect.table(table), column_list(&self.load.dialect, columns));
        self.run(format!("CREATE INDEX IF NOT EXISTS {} ON {table} ({columns})", quoted(&format!("{table} {columns}"))))
    }

    /// Adds rows of `columns`, each with its position.
    pub fn lend(
        &mut self,
        table: &TableName,
        columns: &[Column],
        rows: &RecordBatch,
        positions: Int64Array,
    ) -> Result<()> {
        let columns = [columns, &[Column::new(POSITION, Type::Int64)]].concat();
        let arrays = rows.columns().iter().cloned().chain([std::sync::Arc::new(positions) as _]).collect();
        let batches: &mut Batches =
            &mut std::iter::once(record_batch(&columns, arrays, rows.num_rows()).map(Into::into));
        self.load.connection.copy(table, &columns, batches, false).map(drop)
    }

    /// The positions from `start` to before `end` of lent rows that were removed or changed, in order.
    pub fn gone(&mut self, start: u64, end: u64) -> Result<Vec<u64>> {
        self.positions(&format!(
            "SELECT position FROM {GONE} WHERE position >= {start} AND position < {end} ORDER BY 1"
        ))
    }

    /// The rows that were added or changed.
    pub fn added(&mut self, table: &TableName, columns: &[Column], sink: &mut Sink) -> Result<()> {
        self.select(table, columns, &format!("{POSITION} IS NULL"), sink)
    }

    pub fn all_rows(&mut self, table: &TableName, columns: &[Column], sink: &mut Sink) -> Result<()> {
        self.select(table, columns, "true", sink)
    }

    fn select(&mut self, table: &TableName, columns: &[Column], condition: &str, sink: &mut Sink) -> Result<()> {
        let dialect = &self.load.dialect;
        let select =
            format!("SELECT {} FROM {} WHERE {condition}", column_list(dialect, columns), dialect.table(table));
        self.query(&select, columns, sink)
    }

    pub fn query(&mut self, select: &str, columns: &[Column], sink: &mut Sink) -> Result<()> {
        self.load.connection.database.stream(select, columns, &mut refuse, sink)
    }

    fn positions(&mut self, select: &str) -> Result<Vec<u64>> {
        let mut positions = Vec::new();
        self.load.connection.stream(select, &[Column::new(POSITION, Type::Int64)], &mut |batch| {
            positions.extend(
                batch
                    .into_rows()?
                    .values
                    .column(0)
                    .as_primitive::<Int64Type>()
                    .values()
                    .iter()
                    .map(|position| *position as u64),
            );
            Ok(())
        })?;
        Ok(positions)
    }
}

fn refuse(column: &Column, value: String) -> Result<()> {
    Err(Error::Unreadable { column: column.name.clone(), value, expected: column.ty.to_string() })
}
