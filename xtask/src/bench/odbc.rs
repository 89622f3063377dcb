//! Through PostgreSQL's ODBC driver, against the native connector on the same work.

use highwater_testkit::ends::OdbcEnd;
use highwater_testkit::succeed;

use super::databases::first_load;
use super::lab::{Lab, MERGE, SOURCE};
use super::race::{Lap, Outcome, race};

fn outcome(work: &'static str, ours: Lap, theirs: Lap) -> Outcome {
    Outcome { work, ours, peer: "the native connector", theirs, goal: 1.0 / 3.0 }
}

pub fn odbc(lab: &Lab) -> Vec<Outcome> {
    let url = |database| OdbcEnd::postgres_url(&lab.server, database);
    let [native, reading, writing] = race(lab.turns, || {
        [
            first_load(lab, |target| lab.highwater(target, "mode: full")),
            first_load(lab, |target| lab.highwater_from(&url(SOURCE), "run", target, "mode: full")),
            first_load(lab, |_| lab.highwater(&url("fresh"), "mode: full")),
        ]
    });

    let natively = lab.loaded("theirs", MERGE);
    lab.empty_database("ours");
    let mut through_odbc = lab.highwater_from(&url(SOURCE), "run", &url("ours"), MERGE);
    succeed(&mut through_odbc);
    lab.sql("ours", "VACUUM ANALYZE");
    let [merge, native_merge] = race(lab.turns, || {
        lab.change();
        [lab.time(&through_odbc), lab.time(&natively)]
    });
    lab.check("ours");
    lab.check("theirs");
    vec![
        outcome("odbc: full, from ODBC", reading, native),
        outcome("odbc: full, into ODBC", writing, native),
        outcome("odbc: 1% changed, ODBC at both ends", merge, native_merge),
    ]
}
