//! The commands, and their exit codes.

mod args;
mod demo;
mod errors;
mod init;
mod manual;
mod print;
mod progress;
mod serve;
mod spark;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use args::{Arguments, Command, JobChoice, Sync};
use clap::Parser;
use highwater::{Engine, Goal, Job, JobError, Pipeline, Request, Settings, TableJob, TableReport};
use highwater_core::job::{List, Span};
use highwater_core::report::Observer;
use highwater_core::{Stop, url};
use print::{complain, say};
use progress::Progress;
use serde_json::json;
use signal_hook::consts::TERM_SIGNALS;
use spark::Spark;

/// Why a command ended before it had anything to report on tables.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{}", .0.summary())]
    Job(#[from] JobError),
    #[error("{0}")]
    Run(String),
}

impl From<highwater::Error> for Failure {
    fn from(error: highwater::Error) -> Self {
        Self::Run(error.to_string())
    }
}

/// What holds for every command.
struct Invocation {
    json: bool,
    now: Option<String>,
    stop: Stop,
}

pub fn main() -> ExitCode {
    let Arguments { command, json, now } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => {
            // The message may quote a URL.
            error.to_string().lines().for_each(|line| complain(&url::mask(line)));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    let failure = match (Invocation { json, now, stop: stop_on_signals() }).execute(command) {
        Ok(all_well) => return ExitCode::from(u8::from(!all_well)),
        Err(failure) => failure,
    };
    if json {
        print::json(&json!({ "tables": [], "error": failure.to_string() }));
    }
    match failure {
        Failure::Job(error) => {
            print::job_error(&error);
            ExitCode::from(2)
        }
        Failure::Run(message) => {
            complain(&format!("error: {message}"));
            ExitCode::FAILURE
        }
    }
}

/// The first Ctrl-C or SIGTERM rolls back in good order. A second ends the process, which rolls back too.
fn stop_on_signals() -> Stop {
    let signalled = Arc::default();
    for &signal in TERM_SIGNALS {
        // Without a handler the signal ends the process, which is safe.
        let _ = signal_hook::flag::register_conditional_default(signal, Arc::clone(&signalled));
        let _ = signal_hook::flag::register(signal, Arc::clone(&signalled));
    }
    Stop::default().or_on(&signalled)
}

impl Invocation {
    /// Returns whether all is well.
    fn execute(&self, command: Command) -> Result<bool, Failure> {
        let open = |job: &JobChoice| Pipeline::from_file(&job.file);
        match command {
            Command::Run { job, load, spark: None } => self.run(&open(&job)?, &job.tables, load.into()),
            Command::Run { job, load, spark: Some(master) } => {
                let pipeline = open(&job)?;
                let spark = Arc::new(Spark::new(master, &pipeline.job)?);
                let pipeline = pipeline.on_cluster(spark)?;
                spark::find_submit()?;
                self.run(&pipeline, &job.tables, load.into())
            }
            Command::Task => spark::task::run(&self.stop).map(|()| true),
            Command::Sync(sync) => self.run(&Pipeline::new(sync.job()?)?, &[], sync.load.into()),
            Command::Plan { job, load } => self.plan(&open(&job)?, &job.tables, load.into()),
            Command::Status { job, max_age } => self.status(&open(&job)?, &job.tables, max_age),
            Command::Verify { job, repair, allow_mass_delete } => {
                let goal = if repair { Goal::Repair } else { Goal::Verify };
                self.run(&open(&job)?, &job.tables, Request { goal, allow_mass_delete, ..Request::default() })
            }
            Command::Errors { mut job, mut csv } => {
                // `errors --csv job.yaml` names the job, which must not be written over.
                if csv.as_deref().and_then(Path::extension).is_some_and(|ending| ending == "yaml" || ending == "yml") {
                    job.file = csv.replace("-".into()).unwrap_or(job.file);
                }
                let pipeline = open(&job)?;
                let (engine, tables) = self.start(&pipeline, &job.tables, Request::default(), &|_| {})?;
                errors::show(&engine, &tables, csv.as_deref(), self.json).map(|()| true)
            }
            Command::Init(options) => init::run(self, &options).map(|()| true),
            Command::Serve { file, listen } => serve::run(self, &file, listen).map(|()| true),
            Command::Schema => manual::schema().map(|()| true),
            Command::Completions { shell } => manual::completions(shell, self.json).map(|()| true),
            Command::Man => manual::man(self.json).map(|()| true),
            Command::Demo { folder } => demo::run(self, &folder),
        }
    }

    fn start<'a>(
        &self,
        pipeline: &'a Pipeline,
        names: &[String],
        request: Request,
        observer: &'a Observer<'a>,
    ) -> Result<(Engine<'a>, Vec<TableJob>), Failure> {
        let engine = Engine { now: self.now.clone(), stop: self.stop.clone(), ..pipeline.engine(request, observer) };
        let tables = engine.tables().map_err(|error| Failure::Run(engine.message(&error)))?;
        if tables.is_empty() {
            complain(&format!("warning: {} has no table that the job stands for", pipeline.job.source));
        }
        Ok((engine, TableJob::choose(tables, names)?))
    }

    fn load(&self, pipeline: &Pipeline, names: &[String], request: Request) -> Result<Vec<TableReport>, Failure> {
        let progress = Progress::new(self.json);
        let observer = |event: highwater::Event| progress.observe(event);
        let (engine, tables) = self.start(pipeline, names, request, &observer)?;
        let reports = engine.run(&tables);
        progress.finish(&reports);
        Ok(reports)
    }

    fn run(&self, pipeline: &Pipeline, names: &[String], request: Request) -> Result<bool, Failure> {
        let is_load = !matches!(request.goal, Goal::Verify | Goal::Repair);
        let reports = match self.load(pipeline, names, request) {
            // Whoever reads the report looks for failures among its tables.
            Err(Failure::Run(error)) => {
                complain(&format!("error: {error}"));
                vec![TableReport::failed("*", error)]
            }
            reports => reports?,
        };
        if is_load && let Err(error) = pipeline.engine(Request::default(), &|_| {}).notify(&reports) {
            complain(&format!("warning: notify: {error}"));
        }
        if self.json {
            print::json(&json!({ "tables": reports }));
        }
        Ok(reports.iter().all(TableReport::is_success))
    }

    fn plan(&self, pipeline: &Pipeline, names: &[String], request: Request) -> Result<bool, Failure> {
        let (engine, tables) = self.start(pipeline, names, request, &|_| {})?;
        let plans: Vec<_> = tables.iter().map(|table| engine.plan(table)).collect();
        if self.json {
            print::json(&json!({ "tables": plans }))
        } else {
            say(&plans.iter().map(print::plan).collect::<Vec<_>>().join("\n\n"))
        }
        Ok(plans.iter().all(|plan| plan.error.is_none()))
    }

    fn status(&self, pipeline: &Pipeline, names: &[String], max_age: Option<Span>) -> Result<bool, Failure> {
        let (engine, tables) = self.start(pipeline, names, Request::default(), &|_| {})?;
        let statuses: Vec<_> = tables.iter().map(|table| engine.status(table)).collect();
        if self.json {
            print::json(&json!({ "tables": statuses }))
        } else {
            say(&print::statuses(&statuses))
        }
        let is_stale = |age: Option<i64>| {
            max_age.is_some_and(|limit| age.is_none_or(|age| age > limit.duration().as_secs() as i64))
        };
        let stale: Vec<_> =
            statuses.iter().filter(|status| is_stale(status.age_seconds)).map(|status| status.table.as_str()).collect();
        if let Some(limit) = max_age.filter(|_| !stale.is_empty()) {
            complain(&format!("not loaded in the last {limit}: {}", stale.join(", ")));
        }
        Ok(stale.is_empty() && statuses.iter().all(|status| status.error.is_none()))
    }
}

impl Sync {
    fn job(&self) -> Result<Job, JobError> {
        let list = |names: &[String]| (!names.is_empty()).then(|| List::from(names.to_vec()));
        let settings =
            Settings { mode: self.mode, key: list(&self.key), cursor: list(&self.cursor), ..Settings::default() };
        let mut names = if self.tables.is_empty() { vec!["*".to_owned()] } else { self.tables.clone() };
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        let lookup = highwater::environment(".".as_ref())?;
        let entries = names.into_iter().map(|name| (name, settings.clone())).collect();
        Job::new(Job::expand_url(&self.source, &lookup)?, Job::expand_url(&self.target, &lookup)?, entries)
    }
}
