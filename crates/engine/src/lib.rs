//! Carries out plans: one table's run, its threads and retries, and several tables at once.
//!
//! A row's way is short. [`pump`] reads it, [`conform`] gives it the target's types, the target stages it, and
//! [`table`] has the target judge, apply and commit.

mod compare;
mod conform;
mod explain;
mod history;
mod inspect;
mod mend;
mod notify;
mod order;
mod parts;
mod program;
mod pump;
mod retry;
mod steps;
mod survey;
mod table;
mod timeline;
mod watch;

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

pub use explain::TablePlan;
use highwater_core::cluster::Cluster;
use highwater_core::job::{Job, TableJob};
use highwater_core::plan::Request;
use highwater_core::report::{Event, Observer, TableReport};
use highwater_core::source::Source;
use highwater_core::target::Target;
use highwater_core::{Result, Session, Stop, lock};
pub use history::{Action, History, Run};
pub use inspect::{Rejected, TableStatus};
pub use mend::{MendError, Remedy, entry_id};
pub use timeline::{Effect, Stretch};

#[derive(Clone)]
pub struct Engine<'a> {
    pub job: &'a Job,
    pub source: &'a dyn Source,
    pub target: &'a dyn Target,
    pub request: Request,
    /// Stands in for the clock, in the job's zone.
    pub now: Option<String>,
    pub stop: Stop,
    pub observer: &'a Observer<'a>,
    /// Reads the parts of big loads, in place of this machine's threads. Its tasks call [`Engine::do_task`].
    pub cluster: Option<Arc<dyn Cluster>>,
}

/// One table's place in a run.
struct Turn<'a> {
    engine: &'a Engine<'a>,
    table: &'a TableJob,
    /// The job's, with its deadline.
    stop: &'a Stop,
    /// Connections to the source that no table is using, and so may read parts.
    spare_connections: &'a AtomicUsize,
    /// A removal that another table's rows hold up can wait until that table has run.
    may_defer: bool,
    /// An earlier attempt was wrong to presume that no key comes twice.
    needs_settling: AtomicBool,
}

impl Engine<'_> {
    fn session(&self, stop: &Stop) -> Session {
        Session {
            stop: stop.clone(),
            timezone: self.job.timezone.clone(),
            cluster: None,
            max_connections: self.job.max_connections,
        }
    }

    /// The job's tables. The source is asked only if there is a wildcard.
    pub fn tables(&self) -> Result<Vec<TableJob>> {
        let stop = self.stop.within(self.job.timeout);
        let list = || self.source.open(&self.session(&stop))?.tables();
        let listed =
            if self.job.has_wildcard() { retry::persist(self.job.retries, &stop, &|_| {}, list)? } else { Vec::new() };
        Ok(self.job.tables(&listed, self.target.has_schemas()))
    }

    /// Runs the tables, parents before children. One's failure does not stop the others. The reports are in the
    /// order of `tables`.
    pub fn run(&self, tables: &[TableJob]) -> Vec<TableReport> {
        let stop = self.stop.within(self.job.timeout);
        // A target that cannot be asked fails each table with the reason.
        let foreign_keys = if tables.len() > 1 {
            self.target.foreign_keys(&self.session(&stop)).unwrap_or_default()
        } else {
            Vec::new()
        };
        let queue = order::Queue::new(tables, &foreign_keys);
        let workers = tables.len().min(self.job.max_connections).min(self.target.writers());
        let spare_connections = AtomicUsize::new(self.job.max_connections - workers);
        let turn = |place: usize, may_defer| Turn {
            engine: self,
            table: &tables[place],
            stop: &stop,
            spare_connections: &spare_connections,
            may_defer,
            needs_settling: AtomicBool::new(false),
        };

        let outcomes = Mutex::new(Vec::new());
        let work = || {
            while let Some(ticket) = queue.next() {
                let outcome = turn(ticket.place, queue.has_children(ticket.place)).run(TableReport::default());
                if !outcome.is_deferred {
                    (self.observer)(Event::Finished(&outcome.report));
                }
                lock(&outcomes).push((ticket.place, outcome));
            }
            spare_connections.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        };
        std::thread::scope(|scope| {
            (1..workers).for_each(|_| drop(scope.spawn(work)));
            work();
        });

        // Removals go the other way round: children first.
        let mut outcomes = outcomes.into_inner().unwrap_or_default();
        for (place, outcome) in outcomes.iter_mut().rev().filter(|(_, outcome)| outcome.is_deferred) {
            *outcome = turn(*place, false).run(outcome.report.clone());
            (self.observer)(Event::Finished(&outcome.report));
        }
        outcomes.sort_by_key(|(place, _)| *place);
        outcomes.into_iter().map(|(_, outcome)| outcome.report).collect()
    }
}
