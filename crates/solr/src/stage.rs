//! Rows on the workbench: judged there with the documents that matter to them, and read back to be sent.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch};
use highwater_core::change::{Applied, BrokenRow, Change, Intent, OnMatch, Rule, Verdict, stage};
use highwater_core::data::{Batch, Cells, Column, Sink, Type};
use highwater_core::name::{Suggestion, TableName};
use highwater_core::plan::Refusal;
use highwater_core::target::Tolerate;
use highwater_core::{Result, Session, lock};
use highwater_sql::{SEQUENCE, STAGE, quoted, string};
use highwater_sqlite::Workbench;
use jiff::tz::TimeZone;

use crate::courier::{Courier, Delivered};
use crate::document::{Objection, Slot};
use crate::index::Index;
use crate::schema::Schema;
use crate::stored::Reading;
use crate::{query, value};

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

    pub fn judge(&mut self, index: &Index, schema: &Schema, is_blank: bool) -> Result<Verdict> {
        self.vet(schema)?;
        let (own, change) = (self.change.table.name.clone(), self.change.clone());
        let reading = Reading { index, schema, zone: &self.zone.clone() };
        let named = |names: &[String]| change.columns_named(names);
        // Each pair is a staged column, and the core's column in which its values are looked for.
        let (mut probes, mut needed) = (Vec::new(), named(&change.key));
        if change.on_match == OnMatch::Keep || change.keep_stage {
            probes.push((self.key.clone(), self.key.clone()));
        }
        if change.keep_stage {
            needed = change.columns();
        }
        let mut parents: Vec<(&TableName, Vec<_>)> = Vec::new();
        for check in &change.checks {
            let (staged, stored) = match &check.rule {
                Rule::Unique { columns, .. } => (named(columns), named(columns)),
                Rule::References { columns, parent, parent_columns } if *parent == own => {
                    (named(columns), named(parent_columns))
                }
                Rule::References { columns, parent, parent_columns } => {
                    let pairs = named(columns).into_iter().zip(parent_columns);
                    match parents.iter_mut().find(|(known, _)| *known == parent) {
                        Some((_, known)) => known.extend(pairs),
                        None => parents.push((parent, pairs.collect())),
                    }
                    continue;
                }
                Rule::NotNull(_) | Rule::Condition(_) => continue,
            };
            stored.iter().try_for_each(|column| retrievable(&reading, &column.name))?;
            probes.extend(staged.into_iter().zip(stored.clone()).take(1));
            needed.extend(stored);
        }
        if !is_blank && !probes.is_empty() && !change.key.is_empty() {
            let columns: Vec<_> = change.columns().into_iter().filter(|column| needed.contains(column)).collect();
            self.borrow(&reading, &own, &columns, &probes)?;
            self.bench.index(&own, &named(&change.key))?;
        }
        parents.into_iter().try_for_each(|(parent, pairs)| self.borrow_parent(index, parent, pairs))?;
        self.bench.load().judge(&self.change)
    }

    /// Finds beforehand the rows that cannot be documents, so that a run which fails for them has sent nothing.
    fn vet(&mut self, schema: &Schema) -> Result<()> {
        let slots: Vec<_> = Slot::each(schema, &self.change.columns()).into_iter().filter(Slot::may_object).collect();
        let (columns, zone): (Vec<_>, _) = (slots.iter().map(|slot| slot.column.clone()).collect(), self.zone.clone());
        for page in self.pages() {
            let mut marks = Vec::new();
            self.wanted(&columns, page, &mut |batch| {
                let rows = batch.into_rows()?.values;
                let cells = Cells::of(&rows, &columns);
                marks.extend((0..rows.num_rows()).filter_map(|row| {
                    let objection =
                        slots.iter().zip(&cells).find_map(|(slot, cells)| slot.values(cells.get(row), &zone).err())?;
                    Some((number_of(&rows, row), objection))
                }));
                Ok(())
            })?;
            self.mark(marks)?;
        }
        Ok(())
    }

    /// Each pair is a staged column, and the parent's field that it refers to.
    fn borrow_parent(&mut self, index: &Index, parent: &TableName, pairs: Vec<(Column, &String)>) -> Result<()> {
        let (index, schema) = Index::open(&index.client, &parent.to_string())?;
        let (table, zone) = (schema.table(), self.zone.clone());
        let reading = Reading { index: &index, schema: &schema, zone: &zone };
        let (mut probes, mut columns) = (Vec::new(), Vec::<Column>::new());
        for (staged, name) in pairs {
            let found = table.column(name).ok_or_else(|| Refusal::NoSuchColumn {
                setting: "checks",
                name: name.clone(),
                place: "the core that it refers to",
                suggestion: Suggestion::among(name, Column::names(&table.columns)),
            })?;
            retrievable(&reading, &found.name)?;
            // In the child's type, since a number is often the text of a key.
            let stored = Column::new(found.name, staged.ty);
            if columns.iter().all(|known| known.name != stored.name) {
                columns.push(stored.clone());
            }
            probes.push((staged, stored));
        }
        self.bench.create(parent, &columns)?;
        self.borrow(&reading, parent, &columns, &probes)
    }

    /// Lends the workbench the documents that any of the probes may be after.
    fn borrow(
        &mut self,
        from: &Reading,
        table: &TableName,
        columns: &[Column],
        probes: &[(Column, Column)],
    ) -> Result<()> {
        let lend = |bench: &mut Workbench, filters: &[String]| {
            from.rows(filters, columns, &|_| true, &mut |batch| {
                let rows = batch.into_rows()?.values;
                bench.lend(table, columns, &rows, std::iter::repeat_n(None, rows.num_rows()).collect())
            })
        };
        let fields =
            probes.iter().map(|(_, stored)| from.schema.field(&stored.name).filter(|field| field.is_searchable()));
        match fields.collect::<Option<Vec<_>>>() {
            None => lend(&mut self.bench, &[])?,
            Some(fields) => {
                for ((staged, stored), field) in probes.iter().zip(fields) {
                    for page in self.pages() {
                        let (name, mut filters) = (quoted(&staged.name), Vec::new());
                        let select = format!("SELECT DISTINCT {name} FROM {} AND {name} IS NOT NULL", rows_on(&page));
                        self.bench.query(&select, std::slice::from_ref(staged), &mut |batch| {
                            let rows = batch.into_rows()?.values;
                            let cells = Cells::new(rows.column(0), staged.ty);
                            let kept =
                                (0..rows.num_rows()).filter_map(|row| field.kind.keep(cells.get(row), from.zone));
                            filters
                                .push(query::among(&stored.name, &Vec::from_iter(kept.map(|kept| value::term(&kept)))));
                            Ok(())
                        })?;
                        filters.into_iter().try_for_each(|filter| lend(&mut self.bench, &[filter]))?;
                    }
                }
            }
        }
        probes.iter().try_for_each(|(_, stored)| self.bench.index(table, std::slice::from_ref(stored)))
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
            "SELECT {} FROM {} AND {} IS NULL AND COALESCE({}, 0) <= {}",
            names(&columns),
            rows_on(&page),
            stage::CHECK,
            stage::INTENT,
            Intent::Recycled as i16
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
        let (key, flagged, listed) = (quoted(&self.key.name), Intent::Flagged as i16, Intent::Listed as i16);
        let removes = format!("{} IN ({flagged}, {listed}) AND {} IS NULL", stage::INTENT, stage::CHECK);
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
    columns.iter().map(|column| quoted(&column.name)).collect::<Vec<_>>().join(", ")
}

fn retrievable(reading: &Reading, name: &str) -> Result<()> {
    if reading.schema.field(name).is_none_or(|field| field.is_retrievable()) {
        return Ok(());
    }
    let core = &reading.index.name;
    Err(Refusal::Unsupported(format!("`checks` needs to read the field `{name}` of `{core}`. Make it stored")).into())
}
