//! A blocking connection that can be stopped, leased from the database's idle ones.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{SinkExt, TryStreamExt};
use highwater_core::data::{BATCH_BYTES, Column, OwnedValue};
use highwater_core::source::Place;
use highwater_core::{Error, Result, Stop};
use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::types::Type;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::bundle::unbundle;
use crate::handshake::Handshake;
use crate::{Postgres, decode, fault};

/// Makes the text of every type the same on both ends, and keeps the server from ending a load that waits.
pub const SETTINGS: &str = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; \
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL jit = off; \
    SET LOCAL idle_in_transaction_session_timeout = 0";

/// Starts the first row of a binary COPY: a signature, flags and the length of an extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_TRAILER: &[u8] = &[0xff, 0xff];

/// The server takes a kilobyte to send each value, and frees them after each row. Past this many, glibc hands that
/// memory back to the kernel every time, and a read takes six times as long.
const MANY_COLUMNS: usize = 100;
/// Once glibc has seen a large block freed, it keeps up to twice that much: see `M_MMAP_THRESHOLD` in mallopt(3).
const KEEP_FREED_MEMORY: &str = "SELECT octet_length(repeat(repeat(' ', 1024), 4096))";

pub struct Client {
    client: tokio_postgres::Client,
    /// Drives the connection, and only while somebody waits on it.
    runtime: Runtime,
    tls: Handshake,
    place: Place,
    _tally: Arc<()>,
}

pub struct Lease<'a> {
    pub home: &'a Postgres,
    client: Option<Client>,
    stop: Stop,
    /// A statement was left before its end, so the connection is of no further use.
    is_busy: Cell<bool>,
    /// The library has prepared statements of its own, which a pooler would leave to the next client.
    is_littered: Cell<bool>,
    keeps_freed_memory: Cell<bool>,
    pub in_transaction: bool,
}

/// One statement's rows as text, and how many rows it affected.
#[derive(Default)]
pub struct Answer {
    pub rows: Vec<Vec<Option<String>>>,
    pub count: u64,
}

impl Answer {
    pub fn text(&self, column: usize) -> Option<&str> {
        self.rows.first()?.get(column)?.as_deref()
    }

    pub fn is_true(&self, column: usize) -> bool {
        self.text(column) == Some("t")
    }
}

fn wait<T>(runtime: &Runtime, stop: &Stop, future: impl Future<Output = T>) -> Result<T> {
    runtime.block_on(async {
        let mut future = pin!(future);
        loop {
            stop.check()?;
            if let Ok(output) = timeout(Stop::POLL, &mut future).await {
                return Ok(output);
            }
        }
    })
}

impl Postgres {
    pub(crate) fn lease(&self, stop: &Stop) -> Result<Lease<'_>> {
        let idle = self.idle.lock().ok().and_then(|mut idle| idle.pop());
        let client = idle.map_or_else(|| self.connect(stop), Ok)?;
        Ok(Lease {
            home: self,
            client: Some(client),
            stop: stop.clone(),
            is_busy: Cell::new(false),
            is_littered: Cell::new(false),
            keeps_freed_memory: Cell::new(false),
            in_transaction: false,
        })
    }

    fn connect(&self, stop: &Stop) -> Result<Client> {
        let url = &self.address.url;
        let refused = |cause, fix| Error::Connect { place: url.to_string(), cause, fix, passing: false };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| refused(error.to_string(), "Raise the limit on open files"))?;
        let tls = self
            .address
            .tls
            .config()
            .map(MakeRustlsConnect::new)
            .map_err(|cause| refused(cause, "Check `sslrootcert`, `sslcert` and `sslkey`"))?;
        let (tls, settings) = Handshake::new(&self.address.config, tls);
        let connected = wait(&runtime, stop, settings.connect(tls.clone()))?;
        let (client, connection) = connected.map_err(|error| fault::of_connecting(url, &error))?;
        runtime.spawn(connection);

        // A hosted server may hide its identifier. Its address has to do then.
        let identify = "SELECT current_database() || ' on PostgreSQL cluster ' || system_identifier, \
            CASE WHEN NOT pg_is_in_recovery() THEN extract(epoch FROM pg_postmaster_start_time()) END FROM pg_control_system()";
        let identity = wait(&runtime, stop, client.simple_query(identify))?
            .map(answers)
            .ok()
            .and_then(|mut answers| answers.pop());
        let config = &self.address.config;
        let by_address = || {
            format!("{} on {:?} {:?}", config.get_dbname().unwrap_or_default(), config.get_hosts(), config.get_ports())
        };
        let part = |column| identity.as_ref().and_then(|answer| answer.text(column)).map(str::to_owned);
        Ok(Client {
            client,
            runtime,
            tls,
            place: Place { name: part(0).unwrap_or_else(by_address), instance: part(1) },
            _tally: self.tally.clone(),
        })
    }
}

fn answers(messages: Vec<SimpleQueryMessage>) -> Vec<Answer> {
    let (mut answers, mut rows) = (Vec::new(), Vec::new());
    for message in messages {
        match message {
            SimpleQueryMessage::Row(row) => {
                rows.push((0..row.len()).map(|column| row.get(column).map(str::to_owned)).collect())
            }
            SimpleQueryMessage::CommandComplete(count) => {
                answers.push(Answer { rows: std::mem::take(&mut rows), count })
            }
            _ => {}
        }
    }
    answers
}

impl Lease<'_> {
    fn client(&self) -> Result<&Client> {
        self.client.as_ref().ok_or(Error::Abandoned)
    }

    fn run<T>(&self, future: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let was_busy = self.is_busy.replace(true);
        let outcome = wait(&self.client()?.runtime, &self.stop, future)?;
        self.is_busy.set(was_busy);
        outcome.map_err(|error| fault::of_statement(&error))
    }

    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    pub fn place(&self) -> Result<Place> {
        Ok(self.client()?.place.clone())
    }

    /// Runs statements in one round trip.
    pub fn script(&self, sql: &str) -> Result<Vec<Answer>> {
        self.run(self.client()?.client.simple_query(sql)).map(answers)
    }

    /// The last statement's answer.
    pub fn ask(&self, sql: &str) -> Result<Answer> {
        Ok(self.script(sql)?.pop().unwrap_or_default())
    }

    /// Sends all scripts before reading any answer. Returns the rows that each one affected.
    pub fn pipeline(&self, scripts: &[String]) -> Result<Vec<u64>> {
        let client = &self.client()?.client;
        let outcomes = self.run(async {
            Ok(futures_util::future::join_all(scripts.iter().map(|sql| client.simple_query(sql))).await)
        })?;
        let count = |messages| answers(messages).iter().map(|answer| answer.count).sum();
        outcomes.into_iter().map(|outcome| outcome.map(count).map_err(|error| fault::of_statement(&error))).collect()
    }

    pub fn values(&self, select: &str, columns: &[Column]) -> Result<Vec<Vec<OwnedValue>>> {
        decode::values(&self.run(self.client()?.client.query_typed(select, &[]))?, columns)
    }

    /// Each column's name, type and type modifier.
    pub fn result_columns(&self, select: &str) -> Result<Vec<(String, u32, i32)>> {
        let statement = self.run(self.client()?.client.prepare(select))?;
        let columns = statement.columns().iter();
        self.is_littered
            .update(|was| was || columns.clone().any(|column| Type::from_oid(column.type_().oid()).is_none()));
        Ok(columns.map(|column| (column.name().to_owned(), column.type_().oid(), column.type_modifier())).collect())
    }

    /// Sends chunks of whole rows in the binary format, each with its number of rows.
    pub fn copy_out(
        &self,
        select: &str,
        columns: usize,
        sink: &mut dyn FnMut(Bytes, usize) -> Result<()>,
    ) -> Result<()> {
        const CHUNK: usize = BATCH_BYTES / 4;
        if columns > MANY_COLUMNS && !self.keeps_freed_memory.replace(true) {
            self.script(KEEP_FREED_MEMORY)?;
        }
        let statement = format!("COPY ({select}) TO STDOUT (FORMAT binary)");
        let mut stream = pin!(self.run(self.client()?.client.copy_out(&statement))?);
        self.is_busy.set(true);
        let (mut skip, mut is_done) = (COPY_HEADER.len(), false);
        while !is_done {
            let (mut chunk, mut rows) = (BytesMut::with_capacity(CHUNK + CHUNK / 2), 0);
            // The server sends each row as a message of its own, and the trailer too.
            is_done = self.run(async {
                while chunk.len() < CHUNK {
                    let Some(bundle) = stream.try_next().await? else { return Ok(true) };
                    for message in unbundle(&bundle) {
                        let row = message.get(std::mem::take(&mut skip)..).unwrap_or_default();
                        if row != COPY_TRAILER {
                            chunk.extend_from_slice(row);
                            rows += 1;
                        }
                    }
                }
                Ok(false)
            })?;
            if rows > 0 {
                sink(chunk.freeze(), rows)?;
            }
        }
        self.is_busy.set(false);
        Ok(())
    }

    pub fn copy_in(
        &self,
        statement: &str,
        is_binary: bool,
        chunks: impl Iterator<Item = Result<Bytes>>,
    ) -> Result<u64> {
        let mut sink = pin!(self.run(self.client()?.client.copy_in::<_, Bytes>(statement))?);
        self.is_busy.set(true);
        let frame = |bytes| is_binary.then(|| Ok(Bytes::from_static(bytes)));
        for chunk in frame(COPY_HEADER).into_iter().chain(chunks).chain(frame(COPY_TRAILER)) {
            self.run(sink.send(chunk?))?;
        }
        let rows = self.run(sink.finish())?;
        self.is_busy.set(false);
        Ok(rows)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(2);
        let Some(whole) = self.client.take() else { return };
        let Client { client, runtime, tls, .. } = &whole;
        let is_clean = runtime.block_on(async {
            if self.is_busy.get() {
                // Closing the socket rolls back, but only once the server has finished its statement.
                let _ = timeout(PATIENCE, client.cancel_token().cancel_query(tls.clone())).await;
                return false;
            }
            if self.is_littered.get() {
                let _ = timeout(PATIENCE, client.batch_execute("ROLLBACK; DEALLOCATE ALL")).await;
                return false;
            }
            !self.in_transaction || matches!(timeout(PATIENCE, client.batch_execute("ROLLBACK")).await, Ok(Ok(())))
        });
        if let Ok(mut idle) = self.home.idle.lock() {
            if client.is_closed() {
                // What closed this connection has most likely closed the others.
                idle.clear();
            } else if is_clean {
                idle.push(whole);
            }
        }
    }
}

impl Drop for Postgres {
    /// Says goodbye, or the server would log each connection as lost.
    fn drop(&mut self) {
        for Client { client, runtime, .. } in self.idle.get_mut().map_or_default(std::mem::take) {
            drop(client);
            runtime.block_on(tokio::task::yield_now());
        }
    }
}
