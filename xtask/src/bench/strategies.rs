//! What other ways of loading cost, beside a plain merge or a plain load.

use super::databases::first_load;
use super::lab::{Lab, MERGE, SOURCE};
use super::peers::{psql, shell};
use super::race::{Lap, Outcome, race};

const PLAIN_MERGE: &str = "Highwater's 1% merge";

/// Times a job with `settings` and a plain merge on the same changes.
fn beside_merge(lab: &Lab, settings: &str) -> [Lap; 2] {
    let sides = [lab.loaded("ours", settings), lab.loaded("theirs", MERGE)];
    let laps = race(lab.turns, || {
        lab.change();
        sides.each_ref().map(|command| lab.time(command))
    });
    lab.check("ours");
    laps
}

pub fn window(lab: &Lab) -> Vec<Outcome> {
    let [ours, theirs] = beside_merge(lab, "mode: window, cursor: updated_at, window: {behind_max: 1 second}");
    vec![Outcome { work: "window: 1% of the rows", ours, peer: PLAIN_MERGE, theirs, goal: 1.0 / 1.5 }]
}

pub fn delta(lab: &Lab) -> Vec<Outcome> {
    let delta = "delta: {keys: 'SELECT id FROM orders WHERE updated_at >= $last_value$', rows: 'SELECT * FROM orders WHERE id = ${dih.delta.id}'}";
    let [ours, theirs] = beside_merge(lab, &format!("{MERGE}, {delta}"));
    vec![Outcome { work: "delta queries: 1% of the keys", ours, peer: PLAIN_MERGE, theirs, goal: 1.0 / 1.5 }]
}

pub fn checks(lab: &Lab) -> Vec<Outcome> {
    let checks = "checks: [{not_null: email}, {unique: ref}, {condition: amount >= 0}, {references: 'customers(id)', columns: customer_id}]";
    let customers = "CREATE TABLE IF NOT EXISTS customers AS SELECT generate_series(1, 200000) AS id; CREATE UNIQUE INDEX IF NOT EXISTS by_id ON customers (id)";
    lab.sql("template1", customers);
    let [ours, theirs] = beside_merge(lab, &format!("{MERGE}, {checks}"));
    lab.sql("template1", "DROP TABLE customers");
    vec![Outcome { work: "merge with four checks", ours, peer: PLAIN_MERGE, theirs, goal: 1.0 / 1.3 }]
}

pub fn missing(lab: &Lab) -> Vec<Outcome> {
    let sides = [lab.loaded("ours", &format!("{MERGE}, deletes: missing")), lab.loaded("theirs", MERGE)];
    let keys_of =
        |database| format!("{} 'COPY (SELECT id FROM orders) TO STDOUT' >/dev/null", psql(&lab.server.url(database)));
    let copy_keys = shell(&format!("{}; {}", keys_of(SOURCE), keys_of("ours")));
    let [with, without, theirs] = race(lab.turns, || {
        lab.delete_some();
        lab.change();
        [&sides[0], &sides[1], &copy_keys].map(|command| lab.time(command))
    });
    lab.check("ours");
    let ours = Lap { seconds: with.seconds - without.seconds, ..with };
    vec![Outcome {
        work: "what `deletes: missing` adds",
        ours,
        peer: "psql copying out both tables' keys",
        theirs,
        goal: 1.0 / 1.5,
    }]
}

pub fn broken(lab: &Lab) -> Vec<Outcome> {
    let gifts = lab.ask(SOURCE, "SELECT count(*)::text FROM orders WHERE is_gift");
    let [ours, theirs] = race(lab.turns, || {
        let lap = lab.time(&lab.highwater(
            &lab.empty_database("ours"),
            "mode: full, on_error: reject, checks: [{condition: NOT is_gift}]",
        ));
        assert_eq!(lab.ask("ours", "SELECT count(*)::text FROM \"e$_orders\""), gifts);
        [lap, first_load(lab, |url| lab.highwater(url, "mode: full"))]
    });
    vec![Outcome { work: "full load with 10% broken", ours, peer: "Highwater's clean load", theirs, goal: 1.0 / 3.0 }]
}
