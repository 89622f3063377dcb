//! MySQL and MariaDB as a source and a target.
//!
//! The client is this crate's own, on `mysql_common`'s packets and logins. That lets rows go from the socket's buffer
//! straight into Arrow, every wait heed a stop, and a request for a local file get nothing but the rows at hand.

mod address;
mod array;
mod bulk;
mod call;
mod catalog;
mod client;
mod ddl;
mod decode;
mod dialect;
mod encode;
mod fault;
mod lease;
mod login;
mod snapshot;
mod source;
mod stage;
mod target;
mod transactions;
mod types;
mod wire;

use std::path::Path;
use std::sync::Mutex;

use highwater_core::job::JobError;
use highwater_core::url::Url;

const SYSTEM: &str = "MySQL";

/// One database, and the connections to it that nobody is using.
pub struct Mysql {
    address: address::Address,
    idle: Mutex<Vec<client::Client>>,
    twins: Mutex<Vec<snapshot::Twin>>,
    listing: Mutex<Option<transactions::Listing>>,
    /// Goes into the identity of each table that is created through this value.
    seed: u64,
}

impl Mysql {
    /// Does not connect yet. Relative paths in the URL start at `folder`.
    pub fn new(url: &Url, folder: &Path) -> Result<Self, JobError> {
        let address = address::Address::parse(url, folder)?;
        Ok(Self {
            address,
            idle: Mutex::default(),
            twins: Mutex::default(),
            listing: Mutex::default(),
            seed: fastrand::u64(..),
        })
    }
}
