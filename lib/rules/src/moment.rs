//! Times as people type them. What names no offset is in UTC, and what names a stretch of time stands for its start.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::text::quoted;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is not a time such as now, 7d, yesterday, 2027-01-31, 2027-01, 2027Q1 or 2027-01-31T09:00:00+03:00")]
pub struct Error(String);

pub fn parse(text: &str, now: Timestamp) -> Result<Timestamp, Error> {
    let words = text.trim().to_ascii_lowercase();
    let today = TimeZone::UTC.to_datetime(now).date();
    let time = match &*words {
        "now" => Some(now),
        "today" => in_utc(today),
        "yesterday" => today.yesterday().ok().and_then(in_utc),
        words => dated(&words.to_ascii_uppercase()).or_else(|| ago(words, now)),
    };
    time.ok_or_else(|| Error(quoted(text)))
}

fn in_utc(time: impl Into<DateTime>) -> Option<Timestamp> {
    TimeZone::UTC.to_timestamp(time.into()).ok()
}

fn dated(text: &str) -> Option<Timestamp> {
    // A zone's name with no offset would be read, and then ignored.
    let civil = || text.parse::<DateTime>().ok().filter(|_| !text.contains('['));
    let month = || format!("{text}-01").parse::<Date>().ok();
    text.parse().ok().or_else(|| in_utc(civil()?)).or_else(|| in_utc(month().or_else(|| quarter(text))?))
}

fn quarter(text: &str) -> Option<Date> {
    let (year, quarter) = text.split_once("-Q").or_else(|| text.split_once('Q'))?;
    let month = ["1", "2", "3", "4"].iter().position(|each| *each == quarter)? * 3 + 1;
    format!("{year}-{month:02}-01").parse().ok()
}

fn ago(text: &str, now: Timestamp) -> Option<Timestamp> {
    let text = text.strip_prefix("now-").unwrap_or(text);
    // The library would also read a time of day as so many hours.
    let span: Span = text.parse().ok().filter(|_| !text.contains([':', '+']))?;
    Some(now.to_zoned(TimeZone::UTC).checked_sub(span.abs()).ok()?.timestamp())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::seeded;

    fn read(text: &str) -> Result<String, Error> {
        parse(text, "2026-12-25T14:30:00Z".parse().unwrap()).map(|time| time.to_string())
    }

    #[test]
    fn each_way_to_name_a_time_is_read() {
        let cases: [(&[&str], &str); 8] = [
            (&["now", " Now\r\n", "0s"], "2026-12-25T14:30:00Z"),
            (&["7d", "7d ago", "-7d", "now-7d", "1w", "7 days ago", "168h"], "2026-12-18T14:30:00Z"),
            (&["6mo", "6 months ago"], "2026-06-25T14:30:00Z"),
            (&["90m", "1h30m"], "2026-12-25T13:00:00Z"),
            (&["today", "2026-12-25"], "2026-12-25T00:00:00Z"),
            (&["yesterday"], "2026-12-24T00:00:00Z"),
            (&["2026Q4", "2026-q4", "2026-10"], "2026-10-01T00:00:00Z"),
            (&["2026-03-01T09:00:00+03:00", "2026-03-01t06:00:00z", "2026-03-01 06:00"], "2026-03-01T06:00:00Z"),
        ];
        for (texts, time) in cases {
            texts.iter().for_each(|text| assert_eq!(read(text).as_deref(), Ok(time), "{text}"));
        }
    }

    #[test]
    fn other_text_is_refused() {
        let texts = ["", "7", "+7d", "09:30:00", "2026-02-30", "2026Q5", "26Q1", "01/02/2026", "19000y", "Я"];
        for text in texts.into_iter().chain(["2026-03-01T06:00[Europe/Moscow]"]) {
            assert!(read(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_is_a_time_that_reads_back_or_is_named_in_the_error(
            text in "(now-|-)?[0-9]{1,19} ?(y|mo|w|d|h|ns)( ago)?|(-00)?[09]{4}(-?[qЯ][0-5]|-[01][12](-31T23:59:60(Z|-23:59)?)?)",
        ) {
            match read(&text) {
                Ok(time) => prop_assert_eq!(read(&time), Ok(time)),
                Err(error) => prop_assert!(error.to_string().contains(&text)),
            }
        }
    }
}
