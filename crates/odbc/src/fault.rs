//! ODBC's diagnostics as Highwater's errors.

use highwater_core::Error;
use highwater_core::plan::Refusal;

use crate::product::Product;

/// The SQLSTATE, and the database's own number.
pub fn codes(error: &odbc_api::Error) -> Option<(&str, i32)> {
    match error {
        odbc_api::Error::Diagnostics { record, .. } => Some((record.state.as_str(), record.native_error)),
        _ => None,
    }
}

fn message(error: &odbc_api::Error) -> String {
    match error {
        odbc_api::Error::Diagnostics { record, .. } => {
            let text = String::from_utf16_lossy(&record.message);
            let words: Vec<_> = text.trim_end_matches('\0').split_whitespace().collect();
            format!("{} (SQLSTATE {})", words.join(" "), record.state.as_str())
        }
        other => other.to_string(),
    }
}

/// A lost connection, a deadlock and a server that shuts down may all pass.
pub fn of_statement(error: &odbc_api::Error, product: &Product) -> Error {
    let (message, state) = (message(error), codes(error).map_or("", |(state, _)| state));
    // Two loads that create PostgreSQL tables at once can pick the same name for a type or an index.
    let lost_a_race = state == "23505" && message.contains("name_nsp_index");
    let passing = lost_a_race || ["08", "40", "57P"].iter().any(|class| state.starts_with(class));
    Error::Database { system: product.name, message, passing }
}

/// Drivers use the states loosely, so the message has a say too.
pub fn of_connecting(error: &odbc_api::Error, place: String) -> Error {
    let (cause, state) = (message(error), codes(error).map_or("", |(state, _)| state));
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| cause.to_lowercase().contains(phrase));
    let (fix, passing) = if state.starts_with("IM") || says(&["can't open lib"]) {
        ("Install the driver, and name it as odbcinst.ini does or by its file's path; or check the DSN", false)
    } else if says(&["unknown database", "cannot open database", "fatal: database", "connect failed"]) {
        ("Check the database's name", false)
    } else if state.starts_with("28") || says(&["password", "fatal: role"]) {
        ("Check the user and the password", false)
    } else if says(&["ssl", "tls", "certificate"]) {
        ("Check the driver's TLS settings", false)
    } else {
        ("Check the server's name and port, and that it is running", true)
    };
    Error::Connect { place, cause, fix, passing }
}

pub fn refusal(problem: impl Into<String>) -> Error {
    Refusal::Unsupported(problem.into()).into()
}
