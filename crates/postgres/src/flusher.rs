//! Keeps the server's WAL writer at work during a load.
//!
//! That process sleeps for a fifth of a second at a time, so a load would write and sync most of its log itself. It
//! wakes at any asynchronous commit, which is how a transaction that took an id and wrote nothing ends: see
//! `RecordTransactionCommit` in the server's `xact.c`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use highwater_core::{Result, Stop, lock};

use crate::Postgres;

const PAUSE: Duration = Duration::from_millis(10);

/// Works until it is dropped.
pub struct Flusher {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Postgres {
    /// The flusher that all loads share, unless its connection would be one too many. A load is only slower without it,
    /// so nobody hears of its errors.
    pub(crate) fn flusher(&self, max_connections: usize) -> Option<Arc<Flusher>> {
        let mut shared = lock(&self.flusher);
        Weak::upgrade(&shared).or_else(|| {
            let flusher = (self.connections() < max_connections).then(|| Arc::new(Flusher::start(self.apart())))?;
            *shared = Arc::downgrade(&flusher);
            Some(flusher)
        })
    }
}

impl Flusher {
    fn start(database: Postgres) -> Self {
        let is_over = Arc::default();
        let stop = Stop::default().or_on(&is_over);
        let work = move || {
            let lease = database.lease(&stop)?;
            while stop.check().is_ok() {
                lease.script("SELECT txid_current()")?;
                thread::park_timeout(PAUSE);
            }
            Ok(())
        };
        Self { is_over, thread: thread::Builder::new().spawn(work).ok() }
    }
}

impl Drop for Flusher {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            drop(thread.join());
        }
    }
}
