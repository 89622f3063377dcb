//! Incoming rows on the embedded SQLite, beside the stored rows that they may touch.

use highwater_core::change::{Change, Rule, Verdict, stage};
use highwater_core::data::{Batch, Batches, Column};
use highwater_core::filter::Filter;
use highwater_core::name::{Suggestion, TableName};
use highwater_core::plan::Refusal;
use highwater_core::variable::Variables;
use highwater_core::{Error, Result, Session};
use highwater_sqlite::Workbench;

use crate::format::{Format, Snapshot};
use crate::probe::{Probe, candidates};
use crate::scan::View;

pub struct Staging<S> {
    pub bench: Workbench,
    /// The change as the workbench sees it.
    pub change: Change,
    /// Look for rows in the table itself. The first goes by what tells rows apart.
    probes: Vec<Probe>,
    parents: Vec<Parent<S>>,
    session: Session,
}

/// A table that `references` checks name.
struct Parent<S> {
    name: TableName,
    snapshot: S,
    probes: Vec<Probe>,
}

impl<S: Snapshot> Staging<S> {
    /// `errors` is the error table as it stands.
    pub fn new(
        format: &impl Format<Snapshot = S>,
        change: &Change,
        errors: Option<View>,
        session: &Session,
    ) -> Result<Self> {
        let (mut bench, here) = Workbench::for_change(change, session)?;
        if let Some((errors, view)) = change.errors.as_ref().map(|errors| &errors.definition).zip(errors) {
            view.read(&errors.columns, &Filter::default(), &Variables::default(), &mut |batch| {
                let rows = batch.into_rows()?.values;
                bench.lend(&errors.name, &errors.columns, &rows, vec![0; rows.num_rows()].into())
            })?;
        }
        let probe = |staged: &[String], stored: &[String], among: &[Column]| -> Result<Probe> {
            let find = |name: &String| {
                let unknown = || Refusal::NoSuchColumn {
                    setting: "checks",
                    name: name.clone(),
                    place: "the table that it refers to",
                    suggestion: Suggestion::among(name, Column::names(among)),
                };
                Column::find(among, name).cloned().ok_or_else(unknown)
            };
            Ok(Probe::new(staged.to_vec(), stored.iter().map(find).collect::<Result<_, _>>()?))
        };
        let identity = Column::names(&change.identity_columns());
        let own = &change.table.columns;
        let (mut probes, mut parents) = (vec![probe(&identity, &identity, own)?], Vec::<Parent<_>>::new());
        for check in &change.checks {
            match &check.rule {
                Rule::Unique { columns, .. } => probes.push(probe(columns, columns, own)?),
                Rule::References { columns, parent, parent_columns } if *parent == change.table.name => {
                    probes.push(probe(columns, parent_columns, own)?)
                }
                Rule::References { columns, parent, parent_columns } => {
                    if parents.iter().all(|known| known.name != *parent) {
                        parents.push(Parent {
                            name: parent.clone(),
                            snapshot: open_parent(format, parent)?,
                            probes: Vec::new(),
                        });
                    }
                    for known in parents.iter_mut().filter(|known| known.name == *parent) {
                        known.probes.push(probe(columns, parent_columns, known.snapshot.columns())?);
                    }
                }
                Rule::NotNull(_) | Rule::Condition(_) => {}
            }
        }
        bench.load().prepare(&here)?;
        Ok(Self { bench, change: here, probes, parents, session: session.clone() })
    }

    pub fn write(&mut self, columns: &[Column], batches: &mut Batches) -> Result<()> {
        let Self { bench, change, probes, parents, session } = self;
        let mut noted = batches.map(|batch| {
            let rows = batch?.into_rows()?;
            // With no key, only a removal looks for the row that it equals.
            let has_intents = rows.values.column_by_name(stage::INTENT).is_some_and(|it| it.null_count() < it.len());
            let own = probes.iter_mut().skip(usize::from(change.key.is_empty() && !has_intents));
            let mut all = own.chain(parents.iter_mut().flat_map(|parent| &mut parent.probes));
            all.try_for_each(|probe| probe.note(&rows.values, columns, session))?;
            Ok(Batch::Rows(rows))
        });
        bench.load().write(change, columns, &mut noted)
    }

    /// `stored` has the rows that the change starts from.
    pub fn judge(&mut self, change: &Change, stored: Option<&S>) -> Result<Verdict> {
        let Self { bench, change: here, probes, parents, session } = self;
        let mut lend = |table: &TableName, snapshot: Option<&S>, probes: &[Probe], columns: &[Column]| -> Result<()> {
            if *table != change.table.name {
                bench.create(table, columns)?;
            }
            if let Some(snapshot) = snapshot {
                let view = View { snapshot, table: &table.name, session };
                candidates(&view, probes, columns, &mut |rows, positions| bench.lend(table, columns, rows, positions))?;
            }
            probes.iter().try_for_each(|probe| bench.index(table, &probe.stored))
        };
        lend(&change.table.name, stored, probes, &change.table.columns)?;
        for Parent { name, snapshot, probes } in parents {
            let probed = |column: &&Column| probes.iter().any(|probe| probe.stored.contains(column));
            lend(name, Some(snapshot), probes, &snapshot.columns().iter().filter(probed).cloned().collect::<Vec<_>>())?;
        }
        bench.load().judge(here)
    }
}

fn open_parent<F: Format>(format: &F, parent: &TableName) -> Result<F::Snapshot> {
    let name = parent.to_string();
    // A target that is one file opens that under any name.
    let is_listed = !format.tables_where(&|table| table == name.trim_suffix(format.extension()))?.is_empty();
    match format.open(&name)? {
        Some(snapshot) if is_listed => Ok(snapshot),
        _ => Err(Error::NoSuchTable {
            place: "the target".to_owned(),
            suggestion: Suggestion::among(&name, format.tables()?),
            name,
        }),
    }
}
