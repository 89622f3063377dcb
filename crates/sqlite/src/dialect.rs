//! How SQLite spells things.

use highwater_core::change::{Alteration, Definition};
use highwater_core::data::{Column, Limits, Type, Value, calendar};
use highwater_core::name::TableName;
use highwater_core::target::Storage;
use highwater_sql::lexer::Syntax;
use highwater_sql::{Dialect, SEQUENCE, STAGE, Side, column_list, hex, list, quoted, string};
use jiff::ZonedDateTime;
use rusqlite::types::ValueRef;

use crate::catalog::Table;
use crate::database::{AS_INSTANT, AS_NUMBER, AS_TIME};
use crate::{SYSTEM, ddl, types};

pub const SYNTAX: Syntax =
    Syntax { bracket_names: true, backslash_escapes: false, hash_comments: false, dollar_quotes: false };

#[derive(Clone, Default)]
pub struct SqliteDialect {
    /// Somebody else wrote the rows, so a time may be spelled in any way. Highwater's own sort as they are.
    pub foreign: bool,
    /// The target's table and its error table, as far as they exist.
    pub tables: Vec<Table>,
}

impl SqliteDialect {
    fn existing(&self, name: &TableName) -> Option<&Table> {
        self.tables.iter().find(|table| table.name == name.name)
    }

    /// Overrides a constraint's own `ON CONFLICT IGNORE` or `REPLACE`, which would lose rows silently.
    fn on_conflict(&self) -> &'static str {
        if self.tables.iter().any(Table::resolves_conflicts) { " OR ABORT" } else { "" }
    }

    fn time_collation(&self, ty: Type) -> Option<&'static str> {
        (self.foreign && ty.is_dated()).then_some(if matches!(ty, Type::Instant(_)) { AS_INSTANT } else { AS_TIME })
    }
}

impl Storage for SqliteDialect {
    fn system(&self) -> &'static str {
        SYSTEM
    }

    fn column_for(&self, incoming: &Column) -> Column {
        types::column_for(incoming)
    }

    fn limits(&self, column: &Column) -> Limits {
        column.native_in(SYSTEM).map_or_default(|native| native.limits.clone())
    }

    fn is_database(&self) -> bool {
        true
    }
}

impl Dialect for SqliteDialect {
    fn syntax(&self) -> Syntax {
        SYNTAX
    }

    fn literal(&self, value: &Value) -> String {
        let blob = |bytes: &[u8]| format!("x'{}'", hex(bytes));
        match types::encode(value, &mut String::new()) {
            ValueRef::Null => "NULL".to_owned(),
            ValueRef::Integer(int @ 0..) => int.to_string(),
            ValueRef::Integer(int) => format!("({int})"),
            ValueRef::Real(float) if float.is_infinite() => format!("({}e999)", float.signum()),
            ValueRef::Real(float) => format!("({float:e})"),
            ValueRef::Text(bytes) if bytes.contains(&0) => format!("CAST({} AS TEXT)", blob(bytes)),
            ValueRef::Text(bytes) => string(&String::from_utf8_lossy(bytes)),
            ValueRef::Blob(bytes) => blob(bytes),
        }
    }

    fn comparand(&self, value: &Value) -> String {
        let literal = self.literal(value);
        self.time_collation(value.ty()).map_or(literal.clone(), |collation| format!("({literal} COLLATE {collation})"))
    }

    fn moment(&self, time: &ZonedDateTime) -> String {
        self.comparand(&Value::Timestamp(calendar::from_civil(time.datetime())))
    }

    /// Numbers sort below all text, and in a text column this one turns into `-Inf`, which sorts below any date.
    fn extreme(&self, ty: Option<Type>, side: Side) -> String {
        match (ty, side) {
            (_, Side::AboveAll) => "'9999-12-31 23:59:59'",
            (Some(ty), _) if ty.is_dated() => "'0000-01-01 00:00:00'",
            (Some(ty), _) if ty.is_text() => "''",
            _ => "(-1e999)",
        }
        .to_owned()
    }

    fn declaration(&self, column: &Column) -> String {
        column.native_in(SYSTEM).map_or_else(|| types::declaration(column.ty), |native| native.base.clone())
    }

    /// A value keeps its own type, and a cast would go by the name's affinity.
    fn cast(&self, expression: &str, _to: &Column) -> String {
        expression.to_owned()
    }

    fn exact(&self, expression: &str, column: &Column) -> String {
        let collation = self.time_collation(column.ty).or(column.is_loose().then_some("BINARY"));
        collation.map_or(expression.to_owned(), |collation| format!("{expression} COLLATE {collation}"))
    }

    fn ordered(&self, expression: &str, column: &Column) -> String {
        match self.time_collation(column.ty) {
            Some(collation) => format!("{expression} COLLATE {collation}"),
            None if types::is_long_number(column.ty) => format!("CAST({expression} AS TEXT) COLLATE {AS_NUMBER}"),
            None => expression.to_owned(),
        }
    }

    fn above(&self, expression: &str, column: &Column, operator: &str, value: &Value) -> String {
        let bound = format!("{operator} {}", self.literal(value));
        let day = value.as_bound(Type::Date, &jiff::tz::TimeZone::UTC).filter(|_| self.foreign);
        match day {
            // A text column may hold times too. The first test can use an index, and allows for any offset. The last
            // finds values that are no times, which the column's type then has to make room for.
            Some(Value::Date(day)) if day > i32::MIN => {
                let collation = self.time_collation(column.ty).unwrap_or(AS_TIME);
                let (eve, by_bytes) = (
                    self.literal(&Value::Date(day - 1)),
                    if column.ty.is_text() { format!(" OR {expression} {bound}") } else { String::new() },
                );
                format!(
                    "({expression} >= {eve} AND ({expression} COLLATE {collation} {bound}{by_bytes}) OR {expression} < '0.')"
                )
            }
            _ if column.is_loose() => format!("({expression} {bound} OR {expression} COLLATE BINARY {bound})"),
            _ => format!("{} {bound}", self.ordered(expression, column)),
        }
    }

    fn same(&self, a: &str, b: &str, _joins: bool) -> String {
        format!("{a} IS {b}")
    }

    fn key_equals(&self, a: &str, b: &str, column: &Column) -> String {
        let exact = format!("{} = {b}", self.exact(a, column));
        if column.is_loose() && !column.ty.is_dated() { format!("{a} = {b} AND {exact}") } else { exact }
    }

    /// Only a subquery lets the list use an index.
    fn row_list(&self, rows: &[Vec<String>], _columns: &[Column]) -> String {
        format!("(SELECT * FROM (VALUES ({})))", rows.iter().map(|row| row.join(", ")).collect::<Vec<_>>().join("), ("))
    }

    fn compares_rows(&self) -> bool {
        true
    }

    fn has_loose_keys(&self) -> bool {
        true
    }

    fn greatest(&self, expressions: &[String]) -> String {
        format!("max({})", expressions.join(", "))
    }

    fn insert(&self, table: &str, columns: &str, select: &str) -> String {
        format!("INSERT{} INTO {table} ({columns}) {select}", self.on_conflict())
    }

    fn update(&self, table: &str, assignments: &[(String, String)], from: &str, condition: &str) -> String {
        let assignments = list(assignments.iter().map(|(column, value)| format!("{column} = {value}")));
        format!("UPDATE{} {table} AS t SET {assignments} FROM {from} WHERE {condition}", self.on_conflict())
    }

    fn delete(&self, table: &TableName, from: &str, condition: &str) -> String {
        let (address, table) = (self.row_address(table), self.table(table));
        let found: Vec<_> = address.iter().map(|column| format!("t.{column}")).collect();
        format!(
            "DELETE FROM {table} WHERE ({}) IN (SELECT {} FROM {from} JOIN {table} AS t ON {condition})",
            address.join(", "),
            found.join(", ")
        )
    }

    fn row_address(&self, table: &TableName) -> Vec<String> {
        match self.existing(table).filter(|table| table.mentions(&["without"]) && table.mentions(&["rowid"])) {
            Some(table) => table.primary_key().iter().map(|name| quoted(name)).collect(),
            None => vec!["_rowid_".to_owned()],
        }
    }

    fn placeholder(&self, column: &Column, table: &str, number: &str) -> String {
        let name = quoted(&column.name);
        match column.ty.is_number() {
            true => format!("max((SELECT max({name}) FROM {table}), (SELECT max({name}) FROM {STAGE})) + {number}"),
            false => format!("char(1) || {number}"),
        }
    }

    fn create_stage(&self, name: &str, columns: &[Column]) -> Vec<String> {
        let columns: Vec<_> =
            columns.iter().map(|column| format!("{} {}", quoted(&column.name), self.declaration(column))).collect();
        vec![format!("CREATE TEMPORARY TABLE {name} ({}, {SEQUENCE} INTEGER PRIMARY KEY)", columns.join(", "))]
    }

    fn finish_stage(&self, name: &str, _key: &[Column], lookups: &[Vec<Column>], _rows: u64) -> Vec<String> {
        let index = |(number, columns): (usize, &Vec<Column>)| {
            format!("CREATE INDEX temp.{name}_{number} ON {name} ({})", column_list(self, columns))
        };
        // Without statistics, the planner may walk the table and look its rows up in the stage.
        let analyze = format!("PRAGMA analysis_limit = 100; ANALYZE temp.{name}");
        lookups.iter().enumerate().map(index).chain([analyze]).collect()
    }

    /// With a write-ahead log, readers go on seeing the table that was dropped.
    fn stand_in(&self, _table: &TableName) -> Option<TableName> {
        None
    }

    fn create_table(&self, table: &TableName, definition: &Definition) -> Vec<String> {
        vec![ddl::create_table(self, table, definition)]
    }

    fn alter_table(&self, definition: &Definition, alterations: &[Alteration]) -> Vec<String> {
        self.existing(&definition.name).map_or_default(|table| ddl::alter_table(self, table, alterations))
    }

    fn finish_table(&self, _table: &TableName, definition: &Definition) -> Vec<String> {
        ddl::create_indexes(self, definition)
    }

    /// AUTOINCREMENT keeps up by itself.
    fn advance_sequence(&self, _table: &TableName, _column: &str) -> Vec<String> {
        Vec::new()
    }
}
