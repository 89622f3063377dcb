//! Statements that create and change tables.

use highwater_core::catalog::Index;
use highwater_core::change::{Alteration, Build, Definition};
use highwater_core::data::Column;
use highwater_core::name::{self, TableName};
use highwater_sql::{Dialect, quoted};

use crate::catalog::{Declared, MADE_HERE, Table};
use crate::database::CONVERT;
use crate::dialect::SqliteDialect;
use crate::types;

const REBUILT: &str = "_highwater_rebuilt";

/// A primary key cannot be added later.
pub fn create_table(dialect: &SqliteDialect, table: &TableName, definition: &Definition) -> String {
    let key = definition
        .indexes
        .iter()
        .filter(|index| index.primary)
        .map(|index| format!("PRIMARY KEY {}", dialect.index_columns(index)));
    let parts: Vec<_> = definition.columns.iter().map(|column| dialect.column_definition(column)).chain(key).collect();
    format!("CREATE TABLE {} ({MADE_HERE} {})", dialect.table(table), parts.join(", "))
}

pub fn create_indexes(dialect: &SqliteDialect, definition: &Definition) -> Vec<String> {
    let table = &definition.name.name;
    let create = |index: &Index| {
        let body =
            index.special.as_ref().map_or_else(|| dialect.index_columns(index), |special| special.definition.clone());
        let unique = if index.unique { "UNIQUE " } else { "" };
        // Index names are shared by the whole database.
        let invented = format!(
            "{table}_{}_{}",
            index.column_names().join("_"),
            name::fingerprint(&format!("{table}{unique}{body}"))
        );
        let is_reserved = index.name.is_empty() || index.name.starts_with("sqlite_");
        format!(
            "CREATE {unique}INDEX {} ON {} {body}",
            quoted(if is_reserved { &invented } else { &index.name }),
            quoted(table)
        )
    };
    let is_built = |index: &&Index| index.primary && !matches!(definition.build, Build::Alter(_));
    definition.indexes.iter().filter(|index| !is_built(index)).map(create).collect()
}

pub fn alter_table(dialect: &SqliteDialect, table: &Table, alterations: &[Alteration]) -> Vec<String> {
    let name = quoted(&table.name);
    let widened = alterations
        .iter()
        .filter_map(|alteration| if let Alteration::Widen(column) = alteration { Some(column) } else { None });
    let mut statements = rebuild(table, &widened.collect::<Vec<_>>());
    for alteration in alterations {
        match alteration {
            Alteration::Widen(_) => {}
            Alteration::Add(column) => {
                statements.push(format!("ALTER TABLE {name} ADD COLUMN {}", dialect.column_definition(column)))
            }
            Alteration::Drop(column) => {
                let in_the_way =
                    table.indexes.iter().filter(|index| !index.primary && index.column_names().contains(column));
                statements.extend(in_the_way.map(|index| format!("DROP INDEX IF EXISTS {}", quoted(&index.name))));
                statements.push(format!("ALTER TABLE {name} DROP COLUMN {}", quoted(column)));
            }
        }
    }
    statements
}

/// SQLite cannot change a column's type, so the table is made again from its own statement with the types swapped.
/// Highwater wrote that statement, so each column stands in it as its quoted name and its type.
fn rebuild(table: &Table, widened: &[&Column]) -> Vec<String> {
    let Some(start) = table.creation.find(MADE_HERE).filter(|_| !widened.is_empty()) else { return Vec::new() };
    let mut body = table.creation[start..].to_owned();
    let mut copy = |Declared { name, declaration, .. }: &Declared| {
        let Some(wider) = widened.iter().find(|column| column.name == *name) else {
            return (quoted(name), quoted(name));
        };
        let [old, new] = [declaration, &types::declaration(wider.ty)].map(|ty| format!("{} {ty}", quoted(name)));
        body = body.replacen(&old, &new, 1);
        (quoted(name), format!("{CONVERT}({}, '{}', '{}')", quoted(name), types::declared(declaration), wider.ty))
    };
    let (columns, values): (Vec<_>, Vec<_>) =
        table.columns.iter().filter(|column| !column.computed).map(&mut copy).unzip();
    let name = quoted(&table.name);
    let swap = [
        format!("CREATE TABLE {REBUILT} ({body}"),
        format!("INSERT INTO {REBUILT} ({}) SELECT {} FROM {name}", columns.join(", "), values.join(", ")),
        format!("DROP TABLE {name}"),
        // The old way of renaming does not trip over the views that miss the table at this moment.
        format!(
            "PRAGMA legacy_alter_table = ON; ALTER TABLE {REBUILT} RENAME TO {name}; PRAGMA legacy_alter_table = OFF"
        ),
    ];
    swap.into_iter().chain(table.attachments.iter().cloned()).collect()
}
