//! The `init` command: a job file from the source's own catalog.

mod advice;

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use advice::Mechanism;
use highwater::{Error, Job, JobError, Pipeline, Request, Settings};
use highwater_core::name::{TableName, fingerprint};
use highwater_core::source::{Origin, Reader, Selection};
use highwater_core::variable::Variables;
use highwater_core::{AtPath, url};
use serde::Serialize;
use serde_json::json;

use super::args::Init;
use super::print::{self, complain, say};
use super::{Failure, Invocation};

const HEADING: &str = "\
# Written by `highwater init`. `highwater plan` shows what it would do, and `highwater run` does it.
# A table has a cursor only where the database itself moves it. `mirror` needs none, and is always right.
";

#[derive(Serialize)]
struct Suggestion {
    table: String,
    mode: &'static str,
    key: Vec<String>,
    cursor: Option<String>,
    why: Vec<String>,
    /// Set for a table that cannot be read, which is left out of the job.
    error: Option<String>,
}

pub(super) fn run(invocation: &Invocation, Init { source, target, output }: &Init) -> Result<(), Failure> {
    if output.exists() {
        let problem = format!("{} exists, and is left as it is", output.display());
        return Err(JobError::plain(problem, "Name another file with --output").into());
    }
    let folder = Job::folder_of(output);
    let lookup = highwater::environment(folder)?;
    let everything = vec![("*".to_owned(), Settings::default())];
    let job = Job::new(Job::expand_url(source, &lookup)?, Job::expand_url(target, &lookup)?, everything)?;
    let pipeline = Pipeline::new(Job { folder: folder.to_owned(), ..job })?;
    let (engine, tables) = invocation.start(&pipeline, &[], Request::default(), &|_| {})?;

    let failed = |error: Error| Failure::Run(engine.message(&error));
    let mechanisms = list_mechanisms(engine.reader().map_err(failed)?.as_mut()).unwrap_or_else(|error| {
        complain(&format!("warning: no cursor is suggested: {}", engine.message(&error)));
        HashMap::new()
    });
    let (mut reader, mut suggestions) = (engine.reader().map_err(failed)?, Vec::new());
    for table in tables {
        let mut suggestion = Suggestion {
            table: table.label.clone(),
            mode: "mirror",
            key: Vec::new(),
            cursor: None,
            why: Vec::new(),
            error: None,
        };
        // A database can say without the target. Files are described as a load would read them.
        match reader.describe(&table.origin, &Variables::default()).or_else(|_| engine.describe(&table)) {
            Ok(described) => {
                let own = described.name.as_ref().and_then(|name| {
                    let loosely = || mechanisms.iter().find(|(other, _)| is_same(name, other)).map(|(_, own)| own);
                    mechanisms.get(name).or_else(loosely)
                });
                let advice::Advice { cursor, why } = advice::advise(&described, own.map_or(&[], Vec::as_slice));
                let mode = if cursor.is_some() { "merge" } else { "mirror" };
                suggestion = Suggestion { mode, key: described.primary_key(), cursor, why, ..suggestion };
            }
            Err(error) => {
                complain(&format!("warning: {} is left out: {}", suggestion.table, engine.message(&error)));
                suggestion.error = Some(engine.message(&error));
                reader = engine.reader().map_err(failed)?;
            }
        }
        suggestions.push(suggestion);
    }
    if suggestions.iter().all(|suggestion| suggestion.error.is_some()) {
        return Err(Failure::Run("the source has no table that can be read, so no job was written".to_owned()));
    }

    let mut text = HEADING.to_owned() + &connection("source", source, folder)? + &connection("target", target, folder)?;
    text += "# schedule: 15 minutes    # for `highwater serve`\n\ntables:";
    text.extend(suggestions.iter().map(Suggestion::yaml));
    File::create_new(output).and_then(|mut file| file.write_all(text.as_bytes())).at(output)?;
    if invocation.json {
        print::json(&json!({ "job": output, "tables": suggestions }));
    } else {
        let merged = suggestions.iter().filter(|suggestion| suggestion.cursor.is_some()).count();
        let (file, tables) = (output.display(), suggestions.len());
        say(&format!("Wrote {file}: {tables} tables, {merged} with a cursor. Read it, then: highwater run {file}"));
    }
    Ok(())
}

/// Letter case counts, but either side may leave out the schema.
fn is_same(a: &TableName, b: &TableName) -> bool {
    a.name == b.name && (a.schema.is_none() || b.schema.is_none())
}

fn list_mechanisms(reader: &mut dyn Reader) -> Result<HashMap<TableName, Vec<Mechanism>>, Error> {
    let mut found = HashMap::<_, Vec<_>>::new();
    let Some(sql) = reader.mechanisms() else { return Ok(found) };
    let origin = Origin::Query(sql.to_owned());
    let described = reader.describe(&origin, &Variables::default())?;
    for part in reader.split(&Selection::of(origin, &described, Variables::default()), 1)? {
        reader.read(&part, &mut |batch| {
            for row in batch.into_rows()?.to_values(&described.columns) {
                let texts: Vec<_> = row.iter().map(ToString::to_string).collect();
                let Ok([schema, table, kind, name, definition]) = <[_; 5]>::try_from(texts) else { continue };
                let table = TableName { schema: Some(schema).filter(|schema| !schema.is_empty()), name: table };
                found.entry(table).or_default().push(Mechanism { kind, name, definition });
            }
            Ok(())
        })?;
    }
    Ok(found)
}

/// A job file tends to be shared, so a URL with a password in it goes into `.env`, which only its owner can read.
fn connection(key: &str, url: &str, folder: &Path) -> Result<String, Error> {
    let mut parts = url.split("${");
    let literal: String =
        parts.next().into_iter().chain(parts.map(|part| part.split_once('}').map_or(part, |(_, rest)| rest))).collect();
    let masked = url::mask(&literal);
    if masked.replace("***", "") == literal {
        return Ok(format!("{key}: {}\n", scalar(url)));
    }
    let name = format!("{key}_URL_{}", &fingerprint(&masked)[..6]).to_uppercase();
    let (path, mut options) = (folder.join(".env"), File::options());
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // In a `.env`, only what is outside single quotes is expanded.
    let quoted = url.replace('\'', r"'\''");
    let quoted = quoted.split_inclusive('}').map(|part| match part.rsplit_once("${") {
        Some((before, variable)) => format!("{before}'${{{variable}'"),
        None => part.to_owned(),
    });
    let line = format!("\n{name}='{}'\n", quoted.collect::<String>());
    options.create(true).append(true).open(&path).and_then(|mut file| file.write_all(line.as_bytes())).at(&path)?;
    complain(&format!("note: the {key}'s URL has a password, so it is in {}", path.display()));
    Ok(format!("{key}: ${{{name}}}    {}", comment(&format!("in .env: {masked}"))))
}

impl Suggestion {
    fn yaml(&self) -> String {
        if let Some(error) = &self.error {
            return format!("\n  {}", comment(&format!("{} is left out: {error}", self.table)));
        }
        let mut text = "\n".to_owned();
        text.extend(self.why.iter().map(|sentence| format!("  {}", comment(sentence))));
        text += &format!("  {}:\n", scalar(&self.table));
        // With no `mode`, a target that somebody else filled is refused, as it should be in a job nobody has read yet.
        text += if self.cursor.is_some() { "    mode: merge\n" } else { "    # mode: mirror is the default\n" };
        if !self.key.is_empty() {
            text +=
                &format!("    key: [{}]\n", self.key.iter().map(|name| scalar(name)).collect::<Vec<_>>().join(", "));
        }
        if let Some(cursor) = &self.cursor {
            text += &format!("    cursor: {}\n    deletes: missing\n", scalar(cursor));
        }
        text
    }
}

/// One line, whatever a name holds.
fn comment(text: &str) -> String {
    format!("# {}\n", text.replace(char::is_control, " "))
}

fn scalar(text: &str) -> String {
    Job::to_yaml(&json!(text))
}
