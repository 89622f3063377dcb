//! The `serve` command.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use highwater::{Engine, Job, JobError, Pipeline, Request, TableReport};
use highwater_console::{Console, Gate, Host, TOKEN_VARIABLE};
use serde_json::json;

use super::print::{self, complain};
use super::{Failure, Invocation};

/// Logs to stderr.
struct Terminal {
    now: Option<String>,
}

impl Host for Terminal {
    fn read(&self, path: &Path) -> Result<String, JobError> {
        highwater::read_job(path)
    }

    fn parse(&self, path: &Path, text: &str) -> Result<Job, JobError> {
        highwater::parse_job(path, text)
    }

    fn lend_engine(&self, job: Job, work: &mut dyn FnMut(Engine)) -> Result<(), JobError> {
        work(Engine { now: self.now.clone(), ..Pipeline::new(job)?.engine(Request::default(), &|_| {}) });
        Ok(())
    }

    fn finished(&self, report: &TableReport) {
        [print::line(report)].into_iter().chain(print::remarks(report)).for_each(|line| log(&line));
    }

    fn warn(&self, message: &str) {
        log(&format!("warning: {message}"));
    }
}

fn log(line: &str) {
    complain(&format!("{:.0} {line}", jiff::Timestamp::now()));
}

pub(super) fn run(invocation: &Invocation, file: &Path, address: SocketAddr) -> Result<(), Failure> {
    let console = Console::new(file, Terminal { now: invocation.now.clone() }, invocation.stop.clone())?;
    let gate = Gate::new(address.ip(), highwater::environment(Job::folder_of(file))?(TOKEN_VARIABLE))?;
    let failed = |error| Failure::Run(format!("cannot listen on {address}: {error}. Choose another with --listen"));
    let listener = TcpListener::bind(address).map_err(failed)?;
    let url = format!("http://{}", listener.local_addr().map_err(failed)?);
    log(&format!("the console is at {url}"));
    if invocation.json {
        print::json(&json!({ "url": url }));
    }
    console.serve(listener, gate).map_err(failed)
}
