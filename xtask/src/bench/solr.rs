//! From PostgreSQL into Solr.

use std::process::Command;

use highwater_testkit::servers::{SolrServer, SolrSetup};
use highwater_testkit::{succeed, tools};

use super::lab::{Lab, MERGE, SOURCE};
use super::peers::shell;
use super::race::{Lap, Outcome, race};

const FIELDS: [&str; 11] = [
    "customer_id pint",
    "status string",
    "amount pdouble",
    "quantity pint",
    "discount pdouble",
    "is_gift boolean",
    "order_date pdate",
    "updated_at pdate",
    "email string",
    "note text_general",
    "ref string",
];
const QUERY: &str = "query: SELECT * FROM orders";
const ROWS_PER_FILE: u64 = 10_000;

/// The import handler's way: one query for each changed key. The documents then go in one request.
const ONE_QUERY_PER_KEY: &str = "
import datetime, json, sys, urllib.request
import psycopg
from psycopg.rows import dict_row
database, update, since = sys.argv[1:]
def spell(value):
    if isinstance(value, datetime.datetime):
        return value.isoformat() + 'Z'
    return f'{value}T00:00:00Z' if isinstance(value, datetime.date) else str(value)
with psycopg.connect(database, row_factory=dict_row) as source:
    keys = source.execute('SELECT id FROM orders WHERE updated_at >= %s', [since]).fetchall()
    rows = [source.execute('SELECT * FROM orders WHERE id = %(id)s', key).fetchone() for key in keys]
request = urllib.request.Request(update, json.dumps(rows, default=spell).encode(), {'Content-Type': 'application/json'})
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
";

fn highwater(lab: &Lab, solr: &SolrServer, core: &str, settings: &str) -> Command {
    let job = lab.folder.path().join(core).with_extension("yaml");
    let ends = format!("source: {}\ntarget: {}", lab.server.url(SOURCE), solr.url());
    std::fs::write(&job, format!("{ends}\ntables: {{{core}: {{{settings}}}}}")).expect("a job file");
    let mut highwater = Command::new(&lab.binary);
    highwater.arg("run").arg(job);
    highwater
}

/// Panics unless the core has the source's rows, as far as a few sums tell.
fn check(lab: &Lab, solr: &SolrServer, core: &str) {
    let found = solr.get(&format!("{core}/select?q=*:*&rows=0&stats=true&stats.field=amount&stats.field=quantity"));
    let sum = |field: &str| found["stats"]["stats_fields"][field]["sum"].as_f64().expect("a sum");
    assert_eq!(
        format!("{} {:.0} {:.2}", found["response"]["numFound"], sum("quantity"), sum("amount")),
        lab.ask(SOURCE, "SELECT concat_ws(' ', count(*), sum(quantity), sum(amount)) FROM orders"),
        "{core} differs from the source"
    );
}

/// Writes the documents to files, and returns the command that posts them to a core, one file for each processor
/// at a time.
fn curl(lab: &Lab, solr: &SolrServer) -> impl Fn(&str) -> Command {
    let folder = lab.folder.path().join("documents");
    std::fs::create_dir_all(&folder).expect("a folder");
    let last: u64 = lab.ask(SOURCE, "SELECT max(id)::text FROM orders").parse().expect("a number");
    for start in (1..=last).step_by(ROWS_PER_FILE as usize) {
        let documents = format!(
            "SELECT json_strip_nulls(json_agg(document))::text FROM (
               SELECT id::text, customer_id, status, amount, quantity, discount, is_gift, order_date || 'T00:00:00Z' AS order_date,
                 to_char(updated_at, 'YYYY-MM-DD\"T\"HH24:MI:SS.MS\"Z\"') AS updated_at, email, note, ref
               FROM orders WHERE id >= {start} AND id < {start} + {ROWS_PER_FILE}) AS document"
        );
        std::fs::write(folder.join(format!("{start:012}.json")), lab.ask(SOURCE, &documents)).expect("a file");
    }
    move |core| {
        let (curl, update) = ("curl --silent --fail --noproxy '*'", solr.http_url(&format!("{core}/update")));
        let post = format!("{curl} --header 'Content-Type: application/json' --data-binary @{{}} {update}");
        shell(&format!("ls {}/*.json | xargs -P $(nproc) -I{{}} {post}; {curl} {update}?commit=true", folder.display()))
    }
}

pub fn crawl(lab: &Lab) -> Vec<Outcome> {
    let solr = SolrServer::start(SolrSetup::Fast);
    let curl = curl(lab, &solr);
    let into_new_core = |command: &dyn Fn(&str) -> Command| -> Lap {
        let core = solr.strict_core(&FIELDS);
        let lap = lab.time(&command(&core));
        check(lab, &solr, &core);
        solr.get(&format!("admin/cores?action=UNLOAD&deleteInstanceDir=true&core={core}"));
        lap
    };
    let ours = |settings: &str| into_new_core(&|core| highwater(lab, &solr, core, &format!("{MERGE}, {settings}")));
    // Whoever went first would otherwise pay for compiling Solr's code, and for creating the core that holds state.
    ours("from: orders");
    let [table, query, theirs] = race(lab.turns, || [ours("from: orders"), ours(QUERY), into_new_core(&curl)]);
    [("solr: first crawl of a table", table), ("solr: first crawl of a query", query)]
        .map(|(work, ours)| Outcome { work, ours, peer: "curl posting ready-made JSON", theirs, goal: 1.0 / 1.1 })
        .into()
}

pub fn delta(lab: &Lab) -> Vec<Outcome> {
    let solr = SolrServer::start(SolrSetup::Fast);
    let delta = "delta: {keys: 'SELECT id FROM orders WHERE updated_at >= $last_value$', rows: 'SELECT * FROM orders WHERE id = ${dih.delta.id}'}";
    let cores = [(); 2].map(|()| solr.strict_core(&FIELDS));
    let mut runs = cores.each_ref().map(|core| highwater(lab, &solr, core, &format!("{MERGE}, {QUERY}, {delta}")));
    runs.iter_mut().for_each(|run| drop(succeed(run)));
    let [ours, theirs] = race(lab.turns, || {
        let mut script = Command::new(tools::pypi("psycopg", &["psycopg[binary]"]).join("bin/python"));
        let update = solr.http_url(&format!("{}/update?commit=true", cores[1]));
        let since = lab.ask(SOURCE, "SELECT max(updated_at)::text FROM orders");
        script.args(["-c", ONE_QUERY_PER_KEY, &lab.server.url(SOURCE), &update, &since]);
        lab.change();
        [&runs[0], &script].map(|command| lab.time(command))
    });
    cores.iter().for_each(|core| check(lab, &solr, core));
    vec![Outcome {
        work: "solr: delta of 1% of the keys",
        ours,
        peer: "a script with one query per key",
        theirs,
        goal: 2.0,
    }]
}
