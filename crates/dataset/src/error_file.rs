//! Changes a table and its error table together, though they are two files.
//!
//! The new error rows are first published under another name, marked with the state that the table is about to
//! get. Publishing the table decides: from then on the mark matches, and whoever comes next finishes the job.

use highwater_core::name::{self, TableName};
use highwater_core::{Result, Session};

use crate::format::{Format, Snapshot};
use crate::revise;
use crate::scan::View;

pub fn interim_name(table: &TableName) -> String {
    format!("_highwater_errors_{}", name::fingerprint(&table.name))
}

/// The error rows that belong to a table with this state.
pub fn open<F: Format>(format: &F, table: &TableName, state: Option<&str>) -> Result<Option<F::Snapshot>> {
    match format.open(&interim_name(table))?.filter(|interim| interim.state() == state) {
        None => format.open(&table.errors().name),
        interim => Ok(interim),
    }
}

/// Moves interim error rows to their place if the table got the state that they were written for, and discards them
/// otherwise. The table's lock has to be held.
pub fn settle<F: Format>(format: &F, table: &TableName, state: Option<&str>, session: &Session) -> Result<()> {
    let (name, errors) = (interim_name(table), table.errors().name);
    let Some(interim) = format.open(&name)? else { return Ok(()) };
    if interim.state() == state {
        let draft = format.draft(&errors, interim.columns(), format.open(&errors)?.as_ref())?;
        revise::copy(&View { snapshot: &interim, table: &name, session }, draft)?;
    }
    format.remove(&name)
}
