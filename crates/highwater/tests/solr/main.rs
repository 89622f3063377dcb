//! Solr as a target, against a real one. Only `cargo xtask test --all` has it.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod crawls;
mod faults;
mod modes;
#[path = "../support/mod.rs"]
mod support;
mod values;

use highwater_testkit::ends::{self, Kind, Rows, SolrEnd};
use highwater_testkit::servers::SolrServer;
use highwater_testkit::tools;
use serde_json::{Value, json};
use support::{Trial, yaml};

/// Lists functions with their names.
macro_rules! named {
    ($($test:ident),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}
use named;

type Tests<Test = fn()> = &'static [(&'static str, Test)];

fn main() -> std::process::ExitCode {
    let mut tests = Vec::new();
    let mut add = |name: String, test: Box<dyn FnOnce() + Send>| {
        tests.push(libtest_mimic::Trial::test(name, || {
            test();
            Ok(())
        }));
    };
    if tools::all_servers() {
        for &(name, test) in [crawls::TESTS, modes::TESTS, values::TESTS, faults::TESTS].into_iter().flatten() {
            add(name.to_owned(), Box::new(test));
        }
        for &(name, test) in crawls::FROM_EACH_SERVER {
            for source in ends::kinds("server") {
                add(format!("{name} [{}]", source.name), Box::new(move || test(source)));
            }
        }
    } else {
        eprintln!("The tests of Solr need conda-forge's Solr. `cargo xtask test --all` runs them.");
    }
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests).exit_code()
}

/// A job that loads one core.
struct Crawl {
    trial: Trial,
    core: String,
}

impl Crawl {
    /// From PostgreSQL, into a new core with a fixed schema.
    fn new(fields: &[&str], sql: &str, settings: &str) -> Self {
        Self::from(ends::kind("postgres"), SolrServer::shared().strict_core(fields), sql, settings)
    }

    fn from(source: &Kind, core: String, sql: &str, settings: &str) -> Self {
        let folder = tempfile::TempDir::new().unwrap();
        let source = (source.create)(&folder.path().join("source"));
        let mut crawl = Self { trial: Trial { source, target: Box::new(SolrEnd(SolrServer::shared())), folder }, core };
        crawl.sql(sql);
        crawl.job(json!({}), settings);
        crawl
    }

    /// `job` has whatever the job file needs besides its one table.
    fn job(&self, mut job: Value, settings: &str) {
        job["tables"] = json!({ &self.core: yaml::<Value>(settings) });
        self.trial.job(&job);
    }

    fn sql(&mut self, script: &str) -> Rows {
        self.trial.source.sql(script)
    }

    /// Runs a command that has to succeed, with these numbers in its report.
    #[track_caller]
    fn run(&self, arguments: &str, numbers: &str) -> Value {
        let report = self.trial.run(arguments);
        for (name, wanted) in yaml::<Value>(&format!("{{{numbers}}}")).as_object().unwrap() {
            assert_eq!(&report[name], wanted, "{name} in {report}");
        }
        report
    }

    #[track_caller]
    fn fails(&self, arguments: &str, words: &str) {
        self.trial.attempt(arguments).failed_saying(words);
    }

    fn documents(&mut self, fields: &str) -> Rows {
        self.trial.rows(&self.core, &fields.split(", ").collect::<Vec<_>>())
    }

    /// Changes the core as somebody else would.
    fn post(&self, body: Value) {
        SolrServer::shared().post(&format!("{}/update?commit=true", self.core), &body);
    }
}
