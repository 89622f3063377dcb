//! The job file: its settings, reading it, and what is wrong with it.

mod error;
mod expand;
mod file;
mod fit;
mod locate;
mod notify;
mod quantity;
mod schedule;
mod settings;
mod tables;

use std::path::PathBuf;
use std::time::Duration;

pub use error::JobError;
pub use file::{JobFile, WeekStart};
use jiff::civil::Weekday;
use jiff::tz::TimeZone;
pub use notify::{Notify, Occasion};
pub use quantity::{Allowance, Amount, List, Span, Unit};
pub use schedule::Schedule;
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
    pub notify: Option<Notify>,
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
            notify: None,
            entries,
        })
    }
}
