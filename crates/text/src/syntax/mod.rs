//! Splitting text into records and cells.

mod delimited;
mod finder;
mod json;
mod sniff;

use std::borrow::Cow;

pub use delimited::Dialect;
use highwater_core::Result;
pub use sniff::layout;

/// Limits, set above real use, past which a file is refused.
pub const MOST_RECORD_BYTES: usize = 64 << 20;
pub const MOST_COLUMNS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub kind: Kind,
}

/// What a cell's form says about its value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Null,
    /// Anything, spelled as people do.
    Typed,
    /// The same, in quotes.
    Quoted,
    /// A number, a truth value or a time, spelled as programs do.
    Plain,
    /// Text, unless it is an ISO date or time.
    Text,
    Json,
}

pub struct Record<'r, 'a> {
    pub line: u64,
    /// By the layout's columns. There may be fewer.
    pub cells: &'r [Cell<'a>],
    /// Why the line is malformed.
    pub flaw: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Layout {
    /// `None` for JSON Lines.
    pub dialect: Option<Dialect>,
    pub line_end: u8,
    /// Those of JSON Lines are added as they are met.
    pub names: Vec<String>,
    /// The header's cells, by which a header that is repeated further down is known.
    header: Vec<String>,
    /// Where the rows start, and how many lines come before them.
    pub body: (u64, u64),
}

impl Layout {
    pub fn is_unnamed(&self, column: usize) -> bool {
        self.header.get(column).is_some_and(|name| name.trim().is_empty())
    }

    /// The length of the whole records that the bytes start with.
    pub fn whole_records(&self, bytes: &[u8]) -> usize {
        match self.dialect {
            Some(dialect) => dialect.whole_records(bytes),
            None => memchr::memrchr(self.line_end, bytes).map_or(0, |last| last + 1),
        }
    }

    /// Visits each record but blank ones. `lines` come before the text, and `names` starts as the layout's.
    pub fn records(
        &self,
        text: &str,
        lines: u64,
        names: &mut Vec<String>,
        visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        match self.dialect {
            Some(dialect) => delimited::rows(dialect, text, lines, names.len(), &self.header, visit),
            None => json::rows(text.split(char::from(self.line_end)), lines, names, visit),
        }
    }
}

#[cfg(test)]
mod tests;
