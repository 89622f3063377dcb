//! Puts the statements that all databases share into words that this one takes.

use highwater_sql::lexer::{self, Kind, Token};
use highwater_sql::{Dialect, STAGE};

use crate::dialect::OdbcDialect;

/// What the shared statements call their tables.
const ALIASES: [&str; 11] = ["s", "t", "x", "p", "c", "q", "one", "few", "found", "ranked", "counted"];

/// Gives the stage its real name. Highwater's own names start with an underscore, which many databases take only in
/// quotes, and which would otherwise be folded to upper case. Teradata reserves `found`, and Oracle refuses `AS` before
/// a table's alias.
pub fn respell(sql: &str, dialect: &OdbcDialect) -> String {
    let tokens = lexer::tokens(sql, dialect.syntax());
    let follows = |at: usize, word: &str| at > 0 && tokens[at - 1].is(&[word]);
    let is_alias = |at: usize| {
        tokens
            .get(at)
            .is_some_and(|token| token.is(&ALIASES) || (token.kind == Kind::QuotedName && follows(at - 1, ")")))
    };
    let edit = |(at, token): (usize, &Token)| {
        let word = match token.text {
            STAGE => dialect.table(&dialect.stage),
            own if own.starts_with("_highwater") => dialect.quote(own),
            "found" if follows(at, "as") && follows(at - 1, ")") && sql.contains(STAGE) => dialect.quote("found"),
            "AS" if !dialect.product.sql.as_before_alias && is_alias(at + 1) => String::new(),
            _ => return None,
        };
        Some((token.span.clone(), word))
    };
    lexer::splice(sql, tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Word).filter_map(edit))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::product::Product;

    #[test]
    fn oracle_gets_no_as_before_a_table_and_no_bare_underscore() {
        let dialect = OdbcDialect::new(Product::named("Oracle"), Some('"'));
        let sql = "SELECT CAST(s._highwater_row AS DATE), 'AS s _highwater' FROM _highwater_stage AS s, (q) AS \"t\"";
        assert_eq!(
            respell(sql, &dialect),
            "SELECT CAST(s.\"_highwater_row\" AS DATE), 'AS s _highwater' FROM \"_highwater_stage\"  s, (q)  \"t\""
        );
    }
}
