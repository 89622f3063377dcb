//! Microsoft SQL Server 2016 and later.

use highwater_core::data::{Limits, Type};
use highwater_sql::lexer::Syntax;

use super::standard::{DELETE_JOINED, STANDARD, TOP};
use super::{Catalog, Product, Setup, Sql, Types};
use crate::limits::{days, integers};
use crate::types::Declared;

pub const SQL_SERVER: Product = Product {
    name: "SQL Server over ODBC",
    marks: &["sql server", "msodbcsql"],
    setup: Setup {
        source: &["IF (SELECT snapshot_isolation_state FROM sys.databases WHERE database_id = DB_ID()) = 1 \
             SET TRANSACTION ISOLATION LEVEL SNAPSHOT"],
        target: &["SET XACT_ABORT ON; SET NOCOUNT OFF"],
        lock: &["UPDATE {table} WITH (ROWLOCK, NOWAIT) SET {set} WHERE {row}"],
        busy: &["1222"],
        ..STANDARD.setup
    },
    catalog: Catalog {
        about: Some(
            "SELECT SCHEMA_NAME(), CONCAT(@@SERVERNAME, '/', DB_NAME()), NULL, \
             CONVERT(VARCHAR(40), CAST(SYSDATETIMEOFFSET() AS DATETIMEOFFSET(6)), 121), NULL",
        ),
        tables: Some("SELECT SCHEMA_NAME(schema_id), name FROM sys.tables WHERE is_ms_shipped = 0 ORDER BY 1, 2"),
        columns: Some(
            "SELECT c.name, CONCAT(t.name, CASE \
             WHEN t.name IN ('decimal', 'numeric') THEN CONCAT('(', c.precision, ',', c.scale, ')') \
             WHEN t.name IN ('time', 'datetime2', 'datetimeoffset') THEN CONCAT('(', c.scale, ')') \
             WHEN t.name LIKE '%var[cb]%' AND c.max_length = -1 THEN '(max)' \
             WHEN t.name IN ('nchar', 'nvarchar') THEN CONCAT('(', c.max_length / 2, ')') \
             WHEN t.name IN ('char', 'varchar', 'binary', 'varbinary') THEN CONCAT('(', c.max_length, ')') END, \
             ' COLLATE ' + c.collation_name COLLATE DATABASE_DEFAULT), \
             CASE WHEN c.is_computed = 1 OR c.generated_always_type > 0 OR t.name = 'timestamp' THEN 'computed' \
             WHEN c.is_identity = 1 THEN 'sequenced' END FROM sys.columns AS c \
             CROSS APPLY (SELECT COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)) AS name) AS t \
             WHERE c.object_id = OBJECT_ID({table})",
        ),
        indexes: Some(
            "SELECT i.name, i.is_unique, COL_NAME(c.object_id, c.column_id), c.is_descending_key, i.has_filter \
             FROM sys.indexes AS i JOIN sys.index_columns AS c ON c.object_id = i.object_id \
             AND c.index_id = i.index_id \
             WHERE i.object_id = OBJECT_ID({table}) AND i.is_disabled = 0 AND c.key_ordinal > 0 ORDER BY i.name, c.key_ordinal",
        ),
        checks: Some(
            "SELECT name, CONCAT('CHECK (', definition, ')') FROM sys.check_constraints \
             WHERE parent_object_id = OBJECT_ID({table}) AND is_disabled = 0",
        ),
        foreign_keys: Some(
            "SELECT OBJECT_NAME(constraint_object_id), OBJECT_SCHEMA_NAME(parent_object_id), \
             OBJECT_NAME(parent_object_id), \
             COL_NAME(parent_object_id, parent_column_id), OBJECT_SCHEMA_NAME(referenced_object_id), \
             OBJECT_NAME(referenced_object_id), COL_NAME(referenced_object_id, referenced_column_id) \
             FROM sys.foreign_key_columns WHERE OBJECTPROPERTY(constraint_object_id, 'CnstIsDisabled') = 0 \
             ORDER BY constraint_column_id",
        ),
        identity: Some("SELECT OBJECT_ID({table})"),
        ..STANDARD.catalog
    },
    types: Types {
        boolean: "BIT",
        varchar: "NVARCHAR({n}) COLLATE Latin1_General_100_BIN2",
        text: "NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2",
        bytes: "VARBINARY(MAX)",
        longest_key: Some(440),
        document: "NVARCHAR(MAX)",
        uuid: Some("UNIQUEIDENTIFIER"),
        timestamp: "DATETIME2({n})",
        instant: Some("DATETIMEOFFSET({n})"),
        own: &[
            ("bit", Type::Bool),
            ("timestamp", Type::Bytes),
            ("datetime", Type::Timestamp(3)),
            ("smalldatetime", Type::Timestamp(0)),
            ("money", Type::Decimal(19, 4)),
            ("smallmoney", Type::Decimal(10, 4)),
        ],
        limits: own_limits,
        through_code_page: |declared| {
            let collation = declared.collation().filter(|_| matches!(declared.name(), "char" | "varchar" | "text"))?;
            Some(format!("CAST(CAST({{x}} COLLATE {collation} AS VARCHAR(8000)) AS NVARCHAR(4000))"))
        },
        ..STANDARD.types
    },
    sql: Sql {
        syntax: Syntax { bracket_names: true, ..STANDARD.sql.syntax },
        text_prefix: "N",
        bytes: "0x{x}",
        date: "CAST('{x}' AS DATE)",
        timestamp: "CAST('{x}' AS DATETIME2(6))",
        instant: "CAST('{x} +00:00' AS DATETIMEOFFSET(6))",
        // No collation minds trailing spaces.
        exact: |column| if column.ty.is_text() { "CAST(CAST({x} AS NVARCHAR(MAX)) AS VARBINARY(MAX))" } else { "{x}" },
        // A `datetime` that shows .007 is compared as .00666…, and so would not equal its own literal.
        ordered: |column| if column.ty == Type::Timestamp(3) { "CAST({x} AS DATETIME2(3))" } else { "{x}" },
        bytewise: Some("{x} COLLATE Latin1_General_100_BIN2"),
        limit: TOP,
        update: "UPDATE t SET {set} FROM {table} AS t, {from} WHERE {condition}",
        delete: DELETE_JOINED,
        spare_text: "CONCAT('~', {x})",
        widen_column: &["ALTER TABLE {table} ALTER COLUMN {definition}"],
        allow_identity: Some("SET IDENTITY_INSERT {table} ON"),
        length: Some("DATALENGTH({x})"),
        ..STANDARD.sql
    },
};

fn own_limits(declared: &Declared) -> Limits {
    let times = |ticks, first, last| Limits {
        ticks_per_minute: Some(ticks),
        range: days(Type::TIMESTAMP, first, last),
        ..Limits::default()
    };
    match declared.name() {
        "datetime" => times(300 * 60, (1753, 1, 1), (9999, 12, 31)),
        "smalldatetime" => times(1, (1900, 1, 1), (2079, 6, 6)),
        "tinyint" => integers(0, 255),
        _ => Limits::default(),
    }
}
