//! From PostgreSQL into files.

use std::path::Path;
use std::process::Command;

use highwater_testkit::succeed;

use super::lab::{Lab, SOURCE};
use super::peers::duckdb;
use super::race::{Outcome, race};

/// A query for a few sums over `table`, as one text that is the same in DuckDB and in PostgreSQL.
pub fn sums(table: &str) -> String {
    format!(
        "SELECT concat_ws(' ', count(*), sum(id), sum(amount::numeric(12,2)), sum(length(note)), max(updated_at::timestamp)::date) FROM {table}"
    )
}

/// Times a first load by each side into a file of its own, which DuckDB then reads with `reader`.
fn into_file(
    lab: &Lab,
    extension: &str,
    reader: fn(&Path) -> String,
    peer: impl Fn(&Path) -> Command,
) -> [super::race::Lap; 2] {
    let [ours, theirs] = ["ours", "theirs"].map(|name| lab.folder.path().join(name).with_extension(extension));
    let sides = [(lab.highwater(&ours.display().to_string(), "mode: full"), &ours), (peer(&theirs), &theirs)];
    race(lab.turns, || {
        sides.each_ref().map(|(command, file)| {
            let lap = lab.time(command);
            let found =
                succeed(&mut duckdb(&["sqlite"], &format!("SET sqlite_all_varchar = true; {}", sums(&reader(file)))));
            assert_eq!(found.trim(), lab.ask(SOURCE, &sums("orders")), "{} differs from the source", file.display());
            std::fs::remove_file(file).expect("the file's removal");
            lap
        })
    })
}

fn attach_source(lab: &Lab) -> String {
    format!("ATTACH '{}' AS shop (TYPE postgres, READ_ONLY)", lab.server.url(SOURCE))
}

pub fn parquet(lab: &Lab) -> Vec<Outcome> {
    let peer = |file: &Path| {
        duckdb(&["postgres"], &format!("{}; COPY shop.orders TO '{}'", attach_source(lab), file.display()))
    };
    let [ours, theirs] = into_file(lab, "parquet", |file| format!("'{}'", file.display()), peer);
    vec![Outcome { work: "parquet: full, from PostgreSQL", ours, peer: "DuckDB", theirs, goal: 1.25 }]
}

pub fn sqlite(lab: &Lab) -> Vec<Outcome> {
    let peer = |file: &Path| {
        let copy = format!(
            "{}; ATTACH '{}' AS copy (TYPE sqlite); CREATE TABLE copy.orders AS FROM shop.orders",
            attach_source(lab),
            file.display()
        );
        duckdb(&["postgres", "sqlite"], &copy)
    };
    let reader =
        |file: &Path| format!("(SELECT * REPLACE (id::bigint AS id) FROM sqlite_scan('{}', 'orders'))", file.display());
    let [ours, theirs] = into_file(lab, "db", reader, peer);
    vec![Outcome { work: "sqlite: full, from PostgreSQL", ours, peer: "DuckDB", theirs, goal: 1.25 }]
}
