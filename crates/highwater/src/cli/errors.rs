//! The `errors` command.

use std::io::Write;
use std::path::Path;

use highwater::{Engine, Error, Rejected, TableJob};
use highwater_core::AtPath;
use highwater_core::data::{Column, Value};
use serde_json::json;

use super::{Failure, print};

/// How many of a table's rows are shown. `--csv` has them all.
const SHOWN: usize = 20;
const SHOWN_AS_JSON: usize = 1000;

pub(super) fn show(engine: &Engine, tables: &[TableJob], csv: Option<&Path>, as_json: bool) -> Result<(), Failure> {
    let failed = |error: Error| Failure::Run(engine.message(&error));
    let gather = |table| engine.first_rejected(table, if as_json { SHOWN_AS_JSON } else { SHOWN });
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
            .map(|(table, rejected)| text(rejected, table))
            .collect();
        print::say(&if texts.is_empty() { "No rejected rows.".to_owned() } else { texts.join("\n\n") });
    }
    Ok(())
}

fn text(rejected: &Rejected, table: &TableJob) -> String {
    let checks: String = rejected.by_check.iter().map(|(check, count)| format!("\n{count:>8}  {check}")).collect();
    let rows = rejected.rows.iter().map(|row| row.iter().map(Value::shown).collect());
    let grid = print::grid(&[Column::names(&rejected.columns)].into_iter().chain(rows).collect::<Vec<_>>(), usize::MAX);
    let rest = rejected.total() - rejected.rows.len() as u64;
    let more = if rest > 0 { format!("\n… and {rest} more. `--csv` writes them all.") } else { String::new() };
    format!("{}: {} rejected, in {}{checks}\n\n{grid}{more}", table.label, rejected.total(), table.target.errors())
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
        all.iter().flat_map(|rejected| &rejected.columns).map(|column| column.name.as_str()).collect();
    write(["table"].iter().chain(&header).map(|name| cell(&Value::text(*name))).collect())?;
    for table in tables {
        engine.errors(table, &mut |columns, rows| {
            let places: Vec<_> =
                header.iter().map(|name| columns.iter().position(|column| column.name == *name)).collect();
            rows.to_values(columns).iter().try_for_each(|row| {
                let cells = places.iter().map(|place| place.map_or_default(|place| cell(&row[place])));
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
