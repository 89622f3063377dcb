//! A window that an outside program fills.

use std::process::{Command, Stdio};

use highwater_core::change::Change;
use highwater_core::job::List;
use highwater_core::plan::Plan;
use highwater_core::source::Clock;
use highwater_core::target::{Access, Load};
use highwater_core::{Error, Result, Session, Stop};

use crate::Turn;

impl Turn<'_> {
    /// Commits the clearing, runs the program, and returns a new load in which to record its success.
    pub(crate) fn fill_by_program(
        &self,
        program: &[String],
        plan: &Plan,
        cleared: Box<dyn Load + '_>,
        clock: &Clock,
        stop: &Stop,
    ) -> Result<Box<dyn Load + '_>> {
        cleared.commit(&|identity| plan.progress.unfilled(plan.resume_point.clone(), identity).to_text())?;
        let session = Session { stop: stop.clone(), timezone: Some(clock.now.time_zone().clone()) };
        let open = |access| self.engine.target.open(&self.table.target, access, &session);
        let reservation = open(Access::Reserve)?;
        self.run_program(program, plan, stop)?;
        drop(reservation);

        let mut load = open(Access::Write)?;
        let after = Change {
            clear: None,
            before: Vec::new(),
            after: List::of(&self.table.settings.after).to_vec(),
            ..plan.change.clone()
        };
        load.prepare(&after)?;
        load.apply(&after)?;
        Ok(load)
    }

    fn run_program(&self, program: &[String], plan: &Plan, stop: &Stop) -> Result<()> {
        let failed = |problem: String| Error::Program { program: program[0].clone(), problem };
        let mut command = Command::new(self.engine.job.program_path(&program[0]));
        // Standard output is kept for the report.
        command.args(&program[1..]).current_dir(&self.engine.job.folder).stdin(Stdio::null()).stdout(std::io::stderr());
        for (name, value) in plan.change.variables.environment() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let mut child = command.spawn().map_err(|error| failed(error.to_string()))?;
        loop {
            match child.try_wait().map_err(|error| failed(error.to_string()))? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(failed(format!("{status}. The next run fills the window again"))),
                None => stop.sleep(Stop::POLL / 10).inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))?,
            }
        }
    }
}
