//! Delta tables and Parquet files in a bucket of a MinIO on this machine.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use highwater_testkit::ends::kind;
use highwater_testkit::free_port;
use highwater_testkit::servers::MinioServer;
use serde_json::json;
use support::{Ran, Trial, sorted};

const FORMATS: [&str; 2] = ["delta", "parquet"];
const COLUMNS: [&str; 2] = ["id", "note"];

fn trial(format: &str) -> Trial {
    let mut trial = Trial::new(kind("sqlite"), kind(&format!("{format}-s3")));
    trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, note TEXT);\nINSERT INTO t VALUES (1, 'a'), (2, 'b')");
    trial.table("{mode: merge}");
    trial
}

/// Runs a job for `target` with only these variables.
fn run_with(trial: &Trial, target: &str, variables: &[(&str, &str)]) -> Ran {
    trial.job(&json!({ "target": target, "retries": 0, "tables": { "t": {} } }));
    trial.command("run --json").env_clear().envs(variables.iter().copied()).output().unwrap().into()
}

#[test]
fn tables_are_written_and_read_back_with_their_error_rows() {
    for format in FORMATS {
        let mut trial = trial(format);
        let settings =
            json!({ "from": "t", "mode": "merge", "on_error": "reject", "checks": [{ "not_null": ["note"] }] });
        trial.job(&json!({ "tables": { "a b+é%": settings } }));
        trial.source.sql("INSERT INTO t VALUES (3, NULL)");
        for round in 0..11 {
            trial.source.sql(&format!("UPDATE t SET note = 'round {round}' WHERE id = 1"));
            trial.run("run");
        }
        assert_eq!(trial.rows("a b+é%", &COLUMNS), ["1|round 10", "2|b"]);
        assert_eq!(trial.rows("e$_a b+é%", &COLUMNS), ["3|NULL"]);
        trial.run(&format!("sync {} {}", trial.target.url(), trial.source.url()));
        assert_eq!(sorted(trial.source.rows("a b+é%", &COLUMNS)), ["1|round 10", "2|b"]);
    }
}

#[test]
fn a_second_run_is_busy_and_one_from_elsewhere_is_never_overwritten() {
    for (format, is_first_load) in FORMATS.into_iter().flat_map(|format| [(format, true), (format, false)]) {
        let mut trial = trial(format);
        if !is_first_load {
            trial.run("run");
        }
        let paused = trial.pause_at("written");
        assert_eq!(trial.attempt("run").json["tables"][0]["status"], "busy");
        trial.source.sql("INSERT INTO t VALUES (3, 'theirs')");
        // With a temporary folder of its own, it sees no lock.
        Ran::from(trial.command("run --json").env("TMPDIR", trial.folder.path()).output().unwrap()).succeeded();
        trial.source.sql("DELETE FROM t WHERE id = 3");
        paused.resume().succeeded();
        assert_eq!(trial.rows("t", &COLUMNS), ["1|a", "2|b", "3|theirs"], "{format}");
    }
}

#[test]
fn a_run_from_elsewhere_does_not_discard_error_rows() {
    for format in FORMATS {
        let mut trial = trial(format);
        trial.table("{mode: merge, on_error: reject, checks: [{not_null: [note]}]}");
        trial.run("run");
        trial.source.sql("INSERT INTO t VALUES (3, NULL)");
        let paused = trial.pause_at("errors written");
        let mut elsewhere = trial.command("run --json");
        elsewhere.env("TMPDIR", trial.folder.path()).env("HIGHWATER_FAILPOINT", "errors written=die");
        assert_eq!(Ran::from(elsewhere.output().unwrap()).code, None);
        paused.resume().succeeded();
        assert_eq!(trial.rows("e$_t", &COLUMNS), ["3|NULL"], "{format}");
    }
}

#[test]
fn a_large_file_goes_up_in_parts_on_the_same_condition() {
    let mut trial = trial("parquet");
    trial.source.sql(
        "WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 30) \
         INSERT INTO t SELECT i, hex(randomblob(500000)) FROM n",
    );
    trial.table("{mode: merge, cursor: id}");
    let paused = trial.pause_at("written");
    trial.source.sql("INSERT INTO t VALUES (99, 'theirs')");
    Ran::from(trial.command("run --json").env("TMPDIR", trial.folder.path()).output().unwrap()).succeeded();
    let expected = sorted(trial.source.rows("t", &COLUMNS));
    trial.source.sql("DELETE FROM t WHERE id = 99");
    paused.resume().succeeded();
    assert!(trial.rows("t", &COLUMNS) == expected);
}

#[test]
fn a_dead_run_holds_no_lock() {
    for format in FORMATS {
        let mut trial = trial(format);
        assert_eq!(trial.fail_at("written=die").code, None);
        assert_eq!(trial.run("run")["inserted"], 2);
        assert_eq!(trial.rows("t", &COLUMNS), ["1|a", "2|b"]);
    }
}

#[test]
fn keys_come_from_the_environment_and_no_failure_shows_them() {
    let mut trial = trial("delta");
    let (url, endpoint) = (trial.target.url(), format!("http://{}", MinioServer::shared().address));
    let bare = url.split('?').next().unwrap();
    let keys = |endpoint, secret| {
        [("AWS_ENDPOINT_URL", endpoint), ("AWS_ACCESS_KEY_ID", MinioServer::KEY), ("AWS_SECRET_ACCESS_KEY", secret)]
    };
    let closed = format!("http://127.0.0.1:{}", free_port());
    for (target, variables, words) in [
        (bare, keys(&*endpoint, "a-wrong-secret"), "SignatureDoesNotMatch"),
        ("delta:s3://no-such-bucket", keys(&endpoint, MinioServer::SECRET), "NoSuchBucket"),
        (bare, keys(&closed, MinioServer::SECRET), "cannot connect"),
    ] {
        let ran = run_with(&trial, target, &variables);
        ran.failed_saying(words);
        assert!(!ran.said.contains(variables[2].1) && !ran.said.contains("X-Amz"), "{}", ran.said);
    }
    run_with(&trial, bare, &keys(&endpoint, MinioServer::SECRET)).succeeded();
    assert_eq!(trial.rows("t", &COLUMNS), ["1|a", "2|b"]);
}
