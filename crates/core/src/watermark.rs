//! How far it is safe to resume, given that a transaction may commit behind rows that were already loaded.
//!
//! Each run probes the source's highest value, then lists the open transactions, then takes its snapshot. Any
//! value up to the probe was drawn before it, by a transaction that had ended or is on the list. So the probe
//! becomes safe with the first run whose snapshot is taken after all of those have ended.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::data::OwnedValue;

/// Somebody's open transaction in the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transaction {
    pub id: String,
    /// What an operator needs to find it.
    pub description: String,
    /// It may have been seen under another id: PostgreSQL gives a new one when a transaction is prepared for a
    /// two-phase commit, and MySQL at its first write.
    pub prepared: bool,
}

/// What a run probed: the highest cursor value, and the clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub value: Option<OwnedValue>,
    pub clock: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watermark {
    /// Nothing can appear behind this any more.
    pub safe: Mark,
    /// Later marks, oldest first.
    waiting: Vec<Waiting>,
    open: Vec<Held>,
    probes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Waiting {
    mark: Mark,
    probe: u64,
    not_before: Option<Timestamp>,
}

/// An open transaction, with the first probe that it holds back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub transaction: Transaction,
    pub since: Timestamp,
    probe: u64,
}

/// What one run saw before it took its snapshot.
pub struct Sighting {
    pub mark: Mark,
    pub now: Timestamp,
    pub open: Vec<Transaction>,
    /// Where transactions cannot be seen: how long they are given to end.
    pub grace: Option<SignedDuration>,
    /// Transactions first seen before this are no longer waited for.
    pub give_up_before: Option<Timestamp>,
}

impl Watermark {
    pub fn open(&self) -> &[Held] {
        &self.open
    }

    pub fn is_held(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// The newest mark, safe or not.
    pub fn latest(&self) -> &Mark {
        self.waiting.last().map_or(&self.safe, |waiting| &waiting.mark)
    }

    /// The watermark to commit with the rows that are read after this sighting.
    pub fn advance(&self, sighting: Sighting) -> Self {
        let Sighting { mark, now, open, grace, give_up_before } = sighting;
        let probe = self.probes + 1;
        let open = self.follow(open, now, probe);
        let awaited = || open.iter().filter(|held| give_up_before.is_none_or(|limit| held.since > limit));

        let mark = Mark { value: mark.value.or_else(|| self.safe.value.clone()), ..mark };
        let not_before = grace.and_then(|grace| now.checked_add(grace).ok());
        let mut next = Self { safe: self.safe.clone(), waiting: Vec::new(), open: Vec::new(), probes: probe };
        for waiting in self.waiting.iter().cloned().chain([Waiting { mark, probe, not_before }]) {
            let held = awaited().any(|held| held.probe <= waiting.probe);
            if next.waiting.is_empty() && !held && waiting.not_before.is_none_or(|time| time <= now) {
                next.safe = waiting.mark;
                continue;
            }
            // Of marks that will become safe together only the newest matters, which keeps the queue short.
            let minute = |waiting: &Waiting| waiting.not_before.map(|time| time.as_second().div_euclid(60));
            next.waiting.pop_if(|earlier| {
                minute(earlier) == minute(&waiting)
                    && !awaited().any(|held| earlier.probe < held.probe && held.probe <= waiting.probe)
            });
            next.waiting.push(waiting);
        }
        Self { open, ..next }
    }

    /// Matches the open transactions to those that earlier runs saw.
    fn follow(&self, open: Vec<Transaction>, now: Timestamp, probe: u64) -> Vec<Held> {
        let known = |id: &str| self.open.iter().find(|held| held.transaction.id == id);
        let ended =
            |held: &&Held| !held.transaction.prepared && open.iter().all(|still| still.id != held.transaction.id);
        let oldest_ended = self.open.iter().filter(ended).min_by_key(|held| held.probe);
        let follow = |transaction: &Transaction| {
            // A newly prepared transaction may be any of those that seem to have ended.
            let earlier = known(&transaction.id).or(oldest_ended.filter(|_| transaction.prepared));
            let (since, probe) = earlier.map_or((now, probe), |held| (held.since, held.probe));
            Held { transaction: transaction.clone(), since, probe }
        };
        open.iter().map(follow).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value;

    fn at(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    /// A run in minute `n` that probes the value `n`. Ids that start with `prepared` are prepared.
    fn sighting(n: i64, open: &[&str]) -> Sighting {
        let transaction = |id: &&str| Transaction {
            id: (*id).to_owned(),
            description: String::new(),
            prepared: id.starts_with("prepared"),
        };
        let open = open.iter().map(transaction).collect();
        let mark = Mark { value: Some(Value::Int(n)), clock: Some(at(n)) };
        Sighting { mark, now: at(n), open, grace: None, give_up_before: None }
    }

    fn safe_values(runs: impl IntoIterator<Item = Sighting>) -> Vec<Option<i64>> {
        let mut watermark = Watermark::default();
        let advance = |sighting| {
            watermark = watermark.advance(sighting);
            assert!(watermark.waiting.len() <= 16);
            watermark.safe.value.as_ref().map(|value| value.to_string().parse().unwrap())
        };
        runs.into_iter().map(advance).collect()
    }

    #[test]
    fn a_transaction_holds_back_every_probe_taken_while_it_is_open() {
        let runs = [sighting(1, &[]), sighting(2, &["a"]), sighting(3, &["a"]), sighting(4, &[])];
        assert_eq!(safe_values(runs), [Some(1), Some(1), Some(1), Some(4)]);
    }

    #[test]
    fn a_database_that_is_never_quiet_still_advances() {
        let runs = [sighting(1, &["a"]), sighting(2, &["a", "b"]), sighting(3, &["b", "c"]), sighting(4, &["d"])];
        assert_eq!(safe_values(runs), [None, None, Some(1), Some(3)]);
    }

    #[test]
    fn preparing_a_transaction_does_not_end_it() {
        let runs = [sighting(1, &[]), sighting(2, &["a"]), sighting(3, &["prepared"]), sighting(4, &[])];
        assert_eq!(safe_values(runs), [Some(1), Some(1), Some(1), Some(4)]);
    }

    #[test]
    fn the_queue_stays_short_however_long_a_transaction_lasts() {
        assert_eq!(safe_values((0..1000).map(|n| sighting(n, &["a", &format!("short {n}")]))).last(), Some(&None));
    }

    #[test]
    fn a_transaction_that_was_given_up_on_stays_so() {
        let runs = (1..6).map(|n| Sighting { give_up_before: Some(at(n - 2)), ..sighting(n, &["a"]) });
        assert_eq!(safe_values(runs), [None, None, Some(3), Some(4), Some(5)]);
    }

    #[test]
    fn unseen_transactions_get_their_grace() {
        let grace = Some(SignedDuration::from_mins(15));
        let safe = safe_values((0..100).map(|n| Sighting { grace, ..sighting(n, &[]) }));
        assert_eq!((safe[14], safe[15], safe[99]), (None, Some(0), Some(84)));
    }
}
