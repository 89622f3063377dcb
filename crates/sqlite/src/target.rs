//! Writing to SQLite.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use highwater_core::catalog::ForeignKey;
use highwater_core::change::{Build, Change};
use highwater_core::data::{Batches, Column, Limits, Native, OwnedValue, Sink, Type};
use highwater_core::name::TableName;
use highwater_core::source::Place;
use highwater_core::state::Identity;
use highwater_core::target::{Access, Load, Target, TargetFacts, TargetTable};
use highwater_core::{AtPath, FileLock, Result, Session, Stop};
use highwater_sql::{Connection, Dialect, STATE_TABLE, SqlLoad, column_list, string};
use rusqlite::OpenFlags;

use crate::catalog::{self, Table};
use crate::database::{BUSY_PATIENCE, Database};
use crate::dialect::SqliteDialect;
use crate::{SYSTEM, Sqlite, types};

/// Foreign keys are judged on the stage. Were they on, dropping a table to replace it would set off cascades.
pub const SETTINGS: &str = "PRAGMA foreign_keys = OFF; PRAGMA cache_size = -8000; PRAGMA temp.cache_size = -16000";
const USE_LOG: &str = "PRAGMA main.journal_mode = WAL";

/// The files whose write lock this process holds.
static WRITTEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn is_being_written(path: &Path) -> bool {
    WRITTEN.lock().is_ok_and(|written| written.iter().any(|other| other == path))
}

impl Sqlite {
    /// A file that is not there yet looks like an empty one.
    fn inspect(&self, session: &Session) -> Result<Database> {
        let (path, flags) = match self.path.exists() {
            true => (self.path.as_path(), OpenFlags::SQLITE_OPEN_READ_ONLY),
            false => (Path::new(""), OpenFlags::SQLITE_OPEN_READ_WRITE),
        };
        Database::open(path, flags, session)
    }

    fn lock(&self, table: &TableName) -> Result<FileLock> {
        let path = self.path.canonicalize().or_else(|_| std::path::absolute(&self.path)).at(&self.path)?;
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        FileLock::take(path.parent().unwrap_or(&path), &format!("{file}/{table}"))
    }

    fn begin_writing(&self, session: &Session) -> Result<Database> {
        let database =
            Database::open(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE, session)?;
        database.run(SETTINGS)?;
        database.checked(database.connection.busy_timeout(Stop::POLL))?;
        // A write-ahead log lets readers go on during a load. A new file has none, and fills quicker without it.
        if self.path.metadata().is_ok_and(|file| file.len() > 0) {
            database.run(USE_LOG).or_else(|error| if error.is_passing() { Ok(0) } else { Err(error) })?;
        }
        let started = Instant::now();
        while let Err(error) = database.run("BEGIN IMMEDIATE") {
            if !error.is_passing() || started.elapsed() > BUSY_PATIENCE {
                return Err(error);
            }
        }
        database.checked(database.connection.busy_timeout(BUSY_PATIENCE))?;
        database.run(&format!(
            "CREATE TABLE IF NOT EXISTS {STATE_TABLE} (table_name TEXT PRIMARY KEY COLLATE NOCASE, state TEXT NOT NULL)"
        ))?;
        Ok(database)
    }
}

impl Target for Sqlite {
    fn has_schemas(&self) -> bool {
        false
    }

    fn writers(&self) -> usize {
        1
    }

    fn foreign_keys(&self, session: &Session) -> Result<Vec<ForeignKey>> {
        catalog::foreign_keys(&self.inspect(session)?, None)
    }

    fn open(&self, table: &TableName, access: Access, session: &Session) -> Result<Box<dyn Load + '_>> {
        let lock = (access != Access::Inspect).then(|| self.lock(table)).transpose()?;
        let database = if access == Access::Write { self.begin_writing(session)? } else { self.inspect(session)? };
        if access == Access::Inspect {
            database.run("BEGIN")?;
        }
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let existing = catalog::table(&database, &table.name)?;
        let name = TableName::bare(existing.as_ref().map_or(&table.name, |table| &table.name));
        let errors = catalog::table(&database, &name.errors().name)?;
        let state = format!("SELECT state FROM {STATE_TABLE} WHERE table_name = ?1");
        let state =
            catalog::table(&database, STATE_TABLE)?.map(|_| database.rows(&state, &[&name.name], |row| row.get(0)));
        let facts = TargetFacts {
            place: Place::named(path.display().to_string()),
            table: existing.as_ref().map(|table| describe(&database, table)).transpose()?,
            errors: errors.as_ref().map(columns),
            state: state.transpose()?.and_then(|mut states| states.pop()),
            identity: identity(existing.as_ref().is_none_or(Table::is_ours)),
            name: name.clone(),
            depots: Vec::new(),
        };
        let is_plain =
            |table: &Table| !table.has_triggers && !table.mentions(&["check", "default", "references", "collate"]);
        let connection = SqliteConnection {
            can_replace: existing.as_ref().is_some_and(is_plain)
                && facts.table.as_ref().is_some_and(|table| table.foreign_keys.is_empty()),
            heeds_triggers: existing.as_ref().is_some_and(|table| table.has_triggers && !table.resolves_conflicts()),
            is_ours: existing.as_ref().is_none_or(Table::is_ours),
            written: (access == Access::Write).then(|| Written::new(path)),
            ..SqliteConnection::new(database, name, lock)
        };
        let dialect =
            SqliteDialect { foreign: !connection.is_ours, tables: existing.into_iter().chain(errors).collect() };
        Ok(Box::new(SqlLoad::new(dialect, connection, facts, session.zone())))
    }
}

/// Nothing in SQLite names a table for good, but one that somebody else put in the place of ours shows.
fn identity(is_ours: bool) -> Identity {
    Identity { table: if is_ours { "ours" } else { "theirs" }.to_owned(), registry: String::new() }
}

fn columns(table: &Table) -> Vec<Column> {
    let column = |declared: &catalog::Declared| {
        let upper = declared.declaration.to_uppercase();
        let ty = match types::declared(&upper) {
            Type::Unknown if matches!(&*upper, "NUMERIC" | "DECIMAL") => Type::Numeric,
            ty => ty,
        };
        let collation = declared.collation.as_ref().map_or_default(|collation| format!(" COLLATE {collation}"));
        let native = Native {
            system: SYSTEM.to_owned(),
            declaration: declared.declaration.clone(),
            base: types::declaration(ty) + &collation,
            loose: declared.collation.is_some(),
            limits: Limits {
                machine_numbers: types::is_long_number(ty) && !upper.contains("BLOB"),
                ..Limits::default()
            },
            ..Native::default()
        };
        // SQLite would make up a number for a NULL in such a key.
        let is_row_id = table.row_id() == Some(&declared.name);
        Column { name: declared.name.clone(), ty, nullable: !declared.required && !is_row_id, native: Some(native) }
    };
    table.columns.iter().map(column).collect()
}

fn describe(database: &Database, table: &Table) -> Result<TargetTable> {
    Ok(TargetTable {
        documents: None,
        columns: columns(table),
        computed: table.columns.iter().filter(|column| column.computed).map(|column| column.name.clone()).collect(),
        sequenced: Vec::new(),
        indexes: table.indexes.clone(),
        checks: table.checks(),
        foreign_keys: catalog::foreign_keys(database, Some(&table.name))?,
    })
}

/// An entry in [`WRITTEN`].
struct Written(PathBuf);

impl Written {
    fn new(path: PathBuf) -> Self {
        WRITTEN.lock().iter_mut().for_each(|written| written.push(path.clone()));
        Self(path)
    }
}

impl Drop for Written {
    fn drop(&mut self) {
        WRITTEN.lock().iter_mut().for_each(|written| written.retain(|path| *path != self.0));
    }
}

pub struct SqliteConnection {
    pub database: Database,
    name: TableName,
    can_replace: bool,
    heeds_triggers: bool,
    is_ours: bool,
    written: Option<Written>,
    /// Declared last, so that it outlives the transaction.
    _lock: Option<FileLock>,
}

impl SqliteConnection {
    pub fn new(database: Database, name: TableName, lock: Option<FileLock>) -> Self {
        Self { database, name, can_replace: false, heeds_triggers: false, is_ours: true, written: None, _lock: lock }
    }
}

impl Connection for SqliteConnection {
    fn execute(&mut self, statements: &[String]) -> Result<Vec<u64>> {
        statements.iter().map(|sql| self.database.run(sql)).collect()
    }

    fn query(&mut self, select: &str, columns: &[Column]) -> Result<Vec<Vec<OwnedValue>>> {
        self.database.values(select, columns, &mut |_, _| Ok(()))
    }

    fn stream(&mut self, select: &str, columns: &[Column], sink: &mut Sink) -> Result<()> {
        self.database.stream(select, columns, &mut |_, _| Ok(()), sink)
    }

    fn copy(&mut self, table: &TableName, columns: &[Column], batches: &mut Batches, is_new: bool) -> Result<u64> {
        let dialect = SqliteDialect::default();
        // `OR FAIL` spares a journal for each statement, but would also override what the table's triggers say.
        let insert = if self.heeds_triggers && *table == self.name { "INSERT" } else { "INSERT OR FAIL" };
        let created = is_new.then(|| catalog::table(&self.database, &table.name)).transpose()?.flatten();
        let row_id = created.as_ref().and_then(Table::row_id);
        self.database.insert(
            &format!("{insert} INTO {} ({})", dialect.table(table), column_list(&dialect, columns)),
            columns,
            columns.iter().position(|column| Some(&*column.name) == row_id),
            batches,
        )
    }

    fn provide_for(&mut self, change: &Change) -> Result<()> {
        self.is_ours |= !matches!(change.table.build, Build::Alter(_));
        Ok(())
    }

    fn can_replace(&mut self) -> Result<bool> {
        Ok(self.can_replace)
    }

    fn commit(&mut self, state: &dyn Fn(Identity) -> Result<String>) -> Result<()> {
        let (name, state) = (string(&self.name.name), string(&state(identity(self.is_ours))?));
        self.database.run(&format!("INSERT OR REPLACE INTO {STATE_TABLE} VALUES ({name}, {state}); COMMIT"))?;
        self.written = None;
        // The rows are safe by now. This leaves them in the file itself, unless a reader is in the way.
        let _ = self.database.connection.busy_timeout(Duration::ZERO);
        let _ = self.database.run(&format!("{USE_LOG}; PRAGMA main.wal_checkpoint(TRUNCATE)"));
        Ok(())
    }
}
