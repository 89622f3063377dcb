//! Qlik's dates and times: a number of days since 1899-12-30, whose fraction is the time of day.

/// The serial number of 1970-01-01.
pub const UNIX_EPOCH: i32 = 25_569;

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// Up to this day, in 2079, every microsecond has a number of its own.
const LAST_EXACT_DAY: f64 = 65_536.0;

/// `micros` counts from the start of day zero.
pub fn from_micros(micros: i64) -> f64 {
    micros.div_euclid(DAY) as f64 + micros.rem_euclid(DAY) as f64 / DAY as f64
}

/// The nearest microsecond. Where several have this number, a whole second or millisecond among them is preferred.
pub fn to_micros(serial: f64) -> Option<i64> {
    let day = serial.floor();
    let in_units = |unit: i64| {
        let time = ((serial - day) * (DAY / unit) as f64).round() as i64 * unit;
        (day as i64).checked_mul(DAY)?.checked_add(time).filter(|_| serial.is_finite())
    };
    if serial.abs() < LAST_EXACT_DAY {
        return in_units(1);
    }
    [SECOND, 1000].into_iter().filter_map(in_units).find(|micros| from_micros(*micros) == serial).or(in_units(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_microsecond_of_our_times_reads_back() {
        let mut dice = fastrand::Rng::with_seed(1);
        for micros in std::iter::repeat_with(|| dice.i64(-65_535 * DAY..65_536 * DAY)).take(100_000) {
            assert_eq!(to_micros(from_micros(micros)), Some(micros));
        }
    }

    #[test]
    fn the_last_second_of_9999_reads_back() {
        let micros = 2_958_466 * DAY - SECOND;
        assert_eq!(to_micros(from_micros(micros)), Some(micros));
    }

    #[test]
    fn a_number_that_is_no_time_has_no_microseconds() {
        assert_eq!([f64::NAN, f64::INFINITY, 1e300].map(to_micros), [None; 3]);
    }
}
