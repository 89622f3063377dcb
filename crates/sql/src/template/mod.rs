//! Fills in the variables in users' SQL.

mod delta;
mod outline;

use highwater_core::data::{Column, OwnedValue, Type, Value, calendar};
use highwater_core::filter::Range;
use highwater_core::variable::{Variable, Variables};
use jiff::ZonedDateTime;
use outline::Outline;

use crate::dialect::Side;
use crate::lexer::{self, Edit, Kind};
use crate::render::{ALWAYS, Renderer};

const COMPARISONS: [&str; 9] = ["=", "<", ">", "<=", ">=", "<>", "!=", "between", "and"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    /// Comparisons with a lower bound are made safe.
    Source,
    Target,
}

pub struct Template<'a> {
    renderer: Renderer<'a>,
    sql: &'a str,
    outline: Outline<'a>,
    variables: &'a Variables,
    site: Site,
}

pub struct Filled {
    pub statements: Vec<String>,
    /// The SQL leaves out the rows before the resume point, so it is not to be filtered from outside.
    pub bounds_itself: bool,
}

impl<'a> Template<'a> {
    pub fn new(renderer: Renderer<'a>, sql: &'a str, variables: &'a Variables, site: Site) -> Self {
        let mut tokens = lexer::tokens(sql, renderer.dialect.syntax());
        while tokens.pop_if(|token| token.is(&[";"])).is_some() {}
        let sql = &sql[..tokens.last().map_or(0, |last| last.span.end)];
        Self { renderer, sql, outline: Outline { sql, tokens }, variables, site }
    }

    /// `range` is what `$condition$` stands for.
    pub fn fill(&self, range: Option<&Range>) -> Filled {
        let (mut edits, mut bounds_itself, mut needs_filter) = (Vec::new(), false, false);
        for (at, variable) in self.occurrences() {
            let span = self.outline.tokens[at].span.clone();
            match variable {
                Variable::Delta(_) => {}
                Variable::Condition => {
                    let condition = range.and_then(|range| self.condition(at, range));
                    (bounds_itself, needs_filter) = (true, needs_filter || condition.is_none());
                    edits.push((span, format!("({})", condition.as_deref().unwrap_or(ALWAYS))));
                }
                variable => {
                    bounds_itself |= variable.is_lower_bound();
                    edits.push((span, self.value_of(variable, at)));
                    if self.site == Site::Source && variable.is_lower_bound() {
                        edits.extend(self.safe_comparison(at));
                    }
                }
            }
        }
        let is_for_one_key = self.occurrences().any(|(_, variable)| matches!(variable, Variable::Delta(_)));
        let statements = match &self.variables.delta {
            Some(keys) if is_for_one_key => self.for_keys(keys, &edits),
            _ => vec![self.edited(edits)],
        };
        Filled { statements, bounds_itself: bounds_itself && !needs_filter }
    }

    fn occurrences(&self) -> impl Iterator<Item = (usize, &Variable)> {
        self.outline.tokens.iter().enumerate().filter_map(|(at, token)| match &token.kind {
            Kind::Variable(variable) => Some((at, variable)),
            _ => None,
        })
    }

    fn edited(&self, mut edits: Vec<Edit>) -> String {
        edits.sort_by_key(|(span, _)| (span.start, span.end));
        lexer::splice(self.sql, edits)
    }

    /// `None` where the cursor cannot be named at this place, so that the rows have to be filtered from outside.
    fn condition(&self, at: usize, range: &Range) -> Option<String> {
        let quote = |name: &str| self.renderer.dialect.quote(name);
        let expressions = range.cursor.iter().map(|column| self.outline.expression_for(&column.name, at, &quote));
        Some(self.renderer.range(range, &expressions.collect::<Option<Vec<_>>>()?))
    }

    fn value_of(&self, variable: &Variable, at: usize) -> String {
        let (dialect, variables) = (self.renderer.dialect, self.variables);
        let on_the_clock = |time: &ZonedDateTime| Value::Timestamp(calendar::from_civil(time.datetime()));
        let bound = |value: &Option<OwnedValue>| match value {
            Some(value) => self.value(value, variables.cursor_type.unwrap_or(value.ty()), at),
            None => {
                // Subtracting from the lowest integer would overflow.
                let roomy =
                    |ty: Type| if ty.is_number() && self.outline.is(at + 1, &["-", "*"]) { Type::Numeric } else { ty };
                self.typed(dialect.extreme(variables.cursor_type, Side::BelowAll), variables.cursor_type.map(roomy), at)
            }
        };
        let moment = |time: &Option<ZonedDateTime>, side| match time {
            None => self.typed(dialect.extreme(Some(Type::TIMESTAMP), side), Some(Type::TIMESTAMP), at),
            Some(time) if self.takes_any_type(at) => dialect.moment(time),
            // The source's session is in the job's zone, and the target's need not be.
            Some(time) if self.site == Site::Source => self.value(&on_the_clock(time), Type::TIMESTAMP, at),
            Some(time) => self.typed(dialect.moment(time), Some(Type::INSTANT), at),
        };
        match variable {
            Variable::WindowStart => bound(&variables.window_start),
            Variable::LastRun => moment(&variables.last_run, Side::BelowAll),
            Variable::ThisRun => moment(&variables.this_run, Side::AboveAll),
            Variable::LastIndexTime => {
                let second = |time| (calendar::from_civil(time).div_euclid(calendar::SECOND) - 1) * calendar::SECOND;
                let micros = variables.last_run.as_ref().map(|time| second(time.datetime()));
                let time = Value::Timestamp(micros.unwrap_or(calendar::days_from_civil(1, 1, 1) * calendar::DAY));
                if self.is_compared(at) {
                    dialect.comparand(&time)
                } else {
                    dialect.literal(&Value::text(time.to_string()))
                }
            }
            _ => bound(&variables.last_value),
        }
    }

    fn value(&self, value: &Value, ty: Type, at: usize) -> String {
        let dialect = self.renderer.dialect;
        match self.is_compared(at) {
            true => dialect.comparand(value),
            false => self.typed(dialect.literal(value), Some(ty), at),
        }
    }

    /// Gives a literal its type, where nothing beside it does.
    fn typed(&self, literal: String, ty: Option<Type>, at: usize) -> String {
        let names_type = self.outline.is(at.wrapping_sub(1), &["date", "timestamp", "timestamptz", "zone"]);
        let widest = |ty: Type| if ty.is_text() { Type::TEXT } else { ty };
        match ty.filter(|_| !names_type && !self.takes_any_type(at)) {
            Some(ty) => self.renderer.dialect.cast(&literal, &Column::new("", widest(ty))),
            None => literal,
        }
    }

    fn is_compared(&self, at: usize) -> bool {
        self.outline.is(at.wrapping_sub(1), &COMPARISONS) && !self.outline.is(at + 1, &["+", "-", "*", "/"])
    }

    /// Whether the place has a type of its own: one side of a comparison, or a procedure's argument or value to insert.
    fn takes_any_type(&self, at: usize) -> bool {
        let is_listed = self.outline.is(at.wrapping_sub(1), &["(", ","]) && self.outline.is(at + 1, &[")", ","]);
        self.is_compared(at) || (self.site == Site::Target && is_listed)
    }

    /// Makes a comparison with the lower bound at `at` take in ties, and rows whose cursor is NULL.
    fn safe_comparison(&self, at: usize) -> Vec<Edit> {
        let (outline, tokens) = (&self.outline, &self.outline.tokens);
        let operand = outline.operand_around(at);
        let (before, after) = (operand.start.wrapping_sub(1), operand.end);
        let mut edits = Vec::new();
        if outline.is(before, &[">"]) {
            edits.push((tokens[before].span.clone(), ">=".to_owned()));
        } else if outline.is(after, &["<"]) {
            edits.push((tokens[after].span.clone(), "<=".to_owned()));
        }
        if let [cursor] = &self.variables.cursor[..]
            && outline.is(before, &[">", ">="])
            && let Some(column) = outline.column_before(before)
            && outline.stands_alone(column.start..after)
            && outline.is_cursor(column.clone(), cursor)
        {
            let (start, end) = (tokens[column.start].span.start, tokens[after - 1].span.end);
            edits
                .extend([(start..start, "(".to_owned()), (end..end, format!(" OR {} IS NULL)", outline.text(column)))]);
        }
        edits
    }
}
