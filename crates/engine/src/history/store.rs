//! The history's table. It is written by an ordinary merge from a source in memory, so any target can hold it.

use highwater_core::data::{Column, OwnedValue, Sink, Type, Value, send};
use highwater_core::filter::Filter;
use highwater_core::job::{CheckSetting, Job, List, Mode, Settings, TableJob};
use highwater_core::name::fingerprint;
use highwater_core::plan::Request;
use highwater_core::report::{Counts, TableReport};
use highwater_core::source::{Clock, Listed, Origin, Part, Place, Reader, Selection, Source, SourceTable};
use highwater_core::target::{Access, Shelf};
use highwater_core::variable::Variables;
use highwater_core::watermark::Transaction;
use highwater_core::{Result, Session};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{History, Key, Run};
use crate::Engine;

const TABLE: &str = "_highwater_runs";
/// Also clears out the tables that no job has any more.
const OLDEST: SignedDuration = SignedDuration::from_hours(365 * 24);

const COLUMNS: [(&str, Type); 15] = [
    ("id", Type::Text(Some(40))),
    ("table_name", Type::TEXT),
    ("started", Type::INSTANT),
    ("action", Type::TEXT),
    ("status", Type::TEXT),
    ("rows_read", Type::Int64),
    ("inserted", Type::Int64),
    ("updated", Type::Int64),
    ("unchanged", Type::Int64),
    ("deleted", Type::Int64),
    ("rejected", Type::Int64),
    ("differences", Type::Int64),
    ("seconds", Type::Float64),
    ("remarks", Type::TEXT),
    ("_delete", Type::Bool),
];

impl Engine<'_> {
    fn history_table(&self) -> Vec<TableJob> {
        let key = || Some(List::from(vec!["id".to_owned()]));
        // With a check, a merge looks its few rows up, where it would otherwise compare the whole table.
        let checks = Some(vec![CheckSetting { not_null: key(), ..CheckSetting::default() }]);
        let settings =
            Settings { mode: Some(Mode::Merge), key: key(), checks, retries: Some(0), ..Settings::default() };
        Job { entries: vec![(TABLE.to_owned(), settings)], ..self.job.clone() }.tables(&[], self.target.has_schemas())
    }

    pub fn read_history(&self) -> Result<History> {
        let (mut history, oldest) = (History::default(), Timestamp::now() - OLDEST);
        let session = Session { stop: self.stop.clone(), timezone: Some(TimeZone::UTC), ..Session::default() };
        for table in self.history_table() {
            let mut load = self.target.open(&table.target, Access::Inspect, &session)?;
            let Some(stored) = load.facts().table.as_ref().map(|table| &table.columns) else { continue };
            let columns: Vec<_> = COLUMNS.iter().filter_map(|(name, _)| Column::find(stored, name).cloned()).collect();
            load.read(Shelf::Rows, &columns, &Filter::default(), &mut |batch| {
                for (name, run) in batch.into_rows()?.to_values(&columns).into_iter().filter_map(from_row) {
                    if run.started < oldest {
                        history.unsaved.insert((name, run.started.as_microsecond()), None);
                    } else {
                        history.keep(name, run);
                    }
                }
                Ok(())
            })?;
        }
        Ok(history)
    }

    /// Writes what is unsaved in `history`.
    pub fn save_history(&self, history: &History) -> TableReport {
        let job = &Job { timezone: Some(TimeZone::UTC), ..self.job.clone() };
        let engine =
            Engine { job, source: history, request: Request::default(), now: None, observer: &|_| {}, ..self.clone() };
        engine.run(&self.history_table()).pop().unwrap_or_default()
    }
}

fn to_row(((name, started), run): (&Key, &Option<Run>)) -> Vec<OwnedValue> {
    fn word(choice: impl Serialize) -> OwnedValue {
        Value::text(serde_json::json!(choice).as_str().unwrap_or_default().to_owned())
    }
    let Run { action, status, counts, differences, seconds, remarks, .. } = run.clone().unwrap_or_default();
    let Counts { read, inserted, updated, unchanged, deleted, rejected } = counts;
    let id = Value::text(format!("{started}-{}", fingerprint(name)));
    [id, Value::text(name.clone()), Value::Instant(*started), word(action), word(status)]
        .into_iter()
        .chain(
            [read, inserted, updated, unchanged, deleted, rejected, differences].map(|count| Value::Int(count as i64)),
        )
        .chain([Value::Float(seconds), Value::text(remarks.replace('\0', "")), Value::Bool(run.is_none())])
        .collect()
}

/// A row that somebody has spoilt is left out.
fn from_row(row: Vec<OwnedValue>) -> Option<(String, Run)> {
    fn choice<T: DeserializeOwned>(word: &Value) -> Option<T> {
        serde_json::from_value(word.to_string().into()).ok()
    }
    let typed = row.into_iter().zip(COLUMNS).map(|(value, (_, ty))| value.cast(ty, &TimeZone::UTC));
    let row: Vec<_> = typed.collect::<Option<_>>()?;
    let [_, name, Value::Instant(started), action, status, counts @ .., Value::Float(seconds), remarks] = &row[..]
    else {
        return None;
    };
    let count = |value: &Value| if let Value::Int(count) = value { *count as u64 } else { 0 };
    let [read, inserted, updated, unchanged, deleted, rejected, differences] =
        <&[_; 7]>::try_from(counts).ok()?.each_ref().map(count);
    let run = Run {
        started: Timestamp::from_microsecond(*started).ok()?,
        action: choice(action)?,
        status: choice(status)?,
        counts: Counts { read, inserted, updated, unchanged, deleted, rejected },
        differences,
        seconds: *seconds,
        remarks: if remarks.is_null() { String::new() } else { remarks.to_string() },
    };
    Some((name.to_string(), run))
}

/// Reads what is unsaved. With no cursor, a plan selects every row.
struct Unsaved<'a>(&'a History, Clock);

impl Source for History {
    fn open(&self, session: &Session) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(Unsaved(self, Clock::local(session))))
    }
}

impl Reader for Unsaved<'_> {
    fn clock(&self) -> &Clock {
        &self.1
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        Ok(Vec::new())
    }

    fn describe(&mut self, _origin: &Origin, _variables: &Variables) -> Result<SourceTable> {
        let columns = COLUMNS.map(|(name, ty)| Column { nullable: false, ..Column::new(name, ty) }).into();
        Ok(SourceTable { place: Place::named("Highwater's runs"), columns, ..SourceTable::default() })
    }

    fn highest(&mut self, _selection: &Selection) -> Result<Option<Vec<OwnedValue>>> {
        Ok(None)
    }

    fn open_transactions(&mut self, _by_clock: bool) -> Result<Vec<Transaction>> {
        Ok(Vec::new())
    }

    fn split(&mut self, selection: &Selection, _readers: usize) -> Result<Vec<Part>> {
        Ok(vec![selection.whole()])
    }

    fn read(&mut self, part: &Part, sink: &mut Sink) -> Result<()> {
        let columns = &part.selection.columns;
        let places: Vec<_> =
            columns.iter().filter_map(|column| COLUMNS.iter().position(|(name, _)| *name == column.name)).collect();
        let selected = |row: Vec<OwnedValue>| places.iter().map(|&place| row[place].clone()).collect();
        send(columns, self.0.unsaved.iter().map(to_row).map(selected), sink)
    }

    fn explain(&self, selection: &Selection) -> Result<String> {
        Ok(selection.in_words())
    }
}
