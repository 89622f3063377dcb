//! Reading from MySQL.

use highwater_core::data::{Column, OwnedValue, Sink, Type, Value, calendar};
use highwater_core::filter::Key;
use highwater_core::name::{Suggestion, TableName};
use highwater_core::source::{Clock, Listed, Origin, Others, Part, Partition, Reader, Selection, Source, SourceTable};
use highwater_core::variable::Variables;
use highwater_core::watermark::Transaction;
use highwater_core::{Error, Result, Session, lock};
use highwater_sql::{Dialect, Renderer};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::decode::{Decoder, Zeroed};
use crate::dialect::{MysqlDialect, quote, set_offset};
use crate::lease::Lease;
use crate::{Mysql, call, catalog, fault, snapshot, transactions, types};

/// Small parts, taken in order, keep the rows nearly in the key's order.
const ROWS_PER_PART: u64 = 32_768;
const MOST_PARTS: u64 = 4096;

const CLOCK: &str = "SET time_zone = DEFAULT; SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), \
    TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()), IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)";

struct MysqlReader<'a> {
    lease: Lease<'a>,
    dialect: MysqlDialect,
    clock: Clock,
    /// The described table, if it can be read by ranges: its name, its key's first column, and its size.
    divisible: Option<(TableName, String, u64)>,
    has_snapshot: bool,
    /// The name under which twins of this reader wait.
    shared: Option<String>,
    zeroed: Zeroed,
}

impl Source for Mysql {
    fn open(&self, session: &Session) -> Result<Box<dyn Reader + '_>> {
        let mut lease = self.lease(&session.stop)?;
        let row = lease.ask(CLOCK)?;
        let now = row.number(0).and_then(|micros| Timestamp::from_microsecond(micros).ok());
        let offset = row.number(1).and_then(|seconds| Offset::from_seconds(seconds).ok());
        let (now, offset) = now.zip(offset).ok_or_else(|| fault::malformed("its clock cannot be read"))?;
        // The system's zone is known only by an abbreviation, which may mean another zone.
        let by_name = TimeZone::get(row.text(2)).ok().filter(|zone| zone.to_offset(now) == offset);
        let zone = session.timezone.clone().or(by_name).unwrap_or_else(|| TimeZone::fixed(offset));
        let seconds = i64::from(zone.to_offset(now).seconds());
        lease.run(&set_offset(seconds))?;
        let blind_after = transactions::blind_after(&mut lease, now)?;
        let (server, offset) = (lease.server.clone(), seconds * calendar::SECOND);
        Ok(Box::new(MysqlReader {
            lease,
            dialect: MysqlDialect { server, offset, is_source: true, ..MysqlDialect::default() },
            clock: Clock { now: now.to_zoned_datetime(zone), blind_after },
            divisible: None,
            has_snapshot: false,
            shared: None,
            zeroed: Zeroed::default(),
        }))
    }
}

impl MysqlReader<'_> {
    fn renderer(&self) -> Renderer<'_> {
        Renderer { dialect: &self.dialect, zone: self.clock.now.time_zone() }
    }

    /// A dot may part a database from a table, or be part of the table's name.
    fn describe_table(&mut self, written: &str) -> Result<SourceTable> {
        let database = &self.lease.home.address.database;
        let mut found =
            catalog::find(&mut self.lease, &TableName { schema: Some(database.clone()), name: written.into() })?;
        if found.is_none() && written.contains('.') {
            found = catalog::find(&mut self.lease, &TableName::parse(written))?;
        }
        let Some(entry) = found else {
            let suggestion = Suggestion::among(written, self.tables()?.into_iter().map(|listed| listed.name.name));
            return Err(Error::NoSuchTable { place: "the source".to_owned(), name: written.to_owned(), suggestion });
        };
        let table = catalog::table(&mut self.lease, &entry.name)?;
        let primary = table.indexes.iter().find(|index| index.primary && entry.engine == "InnoDB");
        let first = primary.and_then(|index| Column::find(&table.columns, &index.columns.first()?.name));
        self.divisible = (first.filter(|column| types::kind(column).ends_with("int")).zip(entry.estimated_rows))
            .map(|(column, rows)| (entry.name.clone(), quote(&column.name), rows));
        Ok(SourceTable {
            place: self.lease.server.place(entry.name.schema.as_deref().unwrap_or(database)),
            name: Some(entry.name),
            columns: table.columns,
            indexes: table.indexes,
            // The statistics say nought of a table that they have not caught up with.
            estimated_rows: entry.estimated_rows.filter(|rows| *rows > 0),
            ..SourceTable::default()
        })
    }

    /// Conditions that divide the selection by its key. None, if it is best read whole.
    fn ranges(&mut self, selection: &Selection) -> Result<Vec<String>> {
        let fits = |(table, _, rows): &(TableName, String, u64)| {
            selection.filter.scans() && selection.table.as_ref() == Some(table) && *rows >= 2 * ROWS_PER_PART
        };
        let Some((table, key, rows)) = self.divisible.clone().filter(fits) else { return Ok(Vec::new()) };
        let ends = self.lease.ask(&format!("SELECT MIN({key}), MAX({key}) FROM {}", self.dialect.table(&table)))?;
        let Some((low, high)) = ends.number::<i128>(0).zip(ends.number::<i128>(1)) else { return Ok(Vec::new()) };
        let count = i128::from((rows / ROWS_PER_PART).min(MOST_PARTS));
        let edge = |part: i128| low + (high - low) * part / count;
        // The table may have grown since it was measured, so the first and the last part have no end.
        let range = |part| match part {
            0 => format!("{key} < {}", edge(1)),
            _ if part == count - 1 => format!("{key} >= {}", edge(part)),
            _ => format!("{key} >= {} AND {key} < {}", edge(part), edge(part + 1)),
        };
        Ok((0..count).map(range).collect())
    }

    fn take_snapshot(&mut self, origin: &Origin) -> Result<()> {
        match (std::mem::replace(&mut self.has_snapshot, true), call::of(origin)) {
            (true, _) => Ok(()),
            // A procedure may fill temporary tables. Whatever else it writes is rolled back.
            (false, Some(_)) => self.lease.run(snapshot::BEGIN).map(drop),
            (false, None) => snapshot::begin(&mut self.lease),
        }
    }

    fn stream(&mut self, selection: &Selection, sink: &mut Sink) -> Result<()> {
        let decoder = Decoder { columns: &selection.columns, offset: self.dialect.offset, zeroed: Some(&self.zeroed) };
        if let Some(sql) = call::of(&selection.origin) {
            let sql = self.renderer().query(sql, &selection.variables);
            return call::read(&mut self.lease, &sql, selection, &decoder, self.clock.now.time_zone(), sink);
        }
        let selects = self.renderer().selects(selection, None);
        selects.iter().try_for_each(|select| decoder.stream(&mut self.lease, select, false, sink))
    }

    fn highest_of_call(&mut self, selection: &Selection) -> Result<Option<Vec<OwnedValue>>> {
        let mut top: Option<Vec<OwnedValue>> = None;
        self.stream(selection, &mut |batch| {
            batch.into_rows()?.raise(&mut top, &selection.columns);
            Ok(())
        })?;
        Ok(top)
    }
}

impl Reader for MysqlReader<'_> {
    fn clock(&self) -> &Clock {
        &self.clock
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        let database = &self.lease.home.address.database;
        let tables = catalog::names(&mut self.lease, database)?.into_iter().filter(|(_, is_table)| *is_table);
        let name = |name| TableName { schema: Some(database.clone()), name };
        Ok(tables.map(|(table, _)| Listed { name: name(table), in_default_schema: true }).collect())
    }

    fn describe(&mut self, origin: &Origin, variables: &Variables) -> Result<SourceTable> {
        let sql = match origin {
            Origin::Table(name) => return self.describe_table(name),
            Origin::Query(sql) => self.renderer().query(sql, variables),
        };
        let columns = match call::of(origin) {
            Some(_) => call::columns(&mut self.lease, &sql)?,
            None => self.lease.describe(&sql)?.iter().map(types::of_field).collect(),
        };
        let place = self.lease.server.place(&self.lease.home.address.database);
        Ok(SourceTable { place, columns, ..SourceTable::default() })
    }

    fn mechanisms(&self) -> Option<&'static str> {
        Some(include_str!("mechanisms.sql"))
    }

    fn highest(&mut self, selection: &Selection) -> Result<Option<Vec<OwnedValue>>> {
        self.lease.run(if call::of(&selection.origin).is_some() { "BEGIN" } else { "START TRANSACTION READ ONLY" })?;
        let top = if call::of(&selection.origin).is_some() {
            self.highest_of_call(selection)?
        } else {
            let query = self.renderer().highest(selection);
            let decoder =
                Decoder { columns: &selection.columns, offset: self.dialect.offset, zeroed: Some(&self.zeroed) };
            decoder.values(&mut self.lease, &query)?.pop()
        };
        self.lease.run("ROLLBACK")?;
        // A zero date is no value to resume from.
        let zero = Value::Date(types::ZERO_DAY as i32);
        let is_zero = |value: &OwnedValue| value.as_bound(Type::Date, &TimeZone::UTC).is_some_and(|day| day == zero);
        Ok(top.filter(|row| !row.first().is_some_and(is_zero)))
    }

    fn open_transactions(&mut self, _by_clock: bool) -> Result<Vec<Transaction>> {
        if self.clock.blind_after.is_some() { Ok(Vec::new()) } else { transactions::open(&mut self.lease) }
    }

    fn split(&mut self, selection: &Selection, readers: usize) -> Result<Vec<Part>> {
        let ranges = if readers > 1 && !self.has_snapshot { self.ranges(selection)? } else { Vec::new() };
        let twins = readers.min(ranges.len()).saturating_sub(1);
        if self.share(selection, Others::Threads(twins))?.is_none() {
            return Ok(vec![selection.whole()]);
        }
        let part = |range| {
            let mut part = Part { snapshot: self.shared.clone(), ..selection.whole() };
            part.selection.filter.sql.push(range);
            part
        };
        Ok(ranges.into_iter().map(part).collect())
    }

    fn edges(&mut self, partition: &Partition) -> Result<Vec<Key>> {
        if call::of(&partition.keys.origin).is_some() {
            return Ok(Vec::new());
        }
        let renderer = Renderer { dialect: &self.dialect, zone: self.clock.now.time_zone() };
        let (offset, zeroed) = (self.dialect.offset, Some(&self.zeroed));
        self.lease.run("START TRANSACTION READ ONLY")?;
        let mut query =
            |select: &str, columns: &[_]| Decoder { columns, offset, zeroed }.values(&mut self.lease, select);
        let edges = renderer.edges(partition, &mut query)?;
        self.lease.run("ROLLBACK").map(|_| edges)
    }

    fn share(&mut self, selection: &Selection, others: Others) -> Result<Option<String>> {
        if let (Others::Threads(twins @ 1..), Some(table), false) = (others, &selection.table, self.has_snapshot) {
            let (table, settings) = (self.dialect.table(table), set_offset(self.dialect.offset / calendar::SECOND));
            self.shared = snapshot::share(&mut self.lease, &table, twins, &settings, &self.zeroed)?;
            if self.shared.is_some() {
                self.has_snapshot = true;
                return Ok(self.shared.clone());
            }
        }
        self.take_snapshot(&selection.origin).map(|()| None)
    }

    fn read(&mut self, part: &Part, sink: &mut Sink) -> Result<()> {
        if let Some(snapshot) = part.snapshot.as_ref().filter(|_| !self.has_snapshot) {
            let home = self.lease.home;
            let twin = lock(&home.twins).extract_if(.., |twin| twin.snapshot == *snapshot).next();
            let twin =
                twin.ok_or_else(|| fault::unfit("a snapshot cannot be shared with another process".to_owned()))?;
            let twin_lease = home.lend(twin.client, &self.lease.wire.stop);
            // Left idle, its own connection would count against `max_connections`.
            drop(std::mem::replace(&mut self.lease, twin_lease).keep());
            (self.zeroed, self.has_snapshot) = (twin.zeroed, true);
        }
        self.take_snapshot(&part.selection.origin)?;
        self.stream(&part.selection, sink)
    }

    fn explain(&self, selection: &Selection) -> Result<String> {
        Ok(match call::of(&selection.origin) {
            Some(sql) => self.renderer().query(sql, &selection.variables),
            None => self.renderer().selects(selection, None).concat(),
        })
    }

    fn warnings(&self) -> Vec<String> {
        lock(&self.zeroed).iter().map(|name| format!("zero dates in `{name}` were read as NULL")).collect()
    }
}

impl Drop for MysqlReader<'_> {
    /// Closes the twins that nobody took.
    fn drop(&mut self) {
        lock(&self.lease.home.twins).retain(|twin| Some(&twin.snapshot) != self.shared.as_ref());
    }
}
