//! Carries out a plan's steps, each of which puts rows into the target's stage.

mod gather;
mod keys;
mod reconcile;

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{Array, RecordBatch};
use highwater_core::catalog::Index;
use highwater_core::change::{Change, Intent};
use highwater_core::data::{Batch, Column, Rows, record_batch, whole_digests};
use highwater_core::plan::{Plan, Presumption, Step};
use highwater_core::report::Event;
use highwater_core::source::Selection;
use highwater_core::target::{Load, Shelf};
use highwater_core::{Error, Result, lock};
use jiff::tz::TimeZone;

use crate::Turn;
use crate::compare::{ALWAYS_DIFFERS, Hashed, Repeats, Side, Spool};
use crate::conform::Conform;
use crate::parts::Parts;
use crate::pump::Pump;
use crate::survey::Ends;

#[derive(Default)]
pub struct Tally {
    pub read: u64,
    /// Rows that were found equal without being staged.
    pub unchanged: u64,
    /// Rows that are to be removed because the source lacks them.
    pub missing: u64,
    /// The target's rows, where a step has been through them all.
    pub stored: Option<u64>,
    /// The rows in the depot, where there is one.
    pub gathered: Option<u64>,
    /// The rows that the source has for this load, where those are not just the ones that this attempt read.
    pub offered: Option<u64>,
    pub warnings: Vec<String>,
}

pub struct Stager<'a> {
    pump: Pump<'a>,
    load: &'a mut dyn Load,
    shared: Shared<'a>,
    tally: Tally,
}

/// What the reading threads use too.
struct Shared<'a> {
    turn: &'a Turn<'a>,
    change: &'a Change,
    plan: &'a Plan,
    zone: &'a TimeZone,
    /// The places of the fields that tell rows apart, and their columns.
    identity: (Vec<usize>, Vec<Column>),
    read: AtomicU64,
    /// The keys that were staged so far, where a later step compares keys.
    staged_keys: Mutex<Option<Side>>,
    /// The keys of staged rows that have no cursor value, where a later step fetches their rivals.
    unversioned: Mutex<Option<Spool>>,
    /// Where the keys are only presumed to be distinct.
    repeats: Mutex<Option<Repeats>>,
}

impl Shared<'_> {
    fn count(&self, rows: usize) {
        self.read.fetch_add(rows as u64, Relaxed);
        self.show(rows as u64);
    }

    fn show(&self, rows: u64) {
        (self.turn.engine.observer)(Event::Read { table: &self.turn.table.label, rows });
    }

    fn conform<'a>(&'a self, selection: &'a Selection) -> Conform<'a> {
        Conform::of_source(self.change, &selection.columns, self.plan.flag.as_ref(), self.zone)
    }

    fn rows_read(&self) -> u64 {
        self.read.load(Relaxed)
    }

    fn counted(&self, batch: Batch) -> Result<Rows> {
        self.count(batch.row_count());
        batch.into_rows()
    }

    /// Gives the source's rows the stage's columns.
    fn admit(&self, rows: Rows, conform: &Conform) -> Result<RecordBatch> {
        let rows = conform.apply(rows)?;
        if let Some(staged) = lock(&self.staged_keys).as_mut() {
            let keys = rows.project(&self.identity.0)?;
            staged.push(self.hash_keys(keys, |_| false)?)?;
        }
        if let Some(repeats) = lock(&self.repeats).as_mut()
            && repeats.note(self.key_digests(&rows.project(&self.identity.0)?))?
        {
            return Err(self.start_over_with_stage());
        }
        if let Some(unversioned) = lock(&self.unversioned).as_mut() {
            let cursor: Vec<_> = self.change.version.iter().filter_map(|name| rows.column_by_name(name)).collect();
            if cursor.iter().all(|values| values.null_count() > 0) {
                let has_none = (0..rows.num_rows()).map(|row| Some(cursor.iter().all(|values| values.is_null(row))));
                unversioned.push(Rows::from(rows.project(&self.identity.0)?).keep(&has_none.collect())?.values)?;
            }
        }
        Ok(rows)
    }

    fn start_over_with_stage(&self) -> Error {
        self.turn.needs_settling.store(true, Relaxed);
        Error::Restart("the rows have to be staged".to_owned())
    }

    /// For a batch of the identifying columns alone.
    fn key_digests(&self, keys: &RecordBatch) -> Vec<u128> {
        whole_digests(keys, &self.identity.1)
    }

    /// Rows that are compared by their keys alone, except that those that are marked equal no others.
    fn hash_keys(&self, keys: RecordBatch, is_marked: impl Fn(usize) -> bool) -> Result<Hashed> {
        let values = (0..keys.num_rows()).map(|row| if is_marked(row) { ALWAYS_DIFFERS } else { 0 }).collect();
        let rows = record_batch(&self.identity.1, keys.columns().to_vec(), keys.num_rows())?;
        Ok(Hashed { keys: self.key_digests(&rows), values, rows })
    }
}

impl<'a> Stager<'a> {
    pub fn new<'e: 'a>(turn: &'a Turn<'a>, plan: &'a Plan, ends: &'a mut Ends<'e>) -> Self {
        let Ends { reader, load, source, clock, session, abandon, .. } = ends;
        let change = &plan.change;
        let place = |field| change.fields.iter().position(|other| other == field);
        let identity =
            change.identity().into_iter().filter_map(|field| Some((place(field)?, field.column.clone()))).unzip();
        let compares_keys = plan.steps.iter().any(|step| matches!(step, Step::CompareKeys { .. }));
        let fetches_rivals = plan.steps.iter().any(|step| matches!(step, Step::FetchRivals(_)));
        Self {
            pump: Pump {
                source: *source,
                reader: reader.as_mut(),
                session,
                abandon,
                spare_connections: turn.spare_connections,
            },
            load: load.as_mut(),
            shared: Shared {
                turn,
                change,
                plan,
                zone: clock.now.time_zone(),
                identity,
                read: 0.into(),
                staged_keys: compares_keys.then(Side::default).into(),
                unversioned: fetches_rivals.then(Spool::default).into(),
                repeats: (plan.presumption == Presumption::Made).then(Repeats::default).into(),
            },
            tally: Tally::default(),
        }
    }

    pub fn run(mut self, mut parts: Option<&Parts>) -> Result<Tally> {
        let Shared { plan, change, zone, .. } = self.shared;
        for step in &plan.steps {
            match step {
                first if let Some(parts) = parts.take() => self.gather(parts, first)?,
                Step::Load(selection) => self.stage_all(selection)?,
                Step::FetchRivals(template) => self.fetch_rivals(template)?,
                Step::Reconcile(step) => self.reconcile(step, None)?,
                Step::Delta { keys, rows } => self.delta(keys, rows)?,
                Step::Remove(keys) => self.remove(keys, &Conform::of_keys(change, &keys.columns, zone))?,
                Step::Retract(rows) => {
                    self.remove(rows, &Conform::of_source(change, &rows.columns, None, zone).removing())?
                }
                Step::CompareKeys { listing, fetch } => self.compare_keys(listing, fetch.as_deref())?,
                Step::CompareVersions { listing, touched, fetch } => {
                    self.compare_versions(listing, touched.as_ref(), fetch)?
                }
                Step::Recycle => self.recycle()?,
            }
        }
        Ok(Tally { read: self.shared.rows_read(), ..self.tally })
    }

    /// Whether neither end can have two rows with one key.
    fn has_unique_keys(&self) -> bool {
        let (change, table) = (self.shared.change, self.load.facts().table.as_ref());
        let is_within_key = |index: &Index| index.columns.iter().all(|column| change.key.contains(&column.name));
        let proves = |index: &Index| index.unique && index.special.is_none() && is_within_key(index);
        change.distinct && table.is_some_and(|table| table.indexes.iter().any(proves))
    }

    fn stage_all(&mut self, selection: &Selection) -> Result<()> {
        let (shared, conform) = (&self.shared, self.shared.conform(selection));
        let transform = |batch| match batch {
            Batch::Wire { rows, .. } => {
                shared.count(rows);
                Ok(batch)
            }
            rows => Ok(shared.admit(shared.counted(rows)?, &conform)?.into()),
        };
        let columns = if selection.undecoded { &shared.change.columns() } else { &conform.columns };
        let written = self.pump.run(selection, &transform, |batches| self.load.write(shared.change, columns, batches));
        // The target's index may be the first to meet a repeat, and a broken row may yet lose to a later one of its key.
        if let Some(mut repeats) = lock(&shared.repeats).take()
            && (matches!(written, Err(Error::BrokenRows { .. })) || repeats.search()?)
        {
            return Err(shared.start_over_with_stage());
        }
        written
    }

    /// Stages rows whose columns have the target's names.
    fn stage_as(
        &mut self,
        intent: Intent,
        columns: &[Column],
        rows: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        let conform = Conform::of_target(self.shared.change, columns, intent, self.shared.zone);
        self.load.write(
            self.shared.change,
            &conform.columns,
            &mut rows.map(|rows| Ok(conform.apply(rows?.into())?.into())),
        )
    }

    fn recycle(&mut self) -> Result<()> {
        let change = self.shared.change;
        let Some(columns) = change.errors.as_ref().map(|errors| &errors.definition.columns) else { return Ok(()) };
        let mut entries = Spool::default();
        self.load
            .read(Shelf::Errors, columns, &change.scope, &mut |batch| entries.push(batch.into_rows()?.intact()?))?;
        self.stage_as(Intent::Recycled, columns, entries.play(None)?)
    }
}
