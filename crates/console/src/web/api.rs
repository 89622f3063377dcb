//! The JSON API.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use highwater_core::job::{List, Settings};
use highwater_core::url;
use highwater_engine::{Action, TablePlan};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Shared, blocking};
use crate::board::{Board, Entry, Order};
use crate::{Console, Problem};

/// How many rejected rows an answer holds.
const MOST_ROWS: usize = 1000;

type Answer = Result<Json<Value>, Problem>;

fn describe(board: &Board, entry: &Entry, now: Timestamp) -> Value {
    json!({
        "table": entry.table.label,
        "mode": entry.table.settings.mode(),
        "status": board.health(entry, now),
        "last_value": entry.status.as_ref().and_then(|status| status.last_value.as_ref()),
        "last_success": entry.loaded(),
        "age_seconds": entry.age(now).map(|age| age.as_secs()),
        "waiting": entry.rejected(),
        "schedule": entry.schedule().to_string(),
        "next_run": entry.due,
        "failures": entry.failures,
        "running": entry.running,
        "last_run": board.last_run(entry),
        "error": board.error(entry),
    })
}

pub async fn tables(State(console): Shared) -> Json<Value> {
    let (board, now) = (console.board(), Timestamp::now());
    let tables: Vec<_> = board.entries.values().map(|entry| describe(&board, entry, now)).collect();
    Json(json!({ "tables": tables, "error": board.job_problem }))
}

pub async fn table(State(console): Shared, Path(name): Path<String>) -> Answer {
    let board = console.board();
    Ok(Json(describe(&board, board.entry(&name)?, Timestamp::now())))
}

pub async fn runs(State(console): Shared, Path(name): Path<String>) -> Answer {
    let board = console.board();
    Ok(Json(json!({ "runs": board.history.of(&board.entry(&name)?.table).rev().collect::<Vec<_>>() })))
}

pub async fn plan(State(console): Shared, Path(name): Path<String>) -> Result<Json<TablePlan>, Problem> {
    blocking(move || console.plan(&name)).await.map(Json)
}

pub async fn errors(State(console): Shared, Path(name): Path<String>) -> Answer {
    let (job, table) = console.table(&name)?;
    blocking(move || {
        console.ask(&job, |engine| {
            let rejected = engine.first_rejected(&table, MOST_ROWS);
            Ok(Json(rejected.map_err(|error| Problem::of(&engine, &error))?.json(&table)))
        })
    })
    .await
}

pub async fn order(
    State(console): Shared,
    Path((name, action)): Path<(String, Action)>,
) -> Result<(StatusCode, Json<Value>), Problem> {
    console.order(&name, Order { action, new_source: false })?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "table": name, "queued": action }))))
}

impl Console {
    /// SQL can hold a connection string, and a program's arguments a password.
    pub(super) fn plan(&self, name: &str) -> Result<TablePlan, Problem> {
        let (job, table) = self.table(name)?;
        let mut plan = self.ask(&job, |engine| Ok(engine.plan(&table)))?;
        let Settings { procedure, command, .. } = &table.settings;
        let programs = [List::of(procedure), command.as_deref().unwrap_or_default()];
        for sql in plan.source_sql.iter_mut().chain(&mut plan.target_sql) {
            for (program, name) in programs.iter().filter_map(|program| Some((program, program.first()?))) {
                *sql = sql.replace(&program.join(" "), name);
            }
            *sql = sql.lines().map(url::mask).collect::<Vec<_>>().join("\n");
        }
        Ok(plan)
    }
}
