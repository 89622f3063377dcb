//! What one run writes to the ledger, in an order that lets the next run tell how far it got.

use highwater_core::change::Change;
use highwater_core::data::{Column, Sink};
use highwater_core::filter::Filter;
use highwater_core::name::TableName;
use highwater_core::{Result, failpoint};
use jiff::tz::TimeZone;

use crate::index::Index;
use crate::lease::Lease;
use crate::ledger::{ABSENT, Edition, Entry, Ledger};
use crate::schema::{Schema, VERSION};
use crate::stage::Stage;
use crate::{query, shelf};

pub struct Record {
    ledger: Ledger,
    key: String,
    pub entry: Entry,
    /// The one that the entry has in the ledger.
    version: i64,
    /// The state to save before the first document changes.
    pub fallback: Option<String>,
    /// New editions of the error table and the kept stage.
    editions: Vec<(TableName, Edition)>,
    lease: Option<Lease>,
}

impl Record {
    pub fn open(index: &Index, schema: &Schema, locks: bool) -> Result<Self> {
        let (ledger, key) = (Ledger::new(&index.client), format!("state/{}", index.name));
        let take_lease = || ledger.provide(&index.name, schema).and_then(|()| Lease::take(&ledger, &index.name));
        let lease = locks.then(take_lease).transpose()?;
        let (mut entry, version) = ledger.get(&key)?.unwrap_or((Entry::default(), ABSENT));
        // What a dead run sent would surface with the next commit, after this run had found it absent.
        if entry.is_unsettled && locks {
            index.commit()?;
        }
        // The ledger is not restored with the core, so it may be ahead.
        if let Some(newest) = entry.newest
            && index.count(&[query::at_least(VERSION, newest)])? == 0
        {
            entry.forget_progress()?;
            entry.is_unsettled = true;
        }
        Ok(Self { ledger, key, entry, version, fallback: None, editions: Vec::new(), lease })
    }

    pub fn is_locked(&self) -> bool {
        self.lease.is_some()
    }

    /// Fails if another run has written the entry since it was read.
    fn save(&mut self) -> Result<()> {
        let durably = [("commit", "true"), ("openSearcher", "false")];
        self.version = self.ledger.put(&self.key, &self.entry, self.version, &durably)?;
        Ok(())
    }

    /// From here on the core's highest value says nothing of what lies below it, so the resume point is pinned.
    pub fn begin_changing(&mut self) -> Result<()> {
        let Some(state) = self.fallback.take() else { return Ok(()) };
        (self.entry.state, self.entry.is_unsettled) = (Some(state), true);
        self.save()
    }

    pub fn read_errors(&self, columns: &[Column], scope: &Filter, zone: &TimeZone, sink: &mut Sink) -> Result<()> {
        let edition = self.entry.errors.as_ref().filter(|edition| edition.rows > 0);
        edition.map_or(Ok(()), |edition| shelf::read(&self.ledger, edition, columns, scope, zone, sink))
    }

    /// Writes the tables that go with the core's rows, unless they are as they were.
    pub fn shelve(&mut self, stage: &mut Stage, change: &Change, waiting: u64) -> Result<()> {
        let is_missing_or_filled = self.entry.errors.as_ref().is_none_or(|edition| edition.rows > 0);
        let may_differ = !stage.is_empty() || change.errors.as_ref().is_some_and(|errors| errors.superseded.is_some());
        let errors = change.errors.as_ref().filter(|_| may_differ && (is_missing_or_filled || waiting > 0));
        let errors = errors.map(|errors| (errors.definition.name.clone(), errors.definition.columns.clone()));
        let kept = change.keep_stage.then(|| (change.table.name.kept_stage(), change.kept_columns()));
        for (table, columns) in errors.into_iter().chain(kept) {
            let edition = shelf::write(&self.ledger, &mut stage.bench, &table, &columns)?;
            self.editions.push((table, edition));
        }
        Ok(())
    }

    /// Commits the core, and then saves `state`.
    pub fn close(mut self, index: &Index, schema: &Schema, state: String) -> Result<()> {
        if self.entry.is_unsettled {
            index.commit()?;
            let is_versioned = schema.field(VERSION).is_some_and(|field| field.is_searchable());
            self.entry.newest = if is_versioned { self.newest_version(index)? } else { None };
        }
        failpoint("index committed")?;
        if !self.editions.is_empty() {
            self.ledger.index.commit()?;
        }
        let error_table = TableName::bare(&index.name).errors();
        if let Some((_, errors)) = self.editions.iter().find(|(table, _)| *table == error_table) {
            self.entry.errors = Some(errors.clone());
        }
        (self.entry.state, self.entry.is_unsettled) = (Some(state), false);
        self.save()?;
        for (table, edition) in &self.editions {
            // The load has happened, and the next edition sweeps up if this fails.
            let _ = shelf::remove_others(&self.ledger, table, edition);
        }
        Ok(())
    }

    /// Sorting all documents is slow, so those since the last run are tried first.
    fn newest_version(&self, index: &Index) -> Result<Option<i64>> {
        let top = |filters: &[String]| index.top(filters, VERSION).map(|version| version.as_i64());
        let recent = self.entry.newest.map(|last| top(&[query::at_least(VERSION, last)])).transpose()?.flatten();
        if recent.is_some() { Ok(recent) } else { top(&[]) }
    }
}
