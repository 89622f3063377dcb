//! Each mode, and what goes with it.

use std::io::Write;
use std::time::{Duration, SystemTime};

use highwater_testkit::servers::SolrServer;
use serde_json::json;

use crate::{Crawl, Tests, named};

pub const TESTS: Tests = named![
    merge_follows_a_cursor_in_a_dynamic_field,
    append_goes_by_a_numeric_key_and_changes_nothing,
    a_window_is_made_equal_and_older_documents_stay_or_go,
    mirror_undoes_edits_and_sends_fields_that_are_not_stored,
    a_full_reload_never_shows_an_empty_index,
    flags_and_the_highest_cursor_settle_rows_with_one_key,
    a_tag_keeps_a_job_to_its_own_documents,
    checks_see_documents_and_other_cores,
    verify_names_what_differs_and_repair_mends_it,
    a_backfill_touches_only_matching_documents,
    a_new_column_is_filled_in_old_documents,
    a_line_that_grew_takes_back_only_its_own_document,
];

pub const FIELDS: &[&str] = &["name string", "at pdate", "shop string"];
pub const THREE: &str = "CREATE TABLE t (id int PRIMARY KEY, name text, at timestamp);
    INSERT INTO t VALUES (1, 'a', '2024-01-01'), (2, 'b', '2024-01-02'), (3, 'c', '2024-01-03 00:00:00.000999')";

fn merge_follows_a_cursor_in_a_dynamic_field() {
    let settings = "{from: t, rename: {name: name_s, at: at_dt}, mode: merge, cursor: at, deletes: missing}";
    let mut crawl = Crawl::new(&["*_s string", "*_dt pdate"], THREE, settings);
    crawl.run("run", "inserted: 3");
    assert!(crawl.trial.attempt("plan").said.contains("carries on from the last run"));
    crawl.sql(
        "UPDATE t SET name = 'A', at = '2024-01-05' WHERE id = 1;
         DELETE FROM t WHERE id = 3;
         INSERT INTO t VALUES (4, 'backdated', '2020-01-01')",
    );
    crawl.run("run", "read: 2, inserted: 1, updated: 1, deleted: 1");
    assert_eq!(crawl.documents("id, name_s"), ["1|A", "2|b", "4|backdated"]);
    crawl.run("status", "last_value: '2024-01-05 00:00:00'");
}

fn append_goes_by_a_numeric_key_and_changes_nothing() {
    let mut crawl = Crawl::new(FIELDS, THREE, "{from: t, mode: append, cursor: id}");
    crawl.sql("INSERT INTO t VALUES (10, 'j')");
    crawl.run("run", "inserted: 4");
    crawl.sql("UPDATE t SET name = 'edited';\nINSERT INTO t VALUES (11, 'k')");
    crawl.run("run", "read: 2, inserted: 1, updated: 0, unchanged: 1");
    assert_eq!(crawl.documents("id, name"), ["10|j", "11|k", "1|a", "2|b", "3|c"]);
    crawl.run("verify", "");
}

fn a_window_is_made_equal_and_older_documents_stay_or_go() {
    let mut crawl = Crawl::new(FIELDS, THREE, "{from: t, mode: window, cursor: at, window: {exact: 48 hours}}");
    crawl.run("run --now 2024-01-03 12:00:00", "inserted: 3");
    crawl.sql("DELETE FROM t WHERE id IN (1, 2);\nUPDATE t SET name = 'C';\nINSERT INTO t VALUES (4, 'd', NULL)");
    crawl.run("run --now 2024-01-03 13:00:00", "inserted: 1, updated: 1, deleted: 1");
    assert_eq!(crawl.documents("id, name"), ["1|a", "3|C", "4|d"]);
    crawl.job(json!({}), "{from: t, mode: window, cursor: at, window: {exact: 24 hours}, keep_older: false}");
    crawl.run("run --now 2024-01-03 14:00:00", "deleted: 1");
    assert_eq!(crawl.documents("id, name"), ["3|C", "4|d"]);
}

fn mirror_undoes_edits_and_sends_fields_that_are_not_stored() {
    let mut crawl = Crawl::new(&["name text_general stored=false", "at pdate"], THREE, "{from: t}");
    crawl.run("run", "inserted: 3");
    crawl.post(json!({"delete": "1", "add": {"doc": {"id": "stray"}}}));
    crawl.sql("UPDATE t SET name = 'needle' WHERE id = 2");
    crawl.run("run", "inserted: 1, deleted: 1");
    assert_eq!(crawl.documents("id"), ["1", "2", "3"]);
    assert_eq!(SolrServer::shared().search(&crawl.core, "name:needle", &["id"]), ["2"]);
    crawl.run("verify", "");
}

fn a_full_reload_never_shows_an_empty_index() {
    let sql = "CREATE TABLE t (id int PRIMARY KEY);\nINSERT INTO t SELECT generate_series(1, 12000)";
    let mut crawl = Crawl::new(&[], sql, "{from: t, mode: full}");
    crawl.run("run", "inserted: 12000");
    crawl.sql("DELETE FROM t;\nINSERT INTO t VALUES (1), (-1)");
    let paused = crawl.trial.pause_at("documents sent");
    assert_eq!(crawl.documents("id").len(), 12000, "nothing shows before a commit");
    crawl.post(json!([]));
    assert_eq!(crawl.documents("id").len(), 12001, "another's commit shows new documents beside the old");
    let report = paused.resume().succeeded();
    assert_eq!([&report["inserted"], &report["updated"], &report["deleted"]], [1, 1, 11999]);
    assert_eq!(crawl.documents("id"), ["-1", "1"]);
}

fn flags_and_the_highest_cursor_settle_rows_with_one_key() {
    let sql = "CREATE TABLE t (id int, name text, at timestamp, _delete boolean);
        INSERT INTO t VALUES (1, 'new', '2024-01-02', false), (1, 'old', '2024-01-01', false), (2, 'b', '2024-01-01', false)";
    let mut crawl = Crawl::new(FIELDS, sql, "{from: t, mode: merge, cursor: at}");
    crawl.run("run --keep-stage", "inserted: 2");
    assert_eq!(SolrServer::shared().search("_highwater", &format!("table_s:i$_{}", crawl.core), &["id"]).len(), 2);
    crawl.sql("INSERT INTO t VALUES (2, NULL, '2024-01-03', true)");
    crawl.run("run", "deleted: 1");
    assert_eq!(crawl.documents("id, name"), ["1|new"]);
    crawl.sql("INSERT INTO t VALUES (3, 'x', '2024-01-04', false), (3, 'y', '2024-01-04', false)");
    crawl.fails("run", "several rows have this key");
}

fn a_tag_keeps_a_job_to_its_own_documents() {
    let mut crawl = Crawl::new(FIELDS, THREE, r#"{from: t, mode: full, where: id < 3, tag: {shop: 'a" OR *:*'}}"#);
    crawl.run("run", "inserted: 2");
    let second = "from: t, mode: merge, cursor: at, where: id > 1, tag: {shop: b}, deletes: {query: SELECT 1}";
    crawl.job(json!({}), &format!("{{{second}}}"));
    crawl.fails("run", "a document without this tag already has this `id`");
    crawl.job(json!({}), &format!("{{{second}, on_error: reject}}"));
    crawl.run("run", "rejected: 1, deleted: 0");
    crawl.job(json!({}), r#"{from: t, mode: full, where: id = 1, tag: {shop: 'a" OR *:*'}}"#);
    crawl.run("run", "deleted: 1");
    crawl.run("status", "waiting: 0");
    assert_eq!(crawl.documents("id, shop"), ["1|a\" OR *:*", "3|b"]);
}

fn checks_see_documents_and_other_cores() {
    let parents = SolrServer::shared().strict_core(&[]);
    SolrServer::shared().post(&format!("{parents}/update?commit=true"), &json!([{"id": "7"}]));
    let checks =
        format!("[{{unique: name}}, {{references: '{parents}(id)', columns: parent}}, {{condition: step > 0}}]");
    let sql = "CREATE TABLE t (id int PRIMARY KEY, name text, parent int, step int);
        INSERT INTO t VALUES (1, 'a', 7, 1), (2, 'b', NULL, 2), (3, 'c', 7, 3), (4, 'd', 7, 0)";
    let settings = format!("{{from: t, mode: merge, cursor: step, on_error: reject, checks: {checks}}}");
    let mut crawl = Crawl::new(&["name string", "parent plong", "step pint"], sql, &settings);
    crawl.run("run", "inserted: 3, rejected: 1");
    crawl.sql(
        "UPDATE t SET name = CASE id WHEN 2 THEN 'c' ELSE 'b' END, step = 5 WHERE id IN (2, 3);
         INSERT INTO t VALUES (5, 'a', 7, 5), (6, 'f', 8, 5)",
    );
    crawl.run("run", "updated: 2, rejected: 2");
    assert_eq!(crawl.documents("id, name"), ["1|a", "2|c", "3|b"]);
    let said = crawl.trial.attempt("errors").said;
    assert!(["unique(name)", "references", "step > 0"].iter().all(|check| said.contains(check)), "{said}");
    crawl.run("status", "waiting: 3");
}

fn verify_names_what_differs_and_repair_mends_it() {
    let mut crawl = Crawl::new(FIELDS, THREE, "{from: t, mode: merge, cursor: at, deletes: missing}");
    crawl.run("run", "inserted: 3");
    crawl.run("verify", "");
    crawl.post(json!([{"id": "2", "name": "edited", "at": "2024-01-02T00:00:00Z"}, {"id": "stray"}]));
    crawl.post(json!({"delete": "1"}));
    let ran = crawl.trial.attempt("verify");
    let found = &ran.json["tables"][0]["differences"];
    assert_eq!([&found["missing"], &found["different"], &found["extra"]], [1, 1, 1], "{}", ran.said);
    assert!(found["samples"].as_array().unwrap().iter().any(|sample| sample["columns"] == json!(["name"])), "{found}");
    crawl.run("verify --repair", "inserted: 1, deleted: 1");
    assert_eq!(crawl.documents("id, name"), ["1|a", "2|b", "3|c"]);
}

fn a_backfill_touches_only_matching_documents() {
    let mut crawl = Crawl::new(FIELDS, THREE, "{from: t, mode: merge, cursor: at}");
    crawl.run("run", "inserted: 3");
    crawl.sql("UPDATE t SET name = 'edited';\nDELETE FROM t WHERE id = 1");
    crawl.run(&format!("run --table {} --where at < '2024-01-03'", crawl.core), "updated: 1, deleted: 1");
    assert_eq!(crawl.documents("id, name"), ["2|edited", "3|c"]);
}

fn a_new_column_is_filled_in_old_documents() {
    let mut crawl = Crawl::new(FIELDS, THREE, "{from: t, mode: merge, cursor: at, new_columns: add}");
    crawl.run("run", "inserted: 3");
    crawl.sql("ALTER TABLE t ADD size int DEFAULT 9");
    crawl.run("run", "updated: 3");
    assert_eq!(crawl.documents("id, name, size"), ["1|a|9", "2|b|9", "3|c|9"]);
    crawl.run("run", "read: 1");
}

fn a_line_that_grew_takes_back_only_its_own_document() {
    let mut crawl = Crawl::new(FIELDS, "", "{}");
    crawl.job(json!({"source": "file:."}), "{from: log.csv, mode: append}");
    let mut log = std::fs::File::create(crawl.trial.folder.path().join("log.csv")).unwrap();
    for more in ["name,id\na,1\n", "b,1", "2\nc,3", "4\n"] {
        log.write_all(more.as_bytes()).unwrap();
        log.set_modified(SystemTime::now() - Duration::from_mins(5)).unwrap();
        crawl.run("run", "");
    }
    assert_eq!(crawl.documents("id, name"), ["12|b", "1|a", "34|c"]);
}
