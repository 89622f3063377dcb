//! An HTTP client, and Debian's headless Chromium driven over WebDriver.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{Daemon, free_port, tools};

/// WebDriver's names for two keys.
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Answer {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub text: String,
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{} is no JSON: {}", self.status, self.text))
    }
}

/// Follows no redirect. `None` if nobody answers.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Option<Answer> {
    let settings = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let agent = settings.timeout_global(Some(Duration::from_secs(120))).build().new_agent();
    let (head, mut body) = agent.run(request.body(body).expect("a request")).ok()?.into_parts();
    Some(Answer { status: head.status.as_u16(), headers: head.headers, text: body.read_to_string().ok()? })
}

/// Asks until there is an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(started.elapsed() < Duration::from_secs(45), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub struct Browser {
    session: String,
    _driver: Daemon,
}

impl Browser {
    pub fn start() -> Self {
        let [chromium, program] = ["chromium", "chromedriver"]
            .map(|name| tools::debian(&["chromium", "chromium-driver"], || tools::on_path(name)));
        let (mut driver, port) = (Daemon::new("browser"), free_port());
        let url = format!("http://127.0.0.1:{port}");
        let mut command = driver.command(program);
        command.arg(format!("--port={port}"));
        driver.start(&command, "TERM", || request("GET", &format!("{url}/status"), &[], "").is_some());
        let profile = format!("--user-data-dir={}", driver.folder.join("profile").display());
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
            "--hide-scrollbars",
            "--window-size=1280,900",
            // Over a pipe, the browser ends with its driver.
            "--remote-debugging-pipe",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            &profile,
        ];
        // Root means a container, where Chromium's own sandbox cannot start.
        arguments.extend(crate::process::is_root().then_some("--no-sandbox"));
        let options = json!({ "goog:chromeOptions": { "binary": chromium, "args": arguments }, "goog:loggingPrefs": { "browser": "ALL" } });
        let started = call(&format!("{url}/session"), &json!({ "capabilities": { "alwaysMatch": options } }));
        let id = started.expect("a browser")["sessionId"].take();
        Self { session: format!("{url}/session/{}", id.as_str().expect("a session")), _driver: driver }
    }

    fn attempt(&self, command: &str, body: Value) -> Result<Value, String> {
        call(&format!("{}/{command}", self.session), &body)
    }

    #[track_caller]
    fn command(&self, command: &str, body: Value) -> Value {
        self.attempt(command, body).unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    pub fn open(&self, url: &str) {
        self.command("url", json!({ "url": url }));
    }

    /// The value of a JavaScript expression.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.command("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until the element is there, and takes the command.
    #[track_caller]
    fn on_element(&self, selector: &str, command: &str, body: Value) {
        eventually(&format!("{command} on {selector}"), || {
            let found = self.attempt("element", json!({ "using": "css selector", "value": selector })).ok()?;
            let id = found.as_object()?.values().next()?.as_str()?;
            self.attempt(&format!("element/{id}/{command}"), body.clone()).ok()
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.on_element(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.on_element(selector, "clear", json!({}));
        self.on_element(selector, "value", json!({ "text": text }));
    }

    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|stroke| json!({ "type": stroke, "value": key }));
        self.command("actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": strokes }] }));
    }

    /// Waits until the element shows these words.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, words: &str) {
        let script = json!({ "script": "return document.querySelector(arguments[0])?.innerText", "args": [selector] });
        eventually(&format!("{words:?} in {selector}"), || {
            self.attempt("execute/sync", script.clone()).ok()?.as_str()?.contains(words).then_some(())
        });
    }

    /// What scripts and the content security policy have complained of since the last call.
    pub fn complaints(&self) -> Vec<String> {
        let log = self.command("se/log", json!({ "type": "browser" }));
        let entries = log.as_array().into_iter().flatten();
        entries.filter(|entry| entry["source"] != "network").map(|entry| entry["message"].to_string()).collect()
    }

    /// Saves `NAME.png` in the folder that `HIGHWATER_SCREENSHOTS` names, for people to look at.
    pub fn offer_screenshot(&self, name: &str) {
        use base64::Engine;
        let Some(folder) = std::env::var_os("HIGHWATER_SCREENSHOTS") else { return };
        let encoded = request("GET", &format!("{}/screenshot", self.session), &[], "").expect("a screenshot").json();
        let image = base64::prelude::BASE64_STANDARD.decode(encoded["value"].as_str().expect("an image"));
        std::fs::write(Path::new(&folder).join(format!("{name}.png")), image.expect("Base64")).expect("the folder");
    }
}

fn call(url: &str, body: &Value) -> Result<Value, String> {
    let answer = request("POST", url, &[], &body.to_string()).expect("the driver's answer");
    if answer.status == 200 { Ok(answer.json()["value"].take()) } else { Err(answer.text) }
}

impl Drop for Browser {
    fn drop(&mut self) {
        request("DELETE", &self.session, &[], "");
    }
}

/// A running `highwater serve`, which is killed if it is dropped.
pub struct Served {
    pub url: String,
    process: std::process::Child,
    log: tempfile::NamedTempFile,
}

impl Served {
    /// `serve` lacks only its address.
    pub fn start(mut serve: std::process::Command) -> Self {
        use std::io::BufRead;
        let log = tempfile::NamedTempFile::new().expect("a log");
        serve.args(["--json", "--listen", "127.0.0.1:0"]).stdout(std::process::Stdio::piped());
        let process = serve.stderr(log.reopen().expect("the log")).spawn().expect("a process");
        let (mut served, mut line) = (Self { url: String::new(), process, log }, String::new());
        std::io::BufReader::new(served.process.stdout.take().expect("a pipe")).read_line(&mut line).expect("a line");
        let url = serde_json::from_str::<Value>(&line).ok().and_then(|said| Some(said["url"].as_str()?.to_owned()));
        served.url = url.unwrap_or_else(|| panic!("it did not start: {line}{}", served.log()));
        served
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).expect("the log")
    }

    pub fn peak_megabytes(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).expect("its status");
        let kilobytes =
            status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<f64>().ok());
        kilobytes.expect("its peak memory") / 1024.0
    }

    pub fn ask(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        request(method, &format!("{}{path}", self.url), headers, body).unwrap_or_else(|| panic!("{}", self.log()))
    }

    pub fn get(&self, path: &str) -> Answer {
        self.ask("GET", path, &[], "")
    }

    pub fn post(&self, path: &str, form: &str) -> Answer {
        self.ask("POST", path, &[("content-type", "application/x-www-form-urlencoded")], form)
    }

    /// Waits until the JSON at `path` is as wanted, and returns it.
    #[track_caller]
    pub fn until(&self, path: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(path, || Some(self.get(path).json()).filter(&is_wanted))
    }

    /// Sends SIGTERM, and checks that the process ends well.
    #[track_caller]
    pub fn stop(mut self) {
        crate::succeed(std::process::Command::new("sh").args(["-c", &format!("kill -s TERM {}", self.process.id())]));
        let status = eventually("the end", || self.process.try_wait().expect("a status"));
        assert!(status.success() && !self.log().contains("panicked"), "{status}: {}", self.log());
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}
