//! The `demo` command: a small shop that is loaded, changed and loaded again.

use std::fs;
use std::path::Path;

use highwater::{Goal, Pipeline, Request, TableReport};
use highwater_core::AtPath;
use serde_json::json;

use super::print::{self, complain, say};
use super::{Failure, Invocation};

const JOB: &str = include_str!("job.yaml");
const FILES: [&str; 6] =
    ["shop.db", "shop.db-wal", "shop.db-shm", "warehouse.db", "warehouse.db-wal", "warehouse.db-shm"];

/// What happens in the shop, and the SQL that makes it so. A run follows each.
const SCENES: [(&str, &str); 4] = [
    ("The first run loads everything, whatever the mode.", include_str!("shop.sql")),
    (
        "A day's business. Each mode reads and changes only what it has to. One order names a customer\n\
         who does not exist yet, so it is put aside in e$_orders.",
        include_str!("day.sql"),
    ),
    (
        "That customer signs up, and the order is recycled.",
        "INSERT INTO customers VALUES (999, 'Customer 999', 'c999@example.com', 'PT')",
    ),
    ("Nothing has changed, so only the `full` table is written.", ""),
];

pub(super) fn run(invocation: &Invocation, folder: &Path) -> Result<bool, Failure> {
    let tell = if invocation.json { complain } else { say };
    let job = set_up(folder)?;
    let pipeline = Pipeline::from_file(&job)?;
    let mut reports = Vec::new();
    let mut all_well = true;
    for (number, (story, sql)) in SCENES.iter().enumerate() {
        tell(&format!("\n{}. {story}\n", number + 1));
        let shop = rusqlite::Connection::open(folder.join("shop.db"));
        shop.and_then(|shop| shop.execute_batch(sql))
            .map_err(|error| Failure::Run(format!("cannot change the shop: {error}")))?;
        reports = invocation.load(&pipeline, &[], Request::default())?;
        all_well &= reports.iter().all(TableReport::is_success);
    }
    tell(&format!("\n{}. `verify` compares every row on both ends.\n", SCENES.len() + 1));
    all_well &= invocation
        .load(&pipeline, &[], Request { goal: Goal::Verify, ..Request::default() })?
        .iter()
        .all(TableReport::is_success);
    tell(&format!(
        "\nThe job is {0}. Change shop.db beside it, and try:\n\n  highwater plan {0}\n  highwater run {0}\n  highwater status {0}",
        job.display()
    ));
    if invocation.json {
        print::json(&json!({ "job": job, "tables": reports }));
    }
    Ok(all_well)
}

/// Starts afresh in a folder that an earlier demo left, and leaves any other files alone.
fn set_up(folder: &Path) -> Result<std::path::PathBuf, Failure> {
    let job = folder.join("highwater.yaml");
    let existing: Vec<_> = FILES.iter().map(|name| folder.join(name)).filter(|path| path.exists()).collect();
    let is_ours = fs::read_to_string(&job).is_ok_and(|text| text.lines().next() == JOB.lines().next());
    if !is_ours && (job.exists() || !existing.is_empty()) {
        return Err(Failure::Run(format!(
            "{} has files that are not the demo's. Name another folder",
            folder.display()
        )));
    }
    existing.iter().try_for_each(|path| fs::remove_file(path).at(path))?;
    fs::create_dir_all(folder).at(folder)?;
    fs::write(&job, JOB).at(&job)?;
    Ok(job)
}
