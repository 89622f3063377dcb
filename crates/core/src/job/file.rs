//! Reading the YAML of a job.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use indexmap::IndexMap;
use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::expand::expand;
use super::locate::locate;
use super::tables::is_wildcard;
use super::{Job, JobError, Notify, Schedule, Settings, Span};
use crate::name::Suggestion;
use crate::url::Url;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Highwater job")]
pub struct JobFile {
    /// The URL to read from. `${NAME}` comes from the environment, or from a `.env` beside the job.
    source: String,
    /// The URL to write to, likewise.
    target: String,
    /// The zone of calendar windows and of timestamps that carry none. Default: the source's own; UTC for SQLite
    /// and files.
    timezone: Option<String>,
    /// The first day of a week. Default: `sunday`.
    week_starts: Option<WeekStart>,
    /// The schema of target tables whose names give none.
    target_schema: Option<String>,
    /// Give up on the run after this long.
    timeout: Option<Span>,
    /// How often to try a table again after a passing fault, such as a lost connection. Default: 2.
    retries: Option<u32>,
    /// The most connections to open to each end. Default: 4.
    max_connections: Option<NonZeroUsize>,
    /// The size of the parts in which a big first load or refresh is read, and resumed. Default: 2000000.
    part_rows: Option<NonZeroU64>,
    /// When `serve` loads the tables: a cron line in `timezone`, or an interval such as `5 minutes`.
    schedule: Option<Schedule>,
    /// A program to tell when a load goes wrong.
    notify: Option<Notify>,
    /// Settings for every table that they fit.
    defaults: Option<Settings>,
    /// Each table's settings, under its name in the target. `"*"` and `"sales.*"` stand for the source's tables
    /// that are not named.
    tables: IndexMap<String, Option<Settings>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WeekStart {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

impl Job {
    /// `text` is the content of the file at `path`, and `lookup` gives the value of a `${NAME}`.
    pub fn parse(path: &Path, text: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self, JobError> {
        let file = &path.display().to_string();
        let parsed: JobFile = from_yaml(text).map_err(|error| explain(&error).at(file, text, error.location()))?;
        let at = |error: JobError, path: &[&str]| error.at(file, text, locate(text, path));
        let url = |key: &str, url: &str| expand(url, lookup).map(Url::new).map_err(|error| at(error, &[key]));
        let unknown_zone =
            |name| JobError::plain(format!("unknown time zone `{name}`"), "Write one like `Europe/Madrid`");
        let zone = |name: String| TimeZone::get(&name).map_err(|_| at(unknown_zone(name), &["timezone"]));

        if parsed.tables.is_empty() {
            return Err(at(
                JobError::plain("the job has no tables", "For all of them, write `\"*\": {}`"),
                &["tables"],
            ));
        }
        if let Some(mistake) = parsed.notify.as_ref().and_then(Notify::mistake) {
            return Err(at(mistake, &["notify"]));
        }
        let mut defaults = parsed.defaults.unwrap_or_default();
        defaults.schedule = defaults.schedule.or(parsed.schedule);
        defaults.part_rows = defaults.part_rows.or(parsed.part_rows);
        let mut entries = Vec::new();
        for (name, written) in parsed.tables {
            let written = written.unwrap_or_default();
            if written.skip.is_some() && !is_wildcard(&name) {
                let error = JobError::plain(format!("table `{name}`: `skip` would be ignored"), "It is for wildcards");
                return Err(at(error, &["tables", &name, "skip"]));
            }
            let settings = written.with_defaults(&defaults);
            settings.validate(&name).map_err(|misfit| {
                at(JobError::plain(misfit.problem, misfit.fix), &["tables", &name, misfit.key.unwrap_or_default()])
            })?;
            entries.push((name, settings));
        }
        Ok(Self {
            folder: Self::folder_of(path).to_owned(),
            source: url("source", &parsed.source)?,
            target: url("target", &parsed.target)?,
            timezone: parsed.timezone.map(zone).transpose()?,
            week_starts: parsed.week_starts.map_or(Weekday::Sunday, |day| Weekday::Monday.wrapping_add(day as i8)),
            target_schema: parsed.target_schema,
            timeout: parsed.timeout.map(Span::duration),
            retries: parsed.retries.unwrap_or(Self::DEFAULT_RETRIES),
            max_connections: parsed.max_connections.map_or(Self::DEFAULT_CONNECTIONS, NonZeroUsize::get),
            notify: parsed.notify,
            entries,
        })
    }

    /// A job file's content as it is written, with no default filled in and no `${NAME}` replaced.
    pub fn as_written(text: &str) -> Result<Value, JobError> {
        from_yaml(text).map_err(|error| explain(&error))
    }

    /// A value as a job file has it: on one line, with quotes only where they are needed.
    pub fn to_yaml(value: &Value) -> String {
        let join = |parts: Vec<String>| parts.join(", ");
        let is_plain = |text: &str| {
            text.chars().all(|letter| letter.is_alphanumeric() || "_. ".contains(letter))
                && Self::as_written(text).is_ok_and(|read| read == text)
        };
        match value {
            Value::String(text) if is_plain(text) => text.clone(),
            Value::Array(items) => format!("[{}]", join(items.iter().map(Self::to_yaml).collect())),
            Value::Object(fields) => {
                format!(
                    "{{{}}}",
                    join(fields.iter().map(|(key, value)| format!("{key}: {}", Self::to_yaml(value))).collect())
                )
            }
            other => other.to_string(),
        }
    }

    pub fn folder_of(file: &Path) -> &Path {
        file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Replaces each `${NAME}` in a URL that was given on the command line.
    pub fn expand_url(url: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<Url, JobError> {
        expand(url, lookup).map(Url::new)
    }
}

pub(super) fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, serde_saphyr::Error> {
    // Strict booleans keep a column called `n` or `on` a name.
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true, with_snippet: false })
}

fn explain(error: &serde_saphyr::Error) -> JobError {
    use serde_saphyr::Error::*;
    match error.original_error() {
        SerdeUnknownField { field, expected, .. } => {
            JobError::plain(format!("unknown key `{field}`"), Suggestion::among(field, expected).to_string())
        }
        SerdeUnknownVariant { variant, expected, .. } => {
            JobError::plain(format!("unknown choice `{variant}`"), Suggestion::among(variant, expected).to_string())
        }
        SerdeMissingField { field, .. } => JobError::plain(format!("`{field}` is missing"), "Add it"),
        other => {
            let message = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
            JobError::plain(problem, "docs/job.md lists every key and the values that it takes")
        }
    }
}
