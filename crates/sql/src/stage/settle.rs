//! Of several staged rows with one key, which counts.

use highwater_core::change::{Field, Intent, OnMatch, stage};
use highwater_core::reading::RANK_COLUMN;

use super::{Census, KEPT, SEQUENCE, STAGE, Statements, among, count_if, list, puts};

impl Statements<'_> {
    /// Returns a row if there is anything to settle. `None` where there cannot be.
    pub fn find_rivals(&self) -> Option<String> {
        let is_keyed = !self.change.key.is_empty();
        let Census { recycled, removals, .. } = *self.census;
        let may_repeat =
            if is_keyed { recycled || removals || !self.change.distinct } else { recycled && !self.change.all_new };
        let select = format!("SELECT COUNT(*) FROM {STAGE} AS s GROUP BY {} HAVING COUNT(*) > 1", self.identity());
        may_repeat.then(|| self.dialect.limit(&select, 1))
    }

    pub fn settle(&self) -> Vec<String> {
        let identity = self.identity();
        // A listed removal beats a fresh row, and a fresh row a recycled one.
        let (intent, listed, recycled) = (stage::INTENT, Intent::Listed as i16, Intent::Recycled as i16);
        let rivals =
            format!("SELECT s.*, COUNT(*) OVER (PARTITION BY {identity}) AS _highwater_rivals FROM {STAGE} AS s");
        let drop_losers = |ranks: &str, lost: &str| {
            let ranked = format!("SELECT s.{SEQUENCE}, {ranks} FROM ({rivals}) AS s WHERE _highwater_rivals > 1");
            format!(
                "DELETE FROM {STAGE} WHERE {}",
                among(&format!("SELECT {SEQUENCE} FROM ({ranked}) AS ranked WHERE {lost}"))
            )
        };
        if self.change.key.is_empty() {
            let order = format!("CASE s.{intent} WHEN {recycled} THEN 1 ELSE 0 END");
            return vec![drop_losers(
                &format!("RANK() OVER (PARTITION BY {identity} ORDER BY {order}) AS place"),
                "place > 1",
            )];
        }
        let precedence = format!("CASE s.{intent} WHEN {listed} THEN 0 WHEN {recycled} THEN 2 ELSE 1 END");
        let rank = self.change.ranked.then(|| format!("s.{RANK_COLUMN} DESC"));
        let order = list([precedence].into_iter().chain(self.newest_first()).chain(rank));
        let values = list(self.change.compared_fields().map(|field| self.as_sent(field)));
        // Twins go by the same order, so that the one that stays is not one that has lost.
        let ranks = format!(
            "RANK() OVER (PARTITION BY {identity} ORDER BY {order}) AS place, \
             ROW_NUMBER() OVER (PARTITION BY {values}, s.{intent}, s.{} ORDER BY {order}, s.{SEQUENCE}) AS twin",
            stage::MESSAGE
        );
        let tied = format!(
            "SELECT {SEQUENCE} FROM (SELECT s.{SEQUENCE}, COUNT(*) OVER (PARTITION BY {identity}) AS rivals, \
             {} OVER (PARTITION BY {identity}) AS puts FROM {STAGE} AS s) AS counted WHERE rivals > 1 AND puts > 0",
            count_if(&puts("s"))
        );
        let check = format!("unique({})", self.change.key.join(", "));
        vec![
            drop_losers(&ranks, "place > 1 OR twin > 1"),
            self.mark(&check, "several rows have this key, and they differ", &tied),
        ]
    }

    /// A row that will not be written cannot be broken, so it is set aside before anything is checked.
    pub fn set_aside_kept(&self) -> Option<String> {
        let is_judged = self.census.broken || !self.change.checks.is_empty();
        let keeps = self.change.on_match == OnMatch::Keep && self.is_absent().is_some();
        let present = format!(
            "SELECT s.{SEQUENCE} FROM {STAGE} AS s JOIN {} AS t ON {} WHERE {}",
            self.target(),
            self.matches("s", "t"),
            puts("s")
        );
        (is_judged && keeps).then(|| {
            format!("UPDATE {STAGE} SET {} = {KEPT}, {} = NULL WHERE {}", stage::INTENT, stage::CHECK, among(&present))
        })
    }

    fn as_sent(&self, field: &Field) -> String {
        self.dialect.grouped(&self.of("s", field.as_sent()), field.as_sent())
    }

    fn identity(&self) -> String {
        list(self.change.identity().into_iter().map(|field| self.as_sent(field)))
    }

    /// Sort keys that put the highest version first, and one with no version last.
    fn newest_first(&self) -> Vec<String> {
        let columns: Vec<_> = self.change.named_fields(&self.change.version).map(Field::as_sent).collect();
        let names: Vec<_> = columns.iter().map(|column| self.of("s", column)).collect();
        let version = match &columns[..] {
            [] => return Vec::new(),
            [column] => self.dialect.ordered(&names[0], column),
            // Some databases let one NULL argument make the greatest NULL.
            [column, ..] => {
                let arguments = names.iter().map(|name| format!("COALESCE({name}, {})", names.join(", ")));
                self.dialect.ordered(&self.dialect.greatest(&Vec::from_iter(arguments)), column)
            }
        };
        vec![format!("CASE WHEN {version} IS NULL THEN 1 ELSE 0 END"), format!("{version} DESC")]
    }
}
