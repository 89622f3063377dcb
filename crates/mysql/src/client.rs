//! Statements over one connection.

use std::sync::Mutex;

use highwater_core::source::Place;
use highwater_core::{Error, Result, Stop, lock};
use mysql_common::io::ParseBuf;
pub use mysql_common::packets::Column as Field;

use crate::Mysql;
use crate::fault::{self, Complaint};
use crate::wire::Wire;

const QUIT: u8 = 0x01;
const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;
const CLOSE: u8 = 0x19;
const EXECUTE_ARRAY: u8 = 0xfa;
const MORE_RESULTS: u16 = 8;
/// Well below any server's `max_allowed_packet`.
const FILE_PACKET: usize = 1 << 16;

/// The server's modes that say how users' SQL is read. The others could change or refuse a value, and are dropped.
const KEPT_MODES: [&str; 5] =
    ["ANSI_QUOTES", "PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES", "IGNORE_SPACE", "NO_UNSIGNED_SUBTRACTION"];
const SETTINGS: &str = "NAMES utf8mb4, autocommit = 1, lc_messages = 'en_US', sql_notes = 1, /*M! max_error_count = 65535, */ \
    sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824, sql_safe_updates = 0, sql_auto_is_null = 0, \
    net_read_timeout = 86400, net_write_timeout = 86400, wait_timeout = 28800";
const INTRODUCTION: &str = "SELECT CONNECTION_ID(), VERSION(), @@sql_mode, @@max_allowed_packet, @@local_infile, \
    CONCAT(@@hostname, ':', @@port), @@log_bin AND @@binlog_format = 'STATEMENT'; SHOW VARIABLES LIKE 'server\\_uuid'";

/// This process's connections, by server and id, so that they can be told from everybody else's.
pub static OWN: Mutex<Vec<(String, u64)>> = Mutex::new(Vec::new());

#[derive(Clone, Default)]
pub struct Server {
    pub name: String,
    pub is_mariadb: bool,
    pub backslash_escapes: bool,
    pub longest_statement: usize,
    pub loads_local_data: bool,
    /// MariaDB does, unless it logs statements.
    pub takes_arrays: bool,
}

impl Server {
    pub fn place(&self, database: &str) -> Place {
        Place::named(format!("{database} on MySQL server {}", self.name))
    }
}

pub struct Client {
    pub wire: Wire,
    pub id: u64,
    pub server: Server,
    /// A statement was left before its end, so the connection is of no further use.
    pub is_busy: bool,
}

/// The rows of all of a script's statements as text, and what they did.
#[derive(Default)]
pub struct Answer {
    pub rows: Vec<Row>,
    pub affected: u64,
    pub warnings: u16,
}

#[derive(Default)]
pub struct Row(Vec<Option<String>>);

impl Row {
    /// Empty for NULL.
    pub fn text(&self, column: usize) -> &str {
        self.0.get(column).and_then(Option::as_deref).unwrap_or_default()
    }

    pub fn number<N: std::str::FromStr>(&self, column: usize) -> Option<N> {
        self.text(column).parse().ok()
    }
}

/// Is told of each result's fields, and then of each of its rows.
pub type Visitor<'a> = dyn FnMut(&[Field], Option<&[u8]>) -> Result<()> + 'a;

impl Client {
    pub fn connect(home: &Mysql, stop: &Stop) -> Result<Self> {
        let mut client = Self { wire: home.address.log_in(stop)?, id: 0, server: Server::default(), is_busy: false };
        let rows = client.run(INTRODUCTION)?.rows;
        let facts = rows.first().ok_or_else(|| fault::malformed("it does not say what it is"))?;
        let modes: Vec<_> = facts.text(2).split(',').filter(|mode| KEPT_MODES.contains(mode)).collect();
        client.id = facts.number(0).unwrap_or_default();
        client.server = Server {
            name: rows.get(1).map_or(facts.text(5), |uuid| uuid.text(1)).to_owned(),
            is_mariadb: facts.text(1).contains("MariaDB"),
            backslash_escapes: !modes.contains(&"NO_BACKSLASH_ESCAPES"),
            longest_statement: facts.number(3).unwrap_or(usize::MAX),
            loads_local_data: facts.text(4) == "1",
            takes_arrays: client.wire.takes_arrays && facts.text(6) == "0",
        };
        lock(&OWN).push((client.server.name.clone(), client.id));
        let modes = [&["STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "NO_ENGINE_SUBSTITUTION"], &modes[..]].concat();
        client.run(&format!("SET {SETTINGS}, sql_mode = '{}'", modes.join(",")))?;
        Ok(client)
    }

    pub fn run(&mut self, script: &str) -> Result<Answer> {
        self.start(script, None)?;
        self.finish()
    }

    /// The first row, or one of NULLs.
    pub fn ask(&mut self, script: &str) -> Result<Row> {
        Ok(self.run(script)?.rows.into_iter().next().unwrap_or_default())
    }

    /// The same for what the user may not be allowed to see, or the server may not have.
    pub fn ask_if_allowed(&mut self, script: &str) -> Result<Option<Row>> {
        match self.run(script) {
            Err(Error::Database { passing: false, .. }) => Ok(None),
            answer => Ok(answer?.rows.into_iter().next()),
        }
    }

    /// Sends a script without waiting for it. `file` answers its request for a local file, whichever file that names.
    pub fn start(&mut self, script: &str, file: Option<&[u8]>) -> Result<()> {
        self.command(QUERY, script.as_bytes())?;
        let Some(file) = file else { return Ok(()) };
        if receive(&mut self.wire, &mut self.is_busy)?.first() != Some(&0xfb) {
            return Err(fault::malformed("it did not ask for the rows"));
        }
        file.chunks(FILE_PACKET).chain([&[][..]]).try_for_each(|piece| self.wire.send(piece))
    }

    /// The same for a statement that is run with each row of an [`crate::array::Array`].
    pub fn start_array(&mut self, statement: &str, rows: &[u8]) -> Result<()> {
        let (statement, _) = self.prepare(statement)?;
        self.command(EXECUTE_ARRAY, &[&statement, rows].concat())?;
        self.wire.command(CLOSE, &statement)
    }

    /// Each query's rows, in one round trip.
    pub fn ask_each<const N: usize>(&mut self, queries: [&str; N]) -> Result<[Vec<Row>; N]> {
        self.start(&queries.join("; "), None)?;
        self.results_as_text()?.1.try_into().map_err(|_| fault::malformed("an answer is missing"))
    }

    pub fn finish(&mut self) -> Result<Answer> {
        let (answer, results) = self.results_as_text()?;
        Ok(Answer { rows: results.into_iter().flatten().collect(), ..answer })
    }

    fn results_as_text(&mut self) -> Result<(Answer, Vec<Vec<Row>>)> {
        let mut results: Vec<Vec<Row>> = Vec::new();
        let answer = self.results(&mut |fields, row| {
            let Some((mut row, rows)) = row.map(ParseBuf).zip(results.last_mut()) else {
                results.push(Vec::new());
                return Ok(());
            };
            let value = |_| match row.0 {
                [0xfb, ..] => row.checked_skip(1).then_some(None),
                _ => row.checked_eat_lenenc_str().map(|text| Some(String::from_utf8_lossy(text).into_owned())),
            };
            let values = fields.iter().map(value).collect::<Option<_>>();
            rows.push(Row(values.ok_or_else(|| fault::malformed("a row is cut short"))?));
            Ok(())
        })?;
        Ok((answer, results))
    }

    /// A query's fields, without running it.
    pub fn describe(&mut self, query: &str) -> Result<Vec<Field>> {
        let (statement, fields) = self.prepare(query)?;
        self.wire.command(CLOSE, &statement)?;
        Ok(fields)
    }

    /// Rows come in the binary format, which unlike text keeps every digit of a `FLOAT`.
    pub fn select(&mut self, query: &str, visit: &mut Visitor) -> Result<()> {
        const ONCE_WITH_NO_CURSOR: [u8; 5] = [0, 1, 0, 0, 0];
        let (statement, _) = self.prepare(query)?;
        self.command(EXECUTE, &[&statement[..], &ONCE_WITH_NO_CURSOR].concat())?;
        self.results(visit)?;
        self.wire.command(CLOSE, &statement)
    }

    fn command(&mut self, code: u8, body: &[u8]) -> Result<()> {
        let (length, most) = (body.len(), self.server.longest_statement);
        if most > 0 && length >= most {
            return Err(fault::unfit(format!(
                "a statement has {length} bytes. Raise `max_allowed_packet` from {most}"
            )));
        }
        if std::mem::replace(&mut self.is_busy, true) {
            return Err(fault::lost("an earlier statement was cut off"));
        }
        self.wire.command(code, body)
    }

    fn prepare(&mut self, query: &str) -> Result<([u8; 4], Vec<Field>)> {
        self.command(PREPARE, query.as_bytes())?;
        let &[0, a, b, c, d, low, high, p, q, ..] = receive(&mut self.wire, &mut self.is_busy)? else {
            return Err(fault::malformed("a statement was not prepared"));
        };
        self.fields(u16::from_le_bytes([p, q]).into())?;
        let fields = self.fields(u16::from_le_bytes([low, high]).into())?;
        self.is_busy = false;
        Ok(([a, b, c, d], fields))
    }

    fn fields(&mut self, count: u64) -> Result<Vec<Field>> {
        let field = |_| ParseBuf(self.wire.receive()?).parse(()).map_err(|_| fault::malformed("a column is garbled"));
        let fields = (0..count).map(field).collect::<Result<_>>()?;
        if count > 0 {
            self.wire.receive()?;
        }
        Ok(fields)
    }

    fn results(&mut self, visit: &mut Visitor) -> Result<Answer> {
        let (mut answer, short) = (Answer::default(), || fault::malformed("a packet is cut short"));
        while self.is_busy {
            let mut packet = ParseBuf(receive(&mut self.wire, &mut self.is_busy)?);
            if packet.0.first() == Some(&0xfb) {
                return Err(fault::unfit("the server asks for a local file, and Highwater sends none".to_owned()));
            }
            let status = match packet.checked_eat_lenenc_int().ok_or_else(short)? {
                0 => {
                    answer.affected += packet.checked_eat_lenenc_int().ok_or_else(short)?;
                    let status = packet.checked_eat_lenenc_int().and_then(|_| packet.checked_eat_u16_le());
                    answer.warnings = packet.checked_eat_u16_le().unwrap_or_default();
                    status.ok_or_else(short)?
                }
                count => self.rows(count, visit)?,
            };
            self.is_busy = status & MORE_RESULTS != 0;
        }
        Ok(answer)
    }

    /// Returns the status that ends them.
    fn rows(&mut self, count: u64, visit: &mut Visitor) -> Result<u16> {
        let fields = self.fields(count)?;
        visit(&fields, None)?;
        loop {
            match receive(&mut self.wire, &mut self.is_busy)? {
                &[0xfe, _, _, low, high] => return Ok(u16::from_le_bytes([low, high])),
                row => visit(&fields, Some(row))?,
            }
        }
    }
}

/// An error from the server ends the statement, and leaves the connection fit for the next.
#[inline]
fn receive<'a>(wire: &'a mut Wire, is_busy: &mut bool) -> Result<&'a [u8]> {
    let payload = wire.receive_any()?;
    let Some(complaint) = Complaint::of(payload) else { return Ok(payload) };
    *is_busy = false;
    Err(complaint.into())
}

impl Drop for Client {
    fn drop(&mut self) {
        lock(&OWN).retain(|(server, id)| (server, *id) != (&self.server.name, self.id));
        // A server counts a connection that just closes as aborted, and logs it.
        if !self.is_busy {
            drop(self.wire.command(QUIT, &[]));
        }
    }
}
