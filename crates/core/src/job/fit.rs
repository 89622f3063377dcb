//! Which settings go together. A setting that would be ignored is an error, and a default that would be is left out.

use super::{CheckSetting, List, Mode, OnError, Settings};
use crate::variable::Variable;

/// A setting that is wrong, or a missing one.
pub struct Misfit {
    /// The key to point at. With none, the table's name is.
    pub key: Option<&'static str>,
    pub problem: String,
    pub fix: String,
}

/// What a setting needs if it is to have any effect.
#[derive(Clone, Copy)]
enum Need {
    Nothing,
    Modes(&'static [Mode]),
    /// A condition on the other settings, and how to meet it.
    That(fn(&Settings) -> bool, &'static str),
}

struct Rule {
    key: &'static str,
    is_set: fn(&Settings) -> bool,
    inherit: fn(&mut Settings, &Settings),
    needs: &'static [Need],
}

const RESUMING: Need = Need::Modes(&[Mode::Append, Mode::Merge, Mode::Window]);
const MERGE: Need = Need::Modes(&[Mode::Merge]);
const WINDOW: Need = Need::Modes(&[Mode::Window]);
const READS: Need = Need::That(|table| table.procedure.is_none(), "`procedure` takes the place of reading the source");
const ONE_ORIGIN: Need = Need::That(
    |table| {
        [table.from.is_some(), table.query.is_some(), table.command.is_some()].iter().filter(|set| **set).count() == 1
    },
    "Rows come from one of `from`, `query` and `command`",
);
const RESUMES: Need = Need::That(
    |table| table.cursor.is_some() || table.reads_by_clock() || table.command.is_some(),
    "It needs a `cursor`, or SQL that uses the last run's time",
);
const REJECTS: Need =
    Need::That(|table| table.on_error() != OnError::Fail, "It needs `on_error: reject` or `on_error: recycle`");

/// Listing every field in a pattern makes the compiler insist on a rule for each.
macro_rules! rules {
    ($($field:ident $(as $key:literal)?: $($need:expr),+;)*) => {
        const RULES: &[Rule] = &[$(Rule {
            key: [$($key,)? stringify!($field)][0],
            is_set: |table| table.$field.is_some(),
            inherit: |table, defaults| table.$field.clone_from(&defaults.$field),
            needs: &[$($need),+],
        }),*];
        const _: fn(Settings) = |Settings { $($field: _),* }| ();
    };
}

// Defaults are inherited in this order, so a setting comes after those that it needs.
rules! {
    mode: Need::Nothing;
    procedure: WINDOW;
    command: READS, ONE_ORIGIN;
    format: READS;
    delimiter: READS;
    header: READS;
    encoding: READS;
    date_format: READS;
    decimal: READS;
    sheet: READS;
    types: READS;
    query: READS, ONE_ORIGIN;
    from: READS, ONE_ORIGIN;
    columns: READS;
    exclude: READS;
    rename: READS;
    condition as "where": READS;
    skip: Need::Nothing;
    key: READS;
    cursor: RESUMING;
    delta: MERGE;
    since: Need::Modes(&[Mode::Append, Mode::Merge]), RESUMES;
    lookback: RESUMING, RESUMES;
    max_hold: RESUMING, READS, RESUMES;
    window: WINDOW;
    keep_older: WINDOW;
    deletes: MERGE;
    max_deletes: READS;
    stale_after: Need::Modes(&[Mode::Full]);
    new_columns: READS;
    indexes: READS;
    deletion_vectors: Need::Nothing;
    loaded_at: READS;
    tag: Need::Nothing;
    checks: READS;
    on_error: READS;
    max_errors: REJECTS;
    before: Need::Nothing;
    after: Need::Nothing;
    timeout: Need::Nothing;
    retries: Need::Nothing;
    part_rows: READS;
    schedule: Need::Nothing;
}

impl Rule {
    /// Why the setting would have no effect in this table.
    fn unmet(&self, table: &Settings) -> Option<String> {
        self.needs.iter().find_map(|need| match *need {
            Need::Modes(modes) if !modes.contains(&table.mode()) => {
                let modes: Vec<_> = modes.iter().map(|mode| format!("`mode: {mode}`")).collect();
                Some(format!("It is for {}, and this table's mode is `{}`", modes.join(" or "), table.mode()))
            }
            Need::That(holds, fix) if !holds(table) => Some(fix.to_owned()),
            _ => None,
        })
    }
}

impl Settings {
    /// Takes over the defaults that fit.
    pub fn with_defaults(mut self, defaults: &Self) -> Self {
        for rule in RULES.iter().filter(|rule| (rule.is_set)(defaults)) {
            let mut with = self.clone();
            (rule.inherit)(&mut with, defaults);
            if !(rule.is_set)(&self) && rule.unmet(&with).is_none() {
                self = with;
            }
        }
        self
    }

    /// The modes in which a key of the job file counts.
    pub fn modes_of(key: &str) -> &'static [Mode] {
        let mut needs = RULES.iter().filter(|rule| rule.key == key).flat_map(|rule| rule.needs);
        needs.find_map(|need| if let Need::Modes(modes) = need { Some(*modes) } else { None }).unwrap_or(&Mode::ALL)
    }

    /// The first setting that only makes sense for files.
    pub fn file_setting(&self) -> Option<&'static str> {
        let for_files =
            ["command", "format", "delimiter", "header", "encoding", "date_format", "decimal", "sheet", "types"];
        RULES.iter().find(|rule| for_files.contains(&rule.key) && (rule.is_set)(self)).map(|rule| rule.key)
    }

    /// The SQL that is run in the source.
    pub fn source_sql(&self) -> impl Iterator<Item = &String> {
        let delta = self.delta.iter().flat_map(|delta| [&delta.keys, &delta.rows]);
        self.query.iter().chain(&self.condition).chain(delta).chain(self.deletes.iter().filter_map(|kind| kind.sql()))
    }

    /// Whether the last run's time decides what is read.
    pub fn reads_by_clock(&self) -> bool {
        let mentioned = self.source_sql().flat_map(|sql| Variable::mentioned_in(sql)).any(|found| found.is_last_run());
        mentioned || (self.since_last_run() && self.cursor.is_some())
    }

    pub(super) fn validate(&self, name: &str) -> Result<(), Misfit> {
        let misfit = |key, problem: &str, fix: &str| {
            Err(Misfit { key, problem: format!("table `{name}`: {problem}"), fix: fix.to_owned() })
        };
        for rule in RULES.iter().filter(|rule| (rule.is_set)(self)) {
            if let Some(why) = rule.unmet(self) {
                return misfit(Some(rule.key), &format!("`{}` would be ignored", rule.key), &why);
            }
        }
        let lists =
            [("key", &self.key), ("cursor", &self.cursor), ("columns", &self.columns), ("procedure", &self.procedure)];
        if let Some((key, _)) = lists.iter().find(|(_, list)| list.is_some() && List::of(list).is_empty()) {
            return misfit(Some(key), &format!("`{key}` is empty"), "Fill it in, or remove it");
        }
        if self.command.as_ref().is_some_and(Vec::is_empty) {
            return misfit(Some("command"), "`command` is empty", "Write it like `[./export.sh, --all]`");
        }
        if self.mode() == Mode::Window && self.window.is_none() {
            return misfit(
                Some("mode"),
                "`mode: window` needs a `window`",
                "Add one, such as `window: {current: month}`",
            );
        }
        if self.mode() == Mode::Window && self.cursor.is_none() {
            return misfit(Some("mode"), "`mode: window` needs a `cursor`", "Name the column that the window lies on");
        }
        if super::tables::is_wildcard(name) && (self.from.is_some() || self.query.is_some() || self.command.is_some()) {
            return misfit(
                None,
                "a wildcard takes no `from`, `query` or `command`",
                "Give that table an entry of its own",
            );
        }
        let uses_key = |sql| Variable::mentioned_in(sql).any(|variable| matches!(variable, Variable::Delta(_)));
        if self.delta.as_ref().is_some_and(|delta| !uses_key(&delta.rows)) {
            let fix = "Filter it by one, as in `WHERE id = ${dih.delta.id}`";
            return misfit(Some("delta"), "`delta.rows` does not use the changed keys", fix);
        }
        match self.checks.iter().flatten().find_map(CheckSetting::mistake) {
            Some((problem, fix)) => misfit(Some("checks"), problem, fix),
            None => Ok(()),
        }
    }
}

impl CheckSetting {
    fn mistake(&self) -> Option<(&'static str, &'static str)> {
        let lists = [&self.not_null, &self.unique].map(|list| !List::of(list).is_empty());
        let kinds = lists.into_iter().chain([self.references.is_some(), self.condition.is_some()]);
        if kinds.filter(|set| *set).count() != 1 {
            return Some((
                "a check is of one kind",
                "Give each one of `not_null`, `unique`, `references` or `condition`",
            ));
        }
        match (&self.references, self.parent(), &self.columns) {
            (None, _, Some(_)) => Some(("a check's `columns` would be ignored", "It goes with `references`")),
            (Some(_), None, _) => Some(("`references` is malformed", "Write it like `references: \"customers(id)\"`")),
            (_, Some((_, parents)), Some(columns)) if parents.len() != columns.items.len() => {
                Some(("`references` and `columns` differ in length", "Name as many columns on both sides"))
            }
            _ => None,
        }
    }
}
