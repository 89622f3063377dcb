//! Shows what the staged rows would do to the table: for `verify`, and in the stage that `--keep-stage` leaves.

use highwater_core::change::{Change, Definition, DifferenceKind, stage};
use highwater_core::data::Column;

use super::{KEPT, STAGE, Statements, all, list, puts, removes, where_all};
use crate::dialect::{Dialect, column_list};

impl Statements<'_> {
    /// What follows `FROM` for the rows of one kind. `None` where the change can have none.
    pub fn rows_that_are(&self, kind: DifferenceKind) -> Option<String> {
        let joined = |conditions: Vec<String>| {
            format!("{STAGE} AS s JOIN {} AS t ON {}{}", self.target(), self.matches("s", "t"), where_all(conditions))
        };
        let alone = |conditions: Vec<String>| format!("{STAGE} AS s{}", where_all(conditions));
        match kind {
            DifferenceKind::Missing => Some(alone(self.wanted("s").into_iter().chain(self.is_absent()).collect())),
            DifferenceKind::Different if self.change.updated_fields().is_empty() => None,
            DifferenceKind::Different => Some(joined([self.wanted("s"), vec![self.differs()]].concat())),
            DifferenceKind::Extra if self.change.key.is_empty() => Some(alone(vec![removes("s")])),
            DifferenceKind::Extra => Some(joined(vec![removes("s")])),
        }
    }

    /// Selects each row's `label`, then for each of `compared` whether it differs, as text.
    pub fn samples(&self, rows: &str, label: &[Column], compared: &[Column], count: u64) -> String {
        let label = label.iter().map(|column| self.dialect.projection(&self.of("s", column), column));
        let flags = compared.iter().map(|column| format!("CASE WHEN {} THEN 'y' END", self.differs_in(column)));
        self.dialect.limit(&format!("SELECT {} FROM {rows}", list(label.chain(flags))), count)
    }

    pub(super) fn create_kept_stage(&self) -> Vec<String> {
        let kept = kept_stage(self.dialect, self.change);
        let drop = format!("DROP TABLE IF EXISTS {}", self.dialect.table(&kept.name));
        [vec![drop], self.dialect.create_table(&kept.name, &kept)].concat()
    }

    /// Has to run before the table changes.
    pub fn keep_stage(&self) -> Vec<String> {
        let (Definition { name, columns, .. }, loaded) = (kept_stage(self.dialect, self.change), self.change.columns());
        let is_new = self.is_absent().unwrap_or_else(|| puts("s"));
        let changes = format!(
            "EXISTS (SELECT 1 FROM {} AS t WHERE {})",
            self.target(),
            all([self.matches("s", "t"), self.differs()])
        );
        let flag = format!(
            "CASE WHEN {} THEN 'D' WHEN s.{} = {KEPT} THEN 'N' WHEN {is_new} THEN 'I' WHEN {changes} THEN 'U' ELSE 'N' END",
            removes("s"),
            stage::INTENT
        );
        let values = list(loaded.iter().map(|column| self.of("s", column)).chain([flag]));
        let select = format!("SELECT {values} FROM {STAGE} AS s WHERE {}", self.is_good("s"));
        let fill = self.dialect.insert(&self.dialect.table(&name), &column_list(self.dialect, &columns), &select);
        let create = if self.dialect.commits_definitions() { Vec::new() } else { self.create_kept_stage() };
        [create, vec![fill]].concat()
    }
}

/// The table that `--keep-stage` leaves.
pub fn kept_stage(dialect: &dyn Dialect, change: &Change) -> Definition {
    let mut columns = change.kept_columns();
    if let Some(flag) = columns.last_mut() {
        *flag = dialect.column_for(flag);
    }
    Definition { name: change.table.name.kept_stage(), columns, ..Definition::default() }
}
