//! Running a program that a job names.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::variable::Variables;
use crate::{Error, Result, Stop};

/// Runs it in the job's folder, with the variables in its environment, and kills it if the run is stopped.
/// A name with a folder in it is found from the job's folder, and any other on the search path.
pub fn run(
    arguments: &[String],
    folder: &Path,
    variables: &Variables,
    input: Stdio,
    output: Stdio,
    stop: &Stop,
) -> Result<()> {
    let Some((program, arguments)) = arguments.split_first() else { return Ok(()) };
    let failed = |problem: String| Error::Program { program: program.clone(), problem };
    let in_folder =
        std::path::absolute(folder.join(program)).ok().filter(|_| program.contains(std::path::is_separator));
    let mut command = Command::new(in_folder.unwrap_or_else(|| program.into()));
    command.args(arguments).current_dir(folder).stdin(input).stdout(output);
    for (name, value) in variables.environment() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let mut child = command.spawn().map_err(|error| failed(error.to_string()))?;
    loop {
        match child.try_wait().map_err(|error| failed(error.to_string()))? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(failed(status.to_string())),
            None => stop.sleep(Stop::POLL / 10).inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))?,
        }
    }
}
