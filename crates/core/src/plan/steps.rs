//! What each mode reads, and what it makes of the rows.

use std::ops::Bound;

use super::progress::settings_hash;
use super::refusal::named;
use super::{Context, Described, Goal, Refusal};
use crate::change::{Build, Change, Field};
use crate::data::{Column, Type};
use crate::filter::{Filter, Range};
use crate::job::{Deletes, Mode, OnError};
use crate::source::{Origin, Selection, SourceTable};
use crate::variable::{Variable, Variables};

#[derive(Clone, Debug)]
pub enum Step {
    /// Stages every selected row.
    Load(Selection),
    /// A staged row with no cursor value must not overwrite a newer row of its key that was not read again. So where
    /// the target's row has a value, all of the key's rows are fetched.
    FetchRivals(Selection),
    /// Compares the selected rows with the target's, and stages what differs.
    Reconcile(Box<Reconcile>),
    /// Lists keys, and stages the rows that `rows` returns for them.
    Delta { keys: Selection, rows: Box<Selection> },
    /// Stages the removal of the selected keys.
    Remove(Selection),
    /// Stages the removal of the selected rows.
    Retract(Selection),
    /// Stages the removal of keys that are not listed, and fetches listed ones that the target lacks.
    CompareKeys { listing: Selection, fetch: Option<Box<Selection>> },
    /// Makes the target equal to the source by listing both ends' keys, with whether each row was touched since they
    /// were last equal. `listing` ends in the source's column for that, and `touched` is the target's, unless
    /// nobody else can have written there.
    CompareVersions { listing: Selection, touched: Option<Column>, fetch: Box<Selection> },
    /// Stages the error table's rows.
    Recycle,
}

#[derive(Clone, Debug)]
pub struct Reconcile {
    pub selection: Selection,
    /// The target's rows that are compared.
    pub scope: Filter,
    pub reach: Reach,
    pub missing: Missing,
}

/// The rows that are made equal to the source's. Beyond it, rows are only inserted.
#[derive(Clone, Debug)]
pub enum Reach {
    Everything,
    Nothing,
    Window(Range),
    /// The window, and all rows beyond it are removed.
    OnlyWindow(Range),
}

/// What becomes of a row within reach that the source did not send.
#[derive(Clone, Debug)]
pub enum Missing {
    Keep,
    Remove,
    /// It may only have moved, so it is looked for by its key and removed if that finds nothing.
    LookUp(Selection),
}

pub(super) struct Reads<'a> {
    pub context: &'a Context<'a>,
    pub described: &'a Described,
    pub change: &'a Change,
    /// From the resume point on.
    pub new: Selection,
    pub window: Bound<crate::data::OwnedValue>,
}

impl Reads<'_> {
    pub fn steps(&self) -> Result<Vec<Step>, Refusal> {
        let (settings, goal) = (&self.context.job.settings, &self.context.request.goal);
        // Mistakes in the delta's queries should show at once, not on the second run.
        self.delta()?;
        let mut steps = vec![match goal {
            Goal::Backfill(sql) => self.backfill(sql),
            _ if self.starts_empty() => Step::Load(if *goal == Goal::Load { self.new.clone() } else { self.all() }),
            Goal::Verify | Goal::Repair => self.verify(),
            Goal::Load if self.context.request.full_refresh => {
                self.reconcile(self.new.clone(), Reach::Everything, Missing::Remove)
            }
            Goal::Load => self.incremental()?,
        }];
        if matches!(steps[0], Step::Load(_)) && self.may_miss_rivals() {
            steps.push(Step::FetchRivals(self.all()));
        }
        if !matches!(goal, Goal::Backfill(_)) {
            steps.extend(self.deletes(&steps[0])?);
        }
        if settings.on_error() == OnError::Recycle && self.context.target.errors.is_some() && *goal == Goal::Load {
            steps.push(Step::Recycle);
        }
        Ok(steps)
    }

    fn starts_empty(&self) -> bool {
        let first = self.context.is_first_load() || self.context.request.goal != Goal::Load;
        (first && !self.context.standing.has_rows) || self.change.table.build == Build::Replace
    }

    fn may_miss_rivals(&self) -> bool {
        let change = self.change;
        let cursor: Vec<_> = change.named_fields(&change.version).filter_map(Field::source).collect();
        let may_lack_cursor = !cursor.is_empty() && cursor.iter().all(|column| column.nullable);
        let may_overwrite = !change.distinct && !change.updated_fields().is_empty() && !self.starts_empty();
        may_lack_cursor && may_overwrite && self.is_bounded() && self.context.request.goal == Goal::Load
    }

    fn incremental(&self) -> Result<Step, Refusal> {
        let settings = &self.context.job.settings;
        Ok(match settings.mode() {
            Mode::Mirror | Mode::Full => {
                self.by_versions().unwrap_or_else(|| self.reconcile(self.all(), Reach::Everything, Missing::Remove))
            }
            Mode::Window => self.window(self.new.clone()),
            _ if self.change.all_new => Step::Load(self.new.clone()),
            Mode::Append if self.change.key.is_empty() => {
                self.reconcile(self.new.clone(), Reach::Nothing, Missing::Keep)
            }
            Mode::Merge if settings.delta.is_some() && self.is_bounded() => self.delta()?,
            // Comparing hashes beats staging a whole table, but error rows and flags need every row staged.
            _ if !self.is_bounded() && self.change.errors.is_none() && self.change.checks.is_empty() => self.verify(),
            Mode::Append | Mode::Merge => Step::Load(self.new.clone()),
        })
    }

    /// Whether a run leaves the target's rows exactly the source's, so that rows that nobody touches stay so.
    pub fn leaves_equal(&self) -> bool {
        let change = self.change;
        let is_copied = |field: &Field| field.source().is_none_or(|source| source.ty == field.column.ty);
        let is_plain = change.errors.is_none() && change.before.is_empty() && change.after.is_empty();
        is_plain && change.distinct && !change.key.is_empty() && change.fields.iter().all(is_copied)
    }

    fn by_versions(&self) -> Option<Step> {
        let (source, touched) = self.described.versions.as_ref()?;
        let is_unchanged = self.context.standing.stream.as_ref()?.settings == settings_hash(&self.context.job.settings)
            && self.change.table.build == Build::Alter(Vec::new());
        let columns = self.key_in_source().into_iter().chain([source.touched.clone()?]).collect();
        let step = Step::CompareVersions {
            listing: Selection { columns, ..self.all() },
            touched: Some(touched.clone()?),
            fetch: self.all().into(),
        };
        (is_unchanged && self.leaves_equal() && !self.change.keep_stage).then_some(step)
    }

    fn key_in_source(&self) -> Vec<Column> {
        self.change.named_fields(&self.change.key).filter_map(|field| field.source().cloned()).collect()
    }

    /// Whether anything keeps this run from reading every row.
    fn is_bounded(&self) -> bool {
        let Variables { last_value, last_run, .. } = &self.new.variables;
        match &self.context.job.settings.delta {
            Some(delta) if Variable::mentioned_in(&delta.keys).any(|variable| variable.is_last_run()) => {
                last_run.is_some()
            }
            Some(_) => last_value.is_some() || last_run.is_some(),
            None => last_value.is_some() || (last_run.is_some() && self.context.job.settings.reads_by_clock()),
        }
    }

    /// Compares everything, and leaves alone what the mode keeps on purpose.
    fn verify(&self) -> Step {
        let settings = &self.context.job.settings;
        match settings.mode() {
            Mode::Append => self.reconcile(self.all(), Reach::Nothing, Missing::Keep),
            // A row that changed after this run's start is not read, and yet not gone. A listing of keys tells.
            Mode::Merge if settings.deletes != Some(Deletes::Missing) || self.stops_at_this_run() => {
                self.reconcile(self.all(), Reach::Everything, Missing::Keep)
            }
            Mode::Window if settings.keeps_older() => self.window(self.all()),
            // The table holds an earlier run's window, which reaches further back than the next one's.
            Mode::Window => self.reconcile(self.new.clone(), Reach::Window(self.window_range()), Missing::Remove),
            _ => self.reconcile(self.all(), Reach::Everything, Missing::Remove),
        }
    }

    fn stops_at_this_run(&self) -> bool {
        let settings = &self.context.job.settings;
        let mut mentioned = settings.source_sql().flat_map(|sql| Variable::mentioned_in(sql));
        settings.since_last_run() || mentioned.any(|variable| variable == Variable::ThisRun)
    }

    fn window_range(&self) -> Range {
        Range::starting(&self.cursor_in_target(), self.window.clone())
    }

    fn window(&self, selection: Selection) -> Step {
        let window = self.window_range();
        if !self.context.job.settings.keeps_older() {
            let (scope, reach) = (self.change.scope.clone(), Reach::OnlyWindow(window));
            return Step::Reconcile(Box::new(Reconcile { selection, scope, reach, missing: Missing::Remove }));
        }
        let missing = if selection.filter.range.is_none() && selection.variables.last_value.is_none() {
            Missing::Remove
        } else {
            self.look_up()
        };
        self.reconcile(selection, Reach::Window(window), missing)
    }

    fn backfill(&self, sql: &str) -> Step {
        let mut selection = self.all();
        selection.filter.sql.push(sql.to_owned());
        if self.starts_empty() {
            return Step::Load(selection);
        }
        let scope = Filter { sql: vec![sql.to_owned()], ..self.change.scope.clone() };
        Step::Reconcile(Box::new(Reconcile { selection, scope, reach: Reach::Everything, missing: self.look_up() }))
    }

    fn reconcile(&self, selection: Selection, reach: Reach, missing: Missing) -> Step {
        let cursor = self.cursor_in_target();
        let start = selection.variables.last_value.clone().filter(|_| !cursor.is_empty());
        let scope = self.change.scope.within(start.map(|start| Range::starting(&cursor, Bound::Included(start))));
        Step::Reconcile(Box::new(Reconcile { selection, scope, reach, missing }))
    }

    fn look_up(&self) -> Missing {
        if self.change.key.is_empty() { Missing::Remove } else { Missing::LookUp(self.all()) }
    }

    fn cursor_in_target(&self) -> Vec<Column> {
        self.change.columns_named(&self.change.version)
    }

    /// Every row, up to this run's start where the job reads no further.
    pub fn all(&self) -> Selection {
        let range = self.new.filter.range.clone().map(|range| Range { from: Bound::Unbounded, ..range });
        let filter = self.new.filter.within(range.filter(|range| range.to != Bound::Unbounded));
        Selection { filter, variables: self.new.variables.from_the_start(), ..self.new.clone() }
    }

    fn delta(&self) -> Result<Step, Refusal> {
        let Some((delta, (keys, rows))) = self.context.job.settings.delta.as_ref().zip(self.described.delta.as_ref())
        else {
            return Ok(Step::Load(self.new.clone()));
        };
        let mut listing = self.query(&delta.keys, keys);
        listing.columns.clear();
        for variable in Variable::mentioned_in(&delta.rows) {
            let Variable::Delta(name) = variable else { continue };
            let column = named(&keys.columns, &name, "delta.rows", "`delta.keys`")?;
            if !listing.columns.contains(column) {
                listing.columns.push(column.clone());
            }
        }
        let fetched = |wanted: &Column| {
            let column = named(&rows.columns, &wanted.name, "query", "`delta.rows`")?;
            Ok(if column.ty == Type::Unknown { wanted.named(&column.name) } else { column.clone() })
        };
        let columns = self.new.columns.iter().map(fetched).collect::<Result<_, Refusal>>()?;
        let rows = Selection { columns, filter: self.new.filter.within(None), ..self.query(&delta.rows, rows) };
        Ok(Step::Delta { keys: listing, rows: Box::new(rows) })
    }

    fn deletes(&self, first: &Step) -> Result<Option<Step>, Refusal> {
        let key = self.key_in_source();
        let key_query = |setting, sql| match &self.described.deletes {
            Some(listed) if listed.columns.len() == key.len() => Ok(self.query(sql, listed)),
            listed => {
                let found = listed.as_ref().map_or(0, |listed| listed.columns.len());
                Err(Refusal::KeyQueryColumns { setting, found, wanted: key.len(), key: Column::names(&key).join(", ") })
            }
        };
        // A row that changed since this run began is still there, so a listing has no bound at either end.
        let unbounded = |selection: Selection| Selection {
            filter: selection.filter.within(None),
            variables: Variables { this_run: None, ..selection.variables.from_the_start() },
            ..selection
        };
        let all_seen =
            self.starts_empty() || matches!(first, Step::Reconcile(step) if matches!(step.missing, Missing::Remove));
        Ok(match &self.context.job.settings.deletes {
            Some(Deletes::Query(sql)) if self.context.request.goal == Goal::Load => {
                Some(Step::Remove(key_query("deletes.query", sql)?))
            }
            Some(Deletes::Query(sql)) => Some(Step::Remove(unbounded(key_query("deletes.query", sql)?))),
            Some(Deletes::MissingFrom(sql)) => {
                Some(Step::CompareKeys { listing: unbounded(key_query("deletes.missing_from", sql)?), fetch: None })
            }
            Some(Deletes::Missing) if !all_seen => {
                let listing = unbounded(Selection { columns: key.clone(), ..self.all() });
                Some(Step::CompareKeys { listing, fetch: Some(Box::new(self.all())) })
            }
            _ => None,
        })
    }

    fn query(&self, sql: &str, described: &SourceTable) -> Selection {
        Selection::of(Origin::Query(sql.to_owned()), described, self.new.variables.clone())
    }
}
