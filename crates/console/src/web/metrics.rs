//! `/metrics`, in Prometheus's text format.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use jiff::Timestamp;

use super::Shared;
use crate::board::{Board, Entry};

/// A table's samples of one metric: the labels besides `table`, and the value.
type Samples = Vec<(String, f64)>;
type Measure = fn(&Entry, Timestamp) -> Samples;

/// Each one's name, type and help.
const METRICS: [(&str, &str, &str, Measure); 8] = [
    ("freshness_seconds", "gauge", "Time since the last successful load started.", |entry, now| {
        let never = entry.status.as_ref().map(|_| f64::INFINITY);
        one(entry.age(now).map(|age| age.as_secs_f64()).or(never))
    }),
    ("last_success_timestamp_seconds", "gauge", "When the last successful load started.", |entry, _| {
        one(entry.loaded().map(|loaded| loaded.as_duration().as_secs_f64()))
    }),
    ("last_duration_seconds", "gauge", "How long the last successful load took.", |entry, _| {
        one(entry.status.as_ref().and_then(|status| status.seconds))
    }),
    ("waiting_error_rows", "gauge", "Rows in the error table.", |entry, _| {
        one(entry.status.as_ref().map(|status| status.waiting as f64))
    }),
    ("running", "gauge", "Whether a run is under way.", |entry, _| one(Some(entry.running.is_some().into()))),
    ("consecutive_failures", "gauge", "Loads that failed in a row.", |entry, _| one(Some(entry.failures.into()))),
    ("runs_total", "counter", "Loads by this process.", |entry, _| {
        by("status", ["ok", "skipped", "busy", "failed"].into_iter().zip(entry.runs))
    }),
    ("rows_total", "counter", "Rows in this process's loads.", |entry, _| by("kind", entry.rows.named())),
];

fn one(value: Option<f64>) -> Samples {
    value.map(|value| (String::new(), value)).into_iter().collect()
}

fn by(label: &str, counts: impl IntoIterator<Item = (&'static str, u64)>) -> Samples {
    counts.into_iter().map(|(name, count)| (format!(",{label}=\"{name}\""), count as f64)).collect()
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP highwater_{name} {help}\n# TYPE highwater_{name} {kind}\n")
}

fn render(board: &Board, now: Timestamp) -> String {
    let mut text = heading("job_ok", "gauge", "Whether the job file is in force, and its tables could be listed.");
    text += &format!("highwater_job_ok {}\n", u8::from(board.job_problem.is_none()));
    for (name, kind, help, measure) in METRICS {
        text += &heading(name, kind, help);
        for (table, entry) in &board.entries {
            let table = table.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            for (labels, value) in measure(entry, now) {
                let value = if value.is_finite() { value.to_string() } else { "+Inf".to_owned() };
                text += &format!("highwater_{name}{{table=\"{table}\"{labels}}} {value}\n");
            }
        }
    }
    text
}

pub async fn show(State(console): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], render(&console.board(), Timestamp::now()))
}
