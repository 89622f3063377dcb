//! Any database with an ODBC driver as a source, and those in [`product`] as targets.
//!
//! The driver says which tables and columns there are and how names are quoted, and moves the rows. What ODBC has no
//! word for, such as a lock or an update from a join, is looked up in a table of facts about each product.

mod address;
mod catalog;
mod code_page;
mod ddl;
mod decode;
mod dialect;
mod fault;
mod limits;
mod link;
mod lock;
mod product;
mod read;
mod respell;
mod source;
mod target;
mod types;
mod write;

use address::Address;
use highwater_core::job::JobError;
use highwater_core::url::Url;

/// One connection string.
pub struct Odbc {
    address: Address,
}

impl Odbc {
    /// Does not connect yet.
    pub fn new(url: &Url) -> Result<Self, JobError> {
        Ok(Self { address: Address::parse(url)? })
    }
}
