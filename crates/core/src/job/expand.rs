//! Fills in each `${NAME}` in a URL.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::JobError;

pub fn expand(url: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<String, JobError> {
    let mut expanded = String::new();
    let mut rest = url;
    while let Some((before, (name, after))) =
        rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
    {
        let fix = "Set it in the environment, or in a `.env` beside the job file";
        let value = lookup(name).ok_or_else(|| JobError::plain(format!("`${{{name}}}` has no value"), fix))?;
        expanded += before;
        // A password is taken as it is, so characters that mean something in a URL are escaped.
        let is_password = (expanded.contains("://") && expanded.ends_with(':') && after.starts_with('@'))
            || (expanded.contains("://") && expanded.ends_with("password="));
        if is_password {
            expanded.extend(utf8_percent_encode(&value, NON_ALPHANUMERIC));
        } else {
            expanded += &value;
        }
        rest = after;
    }
    Ok(expanded + rest)
}
