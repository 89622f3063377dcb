//! How MySQL and MariaDB spell things.

use highwater_core::change::{Alteration, Build, Definition};
use highwater_core::data::{Column, Limits, Type, Value, calendar};
use highwater_core::name::TableName;
use highwater_core::target::{Storage, TargetTable};
use highwater_sql::lexer::Syntax;
use highwater_sql::{Counted, Dialect, STAGE, Side, list};
use jiff::ZonedDateTime;

use crate::client::Server;
use crate::{SYSTEM, ddl, encode, stage, types};

const ZERO_DATE: &str = "'0000-00-00'";

#[derive(Clone, Default)]
pub struct MysqlDialect {
    pub server: Server,
    /// How far the session's clock is ahead of UTC, in microseconds. It is fixed, so no hour comes twice.
    pub offset: i64,
    /// In a target: the table as it was found, and the identity that a new one gets.
    pub table: Option<TargetTable>,
    pub new_identity: String,
    /// In a source: zero dates arrive as NULL, and so are always read.
    pub is_source: bool,
}

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// How far the values that a session sees in a column are ahead of UTC.
pub fn offset_in(column: &Column, session: i64) -> i64 {
    if types::is_in_utc(column) { 0 } else { session }
}

pub fn set_offset(seconds: i64) -> String {
    let (sign, minutes) = (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
    format!("SET time_zone = '{sign}{:02}:{:02}'", minutes / 60, minutes % 60)
}

fn bytes_of(text: &str) -> String {
    format!("CAST(CONVERT({text} USING utf8mb4) AS BINARY)")
}

impl MysqlDialect {
    /// Foreign keys are checked row by row, so a child could not come ahead of its parent. The stage's checks have
    /// judged those that the table has to itself.
    fn in_any_order(&self, statement: String) -> String {
        match self.table.iter().flat_map(|table| &table.foreign_keys).any(|key| key.child == key.parent) {
            true => format!("SET foreign_key_checks = 0; {statement}; SET foreign_key_checks = DEFAULT"),
            false => statement,
        }
    }

    fn shifted(&self, expression: &str, sign: char, column: &Column) -> String {
        match types::is_in_utc(column) && self.offset != 0 {
            true => format!("({expression} {sign} INTERVAL {} MICROSECOND)", self.offset),
            false => expression.to_owned(),
        }
    }
}

impl Storage for MysqlDialect {
    fn system(&self) -> &'static str {
        SYSTEM
    }

    fn column_for(&self, incoming: &Column) -> Column {
        types::column_for(incoming, self.server.is_mariadb)
    }

    fn limits(&self, column: &Column) -> Limits {
        let own = column.native_in(SYSTEM).cloned().or_else(|| self.column_for(column).native);
        own.map_or_default(|native| native.limits)
    }

    fn is_database(&self) -> bool {
        true
    }
}

impl Dialect for MysqlDialect {
    fn syntax(&self) -> Syntax {
        Syntax { backslash_escapes: self.server.backslash_escapes, hash_comments: true, ..Syntax::default() }
    }

    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    fn literal(&self, value: &Value) -> String {
        encode::literal(value, self.offset)
    }

    /// A `datetime` column has the time on the clock then, and a `timestamp` column that at the session's offset.
    /// They differ once the clocks have changed, and the earlier misses no row of either.
    fn moment(&self, time: &ZonedDateTime) -> String {
        let clock = calendar::from_civil(time.datetime());
        let in_session = if self.is_source { time.timestamp().as_microsecond() + self.offset } else { clock };
        self.literal(&Value::Timestamp(clock.min(in_session)))
    }

    fn extreme(&self, ty: Option<Type>, side: Side) -> String {
        match ty {
            None => "NULL",
            Some(_) if side == Side::AboveAll => "'9999-12-31 23:59:59.999999'",
            Some(ty) if ty.is_dated() => ZERO_DATE,
            Some(Type::Int16) => "(-32768)",
            Some(Type::Int32) => "(-2147483648)",
            Some(Type::Int64) => "(-9223372036854775807)",
            Some(Type::Decimal(precision, scale)) => {
                return self.literal(&Value::Decimal(1 - 10_i128.pow(precision.into()), scale));
            }
            Some(ty) if ty.is_number() => "(-1e300)",
            Some(Type::Time(_)) => "'-838:59:59'",
            Some(Type::Uuid) => return self.literal(&Value::Uuid([0; 16])),
            Some(_) => "''",
        }
        .to_owned()
    }

    fn declaration(&self, column: &Column) -> String {
        let own = column.native_in(SYSTEM).cloned().or_else(|| self.column_for(column).native);
        own.map_or_default(|native| native.declaration)
    }

    fn cast(&self, expression: &str, to: &Column) -> String {
        // Arithmetic on the zero date gives NULL, which no row is above.
        let expression = if expression == ZERO_DATE { "'0100-01-01'" } else { expression };
        let ty = match to.ty {
            Type::Bool | Type::Int16 | Type::Int32 | Type::Int64 => "SIGNED".to_owned(),
            Type::Float32 | Type::Float64 => "DOUBLE".to_owned(),
            Type::Bytes => "BINARY".to_owned(),
            Type::Unknown => return expression.to_owned(),
            Type::Text(_) | Type::Char(_) | Type::Json | Type::Uuid => return format!("CONCAT({expression})"),
            ty => self.declaration(&Column::new("", ty)),
        };
        let cast = format!("CAST({expression} AS {ty})");
        if expression.starts_with('\'') && !to.name.is_empty() { self.shifted(&cast, '-', to) } else { cast }
    }

    fn projection(&self, expression: &str, column: &Column) -> String {
        // Bits come as bytes or as digits, depending on the query's plan.
        if types::kind(column) == "bit" { format!("{expression} + 0") } else { expression.to_owned() }
    }

    fn exact(&self, expression: &str, column: &Column) -> String {
        if column.is_loose() { bytes_of(expression) } else { expression.to_owned() }
    }

    /// Sorting looks only at the first `max_sort_length` bytes.
    fn grouped(&self, expression: &str, column: &Column) -> String {
        match column.ty {
            Type::Text(None | Some(128..)) | Type::Json | Type::Bytes => format!("UNHEX(SHA2({expression}, 256))"),
            _ => self.exact(expression, column),
        }
    }

    fn ordered(&self, expression: &str, column: &Column) -> String {
        self.shifted(expression, '+', column)
    }

    fn above(&self, expression: &str, column: &Column, operator: &str, value: &Value) -> String {
        let bound = format!("{operator} {}", encode::literal(value, offset_in(column, self.offset)));
        match column.ty {
            _ if column.is_loose() => format!("({expression} {bound} OR {} {bound})", bytes_of(expression)),
            ty if ty.is_dated() && self.is_source => format!("({expression} {bound} OR {expression} = {ZERO_DATE})"),
            _ => format!("{expression} {bound}"),
        }
    }

    fn same(&self, a: &str, b: &str, _joins: bool) -> String {
        format!("{a} <=> {b}")
    }

    fn insert(&self, table: &str, columns: &str, select: &str) -> String {
        self.in_any_order(format!("INSERT INTO {table} ({columns}) {select}"))
    }

    fn update(&self, table: &str, assignments: &[(String, String)], from: &str, condition: &str) -> String {
        let assignments = list(assignments.iter().map(|(column, value)| format!("t.{column} = {value}")));
        format!("UPDATE {from} JOIN {table} AS t SET {assignments} WHERE {condition}")
    }

    fn delete(&self, table: &TableName, from: &str, condition: &str) -> String {
        self.in_any_order(format!("DELETE t FROM {from} JOIN {} AS t WHERE {condition}", self.table(table)))
    }

    /// Rows have no address of their own. A primary key serves as one.
    fn row_address(&self, _table: &TableName) -> Vec<String> {
        let primary = self.table.iter().flat_map(|table| &table.indexes).filter(|index| index.primary);
        primary.flat_map(|index| &index.columns).map(|column| quote(&column.name)).collect()
    }

    fn delete_copies(
        &self,
        table: &TableName,
        definition: &Definition,
        columns: &[Column],
        condition: &str,
    ) -> Option<Vec<(Counted, String)>> {
        self.row_address(table)
            .is_empty()
            .then(|| stage::delete_copies(self, table, &definition.columns, columns, condition))
    }

    fn placeholder(&self, column: &Column, table: &str, number: &str) -> String {
        let highest = |table: &str| {
            format!("(SELECT top FROM (SELECT MAX({}) AS top FROM {table}) AS highest)", quote(&column.name))
        };
        let highest = format!("GREATEST({}, {})", highest(table), highest(STAGE));
        match column.ty {
            ty if ty.is_number() => format!("{highest} + {number}"),
            Type::Date => format!("{highest} + INTERVAL {number} DAY"),
            ty if ty.is_dated() => format!("{highest} + INTERVAL {number} SECOND"),
            Type::Uuid => "UUID()".to_owned(),
            _ => format!("CONCAT('~', CONV({number}, 10, 36))"),
        }
    }

    fn commits_definitions(&self) -> bool {
        true
    }

    fn create_stage(&self, name: &str, columns: &[Column]) -> Vec<String> {
        vec![ddl::create_stage(self, name, columns)]
    }

    fn finish_stage(&self, name: &str, key: &[Column], lookups: &[Vec<Column>], _rows: u64) -> Vec<String> {
        ddl::index_stage(self, name, key, lookups).into_iter().collect()
    }

    fn stand_in(&self, _table: &TableName) -> Option<TableName> {
        None
    }

    fn create_table(&self, table: &TableName, definition: &Definition) -> Vec<String> {
        vec![ddl::create_table(self, table, definition)]
    }

    fn alter_table(&self, definition: &Definition, alterations: &[Alteration]) -> Vec<String> {
        ddl::alter_table(self, definition, alterations).into_iter().collect()
    }

    /// A new table is created with its indexes.
    fn finish_table(&self, _table: &TableName, definition: &Definition) -> Vec<String> {
        let is_old = matches!(definition.build, Build::Alter(_));
        (is_old && !definition.indexes.is_empty()).then(|| ddl::add_indexes(self, definition)).into_iter().collect()
    }

    /// `AUTO_INCREMENT` moves past every value that is inserted.
    fn advance_sequence(&self, _table: &TableName, _column: &str) -> Vec<String> {
        Vec::new()
    }
}
