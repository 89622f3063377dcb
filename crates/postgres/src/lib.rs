//! PostgreSQL as a source and a target.
//!
//! Rows move by binary COPY, and between two PostgreSQLs undecoded. Every setting is local to a transaction and no
//! prepared statement outlives one, so both ends work behind a pooler in transaction mode.

mod address;
mod bundle;
mod catalog;
mod client;
mod ddl;
mod decode;
mod dialect;
mod encode;
mod fault;
mod flusher;
mod handshake;
mod source;
mod target;
mod types;
mod version;

use std::sync::{Arc, Mutex, Weak};

use highwater_core::job::JobError;
use highwater_core::url::Url;

const SYSTEM: &str = "PostgreSQL";

/// One database, and the idle connections to it.
pub struct Postgres {
    address: Arc<address::Address>,
    idle: Mutex<Vec<client::Client>>,
    /// Each open connection holds a clone.
    tally: Arc<()>,
    flusher: Mutex<Weak<flusher::Flusher>>,
}

impl Postgres {
    /// Does not connect yet.
    pub fn new(url: &Url) -> Result<Self, JobError> {
        Ok(Self::at(address::Address::parse(url)?.into()))
    }

    fn at(address: Arc<address::Address>) -> Self {
        Self { address, idle: Mutex::default(), tally: Arc::default(), flusher: Mutex::default() }
    }

    /// The same database, with connections of its own.
    fn apart(&self) -> Self {
        Self::at(self.address.clone())
    }

    fn connections(&self) -> usize {
        Arc::strong_count(&self.tally) - 1
    }
}
