//! Qlik's patterns for dates and times, such as `M/D/YYYY h:mm:ss[.fff] TT`.

use highwater_core::data::calendar::{self, DAY, SECOND};

/// Runs of one character.
pub struct Pattern(Vec<(char, usize)>);

impl Pattern {
    /// `None` if it is empty, or has a part that depends on a language, such as a month's name.
    pub fn parse(pattern: &str) -> Option<Self> {
        let letters: Vec<_> = pattern.chars().collect();
        let runs: Vec<_> = letters.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
        let is_known = |&(letter, length): &(char, usize)| {
            matches!((letter, length), ('Y', 2 | 4) | ('M' | 'D' | 'h' | 'm' | 's', 1 | 2) | ('f', 1..=6) | ('T', 2))
                || !(letter.is_alphabetic() || letter == '\'')
        };
        (!runs.is_empty() && runs.iter().all(is_known)).then_some(Self(runs))
    }

    /// `micros` count from 1970.
    pub fn show(&self, micros: i64) -> String {
        let (year, month, day) = calendar::civil_from_days(micros.div_euclid(DAY));
        let (seconds, fraction) = (micros.rem_euclid(DAY) / SECOND, micros.rem_euclid(SECOND));
        let (hour, has_half_days) = (seconds / 3600, self.0.contains(&('T', 2)));
        let (mut text, mut is_optional) = (String::new(), false);
        for &(letter, width) in &self.0 {
            let padded = |number: i64| format!("{number:0width$}");
            text += &match letter {
                '[' | ']' => {
                    is_optional = letter == '[';
                    continue;
                }
                _ if is_optional && fraction == 0 => continue,
                'Y' => padded(if width == 2 { year.rem_euclid(100) } else { year }),
                'M' => padded(month),
                'D' => padded(day),
                'h' => padded(if has_half_days { (hour + 11) % 12 + 1 } else { hour }),
                'm' => padded(seconds / 60 % 60),
                's' => padded(seconds % 60),
                'f' => padded(fraction / 10_i64.pow(6 - width as u32)),
                'T' => if hour < 12 { "AM" } else { "PM" }.to_owned(),
                _ => letter.to_string().repeat(width),
            };
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(pattern: &str, time: &str) -> Option<String> {
        Some(Pattern::parse(pattern)?.show(calendar::parse_timestamp(time)?.micros))
    }

    #[test]
    fn times_follow_the_pattern() {
        let american = "M/D/YYYY h:mm:ss[.fff] TT";
        assert_eq!(show(american, "2024-03-04 00:05:06").unwrap(), "3/4/2024 12:05:06 AM");
        assert_eq!(show(american, "2024-12-24 13:05:06.078").unwrap(), "12/24/2024 1:05:06.078 PM");
        assert_eq!(show("DD.MM.YY hh:mm", "1969-03-04 13:05").unwrap(), "04.03.69 13:05");
        assert_eq!(show("DD MMM YYYY", "2024-03-04"), None);
    }
}
