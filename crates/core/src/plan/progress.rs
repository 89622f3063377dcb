//! How a run moves the saved state on.

use std::ops::Bound;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::resume::{BLIND_OVERLAP, Resume};
use super::{Context, Goal, time, up_to_now};
use crate::change::{Build, Change, Feed};
use crate::data::{Column, OwnedValue, Type};
use crate::filter::Range;
use crate::job::{List, Settings};
use crate::report::Counts;
use crate::source::Selection;
use crate::state::{Identity, LastRun, SourceId, Stream, TableState};
use crate::watermark::{Mark, Sighting, Transaction, Watermark};

/// A transaction that has held the resume point back for this long is named in a warning.
const LONG_HOLD: SignedDuration = SignedDuration::from_mins(5);
/// With the last one, the state remembers twenty runs.
const EARLIER_RUNS: usize = 19;

#[derive(Clone, Debug)]
pub struct Progress {
    state: TableState,
    name: String,
    /// As it is saved if the run does not get further than the last one.
    pub stream: Stream,
    /// How to look at the source before reading it. `None` where the resume point stays as it is.
    pub watch: Option<Watch>,
    /// How far files will have been read.
    pub bookmark: Option<serde_json::Value>,
    /// Set where the run is to record the versions at which both ends are equal.
    pub source_version: Option<String>,
    /// Whether this counts as the table's last run.
    is_load: bool,
    started: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Watch {
    pub probes: Vec<Probe>,
    pub cursor_type: Type,
    pub by_clock: bool,
    /// For each column of the key: its fixed value, or `None` where the probe reads it.
    key: Vec<Option<OwnedValue>>,
    /// The safe value, where nothing but a higher one can move the resume point.
    at_rest: Option<OwnedValue>,
    horizon: Timestamp,
    grace: Option<SignedDuration>,
    give_up_before: Option<Timestamp>,
}

/// A selection of one cursor column, followed by the key's columns.
pub type Probe = Selection;

impl Progress {
    pub(super) fn new(context: &Context, change: &Change, source: Option<SourceId>) -> Self {
        let (standing, settings) = (context.standing, &context.job.settings);
        let mut state = standing.state.clone();
        let loaded = Column::names(&change.columns());
        state.made |= change.table.build == Build::Create;
        state.columns.retain(|name| !loaded.contains(name) && Column::find(&change.table.columns, name).is_some());
        state.columns.extend(loaded.iter().cloned());
        state.key.clone_from(&change.key);
        if settings.tag.is_none() || standing.is_empty {
            state.streams.clear();
        }
        let cursor = List::of(&settings.cursor).to_vec();
        // Where another tool filled the table, its highest value still counts after a backfill or a repair.
        let inherited = || {
            let mut watermark = Watermark::default();
            watermark.safe.value.clone_from(&standing.highest);
            Stream { cursor: cursor.clone(), watermark, ..Stream::default() }
        };
        let mut stream = standing.stream.clone().unwrap_or_else(inherited);
        if context.is_first_load() || context.request.new_source || stream.cursor != cursor {
            stream =
                Stream { cursor, last_run: stream.last_run, earlier_runs: stream.earlier_runs, ..Stream::default() };
        }
        Self {
            state,
            name: context.job.stream_name(),
            stream: Stream { source, columns: loaded, ..stream },
            watch: None,
            bookmark: None,
            source_version: None,
            is_load: false,
            started: context.clock.now.timestamp(),
        }
    }

    /// Makes this a run that moves the resume point. `read` is what it reads, and `cursor` the source's columns.
    pub(super) fn advancing(
        mut self,
        context: &Context,
        resume: &Resume,
        change: &Change,
        read: Option<(&Selection, &[Column])>,
    ) -> Self {
        let (settings, now) = (&context.job.settings, &context.clock.now);
        self.is_load = context.request.goal == Goal::Load;
        self.stream.settings = settings_hash(settings);
        self.stream.row_choice = row_choice_hash(settings);
        self.stream.equal_at = None;
        self.stream.watermark.safe = resume.base.clone();
        let Some((selection, cursor)) = read.filter(|_| !settings.mode().copies_all()) else { return self };

        let key: Vec<_> = change.named_fields(&change.key).collect();
        let probe = |column: &Column| {
            let from = selection.filter.range.as_ref().map_or(Bound::Unbounded, |range| range.from.clone());
            let range = Range { from, ..up_to_now(column, now) };
            let columns = [column].into_iter().chain(key.iter().filter_map(|field| field.source())).cloned().collect();
            Selection { columns, filter: selection.filter.within(Some(range)), undecoded: false, ..selection.clone() }
        };
        let cursor_type = selection.variables.cursor_type.unwrap_or(Type::Unknown);
        let by_value = !cursor.is_empty() && !settings.since_last_run();
        let is_blind = context.clock.blind_after.is_some();
        let watermark = &self.stream.watermark;
        let is_waiting = watermark.is_held() || !watermark.open().is_empty();
        let goes_by_value_alone = !is_waiting && !settings.reads_by_clock() && resume.value == resume.base.value;
        // What had reached a replica by an earlier run is still there, though it may no longer say so.
        let arrived = context.clock.blind_after.map(|blind| watermark.safe.clock.into_iter().fold(blind, Ord::max));
        self.watch = Some(Watch {
            probes: cursor.iter().filter(|_| by_value).map(probe).collect(),
            cursor_type,
            by_clock: settings.reads_by_clock(),
            key: key
                .iter()
                .map(|field| if let Feed::Constant(value) = &field.feed { Some(value.clone()) } else { None })
                .collect(),
            at_rest: resume.value.clone().filter(|_| goes_by_value_alone),
            horizon: arrived.map_or(now.timestamp(), |arrived| arrived.min(now.timestamp())),
            grace: (is_blind && by_value && !cursor_type.is_dated()).then_some(BLIND_OVERLAP),
            give_up_before: settings
                .max_hold
                .and_then(|span| time::before(now, span))
                .as_ref()
                .map(ZonedDateTime::timestamp),
        });
        self
    }

    /// The number that this run's error rows carry.
    pub(super) fn run_number(context: &Context) -> u64 {
        context.standing.stream.as_ref().and_then(|stream| stream.last_run.as_ref()).map_or(1, |run| run.number + 1)
    }

    /// Whether the probed row is at the resume point, which then stays as it is whatever transactions are open.
    pub fn rests_at(&self, top: Option<&[OwnedValue]>) -> bool {
        let at_rest = self.watch.as_ref().and_then(|watch| watch.at_rest.as_ref());
        at_rest.is_some() && top.and_then(<[_]>::first) == at_rest
    }

    /// The stream after a run that probed the row `top` and then saw `open`, with warnings about long holds.
    pub fn sighted(&self, top: Option<Vec<OwnedValue>>, open: Vec<Transaction>) -> (Stream, Vec<String>) {
        let mut stream = self.stream.clone();
        stream.bookmark = self.bookmark.clone().or(stream.bookmark);
        let Some(watch) = &self.watch else { return (stream, Vec::new()) };
        let rests = self.rests_at(top.as_deref());
        let mut top = top.into_iter().flatten();
        let mark = Mark { value: top.next(), clock: Some(watch.horizon) };
        if mark.value.is_some() {
            stream.witness = watch.key.iter().filter_map(|fixed| fixed.clone().or_else(|| top.next())).collect();
        }
        if rests {
            return (stream, Vec::new());
        }
        let Watch { grace, give_up_before, .. } = *watch;
        stream.watermark = stream.watermark.advance(Sighting { mark, now: self.started, open, grace, give_up_before });
        let warnings = stream.watermark.open().iter().filter_map(|held| {
            let (who, since) = (&held.transaction.description, held.since);
            if give_up_before.is_some_and(|limit| since <= limit) {
                Some(format!(
                    "{who} has outlasted `max_hold`. Rows that it commits may be missed: run `verify` afterwards"
                ))
            } else {
                (self.started.duration_since(since) >= LONG_HOLD).then(|| {
                    format!("{who} has held the resume point back since {since:.0}. End it, or set `max_hold`")
                })
            }
        });
        let warnings = warnings.collect();
        (stream, warnings)
    }

    /// The state to commit.
    pub fn finish(&self, mut stream: Stream, counts: Counts, seconds: f64, identity: Identity) -> TableState {
        if self.is_load {
            let number = stream.last_run.as_ref().map_or(1, |run| run.number + 1);
            let run = LastRun { number, started: self.started, seconds, counts };
            stream.earlier_runs.extend(stream.last_run.replace(run));
            stream.earlier_runs.drain(..stream.earlier_runs.len().saturating_sub(EARLIER_RUNS));
            stream.left_empty = counts.inserted + counts.updated + counts.unchanged == 0;
        }
        self.with(stream, identity)
    }

    /// The state to commit with a window that is cleared from `start`, or whole, but not yet filled.
    pub fn unfilled(&self, start: Option<OwnedValue>, identity: Identity) -> TableState {
        self.with(Stream { unfilled_from: Some(start.unwrap_or(OwnedValue::Null)), ..self.stream.clone() }, identity)
    }

    /// The stream with which the next run starts where this one did, and does not take the table for fresh.
    pub fn to_be_redone(&self) -> Stream {
        Stream { settings: String::new(), ..self.stream.clone() }
    }

    /// The state for a target that a failed run leaves half changed.
    pub fn unfinished(&self, identity: Identity) -> TableState {
        self.with(self.to_be_redone(), identity)
    }

    fn with(&self, stream: Stream, identity: Identity) -> TableState {
        let mut state = TableState { identity, ..self.state.clone() };
        state.streams.insert(self.name.clone(), stream);
        state
    }
}

pub(super) fn settings_hash(settings: &Settings) -> String {
    let mut json = serde_json::to_value(settings).unwrap_or_default();
    // Leaving out what is not set keeps the hash the same when Highwater gains a setting.
    json.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    crate::name::fingerprint(&json.to_string())
}

pub(super) fn row_choice_hash(settings: &Settings) -> String {
    settings_hash(&Settings {
        query: settings.query.clone(),
        condition: settings.condition.clone(),
        ..Settings::default()
    })
}
