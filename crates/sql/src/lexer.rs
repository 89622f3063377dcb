//! Splits users' SQL far enough to find variables and the clauses around them.
//!
//! A general tokenizer cannot be used: it would take `$condition$` for a dollar quote and `#$(…)#` for a comment.

use std::ops::Range;

use highwater_core::variable::Variable;

/// Where databases differ in how text is quoted or commented out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Syntax {
    pub backslash_escapes: bool,
    pub hash_comments: bool,
    /// PostgreSQL's `$tag$…$tag$`, `E'…'` and nested comments.
    pub dollar_quotes: bool,
    pub bracket_names: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Word,
    QuotedName,
    Literal,
    Symbol,
    Variable(Variable),
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Range<usize>,
    /// How many parentheses enclose it. A parenthesis counts as outside its own pair.
    pub depth: usize,
}

/// A stretch of some SQL, and what takes its place.
pub type Edit = (Range<usize>, String);

/// `edits` are in the order of their stretches.
pub fn splice(sql: &str, edits: impl IntoIterator<Item = Edit>) -> String {
    let (mut spliced, mut copied) = (String::new(), 0);
    for (span, text) in edits {
        spliced.extend([&sql[copied.min(span.start)..span.start], &text]);
        copied = span.end;
    }
    spliced + &sql[copied..]
}

impl Token<'_> {
    /// Whether it is one of these keywords or symbols.
    pub fn is(&self, texts: &[&str]) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && texts.iter().any(|text| self.text.eq_ignore_ascii_case(text))
    }

    /// The identifier that it may be, without quotes.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            Kind::Word => Some(self.text.to_owned()),
            Kind::QuotedName => Some(self.text.get(1..self.text.len() - 1)?.replace("\"\"", "\"")),
            _ => None,
        }
    }
}

/// Leaves out white space and comments.
pub fn tokens(sql: &str, syntax: Syntax) -> Vec<Token<'_>> {
    let (mut tokens, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    while start < sql.len() {
        let (kind, length) = next(&sql[start..], syntax);
        let span = start..start + length;
        start = span.end;
        let (Some(kind), text) = (kind, &sql[span.clone()]) else { continue };
        depth = depth.saturating_sub((text == ")").into());
        tokens.push(Token { kind, text, span, depth });
        depth += usize::from(text == "(");
    }
    tokens
}

/// The texts in single quotes, such as an enum's labels in its declaration.
pub fn strings(sql: &str, syntax: Syntax) -> Vec<String> {
    let quoted = tokens(sql, syntax).into_iter().filter_map(|token| token.text.strip_circumfix('\'', '\''));
    let unescaped = |text: String| if syntax.backslash_escapes { text.replace("\\\\", "\\") } else { text };
    quoted.map(|text| unescaped(text.replace("''", "'"))).collect()
}

fn next(rest: &str, syntax: Syntax) -> (Option<Kind>, usize) {
    if let Some((variable, length)) = Variable::at_start_of(rest) {
        return (Some(Kind::Variable(variable)), length);
    }
    let through = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let word = |from: usize| rest[from..].find(|c| !is_word(c)).map_or(rest.len(), |at| from + at);
    let first = rest.chars().next().unwrap_or(' ');
    match first {
        _ if first.is_whitespace() => (None, first.len_utf8()),
        '-' if rest.starts_with("--") => (None, through("\n", 0)),
        '#' if syntax.hash_comments => (None, through("\n", 0)),
        '/' if rest.starts_with("/*") => (None, comment(rest, syntax.dollar_quotes)),
        '\'' => literal(&rest[..quoted(rest, syntax.backslash_escapes)]),
        'E' | 'e' if syntax.dollar_quotes && rest[1..].starts_with('\'') => {
            (Some(Kind::Literal), 1 + quoted(&rest[1..], true))
        }
        '"' | '`' => (Some(Kind::QuotedName), quoted(rest, false)),
        '[' if syntax.bracket_names => (Some(Kind::QuotedName), through("]", 0)),
        '$' if syntax.dollar_quotes && rest[word(1)..].starts_with('$') => {
            let tag = &rest[..=word(1)];
            (Some(Kind::Literal), through(tag, tag.len()))
        }
        '<' | '>' | '=' | '!' => (Some(Kind::Symbol), rest.find(|c| !"<>=!".contains(c)).unwrap_or(rest.len())),
        // An arrow is no comparison.
        '-' if rest.starts_with("->") => (Some(Kind::Symbol), if rest.starts_with("->>") { 3 } else { 2 }),
        _ if is_word(first) => {
            // A name such as `e$_orders` goes on after its dollar sign.
            let mut end = word(0);
            while rest[end..].starts_with('$') && Variable::at_start_of(&rest[end..]).is_none() {
                end = word(end + 1);
            }
            (Some(Kind::Word), end)
        }
        _ => (Some(Kind::Symbol), first.len_utf8()),
    }
}

/// A literal that is nothing but a value's variable stands for that value.
fn literal(text: &str) -> (Option<Kind>, usize) {
    let kind = match Variable::at_start_of(&text[1..]) {
        Some((variable, length)) if length + 2 == text.len() && variable != Variable::Condition => {
            Kind::Variable(variable)
        }
        _ => Kind::Literal,
    };
    (Some(kind), text.len())
}

/// The length of what the first byte quotes, where a doubled quote stands for itself.
fn quoted(text: &str, backslash_escapes: bool) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while at < bytes.len() {
        let is_quote = bytes[at] == bytes[0];
        if is_quote && bytes.get(at + 1) != Some(&bytes[0]) {
            return at + 1;
        }
        at += if is_quote || (backslash_escapes && bytes[at] == b'\\') { 2 } else { 1 };
    }
    text.len()
}

fn comment(text: &str, nests: bool) -> usize {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 2, 1);
    while at < bytes.len() && depth > 0 {
        match &bytes[at..] {
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            [b'/', b'*', ..] if nests => (at, depth) = (at + 2, depth + 1),
            _ => at += 1,
        }
    }
    at
}
