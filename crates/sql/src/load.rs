//! One table's load into any SQL database: runs the statements in [`crate::stage`] over a [`Connection`].

use highwater_core::change::{
    Applied, BrokenRow, Change, Difference, DifferenceKind, Differences, OnMatch, RowLabel, Rule, Verdict, stage,
};
use highwater_core::data::{Batches, Column, OwnedValue, Sink, Type, Value};
use highwater_core::filter::Filter;
use highwater_core::name::TableName;
use highwater_core::plan::Refusal;
use highwater_core::source::{Origin, Selection, Versioned};
use highwater_core::state::Identity;
use highwater_core::target::{Load, Shelf, Storage, TargetFacts};
use highwater_core::{Result, failpoint};
use jiff::tz::TimeZone;

use crate::dialect::Dialect;
use crate::render::Renderer;
use crate::stage::{Census, Counted, Counter, STAGE, Statements};

/// Holds the state of each table in its schema, in the columns `table_name` and `state`.
pub const STATE_TABLE: &str = "_highwater_state";

const FEW_ROWS: u64 = 1000;

/// A connection to a target, inside the load's transaction. Dropping it rolls back.
pub trait Connection {
    /// Runs statements in order, in one round trip if it can. Returns how many rows each one changed.
    fn execute(&mut self, statements: &[String]) -> Result<Vec<u64>>;

    /// For a few rows.
    fn query(&mut self, select: &str, columns: &[Column]) -> Result<Vec<Vec<OwnedValue>>>;

    /// For any number.
    fn stream(&mut self, select: &str, columns: &[Column], sink: &mut Sink) -> Result<()>;

    /// Adds rows in bulk, and returns how many. `is_new` means that this transaction created the table.
    fn copy(&mut self, table: &TableName, columns: &[Column], batches: &mut Batches, is_new: bool) -> Result<u64>;

    /// Sees to whatever the change needs that cannot be part of its transaction.
    fn provide_for(&mut self, change: &Change) -> Result<()>;

    /// See [`Load::can_replace`].
    fn can_replace(&mut self) -> Result<bool>;

    /// Set where one MERGE is faster than an UPDATE and an INSERT, and does the same to this table.
    fn counter(&self) -> Option<Counter> {
        None
    }

    /// See [`Load::can_adopt`].
    fn can_adopt(&self, _change: &Change) -> bool {
        false
    }

    /// See [`Load::version`].
    fn version(&mut self, _earlier: Option<&str>) -> Result<Option<Versioned>> {
        Ok(None)
    }

    /// See [`Load::commit`].
    fn commit(&mut self, state: &dyn Fn(Identity) -> Result<String>) -> Result<()>;
}

pub struct SqlLoad<D, C> {
    pub dialect: D,
    pub connection: C,
    facts: TargetFacts,
    /// Where the table's rows are read from.
    rows: TableName,
    zone: TimeZone,
    census: Census,
    written: u64,
    /// Staged rows that are good, and either new to the table or in it.
    wanted: u64,
    applied: Applied,
}

impl<D: Dialect, C: Connection> SqlLoad<D, C> {
    pub fn new(dialect: D, connection: C, facts: TargetFacts, zone: TimeZone) -> Self {
        Self {
            dialect,
            connection,
            rows: facts.name.clone(),
            facts,
            zone,
            census: Census::default(),
            written: 0,
            wanted: 0,
            applied: Applied::default(),
        }
    }

    pub fn renderer(&self) -> Renderer<'_> {
        Renderer { dialect: &self.dialect, zone: &self.zone }
    }

    fn statements<'a>(&'a self, change: &'a Change) -> Statements<'a> {
        Statements::new(self.renderer(), change, &self.census)
    }

    fn counter(&self, statements: &Statements) -> Option<Counter> {
        self.connection.counter().filter(|_| statements.suits_one_statement())
    }

    fn selection(&self, shelf: Shelf, columns: &[Column], filter: &Filter) -> Selection {
        let table = if shelf == Shelf::Rows { self.rows.clone() } else { self.facts.name.errors() };
        Selection {
            origin: Origin::Table(table.to_string()),
            table: Some(table),
            columns: columns.to_vec(),
            filter: filter.clone(),
            variables: Default::default(),
            undecoded: false,
        }
    }

    /// The numbers in a query's first row. With no row they are zeros.
    fn numbers(&mut self, select: &str, count: usize) -> Result<Vec<u64>> {
        let rows = self.connection.query(select, &vec![Column::new("count", Type::Int64); count])?;
        let number = |place| {
            if let Some(Value::Int(number)) = rows.first().and_then(|row| row.get(place)) { *number as u64 } else { 0 }
        };
        Ok((0..count).map(number).collect())
    }

    fn run_counted(&mut self, statements: Vec<(Counted, String)>) -> Result<()> {
        let (kinds, statements): (Vec<_>, Vec<_>) = statements.into_iter().unzip();
        for (kind, rows) in kinds.into_iter().zip(self.connection.execute(&statements)?) {
            match kind {
                Counted::Inserted => self.applied.inserted += rows,
                Counted::Updated => self.applied.updated += rows,
                Counted::Deleted => self.applied.deleted += rows,
                Counted::Restored => self.applied.deleted -= rows,
                Counted::Not => {}
            }
        }
        Ok(())
    }

    fn take_census(&mut self, change: &Change) -> Result<()> {
        let identity = change.identity();
        let counts = self.numbers(&self.statements(change).census(), 3 + identity.len())?;
        let with_nulls = identity.iter().zip(&counts[3..]).filter(|(_, nulls)| **nulls > 0);
        self.census = Census {
            removals: counts[0] > 0,
            recycled: counts[1] > 0,
            broken: counts[2] > 0,
            with_nulls: with_nulls.map(|(field, _)| field.column.name.clone()).collect(),
        };
        Ok(())
    }

    fn first_marked(&mut self, change: &Change, condition: &str) -> Result<Option<BrokenRow>> {
        let own = [stage::CHECK, stage::MESSAGE].map(|name| Column::new(name, Type::TEXT));
        let columns: Vec<_> =
            own.into_iter().chain(change.identity().iter().map(|field| field.as_sent().clone())).collect();
        let rows = self.connection.query(&self.statements(change).first_row(&columns, condition), &columns)?;
        Ok(rows.first().map(|row| BrokenRow {
            check: row[0].to_string(),
            message: row[1].to_string(),
            row: label(change, &row[2..]),
        }))
    }
}

fn label(change: &Change, values: &[OwnedValue]) -> RowLabel {
    RowLabel::new(change.identity().into_iter().map(|field| field.column.name.as_str()).zip(values.iter().cloned()))
}

/// The lists of columns by which the checks look rows up in the stage.
pub(crate) fn stage_lookups(change: &Change) -> Vec<Vec<Column>> {
    let by_value = change.checks.iter().filter_map(|check| match &check.rule {
        Rule::Unique { columns: names, .. } => Some(change.columns_named(names)),
        Rule::References { parent, parent_columns, .. } if *parent == change.table.name => {
            Some(change.columns_named(parent_columns))
        }
        _ => None,
    });
    let mut lookups: Vec<Vec<Column>> = by_value.collect();
    if !lookups.is_empty() {
        lookups.push(change.identity_columns());
    }
    lookups.retain(|columns| !columns.is_empty());
    lookups
}

impl<D: Dialect, C: Connection> Load for SqlLoad<D, C> {
    fn facts(&self) -> &TargetFacts {
        &self.facts
    }

    fn storage(&self) -> &dyn Storage {
        &self.dialect
    }

    fn can_replace(&mut self) -> Result<bool> {
        self.connection.can_replace()
    }

    fn can_adopt(&self, change: &Change) -> bool {
        self.connection.can_adopt(change)
    }

    fn version(&mut self, earlier: Option<&str>) -> Result<Option<Versioned>> {
        self.connection.version(earlier)
    }

    fn count(&mut self, shelf: Shelf, filter: &Filter, enough: Option<u64>) -> Result<u64> {
        let table = self.selection(shelf, &[], filter).table.map_or_default(|table| self.dialect.table(&table));
        let rows = table + &self.renderer().where_clause(filter);
        let rows = enough.map_or(rows.clone(), |most| {
            format!("({}) AS few", self.dialect.limit(&format!("SELECT 1 AS one FROM {rows}"), most))
        });
        Ok(self.numbers(&format!("SELECT COUNT(*) FROM {rows}"), 1)?[0])
    }

    fn highest(&mut self, column: &Column, filter: &Filter) -> Result<Option<OwnedValue>> {
        let selection = self.selection(Shelf::Rows, std::slice::from_ref(column), filter);
        let select = self.renderer().highest(&selection);
        Ok(self.connection.query(&select, &selection.columns)?.into_iter().flatten().next().and_then(Value::non_null))
    }

    fn read(&mut self, shelf: Shelf, columns: &[Column], filter: &Filter, sink: &mut Sink) -> Result<()> {
        let select = self.renderer().selects(&self.selection(shelf, columns, filter), None).concat();
        self.connection.stream(&select, columns, sink)
    }

    fn explain(&self, change: &Change, removes: bool) -> Result<Vec<String>> {
        let census = Census { removals: removes, ..Census::default() };
        let statements = Statements::new(self.renderer(), change, &census);
        let text = |counted: Vec<(Counted, String)>| counted.into_iter().map(|(_, sql)| sql).collect::<Vec<_>>();
        let mut all = text(statements.preparation());
        if !change.direct {
            all.push(format!("-- the rows are copied into {STAGE}"));
            all.extend(statements.find_rivals().map_or_default(|_| statements.settle()));
            all.extend(
                [
                    statements.first_checks(),
                    statements.repeated_checks(),
                    statements.record_errors(),
                    text(statements.merge(self.counter(&statements).as_ref())),
                ]
                .concat(),
            );
        } else if !change.fields.is_empty() {
            all.push(format!("-- the rows are copied straight into {}", self.dialect.table(&statements.table)));
        }
        Ok([all, statements.completion()].concat())
    }

    fn prepare(&mut self, change: &Change) -> Result<()> {
        self.connection.provide_for(change)?;
        change.table.adopts.iter().for_each(|depot| self.rows = depot.holder());
        self.run_counted(self.statements(change).preparation())
    }

    fn write(&mut self, change: &Change, columns: &[Column], batches: &mut Batches) -> Result<()> {
        let statements = self.statements(change);
        let (table, is_new) = if change.direct {
            (statements.table.clone(), statements.starts_empty())
        } else {
            (TableName::bare(STAGE), false)
        };
        self.written += self.connection.copy(&table, columns, batches, is_new)?;
        Ok(())
    }

    fn judge(&mut self, change: &Change) -> Result<Verdict> {
        self.wanted = self.written;
        if change.direct || self.written == 0 {
            return Ok(Verdict::default());
        }
        self.take_census(change)?;
        let key = change.columns_named(&change.key);
        if !self.dialect.commits_definitions() {
            self.connection.execute(&self.dialect.finish_stage(STAGE, &key, &stage_lookups(change), self.written))?;
        }
        if let Some(find_rivals) = self.statements(change).find_rivals()
            && self.numbers(&find_rivals, 1)?[0] > 0
        {
            self.connection.execute(&self.statements(change).settle())?;
            self.census.broken = true;
        }
        let statements = self.statements(change);
        let first: Vec<_> = statements.set_aside_kept().into_iter().chain(statements.first_checks()).collect();
        let (repeated, tally) = (statements.repeated_checks(), statements.tally());
        let (is_broken, is_held_up) = (statements.is_broken(), statements.is_held_up());
        if first.is_empty() && repeated.is_empty() && !self.census.broken && !self.census.removals {
            return Ok(Verdict::default());
        }
        self.connection.execute(&first)?;
        while self.connection.execute(&repeated)?.iter().any(|marked| *marked > 0) {}

        let counts = self.numbers(&tally, 3)?;
        self.wanted = counts[2];
        Ok(Verdict {
            broken: counts[0],
            first_broken: if counts[0] > 0 { self.first_marked(change, &is_broken)? } else { None },
            still_referenced: if counts[1] > 0 { self.first_marked(change, &is_held_up)? } else { None },
        })
    }

    fn preview(&mut self, change: &Change, samples: usize) -> Result<Differences> {
        let mut found = Differences::default();
        let key = change.identity_columns();
        for kind in [DifferenceKind::Missing, DifferenceKind::Different, DifferenceKind::Extra] {
            let Some(rows) = self.statements(change).rows_that_are(kind) else { continue };
            *found.count_of(kind) = self.numbers(&format!("SELECT COUNT(*) FROM {rows}"), 1)?[0];
            let compared =
                change.updated_fields().into_iter().filter(|field| field.compared && kind == DifferenceKind::Different);
            let compared: Vec<_> = compared.map(|field| field.column.clone()).collect();
            let select = self.statements(change).samples(&rows, &key, &compared, samples as u64);
            let columns = [key.clone(), vec![Column::new("differs", Type::TEXT); compared.len()]].concat();
            for row in self.connection.query(&select, &columns)? {
                let differing = compared.iter().zip(&row[key.len()..]).filter(|(_, flag)| !flag.is_null());
                let columns = differing.map(|(column, _)| column.name.clone()).collect();
                found.samples.push(Difference { key: label(change, &row), kind, columns });
            }
        }
        Ok(found)
    }

    fn apply(&mut self, change: &Change) -> Result<Applied> {
        let statements = self.statements(change);
        let is_staged = !change.direct && self.written > 0;
        let kept_stage = if change.keep_stage && !change.direct { statements.keep_stage() } else { Vec::new() };
        // Reading the counter costs a round trip, which few rows do not make up for.
        let counter = self.counter(&statements).filter(|_| is_staged && self.written > FEW_ROWS);
        let (errors, merge) = if is_staged {
            (statements.record_errors(), statements.merge(counter.as_ref()))
        } else {
            Default::default()
        };
        let (survivors, completion) = (statements.stage_survivors(), statements.completion());
        self.connection.execute(&[kept_stage, errors].concat())?;
        let survivors: u64 = self.connection.execute(survivors.as_slice())?.iter().sum();
        if survivors > 0 && change.table.columns.len() > change.fields.len() {
            let message = "some of several equal rows have to go, and columns that only the target has may tell them apart. \
                Give the table a primary key, or set `key`";
            return Err(Refusal::Unsupported(message.to_owned()).into());
        }
        self.run_counted(merge)?;
        if let Some(counter) = counter {
            self.applied.inserted = self.numbers(&counter.read, 1)?[0];
            self.applied.updated = self.applied.updated.saturating_sub(self.applied.inserted);
        }
        self.applied.inserted = self.applied.inserted.saturating_sub(survivors);
        self.applied.deleted = self.applied.deleted.saturating_sub(survivors);
        failpoint("merged")?;
        self.connection.execute(&completion)?;
        if change.direct {
            self.applied.inserted = self.written;
        } else if !matches!(change.on_match, OnMatch::Fill(_)) {
            self.applied.unchanged = self.wanted.saturating_sub(self.applied.inserted + self.applied.updated);
        }
        if change.errors.is_some() {
            self.applied.waiting = self.count(Shelf::Errors, &change.scope, None)?;
        }
        Ok(self.applied)
    }

    fn commit(mut self: Box<Self>, state: &dyn Fn(Identity) -> Result<String>) -> Result<()> {
        self.connection.commit(state)
    }
}
