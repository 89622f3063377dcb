//! Statements that create and change tables.

use highwater_core::catalog::Index;
use highwater_core::change::{Alteration, Definition, stage};
use highwater_core::data::Column;
use highwater_core::name::{self, TableName};
use highwater_sql::{Dialect, SEQUENCE};

use crate::dialect::{PostgresDialect as Sql, string};
use crate::{SYSTEM, catalog};

/// The stage's columns that most statements filter by.
pub const JUDGED_BY: [&str; 2] = [stage::INTENT, stage::CHECK];

/// A column's type without its domain, whose constraints a staged row may be breaking.
pub fn base_declaration(column: &Column) -> String {
    column.native_in(SYSTEM).map_or_else(|| Sql.declaration(column), |native| native.base.clone())
}

pub fn create_stage(name: &str, columns: &[Column]) -> Vec<String> {
    let columns: Vec<_> =
        columns.iter().map(|column| format!("{} {}", Sql.quote(&column.name), base_declaration(column))).collect();
    let number = format!("{SEQUENCE} bigint GENERATED ALWAYS AS IDENTITY (CACHE 10000)");
    vec![format!("CREATE TEMPORARY TABLE {name} ({}, {number}) ON COMMIT DROP", columns.join(", "))]
}

/// Short, so that the names that the server gives its indexes start with all of it.
pub fn stand_in(table: &TableName) -> TableName {
    table.sibling(&format!("_highwater_{}", name::fingerprint(&table.name)))
}

pub fn create_table(table: &TableName, definition: &Definition) -> Vec<String> {
    let columns: Vec<_> = definition.columns.iter().map(|column| Sql.column_definition(column)).collect();
    // With room on its page, an updated row needs no new index entries.
    let options = if definition.expects_updates { " WITH (fillfactor = 90)" } else { "" };
    vec![format!("CREATE TABLE {} ({}){options}", Sql.table(table), columns.join(", "))]
}

pub fn alter_table(table: &TableName, alterations: &[Alteration]) -> Vec<String> {
    let action = |alteration: &Alteration| match alteration {
        Alteration::Add(column) => format!("ADD COLUMN {}", Sql.column_definition(column)),
        Alteration::Drop(name) => format!("DROP COLUMN {}", Sql.quote(name)),
        Alteration::Widen(column) => {
            let (name, declaration) = (Sql.quote(&column.name), Sql.declaration(column));
            let through = if column.is_opaque() { "::text" } else { "" };
            format!("ALTER COLUMN {name} TYPE {declaration} USING {name}{through}::{declaration}")
        }
    };
    vec![format!("ALTER TABLE {} {}", Sql.table(table), alterations.iter().map(action).collect::<Vec<_>>().join(", "))]
}

pub fn finish_table(table: &TableName, definition: &Definition) -> Vec<String> {
    // An index that is carried over cannot have its name until the old table is gone.
    let interim = |index: &Index| format!("_highwater_index_{}", name::fingerprint(&index.name));
    let build = |index: &Index| {
        let (table, columns) = (Sql.table(table), Sql.index_columns(index));
        let name = if index.name.is_empty() { String::new() } else { interim(index) + " " };
        match &index.special {
            _ if index.primary => {
                let constraint = if name.is_empty() { name } else { format!("CONSTRAINT {name}") };
                format!(
                    "ALTER TABLE {table} ADD {constraint}PRIMARY KEY {}",
                    Sql.index_columns(&Index::on(&index.column_names()))
                )
            }
            special => {
                let unique = if index.unique { "UNIQUE " } else { "" };
                format!(
                    "CREATE {unique}INDEX {name}ON {table} {}",
                    special.as_ref().map_or(&columns, |special| &special.definition)
                )
            }
        }
    };
    let mut statements: Vec<_> = definition.indexes.iter().map(build).collect();
    if *table != definition.name {
        let (old, new) = (Sql.table(&definition.name), Sql.table(table));
        let values = [("table", &old), ("new", &new), ("name", &definition.name.name), ("prefix", &table.name)];
        let block =
            catalog::bind(include_str!("queries/swap.sql"), &values.map(|(name, value)| (name, Some(value.as_str()))));
        statements.push(format!("DO {}", string(&block)));
    }
    let rename = |index: &Index| {
        format!("ALTER INDEX {} RENAME TO {}", Sql.table(&table.sibling(&interim(index))), Sql.quote(&index.name))
    };
    statements.extend(definition.indexes.iter().filter(|index| !index.name.is_empty()).map(rename));
    statements
}
