//! Teradata 16 and later.

use highwater_core::data::Type;

use super::standard::{STANDARD, TOP};
use super::{Catalog, Product, Setup, Sql, Types};

pub const TERADATA: Product = Product {
    name: "Teradata over ODBC",
    marks: &["teradata", "tdataodbc"],
    setup: Setup {
        // The default is ASCII. In ANSI mode a value that is too long is an error, and not cut.
        attributes: &["CharacterSet=UTF16", "SessionMode=ANSI"],
        lock: &["LOCKING ROW FOR WRITE NOWAIT UPDATE {table} SET {set} WHERE {row}"],
        busy: &["7423", "-7423"],
        ..STANDARD.setup
    },
    catalog: Catalog {
        about: Some(
            "SELECT TRIM(DATABASE), CAST(NULL AS CHAR), CAST(NULL AS CHAR), \
             CAST(CURRENT_TIMESTAMP(6) AS VARCHAR(32)), CAST(NULL AS CHAR)",
        ),
        indexes: Some(
            "SELECT COALESCE(IndexName, TRIM(IndexNumber)), CASE \
             WHEN UniqueFlag = 'Y' THEN '1' END, ColumnName, '0', '0' \
             FROM DBC.IndicesV WHERE DatabaseName = {schema} AND TableName = {name} \
             ORDER BY IndexNumber, ColumnPosition",
        ),
        identity: Some(
            "SELECT CAST(CreateTimeStamp AS VARCHAR(26)) FROM DBC.TablesV WHERE DatabaseName = {schema} \
             AND TableName = {name}",
        ),
        ..STANDARD.catalog
    },
    types: Types {
        boolean: "BYTEINT",
        varchar: "VARCHAR({n}) CHARACTER SET UNICODE CASESPECIFIC",
        text: "VARCHAR(4000) CHARACTER SET UNICODE CASESPECIFIC",
        bytes: "VARBYTE(4000)",
        document: "CLOB CHARACTER SET UNICODE",
        own: &[("real", Type::Float64)],
        ..STANDARD.types
    },
    sql: Sql {
        bytes: "'{x}'XB",
        // The mark keeps trailing spaces from being ignored.
        exact: |column| if column.ty.is_text() { "(({x} || '.') (CASESPECIFIC))" } else { "{x}" },
        limit: TOP,
        // MERGE would have to match on the primary index.
        update: "UPDATE t FROM {table} AS t, {from} SET {set} WHERE {condition}",
        // A SET table would drop equal rows without a word.
        create_table: "CREATE MULTISET TABLE {table} ({parts})",
        create_index: "CREATE {unique}INDEX {name} {plain} ON {table}",
        drop_column: &["ALTER TABLE {table} DROP {column}"],
        widen_column: &["ALTER TABLE {table} ADD {column} {type}"],
        ..STANDARD.sql
    },
};
