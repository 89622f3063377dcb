//! Settles one row of an error table by hand: mended and judged again, or discarded.

use highwater_core::change::{Change, Intent, errors};
use highwater_core::data::{Column, OwnedValue, Type, Value, send};
use highwater_core::filter::{Filter, KeySet};
use highwater_core::job::{CheckSetting, List, Mode, OnError, Settings, TableJob};
use highwater_core::name::{TableName, fingerprint, same_ignoring_case};
use highwater_core::plan::{Context, Described, Goal, Request, Standing};
use highwater_core::reading::WELL_FORMED;
use highwater_core::source::{Clock, SourceTable};
use highwater_core::state::TableState;
use highwater_core::target::{Access, Load, Shelf};
use highwater_core::{Error, Result};
use jiff::tz::TimeZone;

use crate::Engine;
use crate::conform::Conform;
use crate::survey::{self, Ends};

pub enum Remedy {
    /// With new values for some columns, as text. `None` is NULL.
    Recycle(Vec<(String, Option<String>)>),
    Discard,
}

#[derive(Debug, thiserror::Error)]
pub enum MendError {
    #[error("that row has changed or is gone. Look at the list again")]
    Gone,
    #[error("the target cannot single that row out. Edit or delete it in `{0}`")]
    Indistinct(TableName),
    #[error("the row has no column `{0}` that can be edited")]
    NoSuchColumn(String),
    #[error("`{column}` is of type {ty}, and cannot hold {value}")]
    WrongValue { column: String, ty: Type, value: String },
    #[error(transparent)]
    Load(#[from] Error),
}

/// Names a row of an error table by its values, since it need not have a key.
pub fn entry_id(entry: &[OwnedValue]) -> String {
    fingerprint(&serde_json::to_string(entry).unwrap_or_default())
}

impl Engine<'_> {
    /// Returns whether the row is in the table now. One that is still broken goes back to the error table, as edited.
    /// Like a load, this takes the table's lock and commits once. The source is not read, and the state stays.
    pub fn mend(&self, table: &TableJob, id: &str, remedy: &Remedy) -> Result<bool, MendError> {
        let Ends { mut load, clock, .. } = self.open(table, Access::Write, &self.stop.within(self.job.timeout))?;
        let (columns, zone) = (load.facts().errors.clone().ok_or(MendError::Gone)?, clock.now.time_zone());
        let state = Standing::recall(table, load.facts())?.state;
        let change = &mut change_from_errors(table, &state, &columns, load.as_mut(), &clock)?;

        let twins = entries(load.as_mut(), &columns, &change.scope, id)?;
        let entry = twins.first().ok_or(MendError::Gone)?;
        let superseded = change.scope.with_keys(comparable_part(change, &columns, entry));
        if load.count(Shelf::Errors, &superseded, None)? != twins.len() as u64 {
            return Err(MendError::Indistinct(change.table.name.errors()));
        }
        change.errors.as_mut().ok_or(MendError::Gone)?.superseded = Some(superseded);
        let mended = match remedy {
            Remedy::Recycle(edits) => vec![edited(entry, &columns, edits, zone)?; twins.len()],
            Remedy::Discard => Vec::new(),
        };

        let same_state = |identity| TableState { identity, ..state.clone() }.to_text();
        load.fall_back_on(&same_state)?;
        load.prepare(change)?;
        let conform = Conform::of_target(change, &columns, Intent::Recycled, zone);
        send(&columns, mended, &mut |batch| {
            load.write(change, &conform.columns, &mut [conform.apply(batch.into_rows()?).map(Into::into)].into_iter())
        })?;
        let verdict = load.judge(change)?;
        load.deliver(change, verdict, &|_| Ok(()))?;
        let applied = load.apply(change)?;
        load.commit(&same_state)?;
        Ok(applied.inserted + applied.updated + applied.unchanged > 0)
    }
}

/// Plans a load whose source is the error table: by the table's key and checks, and with none of its other settings.
fn change_from_errors(
    table: &TableJob,
    state: &TableState,
    columns: &[Column],
    load: &mut dyn Load,
    clock: &Clock,
) -> Result<Change> {
    let own = &table.settings;
    let is_tag = |name: &String| own.tags().any(|(tag, _)| same_ignoring_case(tag, name));
    let loaded = state.streams.get(&table.stream_name()).map_or(&state.columns, |stream| &stream.columns);
    let columns = columns.iter().filter(|column| loaded.contains(&column.name) && !is_tag(&column.name)).cloned();
    let key: Vec<_> = state.key.iter().filter(|name| !is_tag(name)).cloned().collect();
    let renamed =
        |names: &[String]| List::from(names.iter().map(|name| own.renamed(name).to_owned()).collect::<Vec<_>>());
    let in_target_names = |check: &CheckSetting| CheckSetting {
        not_null: check.not_null.as_ref().map(|list| renamed(&list.items)),
        unique: check.unique.as_ref().map(|list| renamed(&list.items)),
        columns: check.parent().map(|(_, names)| renamed(check.columns.as_ref().map_or(&names, |list| &list.items))),
        ..check.clone()
    };
    let settings = Settings {
        mode: Some(if key.is_empty() || own.mode() == Mode::Append { Mode::Append } else { Mode::Merge }),
        key: (!key.is_empty()).then(|| key.into()),
        checks: Some(own.checks.iter().flatten().map(in_target_names).collect()),
        on_error: Some(OnError::Reject),
        tag: own.tag.clone(),
        loaded_at: own.loaded_at.clone(),
        ..Settings::default()
    };
    let job = &TableJob { settings, ..table.clone() };
    let mut standing = survey::standing(job, load, &clock.now)?;
    // Only a table that Highwater made is ever altered or indexed.
    standing.state.made = false;
    let request = &Request { goal: Goal::Repair, new_source: true, ..Request::default() };
    let context = Context { job, request, clock, target: load.facts(), storage: load.storage(), standing: &standing };
    let table = SourceTable { columns: columns.collect(), ..SourceTable::default() };
    Ok(context.plan(Some(&Described { table, followed: None, versions: None, delta: None, deletes: None }))?.change)
}

/// There are several where a table with no key had equal rows rejected.
fn entries(load: &mut dyn Load, columns: &[Column], scope: &Filter, id: &str) -> Result<Vec<Vec<OwnedValue>>> {
    let mut found = Vec::new();
    load.read(Shelf::Errors, columns, scope, &mut |batch| {
        found.extend(batch.into_rows()?.to_values(columns).into_iter().filter(|entry| entry_id(entry) == id));
        Ok(())
    })?;
    Ok(found)
}

/// The entry's key, and those of its other values that every target can look up exactly.
fn comparable_part(change: &Change, columns: &[Column], entry: &[OwnedValue]) -> KeySet {
    let is_comparable = |(column, _): &(Column, OwnedValue)| {
        let is_plain = !column.is_opaque() && !matches!(column.ty, Type::Json | Type::Float32 | Type::Unknown);
        is_plain || change.identity().iter().any(|field| field.column.name == column.name)
    };
    let (columns, values) = columns.iter().cloned().zip(entry.iter().cloned()).filter(is_comparable).unzip();
    KeySet { columns, rows: vec![values] }
}

fn edited(
    entry: &[OwnedValue],
    columns: &[Column],
    edits: &[(String, Option<String>)],
    zone: &TimeZone,
) -> Result<Vec<OwnedValue>, MendError> {
    let mut row = entry.to_vec();
    for (name, text) in edits {
        let place = columns.iter().position(|column| column.name == *name && column.ty != Type::Bytes);
        let place = place.ok_or_else(|| MendError::NoSuchColumn(name.clone()))?;
        let (value, ty) = (text.clone().map_or(Value::Null, Value::text), columns[place].ty);
        let wrong = MendError::WrongValue { column: name.clone(), ty, value: value.shown() };
        row[place] = value.cast(ty, zone).ok_or(wrong)?;
    }
    // A malformed line is never recycled by itself. Here somebody has looked at it.
    if let Some(place) = columns.iter().position(|column| column.name == errors::CHECK)
        && row[place].to_string() == WELL_FORMED
    {
        row[place] = Value::Null;
    }
    Ok(row)
}
