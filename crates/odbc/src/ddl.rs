//! Statements that create and change tables.

use highwater_core::catalog::Index;
use highwater_core::change::{Alteration, Build, Definition};
use highwater_core::data::{Column, Type};
use highwater_core::name::{self, TableName};
use highwater_sql::{Dialect, SEQUENCE};

use crate::dialect::OdbcDialect;
use crate::product::fill;
use crate::types;

/// The stage's rows are numbered as they are sent, since no way to have a database do it is common to all.
pub fn sequence(dialect: &OdbcDialect) -> Column {
    Column { nullable: false, ..types::column_for(dialect.product, SEQUENCE, Type::Int64) }
}

pub fn create_stage(dialect: &OdbcDialect, name: &str, columns: &[Column]) -> String {
    let lenient = columns.iter().map(|column| Column { nullable: true, ..column.clone() });
    let parts: Vec<_> = lenient.chain([sequence(dialect)]).map(|column| dialect.column_definition(&column)).collect();
    match dialect.product.setup.undoes_ddl {
        true => format!("CREATE TEMPORARY TABLE {name} ({})", parts.join(", ")),
        false => create(dialect, name, &format!("{}, PRIMARY KEY ({SEQUENCE})", parts.join(", "))),
    }
}

/// An index on the key of a stage that is still empty, if the key is short enough for one.
pub fn index_stage(dialect: &OdbcDialect, key: &[Column]) -> Option<String> {
    let index = Index::on(&Column::names(key));
    let fits = |column: &Column| column.ty != Type::Bytes && indexable(dialect, column, [&index]) == *column;
    (!key.is_empty() && key.iter().all(fits)).then(|| create_index(dialect, &dialect.stage, &index))
}

pub fn create(dialect: &OdbcDialect, table: &str, parts: &str) -> String {
    fill(dialect.product.sql.create_table, &[("table", table), ("parts", parts)])
}

pub fn create_table(dialect: &OdbcDialect, table: &TableName, definition: &Definition) -> String {
    let column = |column| dialect.column_definition(&indexable(dialect, column, &definition.indexes));
    let key = definition.indexes.iter().filter(|index| index.primary && dialect.product.sql.add_key.is_none());
    let key = key.map(|index| format!("PRIMARY KEY {}", plain_columns(dialect, index)));
    create(
        dialect,
        &dialect.table(table),
        &definition.columns.iter().map(column).chain(key).collect::<Vec<_>>().join(", "),
    )
}

/// Most databases index only short values, so text and bytes in an index get their share of the longest key.
fn indexable<'a>(dialect: &OdbcDialect, column: &Column, indexes: impl IntoIterator<Item = &'a Index>) -> Column {
    let (product, names) = (dialect.product, &dialect.product.types);
    let own = indexes.into_iter().filter(|index| index.column_names().contains(&column.name));
    let Some((longest, parts)) = names.longest_key.zip(own.map(|index| index.columns.len() as u32).max()) else {
        return column.clone();
    };
    let share = longest / parts;
    let form = match column.ty {
        Type::Text(length) if length.is_none_or(|length| length > share) => names.varchar,
        Type::Bytes => names.varbinary,
        _ => return column.clone(),
    };
    let declaration = fill(form, &[("n", &share.to_string())]);
    Column { nullable: column.nullable, ..types::column(product, &column.name, &declaration, column.ty) }
}

fn plain_columns(dialect: &OdbcDialect, index: &Index) -> String {
    dialect.index_columns(&Index::on(&index.column_names()))
}

pub fn create_indexes(dialect: &OdbcDialect, table: &TableName, definition: &Definition) -> Vec<String> {
    let create = |index: &Index| match (index.primary && definition.build == Build::Create, dialect.product.sql.add_key)
    {
        (true, form) => form
            .map(|form| fill(form, &[("table", &dialect.table(table)), ("columns", &plain_columns(dialect, index))])),
        (false, _) => Some(create_index(dialect, table, index)),
    };
    definition.indexes.iter().filter_map(create).collect()
}

fn create_index(dialect: &OdbcDialect, table: &TableName, index: &Index) -> String {
    let (table, columns) = (dialect.table(table), dialect.index_columns(index));
    let unique = if index.unique || index.primary { "UNIQUE " } else { "" };
    // In most databases a whole schema shares its index names.
    let name = dialect.quote(&format!("highwater_{}", name::fingerprint(&format!("{table}{unique}{columns}"))));
    let plain = plain_columns(dialect, index);
    let parts = [("unique", unique), ("name", &name), ("table", &table), ("columns", &columns), ("plain", &plain)];
    fill(dialect.product.sql.create_index, &parts)
}

pub fn alter_table(dialect: &OdbcDialect, definition: &Definition, alteration: &Alteration) -> Vec<String> {
    let sql = &dialect.product.sql;
    let existing = dialect.existing.as_ref().filter(|_| !definition.name.is_internal());
    let indexes = existing.iter().flat_map(|table| &table.indexes).chain(&definition.indexes);
    let (forms, column) = match alteration {
        Alteration::Add(column) => (sql.add_column, indexable(dialect, column, indexes)),
        Alteration::Drop(name) => (sql.drop_column, Column::new(name, Type::Unknown)),
        Alteration::Widen(column) => (sql.widen_column, indexable(dialect, column, indexes)),
    };
    // An indexed column may be as wide as it can get.
    let present = existing.and_then(|table| Column::find(&table.columns, &column.name));
    if matches!(alteration, Alteration::Widen(_)) && present.is_some_and(|present| present.ty == column.ty) {
        return Vec::new();
    }
    let (table, name) = (dialect.table(&definition.name), dialect.quote(&column.name));
    let (whole, ty) = (dialect.column_definition(&column), dialect.declaration(&column));
    let reorganize = dialect.literal(&highwater_core::data::Value::text(format!("REORG TABLE {table}")));
    let value = widened_value(&name, column.ty);
    let parts = [
        ("table", &*table),
        ("column", &name),
        ("definition", &whole),
        ("type", &ty),
        ("reorg", &reorganize),
        ("value", &value),
    ];
    forms.iter().map(|form| fill(form, &parts)).collect()
}

/// For SQLite, which compares a long decimal as text: old values have to be spelled as new ones will be.
fn widened_value(name: &str, wider: Type) -> String {
    let Type::Decimal(16.., scale @ 1..) = wider else { return name.to_owned() };
    let zeros = "0".repeat(scale as usize);
    format!(
        "CASE WHEN typeof({name}) = 'real' THEN printf('%.{scale}f', {name}) \
         WHEN instr({name}, '.') THEN substr({name} || '{zeros}', 1, instr({name}, '.') + {scale}) \
         ELSE {name} || '.{zeros}' END"
    )
}
