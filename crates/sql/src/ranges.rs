//! Dividing rows into ranges of a key, and selecting by them.
//!
//! Only the database ever compares keys, so the ranges cover every row once whatever its collation is.

use highwater_core::Result;
use highwater_core::data::{Column, Value};
use highwater_core::filter::{Key, KeyRange, Stretches};
use highwater_core::source::Partition;

use crate::render::{ALWAYS, Renderer, any, join};

/// Past this, parts get larger than was asked.
const MOST_PARTS: u64 = 100_000;
/// Whole numbers are divided without reading them, unless there are more than this many for each row.
const MOST_GAPS: u64 = 4;

type Query<'a> = dyn FnMut(&str, &[Column]) -> Result<Vec<Key>> + 'a;

impl Renderer<'_> {
    /// See [`highwater_core::source::Reader::edges`].
    pub fn edges(&self, partition: &Partition, query: &mut Query) -> Result<Vec<Key>> {
        let Partition { keys, is_unique, estimated_rows, .. } = partition;
        // No index has the order of values that have to be converted first.
        let is_plain = |column| self.dialect.sorts_as_stored(column) && self.dialect.projection("", column).is_empty();
        if !keys.columns.iter().all(is_plain) {
            return Ok(Vec::new());
        }
        let (estimate, mut first) = (estimated_rows.unwrap_or(0), |select: String| query(&select, &keys.columns));
        if self.dialect.has_loose_keys() && keys.columns.iter().all(|column| !column.nullable) {
            // Such a row would lie in no range.
            let has_null = any(self.names(&keys.columns).iter().map(|name| format!("{name} IS NULL")).collect());
            if !first(self.dialect.limit(&self.selects(keys, Some(has_null)).concat(), 1))?.is_empty() {
                return Ok(Vec::new());
            }
        }
        let rows = partition.rows.max(estimate.div_ceil(MOST_PARTS));
        let Some(lowest) = first(self.key_after(partition, None, "", 0))?.pop() else { return Ok(Vec::new()) };
        if let (true, [Value::Int(low)]) = (is_unique, &lowest[..])
            && let Some([Value::Int(high)]) = first(self.key_after(partition, None, " DESC", 0))?.pop().as_deref()
            && high.abs_diff(*low) < rows.max(estimate.saturating_mul(MOST_GAPS))
        {
            let step = rows.max(high.abs_diff(*low) / MOST_PARTS).try_into().unwrap_or(usize::MAX);
            return Ok((*low..=*high).step_by(step).skip(1).map(|edge| vec![Value::Int(edge)]).collect());
        }
        let mut edges = vec![lowest];
        while (edges.len() as u64) < MOST_PARTS
            && let Some(edge) = first(self.key_after(partition, edges.last(), "", rows - 1))?.pop()
            // A value that does not come back as it was stored would be found again and again.
            && !edge.contains(&Value::Null)
            && edges.last() != Some(&edge)
        {
            edges.push(edge);
        }
        Ok(edges.split_off(1))
    }

    /// Selects one key: that which follows `skip` others above `start`.
    fn key_after(&self, partition: &Partition, start: Option<&Key>, direction: &str, skip: u64) -> String {
        let names = self.names(&partition.keys.columns);
        let is_after = start.map_or_else(|| format!("{} IS NOT NULL", names[0]), |key| self.compare(&names, ">", key));
        let order = names.iter().map(|name| format!("{name}{direction}")).collect::<Vec<_>>().join(", ");
        let rows = self.selects(&partition.keys, Some(is_after)).concat();
        self.dialect.row_after(&format!("{rows} ORDER BY {order}"), &order, skip)
    }

    pub(crate) fn stretches(&self, Stretches { key, ranges }: &Stretches) -> String {
        let names = self.names(key);
        let within = |(from, to): &KeyRange| match (from, to) {
            (None, None) => ALWAYS.to_owned(),
            (None, Some(to)) if key[0].nullable => {
                format!("({} OR {} IS NULL)", self.compare(&names, "<", to), names[0])
            }
            (from, to) => {
                let bounds = [(">=", from), ("<", to)].into_iter();
                join(
                    bounds.filter_map(|(sign, key)| Some(self.compare(&names, sign, key.as_ref()?))).collect(),
                    " AND ",
                )
            }
        };
        any(ranges.iter().map(within).collect())
    }

    fn names(&self, key: &[Column]) -> Vec<String> {
        key.iter().map(|column| self.dialect.quote(&column.name)).collect()
    }

    fn compare(&self, names: &[String], operator: &str, key: &[Value]) -> String {
        let literals: Vec<_> = key.iter().map(|value| self.dialect.literal(value)).collect();
        match (names, &literals[..]) {
            ([name, later @ ..], [literal, ..]) if !later.is_empty() && !self.dialect.compares_rows() => {
                let (side, rest) = (&operator[..1], self.compare(later, operator, &key[1..]));
                format!("{name} {side}= {literal} AND ({name} {side} {literal} OR {name} = {literal} AND {rest})")
            }
            _ => format!("({}) {operator} ({})", names.join(", "), literals.join(", ")),
        }
    }
}
