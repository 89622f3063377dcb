//! What SQLite's schema says about a table.

use highwater_core::Result;
use highwater_core::catalog::{CheckConstraint, ForeignKey, Index, IndexColumn, Special};
use highwater_core::name::{self, TableName};
use highwater_sql::checks_in;
use highwater_sql::lexer::{self};

use crate::SYSTEM;
use crate::database::Database;
use crate::dialect::SYNTAX;

/// Stands in the statement that creates a table, which SQLite keeps word for word.
pub const MADE_HERE: &str = "/* made by Highwater */";

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub name: String,
    pub is_view: bool,
    pub creation: String,
    pub columns: Vec<Declared>,
    pub indexes: Vec<Index>,
    /// The statements that create its indexes and triggers.
    pub attachments: Vec<String>,
    pub has_triggers: bool,
}

#[derive(Clone, Debug)]
pub struct Declared {
    pub name: String,
    pub declaration: String,
    pub collation: Option<String>,
    pub required: bool,
    pub computed: bool,
    /// Its place in the primary key, counted from 1.
    key_place: u32,
}

pub fn table_names(database: &Database) -> Result<Vec<String>> {
    let sql = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name";
    database.rows(sql, &[], |row| row.get(0))
}

pub fn table(database: &Database, name: &str) -> Result<Option<Table>> {
    let sql = "SELECT type, name, sql FROM main.sqlite_schema WHERE tbl_name = ?1 COLLATE NOCASE AND sql IS NOT NULL";
    let entries: Vec<(String, String, String)> = database.rows(sql, &[name], |row| row.try_into())?;
    let (own, attached): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|(kind, ..)| kind == "table" || kind == "view");
    let Some((kind, name, creation)) = own.into_iter().next() else { return Ok(None) };
    let sql = "SELECT name, type, \"notnull\", hidden, pk FROM pragma_table_xinfo(?1, 'main') WHERE hidden <> 1";
    let columns = database.rows(sql, &[&name], |row| {
        let column: String = row.get(0)?;
        let metadata = database.connection.column_metadata(Some("main"), name.as_str(), column.as_str()).ok();
        let collation =
            metadata.and_then(|metadata| metadata.1).map(|collation| collation.to_string_lossy().to_uppercase());
        let (collation, key_place) = (collation.filter(|collation| collation != "BINARY"), row.get(4)?);
        Ok(Declared {
            name: column,
            declaration: row.get(1)?,
            collation,
            required: row.get(2)?,
            computed: row.get(3)?,
            key_place,
        })
    })?;
    let mut table = Table {
        is_view: kind == "view",
        has_triggers: attached.iter().any(|(kind, ..)| kind == "trigger"),
        attachments: attached.iter().map(|(.., sql)| sql.clone()).collect(),
        name,
        creation,
        columns,
        indexes: Vec::new(),
    };
    table.indexes = indexes(database, &table, &attached)?;
    Ok(Some(table))
}

fn indexes(database: &Database, table: &Table, attached: &[(String, String, String)]) -> Result<Vec<Index>> {
    let key = table.primary_key();
    let primary = Index { name: format!("{}_pkey", table.name), unique: true, primary: true, ..Index::on(&key) };
    let mut indexes: Vec<_> = (!key.is_empty()).then_some(primary).into_iter().collect();
    let sql =
        "SELECT name, \"unique\", partial FROM pragma_index_list(?1, 'main') WHERE origin <> 'pk' ORDER BY seq DESC";
    for (name, unique, partial) in database.rows(sql, &[&table.name], |row| <(String, bool, bool)>::try_from(row))? {
        let sql = "SELECT name, \"desc\", coll FROM pragma_index_xinfo(?1, 'main') WHERE key";
        let parts = database.rows(sql, &[&name], |row| <(Option<String>, bool, String)>::try_from(row))?;
        let is_plain = |(column, _, collation): &(Option<String>, bool, String)| {
            let column = table.columns.iter().find(|declared| Some(&declared.name) == column.as_ref());
            column.is_some_and(|column| column.collation.as_deref().unwrap_or("BINARY").eq_ignore_ascii_case(collation))
        };
        let creation =
            attached.iter().find(|(_, index, _)| *index == name).filter(|_| partial || !parts.iter().all(is_plain));
        let special = creation.and_then(|(.., sql)| {
            let start = lexer::tokens(sql, SYNTAX).into_iter().find(|token| token.is(&["("]))?.span.start;
            Some(Special { system: SYSTEM.to_owned(), definition: sql[start..].to_owned() })
        });
        let columns = parts
            .into_iter()
            .filter_map(|(name, descending, _)| Some(IndexColumn { name: name?, descending }))
            .collect();
        indexes.push(Index { name, columns, unique, special, ..Index::default() });
    }
    Ok(indexes)
}

impl Table {
    /// The column that its rows are stored by.
    pub fn row_id(&self) -> Option<&str> {
        let mut key = self.columns.iter().filter(|column| column.key_place > 0);
        let only = key.next().filter(|_| key.next().is_none())?;
        only.declaration.eq_ignore_ascii_case("INTEGER").then_some(&only.name)
    }

    pub fn primary_key(&self) -> Vec<String> {
        let mut key: Vec<_> = self.columns.iter().filter(|column| column.key_place > 0).collect();
        key.sort_by_key(|column| column.key_place);
        key.into_iter().map(|column| column.name.clone()).collect()
    }

    pub fn is_ours(&self) -> bool {
        self.creation.contains(MADE_HERE)
    }

    pub fn resolves_conflicts(&self) -> bool {
        self.mentions(&["conflict"])
    }

    pub fn mentions(&self, keywords: &[&str]) -> bool {
        lexer::tokens(&self.creation, SYNTAX).iter().any(|token| token.is(keywords))
    }

    /// SQLite lists no CHECK constraints, so they are read from the statement that created the table.
    pub fn checks(&self) -> Vec<CheckConstraint> {
        checks_in(&self.creation, SYNTAX, &Vec::from_iter(self.columns.iter().map(|column| column.name.clone())))
    }
}

/// Those from and to `about`, or all.
pub fn foreign_keys(database: &Database, about: Option<&str>) -> Result<Vec<ForeignKey>> {
    let sql = "SELECT m.name, k.seq, k.\"table\", k.\"from\", k.\"to\" \
        FROM (SELECT name FROM main.sqlite_schema WHERE type = 'table' AND sql LIKE '%references%') AS m, pragma_foreign_key_list(m.name, 'main') AS k \
        WHERE ?1 = '' OR ?1 COLLATE NOCASE IN (m.name, k.\"table\") ORDER BY m.name, k.id, k.seq";
    let parts = database.rows(sql, &[about.unwrap_or_default()], |row| {
        <(String, u32, String, String, Option<String>)>::try_from(row)
    })?;
    let mut keys = Vec::new();
    for parts in parts.chunk_by(|_, (_, place, ..)| *place > 0) {
        let (child, _, parent, ..) = &parts[0];
        let Some(parent) = table(database, parent)? else { continue };
        let spelled = |written: &String| {
            name::find(&parent.columns, written, |column| &column.name).map(|column| column.name.clone())
        };
        let named: Option<Vec<_>> = parts.iter().map(|(.., to)| to.as_ref().and_then(spelled)).collect();
        let columns: Vec<_> = parts.iter().map(|(_, _, _, from, _)| from.clone()).collect();
        keys.push(ForeignKey {
            name: format!("{child}_{}_fkey", columns.join("_")),
            child: TableName::bare(child),
            columns,
            parent_columns: named.unwrap_or_else(|| parent.primary_key()),
            parent: TableName::bare(&parent.name),
        });
    }
    Ok(keys)
}
