//! Just enough of a query's structure to know what a name means at a given token.

use std::ops::Range;

use highwater_core::name::same_ignoring_case;

use crate::lexer::{Kind, Token};

pub const SET_OPERATIONS: [&str; 3] = ["union", "intersect", "except"];
const AGGREGATES: [&str; 18] = [
    "count",
    "sum",
    "min",
    "max",
    "avg",
    "total",
    "over",
    "string_agg",
    "array_agg",
    "group_concat",
    "json_agg",
    "jsonb_agg",
    "json_group_array",
    "json_arrayagg",
    "bool_or",
    "bool_and",
    "any_value",
    "listagg",
];

/// Positions and ranges count tokens.
pub struct Outline<'a> {
    pub sql: &'a str,
    pub tokens: Vec<Token<'a>>,
}

/// One entry of a select list.
pub struct Item {
    pub expression: Range<usize>,
    pub name: Option<String>,
    pub is_alias: bool,
}

impl Outline<'_> {
    /// False outside the query, so that callers can look before the first token.
    pub fn is(&self, at: usize, texts: &[&str]) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is(texts))
    }

    pub fn text(&self, range: Range<usize>) -> &str {
        &self.sql[self.tokens[range.start].span.start..self.tokens[range.end - 1].span.end]
    }

    /// The `SELECT` keyword of the innermost query around a token.
    pub fn select_around(&self, at: usize) -> Option<usize> {
        let mut depth = self.tokens[at].depth;
        (0..at).rev().find(|&before| {
            depth = depth.min(self.tokens[before].depth);
            self.tokens[before].depth == depth && self.is(before, &["select"])
        })
    }

    pub fn items(&self, select: usize) -> Vec<Item> {
        let depth = self.tokens[select].depth;
        let mut start = select + 1 + usize::from(self.is(select + 1, &["distinct", "all"]));
        if self.is(start, &["on"]) {
            start = (start + 2..self.tokens.len())
                .find(|&at| self.tokens[at].depth == depth)
                .map_or(start, |close| close + 1);
        }
        let mut items = Vec::new();
        for at in select + 1..=self.tokens.len() {
            let is_level = self.tokens.get(at).is_some_and(|token| token.depth == depth);
            let is_from = self.is(at, &["from", "where"]) && !self.is(at - 1, &["distinct"]);
            let ends_list = self.tokens.get(at).is_none_or(|token| token.depth < depth)
                || (is_level && (is_from || self.is(at, &SET_OPERATIONS)));
            if at > start && (ends_list || (is_level && self.is(at, &[","]))) {
                items.push(self.item(start..at));
                start = at + 1;
            }
            if ends_list {
                break;
            }
        }
        items
    }

    fn item(&self, range: Range<usize>) -> Item {
        let last = range.end - 1;
        let name = self.tokens[last].name().filter(|_| !self.is(last, &["end"]));
        let follows_value = || self.tokens[last - 1].kind != Kind::Symbol || self.is(last - 1, &[")"]);
        if name.is_some() && range.len() > 1 && follows_value() {
            let end = if self.is(last - 1, &["as"]) && range.len() > 2 { last - 1 } else { last };
            return Item { expression: range.start..end, name, is_alias: true };
        }
        Item {
            name: name.filter(|_| self.column_before(range.end) == Some(range.clone())),
            expression: range,
            is_alias: false,
        }
    }

    /// How the output column `name` is written in the conditions around the token `at`.
    pub fn expression_for(&self, name: &str, at: usize, quote: &dyn Fn(&str) -> String) -> Option<String> {
        let Some(select) = self.select_around(at) else { return Some(quote(name)) };
        let is_it = |item: &Item| item.name.as_deref().is_some_and(|found| same_ignoring_case(found, name));
        let further_out = (0..self.tokens.len())
            .filter(|&other| self.is(other, &["select"]) && self.tokens[other].depth < self.tokens[select].depth);
        if further_out.flat_map(|outer| self.items(outer)).any(|item| item.is_alias && is_it(&item)) {
            return None;
        }
        let items = self.items(select);
        if let Some(item) = items.iter().find(|item| is_it(item)) {
            let in_having = (select..at).any(|before| self.is(before, &["having"]));
            let is_variable = |at: usize| matches!(self.tokens[at].kind, Kind::Variable(_));
            let is_aggregate = |at: usize| self.is(at, &AGGREGATES) && self.is(at + 1, &["("]);
            let usable = !item.expression.clone().any(|at| is_variable(at) || (is_aggregate(at) && !in_having));
            let text = self.text(item.expression.clone());
            let is_column = self.column_before(item.expression.end) == Some(item.expression.clone());
            return usable.then(|| if is_column { text.to_owned() } else { format!("({text})") });
        }
        let stars: Vec<_> = items.iter().filter(|item| self.is(item.expression.end - 1, &["*"])).collect();
        let [star] = stars[..] else { return None };
        Some(self.text(star.expression.clone()).trim_end_matches('*').to_owned() + &quote(name))
    }

    /// Whether these tokens name the column that the query returns as `cursor`.
    pub fn is_cursor(&self, column: Range<usize>, cursor: &str) -> bool {
        let plain = |text: &str| text.replace(['"', '`'], "");
        let Some(expression) = self.expression_for(cursor, column.start, &str::to_owned) else { return false };
        let (written, expression) = (plain(self.text(column)), plain(&expression));
        let unqualified = |text: &str| text.rsplit('.').next().unwrap_or_default().to_owned();
        same_ignoring_case(&written, &unqualified(&expression))
            || same_ignoring_case(&written, &expression)
            || same_ignoring_case(&unqualified(&written), &expression)
    }

    /// The column, qualified or not, that ends just before `end`.
    pub fn column_before(&self, end: usize) -> Option<Range<usize>> {
        let is_name = |at: usize| self.tokens.get(at).is_some_and(|token| token.name().is_some());
        let mut start = end.checked_sub(1).filter(|&last| is_name(last))?;
        while self.is(start.wrapping_sub(1), &["."]) && is_name(start.wrapping_sub(2)) {
            start -= 2;
        }
        Some(start..end)
    }

    /// The token with the casts, calls and parentheses that it is the first thing in.
    pub fn operand_around(&self, at: usize) -> Range<usize> {
        let mut operand = at..at + 1;
        loop {
            while self.is(operand.end, &[":"]) && operand.end + 3 <= self.tokens.len() {
                operand.end += 3;
            }
            let before = operand.start.wrapping_sub(1);
            if self.is(before, &["date", "timestamp", "timestamptz"]) {
                operand.start = before;
            } else if self.is(before, &["("]) && !self.is(operand.end, &["<", "<="]) {
                let close = (operand.end..self.tokens.len())
                    .find(|&after| self.tokens[after].depth == self.tokens[before].depth);
                let is_call = self.tokens.get(before.wrapping_sub(1)).is_some_and(|token| token.kind == Kind::Word);
                operand = before - usize::from(is_call)..close.map_or(self.tokens.len(), |close| close + 1);
            } else {
                return operand;
            }
        }
    }

    /// Whether the tokens are a whole condition, with no operator binding to either end.
    pub fn stands_alone(&self, range: Range<usize>) -> bool {
        let after = [")", "and", "or", "group", "order", "having", "limit", "union", "where", "join", "left", "inner"];
        (range.start == 0 || self.is(range.start - 1, &["(", "where", "and", "or", "on", "having"]))
            && (range.end == self.tokens.len() || self.is(range.end, &after))
    }
}
