//! Finds the stored rows that a change may have to do with, so that only those are lent to the workbench.

use arrow_array::{BooleanArray, Int64Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use highwater_core::data::{Cells, Column, Limits, cast_array, record_batch};
use highwater_core::{Result, Session};

use crate::scan::{Span, View, whole_digests};

/// Two megabytes. Up to a million staged rows, few rows are lent in vain; past that, more and more.
const FILTER_BITS: usize = 1 << 24;

/// Remembers the values that staged rows have in some columns, in a Bloom filter.
pub struct Probe {
    /// The stage's names for the columns.
    staged: Vec<String>,
    /// The stored columns that they are looked for in.
    pub stored: Vec<Column>,
    bits: Vec<u64>,
    span: Span,
}

fn bit_places(digest: u128) -> [usize; 3] {
    [0, 40, 80].map(|shift| (digest >> shift) as usize % FILTER_BITS)
}

impl Probe {
    /// There has to be a column.
    pub fn new(staged: Vec<String>, stored: Vec<Column>) -> Self {
        Self { staged, span: Span::of(&stored[0]), stored, bits: vec![0; FILTER_BITS / 64] }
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
        let first = Cells::new(values.column(0), self.stored[0].ty);
        (0..values.num_rows()).for_each(|row| self.span.cover(first.get(row)));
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

/// Sends `columns` of the rows that any of the probes may be after, with their positions in the table.
pub fn candidates(
    view: &View,
    probes: &[Probe],
    columns: &[Column],
    sink: &mut dyn FnMut(&RecordBatch, Int64Array) -> Result<()>,
) -> Result<()> {
    let mut start = 0;
    for (segment, size) in view.snapshot.segments().into_iter().enumerate() {
        let hits =
            probes.iter().filter(|probe| probe.span.may_be_in(view, segment)).map(|probe| probe.hits(view, segment));
        let hits = hits.collect::<Result<Vec<_>>>()?.into_iter().reduce(|a, b| &a | &b);
        if let Some(hits) = hits.filter(|hits| hits.count_set_bits() > 0) {
            let mut done = 0;
            view.segment(segment, columns, &mut |rows| {
                let mask = hits.slice(done, rows.values.num_rows());
                let positions = mask.set_indices().map(|row| (start + (done + row) as u64) as i64).collect();
                done += mask.len();
                sink(&rows.keep(&BooleanArray::from(mask))?.intact()?, positions)
            })?;
        }
        start += size;
    }
    Ok(())
}
