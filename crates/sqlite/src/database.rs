//! A connection that can be stopped, knows how times and long numbers compare, and moves rows in batches.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::time::Duration;

use highwater_core::data::number::Digits;
use highwater_core::data::{BatchBuilder, Column, OwnedValue, Sink, Type, Value, collect};
use highwater_core::{Error, Result, Session, Stop};
use jiff::tz::TimeZone;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row};

use crate::{SYSTEM, types};

/// Collations. The first compares times in the job's zone, the second in UTC.
pub const AS_TIME: &str = "highwater_time";
pub const AS_INSTANT: &str = "highwater_instant";
pub const AS_NUMBER: &str = "highwater_number";
/// A function of a value, its type and another type, that converts as a load would.
pub const CONVERT: &str = "highwater_convert";

pub const BUSY_PATIENCE: Duration = Duration::from_secs(10);

pub struct Database {
    pub connection: Connection,
    pub zone: TimeZone,
    pub stop: Stop,
    path: PathBuf,
}

/// What to do with a stored value that is not of its column's type.
pub type OnMisfit<'a> = dyn FnMut(&Column, String) -> Result<()> + 'a;

impl Database {
    /// The empty path gives a temporary database.
    pub fn open(path: &Path, flags: OpenFlags, session: &Session) -> Result<Self> {
        let (zone, stop) = (session.zone(), session.stop.clone());
        let open = || {
            let mut connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
            connection.busy_timeout(BUSY_PATIENCE)?;
            let (stop, zone) = (stop.clone(), zone.clone());
            connection.progress_handler(50_000, Some(move || stop.check().is_err()))?;
            connection.create_collation(AS_INSTANT, |a, b| compare_times(a, b, &TimeZone::UTC))?;
            connection.create_collation(AS_TIME, move |a, b| compare_times(a, b, &zone))?;
            connection.create_collation(AS_NUMBER, |a, b| by_meaning(a, b, Digits::parse))?;
            connection.create_scalar_function(CONVERT, 3, FunctionFlags::SQLITE_DETERMINISTIC, convert)?;
            Ok(connection)
        };
        let connection = open().map_err(|error| fault(error, path, &stop))?;
        Ok(Self { connection, zone, stop, path: path.to_owned() })
    }

    #[inline]
    pub fn checked<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        outcome.map_err(|error| fault(error, &self.path, &self.stop))
    }

    /// Runs one statement or several, and returns how many rows they changed themselves, not through triggers.
    pub fn run(&self, sql: &str) -> Result<u64> {
        self.stop.check()?;
        let run = || {
            let (mut statements, mut changed) = (rusqlite::Batch::new(&self.connection, sql), 0);
            while let Some(mut statement) = statements.next()? {
                let before = self.connection.total_changes();
                let mut rows = statement.raw_query();
                while rows.next()?.is_some() {}
                changed += if self.connection.total_changes() == before { 0 } else { self.connection.changes() };
            }
            Ok(changed)
        };
        self.checked(run())
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        parameters: &[&str],
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = || self.connection.prepare(sql)?.query_map(rusqlite::params_from_iter(parameters), read)?.collect();
        self.checked(rows())
    }

    /// Where `on_misfit` lets a value pass, it is read as NULL and its row is marked as flawed.
    pub fn stream(&self, select: &str, columns: &[Column], on_misfit: &mut OnMisfit, sink: &mut Sink) -> Result<()> {
        let mut statement = self.checked(self.connection.prepare(select))?;
        let (mut rows, mut batch) = (statement.raw_query(), BatchBuilder::new(columns));
        while let Some(row) = self.checked(rows.next())? {
            for (place, column) in columns.iter().enumerate() {
                let stored = self.checked(row.get_ref(place))?;
                let value = types::decode(stored, column.ty, &self.zone);
                if value.is_none() {
                    on_misfit(column, shown(stored))?;
                    batch.flaw(format!("fits({})", column.name), format!("{} is no {}", shown(stored), column.ty));
                }
                batch.push(place, &value.unwrap_or(Value::Null));
            }
            batch.end_row(0, sink)?;
        }
        batch.finish(sink)
    }

    pub fn values(&self, select: &str, columns: &[Column], on_misfit: &mut OnMisfit) -> Result<Vec<Vec<OwnedValue>>> {
        collect(columns, |sink| self.stream(select, columns, on_misfit, sink))
    }
}

fn shown(stored: ValueRef) -> String {
    match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(int) => Value::Int(int),
        ValueRef::Real(float) => Value::Float(float),
        ValueRef::Text(bytes) => Value::Text(String::from_utf8_lossy(bytes)),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
    }
    .shown()
}

fn fault(error: rusqlite::Error, path: &Path, stop: &Stop) -> Error {
    let code = error.sqlite_error_code();
    let message = match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    };
    match (code, stop.check()) {
        (Some(ErrorCode::OperationInterrupted), Err(stopped)) => stopped,
        (Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt), _) => {
            Error::Damaged { place: path.display().to_string(), format: SYSTEM, problem: message }
        }
        _ => Error::Database { system: SYSTEM, message, passing: code == Some(ErrorCode::DatabaseBusy) },
    }
}

/// Text with no meaning sorts after all that has one, so that a lower bound never hides it.
fn by_meaning<T: Ord>(a: &str, b: &str, meaning: impl Fn(&str) -> Option<T>) -> Ordering {
    meaning(a).ok_or(a).cmp(&meaning(b).ok_or(b))
}

fn compare_times(a: &str, b: &str, zone: &TimeZone) -> Ordering {
    by_meaning(a, b, |text| {
        if let Value::Timestamp(micros) = Value::text(text).cast(Type::TIMESTAMP, zone)? { Some(micros) } else { None }
    })
}

fn convert(call: &mut rusqlite::functions::Context) -> rusqlite::Result<rusqlite::types::Value> {
    let ty = |place| call.get::<String>(place).ok().and_then(|name| name.parse::<Type>().ok());
    let stored = call.get_raw(0);
    let converted =
        ty(1).zip(ty(2)).and_then(|(from, to)| types::decode(stored, from, &TimeZone::UTC)?.cast(to, &TimeZone::UTC));
    let mut buffer = String::new();
    Ok(converted.as_ref().map_or(stored, |value| types::encode(value, &mut buffer)).try_into()?)
}
