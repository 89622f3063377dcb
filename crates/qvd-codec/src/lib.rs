//! Reads, writes and revises Qlik's QVD files.
//!
//! A file is an XML [`Header`], then each field's distinct values ([`Symbols`]), then an index of bit-packed
//! [`Records`] that refer to them. Both directions work on [`Code`]s, so a [`Writer`] can take rows over from an
//! older file without looking at their values. Memory grows with the symbols, and not with the rows.
//!
//! ```
//! use std::io::Cursor;
//!
//! use qvd_codec::{Field, Header, NULL, Reader, Sameness, Symbol, Writer};
//!
//! let mut writer = Writer::new([Sameness::Text], Cursor::new(Vec::new()));
//! let oslo = writer.code(0, Symbol::Text("Oslo"))?;
//! writer.append(&[vec![oslo, NULL, oslo]])?;
//! let mut file = Vec::new();
//! writer.finish(Header { fields: vec![Field::named("City")], ..Header::default() }, &mut file)?;
//!
//! let reader = Reader::new(Cursor::new(file))?;
//! let (cities, codes) = (reader.symbols(0)?, reader.records(0..3)?.codes(0)?);
//! assert_eq!(cities.get(codes[2]), Some(Symbol::Text("Oslo")));
//! assert_eq!(cities.get(codes[1]), None);
//! # Ok::<(), qvd_codec::Error>(())
//! ```

mod dictionary;
mod error;
mod header;
mod index;
mod reader;
mod revision;
pub mod serial;
mod symbol;
mod writer;

pub use dictionary::Sameness;
pub use error::{Damage, Error, Result};
pub use header::{Field, Header, Lineage, NumberFormat, Presence};
pub use index::Records;
pub use reader::Reader;
pub use revision::Base;
pub use symbol::{Code, NULL, Symbol, Symbols};
pub use writer::Writer;
