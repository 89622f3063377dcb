//! Results as text for people.

use std::io::{IsTerminal, Write, stderr, stdout};

use highwater::{Counts, JobError, Status, TablePlan, TableReport, TableStatus};
use highwater_core::change::Differences;
use indicatif::{HumanCount, HumanDuration};
use miette::{GraphicalReportHandler, GraphicalTheme};
use unicode_width::UnicodeWidthStr;

/// Output that nobody reads any more, as after `| head`, is no reason to stop a load.
pub fn say(text: &str) {
    let _ = writeln!(stdout(), "{}", harmless(text));
}

pub fn complain(text: &str) {
    let _ = writeln!(stderr(), "{}", harmless(text));
}

pub fn json(value: &serde_json::Value) {
    let _ = writeln!(stdout(), "{value}");
}

/// Names and values are data, and must not steer the terminal.
fn harmless(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "\u{fffd}")
}

pub fn job_error(error: &JobError) {
    let theme = if stderr().is_terminal() { GraphicalTheme::default() } else { GraphicalTheme::unicode_nocolor() };
    let mut text = String::new();
    let rendered = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).render_report(&mut text, error);
    let _ = writeln!(stderr(), "{}", rendered.map_or_else(|_| error.summary(), |()| text));
}

/// Aligns the columns. Those from `numbers` on are flush right.
pub fn grid(rows: &[Vec<String>], numbers: usize) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let padding = " ".repeat(width - cell.width());
            if column < numbers { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn count_values(counts: Counts) -> [u64; 6] {
    counts.named().map(|(_, count)| count)
}

fn heading(before: &[&str], after: &[&str]) -> Vec<String> {
    [before, &Counts::default().named().map(|(name, _)| name), after].concat().into_iter().map(str::to_owned).collect()
}

fn verdict(report: &TableReport) -> &'static str {
    match (report.status, &report.differences) {
        (Status::Ok, Some(found)) if found.total() > 0 => "differs",
        (Status::Ok, Some(_)) => "equal",
        (Status::Ok, None) => "ok",
        (Status::Skipped, _) => "skipped",
        (Status::Busy, _) => "busy",
        (Status::Failed, _) => "failed",
    }
}

pub fn summary(reports: &[TableReport]) -> String {
    let row = |report: &TableReport| {
        let counts = count_values(report.counts).map(|count| HumanCount(count).to_string());
        [&[report.table.clone(), verdict(report).to_owned()][..], &counts, &[format!("{:.2}", report.seconds)]].concat()
    };
    grid(&[vec![heading(&["table", "status"], &["seconds"])], reports.iter().map(row).collect()].concat(), 2)
}

/// The summary's row as one plain line.
pub fn line(report: &TableReport) -> String {
    let counts = report.counts.named().into_iter().filter(|(name, count)| *count > 0 || *name == "read");
    let counts: String = counts.map(|(name, count)| format!(", {count} {name}")).collect();
    format!("{}: {}{counts}, {:.2} s", report.table, verdict(report), report.seconds)
}

/// What there is to say about a table besides its counts.
pub fn remarks(report: &TableReport) -> Vec<String> {
    let table = &report.table;
    let warnings = report.warnings.iter().map(|warning| format!("warning: {table}: {warning}"));
    let waiting = (report.waiting > 0)
        .then(|| format!("note: {table}: {} rejected rows are waiting. `highwater errors` shows them", report.waiting));
    warnings.chain(waiting).chain(report.error.iter().map(|error| format!("error: {table}: {error}"))).collect()
}

pub fn differences(table: &str, found: &Differences) -> String {
    let samples = found.samples.iter().map(|sample| format!("\n  {sample}"));
    format!("{table}: {found}. `verify --repair` mends them{}", samples.collect::<String>())
}

pub fn plan(plan: &TablePlan) -> String {
    let mut lines = vec![format!("{} ({})", plan.table, plan.mode.map_or("", |mode| mode.name()))];
    lines.push(match (&plan.error, &plan.resume_point) {
        (Some(error), _) => format!("  error: {error}"),
        _ if plan.skipped => "  is skipped".to_owned(),
        (_, Some(point)) => format!("  resumes at {point}"),
        (_, None) => "  has no resume point on a cursor".to_owned(),
    });
    lines.extend(plan.reasons.iter().map(|reason| format!("    - {reason}")));
    lines.extend(plan.warnings.iter().map(|warning| format!("  warning: {warning}")));
    for (end, statements) in
        [("source", &plan.source_sql), ("target", &plan.target_sql)].into_iter().filter(|(_, sql)| !sql.is_empty())
    {
        lines.push(format!("  in the {end}:"));
        lines.extend(statements.iter().flat_map(|sql| sql.lines()).map(|line| format!("    {line}")));
    }
    lines.join("\n")
}

pub fn statuses(statuses: &[TableStatus]) -> String {
    let row = |status: &TableStatus| {
        let age =
            status.age_seconds.map(|seconds| HumanDuration(std::time::Duration::from_secs(seconds.max(0) as u64)));
        let last_run =
            status.last_run.zip(age).map_or("never".to_owned(), |(time, age)| format!("{time:.0} ({age} ago)"));
        let numbers =
            count_values(status.counts).into_iter().chain([status.waiting]).map(|count| HumanCount(count).to_string());
        [status.table.clone(), status.last_value.clone().unwrap_or_default(), last_run]
            .into_iter()
            .chain(numbers)
            .collect()
    };
    let remarks = statuses.iter().flat_map(|TableStatus { table, held_by, error, .. }| {
        let held = held_by.iter().map(move |who| format!("\nnote: {table}: {who} holds the resume point back"));
        held.chain(error.iter().map(move |error| format!("\nerror: {table}: {error}")))
    });
    grid(
        &[vec![heading(&["table", "last value", "last run"], &["waiting"])], statuses.iter().map(row).collect()]
            .concat(),
        3,
    ) + &remarks.collect::<String>()
}
