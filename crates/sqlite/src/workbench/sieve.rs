//! Evaluates a filter on batches, conditions that users wrote in SQL included.

use arrow_array::{BooleanArray, RecordBatch};
use highwater_core::data::{Column, Type};
use highwater_core::filter::Filter;
use highwater_core::name::TableName;
use highwater_core::source::{Origin, Selection};
use highwater_core::variable::Variables;
use highwater_core::{Result, Session};
use highwater_sql::{Dialect, quoted};

use super::{POSITION, Workbench};

pub struct Sieve {
    bench: Workbench,
    table: TableName,
    columns: Vec<Column>,
    select: String,
}

impl Sieve {
    pub fn new(
        table: &str,
        columns: &[Column],
        filter: &Filter,
        variables: &Variables,
        session: &Session,
    ) -> Result<Self> {
        let table = TableName::bare(table);
        let mut bench = Workbench::new(&table, session)?;
        bench.create(&table, columns)?;
        let dialect = &bench.load.dialect;
        let ordered = |column: &Column| {
            format!("{} AS {}, ", dialect.ordered(&quoted(&column.name), column), quoted(&column.name))
        };
        let name = quoted(&table.name);
        let view = format!(
            "CREATE TEMPORARY VIEW {name} AS SELECT {}{POSITION} FROM main.{name}",
            columns.iter().map(ordered).collect::<String>()
        );
        let selection = Selection {
            origin: Origin::Table(table.name.clone()),
            table: Some(table.clone()),
            columns: vec![Column::new(POSITION, Type::Int64)],
            filter: filter.clone(),
            variables: variables.clone(),
            undecoded: false,
        };
        let select = bench.load.renderer().selects(&selection, None).concat();
        bench.run(view)?;
        let table = TableName { schema: Some("main".to_owned()), ..table };
        Ok(Self { bench, table, columns: columns.to_vec(), select })
    }

    pub fn mask(&mut self, rows: &RecordBatch) -> Result<BooleanArray> {
        self.bench.run(format!("DELETE FROM {}", self.bench.load.dialect.table(&self.table)))?;
        self.bench.lend(&self.table, &self.columns, rows, (0..rows.num_rows() as i64).collect())?;
        let mut mask = vec![false; rows.num_rows()];
        self.bench.positions(&self.select)?.into_iter().for_each(|position| mask[position as usize] = true);
        Ok(mask.into())
    }
}
