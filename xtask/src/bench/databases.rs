//! From one PostgreSQL database to another.

use std::process::Command;

use highwater_testkit::succeed;

use super::lab::{Lab, MERGE, SOURCE};
use super::peers::{apitap, psql, shell};
use super::race::{Lap, Outcome, race};

const COLUMNS: &str = "id bigint NOT NULL, customer_id int, status text, amount numeric(12,2), quantity smallint, discount float8, \
    is_gift boolean, order_date date, updated_at timestamp, email text, note text, ref uuid";

/// The quickest way by hand: the binary format through a pipe, and then the key.
fn pipe(lab: &Lab, target: &str) -> Command {
    let (from, to) = (psql(&lab.server.url(SOURCE)), psql(target));
    let load = format!(
        "CREATE TABLE orders ({COLUMNS}); COPY orders FROM STDIN (FORMAT binary, FREEZE); ALTER TABLE orders ADD PRIMARY KEY (id)"
    );
    shell(&format!("{from} 'COPY orders TO STDOUT (FORMAT binary)' | {to} '{load}'"))
}

/// Times a first load into a new database, and checks it.
pub fn first_load(lab: &Lab, command: impl Fn(&str) -> Command) -> Lap {
    let lap = lab.time(&command(&lab.empty_database("fresh")));
    lab.check("fresh");
    lap
}

pub fn full(lab: &Lab) -> Vec<Outcome> {
    let [ours, theirs] = race(lab.turns, || {
        [first_load(lab, |url| lab.highwater(url, "mode: full")), first_load(lab, |url| pipe(lab, url))]
    });
    vec![Outcome {
        work: "full: PostgreSQL to PostgreSQL",
        ours,
        peer: "psql's binary pipe, with the key",
        theirs,
        goal: 1.0,
    }]
}

pub fn merge_and_idle(lab: &Lab) -> Vec<Outcome> {
    let highwater = lab.loaded("ours", MERGE);
    let mut peer = apitap(
        &lab.server.url(SOURCE),
        &lab.empty_database("theirs"),
        "public.orders",
        "mode='merge', cursor='updated_at'",
    );
    succeed(&mut peer);
    lab.sql("theirs", "VACUUM ANALYZE");
    let [merge, their_merge, idle, their_idle] = race(lab.turns, || {
        lab.change();
        [&highwater, &peer, &highwater, &peer].map(|command| lab.time(command))
    });
    lab.check("ours");
    lab.check("theirs");
    vec![
        Outcome { work: "merge: 1% changed", ours: merge, peer: "apitap", theirs: their_merge, goal: 2.0 },
        Outcome { work: "idle: nothing changed", ours: idle, peer: "apitap", theirs: their_idle, goal: 3.0 },
    ]
}

pub fn mirror(lab: &Lab) -> Vec<Outcome> {
    let highwater = lab.loaded("ours", "mode: mirror");
    succeed(&mut lab.highwater(&lab.server.url("ours"), "mode: mirror"));
    let [ours, by_hand, by_apitap] = race(lab.turns, || {
        lab.delete_some();
        lab.change();
        [
            lab.time(&highwater),
            first_load(lab, |url| pipe(lab, url)),
            first_load(lab, |url| apitap(&lab.server.url(SOURCE), url, "public.orders", "")),
        ]
    });
    lab.check("ours");
    let theirs = if by_hand.seconds < by_apitap.seconds { by_hand } else { by_apitap };
    vec![Outcome {
        work: "mirror: 1% changed, rows deleted, no cursor",
        ours,
        peer: "the faster reload, psql's or apitap's",
        theirs,
        goal: 3.0,
    }]
}

pub fn verify(lab: &Lab) -> Vec<Outcome> {
    let verify = lab.highwater_from(&lab.server.url(SOURCE), "verify", &lab.server.url("fresh"), "mode: full");
    let [theirs, ours] =
        race(lab.turns, || [first_load(lab, |url| lab.highwater(url, "mode: full")), lab.time(&verify)]);
    vec![Outcome { work: "verify", ours, peer: "Highwater's full load", theirs, goal: 1.0 }]
}
