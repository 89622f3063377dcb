//! Random values of every logical type go from PostgreSQL through each target and back, with the server as the judge.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use highwater_testkit::ends;
use serde_json::json;
use support::Trial;

/// Each column's type, and an expression for a random value of it.
const COLUMNS: [(&str, &str); 15] = [
    ("boolean", "random() < 0.5"),
    ("smallint", "random() * 65535 - 32768"),
    ("bigint", "hashint8extended(id, 1)"),
    ("real", "(random() - 0.5) * 10 ^ (random() * 40 - 20)"),
    ("float8", "(random() - 0.5) * 10 ^ (random() * 400 - 200)"),
    ("numeric(9,3)", "(random() - 0.5) * 10 ^ (random() * 6)"),
    ("numeric(38,11)", "hashint8extended(id, 2)::numeric * hashint8extended(id, 3) / 10::numeric ^ (11 + id % 25)"),
    ("numeric", "trim_scale(hashint8extended(id, 4)::numeric * ('1e' || (id % 42 - 25))::numeric)"),
    (
        "text",
        "(SELECT COALESCE(string_agg((ARRAY['''', '\\', '\"', E'\\n', E'\\t', ' ', '0', '1', 'é', '😀', ','])[1 + (random() * 10)::int], ''), '') FROM generate_series(1, id % 6))",
    ),
    ("bytea", "substr(sha256(int4send(id)), 1, id % 9)"),
    ("uuid", "md5(id::text)::uuid"),
    ("date", "date '1000-01-01' + (random() * 3000000)::int"),
    ("time", "time '00:00' + random() * interval '23 hours'"),
    ("timestamp", "timestamp '1000-01-01' + random() * interval '8000 years' + id * interval '1 microsecond'"),
    ("timestamptz", "timestamptz '1971-01-01' + random() * interval '60 years' + id * interval '1 microsecond'"),
];

#[test]
fn every_value_comes_back_exactly_and_a_second_run_sees_no_change() {
    for kind in ends::kinds("any") {
        let mut trial = Trial::new(ends::kind("postgres"), kind);
        let values = COLUMNS
            .iter()
            .enumerate()
            .map(|(at, (ty, value))| format!("CASE WHEN random() < 0.9 THEN ({value})::{ty} END::{ty} AS c{at}"));
        trial.source.sql(&format!(
            "SELECT setseed(0.25);
             CREATE TABLE t AS SELECT id, {} FROM generate_series(1, 500) id;
             CREATE TABLE back (LIKE t)",
            values.collect::<Vec<_>>().join(", ")
        ));
        // With a key the rows are staged and compared by the target. With none, they are compared by their hashes.
        trial.job(&json!({ "tables": { "keyed": { "from": "t", "mode": "merge", "key": "id", "on_error": "reject" }, "t": {} } }));
        for unchanged in [0, 500] {
            let ran = trial.attempt("run");
            let counts = [0, 1]
                .map(|table| ["unchanged", "inserted"].map(|count| ran.json["tables"][table][count].as_u64().unwrap()));
            assert_eq!(counts, [[unchanged, 500 - unchanged]; 2], "{}: {}", kind.name, ran.said);
        }
        for table in ["keyed", "t"] {
            trial.source.sql("TRUNCATE back");
            trial.job(&json!({ "source": trial.target.url(), "target": trial.source.url(), "tables": { "back": { "from": table, "mode": "full" } } }));
            trial.run("run");
            assert_eq!(
                trial
                    .source
                    .sql("(TABLE t EXCEPT TABLE back) UNION ALL (TABLE back EXCEPT TABLE t) ORDER BY id LIMIT 4"),
                [""; 0],
                "{}",
                kind.name
            );
        }
    }
}
