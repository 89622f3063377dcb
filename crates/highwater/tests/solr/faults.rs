//! Wrong jobs, dead runs, and a Solr that goes down.

use std::time::Duration;

use highwater_testkit::ends;
use highwater_testkit::servers::{SolrServer, SolrSetup};
use serde_json::json;

use crate::modes::{FIELDS, THREE};
use crate::support::{Ran, sorted};
use crate::{Crawl, Tests, named};

pub const TESTS: Tests = named![
    what_is_wrong_with_a_job_is_named,
    a_run_that_dies_anywhere_is_made_good_by_the_next,
    what_a_dead_run_sent_is_removed_if_the_source_lost_it,
    an_emptied_or_restored_core_is_read_again,
    a_second_run_is_busy_wherever_the_first_one_runs,
    a_mass_delete_is_refused,
    the_next_run_ends_right_after_solr_went_down,
];

const BY_CLOCK: &str = "{from: t, mode: merge, cursor: at, since: last_run}";

fn what_is_wrong_with_a_job_is_named() {
    let mut crawl = Crawl::new(&["names string", "at pdate", "words text_general"], THREE, "{from: t}");
    crawl.fails(
        "run",
        "no field `name`. Use `rename` or `exclude`, or `new_columns: add` to add it. Did you mean `names`?",
    );
    for (settings, words) in [
        ("{from: t, exclude: [id, name]}", "tells documents apart by `id`"),
        ("{from: t, exclude: name, key: at}", "tells documents apart by `id`"),
        ("{from: t, rename: {name: words}, mode: merge, cursor: name}", "`words` cannot be searched exactly"),
        ("{from: t, exclude: name, tag: {words: a}}", "`words` cannot be searched exactly"),
        ("{query: 'SELECT id, 1 AS at FROM t'}", "`at` is of type integer"),
    ] {
        crawl.job(json!({}), settings);
        crawl.fails("run", words);
    }
    let url = crawl.trial.target.url();
    crawl.job(json!({"target": url.replace("sesame", "barley")}), "{from: t}");
    let ran = crawl.trial.attempt("run");
    ran.failed_saying("does not accept this user name and password");
    assert!(!ran.said.contains("barley"));
    crawl.job(json!({"target": url.replace("crawler:open%20sesame@", "")}), "{from: t}");
    crawl.fails("run", "asks for a user name and password");
    crawl.core = "nowhere".to_owned();
    crawl.job(json!({}), "{from: t}");
    crawl.fails("run", "has no core or collection `nowhere`");
    // A proxy is for other hosts. This one is the source's port, which speaks no HTTP.
    let proxy = crawl.trial.source.url().replace("postgres://postgres@", "http://");
    let ran = crawl.trial.command("run").env("ALL_PROXY", proxy).env_remove("NO_PROXY").env_remove("no_proxy").output();
    Ran::from(ran.unwrap()).failed_saying("has no core or collection");
}

fn a_run_that_dies_anywhere_is_made_good_by_the_next() {
    // The highest values come first, so a half-filled core looks up to date.
    let sql =
        "CREATE TABLE t (id int PRIMARY KEY, step int);\nINSERT INTO t SELECT n, -n FROM generate_series(1, 20000) n";
    let mut crawl = Crawl::new(&["step pint"], sql, "{from: t, mode: merge, cursor: step}");
    assert_eq!(crawl.trial.fail_at("documents sent=die").code, None);
    crawl.post(json!([]));
    assert!((1..20000).contains(&crawl.documents("id").len()));
    crawl.run("run", "read: 20000");
    crawl.sql("CREATE TABLE gone (id int)");
    crawl.job(json!({}), "{from: t, mode: merge, cursor: step, deletes: {query: SELECT id FROM gone}}");
    for (step, failpoint) in (1..).zip(["staged", "documents sent", "applied", "index committed", "committed"]) {
        crawl.sql(&format!(
            "UPDATE t SET step = {step} * 100000 + id WHERE id % 1000 = {step};
             DELETE FROM t WHERE id = 90 + {step};
             INSERT INTO gone VALUES (90 + {step})"
        ));
        assert_eq!(crawl.trial.fail_at(&format!("{failpoint}=die")).code, None, "{failpoint}");
        assert!(crawl.run("run", "")["read"].as_u64() < Some(100), "{failpoint}");
    }
    assert_eq!(crawl.documents("id, step"), sorted(crawl.sql("SELECT * FROM t")));
}

fn what_a_dead_run_sent_is_removed_if_the_source_lost_it() {
    let mut crawl = Crawl::new(FIELDS, THREE, "{from: t}");
    assert_eq!(crawl.trial.fail_at("applied=die").code, None);
    crawl.sql("DELETE FROM t WHERE id = 2");
    crawl.run("run", "deleted: 1");
    assert_eq!(crawl.documents("id"), ["1", "3"]);
}

fn an_emptied_or_restored_core_is_read_again() {
    let (mut crawl, solr) = (Crawl::new(FIELDS, THREE, BY_CLOCK), SolrServer::shared());
    crawl.run("run --now 2024-02-01 00:00:00", "inserted: 3");
    crawl.trial.target.drop_table(&crawl.core);
    crawl.run("run --now 2024-02-02 00:00:00", "inserted: 3");
    let core = crawl.core.clone();
    // Both orders return before they are carried out.
    let order = |command: &str, progress: &str| {
        solr.get(&format!("{core}/replication?command={command}&name=before"));
        let is_done =
            || solr.get(&format!("{core}/replication?command={progress}")).to_string().contains("\"success\"");
        assert!((0..600).map(|_| std::thread::sleep(Duration::from_millis(50))).any(|()| is_done()), "{command}");
    };
    order("backup", "details");
    crawl.sql("INSERT INTO t VALUES (4, 'd', '2024-02-02 12:00:00')");
    crawl.run("run --now 2024-02-03 00:00:00", "read: 1");
    order("restore", "restorestatus");
    assert_eq!(crawl.documents("id").len(), 3);
    crawl.run("run --now 2024-02-04 00:00:00", "inserted: 1");
    crawl.run("run --now 2024-02-05 00:00:00", "read: 0");
}

fn a_second_run_is_busy_wherever_the_first_one_runs() {
    let crawl = Crawl::new(FIELDS, THREE, "{from: t}");
    let paused = crawl.trial.pause_at("staged");
    assert_eq!(crawl.trial.attempt("run").json["tables"][0]["status"], "busy");
    // With another temporary folder, a run knows as little of the first as one on another machine does.
    let elsewhere =
        || Ran::from(crawl.trial.command("run --json").env("TMPDIR", crawl.trial.folder.path()).output().unwrap());
    elsewhere().failed_saying("another run");
    crawl.run("plan", "");
    paused.resume().succeeded();
    elsewhere().succeeded();
}

fn a_mass_delete_is_refused() {
    let sql = "CREATE TABLE t (id int PRIMARY KEY);\nINSERT INTO t SELECT generate_series(1, 200)";
    let mut crawl = Crawl::new(&[], sql, "{from: t}");
    crawl.post(json!([{"id": "theirs"}]));
    crawl.fails("run", "rows that Highwater did not load");
    crawl.job(json!({}), "{from: t, mode: mirror}");
    crawl.run("run", "inserted: 200, deleted: 1");
    crawl.sql("DELETE FROM t WHERE id > 10");
    crawl.fails("run", "--allow-mass-delete");
    assert_eq!(crawl.documents("id").len(), 200);
}

/// Also covers TLS, and a server that has no `_default` to make the ledger from.
fn the_next_run_ends_right_after_solr_went_down() {
    let mut solr = SolrServer::start(SolrSetup::Encrypted);
    let settings = "{from: t, rename: {name: name_s, at: at_dt}, mode: merge, cursor: at, deletes: missing}";
    let job = json!({"target": solr.url(), "retries": 0});
    let mut crawl = Crawl::from(ends::kind("postgres"), solr.strict_core(&[]), THREE, settings);
    crawl.job(job.clone(), settings);
    crawl.fails("run", "bin/solr create -c _highwater");
    assert_eq!(solr.get("admin/cores?action=STATUS")["initFailures"], json!({}));

    crawl.core = "crashing".to_owned();
    solr.default_core(&crawl.core);
    crawl.job(json!({"target": solr.url().split('?').next()}), settings);
    crawl.fails("run", "sslrootcert");
    crawl.job(job, settings);
    crawl.run("run", "inserted: 3");
    crawl.sql("UPDATE t SET name = 'B', at = '2024-01-09' WHERE id = 2;\nDELETE FROM t WHERE id = 1");
    let paused = crawl.trial.pause_at("documents sent");
    solr.daemon.stop();
    paused.resume().failed_saying("cannot connect to");
    solr.restart();
    crawl.run("run", "deleted: 1");
    assert_eq!(solr.search(&crawl.core, "*:*", &["id", "name_s"]), ["2|B", "3|c"]);
}
