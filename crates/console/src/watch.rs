//! Keeps the board in step with the job file, with the source's tables, and with what others do to the target.

use std::time::{Duration, Instant};

use highwater_core::job::{Job, Schedule};
use highwater_core::report::TableReport;
use highwater_core::{Stop, lock};
use highwater_engine::{Engine, TableStatus};

use crate::board::Entry;
use crate::{Console, PATIENCE, Problem};

const READ_FILE_EVERY: Duration = Duration::from_millis(250);
/// How often the source is asked for the tables behind a wildcard, and how soon after it did not answer.
const LIST_EVERY: Duration = Duration::from_secs(60);
const LIST_AGAIN: Duration = Duration::from_secs(5);
/// Between two rounds of asking the target: at least this, and so many times what the last round took.
const SURVEY_EVERY: Duration = Duration::from_secs(5);
const SURVEY_REST: u32 = 20;

impl Console {
    pub(crate) fn follow_job_file(&self) {
        let mut next_listing = Instant::now();
        let (mut seen, mut source_problem) = (lock(&self.text).clone(), None);
        let mut file_problem = None;
        loop {
            match self.host.read(&self.file) {
                Err(error) => (seen, file_problem) = (String::new(), Some(error.summary())),
                // An editor may be half way through writing it, so a text counts once it was seen twice.
                Ok(text) if text != seen => seen = text,
                Ok(_) => match self.adopt(&mut lock(&self.text), &seen) {
                    Ok(is_new) => {
                        file_problem = None;
                        if is_new {
                            next_listing = Instant::now();
                        }
                    }
                    Err(problem) => file_problem = Some(problem.to_string()),
                },
            }
            if Instant::now() >= next_listing {
                let problem = self.ask_source().err().map(|problem| problem.to_string());
                if self.stop.check().is_err() {
                    return;
                }
                if let Some(problem) = problem.clone().filter(|_| source_problem.is_none()) {
                    self.notify(&self.job(), &[TableReport::failed("*", problem)]);
                }
                next_listing = Instant::now() + if problem.is_none() { LIST_EVERY } else { LIST_AGAIN };
                source_problem = problem;
            }
            let unused = file_problem.as_ref().map(|problem| format!("the last good job stays in force: {problem}"));
            self.set_job_problem(unused.or(source_problem.clone()));
            if self.stop.sleep(READ_FILE_EVERY).is_err() {
                return;
            }
        }
    }

    fn set_job_problem(&self, problem: Option<String>) {
        let before = std::mem::replace(&mut self.board().job_problem, problem.clone());
        if let Some(problem) = problem.filter(|problem| Some(problem) != before.as_ref()) {
            self.host.warn(&problem);
        }
    }

    /// Puts `text` in force, unless it is or the file has moved on. Returns whether it did.
    pub(crate) fn adopt(&self, in_force: &mut String, text: &str) -> Result<bool, Problem> {
        if in_force == text || self.host.read(&self.file)? != text {
            return Ok(false);
        }
        let job = self.host.parse(&self.file, text)?;
        let has_schemas = self.ask(&job, |engine| Ok(engine.target.has_schemas()))?;
        self.board().set_job(job, has_schemas);
        text.clone_into(in_force);
        Ok(true)
    }

    /// Asks the source only for what the job leaves to it: the tables behind a wildcard, and the zone of a cron line.
    fn ask_source(&self) -> Result<(), Problem> {
        let job = self.job();
        let has_cron = job.entries.iter().any(|(_, settings)| matches!(settings.schedule, Some(Schedule::Cron(_))));
        if !(job.has_wildcard() || (has_cron && job.timezone.is_none())) {
            return Ok(());
        }
        let (listed, zone) = self.ask(&job, |engine| {
            let failed = |error| Problem::of(&engine, &error);
            let mut reader = engine.reader().map_err(failed)?;
            let listed = if job.has_wildcard() { reader.tables().map_err(failed)? } else { Vec::new() };
            Ok((listed, reader.clock().now.time_zone().clone()))
        })?;
        let mut board = self.board();
        if board.job.source == job.source && board.job.timezone == job.timezone {
            board.set_source(listed, zone);
        }
        Ok(())
    }

    /// Other processes load tables too, and people edit error tables.
    pub(crate) fn follow_target(&self) {
        let mut next_round = Instant::now();
        while self.stop.sleep(Stop::POLL).is_ok() {
            let (started, is_round) = (Instant::now(), Instant::now() >= next_round);
            let board = self.board();
            let wanted = board.entries.values().filter(|entry| is_round || entry.status.is_none());
            let (names, job): (Vec<_>, _) =
                (wanted.map(|entry| entry.table.label.clone()).collect(), board.job.clone());
            drop(board);
            if names.is_empty() {
                continue;
            }
            self.read_history(&job);
            self.survey(&job, &names);
            if is_round {
                next_round = Instant::now() + SURVEY_EVERY.max(started.elapsed() * SURVEY_REST);
            }
        }
    }

    /// A target that does not answer shows in every table's status, and is asked again in the next round.
    fn read_history(&self, job: &Job) {
        if self.board().has_read_history {
            return;
        }
        let read = self.ask(job, |engine| engine.read_history().map_err(|error| Problem::of(&engine, &error)));
        let mut board = self.board();
        if let Some(saved) = read.ok().filter(|_| board.has_target_of(job)) {
            board.history.include(saved);
            board.has_read_history = true;
        }
    }

    pub(crate) fn survey(&self, job: &Job, names: &[String]) {
        let surveyed = self.ask(job, |engine| {
            for name in names {
                let known = self.board().entry(name).map(|entry| (entry.table.clone(), entry.loads()));
                let Ok((table, loads)) = known else { continue };
                let stop = self.stop.within(Some(PATIENCE));
                let status = Engine { stop, ..engine.clone() }.status(&table);
                let mut board = self.board();
                if self.stop.check().is_err() || !board.has_target_of(job) {
                    break;
                }
                if board.entry(name).is_ok_and(|entry| entry.loads() == loads) {
                    board.set_status(status);
                }
            }
            Ok(())
        });
        if let Err(problem) = surveyed {
            let mut board = self.board();
            let unknown = |entry: &Entry| TableStatus::unknown(&entry.table, problem.to_string());
            let statuses: Vec<_> = board.entries.values().map(unknown).collect();
            statuses.into_iter().for_each(|status| board.set_status(status));
        }
    }
}
