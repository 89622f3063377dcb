//! One table's run, from the lock to the commit.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use highwater_core::change::{Applied, Build, Change, OnMatch, Verdict};
use highwater_core::job::Span;
use highwater_core::plan::{Goal, Plan, Sequel, Tolerance};
use highwater_core::report::{Counts, Event, Status, TableReport};
use highwater_core::state::Stream;
use highwater_core::target::{Access, Load, Shelf};
use highwater_core::{Error, Result, Session, Stop, failpoint};

use crate::parts::Parts;
use crate::steps::{Stager, Tally};
use crate::survey::{Ends, Intention};
use crate::watch::look_before_reading;
use crate::{Turn, retry};

/// How many differing rows of each kind `verify` shows.
const SAMPLES: usize = 5;
const NOT_DIVIDED: &str = "this machine reads the rows, not the cluster: that reads first loads and reloads, of tables \
    that have an index to divide them by";

#[derive(Clone)]
pub struct Outcome {
    pub report: TableReport,
    /// Removals are waiting for other tables, so the table has to run again after them.
    pub is_deferred: bool,
}

impl<'a> Turn<'a> {
    /// Adds to `report`, which holds what an earlier turn of the table has done.
    pub(crate) fn run(&self, report: TableReport) -> Outcome {
        let (started, table) = (Instant::now(), self.table);
        let stop = self.stop.within(table.settings.timeout.map(Span::duration));
        let retries = table.settings.retries.unwrap_or(self.engine.job.retries);
        let on_retry = |error: &Error| {
            (self.engine.observer)(Event::Retrying { table: &table.label, cause: &self.engine.message(error) })
        };

        let mut outcome = Outcome { report: TableReport { table: table.label.clone(), ..report }, is_deferred: false };
        let mut attempt = || retry::persist(retries, &stop, &on_retry, || self.attempt(&stop, &mut outcome));
        // Filling new columns and taking rows back each come before the load proper, in a commit of their own.
        let result = (0..3).map(|_| attempt()).find(|result| !matches!(result, Ok(Some(Sequel::Load))));
        if let Err(error) = result.unwrap_or_else(|| Err(Error::Restart("the source keeps changing".to_owned()))) {
            outcome.report.status = if matches!(error, Error::Busy) { Status::Busy } else { Status::Failed };
            outcome.report.error = Some(self.engine.message(&error));
            outcome.is_deferred = false;
        }
        outcome.report.seconds += started.elapsed().as_secs_f64();
        outcome
    }

    fn attempt(&self, stop: &Stop, outcome: &mut Outcome) -> Result<Option<Sequel>> {
        let (started, engine) = (Instant::now(), self.engine);
        let access = if engine.request.goal == Goal::Verify { Access::Inspect } else { Access::Write };
        let mut ends = engine.open(self.table, access, stop)?;
        let Intention::Run { mut plan, estimated_rows } = engine.intention(self.table, &mut ends)? else {
            outcome.report.status = Status::Skipped;
            return Ok(None);
        };
        let expected_rows = estimated_rows.filter(|_| plan.resume_point.is_none());
        (engine.observer)(Event::Started { table: &self.table.label, expected_rows });
        outcome.report.warn(plan.warnings.iter().cloned());

        let (mut stream, warnings) = look_before_reading(&plan, ends.reader.as_mut(), stop)?;
        outcome.report.warn(warnings);
        let parts = self.divide(&mut plan, &mut stream, &mut ends)?;
        if parts.is_none() && !self.needs_settling.load(Relaxed) {
            plan.presume_distinct_keys();
        }
        let is_big = expected_rows.is_some_and(|rows| rows > self.table.settings.part_rows());
        if engine.cluster.is_some() && is_big && parts.is_none() {
            outcome.report.warn([NOT_DIVIDED.to_owned()]);
        }
        let (depots, now, session) =
            (ends.load.facts().depots.clone(), ends.clock.now.timestamp(), ends.target_session.clone());
        let loaded = self.load(&plan, stream, parts.as_ref(), ends, started, outcome);
        match (&loaded, parts) {
            (Ok(()), Some(parts)) => parts.discard(),
            (Err(error), Some(parts)) => parts.after_failure(error),
            (_, None) => {}
        }
        if loaded.is_ok() && access == Access::Write {
            self.sweep(&depots, now, &session);
        }
        loaded.map(|()| plan.sequel.filter(|_| access == Access::Write))
    }

    /// Counts go into the report only once they are committed.
    fn load(
        &self,
        plan: &Plan,
        mut stream: Stream,
        parts: Option<&Parts>,
        mut ends: Ends<'a>,
        started: Instant,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (change, report) = (&plan.change, &mut outcome.report);
        let (mut counts, tally) = self.stage(plan, parts, &mut ends)?;
        let offered = tally.offered.unwrap_or(tally.read);
        // Letting go of the snapshot early spares the source, and frees a table that is also the target's.
        let Ends { reader, mut load, clock, access, target_session: Session { stop, .. }, .. } = ends;
        report.warn(reader.warnings().into_iter().chain(tally.warnings));
        drop(reader);
        failpoint("staged")?;

        let verdict = load.judge(change)?;
        if access == Access::Inspect {
            let mut differences = load.preview(change, SAMPLES)?;
            differences.different += if matches!(plan.tolerance, Tolerance::None) { verdict.broken } else { 0 };
            report.warn(
                verdict
                    .first_broken
                    .map(|row| format!("{} rows are broken, and cannot be loaded. The first: {row}", verdict.broken)),
            );
            (report.differences, report.counts) = (Some(differences), Counts { rejected: verdict.broken, ..counts });
            return Ok(());
        }
        tolerate(&verdict, plan.tolerance, offered)?;
        let verdict = load.deliver(change, verdict, &|verdict| tolerate(verdict, plan.tolerance, offered))?;
        let only_fills = matches!(change.on_match, OnMatch::Fill(_));
        if let Some(row) = verdict.first_broken.as_ref().filter(|_| only_fills) {
            let count = verdict.broken;
            report.warn([format!(
                "{count} rows keep NULL in the new columns. Mend them in the source. The first: {row}"
            )]);
        }
        let source_version = plan.progress.source_version.as_ref().filter(|_| verdict.still_referenced.is_none());
        if let Some(row) = verdict.still_referenced {
            match (self.may_defer, plan.tolerance) {
                (true, _) => outcome.is_deferred = true,
                (false, Tolerance::None) => return Err(Error::StillReferenced(row.into())),
                (false, _) => report.warn([Error::StillReferenced(row.into()).to_string()]),
            }
            // The removal has to be read again.
            stream = plan.progress.to_be_redone();
        }

        let mut applied = load.apply(change)?;
        if let Some(adopted) = tally.gathered.filter(|_| change.table.adopts.is_some()) {
            // Whatever was changed in the depot, each row is new to the table.
            applied = Applied { inserted: adopted + applied.inserted - applied.deleted, ..Applied::default() };
            counts.unchanged = 0;
        }
        let rejected = if only_fills { 0 } else { verdict.broken };
        counts += Counts {
            read: 0,
            inserted: applied.inserted,
            updated: applied.updated,
            unchanged: applied.unchanged,
            deleted: applied.deleted,
            rejected,
        };
        failpoint("applied")?;
        stop.check()?;
        if let Some(Sequel::Program(program)) = &plan.sequel {
            load = self.fill_by_program(program, plan, load, &clock, &stop)?;
        }
        if let Some(source) = source_version {
            stream.equal_at = load.version(None)?.map(|target| (source.clone(), target.version));
        }
        counts.inserted += refilled(change, load.as_mut())?;
        load.commit(&|identity| {
            plan.progress.finish(stream.clone(), counts, started.elapsed().as_secs_f64(), identity).to_text()
        })?;
        failpoint("committed")?;
        report.counts += counts;
        report.waiting = applied.waiting;
        Ok(())
    }

    /// Runs the plan's steps, and refuses a mass delete.
    fn stage(&self, plan: &Plan, parts: Option<&Parts>, ends: &mut Ends) -> Result<(Counts, Tally)> {
        let scope = &plan.change.scope;
        let is_replaced = plan.change.table.build == Build::Replace;
        let replaced = if is_replaced { ends.load.count(Shelf::Rows, &Default::default(), None)? } else { 0 };
        ends.load.fall_back_on(&|identity| plan.progress.unfinished(identity).to_text())?;
        ends.load.prepare(&plan.change)?;
        failpoint("prepared")?;
        let tally = Stager::new(self, plan, ends).run(parts)?;
        let offered = tally.offered.unwrap_or(tally.read);
        let missing = if is_replaced { replaced.saturating_sub(offered) } else { tally.missing };
        plan.guard.check(missing, offered, || {
            let known = if is_replaced { Some(replaced) } else { tally.stored };
            known.map_or_else(|| ends.load.count(Shelf::Rows, scope, None), Ok)
        })?;
        Ok((Counts { read: tally.read, unchanged: tally.unchanged, deleted: replaced, ..Counts::default() }, tally))
    }
}

/// The rows that a procedure put into the range that was cleared for it.
fn refilled(change: &Change, load: &mut dyn Load) -> Result<u64> {
    change.clear.as_ref().map_or(Ok(0), |cleared| load.count(Shelf::Rows, cleared, None))
}

fn tolerate(verdict: &Verdict, tolerance: Tolerance, read: u64) -> Result<()> {
    let Some(first) = verdict.first_broken.clone().map(Box::new) else { return Ok(()) };
    match tolerance {
        Tolerance::None => Err(Error::BrokenRows { first, others: verdict.broken - 1 }),
        Tolerance::UpTo(limit) if !limit.allows(verdict.broken, read) => {
            Err(Error::TooManyErrors { count: verdict.broken, limit: limit.to_string(), first })
        }
        Tolerance::UpTo(_) | Tolerance::Any => Ok(()),
    }
}
