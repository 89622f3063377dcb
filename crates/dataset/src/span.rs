//! Where some values of a column lie, to be set against a segment's statistics.

use std::cmp::Ordering;

use highwater_core::data::{Column, OwnedValue, Type, Value};

use crate::scan::View;

/// Past this many stretches, neighbours are joined.
const MOST_STRETCHES: usize = 4096;

pub fn is_below(a: &Value, b: &Value) -> bool {
    a.compare(b).is_some_and(Ordering::is_lt)
}

/// Stretches that cover the values, so that one old key among new ones does not reach every segment between them.
pub struct Span {
    column: Column,
    stretches: Vec<(OwnedValue, OwnedValue)>,
    has_null: bool,
    /// Some value has no order that statistics follow.
    is_unordered: bool,
}

impl Span {
    pub fn of(column: &Column) -> Self {
        Self { column: column.clone(), stretches: Vec::new(), has_null: false, is_unordered: false }
    }

    pub fn cover(&mut self, value: Value) {
        if value.is_null() {
            self.has_null = true;
        } else if matches!(self.column.ty, Type::Float32 | Type::Float64 | Type::Numeric)
            || value.compare(&value).is_none()
        {
            self.is_unordered = true;
        } else {
            self.stretches.push((value.clone().into_owned(), value.into_owned()));
            if self.stretches.len() > MOST_STRETCHES {
                self.join_neighbours();
            }
        }
    }

    /// The lowest and the highest stretches are spared, since stray values lie at the ends.
    fn join_neighbours(&mut self) {
        const SPARED: usize = MOST_STRETCHES / 8;
        self.stretches.sort_by(|(a, _), (b, _)| a.compare(b).unwrap_or(Ordering::Equal));
        let highest = self.stretches.split_off(self.stretches.len() - SPARED);
        let mut middle = self.stretches.split_off(SPARED).into_iter();
        while let Some((low, high)) = middle.next() {
            self.stretches.push((low, middle.by_ref().take(7).map(|(_, high)| high).fold(high, Value::higher)));
        }
        self.stretches.extend(highest);
    }

    pub fn may_be_in(&self, view: &View, segment: usize) -> bool {
        let is_empty = self.stretches.is_empty() && !self.has_null;
        let may_hold = |bounds: crate::Bounds| {
            let overlaps = |(low, high): &(_, _)| !is_below(high, &bounds.low) && !is_below(&bounds.high, low);
            (self.has_null && bounds.has_nulls) || self.stretches.iter().any(overlaps)
        };
        self.is_unordered || (!is_empty && view.bounds(segment, &self.column).is_none_or(may_hold))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_stays_covered_and_a_stray_one_stays_apart() {
        let values: Vec<i64> = [7].into_iter().chain((0..20_000).map(|n| 1_000_000 + n * 7919 % 20_011)).collect();
        let mut span = Span::of(&Column::new("id", Type::Int64));
        values.iter().for_each(|&value| span.cover(Value::Int(value)));
        let covers = |value| {
            let value = Value::Int(value);
            span.stretches.iter().any(|(low, high)| !is_below(&value, low) && !is_below(high, &value))
        };
        assert!(span.stretches.len() <= MOST_STRETCHES && values.iter().step_by(7).all(|&value| covers(value)));
        assert!(!covers(500_000));
    }
}
