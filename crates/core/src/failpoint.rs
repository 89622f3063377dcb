//! Named places at which tests make a run fail, die or wait.

use crate::{Error, Result};

/// Does nothing, unless built with the `failpoints` feature and `HIGHWATER_FAILPOINT` is `NAME=ACTION`.
///
/// The action `die` ends the process with no clean-up, `wait` says so on stderr and blocks until stdin
/// has a line, and any other fails the table.
pub fn failpoint(name: &'static str) -> Result<()> {
    if !cfg!(feature = "failpoints") {
        return Ok(());
    }
    let setting = std::env::var("HIGHWATER_FAILPOINT").unwrap_or_default();
    match setting.split_once('=').filter(|(armed, _)| *armed == name) {
        None => Ok(()),
        Some((_, "die")) => std::process::abort(),
        Some((_, "wait")) => {
            eprintln!("waiting at {name}");
            std::io::stdin().read_line(&mut String::new()).map(drop).map_err(|_| Error::Failpoint(name))
        }
        Some(_) => Err(Error::Failpoint(name)),
    }
}
