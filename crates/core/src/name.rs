//! Names of tables and columns: matching them, suggesting them and deriving new ones.

use std::fmt;

use serde::{Deserialize, Serialize};

/// PostgreSQL's limit, and the lowest among the supported databases.
const LONGEST_NAME: usize = 63;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// Splits at the first dot. An end with no schemas joins the parts again by displaying the name.
    pub fn parse(text: &str) -> Self {
        match text.split_once('.') {
            Some((schema, name)) => Self { schema: Some(schema.to_owned()), name: name.to_owned() },
            None => Self::bare(text),
        }
    }

    pub fn bare(name: &str) -> Self {
        Self { schema: None, name: name.to_owned() }
    }

    /// Another table in the same schema.
    pub fn sibling(&self, name: &str) -> Self {
        Self { schema: self.schema.clone(), name: shorten(name) }
    }

    pub fn errors(&self) -> Self {
        self.sibling(&format!("e$_{}", self.name))
    }

    pub fn kept_stage(&self) -> Self {
        self.sibling(&format!("i$_{}", self.name))
    }

    /// Whether Highwater keeps this table for its own purposes.
    pub fn is_internal(&self) -> bool {
        ["e$_", "i$_", "_highwater"].iter().any(|prefix| self.name.starts_with(prefix))
    }

    /// Whether both may mean one table, given that a schema can be left out and letter case ignored.
    pub fn resembles(&self, other: &Self) -> bool {
        let schemas = self.schema.as_deref().zip(other.schema.as_deref());
        same_ignoring_case(&self.name, &other.name) && schemas.is_none_or(|(a, b)| same_ignoring_case(a, b))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(out, "{schema}.{}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

/// Cuts a name that is too long, ending it in a hash of the whole so that two such names stay apart.
pub fn shorten(name: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name.to_owned();
    }
    let hash = format!("_{}", fingerprint(name));
    format!("{}{hash}", &name[..name.floor_char_boundary(LONGEST_NAME - hash.len())])
}

/// Twelve hexadecimal digits that stand for a text. They are stored, so they may never change.
pub fn fingerprint(text: &str) -> String {
    format!("{:012x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()) >> 16)
}

pub fn same_ignoring_case(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// Whether `name` is one that a pattern such as `*_txt` or `attr_*` stands for.
pub fn fits_pattern(name: &str, pattern: &str) -> bool {
    pattern.split_once('*').is_some_and(|(start, end)| name.starts_with(start) && name.ends_with(end))
}

/// The item with exactly this name, or else the only one that differs in letter case alone.
pub fn find<'a, T>(items: &'a [T], name: &str, name_of: impl Fn(&T) -> &str) -> Option<&'a T> {
    items.iter().find(|item| name_of(item) == name).or_else(|| {
        let mut alike = items.iter().filter(|item| same_ignoring_case(name_of(item), name));
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// The sentence that follows "there is no such name".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion(String);

impl Suggestion {
    pub fn among<S: AsRef<str>>(wrong: &str, choices: impl IntoIterator<Item = S>) -> Self {
        const LISTED: usize = 20;
        let choices: Vec<String> = choices.into_iter().map(|choice| choice.as_ref().to_owned()).collect();
        let wrong = wrong.to_lowercase();
        let likeness = |choice: &String| strsim::jaro_winkler(&wrong, &choice.to_lowercase());
        let closest = choices.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        Self(match closest {
            None => "It has none".to_owned(),
            Some(choice) if likeness(choice) > 0.8 => format!("Did you mean `{choice}`?"),
            Some(_) if choices.len() > LISTED => format!("Choose from: {}, …", choices[..LISTED].join(", ")),
            Some(_) => format!("Choose from: {}", choices.join(", ")),
        })
    }
}

impl fmt::Display for Suggestion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_between_letters_and_stay_apart() {
        let stem = "é".repeat(40);
        let (a, b) = (shorten(&format!("{stem}a")), shorten(&format!("{stem}b")));
        assert!(a.len() <= LONGEST_NAME && a != b);
    }

    #[test]
    fn letter_case_is_ignored_only_where_that_is_unambiguous() {
        let names = ["Total", "TOTAL", "Größe"];
        assert_eq!(find(&names, "GRÖßE", |name| name), Some(&"Größe"));
        assert_eq!(find(&names, "TOTAL", |name| name), Some(&"TOTAL"));
        assert_eq!(find(&names, "total", |name| name), None);
    }
}
