//! The planner: a pure function from the job, the saved state and a few facts to what one table's run will do.
//! `highwater plan` prints the very value that `highwater run` carries out.

mod checks;
mod division;
mod guard;
mod keys;
mod layout;
mod load;
mod procedure;
mod progress;
mod refusal;
mod resume;
mod shape;
mod standing;
mod steps;
pub mod time;

pub use division::{DEPOT_LIFE, Division};
pub use guard::DeleteGuard;
pub use progress::{Progress, Watch};
pub use refusal::Refusal;
pub use standing::{Standing, up_to_now};
pub use steps::{Missing, Reach, Reconcile, Step};

use crate::change::Change;
use crate::data::{Column, OwnedValue, Type};
use crate::job::{Allowance, Deletes, Job, List, Mode, TableJob};
use crate::reading::{Followed, Following, Reading};
use crate::source::{Clock, SourceTable, Versioned};
use crate::target::{Documents, Storage, TargetFacts};
use crate::variable::Variables;

/// What the command line asks of this run.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub goal: Goal,
    pub full_refresh: bool,
    pub allow_mass_delete: bool,
    pub new_source: bool,
    pub keep_stage: bool,
    pub since: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    #[default]
    Load,
    /// Makes the rows that meet this condition equal to the source's.
    Backfill(String),
    /// Finds what [`Goal::Repair`] would change.
    Verify,
    Repair,
}

/// Everything that is known before the source is asked for its columns.
pub struct Context<'a> {
    pub job: &'a TableJob,
    pub request: &'a Request,
    pub clock: &'a Clock,
    pub target: &'a TargetFacts,
    pub storage: &'a dyn Storage,
    pub standing: &'a Standing,
}

/// The columns of what the job reads.
pub struct Described {
    pub table: SourceTable,
    /// Where the source is made of files.
    pub followed: Option<Followed>,
    /// For `mirror`, where the source has versions: its own, and the target's column of touched rows.
    pub versions: Option<(Versioned, Option<Column>)>,
    /// `delta.keys` and `delta.rows`.
    pub delta: Option<(SourceTable, SourceTable)>,
    /// The query in `deletes`.
    pub deletes: Option<SourceTable>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub change: Change,
    pub steps: Vec<Step>,
    /// The source's column that marks a row as deleted.
    pub flag: Option<Column>,
    pub tolerance: Tolerance,
    pub guard: DeleteGuard,
    pub progress: Progress,
    pub sequel: Option<Sequel>,
    /// Set where the first step reads everything, and could do so in parts.
    pub division: Option<Division>,
    pub presumption: Presumption,
    /// Where reading starts, unless that is at the beginning.
    pub resume_point: Option<OwnedValue>,
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
}

/// A first load is staged only to settle rows that share a key, and most sources have none. So where nothing proves
/// that, it can be presumed, and the run starts over if the rows show otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presumption {
    None,
    Allowed,
    Made,
}

impl Plan {
    pub fn presume_distinct_keys(&mut self) {
        if self.presumption == Presumption::Allowed {
            (self.presumption, self.change.distinct, self.change.direct) = (Presumption::Made, true, true);
        }
    }
}

/// How many broken rows a run puts up with.
#[derive(Clone, Copy, Debug)]
pub enum Tolerance {
    None,
    UpTo(Allowance),
    Any,
}

/// What has to happen after this plan's commit.
#[derive(Clone, Debug)]
pub enum Sequel {
    /// This plan only fills new columns, or takes rows back. The load proper follows.
    Load,
    /// An outside program fills the window that was cleared.
    Program(Vec<String>),
}

impl Context<'_> {
    pub fn is_first_load(&self) -> bool {
        let left_empty = self.standing.stream.as_ref().is_some_and(|stream| stream.left_empty);
        self.request.full_refresh || !(self.standing.has_rows || (left_empty && !self.job.settings.keeps_older()))
    }

    fn documents(&self) -> Option<&Documents> {
        self.target.table.as_ref()?.documents.as_ref()
    }

    /// Why the table can be skipped, if `stale_after` says so.
    pub fn still_fresh(&self) -> Option<String> {
        let (span, stream) = self.job.settings.stale_after.zip(self.standing.stream.as_ref())?;
        let started = stream.last_run.as_ref()?.started;
        let is_young = time::before(&self.clock.now, span).is_none_or(|limit| started > limit.timestamp());
        let is_plain_run = self.request.goal == Goal::Load && !self.is_first_load() && !self.request.new_source;
        (is_young && is_plain_run && stream.settings == progress::settings_hash(&self.job.settings))
            .then(|| format!("loaded less than {span} ago"))
    }

    /// The variables as far as they can be told from the target, for a source that needs them to find its columns.
    pub fn early_variables(&self) -> Variables {
        let cursor = List::of(&self.job.settings.cursor).to_vec();
        let ty = self.remembered_cursor_type();
        // A command runs once, so it has to return every row if keys are to be found missing from it.
        let settings = &self.job.settings;
        let needs_all =
            settings.delta.is_some() || (settings.command.is_some() && settings.deletes == Some(Deletes::Missing));
        match resume::Resume::find(self, ty) {
            Ok(resume) if self.request.goal == Goal::Load && !needs_all => resume.variables(self, cursor, ty),
            _ => Variables { cursor, this_run: Some(self.clock.now.clone()), ..Variables::default() },
        }
    }

    /// What a source of files has to know.
    pub fn reading(&self, job: &Job, is_dry: bool) -> Reading<'_> {
        let (settings, standing, request) = (&self.job.settings, self.standing, self.request);
        let following = match (settings.mode(), &request.goal) {
            _ if settings.cursor.is_some() || settings.deletes == Some(Deletes::Missing) => Following::Everything,
            (Mode::Append, Goal::Load) => Following::Added,
            (Mode::Append, Goal::Backfill(_)) => Following::UpToBookmark,
            (Mode::Append, Goal::Verify | Goal::Repair) => Following::PastBookmark,
            (Mode::Merge, Goal::Load) => Following::ChangedFiles,
            _ => Following::Everything,
        };
        let starts_over = self.is_first_load() || request.new_source;
        let is_rebuilt = standing.state.made && (self.is_first_load() || settings.mode().copies_all());
        let source_name = |column: &Column| {
            let renamed = settings.rename.iter().flatten().find(|(_, to)| **to == column.name);
            renamed.map_or(column.clone(), |(from, _)| column.named(from))
        };
        Reading {
            settings,
            folder: job.folder.clone(),
            is_dry,
            following,
            is_whole_table: settings.mode().copies_all(),
            bookmark: standing.stream.as_ref().and_then(|stream| stream.bookmark.as_ref()).filter(|_| !starts_over),
            settled: self
                .target
                .table
                .iter()
                .filter(|_| !is_rebuilt)
                .flat_map(|table| &table.columns)
                .map(source_name)
                .collect(),
            now: self.clock.now.timestamp(),
        }
    }

    fn remembered_cursor_type(&self) -> Type {
        let probed = self.standing.stream.as_ref().and_then(|stream| stream.watermark.latest().value.as_ref());
        probed.map(OwnedValue::ty).or(shape::cursor_type(&self.standing.cursor).ok()).unwrap_or(Type::Unknown)
    }

    /// `described` is `None` for a table that a `procedure` fills.
    pub fn plan(&self, described: Option<&Described>) -> Result<Plan, Refusal> {
        let settings = &self.job.settings;
        let sql = [("before", &settings.before), ("after", &settings.after), ("procedure", &settings.procedure)];
        if let Some((setting, _)) = sql.iter().find(|(_, sql)| sql.is_some() && !self.storage.is_database()) {
            return Err(Refusal::NeedsDatabase(setting));
        }
        match described {
            Some(described) => load::plan(self, described),
            None => procedure::plan(self),
        }
    }
}
