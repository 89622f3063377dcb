//! A window that an outside program fills.

use std::process::Stdio;

use highwater_core::change::Change;
use highwater_core::job::List;
use highwater_core::plan::Plan;
use highwater_core::source::Clock;
use highwater_core::target::{Access, Load};
use highwater_core::{Result, Session, Stop, program};

use crate::Turn;

impl Turn<'_> {
    /// Commits the clearing, runs the program, and returns a new load in which to record its success.
    pub(crate) fn fill_by_program(
        &self,
        arguments: &[String],
        plan: &Plan,
        cleared: Box<dyn Load + '_>,
        clock: &Clock,
        stop: &Stop,
    ) -> Result<Box<dyn Load + '_>> {
        cleared.commit(&|identity| plan.progress.unfilled(plan.resume_point.clone(), identity).to_text())?;
        let session = Session { timezone: Some(clock.now.time_zone().clone()), ..self.engine.session(stop) };
        let open = |access| self.engine.target.open(&self.table.target, access, &session);
        let reservation = open(Access::Reserve)?;
        // Standard output is kept for the report.
        program::run(
            arguments,
            &self.engine.job.folder,
            &plan.change.variables,
            Stdio::null(),
            std::io::stderr().into(),
            stop,
        )?;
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
}
