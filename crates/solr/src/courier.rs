//! Sends rows as documents, on several threads, and singles out those that Solr refuses.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::mpsc::sync_channel;
use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatch;
use highwater_core::change::{BrokenRow, RowLabel};
use highwater_core::data::{Cells, Sink, Value};
use highwater_core::{Error, Result, cores, failpoint, lock};
use jiff::tz::TimeZone;
use ureq::http::StatusCode;

use crate::document::{self, Objection, Slot};
use crate::index::Index;
use crate::{javabin, query};

const DOCUMENTS_PER_REQUEST: usize = 2000;
/// Solr indexes each request on one thread. This also bounds the memory for documents on their way.
const MOST_SENDERS: usize = 8;
/// The check that a row fails when Solr does not take it.
const REFUSED: &str = "solr";

pub struct Courier<'a> {
    pub index: &'a Index,
    /// One for each of the rows' first columns.
    pub slots: Vec<Slot>,
    pub zone: &'a TimeZone,
    /// Finds the documents that have another tag, or none.
    pub foreign: Option<String>,
    /// No document can be there to be replaced.
    pub is_blank: bool,
}

/// Is told of each row that does not get in, by its batch and its place there. It may end the delivery.
type OnBroken<'a> = dyn Fn(&RecordBatch, usize, BrokenRow) -> Result<()> + Sync + 'a;

#[derive(Clone, Copy, Default)]
pub struct Delivered {
    pub inserted: u64,
    pub updated: u64,
}

impl std::ops::AddAssign for Delivered {
    fn add_assign(&mut self, more: Self) {
        self.inserted += more.inserted;
        self.updated += more.updated;
    }
}

/// The documents of one request.
struct Parcel<'a> {
    rows: &'a RecordBatch,
    on_broken: &'a OnBroken<'a>,
    keys: Vec<String>,
    written: javabin::Writer,
    /// Each document's row, and its place in what was written.
    documents: Vec<(usize, Range<usize>)>,
}

impl Courier<'_> {
    /// Delivers the rows that `produce` sends. No two may have the same key.
    pub fn deliver(&self, on_broken: &OnBroken, produce: impl FnOnce(&mut Sink) -> Result<()>) -> Result<Delivered> {
        let senders = cores().clamp(2, MOST_SENDERS);
        let (queue, waiting) = sync_channel::<RecordBatch>(senders);
        // A sender that fails takes the receiver away, which stops the others and the producer.
        let (waiting, outcome) = (Mutex::new(Some(waiting)), Mutex::new(Ok(Delivered::default())));
        let next = || waiting.lock().ok()?.as_ref()?.recv().ok();
        let work = || {
            while let Some(rows) = next() {
                let sent = self.pack(&rows, on_broken).and_then(|parcel| self.send(&parcel));
                let has_failed = sent.is_err();
                match (&mut *lock(&outcome), sent) {
                    (Ok(total), Ok(sent)) => *total += sent,
                    (first @ Ok(_), error) => *first = error,
                    (Err(_), _) => {}
                }
                if has_failed {
                    *lock(&waiting) = None;
                }
            }
        };
        let produced = std::thread::scope(|scope| {
            (0..senders).for_each(|_| drop(scope.spawn(work)));
            produce(&mut move |batch| {
                let rows = batch.into_rows()?.values;
                let size = rows.num_rows().div_ceil(rows.num_rows().div_ceil(DOCUMENTS_PER_REQUEST).max(1)).max(1);
                (0..rows.num_rows()).step_by(size).try_for_each(|start| {
                    queue.send(rows.slice(start, size.min(rows.num_rows() - start))).map_err(|_| Error::Abandoned)
                })
            })
        });
        let delivered = outcome.into_inner().unwrap_or_else(PoisonError::into_inner)?;
        produced.map(|()| delivered)
    }

    fn send(&self, parcel: &Parcel) -> Result<Delivered> {
        let keys = |rows: &mut dyn Iterator<Item = usize>| rows.map(|row| &parcel.keys[row]).collect::<Vec<_>>();
        let count_present = |keys: Vec<&String>| match self.is_blank || keys.is_empty() {
            true => Ok(0),
            false => self.index.count(&[query::among(&self.index.key, &keys)]),
        };
        let present = count_present(keys(&mut parcel.documents.iter().map(|(row, _)| *row)))?;
        let mut refused = Vec::new();
        self.post(parcel, &parcel.documents, &mut refused)?;
        failpoint("documents sent")?;
        let sent = (parcel.documents.len() - refused.len()) as u64;
        let updated = present.saturating_sub(count_present(keys(&mut refused.into_iter()))?).min(sent);
        Ok(Delivered { inserted: sent - updated, updated })
    }

    fn pack<'a>(&self, rows: &'a RecordBatch, on_broken: &'a OnBroken) -> Result<Parcel<'a>> {
        let cells: Vec<_> =
            self.slots.iter().zip(rows.columns()).map(|(slot, array)| Cells::new(array, slot.column.ty)).collect();
        let key = self.slots.iter().position(|slot| slot.column.name == self.index.key).ok_or(Error::Abandoned)?;
        let keys: Vec<_> = (0..rows.num_rows()).map(|row| cells[key].get(row).to_string()).collect();
        let taken: HashSet<String> = match &self.foreign {
            Some(foreign) if !self.is_blank => self.index.present(&keys, std::slice::from_ref(foreign))?,
            _ => HashSet::new(),
        };
        let mut parcel = Parcel { rows, on_broken, keys, written: Default::default(), documents: Vec::new() };
        for row in 0..rows.num_rows() {
            let start = parcel.written.bytes.len();
            let written = match taken.contains(&parcel.keys[row]) {
                true => Err(self.clash()),
                false => document::write(&mut parcel.written, &self.slots, &cells, row, self.zone),
            };
            match written {
                Ok(()) => parcel.documents.push((row, start..parcel.written.bytes.len())),
                Err(objection) => {
                    parcel.written.bytes.truncate(start);
                    self.report(&parcel, row, objection)?;
                }
            }
        }
        Ok(parcel)
    }

    fn clash(&self) -> Objection {
        let key = &self.index.key;
        let message = format!("a document without this tag already has this `{key}`, so give each tag's keys a prefix");
        Objection { check: format!("unique({key})"), message }
    }

    /// Solr stops at the first document that it refuses, and does not always say which. Halving finds each one,
    /// and sending a document twice changes nothing.
    fn post(&self, parcel: &Parcel, documents: &[(usize, Range<usize>)], refused: &mut Vec<usize>) -> Result<()> {
        let Some(((row, first), (_, last))) = documents.first().zip(documents.last()) else { return Ok(()) };
        let fields = self.slots.iter().map(|slot| slot.column.name.as_str());
        let update = javabin::update(fields, &parcel.written.bytes[first.start..last.end]);
        let reply = self.index.client.post_javabin(&self.index.name, "update", update)?;
        if !matches!(reply.status, StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE) {
            return reply.into_json().map(drop);
        }
        if documents.len() == 1 {
            refused.push(*row);
            return self.report(parcel, *row, Objection { check: REFUSED.to_owned(), message: reply.reason() });
        }
        let (front, back) = documents.split_at(documents.len() / 2);
        self.post(parcel, front, refused)?;
        self.post(parcel, back, refused)
    }

    fn report(&self, parcel: &Parcel, row: usize, Objection { check, message }: Objection) -> Result<()> {
        let label = RowLabel::new([(&*self.index.key, Value::text(&parcel.keys[row]))]);
        (parcel.on_broken)(parcel.rows, row, BrokenRow { row: label, check, message })
    }
}
