//! Opens both ends, and gathers the facts that the planner needs.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use highwater_core::data::{Column, OwnedValue, Value, calendar};
use highwater_core::filter::{Filter, KeySet};
use highwater_core::job::{Mode, TableJob};
use highwater_core::name::TableName;
use highwater_core::plan::{Context, Described, Goal, Plan, Refusal, Standing, up_to_now};
use highwater_core::reading::Reading;
use highwater_core::source::{Clock, Origin, Reader, Source, SourceTable};
use highwater_core::target::{Access, Load, Shelf};
use highwater_core::variable::Variables;
use highwater_core::{Error, Result, Session, Stop};
use jiff::ZonedDateTime;

use crate::Engine;

pub struct Ends<'a> {
    pub reader: Box<dyn Reader + 'a>,
    pub load: Box<dyn Load + 'a>,
    pub source: &'a dyn Source,
    pub access: Access,
    pub clock: Clock,
    /// The source's. It also stops when `abandon` is set.
    pub session: Session,
    pub abandon: Arc<AtomicBool>,
    pub target_session: Session,
}

pub enum Intention {
    /// With the reason.
    Skip(String),
    Run {
        plan: Box<Plan>,
        estimated_rows: Option<u64>,
    },
}

impl Engine<'_> {
    pub(crate) fn open(&self, table: &TableJob, access: Access, stop: &Stop) -> Result<Ends<'_>> {
        let abandon = Arc::default();
        let session = self.session(&stop.or_on(&abandon));
        let source = self.source.for_commands().filter(|_| table.settings.command.is_some()).unwrap_or(self.source);
        let reader = std::thread::scope(|scope| {
            scope.spawn(|| self.target.warm_up(&session));
            source.open(&session).inspect_err(|_| abandon.store(true, std::sync::atomic::Ordering::Relaxed))
        })?;
        let mut clock = reader.clock().clone();
        if let Some(now) = self.stand_in_time(&clock.now)? {
            clock = Clock { blind_after: clock.blind_after.map(|_| now.timestamp()), now };
        }
        let cluster = self.cluster.clone().map(|cluster| (cluster, table.settings.part_rows()));
        let target_session = Session { timezone: Some(clock.now.time_zone().clone()), cluster, ..self.session(stop) };
        Ok(Ends {
            load: self.target.open(&table.target, access, &target_session)?,
            target_session,
            reader,
            source,
            access,
            clock,
            session,
            abandon,
        })
    }

    pub(crate) fn stand_in_time(&self, real: &ZonedDateTime) -> Result<Option<ZonedDateTime>> {
        let parse = |text: &String| {
            calendar::parse_moment(text, real.time_zone()).ok_or_else(|| Refusal::BadTime(text.clone()).into())
        };
        self.now.as_ref().map(parse).transpose()
    }

    pub(crate) fn intention(&self, table: &TableJob, ends: &mut Ends) -> Result<Intention> {
        let mut standing = standing(table, ends.load.as_mut(), &ends.clock.now)?;
        let starts_over = table.settings.mode() == Mode::Full || self.request.full_refresh;
        let may_replace = standing.is_empty || (starts_over && table.settings.tag.is_none());
        standing.can_replace =
            self.request.goal == Goal::Load && standing.state.made && may_replace && ends.load.can_replace()?;

        let equal_at = standing.stream.as_ref().and_then(|stream| stream.equal_at.as_ref());
        let touched = equal_at
            .map(|(_, target)| ends.load.version(Some(target)))
            .transpose()?
            .flatten()
            .and_then(|target| target.touched);

        let (target, storage) = (ends.load.facts(), ends.load.storage());
        let context =
            Context { job: table, request: &self.request, clock: &ends.clock, target, storage, standing: &standing };
        if let Some(reason) = context.still_fresh() {
            return Ok(Intention::Skip(reason));
        }
        let reads = table.settings.procedure.is_none();
        let reading = context.reading(self.job, ends.access == Access::Inspect && self.request.goal != Goal::Verify);
        let mut described =
            reads.then(|| describe(table, ends.reader.as_mut(), &context.early_variables(), &reading)).transpose()?;
        if table.settings.mode() == Mode::Mirror
            && self.request.goal == Goal::Load
            && let Some(Described { table: SourceTable { name: Some(name), .. }, versions, .. }) = &mut described
        {
            *versions =
                ends.reader.version(name, equal_at.map(|(source, _)| &**source))?.map(|source| (source, touched));
        }
        if described
            .as_ref()
            .is_some_and(|described| described.followed.is_some() && described.table.columns.is_empty())
        {
            return Ok(Intention::Skip("there is nothing to tell its columns by yet".to_owned()));
        }
        let plan = Box::new(context.plan(described.as_ref())?);
        Ok(Intention::Run { plan, estimated_rows: described.and_then(|described| described.table.estimated_rows) })
    }
}

pub fn standing(table: &TableJob, load: &mut dyn Load, now: &ZonedDateTime) -> Result<Standing> {
    let mut standing = Standing::recall(table, load.facts())?;
    if load.facts().table.is_none() {
        return Ok(standing);
    }
    if !table.settings.since_last_run() {
        standing.highest = match standing.witness(table, load.facts()) {
            Some((witness, safe)) => {
                let shows_safe = |found: &OwnedValue| {
                    found
                        .as_bound(safe.ty(), now.time_zone())
                        .and_then(|found| found.compare(safe))
                        .is_some_and(|order| order.is_ge())
                };
                highest(load, &standing.cursor, &witness, now)?.filter(shows_safe)
            }
            None => None,
        };
        if standing.highest.is_none() {
            standing.highest = highest(load, &standing.cursor, &standing.scope, now)?;
        }
    }
    standing.has_rows = standing.highest.is_some() || load.count(Shelf::Rows, &standing.scope, Some(1))? > 0;
    standing.is_empty =
        !standing.has_rows && (standing.scope.is_all() || load.count(Shelf::Rows, &Filter::default(), Some(1))? == 0);
    Ok(standing)
}

fn highest(load: &mut dyn Load, cursor: &[Column], filter: &Filter, now: &ZonedDateTime) -> Result<Option<OwnedValue>> {
    let each = cursor.iter().map(|column| load.highest(column, &filter.within(Some(up_to_now(column, now)))));
    Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().reduce(Value::higher))
}

fn describe(table: &TableJob, reader: &mut dyn Reader, variables: &Variables, reading: &Reading) -> Result<Described> {
    let settings = &table.settings;
    let (main, followed) = match (reader.follow(&table.origin, variables, reading), &table.origin) {
        // In `raw.orders` with no `from`, the schema may be the target's alone.
        (Err(missing @ Error::NoSuchTable { .. }), Origin::Table(name))
            if settings.from.is_none() && table.target.schema.is_some() =>
        {
            reader.follow(&Origin::Table(TableName::parse(name).name), variables, reading).map_err(|_| missing)
        }
        (described, _) => described,
    }?;
    let cursor_type =
        variables.cursor.first().and_then(|name| Column::find(&main.columns, name)).map(|column| column.ty);
    let variables = Variables { cursor_type: variables.cursor_type.or(cursor_type), ..variables.clone() };
    let mut query = |sql: &String, variables: &Variables| reader.describe(&Origin::Query(sql.clone()), variables);
    let deletes =
        settings.deletes.as_ref().and_then(|deletes| deletes.sql()).map(|sql| query(sql, &variables)).transpose()?;
    let mut delta: Option<(SourceTable, SourceTable)> = None;
    if let Some(queries) = &settings.delta {
        let keys = query(&queries.keys, &variables)?;
        let no_keys = KeySet { columns: keys.columns.clone(), rows: Vec::new() };
        delta = Some((keys, query(&queries.rows, &Variables { delta: Some(no_keys), ..variables })?));
    }
    Ok(Described { table: main, followed, versions: None, delta, deletes })
}
