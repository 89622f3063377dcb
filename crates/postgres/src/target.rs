//! Writing to PostgreSQL.

use std::sync::Arc;
use std::time::{Duration, Instant};

use highwater_core::catalog::ForeignKey;
use highwater_core::change::{Build, Change};
use highwater_core::data::{Batch, Batches, Column, OwnedValue, Sink};
use highwater_core::depot::{Depot, Depots, Label};
use highwater_core::name::{self, TableName};
use highwater_core::plan::Refusal;
use highwater_core::source::Versioned;
use highwater_core::state::Identity;
use highwater_core::target::{Access, Load, Target, TargetFacts, TargetTable};
use highwater_core::{Error, Result, Session, Stop};
use highwater_sql::{
    Connection, Counter, Dialect, SEQUENCE, STAGE, STATE_TABLE, Saved, SqlDepot, SqlLoad, column_list,
};
use jiff::tz::TimeZone;

use crate::catalog::{self, Relation};
use crate::client::{Lease, SETTINGS};
use crate::dialect::{PostgresDialect as Sql, string};
use crate::flusher::Flusher;
use crate::version::Version;
use crate::{Postgres, SYSTEM, encode, fault, source};

/// Has the server notice a client that died, even in mid-statement, so that a dead run holds no lock.
/// Cheap random reads have a small change look its rows up, where the default would scan the table.
const LOAD_SETTINGS: &str = "SET LOCAL tcp_keepalives_idle = 60; SET LOCAL random_page_cost = 0.5; SET LOCAL work_mem = '64MB'; \
    SELECT set_config('client_connection_check_interval', '200', true) \
    WHERE current_setting('server_version_num')::int >= 140000 AND version() LIKE '%linux%'";

/// A crash of the server takes a part and its receipt together, and the load's own commit flushes all before it.
const DEPOT_SETTINGS: &str = "SET LOCAL synchronous_commit = off";

/// Long enough for the server to notice that the last run is dead.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

const ROWS_WORTH_A_FLUSHER: usize = 2000;

/// Makes runs create shared objects one after the other. `IF NOT EXISTS` alone does not.
const SET_UP_LOCK: &str = "SELECT pg_advisory_xact_lock(hashtextextended('highwater set-up', 0))";

impl Target for Postgres {
    fn warm_up(&self, session: &Session) {
        drop(self.lease(&session.stop));
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn depots(&self) -> Option<&dyn Depots> {
        Some(self)
    }

    fn foreign_keys(&self, session: &Session) -> Result<Vec<ForeignKey>> {
        catalog::foreign_keys(&self.lease(&session.stop)?, None)
    }

    fn open(&self, table: &TableName, access: Access, session: &Session) -> Result<Box<dyn Load + '_>> {
        let mut lease = self.lease(&session.stop)?;
        lease.in_transaction = true;
        let (name, registry, horizon) =
            begin(&lease, &TableName { name: name::shorten(&table.name), ..table.clone() }, access)?;
        let mut facts = TargetFacts { place: lease.place()?, name: name.clone(), ..TargetFacts::default() };
        facts.identity.registry = registry.unwrap_or_default();
        let takes_merge = access != Access::Reserve && describe(&lease, &mut facts)?;
        let identity = facts.identity.clone();
        let connection = PostgresConnection {
            access,
            identity,
            horizon,
            takes_merge,
            ..PostgresConnection::new(lease, name, session)
        };
        Ok(Box::new(SqlLoad::new(Sql, connection, facts, session.zone())))
    }
}

impl Depots for Postgres {
    fn open(&self, label: &Label, session: &Session) -> Result<Box<dyn Depot + '_>> {
        let mut lease = self.lease(&session.stop)?;
        lease.in_transaction = true;
        Ok(Box::new(SqlDepot {
            dialect: Sql,
            connection: PostgresConnection::new(lease, label.holder(), session),
            label: label.clone(),
            begin: format!("BEGIN ISOLATION LEVEL READ COMMITTED; {SETTINGS}; {LOAD_SETTINGS}; {DEPOT_SETTINGS}"),
            find_holder: format!("SELECT '' WHERE to_regclass({}) IS NOT NULL", string(&Sql.table(&label.holder()))),
        }))
    }
}

/// Starts the transaction and takes the lock. Returns the table's full name, the state table's id, and the oldest
/// transaction that is open.
fn begin(lease: &Lease, table: &TableName, access: Access) -> Result<(TableName, Option<String>, u64)> {
    let schema = table.schema.as_deref().map_or("current_schema()".to_owned(), string);
    let lock = match access {
        Access::Inspect => "true",
        _ => "pg_try_advisory_xact_lock(hashtextextended(lower(format('highwater %s.%s', schema, name)), 0))",
    };
    let query = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; {SETTINGS}; {LOAD_SETTINGS}; \
         SELECT schema, name, {lock}, to_regclass(quote_ident(schema) || '.{STATE_TABLE}')::oid, to_regnamespace(quote_ident(schema)), \
           txid_snapshot_xmin(txid_current_snapshot()) \
         FROM (SELECT COALESCE(nspname, {schema}) AS schema, COALESCE(relname, {}) AS name FROM (SELECT) one LEFT JOIN ({}) found ON true) resolved",
        string(&table.name),
        catalog::resolve_query(table)
    );
    let started = Instant::now();
    loop {
        let answer = lease.ask(&query)?;
        let no_schema = || Refusal::Unsupported("no schema on the search path exists. Set `target_schema`".to_owned());
        let schema = answer.text(0).ok_or_else(no_schema)?;
        let name =
            TableName { schema: Some(schema.to_owned()), name: answer.text(1).unwrap_or(&table.name).to_owned() };
        if !answer.is_true(2) {
            if started.elapsed() > LOCK_PATIENCE {
                return Err(Error::Busy);
            }
            lease.script("ROLLBACK")?;
            lease.stop().sleep(Stop::POLL)?;
        } else if access == Access::Write && answer.text(3).is_none() {
            // Even with IF NOT EXISTS, creating a schema needs a privilege that the role may lack.
            let create_schema = if answer.text(4).is_none() {
                format!("CREATE SCHEMA IF NOT EXISTS {}", Sql.quote(schema))
            } else {
                String::new()
            };
            let create_state = format!(
                "CREATE TABLE IF NOT EXISTS {} (table_name text PRIMARY KEY, state text NOT NULL)",
                Sql.table(&name.sibling(STATE_TABLE))
            );
            lease.script(&format!("{SET_UP_LOCK}; {create_schema}; {create_state}; COMMIT"))?;
        } else {
            return Ok((
                name,
                answer.text(3).map(str::to_owned),
                answer.text(5).and_then(|id| id.parse().ok()).unwrap_or(0),
            ));
        }
    }
}

/// Returns whether the table takes a MERGE.
fn describe(lease: &Lease, facts: &mut TargetFacts) -> Result<bool> {
    let name = &facts.name;
    let state = match facts.identity.registry.is_empty() {
        true => "SELECT NULL, NULL".to_owned(),
        false => Saved::query(&Sql, name),
    };
    let has_errors = format!("SELECT to_regclass({}) IS NOT NULL", string(&Sql.table(&name.errors())));
    let answers = lease.script(&format!("{};\n{state}; {has_errors}", catalog::relation_query(name)))?;
    let [relation, state, has_errors] = &answers[..] else { return Err(fault::malformed("an answer is missing")) };
    let entries = state.rows.iter().filter_map(|row| row[0].as_deref().zip(row[1].as_deref()));
    Saved { state: facts.state, depots: facts.depots } = Saved::from_entries(name, entries);
    if has_errors.is_true(0) {
        let errors: Option<Relation> = catalog::parsed(&lease.ask(&catalog::relation_query(&name.errors()))?)?;
        facts.errors = errors.map(|errors| catalog::columns(lease, errors.attributes())).transpose()?;
    }
    let Some(relation) = catalog::parsed::<Option<Relation>>(relation)? else { return Ok(false) };
    let columns = catalog::columns(lease, relation.attributes())?;
    let has_domains =
        columns.iter().filter_map(|column| column.native.as_ref()).any(|native| native.base != native.declaration);
    facts.table = Some(TargetTable {
        documents: None,
        columns,
        computed: relation.names_where(|attribute| attribute.computed),
        sequenced: relation.names_where(|attribute| attribute.sequence_cache.is_some()),
        indexes: relation.indexes(),
        checks: if relation.has_constraints || has_domains { catalog::checks(lease, name)? } else { Vec::new() },
        foreign_keys: if relation.has_constraints { catalog::foreign_keys(lease, Some(name))? } else { Vec::new() },
    });
    // A MERGE may insert a row before it updates the one that is in its way in another index.
    let indexes = relation.indexes();
    let may_clash = indexes.iter().filter(|index| index.unique || index.special.is_some()).count() > 1;
    facts.identity.table = relation.oid;
    Ok(relation.takes_merge && !may_clash)
}

struct PostgresConnection<'a> {
    lease: Lease<'a>,
    name: TableName,
    access: Access,
    identity: Identity,
    zone: TimeZone,
    is_rebuilt: bool,
    takes_merge: bool,
    /// See [`Version::horizon`].
    horizon: u64,
    max_connections: usize,
    flusher: Option<Arc<Flusher>>,
}

impl<'a> PostgresConnection<'a> {
    fn new(lease: Lease<'a>, name: TableName, session: &Session) -> Self {
        Self {
            lease,
            name,
            access: Access::Write,
            identity: Identity::default(),
            zone: session.zone(),
            is_rebuilt: false,
            takes_merge: false,
            horizon: 0,
            max_connections: session.max_connections,
            flusher: None,
        }
    }
}

impl Connection for PostgresConnection<'_> {
    fn execute(&mut self, statements: &[String]) -> Result<Vec<u64>> {
        self.lease.pipeline(statements)
    }

    fn query(&mut self, select: &str, columns: &[Column]) -> Result<Vec<Vec<OwnedValue>>> {
        self.lease.values(select, columns)
    }

    fn stream(&mut self, select: &str, columns: &[Column], sink: &mut Sink) -> Result<()> {
        if !columns.iter().any(Column::is_opaque) {
            return source::stream(&self.lease, select, columns, sink);
        }
        // The text of a range or an array of times has to be in the source's zone to compare equal.
        self.lease.script(&source::set_zone(&self.zone))?;
        source::stream(&self.lease, select, columns, sink)?;
        self.lease.script("SET LOCAL TIME ZONE DEFAULT").map(drop)
    }

    fn copy(&mut self, table: &TableName, columns: &[Column], batches: &mut Batches, is_new: bool) -> Result<u64> {
        let Some(first) = batches.next().transpose()? else { return Ok(0) };
        let is_binary = matches!(first, Batch::Wire { .. }) || columns.iter().all(encode::has_binary_form);
        let format = if is_binary { "binary" } else { "text" };
        let statement = format!(
            "COPY {} ({}) FROM STDIN (FORMAT {format}, FREEZE {is_new})",
            Sql.table(table),
            column_list(&Sql, columns)
        );
        let (home, mut rows) = (self.lease.home, 0);
        let batches = [Ok(first)].into_iter().chain(batches).inspect(|batch| {
            rows += batch.as_ref().map_or(0, Batch::row_count);
            if rows > ROWS_WORTH_A_FLUSHER && self.flusher.is_none() && self.access == Access::Write {
                self.flusher = home.flusher(self.max_connections);
            }
        });
        let encode = |batch| match batch {
            Batch::Wire { bytes, .. } => bytes,
            Batch::Rows(rows) if is_binary => encode::binary(&rows.values, columns),
            Batch::Rows(rows) => encode::text(&rows.values, columns),
        };
        self.lease.copy_in(&statement, is_binary, batches.map(|batch| batch.map(encode)))
    }

    /// Creates missing types. A new label cannot be used in the transaction that adds it, so the load starts over.
    fn provide_for(&mut self, change: &Change) -> Result<()> {
        self.is_rebuilt = !matches!(change.table.build, Build::Alter(_));
        let staged = change.stage_columns();
        let same_type = |field: &&highwater_core::change::Field| {
            field.source().is_some_and(|source| Sql.declaration(source) == Sql.declaration(&field.column))
        };
        let followed =
            change.fields.iter().filter(|_| change.table.is_ours).filter(same_type).filter_map(|field| field.source());
        let queries = staged
            .iter()
            .chain(followed)
            .filter_map(|column| column.native_in(SYSTEM))
            .flat_map(|native| &native.prerequisites);
        let queries: Vec<_> = queries.map(String::as_str).collect();
        if queries.is_empty() || self.lease.script(&queries.join(";"))?.iter().all(|answer| answer.rows.is_empty()) {
            return Ok(());
        }
        if self.access == Access::Inspect {
            let problem = "the source has types or labels that the target lacks. Run the job first";
            return Err(Refusal::Unsupported(problem.to_owned()).into());
        }
        self.lease.script(&format!("ROLLBACK; BEGIN; {SET_UP_LOCK}"))?;
        for query in queries {
            let statements: Vec<_> = self.lease.ask(query)?.rows.into_iter().flatten().flatten().collect();
            self.lease.pipeline(&statements)?;
        }
        self.lease.script("COMMIT")?;
        Err(Error::Restart("the source's types were created in the target".to_owned()))
    }

    fn can_replace(&mut self) -> Result<bool> {
        Ok(self.lease.ask(&catalog::about(include_str!("queries/replaceable.sql"), &self.name))?.is_true(0))
    }

    /// The stage has all its rows by then, so its own sequence is free.
    fn counter(&self) -> Option<Counter> {
        let sequence = format!("'pg_temp.{STAGE}_{SEQUENCE}_seq'");
        self.takes_merge.then(|| Counter {
            reset: format!("SELECT setval({sequence}, 1)"),
            tick: format!("nextval({sequence}) > 0"),
            read: format!("SELECT currval({sequence}) - 1"),
        })
    }

    /// `before` should find a table.
    fn can_adopt(&self, change: &Change) -> bool {
        change.before.is_empty() || change.table.build == Build::Replace
    }

    /// Others may have written since the rows were read, so the horizon is that of the load's start, unless nobody
    /// else has seen the table yet.
    fn version(&mut self, earlier: Option<&str>) -> Result<Option<Versioned>> {
        let Some(mut version) = Version::of(&self.lease, &self.name)?.filter(|version| !version.has_triggers) else {
            return Ok(None);
        };
        if !self.is_rebuilt {
            version.horizon = self.horizon;
        }
        version.own = self.lease.ask("SELECT txid_current_if_assigned()")?.text(0).and_then(|id| id.parse().ok());
        Ok(version.since(earlier))
    }

    fn commit(&mut self, state: &dyn Fn(Identity) -> Result<String>) -> Result<()> {
        if self.is_rebuilt {
            let answer = self.lease.ask(&format!("SELECT {}::regclass::oid", string(&Sql.table(&self.name))))?;
            self.identity.table = answer.text(0).unwrap_or_default().to_owned();
        }
        self.lease.script(&format!(
            "INSERT INTO {} VALUES ({}, {}) ON CONFLICT (table_name) DO UPDATE SET state = excluded.state; COMMIT",
            Sql.table(&self.name.sibling(STATE_TABLE)),
            string(&self.name.name),
            string(&state(self.identity.clone())?)
        ))?;
        self.lease.in_transaction = false;
        Ok(())
    }
}
