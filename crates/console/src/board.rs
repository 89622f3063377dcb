//! What is known of every table, and when each is due. Nothing here does I/O.

use std::sync::Arc;

use highwater_core::job::{Job, Schedule, TableJob};
use highwater_core::report::{Counts, Status, TableReport};
use highwater_core::source::Listed;
use highwater_engine::{Action, History, Run, TableStatus};
use indexmap::IndexMap;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::Problem;

/// The pause after a failure doubles with each one in a row, up to this.
const LONGEST_BACK_OFF: SignedDuration = SignedDuration::from_mins(15);
/// How long a table may be overdue before it is called late.
const GRACE: SignedDuration = SignedDuration::from_mins(1);

pub struct Board {
    pub job: Arc<Job>,
    has_schemas: bool,
    /// When the job was read. A form that was filled in for another edition is not saved.
    pub edition: Timestamp,
    /// Of cron lines, and of the times on pages.
    pub zone: TimeZone,
    /// The source's tables, where the job has a wildcard.
    listed: Vec<Listed>,
    pub entries: IndexMap<String, Entry>,
    pub history: History,
    pub has_read_history: bool,
    /// Why the job file, as it stands, is not in force.
    pub job_problem: Option<String>,
    pub history_problem: Option<String>,
}

pub struct Entry {
    pub table: TableJob,
    /// `None` until the target has been asked.
    pub status: Option<TableStatus>,
    pub due: Option<Timestamp>,
    pub ordered: Option<Order>,
    pub running: Option<Running>,
    /// Loads that failed since the last one that did not.
    pub failures: u32,
    /// This process's last run, unless another has loaded the table since. The history cannot tell, since its times
    /// come from two clocks.
    latest: Option<Run>,
    /// When this process last began to load the table.
    last_start: Option<Timestamp>,
    /// Since the process started: its rows, and its runs by [`Status`].
    pub rows: Counts,
    pub runs: [u64; 4],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    pub action: Action,
    pub new_source: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Running {
    pub action: Action,
    pub since: Timestamp,
    pub read: u64,
    pub expected: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Running,
    Queued,
    Failed,
    Busy,
    /// `verify` found a difference.
    Differs,
    /// A scheduled time has passed with no successful run.
    Late,
    NotLoaded,
    Unknown,
}

impl Health {
    pub fn of_run(run: &Run) -> Self {
        match run.status {
            Status::Ok if run.differences > 0 => Self::Differs,
            Status::Ok | Status::Skipped => Self::Ok,
            Status::Busy => Self::Busy,
            Status::Failed => Self::Failed,
        }
    }

    pub fn needs_attention(self) -> bool {
        matches!(self, Self::Failed | Self::Differs | Self::Late)
    }
}

impl Board {
    /// `has_schemas` is about the target.
    pub fn new(job: Job, has_schemas: bool) -> Self {
        let mut board = Self {
            zone: job.timezone.clone().unwrap_or(TimeZone::UTC),
            job: job.into(),
            has_schemas,
            edition: Timestamp::now(),
            listed: Vec::new(),
            entries: IndexMap::new(),
            history: History::default(),
            has_read_history: false,
            job_problem: None,
            history_problem: None,
        };
        board.set_source(Vec::new(), board.zone.clone());
        board
    }

    pub fn entry(&self, name: &str) -> Result<&Entry, Problem> {
        self.entries.get(name).ok_or_else(|| Problem::NoTable(name.to_owned()))
    }

    /// Whether what was found out with `job` is about this board's target.
    pub fn has_target_of(&self, job: &Job) -> bool {
        self.job.target == job.target && self.job.target_schema == job.target_schema
    }

    /// An edit may be the cure for a failure, so it ends any back-off.
    pub fn set_job(&mut self, job: Job, has_schemas: bool) {
        if !self.has_target_of(&job) {
            *self = Self::new(job, has_schemas);
            return;
        }
        let listed = if self.job.source == job.source { std::mem::take(&mut self.listed) } else { Vec::new() };
        let zone = job.timezone.clone().unwrap_or(self.zone.clone());
        (self.job, self.edition) = (job.into(), Timestamp::now());
        self.set_source(listed, zone);
        for entry in self.entries.values_mut().filter(|entry| entry.failures > 0) {
            entry.failures = 0;
            entry.reschedule(self.edition, &self.zone);
        }
    }

    /// Works out the job's tables. Those that stay keep what is known of them.
    pub fn set_source(&mut self, listed: Vec<Listed>, zone: TimeZone) {
        let mut old = std::mem::take(&mut self.entries);
        for table in self.job.tables(&listed, self.has_schemas) {
            let mut entry = old.swap_remove(&table.label).unwrap_or_else(|| Entry::new(table.clone()));
            let before = std::mem::replace(&mut entry.table, table);
            if before.settings.schedule != entry.table.settings.schedule || zone != self.zone {
                entry.reschedule(Timestamp::now(), &zone);
            }
            self.entries.insert(before.label, entry);
        }
        (self.listed, self.zone) = (listed, zone);
    }

    pub fn set_status(&mut self, status: TableStatus) {
        let Some(entry) = self.entries.get_mut(&status.table) else { return };
        self.history.catch_up(&entry.table, &status.recent);
        match &mut entry.status {
            // What was known stays true enough, and its age goes on growing.
            Some(known) if status.error.is_some() => known.error = status.error,
            Some(known) => {
                if known.last_run != status.last_run {
                    entry.latest = None;
                }
                *known = status;
            }
            None => {
                entry.status = Some(status);
                entry.reschedule(Timestamp::now(), &self.zone);
            }
        }
    }

    /// Marks as running, and returns, the waiting tables that share the order of the one that has waited longest.
    pub fn take_batch(&mut self, now: Timestamp) -> Option<(Order, Vec<TableJob>)> {
        let (_, order) =
            self.entries.values().filter_map(|entry| entry.waiting(now)).min_by_key(|(since, _)| *since)?;
        let start = |entry: &mut Entry| {
            entry.ordered = None;
            entry.running = Some(Running { action: order.action, since: now, read: 0, expected: None });
            entry.table.clone()
        };
        let is_in = |entry: &&mut Entry| entry.waiting(now).is_some_and(|(_, wanted)| wanted == order);
        Some((order, self.entries.values_mut().filter(is_in).map(start).collect()))
    }

    /// `status` is the target's, from after the run.
    pub fn finish(&mut self, report: &TableReport, status: TableStatus) {
        let now = Timestamp::now();
        let Some(entry) = self.entries.get_mut(&report.table) else { return };
        let Some(Running { action, since, .. }) = entry.running.take() else { return };
        let is_load = action != Action::Verify;
        // A load goes by the start that its state gives, so that it is not taken for another process's.
        let committed = status.last_run.filter(|_| is_load && report.status == Status::Ok);
        let run = Run::of(report, action, committed.unwrap_or(since));
        self.history.record(&entry.table, run.clone());
        if is_load {
            entry.failures = if report.status == Status::Failed { entry.failures.saturating_add(1) } else { 0 };
            entry.last_start = Some(since);
            entry.rows += report.counts;
            entry.runs[report.status as usize] += 1;
            entry.reschedule(now, &self.zone);
        }
        self.set_status(status);
        self.entries[&report.table].latest = Some(run);
    }

    pub fn last_run<'a>(&'a self, entry: &'a Entry) -> Option<&'a Run> {
        entry.latest.as_ref().or_else(|| self.history.of(&entry.table).next_back())
    }

    pub fn health(&self, entry: &Entry, now: Timestamp) -> Health {
        let last = self.last_run(entry).map_or(Health::Ok, Health::of_run);
        match &entry.status {
            _ if entry.running.is_some() => Health::Running,
            _ if entry.ordered.is_some() => Health::Queued,
            None => Health::Unknown,
            Some(status) if status.error.is_some() => Health::Failed,
            _ if last != Health::Ok => last,
            Some(status) if status.last_run.is_none() => Health::NotLoaded,
            _ if entry.is_late(now, &self.zone) => Health::Late,
            _ => Health::Ok,
        }
    }

    /// What is wrong with the table now, in words.
    pub fn error<'a>(&'a self, entry: &'a Entry) -> Option<&'a str> {
        let failed = self.last_run(entry).filter(|run| run.status == Status::Failed);
        entry.status.as_ref()?.error.as_deref().or(failed.map(|run| run.remarks.as_str()))
    }
}

impl Entry {
    fn new(table: TableJob) -> Self {
        let (rows, runs) = Default::default();
        Self {
            table,
            status: None,
            due: None,
            ordered: None,
            running: None,
            failures: 0,
            latest: None,
            last_start: None,
            rows,
            runs,
        }
    }

    pub fn schedule(&self) -> &Schedule {
        self.table.settings.schedule.as_ref().unwrap_or(&Schedule::Manual)
    }

    /// When the last successful load started.
    pub fn loaded(&self) -> Option<Timestamp> {
        self.status.as_ref()?.last_run
    }

    pub fn age(&self, now: Timestamp) -> Option<SignedDuration> {
        self.loaded().map(|loaded| now.duration_since(loaded).max(SignedDuration::ZERO))
    }

    pub fn rejected(&self) -> u64 {
        self.status.as_ref().map_or(0, |status| status.waiting)
    }

    /// Changes with every load, so that a status which was read before one can be told from a fresh one.
    pub fn loads(&self) -> u64 {
        self.runs.iter().sum()
    }

    /// What somebody ordered goes before what is due.
    fn waiting(&self, now: Timestamp) -> Option<(Timestamp, Order)> {
        let due = self.due.filter(|due| *due <= now).map(|due| (due, Order::default()));
        self.ordered.map(|order| (Timestamp::MIN, order)).or(due).filter(|_| self.running.is_none())
    }

    /// An interval carries on from the target's last run, so a restart does not load everything again.
    fn reschedule(&mut self, now: Timestamp, zone: &TimeZone) {
        let pause = SignedDuration::from_secs((1 << self.failures.min(16)) - 1).min(LONGEST_BACK_OFF);
        let last_start = self.last_start.or(self.loaded().map(|loaded| loaded.min(now)));
        self.due = self.status.as_ref().and_then(|_| self.schedule().next(last_start, now + pause, zone));
    }

    fn is_late(&self, now: Timestamp, zone: &TimeZone) -> bool {
        let Some(loaded) = self.loaded().filter(|_| self.table.settings.stale_after.is_none()) else { return false };
        let expected = loaded.checked_add(GRACE).ok().and_then(|after| self.schedule().next(Some(loaded), after, zone));
        expected.is_some_and(|expected| now.duration_since(expected) > GRACE)
    }
}
