//! The error table and the kept stage, as one document of the ledger for each row.
//!
//! A run writes a whole new edition. It counts once the core's entry names it, and the others are then removed.

use base64::prelude::{BASE64_STANDARD, Engine};
use highwater_core::data::{BatchBuilder, Cells, Column, OwnedValue, Sink, Type, Value};
use highwater_core::filter::{Filter, KeySet};
use highwater_core::name::TableName;
use highwater_core::{Error, Result};
use highwater_sqlite::Workbench;
use jiff::tz::TimeZone;
use serde_json::{Map, Value as Json, json};

use crate::ledger::{BODY, Edition, KEY, Ledger};
use crate::query;

pub const EDITION: &str = "edition_s";
const TABLE: &str = "table_s";

/// Copies one of the workbench's tables.
pub fn write(ledger: &Ledger, bench: &mut Workbench, table: &TableName, columns: &[Column]) -> Result<Edition> {
    let mut edition = Edition { name: format!("{:016x}", fastrand::u64(..)), columns: columns.to_vec(), rows: 0 };
    bench.all_rows(table, columns, &mut |batch| {
        let rows = batch.into_rows()?.values;
        let cells = Cells::of(&rows, columns);
        let document = |row| {
            let values = columns.iter().zip(&cells).map(|(column, cells)| (column.name.clone(), spell(cells.get(row))));
            let key = format!("{}/{:012}", edition.name, edition.rows + row as u64);
            let body = Json::Object(values.collect()).to_string();
            json!({KEY: key, TABLE: table.name, EDITION: edition.name, BODY: body})
        };
        ledger.index.command(&(0..rows.num_rows()).map(document).collect())?;
        edition.rows += rows.num_rows() as u64;
        Ok(())
    })?;
    Ok(edition)
}

pub fn remove_others(ledger: &Ledger, table: &TableName, edition: &Edition) -> Result<()> {
    let others = format!("+{} -{}", query::equal(TABLE, &table.name), query::equal(EDITION, &edition.name));
    ledger.index.command(&json!({"delete": {"query": others}, "commit": {}}))
}

/// Sends the rows that have the keys of `scope`. Columns that the edition lacks are NULL.
pub fn read(
    ledger: &Ledger,
    edition: &Edition,
    columns: &[Column],
    scope: &Filter,
    zone: &TimeZone,
    sink: &mut Sink,
) -> Result<()> {
    let mut batch = BatchBuilder::new(columns);
    ledger.index.scan(&[query::equal(EDITION, &edition.name)], &[KEY, TABLE, EDITION, BODY], &mut |documents| {
        for document in documents {
            let row: Map<String, Json> = serde_json::from_str(document[BODY].as_str().unwrap_or_default())
                .map_err(|error| Error::Flawed(format!("`{BODY}` of the error row {}: {error}", document[KEY])))?;
            let has = |keys: &KeySet| {
                let equals = |(column, wanted): (&Column, OwnedValue)| {
                    value(&row, column, zone).is_ok_and(|found| found == wanted)
                };
                keys.typed_rows(zone).any(|key| keys.columns.iter().zip(key).all(equals))
            };
            if scope.keys.iter().all(has) {
                for (place, column) in columns.iter().enumerate() {
                    batch.push(place, &value(&row, column, zone)?);
                }
                batch.end_row(0, sink)?;
            }
        }
        Ok(())
    })?;
    batch.finish(sink)
}

/// As text, which no JSON reader rounds.
fn spell(value: Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        value => value.to_string().into(),
    }
}

/// Somebody who mends a row may well write a number without its quotes.
fn value(row: &Map<String, Json>, column: &Column, zone: &TimeZone) -> Result<OwnedValue> {
    let text = match row.get(&column.name) {
        None | Some(Json::Null) => return Ok(Value::Null),
        Some(json) => json.as_str().map_or_else(|| json.to_string(), str::to_owned),
    };
    let value = match column.ty {
        Type::Bytes => BASE64_STANDARD.decode(&text).ok().map(|bytes| Value::Bytes(bytes.into())),
        ty => Value::text(text.clone()).cast(ty, zone),
    };
    value.ok_or_else(|| {
        Error::Flawed(format!("`{}` of an error row is {text:?}, which is no {}", column.name, column.ty))
    })
}
