//! Names and figures for a terminal and for a spreadsheet. What was not measured is never written as a zero.

use std::collections::BTreeMap;

use api::meter::Gap;
use jiff::Timestamp;
use rules::text::line;

pub(super) use crate::spreadsheet::{Cell, csv};

const ABSENT: &str = "-";
pub(crate) const ESTIMATED: &str = "Its figures go by the rest of the time";
pub(crate) const PARTIAL: &str = "This is only the namespaces of this cluster whose pods you may list. \
    The role yanetes:meter-viewer shows other clusters and totals.";

/// On one line, so that it cannot pass for another row.
pub(crate) fn name(text: &str) -> String {
    line(text, usize::MAX)
}

pub(crate) fn figure(value: Option<f64>) -> String {
    match value {
        None => ABSENT.into(),
        Some(value) if value > 0.0 && value < 0.005 => "<0.01".into(),
        Some(value) => format!("{value:.2}"),
    }
}

pub(crate) fn percent(share: Option<f64>) -> String {
    share.filter(|share| share.is_finite()).map_or(ABSENT.into(), |share| format!("{:.0}%", share * 100.0))
}

/// As `--from` reads it.
pub(crate) fn time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%MZ").to_string()
}

pub(crate) fn time_if_any(when: Option<Timestamp>) -> String {
    when.map_or(ABSENT.into(), time)
}

/// A warning for each cluster that has any.
pub(crate) fn gaps(gaps: &[Gap], outcome: &str) -> Vec<String> {
    let mut clusters = BTreeMap::<&str, Vec<&Gap>>::new();
    gaps.iter().for_each(|gap| clusters.entry(&gap.cluster).or_default().push(gap));
    let warning = |(cluster, gaps): (&str, Vec<&Gap>)| {
        let length = gaps.iter().map(|gap| gap.to.duration_since(gap.from).unsigned_abs()).sum();
        let latest = gaps.iter().max_by_key(|gap| gap.from)?;
        let several = if gaps.len() > 1 { format!(" in {} gaps, the latest", gaps.len()) } else { String::new() };
        Some(format!(
            "The cluster {} was not measured for {}{several} from {} to {}. {outcome}.",
            name(cluster),
            rules::duration::format(length),
            time(latest.from),
            time(latest.to),
        ))
    };
    clusters.into_iter().filter_map(warning).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text_in_a_spreadsheet() {
        let cases = [
            ("=1+1", r#""'=1+1""#),
            ("\t@SUM(A1)", r#""' @SUM(A1)""#),
            ("-1", r#""'-1""#),
            ("a;=1,\"b\"\r\n\u{1b}[2J", r#""a;'=1,""b""   [2J""#),
        ];
        for (text, field) in cases {
            let row = [Cell::text(Some(text)), Cell::Number(Some(50.0 / 3.0)), Cell::Number(None)];
            let sheet = csv(["name", "rv", "absent"], [row]).unwrap();
            assert_eq!(sheet.lines().skip(1).collect::<Vec<_>>(), [format!("{field},16.666667,\"\"")]);
        }
    }

    #[test]
    fn nothing_and_a_little_and_the_unknown_differ() {
        assert_eq!([Some(0.0), Some(0.001), Some(50.0 / 3.0), None].map(figure), ["0.00", "<0.01", "16.67", "-"]);
    }
}
