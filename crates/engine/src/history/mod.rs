//! Past runs: the newest of each table, in memory and in a table of the target.

mod store;

use std::collections::{BTreeMap, HashMap};

use highwater_core::change::Differences;
use highwater_core::job::TableJob;
use highwater_core::report::{Counts, Status, TableReport};
use highwater_core::state::LastRun;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Run {
    pub started: Timestamp,
    pub action: Action,
    pub status: Status,
    #[serde(flatten)]
    pub counts: Counts,
    /// The rows that `verify` found to differ.
    pub differences: u64,
    pub seconds: f64,
    /// Its error, its warnings and what it found, a line for each.
    pub remarks: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    Run,
    /// A run with `--full-refresh`.
    Refresh,
    Verify,
}

impl Run {
    pub fn of(report: &TableReport, action: Action, started: Timestamp) -> Self {
        let found = report.differences.iter();
        let found = found
            .flat_map(|found| [found.to_string()].into_iter().chain(found.samples.iter().map(ToString::to_string)));
        let remarks: Vec<_> = report.error.iter().chain(&report.warnings).cloned().chain(found).collect();
        let TableReport { status, counts, seconds, .. } = *report;
        let differences = report.differences.as_ref().map_or(0, Differences::total);
        Self { started, action, status, counts, differences, seconds, remarks: remarks.join("\n") }
    }
}

impl From<&LastRun> for Run {
    fn from(run: &LastRun) -> Self {
        Self { started: run.started, counts: run.counts, seconds: run.seconds, ..Self::default() }
    }
}

/// A table's name in the history, and a run's start in microseconds, which is what every target can hold.
type Key = (String, i64);

#[derive(Default)]
pub struct History {
    tables: HashMap<String, BTreeMap<i64, Run>>,
    /// What the target has yet to learn. `None` is a run that was pruned.
    unsaved: BTreeMap<Key, Option<Run>>,
}

impl History {
    /// How many runs of each table are kept.
    pub const KEPT: usize = 200;

    /// Tells apart the jobs that share a table by their tags.
    fn name_of(table: &TableJob) -> String {
        format!("{} {}", table.target, table.stream_name()).trim_end().to_owned()
    }

    /// Oldest first.
    pub fn of<'a>(&'a self, table: &TableJob) -> impl DoubleEndedIterator<Item = &'a Run> + use<'a> {
        self.tables.get(&Self::name_of(table)).into_iter().flat_map(BTreeMap::values)
    }

    /// Takes the place of a run with the same start.
    pub fn record(&mut self, table: &TableJob, run: Run) {
        let name = Self::name_of(table);
        self.unsaved.insert((name.clone(), run.started.as_microsecond()), Some(run.clone()));
        self.keep(name, run);
    }

    /// Records the runs that only the table's state knows of, which other processes made.
    pub fn catch_up(&mut self, table: &TableJob, recent: &[LastRun]) {
        let name = Self::name_of(table);
        for run in recent {
            let started = run.started.as_microsecond();
            let is_known_or_pruned = self.tables.get(&name).is_some_and(|runs| {
                runs.contains_key(&started) || (runs.len() == Self::KEPT && runs.range(..started).next().is_none())
            });
            if !is_known_or_pruned {
                self.record(table, run.into());
            }
        }
    }

    fn keep(&mut self, name: String, run: Run) {
        let runs = self.tables.entry(name.clone()).or_default();
        runs.insert(run.started.as_microsecond(), run);
        if runs.len() > Self::KEPT {
            self.unsaved.extend(runs.pop_first().map(|(started, _)| ((name, started), None)));
        }
    }

    /// Takes in the runs that were read from the target.
    pub fn include(&mut self, saved: Self) {
        self.unsaved.extend(saved.unsaved);
        for (name, runs) in saved.tables {
            for (started, run) in runs {
                self.unsaved.remove(&(name.clone(), started));
                self.keep(name.clone(), run);
            }
        }
    }

    pub fn is_saved(&self) -> bool {
        self.unsaved.is_empty()
    }

    /// A copy of what is unsaved, so that saving it holds up nobody.
    pub fn unsaved(&self) -> Self {
        Self { tables: HashMap::new(), unsaved: self.unsaved.clone() }
    }

    pub fn mark_saved(&mut self, saved: &Self) {
        self.unsaved.retain(|key, run| saved.unsaved.get(key) != Some(run));
    }

    /// Bounds the memory that waits for a target which takes no history. What stays there is pruned when it is read.
    pub fn forget_pruned(&mut self) {
        self.unsaved.retain(|_, run| run.is_some());
    }
}
