//! Writing through ODBC.
//!
//! Where a database cannot undo DDL, or it would hold up other sessions, the load's DDL runs and commits before any
//! row is touched, and the lock is held by a second connection.

use highwater_core::catalog::{ForeignKey, Index};
use highwater_core::change::{Alteration, Build, Change, Definition};
use highwater_core::data::{Batches, Column, OwnedValue, Sink, Type};
use highwater_core::name::{self, TableName};
use highwater_core::state::{Identity, TableState};
use highwater_core::target::{Access, Load, Target, TargetFacts, TargetTable};
use highwater_core::{Error, Result, Session, Stop};
use highwater_sql::{Connection, Dialect, STAGE, STATE_TABLE, SqlLoad, refuse_commits};

use crate::code_page::CodePages;
use crate::link::{Link, Role};
use crate::lock::{LOCK_TABLE, Lock};
use crate::product::{Product, fill};
use crate::write::Insert;
use crate::{Odbc, ddl, fault, types};

impl Target for Odbc {
    fn has_schemas(&self) -> bool {
        !self.address.expected.setup.is_one_file
    }

    fn writers(&self) -> usize {
        if self.address.expected.setup.is_one_file { 1 } else { usize::MAX }
    }

    fn foreign_keys(&self, session: &Session) -> Result<Vec<ForeignKey>> {
        self.writable(session)?.foreign_keys(None)
    }

    fn open(&self, table: &TableName, access: Access, session: &Session) -> Result<Box<dyn Load + '_>> {
        let mut link = self.writable(session)?;
        let (about, setup) = (link.about(&self.address)?, &link.product.setup);
        let schema = table.schema.clone().filter(|_| !setup.is_one_file).or(about.schema);
        let wanted = TableName { schema, name: name::shorten(&table.name) };
        let name = link.find(&wanted)?.unwrap_or(wanted);

        // In a database that is one file, the lock would keep out the program that it is reserved for.
        let locks = access == Access::Write || (access == Access::Reserve && !setup.is_one_file);
        if locks {
            set_up(&link, &name)?;
        }
        let keeper = (locks && !setup.undoes_ddl).then(|| self.writable(session)).transpose()?;
        keeper.iter().chain([&link]).try_for_each(Link::begin)?;
        let lock = locks.then(|| Lock::take(keeper.as_ref().unwrap_or(&link), &name)).transpose()?;

        let facts = TargetFacts { place: about.place, ..facts(&link, &name)? };
        link.dialect.existing.clone_from(&facts.table);
        link.dialect.code_pages = CodePages::ask(&link, facts.table.as_ref().map_or(&[], |table| &table.columns))?;
        if !setup.undoes_ddl {
            // Without the lock, another run may be using the table's own stage.
            let owner = if locks { name.name.clone() } else { fastrand::u64(..).to_string() };
            link.dialect.stage = name.sibling(&format!("{STAGE}_{}", name::fingerprint(&owner)));
        }
        let dialect = link.dialect.clone();
        let connection = OdbcConnection { link, name, progress: Progress::default(), lock, keeper };
        Ok(Box::new(SqlLoad::new(dialect, connection, facts, session.zone())))
    }
}

impl Odbc {
    fn writable(&self, session: &Session) -> Result<Link> {
        let link = Link::open(&self.address, Role::Target, session)?;
        if link.product.setup.lock.is_empty() {
            let name = link.checked(link.connection()?.database_management_system_name())?;
            let message = format!("{name} can be a source, but not a target. Targets are: {}", Product::targets());
            return Err(fault::refusal(message));
        }
        Ok(link)
    }
}

fn own_columns(link: &Link, other: &str) -> [Column; 2] {
    let key = types::column_for(link.product, "table_name", Type::Text(Some(128)));
    let other = match other {
        "state" => types::column(link.product, other, link.product.types.document, Type::TEXT),
        _ => key.named(other),
    };
    [Column { nullable: false, ..key }, other]
}

/// Creates the schema and Highwater's own tables in it, unless another run gets there first.
fn set_up(link: &Link, table: &TableName) -> Result<()> {
    for (name, column) in [(STATE_TABLE, "state"), (LOCK_TABLE, "holder")] {
        let name = table.sibling(name);
        if link.exists(&name)? {
            continue;
        }
        let columns = own_columns(link, column);
        let key = link.dialect.index_columns(&Index::on(&Column::names(&columns[..1])));
        let parts = columns.map(|column| link.dialect.column_definition(&column)).join(", ");
        let create = ddl::create(&link.dialect, &link.dialect.table(&name), &format!("{parts}, PRIMARY KEY {key}"));
        if link.run(&create).is_err() && !link.exists(&name)? {
            // Why that failed is told by the second attempt.
            let _ =
                name.schema.as_ref().map(|schema| link.run(&format!("CREATE SCHEMA {}", link.dialect.quote(schema))));
            link.run(&create).map(drop).or_else(|error| link.exists(&name)?.ok_or(error))?;
        }
    }
    Ok(())
}

/// What follows `FROM` for a table's state.
fn state_row(link: &Link, table: &TableName) -> String {
    let (states, key) = (link.dialect.table(&table.sibling(STATE_TABLE)), link.dialect.quote("table_name"));
    format!("{states} WHERE {key} = {}", link.literal(&table.name))
}

fn identity(link: &Link, table: &TableName) -> Result<Identity> {
    Ok(Identity { table: link.identity(table)?, registry: link.identity(&table.sibling(STATE_TABLE))? })
}

fn facts(link: &Link, name: &TableName) -> Result<TargetFacts> {
    let with_constraints = || -> Result<TargetTable> {
        link.refuse_unsafe_engine(name)?;
        let table = link.describe(name)?;
        Ok(TargetTable {
            checks: link.checks(name, &table.columns)?,
            foreign_keys: link.foreign_keys(Some(name))?,
            ..table
        })
    };
    let state = || link.text(&format!("SELECT {} FROM {}", link.dialect.quote("state"), state_row(link, name)));
    let errors = || link.describe(&name.errors()).map(|errors| errors.columns);
    Ok(TargetFacts {
        name: name.clone(),
        table: link.exists(name)?.then(with_constraints).transpose()?,
        errors: link.exists(&name.errors())?.then(errors).transpose()?,
        state: link.exists(&name.sibling(STATE_TABLE))?.then(state).transpose()?.flatten(),
        identity: identity(link, name)?,
        ..TargetFacts::default()
    })
}

#[derive(Default)]
struct Progress {
    /// DDL that does not run when its turn comes, since it ran ahead of the transaction or runs after it.
    moved: Vec<String>,
    afterwards: Vec<String>,
    has_stage: bool,
    /// A table that rows were sent to, and how many it has to have by now.
    expected: Option<(String, u64)>,
}

struct OdbcConnection {
    link: Link,
    name: TableName,
    progress: Progress,
    lock: Option<Lock>,
    /// Declared last, so that its lock outlives the transaction.
    keeper: Option<Link>,
}

impl OdbcConnection {
    fn count(&self, table: &str) -> Result<u64> {
        let count = self.link.text(&format!("SELECT COUNT(*) FROM {table}"))?;
        Ok(count.and_then(|count| count.parse().ok()).unwrap_or(0))
    }

    /// A driver may call an array a success though the database refused some of its rows.
    fn confirm_rows(&mut self) -> Result<()> {
        let Some((table, expected)) = self.progress.expected.take() else { return Ok(()) };
        match expected.saturating_sub(self.count(&table)?) {
            0 => Ok(()),
            lost => Err(fault::refusal(format!("{lost} of the rows sent to {table} were not stored"))),
        }
    }

    fn save(&self, state: &str) -> Result<()> {
        let link = &self.link;
        link.run(&format!("DELETE FROM {}", state_row(link, &self.name)))?;
        let table = link.dialect.table(&self.name.sibling(STATE_TABLE));
        Insert { link, table: &table, columns: &own_columns(link, "state") }.one_row(&[&self.name.name, state])
    }

    fn run_alone(&self, sql: &str) -> Result<()> {
        self.link.run(sql).and_then(|_| self.link.commit())
    }

    fn drop_if_there(&self, table: &TableName) -> Result<()> {
        let drop = format!("DROP TABLE {}", self.link.dialect.table(table));
        if self.link.exists(table)? { self.run_alone(&drop) } else { Ok(()) }
    }

    /// A column is dropped only once the load has succeeded, unless another takes its name.
    fn run_ddl_ahead(&mut self, change: &Change) -> Result<()> {
        let dialect = &self.link.dialect;
        let (mut ahead, mut afterwards) = (Vec::new(), Vec::new());
        let kept = (change.keep_stage && !change.direct).then(|| highwater_sql::kept_stage(dialect, change));
        let errors = change.errors.as_ref().map(|errors| &errors.definition);
        for definition in [&change.table].into_iter().chain(errors).chain(&kept) {
            let Definition { name, columns, build, .. } = definition;
            let Build::Alter(alterations) = build else {
                ahead.extend(dialect.create_table(name, definition));
                continue;
            };
            for alteration in alterations {
                let can_wait = matches!(alteration, Alteration::Drop(name) if Column::find(columns, name).is_none());
                if can_wait { &mut afterwards } else { &mut ahead }
                    .extend(ddl::alter_table(dialect, definition, alteration));
            }
        }
        ahead.extend(dialect.finish_table(&change.table.name, &change.table));
        if !change.direct {
            self.drop_if_there(&dialect.stage)?;
            self.progress.has_stage = true;
            ahead.extend(dialect.create_stage(STAGE, &change.stage_columns()));
            ahead.extend(ddl::index_stage(dialect, &change.columns_named(&change.key)));
        }
        if let Some(kept) = &kept {
            self.drop_if_there(&kept.name)?;
            self.progress.moved.push(format!("DROP TABLE IF EXISTS {}", dialect.table(&kept.name)));
        }
        if change.table.build == Build::Create {
            // Should the load fail, the next one has to know the empty table as Highwater's.
            self.save(
                &TableState { made: true, columns: Column::names(&change.table.columns), ..TableState::default() }
                    .to_text()?,
            )?;
        }
        self.link.commit()?;
        ahead.iter().try_for_each(|sql| self.run_alone(sql))?;
        self.progress.moved.extend(ahead.into_iter().chain(afterwards.clone()));
        self.progress.afterwards = afterwards;
        Ok(())
    }
}

impl Connection for OdbcConnection {
    fn execute(&mut self, statements: &[String]) -> Result<Vec<u64>> {
        self.confirm_rows()?;
        statements
            .iter()
            .map(|sql| if self.progress.moved.contains(sql) { Ok(0) } else { self.link.run(sql) })
            .collect()
    }

    fn query(&mut self, select: &str, columns: &[Column]) -> Result<Vec<Vec<OwnedValue>>> {
        self.link.values(select, columns)
    }

    fn stream(&mut self, select: &str, columns: &[Column], sink: &mut Sink) -> Result<()> {
        self.link.stream(select, columns, sink)
    }

    fn copy(&mut self, table: &TableName, columns: &[Column], batches: &mut Batches, _is_new: bool) -> Result<u64> {
        let (link, is_stage) = (&self.link, *table == TableName::bare(STAGE));
        let table = link.dialect.table(if is_stage { &link.dialect.stage } else { table });
        let before = match &self.progress.expected {
            Some((_, expected)) => *expected,
            None => self.count(&table)?,
        };
        let all: Vec<_> = columns.iter().cloned().chain(is_stage.then(|| ddl::sequence(&link.dialect))).collect();
        let sent = Insert { link, table: &table, columns: &all }.batches(batches, is_stage.then_some(before + 1))?;
        self.progress.expected = Some((table, before + sent));
        Ok(sent)
    }

    fn provide_for(&mut self, change: &Change) -> Result<()> {
        if self.link.product.setup.ddl_commits {
            refuse_commits(change, self.link.dialect.syntax())?;
        }
        if !self.link.product.setup.undoes_ddl {
            self.run_ddl_ahead(change)?;
        }
        let (sql, table) = (&self.link.product.sql, self.link.dialect.table(&self.name));
        let keeps_identity = change.named_fields(&change.sequenced).next().is_some();
        let refers_to_itself = change.dependants.iter().any(|key| key.child == self.name);
        let forms = [sql.allow_identity.filter(|_| keeps_identity), sql.trust_references.filter(|_| refers_to_itself)];
        let mut needed = forms.into_iter().flatten().filter(|_| self.lock.is_some());
        needed.try_for_each(|form| self.link.run(&fill(form, &[("table", &table)])).map(drop))
    }

    /// No way to swap tables with their grants and dependants is common to all databases.
    fn can_replace(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn commit(&mut self, state: &dyn Fn(Identity) -> Result<String>) -> Result<()> {
        self.confirm_rows()?;
        self.save(&state(identity(&self.link, &self.name)?)?)?;
        if let Some(lock) = &self.lock
            && !lock.is_held(self.keeper.as_ref().unwrap_or(&self.link))?
        {
            let message = "the transaction that held the table's lock has ended early".to_owned();
            return Err(Error::Database { system: self.link.product.name, message, passing: true });
        }
        self.link.commit()?;
        self.progress.afterwards.iter().try_for_each(|sql| self.run_alone(sql))
    }
}

impl Drop for OdbcConnection {
    /// A stage that stays behind is dropped by the table's next run.
    fn drop(&mut self) {
        self.link.stop = Stop::default();
        if self.progress.has_stage && self.link.rollback().is_ok() {
            let _ = self.drop_if_there(&self.link.dialect.stage);
        }
    }
}
