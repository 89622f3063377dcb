//! A mistake in the job itself, shown with the line that it is on.

use miette::{Diagnostic, NamedSource, SourceSpan};
use serde_saphyr::Location;

use crate::url;

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{problem}")]
pub struct JobError {
    problem: String,
    #[help]
    fix: String,
    #[source_code]
    text: Option<std::sync::Arc<NamedSource<String>>>,
    #[label]
    place: Option<SourceSpan>,
}

impl JobError {
    pub fn plain(problem: impl AsRef<str>, fix: impl Into<String>) -> Self {
        Self { problem: url::mask(problem.as_ref()), fix: fix.into(), text: None, place: None }
    }

    /// Points into the file, with the passwords on its lines masked.
    pub(super) fn at(self, file: &str, text: &str, location: Option<Location>) -> Self {
        let Some(location) = location else { return self };
        let lines: Vec<String> = text.lines().map(url::mask).collect();
        let number = (location.line() as usize).clamp(1, lines.len().max(1));
        let line = lines.get(number - 1).map_or("", String::as_str);
        let byte = |chars: usize| line.char_indices().nth(chars).map_or(line.len(), |(byte, _)| byte);
        let column = (location.column() as usize).saturating_sub(1);
        let (from, to) = (byte(column), byte(column + location.span().len() as usize));
        let line_start: usize = lines[..number - 1].iter().map(|line| line.len() + 1).sum();
        Self {
            problem: format!("{file}, line {number}: {}", self.problem),
            text: Some(NamedSource::new(file, lines.join("\n")).into()),
            place: Some((line_start + from, to - from).into()),
            ..self
        }
    }

    /// The problem and its fix on one line.
    pub fn summary(&self) -> String {
        format!("{}. {}", self.problem, self.fix)
    }
}
