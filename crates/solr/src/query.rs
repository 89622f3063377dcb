//! Filter queries. Whatever a name or a value holds, it stays a name or a value.

use std::ops::Bound;

use highwater_core::data::{Column, OwnedValue, Value};
use highwater_core::filter::{Filter, KeySet, Range, value_of};
use jiff::tz::TimeZone;

use crate::value::term;

/// These queries are asked once, and should not push the searchers' own out of the cache.
const ONE_OFF: &str = "{!lucene cache=false}";
const NOTHING: &str = "(*:* -*:*)";

fn escaped(name: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || letter == '_';
    name.chars().flat_map(|letter| (!is_plain(letter)).then_some('\\').into_iter().chain([letter])).collect()
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

pub fn equal(field: &str, value: &str) -> String {
    format!("{}:{}", escaped(field), quoted(value))
}

fn lacks(field: &str) -> String {
    format!("(*:* -{}:[* TO *])", escaped(field))
}

fn joined(parts: impl Iterator<Item = String>, word: &str) -> Option<String> {
    Some(parts.collect::<Vec<_>>()).filter(|parts| !parts.is_empty()).map(|parts| format!("({})", parts.join(word)))
}

/// The documents whose field has one of the values, however many there are.
pub fn among(field: &str, values: &[impl AsRef<str>]) -> String {
    // This parser has no way to escape its separator, so it gets one that no value has.
    let mut separator = ",".to_owned();
    while values.iter().any(|value| value.as_ref().contains(&separator)) {
        separator = format!("<{:x}>", fastrand::u64(..));
    }
    let values: Vec<_> = values.iter().map(AsRef::as_ref).collect();
    format!("{{!terms cache=false f={} separator={}}}{}", quoted(field), quoted(&separator), values.join(&separator))
}

pub fn at_least(field: &str, value: i64) -> String {
    format!("{ONE_OFF}{}:[{value} TO *]", escaped(field))
}

/// The documents that the filter's keys and range let through, and perhaps a few more at the range's edges.
pub fn within(filter: &Filter, zone: &TimeZone) -> Vec<String> {
    let keys = filter.keys.iter().map(|keys| with_keys(keys, zone));
    let range = filter.range.iter().filter_map(|range| in_range(range, zone));
    keys.chain(range).map(|query| format!("{ONE_OFF}{query}")).collect()
}

/// The documents that are not in `scope`, unless there can be none.
pub fn outside(scope: &Filter, zone: &TimeZone) -> Option<String> {
    let inside = joined(scope.keys.iter().map(|keys| with_keys(keys, zone)), " AND ")?;
    Some(format!("{ONE_OFF}*:* -{inside}"))
}

fn with_keys(keys: &KeySet, zone: &TimeZone) -> String {
    let part = |(column, value): (&Column, OwnedValue)| match value {
        Value::Null => lacks(&column.name),
        value => equal(&column.name, &term(&value)),
    };
    let rows = keys.typed_rows(zone).filter_map(|row| joined(keys.columns.iter().zip(row).map(part), " AND "));
    joined(rows, " OR ").unwrap_or_else(|| NOTHING.to_owned())
}

/// Both ends are inclusive, because Solr rounds what it keeps.
fn in_range(range: &Range, zone: &TimeZone) -> Option<String> {
    let edge = |bound: Bound<OwnedValue>| {
        value_of(&bound).filter(|value| value.is_finite()).map_or("*".to_owned(), |value| quoted(&term(value)))
    };
    let each = range.cursor.iter().map(|column| {
        let (from, to) = range.bounds_for(column.ty, zone);
        format!("{}:[{} TO {}]", escaped(&column.name), edge(from), edge(to))
    });
    let unset = joined(range.cursor.iter().map(|column| lacks(&column.name)), " AND ").filter(|_| range.nulls);
    joined(each.chain(unset), " OR ")
}
