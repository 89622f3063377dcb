//! Why a file cannot be read or written.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("cannot spool rows: {0}")]
    Spool(io::Error),
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error("it is compressed, which is not supported")]
    Compressed,
    #[error("it is encrypted, which is not supported")]
    Encrypted,
    #[error("text cannot hold a NUL character")]
    NulInText,
    #[error("the name {0:?} has a character that the header cannot hold")]
    BadName(String),
    #[error("a field cannot have more than {} distinct values", crate::symbol::MOST_SYMBOLS)]
    TooManySymbols,
    #[error("cannot write the header: {0}")]
    Header(String),
}

#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("it does not start with a whole header")]
    NoHeader,
    #[error("its header is longer than {} MB", crate::reader::LONGEST_HEADER >> 20)]
    LongHeader,
    #[error("its header cannot be read: {0}")]
    Header(String),
    #[error("it is truncated: the header describes {described} bytes of data, and {present} are there")]
    Truncated { described: u128, present: u64 },
    #[error("{rows} rows of {record_size} bytes do not make an index of {length} bytes")]
    IndexSize { rows: u64, record_size: usize, length: u64 },
    #[error("it has no fields")]
    NoFields,
    #[error("the field `{name}` {problem}")]
    Field { name: String, problem: &'static str },
    #[error("row {row} refers to a value that the field `{name}` does not have")]
    Code { name: String, row: u64 },
}
