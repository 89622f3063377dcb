//! Oracle Database 12.2 and later.

use highwater_core::data::{Limits, Type};

use super::standard::{STANDARD, UPDATE_ROW};
use super::{Catalog, Product, Setup, Sql, Types};
use crate::limits::significant;
use crate::types::Declared;

pub const ORACLE: Product = Product {
    name: "Oracle over ODBC",
    marks: &["oracle", "sqora"],
    setup: Setup {
        always: &["ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,' NLS_DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS' \
             NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF' \
             NLS_TIMESTAMP_TZ_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FFTZH:TZM' \
             NLS_COMP = BINARY NLS_SORT = BINARY"],
        set_zone: Some("ALTER SESSION SET TIME_ZONE = {x}"),
        snapshot: &["SET TRANSACTION READ ONLY"],
        lock: &["{select} FOR UPDATE NOWAIT", UPDATE_ROW],
        busy: &["54"],
        ddl_commits: true,
        ..STANDARD.setup
    },
    catalog: Catalog {
        about: Some(
            "SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'), \
             SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME') || '/' || SYS_CONTEXT('USERENV', 'CON_NAME'), NULL, \
             TO_CHAR(SYSTIMESTAMP, 'YYYY-MM-DD HH24:MI:SS.FF6TZH:TZM'), NULL FROM dual",
        ),
        tables: Some(
            "SELECT owner, table_name FROM all_tables WHERE nested = 'NO' AND secondary = 'N' \
             AND owner IN (SELECT username FROM all_users WHERE oracle_maintained = 'N') ORDER BY 1, 2",
        ),
        columns: Some(
            "SELECT column_name, CASE \
             WHEN data_type = 'NUMBER' AND data_scale IS NOT NULL \
             THEN 'NUMBER(' || COALESCE(data_precision, 38) || ',' || data_scale || ')' \
             WHEN data_type IN ('VARCHAR2', 'CHAR') \
             AND char_used = 'C' THEN data_type || '(' || char_length || ' CHAR)' \
             WHEN data_type LIKE '%CHAR%' THEN data_type || '(' || char_length || ')' \
             WHEN data_type = 'FLOAT' THEN 'FLOAT(' || data_precision || ')' \
             WHEN data_type = 'RAW' THEN 'RAW(' || data_length || ')' ELSE data_type END, \
             CASE WHEN virtual_column = 'YES' THEN 'computed' WHEN identity_column = 'YES' THEN 'sequenced' END \
             FROM all_tab_cols WHERE owner = {schema} AND table_name = {name}",
        ),
        indexes: Some(
            "SELECT i.index_name, DECODE(i.uniqueness, 'UNIQUE', '1'), c.column_name, DECODE(c.descend, 'DESC', \
             '1'), NULL \
             FROM all_indexes i JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name \
             WHERE i.table_owner = {schema} AND i.table_name = {name} ORDER BY i.index_name, c.column_position",
        ),
        checks: Some(
            "SELECT constraint_name, 'CHECK (' || search_condition_vc || ')' FROM all_constraints \
             WHERE owner = {schema} AND table_name = {name} AND constraint_type = 'C' AND status = 'ENABLED'",
        ),
        foreign_keys: Some(
            "SELECT k.constraint_name, c.owner, c.table_name, c.column_name, p.owner, p.table_name, p.column_name \
             FROM all_constraints k JOIN all_cons_columns c ON c.owner = k.owner \
             AND c.constraint_name = k.constraint_name \
             JOIN all_cons_columns p ON p.owner = k.r_owner AND p.constraint_name = k.r_constraint_name \
             AND p.position = c.position \
             WHERE k.constraint_type = 'R' AND k.status = 'ENABLED' \
             AND k.owner = COALESCE({schema}, SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')) ORDER BY c.position",
        ),
        identity: Some(
            "SELECT object_id FROM all_objects WHERE owner = {schema} AND object_name = {name} \
             AND object_type = 'TABLE'",
        ),
        ..STANDARD.catalog
    },
    types: Types {
        boolean: "NUMBER(1,0)",
        integers: ["NUMBER(5,0)", "NUMBER(10,0)", "NUMBER(19,0)"],
        double: "BINARY_DOUBLE",
        decimals: &[("NUMBER", 38, 38)],
        varchar: "VARCHAR2({n} CHAR)",
        text: "VARCHAR2(4000 CHAR)",
        bytes: "RAW(2000)",
        varbinary: "RAW({n})",
        longest_key: Some(1500),
        time: None,
        own: &[("date", Type::Timestamp(0)), ("float", Type::Numeric)],
        limits: own_limits,
        // A literal is in the database's character set, as these columns are.
        through_code_page: |declared| matches!(declared.name(), "char" | "varchar2" | "clob").then(|| "{x}".to_owned()),
        // A NUMBER with no precision is described so, and has up to 40 digits.
        described_float: Type::Numeric,
        empty_is_null: true,
        ..STANDARD.types
    },
    sql: Sql {
        as_before_alias: false,
        bytes: "HEXTORAW('{x}')",
        instant: "TIMESTAMP '{x} +00:00'",
        projection: |column| match column.ty {
            Type::Instant(_) => "TO_CHAR(SYS_EXTRACT_UTC({x}), 'YYYY-MM-DD HH24:MI:SS.FF9')",
            _ => "{x}",
        },
        row_list: Some("({x})"),
        select_values: "SELECT {x} FROM dual",
        // MERGE may not change a column that its ON clause reads, so the rows are found first.
        update: "MERGE INTO {table} t USING (SELECT t.ROWID AS address, {values} FROM {table} t, {from} \
             WHERE {condition}) s \
             ON (t.ROWID = s.address) WHEN MATCHED THEN UPDATE SET {set}",
        assignment: "t.{column} = s.value_{n}",
        row_address: &["ROWID"],
        // A descending index is one on an expression, which could not be recognized again.
        create_index: "CREATE {unique}INDEX {name} ON {table} {plain}",
        add_column: &["ALTER TABLE {table} ADD ({definition})"],
        widen_column: &["ALTER TABLE {table} MODIFY ({column} {type})"],
        ..STANDARD.sql
    },
};

fn own_limits(declared: &Declared) -> Limits {
    match (declared.name(), &declared.sizes[..]) {
        // Twenty bytes, with two digits in each.
        ("number", []) => Limits { significant: Some((20, 2)), digits: Some((126, 130)), ..Limits::default() },
        ("float", &[bits]) => significant((f64::from(bits) * std::f64::consts::LOG10_2).ceil() as i32),
        _ => Limits::default(),
    }
}
