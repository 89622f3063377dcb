//! Runs the worked jobs in `examples/` as their guides say to, and checks that each guide shows its job.

#![allow(clippy::unwrap_used, clippy::panic, reason = "that is how a test fails")]

mod support;

use std::path::Path;

use highwater_testkit::ends::kind;
use support::Trial;

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

/// Loads, changes the source, and loads again a day later.
fn worked(name: &str, target: &str) -> Trial {
    let (job, trial) = (read(&format!("examples/{name}/highwater.yaml")), Trial::new(kind("sqlite"), kind(target)));
    assert!(read(&format!("docs/guides/{name}.md")).contains(&job), "the guide should show the job as it is");
    std::fs::write(trial.folder.path().join("highwater.yaml"), job).unwrap();
    let source = rusqlite::Connection::open(trial.folder.path().join("source.db")).unwrap();
    for (script, now) in [("setup", "2024-03-14 15:30:00"), ("change", "2024-03-15 15:30:00")] {
        source.execute_batch(&read(&format!("examples/{name}/{script}.sql"))).unwrap();
        trial.run(&format!("run --now {now}"));
    }
    trial
}

#[test]
fn vision() {
    let mut trial = worked("vision", "sqlite");
    assert_eq!(trial.rows("visits", &["id", "page"]), ["1|/", "2|/shop", "3|/cart"]);
    assert_eq!(trial.rows("sales", &["id", "amount"]), ["1|10", "2|25", "4|40"]);
    assert_eq!(trial.rows("tickets", &["id", "state"]), ["1|closed"]);
}

#[test]
fn qlik() {
    let mut trial = worked("qlik", "parquet");
    assert_eq!(trial.rows("orders", &["id", "amount"]), ["1|15", "3|30"]);
    assert_eq!(trial.rows("regions", &["name"]), ["North"], "it is not stale yet");
}

#[test]
fn loome() {
    let mut trial = worked("loome", "sqlite");
    assert_eq!(trial.rows("fact_sales", &["id", "amount"]), ["1|10", "2|25", "4|40"]);
    assert_eq!(trial.rows("recent_sales", &["id", "amount"]), ["2|25", "4|40"]);
    assert_eq!(
        trial
            .target
            .sql("SELECT count(*) FROM sqlite_schema WHERE tbl_name = 'fact_sales' AND sql LIKE '%INDEX%sold_on%'"),
        ["1"]
    );
}

#[test]
fn odi() {
    let mut trial = worked("odi", "sqlite");
    assert_eq!(trial.rows("customers", &["id", "email"]), ["1|ana@example.org", "2|ben@example.com"]);
    assert_eq!(trial.rows("e$_customers", &["id", "err_check"]), ["3|not_null(email)"]);
}

#[test]
fn data_cube() {
    assert_eq!(
        worked("data-cube", "sqlite").rows("products", &["id", "name", "category"]),
        ["1|Desk lamp|Lighting", "3|Bulb|Lighting"]
    );
}

#[test]
fn scheduled() {
    let mut trial = worked("scheduled", "sqlite");
    assert_eq!(trial.rows("orders", &["id"]), ["1", "2"]);
    trial.run("status --max-age 15m --now 2024-03-15 15:40:00");
    trial.attempt("status --max-age 15m --now 2024-03-15 15:50:00").failed_saying("not loaded in the last");
    trial.source.sql("DROP TABLE orders");
    trial.attempt("run").failed_saying("orders");
    assert!(std::fs::read_to_string(trial.folder.path().join("alerts.jsonl")).unwrap().contains("\"failed\""));
}
