//! A Python process that answers questions, so that its libraries are loaded once.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use crate::tools;

/// Calls the script's `answer` with each line's JSON, and prints the result or the error as one line.
const SERVE: &str = "
import json, sys
for line in sys.stdin:
    try:
        reply = {'answer': answer(*json.loads(line))}
    except Exception as error:
        reply = {'error': repr(error)}
    print(json.dumps(reply), flush=True)
";

pub struct Python(Mutex<(ChildStdin, BufReader<ChildStdout>)>);

impl Python {
    /// `script` defines a function `answer`. It runs in an environment called `name` that has `packages`.
    #[expect(clippy::zombie_processes, reason = "it ends with this process, when its input closes")]
    pub fn start(name: &str, packages: &[&str], script: &str) -> Self {
        let mut python = Command::new(tools::pypi(name, packages).join("bin/python"));
        let mut child = python
            .args(["-c", &format!("{script}\n{SERVE}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("Python");
        Self(Mutex::new((child.stdin.take().expect("a pipe"), BufReader::new(child.stdout.take().expect("a pipe")))))
    }

    /// `arguments` is an array.
    pub fn ask(&self, arguments: &Value) -> Value {
        let mut line = String::new();
        {
            let (input, output) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
            writeln!(input, "{arguments}").and_then(|()| output.read_line(&mut line)).expect("Python's answer");
        }
        let mut reply: Value = serde_json::from_str(&line).expect("JSON from Python");
        assert!(reply.get("error").is_none(), "Python could not answer {arguments}: {}", reply["error"]);
        reply["answer"].take()
    }
}
