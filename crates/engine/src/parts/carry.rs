//! Takes one part from the source to the depot: on a thread of the run, or as a task on another machine.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use highwater_core::change::{Change, Definition};
use highwater_core::cluster::{Done, Errand};
use highwater_core::data::{Batch, Column};
use highwater_core::depot::{Cargo, Depot, Label, Receipt};
use highwater_core::filter::{Filter, KeyRange, Stretches};
use highwater_core::plan::{Division, Refusal};
use highwater_core::source::{Part, Reader, Selection};
use highwater_core::target::Storage;
use highwater_core::{Result, Session, failpoint, lock};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::parcel;
use crate::conform::Conform;
use crate::{Engine, pump};

/// Everything about a part but its range.
#[derive(Clone, Serialize, Deserialize)]
pub struct Consignment {
    pub label: Label,
    /// The depot's.
    pub table: Definition,
    /// Set where the depot is to become the table. Otherwise it holds [`parcel`]s.
    pub change: Option<Change>,
    pub selection: Selection,
    pub key: Vec<Column>,
    pub attempt: u64,
    pub snapshot: Option<String>,
}

impl Consignment {
    pub fn new(label: Label, division: &Division, adopting: Option<&Change>, storage: &dyn Storage) -> Self {
        let selection = &division.selection;
        Self {
            table: adopting.map_or_else(|| parcel::table(&label, storage), |change| change.table.clone()),
            change: adopting.cloned(),
            selection: Selection { undecoded: selection.undecoded && adopting.is_some(), ..selection.clone() },
            key: division.partition.keys.columns.clone(),
            attempt: fastrand::u64(..),
            snapshot: None,
            label,
        }
    }

    pub fn carry(
        &self,
        (number, range): (usize, KeyRange),
        reader: &mut dyn Reader,
        depot: &mut dyn Depot,
        on_rows: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        let stretches = Some(Stretches { key: self.key.clone(), ranges: vec![range] });
        let selection =
            Selection { filter: Filter { stretches, ..self.selection.filter.clone() }, ..self.selection.clone() };
        let part = Part { selection, slice: None, snapshot: self.snapshot.clone() };
        let zone = reader.clock().now.time_zone().clone();
        let conform =
            self.change.as_ref().map(|change| Conform::of_source(change, &self.selection.columns, None, &zone));
        let columns = conform.as_ref().map_or(&self.table.columns, |conform| &conform.columns);
        let receipt = Mutex::new(Receipt { part: number, rows: 0, attempt: self.attempt, warnings: Vec::new() });
        let convert = |batch: Batch| {
            on_rows(batch.row_count() as u64);
            let first_row = lock(&receipt).rows;
            lock(&receipt).rows += batch.row_count() as u64;
            match (batch, &conform) {
                (wire @ Batch::Wire { .. }, _) => Ok(wire),
                (rows, Some(conform)) => conform.apply(rows.into_rows()?).map(Batch::from),
                (rows, None) => parcel::pack(number, first_row, rows.into_rows()?, columns).map(Batch::from),
            }
        };
        pump::pipe(
            |send| {
                reader.read(&part, &mut |batch| send(convert(batch)?))?;
                lock(&receipt).warnings = reader.warnings();
                Ok(())
            },
            |batches| depot.put(number, Cargo { table: &self.table, columns, batches }, &|| lock(&receipt).clone()),
        )?;
        failpoint("carried")
    }
}

impl Engine<'_> {
    /// Does one of the tasks that a run on another machine gave to its [`Engine::cluster`].
    pub fn do_task(&self, errand: Errand, task: Value) -> Result<Done> {
        let session = self.session(&self.stop);
        let consignment: Consignment = match errand {
            Errand::Carry(common) => serde_json::from_value(common)?,
            Errand::Chore(common) => {
                return Ok(Done { rows: 0, output: self.target.do_chore(common, task, &session)? });
            }
        };
        let mut reader = self.source.open(&session)?;
        let in_zone = Session { timezone: Some(reader.clock().now.time_zone().clone()), ..session };
        let mut depot = self.target.depots().ok_or(Refusal::CannotBeShared)?.open(&consignment.label, &in_zone)?;
        let read = AtomicU64::new(0);
        let count = |rows| _ = read.fetch_add(rows, Relaxed);
        consignment.carry(serde_json::from_value(task)?, reader.as_mut(), depot.as_mut(), &count)?;
        Ok(Done { rows: read.into_inner(), output: Value::Null })
    }
}
