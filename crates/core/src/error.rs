//! Why a table's run failed. Each message names the cause and, where there is one, the fix.

use std::io;
use std::path::{Path, PathBuf};

use crate::change::BrokenRow;
use crate::name::Suggestion;
use crate::plan::Refusal;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to {place}: {cause}. {fix}")]
    Connect { place: String, cause: String, fix: &'static str, passing: bool },
    #[error("{system} says: {message}")]
    Database { system: &'static str, message: String, passing: bool },
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("{place} is not valid {format}: {problem}")]
    Damaged { place: String, format: &'static str, problem: String },
    #[error("cannot use the temporary folder: {0}. Free some space, or point TMPDIR elsewhere")]
    Scratch(io::Error),
    #[error("cannot assemble a batch of rows: {0}")]
    Batch(#[from] arrow_schema::ArrowError),
    #[error("{place} has no table `{name}`. {suggestion}")]
    NoSuchTable { place: String, name: String, suggestion: Suggestion },
    #[error("{place} has no core or collection `{name}`. Create it there first. {suggestion}")]
    NoSuchCore { place: String, name: String, suggestion: Suggestion },
    #[error("{0}")]
    Refused(#[from] Refusal),
    #[error("column `{column}` holds {value}, which cannot be read as {expected}. Cast or exclude the column")]
    Unreadable { column: String, value: String, expected: String },
    #[error("a row in the target cannot be read exactly: {0}. Mend it there")]
    Flawed(String),
    #[error(
        "{first}{}. Mend it in the source, or set `on_error: reject` to put such rows aside",
        if *others > 0 { format!(" (and {others} more)") } else { String::new() }
    )]
    BrokenRows { first: Box<BrokenRow>, others: u64 },
    #[error("{count} rows are broken, more than `max_errors: {limit}` allows. The first: {first}")]
    TooManyErrors { count: u64, limit: String, first: Box<BrokenRow> },
    #[error(
        "{missing} of the target's {rows} rows are missing from the source, so nothing was changed. \
         If they should go, run with --allow-mass-delete or set `max_deletes`"
    )]
    MassDelete { missing: u64, rows: u64 },
    #[error("{0}. Remove the rows that refer to it, or load their table in the same job")]
    StillReferenced(Box<BrokenRow>),
    #[error("`{program}` failed: {problem}")]
    Program { program: String, problem: String },
    #[error("the saved state cannot be read: {0}")]
    DamagedState(#[from] serde_json::Error),
    #[error("the saved state has format {found}, and this Highwater knows only up to {known}. Upgrade Highwater")]
    NewerState { found: u32, known: u32 },
    #[error("another run is loading this table. Try again when it has finished")]
    Busy,
    #[error("interrupted before the commit")]
    Interrupted,
    #[error("stopped by `timeout` before the commit")]
    TimedOut,
    /// A connector learnt or prepared something that the plan has to take into account.
    #[error("the run had to start again too often: {0}")]
    Restart(String),
    /// Tells a reader that its consumer is gone. The consumer's own error is the one reported.
    #[error("the rows are no longer wanted")]
    Abandoned,
    #[error("stopped at the failpoint `{0}`")]
    Failpoint(&'static str),
}

impl Error {
    /// Whether waiting and trying again may help.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Connect { passing: true, .. } | Self::Database { passing: true, .. })
    }
}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::File { path: path.to_owned(), source })
    }
}
