//! Removes the rows that the stage names: by key, or so many of several equal ones.

use super::{Counted, SEQUENCE, STAGE, Statements, all, list, removes};
use crate::dialect::column_list;

impl Statements<'_> {
    fn removal(&self) -> String {
        format!("{} AND {}", removes("s"), self.is_good("s"))
    }

    /// Where equal rows cannot be told apart, all of them are deleted. This first stages again those that are to stay.
    pub fn stage_survivors(&self) -> Option<String> {
        let is_needed = self.change.key.is_empty() && self.dialect.row_address(&self.table).is_empty();
        let columns = self.change.columns();
        let (names, copies) =
            (column_list(self.dialect, &columns), self.copies(columns.iter().map(|column| self.of("t", column))));
        (is_needed && self.census.removals && self.delete_copies().is_none()).then(|| {
            format!(
                "INSERT INTO {STAGE} ({names}, {SEQUENCE}) SELECT {names}, -ROW_NUMBER() OVER (ORDER BY s._highwater_place) \
                 FROM {copies} WHERE s._highwater_place > s._highwater_wanted"
            )
        })
    }

    /// The table's rows that equal a removal, each with its place among its equals and how many of them are to go.
    fn copies(&self, selected: impl Iterator<Item = String>) -> String {
        let values = list(
            self.change
                .identity()
                .iter()
                .map(|field| self.dialect.grouped(&self.of("s", &field.column), &field.column)),
        );
        let kinds = format!(
            "SELECT s.*, COUNT(*) OVER (PARTITION BY {values}) AS _highwater_wanted, \
             ROW_NUMBER() OVER (PARTITION BY {values} ORDER BY s.{SEQUENCE}) AS _highwater_twin FROM {STAGE} AS s WHERE {}",
            self.removal()
        );
        format!(
            "(SELECT {}, s._highwater_wanted, ROW_NUMBER() OVER (PARTITION BY s.{SEQUENCE} ORDER BY s.{SEQUENCE}) AS _highwater_place \
             FROM ({kinds}) AS s JOIN {} AS t ON {} WHERE s._highwater_twin = 1) AS s",
            list(selected),
            self.target(),
            self.matches("s", "t")
        )
    }

    /// The dialect's own way to remove so many of a table's equal rows.
    fn delete_copies(&self) -> Option<Vec<(Counted, String)>> {
        let is_keyless = self.change.key.is_empty();
        let (definition, identity) = (&self.change.table, self.change.identity_columns());
        is_keyless.then(|| self.dialect.delete_copies(&self.table, definition, &identity, &self.removal())).flatten()
    }

    pub(super) fn delete(&self) -> Vec<(Counted, String)> {
        if let Some(statements) = self.delete_copies() {
            return statements;
        }
        let address = self.dialect.row_address(&self.table);
        if !self.change.key.is_empty() || address.is_empty() {
            let condition = all([self.matches("s", "t"), self.removal()]);
            return vec![(Counted::Deleted, self.dialect.delete(&self.table, &format!("{STAGE} AS s"), &condition))];
        }
        // Each removal takes one of the equal rows, so the n-th of the one is paired with the n-th of the other.
        let copies =
            self.copies(address.iter().enumerate().map(|(part, column)| format!("t.{column} AS address_{part}")));
        let same_row = address.iter().enumerate().map(|(part, column)| format!("t.{column} = s.address_{part}"));
        let condition = all(same_row.chain(["s._highwater_place <= s._highwater_wanted".to_owned()]));
        vec![(Counted::Deleted, self.dialect.delete(&self.table, &copies, &condition))]
    }
}
