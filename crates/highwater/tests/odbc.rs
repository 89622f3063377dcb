//! ODBC through Debian's drivers: long and random values, connections, and the binary's independence of the system.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use std::process::Command;

use fastrand::Rng;
use highwater_testkit::ends::{self, OdbcEnd, PostgresEnd};
use highwater_testkit::servers::{MysqlServer, PostgresServer};
use highwater_testkit::{free_port, succeed};
use serde_json::json;
use support::{Ran, Trial, sorted};

/// Loads `t` from PostgreSQL through ODBC into each database, and through ODBC back. PostgreSQL judges.
fn there_and_back(script: &str, rows: u64) {
    for kind in ends::kinds("odbc") {
        let mut there = Trial::new(ends::kind("postgres"), kind);
        there.source.sql(script);
        there.table("{mode: merge}");
        assert_eq!(there.run("run")["inserted"], rows, "{}", kind.name);
        assert_eq!(there.run("run")["unchanged"], rows, "{}", kind.name);

        there.source.sql("CREATE TABLE back (LIKE t INCLUDING ALL)");
        let tables = json!({ "back": { "from": "t", "mode": "merge" } });
        there.job(&json!({ "source": there.target.url(), "target": there.source.url(), "tables": tables }));
        assert_eq!(there.run("run")["inserted"], rows, "{}", kind.name);
        let changed =
            "SELECT left(t::text, 300), left(back::text, 300) FROM t JOIN back USING (id) WHERE t::text <> back::text";
        assert_eq!(there.source.sql(changed), [""; 0], "{}", kind.name);
    }
}

#[test]
fn text_with_no_bound_arrives_whole_in_blocks() {
    there_and_back(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, none TEXT);
         INSERT INTO t SELECT n, repeat('😀', n % 500) FROM generate_series(1, 3000) n",
        3000,
    );
}

#[test]
fn long_text_and_bytes_are_never_cut() {
    // Around the sizes of the buffers, with letters that take two units so that some straddle an edge.
    there_and_back(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, b BYTEA);
         INSERT INTO t SELECT n, left(repeat(E'😀aØé\\n', n), n), substr(decode(repeat('00ff27', n), 'hex'), 1, n)
         FROM (SELECT generate_series(0, 520) UNION VALUES (4000), (4001), (8001), (70000), (1500000)) sizes (n)",
        526,
    );
}

fn random_row(id: u64, random: &mut Rng) -> String {
    let letters = ['a', 'Z', ' ', '\'', '"', '\\', '?', '{', '%', '\r', '\n', 'é', 'Ø', '日', '😀'];
    let text: String = (0..random.usize(..=12)).filter_map(|_| random.choice(letters)).collect();
    let mut time = || {
        format!(
            "timestamp '0001-01-02' + interval '{} days {} us'",
            random.u32(..3_650_000),
            random.u64(..86_400_000_000)
        )
    };
    let times = [
        time(),
        format!("({}) AT TIME ZONE 'UTC'", time()),
        format!("({})::date", time()),
        format!("({})::time", time()),
    ];
    let values = [
        random.i16(..).to_string(),
        random.i64(..).to_string(),
        format!("{}e-2", random.i64(-999_999_999_999..=999_999_999_999)),
        format!("{}e-10", random.i128(..) / 2),
        format!("{:e}", (random.f64() - 0.5) * 10_f64.powi(random.i32(-20..20))),
        random.bool().to_string(),
        format!("'{}'", text.replace('\'', "''")),
        format!("'{:032x}'", random.u128(..)),
    ];
    let values =
        values.into_iter().chain(times).map(|value| if random.u8(..8) == 0 { "NULL".to_owned() } else { value });
    format!("INSERT INTO t VALUES ({id}, {})", values.collect::<Vec<_>>().join(", "))
}

/// Every column is bounded, so these rows are fetched in blocks, and there are more than one holds.
#[test]
fn random_values_come_back_as_they_were() {
    const ROWS: u64 = 1500;
    let mut random = Rng::with_seed(1);
    let rows: Vec<_> = (0..ROWS).map(|id| random_row(id, &mut random)).collect();
    let table = "CREATE TABLE t (id INTEGER PRIMARY KEY, small SMALLINT, big BIGINT, price NUMERIC(12, 2), long NUMERIC(38, 10), \
        f FLOAT8, ok BOOLEAN, v VARCHAR(12), u UUID, ts TIMESTAMP, z timestamptz, d DATE, at TIME)";
    there_and_back(&format!("{table};\n{}", rows.join("; ")), ROWS);
}

/// Each case is a column's type in the source and in the target, a value that fits, and one that does not.
fn only_what_fits_arrives(kind: &str, cases: &[[&str; 4]]) {
    for [sent_as, declared, fitting, changed] in cases {
        let mut trial = Trial::new(ends::kind("postgres"), ends::kind(kind));
        trial.source.sql(&format!("CREATE TABLE t (id INTEGER PRIMARY KEY, v {sent_as})"));
        trial.source.sql(&format!("INSERT INTO t VALUES (1, '{fitting}'), (2, '{changed}')"));
        trial.target.sql(&format!("CREATE TABLE t (id INTEGER PRIMARY KEY, v {declared})"));
        trial.table("{mode: merge}");
        trial.attempt("run").failed_saying("fits(v)");
        trial.table("{mode: merge, on_error: reject}");
        assert_eq!(trial.run("run")["rejected"], 1, "{declared}");
        assert_eq!(trial.target.sql(&format!("SELECT id FROM t WHERE v = '{fitting}'")), ["1"], "{declared}");
        assert_eq!(trial.target.sql(&format!("SELECT id FROM e$_t WHERE v = '{changed}'")), ["2"], "{declared}");
        assert_eq!(trial.run("run")["unchanged"], 1, "{declared}");
    }
}

#[test]
fn a_value_that_a_users_column_would_change_breaks_its_row() {
    let long = ["numeric", "DECIMAL(50, 2)", "1.25", "1.255"];
    only_what_fits_arrives("odbc-postgres", &[long, ["numeric", "NUMERIC(5, -2)", "1200", "1250"]]);
    let cases = [
        long,
        ["text", "CHAR(4)", " a", "a "],
        ["bytea", "BINARY(3)", "abc", "ab"],
        ["text", "VARCHAR(4) CHARACTER SET latin1", "é€", "éŁ"],
        ["text", "TEXT CHARACTER SET utf8mb3", "日", "😀"],
        ["text", "ENUM('a', 'it''s')", "it''s", "A"],
        ["float8", "DOUBLE(7, 2)", "1.25", "1.255"],
        ["integer", "YEAR", "1969", "69"],
        ["integer", "TINYINT UNSIGNED", "255", "256"],
    ];
    only_what_fits_arrives("odbc-mariadb", &cases);
    only_what_fits_arrives("mysql", &cases);
}

#[test]
fn a_run_through_odbc_and_a_native_one_keep_each_other_out() {
    for (kind, database) in [("odbc-postgres", "current_database()"), ("odbc-mariadb", "DATABASE()")] {
        let mut trial = Trial::new(ends::kind("sqlite"), ends::kind(kind));
        trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY);\nINSERT INTO t VALUES (1)");
        let database = trial.target.sql(&format!("SELECT {database}")).concat();
        let native = match kind {
            "odbc-postgres" => PostgresServer::shared().url(&database),
            _ => MysqlServer::shared().url(&database),
        };
        let through = |url: &String| trial.job(&json!({ "target": url, "tables": { "t": { "mode": "merge" } } }));
        for [first, second] in [[&trial.target.url(), &native], [&native, &trial.target.url()]] {
            through(first);
            let paused = trial.pause_at("staged");
            through(second);
            trial.attempt("run").failed_saying("busy");
            paused.resume().succeeded();
        }
    }
}

#[test]
fn a_data_source_name_and_a_driver_with_no_unicode_calls_work() {
    let server = PostgresServer::shared();
    let source = PostgresEnd::on(server);
    let settings =
        format!("Servername=127.0.0.1\nPort={}\nDatabase={}\nUsername=postgres", server.port, source.database);
    let mut trial = Trial::between(source, OdbcEnd::postgres(server));
    trial.source.sql("CREATE TABLE t (größe VARCHAR(3) PRIMARY KEY);\nINSERT INTO t VALUES ('é日😀')");
    let sources = trial.folder.path().join("odbc.ini");
    std::fs::write(&sources, format!("[shop]\nDriver=PostgreSQL ANSI\nCommLog=0\n{settings}\n")).unwrap();
    trial.job(&json!({ "source": "odbc:DSN=shop", "tables": { "t": {} } }));
    Ran::from(trial.command("run --json").env("ODBCINI", sources).output().unwrap()).succeeded();
    assert_eq!(trial.rows("t", &["größe"]), ["é日😀"]);
}

#[test]
fn a_failed_connection_says_what_was_wrong() {
    let server = PostgresServer::shared();
    let trial = Trial::new(ends::kind("sqlite"), ends::kind("sqlite"));
    let right = OdbcEnd::postgres_url(server, "postgres") + ";PWD=hunter2";
    for (from, to, advice) in [
        (format!("Port={}", server.port), format!("Port={}", free_port()), "name and port"),
        ("Database=postgres".to_owned(), "Database=typo".to_owned(), "the database's name"),
        ("UID=postgres".to_owned(), "UID=nobody".to_owned(), "the user and the password"),
        ("CommLog=0".to_owned(), "CommLog=0;SSLmode=require".to_owned(), "TLS"),
    ] {
        trial.job(&json!({ "source": right.replace(&from, &to), "retries": 0, "tables": { "t": {} } }));
        let ran = trial.attempt("run");
        ran.failed_saying(advice);
        assert!(!ran.said.contains("hunter2"));
    }
}

#[test]
fn a_connection_that_is_cut_changes_nothing_and_is_retried() {
    let cut = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    for (failpoint, cuts_source) in [("prepared", true), ("prepared", false), ("applied", false)] {
        let mut trial = Trial::new(ends::kind("odbc-postgres"), ends::kind("odbc-postgres"));
        trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY);\nINSERT INTO t VALUES (1), (2)");
        trial.table("{mode: merge, retries: 1}");
        let paused = trial.pause_at(failpoint);
        assert_eq!(if cuts_source { &mut trial.source } else { &mut trial.target }.sql(cut), ["1"]);
        assert_eq!(paused.resume().succeeded()["inserted"], 2, "{failpoint}");
        assert_eq!(trial.rows("t", &["id"]), ["1", "2"]);
    }
}

#[test]
fn a_source_that_goes_away_between_two_blocks_fails_the_table() {
    let mut trial = Trial::new(ends::kind("odbc-postgres"), ends::kind("postgres"));
    trial.source.sql("CREATE TABLE t AS SELECT generate_series(1, 9000) AS id");
    trial.table("{mode: full, retries: 0, where: id < 5000 OR pg_terminate_backend(pg_backend_pid())}");
    trial.attempt("run").failed_saying("SQLSTATE");
    assert_eq!(trial.target.sql("SELECT to_regclass('t')"), ["NULL"]);
}

#[test]
fn rows_that_the_database_drops_without_an_error_fail_the_table() {
    let mut trial = Trial::new(ends::kind("sqlite"), ends::kind("odbc-sqlite"));
    trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY);\nINSERT INTO t VALUES (1), (2), (3)");
    trial.target.sql(
        "CREATE TABLE t (id INTEGER PRIMARY KEY);
         CREATE TRIGGER picky BEFORE INSERT ON t WHEN new.id = 2 BEGIN SELECT RAISE(IGNORE); END",
    );
    trial.table("{mode: merge}");
    trial.attempt("run").failed_saying("1 of the rows");
    assert_eq!(trial.rows("t", &["id"]), [""; 0]);
}

#[test]
fn where_ddl_commits_a_killed_run_leaves_nothing_to_clean_up() {
    let mut trial = Trial::new(ends::kind("sqlite"), ends::kind("odbc-mariadb"));
    trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, old INTEGER);\nINSERT INTO t VALUES (1, 7)");
    trial.table("{on_error: reject}");
    assert_eq!(trial.fail_at("staged=die").code, None);
    assert_eq!(trial.run("run")["inserted"], 1);

    trial.source.sql("ALTER TABLE t DROP COLUMN old;\nINSERT INTO t VALUES (2)");
    assert_eq!(trial.fail_at("applied=die").code, None);
    assert_eq!(trial.rows("t", &["id", "old"]), ["1|7"]);
    assert_eq!(trial.run("run")["inserted"], 1);
    assert_eq!(trial.target.columns("t"), ["id"]);
    trial.run("verify");
    assert_eq!(sorted(trial.target.sql("SHOW TABLES")), ["_highwater_locks", "_highwater_state", "e$_t", "t"]);
}

#[test]
fn a_table_is_not_loaded_onto_itself_through_another_connector() {
    let (server, mut trial) = (PostgresServer::shared(), Trial::new(ends::kind("postgres"), ends::kind("sqlite")));
    trial.source.sql("CREATE TABLE t (id INTEGER);\nINSERT INTO t VALUES (1), (2)");
    let same = OdbcEnd::postgres_url(server, &trial.source.sql("SELECT current_database()").concat());
    trial.job(&json!({ "target": same, "tables": { "t": { "mode": "full", "where": "id > 1" } } }));
    trial.attempt("run").failed_saying("the same table");
}

#[test]
#[cfg(all(target_os = "linux", feature = "vendored-odbc"))]
fn the_binary_needs_no_odbc_library_to_start() {
    let libraries = succeed(Command::new("ldd").arg(env!("CARGO_BIN_EXE_highwater")));
    assert!(
        libraries.contains("libc.so") && !libraries.contains("libodbc") && !libraries.contains("libltdl"),
        "{libraries}"
    );
}
