//! Looking without loading: `status`, `errors`, and what a source has.

use std::collections::BTreeMap;

use highwater_core::change::errors;
use highwater_core::data::{Column, OwnedValue, Sink, Value};
use highwater_core::job::TableJob;
use highwater_core::plan::{Context, Standing};
use highwater_core::report::Counts;
use highwater_core::source::{Reader, SourceTable};
use highwater_core::state::LastRun;
use highwater_core::target::{Access, Load, Shelf};
use highwater_core::{Error, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::Engine;
use crate::survey::Ends;

#[derive(Clone, Debug, Default, Serialize)]
pub struct TableStatus {
    pub table: String,
    pub last_value: Option<String>,
    /// When the last successful run started.
    pub last_run: Option<Timestamp>,
    pub age_seconds: Option<i64>,
    pub seconds: Option<f64>,
    #[serde(flatten)]
    pub counts: Counts,
    /// Rows in the error table.
    pub waiting: u64,
    /// Open transactions that keep the resume point from advancing.
    pub held_by: Vec<String>,
    pub error: Option<String>,
    /// The successful loads that the state remembers, oldest first.
    #[serde(skip)]
    pub recent: Vec<LastRun>,
}

impl TableStatus {
    pub fn unknown(table: &TableJob, error: String) -> Self {
        Self { table: table.label.clone(), error: Some(error), ..Self::default() }
    }
}

/// How many rows wait in an error table, and some of them.
#[derive(Debug, Default)]
pub struct Rejected {
    pub columns: Vec<Column>,
    pub by_check: BTreeMap<String, u64>,
    pub rows: Vec<Vec<OwnedValue>>,
}

impl Rejected {
    pub fn total(&self) -> u64 {
        self.by_check.values().sum()
    }

    pub fn json(&self, table: &TableJob) -> serde_json::Value {
        let field = |value: &OwnedValue| match value {
            Value::Null => json!(null),
            Value::Bool(value) => json!(value),
            Value::Int(value) => json!(value),
            other => json!(other.to_string()),
        };
        let object = |row: &Vec<OwnedValue>| {
            Column::names(&self.columns).into_iter().zip(row.iter().map(field)).collect::<serde_json::Map<_, _>>()
        };
        let rows: Vec<_> = self.rows.iter().map(object).collect();
        json!({ "table": table.label, "waiting": self.total(), "checks": self.by_check, "rows": rows })
    }
}

impl Engine<'_> {
    /// A connection to the source, for questions that are no part of a load.
    pub fn reader(&self) -> Result<Box<dyn Reader + '_>> {
        self.source.open(&self.session(&self.stop.within(self.job.timeout)))
    }

    /// An error's text, with no secret in it.
    pub fn message(&self, error: &Error) -> String {
        self.job.source.scrub(&self.job.target.scrub(&error.to_string()))
    }

    /// What the table's rows are like in the source, before any column is excluded or renamed.
    pub fn describe(&self, table: &TableJob) -> Result<SourceTable> {
        let Ends { mut reader, load, clock, .. } =
            self.open(table, Access::Inspect, &self.stop.within(self.job.timeout))?;
        let (target, storage, standing) = (load.facts(), load.storage(), &Standing::default());
        let context = Context { job: table, request: &self.request, clock: &clock, target, storage, standing };
        Ok(reader.follow(&table.origin, &context.early_variables(), &context.reading(self.job, true))?.0)
    }

    fn inspect(&self, table: &TableJob) -> Result<(Box<dyn Load + '_>, Standing)> {
        let load =
            self.target.open(&table.target, Access::Inspect, &self.session(&self.stop.within(self.job.timeout)))?;
        let standing = Standing::recall(table, load.facts())?;
        Ok((load, standing))
    }

    /// Asks only the target.
    pub fn status(&self, table: &TableJob) -> TableStatus {
        let status = || {
            let (mut load, Standing { stream, scope, .. }) = self.inspect(table)?;
            let real = Timestamp::now().to_zoned_datetime(self.session(&self.stop).zone());
            let now = self.stand_in_time(&real)?.unwrap_or(real).timestamp();
            let stream = stream.unwrap_or_default();
            let run = stream.last_run.as_ref();
            Ok(TableStatus {
                last_value: stream.watermark.latest().value.as_ref().map(ToString::to_string),
                last_run: run.map(|run| run.started),
                age_seconds: run.map(|run| now.duration_since(run.started).as_secs()),
                seconds: run.map(|run| run.seconds),
                counts: run.map_or_default(|run| run.counts),
                waiting: if load.facts().errors.is_some() { load.count(Shelf::Errors, &scope, None)? } else { 0 },
                held_by: stream.watermark.open().iter().map(|held| held.transaction.description.clone()).collect(),
                recent: stream.earlier_runs.iter().chain(run).cloned().collect(),
                ..TableStatus::default()
            })
        };
        let status = status().unwrap_or_else(|error| TableStatus::unknown(table, self.message(&error)));
        TableStatus { table: table.label.clone(), ..status }
    }

    /// Counts the error table's rows, and keeps those that `wanted` picks by their check and their number within it.
    pub fn rejected(&self, table: &TableJob, wanted: &mut dyn FnMut(&str, u64) -> bool) -> Result<Rejected> {
        let mut rejected = Rejected::default();
        self.errors(table, &mut |columns, rows| {
            rejected.columns = columns.to_vec();
            let place = columns.iter().position(|column| column.name == errors::CHECK);
            for row in rows.to_values(columns) {
                let check = place.map_or_default(|place| row[place].to_string());
                if wanted(&check, rejected.by_check.get(&check).copied().unwrap_or(0)) {
                    rejected.rows.push(row);
                }
                *rejected.by_check.entry(check).or_default() += 1;
            }
            Ok(())
        })?;
        Ok(rejected)
    }

    pub fn first_rejected(&self, table: &TableJob, most: usize) -> Result<Rejected> {
        let mut room = 0..most;
        self.rejected(table, &mut |_, _| room.next().is_some())
    }

    /// Sends the rows of the table's error table, each batch with its columns.
    pub fn errors(
        &self,
        table: &TableJob,
        visit: &mut dyn FnMut(&[Column], highwater_core::data::Rows) -> Result<()>,
    ) -> Result<()> {
        let (mut load, standing) = self.inspect(table)?;
        let Some(columns) = load.facts().errors.clone() else { return Ok(()) };
        let sink: &mut Sink = &mut |batch| visit(&columns, batch.into_rows()?);
        load.read(Shelf::Errors, &columns, &standing.scope, sink)
    }
}
