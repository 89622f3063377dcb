//! Types, single values and batches of rows, with exact conversion between them.

mod array;
mod batch;
pub mod calendar;
mod cast;
mod column;
mod digest;
pub mod number;
mod types;
mod value;

pub use array::{Cells, ColumnBuilder, cast_array};
pub use batch::{BATCH_BYTES, BATCH_ROWS, Batch, BatchBuilder, Batches, Flaw, Rows, Sink, collect, record_batch, send};
pub use column::{Column, Limits, Native};
pub use digest::{digests, whole_digests};
pub use types::Type;
pub use value::{OwnedValue, Value};
