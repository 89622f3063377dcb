//! From a symbol to a value.

use highwater_core::data::calendar::DAY;
use highwater_core::data::{Type, Value};
use jiff::tz::TimeZone;
use qvd_codec::{Symbol, serial};

/// From Qlik's day zero to 1970, in microseconds.
pub const EPOCH: i64 = serial::UNIX_EPOCH as i64 * DAY;

/// `None` if the symbol is no value of the type.
#[inline]
pub fn value_of(symbol: Symbol<'_>, ty: Type) -> Option<Value<'_>> {
    let since_1970 = |number| serial::to_micros(number)?.checked_sub(EPOCH);
    let value = match (ty, symbol.number()) {
        (Type::Text(_) | Type::Json, _) => return Some(Value::Text(symbol.text())),
        (Type::Bytes, _) => Value::Bytes(hex::decode(symbol.text().strip_prefix("\\x")?).ok()?.into()),
        (_, None) => Value::Text(symbol.text()),
        (Type::Time(_), Some(number)) => {
            Value::Time(serial::to_micros(number).filter(|micros| (0..=DAY).contains(micros))?)
        }
        (Type::Date | Type::Timestamp(_), Some(number)) => Value::Timestamp(since_1970(number)?),
        (Type::Instant(_), Some(number)) => Value::Instant(since_1970(number)?),
        (_, Some(number)) if f64::from(number as i32) == number => Value::Int(number as i64),
        (_, Some(number)) => Value::Float(number),
    };
    if value.ty() == ty { Some(value) } else { value.cast(ty, &TimeZone::UTC) }
}
