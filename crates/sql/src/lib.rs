//! What Highwater's database connectors share.
//!
//! A connector supplies a [`Dialect`] (how its SQL is spelled) and a [`Connection`] (how to run it). In return it
//! gets selections as queries from [`Renderer`], and all of staging, checking and applying from [`SqlLoad`].

mod constraints;
mod depot;
mod dialect;
mod hooks;
pub mod lexer;
mod load;
mod ranges;
mod render;
mod stage;
mod template;

pub use constraints::checks_in;
pub use depot::{Saved, SqlDepot};
pub use dialect::{Dialect, Side, column_list, hex, list, quoted, string};
pub use hooks::refuse_commits;
pub use load::{Connection, STATE_TABLE, SqlLoad};
pub use render::Renderer;
pub use stage::{Counted, Counter, SEQUENCE, STAGE, kept_stage, puts, removes};
