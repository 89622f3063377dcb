//! Compares staged rows with their documents, by key and by the fields that Solr can return.

use std::collections::HashMap;

use highwater_core::Result;
use highwater_core::change::{Change, Difference, DifferenceKind, Differences, OnMatch, RowLabel};
use highwater_core::data::{Batch, Cells, Column, Value};
use jiff::tz::TimeZone;
use serde_json::Value as Json;

use crate::document::Slot;
use crate::stage::Stage;
use crate::stored::{self, Reading};
use crate::{query, value};

struct Comparer<'a> {
    reading: &'a Reading<'a>,
    scope: Vec<String>,
    /// The key comes first.
    columns: Vec<Column>,
}

impl<'a> Comparer<'a> {
    fn new(reading: &'a Reading, change: &Change, with_values: bool) -> Self {
        let is_key = |column: &Column| column.name == reading.index.key;
        let mut columns = change.compared_columns();
        columns.retain(|column| is_key(column) || (with_values && reading.schema.field_for(column).is_comparable()));
        columns.sort_by_key(|column| !is_key(column));
        Self { reading, scope: query::within(&change.scope, reading.zone), columns }
    }

    /// Each row's key and, if it has a document, the columns in which that differs.
    fn compare(&self, batch: Batch) -> Result<Vec<(String, Option<Vec<String>>)>> {
        let (Reading { index, schema, zone }, rows) = (self.reading, batch.into_rows()?.values);
        let (slots, cells) = (Slot::each(schema, &self.columns), Cells::of(&rows, &self.columns));
        let keys: Vec<_> = (0..rows.num_rows()).map(|row| cells[0].get(row).to_string()).collect();
        let names: Vec<_> = self.columns[1..].iter().map(|column| &*column.name).collect();
        let documents = index.fetch(&keys, &self.scope, &names)?;
        let documents: HashMap<_, _> = documents.iter().map(|document| (index.key_of(document), document)).collect();
        let differing = |row: usize, document: &Json| {
            let pairs = slots.iter().zip(&cells).filter(|(slot, cells)| differs(slot, cells.get(row), document, zone));
            pairs.map(|(slot, _)| slot.column.name.clone()).collect()
        };
        let outcome = |(row, key): (usize, String)| {
            let columns = documents.get(&key).map(|document| differing(row, document));
            (key, columns)
        };
        Ok(keys.into_iter().enumerate().map(outcome).collect())
    }
}

/// Sends the keys of the documents that the staged removals take. A change with no key takes only equal ones.
pub fn doomed(stage: &mut Stage, reading: &Reading, visit: &mut dyn FnMut(Vec<String>) -> Result<()>) -> Result<()> {
    let comparer = Comparer::new(reading, &stage.change, stage.change.key.is_empty());
    stage.removals(&comparer.columns, &mut |batch| {
        let matches =
            comparer.compare(batch)?.into_iter().filter(|(_, columns)| columns.as_ref().is_some_and(Vec::is_empty));
        visit(matches.map(|(key, _)| key).collect())
    })
}

pub fn differences(stage: &mut Stage, reading: &Reading, samples: usize) -> Result<Differences> {
    let comparer = Comparer::new(reading, &stage.change, stage.change.on_match != OnMatch::Keep);
    let mut found = Differences::default();
    let mut note = |kind, key: String, columns| {
        *found.count_of(kind) += 1;
        if *found.count_of(kind) <= samples as u64 {
            let key = RowLabel::new([(&*reading.index.key, Value::text(key))]);
            found.samples.push(Difference { key, kind, columns });
        }
    };
    for page in stage.pages() {
        stage.wanted(&comparer.columns, page, &mut |batch| {
            for (key, columns) in comparer.compare(batch)? {
                match columns {
                    None => note(DifferenceKind::Missing, key, Vec::new()),
                    Some(columns) if columns.is_empty() => {}
                    Some(columns) => note(DifferenceKind::Different, key, columns),
                }
            }
            Ok(())
        })?;
    }
    doomed(stage, reading, &mut |keys| {
        keys.into_iter().for_each(|key| note(DifferenceKind::Extra, key, Vec::new()));
        Ok(())
    })?;
    Ok(found)
}

fn differs(slot: &Slot, cell: Value, document: &Json, zone: &TimeZone) -> bool {
    let field = &slot.field;
    let spelled = |values: Vec<Value>| {
        // Solr's default configuration drops empty text.
        let mut terms: Vec<_> = values.iter().map(value::term).filter(|term| !term.is_empty()).collect();
        // Doc values keep neither order nor repeats.
        if !field.is_stored {
            terms.sort();
            terms.dedup();
        }
        terms
    };
    let kept = stored::values(field, &document[&slot.column.name]).filter_map(|value| field.kind.keep(value, zone));
    slot.values(cell, zone).map(spelled).ok() != Some(spelled(kept.collect()))
}
