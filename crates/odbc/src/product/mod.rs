//! What ODBC does not say about each database, as data. [`standard::STANDARD`] holds what most have in common.
//!
//! Statements are forms, in which [`fill`] replaces each `{name}`. A lone expression is `{x}`, and a size `{n}`.

mod db2;
mod mysql;
mod oracle;
mod postgres;
mod sql_server;
mod sqlite;
mod standard;
mod teradata;

use highwater_core::data::{Column, Limits, Type};
use highwater_sql::lexer::Syntax;

use crate::types::Declared;

type Form = &'static str;
type Forms = &'static [Form];

pub const PRODUCTS: [&Product; 8] = [
    &sql_server::SQL_SERVER,
    &oracle::ORACLE,
    &db2::DB2,
    &teradata::TERADATA,
    &postgres::POSTGRES,
    &mysql::MARIADB,
    &mysql::MYSQL,
    &sqlite::SQLITE,
];

pub struct Product {
    /// Differs from the name of a native connector, whose types and indexes are spelled in its own way.
    pub name: &'static str,
    /// The name of the database or of its driver holds one of these.
    pub marks: &'static [&'static str],
    pub setup: Setup,
    pub catalog: Catalog,
    pub types: Types,
    pub sql: Sql,
}

pub struct Setup {
    /// Added to the connection string.
    pub attributes: Forms,
    pub source_attributes: Forms,
    /// Run on each new connection.
    pub always: Forms,
    pub source: Forms,
    pub target: Forms,
    pub set_zone: Option<Form>,
    /// Run at the start of the transaction that reads the rows.
    pub snapshot: Forms,
    /// Apply `{set}` to the `{row}` of `{table}` without waiting. `{select}` reads it. With none, it is no target.
    pub lock: Forms,
    /// Returns 1 once it has the lock that the database's own connector takes on the table `{name}` in `{schema}`.
    /// `{fingerprint}` is that of the two in lower case.
    pub native_lock: Option<Form>,
    /// The SQLSTATEs or error numbers for a row that somebody else has locked.
    pub busy: &'static [&'static str],
    /// DDL can be part of a long transaction, and temporary tables need no setting up.
    pub undoes_ddl: bool,
    /// DDL commits whatever came before it.
    pub ddl_commits: bool,
    /// It has no schemas, and one writer at a time.
    pub is_one_file: bool,
    pub has_narrow_drivers: bool,
    /// The driver takes the length of bytes when they are bound, and so gives all rows of an array the same.
    pub measures_bytes_once: bool,
}

/// Queries. `{schema}`, `{name}` and the quoted `{table}` are filled in as text. A flag is 1 or anything else.
pub struct Catalog {
    /// The default schema; the place and its instance; the time with its offset; the time zone's name.
    pub about: Option<Form>,
    pub schemas_are_catalogs: bool,
    /// Each table's schema and name, where the driver would list too many.
    pub tables: Option<Form>,
    /// Each column's name; its declaration, where the driver's is not exact; and `computed` or `sequenced`.
    pub columns: Option<Form>,
    /// The name of the type of a query's column, where the driver's is not exact.
    pub type_of: Option<Form>,
    /// For each index's columns in order: the index, whether it is unique, the column, whether it descends, and
    /// whether there is more to the index than that.
    pub indexes: Option<Form>,
    /// A name, and text with `CHECK (…)` in it.
    pub checks: Option<Form>,
    /// For each foreign key's columns in order: its name, then schema, table and column of the child and the parent.
    pub foreign_keys: Option<Form>,
    pub identity: Option<Form>,
    /// The table's storage engine, if that cannot roll back.
    pub unsafe_engine: Option<Form>,
}

/// The names of the types that are created. Where one is missing, values are kept as text.
pub struct Types {
    pub boolean: Form,
    /// Of 16, 32 and 64 bits.
    pub integers: [Form; 3],
    pub double: Form,
    /// With the highest precision and scale of each.
    pub decimals: &'static [(Form, u8, u8)],
    pub numeric: Option<Form>,
    pub varchar: Form,
    pub longest_varchar: u32,
    /// The longest text and bytes that can still be compared.
    pub text: Form,
    pub bytes: Form,
    pub varbinary: Form,
    /// The characters that an index's columns may have between them.
    pub longest_key: Option<u32>,
    /// Text of any length.
    pub document: Form,
    pub uuid: Option<Form>,
    pub time: Option<Form>,
    pub timestamp: Form,
    pub instant: Option<Form>,
    /// Names that mean something else here than elsewhere.
    pub own: &'static [(&'static str, Type)],
    /// Beyond those that a type has wherever it goes by this name.
    pub limits: fn(&Declared) -> Limits,
    /// What such a column would make of a text, if it may be one that is not Unicode.
    pub through_code_page: fn(&Declared) -> Option<String>,
    /// Those after the second, where a declaration gives none.
    pub default_digits: u32,
    /// What a column holds that the driver calls a double.
    pub described_float: Type,
    /// A float's text has all of its digits, and is read as that.
    pub spells_floats: bool,
    /// `CHAR` values come back padded.
    pub pads: bool,
    pub has_unsigned: bool,
    /// A point in time is written with its offset, and not as the time in UTC.
    pub has_offsets: bool,
    pub has_infinities: bool,
    pub has_nul: bool,
    pub empty_is_null: bool,
    /// Any column may hold any value.
    pub are_loose: bool,
    /// The driver turns text into times and decimals, where the database would go by the session's language.
    pub driver_converts: bool,
}

/// Most of these are the methods of [`highwater_sql::Dialect`], with its parameters' names.
pub struct Sql {
    pub syntax: Syntax,
    pub as_before_alias: bool,
    /// False, then true.
    pub booleans: [Form; 2],
    pub text_prefix: Form,
    /// Text from its bytes in hexadecimal.
    pub hex_text: Option<Form>,
    pub bytes: Form,
    pub date: Form,
    pub timestamp: Form,
    /// From the time in UTC.
    pub instant: Form,
    /// From the time on the clock, and its `{offset}`.
    pub moment: Option<Form>,
    pub cast: fn(Type) -> Form,
    /// No fewer than a text's characters.
    pub length: Option<Form>,
    pub projection: fn(&Column) -> Form,
    pub exact: fn(&Column) -> Form,
    pub ordered: fn(&Column) -> Form,
    /// `=` may ignore differences in text of bounded length, and the exact form can be compared with a literal.
    pub has_loose_text: bool,
    /// Text in the order of its bytes.
    pub bytewise: Option<Form>,
    /// Never NULL.
    pub same: Form,
    pub same_in_join: Form,
    pub row_list: Option<Form>,
    pub longest_list: usize,
    /// From no table.
    pub select_values: Form,
    /// `{x}` is what follows `SELECT`.
    pub limit: Form,
    pub insert: Form,
    /// Where the driver would send a statement for each row: a column of `{type}` from the text of one SQL array.
    pub from_array: Option<Form>,
    /// `{set}` lists the assignments, and `{values}` their values as `value_0` and so on.
    pub update: Form,
    pub assignment: Form,
    pub delete: Form,
    pub row_address: Forms,
    /// A text that no row has, from a number.
    pub spare_text: Form,
    pub analyze: Forms,
    pub create_table: Form,
    /// With none, a primary key is part of `CREATE TABLE`.
    pub add_key: Option<Form>,
    /// `{plain}` is `{columns}` with no directions.
    pub create_index: Form,
    pub add_column: Forms,
    pub drop_column: Forms,
    pub widen_column: Forms,
    /// For a table that refers to itself, where references are checked row by row. The stage was judged as a whole.
    pub trust_references: Option<Form>,
    pub allow_identity: Option<Form>,
    pub advance_sequence: Forms,
}

impl Product {
    pub fn named(name: &str) -> &'static Self {
        let lower = name.to_lowercase();
        let is_it = |product: &&Self| product.marks.iter().any(|mark| lower.contains(mark));
        PRODUCTS.into_iter().find(is_it).unwrap_or(&standard::STANDARD)
    }

    pub fn targets() -> String {
        PRODUCTS.map(|product| product.name.trim_end_matches(" over ODBC")).join(", ")
    }
}

/// Goes through the form once, so braces in a value stay as they are.
pub fn fill(form: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = form.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = |(name, rest)| Some([values.iter().find(|(own, _)| *own == name)?.1, rest]);
        filled.extend(piece.split_once('}').and_then(known).unwrap_or(["{", piece]));
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_looks_like_a_gap_is_not_filled() {
        assert_eq!(fill("{a} = {b}", &[("a", "'{b}'"), ("b", "1")]), "'{b}' = 1");
    }
}
