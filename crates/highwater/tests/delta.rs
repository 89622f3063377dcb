//! Delta tables as other programs see them, and tables that other programs write too.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use highwater_testkit::ends::{Rows, deltalake, kind};
use serde_json::{Value, json};
use support::{Trial, sorted};

const MERGE: &str = "{mode: merge, cursor: version}";
const MARKING: &str = "{mode: merge, cursor: version, deletes: missing, deletion_vectors: true}";
const COLUMNS: [&str; 3] = ["id", "version", "note"];
/// The rows in a full data file.
const FILE: u32 = 128 * 1024;

/// A job from an SQLite table with the ids from 1 to `rows`.
fn trial(settings: &str, rows: u32) -> Trial {
    let mut trial = Trial::new(kind("sqlite"), kind("delta"));
    trial.source.sql(&format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, version INTEGER, note TEXT);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) INSERT INTO t SELECT i, i, 'a' FROM n"
    ));
    trial.table(settings);
    trial
}

fn loaded(settings: &str, rows: u32) -> Trial {
    let trial = trial(settings, rows);
    trial.run("run");
    trial
}

impl Trial {
    fn path(&self) -> PathBuf {
        self.folder.path().join("target/t")
    }

    fn python(&self, expression: &str) -> Value {
        deltalake(&self.path(), expression)
    }

    fn set(&self, property: &str, value: &str) {
        self.python(&format!("table.alter.set_table_properties({{'{property}': '{value}'}})"));
    }

    fn edit(&mut self, condition: &str) {
        let next = "(SELECT max(version) FROM t) + 1";
        self.source.sql(&format!("UPDATE t SET note = note || '+', version = {next} WHERE {condition}"));
    }

    fn add_row(&mut self) {
        self.source.sql("INSERT INTO t SELECT max(id) + 1, max(version) + 1, 'new' FROM t");
    }

    fn live_files(&self) -> BTreeSet<String> {
        serde_json::from_value(self.python("[uri.rsplit('/')[-1] for uri in table.file_uris()]")).unwrap()
    }

    fn files(&self, folder: &str, ending: &str) -> BTreeSet<String> {
        let names =
            fs::read_dir(self.path().join(folder)).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.ends_with(ending)).collect()
    }

    fn commit(&self, version: u32) -> PathBuf {
        self.path().join(format!("_delta_log/{version:020}.json"))
    }

    #[track_caller]
    fn assert_equal(&mut self) {
        assert!(self.rows("t", &COLUMNS) == sorted(self.source.rows("t", &COLUMNS)), "the target differs");
    }

    /// The table's rows as Highwater reads them.
    fn read_back(&self, columns: &[&str]) -> Rows {
        let folder = tempfile::tempdir().unwrap();
        let mut copy = (kind("sqlite").create)(&folder.path().join("copy"));
        self.run(&format!("sync {} {}", self.target.url(), copy.url()));
        sorted(copy.rows("t", columns))
    }
}

#[test]
fn a_run_is_one_commit_and_touches_only_the_files_with_its_keys() {
    let mut trial = loaded(MERGE, 2 * FILE + 40_000);
    let before = trial.live_files();
    assert_eq!((before.len(), trial.python("table.protocol()[:2]")), (3, json!([1, 2])));
    trial.run("run");
    assert_eq!(trial.live_files(), before);

    // Statistics have to rule out the middle file, for it cannot be opened.
    let (middle, aside) = (trial.path().join(before.iter().nth(1).unwrap()), trial.folder.path().join("aside"));
    fs::rename(&middle, &aside).unwrap();
    trial.edit("id = 5");
    trial.add_row();
    let report = trial.run("run");
    fs::rename(aside, middle).unwrap();
    assert_eq!((&report["updated"], &report["inserted"]), (&json!(1), &json!(1)));
    assert_eq!(before.difference(&trial.live_files()).collect::<Vec<_>>(), [before.first().unwrap()]);
    assert_eq!(trial.python("table.version()"), 2);
    trial.assert_equal();
}

#[test]
fn statistics_never_hide_a_row_from_another_reader() {
    let mut trial = Trial::new(kind("postgres"), kind("delta"));
    trial.source.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP, z timestamptz, d DATE, m NUMERIC(9,7), n NUMERIC(38,0), s TEXT, f FLOAT8);
         INSERT INTO t VALUES (1, '1969-12-31 23:59:59.999999', '2024-01-01 00:00:00.000001Z', '0001-01-01', 1e-7, 1, 'a', 1),
           (2, '2024-01-01 00:00:00.000001', NULL, '9999-12-31', 2.5, 9007199254740993, repeat('é', 99), 'NaN')",
    );
    trial.table("{}");
    trial.run("run");
    let found = trial.python(
        "[row['id'] in table.to_pyarrow_table(filters=pyarrow.compute.field(name) == pyarrow.scalar(value, \
           table.to_pyarrow_table()[name].type))['id'].to_pylist() \
          for row in table.to_pyarrow_table().to_pylist() for name, value in row.items() if value is not None and value == value]",
    );
    assert_eq!(found, json!(vec![true; 14]));
    assert_eq!(trial.python("table.to_pyarrow_table(filters=pyarrow.compute.field('z').is_null()).num_rows"), 1);
}

#[test]
fn deletion_vectors_leave_files_in_place_until_most_of_their_rows_are_gone() {
    let mut trial = loaded(MERGE, 1000);
    let first = trial.live_files();
    trial.table(MARKING);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..12 {
        trial.edit(&format!("id % 97 = {}", random.u32(..97)));
        trial.source.sql(&format!("DELETE FROM t WHERE id % 211 = {}", random.u32(..211)));
        trial.run("run");
        trial.assert_equal();
        if trial.python("table.version()").as_u64() < Some(8) {
            assert!(trial.live_files().is_superset(&first));
        }
    }
    assert!(!trial.files("", ".bin").is_empty() && trial.live_files().len() <= 8);
    assert_eq!(trial.read_back(&COLUMNS), trial.rows("t", &COLUMNS));

    let marked = trial.live_files();
    trial.edit("id > 100");
    trial.run("run");
    assert!(trial.live_files().is_disjoint(&first) && trial.live_files() != marked);
    trial.assert_equal();
}

#[test]
fn many_runs_leave_few_files_and_a_short_log() {
    let mut trial = loaded(MERGE, 5);
    trial.set("delta.deletedFileRetentionDuration", "interval 0 seconds");
    trial.set("delta.logRetentionDuration", "interval 0 seconds");
    let long_ago = SystemTime::now() - Duration::from_secs(2 * 86_400);
    for (name, time) in [
        ("dead.highwater.parquet", long_ago),
        ("theirs.parquet", long_ago),
        ("new.highwater.parquet", SystemTime::now()),
    ] {
        fs::File::create(trial.path().join(name)).unwrap().set_modified(time).unwrap();
    }
    for _ in 3..=30 {
        trial.add_row();
        trial.run("run");
    }
    let (live, all) = (trial.live_files(), trial.files("", ".parquet"));
    assert!(live.len() <= 8, "{live:?}");
    assert_eq!(all.difference(&live).collect::<Vec<_>>(), ["new.highwater.parquet", "theirs.parquet"]);
    assert!(!trial.commit(19).exists());

    fs::remove_file(trial.commit(30)).unwrap();
    trial.assert_equal();
    assert_eq!(trial.run("run")["read"], 1);
}

#[test]
fn by_default_old_versions_stay_readable_and_compaction_is_no_change() {
    let mut trial = loaded("{mode: append, cursor: id}", 5);
    trial.set("delta.appendOnly", "true");
    for _ in 0..20 {
        trial.add_row();
        trial.run("run");
    }
    assert!(trial.live_files().len() <= 8);
    assert_eq!(trial.files("_delta_log", ".checkpoint.parquet").len(), 2);
    assert_eq!(trial.python("deltalake.DeltaTable(path, version=2).to_pyarrow_table().num_rows"), 6);
    assert_eq!(trial.python("table.vacuum(full=True)"), json!([]));
    trial.table(MERGE);
    trial.edit("id = 1");
    trial.attempt("run").failed_saying("`appendOnly`");
}

#[test]
fn a_death_at_any_step_leaves_a_whole_table() {
    let mut trial = loaded(MARKING, 50);
    trial.set("delta.checkpointInterval", "1");
    trial.set("delta.deletedFileRetentionDuration", "interval 0 seconds");
    for (step, is_committed) in [("written", false), ("swept", true), ("checkpointed", true)] {
        let before = trial.rows("t", &COLUMNS);
        trial.edit("id = 7");
        assert_eq!(trial.fail_at(&format!("{step}=die")).code, None);
        assert_eq!(trial.rows("t", &COLUMNS) != before, is_committed, "at {step}");
        trial.run("run");
        trial.assert_equal();
    }
}

#[test]
fn another_writers_commit_is_kept_and_the_run_starts_again() {
    let mut trial = loaded(MERGE, 3);
    trial.edit("id = 1");
    let paused = trial.pause_at("written");
    trial.python("write({'id': [99], 'version': [0], 'note': ['theirs']}, mode='append')");
    let theirs = fs::read(trial.commit(1)).unwrap();
    paused.resume().succeeded();
    assert_eq!(fs::read(trial.commit(1)).unwrap(), theirs);
    assert_eq!(trial.rows("t", &["id", "note"]), ["1|a+", "2|a", "3|a", "99|theirs"]);
    assert_eq!(trial.files("", ".highwater.parquet").len(), 2, "the first attempt's file is left");
}

#[test]
fn a_table_that_is_dropped_during_a_run_gets_a_first_load() {
    let mut trial = loaded(MERGE, 3);
    trial.edit("id = 1");
    let paused = trial.pause_at("written");
    trial.target.drop_table("t");
    assert_eq!(paused.resume().succeeded()["inserted"], 3);
    trial.assert_equal();
}

#[test]
fn the_state_outlives_other_programs_upkeep_and_goes_back_with_a_restore() {
    let mut trial = loaded(MERGE, 3);
    let state = "table.metadata().configuration['highwater.state']";
    let first = trial.python(state);
    trial.add_row();
    trial.run("run");
    trial.python("table.restore(0)");
    assert_eq!(trial.python(state), first);
    assert_eq!(trial.run("run")["inserted"], 1);

    trial.python("table.optimize.compact()");
    trial.python("table.create_checkpoint()");
    (0..4).for_each(|version| fs::remove_file(trial.commit(version)).unwrap());
    trial.edit("id = 2");
    assert_eq!(trial.run("run")["read"], 2);
    trial.assert_equal();
}

#[test]
fn another_programs_table_keeps_its_types_and_its_streams() {
    let mut trial = trial("{mode: merge, on_error: reject}", 200);
    trial.python(
        "write({'id': pyarrow.array([1], 'int8'), 'version': [0], 'note': ['old'], 'own': [1.5]}, name='theirs', \
           configuration={'delta.checkpointInterval': '1'}, \
           commit_properties=deltalake.CommitProperties(app_transactions=[deltalake.Transaction('feed', 7)]))",
    );
    assert_eq!(trial.run("run")["rejected"], 73);
    (0..2).for_each(|version| fs::remove_file(trial.commit(version)).unwrap());
    let facts = "[table.metadata().name, table.transaction_version('feed'), table.to_pyarrow_table()['id'].type]";
    assert_eq!(trial.python(facts), json!(["theirs", 7, "int8"]));
    assert_eq!(trial.rows("t", &["id", "note", "own"])[..2], ["100|a|NULL", "101|a|NULL"]);
    assert!(trial.rows("t", &["id", "note", "own"]).contains(&"1|a|1.5".to_owned()));
}

#[test]
fn a_partitioned_table_with_nested_columns_is_read_but_not_written() {
    let trial = trial(MERGE, 1);
    trial.python(
        "write({'id': [1, 2], 'day': [datetime.date(2024, 1, 2), None], 'shop': ['a b/c:%', 'x'], 'tags': [[1, 2], None]}, \
           partition_by=['day', 'shop'])",
    );
    trial.python("table.create_checkpoint()");
    assert_eq!(trial.read_back(&["id", "day", "shop", "tags"]), ["1|2024-01-02|a b/c:%|[1,2]", "2|NULL|x|NULL"]);
    trial.attempt("run").failed_saying("partitions, by `day`");
}

#[test]
fn sparks_wide_timestamps_are_read_in_any_year() {
    let trial = trial(MERGE, 1);
    let rows = "{'at': pyarrow.array([datetime.datetime(9999, 12, 31)], pyarrow.timestamp('us', 'UTC'))}";
    trial.python(&format!("write({rows})"));
    trial.python(&format!(
        "pyarrow.parquet.write_table(pyarrow.table({rows}), table.file_uris()[0], use_deprecated_int96_timestamps=True, store_schema=False)"
    ));
    assert!(trial.read_back(&["at"])[0].starts_with("9999-12-31 00:00:00"));
}

#[test]
fn features_are_refused_by_name_and_the_table_is_left_alone() {
    let trial = loaded(MERGE, 3);
    let protocol = |readers: &[&str], writers: &[&str]| {
        let versions = json!({ "minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": readers, "writerFeatures": writers });
        json!({ "protocol": versions })
    };
    let property = |name: &str, value: &str| {
        let commit = fs::read_to_string(trial.commit(0)).unwrap();
        let mut line: Value =
            serde_json::from_str(commit.lines().find(|line| line.contains("metaData")).unwrap()).unwrap();
        line["metaData"]["configuration"][name] = value.into();
        line
    };
    let outside = json!({ "add": { "path": "../u/a.parquet", "size": 1, "modificationTime": 0 } });
    for (action, words, is_readable) in [
        (protocol(&["typeWidening"], &["typeWidening"]), "`typeWidening`", false),
        (protocol(&[], &["rowTracking"]), "`rowTracking`", true),
        (property("delta.columnMapping.mode", "name"), "`columnMapping`", false),
        (property("delta.enableChangeDataFeed", "true"), "`changeDataFeed`", true),
        (property("delta.constraints.positive", "id > 0"), "`checkConstraints`", true),
        (outside, "outside its folder", false),
    ] {
        fs::write(trial.commit(1), action.to_string()).unwrap();
        trial.attempt("run").failed_saying(words);
        assert_eq!(trial.attempt("verify").code == Some(0), is_readable, "{words}");
        assert_eq!((trial.files("_delta_log", "").len(), trial.files("", ".parquet").len()), (2, 1));
    }
}

#[test]
fn damage_is_named_and_never_written_over() {
    let mut trial = loaded(MARKING, 50);
    for _ in 0..2 {
        trial.edit("id = 7");
        trial.run("run");
    }
    let vector = trial.path().join(trial.files("", ".bin").first().unwrap());
    let mut flipped = fs::read(&vector).unwrap();
    *flipped.iter_mut().nth_back(4).unwrap() ^= 1;
    let data = trial.path().join(trial.live_files().first().unwrap());
    for (file, content, words) in [
        (vector, Some(flipped), "deletion vector is corrupt"),
        (data.clone(), Some(b"PAR1 and no more".to_vec()), "not valid Parquet"),
        (data, None, "is missing"),
        (trial.commit(2), Some(b"{\"add\": {\"pa".to_vec()), "not valid Delta Lake"),
        (trial.commit(1), None, "is missing"),
    ] {
        let intact = fs::read(&file).unwrap();
        content.map_or_else(|| fs::remove_file(&file), |content| fs::write(&file, content)).unwrap();
        trial.attempt("verify --repair").failed_saying(words);
        assert!(!trial.commit(3).exists());
        fs::write(&file, intact).unwrap();
    }
}
