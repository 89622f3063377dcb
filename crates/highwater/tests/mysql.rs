//! MySQL's connections, snapshots and own types, against real servers.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use highwater_testkit::ends::{self, End, Kind, MysqlEnd, PostgresEnd};
use highwater_testkit::servers::{MysqlServer, PostgresServer};
use highwater_testkit::{Daemon, free_port, succeed, tools};
use serde_json::json;
use support::{Ran, Trial, sorted};

const TABLE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, secret TEXT);\nINSERT INTO t VALUES (1, 'a', 'x')";

fn load_from(trial: &Trial, source: &str) -> Ran {
    trial.job(&json!({ "source": source, "tables": { "t": { "mode": "merge", "cursor": "id" } } }));
    trial.attempt("run")
}

#[test]
fn tls_passwords_grants_and_what_went_wrong() {
    let keys = Daemon::new("keys");
    tools::debian(&["openssl"], || tools::on_path("openssl"));
    let script = "new='openssl req -x509 -newkey rsa:2048 -nodes'
        $new -subj /CN=ours -keyout ours.key -out ours.pem
        $new -subj /CN=other -keyout other.key -out other.pem
        $new -subj /CN=db -keyout db.key -out db.pem -CA ours.pem -CAkey ours.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    succeed(keys.command("sh").args(["-ec", script]));
    let file = |name: &str| keys.folder.join(name).display().to_string();
    let settings = [format!("--ssl-cert={}", file("db.pem")), format!("--ssl-key={}", file("db.key"))];
    for kind in ends::kinds("mysql") {
        // MySQL gives a new user `caching_sha2_password`, and MariaDB `mysql_native_password`.
        let start = if kind.name == "mysql" { MysqlServer::start } else { MysqlServer::start_mysql8 };
        let server = start(&[&settings[0], &settings[1]]);
        let mut trial = Trial::between(MysqlEnd::on(&server), MysqlEnd::on(&server));
        trial.source.sql(TABLE);
        for (user, demand) in [("plain", ""), ("secure", "REQUIRE SSL")] {
            trial.source.sql(&format!(
                "CREATE USER {user}@localhost IDENTIFIED BY 'hunter2@' {demand};\nGRANT SELECT (id, v) ON t TO {user}@localhost"
            ));
        }
        let url = |login: &str, host: &str, rest: &str| format!("mysql://{login}@{host}:{}/test_0{rest}", server.port);
        let secure =
            |host, mode: &str, root| url("secure:hunter2%40", host, &format!("?ssl-mode={mode}&ssl-ca={}", file(root)));
        for good in [
            // The first login gets the server's key to send the password under. The second finds it cached.
            url("plain:hunter2%40", "127.0.0.1", "?ssl-mode=DISABLED"),
            url("plain:hunter2%40", "127.0.0.1", "?ssl-mode=DISABLED"),
            url("secure:hunter2%40", "127.0.0.1", ""),
            secure("127.0.0.1", "VERIFY_IDENTITY", "ours.pem"),
            secure("localhost", "VERIFY_CA", "ours.pem"),
        ] {
            assert_eq!(load_from(&trial, &good).succeeded()["read"], 1, "{good}");
        }
        assert_eq!(trial.target.columns("t"), ["id", "v"]);
        assert!(trial.attempt("plan").said.contains("cannot be seen"));
        for (bad, words) in [
            (secure("localhost", "VERIFY_IDENTITY", "ours.pem"), "not valid for name"),
            (secure("127.0.0.1", "VERIFY_CA", "other.pem"), "UnknownIssuer"),
            (url("secure:hunter2%40", "127.0.0.1", "?ssl-mode=DISABLED"), "Access denied"),
            (url("plain:hunter2", "127.0.0.1", ""), "Check the user and the password"),
            (url("root", "127.0.0.1", "_gone"), "Check the database's name"),
            (format!("mysql://root@127.0.0.1:{}/shop", free_port()), "Check the port"),
        ] {
            let ran = load_from(&trial, &bad);
            ran.failed_saying(words);
            assert!(!ran.said.contains("hunter2"), "{}", ran.said);
        }
    }
}

#[test]
fn key_ranges_are_read_from_one_snapshot() {
    for kind in ends::kinds("mysql") {
        let mut trial = Trial::new(kind, ends::kind("sqlite"));
        let mut source =
            std::mem::replace(&mut trial.source, (ends::kind("sqlite").create)(&trial.folder.path().join("unused")));
        source.sql(
            "CREATE TABLE t (id BIGINT PRIMARY KEY, n INTEGER);
             INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 299)
               SELECT a.i * 300 + b.i - 500, 0 FROM n a, n b;
             ANALYZE TABLE t",
        );
        let locks = |source: &mut Box<dyn End>| source.sql("SHOW GLOBAL STATUS LIKE 'Com_unlock_tables'");
        let before = locks(&mut source);
        trial.job(&json!({ "source": source.url(), "tables": { "t": {} } }));
        let mut run = trial.command("run").spawn().unwrap();
        // Each change keeps the sum, and touches the first range and the last.
        while run.try_wait().unwrap().is_none() {
            source.sql("UPDATE t SET n = n + SIGN(id) WHERE id IN (-500, 89499);\nDO SLEEP(0.02)");
        }
        assert_eq!(trial.target.sql("SELECT COUNT(*), SUM(n) FROM t"), ["90000|0"]);
        // A run that meets a writer reads in one piece. With none about, it has to share its snapshot.
        trial.run("run");
        assert_ne!(locks(&mut source), before);
    }
}

#[test]
fn tables_that_share_a_list_of_transactions_all_keep_a_late_commit() {
    for kind in ends::kinds("mysql") {
        let mut trial = Trial::new(kind, ends::kind("postgres"));
        let each =
            |statement: &str| (0..10).map(|n| statement.replace('#', &n.to_string()) + ";\n").collect::<String>();
        trial.job(&json!({ "tables": { "*": { "mode": "merge", "cursor": "id" } } }));
        trial.source.sql(&each("CREATE TABLE t# (id INTEGER PRIMARY KEY);\nINSERT INTO t# VALUES (1)"));
        trial.run("run");
        trial.source.sql_on("slow", &format!("BEGIN;\n{}", each("INSERT INTO t# VALUES (2)")));
        trial.source.sql(&each("INSERT INTO t# VALUES (3)"));
        trial.run("run");
        trial.source.sql_on("slow", "COMMIT");
        trial.run("run");
        (0..10).for_each(|n| assert_eq!(trial.rows(&format!("t{n}"), &["id"]), ["1", "2", "3"]));
    }
}

/// A column's type, and a literal for a random value of it.
type Maker = (&'static str, fn(&mut fastrand::Rng) -> String);

const COLUMNS: [Maker; 14] = [
    ("TINYINT", |rng| rng.i8(..).to_string()),
    ("MEDIUMINT", |rng| rng.i32(-1 << 23..1 << 23).to_string()),
    ("INT UNSIGNED", |rng| rng.u32(..).to_string()),
    ("BIGINT UNSIGNED", |rng| rng.u64(..).to_string()),
    ("BIT(1)", |rng| rng.u8(0..2).to_string()),
    ("BIT(64)", |rng| rng.u64(..).to_string()),
    ("DECIMAL(65, 30)", |rng| format!("{}{}.{}", rng.i32(..), rng.u64(..), rng.u128(..1 << 96))),
    ("FLOAT", |rng| format!("{:e}", f64::from(f32::from_bits(rng.u32(1 << 23..0x7f80_0000))))),
    ("DOUBLE", |rng| format!("{:e}", -f64::from_bits(rng.u64(1 << 52..0x7ff0 << 48)))),
    ("YEAR", |rng| if rng.bool() { 0 } else { rng.u16(1901..=2155) }.to_string()),
    ("ENUM('a', 'it''s', '1')", |rng| rng.u8(1..=3).to_string()),
    ("VARBINARY(9)", |rng| format!("X'{:016x}'", rng.u64(..))),
    ("TEXT", |rng| {
        format!(
            "'{}'",
            (0..rng.u8(0..6))
                .map(|_| rng.choice(["''", "\\", "\t", "\n", "\r", "N", " ", "😀"]).unwrap())
                .collect::<String>()
        )
    }),
    ("timestamp(6) NULL", |rng| format!("FROM_UNIXTIME({}.{:06})", rng.i32(1..), rng.u32(..1_000_000))),
];

fn round_trip(kind: &Kind, through: &Kind) {
    let (mut trial, mut rng) = (Trial::new(kind, through), fastrand::Rng::with_seed(6));
    let columns: Vec<_> = COLUMNS.iter().enumerate().map(|(at, (ty, _))| format!("c{at} {ty}")).collect();
    let row = |id| {
        let values = COLUMNS.map(|(_, make)| if rng.u8(..10) == 0 { "NULL".to_owned() } else { make(&mut rng) });
        format!("({id}, {})", values.join(", "))
    };
    trial.source.sql(&format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, {});\nCREATE TABLE back LIKE t;\nINSERT INTO t VALUES {}",
        columns.join(", "),
        (0..300).map(row).collect::<Vec<_>>().join(", ")
    ));
    trial.job(&json!({ "timezone": "Asia/Kolkata", "tables": { "t": { "mode": "merge" } } }));
    assert_eq!(trial.run("run")["inserted"], 300);
    assert_eq!(trial.run("run")["unchanged"], 300);
    let back = json!({ "back": { "from": "t", "mode": "full" } });
    trial.job(&json!({ "source": trial.target.url(), "target": trial.source.url(), "tables": back }));
    trial.run("run");
    let [sent, returned] =
        ["t", "back"].map(|table| sorted(trial.source.sql(&format!("SELECT *, c7 + 0e0 FROM {table}"))));
    for (sent, returned) in sent.iter().zip(&returned) {
        assert_eq!(sent, returned, "{} through {}", kind.name, through.name);
    }
    assert_eq!(returned.len(), 300);
}

#[test]
fn random_values_of_its_own_types_come_back_exactly() {
    for kind in ends::kinds("mysql") {
        [kind, ends::kind("postgres"), ends::kind("parquet")].into_iter().for_each(|through| round_trip(kind, through));
    }
}

/// Whatever keeps MariaDB from taking rows as arrays, they arrive another way.
#[test]
fn a_server_that_logs_statements_or_takes_only_small_packets() {
    for settings in
        [["--log-bin=binary", "--binlog-format=STATEMENT"], ["--max-allowed-packet=128K", "--local-infile=1"]]
    {
        let server = MysqlServer::start(&settings);
        let mut trial = Trial::between(PostgresEnd::on(PostgresServer::shared()), MysqlEnd::on(&server));
        trial.source.sql("CREATE TABLE t AS SELECT n AS id, repeat('x', 100) AS v FROM generate_series(1, 2000) n");
        trial.table("{mode: full}");
        trial.run("run");
        assert_eq!(trial.target.sql("SELECT COUNT(*), SUM(LENGTH(v)) FROM t"), ["2000|200000"]);
    }
}

#[test]
fn what_a_query_aggregates_is_not_cut() {
    for kind in ends::kinds("mysql odbc-mariadb") {
        let mut trial = Trial::new(kind, ends::kind("postgres"));
        trial.source.sql("CREATE TABLE t (id INTEGER);\nINSERT INTO t VALUES (1), (2), (3)");
        trial.table("{query: \"SELECT GROUP_CONCAT(REPEAT('x', 500000)) AS v FROM t\"}");
        trial.run("run");
        assert_eq!(trial.target.sql("SELECT length(v) FROM t"), ["1500002"], "{}", kind.name);
    }
}

#[test]
fn a_server_that_forbids_local_files_in_another_zone() {
    let server = MysqlServer::start(&["--local-infile=0", "--default-time-zone=+05:30"]);
    let mut trial = Trial::between(MysqlEnd::on(&server), MysqlEnd::on(&server));
    trial.source.sql(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, z timestamp NULL);\nINSERT INTO t VALUES (1, '2024-01-01 05:30:00')",
    );
    trial.table("{mode: merge, cursor: z}");
    trial.run("run");
    trial.source.sql("INSERT INTO t VALUES (2, '2024-01-01 05:30:01'), (3, '2024-01-01 05:29:59')");
    assert_eq!(trial.run("run")["inserted"], 1);
    assert_eq!(trial.rows("t", &["z"]), ["2024-01-01 00:00:00", "2024-01-01 00:00:01"]);

    trial.table("{mode: merge, cursor: z, after: \"LOAD DATA LOCAL INFILE 'highwater.yaml' INTO TABLE t\"}");
    trial.target.sql("SET GLOBAL local_infile = 1");
    trial.attempt("run").failed_saying("Highwater sends none");
}

#[test]
fn a_replica_that_is_stopped_does_not_count_as_caught_up() {
    let primary = MysqlServer::start(&["--log-bin=log", "--server-id=1"]);
    let replica = MysqlServer::start(&["--server-id=2", "--read-only"]);
    let mut copy = MysqlEnd::on(&replica);
    let mut trial =
        Trial { source: Box::new(MysqlEnd::on(&primary)), ..Trial::new(ends::kind("sqlite"), ends::kind("sqlite")) };
    trial.source.sql(
        "RESET MASTER;\nCREATE TABLE t (id INTEGER PRIMARY KEY, ts DATETIME);\nINSERT INTO t VALUES (1, NOW() - INTERVAL 1 DAY)",
    );
    copy.sql(&format!(
        "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {}, MASTER_USER = 'root'",
        primary.port
    ));
    let tables = json!({ "t": { "mode": "merge", "cursor": "ts", "since": "last_run" } });
    trial.job(&json!({ "source": copy.url(), "tables": tables }));
    let mut catch_up_and_stop = |trial: &mut Trial| {
        let position = trial.source.sql("SELECT @@gtid_binlog_pos").concat();
        assert_eq!(copy.sql(&format!("START SLAVE;\nSELECT MASTER_GTID_WAIT('{position}', 60)")), ["0"]);
        copy.sql("STOP SLAVE");
    };
    catch_up_and_stop(&mut trial);
    // As if it had been committed an hour ago, with replication down since.
    trial.source.sql("INSERT INTO t VALUES (2, NOW() - INTERVAL 1 HOUR)");
    trial.run("run");
    catch_up_and_stop(&mut trial);
    trial.run("run");
    assert_eq!(trial.rows("t", &["id"]), ["1", "2"]);
}

#[test]
fn a_row_that_another_database_refers_to_stays() {
    let (target, mut other) = (MysqlEnd::mariadb(), MysqlEnd::mariadb());
    let child = format!(
        "CREATE TABLE child (p INTEGER, FOREIGN KEY (p) REFERENCES {}.t (id));\nINSERT INTO child VALUES (2)",
        target.database
    );
    let mut trial = Trial { target: Box::new(target), ..Trial::new(ends::kind("sqlite"), ends::kind("sqlite")) };
    trial.source.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, up INTEGER);\nINSERT INTO t VALUES (1, NULL), (2, 1)");
    trial.target.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, up INTEGER, FOREIGN KEY (up) REFERENCES t (id))");
    trial.table("{mode: mirror}");
    trial.run("run");
    other.sql(&child);
    trial.source.sql("DELETE FROM t WHERE id = 2");
    trial.attempt("run").failed_saying("rows of `child` still refer to it");
}
