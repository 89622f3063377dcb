//! Runs a program, and keeps its output.

use std::process::Stdio;

use highwater_core::reading::Reading;
use highwater_core::variable::Variables;
use highwater_core::{Error, Result, Stop, program};

use crate::content::Content;

/// Nothing is read before the program has succeeded, so one that fails halfway changes nothing.
pub fn output(arguments: &[String], reading: &Reading, variables: &Variables, stop: &Stop) -> Result<Content> {
    let output = tempfile::tempfile().map_err(Error::Scratch)?;
    program::run(
        arguments,
        &reading.folder,
        variables,
        Stdio::null(),
        output.try_clone().map_err(Error::Scratch)?.into(),
        stop,
    )?;
    Content::of_temporary(output)
}
