//! The type of a field that another program wrote. Its symbols decide, and its format and tags are hints.

use highwater_core::data::Type;
use qvd_codec::{Field, Symbol, Symbols};

/// The serial numbers of the years 1 to 9999.
const CALENDAR: std::ops::Range<f64> = -693_593.0..2_958_466.0;
/// A double tells apart all numbers of so many digits.
const EXACT_DIGITS: usize = 15;

pub fn type_of(field: &Field, symbols: &Symbols) -> Type {
    let all = |test: fn(f64) -> bool| symbols.iter().all(|symbol| symbol.number().is_some_and(test));
    let is_whole = |number: f64| number.fract() == 0.0 && number.abs() <= (1_u64 << 53) as f64;
    let kind = field.number_format.kind.as_str();
    let says_date = kind == "DATE" || (kind != "TIMESTAMP" && field.has_tag("$date"));
    let says_timestamp = kind == "TIMESTAMP" || (kind != "INTERVAL" && field.has_tag("$timestamp"));
    let shows_its_number = |symbol| match symbol {
        Symbol::Number(_) => true,
        Symbol::Dual(_, text) => matches!(kind, "MONEY" | "FIX") || is_spelled_number(text),
        Symbol::Text(_) => false,
    };
    let is_unadorned = |symbol| !matches!(symbol, Symbol::Dual(number, text) if text != number.to_string());
    if symbols.is_empty() {
        Type::Unknown
    } else if kind == "TIME" && all(|number| (0.0..=1.0).contains(&number)) {
        Type::TIME
    } else if (says_date || says_timestamp) && all(|number| CALENDAR.contains(&number)) {
        if says_date && all(is_whole) { Type::Date } else { Type::TIMESTAMP }
    } else if symbols.iter().all(shows_its_number) {
        if all(is_whole) && symbols.iter().all(is_unadorned) { Type::Int64 } else { Type::Float64 }
    } else {
        Type::TEXT
    }
}

/// Whether a dual's text says nothing but its number, in any locale. Labels, codes and times say more.
fn is_spelled_number(text: &str) -> bool {
    let core = text.trim_matches(|letter: char| !letter.is_alphanumeric() && !".,".contains(letter));
    let is_code = matches!(core.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let is_too_long = core.len() > EXACT_DIGITS && core.bytes().all(|byte| byte.is_ascii_digit());
    // Without a point or a sign, 845E84 is more likely a code than a power of ten.
    let is_scientific = || core.contains(['.', '+', '-']) && core.parse::<f64>().is_ok();
    let is_plain =
        core.chars().all(|letter| letter.is_ascii_digit() || letter.is_whitespace() || ".,'’".contains(letter));
    !core.is_empty() && !is_code && !is_too_long && (is_plain || is_scientific())
}

#[cfg(test)]
mod tests {
    use super::is_spelled_number;

    #[test]
    fn numbers_are_told_from_labels_and_codes() {
        for number in ["0", "-1", "10.0", "0.5", ".5", "$1,200.50", "1 200,50 €", "(12)", "12%", "1.5e-07", "1e+20"] {
            assert!(is_spelled_number(number), "{number}");
        }
        for other in ["", "Jan", "Q1", "007", "845E84", "10:30", "2024-01", "1/4/2010", "1234567890123456789"] {
            assert!(!is_spelled_number(other), "{other}");
        }
    }
}
