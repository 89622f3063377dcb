//! Connections to PostgreSQL as they are in production.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use highwater_testkit::ends::{self, End, PostgresEnd};
use highwater_testkit::servers::PostgresServer;
use highwater_testkit::{Daemon, free_port, succeed, tools};
use serde_json::json;
use support::{Ran, Trial};

const PASSWORD: &str = "p@ss:w/rd%1";

fn sync(trial: &Trial, source: &str, environment: &[(&str, &str)]) -> Ran {
    trial.job(&json!({ "source": source, "retries": 0, "tables": { "t": {} } }));
    trial
        .command("run --json")
        .env("HOME", trial.folder.path())
        .envs(environment.iter().copied())
        .output()
        .unwrap()
        .into()
}

/// A server that lets `app` in only over TLS and with SCRAM. Its folder has `ours.pem` and `theirs.pem`, two
/// authorities of which the first vouches for it as `localhost`.
fn secured() -> (PostgresServer, Trial, String) {
    let mut server = PostgresServer::start(&["fsync=off"]);
    let mut source = PostgresEnd::on(&server);
    source.sql(&format!("CREATE TABLE t (id INTEGER);\nINSERT INTO t VALUES (1);\nCREATE ROLE app LOGIN PASSWORD '{PASSWORD}';\nGRANT SELECT ON t TO app;\nALTER SYSTEM SET ssl = on"));
    tools::debian(&["openssl"], || tools::on_path("openssl"));
    let script = "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        for name in ours theirs; do $new -subj /CN=$name -keyout $name.key -out $name.pem; done
        $new -subj /CN=localhost -CA ours.pem -CAkey ours.key -addext subjectAltName=DNS:localhost \
          -addext basicConstraints=CA:FALSE -keyout data/server.key -out data/server.crt
        printf 'hostssl all app 127.0.0.1/32 scram-sha-256\\nhost all postgres 127.0.0.1/32 trust\\n' > data/pg_hba.conf";
    succeed(server.daemon.command("sh").args(["-ec", script]));
    server.restart();
    let place = format!("{}/{}", server.port, source.database);
    (server, Trial::new(ends::kind("sqlite"), ends::kind("sqlite")), place)
}

#[test]
fn tls_passwords_and_what_went_wrong() {
    let (server, mut trial, place) = secured();
    let with_password = |host: &str, options: &str| {
        let url = format!(
            "postgres://app:${{SECRET}}@{host}:{place}?{}",
            options.replace("ROOT", &server.daemon.folder.display().to_string())
        );
        sync(&trial, &url, &[("SECRET", PASSWORD)])
    };
    with_password("localhost", "").succeeded();
    with_password("localhost", "sslmode=verify-full&sslrootcert=ROOT/ours.pem").succeeded();
    with_password("127.0.0.1", "sslmode=verify-ca&sslrootcert=ROOT/ours.pem").succeeded();
    with_password("127.0.0.1", "sslmode=verify-full&sslrootcert=ROOT/ours.pem").failed_saying("not valid for name");
    with_password("localhost", "sslmode=verify-full&sslrootcert=ROOT/theirs.pem").failed_saying("`sslrootcert`");
    with_password("localhost", "sslmode=require&sslrootcert=ROOT/theirs.pem").failed_saying("`sslrootcert`");
    with_password("localhost", "sslmode=disable").failed_saying("pg_hba.conf");

    let url = format!("postgres://app@localhost:{place}");
    sync(&trial, &url, &[]).failed_saying("Check the user and the password");
    let wrong = sync(&trial, &url.replace("app@", "app:hunter2@"), &[]);
    wrong.failed_saying("Check the user and the password");
    assert!(!wrong.said.contains("hunter2"));
    sync(&trial, &url, &[("PGPASSWORD", PASSWORD)]).succeeded();
    fs::write(
        trial.folder.path().join(".pgpass"),
        format!("other:*:*:app:wrong\nlocalhost:*:*:app:{}\n", PASSWORD.replace(':', "\\:")),
    )
    .unwrap();
    sync(&trial, &url, &[]).succeeded();
    sync(&trial, &format!("{url}_not"), &[]).failed_saying("Check the database's name");
    sync(&trial, &format!("postgres://app@127.0.0.1:{}/shop", free_port()), &[]).failed_saying("Check the port");
    // The resolver refuses an empty label without asking anybody.
    sync(&trial, "postgres://app@no..name/shop", &[]).failed_saying("Check the host's name");

    assert_eq!(trial.rows("t", &["id"]), ["1"]);
    assert!(!trial.target.sql("SELECT state FROM _highwater_state").concat().contains("w/rd"));
}

/// Large enough to be read in parts.
const LARGE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, secret TEXT, n INTEGER) WITH (fillfactor = 10);
    INSERT INTO t SELECT id, repeat('x', 400), id FROM generate_series(1, 6000) id";

#[test]
fn a_read_only_role_with_some_columns() {
    let mut trial = Trial::new(ends::kind("postgres"), ends::kind("sqlite"));
    trial.source.sql(&format!("{LARGE};\nCREATE ROLE narrow LOGIN;\nALTER ROLE narrow SET default_transaction_read_only = on;\nGRANT SELECT (id, n) ON t TO narrow"));
    let source = trial.source.url().replace("postgres@", "narrow@");
    trial.job(&json!({ "source": source, "tables": { "t": { "exclude": "secret" }, "all": { "from": "t" } } }));
    let ran = trial.attempt("run");
    ran.failed_saying("permission denied");
    assert_eq!(ran.json["tables"][0]["inserted"], 6000);
    trial.source.sql("UPDATE t SET n = 0 WHERE id = 7");
    assert_eq!(trial.run("run --table t")["updated"], 1);
}

#[test]
fn both_ends_behind_pgbouncer_with_one_server_connection_each() {
    let server = PostgresServer::shared();
    let (mut source, target) = (PostgresEnd::on(server), PostgresEnd::on(server));
    source.sql(&format!("{LARGE};\nCREATE TYPE mood AS ENUM ('ok');\nALTER TABLE t ADD m mood DEFAULT 'ok'"));
    let (mut pooler, port) = (Daemon::new("pgbouncer"), free_port());
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n",
        server.port
    );
    fs::write(pooler.folder.join("pgbouncer.ini"), settings).unwrap();
    let program = tools::debian(&["pgbouncer"], || tools::on_path("pgbouncer"));
    pooler
        .start(Command::new(program).arg("pgbouncer.ini"), "KILL", || TcpStream::connect(("127.0.0.1", port)).is_ok());

    let [from, to] = [&source, &target].map(|end| format!("postgres://postgres@127.0.0.1:{port}/{}", end.database));
    let mut trial = Trial::between(source, target);
    let by_query =
        json!({ "mode": "merge", "key": "id", "cursor": "n", "query": "SELECT id, n, m FROM t WHERE $condition$" });
    trial.job(&json!({ "source": from, "target": to, "max_connections": 2, "tables": { "t": { "loaded_at": "at" }, "by_query": by_query } }));
    for round in 1..=3 {
        trial.source.sql(&format!("UPDATE t SET n = 10000 + {round} WHERE id = {round}"));
        trial.run("run --table t");
        trial.run("run --table by_query");
    }
    trial.run("verify --table t");
    assert_eq!(trial.target.sql("SELECT count(*), max(n) FROM by_query"), ["6000|10003"]);
}
