//! How PostgreSQL spells things.

use highwater_core::change::{Alteration, Definition};
use highwater_core::data::{Column, Limits, Type, Value, calendar};
use highwater_core::name::TableName;
use highwater_core::target::Storage;
use highwater_sql::lexer::Syntax;
use highwater_sql::{Dialect, STAGE, Side, list};
use jiff::ZonedDateTime;

use crate::{SYSTEM, ddl, encode, types};

#[derive(Clone, Copy)]
pub struct PostgresDialect;

/// A string literal that means the same whatever `standard_conforming_strings` is.
pub fn string(text: &str) -> String {
    let literal = highwater_sql::string(text);
    if text.contains('\\') { format!("E{}", literal.replace('\\', "\\\\")) } else { literal }
}

impl Storage for PostgresDialect {
    fn system(&self) -> &'static str {
        SYSTEM
    }

    fn column_for(&self, incoming: &Column) -> Column {
        types::column_for(incoming)
    }

    fn limits(&self, column: &Column) -> Limits {
        let native = column.native_in(SYSTEM).map(|native| native.limits.clone());
        Limits { no_nul: column.ty.is_text(), ..native.unwrap_or_default() }
    }

    fn is_database(&self) -> bool {
        true
    }
}

impl Dialect for PostgresDialect {
    fn syntax(&self) -> Syntax {
        Syntax { dollar_quotes: true, ..Syntax::default() }
    }

    fn literal(&self, value: &Value) -> String {
        let mut text = String::new();
        encode::spell(value, &mut text);
        match value {
            // No row can hold such a text, and no statement either.
            Value::Text(_) if text.contains('\0') => "NULL".to_owned(),
            Value::Null | Value::Bool(_) | Value::Int(0..) => text,
            Value::Int(_) | Value::Decimal(..) | Value::Numeric(_) if value.is_finite() => format!("({text})"),
            _ => string(&text),
        }
    }

    /// A `timestamp` column ignores the offset, and a `timestamptz` column heeds it.
    fn moment(&self, time: &ZonedDateTime) -> String {
        format!("'{}{}'", Value::Timestamp(calendar::from_civil(time.datetime())), time.offset())
    }

    fn extreme(&self, ty: Option<Type>, side: Side) -> String {
        match ty {
            None => "NULL".to_owned(),
            Some(_) if side == Side::AboveAll => "'infinity'".to_owned(),
            // One step short of the end, which SQL cannot write as a literal of the type.
            Some(Type::Int16) => self.literal(&Value::Int((-i16::MAX).into())),
            Some(Type::Int32) => self.literal(&Value::Int((-i32::MAX).into())),
            Some(Type::Int64) => self.literal(&Value::Int(-i64::MAX)),
            Some(Type::Decimal(precision, scale)) => {
                self.literal(&Value::Decimal(1 - 10_i128.pow(precision.into()), scale))
            }
            Some(Type::Numeric) => "(-1e300)".to_owned(),
            Some(Type::Uuid) => self.literal(&Value::Uuid([0; 16])),
            Some(ty) if ty.is_text() => "''".to_owned(),
            Some(_) => "'-infinity'".to_owned(),
        }
    }

    fn declaration(&self, column: &Column) -> String {
        types::declaration(column)
    }

    fn projection(&self, expression: &str, column: &Column) -> String {
        if let Some(computed) = column.native_in(SYSTEM).and_then(|native| native.expression.clone()) {
            return computed;
        }
        match column.native_in(SYSTEM).filter(|native| native.opaque) {
            // The cast would add a mask that the type's own output leaves out.
            Some(native) if native.base == "inet" => format!("abbrev({expression})"),
            Some(_) => format!("{expression}::text"),
            None => expression.to_owned(),
        }
    }

    fn exact(&self, expression: &str, column: &Column) -> String {
        match column.native_in(SYSTEM) {
            Some(native) if native.opaque || native.loose => format!("{expression}::text COLLATE \"C\""),
            Some(native) if native.base != native.declaration => format!("{expression}::{}", native.base),
            _ => expression.to_owned(),
        }
    }

    fn above(&self, expression: &str, column: &Column, operator: &str, value: &Value) -> String {
        let bound = format!("{operator} {}", self.literal(value));
        match column.ty.is_text() && !column.is_opaque() {
            true => format!("({expression} {bound} OR {expression} COLLATE \"C\" {bound})"),
            false => format!("{expression} {bound}"),
        }
    }

    /// Arrays hold NULLs to be equal, and unlike `IS NOT DISTINCT FROM` they can be hashed.
    fn same(&self, a: &str, b: &str, joins: bool) -> String {
        if joins { format!("ARRAY[{a}] = ARRAY[{b}]") } else { format!("{a} IS NOT DISTINCT FROM {b}") }
    }

    /// The first row gives the others their types.
    fn row_list(&self, rows: &[Vec<String>], columns: &[Column]) -> String {
        let cast =
            |(literal, column): (&String, &Column)| format!("CAST({literal} AS {})", ddl::base_declaration(column));
        let first = rows.iter().take(1).map(|row| row.iter().zip(columns).map(cast).collect::<Vec<_>>().join(", "));
        let rows: Vec<_> = first.chain(rows.iter().skip(1).map(|row| row.join(", "))).collect();
        format!("(VALUES ({}))", rows.join("), ("))
    }

    fn compares_rows(&self) -> bool {
        true
    }

    fn insert(&self, table: &str, columns: &str, select: &str) -> String {
        format!("INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE {select}")
    }

    fn delete(&self, table: &TableName, from: &str, condition: &str) -> String {
        format!("DELETE FROM {} AS t USING {from} WHERE {condition}", self.table(table))
    }

    fn row_address(&self, _table: &TableName) -> Vec<String> {
        vec!["tableoid".to_owned(), "ctid".to_owned()]
    }

    fn placeholder(&self, column: &Column, table: &str, number: &str) -> String {
        let name = self.quote(&column.name);
        let highest = format!("GREATEST((SELECT max({name}) FROM {table}), (SELECT max({name}) FROM {STAGE}))");
        match column.ty {
            ty if ty.is_number() => format!("{highest} + {number}"),
            ty if ty.is_dated() => format!("{highest} + {number} * interval '1 day'"),
            Type::Uuid => "md5(random()::text)::uuid".to_owned(),
            _ => self.cast(&format!("chr(1) || to_hex({number})"), column),
        }
    }

    fn create_stage(&self, name: &str, columns: &[Column]) -> Vec<String> {
        ddl::create_stage(name, columns)
    }

    /// The stage has no statistics until it is analyzed, for which a small sample does. A few rows are joined well
    /// without them.
    fn finish_stage(&self, name: &str, key: &[Column], _lookups: &[Vec<Column>], rows: u64) -> Vec<String> {
        const FEW: u64 = 100;
        let columns = key.iter().map(|column| self.quote(&column.name)).chain(ddl::JUDGED_BY.map(str::to_owned));
        let analyze = format!(
            "SET LOCAL default_statistics_target = 5; ANALYZE {name} ({}); SET LOCAL default_statistics_target TO DEFAULT",
            list(columns)
        );
        (rows > FEW).then_some(analyze).into_iter().collect()
    }

    fn stand_in(&self, table: &TableName) -> Option<TableName> {
        Some(ddl::stand_in(table))
    }

    fn create_table(&self, table: &TableName, definition: &Definition) -> Vec<String> {
        ddl::create_table(table, definition)
    }

    fn alter_table(&self, definition: &Definition, alterations: &[Alteration]) -> Vec<String> {
        ddl::alter_table(&definition.name, alterations)
    }

    fn finish_table(&self, table: &TableName, definition: &Definition) -> Vec<String> {
        ddl::finish_table(table, definition)
    }

    fn advance_sequence(&self, table: &TableName, column: &str) -> Vec<String> {
        let sequence = format!("pg_get_serial_sequence({}, {})::regclass", string(&self.table(table)), string(column));
        let (table, column) = (self.table(table), self.quote(column));
        let drawn = format!(
            "COALESCE(pg_sequence_last_value({sequence}), (SELECT seqstart - 1 FROM pg_sequence WHERE seqrelid = {sequence}))"
        );
        vec![format!("SELECT setval({sequence}, max({column})) FROM {table} HAVING max({column}) > {drawn}")]
    }
}
