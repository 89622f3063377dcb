//! What the target's other users see of a load, and what the source is spared.

use highwater_testkit::ends;

use crate::between;
use crate::support::Trial;

#[test]
fn readers_see_the_old_rows_and_are_not_blocked() {
    for kind in ends::kinds("any") {
        let mut trial = Trial::new(ends::kind("sqlite"), kind);
        trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY);\nINSERT INTO t VALUES (1)");
        trial.table("{mode: full}");
        trial.run("run");
        trial.source.sql("UPDATE t SET id = 2");
        let paused = trial.pause_at("staged");
        assert_eq!(trial.rows("t", &["id"]), ["1"], "{}", kind.name);
        paused.resume().succeeded();
        assert_eq!(trial.rows("t", &["id"]), ["2"], "{}", kind.name);
    }
}

#[test]
fn a_reader_in_a_long_transaction_keeps_its_rows_and_does_not_hold_a_reload_up() {
    let mut trial = between("sqlite", "postgres");
    trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY);\nINSERT INTO t VALUES (1)");
    trial.table("{mode: full}");
    trial.run("run");
    assert_eq!(trial.target.sql_on("report", "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT id FROM t"), ["1"]);
    trial.source.sql("UPDATE t SET id = 2");
    trial.run("run");
    assert_eq!(trial.target.sql_on("report", "SELECT id FROM t"), ["1"]);
    assert_eq!(trial.rows("t", &["id"]), ["2"]);
}

#[test]
fn parts_that_are_read_side_by_side_share_one_snapshot() {
    let mut trial = between("postgres", "sqlite");
    trial.source.sql(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, padding TEXT) WITH (fillfactor = 10);
         INSERT INTO t SELECT id, 0, repeat('x', 400) FROM generate_series(1, 6000) id;
         CREATE FUNCTION slowly(id INTEGER) RETURNS boolean LANGUAGE sql AS 'SELECT id <> 1 OR pg_sleep(1) IS NOT NULL'",
    );
    trial.table("{mode: full, where: slowly(id)}");
    let run = trial.command("run").spawn().unwrap();
    let is_reading = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep' AND query LIKE '%ctid%'";
    crate::eventually("the first part is being read", || !trial.source.sql(is_reading).is_empty());
    trial.source.sql("UPDATE t SET n = 1");
    assert!(run.wait_with_output().unwrap().status.success());
    assert_eq!(trial.target.sql("SELECT count(*), sum(n) FROM t"), ["6000|0"]);
}
