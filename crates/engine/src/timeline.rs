//! A plan as stretches of the cursor, and what it does to the rows in each.

use highwater_core::change::{Build, OnMatch};
use highwater_core::data::OwnedValue;
use highwater_core::filter::value_of;
use highwater_core::plan::{Missing, Plan, Reach, Step};
use serde::Serialize;

/// It ends where the next one starts.
#[derive(Debug, PartialEq, Serialize)]
pub struct Stretch {
    /// The first one has no start.
    pub from: Option<String>,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Not read.
    Kept,
    /// Rows that the target lacks are inserted.
    Added,
    /// Rows are inserted and updated.
    Merged,
    /// Rows are inserted, updated and deleted.
    Replaced,
    Removed,
}

pub(crate) fn of(plan: &Plan) -> Vec<Stretch> {
    let (change, resume_point) = (&plan.change, plan.resume_point.as_ref());
    let written = match (&change.table.build, &change.on_match) {
        (Build::Replace, _) => Effect::Replaced,
        (Build::Create, _) | (_, OnMatch::Keep) => Effect::Added,
        _ => Effect::Merged,
    };
    let later = match plan.steps.first() {
        Some(Step::Reconcile(step)) => match &step.reach {
            Reach::Everything if matches!(step.missing, Missing::Keep) => vec![(resume_point, Effect::Merged)],
            Reach::Everything => vec![(resume_point, Effect::Replaced)],
            Reach::Nothing => vec![(resume_point, Effect::Added)],
            Reach::Window(window) => vec![(resume_point, Effect::Added), (value_of(&window.from), Effect::Replaced)],
            Reach::OnlyWindow(window) => vec![(None, Effect::Removed), (value_of(&window.from), Effect::Replaced)],
        },
        _ if change.clear.is_some() => vec![(resume_point, Effect::Replaced)],
        _ => vec![(resume_point, written)],
    };
    let stretch = |(from, effect): (Option<&OwnedValue>, _)| Stretch { from: from.map(ToString::to_string), effect };
    let mut stretches = vec![stretch((None, Effect::Kept))];
    for next in later.into_iter().map(stretch) {
        stretches.pop_if(|last| last.from == next.from);
        stretches.push(next);
    }
    stretches
}
