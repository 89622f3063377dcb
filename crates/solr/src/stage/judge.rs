//! Judges the staged rows, beside the documents that matter to them.

use highwater_core::Result;
use highwater_core::change::{OnMatch, Rule, Verdict};
use highwater_core::data::{Cells, Column};
use highwater_core::name::{Suggestion, TableName};
use highwater_core::plan::Refusal;
use highwater_sql::quoted;
use highwater_sqlite::Workbench;

use super::{Stage, number_of, rows_on};
use crate::document::Slot;
use crate::index::Index;
use crate::schema::Schema;
use crate::stored::Reading;
use crate::{query, value};

impl Stage {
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
}

fn retrievable(reading: &Reading, name: &str) -> Result<()> {
    if reading.schema.field(name).is_none_or(|field| field.is_retrievable()) {
        return Ok(());
    }
    let core = &reading.index.name;
    Err(Refusal::Unsupported(format!("`checks` needs to read the field `{name}` of `{core}`. Make it stored")).into())
}
