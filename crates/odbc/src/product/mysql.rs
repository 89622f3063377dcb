//! MariaDB and MySQL.

use highwater_core::data::{Limits, Type, Value};
use highwater_sql::lexer::Syntax;

use super::standard::{DELETE_JOINED, LIMIT, STANDARD, UPDATE_ROW};
use super::{Catalog, Product, Setup, Sql, Types};
use crate::limits::integers;
use crate::types::Declared;

const BYTEWISE: &str = "CAST(CONVERT({x} USING utf8mb4) AS BINARY)";

pub const MARIADB: Product = Product {
    name: "MariaDB over ODBC",
    marks: &["mariadb", "maodbc"],
    setup: Setup {
        attributes: &["CHARSET=utf8mb4"],
        // The server cuts what a query aggregates to this length.
        source: &[
            "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            "SET group_concat_max_len = 1073741824",
        ],
        // Strictness makes a value that would be cut an error.
        target: &[
            "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
            "SET sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION')",
            // Only MariaDB reads the comment. It has no hash joins otherwise.
            "SET autocommit = 1 /*M!, join_cache_level = 4 */",
        ],
        lock: &["{select} FOR UPDATE NOWAIT", UPDATE_ROW],
        native_lock: Some("SELECT GET_LOCK('highwater run {fingerprint}', 0)"),
        busy: &["1205", "3572"],
        ddl_commits: true,
        has_narrow_drivers: true,
        ..STANDARD.setup
    },
    catalog: Catalog {
        about: Some(
            "SELECT DATABASE(), CONCAT(@@hostname, ':', @@port, '/', DATABASE()), NULL, \
             CONCAT(NOW(6), IF(NOW() < UTC_TIMESTAMP(), '-', '+'), \
             TIME_FORMAT(SEC_TO_TIME(ABS(TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()))), '%H:%i')), \
             IF(@@time_zone = 'SYSTEM', IF(@@system_time_zone = 'UTC', 'UTC', NULL), \
             REPLACE(@@time_zone, '+00:00', 'UTC'))",
        ),
        schemas_are_catalogs: true,
        columns: Some(
            "SELECT column_name, CONCAT(column_type, COALESCE(CONCAT(' COLLATE ', collation_name), ''), \
             IF(data_type = 'datetime' AND column_comment = 'highwater: in UTC', \
             ' COMMENT ''highwater: in UTC''', '')), \
             CASE WHEN generation_expression <> '' THEN 'computed' \
             WHEN extra LIKE '%auto_increment%' THEN 'sequenced' END \
             FROM information_schema.columns WHERE table_schema = {schema} AND table_name = {name}",
        ),
        indexes: Some(
            "SELECT index_name, 1 - non_unique, column_name, collation = 'D', \
             sub_part IS NOT NULL OR index_type <> 'BTREE' \
             FROM information_schema.statistics WHERE table_schema = {schema} AND table_name = {name} \
             ORDER BY 1, seq_in_index",
        ),
        checks: Some(
            "SELECT constraint_name, CONCAT('CHECK (', check_clause, ')') FROM information_schema.check_constraints \
             WHERE constraint_schema = {schema} AND table_name = {name}",
        ),
        foreign_keys: Some(
            "SELECT constraint_name, table_schema, table_name, column_name, \
             referenced_table_schema, referenced_table_name, referenced_column_name \
             FROM information_schema.key_column_usage \
             WHERE table_schema = COALESCE(NULLIF({schema}, ''), DATABASE()) AND referenced_table_name IS NOT NULL \
             ORDER BY ordinal_position",
        ),
        // Nothing names a table for good, but one that somebody else put in the place of ours has other options.
        identity: Some(
            "SELECT create_options LIKE '%row_format=DYNAMIC%' AND table_collation LIKE 'utf8mb4%bin' \
             FROM information_schema.tables WHERE table_schema = {schema} AND table_name = {name}",
        ),
        unsafe_engine: Some(
            "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine) \
             WHERE table_schema = {schema} AND table_name = {name} AND transactions = 'NO'",
        ),
        ..STANDARD.catalog
    },
    types: Types {
        boolean: "TINYINT",
        decimals: &[("DECIMAL", 65, 30)],
        // Longer ones would soon fill the 64 kB that a row may have.
        longest_varchar: 255,
        text: "LONGTEXT",
        bytes: "LONGBLOB",
        longest_key: Some(760),
        document: "LONGTEXT",
        timestamp: "DATETIME({n})",
        // TIMESTAMP ends in 2038. The native connector goes by the same comment.
        instant: Some("DATETIME({n}) COMMENT 'highwater: in UTC'"),
        own: &[("float", Type::Float32), ("bit", Type::Bytes)],
        limits: own_limits,
        through_code_page: |declared| {
            let set = declared.collation()?.split('_').next().filter(|set| *set != "utf8mb4")?;
            Some(format!("CONVERT(CONVERT({{x}} USING {set}) USING utf8mb4)"))
        },
        default_digits: 0,
        pads: false,
        has_unsigned: true,
        has_offsets: false,
        driver_converts: false,
        ..STANDARD.types
    },
    sql: Sql {
        syntax: Syntax { backslash_escapes: true, hash_comments: true, ..STANDARD.sql.syntax },
        hex_text: Some("_utf8mb4 X'{x}'"),
        instant: "TIMESTAMP '{x}'",
        // CAST has names of its own for the types.
        cast: |ty| match ty {
            Type::Bool | Type::Int16 | Type::Int32 | Type::Int64 => "CAST({x} AS SIGNED)",
            Type::Decimal(..) => "CAST({x} AS {type})",
            Type::Float32 | Type::Float64 => "CAST({x} AS DOUBLE)",
            Type::Date => "CAST({x} AS DATE)",
            Type::Time(_) => "CAST({x} AS TIME(6))",
            Type::Timestamp(_) | Type::Instant(_) => "CAST({x} AS DATETIME(6))",
            Type::Bytes => "CAST({x} AS BINARY)",
            _ => "CAST({x} AS CHAR)",
        },
        length: Some("LENGTH({x})"),
        // The driver would hand over a zero date as NULL, and six digits of a float.
        projection: |column| match column.ty {
            Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::Instant(_) => "CAST({x} AS CHAR)",
            Type::Float32 => "CAST({x} AS DOUBLE)",
            _ => "{x}",
        },
        // Only the start of a long value is sorted, and so tells it from others in a window.
        exact: |column| match column.ty {
            Type::Text(Some(_)) => BYTEWISE,
            Type::Text(None) => "SHA2(CONVERT({x} USING utf8mb4), 256)",
            Type::Bytes => "SHA2({x}, 256)",
            _ => "{x}",
        },
        has_loose_text: true,
        bytewise: Some(BYTEWISE),
        same: "{a} <=> {b}",
        same_in_join: "{a} <=> {b}",
        row_list: Some("({x})"),
        limit: LIMIT,
        update: "UPDATE {table} AS t, {from} SET {set} WHERE {condition}",
        assignment: "t.{column} = {value}",
        delete: DELETE_JOINED,
        spare_text: "CONCAT('~', HEX({x}))",
        create_table: "CREATE TABLE {table} ({parts}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC COLLATE = utf8mb4_nopad_bin",
        trust_references: Some("SET foreign_key_checks = 0"),
        widen_column: &["ALTER TABLE {table} MODIFY {definition}"],
        ..STANDARD.sql
    },
};

pub const MYSQL: Product = Product {
    name: "MySQL over ODBC",
    marks: &["mysql", "myodbc"],
    catalog: Catalog { checks: None, ..MARIADB.catalog },
    sql: Sql {
        create_table: "CREATE TABLE {table} ({parts}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC COLLATE = utf8mb4_0900_bin",
        ..MARIADB.sql
    },
    ..MARIADB
};

fn own_limits(declared: &Declared) -> Limits {
    let of_bits = |bits: u32| match declared.is_unsigned {
        true => integers(0, (1 << bits) - 1),
        false => integers(-1 << (bits - 1), (1 << (bits - 1)) - 1),
    };
    match (declared.name(), &declared.sizes[..]) {
        ("tinyint", _) => of_bits(8),
        ("smallint", _) if declared.is_unsigned => of_bits(16),
        ("mediumint", _) => of_bits(24),
        ("int", _) if declared.is_unsigned => of_bits(32),
        ("bigint", _) if declared.is_unsigned => {
            Limits { range: Some((Value::Decimal(0, 0), Value::Decimal(u64::MAX.into(), 0))), ..Limits::default() }
        }
        // A number below 100 is taken for a year of two digits.
        ("year", _) => integers(1901, 2155),
        ("bit", &[bits]) => Limits { exact_bytes: Some((bits as usize).div_ceil(8)), ..Limits::default() },
        _ => Limits::default(),
    }
}
