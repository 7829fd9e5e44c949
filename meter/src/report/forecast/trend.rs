//! A straight line through weekly means, which have no daily or weekly cycle.
//!
//! It starts at the latest week, so it follows a change of level at once. Its slope is a median, so that such a change
//! is not taken for a trend.

use api::meter::Estimate;

use crate::report::series::{changes, known, mean, median};
use crate::time::{DAY, Minute, Period};

const LEAST_WEEKS: usize = 4;
/// How many of the latest weeks give the slope, and how many of the latest backtests give the error.
const RECENT: usize = 26;
/// Requests grow in jumps, which a median of changes from one week to the next would pass over.
const LONGEST_LAG: usize = 4;
const QUARTER_WEEKS: usize = 13;
/// Nine in ten of a normal distribution lie within this many standard deviations.
const DEVIATIONS: f64 = 1.645;
/// No past, however even, makes a quarter surer than this.
const LEAST_MARGIN: f64 = 0.02;

/// Time is in weeks, from the end of the history.
struct Trend {
    /// The middle of the latest week that is known, and its mean.
    at: f64,
    level: f64,
    slope: f64,
    /// By how much one week differs from the one before, apart from the slope.
    scatter: f64,
    weeks: f64,
}

/// The mean over a period, from daily means that last until `end`. Absent where there is not enough history.
pub(crate) fn estimate(days: &[Option<f64>], end: Minute, period: Period) -> Option<Estimate> {
    let weeks = weeks(days);
    let trend = Trend::fit(&weeks)?;
    let [from, to] = [period.from, period.to].map(|minute| (minute.0 - end.0) as f64 / (7 * DAY) as f64);
    let (rv, backtest_error) = (trend.mean(from, to), backtest(&weeks, from.round() as usize));
    // The margin of a normal error is about twice its mean size.
    let least = rv * backtest_error.map_or(0.0, |error| 2.0 * error).max(LEAST_MARGIN);
    let margin = trend.margin(from, to).max(least);
    Some(Estimate { rv, low: (rv - margin).max(0.0), high: rv + margin, backtest_error })
}

/// The day on which the line reaches a level, if that is within a year.
pub(crate) fn reaches(days: &[Option<f64>], end: Minute, level: f64) -> Option<Minute> {
    let trend = Trend::fit(&weeks(days))?;
    let is_there = |day: &i64| trend.mean(*day as f64 / 7.0, *day as f64 / 7.0) >= level;
    (0..=365).find(is_there).map(|day| end + day * DAY)
}

/// A missing day counts as the same day a week before, and a week that misses most of its days is a gap.
fn weeks(days: &[Option<f64>]) -> Vec<Option<f64>> {
    let mut latest = [None; 7];
    let week = |week: &[Option<f64>]| {
        latest.iter_mut().zip(week).for_each(|(latest, day)| *latest = day.or(*latest));
        mean(known(&latest)).filter(|_| known(week).count() >= 4)
    };
    days[days.len() % 7..].chunks(7).map(week).collect()
}

impl Trend {
    fn fit(weeks: &[Option<f64>]) -> Option<Self> {
        let weeks = &weeks[weeks.len().saturating_sub(RECENT)..];
        let count = Some(known(weeks).count()).filter(|count| *count >= LEAST_WEEKS)?;
        let lag = (count / 4).min(LONGEST_LAG);
        let slope = median(known(&changes(weeks, lag))).unwrap_or(0.0) / lag as f64;
        let points: Vec<(f64, f64)> = weeks
            .iter()
            .enumerate()
            .filter_map(|(at, week)| Some((at as f64 + 0.5 - weeks.len() as f64, (*week)?)))
            .collect();
        let squares = points.windows(2).map(|pair| {
            let (time, rise) = (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1);
            (rise - slope * time).powi(2) / time
        });
        let (at, level) = *points.last()?;
        // The slope and the first week have each used up a degree of freedom.
        let scatter = (squares.sum::<f64>() / (count - 2) as f64).sqrt();
        Some(Self { at, level, slope, scatter, weeks: count as f64 })
    }

    fn mean(&self, from: f64, to: f64) -> f64 {
        (self.level + self.slope * ((from + to) / 2.0 - self.at)).max(0.0)
    }

    /// That of a random walk whose drift is estimated: the way to the period, the way within it, and the slope's error.
    fn margin(&self, from: f64, to: f64) -> f64 {
        let (lead, middle) = (from - self.at, (from + to) / 2.0 - self.at);
        DEVIATIONS * self.scatter * (lead + (to - from) / 3.0 + middle.powi(2) / self.weeks).sqrt()
    }
}

/// Forecasts a quarter from each earlier week's end, as far ahead as now or as the history allows. The result is the sum
/// of the errors over the sum of the outcomes, so that a quarter of next to nothing cannot decide it.
fn backtest(weeks: &[Option<f64>], lead: usize) -> Option<f64> {
    let last_start = weeks.len().checked_sub(QUARTER_WEEKS)?;
    let lead = lead.min(last_start.checked_sub(LEAST_WEEKS)?);
    let trial = |end: usize| {
        let quarter = &weeks[end + lead..][..QUARTER_WEEKS];
        let outcome = mean(known(quarter)).filter(|_| known(quarter).count() * 2 > QUARTER_WEEKS)?;
        let forecast = Trend::fit(&weeks[..end])?.mean(lead as f64, (lead + QUARTER_WEEKS) as f64);
        Some(((forecast - outcome).abs(), outcome))
    };
    let trials = (LEAST_WEEKS..=last_start - lead).rev().filter_map(trial).take(RECENT);
    let (errors, outcomes) = trials.fold((0.0, 0.0), |sums, (error, outcome)| (sums.0 + error, sums.1 + outcome));
    (outcomes > 0.0).then(|| errors / outcomes)
}
