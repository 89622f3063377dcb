//! Rows on the workbench: staged there, and read back to be sent.

mod judge;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch};
use highwater_core::change::{Applied, BrokenRow, Change, OnMatch, Verdict, stage};
use highwater_core::data::{Batch, Column, Sink, Type};
use highwater_core::target::Tolerate;
use highwater_core::{Result, Session, lock};
use highwater_sql::{SEQUENCE, STAGE, list, puts, quoted, removes, string};
use highwater_sqlite::Workbench;
use jiff::tz::TimeZone;

use crate::courier::{Courier, Delivered};
use crate::document::Objection;

/// Rows are read in pages, so that the broken ones among them can be marked in between and need not pile up.
const PAGE: u64 = 1 << 17;

pub struct Stage {
    pub bench: Workbench,
    /// The change as the workbench sees it.
    pub change: Change,
    key: Column,
    zone: TimeZone,
    rows: u64,
}

/// A row's number in the stage, and what is wrong with it.
type Mark = (i64, Objection);

/// For a batch from [`Stage::wanted`].
fn number_of(rows: &RecordBatch, row: usize) -> i64 {
    rows.column(rows.num_columns() - 1).as_primitive::<Int64Type>().value(row)
}

/// The same. A recycled row that is still broken was counted before.
fn is_recycled(rows: &RecordBatch, row: usize) -> bool {
    rows.column(rows.num_columns() - 2).is_valid(row)
}

impl Stage {
    /// The error table's rows are to be lent before [`highwater_core::target::Load::prepare`].
    pub fn new(change: &Change, key: Column, session: &Session) -> Result<Self> {
        let (bench, change) = Workbench::for_change(change, session)?;
        Ok(Self { bench, change, key, zone: session.zone(), rows: 0 })
    }

    pub fn write(&mut self, columns: &[Column], batches: &mut highwater_core::data::Batches) -> Result<()> {
        let mut counted = batches.inspect(|batch| self.rows += batch.as_ref().map_or(0, Batch::row_count) as u64);
        self.bench.load().write(&self.change, columns, &mut counted)
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub fn pages(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        (1..=self.rows).step_by(PAGE as usize).map(|start| start..start + PAGE)
    }

    /// Whether a document has the staged row's key, as far as documents were lent.
    fn is_present(&self) -> String {
        let same = |name: &String| format!("t.{0} = s.{0}", quoted(name));
        let same: Vec<_> = self.change.key.iter().chain([&self.key.name]).map(same).collect();
        format!("EXISTS (SELECT 1 FROM {} AS t WHERE {})", quoted(&self.change.table.name.name), same.join(" AND "))
    }

    /// Sends `columns` of the rows that are to become documents, followed by their intents and numbers.
    pub fn wanted(&mut self, columns: &[Column], page: Range<u64>, sink: &mut Sink) -> Result<()> {
        let columns =
            [columns, &[Column::new(stage::INTENT, Type::Int16), Column::new(SEQUENCE, Type::Int64)]].concat();
        let mut select = format!(
            "SELECT {} FROM {} AND {} IS NULL AND {}",
            names(&columns),
            rows_on(&page),
            stage::CHECK,
            puts("s")
        );
        if self.change.on_match == OnMatch::Keep {
            select += &format!(" AND NOT {}", self.is_present());
        }
        self.bench.query(&select, &columns, sink)
    }

    /// Hands the good rows to the courier, and marks those that do not get in.
    pub fn deliver(
        &mut self,
        courier: &Courier,
        mut verdict: Verdict,
        tolerate: &Tolerate,
    ) -> Result<(Verdict, Delivered)> {
        let (columns, mut delivered) = (self.change.columns(), Delivered::default());
        for page in self.pages() {
            let broken = Mutex::new((verdict, Vec::new()));
            let note = |rows: &RecordBatch, row: usize, broken_row: BrokenRow| {
                let (verdict, marks) = &mut *lock(&broken);
                let BrokenRow { check, message, .. } = broken_row.clone();
                marks.push((number_of(rows, row), Objection { check, message }));
                if !is_recycled(rows, row) {
                    verdict.broken += 1;
                    verdict.first_broken.get_or_insert(broken_row);
                }
                tolerate(verdict)
            };
            delivered += courier.deliver(&note, |sink| self.wanted(&columns, page, sink))?;
            let marks;
            (verdict, marks) = broken.into_inner().unwrap_or_else(PoisonError::into_inner);
            self.mark(marks)?;
        }
        Ok((verdict, delivered))
    }

    /// Sends `columns` of the rows that ask for a removal.
    pub fn removals(&mut self, columns: &[Column], sink: &mut Sink) -> Result<()> {
        let (key, removes) = (quoted(&self.key.name), format!("{} AND {} IS NULL", removes(STAGE), stage::CHECK));
        self.bench.query(
            &format!("SELECT {} FROM {STAGE} WHERE {removes} AND {key} <> ''", names(columns)),
            columns,
            sink,
        )
    }

    fn mark(&mut self, marks: Vec<Mark>) -> Result<()> {
        marks.into_iter().try_for_each(|(row, Objection { check, message })| {
            let [check, message] = [check, message].map(|text| string(&text.replace('\0', " ")));
            let (check_column, message_column) = (stage::CHECK, stage::MESSAGE);
            self.bench.run(format!(
                "UPDATE {STAGE} SET {check_column} = {check}, {message_column} = {message} WHERE {SEQUENCE} = {row}"
            ))
        })
    }

    /// Brings the error table and the kept stage up to date. Counts the rows that were left alone, and those waiting.
    pub fn finish(&mut self) -> Result<Applied> {
        let mut unchanged = 0;
        if self.change.on_match == OnMatch::Keep {
            let select = format!("SELECT 1 FROM {STAGE} AS s WHERE {} IS NULL AND {}", stage::CHECK, self.is_present());
            self.bench.query(&select, &[Column::new("one", Type::Int64)], &mut |batch| {
                unchanged += batch.row_count() as u64;
                Ok(())
            })?;
        }
        // Filling no column spares the workbench a copy of the rows, which only the kept stage's flags need.
        let on_match = if self.change.keep_stage { self.change.on_match.clone() } else { OnMatch::Fill(Vec::new()) };
        let waiting = self.bench.load().apply(&Change { on_match, ..self.change.clone() })?.waiting;
        Ok(Applied { unchanged, waiting, ..Applied::default() })
    }
}

fn rows_on(page: &Range<u64>) -> String {
    format!("{STAGE} AS s WHERE {SEQUENCE} >= {} AND {SEQUENCE} < {}", page.start, page.end)
}

fn names(columns: &[Column]) -> String {
    list(columns.iter().map(|column| quoted(&column.name)))
}
