//! The step that compares whole rows on both ends, and stages only what differs.

use std::ops::Bound;
use std::sync::Mutex;

use arrow_array::{Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use highwater_core::change::{Intent, stage};
use highwater_core::data::{Batch, Column, OwnedValue, Rows, Value, digests};
use highwater_core::filter::Filter;
use highwater_core::plan::{Missing, Reach, Reconcile};
use highwater_core::target::{Load, Shelf};
use highwater_core::{Result, lock};

use super::{Shared, Stager};
use crate::compare::{self, ALWAYS_DIFFERS, BEYOND_REACH, Hashed, Lockstep, Matching, Side};

/// Hashes rows that have `columns`.
struct Hasher<'a> {
    shared: &'a Shared<'a>,
    reach: &'a Reach,
    columns: &'a [Column],
    identity: Vec<usize>,
    others: Vec<usize>,
}

impl<'a> Hasher<'a> {
    fn new(shared: &'a Shared, reach: &'a Reach, columns: &'a [Column]) -> Self {
        let place = |column: &Column| columns.iter().position(|other| other.name == column.name);
        let identity: Vec<_> = shared.identity.1.iter().filter_map(place).collect();
        let compared = shared.change.compared_fields().filter_map(|field| place(&field.column));
        Self { shared, reach, columns, others: compared.filter(|place| !identity.contains(place)).collect(), identity }
    }

    fn within_reach(&self, rows: &RecordBatch) -> BooleanBuffer {
        match self.reach {
            Reach::Everything => BooleanBuffer::new_set(rows.num_rows()),
            Reach::Nothing => BooleanBuffer::new_unset(rows.num_rows()),
            Reach::Window(window) | Reach::OnlyWindow(window) => window.mask(rows, self.shared.zone).values().clone(),
        }
    }

    fn hash(&self, rows: &RecordBatch, within_reach: &BooleanBuffer) -> (Vec<u128>, Vec<u64>) {
        let others = if within_reach.count_set_bits() == 0 { &[][..] } else { &self.others };
        // Setting one bit and clearing another keeps clear of the two reserved values.
        let values = digests(rows, self.columns, others).into_iter().map(|digest| (digest as u64 | 1) & !2);
        let values = values.zip(within_reach).map(|(values, within)| if within { values } else { BEYOND_REACH });
        (digests(rows, self.columns, &self.identity), values.collect())
    }
}

/// Sends rows that were read from the source earlier.
pub(super) type Replay<'a> = dyn FnMut(&mut dyn FnMut(Rows) -> Result<()>) -> Result<()> + 'a;

impl Stager<'_> {
    pub(super) fn reconcile(&mut self, step: &Reconcile, replay: Option<&mut Replay>) -> Result<()> {
        let (shared, change) = (&self.shared, self.shared.change);
        let conform = shared.conform(&step.selection);
        let hasher = Hasher::new(shared, &step.reach, &conform.columns);
        let lowest = Mutex::new(None);
        let hash = |rows: Rows| {
            let mut rows = shared.admit(rows, &conform)?;
            if let Reach::OnlyWindow(window) = &step.reach {
                rows = arrow_select::filter::filter_record_batch(&rows, &window.mask(&rows, shared.zone))?;
            }
            let cursor = step.scope.range.iter().flat_map(|range| range.cursor_values(&rows, shared.zone)).flatten();
            if let Some(low) = cursor.reduce(Value::lower).map(Value::into_owned) {
                let mut lowest = lock(&lowest);
                *lowest = Some(lowest.take().into_iter().fold(low, Value::lower));
            }
            Ok(hash_source(&hasher, rows))
        };
        let read_source = |batch: Batch| hash(shared.counted(batch)?);
        let (mut source, mut target) = (Side::default(), Side::default());
        if replay.is_some() || step.scope.range.is_some() {
            match replay {
                Some(replay) => replay(&mut |rows| source.push(hash(rows)?))?,
                None => self.pump.run(&step.selection, &read_source, |mut incoming| {
                    (&mut incoming).try_for_each(|rows| source.push(rows?))
                })?,
            }
            // A query may return rows from before the resume point. They need their match too, so it has to end first.
            let scope = reaching_down(&step.scope, lock(&lowest).take());
            read_target(self.load, shared, &step.reach, &scope, &mut |rows| target.push(rows))?;
        } else {
            let drops_pairs = change.key.is_empty() || self.has_unique_keys();
            self.pump.run_beside(&step.selection, &read_source, |incoming| {
                let mut lockstep = Lockstep::new(&mut source, &mut target, incoming, drops_pairs);
                read_target(self.load, shared, &step.reach, &step.scope, &mut |rows| lockstep.push(rows))?;
                lockstep.finish()
            })?;
        }

        let matching = if change.key.is_empty() { Matching::OneToOne } else { Matching::ByKey };
        let compare::Comparison { wanted, gone } = compare::compare(&mut source, &mut target, matching)?;
        self.tally.stored = (step.scope == change.scope).then(|| target.rows());
        self.tally.unchanged += source.rows() - wanted.count_set_bits() as u64;
        self.load.write(change, &conform.columns, &mut source.play(wanted)?.map(|rows| rows.map(Batch::from)))?;

        let (missing, key) = (&gone & &target.within_reach(), shared.identity.1.clone());
        match &step.missing {
            Missing::Keep => Ok(()),
            Missing::LookUp(template) => self.look_up(template, target.play(missing)?),
            Missing::Remove => {
                self.tally.missing += missing.count_set_bits() as u64;
                let removed = if matches!(step.reach, Reach::OnlyWindow(_)) { gone } else { missing };
                self.stage_as(Intent::Listed, &key, target.play(removed)?)
            }
        }
    }
}

/// A row that is flagged or broken is always staged, and so is every row if the stage is to be kept.
fn hash_source(hasher: &Hasher, rows: RecordBatch) -> Hashed {
    let (mut keys, mut values) = hasher.hash(&rows, &hasher.within_reach(&rows));
    let change = hasher.shared.change;
    if change.keep_stage && !change.key.is_empty() {
        values.fill(ALWAYS_DIFFERS);
    }
    let marks = [stage::INTENT, stage::CHECK].into_iter().filter_map(|name| rows.column_by_name(name));
    for marks in marks.filter(|marks| marks.null_count() < marks.len()) {
        for row in (0..marks.len()).filter(|&row| marks.is_valid(row)) {
            values[row] = ALWAYS_DIFFERS;
            // With no key, a broken row's NULLs must not make it look like another row.
            keys[row] ^= u128::from(change.key.is_empty());
        }
    }
    Hashed { rows, keys, values }
}

/// Only the columns that tell rows apart are kept.
fn read_target(
    load: &mut dyn Load,
    shared: &Shared,
    reach: &Reach,
    scope: &Filter,
    sink: &mut dyn FnMut(Hashed) -> Result<()>,
) -> Result<()> {
    let columns = match reach {
        Reach::Nothing => shared.identity.1.clone(),
        _ => shared.change.compared_columns(),
    };
    let hasher = Hasher::new(shared, reach, &columns);
    load.read(Shelf::Rows, &columns, scope, &mut |batch| {
        let Rows { values: rows, flaws } = batch.into_rows()?;
        let within_reach = hasher.within_reach(&rows);
        let (keys, mut values) = hasher.hash(&rows, &within_reach);
        flaws.iter().filter(|flaw| within_reach.value(flaw.row)).for_each(|flaw| values[flaw.row] = ALWAYS_DIFFERS);
        sink(Hashed { rows: rows.project(&hasher.identity)?, keys, values })
    })
}

/// The scope, widened to take in the cursor value `lowest`.
fn reaching_down(scope: &Filter, lowest: Option<OwnedValue>) -> Filter {
    let mut scope = scope.clone();
    if let Some((Bound::Included(start), lowest)) = scope.range.as_mut().map(|range| &mut range.from).zip(lowest) {
        *start = start.clone().lower(lowest);
    }
    scope
}
