//! How one database spells what every database can do. The defaults are standard SQL.

use highwater_core::catalog::Index;
use highwater_core::change::{Alteration, Definition};
use highwater_core::data::{Column, Type, Value};
use highwater_core::name::TableName;
use highwater_core::target::Storage;
use jiff::ZonedDateTime;

use crate::lexer::Syntax;
use crate::stage::Counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    BelowAll,
    AboveAll,
}

pub trait Dialect: Storage {
    fn syntax(&self) -> Syntax;

    fn quote(&self, name: &str) -> String {
        quoted(name)
    }

    fn table(&self, table: &TableName) -> String {
        table.schema.iter().chain([&table.name]).map(|part| self.quote(part)).collect::<Vec<_>>().join(".")
    }

    // Values

    /// A literal that takes on the type of the column that it meets.
    fn literal(&self, value: &Value) -> String;

    /// A literal for users' SQL to compare with, where the column's type is not known.
    fn comparand(&self, value: &Value) -> String {
        self.literal(value)
    }

    /// The same for a point in time. A column with no zone is to be compared with the time on the clock.
    fn moment(&self, time: &ZonedDateTime) -> String;

    /// A literal beyond every value of a type, or of whatever type.
    fn extreme(&self, ty: Option<Type>, side: Side) -> String;

    fn declaration(&self, column: &Column) -> String;

    fn cast(&self, expression: &str, to: &Column) -> String {
        format!("CAST({expression} AS {})", self.declaration(to))
    }

    /// What to select so that the connector can decode it as the column's logical type.
    fn projection(&self, expression: &str, _column: &Column) -> String {
        expression.to_owned()
    }

    // Comparing

    /// A form in which only values that are really the same are equal.
    fn exact(&self, expression: &str, column: &Column) -> String;

    /// The same for rows to be grouped by, where a database looks only at the start of a long value.
    fn grouped(&self, expression: &str, column: &Column) -> String {
        self.exact(expression, column)
    }

    /// A form that sorts by value, however the value is stored.
    fn ordered(&self, expression: &str, _column: &Column) -> String {
        expression.to_owned()
    }

    fn sorts_as_stored(&self, column: &Column) -> bool {
        self.ordered("", column).is_empty()
    }

    /// `operator` is `>` or `>=`. For text it has to hold in the column's order or in that of the bytes.
    fn above(&self, expression: &str, column: &Column, operator: &str, value: &Value) -> String;

    /// Equality in which NULL equals NULL. `joins` asks for a form that a join can hash or look up.
    fn same(&self, a: &str, b: &str, joins: bool) -> String;

    /// Exact equality of two values that are not NULL, in a form that can use the column's index.
    fn key_equals(&self, a: &str, b: &str, column: &Column) -> String {
        match (self.exact(a, column), self.exact(b, column)) {
            (exact, _) if exact == a => format!("{a} = {b}"),
            (exact_a, exact_b) if column.ty == Type::Json => format!("{exact_a} = {exact_b}"),
            (exact_a, exact_b) => format!("{a} = {b} AND {exact_a} = {exact_b}"),
        }
    }

    /// What follows `(a, b) IN`. Each row is a list of literals.
    fn row_list(&self, rows: &[Vec<String>], _columns: &[Column]) -> String {
        format!("({})", rows.iter().map(|row| format!("({})", row.join(", "))).collect::<Vec<_>>().join(", "))
    }

    /// The most rows of so many columns that one `IN` takes.
    fn longest_list(&self, _columns: usize) -> usize {
        usize::MAX
    }

    /// Of several expressions, which are all NULL or none.
    fn greatest(&self, expressions: &[String]) -> String {
        format!("GREATEST({})", expressions.join(", "))
    }

    fn limit(&self, select: &str, rows: u64) -> String {
        format!("{select} LIMIT {rows}")
    }

    /// The row that follows the first `skip` of `select`, which has the columns `order` and is sorted by them.
    fn row_after(&self, select: &str, _order: &str, skip: u64) -> String {
        format!("{select} LIMIT 1 OFFSET {skip}")
    }

    /// Whether it can find `(a, b) > (1, 2)` by an index.
    fn compares_rows(&self) -> bool {
        false
    }

    /// Whether a primary key may hold NULLs, though its columns are described as having none.
    fn has_loose_keys(&self) -> bool {
        false
    }

    // Changing rows. The table is called `t`.

    fn insert(&self, table: &str, columns: &str, select: &str) -> String {
        format!("INSERT INTO {table} ({columns}) {select}")
    }

    /// Each assignment is a quoted column and an expression.
    fn update(&self, table: &str, assignments: &[(String, String)], from: &str, condition: &str) -> String {
        let assignments = list(assignments.iter().map(|(column, value)| format!("{column} = {value}")));
        format!("UPDATE {table} AS t SET {assignments} FROM {from} WHERE {condition}")
    }

    fn delete(&self, table: &TableName, from: &str, condition: &str) -> String;

    /// The columns that tell equal rows of a table apart, if any do.
    fn row_address(&self, table: &TableName) -> Vec<String>;

    /// For a table with no row address: removes one row, equal in `columns`, for each row of the stage `s` that
    /// meets `condition`.
    fn delete_copies(
        &self,
        _table: &TableName,
        _definition: &Definition,
        _columns: &[Column],
        _condition: &str,
    ) -> Option<Vec<(Counted, String)>> {
        None
    }

    /// A value of the column's type that no row has, and that differs for each `number`.
    fn placeholder(&self, column: &Column, table: &str, number: &str) -> String;

    // Changing tables

    /// Whether the statements below commit by themselves. All of them then run before any row is touched.
    fn commits_definitions(&self) -> bool {
        false
    }

    /// A temporary table with these columns and [`crate::SEQUENCE`], which is gone when the load ends.
    fn create_stage(&self, name: &str, columns: &[Column]) -> Vec<String>;

    /// Readies a stage of so many rows for joins on `key`, and for being searched by each of `lookups`.
    fn finish_stage(&self, name: &str, key: &[Column], lookups: &[Vec<Column>], rows: u64) -> Vec<String>;

    /// The table to load in place of `table`, while readers still see the old one. With none, the old one is
    /// dropped first.
    fn stand_in(&self, table: &TableName) -> Option<TableName>;

    /// Creates the defined table under the name `table`.
    fn create_table(&self, table: &TableName, definition: &Definition) -> Vec<String>;

    fn alter_table(&self, definition: &Definition, alterations: &[Alteration]) -> Vec<String>;

    /// Builds the definition's indexes on `table`, which has its rows by now, and swaps it in if it is a stand-in.
    fn finish_table(&self, table: &TableName, definition: &Definition) -> Vec<String>;

    /// Moves a column's sequence past the values in the table.
    fn advance_sequence(&self, table: &TableName, column: &str) -> Vec<String>;

    fn index_columns(&self, index: &Index) -> String {
        let direction = |descending| if descending { " DESC" } else { "" };
        let columns = index.columns.iter().map(|column| self.quote(&column.name) + direction(column.descending));
        format!("({})", columns.collect::<Vec<_>>().join(", "))
    }

    fn column_definition(&self, column: &Column) -> String {
        let constraint = if column.nullable { "" } else { " NOT NULL" };
        format!("{} {}{constraint}", self.quote(&column.name), self.declaration(column))
    }
}

/// A name in standard SQL's quotes.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A string literal in standard SQL, where a backslash is an ordinary character.
pub fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The digits of a literal for bytes.
pub fn hex(bytes: &[u8]) -> String {
    Value::Bytes(bytes.into()).to_string().split_off("\\x".len())
}

pub fn column_list(dialect: &dyn Dialect, columns: &[Column]) -> String {
    list(columns.iter().map(|column| dialect.quote(&column.name)))
}

/// The items with commas between them.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
