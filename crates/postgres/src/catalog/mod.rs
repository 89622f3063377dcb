//! Asks the catalog about tables and types. The queries are in `queries/`.

mod columns;

pub use columns::{columns, result_columns};
use highwater_core::Result;
use highwater_core::catalog::{CheckConstraint, ForeignKey, Index, IndexColumn, Special};
use highwater_core::name::TableName;
use highwater_sql::Dialect;
use highwater_sql::lexer::{self, Kind, Token};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::client::{Answer, Lease};
use crate::dialect::{PostgresDialect, string};
use crate::{SYSTEM, fault};

/// Puts literals in the place of a query's `:names`. The simple protocol has no parameters, but needs no prepared
/// statement and takes many statements in one round trip.
pub fn bind(query: &str, values: &[(&str, Option<&str>)]) -> String {
    let tokens = lexer::tokens(query, PostgresDialect.syntax());
    let edit = |[before, colon, name]: &[Token; 3]| {
        let (_, value) =
            values.iter().find(|(wanted, _)| colon.text == ":" && before.text != ":" && name.text == *wanted)?;
        Some((colon.span.start..name.span.end, value.map_or("NULL".to_owned(), string)))
    };
    lexer::splice(query, tokens.array_windows().filter_map(edit))
}

pub fn about(query: &str, table: &TableName) -> String {
    let quoted = PostgresDialect.table(table);
    bind(query, &[("table", Some(&quoted)), ("schema", table.schema.as_deref()), ("name", Some(&table.name))])
}

pub fn resolve_query(table: &TableName) -> String {
    about(include_str!("../queries/resolve.sql"), table)
}

pub fn relation_query(table: &TableName) -> String {
    about(include_str!("../queries/relation.sql"), table)
}

/// The JSON in an answer's one field, or the default where that is NULL.
pub fn parsed<T: DeserializeOwned + Default>(answer: &Answer) -> Result<T> {
    let parse = |json| serde_json::from_str(json).map_err(|error| fault::malformed(&error.to_string()));
    answer.text(0).map_or(Ok(T::default()), parse)
}

pub fn foreign_keys(lease: &Lease, table: Option<&TableName>) -> Result<Vec<ForeignKey>> {
    let table = table.map(|table| PostgresDialect.table(table));
    parsed(&lease.ask(&bind(include_str!("../queries/foreign_keys.sql"), &[("table", table.as_deref())]))?)
}

pub fn checks(lease: &Lease, table: &TableName) -> Result<Vec<CheckConstraint>> {
    parsed(&lease.ask(&about(include_str!("../queries/checks.sql"), table))?)
}

#[derive(Deserialize)]
pub struct Relation {
    pub oid: String,
    /// Its own pages hold all of its rows.
    pub is_plain: bool,
    /// Tables inherit from it, and its unique indexes do not cover their rows.
    pub has_heirs: bool,
    pub has_constraints: bool,
    /// The server has MERGE, and nothing about the table heeds which statement changes it.
    pub takes_merge: bool,
    pub reads_whole: bool,
    pub pages: u64,
    pub rows_per_page: Option<f64>,
    columns: Option<Vec<Attribute>>,
    indexes: Option<Vec<IndexEntry>>,
}

#[derive(Default, Deserialize)]
pub struct Attribute {
    pub name: String,
    number: i16,
    oid: u32,
    modifier: i32,
    /// Empty where it is yet to be looked up.
    declaration: String,
    required: bool,
    pub computed: bool,
    loose: bool,
    pub sequence_cache: Option<i64>,
}

#[derive(Deserialize)]
struct IndexEntry {
    name: String,
    unique: bool,
    primary: bool,
    clustered: bool,
    columns: Vec<i16>,
    definition: String,
}

impl Relation {
    pub fn attributes(&self) -> &[Attribute] {
        self.columns.as_deref().unwrap_or_default()
    }

    pub fn names_where(&self, holds: impl Fn(&Attribute) -> bool) -> Vec<String> {
        self.attributes().iter().filter(|attribute| holds(attribute)).map(|attribute| attribute.name.clone()).collect()
    }

    pub fn indexes(&self) -> Vec<Index> {
        let name_of = |number: &i16| self.attributes().iter().find(|attribute| attribute.number == *number);
        let index = |entry: &IndexEntry| {
            let tokens = lexer::tokens(&entry.definition, PostgresDialect.syntax());
            let tail = &tokens[tokens.iter().position(|token| token.text == "USING").unwrap_or(0)..];
            let directions = plain_directions(tail).filter(|directions| directions.len() == entry.columns.len());
            let special = tail.first().filter(|_| directions.is_none() && !entry.primary);
            let special = special.map(|using| Special {
                system: SYSTEM.to_owned(),
                definition: entry.definition[using.span.start..].to_owned(),
            });
            let descending = directions.into_iter().flatten().chain(std::iter::repeat(false));
            let columns = entry.columns.iter().filter_map(name_of).zip(descending);
            Index {
                name: entry.name.clone(),
                columns: columns
                    .map(|(attribute, descending)| IndexColumn { name: attribute.name.clone(), descending })
                    .collect(),
                unique: entry.unique && !self.has_heirs,
                primary: entry.primary,
                clustered: entry.clustered,
                special,
            }
        };
        self.indexes.iter().flatten().map(index).collect()
    }
}

/// Whether each column is descending, if the definition is no more than `USING btree (a, b DESC)`.
fn plain_directions(tail: &[Token]) -> Option<Vec<bool>> {
    let [_, method, _, columns @ .., close] = tail else { return None };
    let direction = |column: &[Token]| match column {
        [name] if name.kind != Kind::Symbol => Some(false),
        [_, order] if order.text == "DESC" => Some(true),
        _ => None,
    };
    (method.text == "btree" && close.text == ")")
        .then(|| columns.split(|token| token.text == ",").map(direction).collect())?
}
