//! Where reading starts, with every safeguard, and why.

use std::ops::Bound;

use jiff::{SignedDuration, ZonedDateTime};

use super::{Context, Refusal, time};
use crate::data::{Column, OwnedValue, Type, Value, calendar};
use crate::filter::{Range, value_of};
use crate::job::{Amount, List, Window};
use crate::variable::Variables;
use crate::watermark::Mark;

/// Timestamps this long before the last run are read again, for clocks that are set outside the transaction.
const OVERLAP: SignedDuration = SignedDuration::from_mins(1);
/// The same where open transactions cannot be seen.
pub const BLIND_OVERLAP: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug)]
pub struct Resume {
    /// What the target is known to hold. The next safe mark starts from here.
    pub base: Mark,
    /// The base, moved back by the safeguards. `None` means from the start.
    pub value: Option<OwnedValue>,
    pub last_run: Option<ZonedDateTime>,
    pub this_run: ZonedDateTime,
    pub window: Bound<OwnedValue>,
    pub reasons: Vec<String>,
}

impl Resume {
    /// `ty` is the cursor's type, or `Unknown` where there is no cursor.
    pub fn find(context: &Context, ty: Type) -> Result<Self, Refusal> {
        check_kinds(context, ty)?;
        let (settings, now) = (&context.job.settings, &context.clock.now);
        let mut resume = Self {
            base: Mark::default(),
            value: None,
            last_run: None,
            this_run: time::after_repeat(now.clone()),
            window: Bound::Unbounded,
            reasons: Vec::new(),
        };
        let highest = highest(context, ty);
        if let Some(since) = &context.request.since {
            resume.start_at(context, since, ty)?;
        } else if context.is_first_load() {
            let why = if context.request.full_refresh { "--full-refresh" } else { "the target is missing or empty" };
            resume.reasons.push(format!("first load: {why}"));
        } else if !settings.mode().copies_all() {
            resume.find_base(context, highest.clone(), ty);
            resume.add_safeguards(context, ty);
        }
        if let Some(window) = settings.window.filter(|_| !context.is_first_load()) {
            // With no older rows there is no gap to catch a late commit, so the window waits for it.
            let anchor = if settings.keeps_older() { highest } else { resume.base.value.clone() };
            resume.window = time::window_start(window, now, context.job.week_starts, anchor.as_ref(), ty);
        }
        Ok(resume)
    }

    fn start_at(&mut self, context: &Context, since: &str, ty: Type) -> Result<(), Refusal> {
        let (settings, zone) = (&context.job.settings, context.clock.now.time_zone());
        let (by_value, by_clock) = (settings.cursor.is_some(), settings.reads_by_clock());
        self.value = Value::text(since.to_owned()).as_bound(ty, zone).filter(|_| by_value);
        self.last_run = calendar::parse_moment(since, zone);
        if (by_clock && self.last_run.is_none()) || (by_value && !by_clock && self.value.is_none()) {
            let expected = if by_clock { "a time".to_owned() } else { format!("a value of the cursor's type, {ty}") };
            return Err(Refusal::BadSince { value: since.to_owned(), expected });
        }
        self.base = Mark { value: self.value.clone(), clock: self.last_run.as_ref().map(ZonedDateTime::timestamp) };
        self.reasons.push("--since says where to start".to_owned());
        Ok(())
    }

    fn find_base(&mut self, context: &Context, highest: Option<OwnedValue>, ty: Type) {
        let zone = context.clock.now.time_zone();
        // Starting over would clear rows that a procedure may no longer be able to make.
        let has_source = context.job.settings.procedure.is_none();
        let (base, reason) = match context.standing.stream.as_ref().filter(|_| has_source) {
            _ if has_source && context.request.new_source => (Mark::default(), "--new-source: everything is read once"),
            Some(stream) if stream.cursor != List::of(&context.job.settings.cursor) => {
                (Mark::default(), "the cursor has changed: everything is read once")
            }
            Some(stream) => {
                let safe = stream.watermark.safe.value.as_ref().and_then(|safe| safe.as_bound(ty, zone));
                let value = safe.clone().zip(highest).map(|(safe, highest)| highest.lower(safe));
                let reason = match () {
                    _ if stream.watermark.is_held() => "held back by transactions that were open during earlier runs",
                    _ if value != safe => "the target's newest rows are gone, so it carries on from what is there",
                    _ => "carries on from the last run",
                };
                (Mark { value, clock: stream.watermark.safe.clock }, reason)
            }
            None => (Mark { value: highest, clock: None }, "carries on from the target's highest value"),
        };
        self.base = base;
        self.reasons.push(reason.to_owned());
    }

    fn add_safeguards(&mut self, context: &Context, ty: Type) {
        let (settings, now) = (&context.job.settings, &context.clock.now);
        let zone = now.time_zone();
        let (overlap, words) = match context.clock.blind_after {
            None => (OVERLAP, "open transactions are watched, and the minute before the last run is read again"),
            Some(_) => (BLIND_OVERLAP, "open transactions cannot be seen, so 15 minutes' worth is read again"),
        };
        let overlapped =
            |time: jiff::Timestamp| time.checked_sub(overlap).ok().map(|time| time.to_zoned_datetime(zone.clone()));
        self.value = self.base.value.clone();
        self.last_run = self.base.clock.and_then(overlapped);
        let recent = self.last_run.clone().or_else(|| overlapped(now.timestamp()));
        if let Some(recent) = recent.filter(|_| ty.is_dated()).and_then(|recent| time::as_cursor(&recent, ty)) {
            self.value = self.value.take().map(|value| value.lower(recent));
        }
        if ty.is_dated() || settings.reads_by_clock() || context.clock.blind_after.is_some() {
            self.reasons.push(words.to_owned());
        }
        if let Some(lookback) = settings.lookback {
            self.value = self.value.take().and_then(|value| time::step_back(&value, lookback, zone));
            if let Amount::Time(span) = lookback {
                self.last_run = self.last_run.take().and_then(|time| time::before(&time, span));
            }
            self.reasons.push(format!("`lookback` goes back a further {lookback}"));
        }
        self.value = self.value.take().map(|value| time::value_before_repeat(value, zone));
        self.last_run = self.last_run.take().map(time::before_repeat);
    }

    /// The lower bound of what is read: the resume point or the window's start, whichever comes first.
    pub fn start(&self, context: &Context, ty: Type) -> Bound<OwnedValue> {
        let settings = &context.job.settings;
        let point = match &self.last_run {
            _ if !settings.since_last_run() => self.value.clone(),
            last_run => last_run.as_ref().and_then(|time| time::as_cursor(time, ty)),
        };
        let point = point.map_or(Bound::Unbounded, Bound::Included);
        let gap_first = match (value_of(&point), value_of(&self.window)) {
            (Some(point), Some(window)) => point.compare(window).is_none_or(|order| order.is_le()),
            (point, _) => point.is_none(),
        };
        let no_window = settings.window.is_none() || context.is_first_load();
        if no_window || (gap_first && settings.keeps_older()) { point } else { self.window.clone() }
    }

    /// The stretch of the cursor that is read, unless that is all of it.
    pub fn range(&self, context: &Context, cursor: &[Column], ty: Type) -> Option<Range> {
        let end = time::as_cursor(&self.this_run, if ty == Type::Date { Type::TIMESTAMP } else { ty });
        let to = end.filter(|_| context.job.settings.since_last_run()).map_or(Bound::Unbounded, Bound::Excluded);
        let range = Range { to, ..Range::starting(cursor, self.start(context, ty)) };
        (!cursor.is_empty() && (value_of(&range.from).is_some() || value_of(&range.to).is_some())).then_some(range)
    }

    /// What the variables stand for in the source's SQL.
    pub fn variables(&self, context: &Context, cursor: Vec<String>, ty: Type) -> Variables {
        let start = value_of(&self.start(context, ty)).cloned();
        Variables {
            cursor,
            cursor_type: Some(ty).filter(|ty| *ty != Type::Unknown),
            last_value: start.clone(),
            window_start: start,
            last_run: self.last_run.clone(),
            this_run: Some(self.this_run.clone()),
            delta: None,
        }
    }
}

/// The target's highest value, or the one that was remembered when the last run left it empty.
fn highest(context: &Context, ty: Type) -> Option<OwnedValue> {
    let stream = context.standing.stream.as_ref();
    let remembered =
        stream.filter(|stream| stream.left_empty).and_then(|stream| stream.watermark.latest().value.as_ref());
    context.standing.highest.as_ref().or(remembered)?.as_bound(ty, context.clock.now.time_zone())
}

fn check_kinds(context: &Context, ty: Type) -> Result<(), Refusal> {
    let settings = &context.job.settings;
    let is_time = |amount: Amount| matches!(amount, Amount::Time(_));
    let window_is_time = |window| if let Window::BehindMax(amount) = window { is_time(amount) } else { true };
    let wants_time = [
        ("window", settings.window.map(window_is_time)),
        ("lookback", settings.lookback.map(is_time)),
        ("since: last_run", settings.since_last_run().then_some(true)),
    ];
    for (setting, wants_time) in wants_time {
        let needed = match wants_time {
            _ if ty == Type::Unknown => continue,
            Some(true) if !ty.is_dated() => "a date or a timestamp",
            Some(false) if !ty.is_number() => "a number",
            _ => continue,
        };
        return Err(Refusal::CursorKind { setting, needed, cursor: List::of(&settings.cursor).join(", "), ty });
    }
    Ok(())
}
