//! Reads a selection's parts on several threads, into a queue that is bounded in bytes.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};

use highwater_core::data::{Batch, Batches, Sink};
use highwater_core::source::{Reader, Selection, Source};
use highwater_core::{Error, Result, Session, cores};

/// Each batch is bounded in bytes, so this bounds the queue.
const QUEUED_BATCHES: usize = 4;

/// Runs on the reading threads.
pub type Transform<'a, T> = dyn Fn(Batch) -> Result<T> + Sync + 'a;
pub type Incoming<'a, T> = dyn Iterator<Item = Result<T>> + 'a;

pub struct Pump<'a> {
    pub source: &'a dyn Source,
    /// Holds the snapshot.
    pub reader: &'a mut dyn Reader,
    pub session: &'a Session,
    /// Stops every reader of the session.
    pub abandon: &'a AtomicBool,
    pub spare_connections: &'a AtomicUsize,
}

/// Connections borrowed from the budget.
struct Loan<'a> {
    from: &'a AtomicUsize,
    count: usize,
}

impl<'a> Loan<'a> {
    fn take(from: &'a AtomicUsize, wanted: usize) -> Self {
        let before = from.update(SeqCst, SeqCst, |spare| spare.saturating_sub(wanted));
        Self { from, count: before.min(wanted) }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.from.fetch_add(self.count, SeqCst);
    }
}

impl Pump<'_> {
    /// For a `consume` that reads the other end too. That is one stream, so more than one here would not end sooner.
    pub fn run_beside<T: Send>(
        &mut self,
        selection: &Selection,
        transform: &Transform<T>,
        consume: impl FnOnce(&mut Incoming<T>) -> Result<()>,
    ) -> Result<()> {
        self.run_with(1, selection, transform, consume)
    }

    /// `consume` runs on this thread. Whatever it leaves in the queue is still checked for errors.
    pub fn run<T: Send>(
        &mut self,
        selection: &Selection,
        transform: &Transform<T>,
        consume: impl FnOnce(&mut Incoming<T>) -> Result<()>,
    ) -> Result<()> {
        self.run_with(self.readers(selection), selection, transform, consume)
    }

    /// How many readers are worth having, and allowed.
    pub fn readers(&self, selection: &Selection) -> usize {
        // Undecoded rows cost the reader little, and the target is the slower end.
        let wanted = if selection.undecoded { cores() / 2 } else { cores().max(2) };
        wanted.clamp(1, 1 + self.spare_connections.load(SeqCst))
    }

    fn run_with<T: Send>(
        &mut self,
        readers: usize,
        selection: &Selection,
        transform: &Transform<T>,
        consume: impl FnOnce(&mut Incoming<T>) -> Result<()>,
    ) -> Result<()> {
        let parts = self.reader.split(selection, readers)?;
        let (remaining, abandon) = (&Mutex::new(parts.iter()), self.abandon);
        self.with_crew(readers.min(parts.len()).saturating_sub(1), |helpers| {
            // Each part has a queue of its own, and they are emptied in turn, so rows arrive in the source's order.
            let (turns, queues) = sync_channel(helpers + 1);
            let work = move |reader: &mut dyn Reader| {
                let take_part = || {
                    let (mut remaining, (queue, batches)) = (remaining.lock().ok()?, sync_channel(QUEUED_BATCHES));
                    let part = remaining.next()?;
                    turns.send(batches).ok().map(|()| (part, queue))
                };
                while let Some((part, queue)) = take_part() {
                    let send = |batch| queue.send(Ok(batch)).map_err(|_| Error::Abandoned);
                    if let Err(error) = reader.read(part, &mut |batch| send(transform(batch)?)) {
                        // If the consumer is gone, it has an error of its own.
                        let _ = queue.send(Err(error));
                        return;
                    }
                }
            };
            let meanwhile = || {
                let mut batches = queues.into_iter().flatten();
                let consumed = consume(&mut batches).and_then(|()| batches.try_for_each(|batch| batch.map(drop)));
                consumed.inspect_err(|_| abandon.store(true, SeqCst))
            };
            (work, meanwhile)
        })
    }

    /// Has this reader and up to `helpers` more each do some work on a thread of its own, while this thread does
    /// something else. `jobs` gives both, and is told how many helpers there may be.
    pub fn with_crew<Work, Meanwhile, T>(&mut self, helpers: usize, jobs: impl FnOnce(usize) -> (Work, Meanwhile)) -> T
    where
        Work: FnOnce(&mut dyn Reader) + Clone + Send,
        Meanwhile: FnOnce() -> T,
    {
        let loan = Loan::take(self.spare_connections, helpers);
        let (work, meanwhile) = jobs(loan.count);
        // For each helper: whether it has begun or been dismissed, and the signal that dismisses it.
        let helpers: &Vec<(AtomicBool, Arc<AtomicBool>)> = &(0..loan.count).map(|_| Default::default()).collect();
        let (source, session, reader) = (self.source, self.session, &mut *self.reader);
        std::thread::scope(|scope| {
            for (is_settled, dismissed) in helpers {
                let work = work.clone();
                // Behind a pooler or at a limit, a connection may never come. The parts get read without it.
                scope.spawn(move || {
                    match source.open(&Session { stop: session.stop.or_on(dismissed), ..session.clone() }) {
                        Ok(mut helper) if !is_settled.swap(true, SeqCst) => work(helper.as_mut()),
                        _ => {}
                    }
                });
            }
            scope.spawn(move || {
                work(reader);
                helpers
                    .iter()
                    .filter(|(is_settled, _)| !is_settled.swap(true, SeqCst))
                    .for_each(|(_, dismissed)| dismissed.store(true, SeqCst));
            });
            meanwhile()
        })
    }
}

/// Runs `produce` on another thread. The batches end only once it has succeeded, so `consume` may commit them.
pub fn pipe(
    produce: impl FnOnce(&mut Sink) -> Result<()> + Send,
    consume: impl FnOnce(&mut Batches) -> Result<()>,
) -> Result<()> {
    std::thread::scope(|scope| {
        let (queue, batches) = sync_channel(QUEUED_BATCHES);
        let producer = scope.spawn(move || produce(&mut |batch| queue.send(batch).map_err(|_| Error::Abandoned)));
        let outcome = std::iter::once_with(|| producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        consume(&mut batches.into_iter().map(Ok).chain(outcome.filter_map(|outcome| outcome.err().map(Err))))
    })
}
