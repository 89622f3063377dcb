//! The programs that Highwater is timed against.

use std::path::PathBuf;
use std::process::Command;

use highwater_testkit::servers::PostgresServer;
use highwater_testkit::{succeed, tools};

const DUCKDB: [&str; 4] = [
    "duckdb==1.5.5",
    "duckdb-cli==1.5.5",
    "duckdb-extension-postgres-scanner==1.5.5",
    "duckdb-extension-sqlite-scanner==1.5.5",
];

pub fn shell(script: &str) -> Command {
    let mut shell = Command::new("bash");
    shell.args(["-e", "-o", "pipefail", "-c", script]);
    shell
}

/// The words that start psql on a database, up to its SQL. Debian's wrapper script would add to its time.
pub fn psql(url: &str) -> String {
    format!("{} --no-psqlrc --quiet {url} --command", PostgresServer::programs().join("psql").display())
}

/// `options` are further arguments, in Python.
pub fn apitap(source: &str, target: &str, table: &str, options: &str) -> Command {
    let mut python = Command::new(tools::pypi("apitap", &["apitap==0.63.0", "pyarrow"]).join("bin/python"));
    python.args(["-c", &format!("import apitap; apitap.transfer({source:?}, {target:?}, table={table:?}, {options})")]);
    python
}

/// DuckDB's own binary, with its scanners for `systems` loaded.
pub fn duckdb(systems: &[&str], sql: &str) -> Command {
    let find = |name: &str| {
        let found = succeed(
            Command::new("find").arg(tools::pypi("duckdb", &DUCKDB).join("lib")).args(["-type", "f", "-name", name]),
        );
        PathBuf::from(found.lines().next().unwrap_or_else(|| panic!("DuckDB's packages have no {name}")))
    };
    let load: String = systems
        .iter()
        .map(|system| format!("LOAD '{}';", find(&format!("{system}_scanner.duckdb_extension")).display()))
        .collect();
    let mut duckdb = Command::new(find("duckdb"));
    duckdb.args([
        "-bail",
        "-csv",
        "-noheader",
        "-c",
        &format!("SET autoinstall_known_extensions = false; {load} {sql}"),
    ]);
    duckdb
}
