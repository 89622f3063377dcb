//! `highwater serve`: runs a job's schedule, and shows it over HTTP.
//!
//! The [`board`] holds what is known of every table. The [`scheduler`] and the two loops in [`watch`] keep it
//! current, so the pages that are polled, the metrics and most of the API answer without asking a database.

mod board;
mod edit;
mod scheduler;
mod watch;
mod web;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use board::Board;
use highwater_core::job::{Job, JobError, TableJob};
use highwater_core::report::TableReport;
use highwater_core::{Stop, lock};
use highwater_engine::Engine;
pub use web::{Gate, TOKEN_VARIABLE};

/// How long a question to a database may take, where somebody is waiting for the answer.
const PATIENCE: Duration = Duration::from_secs(60);

/// What the program around the console does for it.
pub trait Host: Send + Sync + 'static {
    fn read(&self, path: &Path) -> Result<String, JobError>;

    /// `text` is, or may become, the content of the file at `path`.
    fn parse(&self, path: &Path, text: &str) -> Result<Job, JobError>;

    /// Calls `work` once, with an engine that has connections of its own.
    fn lend_engine(&self, job: Job, work: &mut dyn FnMut(Engine)) -> Result<(), JobError>;

    fn finished(&self, report: &TableReport);

    fn warn(&self, message: &str);
}

pub struct Console {
    file: PathBuf,
    host: Box<dyn Host>,
    stop: Stop,
    board: Mutex<Board>,
    /// Held while the job file is read or written. It has the text that the board's job came from.
    text: Mutex<String>,
}

/// Why something that was asked of the console was not done. No message holds a secret.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("the job has no table `{0}`")]
    NoTable(String),
    /// What was asked is wrong.
    #[error("{0}")]
    Refused(String),
    /// A database or a file is in the way.
    #[error("{0}")]
    Unavailable(String),
}

impl From<JobError> for Problem {
    fn from(error: JobError) -> Self {
        Self::Refused(error.summary())
    }
}

impl Problem {
    fn of(engine: &Engine, error: &highwater_core::Error) -> Self {
        Self::Unavailable(engine.message(error))
    }
}

impl Console {
    /// Fails only if the job is wrong in itself. A database that is down shows on the pages.
    pub fn new(file: &Path, host: impl Host, stop: Stop) -> Result<Self, JobError> {
        let text = host.read(file)?;
        let job = host.parse(file, &text)?;
        let mut has_schemas = false;
        host.lend_engine(job.clone(), &mut |engine| has_schemas = engine.target.has_schemas())?;
        Ok(Self {
            file: file.to_owned(),
            host: Box::new(host),
            stop,
            board: Board::new(job, has_schemas).into(),
            text: text.into(),
        })
    }

    /// Returns once `stop` has fired, and the runs that it interrupted have rolled back.
    pub fn serve(mut self, listener: TcpListener, gate: Gate) -> std::io::Result<()> {
        let has_ended = Arc::new(AtomicBool::new(false));
        self.stop = self.stop.or_on(&has_ended);
        let console = Arc::new(self);
        std::thread::scope(|scope| {
            scope.spawn(|| console.follow_job_file());
            scope.spawn(|| console.follow_target());
            scope.spawn(|| console.keep_schedule());
            let served = web::serve(&console, listener, gate);
            has_ended.store(true, Ordering::Relaxed);
            served
        })
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.board)
    }

    fn job(&self) -> Arc<Job> {
        self.board().job.clone()
    }

    fn table(&self, name: &str) -> Result<(Arc<Job>, TableJob), Problem> {
        let board = self.board();
        Ok((board.job.clone(), board.entry(name)?.table.clone()))
    }

    fn with_engine<T>(
        &self,
        job: &Job,
        stop: Stop,
        work: impl FnOnce(Engine) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let (mut work, mut outcome) = (Some(work), None);
        self.host.lend_engine(job.clone(), &mut |engine| {
            outcome = work.take().map(|work| work(Engine { stop: stop.clone(), ..engine }));
        })?;
        outcome.unwrap_or_else(|| Err(Problem::Unavailable("the job has no engine".to_owned())))
    }

    /// For what should be quick.
    fn ask<T>(&self, job: &Job, question: impl FnOnce(Engine) -> Result<T, Problem>) -> Result<T, Problem> {
        self.with_engine(job, self.stop.within(Some(PATIENCE)), question)
    }
}
