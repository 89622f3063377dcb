//! What values become in fields, and what becomes of those that do not fit.

use highwater_engine::{Remedy, entry_id};
use highwater_testkit::ends;
use highwater_testkit::servers::SolrServer;
use serde_json::json;

use crate::support::sorted;
use crate::{Crawl, Tests, named};

pub const TESTS: Tests = named![
    times_go_in_as_utc_and_the_schema_decides_precision,
    arrays_fill_multi_valued_fields,
    a_json_array_that_arrives_as_text_fills_a_multi_valued_field,
    a_time_is_copied_to_a_text_field_as_solr_spells_it,
    wide_documents_and_long_values_arrive,
    keys_that_hold_query_syntax_stay_keys,
    a_value_that_does_not_fit_fails_the_run_before_anything_is_sent,
    a_refused_document_does_not_take_its_batch_with_it,
    a_mended_error_row_is_recycled,
    a_row_that_is_mended_by_hand_is_indexed,
];

fn times_go_in_as_utc_and_the_schema_decides_precision() {
    let fields = [
        "local pdate",
        "zoned pdate",
        "day pdate",
        "rough pfloat",
        "long pdouble",
        "big plong",
        "yes boolean",
        "raw binary",
        "json string",
    ];
    let sql = r#"CREATE TABLE t (id int PRIMARY KEY, local timestamp, zoned timestamptz, day date, rough float8, long numeric, big bigint, yes bool, raw bytea, json json);
        INSERT INTO t VALUES (1, '2024-07-01 12:00:00.123999', '1969-12-31 23:59:59.9995+00', '2024-07-01', 0.123456789, 1.00000000000000000001, 9007199254740993, true, '\x00ff', '{"set": 1}'),
          (2, '2024-01-01', NULL, '0001-01-01', 1e30, 'NaN', NULL, false, NULL, '[1]')"#;
    let mut crawl = Crawl::new(&fields, sql, "{}");
    crawl.job(json!({"timezone": "Europe/Madrid"}), "{from: t}");
    crawl.run("run", "inserted: 2");
    assert_eq!(
        crawl.documents("local, zoned, day"),
        [
            "2023-12-31 23:00:00|NULL|0001-01-01 00:00:00",
            "2024-07-01 10:00:00.123000|1969-12-31 23:59:59.999000|2024-07-01 00:00:00"
        ]
    );
    assert_eq!(
        crawl.documents("id, long, big, yes, raw, json"),
        [r#"1|1|9007199254740993|1|AP8=|{"set": 1}"#, "2|NaN|NULL|0|NULL|[1]"]
    );
    assert_eq!(crawl.documents("id, rough")[0], "1|0.12345679");
    crawl.run("verify", "");
}

fn arrays_fill_multi_valued_fields() {
    let fields = [
        "words string multiValued=true",
        "sizes pint multiValued=true stored=false",
        "times pdate multiValued=true",
        "listed string multiValued=true",
        "plain string multiValued=true",
    ];
    let sql = r#"CREATE TABLE t (id int PRIMARY KEY, words text[], sizes int[], times timestamptz[], listed jsonb, plain text);
        INSERT INTO t VALUES (1, ARRAY['a,b', NULL, 'NULL', 'q"\'], '{{3,1},{2,1}}', '{2024-01-01 01:00+01}', '["x", 2, null, {"set": 1}]', '{a,b}'),
          (2, '{}', NULL, NULL, '"one"', '[1, 2]')"#;
    let mut crawl = Crawl::new(&fields, sql, "{from: t}");
    crawl.run("run", "inserted: 2");
    assert_eq!(
        crawl.documents("id, words, sizes, times, listed, plain"),
        [
            r#"1|[a,b, NULL, q"\]|[1, 1, 2, 3]|[2024-01-01 00:00:00]|[x, 2, {"set": 1}]|[{a,b}]"#,
            "2|NULL|NULL|NULL|[one]|[[1, 2]]"
        ]
    );
    crawl.run("verify", "");
    crawl.sql("UPDATE t SET words = '{b,a}' WHERE id = 2");
    crawl.fails("verify", "words");
    crawl.job(json!({}), "{query: 'SELECT words AS id FROM t'}");
    crawl.fails("run", "`id` is an array, and its field takes one value");
}

fn a_json_array_that_arrives_as_text_fills_a_multi_valued_field() {
    let fields =
        ["sizes pint multiValued=true", "words string multiValued=true", "whole string", "at pdate multiValued=true"];
    let sql = r#"CREATE TABLE t (id INTEGER PRIMARY KEY, words TEXT, at TEXT);
        INSERT INTO t VALUES (1, '["a, b", null, "[1]"]', '2024-01-01 10:00:00'), (2, '[1] and [2]', NULL), (3, '"a"', NULL);
        CREATE TABLE part (id INTEGER, size INTEGER);
        INSERT INTO part VALUES (1, 7), (1, 7), (2, 8)"#;
    for (source, aggregate) in [("mysql", "JSON_ARRAYAGG"), ("sqlite", "json_group_array")] {
        let query =
            format!("SELECT t.*, words AS whole, (SELECT {aggregate}(size) FROM part WHERE id = t.id) AS sizes FROM t");
        let settings = json!({"query": query, "mode": "merge", "cursor": "at", "deletes": "missing"}).to_string();
        let mut crawl = Crawl::from(ends::kind(source), SolrServer::shared().strict_core(&fields), sql, &settings);
        crawl.run("run", "inserted: 3");
        assert_eq!(
            crawl.documents("id, sizes, words, whole"),
            [r#"1|[7, 7]|[a, b, [1]]|["a, b", null, "[1]"]"#, "2|[8]|[[1] and [2]]|[1] and [2]", r#"3|NULL|["a"]|"a""#]
        );
        crawl.sql("UPDATE t SET at = '2024-01-02 10:00:00', words = '[]' WHERE id = 1");
        crawl.run("run", "inserted: 0, deleted: 0");
        assert_eq!(crawl.documents("id, words, at")[0], "1|NULL|[2024-01-02 10:00:00]");
        crawl.run("verify", "");
    }
}

fn a_time_is_copied_to_a_text_field_as_solr_spells_it() {
    let solr = SolrServer::shared();
    let sql = "CREATE TABLE t AS SELECT 1 AS id, timestamp '2024-01-01 10:00:00' AS at";
    let crawl = Crawl::new(&["at pdate", "copy string"], sql, "{from: t}");
    solr.post(&format!("{}/schema", crawl.core), &json!({"add-copy-field": {"source": "at", "dest": "copy"}}));
    crawl.run("run", "inserted: 1");
    assert_eq!(solr.search(&crawl.core, "copy:2024-01-01T10*", &["id"]), ["1"]);
}

/// Solr's binary format spells sizes in another way from 31 on, and again from 159.
fn wide_documents_and_long_values_arrive() {
    let names: Vec<_> = (1..=200).map(|size| format!("f{size}")).collect();
    let columns: Vec<_> = names.iter().zip(1..).map(|(name, size)| format!("repeat('x', {size}) AS {name}")).collect();
    let sql = format!("CREATE TABLE t AS SELECT 1 AS id, {}, repeat('é😀', 5000) AS f0", columns.join(", "));
    let mut crawl = Crawl::new(&["f* string"], &sql, "{from: t}");
    crawl.run("run", "inserted: 1");
    let all = format!("{}, f0", names.join(", "));
    assert_eq!(crawl.documents(&all), crawl.sql(&format!("SELECT {all} FROM t")));
}

fn keys_that_hold_query_syntax_stay_keys() {
    let keys = r#"ARRAY['*:*', '*', 'a OR b', 'a', 'A', 'a ', ' a', 'a,b', 'b', '"', '\', '{!lucene}*:*', '${x}', '[* TO *]', 'x''y', '&q=1%+', E'a\nb', 'é😀', '-a', 'a!b']"#;
    let sql = format!(
        "CREATE TABLE t (id text PRIMARY KEY, step int);\nINSERT INTO t SELECT * FROM unnest({keys}) WITH ORDINALITY"
    );
    let mut crawl = Crawl::new(&["step pint"], &sql, "{from: t, mode: merge, cursor: step, deletes: missing}");
    crawl.run("run", "inserted: 20");
    crawl.run("verify", "");
    crawl.sql("UPDATE t SET step = step + 100");
    crawl.run("run", "inserted: 0, updated: 20");
    crawl.sql("UPDATE t SET step = 200 WHERE id = '${x}';\nDELETE FROM t WHERE id NOT IN ('a', 'b', '${x}')");
    crawl.run("run", "deleted: 17");
    crawl.run("run", "read: 1");
    assert_eq!(crawl.documents("id, step"), sorted(crawl.sql("SELECT * FROM t")));
}

fn a_value_that_does_not_fit_fails_the_run_before_anything_is_sent() {
    let fields = ["n pint", "ns pint multiValued=true", "at pdate", "name string required=true"];
    let sql = "CREATE TABLE t (id text, n bigint, ns text[], at timestamp, name text DEFAULT 'x');
        INSERT INTO t VALUES ('good')";
    let mut crawl = Crawl::new(&fields, sql, "{from: t}");
    for (row, words) in [
        ("(id, n) VALUES ('bad', 3000000000)", "fits(n)"),
        ("(id, ns) VALUES ('bad', '{1,two}')", "fits(ns)"),
        ("(id, at) VALUES ('bad', 'infinity')", "fits(at)"),
        ("(id, name) VALUES ('bad', NULL)", "not_null(name)"),
        ("(id) VALUES ('')", "`id` is empty"),
        ("(id) VALUES (NULL)", "not_null(id)"),
    ] {
        crawl.sql(&format!("DELETE FROM t WHERE id IS DISTINCT FROM 'good';\nINSERT INTO t {row}"));
        crawl.fails("run", words);
    }
    crawl.post(json!([]));
    assert!(crawl.documents("id").is_empty());
}

const PLACES: &str = "CREATE TABLE t (id int PRIMARY KEY, spot text, step int);
    INSERT INTO t SELECT n, CASE WHEN n % 1000 = 500 THEN 'nowhere' ELSE '1,2' END, n FROM generate_series(1, 5000) n";

fn a_refused_document_does_not_take_its_batch_with_it() {
    let mut crawl = Crawl::new(&["spot location", "step pint"], PLACES, "{from: t, mode: merge, cursor: step}");
    crawl.fails("run", "500\\\" fails `solr`: ERROR: [doc=");
    crawl.job(json!({}), "{from: t, mode: merge, cursor: step, on_error: reject, max_errors: 4}");
    crawl.fails("run", "max_errors");
    crawl.job(json!({}), "{from: t, mode: merge, cursor: step, on_error: reject}");
    crawl.run("run", "rejected: 5");
    assert_eq!(crawl.documents("id").len(), 4995);
    assert!(crawl.trial.attempt("errors").said.contains("Unable to parse shape"));

    crawl.sql("UPDATE t SET spot = CASE id WHEN 1 THEN 'lost' ELSE '3,4' END, step = 9000 WHERE id IN (1, 500)");
    crawl.run("run", "inserted: 1, updated: 1, rejected: 1, waiting: 5");
    assert_eq!(SolrServer::shared().search(&crawl.core, "id:(1+500)", &["id", "spot"]), ["1|1,2", "500|3,4"]);
}

fn a_mended_error_row_is_recycled() {
    let (solr, settings) =
        (SolrServer::shared(), "{from: t, where: id = 500 OR id = 501, mode: merge, cursor: step, on_error: recycle}");
    let mut crawl = Crawl::new(&["spot location", "step pint"], PLACES, settings);
    crawl.run("run", "inserted: 1, rejected: 1");
    crawl.run("run", "rejected: 0, waiting: 1");
    let entries = solr.search("_highwater", &format!("table_s:e$_{}", crawl.core), &["id", "body_t"]);
    let [(id, body)] = entries.iter().filter_map(|entry| entry.split_once('|')).collect::<Vec<_>>()[..] else {
        panic!("{entries:?}")
    };
    solr.post("_highwater/update?commit=true", &json!([{"id": id, "body_t": {"set": body.replace("nowhere", "5,6")}}]));
    crawl.run("run", "inserted: 1, waiting: 0");
    assert_eq!(crawl.documents("id, spot"), ["500|5,6", "501|1,2"]);
}

fn a_row_that_is_mended_by_hand_is_indexed() {
    let settings = "{from: t, where: id = 500 OR id = 501, mode: merge, cursor: step, on_error: reject}";
    let mut crawl = Crawl::new(&["spot location", "step pint"], PLACES, settings);
    crawl.run("run", "inserted: 1, rejected: 1");
    let pipeline = highwater::Pipeline::from_file(&crawl.trial.folder.path().join("highwater.yaml")).unwrap();
    let engine = pipeline.engine(Default::default(), &|_| {});
    let table = &engine.tables().unwrap()[0];
    let mend = |spot: &str| {
        let entry = entry_id(&engine.rejected(table, &mut |_, _| true).unwrap().rows[0]);
        engine.mend(table, &entry, &Remedy::Recycle(vec![("spot".to_owned(), Some(spot.to_owned()))])).unwrap()
    };
    assert!(!mend("elsewhere"));
    assert!(mend("5,6"));
    assert_eq!(crawl.documents("id, spot"), ["500|5,6", "501|1,2"]);
}
