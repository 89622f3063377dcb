//! One module for each kind of server.

mod postgres;

pub use self::postgres::PostgresServer;
