//! `serve` as a program sees it: the schedule, the API, metrics, history and who may ask. Also `notify`.

#![allow(clippy::unwrap_used, clippy::panic, reason = "that is how a test fails")]

mod support;

use std::time::{Duration, Instant};

use highwater_testkit::Python;
use highwater_testkit::browser::{Served, eventually};
use highwater_testkit::ends::{Kind, kind, kinds};
use serde_json::{Value, json};
use support::{Trial, yaml};

const TOKEN: &str = "a-token-that-is-long-enough";

fn trial(source: &str, target: &Kind, job: &str) -> Trial {
    let mut trial = Trial::new(kind(source), target);
    trial.source.sql("CREATE TABLE t (id integer PRIMARY KEY, n integer);\nINSERT INTO t VALUES (1, 1), (2, -2)");
    trial.job(&yaml(job));
    trial
}

fn local(job: &str) -> Trial {
    trial("sqlite", kind("sqlite"), job)
}

fn serve(trial: &Trial) -> Served {
    Served::start(trial.command("serve"))
}

fn runs(answer: &Value) -> &[Value] {
    answer["runs"].as_array().map_or(&[], Vec::as_slice)
}

fn first_rejected(served: &Served, table: &str) -> String {
    let page = served.get(&format!("/tables/{table}/rejected")).text;
    format!("/tables/{table}/rejected/{}", page.split_once("/rejected/").unwrap().1.split_once('"').unwrap().0)
}

fn notifications(trial: &Trial) -> Vec<Value> {
    let told = std::fs::read_to_string(trial.folder.path().join("told")).unwrap_or_default();
    told.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn an_interval_loads_changes_and_its_history_outlives_the_process() {
    for target in kinds("any") {
        let mut trial = trial("sqlite", target, "{schedule: 1 second, tables: {t: {}}}");
        let served = serve(&trial);
        served.until("/api/tables/t/runs", |answer| !runs(answer).is_empty());
        trial.source.sql("UPDATE t SET n = 5 WHERE id = 2");
        served.until("/api/tables/t/runs", |answer| runs(answer).iter().any(|run| run["updated"] == 1));
        trial.source.sql("DROP TABLE t");
        let before = served.until("/api/tables/t/runs", |answer| runs(answer)[0]["status"] == "failed");
        served.stop();
        assert_eq!(trial.rows("t", &["id", "n"]), ["1|1", "2|5"], "{}", target.name);
        assert!(trial.rows("_highwater_runs", &["table_name", "status"]).contains(&"t|failed".to_owned()));

        trial.table("{}");
        let after = serve(&trial).until("/api/tables/t/runs", |answer| runs(answer).len() >= runs(&before).len());
        let oldest = |answer, field: &str| -> Vec<Value> {
            runs(answer).iter().rev().take(runs(&before).len()).map(|run| run[field].clone()).collect()
        };
        ["status", "inserted", "updated", "remarks"]
            .iter()
            .for_each(|field| assert_eq!(oldest(&after, field), oldest(&before, field)));
    }
}

#[test]
fn history_has_plain_runs_too_and_is_pruned() {
    let mut trial = local("tables: {t: {}}");
    (0..3).for_each(|_| drop(trial.run("run")));
    let served = serve(&trial);
    served.until("/api/tables/t/runs", |answer| runs(answer).len() == 3);
    served.stop();
    trial.target.sql(
        "WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 300) \
         INSERT INTO _highwater_runs SELECT ((unixepoch('now', 'start of day') - n * 60) * 1000000) || substr(id, -13), table_name, \
         datetime('now', 'start of day', -n || ' minutes'), action, status, 0, 0, 0, 0, 0, 0, 0, 0.5, '' \
         FROM counted, (SELECT * FROM _highwater_runs LIMIT 1)",
    );
    let served = serve(&trial);
    let kept = served.until("/api/tables/t/runs", |answer| runs(answer).len() > 3);
    assert_eq!((runs(&kept).len(), &runs(&kept)[2]["inserted"]), (200, &json!(2)));
    served.stop();
    assert_eq!(trial.target.sql("SELECT count(*) FROM _highwater_runs"), ["200"]);
}

#[test]
fn cron_waits_for_its_time_in_the_zone_and_an_interval_survives_a_restart() {
    let job = "{timezone: Asia/Kolkata, schedule: '0 6 29 2 *', tables: {t: {}, u: {from: t, schedule: 1 hour}, \
        v: {from: t, schedule: '* * * * * *'}}}";
    let trial = local(job);
    trial.run("run --table u");
    let served = serve(&trial);
    served.until("/api/tables/v/runs", |answer| runs(answer).len() >= 2);
    let waiting = served.get("/api/tables/t").json();
    assert!(waiting["next_run"].as_str().unwrap().ends_with("-02-29T00:30:00Z"), "{waiting}");
    assert_eq!(waiting["status"], "not_loaded");
    assert_eq!(runs(&served.get("/api/tables/u/runs").json()).len(), 1);
}

#[test]
fn a_slow_table_neither_overlaps_itself_nor_holds_up_others_nor_the_end() {
    let job = "{schedule: 1 second, tables: {t: {}, slow: {query: 'SELECT 1 AS id FROM pg_sleep(600)'}}}";
    let mut trial = trial("postgres", kind("postgres"), job);
    let served = serve(&trial);
    served.until("/api/tables/t/runs", |answer| runs(answer).len() >= 3);
    assert_eq!(served.get("/api/tables/slow").json()["status"], "running");
    assert_eq!(served.get("/api/tables/slow/runs").json(), json!({ "runs": [] }));
    served.stop();
    assert_eq!(trial.target.sql("SELECT to_regclass('slow') IS NULL"), ["1"]);
}

#[test]
fn failures_back_off_and_notify_until_an_edit_cures_them() {
    let job = |from: &str| {
        format!("{{schedule: 1 second, notify: {{command: [sh, -c, cat >> told]}}, tables: {{t: {{from: {from}}}}}}}")
    };
    let mut trial = local(&job("absent"));
    let (served, started) = (serve(&trial), Instant::now());
    served.until("/api/tables/t", |table| table["failures"] == 3);
    assert!(started.elapsed() > Duration::from_millis(3900), "the pauses are 1 and 3 seconds");
    let told = eventually("a notification", || notifications(&trial).pop());
    assert!(told["tables"][0]["error"].as_str().unwrap().contains("absent"), "{told}");

    trial.table("{moed: full}");
    let broken = served.until("/api/tables", |answer| !answer["error"].is_null());
    assert!(broken["error"].as_str().unwrap().contains("Did you mean `mode`?") && broken["tables"][0]["table"] == "t");
    trial.job(&yaml(&job("t")));
    served.until("/api/tables", |answer| answer["error"].is_null() && answer["tables"][0]["status"] == "ok");
    assert_eq!(trial.rows("t", &["id"]), ["1", "2"]);
}

#[test]
fn a_wildcard_waits_for_a_source_that_is_not_there_yet() {
    let mut trial = Trial::new(kind("sqlite"), kind("sqlite"));
    trial.job(&yaml("{schedule: 1 second, tables: {'*': {}}}"));
    let served = serve(&trial);
    served.until("/api/tables", |answer| !answer["error"].is_null());
    assert_eq!(served.get("/healthz").status, 200);
    trial.source.sql("CREATE TABLE t AS SELECT 1 AS id");
    served.until("/api/tables/t", |table| table["status"] == "ok");
}

#[test]
fn the_api_runs_verifies_and_refreshes_and_prometheus_reads_the_metrics() {
    let mut trial = local(
        r#"tables: {'a"\b': {from: t, mode: append, cursor: id, on_error: reject, checks: [{condition: n > 0}]}}"#,
    );
    let (served, path) = (serve(&trial), "/api/tables/a%22%5Cb");
    let order = |action: &str| {
        served.until(path, |table| table["status"] != "unknown" && table["table"].is_string());
        assert_eq!(served.post(&format!("{path}/{action}"), "").status, 202);
        served.until(path, |table| table["last_run"]["action"] == action)
    };
    assert_eq!(order("run")["waiting"], 1);
    assert_eq!(served.get(&format!("{path}/errors")).json()["rows"][0]["n"], -2);
    assert_eq!(served.get(&format!("{path}/plan")).json()["timeline"][1], json!({ "from": "1", "effect": "added" }));
    trial.source.sql("UPDATE t SET n = 7");
    assert_eq!(order("verify")["status"], "differs");
    assert_eq!(order("refresh")["status"], "ok");
    assert_eq!(served.post("/api/tables/absent/run", "").status, 404);
    assert_eq!(served.get(&format!("{path}/run")).status, 405);

    let script = "from prometheus_client.parser import text_string_to_metric_families as parse\n\
        def answer(text): return {' '.join([s.name, *s.labels.values()]): s.value for family in parse(text) for s in family.samples}";
    let samples =
        Python::start("prometheus", &["prometheus-client"], script).ask(&json!([served.get("/metrics").text]));
    assert_eq!(samples[r#"highwater_runs_total a"\b ok"#], 2.0, "{samples}");
    assert_eq!(samples[r#"highwater_rows_total a"\b rejected"#], 1.0);
    assert_eq!(samples[r#"highwater_waiting_error_rows a"\b"#], 0.0);
    assert!(samples[r#"highwater_freshness_seconds a"\b"#].as_f64().unwrap() < 120.0);
    assert!(samples[r#"highwater_last_duration_seconds a"\b"#].as_f64().unwrap() > 0.0);
}

#[test]
fn a_rejected_row_is_mended_or_discarded_in_every_target() {
    for target in kinds("any") {
        let job = "tables: {t: {mode: merge, cursor: id, on_error: reject, checks: [{condition: n > 0}]}}";
        let mut trial = trial("sqlite", target, job);
        trial.source.sql("INSERT INTO t VALUES (3, -3), (4, -4), (5, 5)");
        trial.run("run");
        let served = serve(&trial);
        served.until("/api/tables/t", |table| table["waiting"] == 3);
        let row = |value: &str| {
            let page = served.get("/tables/t/rejected").text;
            let before = page.split_once(&format!(">{value}</td>")).unwrap().0;
            before.rsplit_once("href=\"").unwrap().1.split_once('"').unwrap().0.to_owned()
        };
        let outcome = |path: &str, form: &str| {
            let answer = served.post(path, form);
            answer.headers.get("location").map_or(answer.text, |place| place.to_str().unwrap().to_owned())
        };
        let first = row("-2");
        assert!(outcome(&first, "value1=many").contains("cannot hold"));
        assert!(outcome(&first, "value1=-20").ends_with("done=broken"), "{}", target.name);
        assert!(outcome(&first, "value1=20").contains("has changed or is gone"));
        assert!(outcome(&row("-20"), "value1=20").ends_with("done=loaded"));
        assert!(outcome(&row("-3"), "intent=discard").ends_with("done=discarded"));
        assert_eq!(trial.run("run")["read"], 1, "the resume point stays");
        assert_eq!(trial.rows("t", &["id", "n"]), ["1|1", "2|20", "5|5"]);
        assert_eq!(
            trial.run("errors")["rows"].as_array().unwrap().iter().map(|row| &row["id"]).collect::<Vec<_>>(),
            [4]
        );
    }
}

#[test]
fn equal_rows_with_no_key_are_mended_together_and_keep_their_other_values() {
    for target in kinds("sqlite postgres parquet") {
        let mut trial =
            trial("postgres", target, "tables: {u: {mode: append, on_error: reject, checks: [{not_null: n}]}}");
        trial.source.sql(
            "CREATE TABLE u (n integer, ratio float8, document jsonb, data bytea, list int[], at timestamptz);\n\
             INSERT INTO u SELECT NULL, 0.1, '{\"a\": 1}', '\\x00ff', '{1,2}', '2024-01-31 10:00:00.000001Z' FROM t",
        );
        trial.run("run");
        let served = serve(&trial);
        let answer = served.post(&first_rejected(&served, "u"), "value0=7&null0=on");
        assert_eq!(answer.status, 303, "{}: {}", target.name, answer.text);
        assert_eq!(trial.rows("u", &["n", "ratio", "data"]), ["7|0.1|x00ff"; 2]);
        assert_eq!(trial.run("errors")["waiting"], 0);
    }
}

#[test]
fn mending_a_line_of_a_log_leaves_later_lines_for_the_next_run() {
    let mut trial = Trial::new(kind("sqlite"), kind("sqlite"));
    let table =
        "{from: log.csv, mode: append, rename: {n: amount}, tag: {shop: a}, on_error: reject, checks: [{not_null: n}]}";
    trial.job(&yaml(&format!("{{source: 'file:.', tables: {{t: {table}}}}}")));
    let log = trial.folder.path().join("log.csv");
    std::fs::write(&log, "id,n\n1,1\n2,\n").unwrap();
    trial.run("run");
    std::fs::write(&log, "id,n\n1,1\n2,\n3,3\n").unwrap();
    let served = serve(&trial);
    assert!(served.get("/tables/t/settings").text.contains(r#"name="cursor" value="n""#));
    assert_eq!(served.post(&first_rejected(&served, "t"), "value1=2").status, 303);
    trial.run("run");
    assert_eq!(trial.rows("t", &["id", "amount", "shop"]), ["1|1|a", "2|2|a", "3|3|a"]);
}

#[test]
fn other_sites_and_other_names_are_refused() {
    let trial = local("tables: {t: {}}");
    let served = serve(&trial);
    served.until("/api/tables/t", |table| table["status"] == "not_loaded");
    for header in [
        ("host", "other.example"),
        ("host", "127.0.0.1.other.example"),
        ("origin", "http://other.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(served.ask("POST", "/api/tables/t/run", &[header], "").status, 403, "{header:?}");
        assert_eq!(served.ask("GET", "/", &[header], "").status, 403, "{header:?}");
    }
    assert_eq!(served.get("/api/tables/t").json()["status"], "not_loaded");
    assert_eq!(served.ask("POST", "/api/tables/t/run", &[("origin", &served.url)], "").status, 202);
    assert!(served.get("/").headers["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
}

#[test]
fn any_address_but_loopback_needs_a_token_and_then_everything_does() {
    let trial = local("tables: {t: {}}");
    let refused = trial.attempt("serve --listen 0.0.0.0:0");
    assert!(refused.code == Some(2) && refused.said.contains("HIGHWATER_TOKEN"), "{}", refused.said);

    std::fs::write(trial.folder.path().join(".env"), format!("HIGHWATER_TOKEN={TOKEN}")).unwrap();
    let served = serve(&trial);
    let with = |path: &str, header: (&str, &str)| served.ask("GET", path, &[header], "").status;
    let cookie = served.post("/sign-in", &format!("token={TOKEN}")).headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(cookie.contains("HttpOnly; SameSite=Strict") && !cookie.contains(TOKEN));
    for path in ["/", "/api/tables", "/metrics"] {
        assert_eq!(served.get(path).status, 401);
        assert_eq!(with(path, ("authorization", "Bearer wrong")), 401);
        assert_eq!(with(path, ("cookie", "highwater_session=")), 401);
        assert_eq!(with(path, ("authorization", &format!("Bearer {TOKEN}"))), 200);
        assert_eq!(with(path, ("cookie", cookie.split(';').next().unwrap())), 200);
    }
    assert_eq!((served.post("/sign-in", "token=wrong").status, served.get("/healthz").status), (401, 200));
}

#[test]
fn no_answer_holds_a_password_and_the_form_changes_nothing_but_its_own_keys() {
    let mut trial = trial("postgres", kind("sqlite"), "tables: {t: {}}");
    let source = trial.source.url();
    let source = format!("{source}{}password=hunter2-secret", if source.contains('?') { '&' } else { '?' });
    trial.source.sql("CREATE TABLE other AS SELECT * FROM t");
    trial.job(&json!({ "source": source, "tables": { "t": { "where": "'password=hunter2-secret' <> ''" } } }));
    let (served, file) = (serve(&trial), trial.folder.path().join("highwater.yaml"));
    served.until("/api/tables/t", |table| table["status"] == "not_loaded");
    for path in
        ["/", "/metrics", "/api/tables", "/api/tables/t/plan", "/tables/t", "/tables/t/plan", "/tables/t/settings"]
    {
        let answer = served.get(path);
        assert!(answer.status == 200 && !answer.text.contains("hunter2"), "{path}: {}", answer.text);
    }
    let (before, page) = (std::fs::read_to_string(&file).unwrap(), served.get("/tables/t/settings").text);
    let edition = page.split_once("name=\"edition\" value=\"").unwrap().1.split_once('"').unwrap().0;
    let save = |form: &str| served.post("/tables/t/settings", &format!("intent=save&edition={edition}&{form}"));
    for (form, complaint) in [
        ("mode=mirror&from=../outside.csv", "only in the job file"),
        ("mode=merge&cursor=absent", "does not have"),
        ("mode=merge&deletes=%7Bquery:+SELECT+1%7D", "unknown choice"),
        ("mode=full,+query:+SELECT+1", "unknown choice"),
    ] {
        let answer = save(form).text;
        assert!(answer.contains(complaint) && !answer.contains("hunter2"), "{form}: {answer}");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), before);
    }
    assert_eq!(save("mode=full&from=other&query=SELECT+1&after=SELECT+1&target=elsewhere.db").status, 303);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), before.replace("''\"}", "''\", mode: full, from: other}"));
    assert!(save("mode=mirror").text.contains("has changed meanwhile"));
}

#[test]
fn plain_run_notifies_on_the_occasions_that_the_job_names() {
    let trial = local("tables: {t: {}}");
    let told = |when: &str, tables: &str| {
        trial.job(&yaml(&format!(
            "{{notify: {{command: [sh, -c, cat > told; echo noise], when: [{when}]}}, tables: {tables}}}"
        )));
        std::fs::write(trial.folder.path().join("told"), "").unwrap();
        let ran = trial.attempt("run");
        notifications(&trial).pop().inspect(|report| assert_eq!(*report, ran.json)).is_some()
    };
    let rejecting = "{u: {from: t, on_error: reject, checks: [{condition: n > 0}]}}";
    assert!(!told("failed, rejected, warnings", "{t: {}}"));
    assert!(told("failed", "{absent: {}}") && !told("rejected", "{absent: {}}"));
    assert!(told("rejected", rejecting) && !told("failed", rejecting));
    assert!(told("warnings", "{t: {mode: merge, exclude: [n]}}"));

    trial.job(&yaml("{source: 'sqlite:absent.db', notify: {command: [./absent.sh]}, tables: {'*': {}}}"));
    trial.attempt("run").failed_saying("warning: notify: `./absent.sh` failed");
    trial.job(&yaml("{schedule: sometimes, tables: {t: {}}}"));
    assert_eq!(trial.attempt("run").code, Some(2));
}
