//! Finds the stored rows that a change may have to do with, so that only those are lent to the workbench.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::sync_channel;

use arrow_array::{Int64Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use highwater_core::data::{Cells, Column, Limits, cast_array, record_batch, whole_digests};
use highwater_core::{Error, Result, Session, cores};

use crate::scan::View;
use crate::span::Span;

/// Two megabytes. Up to a million staged rows, few rows are lent in vain; past that, more and more.
const FILTER_BITS: usize = 1 << 24;
const SPANNED_COLUMNS: usize = 3;
/// More would only wait for the workbench.
const MOST_THREADS: usize = 8;

/// Remembers the values that staged rows have in some columns, in a Bloom filter.
pub struct Probe {
    /// The stage's names for the columns.
    staged: Vec<String>,
    /// The stored columns that they are looked for in.
    pub stored: Vec<Column>,
    bits: Vec<u64>,
    /// One for each of the first few columns.
    spans: Vec<Span>,
}

fn bit_places(digest: u128) -> [usize; 3] {
    [0, 40, 80].map(|shift| (digest >> shift) as usize % FILTER_BITS)
}

impl Probe {
    pub fn new(staged: Vec<String>, stored: Vec<Column>) -> Self {
        let spans = stored.iter().take(SPANNED_COLUMNS).map(Span::of).collect();
        Self { staged, spans, stored, bits: vec![0; FILTER_BITS / 64] }
    }

    pub fn note(&mut self, rows: &RecordBatch, columns: &[Column], session: &Session) -> Result<()> {
        let array = |(name, stored): (&String, &Column)| {
            let place = columns.iter().position(|column| column.name == *name)?;
            Some(cast_array(rows.column(place), columns[place].ty, stored.ty, &Limits::default(), &session.zone()).0)
        };
        let values = record_batch(
            &self.stored,
            self.staged.iter().zip(&self.stored).filter_map(array).collect(),
            rows.num_rows(),
        )?;
        for (span, cells) in self.spans.iter_mut().zip(Cells::of(&values, &self.stored)) {
            (0..values.num_rows()).for_each(|row| span.cover(cells.get(row)));
        }
        for place in whole_digests(&values, &self.stored).into_iter().flat_map(bit_places) {
            self.bits[place / 64] |= 1 << (place % 64);
        }
        Ok(())
    }

    /// Which rows of a segment may have one of the values.
    fn hits(&self, view: &View, segment: usize) -> Result<BooleanBuffer> {
        let mut hits = Vec::new();
        view.segment(segment, &self.stored, &mut |rows| {
            let is_set = |place: usize| self.bits[place / 64] & (1 << (place % 64)) != 0;
            hits.extend(
                whole_digests(&rows.values, &self.stored)
                    .into_iter()
                    .map(|digest| bit_places(digest).into_iter().all(is_set)),
            );
            Ok(())
        })?;
        Ok(hits.into())
    }
}

type Lend<'a> = dyn FnMut(&RecordBatch, Int64Array) -> Result<()> + 'a;

/// Sends `columns` of the rows that any of the probes may be after, with their positions in the table.
pub fn candidates(view: &View, probes: &[Probe], columns: &[Column], sink: &mut Lend) -> Result<()> {
    let (mut searches, mut start) = (Vec::new(), 0);
    for (segment, size) in view.snapshot.segments().into_iter().enumerate() {
        let may_hit = |probe: &&Probe| probe.spans.iter().all(|span| span.may_be_in(view, segment));
        searches.push(Search { segment, start, probes: probes.iter().filter(may_hit).collect() });
        start += size;
    }
    searches.retain(|search| !search.probes.is_empty());
    let threads = cores().min(searches.len()).min(MOST_THREADS);
    let Some(snapshot) = view.snapshot.shared().filter(|_| threads > 1) else {
        return searches.iter().try_for_each(|search| search.run(view, columns, sink));
    };
    let (table, session, next) = (view.table, view.session, AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let (queue, found) = sync_channel(threads);
        for queue in vec![queue; threads] {
            let (searches, next) = (&searches, &next);
            scope.spawn(move || {
                let view = View { snapshot, table, session };
                let mut send =
                    |rows: &RecordBatch, at| queue.send(Ok((rows.clone(), at))).map_err(|_| Error::Abandoned);
                let mut remaining = std::iter::from_fn(|| searches.get(next.fetch_add(1, Ordering::Relaxed)));
                if let Err(error) = remaining.try_for_each(|search| search.run(&view, columns, &mut send)) {
                    // If the receiver is gone, it has an error of its own.
                    let _ = queue.send(Err(error));
                }
            });
        }
        found.into_iter().try_for_each(|found| found.and_then(|(rows, positions)| sink(&rows, positions)))
    })
}

/// A segment that statistics do not rule out.
struct Search<'a> {
    segment: usize,
    /// The position of its first row.
    start: u64,
    probes: Vec<&'a Probe>,
}

impl Search<'_> {
    fn run(&self, view: &View, columns: &[Column], sink: &mut Lend) -> Result<()> {
        let hits = self.probes.iter().map(|probe| probe.hits(view, self.segment)).collect::<Result<Vec<_>>>()?;
        let Some(hits) = hits.into_iter().reduce(|a, b| &a | &b).filter(|hits| hits.count_set_bits() > 0) else {
            return Ok(());
        };
        let mut positions = hits.set_indices().map(|row| (self.start + row as u64) as i64);
        view.pick(self.segment, columns, Some(&hits), &mut |rows| {
            let rows = rows.intact()?;
            sink(&rows, positions.by_ref().take(rows.num_rows()).collect())
        })
    }
}
