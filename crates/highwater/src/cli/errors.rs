//! The `errors` command.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use highwater::{Engine, Error, TableJob};
use highwater_core::AtPath;
use highwater_core::change::errors;
use highwater_core::data::{Column, OwnedValue, Value};
use serde_json::json;

use super::{Failure, print};

/// How many of a table's rows are shown. `--csv` has them all.
const SHOWN: usize = 20;
const SHOWN_AS_JSON: usize = 1000;

#[derive(Default)]
struct Rejected {
    columns: Vec<String>,
    by_check: BTreeMap<String, u64>,
    rows: Vec<Vec<OwnedValue>>,
}

pub(super) fn show(engine: &Engine, tables: &[TableJob], csv: Option<&Path>, as_json: bool) -> Result<(), Failure> {
    let failed = |error: Error| Failure::Run(engine.message(&error));
    let gather = |table| gather(engine, table, if as_json { SHOWN_AS_JSON } else { SHOWN });
    let all = tables.iter().map(gather).collect::<Result<Vec<_>, _>>().map_err(failed)?;
    if let Some(path) = csv {
        write_csv(engine, tables, &all, path).map_err(failed)?;
    }
    if csv == Some(Path::new("-")) {
        return Ok(());
    }
    if as_json {
        print::json(
            &json!({ "tables": tables.iter().zip(&all).map(|(table, rejected)| rejected.json(table)).collect::<Vec<_>>() }),
        );
    } else {
        let texts: Vec<_> = tables
            .iter()
            .zip(&all)
            .filter(|(_, rejected)| rejected.total() > 0)
            .map(|(table, rejected)| rejected.text(table))
            .collect();
        print::say(&if texts.is_empty() { "No rejected rows.".to_owned() } else { texts.join("\n\n") });
    }
    Ok(())
}

fn gather(engine: &Engine, table: &TableJob, most: usize) -> Result<Rejected, Error> {
    let mut rejected = Rejected::default();
    engine.errors(table, &mut |columns, rows| {
        rejected.columns = Column::names(columns);
        let check = rejected.columns.iter().position(|name| name == errors::CHECK);
        for row in rows.to_values(columns) {
            *rejected.by_check.entry(check.map(|check| row[check].to_string()).unwrap_or_default()).or_default() += 1;
            if rejected.rows.len() < most {
                rejected.rows.push(row);
            }
        }
        Ok(())
    })?;
    Ok(rejected)
}

impl Rejected {
    fn total(&self) -> u64 {
        self.by_check.values().sum()
    }

    fn json(&self, table: &TableJob) -> serde_json::Value {
        let field = |value: &OwnedValue| match value {
            Value::Null => json!(null),
            Value::Bool(value) => json!(value),
            Value::Int(value) => json!(value),
            other => json!(other.to_string()),
        };
        let object = |row: &Vec<OwnedValue>| {
            self.columns.iter().cloned().zip(row.iter().map(field)).collect::<serde_json::Map<_, _>>()
        };
        json!({ "table": table.label, "waiting": self.total(), "checks": self.by_check, "rows": self.rows.iter().map(object).collect::<Vec<_>>() })
    }

    fn text(&self, table: &TableJob) -> String {
        let checks: String = self.by_check.iter().map(|(check, count)| format!("\n{count:>8}  {check}")).collect();
        let rows = self.rows.iter().map(|row| row.iter().map(Value::shown).collect());
        let grid = print::grid(&[self.columns.clone()].into_iter().chain(rows).collect::<Vec<_>>(), usize::MAX);
        let rest = self.total() - self.rows.len() as u64;
        let more = if rest > 0 { format!("\n… and {rest} more. `--csv` writes them all.") } else { String::new() };
        format!("{}: {} rejected, in {}{checks}\n\n{grid}{more}", table.label, self.total(), table.target.errors())
    }
}

/// One sheet for all tables: each row's table, then every column that any of them has.
fn write_csv(engine: &Engine, tables: &[TableJob], all: &[Rejected], path: &Path) -> Result<(), Error> {
    let mut out: Box<dyn Write> = if path == Path::new("-") {
        Box::new(std::io::stdout())
    } else {
        Box::new(std::fs::File::create(path).at(path)?)
    };
    if path != Path::new("-") {
        // Without this mark, a spreadsheet reads the file in the system's own code page.
        out.write_all("\u{feff}".as_bytes()).at(path)?;
    }
    let mut writer = csv::Writer::from_writer(out);
    let mut write = |cells: Vec<String>| writer.write_record(cells).map_err(std::io::Error::from).at(path);
    let header: indexmap::IndexSet<&str> =
        all.iter().flat_map(|rejected| &rejected.columns).map(String::as_str).collect();
    write(["table"].iter().chain(&header).map(|name| cell(&Value::text(*name))).collect())?;
    for table in tables {
        engine.errors(table, &mut |columns, rows| {
            let places: Vec<_> =
                header.iter().map(|name| columns.iter().position(|column| column.name == *name)).collect();
            rows.to_values(columns).iter().try_for_each(|row| {
                let cells = places.iter().map(|place| place.map(|place| cell(&row[place])).unwrap_or_default());
                write([cell(&Value::text(&*table.label))].into_iter().chain(cells).collect())
            })
        })?;
    }
    writer.flush().at(path)
}

/// An apostrophe keeps a spreadsheet from running text as a formula. It also goes after a semicolon or a tab,
/// at which a spreadsheet in another locale would start a new cell.
fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        number if number.ty().is_number() && number.is_finite() => return number.to_string(),
        other => other.to_string(),
    };
    let defuse = |part: &str| {
        if part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '\t', '\r']) {
            format!("'{part}")
        } else {
            part.to_owned()
        }
    };
    text.split_inclusive([';', '\t', '\n']).map(defuse).collect()
}
