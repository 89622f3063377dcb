//! What a connector needs to know about the run that it serves.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;

use crate::cluster::Cluster;
use crate::{Error, Result};

#[derive(Clone, Default)]
pub struct Session {
    pub stop: Stop,
    /// The zone of timestamps that carry none. Unset, a source goes by its own.
    pub timezone: Option<TimeZone>,
    /// Where a target may have work done that is larger than so many rows.
    pub cluster: Option<(Arc<dyn Cluster>, u64)>,
    /// A connector opens no connection that it can do without once it has so many.
    pub max_connections: usize,
}

impl Session {
    pub fn zone(&self) -> TimeZone {
        self.timezone.clone().unwrap_or(TimeZone::UTC)
    }
}

/// Signals and a deadline. Whatever waits or loops polls it.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    signals: Vec<Arc<AtomicBool>>,
    deadline: Option<Instant>,
}

impl Stop {
    /// How long anything may block between two calls of [`Stop::check`].
    pub const POLL: Duration = Duration::from_millis(50);

    /// The same, but also firing once `signal` is set.
    pub fn or_on(&self, signal: &Arc<AtomicBool>) -> Self {
        Self { signals: self.signals.iter().chain([signal]).cloned().collect(), ..*self }
    }

    /// The same, but also firing once `timeout` has passed.
    pub fn within(&self, timeout: Option<Duration>) -> Self {
        let own = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { signals: self.signals.clone(), deadline: self.deadline.into_iter().chain(own).min() }
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn check(&self) -> Result<()> {
        if self.signals.iter().any(|signal| signal.load(Ordering::Relaxed)) {
            Err(Error::Interrupted)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Error::TimedOut)
        } else {
            Ok(())
        }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let end = Instant::now() + duration;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.check()?;
            std::thread::sleep(left.min(Self::POLL));
        }
        Ok(())
    }
}
