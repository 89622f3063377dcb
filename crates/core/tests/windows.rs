//! Window arithmetic, across zones with every kind of change of the clocks.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

use std::ops::Bound;

use highwater_core::data::{Type, Value};
use highwater_core::job::{Span, Unit, Window};
use highwater_core::plan::time::{after_repeat, before_repeat, window_start};
use jiff::civil::Weekday;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Among them: a change at midnight, one of half an hour, an offset of 45 minutes and a day that was skipped.
const ZONES: [&str; 7] = [
    "UTC",
    "Europe/Madrid",
    "America/Sao_Paulo",
    "America/Havana",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
    "Pacific/Apia",
];
const UNITS: [Unit; 7] = [Unit::Second, Unit::Minute, Unit::Hour, Unit::Day, Unit::Week, Unit::Month, Unit::Year];

/// Half of them lie within a few hours of a change of the clocks.
fn moments() -> impl Strategy<Value = ZonedDateTime> {
    (prop::sample::select(&ZONES[..]), 1_200_000_000..1_900_000_000_i64, prop::option::of(-10_000..10_000_i64))
        .prop_map(|(zone, second, near)| {
            let time = Timestamp::from_second(second).unwrap().in_tz(zone).unwrap();
            let change = time.time_zone().following(time.timestamp()).next().map(|change| change.timestamp());
            change
                .zip(near)
                .map_or(time.clone(), |(change, near)| (change + SignedDuration::from_secs(near)).in_tz(zone).unwrap())
        })
}

fn start(window: Window, now: &ZonedDateTime, week_starts: Weekday) -> ZonedDateTime {
    let Bound::Included(Value::Instant(micros)) = window_start(window, now, week_starts, None, Type::INSTANT) else {
        panic!("no start")
    };
    Timestamp::from_microsecond(micros).unwrap().to_zoned_datetime(now.time_zone().clone())
}

/// Names the period that a time lies in, by what the clock and the calendar show.
fn period(time: &ZonedDateTime, unit: Unit, week_starts: Weekday) -> String {
    let first_day =
        std::iter::successors(Some(time.date()), |day| day.yesterday().ok()).find(|day| day.weekday() == week_starts);
    let format = ["%F %T %z", "%F %H:%M %z", "%F %H %z", "%F", "", "%Y-%m", "%Y"][unit as usize];
    if unit == Unit::Week { first_day.unwrap().to_string() } else { time.strftime(format).to_string() }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_current_period_starts_at_its_first_instant(now in moments(), unit in prop::sample::select(&UNITS[..]), day in 0..7_i8) {
        let week_starts = Weekday::Monday.wrapping_add(day);
        let found = start(Window::Current(unit), &now, week_starts);
        prop_assert!(found <= now);
        prop_assert_eq!(period(&found, unit, week_starts), period(&now, unit, week_starts));
        prop_assert_ne!(period(&(&found - SignedDuration::from_micros(1)), unit, week_starts), period(&now, unit, week_starts));
    }

    #[test]
    fn a_full_span_is_the_period_that_the_exact_one_starts_in(now in moments(), unit in prop::sample::select(&UNITS[..]), count in 0..40_u32) {
        let exact = start(Window::Exact(Span { count, unit }), &now, Weekday::Sunday);
        prop_assert!(exact <= now);
        prop_assert_eq!(start(Window::Full(Span { count, unit }), &now, Weekday::Sunday), start(Window::Current(unit), &exact, Weekday::Sunday));
    }

    #[test]
    fn hours_elapse_and_days_keep_the_time_on_the_clock(now in moments(), count in 1..400_u32) {
        let back = |unit| start(Window::Exact(Span { count, unit }), &now, Weekday::Sunday);
        prop_assert_eq!(now.duration_since(&back(Unit::Hour)), SignedDuration::from_hours(count.into()));
        let on_the_clock = now.datetime() - SignedDuration::from_hours(24 * i64::from(count));
        let exists = on_the_clock.to_zoned_datetime(now.time_zone().clone()).unwrap().datetime() == on_the_clock;
        prop_assert!(!exists || back(Unit::Day).datetime() == on_the_clock);
    }

    #[test]
    fn bounds_hold_on_the_clock_face_too(now in moments(), seconds in 0..8000_i64) {
        let step = SignedDuration::from_secs(seconds);
        // A bound just before a repeated hour is safe as it is, and one inside it is moved out.
        prop_assert!(before_repeat(now.clone()).datetime() <= (&now + step).datetime());
        prop_assert!(after_repeat(now.clone()).datetime() >= (&now - step).datetime());
    }
}
