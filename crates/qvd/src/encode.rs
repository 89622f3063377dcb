//! From a value to a symbol. A value gets a number if that reads back as the same value, and is text otherwise.

use std::collections::HashSet;

use highwater_core::data::{Column, Type, Value, calendar, number};
use jiff::tz::TimeZone;
use qvd_codec::{Field, NumberFormat, Sameness, Symbol, Symbols, serial};

use crate::decode::EPOCH;
use crate::pattern::Pattern;

/// Qlik shows no more than 14 digits of a number that has no text.
const SHOWN_IN_FULL: u128 = 10_u128.pow(14);

/// A new field for a column, with the format and tags that Qlik would give it.
pub fn field_for(column: &Column) -> Field {
    let with_point = |format| NumberFormat { decimal_separator: ".".to_owned(), ..format };
    let (number_format, tags): (_, &[&str]) = match column.ty {
        Type::Bool | Type::Int16 | Type::Int32 | Type::Int64 | Type::Decimal(_, 0) => {
            (NumberFormat::new("INTEGER", "###0"), &["$numeric", "$integer"])
        }
        Type::Decimal(_, scale) => {
            let format = NumberFormat::new("FIX", &format!("###0.{}", "0".repeat(scale.into())));
            (NumberFormat { decimals: scale.into(), ..with_point(format) }, &["$numeric"])
        }
        Type::Float32 | Type::Float64 | Type::Numeric => (NumberFormat::default(), &["$numeric"]),
        Type::Date => (NumberFormat::new("DATE", "YYYY-MM-DD"), &["$numeric", "$integer", "$timestamp", "$date"]),
        Type::Time(_) => (with_point(NumberFormat::new("TIME", "hh:mm:ss[.ffffff]")), &["$numeric"]),
        Type::Timestamp(_) | Type::Instant(_) => {
            (with_point(NumberFormat::new("TIMESTAMP", "YYYY-MM-DD hh:mm:ss[.ffffff]")), &["$numeric", "$timestamp"])
        }
        Type::Unknown => (NumberFormat::default(), &[]),
        Type::Text(_) | Type::Char(_) | Type::Json | Type::Bytes | Type::Uuid => {
            (NumberFormat::default(), &["$ascii", "$text"])
        }
    };
    Field { number_format, tags: tags.iter().map(|tag| (*tag).to_owned()).collect(), ..Field::named(&column.name) }
}

pub struct Encoder {
    ty: Type,
    style: Style,
    text: String,
}

/// How new values are written, so that they look like those that the field has.
enum Style {
    /// Numbers get a text where Qlik would not show them exactly without one.
    Own,
    /// Numbers have no text, and the field's format shows them.
    Bare,
    /// Every number has a text, which for a time follows the pattern.
    Dual(Option<Pattern>),
    /// Text that spells a number plainly gets that number too, unless it is among these, the bits of the field's numbers.
    Mixed(HashSet<u64>),
}

impl Encoder {
    pub fn new(ty: Type) -> Self {
        Self { ty, style: Style::Own, text: String::new() }
    }

    /// For a field that another program began.
    pub fn imitating(ty: Type, field: &Field, symbols: &Symbols) -> Self {
        let pattern = &field.number_format.pattern;
        let style = match symbols.iter().find(|symbol| symbol.number().is_some()) {
            None => Style::Own,
            Some(_) if ty.is_text() => {
                Style::Mixed(symbols.iter().filter_map(Symbol::number).map(f64::to_bits).collect())
            }
            Some(Symbol::Dual(..)) if is_time(ty) => Style::Dual(Pattern::parse(pattern)),
            Some(Symbol::Dual(..)) if pattern.is_empty() => Style::Dual(None),
            Some(_) => Style::Bare,
        };
        Self { style, ..Self::new(ty) }
    }

    pub fn sameness(&self) -> Sameness {
        match self.ty {
            ty if is_time(ty) => Sameness::Time,
            ty if ty.is_number() || ty == Type::Bool => Sameness::Number,
            _ => Sameness::Text,
        }
    }

    /// `None` for NULL.
    #[inline]
    pub fn symbol<'a>(&'a mut self, value: &'a Value) -> Option<Symbol<'a>> {
        Some(match *value {
            Value::Null => return None,
            Value::Text(ref text) => self.text_symbol(text),
            Value::Bool(flag) => self.number_symbol(&Value::Int(flag.into())),
            Value::Int(_) | Value::Float(_) | Value::Decimal(..) | Value::Numeric(_) => self.number_symbol(value),
            Value::Date(days) => self.time_symbol(value, calendar::midnight(days), EPOCH),
            Value::Time(micros) => self.time_symbol(value, Some(micros), 0),
            Value::Timestamp(micros) | Value::Instant(micros) => {
                self.time_symbol(&Value::Timestamp(micros), Some(micros), EPOCH)
            }
            Value::Bytes(_) | Value::Uuid(_) => Symbol::Text(self.spell(value)),
        })
    }

    fn spell(&mut self, value: &Value) -> &str {
        self.text.clear();
        // Writing to a string cannot fail.
        let _ = value.write(&mut self.text);
        &self.text
    }

    fn text_symbol<'a>(&self, text: &'a str) -> Symbol<'a> {
        let Style::Mixed(taken) = &self.style else { return Symbol::Text(text) };
        let is_free = |number: &f64| !taken.contains(&number.to_bits()) && text != "-0";
        let number =
            text.parse().ok().filter(|number: &f64| number.abs() < SHOWN_IN_FULL as f64 && number.to_string() == text);
        number.filter(is_free).map_or(Symbol::Text(text), |number| Symbol::Dual(number, text))
    }

    fn number_symbol(&mut self, value: &Value) -> Symbol<'_> {
        let needs_text = match (&self.style, value) {
            (Style::Bare, _) | (Style::Own, Value::Float(_)) => false,
            (Style::Own, Value::Int(integer)) => i32::try_from(*integer).is_err(),
            (Style::Own, Value::Decimal(scaled, _)) => scaled.unsigned_abs() >= SHOWN_IN_FULL,
            _ => true,
        };
        match value.clone().cast(Type::Float64, &TimeZone::UTC).filter(Value::is_finite) {
            Some(Value::Float(number)) if needs_text => Symbol::Dual(number, number::trim_zeros(self.spell(value))),
            Some(Value::Float(number)) => Symbol::Number(number),
            _ => Symbol::Text(number::trim_zeros(self.spell(value))),
        }
    }

    /// `micros` count from a time that lies `origin` after the start of Qlik's day zero.
    fn time_symbol(&mut self, value: &Value, micros: Option<i64>, origin: i64) -> Symbol<'_> {
        let exact = |micros: i64| {
            let since_zero = micros.checked_add(origin).filter(|_| value.is_finite())?;
            let number = serial::from_micros(since_zero);
            (serial::to_micros(number) == Some(since_zero)).then_some((number, micros))
        };
        match (micros.and_then(exact), &self.style) {
            (None, _) => Symbol::Text(self.spell(value)),
            (Some((number, _)), Style::Bare) => Symbol::Number(number),
            (Some((number, micros)), Style::Dual(Some(pattern))) => {
                self.text = pattern.show(micros);
                Symbol::Dual(number, &self.text)
            }
            (Some((number, _)), _) => Symbol::Dual(number, self.spell(value)),
        }
    }
}

fn is_time(ty: Type) -> bool {
    ty.is_dated() || matches!(ty, Type::Time(_))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::value_of;

    #[test]
    fn values_of_every_size_read_back() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (integer, scale) = (dice.i64(..) >> dice.u32(..64), dice.u8(..=38));
            let scaled = dice.i128(..) >> dice.u32(2..128);
            let values = [
                Value::Int(integer),
                Value::Float(Some(f64::from_bits(dice.u64(..))).filter(|float| !float.is_nan()).unwrap_or(0.1)),
                Value::Decimal(scaled, scale),
                Value::Decimal(scaled / 100 * 100, 2),
                Value::Numeric(number::trim_zeros(&Value::Decimal(scaled, scale).to_string()).to_owned().into()),
                Value::Date((integer % 100_000_000) as i32),
                Value::Time(integer.rem_euclid(calendar::DAY)),
                Value::Timestamp(integer / 2),
                Value::Instant(integer / 2),
                Value::Bytes(integer.to_be_bytes().to_vec().into()),
                Value::Uuid(scaled.to_le_bytes()),
            ];
            for value in values {
                let mut encoder = Encoder::new(value.ty());
                assert_eq!(value_of(encoder.symbol(&value).unwrap(), value.ty()), Some(value.clone()));
            }
        }
    }

    #[test]
    fn a_value_has_a_number_only_where_that_is_exact() {
        for (value, symbol) in [
            (Value::Int(7), Symbol::Number(7.0)),
            (Value::Int(5_000_000_000), Symbol::Dual(5e9, "5000000000")),
            (Value::Int((1 << 53) + 1), Symbol::Text("9007199254740993")),
            (Value::Decimal(1050, 2), Symbol::Number(10.5)),
            (Value::Date(0), Symbol::Dual(25569.0, "1970-01-01")),
            (Value::Instant(calendar::DAY / 4), Symbol::Dual(25569.25, "1970-01-01 06:00:00")),
            (Value::text("7"), Symbol::Text("7")),
        ] {
            assert_eq!(Encoder::new(value.ty()).symbol(&value), Some(symbol));
        }
    }
}
