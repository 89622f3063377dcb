//! Reading a snapshot by a filter, skipping the segments that statistics rule out.

use std::cell::RefCell;
use std::collections::HashSet;

use arrow_array::{BooleanArray, RecordBatch, new_null_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use highwater_core::data::{
    Batch, Cells, Column, Limits, OwnedValue, Rows, Sink, Value, cast_array, record_batch, whole_digests,
};
use highwater_core::filter::{Filter, KeySet};
use highwater_core::variable::Variables;
use highwater_core::{Error, Result, Session};
use highwater_sqlite::Sieve;

use crate::format::{Bounds, Snapshot};
use crate::span::{Span, is_below};

/// A snapshot, read as if it had other columns: a missing one is NULL, and one of another type is converted.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub snapshot: &'a dyn Snapshot,
    pub table: &'a str,
    pub session: &'a Session,
}

impl View<'_> {
    pub fn row_count(&self) -> u64 {
        self.snapshot.segments().iter().sum()
    }

    fn place_of(&self, column: &Column) -> Option<usize> {
        self.snapshot.columns().iter().position(|stored| stored.name == column.name)
    }

    pub fn bounds(&self, segment: usize, column: &Column) -> Option<Bounds> {
        self.snapshot
            .bounds(segment, self.place_of(column).filter(|&place| self.snapshot.columns()[place].ty == column.ty)?)
    }

    /// Sends all of a segment's rows.
    pub fn segment(&self, segment: usize, columns: &[Column], sink: &mut dyn FnMut(Rows) -> Result<()>) -> Result<()> {
        self.pick(segment, columns, None, sink)
    }

    /// Sends the rows of a segment whose bit is set in `wanted`, or all.
    pub fn pick(
        &self,
        segment: usize,
        columns: &[Column],
        wanted: Option<&BooleanBuffer>,
        sink: &mut dyn FnMut(Rows) -> Result<()>,
    ) -> Result<()> {
        let mut places: Vec<_> = columns.iter().filter_map(|column| self.place_of(column)).collect();
        places.sort_unstable();
        places.dedup();
        let mut convert = |batch: Batch| {
            self.session.stop.check()?;
            let Rows { values, flaws } = batch.into_rows()?;
            let array = |column: &Column| {
                let stored = self.place_of(column).map(|place| &self.snapshot.columns()[place]);
                let Some((stored, array)) = stored.zip(values.column_by_name(&column.name)) else {
                    return Ok(new_null_array(&column.ty.arrow(), values.num_rows()));
                };
                match cast_array(array, stored.ty, column.ty, &Limits::default(), &self.session.zone()) {
                    (converted, misfits) if misfits.is_empty() => Ok(converted),
                    (_, misfits) => {
                        let value = Cells::new(array, stored.ty).get(misfits[0]).shown();
                        Err(Error::Unreadable { column: column.name.clone(), value, expected: column.ty.to_string() })
                    }
                }
            };
            let arrays = columns.iter().map(array).collect::<Result<_>>()?;
            sink(Rows { values: record_batch(columns, arrays, values.num_rows())?, flaws })
        };
        match wanted {
            Some(wanted) => self.snapshot.pick(segment, &places, wanted, &mut convert),
            None => self.snapshot.scan(segment, &places, &mut convert),
        }
    }

    pub fn read(&self, columns: &[Column], filter: &Filter, variables: &Variables, sink: &mut Sink) -> Result<()> {
        self.read_segments(0..self.snapshot.segments().len(), columns, filter, variables, sink)
    }

    fn read_segments(
        &self,
        segments: impl Iterator<Item = usize>,
        columns: &[Column],
        filter: &Filter,
        variables: &Variables,
        sink: &mut Sink,
    ) -> Result<()> {
        let zone = self.session.zone();
        let stored = self.snapshot.columns();
        let mut sieve = (!filter.sql.is_empty())
            .then(|| Sieve::new(self.table, stored, filter, variables, self.session))
            .transpose()?;
        let key_sets = filter.keys.iter().map(|keys| Keys::new(keys, self.session)).collect::<Result<Vec<_>>>()?;
        let cursor = filter.range.as_ref().map_or(&[][..], |range| &range.cursor);
        let for_sieve = if sieve.is_some() { stored } else { &[] };
        // The columns of each part of the filter are read side by side.
        let groups: Vec<&[Column]> =
            [cursor, for_sieve].into_iter().chain(key_sets.iter().map(|keys| keys.columns)).collect();
        let group = |rows: &Rows, number: usize| {
            let start: usize = groups[..number].iter().map(|group| group.len()).sum();
            rows.values.project(&(start..start + groups[number].len()).collect::<Vec<_>>())
        };
        let in_range = |segment| {
            let Some(range) = &filter.range else { return true };
            cursor.iter().any(|column| {
                self.bounds(segment, column)
                    .is_none_or(|bounds| (bounds.has_nulls && range.nulls) || range.overlaps(&bounds.low, &bounds.high))
            })
        };
        for segment in segments {
            if !in_range(segment) || !key_sets.iter().all(|keys| keys.span.may_be_in(self, segment)) {
                continue;
            }
            // The filter's columns come first, so that the others are decoded only for the rows that pass.
            let mut passing = BooleanBufferBuilder::new(0);
            let mut test = |rows: Rows| {
                let mut masks = Vec::new();
                if let Some(range) = &filter.range {
                    masks.push(range.mask(&group(&rows, 0)?, &zone));
                }
                if let Some(sieve) = &mut sieve {
                    masks.push(sieve.mask(&group(&rows, 1)?)?);
                }
                for (number, keys) in key_sets.iter().enumerate() {
                    masks.push(keys.mask(&group(&rows, 2 + number)?));
                }
                let all = BooleanBuffer::new_set(rows.values.num_rows());
                passing.append_buffer(&masks.iter().fold(all, |all, mask| &all & mask.values()));
                Ok(())
            };
            let wanted = if filter.is_all() {
                None
            } else {
                self.segment(segment, &groups.concat(), &mut test)?;
                Some(passing.finish())
            };
            if wanted.as_ref().is_none_or(|wanted| wanted.count_set_bits() > 0) {
                let wanted = wanted.filter(|wanted| wanted.count_set_bits() < wanted.len());
                self.pick(segment, columns, wanted.as_ref(), &mut |rows| sink(rows.into()))?;
            }
        }
        Ok(())
    }

    /// The row that is highest in the first of `columns`.
    pub fn highest(
        &self,
        columns: &[Column],
        filter: &Filter,
        variables: &Variables,
    ) -> Result<Option<Vec<OwnedValue>>> {
        let top = RefCell::new(None::<Vec<OwnedValue>>);
        let beats_top = |value: &Value| top.borrow().as_ref().is_none_or(|top| is_below(&top[0], value));
        // Cursors grow, so the last segments mostly rule out the others.
        let segments = (0..self.snapshot.segments().len()).rev();
        let segments = segments.filter(|&at| self.bounds(at, &columns[0]).is_none_or(|bounds| beats_top(&bounds.high)));
        self.read_segments(segments, columns, filter, variables, &mut |batch| {
            batch.into_rows()?.raise(&mut top.borrow_mut(), columns);
            Ok(())
        })?;
        Ok(top.into_inner())
    }
}

struct Keys<'a> {
    columns: &'a [Column],
    digests: HashSet<u128>,
    span: Span,
}

impl<'a> Keys<'a> {
    fn new(keys: &'a KeySet, session: &Session) -> Result<Self> {
        let (columns, zone) = (&keys.columns[..], session.zone());
        let mut span = Span::of(&columns[0]);
        keys.typed_rows(&zone).for_each(|mut row| span.cover(row.swap_remove(0)));
        Ok(Self { columns, digests: keys.digests(&zone)?, span })
    }

    fn mask(&self, rows: &RecordBatch) -> BooleanArray {
        whole_digests(rows, self.columns)
            .iter()
            .map(|digest| self.digests.contains(digest))
            .collect::<BooleanBuffer>()
            .into()
    }
}
