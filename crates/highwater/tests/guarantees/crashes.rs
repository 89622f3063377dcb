//! All or nothing: whatever cuts a run short, the target is in its old state or its new one, and the next run ends right.

use std::process::Command;

use highwater_testkit::ends::{self, PostgresEnd};
use highwater_testkit::servers::PostgresServer;
use highwater_testkit::succeed;
use serde_json::json;

use crate::support::{Ran, Trial, sorted};
use crate::{between, eventually};

/// In the order in which a run passes them. Only file targets have the last three before the commit.
const FAILPOINTS: [&str; 10] = [
    "probed",
    "listed",
    "prepared",
    "staged",
    "merged",
    "applied",
    "written",
    "errors written",
    "table published",
    "committed",
];
const RECYCLING: &str =
    "{mode: merge, cursor: version, deletes: missing, on_error: recycle, checks: [{condition: n >= 0}]}";
const TABLE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, version INTEGER)";

/// Replaces one row, changes another, mends the broken one and breaks a new one.
fn change(trial: &mut Trial, round: i64) {
    let (base, before) = (round * 10, round * 10 - 10);
    trial.source.sql(&format!(
        "DELETE FROM t WHERE id = {before} + 1;
         UPDATE t SET n = {round}, version = {round} WHERE id IN (0, {before} + 2);
         INSERT INTO t VALUES ({base} + 1, 1, {round}), ({base} + 2, -1, {round})"
    ));
}

fn die_at_each_step(settings: &str) {
    for kind in ends::kinds("any") {
        let mut trial = Trial::new(ends::kind("sqlite"), kind);
        let rejects = settings == RECYCLING;
        trial.source.sql(&format!("{TABLE};\nINSERT INTO t VALUES (0, 0, 0)"));
        trial.table(settings);
        trial.run("run");
        let mut deaths = 0;
        for (round, failpoint) in (1..).zip(FAILPOINTS) {
            let state = |trial: &mut Trial| {
                (trial.rows("t", &["id", "n"]), if rejects { trial.rows("e$_t", &["id"]) } else { Vec::new() })
            };
            let old = state(&mut trial);
            change(&mut trial, round);
            let mut wanted = |condition: &str, columns| {
                sorted(trial.source.sql(&format!("SELECT {columns} FROM t WHERE {condition}")))
            };
            let new = if rejects {
                (wanted("n >= 0", "id, n"), wanted("n < 0", "id"))
            } else {
                (wanted("1 = 1", "id, n"), Vec::new())
            };

            deaths += usize::from(trial.fail_at(&format!("{failpoint}=die")).code.is_none());
            let found = state(&mut trial);
            // An error file follows its table, at the latest with the next run.
            let error_file_lags = kind.is("dataset") && found.0 == new.0 && found.1 == old.1;
            assert!(found == old || found == new || error_file_lags, "{} at {failpoint}: {found:?}", kind.name);
            assert!(failpoint != "committed" || found == new, "{}: a commit was lost", kind.name);
            trial.run("run");
            assert_eq!(state(&mut trial), new, "{} after {failpoint}", kind.name);
        }
        assert!(deaths >= 4, "{}: only {deaths} failpoints were reached", kind.name);
    }
}

#[test]
fn a_merge_dies_at_each_step() {
    die_at_each_step(RECYCLING);
}

#[test]
fn a_reload_dies_at_each_step() {
    die_at_each_step("{mode: full}");
}

#[test]
fn a_second_run_is_busy_until_the_first_is_killed() {
    for kind in ends::kinds("any") {
        let mut trial = Trial::new(ends::kind("sqlite"), kind);
        trial.source.sql(&format!("{TABLE};\nINSERT INTO t VALUES (1, 1, 1)"));
        trial.table("{}");
        let mut first = trial.pause_at("staged");
        let second = trial.attempt("run");
        assert_eq!(
            (second.code, &second.json["tables"][0]["status"]),
            (Some(1), &json!("busy")),
            "{}: {}",
            kind.name,
            second.said
        );
        first.0.kill().unwrap();
        assert_eq!(first.resume().code, None);
        assert_eq!(trial.run("run")["inserted"], 1, "{}", kind.name);
    }
}

/// A loaded table with a change waiting, on a server that the test may disturb.
fn changed_on(server: &PostgresServer, retries: u32) -> Trial {
    let mut trial = Trial::between(PostgresEnd::on(server), PostgresEnd::on(server));
    trial.source.sql(&format!("{TABLE};\nINSERT INTO t VALUES (1, 1, 1)"));
    trial.table(&format!("{{mode: merge, cursor: version, retries: {retries}}}"));
    trial.run("run");
    trial.source.sql("INSERT INTO t SELECT n, 2, 2 FROM generate_series(2, 50000) n");
    trial
}

/// Uses a connection of its own, since the others may have been cut.
fn count(trial: &mut Trial, connection: &str) -> String {
    trial.target.sql_on(connection, "SELECT count(*) FROM t").concat()
}

#[test]
fn a_cut_connection_changes_nothing_and_is_retried() {
    let server = PostgresServer::start(&["fsync=off"]);
    for (failpoint, retries, expected) in
        [("prepared", 0, "1"), ("applied", 0, "1"), ("prepared", 2, "50000"), ("applied", 2, "50000")]
    {
        let mut trial = changed_on(&server, retries);
        let paused = trial.pause_at(failpoint);
        trial.source.sql(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name LIKE 'highwater%'",
        );
        assert_eq!(paused.resume().code, Some(i32::from(retries == 0)));
        assert_eq!(count(&mut trial, "main"), expected);
        trial.run("run");
        assert_eq!(count(&mut trial, "main"), "50000");
    }
}

#[test]
fn a_server_that_restarts_is_waited_for() {
    let mut server = PostgresServer::start(&[]);
    let mut trial = changed_on(&server, 3);
    let paused = trial.pause_at("applied");
    server.restart();
    assert_eq!(count(&mut trial, "after"), "1");
    assert_eq!(paused.resume().succeeded()["inserted"], 49_999);
    assert_eq!(count(&mut trial, "after"), "50000");
}

#[test]
fn a_server_that_cannot_write_changes_nothing() {
    let server = PostgresServer::start(&["fsync=off"]);
    let mut trial = changed_on(&server, 0);
    let paused = trial.pause_at("staged");
    for pid in trial.target.sql(
        "SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'highwater%' AND datname = current_database()",
    ) {
        succeed(server.daemon.command("prlimit").args(["--fsize=100000", "--pid", &pid]));
    }
    paused.resume().failed_saying("disk space");
    eventually("the server takes connections", || trial.attempt("status").code == Some(0));
    assert_eq!(count(&mut trial, "after"), "1");
    assert_eq!(trial.run("run")["inserted"], 49_999);
}

/// A limit on the size of files fails writes as a full disk does, and needs no privilege.
#[test]
fn a_full_disk_changes_nothing() {
    for kind in ends::kinds("sqlite dataset") {
        let mut trial = between("postgres", kind.name);
        trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);\nINSERT INTO t VALUES (1, 'old')");
        trial.table("{mode: full, retries: 0}");
        trial.run("run");
        trial.source.sql("INSERT INTO t SELECT n, md5(n::text) FROM generate_series(2, 20000) n");
        let mut limited = Command::new("sh");
        limited.args(["-c", r#"trap '' XFSZ; ulimit -f 200; exec "$0" run --json"#, env!("CARGO_BIN_EXE_highwater")]);
        let ran = Ran::from(limited.current_dir(trial.folder.path()).output().unwrap());
        assert_eq!(ran.code, Some(1), "{}: {}", kind.name, ran.said);
        assert_eq!(trial.rows("t", &["id", "v"]), ["1|old"], "{}", kind.name);
        trial.run("run");
        assert_eq!(trial.rows("t", &["id"]).len(), 20_000, "{}", kind.name);
    }
}
