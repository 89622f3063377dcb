//! From PostgreSQL into Delta tables.

use std::path::{Path, PathBuf};
use std::process::Command;

use highwater_testkit::{succeed, tools};

use super::lab::{Lab, MERGE, SOURCE};
use super::race::{Outcome, race};

const PEER: &str = "a ConnectorX and deltalake script";

/// Resumes from the statistics in the log, which is the quickest way to the highest value.
const LOAD: &str = "
import os, sys, connectorx, deltalake, pyarrow, pyarrow.compute
source, path = sys.argv[1:]
read = lambda condition: connectorx.read_sql(source, f'SELECT * FROM orders WHERE {condition}', return_type='arrow')
if os.path.exists(path):
    table = deltalake.DeltaTable(path)
    last = pyarrow.compute.max(pyarrow.table(table.get_add_actions(flatten=True))['max.updated_at'])
    merge = table.merge(read(f\"updated_at >= '{last}'\"), 't.id = s.id', source_alias='s', target_alias='t')
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
else:
    deltalake.write_deltalake(path, read('true'))
";

const ASK: &str = "
import sys, deltalake, pyarrow
path, sql = sys.argv[1:]
print(pyarrow.table(deltalake.QueryBuilder().register('t', deltalake.DeltaTable(path)).execute(sql).read_all())[0][0])
";

fn python(script: &str) -> Command {
    let packages = ["connectorx", "deltalake==1.8.0", "pyarrow==27.0.0"];
    let mut python = Command::new(tools::pypi("connectorx", &packages).join("bin/python"));
    python.args(["-c", script]);
    python
}

/// Panics unless the Delta table has the same sums as the source's `table`.
fn check(lab: &Lab, path: &Path, table: &str) {
    let sums = "SELECT concat_ws(' ', count(*), sum(id), sum(CAST(amount * 100 AS bigint)), sum(length(note))) FROM";
    let found = succeed(python(ASK).arg(path).arg(format!("{sums} t")));
    assert_eq!(found.trim(), lab.ask(SOURCE, &format!("{sums} {table}")), "{} differs from the source", path.display());
}

/// The command that loads a table in a folder called `name`, and the table's path.
fn highwater(lab: &Lab, name: &str, settings: &str) -> (Command, PathBuf) {
    let folder = lab.folder.path().join(name);
    (lab.highwater(&format!("delta:{}", folder.display()), settings), folder.join("orders"))
}

pub fn merge(lab: &Lab) -> Vec<Outcome> {
    let (mut script, theirs) = (python(LOAD), lab.folder.path().join("delta-theirs"));
    script.arg(lab.server.url(SOURCE)).arg(&theirs);
    let marking = format!("{MERGE}, deletion_vectors: true");
    let sides = [highwater(lab, "delta-plain", MERGE), highwater(lab, "delta-marked", &marking), (script, theirs)];
    let run = || sides.each_ref().map(|(command, _)| lab.time(command));
    run();
    let [plain, marked, theirs] = race(lab.turns, || {
        lab.change();
        run()
    });
    sides.iter().for_each(|(_, path)| check(lab, path, "orders"));
    vec![
        Outcome { work: "delta: 1% changed", ours: plain, peer: PEER, theirs, goal: 2.0 },
        Outcome { work: "delta: 1% changed, with deletion vectors", ours: marked, peer: PEER, theirs, goal: 4.0 },
    ]
}

/// The same work on the table and on one ten times its size, whose peak memory is the figure to watch.
pub fn scale(lab: &Lab) -> Vec<Outcome> {
    let grow = |table: &str, rows: u64| {
        let others =
            "customer_id, status, amount, quantity, discount, is_gift, order_date, updated_at, email, note, ref";
        let id = format!("(SELECT coalesce(max(id), 0) FROM {table}) + row_number() OVER ()");
        lab.sql(
            SOURCE,
            &format!("INSERT INTO {table} SELECT {id}, {others} FROM orders LIMIT {rows}; ANALYZE {table}"),
        );
    };
    let tables = [("large", 10), ("small", 1)];
    for (table, times) in tables {
        lab.sql(SOURCE, &format!("CREATE UNLOGGED TABLE {table} (LIKE orders, PRIMARY KEY (id), version bigint)"));
        (0..times).for_each(|_| grow(table, lab.rows));
        lab.sql(SOURCE, &format!("VACUUM FREEZE {table}"));
    }
    let run = |mode: &str| {
        tables
            .map(|(table, _)| lab.time(&highwater(lab, &format!("delta-{table}"), &format!("from: {table}, {mode}")).0))
    };
    let append = "mode: append, cursor: id";
    let first = run(append);
    let appended = race(lab.turns, || {
        tables.iter().for_each(|(table, _)| grow(table, lab.rows / 10));
        run(append)
    });
    let merged = race(1, || {
        for (table, _) in tables {
            lab.sql(SOURCE, &format!("UPDATE {table} SET amount = amount + 1, version = 1 WHERE id % 100 = 0"));
        }
        run("mode: merge, where: version = 1")
    });
    for (table, _) in tables {
        check(lab, &lab.folder.path().join(format!("delta-{table}/orders")), table);
        lab.sql(SOURCE, &format!("DROP TABLE {table}"));
    }
    let outcome = |work, [ours, theirs]: [_; 2], goal| Outcome { work, ours, peer: "itself, on a tenth", theirs, goal };
    vec![
        outcome("delta: first load of ten times the rows", first, 0.1),
        outcome("delta: the same rows appended to ten times the rows", appended, 0.5),
        outcome("delta: 1% of ten times the rows changed", merged, 0.1),
    ]
}
