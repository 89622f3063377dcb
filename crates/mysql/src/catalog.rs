//! What `information_schema` says of tables. It shows a user only the columns that are granted.

use highwater_core::Result;
use highwater_core::catalog::{CheckConstraint, ForeignKey, Index, IndexColumn, Special};
use highwater_core::data::Column;
use highwater_core::name::{self, TableName};
use highwater_core::target::TargetTable;
use highwater_sql::lexer::{self, Syntax};
use highwater_sql::list;

use crate::client::{Client, Row};
use crate::dialect::quote;
use crate::encode::string;
use crate::{SYSTEM, types};

pub struct Entry {
    pub name: TableName,
    /// Empty for a view.
    pub engine: String,
    pub estimated_rows: Option<u64>,
    pub comment: String,
}

fn about(table: &TableName, schema_column: &str) -> String {
    let schema = string(table.schema.as_deref().unwrap_or_default());
    format!("{schema_column} = {schema} AND TABLE_NAME = {}", string(&table.name))
}

/// The names in a database, and whether each is that of a table.
pub fn names(client: &mut Client, database: &str) -> Result<Vec<(String, bool)>> {
    let query = "SELECT TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA";
    let rows = client.run(&format!("{query} = {} ORDER BY 1", string(database)))?.rows;
    Ok(rows
        .iter()
        .map(|row| (row.text(0).to_owned(), matches!(row.text(1), "BASE TABLE" | "SYSTEM VERSIONED")))
        .collect())
}

pub fn entry_query(table: &TableName, columns: &str) -> String {
    format!("SELECT {columns} FROM information_schema.TABLES WHERE {}", about(table, "TABLE_SCHEMA"))
}

pub fn entry(client: &mut Client, table: &TableName) -> Result<Option<Entry>> {
    let query = entry_query(table, "TABLE_SCHEMA, TABLE_NAME, ENGINE, TABLE_ROWS, TABLE_COMMENT");
    Ok(client.run(&query)?.rows.first().map(|row| Entry {
        name: TableName { schema: Some(row.text(0).to_owned()), name: row.text(1).to_owned() },
        engine: row.text(2).to_owned(),
        estimated_rows: row.number(3),
        comment: row.text(4).to_owned(),
    }))
}

/// The table with this name, or else the only one that differs in letter case alone.
pub fn find(client: &mut Client, table: &TableName) -> Result<Option<Entry>> {
    if let Some(exact) = entry(client, table)? {
        return Ok(Some(exact));
    }
    let names = names(client, table.schema.as_deref().unwrap_or_default())?;
    name::find(&names, &table.name, |(name, _)| name).map_or(Ok(None), |(name, _)| entry(client, &table.sibling(name)))
}

/// The table's columns and indexes, without its constraints.
pub fn table(client: &mut Client, table: &TableName) -> Result<TargetTable> {
    let [columns, indexes] = table_queries(table);
    let [columns, indexes] = client.ask_each([&columns, &indexes])?;
    Ok(table_from(&columns, &indexes))
}

pub fn table_with_constraints(client: &mut Client, table: &TableName) -> Result<TargetTable> {
    let ([columns, indexes], is_mariadb) = (table_queries(table), client.server.is_mariadb);
    let (checks, keys) =
        (checks_query(table, is_mariadb), keys_query(&in_database(table.schema.as_deref().unwrap_or_default())));
    let [columns, indexes, checks, keys] = client.ask_each([&columns, &indexes, &checks, &keys])?;
    let mut described = table_from(&columns, &indexes);
    described.checks = checks.iter().map(|row| check(row, &described.columns, is_mariadb)).collect();
    described.foreign_keys = keys_from(&keys).filter(|key| key.child == *table || key.parent == *table).collect();
    // Such a table is written with the server's checks off, which is worth a search of every database for children.
    if described.foreign_keys.iter().any(|key| key.child == key.parent) {
        let (schema, name) = (string(table.schema.as_deref().unwrap_or_default()), string(&table.name));
        let elsewhere = format!(
            "TABLE_SCHEMA <> {schema} AND REFERENCED_TABLE_SCHEMA = {schema} AND REFERENCED_TABLE_NAME = {name}"
        );
        described.foreign_keys.extend(keys_from(&client.run(&keys_query(&elsewhere))?.rows));
    }
    Ok(described)
}

fn table_queries(table: &TableName) -> [String; 2] {
    let condition = about(table, "TABLE_SCHEMA");
    let columns = format!(
        "SELECT COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, COLUMN_COMMENT, IS_NULLABLE, EXTRA, GENERATION_EXPRESSION \
         FROM information_schema.COLUMNS WHERE {condition} ORDER BY ORDINAL_POSITION"
    );
    let indexes = format!(
        "SELECT INDEX_NAME, COLUMN_NAME, NON_UNIQUE, COLLATION, SUB_PART, INDEX_TYPE \
         FROM information_schema.STATISTICS WHERE {condition} ORDER BY INDEX_NAME, SEQ_IN_INDEX"
    );
    [columns, indexes]
}

fn table_from(columns: &[Row], parts: &[Row]) -> TargetTable {
    let mut described = TargetTable::default();
    for row in columns {
        let column = types::describe(row.text(0), row.text(1), row.text(2), row.text(3));
        described.sequenced.extend(row.text(5).contains("auto_increment").then(|| column.name.clone()));
        described.computed.extend((!row.text(6).is_empty()).then(|| column.name.clone()));
        described.columns.push(Column { nullable: row.text(4) == "YES", ..column });
    }
    // A part with no column is an expression.
    let is_known = |part: &Row| Column::find(&described.columns, part.text(1)).is_some();
    let indexes = parts.chunk_by(|a, b| a.text(0) == b.text(0)).filter(|parts| parts.iter().all(is_known));
    described.indexes = indexes.map(index).collect();
    described
}

fn index(parts: &[Row]) -> Index {
    let (name, unique, method) = (parts[0].text(0), parts[0].text(2) == "0", parts[0].text(5));
    let spelled = |part: &Row| {
        let prefix = part.number::<u32>(4).filter(|_| unique).map(|length| format!("({length})"));
        quote(part.text(1)) + &prefix.unwrap_or_default()
    };
    let kind = match method {
        "FULLTEXT" | "SPATIAL" => Some(method),
        _ => (unique && parts.iter().any(|part| !part.text(4).is_empty())).then_some("UNIQUE"),
    };
    let definition = kind.map(|kind| format!("{kind} KEY ({})", list(parts.iter().map(spelled))));
    let column = |part: &Row| IndexColumn { name: part.text(1).to_owned(), descending: part.text(3) == "D" };
    Index {
        name: name.to_owned(),
        columns: parts.iter().map(column).collect(),
        unique,
        primary: name == "PRIMARY",
        clustered: name == "PRIMARY",
        special: definition.map(|definition| Special { system: SYSTEM.to_owned(), definition }),
    }
}

/// The foreign keys of one database's tables.
pub fn foreign_keys(client: &mut Client, database: &str) -> Result<Vec<ForeignKey>> {
    Ok(keys_from(&client.run(&keys_query(&in_database(database)))?.rows).collect())
}

fn in_database(database: &str) -> String {
    format!("TABLE_SCHEMA = {}", string(database))
}

fn keys_query(condition: &str) -> String {
    format!(
        "SELECT CONSTRAINT_NAME, TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, \
         REFERENCED_COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE \
         WHERE {condition} AND REFERENCED_TABLE_NAME IS NOT NULL ORDER BY 2, 3, 1, ORDINAL_POSITION"
    )
}

fn keys_from(rows: &[Row]) -> impl Iterator<Item = ForeignKey> {
    let key = |parts: &[Row]| {
        let text = |at: usize| parts[0].text(at).to_owned();
        let columns = |at: usize| parts.iter().map(|part| part.text(at).to_owned()).collect();
        let table = |at: usize| TableName { schema: Some(text(at)), name: text(at + 1) };
        ForeignKey { name: text(0), child: table(1), columns: columns(3), parent: table(4), parent_columns: columns(6) }
    };
    rows.chunk_by(|a, b| (0..3).all(|at| a.text(at) == b.text(at))).map(key)
}

fn checks_query(table: &TableName, is_mariadb: bool) -> String {
    let from = match is_mariadb {
        true => format!("WHERE {}", about(table, "CONSTRAINT_SCHEMA")),
        false => format!(
            "JOIN information_schema.TABLE_CONSTRAINTS USING (CONSTRAINT_SCHEMA, CONSTRAINT_NAME) \
             WHERE {} AND CONSTRAINT_TYPE = 'CHECK' AND ENFORCED = 'YES'",
            about(table, "TABLE_SCHEMA")
        ),
    };
    format!("SELECT CONSTRAINT_NAME, CHECK_CLAUSE FROM information_schema.CHECK_CONSTRAINTS {from}")
}

fn check(row: &Row, columns: &[Column], is_mariadb: bool) -> CheckConstraint {
    // MySQL escapes the clause's quotes and backslashes once more.
    let unescaped = || row.text(1).split("\\\\").map(|part| part.replace("\\'", "'")).collect::<Vec<_>>().join("\\");
    let condition = if is_mariadb { row.text(1).to_owned() } else { unescaped() };
    let tokens = lexer::tokens(&condition, Syntax { backslash_escapes: true, ..Syntax::default() });
    let named = tokens.iter().filter_map(|token| Some(Column::find(columns, &token.name()?)?.name.clone()));
    CheckConstraint { name: row.text(0).to_owned(), columns: named.collect(), condition: condition.clone() }
}
