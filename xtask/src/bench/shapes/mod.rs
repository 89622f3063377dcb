//! Times every mode on each shape of table: from PostgreSQL into each kind of end, and from there back.

mod delay;
mod shape;

use std::cell::LazyCell;
use std::process::Command;

use highwater_testkit::ends::{End, MysqlEnd, OdbcEnd, PostgresEnd, kind};
use highwater_testkit::succeed;

use self::delay::delayed;
pub use self::shape::{SHAPES, Shape};
use super::lab::Lab;
use super::mysql::mariadb;
use super::race::{Lap, race};

pub const ENDS: [&str; 7] = ["postgres", "mariadb", "odbc", "sqlite", "parquet", "delta", "qvd"];
pub const HEADING: &str = "| Shape | From | To | First load, s | Idle | Merge | Window | Append | Mirror | Peak MB |\n\
    |---|---|---|--:|--:|--:|--:|--:|--:|--:|";

const MERGE: &str = "mode: merge, cursor: version";

/// Prints a row for each way.
pub fn run(lab: &Lab, shape: &Shape, ends: &[String]) {
    let mariadb = LazyCell::new(mariadb);
    for name in ends {
        let folder = tempfile::tempdir_in(lab.folder.path()).expect("a folder");
        let (middle, port): (Box<dyn End>, _) = match name.as_str() {
            "postgres" => (Box::new(PostgresEnd::on(&lab.server)), Some(lab.server.port)),
            "mariadb" => (Box::new(MysqlEnd::on(&mariadb)), Some(mariadb.port)),
            "odbc" => (Box::new(OdbcEnd::postgres(&lab.server)), Some(lab.server.port)),
            file => ((kind(file).create)(&folder.path().join("tables")), None),
        };
        let [source, copy] = [(); 2].map(|()| PostgresEnd::on(&lab.server));
        let link = |url: String, port: Option<u16>| match port.zip(shape.delay) {
            Some((port, delay)) => url.replacen(&port.to_string(), &delayed(port, delay).to_string(), 1),
            None => url,
        };
        let postgres = Some(lab.server.port);
        let urls = [link(source.url(), postgres), link(middle.url(), port), link(copy.url(), postgres)];
        let laps = Trip { lab, shape, source, middle, copy, urls }.time_modes();
        // Between two PostgreSQLs, the way back is the same way.
        let ways = [["postgres", name], [name, "postgres"]].into_iter().take(if name == "postgres" { 1 } else { 2 });
        for (way, [from, to]) in ways.enumerate() {
            let seconds = laps.map(|laps| format!("{:.3}", laps[way].seconds)).join(" | ");
            let peak = laps.iter().map(|laps| laps[way].megabytes).fold(0.0, f64::max);
            println!("| {} | {from} | {to} | {seconds} | {peak:.0} |", shape.name);
        }
    }
}

/// Rows go from `source` to `middle`, and from there to `copy`.
struct Trip<'a> {
    lab: &'a Lab,
    shape: &'a Shape,
    source: PostgresEnd,
    middle: Box<dyn End>,
    copy: PostgresEnd,
    urls: [String; 3],
}

impl Trip<'_> {
    /// Both ways' laps, in the order of the heading.
    fn time_modes(&mut self) -> [[Lap; 2]; 6] {
        let (lab, shape) = (self.lab, self.shape);
        self.change(&shape.create(lab.rows));
        let first = self.commands(MERGE).map(|command| lab.time(&command));
        let modes = [
            (MERGE, String::new()),
            (MERGE, shape.update()),
            ("mode: window, cursor: version, window: {behind_max: 1}", shape.update()),
            ("mode: append, cursor: version", shape.insert(lab.rows)),
            ("mode: mirror", shape.update() + &shape.delete()),
        ];
        let [idle, merge, window, append, mirror] = modes.map(|(settings, change)| {
            let mut commands = self.commands(settings);
            // The first run after a change of mode may have more to read.
            commands.iter_mut().for_each(|command| drop(succeed(command)));
            let laps = race(lab.turns, || {
                self.change(&change);
                commands.each_ref().map(|command| lab.time(command))
            });
            self.check(settings);
            laps
        });
        [first, idle, merge, window, append, mirror]
    }

    fn commands(&self, settings: &str) -> [Command; 2] {
        let tables = format!("'*': {{key: [{}], {settings}}}", self.shape.key);
        [0, 1].map(|way| self.lab.job(&self.urls[way], "run", &self.urls[way + 1], &tables))
    }

    fn change(&self, sql: &str) {
        if !sql.is_empty() {
            self.lab.sql(&self.source.database, sql);
            let names: Vec<_> = self.shape.table_names().collect();
            self.lab.sql(&self.source.database, &format!("VACUUM ANALYZE {}", names.join(", ")));
        }
    }

    /// Every value has to come back, and another program has to find the right rows in the middle.
    fn check(&mut self, settings: &str) {
        let [source, copy] = [&self.source, &self.copy].map(|end| self.lab.ask(&end.database, &self.shape.digest()));
        assert_eq!(copy, source, "the copy differs from the source after `{settings}`");
        let ends: [&mut dyn End; 2] = [&mut self.source, self.middle.as_mut()];
        let [source, middle] = ends.map(|end| {
            let mut rows = end.rows("t1", &["n", "version"]);
            rows.sort_unstable();
            rows
        });
        assert!(middle == source, "{} differs from the source after `{settings}`", self.urls[1]);
    }
}
