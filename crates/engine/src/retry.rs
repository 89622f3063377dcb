//! The one place that decides whether to try again.

use std::time::Duration;

use highwater_core::{Error, Result, Stop};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Each restart follows from something learnt for good, so a few are enough unless the source keeps changing.
const MOST_RESTARTS: u32 = 4;

/// A failed attempt leaves nothing that the next cannot carry on from, so it can simply be made again.
pub fn persist<T>(
    retries: u32,
    stop: &Stop,
    on_retry: &dyn Fn(&Error),
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let (mut retried, mut restarts) = (0, 0);
    loop {
        stop.check()?;
        match attempt() {
            Err(Error::Restart(_)) if restarts < MOST_RESTARTS => restarts += 1,
            Err(error) if error.is_passing() && retried < retries => {
                on_retry(&error);
                stop.sleep(FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(retried)).min(LONGEST_PAUSE))?;
                retried += 1;
            }
            outcome => return outcome,
        }
    }
}
