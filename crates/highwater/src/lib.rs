//! Highwater keeps tables in databases and files up to date by moving only what changed, and loses no row doing so.
//!
//! [`Pipeline`] is the way in. The `highwater` command is a thin layer over it.
//!
//! ```no_run
//! let pipeline = highwater::Pipeline::from_file("highwater.yaml".as_ref())?;
//! for report in pipeline.run()? {
//!     println!("{}: {} rows inserted", report.table, report.counts.inserted);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Pipeline::engine`] gives the rest: progress, `plan`, `status` and `verify`. `examples/embed.rs` shows them.

mod connect;

use std::path::Path;
use std::sync::Arc;

pub use highwater_core::Error;
use highwater_core::Stop;
use highwater_core::cluster::Cluster;
pub use highwater_core::job::{Job, JobError, Mode, Settings, TableJob};
pub use highwater_core::plan::{Goal, Request};
use highwater_core::report::Observer;
pub use highwater_core::report::{Counts, Event, Status, TableReport};
use highwater_core::source::Source;
use highwater_core::target::Target;
pub use highwater_engine::{Engine, Rejected, TablePlan, TableStatus};

/// A job, and the connectors for its two ends.
pub struct Pipeline {
    pub job: Job,
    source: Box<dyn Source>,
    target: Box<dyn Target>,
    cluster: Option<Arc<dyn Cluster>>,
}

impl Pipeline {
    /// Checks the job's URLs. Nothing is opened yet.
    pub fn new(job: Job) -> Result<Self, JobError> {
        Ok(Self { source: connect::source(&job)?, target: connect::target(&job)?, cluster: None, job })
    }

    /// Has other machines read the parts of big loads. Fails if they could not share the target.
    pub fn on_cluster(self, cluster: Arc<dyn Cluster>) -> Result<Self, JobError> {
        let problem = format!("a cluster's workers cannot share {}, which has one writer at a time", self.job.target);
        let unshared = JobError::plain(problem, "Load into PostgreSQL, MySQL or Delta, or run on one machine");
        if self.target.depots().is_some() { Ok(Self { cluster: Some(cluster), ..self }) } else { Err(unshared) }
    }

    /// Reads a job file, with `${NAME}` from the environment or a `.env` beside it.
    pub fn from_file(path: &Path) -> Result<Self, JobError> {
        Self::new(parse_job(path, &read_job(path)?)?)
    }

    /// `observer` is told of progress as it happens, from several threads.
    pub fn engine<'a>(&'a self, request: Request, observer: &'a Observer<'a>) -> Engine<'a> {
        let (source, target) = (self.source.as_ref(), self.target.as_ref());
        Engine {
            job: &self.job,
            source,
            target,
            request,
            now: None,
            stop: Stop::default(),
            observer,
            cluster: self.cluster.clone(),
        }
    }

    /// Loads every table of the job. Fails only if a wildcard's tables cannot be listed.
    /// The job's `notify` is left to the caller: see [`Engine::notify`].
    pub fn run(&self) -> Result<Vec<TableReport>, Error> {
        let engine = self.engine(Request::default(), &|_| {});
        Ok(engine.run(&engine.tables()?))
    }
}

/// A job file's text.
pub fn read_job(path: &Path) -> Result<String, JobError> {
    std::fs::read_to_string(path).map_err(|error| {
        JobError::plain(format!("cannot read {}: {error}", path.display()), "Name a job file, or try `highwater demo`")
    })
}

/// Reads `text` as the job file at `path`, which need not exist. Relative paths start at its folder.
pub fn parse_job(path: &Path, text: &str) -> Result<Job, JobError> {
    Job::parse(path, text, &environment(Job::folder_of(path))?)
}

/// Looks a name up in the environment, and then in the folder's `.env`.
pub fn environment(folder: &Path) -> Result<impl Fn(&str) -> Option<String> + use<>, JobError> {
    let path = folder.join(".env");
    let entries: Vec<(String, String)> = match dotenvy::from_path_iter(&path).and_then(Iterator::collect) {
        Err(error) if error.not_found() => Vec::new(),
        // The library's message would quote the line, which may hold a secret.
        entries => entries.map_err(|_| {
            JobError::plain(
                format!("cannot read {}", path.display()),
                "Write each line as NAME=value, in single quotes if it has spaces or a `$`",
            )
        })?,
    };
    Ok(move |name: &str| {
        std::env::var(name)
            .ok()
            .or_else(|| entries.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone()))
    })
}
