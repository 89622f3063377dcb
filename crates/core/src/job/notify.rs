//! Whom to tell about a load, and when.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{JobError, List};
use crate::report::TableReport;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    /// `[program, arguments…]`. It gets the run's JSON report on standard input.
    pub command: List,
    /// What has to happen to a table for the program to be run. Default: `[failed]`.
    pub when: Option<Vec<Occasion>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// It failed, or was busy.
    Failed,
    /// The run put rows aside.
    Rejected,
    /// The run has a warning.
    Warnings,
}

impl Notify {
    pub fn is_due(&self, reports: &[TableReport]) -> bool {
        let happened = |occasion: &Occasion| {
            reports.iter().any(|report| match occasion {
                Occasion::Failed => !report.is_success(),
                Occasion::Rejected => report.counts.rejected > 0,
                Occasion::Warnings => !report.warnings.is_empty(),
            })
        };
        self.when.as_deref().unwrap_or(&[Occasion::Failed]).iter().any(happened)
    }

    pub(super) fn mistake(&self) -> Option<JobError> {
        let is_idle = self.command.items.is_empty() || self.when.as_ref().is_some_and(Vec::is_empty);
        is_idle.then(|| {
            JobError::plain(
                "`notify` would never run anything",
                "Write it like `{command: [./page.sh], when: [failed]}`",
            )
        })
    }
}
