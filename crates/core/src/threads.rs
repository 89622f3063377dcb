//! What every crate that starts threads needs.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A thread that panics takes the run down with it, so what it left behind is never used.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
