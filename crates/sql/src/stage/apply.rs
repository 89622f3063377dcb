//! Builds the table, and carries the good staged rows into it.

use highwater_core::change::{Build, Definition, OnMatch, Rule};
use highwater_core::data::Column;
use highwater_core::name::TableName;

use super::{SEQUENCE, STAGE, Statements, all, list, puts, removes, where_all};
use crate::dialect::column_list;
use crate::render::any;

/// What the rows that a statement affects count as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counted {
    Inserted,
    Updated,
    Deleted,
    /// Counted as deleted, and put back.
    Restored,
    Not,
}

/// Lets one MERGE, which only says how many rows it changed, also tell how many of them it inserted.
#[derive(Clone)]
pub struct Counter {
    pub reset: String,
    /// A condition that is true, and counts each time that it is tested.
    pub tick: String,
    /// Selects the count.
    pub read: String,
}

impl Statements<'_> {
    /// Everything that comes before the rows.
    pub fn preparation(&self) -> Vec<(Counted, String)> {
        let change = self.change;
        let (before, build) = (self.hooks(&change.before), self.build(&self.table, &change.table));
        // `before` should find a table, and the old one where there is one.
        let stage = if change.direct { Vec::new() } else { self.dialect.create_stage(STAGE, &change.stage_columns()) };
        let mut statements = match &change.table.build {
            _ if self.dialect.commits_definitions() => {
                [build, self.build_errors(), stage, self.later_definitions(), before].concat()
            }
            Build::Replace => [before, build, self.build_errors(), stage].concat(),
            _ => [build, before, self.build_errors(), stage].concat(),
        };
        statements.extend(self.forget_superseded());
        let clear = change
            .clear
            .iter()
            .map(|filter| format!("DELETE FROM {}{}", self.target(), self.renderer.where_clause(filter)));
        uncounted(statements).chain(clear.map(|sql| (Counted::Deleted, sql))).collect()
    }

    /// Those that wait for the rows, unless they would commit them.
    fn later_definitions(&self) -> Vec<String> {
        let change = self.change;
        let mut statements = self.dialect.finish_table(&self.table, &change.table);
        if !change.direct {
            let key = self.change.columns_named(&change.key);
            statements.extend(self.dialect.finish_stage(STAGE, &key, &crate::load::stage_lookups(change), 0));
            statements.extend(if change.keep_stage { self.create_kept_stage() } else { Vec::new() });
        }
        statements
    }

    pub(super) fn build(&self, table: &TableName, definition: &Definition) -> Vec<String> {
        match &definition.build {
            _ if definition.adopts.is_some() => Vec::new(),
            Build::Alter(alterations) if alterations.is_empty() => Vec::new(),
            Build::Alter(alterations) => self.dialect.alter_table(definition, alterations),
            Build::Replace if *table == definition.name => [
                vec![format!("DROP TABLE {}", self.dialect.table(table))],
                self.dialect.create_table(table, definition),
            ]
            .concat(),
            Build::Create | Build::Replace => self.dialect.create_table(table, definition),
        }
    }

    /// The statements that change the table's rows, in an order that its constraints allow.
    /// With `counter`, inserted rows are counted as updated.
    pub fn merge(&self, counter: Option<&Counter>) -> Vec<(Counted, String)> {
        let delete = if self.census.removals { self.delete() } else { Vec::new() };
        if let Some(counter) = counter {
            return [delete, vec![(Counted::Not, counter.reset.clone()), (Counted::Updated, self.upsert(counter))]]
                .concat();
        }
        let update = Vec::from_iter(self.update().map(|sql| (Counted::Updated, sql)));
        let insert = Vec::from_iter(self.insert().map(|sql| (Counted::Inserted, sql)));
        let refers_to_itself = self.change.dependants.iter().any(|key| key.child == self.change.table.name);
        let in_order = if refers_to_itself { [insert, update, delete] } else { [delete, update, insert] };
        uncounted(self.parking(refers_to_itself)).chain(in_order.into_iter().flatten()).collect()
    }

    /// Everything that comes after the rows.
    pub fn completion(&self) -> Vec<String> {
        let change = self.change;
        let sequenced = change
            .named_fields(&change.sequenced)
            .flat_map(|field| self.dialect.advance_sequence(&self.table, &field.column.name));
        let rename = |_| format!("ALTER TABLE {} RENAME TO {}", self.target(), self.dialect.quote(&self.finished.name));
        let adopt = change.table.adopts.iter().map(rename);
        let finish = adopt.chain(self.dialect.finish_table(&self.finished, &change.table));
        finish
            .filter(|_| !self.dialect.commits_definitions())
            .chain(sequenced)
            .chain(self.hooks(&change.after))
            .collect()
    }

    fn hooks(&self, scripts: &[String]) -> Vec<String> {
        scripts.iter().map(|sql| self.renderer.target_sql(sql, &self.change.variables)).collect()
    }

    fn insert(&self) -> Option<String> {
        let columns = self.change.columns();
        let values = list(columns.iter().map(|column| self.of("s", column)));
        let select = format!(
            "SELECT {values} FROM {STAGE} AS s{}",
            where_all(self.wanted("s").into_iter().chain(self.is_absent()))
        );
        let inserts = !matches!(self.change.on_match, OnMatch::Fill(_));
        inserts.then(|| self.dialect.insert(&self.target(), &column_list(self.dialect, &columns), &select))
    }

    fn update(&self) -> Option<String> {
        let fields = self.change.updated_fields();
        let assign = |column: &Column| (self.dialect.quote(&column.name), self.of("s", column));
        let assignments: Vec<_> = fields.iter().map(|field| assign(&field.column)).collect();
        let conditions = [self.matches("s", "t")].into_iter().chain(self.wanted("s")).chain([self.differs()]);
        let may_differ = fields.iter().any(|field| field.compared) && !self.starts_empty();
        may_differ
            .then(|| self.dialect.update(&self.target(), &assignments, &format!("{STAGE} AS s"), &all(conditions)))
    }

    /// Whether the change both updates and inserts, and neither has to wait for the other.
    pub fn suits_one_statement(&self) -> bool {
        let is_plain = self.change.on_match == OnMatch::Update && self.change.table.adopts.is_none();
        is_plain && self.update().is_some() && self.parking(false).is_empty()
    }

    /// Looks each key up once, where an UPDATE and an INSERT do so twice.
    fn upsert(&self, counter: &Counter) -> String {
        let (columns, updated) = (self.change.columns(), self.change.updated_fields());
        let assign = |column: &Column| format!("{} = {}", self.dialect.quote(&column.name), self.of("s", column));
        format!(
            "MERGE INTO {} AS t USING (SELECT * FROM {STAGE} AS s{}) AS s ON {} WHEN MATCHED AND {} THEN UPDATE SET {} \
             WHEN NOT MATCHED AND {} THEN INSERT ({}) OVERRIDING SYSTEM VALUE VALUES ({})",
            self.target(),
            where_all(self.wanted("s")),
            self.matches("s", "t"),
            self.differs(),
            list(updated.iter().map(|field| assign(&field.column))),
            counter.tick,
            column_list(self.dialect, &columns),
            list(columns.iter().map(|column| self.of("s", column)))
        )
    }

    /// A unique index is checked row by row, so a value that passes to another row is first moved out of the way.
    fn parking(&self, removals_too: bool) -> Vec<String> {
        let updated = self.change.updated_fields();
        let park = |columns: Vec<Column>| {
            let movable =
                || columns.iter().filter(|column| updated.iter().any(|field| field.column.name == column.name));
            let column = movable().find(|column| column.nullable).or(movable().next())?;
            let value = match column.nullable {
                true => "NULL".to_owned(),
                false => self.dialect.placeholder(column, &self.target(), &format!("s.{SEQUENCE}")),
            };
            let changes = any(columns.iter().map(|column| self.differs_in(column)).collect());
            let leaves =
                [format!("({} AND {changes})", puts("s"))].into_iter().chain(removals_too.then(|| removes("s")));
            let claimed = format!(
                "EXISTS (SELECT 1 FROM {STAGE} AS x WHERE {} AND {})",
                self.equal("t", "x", &columns),
                all(self.wanted("x"))
            );
            let condition = all([self.matches("s", "t"), self.is_good("s"), any(leaves.collect()), claimed]);
            Some(self.dialect.update(
                &self.target(),
                &[(self.dialect.quote(&column.name), value)],
                &format!("{STAGE} AS s"),
                &condition,
            ))
        };
        let enforced = self.change.checks.iter().filter_map(|check| match &check.rule {
            Rule::Unique { columns, enforced: true } => Some(self.change.columns_named(columns)),
            _ => None,
        });
        enforced.filter_map(park).collect()
    }
}

fn uncounted(statements: Vec<String>) -> impl Iterator<Item = (Counted, String)> {
    statements.into_iter().map(|sql| (Counted::Not, sql))
}
