//! From text files into PostgreSQL.

use std::fs::File;
use std::io::Write;

use highwater_testkit::succeed;

use super::files::sums;
use super::lab::{Lab, SOURCE};
use super::peers::{duckdb, psql, shell};
use super::race::{Outcome, race};

fn export(lab: &Lab, name: &str, select: &str) -> String {
    let path = lab.folder.path().join(name).display().to_string();
    succeed(&mut shell(&format!(
        "{} 'COPY ({select}) TO STDOUT (FORMAT csv, HEADER)' > {path}",
        psql(&lab.server.url(SOURCE))
    )));
    path
}

pub fn csv(lab: &Lab) -> Vec<Outcome> {
    let path = export(lab, "orders.csv", "TABLE orders");
    let load = |command: &dyn Fn(&str) -> std::process::Command| {
        let lap = lab.time(&command(&lab.empty_database("fresh")));
        assert_eq!(lab.ask("fresh", &sums("orders")), lab.ask(SOURCE, &sums("orders")));
        lap
    };
    let peer = |url: &str| {
        duckdb(
            &["postgres"],
            &format!("ATTACH '{url}' AS copy (TYPE postgres); CREATE TABLE copy.orders AS FROM '{path}'"),
        )
    };
    let [ours, theirs] =
        race(lab.turns, || [load(&|url| lab.highwater_from(&path, "run", url, "mode: full")), load(&peer)]);
    vec![Outcome { work: "csv: full, into PostgreSQL", ours, peer: "DuckDB", theirs, goal: 1.0 }]
}

/// The same lines are added to a log of the whole table and to one of a hundred rows.
pub fn follow(lab: &Lab) -> Vec<Outcome> {
    let added = std::fs::read_to_string(export(lab, "added.csv", &format!("TABLE orders LIMIT {}", lab.rows / 100)))
        .expect("the lines");
    let logs = [("ours", "TABLE orders"), ("theirs", "TABLE orders LIMIT 100")].map(|(database, select)| {
        let path = export(lab, &format!("{database}.log"), select);
        let mut run = lab.highwater_from(&path, "run", &lab.empty_database(database), "mode: append");
        succeed(&mut run);
        (File::options().append(true).open(path).expect("the log"), run)
    });
    let [ours, theirs] = race(lab.turns, || {
        logs.each_ref().map(|(log, run)| {
            (&*log).write_all(added.split_once('\n').expect("a header").1.as_bytes()).expect("more lines");
            lab.time(run)
        })
    });
    assert_eq!(
        lab.ask("theirs", "SELECT count(*)::text FROM orders"),
        (100 + lab.turns as u64 * (lab.rows / 100)).to_string()
    );
    vec![Outcome {
        work: "following a long log: 1% added",
        ours,
        peer: "the same lines added to a short log",
        theirs,
        goal: 0.9,
    }]
}
