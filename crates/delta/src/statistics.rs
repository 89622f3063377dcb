//! What the log says of a file's values, by which files are skipped unopened.

use highwater_core::data::{Column, OwnedValue, Type, Value, calendar};
use highwater_dataset::{Bounds, Snapshot};
use highwater_parquet::ParquetFile;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// Times in statistics are no finer than this.
const MILLISECOND: i64 = 1000;
/// Many programs pass these numbers through a double, which is exact only below this many units.
const EXACT_DECIMALS: u128 = 10_u128.pow(15);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Statistics {
    /// With the rows that a deletion vector hides.
    pub num_records: Option<u64>,
    min_values: Map<String, Json>,
    max_values: Map<String, Json>,
    null_count: Map<String, Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tight_bounds: Option<bool>,
}

impl Statistics {
    /// `file` has one row group, of these columns.
    pub fn of(file: &ParquetFile, columns: &[Column]) -> Self {
        let mut all = Self { num_records: file.segments().first().copied(), ..Self::default() };
        for (place, Column { name, ty, .. }) in columns.iter().enumerate() {
            all.null_count.extend(file.null_count(0, place).map(|count| (name.clone(), count.into())));
            let bounds = file.bounds(0, place).filter(|_| *ty != Type::Numeric);
            if let Some((low, high)) = bounds.and_then(|it| spell(it.low, 0).zip(spell(it.high, MILLISECOND - 1))) {
                all.min_values.insert(name.clone(), low);
                all.max_values.insert(name.clone(), high);
            }
        }
        all
    }

    /// Widened by whatever a writer may have cut off.
    pub fn bounds(&self, Column { name, ty, .. }: &Column) -> Option<Bounds> {
        let (low, high) = (parse(self.min_values.get(name)?, *ty)?, parse(self.max_values.get(name)?, *ty)?);
        let high = match high {
            Value::Text(start) => Value::text(format!("{start}{}", char::MAX)),
            other => shifted(other, MILLISECOND),
        };
        let has_nulls = self.null_count.get(name).and_then(Json::as_u64) != Some(0);
        Some(Bounds { low: shifted(low, -MILLISECOND), high, has_nulls })
    }
}

fn shifted(value: OwnedValue, micros: i64) -> OwnedValue {
    match value {
        Value::Timestamp(time) => Value::Timestamp(time.saturating_add(micros)),
        Value::Instant(time) => Value::Instant(time.saturating_add(micros)),
        other => other,
    }
}

/// `None` for a value that some reader would get wrong. `rounding` is added to a time before it is cut.
fn spell(value: OwnedValue, rounding: i64) -> Option<Json> {
    let civil = |micros| calendar::to_civil(micros).filter(|time| time.year() >= 1);
    let time = |micros: i64| civil(micros.checked_add(rounding)?.div_euclid(MILLISECOND) * MILLISECOND);
    Some(match value {
        Value::Int(int) => int.into(),
        Value::Decimal(scaled, _) if scaled.unsigned_abs() < EXACT_DECIMALS => {
            value.to_string().parse::<f64>().ok()?.into()
        }
        Value::Text(text) => text.into(),
        Value::Date(days) => civil(calendar::midnight(days)?)?.date().to_string().into(),
        Value::Timestamp(micros) => format!("{:.3}", time(micros)?).into(),
        Value::Instant(micros) => format!("{:.3}Z", time(micros)?).into(),
        _ => return None,
    })
}

fn parse(json: &Json, ty: Type) -> Option<OwnedValue> {
    let cast = |text: String| Value::text(text).cast(ty, &TimeZone::UTC);
    match (json, ty) {
        (Json::Number(number), Type::Int16 | Type::Int32 | Type::Int64) => number.as_i64().map(Value::Int),
        (Json::Number(number), Type::Decimal(..)) => cast(number.to_string())
            .filter(|value| matches!(value, Value::Decimal(scaled, _) if scaled.unsigned_abs() < EXACT_DECIMALS)),
        (Json::String(text), _) if ty.is_text() || ty.is_dated() => cast(text.clone()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(ty: Type, low: &str, high: &str) -> Option<(String, String)> {
        let json = format!(r#"{{"minValues": {{"c": {low}}}, "maxValues": {{"c": {high}}}}}"#);
        let bounds = serde_json::from_str::<Statistics>(&json).unwrap().bounds(&Column::new("c", ty))?;
        Some((bounds.low.to_string(), bounds.high.to_string()))
    }

    #[test]
    fn what_other_writers_cut_off_is_allowed_for() {
        let time = r#""2024-01-01T01:00:00.123+01:00""#;
        assert_eq!(bounds(Type::INSTANT, time, time).unwrap().1, "2024-01-01 00:00:00.124000+00:00");
        assert!(bounds(Type::TEXT, r#""a""#, r#""ab""#).unwrap().1.as_str() > "abzé");
        assert_eq!(bounds(Type::Decimal(12, 2), "-1.5", "7"), Some(("-1.50".into(), "7.00".into())));
        assert_eq!(bounds(Type::Decimal(38, 0), "1", "9007199254740992.0"), None);
    }

    #[test]
    fn times_are_rounded_outwards() {
        assert_eq!(spell(Value::Timestamp(-1), 0).unwrap(), "1969-12-31T23:59:59.999");
        assert_eq!(spell(Value::Instant(1), MILLISECOND - 1).unwrap(), "1970-01-01T00:00:00.001Z");
    }
}
