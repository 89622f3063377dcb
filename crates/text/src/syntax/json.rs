//! JSON Lines: one object on each line, whose keys are the columns. Nested values stay JSON.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use highwater_core::Result;
use highwater_core::data::Value;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Cell, Kind, MOST_COLUMNS, Record};

const MOST_NESTING: usize = 100;

/// Borrows a string where it has no escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Row<'r, 'a> {
    names: &'r mut Vec<String>,
    places: &'r mut HashMap<String, usize>,
    cells: &'r mut Vec<Cell<'a>>,
}

impl<'a> Visitor<'a> for Row<'_, 'a> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        let mut expected = 0;
        while let Some((Text(key), value)) = object.next_entry::<Text, &RawValue>()? {
            // Keys mostly come in the same order.
            let known = if self.names.get(expected).is_some_and(|name| *name == key) {
                Some(expected)
            } else {
                self.places.get(&*key).copied()
            };
            let place = known.unwrap_or(self.names.len());
            if place > MOST_COLUMNS {
                break;
            } else if known.is_none() {
                self.places.insert(key.to_string(), place);
                self.names.push(key.into_owned());
            }
            self.cells.resize(self.cells.len().max(place + 1), Cell::default());
            self.cells[place] = cell(value.get()).map_err(de::Error::custom)?;
            expected = place + 1;
        }
        Ok(())
    }
}

fn cell(json: &str) -> Result<Cell<'_>, String> {
    let kind = match json.as_bytes().first() {
        None | Some(b'n') => return Ok(Cell::default()),
        Some(b'"') => {
            return serde_json::from_str(json)
                .map(|Text(text)| Cell { text, kind: Kind::Text })
                .map_err(|error| error.to_string());
        }
        Some(b'{' | b'[') if nesting(json) > MOST_NESTING => {
            return Err(format!("a value is nested more than {MOST_NESTING} deep"));
        }
        Some(b'{' | b'[') => Kind::Json,
        Some(_) => Kind::Plain,
    };
    Ok(Cell { text: json.into(), kind })
}

fn nesting(json: &str) -> usize {
    let (mut bytes, mut in_string, mut depth, mut deepest) = (json.bytes(), false, 0_usize, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

pub fn rows<'a>(
    text: impl Iterator<Item = &'a str>,
    lines: u64,
    names: &mut Vec<String>,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<()> {
    let (mut places, mut cells) = (names.iter().cloned().zip(0..).collect(), Vec::new());
    for (line, json) in (lines + 1..).zip(text.map(str::trim)).filter(|(_, json)| !json.is_empty()) {
        let known = names.len();
        cells.clear();
        let mut parser = serde_json::Deserializer::from_str(json);
        let parsed =
            parser.deserialize_map(Row { names, places: &mut places, cells: &mut cells }).and_then(|()| parser.end());
        let flaw = parsed.err().map(|error| {
            // A key that only a malformed line has is no column.
            names.drain(known..).for_each(|name| _ = places.remove(&name));
            cells.truncate(known);
            let error = error.to_string();
            format!(
                "{} is no JSON object: {}",
                Value::text(json).shown(),
                error.split(" at line ").next().unwrap_or_default()
            )
        });
        visit(Record { line, cells: &cells, flaw })?;
    }
    Ok(())
}
