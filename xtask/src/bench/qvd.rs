//! Merging a change from PostgreSQL into a QVD file.

use std::path::Path;
use std::process::Command;

use highwater_testkit::{succeed, tools};

use super::lab::{Lab, MERGE, SOURCE};
use super::race::{Outcome, race};

const PACKAGES: [&str; 4] = ["qvdrs==0.7.1", "openqvd==2.0.0", "connectorx==0.4.6", "pyarrow==27.0.0"];

/// Fetches the rows that changed. The peers keep their resume point beside the file, which spares them a scan.
const FETCH: &str = "
import pathlib, sys, connectorx, pyarrow, pyarrow.compute as pc
path, url = sys.argv[1:]
mark = pathlib.Path(path + '.mark')
first = not mark.exists()
since = '-infinity' if first else mark.read_text()
query = f'''SELECT id, customer_id, status, amount::float8, quantity, discount, is_gift::int, order_date, updated_at,
    email, note, ref::text FROM orders WHERE updated_at >= '{since}' '''
rows = connectorx.read_sql(url, query, return_type='arrow').combine_chunks()
mark.write_text(str(pc.max(rows['updated_at'])))
";

const QVDRS: &str = "
import qvd
qvd.write_arrow(rows, path) if first else qvd.concatenate_pk_qvd(path, rows.to_batches()[0], path, pk='id')
";

const OPENQVD: &str = "
import openqvd
if not first:
    old = openqvd.read(path)
    rows = pyarrow.concat_tables([old.filter(pc.invert(pc.is_in(old['id'], rows['id']))), rows.cast(old.schema)])
openqvd.write(rows.combine_chunks(), path)
";

const SUMS: &str = "
import sys, openqvd, pyarrow.compute as pc
table = openqvd.read(sys.argv[1], columns=['id', 'amount', 'email'])
cents = pc.round(pc.multiply(table['amount'].cast('float64'), 100)).cast('int64')
print(len(table), pc.sum(table['id']), pc.sum(cents), pc.sum(pc.utf8_length(table['email'])))
";

fn python(script: &str, file: &Path) -> Command {
    let mut python = Command::new(tools::pypi("qvd-peers", &PACKAGES).join("bin/python"));
    python.args(["-c", script]).arg(file);
    python
}

pub fn merge(lab: &Lab) -> Vec<Outcome> {
    let files = ["ours", "qvdrs", "openqvd"].map(|name| lab.folder.path().join(name).with_extension("qvd"));
    let peer = |script, file| {
        let mut peer = python(&format!("{FETCH}{script}"), file);
        peer.arg(lab.server.url(SOURCE));
        peer
    };
    let mut sides =
        [lab.highwater(&files[0].display().to_string(), MERGE), peer(QVDRS, &files[1]), peer(OPENQVD, &files[2])];
    sides.iter_mut().for_each(|first_load| drop(succeed(first_load)));
    let [ours, qvdrs, openqvd] = race(lab.turns, || {
        lab.change();
        sides.each_ref().map(|command| lab.time(command))
    });
    let sums = "SELECT concat_ws(' ', count(*), sum(id), sum(amount * 100)::bigint, sum(length(email))) FROM orders";
    for file in &files {
        let found = succeed(&mut python(SUMS, file));
        assert_eq!(found.trim(), lab.ask(SOURCE, sums), "{} differs from the source", file.display());
    }
    let (peer, theirs) = if qvdrs.seconds < openqvd.seconds { ("qvdrs", qvdrs) } else { ("OpenQVD", openqvd) };
    vec![Outcome { work: "qvd: 1% changed, from PostgreSQL", ours, peer, theirs, goal: 2.0 }]
}
