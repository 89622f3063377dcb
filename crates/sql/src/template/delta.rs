//! Runs a query that was written for one key for many.

use std::ops::Range;

use highwater_core::data::{Column, OwnedValue, Type, Value};
use highwater_core::filter::KeySet;
use highwater_core::name::{self, same_ignoring_case};
use highwater_core::variable::Variable;

use super::outline::SET_OPERATIONS;
use super::{Edit, Template};
use crate::render::ALWAYS;

/// Below SQLite's limit of 500 terms in a compound query.
const QUERIES_PER_STATEMENT: usize = 200;

/// Words that may come before a parenthesis and are no aggregates. Any other may be one, and MySQL and SQLite would
/// then merge the rows of all keys into one.
const ROW_BY_ROW: &str = "and array as between case else exists from in like not or then when \
    cast convert char decimal numeric varchar coalesce if ifnull iif isnull nullif nvl greatest least \
    abs ceil floor round trunc concat concat_ws left length lower lpad ltrim md5 replace right rpad rtrim \
    split_part string_to_array substr substring trim upper date date_format date_trunc datetime extract strftime to_char";

impl Template<'_> {
    /// With no keys, the one statement is good for finding the query's columns.
    pub(super) fn for_keys(&self, keys: &KeySet, others: &[Edit]) -> Vec<String> {
        let places: Vec<_> = keys.columns.iter().enumerate().collect();
        let place_of = |name: &str| name::find(&places, name, |(_, column)| &column.name).map(|(place, _)| *place);
        // Each variable's token, and its place in a key.
        let uses = self.occurrences().filter_map(|(at, variable)| match variable {
            Variable::Delta(name) => Some((at, place_of(name))),
            _ => None,
        });
        let uses: Vec<(usize, Option<usize>)> = uses.collect();
        let for_one = |key: &[OwnedValue]| {
            let edits = uses.iter().map(|&(at, place)| {
                let ty = place.map_or(Type::Unknown, |place| keys.columns[place].ty);
                let value = place.and_then(|place| key.get(place)).unwrap_or(&Value::Null);
                let literal = self.renderer.dialect.literal(value);
                (self.outline.tokens[at].span.clone(), self.typed(literal, Some(ty), at))
            });
            self.edited(edits.chain(others.iter().cloned()).collect())
        };
        if keys.rows.is_empty() {
            return vec![for_one(&[])];
        }
        if let Some(edits) = self.as_one_list(keys, &uses) {
            return vec![self.edited([edits, others.to_vec()].concat())];
        }
        let union = |rows: &[Vec<OwnedValue>]| {
            let queries: Vec<_> = rows.iter().map(|key| format!("SELECT * FROM ({}) AS one", for_one(key))).collect();
            queries.join(" UNION ALL ")
        };
        keys.rows.chunks(QUERIES_PER_STATEMENT).map(union).collect()
    }

    /// Turns each `column = variable` into one `IN`, if that returns what the queries one by one would.
    fn as_one_list(&self, keys: &KeySet, uses: &[(usize, Option<usize>)]) -> Option<Vec<Edit>> {
        let outline = &self.outline;
        let filter = |&(at, _): &(usize, _)| {
            let column = outline.column_before(at.checked_sub(1).filter(|&sign| outline.is(sign, &["="]))?)?;
            let in_where = (0..at).any(|before| outline.tokens[before].depth == 0 && outline.is(before, &["where"]));
            (in_where && outline.tokens[at].depth == 0 && outline.stands_alone(column.start..at + 1)).then_some(column)
        };
        let columns: Vec<Range<usize>> = uses.iter().map(filter).collect::<Option<_>>()?;
        let places: Vec<usize> = uses.iter().map(|(_, place)| *place).collect::<Option<_>>()?;
        if !self.keeps_keys_apart(&columns) {
            return None;
        }
        let expressions: Vec<_> = columns.iter().map(|column| outline.text(column.clone()).to_owned()).collect();
        let types: Vec<Column> = places.iter().map(|&place| keys.columns[place].clone()).collect();
        let rows: Vec<Vec<_>> =
            keys.rows.iter().map(|key| places.iter().map(|&place| key[place].clone()).collect()).collect();
        let mut conditions = [self.renderer.is_among(&expressions, &types, &rows)].into_iter();
        let edits = columns.iter().zip(uses).map(|(column, &(at, _))| {
            let span = outline.tokens[column.start].span.start..outline.tokens[at].span.end;
            (span, conditions.next().unwrap_or_else(|| ALWAYS.to_owned()))
        });
        Some(edits.collect())
    }

    /// Whether no row of the result can depend on the rows of another key.
    fn keeps_keys_apart(&self, columns: &[Range<usize>]) -> bool {
        let outline = &self.outline;
        let outermost = || (0..outline.tokens.len()).filter(|&at| outline.tokens[at].depth == 0);
        let mixing = ["or", "not", "limit", "top", "fetch", "offset", "distinct", "rollup", "case"];
        let Some(select) = outermost().find(|&at| outline.is(at, &["select"])) else { return false };
        let is_plain_not =
            |at: usize| outline.is(at, &["not"]) && outline.is(at + 1, &["null", "in", "exists", "like"]);
        let in_select_list = |at: usize| {
            outline.is(at, &["case"]) && !outermost().any(|other| other < at && outline.is(other, &["where"]))
        };
        if outermost().any(|at| {
            (outline.is(at, &mixing) && !is_plain_not(at) && !in_select_list(at)) || outline.is(at, &SET_OPERATIONS)
        }) {
            return false;
        }
        let own = |at: &usize| outline.select_around(*at) == Some(select);
        if (0..outline.tokens.len()).filter(own).any(|at| outline.is(at, &["over"])) {
            return false;
        }
        let is_same = |a: Range<usize>, b: &Range<usize>| same_ignoring_case(outline.text(a), outline.text(b.clone()));
        match outermost().find(|&at| outline.is(at, &["group"])) {
            Some(group) => {
                let end = outermost()
                    .find(|&at| at > group && outline.is(at, &["having", "order"]))
                    .unwrap_or(outline.tokens.len());
                let ends = (group + 3..=end).filter(|&at| at == end || outline.is(at, &[","]));
                let grouped = ends.filter_map(|at| outline.column_before(at)).filter(|found| {
                    outline.is(found.start - 1, &["by", ","]) && outline.tokens[found.start].depth == 0
                });
                let grouped: Vec<_> = grouped.collect();
                columns.iter().all(|column| grouped.iter().any(|found| is_same(found.clone(), column)))
            }
            None => {
                let is_call = |at: &usize| outline.tokens[*at].name().is_some() && outline.is(at + 1, &["("]);
                let mut calls =
                    outline.items(select).into_iter().flat_map(|item| item.expression).filter(own).filter(is_call);
                calls.all(|at| ROW_BY_ROW.split(' ').any(|word| outline.is(at, &[word])))
                    && !outermost().any(|at| outline.is(at, &["having"]))
            }
        }
    }
}
