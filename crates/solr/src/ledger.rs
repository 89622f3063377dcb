//! The core in which Highwater keeps what it knows about the others, out of their searchers' sight.
//!
//! Its documents use only fields of Solr's default configuration, so anybody can create it from that.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use highwater_core::data::Column;
use highwater_core::plan::Refusal;
use highwater_core::state::TableState;
use highwater_core::{Error, Result, lock};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ureq::http::StatusCode;

use crate::client::{Client, Parameters};
use crate::index::{self, Index};
use crate::schema::{Schema, VERSION};

pub const NAME: &str = "_highwater";
pub const KEY: &str = "id";
/// Holds a document's JSON.
pub const BODY: &str = "body_t";
/// The version of a document that is not there.
pub const ABSENT: i64 = -1;
/// Stands for whatever version a document has.
pub const ANY_VERSION: i64 = 0;
/// How long Solr may take to create a core.
const CREATION_TIME: Duration = Duration::from_secs(30);

/// What is known about one core.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub state: Option<String>,
    pub errors: Option<Edition>,
    /// The highest `_version_` after the last commit.
    pub newest: Option<i64>,
    /// A run has begun to change the core, and has not committed.
    pub is_unsettled: bool,
}

/// One version of a table whose rows are kept here. See [`crate::shelf`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Edition {
    pub name: String,
    pub columns: Vec<Column>,
    pub rows: u64,
}

impl Entry {
    /// For a core that has gone back in time: the next run of each job reads everything.
    pub fn forget_progress(&mut self) -> Result<()> {
        let Some(text) = &mut self.state else { return Ok(()) };
        let mut state = TableState::parse(text)?;
        for stream in state.streams.values_mut() {
            stream.watermark = Default::default();
            stream.bookmark = None;
            stream.settings.clear();
        }
        *text = state.to_text()?;
        Ok(())
    }
}

#[derive(Clone)]
pub struct Ledger {
    pub index: Index,
}

impl Ledger {
    pub fn new(client: &Client) -> Self {
        Self { index: Index { client: client.clone(), name: NAME.to_owned(), key: KEY.to_owned() } }
    }

    /// A document's latest body, committed or not, and its version.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(T, i64)>> {
        let found = self.index.client.get(NAME, "get", &[("id", key)])?.if_found()?.unwrap_or_default();
        let body = found["doc"][BODY].as_str().zip(found["doc"][VERSION].as_i64());
        body.map(|(body, version)| Ok((serde_json::from_str(body)?, version))).transpose()
    }

    /// Replaces the document if it still has `version`, and returns the new one. Otherwise another run was quicker.
    pub fn put(&self, key: &str, body: &impl Serialize, version: i64, parameters: &Parameters) -> Result<i64> {
        let document = json!([{KEY: key, BODY: serde_json::to_string(body)?, VERSION: version}]);
        let reply = self.index.update(&[&[("versions", "true")], parameters].concat(), document.to_string())?;
        if reply.status == StatusCode::CONFLICT {
            return Err(Error::Busy);
        }
        let no_version = || Refusal::Unsupported(format!("`{NAME}` has no update log. Create it from `_default`"));
        Ok(reply.into_json()?["adds"][key].as_i64().ok_or_else(no_version)?)
    }

    fn exists(&self) -> Result<bool> {
        Ok(self.index.client.get(NAME, "get", &[("id", NAME)])?.if_found()?.is_some())
    }

    /// Creates the ledger unless it is there. `core` is the one that is to be loaded.
    pub fn provide(&self, core: &str, schema: &Schema) -> Result<()> {
        static CREATING: Mutex<()> = Mutex::new(());
        let _alone = lock(&CREATING);
        if self.exists()? {
            return Ok(());
        }
        let created = match index::collections(&self.index.client)? {
            Some(_) => self.create("collections", &[("numShards", "1")]),
            None => self.create_core(core, schema),
        };
        match created {
            // Another process may have been quicker.
            Err(Error::Database { message, passing: false, .. }) if !self.exists()? => {
                Err(Refusal::Unsupported(format!(
                    "Highwater keeps its state in a core or collection called `{NAME}`, and cannot create it: \
                     {message}. Create it once, with `bin/solr create -c {NAME}`"
                ))
                .into())
            }
            Err(Error::Database { passing: false, .. }) => Ok(()),
            outcome => outcome,
        }
    }

    fn create(&self, handler: &str, parameters: &Parameters) -> Result<()> {
        let parameters = [&[("action", "CREATE"), ("name", NAME)], parameters].concat();
        let attempt = || self.index.client.get("admin", handler, &parameters)?.into_json().map(drop);
        let deadline = Instant::now() + CREATION_TIME;
        loop {
            match attempt() {
                // Another process is at it, and its core answers only once it is done.
                Err(Error::Database { message, .. })
                    if message.contains("Already creating") && Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(200));
                }
                outcome => return outcome,
            }
        }
    }

    /// A server whose home has no `_default` cannot be sent a configuration, but the loaded core's may do.
    fn create_core(&self, core: &str, schema: &Schema) -> Result<()> {
        let client = &self.index.client;
        let Err(error) = self.create("cores", &[("configSet", "_default")]) else { return Ok(()) };
        let cores = index::cores(client)?;
        let folder = cores["status"][core]["instanceDir"].as_str().filter(|_| would_serve(schema));
        if folder.is_some_and(|folder| self.create("cores", &[("configSet", folder)]).is_ok()) {
            return Ok(());
        }
        // Solr would go on reporting the attempt as a core that failed to load.
        if cores["initFailures"].get(NAME).is_some() && cores["status"].get(NAME).is_none() {
            client.get("admin", "cores", &[("action", "UNLOAD"), ("core", NAME)])?;
        }
        Err(error)
    }
}

fn would_serve(schema: &Schema) -> bool {
    schema.key == KEY
        && schema.required().all(|name| name == KEY)
        && schema.field(BODY).is_some_and(|body| body.is_stored && !body.is_multi_valued)
        && schema.field(crate::shelf::EDITION).is_some_and(|edition| edition.is_searchable())
}
