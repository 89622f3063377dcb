//! Runs the job's `notify` command.

use std::io::{Seek, Write};
use std::time::Duration;

use highwater_core::report::TableReport;
use highwater_core::variable::Variables;
use highwater_core::{Error, Result, Stop, program};

use crate::Engine;

/// A command that hangs must not hold up the next run.
const PATIENCE: Duration = Duration::from_secs(60);

impl Engine<'_> {
    /// Does nothing unless the reports call for it. It also runs after a signal, which is a failure like any other.
    pub fn notify(&self, reports: &[TableReport]) -> Result<()> {
        let Some(notify) = self.job.notify.as_ref().filter(|notify| notify.is_due(reports)) else { return Ok(()) };
        // Unlike a pipe, a file does not wait for the program to read it.
        let mut input = tempfile::tempfile().map_err(Error::Scratch)?;
        let report = format!("{}\n", serde_json::json!({ "tables": reports }));
        input.write_all(report.as_bytes()).and_then(|()| input.rewind()).map_err(Error::Scratch)?;

        let (arguments, stop) = (&notify.command.items, Stop::default().within(Some(PATIENCE)));
        // Standard output is kept for the report.
        match program::run(
            arguments,
            &self.job.folder,
            &Variables::default(),
            input.into(),
            std::io::stderr().into(),
            &stop,
        ) {
            Err(Error::TimedOut) => {
                let problem = format!("it was stopped after {} seconds", PATIENCE.as_secs());
                Err(Error::Program { program: arguments.first().cloned().unwrap_or_default(), problem })
            }
            outcome => outcome,
        }
    }
}
