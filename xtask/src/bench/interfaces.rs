//! Each mode through each way of asking for it.

use std::process::Command;
use std::time::{Duration, Instant};

use highwater_testkit::browser::Served;

use super::lab::{Lab, SOURCE};
use super::race::{Lap, Outcome, race};

const TABLE: &str = "/api/tables/orders";
const TARGETS: [&str; 4] = ["by_run", "by_sync", "by_library", "by_serve"];

pub fn modes(lab: &Lab) -> Vec<Outcome> {
    let modes = [("merge", Some("updated_at")), ("append", Some("id")), ("mirror", None), ("full", None)];
    modes.into_iter().flat_map(|(mode, cursor)| compare(lab, mode, cursor)).collect()
}

fn compare(lab: &Lab, mode: &str, cursor: Option<&str>) -> [Outcome; 3] {
    let settings = format!("mode: {mode}{}", cursor.map_or_default(|cursor| format!(", cursor: {cursor}")));
    let [run, _, for_library, for_serve] = TARGETS.map(|database| lab.loaded(database, &settings));
    let job_of = |run: &Command| run.get_args().last().expect("a job file").to_owned();
    let [mut sync, mut serve] = [(); 2].map(|()| Command::new(&lab.binary));
    sync.args(["sync", &lab.server.url(SOURCE), &lab.server.url("by_sync"), "--table=orders", "--mode", mode]);
    sync.args(cursor.map(|cursor| format!("--cursor={cursor}")));
    let mut library = Command::new(crate::build("--example=run"));
    library.arg(job_of(&for_library));
    serve.arg("serve").arg(job_of(&for_serve));
    let served = Served::start(serve);
    served.until(TABLE, |table| table["status"] == "ok");

    let [theirs, by_sync, by_library, by_serve] = race(lab.turns, || {
        lab.change();
        [lab.time(&run), lab.time(&sync), lab.time(&library), order_a_run(lab, &served)]
    });
    for database in TARGETS {
        let ids = "SELECT count(*) || ' ' || sum(id) FROM orders";
        if mode == "append" { assert_eq!(lab.ask(database, ids), lab.ask(SOURCE, ids)) } else { lab.check(database) }
    }
    [("`sync`", by_sync), ("the library", by_library), ("`serve`", by_serve)].map(|(way, ours)| {
        let work = format!("{mode} through {way}").leak();
        Outcome { work, ours, peer: "the same through `run`", theirs, goal: 1.0 / 1.5 }
    })
}

/// From the request until the API shows that it succeeded.
fn order_a_run(lab: &Lab, served: &Served) -> Lap {
    let last_success = || served.get(TABLE).json()["last_success"].clone();
    lab.sql("postgres", "CHECKPOINT");
    let (before, started) = (last_success(), Instant::now());
    assert_eq!(served.post(&format!("{TABLE}/run"), "").status, 202);
    while last_success() == before {
        assert!(started.elapsed() < Duration::from_secs(600), "{}", served.log());
        std::thread::sleep(Duration::from_millis(5));
    }
    Lap { seconds: started.elapsed().as_secs_f64(), megabytes: served.peak_megabytes() }
}
