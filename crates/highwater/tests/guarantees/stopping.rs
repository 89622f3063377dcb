//! Signals and `timeout` cancel the server's query and roll back.

use std::process::{Command, Stdio};

use highwater_testkit::succeed;

use crate::support::{Ran, Trial};
use crate::{between, eventually};

const SLEEPING: &str = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";

fn loaded() -> Trial {
    let mut trial = between("postgres", "postgres");
    trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY);\nINSERT INTO t VALUES (1)");
    trial.table("{mode: full}");
    trial.run("run");
    trial.source.sql("INSERT INTO t VALUES (2)");
    trial
}

#[test]
fn a_signal_stops_a_query_on_either_end() {
    for (signal, in_source) in [("INT", true), ("TERM", false)] {
        let mut trial = loaded();
        trial.table(if in_source {
            "{mode: full, where: pg_sleep(600) IS NOT NULL}"
        } else {
            "{mode: full, after: SELECT pg_sleep(600)}"
        });
        let run = trial.command("run --json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let end = if in_source { &mut trial.source } else { &mut trial.target };
        eventually("the query runs", || !end.sql(SLEEPING).is_empty());
        succeed(Command::new("sh").args(["-c", &format!("kill -s {signal} {}", run.id())]));
        Ran::from(run.wait_with_output().unwrap()).failed_saying("interrupted");
        eventually("the query is cancelled", || end.sql(SLEEPING).is_empty());
        assert_eq!(trial.rows("t", &["id"]), ["1"]);
    }
}

#[test]
fn a_run_that_is_killed_in_mid_statement_holds_no_lock() {
    let mut trial = loaded();
    trial.table("{mode: full, after: SELECT pg_sleep(600)}");
    let mut run = trial.command("run").spawn().unwrap();
    eventually("the query runs", || !trial.target.sql(SLEEPING).is_empty());
    run.kill().and_then(|()| run.wait()).unwrap();
    trial.table("{mode: full}");
    trial.run("run");
    assert_eq!(trial.rows("t", &["id"]), ["1", "2"]);
}

#[test]
fn a_timeout_stops_a_query_in_postgres() {
    let mut trial = loaded();
    trial.table("{mode: full, where: pg_sleep(600) IS NOT NULL, timeout: 1 second}");
    trial.attempt("run").failed_saying("timeout");
    eventually("the query is cancelled", || trial.source.sql(SLEEPING).is_empty());
    assert_eq!(trial.rows("t", &["id"]), ["1"]);
}

#[test]
fn a_timeout_stops_a_query_in_sqlite() {
    let mut trial = between("sqlite", "sqlite");
    trial.source.sql("CREATE TABLE t (id INTEGER)");
    trial.table("{query: 'WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS i FROM n', timeout: 1 second}");
    trial.attempt("run").failed_saying("timeout");
}
