//! SQLite's declared types and loosely typed values, to logical ones and back.

use highwater_core::data::{Column, Type, Value, calendar, number};
use jiff::tz::TimeZone;
use rusqlite::types::ValueRef;

/// A double holds every decimal of this many digits exactly enough to read it back.
const DIGITS_IN_A_DOUBLE: u8 = 15;

/// Each name also picks the column's affinity. `BLOB` in a name keeps SQLite from rounding a long number that is
/// stored as text.
pub fn declaration(ty: Type) -> String {
    let name = match ty {
        Type::Decimal(precision @ ..=DIGITS_IN_A_DOUBLE, scale) => return format!("DECIMAL({precision},{scale})"),
        Type::Decimal(precision, scale) => return format!("DECIMAL_BLOB({precision},{scale})"),
        Type::Numeric => "NUMERIC_BLOB",
        Type::Bool => "BOOLEAN",
        Type::Int16 | Type::Int32 | Type::Int64 => "INTEGER",
        Type::Float32 | Type::Float64 => "REAL",
        Type::Unknown | Type::Text(_) | Type::Char(_) => "TEXT",
        Type::Json => "JSON_TEXT",
        Type::Bytes => "BLOB",
        Type::Uuid => "UUID",
        Type::Date => "DATE",
        Type::Time(_) => "TIME",
        Type::Timestamp(_) => "TIMESTAMP",
        Type::Instant(_) => "TIMESTAMPTZ",
    };
    name.to_owned()
}

/// Whether some values of the type are stored as text, and others as numbers.
pub fn is_long_number(ty: Type) -> bool {
    ty == Type::Numeric || matches!(ty, Type::Decimal(precision, _) if precision > DIGITS_IN_A_DOUBLE)
}

/// What a declared type suggests. SQLite enforces neither it nor any length.
pub fn declared(declaration: &str) -> Type {
    let lower = declaration.to_ascii_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| lower.contains(part));
    match lower.split(['(', ' ']).next().unwrap_or_default() {
        "numeric_blob" => Type::Numeric,
        "decimal" | "numeric" | "decimal_blob" if has(&["("]) => {
            lower.replace("_blob", "").parse().unwrap_or(Type::Unknown)
        }
        "bool" | "boolean" => Type::Bool,
        "json_text" => Type::Json,
        "uuid" => Type::Uuid,
        "date" => Type::Date,
        "time" => Type::TIME,
        "timestamptz" => Type::INSTANT,
        "timestamp" if has(&["with time zone"]) => Type::INSTANT,
        "timestamp" | "datetime" => Type::TIMESTAMP,
        _ if has(&["int"]) => Type::Int64,
        _ if has(&["char", "clob", "text"]) => Type::TEXT,
        _ if has(&["blob"]) => Type::Bytes,
        _ if has(&["real", "floa", "doub"]) => Type::Float64,
        _ => Type::Unknown,
    }
}

/// The column that SQLite keeps a source's column in: one that is described as it was created.
pub fn column_for(incoming: &Column) -> Column {
    Column::new(&incoming.name, declared(&declaration(incoming.ty)))
}

/// A stored value as one of type `ty`, if it is exactly that.
#[inline]
pub fn decode<'a>(stored: ValueRef<'a>, ty: Type, zone: &TimeZone) -> Option<Value<'a>> {
    let value = match stored {
        ValueRef::Null => return Some(Value::Null),
        ValueRef::Integer(int) if ty == Type::Int64 => return Some(Value::Int(int)),
        ValueRef::Integer(int) => Value::Int(int),
        ValueRef::Real(float) => Value::Float(float),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) if ty == Type::Bytes => return Some(Value::Bytes(bytes.into())),
        ValueRef::Blob(_) => return None,
        ValueRef::Text(bytes) => {
            let text = std::str::from_utf8(bytes).ok()?;
            match ty {
                Type::Text(None) => return Some(Value::text(text)),
                // Any other spelling would not be found again by its key.
                Type::Uuid if text.len() != 36 || text.contains(|letter: char| letter.is_ascii_uppercase()) => {
                    return None;
                }
                _ if ty.is_number() && !is_long_number(ty) && !number::is_special(text) => return None,
                _ => Value::text(text),
            }
        }
    };
    if matches!(ty, Type::Instant(_)) { value.cast(ty, &TimeZone::UTC) } else { value.cast(ty, zone) }
}

/// The next type to try for a column whose type `ty` does not hold a stored value.
pub fn widen(ty: Type, stored: ValueRef) -> Type {
    match (ty, stored) {
        (_, ValueRef::Null) => ty,
        (_, ValueRef::Blob(_)) | (Type::Text(_), _) => Type::Bytes,
        (Type::Unknown | Type::Bool, ValueRef::Integer(_)) => Type::Int64,
        (Type::Unknown | Type::Bool | Type::Int64, ValueRef::Real(_)) => Type::Float64,
        (Type::Float64 | Type::Decimal(..), ValueRef::Integer(_) | ValueRef::Real(_)) => Type::Numeric,
        (Type::Unknown | Type::Date, ValueRef::Text(bytes)) => {
            let text = std::str::from_utf8(bytes).unwrap_or_default();
            let is_time = calendar::parse_timestamp(text).is_some();
            let spelled = |ty: &Type| {
                Value::text(text)
                    .cast(*ty, &TimeZone::UTC)
                    .is_some_and(|value| value.is_finite() && value.to_string() == text)
            };
            let dated = [Type::Date, Type::TIMESTAMP].into_iter().find(spelled);
            dated.or((ty == Type::Date && is_time).then_some(Type::TIMESTAMP)).unwrap_or(Type::TEXT)
        }
        _ => Type::TEXT,
    }
}

/// How a value is stored. Text that has to be spelled out goes into `buffer`.
#[inline(always)]
pub fn encode<'a>(value: &'a Value, buffer: &'a mut String) -> ValueRef<'a> {
    let spelled = |value: &Value, buffer: &'a mut String| {
        buffer.clear();
        // Writing to a string cannot fail.
        let _ = value.write(buffer);
        buffer.as_str()
    };
    match value {
        Value::Null => ValueRef::Null,
        Value::Bool(value) => ValueRef::Integer((*value).into()),
        Value::Int(int) => ValueRef::Integer(*int),
        // SQLite would turn NaN into NULL.
        Value::Float(float) if !float.is_nan() => ValueRef::Real(*float),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
        Value::Decimal(..) | Value::Numeric(_) => match value.as_machine_number() {
            Some(Value::Int(int)) => ValueRef::Integer(int),
            Some(Value::Float(float)) => ValueRef::Real(float),
            _ => ValueRef::Text(number::trim_zeros(spelled(value, buffer)).as_bytes()),
        },
        // SQLite's own convention for UTC is to write no offset.
        Value::Instant(micros) => ValueRef::Text(spelled(&Value::Timestamp(*micros), buffer).as_bytes()),
        _ => ValueRef::Text(spelled(value, buffer).as_bytes()),
    }
}
