//! One module for each kind of server.

mod mysql;
mod postgres;

pub use self::mysql::MysqlServer;
pub use self::postgres::PostgresServer;
