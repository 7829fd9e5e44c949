//! Finds what is odd in each workload's last three weeks, one workload at a time.

mod growth;
mod hours;
mod kept;
mod outlier;
mod overrequest;
mod step;

use api::meter::{Anomalies, Anomaly, AnomalyKind, AskAnomalies, Dimension, Place, Step};
use jiff::Timestamp;

use self::hours::{Hours, Resource};
pub use self::kept::Kept;
use super::cost::Rates;
use super::series::together;
use super::{View, both};
use crate::row::Amount;
use crate::store::{Error, Query, Result};
use crate::time::{DAY, HOUR, Period};

const HISTORY: i64 = 22 * DAY;
const MAX_ANOMALIES: usize = 200;
/// A step or an outlier that is smaller than this is not worth anybody's time.
const LEAST_RV: f64 = 0.1;

/// What a detector says of a workload.
struct Finding {
    /// An index into the workload's hours.
    since: Option<usize>,
    stake: Amount,
    evidence: String,
}

impl Finding {
    /// One finding for CPU and memory.
    fn and(self, other: Self) -> Self {
        let evidence = format!("{} {}", self.evidence, other.evidence);
        Self { since: self.since.min(other.since), stake: self.stake.zip(other.stake, |a, b| a + b), evidence }
    }

    fn about(self, kind: AnomalyKind, place: &Place, since: Option<Timestamp>) -> Anomaly {
        let (stake, place) = (self.stake.volume(), place.clone());
        Anomaly { kind, place, since, rv: stake.rv, stake, monthly_cost: None, evidence: self.evidence }
    }
}

pub fn answer(view: View, ask: &AskAnomalies) -> Result<Anomalies> {
    // A pod can only be judged beside its siblings.
    let filter = Place { pod: None, container: None, ..ask.filter.clone() };
    if filter != ask.filter && filter.workload.is_none() {
        return Err(Error::Refused("anomalies are found by workload, so name the workload too".into()));
    }
    let blank = || Anomalies { currency: view.pricing.currency(), ..Anomalies::default() };
    let (mut report, mut outliers) = (blank(), blank());
    let period = Period::ending(view.now.floor(Step::Hour) + HOUR, HISTORY);
    let by = vec![Dimension::Namespace, Dimension::Workload, Dimension::Cluster, Dimension::Unit];
    let query = Query::new(view.select(period, &filter), by, Some(Step::Hour));
    let calendar = view.calendar(period, &filter)?;
    let histories = || {
        together(view.store, &query, 3, &mut |groups| match Hours::read(&calendar, period, groups) {
            Some(hours) if hours.is_too_new() => report.too_new += 1,
            Some(hours) => {
                report.examined += 1;
                examine(&hours).for_each(|anomaly| add(&mut report, anomaly));
            }
            None => {}
        })
    };
    both(|| outlier::visit(view, &filter, &mut |anomaly| add(&mut outliers, anomaly)), histories)?;
    report.anomalies.append(&mut outliers.anomalies);
    report.omitted += outliers.omitted;
    keep_largest(&mut report);
    let rates = Rates::read(view, &filter)?;
    report.anomalies.iter_mut().for_each(|one| one.monthly_cost = rates.monthly(&one.place, one.stake));
    Ok(report)
}

fn examine(hours: &Hours) -> impl Iterator<Item = Anomaly> {
    let growth = growth::find(hours);
    // A leak and its restarts would be reported twice.
    let stepping = Resource::BOTH.into_iter().filter(|resource| *resource == Resource::Cpu || growth.is_none());
    let step = stepping.filter_map(|resource| step::find(hours, resource)).reduce(Finding::and);
    let idle =
        Resource::BOTH.into_iter().filter_map(|resource| overrequest::find(hours, resource)).reduce(Finding::and);
    let findings = [(AnomalyKind::MemoryGrowth, growth), (AnomalyKind::Step, step), (AnomalyKind::Overrequested, idle)];
    findings.into_iter().filter_map(move |(kind, finding)| {
        let since = finding.as_ref()?.since.map(|hour| hours.time(hour));
        Some(finding?.about(kind, &hours.place, since))
    })
}

fn add(report: &mut Anomalies, anomaly: Anomaly) {
    report.anomalies.push(anomaly);
    if report.anomalies.len() == 2 * MAX_ANOMALIES {
        keep_largest(report);
    }
}

/// Idle requests are everywhere, so they are left out first, and never push out a small leak.
fn keep_largest(report: &mut Anomalies) {
    let is_idle = |anomaly: &Anomaly| anomaly.kind == AnomalyKind::Overrequested;
    report.anomalies.sort_by(|a, b| is_idle(a).cmp(&is_idle(b)).then(b.rv.total_cmp(&a.rv)));
    report.omitted += report.anomalies.len().saturating_sub(MAX_ANOMALIES);
    report.anomalies.truncate(MAX_ANOMALIES);
    report.anomalies.sort_by(|a, b| b.rv.total_cmp(&a.rv));
}
