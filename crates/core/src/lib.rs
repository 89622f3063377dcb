//! Highwater's vocabulary and its planner. Nothing here touches a source or a target.
//!
//! A [`job`] says what to load. The [`plan`]ner turns it, the saved [`state`] and a few facts from each end into
//! a [`source::Selection`] (which rows to read) and a [`change::Change`] (what they mean to the target).
//! Sources know only selections and targets only changes, so neither knows a mode's name.

pub mod catalog;
pub mod change;
pub mod cluster;
pub mod data;
pub mod depot;
mod error;
mod failpoint;
mod file_lock;
pub mod filter;
pub mod job;
pub mod name;
pub mod plan;
pub mod program;
pub mod reading;
pub mod report;
mod session;
pub mod source;
pub mod state;
pub mod target;
mod threads;
pub mod url;
pub mod variable;
pub mod watermark;

pub use error::{AtPath, Error, Result};
pub use failpoint::failpoint;
pub use file_lock::FileLock;
pub use session::{Session, Stop};
pub use threads::{cores, lock};
