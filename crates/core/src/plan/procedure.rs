//! The plan for a window that a procedure or an outside program fills.

use std::ops::Bound;

use super::refusal::named;
use super::resume::Resume;
use super::{Context, DeleteGuard, Goal, Plan, Presumption, Progress, Refusal, Sequel, Tolerance, shape};
use crate::change::{Build, Change, Definition};
use crate::data::Column;
use crate::filter::{Range, value_of};
use crate::job::List;
use crate::variable::Variables;

pub(super) fn plan(context: &Context) -> Result<Plan, Refusal> {
    let (settings, standing) = (&context.job.settings, context.standing);
    let table = context.target.table.as_ref().ok_or(Refusal::ProcedureNeedsTable)?;
    if context.request.goal != Goal::Load {
        return Err(Refusal::ProcedureHasNoSource);
    }
    // A tag that the table lacks would leave the window open to every other tag's rows.
    settings.tags().try_for_each(|(name, _)| named(&table.columns, name, "tag", "the target").map(drop))?;
    let cursor =
        List::of(&settings.cursor).iter().map(|name| named(&table.columns, name, "cursor", "the target").cloned());
    let cursor = cursor.collect::<Result<Vec<_>, _>>()?;
    let ty = shape::cursor_type(&cursor)?;
    let resume = Resume::find(context, ty)?;

    // The procedure compares with the start as the window does, so a gap takes on the window's kind of bound.
    let start = value_of(&resume.start(context, ty)).cloned();
    let unfilled = standing.stream.as_ref().and_then(|stream| stream.unfilled_from.clone());
    // A first load that failed halfway is still a first load.
    let start = start.filter(|_| unfilled.as_ref().is_none_or(|unfilled| !unfilled.is_null()));
    // After a failed fill the target's highest value is too low to measure from, so the old start stands.
    let start = match (start, unfilled) {
        (Some(_), Some(unfilled)) if matches!(resume.window, Bound::Excluded(_)) => Some(unfilled),
        (start, unfilled) => start.map(|start| unfilled.into_iter().fold(start, |start, old| start.lower(old))),
    };
    let from = match (&resume.window, start.clone()) {
        (_, None) => Bound::Unbounded,
        (Bound::Excluded(_), Some(start)) => Bound::Excluded(start),
        (_, Some(start)) => Bound::Included(start),
    };
    let window =
        (start.is_some() && settings.keeps_older()).then(|| Range { nulls: false, ..Range::starting(&cursor, from) });
    let variables = Variables {
        window_start: start.clone(),
        ..super::load::target_variables(context, &resume, Column::names(&cursor), ty)
    };

    let procedure = settings.procedure.clone().unwrap_or_default();
    // After a program, `after` runs in a transaction of its own.
    let (after, program) = match procedure.bracketed {
        true => (Vec::new(), Some(procedure.items)),
        false => ([&procedure.items, List::of(&settings.after)].concat(), None),
    };
    let change = Change {
        table: Definition {
            name: context.target.name.clone(),
            columns: table.columns.clone(),
            build: Build::Alter(Vec::new()),
            ..Definition::default()
        },
        scope: standing.scope.clone(),
        clear: Some(standing.scope.within(window)),
        before: List::of(&settings.before).to_vec(),
        after,
        variables,
        direct: true,
        ..Change::default()
    };
    let mut progress = Progress::new(context, &change, None).advancing(context, &resume, &change, None);
    progress.stream.unfilled_from = None;
    Ok(Plan {
        change,
        steps: Vec::new(),
        flag: None,
        division: None,
        presumption: Presumption::None,
        tolerance: Tolerance::None,
        guard: DeleteGuard::Off,
        progress,
        sequel: program.map(Sequel::Program),
        resume_point: start,
        reasons: resume.reasons,
        warnings: Vec::new(),
    })
}
