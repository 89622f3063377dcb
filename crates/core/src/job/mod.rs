//! The job file: its settings, reading it, and what is wrong with it.

mod error;
mod file;
mod fit;
mod quantity;
mod settings;
mod tables;

use std::path::PathBuf;
use std::time::Duration;

use jiff::civil::Weekday;
use jiff::tz::TimeZone;

pub use error::JobError;
pub use file::{JobFile, WeekStart};
pub use quantity::{Allowance, Amount, List, Span, Unit};
pub use settings::*;
pub use tables::TableJob;

use crate::url::Url;

/// A job that makes sense in itself. Whether its tables and columns exist is found out when it runs.
#[derive(Clone, Debug)]
pub struct Job {
    /// Where relative paths start.
    pub folder: PathBuf,
    pub source: Url,
    pub target: Url,
    pub timezone: Option<TimeZone>,
    pub week_starts: Weekday,
    pub target_schema: Option<String>,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub max_connections: usize,
    /// Names and wildcards, in the file's order, with the defaults filled in.
    pub entries: Vec<(String, Settings)>,
}

impl Job {
    pub const DEFAULT_RETRIES: u32 = 2;
    pub const DEFAULT_CONNECTIONS: usize = 4;

    /// A job with no file. Fails with the setting that does not fit, and why.
    pub fn new(source: Url, target: Url, entries: Vec<(String, Settings)>) -> Result<Self, JobError> {
        for (name, settings) in &entries {
            settings.validate(name).map_err(|misfit| JobError::plain(misfit.problem, misfit.fix))?;
        }
        Ok(Self {
            folder: PathBuf::from("."),
            source,
            target,
            timezone: None,
            week_starts: Weekday::Sunday,
            target_schema: None,
            timeout: None,
            retries: Self::DEFAULT_RETRIES,
            max_connections: Self::DEFAULT_CONNECTIONS,
            entries,
        })
    }

    /// A program with a folder in its name is found from the job's folder, and any other on the search path.
    pub fn program_path(&self, program: &str) -> PathBuf {
        let from_job = self.folder.join(program);
        if program.contains(std::path::is_separator) {
            std::path::absolute(&from_job).unwrap_or(from_job)
        } else {
            program.into()
        }
    }
}
