//! A sudden and lasting change in what a workload uses, against the same hours of earlier weeks.

use super::hours::{DAY, Hours, Resource};
use super::{Finding, LEAST_RV};
use crate::report::series::{known, level, mean, median};

/// Less than a week, so that the hours that it is compared with came before it.
const REACH: usize = 6 * DAY;
const FACTOR: f64 = 1.5;
/// The same where no earlier week shows what this day is usually like.
const FACTOR_IN_FIRST_WEEK: f64 = 2.0;
/// So much of the change must have come within `EDGE` hours, and must remain.
const SUDDEN: f64 = 1.35;
const EDGE: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Up,
    Down,
}

/// The nearest to a step that this hour has come before.
#[derive(Clone, Copy)]
struct Usual {
    value: f64,
    factor: f64,
    /// Whether it rests on more than one odd day, or one weekend.
    is_sure: bool,
}

pub(super) fn find(hours: &Hours, resource: Resource) -> Option<Finding> {
    let used = hours.used_by_all(resource);
    [Way::Up, Way::Down].into_iter().find_map(|way| way.find(&used, resource))
}

impl Way {
    /// For how long it must have lasted. A fall waits longer, because memory is low for a while after a restart.
    fn hold(self) -> usize {
        if self == Self::Up { EDGE } else { DAY }
    }

    fn usual(self, used: &[Option<f64>], hour: usize) -> Option<Usual> {
        let ago = |days: usize| used[hour.checked_sub(days * DAY)?];
        // One earlier day is not enough: what was odd then would be reported now.
        let (earlier, factor, least): (Vec<f64>, f64, usize) = match (ago(7), ago(14)) {
            (Some(one), Some(two)) => (vec![one, two], FACTOR, 2),
            (Some(one), None) | (None, Some(one)) => {
                let other_days = median((6..14).filter(|days| *days != 7).filter_map(ago));
                ([one].into_iter().chain(other_days).collect(), FACTOR, 2)
            }
            (None, None) if self == Self::Up => ((3..14).filter_map(ago).collect(), FACTOR_IN_FIRST_WEEK, 3),
            (None, None) => return None,
        };
        let value = earlier.iter().copied().reduce(if self == Self::Up { f64::max } else { f64::min })?;
        Some(Usual { value, factor, is_sure: earlier.len() >= least })
    }

    fn find(self, used: &[Option<f64>], resource: Resource) -> Option<Finding> {
        let first = used.len().saturating_sub(REACH + EDGE);
        let pairs: Vec<Option<(f64, Usual)>> =
            (first..used.len()).map(|hour| used[hour].zip(self.usual(used, hour))).collect();
        let end = pairs.len();
        let sure = pairs[end.checked_sub(self.hold())?..].iter().flatten().filter(|(_, usual)| usual.is_sure);
        if sure.count() * 3 < self.hold() * 2 {
            return None;
        }
        let excess: Vec<Option<f64>> =
            pairs.iter().map(|pair| pair.map(|(now, usual)| self.excess(now, usual, resource))).collect();
        let at = onset(&excess).filter(|at| at + self.hold() <= end)?;
        let jump = level(&excess, at + EDGE, EDGE)? - level(&excess, at, EDGE)?;
        let remains = level(&excess, end, EDGE)?;
        if median(known(&excess[at..]))? < FACTOR.ln() || jump.min(remains) < SUDDEN.ln() {
            return None;
        }
        let since = || pairs[at..].iter().flatten();
        let (now, usual) = (mean(since().map(|(now, _)| *now))?, mean(since().map(|(_, usual)| usual.value))?);
        let evidence = format!(
            "Its use of {} has stepped {} to {}, from {} at the same hours before.",
            resource.name(),
            if self == Self::Up { "up" } else { "down" },
            resource.show(now),
            resource.show(usual)
        );
        Some(Finding { since: Some(first + at), stake: resource.amount((now - usual).abs()), evidence })
            .filter(|step| step.stake.volume().rv >= LEAST_RV)
    }

    /// The logarithm of how many times further this way the use is than usual, scaled so that `FACTOR` is a step.
    fn excess(self, now: f64, usual: Usual, resource: Resource) -> f64 {
        // Without a floor, an idle workload would step by any factor.
        let [now, before] = [now, usual.value].map(|value| resource.rv(value).max(LEAST_RV / 10.0));
        (if self == Self::Up { now / before } else { before / now } * FACTOR / usual.factor).ln()
    }
}

/// The hour from which the excess over half a step adds up to the most.
fn onset(excess: &[Option<f64>]) -> Option<usize> {
    let sums = excess.iter().enumerate().rev().filter_map(|(at, excess)| Some((at, (*excess)?))).scan(
        0.0,
        |sum: &mut f64, (at, excess)| {
            *sum += excess - FACTOR.ln() / 2.0;
            Some((at, *sum))
        },
    );
    sums.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
}
