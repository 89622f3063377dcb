//! A database of its own on a MariaDB or a MySQL, read as the server's text.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Mutex;

use mysql::consts::ColumnType;
use mysql::prelude::Queryable;
use mysql::{Column, Conn, Opts, OptsBuilder, Row, Value};

use super::{End, Rows};
use crate::servers::MysqlServer;

const BINARY_CHARSET: u16 = 63;
const STANDARD_SQL: &str = "SET NAMES utf8mb4, sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT'";

pub struct MysqlEnd {
    pub database: String,
    url: String,
    connections: HashMap<String, Conn>,
}

/// A server, and whether it is MariaDB.
type Server = (bool, &'static MysqlServer);

/// Servers that no thread is using.
static SPARE: Mutex<Vec<Server>> = Mutex::new(Vec::new());

/// Those of one thread. An open transaction holds back every run on its server, so tests cannot share one.
struct Borrowed(Vec<Server>);

impl Drop for Borrowed {
    fn drop(&mut self) {
        SPARE.lock().expect("the spare servers").append(&mut self.0);
    }
}

fn own_server(is_mariadb: bool) -> &'static MysqlServer {
    thread_local!(static BORROWED: RefCell<Borrowed> = const { RefCell::new(Borrowed(Vec::new())) });
    BORROWED.with_borrow_mut(|Borrowed(servers)| {
        if let Some((_, server)) = servers.iter().find(|server| server.0 == is_mariadb) {
            return *server;
        }
        let spare = SPARE.lock().expect("the spare servers").extract_if(.., |server| server.0 == is_mariadb).next();
        let start = if is_mariadb { MysqlServer::start } else { MysqlServer::start_mysql8 };
        let server = spare.map_or_else(|| &*Box::leak(Box::new(start(MysqlServer::HASTY))), |(_, server)| server);
        servers.push((is_mariadb, server));
        server
    })
}

impl MysqlEnd {
    pub fn mariadb() -> Self {
        Self::on(own_server(true))
    }

    pub fn mysql8() -> Self {
        Self::on(own_server(false))
    }

    pub fn on(server: &MysqlServer) -> Self {
        let database = server.new_database();
        Self { url: server.url(&database), database, connections: HashMap::new() }
    }
}

fn spell(value: &Value, column: &Column) -> String {
    use ColumnType::*;
    let Value::Bytes(bytes) = value else { return "NULL".to_owned() };
    let text = String::from_utf8_lossy(bytes);
    match column.column_type() {
        MYSQL_TYPE_NEWDECIMAL => super::number(&text),
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => text.parse::<f64>().expect("a float").to_string(),
        MYSQL_TYPE_TIME | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => super::time(&text),
        MYSQL_TYPE_BIT | MYSQL_TYPE_GEOMETRY => super::bytes(bytes),
        ty if ty.is_character_type() && column.character_set() == BINARY_CHARSET => super::bytes(bytes),
        _ => text.into_owned(),
    }
}

/// In standard SQL, an upper-case `TIMESTAMP` has no zone.
fn translate(sql: &str) -> String {
    let words = sql.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let is_it = |rest: &&str| !rest.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_');
    let word = |word: &str| {
        word.strip_prefix("TIMESTAMP").filter(is_it).map_or(word.into(), |rest| format!("DATETIME(6){rest}"))
    };
    words.map(word).collect()
}

impl End for MysqlEnd {
    fn url(&self) -> String {
        self.url.clone()
    }

    fn sql_on(&mut self, connection: &str, script: &str) -> Rows {
        let client = self.connections.entry(connection.to_owned()).or_insert_with(|| {
            let options = OptsBuilder::from_opts(Opts::from_url(&self.url).expect("a URL"));
            Conn::new(options.prefer_socket(false).init(vec![STANDARD_SQL])).expect("a connection")
        });
        let line = |row: Row| {
            let columns = row.columns();
            row.unwrap().iter().zip(&*columns).map(|(value, column)| spell(value, column)).collect::<Vec<_>>().join("|")
        };
        super::statements(script).fold(Vec::new(), |_, sql| {
            client.query_map(translate(sql), line).unwrap_or_else(|error| panic!("{sql}: {error}"))
        })
    }

    fn columns(&mut self, table: &str) -> Vec<String> {
        self.sql(&format!(
            "SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = '{table}' ORDER BY ORDINAL_POSITION"
        ))
    }
}
