//! How quickly the console answers with many tables and a full history.

use std::process::Command;
use std::time::Instant;

use highwater_testkit::browser::{Served, eventually};

use super::lab::Lab;
use super::race::{Lap, Outcome, race};

const TABLES: usize = 500;
const RUNS: usize = 100_000;
const LIMIT: Lap = Lap { seconds: 0.1, megabytes: 0.0 };

const PAGES: [(&str, &str); 7] = [
    ("page: all tables", "/"),
    ("page: a table's runs", "/tables/t1"),
    ("page: its plan", "/tables/t1/plan"),
    ("page: its settings", "/tables/t1/settings"),
    ("page: its rejected rows", "/tables/t1/rejected"),
    ("API: all tables", "/api/tables"),
    ("metrics", "/metrics"),
];

pub fn pages(lab: &Lab) -> Vec<Outcome> {
    let [source, target] = ["many", "ours"].map(|name| lab.empty_database(name));
    for table in 1..=TABLES {
        let create =
            format!("CREATE TABLE t{table} (id int PRIMARY KEY); INSERT INTO t{table} SELECT generate_series(1, 100)");
        lab.sql("many", &create);
    }
    let job = lab.folder.path().join("many.yaml");
    let tables = "{'*': {mode: merge, cursor: id, on_error: reject, checks: [{condition: id > 50}]}}";
    std::fs::write(&job, format!("source: {source:?}\ntarget: {target:?}\nschedule: 1 day\ntables: {tables}"))
        .expect("a job file");
    let serve = || {
        let mut command = Command::new(&lab.binary);
        command.arg("serve").arg(&job);
        let served = Served::start(command);
        served.until("/api/tables", |answer| {
            answer["tables"]
                .as_array()
                .is_some_and(|tables| tables.iter().filter(|table| table["status"] == "ok").count() == TABLES)
        });
        served
    };

    // One real run of each table, and copies of it on earlier hours.
    serve().stop();
    let copies = format!(
        "INSERT INTO _highwater_runs SELECT n || id, table_name, started - n * interval '1 hour', action, status, rows_read, \
         inserted + n, n, unchanged, n % 7, rejected, differences, seconds, remarks FROM _highwater_runs, generate_series(1, {}) n",
        RUNS / TABLES - 1
    );
    lab.sql("ours", &copies);
    assert_eq!(lab.ask("ours", "SELECT count(*)::text FROM _highwater_runs"), RUNS.to_string());
    let served = serve();
    let is_whole = |runs: &Vec<_>| runs.len() == RUNS / TABLES;
    eventually("the history", || {
        served.get("/api/tables/t1/runs").json()["runs"].as_array().filter(|runs| is_whole(runs)).map(drop)
    });

    let outcome = |(work, path): (&'static str, &str)| {
        let [ours] = race(lab.turns * 5, || {
            let started = Instant::now();
            assert_eq!(served.get(path).status, 200, "{path}");
            [Lap { seconds: started.elapsed().as_secs_f64(), megabytes: served.peak_megabytes() }]
        });
        Outcome { work, ours, peer: "the limit", theirs: LIMIT, goal: 1.0 }
    };
    PAGES.map(outcome).into()
}
