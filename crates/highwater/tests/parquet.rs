//! Parquet files of several row groups.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use highwater_testkit::ends::kind;
use support::{Trial, sorted};

#[test]
fn changes_across_row_groups_reach_their_rows_and_no_others() {
    let mut trial = Trial::new(kind("sqlite"), kind("parquet"));
    trial.source.sql(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, version INTEGER, gone BOOLEAN);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000) INSERT INTO t SELECT i, i, 0 FROM n",
    );
    trial.table("{mode: merge, cursor: version, deletes: {flag: gone}}");
    trial.run("run");
    // The rows on both sides of a row group's end, and then rows in every group.
    for (round, rows, count) in [(1, "id IN (131072, 131073)", 2), (2, "id % 1000 = 1", 300)] {
        trial.source.sql(&format!("UPDATE t SET version = {round}000000 + id, gone = id % 3 = 0 WHERE {rows}"));
        let report = trial.run("run");
        assert_eq!(report["updated"].as_u64().unwrap() + report["deleted"].as_u64().unwrap(), count);
    }
    assert!(
        trial.rows("t", &["id", "version"]) == sorted(trial.source.sql("SELECT id, version FROM t WHERE NOT gone"))
    );
}
