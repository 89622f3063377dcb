//! Reading through ODBC.

use highwater_core::data::{Column, OwnedValue, Sink, Type, Value, calendar};
use highwater_core::filter::Key;
use highwater_core::name::{Suggestion, TableName};
use highwater_core::source::{Clock, Listed, Origin, Part, Partition, Reader, Selection, Source, SourceTable};
use highwater_core::variable::Variables;
use highwater_core::watermark::Transaction;
use highwater_core::{Error, Result, Session};
use highwater_sql::{Dialect, Renderer, list};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::Odbc;
use crate::link::{About, Link, Role};
use crate::product::fill;
use crate::read::is_bounded;

/// How far clocks move for summer time.
const CLOCK_CHANGE: SignedDuration = SignedDuration::from_hours(1);
/// The characters that a measured text always gets.
const LEAST_ROOM: u32 = 64;

struct OdbcReader {
    link: Link,
    about: About,
    clock: Clock,
    has_snapshot: bool,
}

impl Source for Odbc {
    fn open(&self, session: &Session) -> Result<Box<dyn Reader + '_>> {
        let link = Link::open(&self.address, Role::Source, session)?;
        let about = link.about(&self.address)?;
        let zone = session.timezone.as_ref().and_then(TimeZone::iana_name);
        if let Some((form, zone)) = link.product.setup.set_zone.zip(zone) {
            link.run(&fill(form, &[("x", &link.literal(zone))]))?;
        }
        link.begin()?;
        Ok(Box::new(OdbcReader { clock: clock(&about, session), link, about, has_snapshot: false }))
    }
}

/// A database that tells only its offset may have had another at the last run, so that much more is read again.
fn clock(about: &About, session: &Session) -> Clock {
    let told = about.time.as_deref().and_then(calendar::parse_timestamp).and_then(|time| {
        let offset = Offset::from_seconds((time.offset? / calendar::SECOND) as i32).ok()?;
        Some((Timestamp::from_microsecond(time.micros - time.offset?).ok()?, offset))
    });
    let named = session.timezone.clone().or_else(|| TimeZone::get(about.zone.as_deref()?).ok());
    let now = told.map_or_else(Timestamp::now, |(now, _)| now);
    let (zone, doubt) = match (named, told) {
        (None, Some((_, offset))) => (TimeZone::fixed(offset), CLOCK_CHANGE),
        (named, _) => (named.unwrap_or(TimeZone::UTC), SignedDuration::ZERO),
    };
    Clock { now: now.to_zoned_datetime(zone), blind_after: Some(now.checked_sub(doubt).unwrap_or(now)) }
}

impl OdbcReader {
    fn renderer(&self) -> Renderer<'_> {
        Renderer { dialect: &self.link.dialect, zone: self.clock.now.time_zone() }
    }

    /// The selection's columns, with a bound on each text that has none, so that the rows can be fetched in blocks.
    /// Measuring costs a scan, which only a read of much of a table makes up for.
    fn measured(&self, selection: &Selection) -> Result<Vec<Column>> {
        let (dialect, mut columns) = (&self.link.dialect, selection.columns.clone());
        let is_text = |column: &Column| column.ty == Type::TEXT && !column.is_opaque();
        let reads_much =
            selection.table.is_some() && (selection.filter.scans() || selection.filter.stretches.is_some());
        let may_bind =
            columns.iter().any(is_text) && columns.iter().all(|column| is_text(column) || is_bounded(column.ty));
        let Some(length) = self.link.product.sql.length.filter(|_| reads_much && may_bind) else { return Ok(columns) };

        let texts = Selection {
            columns: columns.iter().filter(|column| is_text(column)).cloned().collect(),
            ..selection.clone()
        };
        let longest = |column: &Column| format!("MAX({})", fill(length, &[("x", &dialect.quote(&column.name))]));
        let rows = self.renderer().selects(&texts, None).concat();
        let select = format!("SELECT {} FROM ({rows}) AS q", list(texts.columns.iter().map(longest)));
        let lengths =
            self.link.values(&select, &vec![Column::new("length", Type::Int64); texts.columns.len()])?.concat();
        for (column, length) in columns.iter_mut().filter(|column| is_text(column)).zip(lengths) {
            // With no snapshot, a value may yet grow. One that outgrows this starts the run over.
            let room = if let Value::Int(length) = length { u32::try_from(length * 2).ok() } else { Some(0) };
            column.ty = Type::Text(room.map(|room| room.max(LEAST_ROOM)));
        }
        Ok(columns)
    }

    /// A dot may part a schema from a table, or be part of the table's name.
    fn resolve(&mut self, written: &str) -> Result<TableName> {
        let whole = TableName { schema: self.about.schema.clone(), name: written.to_owned() };
        let parted = Some(TableName::parse(written)).filter(|parted| parted.schema.is_some());
        for guess in parted.into_iter().chain([whole]) {
            if let Some(found) = self.link.find(&guess)? {
                return Ok(found);
            }
        }
        let label = |listed: Listed| if listed.in_default_schema { listed.name.name } else { listed.name.to_string() };
        let suggestion = Suggestion::among(written, self.tables()?.into_iter().map(label));
        Err(Error::NoSuchTable { place: "the source".to_owned(), name: written.to_owned(), suggestion })
    }
}

impl Reader for OdbcReader {
    fn clock(&self) -> &Clock {
        &self.clock
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        let default = &self.about.schema;
        let listed = |name: TableName| Listed { in_default_schema: default.is_none() || name.schema == *default, name };
        Ok(self.link.tables(default.as_deref())?.into_iter().map(listed).collect())
    }

    fn describe(&mut self, origin: &Origin, variables: &Variables) -> Result<SourceTable> {
        let blank = SourceTable { place: self.about.place.clone(), ..SourceTable::default() };
        Ok(match origin {
            Origin::Table(written) => {
                let name = self.resolve(written)?;
                let table = self.link.describe(&name)?;
                SourceTable { name: Some(name), columns: table.columns, indexes: table.indexes, ..blank }
            }
            Origin::Query(sql) => {
                // An error may have ended the transaction.
                let describe =
                    |query: &str| self.link.describe_query(query).inspect_err(|_| drop(self.link.rollback()));
                SourceTable { columns: self.renderer().try_query(sql, variables, describe)?, ..blank }
            }
        })
    }

    fn highest(&mut self, selection: &Selection) -> Result<Option<Vec<OwnedValue>>> {
        Ok(self.link.values(&self.renderer().highest(selection), &selection.columns)?.pop())
    }

    /// ODBC cannot show them, which the clock says.
    fn open_transactions(&mut self, _by_clock: bool) -> Result<Vec<Transaction>> {
        Ok(Vec::new())
    }

    /// No second connection could share the snapshot, so there is one part.
    fn split(&mut self, selection: &Selection, _readers: usize) -> Result<Vec<Part>> {
        if !std::mem::replace(&mut self.has_snapshot, true) {
            self.link.rollback()?;
            self.link.product.setup.snapshot.iter().try_for_each(|sql| self.link.run(sql).map(drop))?;
        }
        Ok(vec![selection.whole()])
    }

    fn edges(&mut self, partition: &Partition) -> Result<Vec<Key>> {
        self.renderer().edges(partition, &mut |select, columns| self.link.values(select, columns))
    }

    fn read(&mut self, part: &Part, sink: &mut Sink) -> Result<()> {
        let selects = self.renderer().selects(&part.selection, None);
        let columns = self.measured(&part.selection)?;
        selects.iter().try_for_each(|select| self.link.stream(select, &columns, sink))
    }

    fn explain(&self, selection: &Selection) -> Result<String> {
        Ok(crate::respell::respell(&self.renderer().selects(selection, None).concat(), &self.link.dialect))
    }
}
