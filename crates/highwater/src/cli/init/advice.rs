//! Whether a table has a cursor that can be trusted: one that the database itself moves on every update.

use highwater_core::data::{Column, Type};
use highwater_core::name::same_ignoring_case;
use highwater_core::source::SourceTable;

/// Something in a database that acts when a table's rows are updated.
pub struct Mechanism {
    /// `on_update`, `trigger`, `partial_trigger`, `cascade`, or `statement` for the whole of a `CREATE TRIGGER`.
    pub kind: String,
    pub name: String,
    pub definition: String,
}

#[derive(Debug)]
pub struct Advice {
    pub cursor: Option<String>,
    /// Sentences.
    pub why: Vec<String>,
}

/// What gives the present time. Anything after it, such as another zone, makes it some other time.
const CLOCKS: [&str; 9] = [
    "now",
    "current_timestamp",
    "localtimestamp",
    "clock_timestamp",
    "statement_timestamp",
    "transaction_timestamp",
    "datetime now",
    "datetime now subsec",
    "strftime y m d h m f now",
];
/// Words with which a trigger may leave a row unstamped.
const BRANCHES: [&str; 6] = ["if", "case", "when", "of", "exception", "and"];
/// Parts of names that suggest a time of change.
const HINTS: [&str; 4] = ["update", "modif", "change", "edit"];

pub fn advise(table: &SourceTable, mechanisms: &[Mechanism]) -> Advice {
    let mirror = |why: String| Advice { cursor: None, why: vec![why] };
    if table.primary_key().is_empty() {
        return mirror("No primary key, so rows are compared whole.".to_owned());
    }
    let is_indexed = |column: &Column| {
        let leads = |names: Vec<String>| names.first() == Some(&column.name);
        table.indexes.iter().any(|index| index.special.is_none() && leads(index.column_names()))
    };
    let own_name = table.name.as_ref().map_or("", |name| &name.name);
    let mut candidates: Vec<_> = table.columns.iter().filter(|column| may_hold_time(column.ty)).collect();
    candidates.sort_by_key(|column| !is_indexed(column));
    let stamp = |column: &&Column| mechanisms.iter().find_map(|mechanism| mechanism.stamps(own_name, &column.name));

    let Some((column, how)) = candidates.iter().find_map(|column| Some((column, stamp(column)?))) else {
        let is_likely = |column: &&&Column| HINTS.iter().any(|hint| column.name.to_lowercase().contains(hint));
        let Some(likely) = candidates.iter().filter(|column| column.ty.is_dated()).find(is_likely) else {
            return mirror("No column is known to move on every update.".to_owned());
        };
        let (name, index) = (&likely.name, if is_indexed(likely) { "has an index" } else { "has no index" });
        let why = vec![
            format!("`{name}` {index}, and no trigger or ON UPDATE is known to set it on every update."),
            "If every writer does set it, it can be the cursor of a merge, which reads less.".to_owned(),
        ];
        return Advice { cursor: None, why };
    };
    let name = &column.name;
    if let Some(Mechanism { name: cascade, .. }) = mechanisms.iter().find(|mechanism| mechanism.kind == "cascade") {
        return mirror(format!("{how} sets `{name}`, but the cascade of `{cascade}` changes rows and bypasses it."));
    }
    let index =
        if is_indexed(column) { "an index finds the changed rows" } else { "an index on it would spare a scan" };
    Advice { cursor: Some(name.clone()), why: vec![format!("{how} sets `{name}` on every update, and {index}.")] }
}

fn may_hold_time(ty: Type) -> bool {
    matches!(ty, Type::Timestamp(_) | Type::Instant(_) | Type::Text(_) | Type::Unknown)
}

impl Mechanism {
    /// The subject of a sentence about it, if it sets the column to the present time whatever the update.
    fn stamps(&self, table: &str, column: &str) -> Option<String> {
        let (text, column_words) = (words(&self.definition), words(column));
        let assigns = |before: &str, ends: &[&str]| {
            let assignment = |clock| format!(" {before} {column_words} = {clock} ");
            let is_whole = |rest: &str| rest.split(' ').next().is_some_and(|next| ends.contains(&next));
            let text = format!(" {text} ; ");
            CLOCKS.iter().any(|clock| text.split_once(&assignment(clock)).is_some_and(|(_, rest)| is_whole(rest)))
        };
        let has_no_branch = text.split(' ').all(|word| !BRANCHES.contains(&word));
        let stamps = match self.kind.as_str() {
            "on_update" => return same_ignoring_case(&self.name, column).then(|| "ON UPDATE".to_owned()),
            "trigger" => has_no_branch && assigns("new", &[";", "end"]),
            "statement" => {
                let on_update = text.contains(" after update on ");
                has_no_branch && on_update && assigns(&format!("update {} set", words(table)), &["where"])
            }
            _ => false,
        };
        stamps.then(|| format!("The trigger `{}`", self.name))
    }
}

/// SQL as lower-case words and operators, with no comments, quotes, brackets or precisions.
fn words(sql: &str) -> String {
    let without_blocks: String = sql
        .split("/*")
        .enumerate()
        .map(|(place, part)| if place == 0 { part } else { part.split_once("*/").map_or("", |(_, rest)| rest) })
        .collect();
    let code: Vec<_> = without_blocks.lines().filter_map(|line| line.split("--").next()).collect();
    let mut code = code.join(" ").to_lowercase().replace("%y-%m-%d", "y m d");
    for precision in 0..=6 {
        code = code.replace(&format!("({precision})"), " ");
    }
    let spaced = code.chars().map(|letter| match letter {
        '=' | ';' | '+' | '-' => format!(" {letter} "),
        letter if letter.is_alphanumeric() || letter == '_' => letter.to_string(),
        _ => " ".to_owned(),
    });
    spaced.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use highwater_core::catalog::Index;

    use super::*;

    fn stamps(kind: &str, definition: &str) -> bool {
        Mechanism { kind: kind.into(), name: "x".into(), definition: definition.into() }.stamps("t", "At").is_some()
    }

    #[test]
    fn only_a_plain_assignment_of_the_present_time_counts() {
        assert!(stamps("trigger", "BEGIN NEW.\"At\" := now(); RETURN NEW; END"));
        assert!(stamps("trigger", "SET NEW.`at` = CURRENT_TIMESTAMP(6)"));
        for doubtful in [
            "BEGIN NEW.at := now() - interval '1 day'; END",
            "BEGIN NEW.at := now() AT TIME ZONE 'Asia/Tokyo'; END",
            "BEGIN IF NEW.a <> OLD.a THEN NEW.at := now(); END IF; END",
            "BEGIN -- NEW.at := now();\n /* NEW.at := now(); */ END",
            "BEGIN NEW.created_at := now(); END",
        ] {
            assert!(!stamps("trigger", doubtful), "{doubtful}");
        }
    }

    #[test]
    fn a_cascade_that_bypasses_on_update_means_mirror() {
        let key = Index { primary: true, ..Index::on(&["id".to_owned()]) };
        let columns = vec![Column::new("id", Type::Int64), Column::new("at", Type::TIMESTAMP)];
        let table = SourceTable { columns, indexes: vec![key], ..SourceTable::default() };
        let mechanisms = [("on_update", "at"), ("cascade", "to_parent")].map(|(kind, name)| Mechanism {
            kind: kind.into(),
            name: name.into(),
            definition: String::new(),
        });
        assert_eq!(advise(&table, &mechanisms[..1]).cursor.as_deref(), Some("at"));
        let advice = advise(&table, &mechanisms);
        assert!(advice.cursor.is_none() && advice.why[0].contains("`to_parent`"), "{advice:?}");
    }

    #[test]
    fn a_whole_statement_has_to_fire_on_any_update_of_its_own_table() {
        let trigger = |event: &str, update: &str| {
            format!("CREATE TRIGGER x {event} BEGIN UPDATE {update} WHERE id = NEW.id; END")
        };
        assert!(stamps("statement", &trigger("AFTER UPDATE ON t", "t SET at = strftime('%Y-%m-%d %H:%M:%f', 'now')")));
        for (event, update) in [
            ("AFTER INSERT ON t", "t SET at = datetime('now')"),
            ("AFTER UPDATE OF a ON t", "t SET at = datetime('now')"),
            ("AFTER UPDATE ON t", "other SET at = datetime('now')"),
            ("AFTER UPDATE ON t", "t SET at = datetime('now', 'localtime')"),
        ] {
            assert!(!stamps("statement", &trigger(event, update)), "{event} {update}");
        }
    }
}
