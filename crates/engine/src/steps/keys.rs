//! The steps that list keys, compare them, and fetch rows by them.

use std::collections::HashSet;
use std::ops::Bound;
use std::sync::Mutex;

use arrow_array::{Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use highwater_core::change::{Field, Intent};
use highwater_core::data::{BATCH_ROWS, Batch, Column, OwnedValue, Rows, whole_digests};
use highwater_core::filter::{KeySet, Range};
use highwater_core::source::Selection;
use highwater_core::target::Shelf;
use highwater_core::variable::Variables;
use highwater_core::{Result, lock};

use super::Stager;
use crate::compare::{self, Hashed, Lockstep, Matching, Side, Spool};
use crate::conform::Conform;

impl Stager<'_> {
    pub(super) fn delta(&mut self, keys: &Selection, rows: &Selection) -> Result<()> {
        let mut listed = Spool::default();
        self.pump.run(keys, &Ok, |batches| {
            batches.map(|batch| batch?.into_rows()).try_for_each(|rows| listed.push(rows?.values))
        })?;
        for chunk in chunks(listed.play(None)?) {
            let (chunk, mut seen) = (chunk?, HashSet::new());
            let is_first = whole_digests(&chunk, &keys.columns).into_iter().map(|key| Some(seen.insert(key)));
            let distinct = Rows::from(chunk).keep(&is_first.collect())?.to_values(&keys.columns);
            let delta = Some(KeySet { columns: keys.columns.clone(), rows: distinct });
            self.stage_all(&Selection { variables: Variables { delta, ..rows.variables.clone() }, ..rows.clone() })?;
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, keys: &Selection, conform: &Conform) -> Result<()> {
        let change = self.shared.change;
        let transform = |batch: Batch| Ok(conform.apply(batch.into_rows()?)?.into());
        self.pump.run(keys, &transform, |batches| self.load.write(change, &conform.columns, batches))
    }

    pub(super) fn compare_keys(&mut self, listing: &Selection, fetch: Option<&Selection>) -> Result<()> {
        let (shared, change) = (&self.shared, self.shared.change);
        let (places, key) = &shared.identity;
        // The target's side is what it is going to have: the staged keys, the rejected ones, and its own.
        let mut target = lock(&shared.staged_keys).take().unwrap_or_default();
        if let Some(errors) = &change.errors {
            let columns: Vec<_> =
                key.iter().filter_map(|part| Column::find(&errors.definition.columns, &part.name).cloned()).collect();
            let conform = Conform::of_target(change, &columns, Intent::Listed, shared.zone);
            self.load.read(Shelf::Errors, &columns, &change.scope, &mut |batch| {
                target.push(shared.hash_keys(conform.keys(&batch.into_rows()?.values, places)?, |_| true)?)
            })?;
        }
        let (source, wanted) = self.remove_unlisted(listing, target, None)?;
        fetch.map_or(Ok(()), |fetch| self.fetch(fetch, &listing.columns, source.play(wanted)?))
    }

    pub(super) fn compare_versions(
        &mut self,
        listing: &Selection,
        touched: Option<&Column>,
        fetch: &Selection,
    ) -> Result<()> {
        /// Past this share of the table, one scan is quicker than looking the rows up.
        const MOST_BY_KEY: u64 = 5;
        let (source, wanted) = self.remove_unlisted(listing, Side::default(), touched)?;
        let count = wanted.count_set_bits() as u64;
        if count > BATCH_ROWS as u64 && count * MOST_BY_KEY > source.rows() {
            return self.stage_all(fetch);
        }
        self.tally.unchanged += source.rows() - count;
        self.fetch(fetch, &listing.columns[..listing.columns.len() - 1], source.play(wanted)?)
    }

    /// Adds the target's keys to its side, and stages the removal of those that are not listed. Returns the listed
    /// keys, and which of them the target lacks. A row that either end has touched counts as lacking.
    fn remove_unlisted(
        &mut self,
        listing: &Selection,
        mut target: Side,
        touched: Option<&Column>,
    ) -> Result<(Side, BooleanBuffer)> {
        let (shared, change, not_stored) = (&self.shared, self.shared.change, target.rows() as usize);
        let (places, key) = &shared.identity;
        let is_marked = listing.columns.len() > change.named_fields(&change.key).filter_map(Field::source).count();
        let split = |batch: Batch, is_marked: bool| -> Result<_> {
            let mut keys = batch.into_rows()?.values;
            let marks = is_marked.then(|| keys.remove_column(keys.num_columns() - 1).logical_nulls());
            Ok((keys, move |row| marks.as_ref().is_some_and(|nulls| nulls.as_ref().is_none_or(|it| it.is_valid(row)))))
        };
        let conform = Conform::of_keys(change, &listing.columns, shared.zone);
        let list = |batch| {
            let (rows, marks) = split(batch, is_marked)?;
            Ok(Hashed { rows: rows.clone(), ..shared.hash_keys(conform.keys(&rows, places)?, marks)? })
        };
        let stored: Vec<_> = key.iter().chain(touched).cloned().collect();
        // Any other listing is a query's, or meets the staged keys as well as the table's.
        let (mut source, drops_pairs) = (Side::default(), is_marked && self.has_unique_keys());
        self.pump.run_beside(listing, &list, |incoming| {
            let mut lockstep = Lockstep::new(&mut source, &mut target, incoming, drops_pairs);
            self.load.read(Shelf::Rows, &stored, &change.scope, &mut |batch| {
                let (keys, marks) = split(batch, touched.is_some())?;
                lockstep.push(shared.hash_keys(keys, marks)?)
            })?;
            lockstep.finish()
        })?;

        let compare::Comparison { wanted, gone } = compare::compare(&mut source, &mut target, Matching::ByKey)?;
        self.tally.missing += gone.slice(not_stored, gone.len() - not_stored).count_set_bits() as u64;
        self.tally.stored = Some(target.rows() - not_stored as u64);
        self.stage_as(Intent::Listed, &key.clone(), target.play(gone)?)?;
        Ok((source, wanted))
    }

    /// Stages the rows that have these keys.
    fn fetch(
        &mut self,
        template: &Selection,
        key: &[Column],
        keys: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        chunks(keys).try_for_each(|chunk| self.stage_all(&by_keys(template, key, Rows::from(chunk?).to_values(key))))
    }

    pub(super) fn fetch_rivals(&mut self, template: &Selection) -> Result<()> {
        let (change, key) = (self.shared.change, self.shared.identity.1.clone());
        let (unversioned, mut threatened) =
            (lock(&self.shared.unversioned).take().unwrap_or_default(), Spool::default());
        let has_value =
            Range { nulls: false, ..Range::starting(&change.columns_named(&change.version), Bound::Unbounded) };
        for chunk in chunks(unversioned.play(None)?) {
            let keys = KeySet { columns: key.clone(), rows: Rows::from(chunk?).to_values(&key) };
            let filter = change.scope.within(Some(has_value.clone())).with_keys(keys);
            self.load.read(Shelf::Rows, &key, &filter, &mut |batch| threatened.push(batch.into_rows()?.values))?;
        }
        chunks(threatened.play(None)?).try_for_each(|chunk| self.stage_all(&self.by_stored_keys(template, &chunk?)?))
    }

    /// The source's rows that have the keys in a batch of the identifying columns.
    fn by_stored_keys(&self, template: &Selection, keys: &RecordBatch) -> Result<Selection> {
        // A tag is part of the key, but not of the source.
        let in_source = |(part, field): (usize, &Field)| Some((part, field.source()?.clone()));
        let (parts, columns): (Vec<_>, Vec<_>) =
            self.shared.change.identity().into_iter().enumerate().filter_map(in_source).unzip();
        let stored: Vec<_> = parts.iter().map(|&part| self.shared.identity.1[part].clone()).collect();
        Ok(by_keys(template, &columns, Rows::from(keys.project(&parts)?).to_values(&stored)))
    }

    /// Stages the source's version of each of the target's rows, or its removal if the source has none.
    /// The batches have the identifying columns.
    pub(super) fn look_up(
        &mut self,
        template: &Selection,
        keys: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        let change = self.shared.change;
        let (places, key) = self.shared.identity.clone();
        for chunk in chunks(keys) {
            let (chunk, shared) = (chunk?, &self.shared);
            let (selection, found) = (self.by_stored_keys(template, &chunk)?, Mutex::new(HashSet::new()));
            let conform = shared.conform(&selection);
            let transform = |batch| {
                let rows = shared.admit(shared.counted(batch)?, &conform)?;
                lock(&found).extend(shared.key_digests(&rows.project(&places)?));
                Ok(rows.into())
            };
            self.pump.run(&selection, &transform, |batches| self.load.write(change, &conform.columns, batches))?;
            let is_gone =
                shared.key_digests(&chunk).into_iter().map(|key| Some(!lock(&found).contains(&key))).collect();
            let gone = Rows::from(chunk).keep(&is_gone)?.values;
            self.tally.missing += gone.num_rows() as u64;
            self.stage_as(Intent::Listed, &key, [Ok(gone)].into_iter())?;
        }
        Ok(())
    }
}

fn by_keys(template: &Selection, columns: &[Column], rows: Vec<Vec<OwnedValue>>) -> Selection {
    Selection { filter: template.filter.with_keys(KeySet { columns: columns.to_vec(), rows }), ..template.clone() }
}

/// Joins small batches of keys, since each one costs a query.
fn chunks(mut batches: impl Iterator<Item = Result<RecordBatch>>) -> impl Iterator<Item = Result<RecordBatch>> {
    let mut next = move || {
        let (mut gathered, mut rows) = (Vec::new(), 0);
        while rows < BATCH_ROWS
            && let Some(batch) = batches.next().transpose()?
        {
            rows += batch.num_rows();
            gathered.push(batch);
        }
        Ok(gathered
            .first()
            .map(|first| arrow_select::concat::concat_batches(first.schema_ref(), &gathered))
            .transpose()?)
    };
    std::iter::from_fn(move || next().transpose())
}
