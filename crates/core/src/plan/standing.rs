//! Where the target stands before a run: its saved state, set against what is really there.

use std::ops::Bound;

use jiff::ZonedDateTime;

use super::time;
use crate::Result;
use crate::data::{Column, OwnedValue, Type, Value};
use crate::filter::{Filter, KeySet, Range};
use crate::job::{List, Mode, TableJob};
use crate::state::{Stream, TableState};
use crate::target::TargetFacts;

#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub state: TableState,
    /// What is remembered of this job's rows. `None` if Highwater never loaded them.
    pub stream: Option<Stream>,
    /// This job's rows: those with its tag.
    pub scope: Filter,
    /// The cursor's columns, if the target has them all.
    pub cursor: Vec<Column>,

    // The engine finds these out by asking the target.
    pub has_rows: bool,
    /// No rows under any tag.
    pub is_empty: bool,
    /// The highest cursor value that is not in the future, or one that is at least the safe value.
    pub highest: Option<OwnedValue>,
    pub can_replace: bool,
}

impl Standing {
    pub fn recall(job: &TableJob, target: &TargetFacts) -> Result<Self> {
        let saved = target.state.as_deref().map(TableState::parse).transpose()?;
        let Some(table) = &target.table else { return Ok(Self { is_empty: true, ..Self::default() }) };
        let state = saved.filter(|state| !state.identity.was_replaced_by(&target.identity)).unwrap_or_default();

        let find = |name: &str| {
            let column = table.column(name)?;
            Some(Column { ty: if column.ty == Type::Unknown { Type::TEXT } else { column.ty }, ..column })
        };
        let cursor = List::of(&job.settings.cursor).iter().map(|name| find(job.settings.renamed(name)));
        let tags = job.settings.tags().filter_map(|(name, value)| Some((find(name)?, Value::text(value.clone()))));
        let (columns, values): (Vec<_>, Vec<_>) = tags.unzip();
        let tags = (!columns.is_empty()).then(|| KeySet { columns, rows: vec![values] });
        Ok(Self {
            stream: state.streams.get(&job.stream_name()).cloned(),
            scope: Filter { keys: tags.into_iter().collect(), ..Filter::default() },
            cursor: cursor.collect::<Option<_>>().unwrap_or_default(),
            state,
            ..Self::default()
        })
    }

    /// The row that held the highest value last time, and the value that it has to show to stand in for the maximum.
    pub fn witness(&self, job: &TableJob, target: &TargetFacts) -> Option<(Filter, &OwnedValue)> {
        let stream = self.stream.as_ref().filter(|stream| !stream.witness.is_empty())?;
        let table = target.table.as_ref()?;
        let key = self.state.key.iter().map(|name| table.column(name));
        let columns = key.collect::<Option<Vec<_>>>().filter(|key| key.len() == stream.witness.len())?;
        let row = KeySet { columns, rows: vec![stream.witness.clone()] };
        // A window is measured from the true maximum.
        let safe = stream.watermark.safe.value.as_ref().filter(|_| job.settings.mode() != Mode::Window)?;
        Some((self.scope.with_keys(row), safe))
    }
}

/// The values of a cursor column that are not NULL and do not lie in the future. Numbers and text have no future.
pub fn up_to_now(column: &Column, now: &ZonedDateTime) -> Range {
    let to = time::as_cursor(now, column.ty).filter(|_| column.ty.is_dated()).map_or(Bound::Unbounded, Bound::Included);
    Range { cursor: vec![column.clone()], from: Bound::Unbounded, to, nulls: false }
}
