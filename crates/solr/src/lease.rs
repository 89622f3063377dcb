//! One writer for a core. Solr has no locks, so a run keeps renewing a document in the ledger.
//!
//! The document names a file that the run holds locked. Whoever finds that file unlocked knows at once that the run
//! is dead. From another machine, it takes until the renewals are overdue.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use highwater_core::{Error, Result, Stop};
use serde_json::json;

use crate::ledger::{self, ABSENT, ANY_VERSION, Ledger};
use crate::schema::VERSION;

const RENEWAL: Duration = Duration::from_secs(5);
const OVERDUE_MILLISECONDS: i64 = 60_000;
/// Solr makes a version from its clock, in milliseconds, and this many bits of a counter.
const COUNTER_BITS: u32 = 20;

pub struct Lease {
    /// Dropping it tells the keeper to give the lease up.
    held: Option<Sender<()>>,
    keeper: Option<JoinHandle<()>>,
}

fn sign_of_life(holder: u64) -> PathBuf {
    std::env::temp_dir().join(format!("highwater-solr-{holder:016x}.lock"))
}

impl Lease {
    pub fn take(ledger: &Ledger, core: &str) -> Result<Self> {
        let key = format!("lock/{core}");
        let (last_holder, version) = match ledger.get::<u64>(&key)? {
            None => (None, ABSENT),
            Some((holder, version)) if is_over(ledger, holder, version)? => (Some(holder), version),
            Some(_) => return Err(Error::Busy),
        };
        let holder = fastrand::u64(..);
        let file = File::create_new(sign_of_life(holder)).map_err(Error::Scratch)?;
        file.lock().map_err(Error::Scratch)?;
        let taken = ledger.put(&key, &holder, version, &[]);
        // After any other fault the document may have been written, and the file has to show that it is void.
        match taken {
            Ok(_) => last_holder.into_iter().for_each(forget),
            Err(Error::Busy) => forget(holder),
            Err(_) => {}
        }
        let (mut version, ledger, (held, released)) = (taken?, ledger.clone(), channel());
        let keep = move || {
            // These requests outlast an interrupted run, but not for long.
            let briefly = || Ledger::new(&ledger.index.client.until(&Stop::default().within(Some(RENEWAL))));
            let latest = |known| match briefly().get::<u64>(&key) {
                Ok(Some((named, version))) if named == holder => version,
                _ => known,
            };
            while released.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                // A renewal may have arrived though its answer did not.
                version = briefly().put(&key, &holder, version, &[]).unwrap_or_else(|_| latest(version));
            }
            if briefly().index.command(&json!({"delete": {ledger::KEY: key, VERSION: version}})).is_ok() {
                forget(holder);
            }
            drop(file);
        };
        Ok(Self { held: Some(held), keeper: Some(std::thread::spawn(keep)) })
    }
}

fn is_over(ledger: &Ledger, holder: u64, version: i64) -> Result<bool> {
    match File::open(sign_of_life(holder)) {
        Ok(file) => Ok(file.try_lock_shared().is_ok()),
        Err(_) => {
            let now = ledger.put("clock", &(), ANY_VERSION, &[])?;
            Ok((now - version) >> COUNTER_BITS > OVERDUE_MILLISECONDS)
        }
    }
}

fn forget(holder: u64) {
    // A file that is left behind does no harm.
    let _ = fs::remove_file(sign_of_life(holder));
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.held = None;
        self.keeper.take().map(JoinHandle::join);
    }
}
