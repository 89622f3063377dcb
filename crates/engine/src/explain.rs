//! `plan`: what a run would do, in words and statements.

use highwater_core::Result;
use highwater_core::job::{Mode, TableJob};
use highwater_core::plan::{Missing, Plan, Reach, Sequel, Step};
use highwater_core::source::Reader;
use highwater_core::target::{Access, Load};
use serde::Serialize;

use crate::survey::Intention;
use crate::{Engine, Stretch, retry, timeline};

#[derive(Debug, Default, Serialize)]
pub struct TablePlan {
    pub table: String,
    pub mode: Option<Mode>,
    pub skipped: bool,
    /// Where reading starts, unless that is at the beginning.
    pub resume_point: Option<String>,
    pub reasons: Vec<String>,
    pub timeline: Vec<Stretch>,
    pub source_sql: Vec<String>,
    pub target_sql: Vec<String>,
    pub warnings: Vec<String>,
    pub error: Option<String>,
}

impl Engine<'_> {
    pub fn plan(&self, table: &TableJob) -> TablePlan {
        let stop = self.stop.within(self.job.timeout);
        let explain = || {
            let mut ends = self.open(table, Access::Inspect, &stop)?;
            match self.intention(table, &mut ends)? {
                Intention::Skip(reason) => {
                    Ok(TablePlan { skipped: true, reasons: vec![reason], ..TablePlan::default() })
                }
                Intention::Run { mut plan, .. } => {
                    plan.reasons.extend(self.explain_parts(&plan, &ends)?);
                    explain(*plan, ends.reader.as_ref(), ends.load.as_ref())
                }
            }
        };
        let explained = retry::persist(0, &stop, &|_| {}, explain);
        let explained =
            explained.unwrap_or_else(|error| TablePlan { error: Some(self.message(&error)), ..TablePlan::default() });
        TablePlan { table: table.label.clone(), mode: Some(table.settings.mode()), ..explained }
    }
}

fn explain(plan: Plan, reader: &dyn Reader, load: &dyn Load) -> Result<TablePlan> {
    let mut source_sql = Vec::new();
    let mut removes = plan.flag.is_some();
    let note = |words: &str| format!("-- {words}");
    for step in &plan.steps {
        source_sql.extend(match step {
            Step::Load(selection) => vec![reader.explain(selection)?],
            Step::FetchRivals(_) => {
                vec![note("where a NULL cursor would overwrite a value, the key's other rows are read")]
            }
            Step::Reconcile(step) => {
                removes |= !matches!(step.missing, Missing::Keep);
                let reach = match &step.reach {
                    Reach::Everything => "only those that differ are staged".to_owned(),
                    Reach::Nothing => "only those that it lacks are staged".to_owned(),
                    Reach::Window(window) | Reach::OnlyWindow(window) => format!("the window is {window}"),
                };
                vec![
                    reader.explain(&step.selection)?,
                    note(&format!("these rows are compared with the target's: {reach}")),
                ]
            }
            Step::Delta { keys, .. } => {
                vec![reader.explain(keys)?, note("`delta.rows` fetches the rows of these keys, many at a time")]
            }
            Step::Remove(keys) => vec![reader.explain(keys)?, note("these keys are removed")],
            Step::CompareKeys { listing, .. } => {
                vec![reader.explain(listing)?, note("keys that are not among these are removed")]
            }
            Step::Retract(rows) => vec![reader.explain(rows)?, note("these rows are removed")],
            Step::CompareVersions { listing, .. } => {
                vec![reader.explain(listing)?, note("rows that either end has touched are fetched by their keys")]
            }
            Step::Recycle => vec![note("the error table's rows are tried again")],
        });
        removes |= matches!(step, Step::Remove(_) | Step::CompareKeys { .. } | Step::CompareVersions { .. });
    }
    let mut target_sql = load.explain(&plan.change, removes)?;
    if let Some(Sequel::Program(program)) = &plan.sequel {
        target_sql.push(note(&format!("that is committed, and then `{}` fills the window", program.join(" "))));
    }
    let held = plan.progress.stream.watermark.open().iter();
    let held =
        held.map(|held| format!("{} has been open since {:.0} or before", held.transaction.description, held.since));
    Ok(TablePlan {
        resume_point: plan.resume_point.as_ref().map(ToString::to_string),
        reasons: plan.reasons.iter().cloned().chain(held).collect(),
        timeline: timeline::of(&plan),
        source_sql,
        target_sql,
        warnings: plan.warnings,
        ..TablePlan::default()
    })
}
