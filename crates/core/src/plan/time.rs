//! Arithmetic on the calendar and along a cursor.

use std::ops::Bound;

use jiff::civil::Weekday;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan, ZonedDateTime};

use crate::data::{OwnedValue, Type, Value, calendar};
use crate::job::{Amount, Span, Unit, Window};

/// A point in time as a value of the cursor's kind.
pub fn as_cursor(time: &ZonedDateTime, ty: Type) -> Option<OwnedValue> {
    Value::Instant(time.timestamp().as_microsecond()).as_bound(ty, time.time_zone())
}

/// Where a window starts. It is unbounded if that would lie before the beginning of the calendar.
pub fn window_start(
    window: Window,
    now: &ZonedDateTime,
    week_starts: Weekday,
    highest: Option<&OwnedValue>,
    ty: Type,
) -> Bound<OwnedValue> {
    let start = match window {
        Window::Current(unit) => start_of(unit, now, week_starts),
        Window::Exact(span) => before(now, span),
        Window::Full(span) => before(now, span).and_then(|time| start_of(span.unit, &time, week_starts)),
        Window::BehindMax(amount) => {
            let start = highest.and_then(|highest| step_back(highest, amount, now.time_zone()));
            return start.map_or(Bound::Unbounded, Bound::Excluded);
        }
    };
    start.and_then(|start| as_cursor(&start, ty)).map_or(Bound::Unbounded, Bound::Included)
}

pub fn before(time: &ZonedDateTime, span: Span) -> Option<ZonedDateTime> {
    time.checked_sub(span.on_calendar()?).ok()
}

fn start_of(unit: Unit, time: &ZonedDateTime, week_starts: Weekday) -> Option<ZonedDateTime> {
    let date = match unit {
        Unit::Second | Unit::Minute | Unit::Hour => {
            // Going back by elapsed time stays on the right side of a change of the clocks.
            let into_hour = i64::from(time.minute()) * 60 + i64::from(time.second());
            let seconds = into_hour % Span { count: 1, unit }.duration().as_secs() as i64;
            let start = time.checked_sub(SignedDuration::new(seconds, time.subsec_nanosecond())).ok()?;
            // Some clocks change by half an hour, which cuts an hour short.
            let change = time.time_zone().following(start.timestamp()).next().map(|change| change.timestamp());
            let change = change.filter(|change| *change <= time.timestamp() && start.offset() != time.offset());
            return Some(change.map_or(start, |change| change.to_zoned_datetime(time.time_zone().clone())));
        }
        Unit::Day => time.date(),
        Unit::Week => time.date().checked_sub(time.weekday().since(week_starts).days()).ok()?,
        Unit::Month => time.date().first_of_month(),
        Unit::Year => time.date().first_of_year(),
    };
    date.to_zoned_datetime(time.time_zone().clone()).ok()?.start_of_day().ok()
}

/// A cursor value less an amount. `None` where that falls off the end of the type.
pub fn step_back(value: &OwnedValue, amount: Amount, zone: &TimeZone) -> Option<OwnedValue> {
    match (value, amount) {
        (Value::Instant(micros), Amount::Time(span)) => as_cursor(
            &before(&Timestamp::from_microsecond(*micros).ok()?.to_zoned_datetime(zone.clone()), span)?,
            value.ty(),
        ),
        (Value::Date(_) | Value::Timestamp(_), Amount::Time(span)) => {
            let Value::Timestamp(micros) = value.as_bound(Type::TIMESTAMP, zone)? else { return None };
            let earlier = calendar::to_civil(micros)?.checked_sub(span.on_calendar()?).ok()?;
            Value::Timestamp(calendar::from_civil(earlier)).as_bound(value.ty(), zone)
        }
        (Value::Int(int), Amount::Count(count)) => int.checked_sub_unsigned(count).map(Value::Int),
        (Value::Float(float), Amount::Count(count)) => Some(Value::Float(float - count as f64)),
        (Value::Decimal(scaled, scale), Amount::Count(count)) => {
            let step = i128::from(count).checked_mul(10_i128.checked_pow((*scale).into())?)?;
            Some(Value::Decimal(scaled.checked_sub(step)?, *scale))
        }
        (Value::Numeric(text), Amount::Count(_)) => {
            let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            let decimal = value.clone().cast(Type::Decimal(38, u8::try_from(scale).ok()?), zone)?;
            step_back(&decimal, amount, zone)?.cast(Type::Numeric, zone)
        }
        _ => None,
    }
}

/// For an hour that the clocks repeat: the last second before it, and where its second pass starts and ends.
fn repeated_hour(time: &ZonedDateTime) -> Option<[ZonedDateTime; 3]> {
    let zone = time.time_zone();
    let AmbiguousOffset::Fold { before, after } = zone.to_ambiguous_timestamp(time.datetime()).offset() else {
        return None;
    };
    let turn =
        zone.following(before.to_timestamp(time.datetime()).ok()?).next()?.timestamp().to_zoned_datetime(zone.clone());
    let length = before.duration_since(after);
    Some([turn.checked_sub(length + SignedDuration::from_secs(1)).ok()?, turn.clone(), turn.checked_add(length).ok()?])
}

/// A lower bound that also holds on the clock face, which shows earlier times again after it is put back.
pub fn before_repeat(time: ZonedDateTime) -> ZonedDateTime {
    repeated_hour(&time).map_or(time, |[start, ..]| start)
}

/// An upper bound that also holds on the clock face, which has already shown later times.
pub fn after_repeat(time: ZonedDateTime) -> ZonedDateTime {
    repeated_hour(&time).filter(|[_, turn, _]| time >= *turn).map_or(time, |[.., end]| end)
}

/// [`before_repeat`] for a cursor value with no zone.
pub fn value_before_repeat(value: OwnedValue, zone: &TimeZone) -> OwnedValue {
    let Value::Timestamp(micros) = value else { return value };
    let time = calendar::to_civil(micros).and_then(|time| time.to_zoned_datetime(zone.clone()).ok());
    let start = time.and_then(|time| repeated_hour(&time)).and_then(|[start, ..]| as_cursor(&start, value.ty()));
    start.unwrap_or(value)
}
