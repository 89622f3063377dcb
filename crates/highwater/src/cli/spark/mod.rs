//! `--spark`: hands a load's tasks to `spark-submit`, with a driver that runs this binary on the workers.

pub mod task;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};

use highwater::{Error, Job, JobError};
use highwater_core::cluster::{Cluster, Errand};
use highwater_core::{Result, Stop};
use serde::Deserialize;
use serde_json::{Value, json};
use task::{Common, Ends};
use tempfile::NamedTempFile;

const SUBMIT: &str = "spark-submit";
/// What the connectors take from the environment. A worker's has none of it.
const VARIABLES: &str = "PGHOST PGPORT PGUSER PGPASSWORD PGDATABASE PGSSLMODE PGSSLROOTCERT PGSSLCERT PGSSLKEY MYSQL_PWD \
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION AWS_DEFAULT_REGION AWS_ENDPOINT_URL_S3 \
    AWS_ENDPOINT_URL AWS_ENDPOINT";

pub struct Spark {
    master: String,
    ends: Ends,
    environment: serde_json::Map<String, Value>,
}

/// A line from the driver.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum News {
    Rows(u64),
    Outputs(Vec<Value>),
    Failure(String),
}

fn failed(problem: impl ToString) -> Error {
    Error::Program { program: SUBMIT.to_owned(), problem: problem.to_string() }
}

/// The one in `SPARK_HOME`, or else on the search path.
pub fn find_submit() -> Result<PathBuf> {
    let home = std::env::var_os("SPARK_HOME").map(|home| Path::new(&home).join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut programs = home.into_iter().chain(std::env::split_paths(&path)).map(|folder| folder.join(SUBMIT));
    let missing = || failed("it is not on the search path. Install Spark (`pip install pyspark`), or set SPARK_HOME");
    programs.find(|program| program.is_file()).ok_or_else(missing)
}

impl Spark {
    pub fn new(master: String, job: &Job) -> Result<Self, JobError> {
        let lookup = highwater::environment(&job.folder)?;
        let environment = VARIABLES.split(' ').filter_map(|name| Some((name.to_owned(), lookup(name)?.into())));
        Ok(Self { master, ends: Ends::of(job), environment: environment.collect() })
    }

    /// Only its owner can read the order, and the driver ends when its lock is gone.
    fn submit(
        &self,
        program: &Path,
        folder: &Path,
        errand: &Errand,
        tasks: &[Value],
    ) -> io::Result<(Child, NamedTempFile)> {
        let (mut order, driver) = (NamedTempFile::new_in(folder)?, folder.join("highwater_driver.py"));
        order.as_file().lock()?;
        let (binary, common) = (std::env::current_exe()?, Common { ends: self.ends.clone(), errand: errand.clone() });
        let text = json!({ "binary": binary, "environment": self.environment, "common": common, "tasks": tasks });
        order.write_all(text.to_string().as_bytes())?;
        std::fs::write(&driver, include_str!("driver.py"))?;
        let mut submit = Command::new(program);
        submit.args(["--master", &self.master, "--deploy-mode", "client"]).arg(driver).arg(order.path());
        // Spark copies some of its environment into its settings, which it shows and logs.
        self.environment.keys().for_each(|name| _ = submit.env_remove(name));
        submit.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(File::create(folder.join("log"))?);
        Ok((submit.spawn()?, order))
    }
}

impl Cluster for Spark {
    fn run(&self, errand: &Errand, tasks: &[Value], stop: &Stop, on_rows: &dyn Fn(u64)) -> Result<Vec<Value>> {
        let folder = tempfile::tempdir().map_err(Error::Scratch)?;
        let (mut child, _order) = self.submit(&find_submit()?, folder.path(), errand, tasks).map_err(failed)?;
        let outputs = listen(&mut child, stop, on_rows).inspect_err(|_| drop(child.kill()));
        let status = child.wait().map_err(failed)?;
        outputs?.ok_or_else(|| {
            let log = std::fs::read_to_string(folder.path().join("log")).unwrap_or_default();
            let is_telling = |line: &&str| line.contains("ERROR") || line.contains("Exception");
            failed(format!(
                "{status}: {}",
                log.lines().find(is_telling).or(log.lines().last()).unwrap_or("it said nothing")
            ))
        })
    }
}

/// `None` if the driver ends without a word.
fn listen(child: &mut Child, stop: &Stop, on_rows: &dyn Fn(u64)) -> Result<Option<Vec<Value>>> {
    let (queue, lines) = channel();
    let output = BufReader::new(child.stdout.take().ok_or(Error::Abandoned)?);
    std::thread::spawn(move || output.lines().map_while(io::Result::ok).try_for_each(|line| queue.send(line)));
    loop {
        stop.check()?;
        match lines.recv_timeout(Stop::POLL).map(|line| serde_json::from_str(&line)) {
            Ok(Ok(News::Rows(rows))) => on_rows(rows),
            Ok(Ok(News::Outputs(outputs))) => return Ok(Some(outputs)),
            Ok(Ok(News::Failure(cause))) => return Err(failed(cause)),
            Ok(Err(_)) | Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
        }
    }
}
