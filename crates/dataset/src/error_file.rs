//! Changes a table and its error table together, though they are two files.
//!
//! The new error rows are first published under a name made from the state that the table is about to get.
//! Publishing the table decides: from then on that name is looked for, and whoever comes next finishes the job. No
//! lock is relied on, since runs on two machines can write to one bucket.

use highwater_core::name::{TableName, fingerprint};
use highwater_core::{Result, Session};

use crate::format::{Format, Snapshot};
use crate::revise;
use crate::scan::View;

fn interim_prefix(table: &TableName) -> String {
    format!("_highwater_errors_{}_", fingerprint(&table.name))
}

pub fn interim_name(table: &TableName, state: &str) -> String {
    interim_prefix(table) + &fingerprint(state)
}

/// The error rows that belong to a table with this state.
pub fn open<F: Format>(format: &F, table: &TableName, state: Option<&str>) -> Result<Option<F::Snapshot>> {
    match state.map(|state| format.open(&interim_name(table, state))).transpose()?.flatten() {
        None => format.open(&table.errors().name),
        interim => Ok(interim),
    }
}

/// Moves the interim error rows of this state to their place.
pub fn settle<F: Format>(format: &F, table: &TableName, state: &str, session: &Session) -> Result<()> {
    let (name, errors) = (interim_name(table, state), table.errors().name);
    let Some(interim) = format.open(&name)? else { return Ok(()) };
    let settled = format.open(&errors)?;
    // If they have gone by now, `settled` may be from a later commit, and must not be replaced.
    if format.open(&name)?.is_none() {
        return Ok(());
    }
    let draft = format.draft(&errors, interim.columns(), settled.as_ref())?;
    revise::copy(&View { snapshot: &interim, table: &name, session }, draft)?;
    format.remove(&name)
}

/// The interim tables of other runs. Once a commit that follows this listing succeeds, theirs no longer can.
pub fn rivals<F: Format>(format: &F, table: &TableName) -> Vec<String> {
    let (mut tables, prefix) = (format.tables().unwrap_or_default(), interim_prefix(table));
    tables.retain(|name| name.starts_with(&prefix));
    tables
}
