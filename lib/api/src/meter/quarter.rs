//! Calendar quarters of UTC.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

/// Counted from the first quarter of the year 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quarter(i32);

impl Quarter {
    pub fn containing(time: Timestamp) -> Self {
        let date = Offset::UTC.to_datetime(time);
        Self(i32::from(date.year()) * 4 + i32::from(date.month() - 1) / 3)
    }

    pub fn following(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn start(self) -> Timestamp {
        let first = Date::new(self.0.div_euclid(4) as i16, self.0.rem_euclid(4) as i8 * 3 + 1, 1);
        first.and_then(|date| Offset::UTC.to_timestamp(date.into())).unwrap_or(Timestamp::MAX)
    }

    pub fn end(self) -> Timestamp {
        self.following().start()
    }
}

impl FromStr for Quarter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match *text.trim().as_bytes() {
            [b'2', a, b, c, b'Q' | b'q', quarter @ b'1'..=b'4'] if [a, b, c].iter().all(u8::is_ascii_digit) => {
                let year = [a, b, c].iter().fold(2, |year, digit| year * 10 + i32::from(digit - b'0'));
                Ok(Self(year * 4 + i32::from(quarter - b'1')))
            }
            _ => Err("a quarter is a year, Q and a number from 1 to 4, as in 2027Q1"),
        }
    }
}

impl fmt::Display for Quarter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}Q{}", self.0.div_euclid(4), self.0.rem_euclid(4) + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quarter_ends_where_the_next_starts() {
        let quarter: Quarter = "2026q4".parse().unwrap();
        assert_eq!(quarter.start().to_string(), "2026-10-01T00:00:00Z");
        assert_eq!(quarter.end().to_string(), "2027-01-01T00:00:00Z");
        assert_eq!(Quarter::containing("2026-12-31T23:59:59Z".parse().unwrap()), quarter);
        assert_eq!(Quarter::containing(quarter.end()).to_string(), "2027Q1");
    }

    #[test]
    fn nothing_else_is_a_quarter() {
        for text in ["", "2027", "2027Q0", "2027Q5", "27Q1", "Q1-2027", "2027Q11", "2+27Q1", "9999Q4", "202ЯQ"] {
            assert!(text.parse::<Quarter>().is_err(), "{text}");
        }
    }
}
