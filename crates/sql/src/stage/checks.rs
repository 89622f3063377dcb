//! Marks the rows that would break a rule, judged on how the table would stand after the run.

use highwater_core::catalog::ForeignKey;
use highwater_core::change::{Check, Rule, stage};
use highwater_core::data::Column;
use highwater_core::name::{TableName, same_ignoring_case};

use super::{KEPT, SEQUENCE, STAGE, Statements, all, count_if, list, puts, removes};
use crate::lexer::{self, Token};
use crate::render::any;

impl Statements<'_> {
    /// The checks whose outcome does not depend on which other rows are broken, and so run once.
    pub fn first_checks(&self) -> Vec<String> {
        let by_row = self.change.checks.iter().filter_map(|Check { name, rule }| match rule {
            Rule::NotNull(column) => Some(self.mark_if(
                name,
                &format!("`{column}` is NULL"),
                &format!("s.{} IS NULL", self.dialect.quote(column)),
            )),
            Rule::Condition(sql) => Some(self.mark_failing(name, sql)),
            Rule::References { columns, parent, parent_columns } if *parent != self.change.table.name => {
                Some(self.mark_orphans(name, columns, parent, parent_columns))
            }
            Rule::References { .. } | Rule::Unique { .. } => None,
        });
        let among_staged = self.unique_rules().map(|(name, columns)| {
            let values = list(columns.iter().map(|column| self.of("s", column)));
            let counted = format!(
                "SELECT s.*, COUNT(*) OVER (PARTITION BY {values}) AS _highwater_rivals FROM {STAGE} AS s WHERE {} AND {}",
                all(self.wanted("s")),
                self.has_values(&columns)
            );
            let select = format!("SELECT s.{SEQUENCE} FROM ({counted}) AS s WHERE {}", all(["_highwater_rivals > 1".to_owned()].into_iter().chain(self.is_newcomer(&columns))));
            self.mark(name, &format!("another incoming row has the same {}", names(&columns)), &select)
        });
        by_row.chain(among_staged).collect()
    }

    /// The checks that run until they mark no more rows, since one broken row may break another.
    pub fn repeated_checks(&self) -> Vec<String> {
        let taken = self.unique_rules().filter(|_| !self.starts_empty()).map(|(name, columns)| {
            let conditions = self.wanted("s").into_iter().chain(self.is_newcomer(&columns)).chain([self.stays("t")]);
            let select = format!(
                "SELECT s.{SEQUENCE} FROM {STAGE} AS s JOIN {} AS t ON {} WHERE {}",
                self.target(),
                self.equal("t", "s", &columns),
                all(conditions)
            );
            self.mark(name, &format!("a row of the table already has this {}", names(&columns)), &select)
        });
        let orphans = self.change.checks.iter().filter_map(|Check { name, rule }| match rule {
            Rule::References { columns, parent, parent_columns } if *parent == self.change.table.name => {
                Some(self.mark_orphans(name, columns, parent, parent_columns))
            }
            _ => None,
        });
        taken.chain(orphans).chain(self.change.dependants.iter().filter_map(|key| self.mark_needed(key))).collect()
    }

    /// Counts the fresh rows that are broken, the removals that are held up, and the rows that are wanted or kept.
    pub fn tally(&self) -> String {
        let good = format!("{} AND ({} OR s.{} = {KEPT})", self.is_good("s"), puts("s"), stage::INTENT);
        format!(
            "SELECT {} FROM {STAGE} AS s",
            list([self.is_broken(), self.is_held_up(), good].map(|condition| count_if(&condition)))
        )
    }

    pub fn is_broken(&self) -> String {
        format!("s.{} IS NOT NULL AND s.{} IS NULL", stage::CHECK, stage::INTENT)
    }

    pub fn is_held_up(&self) -> String {
        format!("s.{} IS NOT NULL AND {}", stage::CHECK, removes("s"))
    }

    /// Selects `columns` from the first staged row that meets `condition`.
    pub fn first_row(&self, columns: &[Column], condition: &str) -> String {
        let columns = list(columns.iter().map(|column| self.dialect.projection(&self.of("s", column), column)));
        self.dialect.limit(&format!("SELECT {columns} FROM {STAGE} AS s WHERE {condition}"), 1)
    }

    /// Equality as the table's own unique index sees it.
    pub(super) fn equal(&self, a: &str, b: &str, columns: &[Column]) -> String {
        all(columns.iter().map(|column| format!("{} = {}", self.of(a, column), self.of(b, column))))
    }

    fn unique_rules(&self) -> impl Iterator<Item = (&String, Vec<Column>)> {
        self.change.checks.iter().filter_map(|check| match &check.rule {
            Rule::Unique { columns, .. } => Some((&check.name, self.change.columns_named(columns))),
            _ => None,
        })
    }

    fn mark_if(&self, check: &str, message: &str, condition: &str) -> String {
        self.mark(
            check,
            message,
            &format!("SELECT s.{SEQUENCE} FROM {STAGE} AS s WHERE {} AND {condition}", all(self.wanted("s"))),
        )
    }

    /// The user's condition sees the rows under the table's name, with numbers and times comparing as such.
    /// Where it needs neither, it runs on the stage itself, which spares a join.
    fn mark_failing(&self, check: &str, sql: &str) -> String {
        let (dialect, table) = (self.dialect, &self.change.table.name.name);
        let (message, columns) = (format!("`{sql}` is false"), self.change.columns());
        let fails = format!("NOT ({})", self.renderer.target_sql(sql, &self.change.variables));
        let names_table = lexer::tokens(sql, dialect.syntax())
            .iter()
            .filter_map(Token::name)
            .any(|name| same_ignoring_case(&name, table));
        if !names_table && columns.iter().all(|column| dialect.sorts_as_stored(column)) {
            return self.mark_where(check, &message, &all(self.wanted(STAGE).into_iter().chain([fails])));
        }
        let column = |column: &Column| {
            format!("{} AS {}", dialect.ordered(&self.of("s", column), column), dialect.quote(&column.name))
        };
        let rows = format!(
            "SELECT s.{SEQUENCE}, {} FROM {STAGE} AS s WHERE {}",
            list(columns.iter().map(column)),
            all(self.wanted("s"))
        );
        self.mark(
            check,
            &message,
            &format!("SELECT {SEQUENCE} FROM ({rows}) AS {} WHERE {fails}", dialect.quote(table)),
        )
    }

    fn has_values(&self, columns: &[Column]) -> String {
        all(columns.iter().map(|column| format!("{} IS NOT NULL", self.of("s", column))))
    }

    /// Whether the staged row does not hold these values in the table already.
    fn is_newcomer(&self, columns: &[Column]) -> Option<String> {
        let holder = format!(
            "SELECT 1 FROM {} AS x WHERE {} AND {}",
            self.target(),
            self.matches("s", "x"),
            self.equal("x", "s", columns)
        );
        self.is_absent().map(|_| format!("NOT EXISTS ({holder})"))
    }

    /// Whether a row of the table is neither removed nor overwritten.
    fn stays(&self, alias: &str) -> String {
        let touches = if self.change.updated_fields().is_empty() {
            removes("x")
        } else {
            format!("({} OR {})", puts("x"), removes("x"))
        };
        format!(
            "NOT EXISTS (SELECT 1 FROM {STAGE} AS x WHERE {} AND {} AND {touches})",
            self.matches("x", alias),
            self.is_good("x")
        )
    }

    fn refers(&self, child: &str, columns: &[String], parent: &str, parent_columns: &[String]) -> String {
        let quote = |name| self.dialect.quote(name);
        all(columns
            .iter()
            .zip(parent_columns)
            .map(|(from, to)| format!("{parent}.{} = {child}.{}", quote(to), quote(from))))
    }

    fn mark_orphans(&self, check: &str, columns: &[String], parent: &TableName, parent_columns: &[String]) -> String {
        let lacks = |table: &str, more: Vec<String>| {
            let conditions = [self.refers("s", columns, "p", parent_columns)].into_iter().chain(more);
            format!("NOT EXISTS (SELECT 1 FROM {table} AS p WHERE {})", all(conditions))
        };
        let orphaned = if *parent == self.change.table.name {
            let staged = self.change.named_fields(parent_columns).count() == parent_columns.len();
            let stored = lacks(&self.target(), vec![self.stays("p")].into_iter().filter(|_| staged).collect());
            all([stored].into_iter().chain(staged.then(|| lacks(STAGE, self.wanted("p")))))
        } else {
            lacks(&self.dialect.table(parent), Vec::new())
        };
        let columns = self.change.columns_named(columns);
        let message = format!("no row of `{}` has this {}", parent.name, names(&columns));
        self.mark_if(check, &message, &format!("{} AND {orphaned}", self.has_values(&columns)))
    }

    /// Marks removals and updates that would take a value from under the rows that refer to it.
    fn mark_needed(&self, key: &ForeignKey) -> Option<String> {
        let updated = self.change.updated_fields();
        let referred = updated.iter().filter(|field| key.parent_columns.contains(&field.column.name));
        let changes = referred.map(|field| format!("({} AND {})", puts("s"), self.differs_in(&field.column)));
        let threats: Vec<_> = changes.chain(self.census.removals.then(|| removes("s"))).collect();
        let survives = (key.child == self.change.table.name).then(|| self.stays("c"));
        let child = all([self.refers("c", &key.columns, "t", &key.parent_columns)].into_iter().chain(survives));
        (!threats.is_empty()).then(|| {
            let select = format!(
                "SELECT s.{SEQUENCE} FROM {STAGE} AS s JOIN {} AS t ON {} JOIN {} AS c ON {child} WHERE {} AND {}",
                self.target(),
                self.matches("s", "t"),
                self.dialect.table(&key.child),
                self.is_good("s"),
                any(threats)
            );
            self.mark(&key.name, &format!("rows of `{}` still refer to it", key.child.name), &select)
        })
    }
}

fn names(columns: &[Column]) -> String {
    list(columns.iter().map(|column| format!("`{}`", column.name)))
}
