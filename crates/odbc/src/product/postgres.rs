//! PostgreSQL, through psqlODBC.

use highwater_core::data::Type;
use highwater_sql::lexer::Syntax;

use super::standard::{LIMIT, STANDARD, UPDATE_FROM, UPDATE_ROW};
use super::{Catalog, Product, Setup, Sql, Types};

pub const POSTGRES: Product = Product {
    name: "PostgreSQL over ODBC",
    marks: &["postgres", "psqlodbc"],
    setup: Setup {
        // Left alone, the driver holds a whole result in memory, rewrites line ends, and goes on after an error.
        attributes: &["UseDeclareFetch=1", "Fetch=2000", "LFConversion=0", "BoolsAsChar=0", "Protocol=7.4-1"],
        always: &["SET extra_float_digits = 3; SET standard_conforming_strings = on; SET client_encoding = 'UTF8'"],
        set_zone: Some("SET TIME ZONE {x}"),
        snapshot: &["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"],
        lock: &["SET LOCAL lock_timeout = 50", UPDATE_ROW, "SET LOCAL lock_timeout TO DEFAULT"],
        native_lock: Some(
            "SELECT pg_try_advisory_xact_lock(hashtextextended(lower(format('highwater %s.%s', {schema}, {name})), 0))::int",
        ),
        busy: &["55P03"],
        undoes_ddl: true,
        has_narrow_drivers: true,
        ..STANDARD.setup
    },
    catalog: Catalog {
        about: Some(
            "SELECT current_schema(), current_database() || ' on PostgreSQL cluster ' || system_identifier, \
             CASE WHEN NOT pg_is_in_recovery() THEN extract(epoch FROM pg_postmaster_start_time())::text END, \
             to_char(clock_timestamp(), 'YYYY-MM-DD HH24:MI:SS.USOF'), current_setting('TimeZone') \
             FROM pg_control_system()",
        ),
        schemas_are_catalogs: false,
        tables: Some(
            "SELECT schemaname, tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information_schema$)' \
             AND format('%I.%I', schemaname, tablename)::regclass NOT IN (SELECT inhrelid FROM pg_inherits) \
             ORDER BY 1, 2",
        ),
        columns: Some(
            "SELECT attname, format_type(atttypid, atttypmod), CASE WHEN attgenerated <> '' THEN 'computed' \
             WHEN pg_get_serial_sequence({table}, attname) IS NOT NULL THEN 'sequenced' END \
             FROM pg_attribute WHERE attrelid = to_regclass({table}) AND attnum > 0 AND NOT attisdropped",
        ),
        type_of: Some("pg_typeof(q.{x})::text"),
        indexes: Some(
            "SELECT c.relname, (indisunique AND NOT (t.relkind = 'r' AND t.relhassubclass))::int, attname, indoption[place] & 1, \
             (indpred IS NOT NULL OR amname <> 'btree')::int \
             FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am m ON m.oid = c.relam \
             JOIN pg_class t ON t.oid = indrelid \
             CROSS JOIN generate_series(0, indnkeyatts - 1) place \
             LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place] \
             WHERE indrelid = to_regclass({table}) AND indisvalid ORDER BY c.relname, place",
        ),
        checks: Some(
            "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = to_regclass({table}) \
             AND contype = 'c'",
        ),
        foreign_keys: Some(
            "SELECT conname, cn.nspname, c.relname, ca.attname, pn.nspname, p.relname, pa.attname \
             FROM pg_constraint k CROSS JOIN generate_subscripts(conkey, 1) place \
             JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace \
             JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace \
             JOIN pg_attribute ca ON ca.attrelid = c.oid AND ca.attnum = conkey[place] \
             JOIN pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = confkey[place] \
             WHERE contype = 'f' AND conparentid = 0 ORDER BY k.oid, place",
        ),
        identity: Some("SELECT to_regclass({table})::oid::text"),
        unsafe_engine: None,
    },
    types: Types {
        numeric: Some("NUMERIC"),
        longest_varchar: 10_485_760,
        text: "TEXT",
        bytes: "BYTEA",
        document: "TEXT",
        uuid: Some("UUID"),
        spells_floats: true,
        has_infinities: true,
        driver_converts: false,
        ..STANDARD.types
    },
    sql: Sql {
        syntax: Syntax { dollar_quotes: true, ..STANDARD.sql.syntax },
        booleans: ["FALSE", "TRUE"],
        bytes: "decode('{x}', 'hex')",
        date: "'{x}'",
        timestamp: "'{x}'",
        instant: "'{x}+00:00'",
        moment: Some("'{x}{offset}'"),
        length: Some("octet_length({x})"),
        // The driver would turn an infinite time into the year 9999, and drop an offset.
        projection: |column| match column.ty {
            Type::Instant(_) => "({x} AT TIME ZONE 'UTC')::text",
            Type::Date | Type::Time(_) | Type::Timestamp(_) => "{x}::text",
            _ if column.is_opaque() => "{x}::text",
            _ => "{x}",
        },
        exact: |column| if column.is_opaque() { "{x}::text" } else { "{x}" },
        bytewise: Some("{x} COLLATE \"C\""),
        same: "{a} IS NOT DISTINCT FROM {b}",
        same_in_join: "ARRAY[{a}] = ARRAY[{b}]",
        limit: LIMIT,
        insert: "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE {select}",
        from_array: Some("unnest(CAST(? AS {type}[]))"),
        update: UPDATE_FROM,
        row_address: &["tableoid", "ctid"],
        // Cheap random reads have a small change look its rows up, where the default would scan the table.
        analyze: &["SET LOCAL default_statistics_target = 5; ANALYZE {table}; \
             SET LOCAL default_statistics_target TO DEFAULT; SET LOCAL random_page_cost = 0.5"],
        add_key: Some("ALTER TABLE {table} ADD PRIMARY KEY {columns}"),
        widen_column: &["ALTER TABLE {table} ALTER {column} TYPE {type} USING {column}::{type}"],
        advance_sequence: &["SELECT setval(id, most) FROM (SELECT max({column}) AS most FROM {table}) AS one, \
             CAST(pg_get_serial_sequence({table_text}, {column_text}) AS regclass) AS id JOIN pg_sequence \
             ON seqrelid = id \
             WHERE most > COALESCE(pg_sequence_last_value(id), seqstart - 1)"],
        ..STANDARD.sql
    },
};
