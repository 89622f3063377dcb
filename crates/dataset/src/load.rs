//! A dataset as a target.

use std::any::Any;

use highwater_core::change::{Applied, Build, Change, Differences, Verdict};
use highwater_core::data::{Batches, Column, OwnedValue, Sink};
use highwater_core::depot::{Depots, Label};
use highwater_core::filter::Filter;
use highwater_core::name::TableName;
use highwater_core::plan::Refusal;
use highwater_core::state::Identity;
use highwater_core::target::{Access, Load, Shelf, Storage, Target, TargetFacts, TargetTable};
use highwater_core::variable::Variables;
use highwater_core::{Error, Result, Session, failpoint};
use highwater_sqlite::Workbench;
use serde_json::Value;

use crate::format::{Draft, Format, Snapshot};
use crate::scan::View;
use crate::staging::Staging;
use crate::{Dataset, error_file, revise};

impl<F: Format> Target for Dataset<F> {
    fn has_schemas(&self) -> bool {
        false
    }

    fn depots(&self) -> Option<&dyn Depots> {
        self.0.loose_files().map(|files| files as _)
    }

    fn do_chore(&self, common: Value, task: Value, session: &Session) -> Result<Value> {
        self.0.loose_files().ok_or(Refusal::CannotBeShared)?.do_chore(common, task, session)
    }

    fn open(&self, name: &TableName, access: Access, session: &Session) -> Result<Box<dyn Load + '_>> {
        let format = &self.0;
        let lock = (access != Access::Inspect).then(|| format.lock(&name.name)).transpose()?;
        let table = format.open(&name.name)?;
        let state = table.as_ref().and_then(Snapshot::state);
        if access == Access::Write {
            table.as_ref().and_then(Snapshot::refusal).map_or(Ok(()), Err)?;
            state.map_or(Ok(()), |state| error_file::settle(format, name, state, session))?;
        }
        let errors = error_file::open(format, name, state)?;
        let facts = TargetFacts {
            place: format.place(),
            name: name.clone(),
            table: table
                .as_ref()
                .map(|table| TargetTable { columns: table.columns().to_vec(), ..TargetTable::default() }),
            errors: errors.as_ref().map(|errors| errors.columns().to_vec()),
            state: state.map(str::to_owned),
            identity: Identity::default(),
            depots: format.loose_files().map_or(Ok(Vec::new()), |files| files.labels())?,
        };
        let session = session.clone();
        Ok(Box::new(DatasetLoad {
            format,
            session,
            facts,
            table,
            errors,
            adopts: None,
            adopted: None,
            staging: None,
            draft: None,
            new_errors: None,
            kept_stage: None,
            written: 0,
            _lock: lock,
        }))
    }
}

struct DatasetLoad<'a, F: Format> {
    format: &'a F,
    session: Session,
    facts: TargetFacts,
    table: Option<F::Snapshot>,
    errors: Option<F::Snapshot>,
    /// The depot that the table adopts, with its columns, and its rows as they were last looked at.
    adopts: Option<(Label, Vec<Column>)>,
    adopted: Option<F::Snapshot>,
    staging: Option<Staging<F::Snapshot>>,
    draft: Option<Box<dyn Draft + 'a>>,
    /// The columns of the workbench's error table, if it has to be published.
    new_errors: Option<Vec<Column>>,
    kept_stage: Option<Vec<Column>>,
    written: u64,
    /// Declared last, so that it outlives the drafts.
    _lock: Option<Box<dyn Any>>,
}

impl<F: Format> DatasetLoad<'_, F> {
    fn view(&self, shelf: Shelf) -> Option<View<'_>> {
        let rows = self.adopted.as_ref().or(self.table.as_ref());
        let snapshot = if shelf == Shelf::Rows { rows } else { self.errors.as_ref() };
        snapshot.map(|snapshot| View { snapshot, table: &self.facts.name.name, session: &self.session })
    }

    fn look_at_depot(&mut self) -> Result<()> {
        if let Some((files, (label, columns))) = self.format.loose_files().zip(self.adopts.as_ref()) {
            self.adopted = Some(files.gathered(label, columns, &self.session)?);
        }
        Ok(())
    }

    /// Decides which tables are published beside the main one.
    fn choose_sides(&mut self, change: &Change, waiting: u64) {
        let is_missing_or_filled = self.view(Shelf::Errors).is_none_or(|view| view.row_count() > 0);
        let errors = change.errors.as_ref().map(|errors| &errors.definition);
        self.new_errors = errors
            .filter(|errors| is_missing_or_filled || waiting > 0 || errors.build != Build::Alter(Vec::new()))
            .map(|errors| errors.columns.clone());
        self.kept_stage = change.keep_stage.then(|| change.kept_columns());
    }

    fn publish_sides(&mut self, state: &str) -> Result<()> {
        let (main, Some(staging)) = (&self.facts.name, &mut self.staging) else { return Ok(()) };
        let sides = [
            (main.errors(), error_file::interim_name(main, state), &self.new_errors),
            (main.kept_stage(), main.kept_stage().name, &self.kept_stage),
        ];
        for (table, name, columns) in sides {
            let Some(columns) = columns else { continue };
            let mut draft = self.format.draft(&name, columns, self.format.open(&name)?.as_ref())?;
            staging.bench.all_rows(&table, columns, &mut |batch| draft.append(&batch.into_rows()?.values))?;
            draft.publish(Some(state))?;
        }
        Ok(())
    }
}

/// The rows that the change starts from.
fn kept_rows<'a, S>(change: &Change, table: &'a Option<S>, adopted: &'a Option<S>) -> Option<&'a S> {
    adopted.as_ref().or(table.as_ref().filter(|_| change.table.build != Build::Replace))
}

impl<F: Format> Load for DatasetLoad<'_, F> {
    fn facts(&self) -> &TargetFacts {
        &self.facts
    }

    fn storage(&self) -> &dyn Storage {
        self.format
    }

    fn can_replace(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn can_adopt(&self, _change: &Change) -> bool {
        self.format.loose_files().is_some()
    }

    fn count(&mut self, shelf: Shelf, filter: &Filter, enough: Option<u64>) -> Result<u64> {
        let Some(view) = self.view(shelf) else { return Ok(0) };
        if filter.is_all() {
            return Ok(view.row_count());
        }
        let mut count = 0;
        let counted = view.read(&[], filter, &Variables::default(), &mut |batch| {
            count += batch.row_count() as u64;
            enough.is_none_or(|enough| count < enough).ok_or(Error::Abandoned)
        });
        if matches!(counted, Err(Error::Abandoned)) { Ok(count) } else { counted.map(|()| count) }
    }

    fn highest(&mut self, column: &Column, filter: &Filter) -> Result<Option<OwnedValue>> {
        let Some(view) = self.view(Shelf::Rows) else { return Ok(None) };
        Ok(view.highest(std::slice::from_ref(column), filter, &Variables::default())?.and_then(|mut row| row.pop()))
    }

    fn read(&mut self, shelf: Shelf, columns: &[Column], filter: &Filter, sink: &mut Sink) -> Result<()> {
        if let Some(staging) = self.staging.as_mut().filter(|_| shelf == Shelf::Errors) {
            return staging.bench.load().read(shelf, columns, filter, sink);
        }
        self.look_at_depot()?;
        self.view(shelf).map_or(Ok(()), |view| view.read(columns, filter, &Variables::default(), sink))
    }

    fn explain(&self, change: &Change, removes: bool) -> Result<Vec<String>> {
        let publish = format!("-- a new version of `{}` is published, with the state in it", change.table.name);
        if change.direct {
            return Ok(vec![publish]);
        }
        let (mut bench, here) = Workbench::for_change(change, &self.session)?;
        let intro = "-- on the embedded SQLite, with the stored rows that the incoming ones may match:".to_owned();
        Ok([vec![intro], bench.load().explain(&here, removes)?, vec![publish]].concat())
    }

    fn prepare(&mut self, change: &Change) -> Result<()> {
        self.adopts = change.table.adopts.clone().map(|label| (label, change.table.columns.clone()));
        if !change.direct {
            self.staging = Some(Staging::new(self.format, change, self.view(Shelf::Errors), &self.session)?);
        } else if self.adopts.is_none() {
            self.draft = Some(self.format.draft_as(&change.table, self.table.as_ref(), None, &self.session)?);
        }
        Ok(())
    }

    fn write(&mut self, change: &Change, columns: &[Column], batches: &mut Batches) -> Result<()> {
        if let Some(staging) = &mut self.staging {
            return staging.write(columns, batches);
        }
        for batch in batches {
            let rows = revise::arrange(&batch?.into_rows()?.values, &change.table.columns)?;
            self.written += rows.num_rows() as u64;
            self.draft.as_mut().ok_or(Error::Abandoned)?.append(&rows)?;
        }
        Ok(())
    }

    fn judge(&mut self, change: &Change) -> Result<Verdict> {
        self.look_at_depot()?;
        let kept = kept_rows(change, &self.table, &self.adopted);
        self.staging.as_mut().map_or(Ok(Verdict::default()), |staging| staging.judge(change, kept))
    }

    fn preview(&mut self, _change: &Change, samples: usize) -> Result<Differences> {
        let staging = self.staging.as_mut().ok_or(Error::Abandoned)?;
        staging.bench.load().preview(&staging.change, samples)
    }

    fn apply(&mut self, change: &Change) -> Result<Applied> {
        if self.draft.is_some() {
            return Ok(Applied { inserted: self.written, ..Applied::default() });
        }
        let (name, columns, mut staging) = (&change.table.name, &change.table.columns, self.staging.as_mut());
        let applied = staging.as_mut().map(|it| it.bench.load().apply(&it.change)).transpose()?.unwrap_or_default();
        let mut draft =
            self.format.draft_as(&change.table, self.table.as_ref(), self.adopted.as_ref(), &self.session)?;
        if let Some(snapshot) = kept_rows(change, &self.table, &self.adopted) {
            let view = View { snapshot, table: &name.name, session: &self.session };
            let mut gone = |start, end| staging.as_mut().map_or(Ok(Vec::new()), |it| it.bench.gone(start, end));
            revise::carry_over(&view, columns, draft.as_mut(), &mut gone)?;
        }
        if let Some(Staging { bench, .. }) = staging {
            bench.added(name, columns, &mut |batch| draft.append(&batch.into_rows()?.values))?;
        }
        self.draft = Some(draft);
        self.choose_sides(change, applied.waiting);
        Ok(applied)
    }

    fn commit(mut self: Box<Self>, state: &dyn Fn(Identity) -> Result<String>) -> Result<()> {
        // No two commits may have the same state, or interim error rows could not tell which one they belong to.
        let state = state(Identity { registry: jiff::Timestamp::now().to_string(), ..Identity::default() })?;
        let has_errors = self.errors.is_some() || self.new_errors.is_some();
        let rivals = if has_errors { error_file::rivals(self.format, &self.facts.name) } else { Vec::new() };
        self.publish_sides(&state)?;
        failpoint("errors written")?;
        self.draft.take().ok_or(Error::Abandoned)?.publish(Some(&state))?;
        failpoint("table published")?;
        // The load has happened, so nothing may stop this, and the next run mends it if it fails.
        let session = Session { stop: Default::default(), ..self.session.clone() };
        let _ = error_file::settle(self.format, &self.facts.name, &state, &session);
        let _ = rivals.iter().try_for_each(|rival| self.format.remove(rival));
        Ok(())
    }
}
