//! Small values of the job file: spans of time, counts, shares, and one name or many.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

/// Each unit's spellings, and its usual length in seconds.
const UNITS: [(Unit, &[&str], u64); 7] = [
    (Unit::Second, &["second", "sec", "s"], 1),
    (Unit::Minute, &["minute", "min", "m"], 60),
    (Unit::Hour, &["hour", "h"], 3600),
    (Unit::Day, &["day", "d"], 86_400),
    (Unit::Week, &["week", "w"], 7 * 86_400),
    (Unit::Month, &["month"], 30 * 86_400),
    (Unit::Year, &["year", "y"], 365 * 86_400),
];

/// So many of a unit, as in `3 days` or `15m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub count: u32,
    pub unit: Unit,
}

impl Span {
    /// On the calendar, where a day or a month varies in length. `None` if it is absurdly long.
    pub fn on_calendar(self) -> Option<jiff::Span> {
        let (span, count) = (jiff::Span::new(), i64::from(self.count));
        match self.unit {
            Unit::Second => span.try_seconds(count),
            Unit::Minute => span.try_minutes(count),
            Unit::Hour => span.try_hours(count),
            Unit::Day => span.try_days(count),
            Unit::Week => span.try_weeks(count),
            Unit::Month => span.try_months(count),
            Unit::Year => span.try_years(count),
        }
        .ok()
    }

    pub fn duration(self) -> Duration {
        Duration::from_secs(u64::from(self.count) * UNITS[self.unit as usize].2)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let (count, word) = lower.split_at(lower.find(|c: char| !c.is_ascii_digit()).unwrap_or(lower.len()));
        let word = word.trim_start();
        let spells =
            |spelling: &&str| word == *spelling || (spelling.len() > 1 && word.strip_suffix('s') == Some(spelling));
        let unit = UNITS.iter().find(|(_, spellings, _)| spellings.iter().any(spells));
        count.parse().ok().zip(unit).map(|(count, (unit, ..))| Self { count, unit: *unit }).ok_or_else(|| {
            format!("`{text}` is no span of time: write a whole number and a unit from second to year, as in `3 days`")
        })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}{}", self.count, UNITS[self.unit as usize].1[0], if self.count == 1 { "" } else { "s" })
    }
}

/// A distance along a cursor: a span of time, or a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Time(Span),
    Count(u64),
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Count).or_else(|_| text.parse().map(Self::Time))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(span) => span.fmt(out),
            Self::Count(count) => count.fmt(out),
        }
    }
}

/// How many rows are tolerated: a count, or a percentage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    Count(u64),
    Percent(f64),
}

impl Allowance {
    pub fn allows(self, count: u64, out_of: u64) -> bool {
        match self {
            Self::Count(most) => count <= most,
            Self::Percent(most) => count as f64 * 100.0 <= most * out_of as f64,
        }
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        }
        .ok_or_else(|| format!("`{text}` is neither a count of rows nor a percentage such as `5%`"))
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(out),
            Self::Percent(share) => write!(out, "{share}%"),
        }
    }
}

macro_rules! written_as_text {
    ($($name:ident: $json:tt),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": $json })
            }
        }
    )*};
}

written_as_text!(Span: "string", Amount: ["string", "integer"], Allowance: ["string", "integer"]);

/// A list of texts, where a single one needs no brackets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct List {
    pub items: Vec<String>,
    #[serde(skip)]
    pub bracketed: bool,
}

impl List {
    /// The items of a setting that may be left out.
    pub fn of(list: &Option<Self>) -> &[String] {
        list.as_ref().map_or(&[], |list| &list.items)
    }
}

impl From<Vec<String>> for List {
    fn from(items: Vec<String>) -> Self {
        Self { items, bracketed: true }
    }
}

impl<'de> Deserialize<'de> for List {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = List;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a text, or a list of texts")
            }

            fn visit_str<E>(self, text: &str) -> Result<List, E> {
                Ok(List { items: vec![text.to_owned()], bracketed: false })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<List, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(List::from)
            }
        }

        deserializer.deserialize_any(OneOrMany)
    }
}

impl JsonSchema for List {
    fn schema_name() -> Cow<'static, str> {
        "List".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "array"], "items": { "type": "string" } })
    }
}
