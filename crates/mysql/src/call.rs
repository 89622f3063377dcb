//! A `query` that calls a procedure. No statement can wrap a call, so its rows are filtered as they arrive.

use std::collections::HashSet;
use std::ops::Bound;

use arrow_array::{BooleanArray, RecordBatch};
use highwater_core::Result;
use highwater_core::data::{Column, Rows, Sink, digests};
use highwater_core::filter::{KeySet, Range};
use highwater_core::source::{Origin, Selection};
use highwater_core::variable::Variable;
use highwater_sql::lexer::{self, Syntax};
use jiff::tz::TimeZone;

use crate::client::Client;
use crate::decode::Decoder;
use crate::{fault, types};

/// The origin's SQL, if it is a call.
pub fn of(origin: &Origin) -> Option<&str> {
    let Origin::Query(sql) = origin else { return None };
    let tokens = lexer::tokens(sql, Syntax { hash_comments: true, ..Syntax::default() });
    tokens.first()?.is(&["call"]).then_some(sql)
}

/// Only running a procedure shows what it returns.
pub fn columns(client: &mut Client, call: &str) -> Result<Vec<Column>> {
    let mut columns = None;
    client.run("START TRANSACTION")?;
    client.select(call, &mut |fields, _| {
        columns.get_or_insert_with(|| fields.iter().map(types::of_field).collect());
        Ok(())
    })?;
    client.run("ROLLBACK")?;
    columns.ok_or_else(|| fault::unfit("the procedure returns no rows. End it with a SELECT".to_owned()))
}

/// `call` is the selection's query with its variables filled in.
pub fn read(
    client: &mut Client,
    call: &str,
    selection: &Selection,
    decoder: &Decoder,
    zone: &TimeZone,
    sink: &mut Sink,
) -> Result<()> {
    let filter = &selection.filter;
    if !filter.sql.is_empty() {
        return Err(fault::unfit("a condition cannot be put on a CALL. Pass it to the procedure".to_owned()));
    }
    let bounds_itself =
        of(&selection.origin).into_iter().flat_map(Variable::mentioned_in).any(|used| used.is_lower_bound());
    let range =
        filter.range.clone().map(|range| if bounds_itself { Range { from: Bound::Unbounded, ..range } } else { range });
    let keys = filter.keys.iter().map(|keys| Ok((keys, keys.digests(zone)?))).collect::<Result<Vec<_>>>()?;
    let columns: Vec<_> = selection.columns.iter().chain(filter.columns()).cloned().collect();
    let wanted: Vec<_> = (0..selection.columns.len()).collect();
    Decoder { columns: &columns, ..*decoder }.stream(client, call, true, &mut |batch| {
        let mut rows = batch.into_rows()?;
        if let Some(range) = &range {
            let mask = range.mask(&rows.values, zone);
            rows = rows.keep(&mask)?;
        }
        for (keys, known) in &keys {
            let mask = is_among(&rows.values, &columns, keys, known);
            rows = rows.keep(&mask)?;
        }
        sink(Rows { values: rows.values.project(&wanted)?, ..rows }.into())
    })
}

fn is_among(rows: &RecordBatch, columns: &[Column], keys: &KeySet, known: &HashSet<u128>) -> BooleanArray {
    let places: Vec<_> =
        keys.columns.iter().filter_map(|key| columns.iter().position(|column| column == key)).collect();
    digests(rows, columns, &places).iter().map(|digest| Some(known.contains(digest))).collect()
}
