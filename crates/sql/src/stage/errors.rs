//! Keeps the error table in step with the stage.

use highwater_core::change::{Build, ErrorTable, Field, errors, stage};
use highwater_core::data::{Column, Value};

use super::{STAGE, Statements, all, list, puts};

impl Statements<'_> {
    pub(super) fn build_errors(&self) -> Vec<String> {
        self.change.errors.iter().flat_map(|errors| self.build(&errors.definition.name, &errors.definition)).collect()
    }

    pub(super) fn forget_superseded(&self) -> Vec<String> {
        let Some(ErrorTable { definition, superseded, .. }) = &self.change.errors else { return Vec::new() };
        let table = self.dialect.table(&definition.name);
        let superseded = superseded.iter().filter(|_| definition.build != Build::Create);
        let forget = superseded.map(|filter| format!("DELETE FROM {table}{}", self.renderer.where_clause(filter)));
        forget.collect()
    }

    /// A staged row replaces its earlier entry, with a new one if it is still broken.
    pub fn record_errors(&self) -> Vec<String> {
        let Some(ErrorTable { definition, run, time, .. }) = &self.change.errors else { return Vec::new() };
        let dialect = self.dialect;
        let pair = |field: &Field| {
            let (kept, sent) = (Column::find(&definition.columns, &field.column.name)?, field.as_sent());
            Some((kept, if kept.ty == sent.ty { self.of("s", sent) } else { dialect.cast(&self.of("s", sent), kept) }))
        };
        let same = |(kept, sent): (&Column, String)| {
            dialect.same(&dialect.exact(&self.of("t", kept), kept), &dialect.exact(&sent, kept), true)
        };
        let is_another_row = self.change.all_new && self.change.key.is_empty();
        let seen_before = is_another_row.then(|| format!("s.{} IS NOT NULL", stage::INTENT));
        let identity = all(self.change.identity().into_iter().filter_map(pair).map(same).chain(seen_before));
        let forget = dialect.delete(&definition.name, &format!("{STAGE} AS s"), &identity);

        let time_column = Column::find(&definition.columns, errors::TIME);
        let time = time_column.map_or("NULL".to_owned(), |column| dialect.cast(&dialect.literal(time), column));
        let own = [
            (errors::CHECK, format!("s.{}", stage::CHECK)),
            (errors::MESSAGE, format!("s.{}", stage::MESSAGE)),
            (errors::RUN, dialect.literal(&Value::Int(*run as i64))),
            (errors::TIME, time),
        ];
        let loaded = self.change.compared_fields().filter_map(pair).map(|(kept, sent)| (kept.name.as_str(), sent));
        let (names, values): (Vec<_>, Vec<_>) =
            loaded.chain(own).map(|(name, value)| (dialect.quote(name), value)).unzip();
        let select =
            format!("SELECT {} FROM {STAGE} AS s WHERE s.{} IS NOT NULL AND {}", list(values), stage::CHECK, puts("s"));
        let record = dialect.insert(&dialect.table(&definition.name), &list(names), &select);
        if definition.build == Build::Create { vec![record] } else { vec![forget, record] }
    }
}
