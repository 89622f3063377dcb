//! Changes keys of one table in a job file's text, and leaves every other byte as it is.

use std::ops::Range;

use highwater_core::job::Job;
use serde_json::{Value, json};

use super::outline::Outline;

/// A key, and its new value. NULL removes it.
pub type Edit = (&'static str, Value);

/// A table with no entry of its own first gets a copy of `wildcard`'s.
///
/// The result is read back, and is `None` unless it says just what it should. That happens where anchors or merge
/// keys tie the table's entry to others.
pub fn edit(text: &str, table: &str, wildcard: Option<&str>, edits: &[Edit]) -> Option<String> {
    let mut expected = Job::as_written(text).ok()?;
    let mut draft = Draft(text.to_owned());
    let mut edits = edits.to_vec();
    if let Some(wildcard) = wildcard {
        let original = draft.outline()?.root.at(&["tables"])?.entry(wildcard)?.value.clone();
        draft.append(&["tables"], &format!("{}:{}", Job::to_yaml(&json!(table)), &text[original]))?;
        expected["tables"][table] = expected["tables"][wildcard].clone();
        edits.push(("skip", Value::Null));
    }
    if draft.outline()?.root.at(&["tables", table])?.mapping.is_none() {
        draft.set(&["tables"], table, &json!({}))?;
    }
    let mut settings = expected["tables"][table].as_object().cloned().unwrap_or_default();
    // Removals go last, so that the entry is never empty in between.
    edits.sort_by_key(|(_, value)| value.is_null());
    for (key, value) in edits {
        if value.is_null() {
            draft.remove(&["tables", table], key)?;
            settings.shift_remove(key);
        } else {
            draft.set(&["tables", table], key, &value)?;
            settings.insert(key.to_owned(), value);
        }
    }
    let mut found = Job::as_written(&draft.0).ok()?;
    let entry = found.get_mut("tables")?.get_mut(table)?.take();
    expected["tables"][table] = Value::Null;
    (found == expected && entry.as_object().cloned().unwrap_or_default() == settings).then_some(draft.0)
}

struct Draft(String);

impl Draft {
    fn outline(&self) -> Option<Outline> {
        Outline::of(&self.0)
    }

    fn line_break(&self) -> &'static str {
        if self.0.contains("\r\n") { "\r\n" } else { "\n" }
    }

    /// The line that a place is on, without its line break.
    fn line(&self, place: usize) -> Range<usize> {
        let end = self.0[place..].find(['\r', '\n']).map_or(self.0.len(), |length| place + length);
        self.0[..place].rfind('\n').map_or(0, |before| before + 1)..end
    }

    fn indent(&self, place: usize) -> String {
        self.0[self.line(place)].chars().take_while(|letter| *letter == ' ').collect()
    }

    /// Comments inside the range move above the line on which it starts.
    fn replace(&mut self, range: Range<usize>, with: &str) -> Option<()> {
        let (top, indent) = (self.line(range.start).start, self.indent(range.start));
        let inside = self.outline()?.comments.into_iter().filter(|comment| range.contains(&comment.start));
        let moved: String =
            inside.map(|comment| format!("{indent}{}{}", self.0[comment].trim_end(), self.line_break())).collect();
        self.0.replace_range(range, with);
        self.0.insert_str(top, &moved);
        Some(())
    }

    fn set(&mut self, path: &[&str], key: &str, value: &Value) -> Option<()> {
        match self.outline()?.root.at(path)?.entry(key) {
            Some(entry) => self.replace(entry.value.clone(), &format!(" {}", Job::to_yaml(value))),
            None => self.append(path, &format!("{key}: {}", Job::to_yaml(value))),
        }
    }

    fn append(&mut self, path: &[&str], entry: &str) -> Option<()> {
        let outline = self.outline()?;
        let node = outline.root.at(path)?;
        let mapping = node.mapping.as_ref()?;
        let (place, before) = match mapping.entries.last() {
            None => (node.start + 1, String::new()),
            Some(last) if mapping.is_flow => (last.value.end, ", ".to_owned()),
            Some(last) => (self.line(last.value.end).end, format!("{}{}", self.line_break(), self.indent(last.start))),
        };
        self.0.insert_str(place, &(before + entry));
        Some(())
    }

    fn remove(&mut self, path: &[&str], key: &str) -> Option<()> {
        let outline = self.outline()?;
        let Some(mapping) = &outline.root.at(path)?.mapping else { return Some(()) };
        let Some(place) = mapping.entries.iter().position(|entry| entry.key == key) else { return Some(()) };
        let (entry, next) = (&mapping.entries[place], mapping.entries.get(place + 1));
        let (start, end) = (entry.start, entry.value.end);
        let rest_of_line = &self.0[end..self.line(end).end];
        let range = match (next, mapping.entries[..place].last()) {
            // A comment after the value stays, on a line of its own.
            _ if !mapping.is_flow && rest_of_line.contains('#') => start..end + rest_of_line.find('#')?,
            _ if !mapping.is_flow => {
                self.line(start).start..(self.line(end).end + self.line_break().len()).min(self.0.len())
            }
            (Some(next), _) => start..next.start,
            (None, Some(previous)) => previous.value.end..end,
            (None, None) => start..end,
        };
        self.replace(range, "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(tables: &str, wildcard: Option<&str>) -> Option<String> {
        let edits = [("cursor", Value::Null), ("mode", json!("full")), ("key", json!(["id", "a: b", "null"]))];
        let text = edit(&format!("source: é.db # ñ\ntables:{tables}"), "t", wildcard, &edits)?;
        Some(text.strip_prefix("source: é.db # ñ\ntables:").unwrap().replace(r#"[id, "a: b", "null"]"#, "K"))
    }

    #[test]
    fn every_style_of_entry_keeps_its_comments() {
        for (before, after) in [
            ("\n  t: {mode: merge, cursor: at} # why\n", "\n  t: {mode: full, key: K} # why\n"),
            ("\n  t: {cursor: 'at'  , mode: \"merge\"}", "\n  t: {mode: full, key: K}"),
            ("\n  t:   # why\n  u:\n", "\n  t: {mode: full, key: K}   # why\n  u:\n"),
            (r#" {"t":{"cursor":"at"},"u":null}"#, r#" {"t":{mode: full, key: K},"u":null}"#),
            (
                "\n  t:\n    mode: 'merge' # a\n    cursor: at  # b\n    query: |\n      SELECT 1 # c\n\n  # d\n  u: {}\n",
                "\n  t:\n    mode: full # a\n    # b\n    query: |\n      SELECT 1 # c\n    key: K\n\n  # d\n  u: {}\n",
            ),
            (
                "\n  t:\n    key:\n      - a # first\n      - b # second\n    cursor: at",
                "\n  t:\n    # first\n    key: K # second\n    mode: full",
            ),
            ("\r\n  t:\r\n    cursor: at\r\n", "\r\n  t:\r\n    mode: full\r\n    key: K\r\n"),
        ] {
            assert_eq!(edited(before, None).as_deref(), Some(after));
        }
    }

    #[test]
    fn a_table_under_a_wildcard_gets_an_entry_of_its_own() {
        let wildcard = "\n  \"*\":\n    skip: [x]\n    tag: {shop: 01}\n";
        let own = "  t:\n    tag: {shop: 01}\n    mode: full\n    key: K\n";
        assert_eq!(edited(wildcard, Some("*")), Some(format!("{wildcard}{own}")));
    }

    #[test]
    fn an_entry_that_another_shares_is_left_alone() {
        assert_eq!(edited("\n  t: &same {mode: merge}\n  u: *same\n", None), None);
        assert_eq!(edited("\n  u: &same {retries: 1}\n  t: *same\n", None), None);
    }
}
