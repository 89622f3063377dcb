//! Reads CHECK constraints from SQL, where a catalog does not list them in parts.

use highwater_core::catalog::CheckConstraint;
use highwater_core::name;

use crate::lexer::{self, Syntax};

/// Each `CHECK (…)` in the text, on a table with these columns. One that has no name there goes by its condition.
pub fn checks_in(text: &str, syntax: Syntax, columns: &[String]) -> Vec<CheckConstraint> {
    let tokens = lexer::tokens(text, syntax);
    let check = |at: usize| {
        let inside = tokens.get(at + 2..).filter(|_| tokens[at].is(&["check"]) && tokens[at + 1].is(&["("]))?;
        let inside = &inside[..inside.iter().position(|token| token.depth <= tokens[at].depth)?];
        let condition = text[inside.first()?.span.start..inside.last()?.span.end].to_owned();
        let is_named = at.checked_sub(2).is_some_and(|keyword| tokens[keyword].is(&["constraint"]));
        let name = is_named.then(|| tokens[at - 1].name()).flatten().unwrap_or_else(|| condition.clone());
        let columns = inside.iter().filter_map(|token| name::find(columns, &token.name()?, |column| column).cloned());
        Some(CheckConstraint { name, condition, columns: columns.collect() })
    };
    (0..tokens.len()).filter_map(check).collect()
}
