//! One open connection, and what is known about the database behind it.

use std::borrow::Cow;

use highwater_core::data::{Column, Type, Value};
use highwater_core::source::Place;
use highwater_core::{Result, Session, Stop};
use highwater_sql::Dialect;
use odbc_api::handles::StatementImpl;
use odbc_api::{Connection, ConnectionOptions, Preallocated};

use crate::address::Address;
use crate::dialect::OdbcDialect;
use crate::product::Product;
use crate::{fault, respell};

const LOGIN_SECONDS: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Source,
    Target,
}

pub struct Link {
    /// Only taken out when the link is dropped.
    connection: Option<Connection<'static>>,
    pub dialect: OdbcDialect,
    pub product: &'static Product,
    pub stop: Stop,
    /// The driver has no calls for UTF-16, so the driver manager hands it each character's low byte.
    is_narrow: bool,
    /// The driver leaves UTF-8 as it is. That is quicker than UTF-16, in which MariaDB's miscounts letters such as `Ø`.
    pub passes_utf8: bool,
}

/// What a database says about itself.
pub struct About {
    pub schema: Option<String>,
    pub place: Place,
    /// As text, with its offset from UTC.
    pub time: Option<String>,
    pub zone: Option<String>,
}

impl Link {
    /// Each statement commits by itself until [`Link::begin`].
    pub fn open(address: &Address, role: Role, session: &Session) -> Result<Self> {
        let setup = &address.expected.setup;
        let defaults = [setup.attributes, if role == Role::Source { setup.source_attributes } else { &[] }].concat();
        let seconds = seconds_left(&session.stop).map_or(LOGIN_SECONDS, |left| left.min(LOGIN_SECONDS as usize) as u32);
        let options = ConnectionOptions { login_timeout_sec: Some(seconds), ..ConnectionOptions::default() };
        let connect = || {
            let connection =
                odbc_api::environment()?.connect_with_connection_string(&address.with(&defaults), options)?;
            Ok((connection.database_management_system_name()?, connection.identifier_quote_char()?, connection))
        };
        let (name, quote, connection) = connect().map_err(|error| fault::of_connecting(&error, address.place()))?;
        let product = Product::named(&name);
        let mut link = Self {
            connection: Some(connection),
            dialect: OdbcDialect::new(product, quote),
            product,
            stop: session.stop.clone(),
            is_narrow: false,
            passes_utf8: false,
        };
        let low_byte_only =
            || link.values("SELECT 1 FROM (SELECT 'Ł' AS l) AS one WHERE l = 'A'", &[Column::new("", Type::Int32)]);
        link.is_narrow = product.setup.has_narrow_drivers && !low_byte_only()?.is_empty();
        let own = if role == Role::Source { product.setup.source } else { product.setup.target };
        product.setup.always.iter().chain(own).try_for_each(|sql| link.run(sql).map(drop))?;
        if product.setup.has_narrow_drivers {
            link.passes_utf8 = true;
            link.passes_utf8 = link.is_narrow || link.echoes("é日😀");
        }
        Ok(link)
    }

    fn echoes(&self, text: &str) -> bool {
        self.text(&format!("SELECT {}", self.literal(text))).is_ok_and(|echo| echo.as_deref() == Some(text))
    }

    pub fn about(&self, address: &Address) -> Result<About> {
        let rows = self.product.catalog.about.map(|query| self.texts(query)).transpose()?;
        let [schema, place, instance, time, zone] = rows.into_iter().flatten().next().unwrap_or_default();
        Ok(About { schema, place: Place { name: place.unwrap_or_else(|| address.place()), instance }, time, zone })
    }

    pub fn checked<T>(&self, outcome: Result<T, odbc_api::Error>) -> Result<T> {
        outcome.map_err(|error| self.stop.check().err().unwrap_or_else(|| fault::of_statement(&error, self.product)))
    }

    pub fn connection(&self) -> Result<&Connection<'static>> {
        self.stop.check()?;
        self.connection.as_ref().ok_or_else(|| fault::refusal("the connection is closed"))
    }

    /// A statement that gives up when the run's time is over, if its driver can.
    pub fn statement(&self) -> Result<Preallocated<StatementImpl<'_>>> {
        let mut statement = self.checked(self.connection()?.preallocate())?;
        if let Some(seconds) = seconds_left(&self.stop) {
            let _ = statement.set_query_timeout_sec(seconds);
        }
        Ok(statement)
    }

    /// Text as it has to be handed to the driver manager.
    pub fn outgoing<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.is_narrow && !text.is_ascii() { text.bytes().map(char::from).collect() } else { text.into() }
    }

    /// A name as the driver manager handed it over.
    pub fn incoming(&self, units: &[u16]) -> String {
        match self.is_narrow {
            true => String::from_utf8_lossy_owned(units.iter().map(|unit| *unit as u8).collect()),
            false => String::from_utf16_lossy(units),
        }
    }

    /// A statement as the driver gets it.
    pub fn spelled(&self, sql: &str) -> String {
        self.outgoing(&respell::respell(sql, &self.dialect)).into_owned()
    }

    /// Returns how many rows it changed.
    pub fn run(&self, sql: &str) -> Result<u64> {
        self.checked(self.attempt(sql)?)
    }

    /// For a caller that has to tell the database's errors apart.
    pub fn attempt(&self, sql: &str) -> Result<Result<u64, odbc_api::Error>> {
        let mut statement = self.statement()?;
        let has_rows = statement.execute(&self.spelled(sql), ()).map(|cursor| cursor.is_some());
        let count = has_rows.and_then(|has_rows| if has_rows { Ok(None) } else { statement.row_count() });
        Ok(count.map(|rows| rows.unwrap_or(0) as u64))
    }

    pub fn texts<const COLUMNS: usize>(&self, select: &str) -> Result<Vec<[Option<String>; COLUMNS]>> {
        let rows = self.values(select, &vec![Column::new("text", Type::TEXT); COLUMNS])?;
        let text = |value: &Value| (!value.is_null()).then(|| value.to_string());
        Ok(rows.iter().map(|row| std::array::from_fn(|place| text(&row[place]))).collect())
    }

    pub fn text(&self, select: &str) -> Result<Option<String>> {
        Ok(self.texts(select)?.pop().and_then(|[text]| text))
    }

    pub fn literal(&self, text: &str) -> String {
        self.dialect.literal(&Value::text(text))
    }

    /// From here on, statements wait for [`Link::commit`].
    pub fn begin(&self) -> Result<()> {
        self.checked(self.connection()?.set_autocommit(false))
    }

    pub fn commit(&self) -> Result<()> {
        self.checked(self.connection()?.commit())
    }

    pub fn rollback(&self) -> Result<()> {
        self.checked(self.connection()?.rollback())
    }
}

/// Rounded up, since zero would mean no limit.
fn seconds_left(stop: &Stop) -> Option<usize> {
    stop.time_left().map(|left| left.as_secs() as usize + 1)
}

impl Drop for Link {
    /// The library panics if it cannot disconnect, so a connection that no longer answers is left to the system.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take()
            && connection.rollback().is_err()
        {
            std::mem::forget(connection);
        }
    }
}
