//! A plan's first step, where its rows come by way of a depot.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use highwater_core::cluster::Errand;
use highwater_core::depot::Receipt;
use highwater_core::plan::{Missing, Reach, Reconcile, Step};
use highwater_core::report::Event;
use highwater_core::source::{Others, Reader, Selection};
use highwater_core::{Error, Result, lock};

use super::Stager;
use crate::parts::carry::Consignment;
use crate::parts::{Parts, parcel};

impl Stager<'_> {
    pub(super) fn gather(&mut self, parts: &Parts, first: &Step) -> Result<()> {
        let (turn, mut consignment) = (self.shared.turn, parts.consignment.clone());
        if parts.is_new {
            parts.create()?;
        }
        (turn.engine.observer)(Event::Resumed { table: &turn.table.label, rows: rows_in(&parts.earlier) });
        let helpers = self.pump.readers(&consignment.selection).min(parts.unfinished().len()).saturating_sub(1);
        let others = if turn.engine.cluster.is_some() { Others::Processes } else { Others::Threads(helpers) };
        consignment.snapshot = self.pump.reader.share(&consignment.selection, others)?;

        let adopts = consignment.change.is_some();
        // While the depot has only the earlier parts, only their ranges need comparing.
        if adopts && parts.must_compare && !parts.earlier.is_empty() {
            self.catch_up(parts)?;
        }
        self.carry_unfinished(parts, &consignment, helpers)?;
        let receipts = parts.open()?.receipts()?;
        let by_others = receipts.iter().filter(|receipt| receipt.attempt != consignment.attempt).count();
        if receipts.len() != parts.count() || (parts.must_compare && by_others != parts.earlier.len()) {
            return Err(Error::Restart("something else is writing the parts of this load".to_owned()));
        }
        let rows = rows_in(&receipts);
        self.shared.read.fetch_add(rows.saturating_sub(rows_in(&parts.earlier)), Relaxed);
        self.tally.warnings.extend(receipts.into_iter().flat_map(|receipt| receipt.warnings));
        self.tally.gathered = Some(rows);
        if adopts {
            // What the comparison removes was never the table's.
            self.tally.offered = Some(rows.saturating_sub(std::mem::take(&mut self.tally.missing)));
            return Ok(());
        }
        self.unpack(parts, first, rows)
    }

    fn carry_unfinished(&mut self, parts: &Parts, consignment: &Consignment, helpers: usize) -> Result<()> {
        let (shared, unfinished) = (&self.shared, parts.unfinished());
        if let Some(cluster) = shared.turn.engine.cluster.as_ref().filter(|_| !unfinished.is_empty()) {
            let errand = Errand::Carry(serde_json::to_value(consignment)?);
            let tasks = unfinished.iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
            return cluster.run(&errand, &tasks, &parts.session.stop, &|rows| shared.show(rows)).map(drop);
        }
        // After a failure, the parts that are under way are still finished.
        let (remaining, failure) = (Mutex::new(unfinished.into_iter()), Mutex::new(None));
        let work = |reader: &mut dyn Reader| {
            let carried = parts.open().and_then(|mut depot| {
                let mut taken = std::iter::from_fn(|| lock(&remaining).next().filter(|_| lock(&failure).is_none()));
                taken.try_for_each(|part| consignment.carry(part, reader, depot.as_mut(), &|rows| shared.show(rows)))
            });
            if let Err(error) = carried {
                lock(&failure).get_or_insert(error);
            }
        };
        self.pump.with_crew(if consignment.snapshot.is_some() { helpers } else { 0 }, |_| (work, || ()));
        lock(&failure).take().map_or(Ok(()), Err)
    }

    /// Stages what it takes to make the earlier parts equal to the source.
    fn catch_up(&mut self, parts: &Parts) -> Result<()> {
        let (change, selection) =
            (self.shared.change, parts.selection(parts.earlier.iter().map(|receipt| receipt.part)));
        let key = change.named_fields(&change.key).filter_map(|field| field.source());
        match parts.touched.as_ref().filter(|_| !change.key.is_empty()) {
            Some(touched) => {
                let listing = Selection { columns: key.chain([touched]).cloned().collect(), ..selection.clone() };
                self.compare_versions(&listing, None, &selection)
            }
            None => {
                let (scope, reach, missing) = (change.scope.clone(), Reach::Everything, Missing::Remove);
                self.reconcile(&Reconcile { selection, scope, reach, missing }, None)
            }
        }
    }

    /// Runs the step on the depot's rows. Parts that may have changed are read from the source again.
    fn unpack(&mut self, parts: &Parts, first: &Step, mut rows: u64) -> Result<()> {
        let mut stale = BTreeSet::new();
        for receipt in parts.earlier.iter().filter(|_| parts.must_compare) {
            if !self.is_as_it_was(parts, receipt)? {
                stale.insert(receipt.part);
                rows -= receipt.rows;
            }
        }
        let (Consignment { table, selection, .. }, mut depot) = (&parts.consignment, parts.open()?);
        let mut play = |sink: &mut dyn FnMut(_) -> _| {
            parcel::unpack(depot.as_mut(), &table.columns, &|part| !stale.contains(&part), sink)
        };
        if let Step::Reconcile(step) = first {
            self.reconcile(step, Some(&mut play))?;
        } else {
            let (shared, conform) = (&self.shared, self.shared.conform(selection));
            play(&mut |rows| {
                let mut admitted = std::iter::once(shared.admit(rows, &conform).map(Into::into));
                self.load.write(shared.change, &conform.columns, &mut admitted)
            })?;
        }
        let before = self.shared.rows_read();
        if !stale.is_empty() {
            self.stage_all(&parts.selection(stale))?;
        }
        self.tally.offered = Some(rows + self.shared.rows_read() - before);
        Ok(())
    }

    /// Whether the source can show that a part has the very rows that were read.
    fn is_as_it_was(&mut self, parts: &Parts, receipt: &Receipt) -> Result<bool> {
        let selection = parts.selection([receipt.part]);
        // A row can come to meet a condition without being written.
        let Some(touched) = parts.touched.clone().filter(|_| selection.filter.sql.is_empty()) else { return Ok(false) };
        let (mut rows, mut written) = (0, 0);
        self.pump.run(&Selection { columns: vec![touched], ..selection }, &Ok, |batches| {
            for batch in batches {
                let marks = batch?.into_rows()?.values;
                rows += marks.num_rows() as u64;
                written += marks.column(0).as_boolean().true_count();
            }
            Ok(())
        })?;
        Ok(rows == receipt.rows && written == 0)
    }
}

fn rows_in(receipts: &[Receipt]) -> u64 {
    receipts.iter().map(|receipt| receipt.rows).sum()
}
