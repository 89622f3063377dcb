//! Converting a value to another type exactly, or not at all.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use serde::de::IgnoredAny;

use super::number::{self, DECIMAL_NAN, Digits};
use super::{Type, Value, calendar};

impl<'a> Value<'a> {
    /// The same value in another type. `zone` relates instants to timestamps that have no zone.
    #[inline(always)]
    pub fn cast(self, ty: Type, zone: &TimeZone) -> Option<Self> {
        match (&self, ty) {
            (Self::Null, _) => Some(Self::Null),
            (Self::Int(int), Type::Int64) => Some(Self::Int(*int)),
            (Self::Int(int), Type::Int32) => i32::try_from(*int).is_ok().then_some(Self::Int(*int)),
            (Self::Int(int), Type::Int16) => i16::try_from(*int).is_ok().then_some(Self::Int(*int)),
            (Self::Float(float), Type::Float64) => Some(Self::Float(*float)),
            (Self::Date(days), Type::Date) => Some(Self::Date(*days)),
            (Self::Timestamp(micros), Type::TIMESTAMP) => Some(Self::Timestamp(*micros)),
            (Self::Instant(micros), Type::INSTANT) => Some(Self::Instant(*micros)),
            (_, Type::Decimal(precision, scale)) => self.to_decimal(precision, scale),
            _ => self.convert(ty, zone),
        }
    }

    /// The rarer casts, which are too long to be repeated in each loop over values.
    fn convert(self, ty: Type, zone: &TimeZone) -> Option<Self> {
        let whole = |micros: &i64, digits: u8| {
            digits >= 6 || calendar::is_infinite(*micros) || micros % 10_i64.pow(6 - u32::from(digits)) == 0
        };
        match ty {
            Type::Unknown => None,
            Type::Bool => self.to_bool().map(Self::Bool),
            Type::Int16 => self.to_int().filter(|int| i16::try_from(*int).is_ok()).map(Self::Int),
            Type::Int32 => self.to_int().filter(|int| i32::try_from(*int).is_ok()).map(Self::Int),
            Type::Int64 => self.to_int().map(Self::Int),
            Type::Float32 => self.to_float().filter(|float| fits_single(*float)).map(Self::Float),
            Type::Float64 => self.to_float().map(Self::Float),
            Type::Decimal(precision, scale) => self.to_decimal(precision, scale),
            Type::Numeric => self.into_numeric().map(Self::Numeric),
            Type::Text(None) => self.into_text().map(Self::Text),
            Type::Json => {
                self.into_text().filter(|text| serde_json::from_str::<IgnoredAny>(text).is_ok()).map(Self::Text)
            }
            Type::Text(Some(room)) => {
                self.into_text().filter(|text| text.chars().count() <= room as usize).map(Self::Text)
            }
            Type::Char(width) => {
                let text = self.into_text()?;
                let padding = (width as usize).checked_sub(text.chars().count())?;
                Some(if padding == 0 { Self::Text(text) } else { Self::text(format!("{text}{}", " ".repeat(padding))) })
            }
            Type::Bytes => match self {
                Self::Bytes(_) => Some(self),
                other => other.into_text().map(|text| Self::Bytes(text.into_owned().into_bytes().into())),
            },
            Type::Uuid => match self {
                Self::Uuid(_) => Some(self),
                Self::Text(text) => uuid::Uuid::try_parse(&text).ok().map(|uuid| Self::Uuid(uuid.into_bytes())),
                _ => None,
            },
            Type::Date => self
                .to_civil(zone)
                .filter(|micros| calendar::midnight(calendar::day_of(*micros)) == Some(*micros))
                .map(|micros| Self::Date(calendar::day_of(micros))),
            Type::Time(digits) => match self {
                Self::Time(micros) => Some(micros),
                Self::Text(text) => calendar::parse_time(&text),
                _ => None,
            }
            .filter(|micros| whole(micros, digits))
            .map(Self::Time),
            Type::Timestamp(digits) => self.to_civil(zone).filter(|micros| whole(micros, digits)).map(Self::Timestamp),
            Type::Instant(digits) => self.to_instant(zone).filter(|micros| whole(micros, digits)).map(Self::Instant),
        }
    }

    /// This value as a bound on a column of type `ty`: of its kind, and rounded down to the day for a date.
    pub fn as_bound(&self, ty: Type, zone: &TimeZone) -> Option<Self> {
        match ty {
            Type::Unknown => Some(self.clone()),
            Type::Date => self.to_civil(zone).map(|micros| Self::Date(calendar::day_of(micros))),
            Type::Timestamp(_) => self.to_civil(zone).map(Self::Timestamp),
            Type::Instant(_) => self.to_instant(zone).map(Self::Instant),
            _ if ty.is_number() && self.ty().is_number() => Some(self.clone()),
            _ if ty.is_number() => self.clone().cast(Type::Int64, zone).or(self.clone().cast(Type::Numeric, zone)),
            _ if ty.is_text() => self.clone().cast(Type::TEXT, zone),
            _ => self.clone().cast(ty, zone),
        }
    }

    /// The number as an integer, or else as a double, where one of them reads back as the same number.
    pub fn as_machine_number(&self) -> Option<Value<'static>> {
        let float = || self.to_float().filter(|float| float.is_finite()).map(Value::Float);
        self.to_int().map(Value::Int).or_else(float)
    }

    /// Whether a delete flag is set.
    pub fn is_true(&self) -> bool {
        self.to_bool() == Some(true)
    }

    fn to_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::Text(text) => match text.trim().to_ascii_lowercase().as_str() {
                "true" | "t" | "1" => Some(true),
                "false" | "f" | "0" => Some(false),
                _ => None,
            },
            Self::Bytes(bytes) => Some(bytes.as_ref() == [1]).filter(|set| *set || bytes.as_ref() == [0]),
            other => other.to_int().filter(|int| matches!(int, 0 | 1)).map(|int| int == 1),
        }
    }

    fn to_int(&self) -> Option<i64> {
        match self {
            Self::Int(int) => Some(*int),
            Self::Bool(value) => Some((*value).into()),
            other => other.to_scaled(0)?.try_into().ok(),
        }
    }

    /// The value's digits, if it is a number or text that spells one. `007` is a code, not a number.
    fn as_number(&self) -> Option<Digits> {
        match self {
            Self::Bool(value) => Self::Int((*value).into()).digits(),
            Self::Text(text) if matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) => None,
            Self::Text(_) => self.digits(),
            _ if self.ty().is_number() => self.digits(),
            _ => None,
        }
    }

    fn special_number(&self) -> Option<f64> {
        match self {
            Self::Float(float) if !float.is_finite() => Some(*float),
            Self::Decimal(DECIMAL_NAN, _) => Some(f64::NAN),
            Self::Numeric(text) | Self::Text(text) if number::is_special(text) => text.parse().ok(),
            _ => None,
        }
    }

    #[inline(always)]
    fn to_decimal(&self, precision: u8, scale: u8) -> Option<Self> {
        let (scaled, limit) = (self.to_scaled(scale)?, number::power_of_ten(precision)?);
        (scaled == DECIMAL_NAN || scaled.unsigned_abs() < limit as u128).then_some(Self::Decimal(scaled, scale))
    }

    #[inline]
    fn to_scaled(&self, wanted: u8) -> Option<i128> {
        let unit = number::power_of_ten(wanted)?;
        match *self {
            Self::Int(int) => i128::from(int).checked_mul(unit),
            Self::Decimal(scaled, scale) if scale == wanted => Some(scaled),
            Self::Decimal(scaled, scale) if scale < wanted && scaled != DECIMAL_NAN => {
                scaled.checked_mul(number::power_of_ten(wanted - scale)?)
            }
            Self::Decimal(scaled, scale @ ..=18) if wanted == 0 && i64::try_from(scaled).is_ok() => {
                let (scaled, unit) = (scaled as i64, 10_i64.pow(scale.into()));
                (scaled % unit == 0).then_some((scaled / unit).into())
            }
            // Two decimals of up to 15 digits never share a double, so a round trip proves this one right.
            Self::Float(float) if wanted <= 15 && (float * unit as f64).abs() < 1e15 => {
                let scaled = (float * unit as f64).round();
                (scaled / unit as f64 == float).then_some(scaled as i128)
            }
            _ if self.special_number().is_some_and(f64::is_nan) => Some(DECIMAL_NAN),
            _ => self.as_number()?.scaled(wanted).filter(|scaled| *scaled != DECIMAL_NAN),
        }
    }

    fn to_float(&self) -> Option<f64> {
        match *self {
            Self::Float(float) => Some(float),
            Self::Int(int) if int.unsigned_abs() <= 1 << 53 => Some(int as f64),
            Self::Decimal(scaled, scale @ ..=15) if scaled.unsigned_abs() < 10_u128.pow(15) => {
                Some(scaled as i64 as f64 / 10_i64.pow(scale.into()) as f64)
            }
            _ => self.special_number().or_else(|| {
                let digits = self.as_number()?;
                let float = digits.to_string().parse().ok()?;
                (Self::Float(float).digits()? == digits).then_some(float)
            }),
        }
    }

    fn into_numeric(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Numeric(text) => Some(text),
            Self::Int(_) | Self::Float(_) | Self::Decimal(..) => Some(self.to_string().into()),
            Self::Text(text) if number::is_special(&text) => Some(text),
            other => other.as_number().map(|digits| digits.to_string().into()),
        }
    }

    fn into_text(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Text(text) => Some(text),
            Self::Bytes(bytes) => String::from_utf8(bytes.into_owned()).ok().map(Cow::from),
            other => Some(other.to_string().into()),
        }
    }

    fn to_civil(&self, zone: &TimeZone) -> Option<i64> {
        match self {
            Self::Date(days) => calendar::midnight(*days),
            Self::Timestamp(micros) => Some(*micros),
            Self::Instant(micros) => calendar::on_the_clock(*micros, zone),
            Self::Text(text) => parse(text)?.to_civil(zone),
            _ => None,
        }
    }

    fn to_instant(&self, zone: &TimeZone) -> Option<i64> {
        match self {
            Self::Instant(micros) => Some(*micros),
            Self::Text(text) => parse(text)?.to_instant(zone),
            other => calendar::instant_of(other.to_civil(zone)?, zone),
        }
    }
}

fn parse(text: &str) -> Option<Value<'static>> {
    let calendar::Parsed { micros, offset } = calendar::parse_timestamp(text)?;
    offset.map_or(Some(Value::Timestamp(micros)), |offset| micros.checked_sub(offset).map(Value::Instant))
}

fn fits_single(float: f64) -> bool {
    float.is_nan() || f64::from(float as f32) == float || number::widen(float as f32) == float
}
