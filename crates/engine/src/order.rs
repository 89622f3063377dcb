//! Which table may run next.

use std::sync::{Condvar, Mutex};

use highwater_core::catalog::ForeignKey;
use highwater_core::job::TableJob;
use highwater_core::name::TableName;
use highwater_core::source::Origin;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Waiting,
    Running,
    Done,
}

pub struct Queue {
    /// For each table, those that its foreign keys and checks refer to.
    parents: Vec<Vec<usize>>,
    /// For each table, earlier ones that it may be reading.
    predecessors: Vec<Vec<usize>>,
    stages: Mutex<Vec<Stage>>,
    changed: Condvar,
}

/// A table's permission to run. Dropping it lets its children go.
pub struct Ticket<'a> {
    queue: &'a Queue,
    pub place: usize,
}

impl Queue {
    pub fn new(tables: &[TableJob], foreign_keys: &[ForeignKey]) -> Self {
        let named = |names: &[TableName], among: std::ops::Range<usize>| -> Vec<usize> {
            among.filter(|&other| names.iter().any(|name| name.resembles(&tables[other].target))).collect()
        };
        let parents = tables.iter().enumerate().map(|(place, table)| {
            let referred =
                foreign_keys.iter().filter(|key| key.child.resembles(&table.target)).map(|key| key.parent.clone());
            let mut parents = named(&referred.chain(table.parents()).collect::<Vec<_>>(), 0..tables.len());
            parents.retain(|&parent| parent != place);
            parents
        });
        let predecessors = tables.iter().enumerate().map(|(place, TableJob { settings, origin, .. })| match origin {
            // SQL in the target may use any table, so it keeps its place in the job.
            _ if settings.before.is_some() || settings.after.is_some() || settings.procedure.is_some() => {
                (0..place).collect()
            }
            Origin::Table(name) if settings.from.is_some() => named(&[TableName::parse(name)], 0..place),
            _ => Vec::new(),
        });
        Self {
            parents: parents.collect(),
            predecessors: predecessors.collect(),
            stages: Mutex::new(vec![Stage::Waiting; tables.len()]),
            changed: Condvar::new(),
        }
    }

    pub fn has_children(&self, place: usize) -> bool {
        self.parents.iter().any(|parents| parents.contains(&place))
    }

    /// Waits until a table is ready. `None` once all have started.
    pub fn next(&self) -> Option<Ticket<'_>> {
        let mut stages = self.stages.lock().ok()?;
        loop {
            let waiting = || (0..stages.len()).filter(|&place| stages[place] == Stage::Waiting);
            let are_done = |others: &[usize]| others.iter().all(|&other| stages[other] == Stage::Done);
            let first = waiting().next()?;
            let ready = waiting().find(|&place| are_done(&self.parents[place]) && are_done(&self.predecessors[place]));
            // Tables that wait for each other have to start somewhere.
            let in_a_circle = || waiting().find(|&place| are_done(&self.parents[place])).unwrap_or(first);
            if let Some(place) = ready.or_else(|| (!stages.contains(&Stage::Running)).then(in_a_circle)) {
                stages[place] = Stage::Running;
                return Some(Ticket { queue: self, place });
            }
            stages = self.changed.wait(stages).ok()?;
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.queue.stages.lock().iter_mut().for_each(|stages| stages[self.place] = Stage::Done);
        self.queue.changed.notify_all();
    }
}
