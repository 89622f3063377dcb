//! Which rows of a table are meant. Databases render a filter as SQL; files evaluate it on batches.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::ops::Bound;

use arrow_array::{BooleanArray, RecordBatch};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Cells, Column, OwnedValue, Type, Value, send, whole_digests};

/// All of its conditions at once. The default filter lets every row through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    pub range: Option<Range>,
    pub keys: Vec<KeySet>,
    /// Conditions that a user wrote.
    pub sql: Vec<String>,
    /// Only for a source that gave [`crate::source::Reader::edges`].
    pub stretches: Option<Stretches>,
}

/// The rows whose key lies in any of some ranges, in the order that their database gives the key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretches {
    pub key: Vec<Column>,
    pub ranges: Vec<KeyRange>,
}

/// From a key up to the one before another. A NULL lies in the range that has no start.
pub type KeyRange = (Option<Key>, Option<Key>);
pub type Key = Vec<OwnedValue>;

impl Filter {
    pub fn is_all(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the rows are better found by going through the table than by an index.
    pub fn scans(&self) -> bool {
        let has_start = self.range.as_ref().is_some_and(|range| value_of(&range.from).is_some());
        self.keys.is_empty() && self.stretches.is_none() && !has_start
    }

    pub fn within(&self, range: Option<Range>) -> Self {
        Self { range, ..self.clone() }
    }

    pub fn with_keys(&self, keys: KeySet) -> Self {
        let mut narrowed = self.clone();
        narrowed.keys.push(keys);
        narrowed
    }

    /// The columns that the range and the key sets look at.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.range.iter().flat_map(|range| &range.cursor).chain(self.keys.iter().flat_map(|keys| &keys.columns))
    }
}

/// A stretch of the cursor, which is the greatest of some columns that is not NULL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub cursor: Vec<Column>,
    pub from: Bound<OwnedValue>,
    pub to: Bound<OwnedValue>,
    /// Whether rows with no cursor value belong to it.
    pub nulls: bool,
}

impl Range {
    /// Everything from `from` upwards, and the rows whose cursor is NULL.
    pub fn starting(cursor: &[Column], from: Bound<OwnedValue>) -> Self {
        Self { cursor: cursor.to_vec(), from, to: Bound::Unbounded, nulls: true }
    }

    /// The bounds in one column's kind of value. A bound that cannot be said that way is dropped.
    pub fn bounds_for(&self, ty: Type, zone: &TimeZone) -> (Bound<OwnedValue>, Bound<OwnedValue>) {
        let convert = |bound: &Bound<OwnedValue>, is_upper: bool| {
            let (Bound::Included(value) | Bound::Excluded(value)) = bound else { return Bound::Unbounded };
            // Numbers kept as text do not sort as numbers.
            let Some(converted) = value.as_bound(ty, zone).filter(|_| !(ty.is_text() && value.ty().is_number())) else {
                return Bound::Unbounded;
            };
            let rounded = ty == Type::Date && value.clone().cast(ty, zone).is_none();
            match bound {
                Bound::Excluded(_) if !(is_upper && rounded) => Bound::Excluded(converted),
                _ => Bound::Included(converted),
            }
        };
        (convert(&self.from, false), convert(&self.to, true))
    }

    /// The type in which the range is compared in memory.
    fn kind(&self) -> Type {
        value_of(&self.from).or(value_of(&self.to)).map_or(Type::Unknown, Value::ty)
    }

    pub fn mask(&self, batch: &RecordBatch, zone: &TimeZone) -> BooleanArray {
        let holds = |cursor: Option<Value>| cursor.map_or(self.nulls, |value| self.overlaps(&value, &value));
        self.cursor_values(batch, zone).map(holds).collect()
    }

    /// Whether any value from `low` to `high` may lie in the range.
    pub fn overlaps(&self, low: &Value, high: &Value) -> bool {
        let outside = |value: &Value, bound: &Bound<OwnedValue>, side: Ordering| match bound {
            Bound::Included(edge) => value.compare(edge) == Some(side),
            Bound::Excluded(edge) => value.compare(edge).is_some_and(|order| order != side.reverse()),
            Bound::Unbounded => false,
        };
        !outside(high, &self.from, Ordering::Less) && !outside(low, &self.to, Ordering::Greater)
    }

    /// Each row's cursor value, from a batch that holds the cursor's columns under their names.
    pub fn cursor_values<'a>(
        &self,
        batch: &'a RecordBatch,
        zone: &'a TimeZone,
    ) -> impl Iterator<Item = Option<Value<'a>>> + use<'a> {
        let column = |column: &Column| batch.column_by_name(&column.name).map(|array| Cells::new(array, column.ty));
        let (cells, kind): (Vec<_>, _) = (self.cursor.iter().filter_map(column).collect(), self.kind());
        (0..batch.num_rows()).map(move |row| {
            let values = cells.iter().filter_map(|cells| cells.get(row).non_null());
            values.map(|value| value.as_bound(kind, zone).unwrap_or(value)).reduce(Value::higher)
        })
    }
}

pub fn value_of(bound: &Bound<OwnedValue>) -> Option<&OwnedValue> {
    match bound {
        Bound::Included(value) | Bound::Excluded(value) => Some(value),
        Bound::Unbounded => None,
    }
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&Column::names(&self.cursor).join(" or "))?;
        for (bound, operator) in [(&self.from, '>'), (&self.to, '<')] {
            match bound {
                Bound::Included(value) => write!(out, " {operator}= {value}")?,
                Bound::Excluded(value) => write!(out, " {operator} {value}")?,
                Bound::Unbounded => {}
            }
        }
        Ok(())
    }
}

/// The rows whose `columns` equal one of `rows`, with NULL equal to NULL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeySet {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<OwnedValue>>,
}

impl KeySet {
    /// The rows in the columns' own types, less those that no such columns can hold.
    pub fn typed_rows<'a>(&'a self, zone: &'a TimeZone) -> impl Iterator<Item = Vec<OwnedValue>> + 'a {
        self.rows.iter().filter_map(move |row| {
            row.iter().zip(&self.columns).map(|(value, column)| value.clone().cast(column.ty, zone)).collect()
        })
    }

    /// The [`whole_digests`] of the typed rows.
    pub fn digests(&self, zone: &TimeZone) -> Result<HashSet<u128>> {
        let mut digests = HashSet::new();
        send(&self.columns, self.typed_rows(zone), &mut |batch| {
            digests.extend(whole_digests(&batch.into_rows()?.values, &self.columns));
            Ok(())
        })?;
        Ok(digests)
    }
}
