//! Numbers as people write them.

use highwater_core::data::Value;
use highwater_core::data::number::Digits;

/// What may part the thousands, besides whichever of the point and the comma is not the decimal mark.
const GROUP_MARKS: [&str; 5] = [" ", "'", "\u{a0}", "\u{202f}", "\u{2019}"];

pub struct Number {
    pub value: Value<'static>,
    /// Digits before and after the mark.
    pub whole: u32,
    pub scale: u32,
    /// It is no more than digits and a sign, and so means the same under any mark.
    pub is_bare: bool,
    /// It starts with a zero or a plus, as codes and telephone numbers do.
    pub is_code: bool,
}

/// `mark` is the point or the comma.
#[inline]
pub fn parse(text: &str, mark: u8) -> Option<Number> {
    let (is_negative, bytes) = match text.as_bytes() {
        [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => (true, rest),
        // As accountants write them.
        [b'(', rest @ .., b')'] | [rest @ .., b'-'] if rest.contains(&mark) => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    };
    let (mut magnitude, mut at) = (0_u128, 0);
    let mut digits = |at: &mut usize| {
        let start = *at;
        while let Some(digit @ b'0'..=b'9') = bytes.get(*at) {
            magnitude = magnitude.wrapping_mul(10).wrapping_add((digit - b'0').into());
            *at += 1;
        }
        (*at - start) as u32
    };
    let mut whole = digits(&mut at);
    let is_bare = at == bytes.len();
    if !is_bare && bytes[at] != mark {
        let other = if mark == b'.' { "," } else { "." };
        let group = GROUP_MARKS.iter().chain([&other]).find(|group| bytes[at..].starts_with(group.as_bytes()));
        let may_group = (1..=3).contains(&whole) && bytes[0] != b'0';
        while let Some(group) = group.filter(|group| may_group && bytes[at..].starts_with(group.as_bytes())) {
            at += group.len();
            whole += Some(digits(&mut at)).filter(|count| *count == 3)?;
        }
    }
    let has_mark = bytes.get(at) == Some(&mark);
    at += usize::from(has_mark);
    let scale = if has_mark { Some(digits(&mut at)).filter(|count| *count > 0)? } else { 0 };
    // With neither a mark nor a sign, something like 845E84 is a code.
    let has_exponent = matches!(&bytes[at..], [b'e' | b'E', b'+' | b'-', ..])
        || (has_mark && matches!(&bytes[at..], [b'e' | b'E', ..]));
    if whole + scale == 0 || (at < bytes.len() && !has_exponent) {
        return None;
    }
    let is_code = (whole > 1 && bytes[0] == b'0') || (text.starts_with('+') && !has_mark);
    if has_exponent || whole + scale > 38 {
        let kept = bytes[..at]
            .iter()
            .filter_map(|&byte| if byte == mark { Some('.') } else { byte.is_ascii_digit().then_some(byte.into()) });
        let exponent = std::str::from_utf8(&bytes[at..]).ok().filter(|exponent| exponent.len() <= 5)?;
        let plain =
            Digits::parse(&format!("{}{}{exponent}", if is_negative { "-" } else { "" }, kept.collect::<String>()))?
                .to_string();
        let (before, after) =
            plain.trim_start_matches('-').split_once('.').unwrap_or((plain.trim_start_matches('-'), ""));
        let (whole, scale) = (before.len() as u32, after.len() as u32);
        return Some(Number { value: Value::Numeric(plain.into()), whole, scale, is_bare, is_code });
    }
    let scaled = if is_negative { -(magnitude as i128) } else { magnitude as i128 };
    let value =
        i64::try_from(scaled).ok().filter(|_| scale == 0).map_or(Value::Decimal(scaled, scale as u8), Value::Int);
    Some(Number { value, whole, scale, is_bare, is_code })
}
