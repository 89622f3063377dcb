//! The statements that take staged rows into a table. Nothing here runs them.
//!
//! In all of them the stage is called `s`, the table `t`, and another look at either `x`.

mod apply;
mod checks;
mod errors;
mod preview;
mod remove;
mod settle;

pub use apply::{Counted, Counter};
use highwater_core::change::{Build, Change, Field, Intent, stage};
use highwater_core::data::{Column, Value};
use highwater_core::depot::Label;
use highwater_core::name::TableName;
pub use preview::kept_stage;

use crate::dialect::{Dialect, list};
use crate::render::{Renderer, any};

pub const STAGE: &str = "_highwater_stage";
/// Numbers the stage's rows.
pub const SEQUENCE: &str = "_highwater_row";

/// The intent of a row whose key is already there, in a change that keeps such rows.
const KEPT: i16 = Intent::Listed as i16 + 1;

/// What is in the stage. Statements leave out whatever it shows to be needless.
#[derive(Clone, Debug, Default)]
pub struct Census {
    pub removals: bool,
    pub recycled: bool,
    pub broken: bool,
    /// The identifying columns in which some row is NULL.
    pub with_nulls: Vec<String>,
}

pub struct Statements<'a> {
    pub renderer: Renderer<'a>,
    pub dialect: &'a dyn Dialect,
    pub change: &'a Change,
    pub census: &'a Census,
    /// The table that the rows go into, which may be a depot's.
    pub table: TableName,
    /// Its name while it gets its indexes, which may be a stand-in's.
    finished: TableName,
}

impl<'a> Statements<'a> {
    pub fn new(renderer: Renderer<'a>, change: &'a Change, census: &'a Census) -> Self {
        let (dialect, name) = (renderer.dialect, &change.table.name);
        let stand_in = dialect.stand_in(name).filter(|_| change.table.build == Build::Replace);
        let finished = stand_in.unwrap_or_else(|| name.clone());
        let table = change.table.adopts.as_ref().map_or_else(|| finished.clone(), Label::holder);
        Self { renderer, dialect, change, census, table, finished }
    }

    /// Counts removals, recycled rows and broken rows, then the NULLs in each identifying column.
    pub fn census(&self) -> String {
        let nulls = self.change.identity().into_iter().map(|field| format!("{} IS NULL", self.of("s", &field.column)));
        let recycled = format!("s.{} = {}", stage::INTENT, Intent::Recycled as i16);
        let conditions = [removes("s"), recycled, format!("s.{} IS NOT NULL", stage::CHECK)].into_iter().chain(nulls);
        format!("SELECT {} FROM {STAGE} AS s", list(conditions.map(|condition| count_if(&condition))))
    }

    fn target(&self) -> String {
        self.dialect.table(&self.table)
    }

    pub fn starts_empty(&self) -> bool {
        !matches!(self.change.table.build, Build::Alter(_)) && self.change.table.adopts.is_none()
    }

    fn of(&self, alias: &str, column: &Column) -> String {
        format!("{alias}.{}", self.dialect.quote(&column.name))
    }

    fn text(&self, text: &str) -> String {
        self.dialect.literal(&Value::text(text))
    }

    fn is_good(&self, alias: &str) -> String {
        format!("{alias}.{} IS NULL", stage::CHECK)
    }

    /// The conditions for a row that is going to be in the table. There are none where every row is.
    fn wanted(&self, alias: &str) -> Vec<String> {
        let Census { removals, broken, .. } = self.census;
        let judged =
            *broken || !self.change.checks.is_empty() || !self.change.distinct || !self.change.dependants.is_empty();
        if judged || *removals { vec![puts(alias), self.is_good(alias)] } else { Vec::new() }
    }

    /// Whether a staged row and one of the table are the same row.
    fn matches(&self, staged: &str, stored: &str) -> String {
        let equal = |field: &Field| {
            let (column, a, b) = (&field.column, self.of(stored, &field.column), self.of(staged, &field.column));
            if self.census.with_nulls.contains(&column.name) {
                self.dialect.same(&self.dialect.exact(&a, column), &self.dialect.exact(&b, column), true)
            } else if self.change.key.is_empty() {
                format!("{} = {}", self.dialect.exact(&a, column), self.dialect.exact(&b, column))
            } else {
                self.dialect.key_equals(&a, &b, column)
            }
        };
        all(self.change.identity().into_iter().map(equal))
    }

    fn differs_in(&self, column: &Column) -> String {
        let exact = |alias| self.dialect.exact(&self.of(alias, column), column);
        format!("NOT ({})", self.dialect.same(&exact("t"), &exact("s"), false))
    }

    /// Whether an update would change the row.
    fn differs(&self) -> String {
        any(self
            .change
            .updated_fields()
            .iter()
            .filter(|field| field.compared)
            .map(|field| self.differs_in(&field.column))
            .collect())
    }

    fn is_absent(&self) -> Option<String> {
        let may_match = !self.change.key.is_empty() && !self.starts_empty();
        may_match.then(|| format!("NOT EXISTS (SELECT 1 FROM {} AS t WHERE {})", self.target(), self.matches("s", "t")))
    }

    /// Marks as broken the rows whose numbers `select` returns.
    fn mark(&self, check: &str, message: &str, select: &str) -> String {
        self.mark_where(check, message, &among(select))
    }

    fn mark_where(&self, check: &str, message: &str, condition: &str) -> String {
        let (check, message) = (self.text(check), self.text(message));
        format!("UPDATE {STAGE} SET {} = {check}, {} = {message} WHERE {condition}", stage::CHECK, stage::MESSAGE)
    }
}

/// Whether the staged row asks to be in the table.
pub fn puts(alias: &str) -> String {
    format!("COALESCE({alias}.{}, 0) <= {}", stage::INTENT, Intent::Recycled as i16)
}

pub fn removes(alias: &str) -> String {
    format!("{alias}.{} IN ({}, {})", stage::INTENT, Intent::Flagged as i16, Intent::Listed as i16)
}

/// The extra level lets a statement read the table that it changes, which MySQL forbids otherwise.
fn among(select: &str) -> String {
    format!("{SEQUENCE} IN (SELECT {SEQUENCE} FROM ({select}) AS found)")
}

fn count_if(condition: &str) -> String {
    format!("COUNT(CASE WHEN {condition} THEN 1 END)")
}

fn all(conditions: impl IntoIterator<Item = String>) -> String {
    conditions.into_iter().collect::<Vec<_>>().join(" AND ")
}

fn where_all(conditions: impl IntoIterator<Item = String>) -> String {
    Some(all(conditions)).filter(|all| !all.is_empty()).map_or_default(|all| format!(" WHERE {all}"))
}
