//! Reading from PostgreSQL.

use highwater_core::data::{Batch, Column, OwnedValue, Sink};
use highwater_core::filter::Key;
use highwater_core::name::{Suggestion, TableName};
use highwater_core::source::{
    Clock, Listed, Origin, Others, Part, Partition, Reader, Selection, Source, SourceTable, Versioned,
};
use highwater_core::variable::Variables;
use highwater_core::watermark::Transaction;
use highwater_core::{Error, Result, Session};
use highwater_sql::Renderer;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::address::PROCESS_MARK;
use crate::catalog::{self, Relation};
use crate::client::{Answer, Lease, SETTINGS};
use crate::decode::Decoder;
use crate::dialect::{PostgresDialect, string};
use crate::version::Version;
use crate::{Postgres, fault};

/// Small parts, taken in order, keep the rows nearly in the table's order.
const PAGES_PER_PART: u64 = 1024;
const MOST_PARTS: u64 = 4096;
/// The first version that reads a range of pages without scanning the rest.
const PAGE_RANGES_SINCE: u32 = 140_000;

/// Rows that a subscription applies were written in transactions on another server.
const CLOCK: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, current_setting('TimeZone'), \
    extract(timezone FROM now())::int, current_setting('server_version_num'), pg_is_in_recovery(), \
    (extract(epoch FROM pg_last_xact_replay_timestamp()) * 1000000)::bigint, \
    EXISTS (SELECT FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database())";

struct PostgresReader<'a> {
    lease: Lease<'a>,
    clock: Clock,
    settings: String,
    is_replica: bool,
    reads_page_ranges: bool,
    /// The described table's size, if it can be read by page ranges.
    divisible: Option<(TableName, u64)>,
    has_snapshot: bool,
}

impl Source for Postgres {
    fn open(&self, session: &Session) -> Result<Box<dyn Reader + '_>> {
        let mut lease = self.lease(&session.stop)?;
        let settings =
            session.timezone.as_ref().map_or(SETTINGS.to_owned(), |zone| format!("{SETTINGS}; {}", set_zone(zone)));
        lease.in_transaction = true;
        let answer = lease.ask(&format!("{BEFORE_SNAPSHOT}; {settings}; {CLOCK}"))?;
        let time =
            |column| answer.text(column)?.parse().ok().and_then(|micros| Timestamp::from_microsecond(micros).ok());
        let now = time(0).ok_or_else(|| fault::malformed("its clock cannot be read"))?;
        let zone = session.timezone.clone().unwrap_or_else(|| own_zone(&answer));
        let is_replica = answer.is_true(4);
        let blind_after =
            if is_replica { time(5).or(Some(Timestamp::UNIX_EPOCH)) } else { answer.is_true(6).then_some(now) };
        Ok(Box::new(PostgresReader {
            clock: Clock { now: now.to_zoned_datetime(zone), blind_after },
            reads_page_ranges: answer
                .text(3)
                .and_then(|version| version.parse().ok())
                .is_some_and(|version: u32| version >= PAGE_RANGES_SINCE),
            lease,
            settings,
            is_replica,
            divisible: None,
            has_snapshot: false,
        }))
    }
}

const BEFORE_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY";

fn own_zone(clock: &Answer) -> TimeZone {
    let by_offset = || Offset::from_seconds(clock.text(2)?.parse().ok()?).ok().map(TimeZone::fixed);
    let by_name = |name| TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok();
    clock.text(1).and_then(by_name).or_else(by_offset).unwrap_or(TimeZone::UTC)
}

pub fn set_zone(zone: &TimeZone) -> String {
    match zone.iana_name() {
        Some(name) => format!("SET LOCAL TIME ZONE {}", string(name)),
        None => format!("SET LOCAL TIME ZONE {}", f64::from(zone.to_offset(Timestamp::now()).seconds()) / 3600.0),
    }
}

/// Sends a query's rows as batches.
pub fn stream(lease: &Lease, select: &str, columns: &[Column], sink: &mut Sink) -> Result<()> {
    let mut decoder = Decoder::new(columns);
    lease.copy_out(select, columns.len(), &mut |chunk, _| decoder.rows(&chunk, sink))?;
    decoder.finish(sink)
}

impl PostgresReader<'_> {
    fn renderer(&self) -> Renderer<'_> {
        Renderer { dialect: &PostgresDialect, zone: self.clock.now.time_zone() }
    }

    fn describe_table(&mut self, written: &str) -> Result<SourceTable> {
        let Some((name, relation)) = self.find(written)? else {
            let label =
                |listed: Listed| if listed.in_default_schema { listed.name.name } else { listed.name.to_string() };
            let suggestion = Suggestion::among(written, self.tables()?.into_iter().map(label));
            return Err(Error::NoSuchTable { place: "the source".to_owned(), name: written.to_owned(), suggestion });
        };
        // A row's address is a column, which a grant of some columns does not include.
        self.divisible = (relation.is_plain && relation.reads_whole && self.reads_page_ranges)
            .then(|| (name.clone(), relation.pages));
        let estimate = relation.rows_per_page.or((relation.pages == 0).then_some(0.0)).filter(|_| relation.is_plain);
        Ok(SourceTable {
            place: self.lease.place()?,
            name: Some(name),
            columns: catalog::columns(&self.lease, relation.attributes())?,
            indexes: relation.indexes(),
            estimated_rows: estimate.map(|per_page| (per_page * relation.pages as f64) as u64),
            out_of_order: relation.names_where(|attribute| attribute.sequence_cache.is_some_and(|cache| cache > 1)),
        })
    }

    /// A dot may part a schema from a table, or be part of the table's name.
    fn find(&self, written: &str) -> Result<Option<(TableName, Relation)>> {
        for guess in [TableName::parse(written), TableName::bare(written)] {
            let answers = self.lease.script(&format!(
                "{};\n{}",
                catalog::resolve_query(&guess),
                catalog::relation_query(&guess)
            ))?;
            let [resolved, exact] = &answers[..] else { continue };
            let Some((schema, name)) = resolved.text(0).zip(resolved.text(1)) else { continue };
            let name = TableName { schema: Some(schema.to_owned()), name: name.to_owned() };
            let relation = match catalog::parsed::<Option<Relation>>(exact)? {
                None => catalog::parsed(&self.lease.ask(&catalog::relation_query(&name))?)?,
                exact => exact,
            };
            return Ok(relation.map(|relation| (name, relation)));
        }
        Ok(None)
    }

    /// Before the cursor's type is known, a variable is an untyped NULL. Where the query needs more, likely types are tried.
    fn describe_query(&mut self, sql: &str, variables: &Variables) -> Result<SourceTable> {
        let columns = self.renderer().try_query(sql, variables, |query| {
            let columns = catalog::result_columns(&self.lease, query);
            if columns.is_err() {
                self.lease.script(&format!("ROLLBACK; {BEFORE_SNAPSHOT}; {}", self.settings))?;
            }
            columns
        })?;
        Ok(SourceTable { place: self.lease.place()?, columns, ..SourceTable::default() })
    }

    /// Runs `then` in the snapshot, taking it first if there is none yet.
    fn in_snapshot(&mut self, then: &str) -> Result<Answer> {
        let begin = format!("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {}", self.settings);
        let begin = if std::mem::replace(&mut self.has_snapshot, true) { "" } else { &begin };
        if begin.is_empty() && then.is_empty() {
            Ok(Answer::default())
        } else {
            self.lease.ask(&format!("{begin}; {then}"))
        }
    }
}

impl Reader for PostgresReader<'_> {
    fn clock(&self) -> &Clock {
        &self.clock
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        let listed = |row: Vec<Option<String>>| {
            let [schema, name, visible] = <[_; 3]>::try_from(row).ok()?;
            Some(Listed { name: TableName { schema, name: name? }, in_default_schema: visible? == "t" })
        };
        Ok(self.lease.ask(include_str!("queries/tables.sql"))?.rows.into_iter().filter_map(listed).collect())
    }

    fn describe(&mut self, origin: &Origin, variables: &Variables) -> Result<SourceTable> {
        match origin {
            Origin::Table(name) => self.describe_table(name),
            Origin::Query(sql) => self.describe_query(sql, variables),
        }
    }

    fn version(&mut self, table: &TableName, earlier: Option<&str>) -> Result<Option<Versioned>> {
        Ok(Version::of(&self.lease, table)?.and_then(|version| version.since(earlier)))
    }

    fn mechanisms(&self) -> Option<&'static str> {
        Some(include_str!("queries/mechanisms.sql"))
    }

    fn highest(&mut self, selection: &Selection) -> Result<Option<Vec<OwnedValue>>> {
        Ok(self.lease.values(&self.renderer().highest(selection), &selection.columns)?.pop())
    }

    fn open_transactions(&mut self, _by_clock: bool) -> Result<Vec<Transaction>> {
        if self.is_replica {
            return Ok(Vec::new());
        }
        let query = catalog::bind(include_str!("queries/open_transactions.sql"), &[("mark", Some(&PROCESS_MARK))]);
        let transaction = |row: Vec<Option<String>>| {
            let [Some(id), Some(description)] = <[_; 2]>::try_from(row).ok()? else { return None };
            Some(Transaction { prepared: id.starts_with("prepared"), id, description })
        };
        Ok(self.lease.script(&query)?.into_iter().flat_map(|answer| answer.rows).filter_map(transaction).collect())
    }

    fn split(&mut self, selection: &Selection, readers: usize) -> Result<Vec<Part>> {
        let scans = selection.filter.scans() && readers > 1;
        let divisible = self.divisible.as_ref().filter(|(table, _)| selection.table.as_ref() == Some(table) && scans);
        let Some(pages) = divisible.map(|(_, pages)| *pages).filter(|pages| *pages >= 2 * PAGES_PER_PART) else {
            self.in_snapshot("")?;
            return Ok(vec![selection.whole()]);
        };
        let snapshot = self.share(selection, Others::Threads(readers - 1))?;
        let step = PAGES_PER_PART.max(pages.div_ceil(MOST_PARTS));
        // The table may have grown since it was measured, so the last part has no end.
        let end = |start: u64| if start + step < pages { start + step } else { u32::MAX.into() };
        let part = |start| Part { slice: Some((start, end(start))), snapshot: snapshot.clone(), ..selection.whole() };
        Ok((0..pages).step_by(step as usize).map(part).collect())
    }

    fn edges(&mut self, partition: &Partition) -> Result<Vec<Key>> {
        self.renderer().edges(partition, &mut |select, columns| self.lease.values(select, columns))
    }

    fn share(&mut self, _selection: &Selection, others: Others) -> Result<Option<String>> {
        let export = if others == Others::Threads(0) { "SELECT NULL" } else { "SELECT pg_export_snapshot()" };
        Ok(self.in_snapshot(export)?.text(0).map(str::to_owned))
    }

    fn read(&mut self, part: &Part, sink: &mut Sink) -> Result<()> {
        let import = part.snapshot.as_ref().filter(|_| !self.has_snapshot);
        self.in_snapshot(&import.map_or_default(|id| format!("SET TRANSACTION SNAPSHOT {}", string(id))))?;
        let slice = part.slice.map(|(start, end)| format!("ctid >= '({start},0)' AND ctid < '({end},0)'"));
        for select in self.renderer().selects(&part.selection, slice) {
            if part.selection.undecoded {
                self.lease.copy_out(&select, part.selection.columns.len(), &mut |bytes, rows| {
                    sink(Batch::Wire { bytes, rows })
                })?;
            } else {
                stream(&self.lease, &select, &part.selection.columns, sink)?;
            }
        }
        Ok(())
    }

    fn explain(&self, selection: &Selection) -> Result<String> {
        Ok(self.renderer().selects(selection, None).concat())
    }
}
