//! A load that is read in parts, each of which is committed to a depot. See [`highwater_core::depot`].
//!
//! This decides whether a run starts a depot, carries on with one, or removes one. [`carry`] fills it, and
//! [`crate::steps`] takes the rows from there.

pub mod carry;
pub mod parcel;

use std::collections::BTreeSet;

use carry::Consignment;
use highwater_core::change::{Change, OnMatch};
use highwater_core::data::Column;
use highwater_core::depot::{Depot, Depots, Label, Receipt};
use highwater_core::filter::{Filter, Key, KeyRange, Stretches};
use highwater_core::plan::{DEPOT_LIFE, Division, Goal, Plan};
use highwater_core::source::Selection;
use highwater_core::state::Stream;
use highwater_core::target::Access;
use highwater_core::{Error, Result, Session};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::survey::Ends;
use crate::{Engine, Turn};

/// What the first attempt found, and later ones go by.
#[derive(Serialize, Deserialize)]
struct Manifest {
    edges: Vec<Key>,
    /// With its resume point. Every part is read after that, so the next run brings whatever changed meanwhile.
    stream: Stream,
    /// The source table's, where it has one and the parts are going to be compared with it.
    version: Option<String>,
}

pub struct Parts<'a> {
    pub depots: &'a dyn Depots,
    /// The target's.
    pub session: Session,
    pub consignment: Consignment,
    manifest: Manifest,
    pub is_new: bool,
    /// Those that earlier attempts finished.
    pub earlier: Vec<Receipt>,
    /// Whether the earlier parts have to be compared with the source.
    pub must_compare: bool,
    /// The source's column that is true in each row that may have been written since the first attempt.
    pub touched: Option<Column>,
}

/// Whether the depot is to become the table, and the fingerprint of a depot that suits the plan.
fn layout(plan: &Plan, ends: &Ends) -> (bool, String) {
    let Some(division) = &plan.division else { return Default::default() };
    let adopts = division.may_adopt && ends.load.can_adopt(&plan.change);
    (adopts, format!("{}{}", division.fingerprint, if adopts { "" } else { " in parcels" }))
}

impl Turn<'_> {
    /// Finds or plans the load's depot, fits the plan and the stream to it, and removes the table's other depots.
    pub(crate) fn divide(&self, plan: &mut Plan, stream: &mut Stream, ends: &mut Ends) -> Result<Option<Parts<'_>>> {
        let is_load = self.engine.request.goal == Goal::Load;
        let Some(depots) = self.engine.target.depots().filter(|_| is_load) else { return Ok(None) };
        let (facts, session) = (ends.load.facts(), ends.target_session.clone());
        let (adopts, fingerprint) = layout(plan, ends);
        let fresh = Label {
            id: fastrand::u64(..),
            table: facts.name.clone(),
            stream: self.table.stream_name(),
            fingerprint,
            last_used: ends.clock.now.timestamp(),
        };
        let mut found = None;
        for label in facts.depots.iter().filter(|label| label.table == fresh.table && label.stream == fresh.stream) {
            let label = Label { last_used: fresh.last_used, ..label.clone() };
            let mut depot = depots.open(&label, &session)?;
            let fits = label.fingerprint == fresh.fingerprint && found.is_none();
            match if fits { depot.reopen()? } else { None } {
                Some(manifest) => found = Some((label, serde_json::from_str(&manifest)?, depot.receipts()?)),
                None => depot.discard()?,
            }
        }
        let Some(division) = plan.division.clone() else { return Ok(None) };
        let is_new = found.is_none();
        let (label, manifest, earlier): (_, Manifest, _) = match found {
            Some(found) => found,
            None => match self.survey_parts(&division, adopts, stream, ends)? {
                Some(manifest) => (fresh, manifest, Vec::new()),
                None => return Ok(None),
            },
        };

        *stream = manifest.stream.clone();
        let must_compare = division.must_compare && !earlier.is_empty();
        let touched = match (&division.selection.table, &manifest.version) {
            (Some(table), Some(first)) if must_compare => ends.reader.version(table, Some(first))?,
            _ => None,
        };
        let consignment = Consignment::new(label, &division, adopts.then_some(&plan.change), ends.load.storage());
        if adopts {
            plan.change.table.adopts = Some(consignment.label.clone());
        }
        if adopts && must_compare {
            plan.change = Change { direct: false, on_match: OnMatch::Update, ..plan.change.clone() };
        }
        let touched = touched.and_then(|version| version.touched);
        let must_compare = division.must_compare;
        Ok(Some(Parts { depots, session, consignment, manifest, is_new, earlier, must_compare, touched }))
    }

    /// `None` where a depot would be of no use.
    fn survey_parts(
        &self,
        division: &Division,
        adopts: bool,
        stream: &Stream,
        ends: &mut Ends,
    ) -> Result<Option<Manifest>> {
        if division.looks_small {
            return Ok(None);
        }
        let table = division.selection.table.as_ref().filter(|_| division.must_compare);
        let version = table.map(|table| ends.reader.version(table, None)).transpose()?.flatten();
        // Rows that have to be read again to be compared, and then still staged, are better staged at once.
        if division.must_compare && !adopts && version.is_none() && self.engine.cluster.is_none() {
            return Ok(None);
        }
        let edges = ends.reader.edges(&division.partition)?;
        let version = version.map(|version| version.version);
        Ok((!edges.is_empty()).then(|| Manifest { edges, stream: stream.clone(), version }))
    }

    /// Removes the depots that no run has used for long. What cannot be removed now is left for the next run.
    pub(crate) fn sweep(&self, seen: &[Label], now: Timestamp, session: &Session) {
        let (target, is_abandoned) =
            (self.engine.target, |label: &&Label| now.duration_since(label.last_used) > DEPOT_LIFE);
        for label in seen.iter().filter(is_abandoned) {
            // The table's lock shows that no load is still at it, and the label that none has been since.
            let load = target.open(&label.table, Access::Write, session);
            if let (Ok(load), Some(depots)) = (load, target.depots())
                && load.facts().depots.contains(label)
            {
                let _ = depots.open(label, session).and_then(|mut depot| depot.discard());
            }
        }
    }
}

impl Engine<'_> {
    /// For `highwater plan`.
    pub(crate) fn explain_parts(&self, plan: &Plan, ends: &Ends) -> Result<Option<String>> {
        let Some((depots, division)) = self.target.depots().zip(plan.division.as_ref()) else { return Ok(None) };
        let (facts, (_, fingerprint)) = (ends.load.facts(), layout(plan, ends));
        let is_its_own = |label: &&Label| label.table == facts.name && label.fingerprint == fingerprint;
        if let Some(label) = facts.depots.iter().find(is_its_own) {
            let finished = depots.open(label, &ends.target_session)?.receipts()?.len();
            return Ok(Some(format!("carries on from an attempt that finished {finished} parts")));
        }
        let (rows, key) = (division.partition.rows, Column::names(&division.partition.keys.columns).join(", "));
        Ok((!division.looks_small).then(|| format!("more than {rows} rows are read in parts, by ranges of {key}")))
    }
}

impl Parts<'_> {
    pub fn open(&self) -> Result<Box<dyn Depot + '_>> {
        self.depots.open(&self.consignment.label, &self.session)
    }

    pub fn create(&self) -> Result<()> {
        self.open()?.create(&self.consignment.table, &serde_json::to_string(&self.manifest)?)
    }

    pub fn count(&self) -> usize {
        self.manifest.edges.len() + 1
    }

    pub fn range(&self, part: usize) -> KeyRange {
        let edge = |place: Option<usize>| self.manifest.edges.get(place?).cloned();
        (edge(part.checked_sub(1)), edge(Some(part)))
    }

    pub fn unfinished(&self) -> Vec<(usize, KeyRange)> {
        let finished: BTreeSet<_> = self.earlier.iter().map(|receipt| receipt.part).collect();
        (0..self.count()).filter(|part| !finished.contains(part)).map(|part| (part, self.range(part))).collect()
    }

    /// The decoded rows of some parts.
    pub fn selection(&self, parts: impl IntoIterator<Item = usize>) -> Selection {
        let parts = Vec::from_iter(BTreeSet::from_iter(parts));
        let runs = parts.chunk_by(|part, next| part + 1 == *next);
        let ranges = runs.map(|run| (self.range(run[0]).0, self.range(run[run.len() - 1]).1)).collect();
        let Consignment { selection, key, .. } = &self.consignment;
        let filter = Filter { stretches: Some(Stretches { key: key.clone(), ranges }), ..selection.filter.clone() };
        Selection { filter, undecoded: false, ..selection.clone() }
    }

    /// Keeps the depot for another attempt, unless its rows may be what keeps the load from succeeding.
    pub fn after_failure(&self, error: &Error) {
        let is_about_rows = matches!(error, Error::TooManyErrors { .. } | Error::MassDelete { .. } | Error::StillReferenced(_))
            // Where the depot is adopted, a broken row keeps its part out of it.
            || (matches!(error, Error::BrokenRows { .. }) && self.consignment.change.is_none());
        let fails_again = self.earlier.len() == self.count()
            && matches!(error, Error::Database { passing: false, .. } | Error::Refused(_));
        if is_about_rows || fails_again {
            self.discard();
        }
    }

    /// What this leaves, the next run removes.
    pub fn discard(&self) {
        let session = Session { stop: Default::default(), ..self.session.clone() };
        let _ = self.depots.open(&self.consignment.label, &session).and_then(|mut depot| depot.discard());
    }
}
