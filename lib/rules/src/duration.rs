//! Durations as policies and approvals write them: `500ms`, `10s`, `1h30m`, `30d`.

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::text::{line, quoted};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0} is not a duration such as 10s, 1h30m or 30d")]
    Malformed(String),
    #[error("{0} is not between {1} and {2}")]
    OutOfRange(String, String, String),
}

pub fn parse(text: &str, range: RangeInclusive<Duration>) -> Result<Duration, Error> {
    let read = || {
        // The library also reads "1 week" and "2h ago", which the CRDs' schemas refuse.
        text.bytes().all(|b| b.is_ascii_digit() || b"dhms".contains(&b)).then_some(())?;
        let span: Span = text.parse().ok()?;
        Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
    };
    match read() {
        Some(duration) if range.contains(&duration) => Ok(duration),
        Some(_) => Err(Error::OutOfRange(line(text, 64), format(*range.start()), format(*range.end()))),
        None => Err(Error::Malformed(quoted(text))),
    }
}

/// The duration in its two largest units.
pub fn format(duration: Duration) -> String {
    let units = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
    let mut rest = duration.as_millis();
    let parts = units.iter().skip_while(|(_, size)| duration.as_millis() < *size).take(2).filter_map(|(unit, size)| {
        let count = rest / size;
        rest %= size;
        (count > 0).then(|| format!("{count}{unit}"))
    });
    Some(parts.collect::<String>()).filter(|text| !text.is_empty()).unwrap_or_else(|| "0s".into())
}

/// The time as Kubernetes stores it.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::seeded;

    #[test]
    fn durations_read_and_print() {
        for (text, millis) in [("0s", 0), ("500ms", 500), ("10s", 10_000), ("1h30m", 5_400_000), ("30d", 2_592_000_000)]
        {
            let duration = parse(text, Duration::ZERO..=DAY * 30).unwrap();
            assert_eq!(duration.as_millis(), millis);
            assert_eq!(format(duration), text);
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "10", "-1s", "1.5h", "1 week", "6mo", "1s1h", "99999999999999999999d"] {
            assert!(matches!(parse(text, Duration::ZERO..=DAY), Err(Error::Malformed(_))), "{text}");
        }
        assert_eq!(parse("2d", SECOND..=DAY).unwrap_err().to_string(), "2d is not between 1s and 1d");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_is_within_the_range_or_named_in_the_error(text in "([0-9]{1,20}(d|h|m|s|ms)){1,2}|[0-9dhms]{0,8}") {
            match parse(&text, SECOND..=DAY) {
                Ok(duration) => prop_assert!((SECOND..=DAY).contains(&duration)),
                Err(error) => prop_assert!(error.to_string().contains(&text)),
            }
        }
    }
}
