//! Random histories of changes, open transactions, runs and failures, against a plain model of each mode.

use std::collections::BTreeMap;

use highwater_testkit::ends::{self, Kind};
use serde_json::{Value, json};

use crate::support::{Trial, sorted, yaml};

const STEPS: usize = 45;
const COLUMNS: [&str; 4] = ["id", "n", "parent", "version"];
const WINDOW: i64 = 4;

#[derive(Clone, Copy, Debug)]
struct Row {
    /// A negative one is broken, where there are checks.
    n: Option<i64>,
    parent: i64,
    version: i64,
}

type Table = BTreeMap<i64, Row>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Mirror,
    Full,
    Append,
    Merge,
    MergeMissing,
    Window,
    Reject,
    Recycle,
}

impl Mode {
    fn settings(self) -> &'static str {
        match self {
            Self::Mirror => "{}",
            Self::Full => "{mode: full}",
            Self::Append => "{mode: append, cursor: version, key: id}",
            Self::Merge => "{mode: merge, cursor: version}",
            Self::MergeMissing => "{mode: merge, cursor: version, deletes: missing}",
            Self::Window => "{mode: window, cursor: version, window: {behind_max: 4}}",
            Self::Reject => "{mode: merge, cursor: version, on_error: reject, checks: [{condition: n >= 0}]}",
            Self::Recycle => {
                "{mode: merge, cursor: version, on_error: recycle, checks: [{condition: n >= 0}, {references: parents(id), columns: parent}]}"
            }
        }
    }

    fn has_checks(self) -> bool {
        matches!(self, Self::Reject | Self::Recycle)
    }
}

struct History {
    trial: Trial,
    mode: Mode,
    has_transactions: bool,
    random: fastrand::Rng,
    /// The last number that was drawn, for ids and versions alike.
    counter: i64,
    /// The source has the parents from 0 to this.
    parents: i64,
    source: Table,
    /// The rows of each connection's open transaction.
    open: BTreeMap<&'static str, Table>,
    /// `None` while there is no such table.
    target: Option<Table>,
    errors: Table,
    log: Vec<String>,
}

impl History {
    fn new(source: &Kind, target: &Kind, mode: Mode, seed: u64) -> Self {
        let mut trial = Trial::new(source, target);
        trial.source.sql(
            "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, parent INTEGER, version INTEGER NOT NULL);
             CREATE TABLE parents (id INTEGER PRIMARY KEY);
             INSERT INTO parents VALUES (0)",
        );
        let mut tables = json!({ "t": yaml::<Value>(mode.settings()) });
        if mode == Mode::Recycle {
            tables["parents"] = json!({});
        }
        trial.job(&json!({ "tables": tables }));
        let log = vec![format!("{mode:?}, {} -> {}, seed {seed}", source.name, target.name)];
        let (random, has_transactions) = (fastrand::Rng::with_seed(seed), source.is("server"));
        Self {
            trial,
            mode,
            has_transactions,
            random,
            counter: 0,
            parents: 0,
            source: Table::new(),
            open: BTreeMap::new(),
            target: None,
            errors: Table::new(),
            log,
        }
    }

    fn sql(&mut self, connection: &str, sql: String) {
        self.trial.source.sql_on(connection, &sql);
        self.log.push(format!("{connection}: {sql}"));
    }

    fn draw(&mut self) -> Row {
        self.counter += 1;
        let n = self.random.choice([None, Some(-1), Some(1), Some(2), Some(3)]).flatten();
        Row { n, parent: self.random.i64(0..=self.parents + 1), version: self.counter }
    }

    fn insert(&mut self, connection: &str) -> (i64, Row) {
        let row = self.draw();
        self.sql(connection, format!("INSERT INTO t VALUES ({})", spell(row.version, &row).replace('|', ", ")));
        (row.version, row)
    }

    fn step(&mut self) {
        let existing = self.random.choice(self.source.keys().copied().collect::<Vec<_>>());
        let other = self.random.choice(["first", "second"]).unwrap();
        match (self.random.u32(..100), existing) {
            (..18, _) | (18..42, None) => {
                let (id, row) = self.insert("main");
                self.source.insert(id, row);
            }
            (18..34, Some(id)) => {
                let row = self.draw();
                let n = row.n.map_or("NULL".to_owned(), |n| n.to_string());
                self.sql(
                    "main",
                    format!("UPDATE t SET n = {n}, parent = {}, version = {} WHERE id = {id}", row.parent, row.version),
                );
                self.source.insert(id, row);
            }
            (34..42, Some(id)) => {
                self.sql("main", format!("DELETE FROM t WHERE id = {id}"));
                self.source.remove(&id);
            }
            (42..54, _) if self.has_transactions => {
                if !self.open.contains_key(other) {
                    self.sql(other, "BEGIN".to_owned());
                }
                let (id, row) = self.insert(other);
                self.open.entry(other).or_default().insert(id, row);
            }
            (54..64, _) => self.commit(other),
            (64..68, _) => {
                self.parents += 1;
                self.sql("main", format!("INSERT INTO parents VALUES ({})", self.parents));
            }
            (68..71, _) if self.target.is_some() => {
                self.log.push("the target is dropped".to_owned());
                self.trial.target.drop_table("t");
                self.target = None;
            }
            (71..79, _) => {
                let failpoint =
                    self.random.choice(["prepared=fail", "staged=die", "applied=fail", "applied=die"]).unwrap();
                self.log.push(format!("a run with {failpoint}"));
                assert_ne!(self.trial.fail_at(failpoint).code, Some(0), "{:#?}", self.log);
                self.compare();
            }
            _ => self.run(),
        }
    }

    fn commit(&mut self, connection: &'static str) {
        if let Some(rows) = self.open.remove(connection) {
            self.sql(connection, "COMMIT".to_owned());
            self.source.extend(rows);
        }
    }

    fn run(&mut self) {
        let ran = self.trial.attempt("run");
        self.log.push(format!("a run: {}", ran.json));
        assert_eq!(ran.code, Some(0), "{:#?}", self.log);
        let (source, target) = (&self.source, self.target.get_or_insert_default());
        let window_start = target.values().map(|row| row.version).max().unwrap_or(0) - WINDOW;
        target.retain(|id, row| match self.mode {
            Mode::Mirror | Mode::Full | Mode::MergeMissing => source.contains_key(id),
            Mode::Window => source.contains_key(id) || row.version <= window_start,
            _ => true,
        });
        let mut incoming = if self.mode == Mode::Recycle { self.errors.clone() } else { Table::new() };
        incoming.extend(source);
        for (id, row) in incoming {
            if self.mode.has_checks()
                && (row.n.is_some_and(|n| n < 0) || (self.mode == Mode::Recycle && row.parent > self.parents))
            {
                self.errors.insert(id, row);
            } else if self.mode != Mode::Append || !target.contains_key(&id) {
                self.errors.remove(&id);
                target.insert(id, row);
            }
        }
        self.compare();
    }

    fn compare(&mut self) {
        let Some(target) = &self.target else { return };
        let errors = self.mode.has_checks().then_some(("e$_t", &self.errors));
        for (name, table) in [("t", target)].into_iter().chain(errors) {
            let expected = sorted(table.iter().map(|(id, row)| spell(*id, row)).collect());
            assert_eq!(self.trial.rows(name, &COLUMNS), expected, "{name} after {:#?}", self.log);
        }
    }
}

fn spell(id: i64, row: &Row) -> String {
    format!("{id}|{}|{}|{}", row.n.map_or("NULL".to_owned(), |n| n.to_string()), row.parent, row.version)
}

/// Each target gets a history of its own, and the sources take turns. `HIGHWATER_TEST_SEED` gives other histories.
fn play(mode: Mode) {
    let offset: u64 = std::env::var("HIGHWATER_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let sources = ends::kinds("db");
    for (turn, target) in (mode as usize..).zip(ends::kinds("any")) {
        let seed = offset * 1000 + turn as u64 * 10 + mode as u64;
        let mut history = History::new(sources[(turn + 1 + offset as usize) % sources.len()], target, mode, seed);
        (0..STEPS).for_each(|_| history.step());
        history.commit("first");
        history.commit("second");
        history.run();
    }
}

macro_rules! modes {
    ($($test:ident: $mode:ident),*) => {$(
        #[test]
        fn $test() {
            play(Mode::$mode);
        }
    )*};
}

modes!(mirror: Mirror, full: Full, append: Append, merge: Merge, merge_with_deletes: MergeMissing, window: Window, reject: Reject, recycle: Recycle);
