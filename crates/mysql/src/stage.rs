//! What the shared statements need of a stage, and MySQL lacks.

use highwater_core::Result;
use highwater_core::data::{Column, Type};
use highwater_core::name::TableName;
use highwater_sql::lexer::{self, Syntax, Token};
use highwater_sql::{Counted, Dialect, STAGE, list};

use crate::client::Client;
use crate::dialect::{MysqlDialect, quote};

const REMOVALS: &str = "_highwater_removals";
const SPARED: &str = "_highwater_spared";

/// MySQL, unlike MariaDB, cannot name a temporary table twice in one statement. Each further mention gets a copy.
#[derive(Default)]
pub struct Copies {
    made: usize,
    /// How many of them are still equal to the stage.
    pub current: usize,
}

impl Copies {
    /// Returns the statement with each table named once. A stage that is written comes first, and stays itself.
    pub fn unshare(&mut self, client: &mut Client, statement: &str, syntax: Syntax) -> Result<String> {
        if client.server.is_mariadb || statement.matches(STAGE).nth(1).is_none() {
            return Ok(statement.to_owned());
        }
        let mut edits = Vec::new();
        let names_table = |token: &Token| token.is(&[STAGE]) && !statement[token.span.end..].starts_with('.');
        let mentions = lexer::tokens(statement, syntax).into_iter().filter(names_table);
        for (number, mention) in mentions.enumerate().skip(1) {
            let copy = format!("{STAGE}_{number}");
            if number > self.current {
                self.made = self.made.max(number);
                client.run(&format!(
                    "DROP TEMPORARY TABLE IF EXISTS {copy}; CREATE TEMPORARY TABLE {copy} LIKE {STAGE}; \
                     INSERT INTO {copy} SELECT * FROM {STAGE}"
                ))?;
                self.current = number;
            }
            edits.push((mention.span, copy));
        }
        Ok(lexer::splice(statement, edits))
    }

    /// Drops every temporary table that the load may have made.
    pub fn clean_up(&self) -> String {
        let copies = (1..=self.made).map(|number| format!("{STAGE}_{number}"));
        format!("DROP TEMPORARY TABLE IF EXISTS {}", list(copies.chain([STAGE, REMOVALS, SPARED].map(str::to_owned))))
    }
}

/// Nothing tells equal rows apart. So all of a kind go, and those that are to stay come back as they were.
pub fn delete_copies(
    sql: &MysqlDialect,
    table: &TableName,
    all: &[Column],
    columns: &[Column],
    condition: &str,
) -> Vec<(Counted, String)> {
    let digest = |alias: &str| {
        let part = |column: &Column| {
            // A `FLOAT` as text has only six digits.
            let widen = if column.ty == Type::Float32 { " + 0e0" } else { "" };
            format!("COALESCE(SHA2({alias}.{}{widen}, 256), '')", quote(&column.name))
        };
        format!("UNHEX(SHA2(CONCAT_WS(',', {}), 256))", list(columns.iter().map(part)))
    };
    let is_stored = |column: &&Column| sql.table.iter().all(|table| !table.computed.contains(&column.name));
    let stored = list(all.iter().filter(is_stored).map(|column| quote(&column.name)));
    let (table, staged) = (sql.table(table), digest("s"));
    let doomed = format!("{table} AS t STRAIGHT_JOIN {REMOVALS} AS r ON r._highwater_kind = {}", digest("t"));
    let count = format!(
        "CREATE TEMPORARY TABLE {REMOVALS} (_highwater_kind binary(32) PRIMARY KEY) \
         SELECT {staged} AS _highwater_kind, COUNT(*) AS _highwater_wanted FROM {STAGE} AS s WHERE {condition} GROUP BY 1"
    );
    let spare = format!(
        "CREATE TEMPORARY TABLE {SPARED} SELECT {stored} FROM (SELECT {stored}, _highwater_wanted, \
         ROW_NUMBER() OVER (PARTITION BY _highwater_kind) AS _highwater_place FROM {doomed}) AS copies \
         WHERE _highwater_place > _highwater_wanted"
    );
    vec![
        (Counted::Not, count),
        (Counted::Not, spare),
        (Counted::Deleted, format!("DELETE t FROM {doomed}")),
        (Counted::Restored, format!("INSERT INTO {table} ({stored}) SELECT {stored} FROM {SPARED}")),
    ]
}
