//! Changing a table's settings: a draft is validated, planned against both ends, and only then written.

mod form;
mod outline;
mod yaml;

use std::io::Write;
use std::path::Path;

pub use form::{AS_WRITTEN, Form};
use highwater_core::data::Column;
use highwater_core::job::{Job, TableJob};
use highwater_core::plan::Request;
use highwater_core::source::Listed;
use highwater_core::{AtPath, Result, lock};
use highwater_engine::{Engine, TablePlan};

use crate::{Console, Problem};

/// What a form would do if it were saved.
#[derive(Default)]
pub struct Review {
    /// The source's tables, and the columns of the one that the form names.
    pub tables: Vec<String>,
    pub columns: Vec<Column>,
    pub differences: Vec<Difference>,
    pub plan: Option<TablePlan>,
    /// Why it cannot be saved.
    pub problem: Option<String>,
    text: String,
}

/// One key as the job file has it now, and as it would. The rest of the file may hold secrets, and is not shown.
pub struct Difference {
    pub key: &'static str,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Console {
    pub(crate) fn review(&self, name: &str, form: &Form) -> Result<Review, Problem> {
        let text = lock(&self.text).clone();
        self.review_against(&text, name, form)
    }

    fn review_against(&self, text: &str, name: &str, form: &Form) -> Result<Review, Problem> {
        let (job, table) = self.table(name)?;
        let old = Form::of(&table.settings);
        let shown = |value: serde_json::Value| (!value.is_null()).then(|| Job::to_yaml(&value));
        let edits = form.edits(&old);
        let difference =
            |(key, new): &yaml::Edit| Difference { key, old: shown(old.value(key)), new: shown(new.clone()) };
        let mut review = Review {
            differences: edits.iter().map(difference).filter(|key| key.old != key.new).collect(),
            ..Review::default()
        };
        let is_moved = edits.iter().any(|(key, _)| *key == "from");
        let outcome = self.ask(&job, |engine| {
            // A source that cannot list its tables may still be read.
            let listed = engine.reader().and_then(|mut reader| reader.tables()).unwrap_or_default();
            review.tables = listed.iter().map(Listed::label).collect();
            if is_moved && !may_name(form.get("from"), &listed) {
                let why = "that is none of the source's tables. Anything else can be set only in the job file";
                return Err(Problem::Refused(why.to_owned()));
            }
            let draft = self.draft(text, (&job, &table), &edits, &listed, &engine);
            let described = draft.as_ref().map_or(&table, |(_, table)| table);
            review.columns = engine.describe(described).unwrap_or_default().columns;
            let (text, table) = draft?;
            let request = Request { full_refresh: is_moved, new_source: is_moved, ..Request::default() };
            review.text = text;
            Ok(Engine { request, ..engine }.plan(&table))
        });
        review.problem = outcome.as_ref().map_or_else(|problem| Some(problem.to_string()), |plan| plan.error.clone());
        review.plan = outcome.ok().filter(|plan| plan.error.is_none());
        Ok(review)
    }

    /// The job file with the edits, and the table as it would be then.
    fn draft(
        &self,
        text: &str,
        (job, table): (&Job, &TableJob),
        edits: &[yaml::Edit],
        listed: &[Listed],
        engine: &Engine,
    ) -> Result<(String, TableJob), Problem> {
        if edits.is_empty() {
            return Ok((text.to_owned(), table.clone()));
        }
        let refused = |why: &str| Problem::Refused(format!("{why}. Edit the job file instead"));
        let has_entry = job.entries.iter().any(|(name, _)| *name == table.label);
        let wildcard = listed.iter().find(|listed| !has_entry && listed.label() == table.label);
        let wildcard = wildcard.and_then(|listed| job.wildcard_for(listed)).map(String::as_str);
        let text = yaml::edit(text, &table.label, wildcard, edits).ok_or_else(|| {
            refused("the table's entry is shared with others, or written in a way that the form cannot keep")
        })?;
        let tables = self.host.parse(&self.file, &text)?.tables(&[], engine.target.has_schemas());
        let edited = tables.into_iter().find(|edited| edited.label == table.label);
        let edited = edited.ok_or_else(|| Problem::NoTable(table.label.clone()))?;
        let result = Form::of(&edited.settings);
        match edits.iter().find(|(key, value)| value.is_null() && !result.value(key).is_null()) {
            Some((key, _)) => Err(refused(&format!("`{key}` comes from the job's `defaults`"))),
            None => Ok((text, edited)),
        }
    }

    /// Returns the review if it has a problem, and then nothing was written.
    pub(crate) fn save(&self, name: &str, form: &Form) -> Result<Option<Review>, Problem> {
        let mut in_force = lock(&self.text);
        let mut review = self.review_against(&in_force, name, form)?;
        if form.get("edition") != self.board().edition.to_string() || self.host.read(&self.file)? != *in_force {
            review.problem = Some("the job file has changed meanwhile. Look at the difference again".to_owned());
        }
        if review.problem.is_some() {
            return Ok(Some(review));
        }
        replace_file(&self.file, &review.text).map_err(|error| Problem::Unavailable(error.to_string()))?;
        self.adopt(&mut in_force, &review.text).map(|_| None)
    }
}

/// A listed table, or a plain name such as a view's. A path could reach any file that the server can read.
fn may_name(from: &str, listed: &[Listed]) -> bool {
    let has_schemas = listed.iter().any(|listed| listed.name.schema.is_some());
    let is_plain = |letter: char| letter.is_alphanumeric() || "_$- ".contains(letter) || (letter == '.' && has_schemas);
    listed.iter().any(|listed| listed.label() == from) || from.chars().all(is_plain)
}

/// Readers see the old text or the new. A link stays a link, and the permissions stay too.
fn replace_file(path: &Path, text: &str) -> Result<()> {
    let replace = || {
        let path = path.canonicalize()?;
        let mut draft = tempfile::NamedTempFile::new_in(Job::folder_of(&path))?;
        // A file that may not be written may not be replaced either.
        let permissions = std::fs::File::options().append(true).open(&path)?.metadata()?.permissions();
        draft.as_file().set_permissions(permissions)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(&path).map(drop).map_err(|error| error.error)
    };
    replace().at(path)
}
