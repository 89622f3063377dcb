//! SQLite, through the `sqliteodbc` driver.

use highwater_core::data::Type;
use highwater_sql::lexer::Syntax;

use super::standard::{LIMIT, STANDARD, UPDATE_ROW};
use super::{Catalog, Product, Setup, Sql, Types};

const PATIENCE: &str = "PRAGMA busy_timeout = 10000";

pub const SQLITE: Product = Product {
    name: "SQLite over ODBC",
    marks: &["sqlite"],
    setup: Setup {
        // Left alone, the driver holds a whole result in memory, waits long for a lock, and creates a missing file.
        attributes: &["StepAPI=1", "SyncPragma=FULL", "Timeout=50"],
        always: &[PATIENCE],
        source_attributes: &["NoCreat=1"],
        source: &["PRAGMA query_only = ON"],
        target: &["PRAGMA journal_mode = WAL"],
        lock: &["PRAGMA busy_timeout = 50", UPDATE_ROW, PATIENCE],
        busy: &["5"],
        undoes_ddl: true,
        is_one_file: true,
        has_narrow_drivers: true,
        measures_bytes_once: true,
        ..STANDARD.setup
    },
    catalog: Catalog {
        about: Some("SELECT NULL, file, NULL, NULL, NULL FROM pragma_database_list WHERE name = 'main'"),
        tables: Some(
            "SELECT NULL, name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name",
        ),
        columns: Some("SELECT name, type, NULL FROM pragma_table_info({name})"),
        indexes: Some(
            "SELECT i.name, i.\"unique\", c.name, c.\"desc\", i.partial \
             FROM pragma_index_list({name}) i, pragma_index_xinfo(i.name) c WHERE c.key ORDER BY i.name, c.seqno",
        ),
        checks: Some("SELECT NULL, sql FROM sqlite_master WHERE type = 'table' AND name = {name}"),
        foreign_keys: Some(
            "SELECT 'references ' || p.name || ' ' || k.id, NULL, c.name, k.\"from\", NULL, p.name, \
             COALESCE(k.\"to\", (SELECT name FROM pragma_table_info(p.name) WHERE pk = k.seq + 1)) \
             FROM sqlite_master c, pragma_foreign_key_list(c.name) k, sqlite_master p \
             WHERE c.type = 'table' AND p.type = 'table' AND p.name = k.\"table\" COLLATE NOCASE ORDER BY k.seq",
        ),
        // Nothing names a table for good, but one that somebody else put in the place of ours shows.
        identity: Some("SELECT instr(sql, '/* Highwater */') > 0 FROM sqlite_master WHERE name = {name}"),
        ..STANDARD.catalog
    },
    types: Types {
        integers: ["INTEGER"; 3],
        double: "REAL",
        // `TEXT` in a name keeps SQLite from rounding a long number.
        decimals: &[("DECIMAL", 15, 15), ("DECIMAL_TEXT", 38, 38)],
        numeric: Some("DECIMAL_TEXT"),
        varchar: "TEXT",
        text: "TEXT",
        bytes: "BLOB",
        document: "TEXT",
        uuid: Some("UUID"),
        time: Some("TIME"),
        timestamp: "TIMESTAMP",
        instant: Some("TIMESTAMPTZ"),
        are_loose: true,
        spells_floats: true,
        has_offsets: false,
        driver_converts: false,
        ..STANDARD.types
    },
    sql: Sql {
        syntax: Syntax { bracket_names: true, ..STANDARD.sql.syntax },
        date: "'{x}'",
        timestamp: "'{x}'",
        instant: "'{x}'",
        cast: |_| "{x}",
        // The driver would keep 15 digits of a float and end a text at a NUL. What is not UTF-8 breaks its row instead.
        projection: |column| match column.ty {
            Type::Bytes => "CAST({x} AS BLOB)",
            _ => {
                "CASE WHEN typeof({x}) = 'real' THEN quote({x}) \
                 WHEN typeof({x}) = 'blob' OR instr({x}, char(0)) THEN CAST(X'FF' AS TEXT) ELSE {x} END"
            }
        },
        exact: |column| if column.ty.is_text() { "{x} COLLATE BINARY" } else { "{x}" },
        // These are kept as text.
        ordered: |column| {
            if matches!(column.ty, Type::Numeric | Type::Decimal(16.., _)) { "CAST({x} AS NUMERIC)" } else { "{x}" }
        },
        bytewise: Some("{x} COLLATE BINARY"),
        same: "{a} IS {b}",
        same_in_join: "{a} IS {b}",
        row_list: Some("(SELECT * FROM (VALUES {x}))"),
        limit: LIMIT,
        insert: "INSERT OR ABORT INTO {table} ({columns}) {select}",
        update: "UPDATE OR ABORT {table} AS t SET {set} FROM {from} WHERE {condition}",
        delete: "DELETE FROM {table} WHERE _rowid_ IN (SELECT t._rowid_ FROM {from} JOIN {table} AS t ON {condition})",
        row_address: &["_rowid_"],
        spare_text: "char(1) || {x}",
        analyze: &["PRAGMA analysis_limit = 100", "ANALYZE temp.{table}"],
        create_table: "CREATE TABLE {table} (/* Highwater */ {parts})",
        widen_column: &[
            "ALTER TABLE {table} ADD _highwater_wider {type}",
            "UPDATE {table} SET _highwater_wider = {value}",
            "ALTER TABLE {table} DROP COLUMN {column}",
            "ALTER TABLE {table} RENAME COLUMN _highwater_wider TO {column}",
        ],
        ..STANDARD.sql
    },
};
