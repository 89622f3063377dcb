//! Writing to MySQL.
//!
//! Every definition commits by itself, so they all run first. The transaction starts with the statement after them.

use highwater_core::catalog::ForeignKey;
use highwater_core::change::{Build, Change};
use highwater_core::data::{Batches, Column, OwnedValue, Sink, calendar};
use highwater_core::depot::{Depot, Depots, Label};
use highwater_core::name::{self, TableName};
use highwater_core::plan::Refusal;
use highwater_core::state::{Identity, TableState};
use highwater_core::target::{Access, Load, Target, TargetFacts};
use highwater_core::{Error, Result, Session, Stop, failpoint};
use highwater_sql::{Connection, Dialect, STAGE, STATE_TABLE, Saved, SqlDepot, SqlLoad, refuse_commits};

use crate::bulk::Bulk;
use crate::decode::Decoder;
use crate::dialect::{MysqlDialect, quote, set_offset};
use crate::encode::string;
use crate::lease::Lease;
use crate::stage::Copies;
use crate::{Mysql, catalog, ddl, types};

/// Looks enough for the server to notice that the last run is dead.
const LOCK_TRIES: usize = 5;
const FAREWELL: &str = "ROLLBACK; SET autocommit = 1, foreign_key_checks = DEFAULT";

impl Target for Mysql {
    fn warm_up(&self, session: &Session) {
        self.connect_ahead(2, &session.stop);
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn depots(&self) -> Option<&dyn Depots> {
        Some(self)
    }

    fn foreign_keys(&self, session: &Session) -> Result<Vec<ForeignKey>> {
        catalog::foreign_keys(&mut *self.lease(&session.stop)?, &self.address.database)
    }

    fn open(&self, table: &TableName, access: Access, session: &Session) -> Result<Box<dyn Load + '_>> {
        let database = table.schema.clone().unwrap_or_else(|| self.address.database.clone());
        let wanted = TableName { schema: Some(database.clone()), name: name::shorten(&table.name) };
        let mut lease = self.lease(&session.stop)?;
        lease.farewell = FAREWELL.to_owned();
        let claim = if access == Access::Inspect { None } else { Some(claim(&mut lease, &wanted)?) };
        let mut dialect = set_up(&mut lease)?;
        let mut facts = TargetFacts { place: lease.server.place(&database), name: wanted, ..TargetFacts::default() };
        let has_state_table = catalog::entry(&mut lease, &facts.name.sibling(STATE_TABLE))?.is_some();
        if access != Access::Reserve {
            describe(&mut lease, &dialect, &mut facts, has_state_table)?;
        }
        dialect.table.clone_from(&facts.table);
        dialect.new_identity = name::fingerprint(&format!("{} {}", self.seed, facts.name));
        let mut connection = MysqlConnection::new(lease, dialect.clone(), facts.clone());
        (connection._claim, connection.needs_state_table) = (claim, access == Access::Write && !has_state_table);
        Ok(Box::new(SqlLoad::new(dialect, connection, facts, session.zone())))
    }
}

impl Depots for Mysql {
    fn open(&self, label: &Label, session: &Session) -> Result<Box<dyn Depot + '_>> {
        let mut lease = self.lease(&session.stop)?;
        lease.farewell = FAREWELL.to_owned();
        let dialect = MysqlDialect { new_identity: label.name(), ..set_up(&mut lease)? };
        Ok(Box::new(SqlDepot {
            connection: MysqlConnection::new(lease, dialect.clone(), TargetFacts::default()),
            dialect,
            label: label.clone(),
            begin: "START TRANSACTION".to_owned(),
            find_holder: catalog::entry_query(&label.holder(), "TABLE_NAME"),
        }))
    }
}

/// Gives the session its zone and its isolation.
fn set_up(lease: &mut Lease) -> Result<MysqlDialect> {
    let server = lease.ask(
        "SET time_zone = DEFAULT; \
         SELECT TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()), @@log_bin AND @@binlog_format = 'STATEMENT'",
    )?;
    let offset = server.number(0).unwrap_or(0);
    // A server that logs statements refuses to write at the lower level.
    let isolation = if server.text(1) == "1" { "REPEATABLE READ" } else { "READ COMMITTED" };
    lease.run(&format!("{}; SET SESSION TRANSACTION ISOLATION LEVEL {isolation}", set_offset(offset)))?;
    Ok(MysqlDialect { server: lease.server.clone(), offset: offset * calendar::SECOND, ..MysqlDialect::default() })
}

/// Takes two locks. One is held by an idle connection, which the server drops the moment that a run dies, and says
/// whether the table is busy. The other is held by `lease`, and makes the next run wait for a dead one's rollback.
fn claim<'a>(lease: &mut Lease<'a>, table: &TableName) -> Result<Lease<'a>> {
    let stop = lease.wire.stop.clone();
    let take = |lease: &mut Lease, purpose: &str, tries: usize| {
        let name = format!("'highwater {purpose} {}'", name::fingerprint(&table.to_string().to_lowercase()));
        for _ in 0..tries {
            if lease.ask(&format!("SELECT GET_LOCK({name}, 0)"))?.text(0) == "1" {
                lease.farewell += &format!("; DO RELEASE_LOCK({name})");
                return Ok(());
            }
            stop.sleep(Stop::POLL)?;
        }
        Err(Error::Busy)
    };
    let mut idle = lease.home.lease(&stop)?;
    take(&mut idle, "run", LOCK_TRIES)?;
    take(lease, "work", usize::MAX)?;
    Ok(idle)
}

fn describe(lease: &mut Lease, dialect: &MysqlDialect, facts: &mut TargetFacts, has_state_table: bool) -> Result<()> {
    if let Some(entry) = catalog::find(lease, &facts.name)? {
        if matches!(&*entry.engine, "MyISAM" | "Aria" | "MEMORY" | "CSV" | "ARCHIVE" | "MRG_MyISAM" | "MRG_MYISAM") {
            return Err(Refusal::CannotRollBack { table: entry.name, engine: entry.engine }.into());
        }
        let table = catalog::table_with_constraints(lease, &entry.name)?;
        facts.identity.table = entry.comment.strip_prefix(ddl::MADE).unwrap_or_default().to_owned();
        (facts.name, facts.table) = (entry.name, Some(table));
    }
    facts.errors = Some(catalog::table(lease, &facts.name.errors())?.columns).filter(|columns| !columns.is_empty());
    if has_state_table {
        let rows = lease.run(&Saved::query(dialect, &facts.name))?.rows;
        let entries = rows.iter().map(|row| (row.text(0), row.text(1)));
        Saved { state: facts.state, depots: facts.depots } = Saved::from_entries(&facts.name, entries);
    }
    Ok(())
}

struct MysqlConnection<'a> {
    lease: Lease<'a>,
    _claim: Option<Lease<'a>>,
    dialect: MysqlDialect,
    facts: TargetFacts,
    needs_state_table: bool,
    naming_columns: Vec<String>,
    staged: u64,
    copies: Copies,
    /// The table that takes the loaded one's name, once the state is saved.
    adopted: Option<TableName>,
}

impl<'a> MysqlConnection<'a> {
    fn new(lease: Lease<'a>, dialect: MysqlDialect, facts: TargetFacts) -> Self {
        let (naming_columns, copies) = Default::default();
        Self {
            lease,
            _claim: None,
            dialect,
            facts,
            needs_state_table: false,
            naming_columns,
            staged: 0,
            copies,
            adopted: None,
        }
    }

    fn state_table(&self) -> String {
        self.dialect.table(&self.facts.name.sibling(STATE_TABLE))
    }

    fn create_state_table(&mut self) -> Result<()> {
        let database = self.facts.name.schema.clone().unwrap_or_default();
        // Even with IF NOT EXISTS, creating a database needs a privilege that the user may lack.
        let exists = format!("SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = {}", string(&database));
        if self.lease.run(&exists)?.rows.is_empty() {
            self.lease.run(&format!("CREATE DATABASE IF NOT EXISTS {}", quote(&database)))?;
        }
        let (state_table, collation) = (self.state_table(), types::exact_collation(self.lease.server.is_mariadb));
        let columns = "table_name varchar(64) PRIMARY KEY, state longtext NOT NULL";
        self.lease
            .run(&format!("CREATE TABLE IF NOT EXISTS {state_table} ({columns}) ENGINE = InnoDB COLLATE {collation}"))
            .map(drop)
    }

    fn save(&mut self, state: &str) -> Result<()> {
        let (state_table, name, state) = (self.state_table(), string(&self.facts.name.name), string(state));
        let save =
            format!("INSERT INTO {state_table} VALUES ({name}, {state}) ON DUPLICATE KEY UPDATE state = {state}");
        self.lease.run(&format!("{save}; COMMIT")).map(drop)
    }

    /// Should the load fail, the empty table stays. This is how the next run knows it for its own.
    fn announce_table(&mut self, change: &Change) -> Result<()> {
        self.facts.identity.table.clone_from(&self.dialect.new_identity);
        let (identity, columns) = (self.facts.identity.clone(), Column::names(&change.table.columns));
        self.save(
            &TableState { made: true, identity, columns, key: change.key.clone(), ..TableState::default() }
                .to_text()?,
        )
    }

    fn unshare(&mut self, statement: &str) -> Result<String> {
        self.copies.unshare(&mut self.lease, statement, self.dialect.syntax())
    }
}

impl Connection for MysqlConnection<'_> {
    fn execute(&mut self, statements: &[String]) -> Result<Vec<u64>> {
        let run = |statement: &String| {
            let statement = self.unshare(statement)?;
            let affected = self.lease.run(&statement)?.affected;
            let writes_stage =
                ["UPDATE", "DELETE FROM"].iter().any(|verb| statement.starts_with(&format!("{verb} {STAGE}")));
            if writes_stage && affected > 0 {
                self.copies.current = 0;
            }
            Ok(affected)
        };
        statements.iter().map(run).collect()
    }

    fn query(&mut self, select: &str, columns: &[Column]) -> Result<Vec<Vec<OwnedValue>>> {
        let select = self.unshare(select)?;
        Decoder { columns, offset: self.dialect.offset, zeroed: None }.values(&mut self.lease, &select)
    }

    fn stream(&mut self, select: &str, columns: &[Column], sink: &mut Sink) -> Result<()> {
        Decoder { columns, offset: self.dialect.offset, zeroed: None }.stream(&mut self.lease, select, false, sink)
    }

    fn copy(&mut self, table: &TableName, columns: &[Column], batches: &mut Batches, _is_new: bool) -> Result<u64> {
        self.copies.current = 0;
        let staged = (*table == TableName::bare(STAGE)).then_some(&mut self.staged);
        let (table, offset) = (self.dialect.table(table), self.dialect.offset);
        let naming_columns =
            if self.naming_columns.is_empty() { &Column::names(columns) } else { &self.naming_columns };
        Bulk { client: &mut self.lease, table, columns, naming_columns, offset, staged }.copy(batches)
    }

    fn provide_for(&mut self, change: &Change) -> Result<()> {
        refuse_commits(change, self.dialect.syntax())?;
        self.naming_columns = Column::names(&change.identity_columns());
        if std::mem::take(&mut self.needs_state_table) {
            self.create_state_table()?;
        }
        let definition = &change.table;
        if let Some(depot) = &definition.adopts {
            if definition.build == Build::Replace {
                self.lease.run(&format!("DROP TABLE {}", self.dialect.table(&definition.name)))?;
            }
            (self.facts.identity.table, self.adopted) = (depot.name(), Some(depot.holder()));
        } else if !matches!(definition.build, Build::Alter(_)) {
            self.announce_table(change)?;
            if ddl::bounds_a_key(&self.dialect, definition) {
                let table = self.dialect.table(&definition.name);
                let drop = (definition.build == Build::Replace).then(|| format!("DROP TABLE {table}"));
                self.execute(
                    &[Vec::from_iter(drop), self.dialect.create_table(&definition.name, definition)].concat(),
                )?;
                return Err(Error::Restart("the table was created with a bounded key".to_owned()));
            }
        }
        self.lease.run("SET autocommit = 0").map(drop)
    }

    /// A swap cannot share a transaction with the state. So only the table that a failed first load left is replaced.
    fn can_replace(&mut self) -> Result<bool> {
        let was_loaded = self
            .facts
            .state
            .as_deref()
            .map(TableState::parse)
            .transpose()?
            .is_none_or(|state| !state.streams.is_empty());
        let is_referred_to = self.facts.table.as_ref().is_some_and(|table| !table.foreign_keys.is_empty());
        if was_loaded || is_referred_to || self.facts.identity.table == self.dialect.new_identity {
            return Ok(false);
        }
        Ok(self.lease.run(&format!("SELECT 1 FROM {} LIMIT 1", self.dialect.table(&self.facts.name)))?.rows.is_empty())
    }

    /// The table gets its name only after the commit, which is too late for `before` and `after`.
    fn can_adopt(&self, change: &Change) -> bool {
        change.before.is_empty() && change.after.is_empty() && !ddl::bounds_a_key(&self.dialect, &change.table)
    }

    /// State counts only while its table exists, so an adopted table is published by its new name.
    fn commit(&mut self, state: &dyn Fn(Identity) -> Result<String>) -> Result<()> {
        self.save(&state(self.facts.identity.clone())?)?;
        let Some(adopted) = &self.adopted else { return Ok(()) };
        failpoint("state saved")?;
        let (from, to) = (self.dialect.table(adopted), self.dialect.table(&self.facts.name));
        self.lease.run(&format!("RENAME TABLE {from} TO {to}")).map(drop)
    }
}

impl Drop for MysqlConnection<'_> {
    fn drop(&mut self) {
        self.lease.farewell += &format!("; {}", self.copies.clean_up());
    }
}
