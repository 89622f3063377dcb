//! SQL in one product's words, with names quoted as its driver says.

use highwater_core::change::{Alteration, Definition};
use highwater_core::data::{Column, Limits, Type, Value, calendar};
use highwater_core::name::TableName;
use highwater_core::target::{Storage, TargetTable};
use highwater_sql::lexer::Syntax;
use highwater_sql::{Dialect, STAGE, Side, hex, string};
use jiff::ZonedDateTime;

use crate::code_page::CodePages;
use crate::product::{Product, fill};
use crate::{ddl, limits, types};

#[derive(Clone)]
pub struct OdbcDialect {
    pub product: &'static Product,
    quote: Option<char>,
    /// What [`STAGE`] stands for.
    pub stage: TableName,
    /// The target's table, if it exists.
    pub existing: Option<TargetTable>,
    pub code_pages: CodePages,
}

impl OdbcDialect {
    pub fn new(product: &'static Product, quote: Option<char>) -> Self {
        Self { product, quote, stage: TableName::bare(STAGE), existing: None, code_pages: CodePages::default() }
    }

    fn text(&self, text: &str) -> String {
        match self.product.sql.hex_text {
            // No row can hold such a text, and no statement either.
            None if text.contains('\0') => "NULL".to_owned(),
            // MariaDB's driver misjudges the length of a statement that has some letters, such as `Ø`.
            Some(form) if text.contains(['\0', '\\']) || !text.is_ascii() => applied(form, &hex(text.as_bytes())),
            _ => format!("{}{}", self.product.sql.text_prefix, string(text)),
        }
    }
}

fn applied(form: &str, expression: &str) -> String {
    fill(form, &[("x", expression)])
}

impl Storage for OdbcDialect {
    fn system(&self) -> &'static str {
        self.product.name
    }

    fn column_for(&self, incoming: &Column) -> Column {
        types::column_for(self.product, &incoming.name, incoming.ty)
    }

    fn limits(&self, column: &Column) -> Limits {
        limits::of(self, column)
    }

    fn is_database(&self) -> bool {
        true
    }
}

impl Dialect for OdbcDialect {
    fn syntax(&self) -> Syntax {
        self.product.sql.syntax
    }

    fn quote(&self, name: &str) -> String {
        self.quote
            .map_or(name.to_owned(), |mark| format!("{mark}{}{mark}", name.replace(mark, &format!("{mark}{mark}"))))
    }

    fn literal(&self, value: &Value) -> String {
        let (sql, text) = (&self.product.sql, value.to_string());
        match value {
            Value::Null | Value::Int(0..) => text,
            Value::Bool(value) => sql.booleans[usize::from(*value)].to_owned(),
            _ if !value.is_finite() => string(&text),
            Value::Float(float) => format!("({float:e})"),
            Value::Int(_) | Value::Decimal(..) | Value::Numeric(_) => format!("({text})"),
            Value::Text(text) => self.text(text),
            Value::Bytes(bytes) => applied(sql.bytes, &hex(bytes)),
            Value::Uuid(_) | Value::Time(_) => string(&text),
            Value::Date(_) => applied(sql.date, &text),
            Value::Timestamp(_) => applied(sql.timestamp, &text),
            Value::Instant(micros) => applied(sql.instant, &Value::Timestamp(*micros).to_string()),
        }
    }

    fn moment(&self, time: &ZonedDateTime) -> String {
        let on_the_clock = Value::Timestamp(calendar::from_civil(time.datetime()));
        let with_offset =
            |form| fill(form, &[("x", &on_the_clock.to_string()), ("offset", &time.offset().to_string())]);
        self.product.sql.moment.map_or_else(|| self.literal(&on_the_clock), with_offset)
    }

    fn extreme(&self, ty: Option<Type>, side: Side) -> String {
        let day = |year, month, day| calendar::days_from_civil(year, month, day);
        let value = match ty {
            None => Value::Null,
            Some(_) if side == Side::AboveAll => Value::Timestamp(day(9999, 12, 30) * calendar::DAY),
            Some(Type::Date) => Value::Date(day(1, 1, 1) as i32),
            Some(Type::Timestamp(_)) => Value::Timestamp(day(1, 1, 1) * calendar::DAY),
            Some(Type::Instant(_)) => Value::Instant(day(1, 1, 1) * calendar::DAY),
            Some(Type::Int16) => Value::Int(i16::MIN.into()),
            Some(Type::Int32) => Value::Int(i32::MIN.into()),
            Some(Type::Int64) => Value::Int(-i64::MAX),
            Some(Type::Decimal(precision, scale)) => Value::Decimal(1 - 10_i128.pow(precision.into()), scale),
            Some(Type::Uuid) => Value::Uuid([0; 16]),
            Some(Type::Time(_)) => Value::Time(0),
            Some(Type::Bytes) => Value::Bytes(Vec::new().into()),
            Some(ty) if ty.is_number() => Value::Float(-1e125),
            Some(_) if self.product.types.empty_is_null => return "CHR(0)".to_owned(),
            Some(_) => Value::text(""),
        };
        self.literal(&value)
    }

    fn declaration(&self, column: &Column) -> String {
        let native = column.native_in(self.product.name);
        native.map_or_else(|| types::declaration(self.product, column.ty), |native| native.declaration.clone())
    }

    fn cast(&self, expression: &str, to: &Column) -> String {
        // No column has this type here, but a number has to stay one.
        if to.ty == Type::Numeric && self.product.types.numeric.is_none() {
            return format!("({expression} * 1.0)");
        }
        let declaration = self.declaration(to);
        let ty = declaration.split(" COLLATE ").next().unwrap_or_default();
        fill((self.product.sql.cast)(to.ty), &[("x", expression), ("type", ty)])
    }

    fn projection(&self, expression: &str, column: &Column) -> String {
        applied((self.product.sql.projection)(column), expression)
    }

    fn exact(&self, expression: &str, column: &Column) -> String {
        applied((self.product.sql.exact)(column), expression)
    }

    fn ordered(&self, expression: &str, column: &Column) -> String {
        applied((self.product.sql.ordered)(column), expression)
    }

    fn above(&self, expression: &str, column: &Column, operator: &str, value: &Value) -> String {
        let bound = format!("{operator} {}", self.literal(value));
        match self.product.sql.bytewise.filter(|_| column.ty.is_text() && !column.is_opaque()) {
            Some(form) => format!("({expression} {bound} OR {} {bound})", applied(form, expression)),
            None => format!("{} {bound}", self.ordered(expression, column)),
        }
    }

    fn same(&self, a: &str, b: &str, joins: bool) -> String {
        fill(if joins { self.product.sql.same_in_join } else { self.product.sql.same }, &[("a", a), ("b", b)])
    }

    /// Types with no known name may have no `=` of their own.
    fn key_equals(&self, a: &str, b: &str, column: &Column) -> String {
        let exact = format!("{} = {}", self.exact(a, column), self.exact(b, column));
        if column.is_opaque() || self.exact(a, column) == a { exact } else { format!("{a} = {b} AND {exact}") }
    }

    fn row_list(&self, rows: &[Vec<String>], _columns: &[Column]) -> String {
        let rows: Vec<_> = rows.iter().map(|row| format!("({})", row.join(", "))).collect();
        applied(self.product.sql.row_list.unwrap_or("({x})"), &rows.join(", "))
    }

    fn longest_list(&self, columns: usize) -> usize {
        if columns > 1 && self.product.sql.row_list.is_none() { 1 } else { self.product.sql.longest_list }
    }

    /// SQL Server has `GREATEST` only since 2022.
    fn greatest(&self, expressions: &[String]) -> String {
        let choice = |(place, own): (usize, &String)| {
            let tests: Vec<_> = expressions[place + 1..].iter().map(|later| format!("{own} >= {later}")).collect();
            if tests.is_empty() { format!("ELSE {own}") } else { format!("WHEN {} THEN {own}", tests.join(" AND ")) }
        };
        format!("CASE {} END", expressions.iter().enumerate().map(choice).collect::<Vec<_>>().join(" "))
    }

    fn limit(&self, select: &str, rows: u64) -> String {
        let rest = select.trim_prefix("SELECT ");
        fill(self.product.sql.limit, &[("x", rest), ("n", &rows.to_string())])
    }

    /// Not every database has an offset.
    fn row_after(&self, select: &str, order: &str, skip: u64) -> String {
        let (columns, few) = (order.replace(" DESC", ""), self.limit(select, skip + 1));
        let numbered =
            format!("SELECT {columns}, ROW_NUMBER() OVER (ORDER BY {order}) AS _highwater_place FROM ({few}) AS few");
        format!("SELECT {columns} FROM ({numbered}) AS ranked WHERE _highwater_place = {}", skip + 1)
    }

    fn has_loose_keys(&self) -> bool {
        self.product.types.are_loose
    }

    fn insert(&self, table: &str, columns: &str, select: &str) -> String {
        fill(self.product.sql.insert, &[("table", table), ("columns", columns), ("select", select)])
    }

    fn update(&self, table: &str, assignments: &[(String, String)], from: &str, condition: &str) -> String {
        let each = |form: &str| {
            let filled = assignments.iter().enumerate().map(|(place, (column, value))| {
                fill(form, &[("column", column), ("value", value), ("n", &place.to_string())])
            });
            filled.collect::<Vec<_>>().join(", ")
        };
        let (set, values) = (each(self.product.sql.assignment), each("{value} AS value_{n}"));
        let parts = [("table", table), ("set", &set), ("values", &values), ("from", from), ("condition", condition)];
        fill(self.product.sql.update, &parts)
    }

    fn delete(&self, table: &TableName, from: &str, condition: &str) -> String {
        fill(self.product.sql.delete, &[("table", &self.table(table)), ("from", from), ("condition", condition)])
    }

    fn row_address(&self, _table: &TableName) -> Vec<String> {
        let key = self.existing.iter().flat_map(|table| &table.indexes).filter(|index| index.primary);
        match self.product.sql.row_address {
            [] => key.flat_map(|key| &key.columns).map(|column| self.quote(&column.name)).collect(),
            address => address.iter().map(ToString::to_string).collect(),
        }
    }

    /// Other types have no value that is sure to be free, so there the database refuses the swap.
    fn placeholder(&self, column: &Column, table: &str, number: &str) -> String {
        let name = self.quote(&column.name);
        let largest = |table: &str| format!("(SELECT most FROM (SELECT MAX(ABS({name})) AS most FROM {table}) AS one)");
        match column.ty {
            ty if ty.is_number() => format!("{} + {} + {number}", largest(table), largest(STAGE)),
            ty if ty.is_text() => applied(self.product.sql.spare_text, number),
            _ => format!("t.{name}"),
        }
    }

    fn create_stage(&self, name: &str, columns: &[Column]) -> Vec<String> {
        vec![ddl::create_stage(self, name, columns)]
    }

    fn finish_stage(&self, name: &str, _key: &[Column], _lookups: &[Vec<Column>], _rows: u64) -> Vec<String> {
        self.product.sql.analyze.iter().map(|form| fill(form, &[("table", name)])).collect()
    }

    /// A table is always changed in place.
    fn stand_in(&self, _table: &TableName) -> Option<TableName> {
        None
    }

    fn create_table(&self, table: &TableName, definition: &Definition) -> Vec<String> {
        vec![ddl::create_table(self, table, definition)]
    }

    fn alter_table(&self, definition: &Definition, alterations: &[Alteration]) -> Vec<String> {
        alterations.iter().flat_map(|alteration| ddl::alter_table(self, definition, alteration)).collect()
    }

    fn finish_table(&self, table: &TableName, definition: &Definition) -> Vec<String> {
        ddl::create_indexes(self, table, definition)
    }

    fn advance_sequence(&self, table: &TableName, column: &str) -> Vec<String> {
        let (table, quoted) = (self.table(table), self.quote(column));
        let (table_text, column_text) = (self.text(&table), self.text(column));
        let parts =
            [("table", &*table), ("column", &quoted), ("table_text", &table_text), ("column_text", &column_text)];
        self.product.sql.advance_sequence.iter().map(|form| fill(form, &parts)).collect()
    }
}
