//! Users' `before` and `after`, in a database where definitions commit by themselves.

use highwater_core::Result;
use highwater_core::change::Change;
use highwater_core::plan::Refusal;

use crate::lexer::{self, Syntax, Token};

const COMMITTING: [&str; 14] = [
    "alter", "analyze", "commit", "create", "drop", "flush", "grant", "lock", "optimize", "rename", "revoke",
    "rollback", "start", "truncate",
];

fn commits(statement: &[Token]) -> bool {
    match statement {
        // With more after it, it starts a block.
        [first, rest @ ..] if first.is(&["begin"]) => rest.iter().all(|token| token.is(&["work"])),
        [first, rest @ ..] => first.is(&COMMITTING) && !rest.iter().take(3).any(|token| token.is(&["temporary"])),
        [] => false,
    }
}

/// Refuses a script that would end the load's transaction.
pub fn refuse_commits(change: &Change, syntax: Syntax) -> Result<()> {
    for script in change.before.iter().chain(&change.after) {
        let tokens = lexer::tokens(script, syntax);
        if let Some([Token { text, .. }, ..]) =
            tokens.split(|token| token.is(&[";"])).find(|statement| commits(statement))
        {
            let problem = format!("`{text}` in `before` or `after` would commit half a load. Run it elsewhere");
            return Err(Refusal::Unsupported(problem).into());
        }
    }
    Ok(())
}
