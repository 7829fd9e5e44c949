//! A container that is far from the same container in its workload's other pods.

use api::meter::{Anomaly, AnomalyKind, Dimension, Place};

use super::hours::Resource;
use super::{Finding, LEAST_RV};
use crate::report::View;
use crate::report::series::{median, together};
use crate::store::{Group, Result};
use crate::time::{HOUR, Period};

const WINDOW: i64 = 3 * HOUR;
const LEAST_MEASURED: i64 = HOUR;
/// A pod must have run for this part of the window, so that all are compared at the same time of day.
const THROUGHOUT: f64 = 0.9;
const LEAST_PODS: usize = 3;
/// Times the median. Low memory is not reported, because any pod that has just restarted has it.
const HIGH: f64 = 2.0;
const LOW_CPU: f64 = 0.25;
/// Times the median distance from the median, so that shards of all sizes have no outlier.
const DISTANCES: f64 = 6.0;

pub(super) fn visit(view: View, filter: &Place, visit: &mut dyn FnMut(Anomaly)) -> Result<()> {
    use Dimension::{Cluster, Container, Namespace, Pod, Unit, Workload};
    let by = [Namespace, Workload, Cluster, Container, Pod, Unit];
    let query = view.query(Period::ending(view.now, WINDOW), filter, &by, None)?;
    let calendar = view.calendar(query.selection.period, filter)?;
    together(view.store, &query, 4, &mut |groups| {
        let minutes = calendar.measured(groups[0].place.cluster.as_deref().unwrap_or_default(), calendar.period);
        let ran_throughout = |pod: &&Group| pod.totals.used_seconds >= THROUGHOUT * (60 * minutes) as f64;
        let pods: Vec<&Group> = groups.iter().filter(ran_throughout).collect();
        if minutes < LEAST_MEASURED || pods.len() < LEAST_PODS {
            return;
        }
        let crowds = Resource::BOTH.map(|resource| Crowd::of(&pods, resource));
        for pod in &pods {
            let findings = crowds.iter().flatten().filter_map(|crowd| crowd.judge(pod));
            if let Some(finding) = findings.reduce(Finding::and) {
                visit(finding.about(AnomalyKind::Outlier, &pod.place, None));
            }
        }
    })
}

struct Crowd {
    resource: Resource,
    pods: usize,
    middle: f64,
    distance: f64,
}

fn used(pod: &Group, resource: Resource) -> f64 {
    resource.of(pod.totals.used) / pod.totals.used_seconds
}

impl Crowd {
    fn of(pods: &[&Group], resource: Resource) -> Option<Self> {
        let middle = median(pods.iter().map(|pod| used(pod, resource)))?;
        let distance = median(pods.iter().map(|pod| (used(pod, resource) - middle).abs()))?;
        Some(Self { resource, pods: pods.len(), middle, distance })
    }

    fn judge(&self, pod: &Group) -> Option<Finding> {
        let Self { resource, pods, middle, distance } = *self;
        let used = used(pod, resource);
        let stake = resource.amount((used - middle).abs());
        let is_far = used >= HIGH * middle || (resource == Resource::Cpu && used <= LOW_CPU * middle);
        (is_far && (used - middle).abs() >= DISTANCES * distance && stake.volume().rv >= LEAST_RV).then(|| {
            let (name, used, middle) = (resource.name(), resource.show(used), resource.show(middle));
            Finding {
                since: None,
                stake,
                evidence: format!("Its use of {name} is {used}, where the median of {pods} pods is {middle}."),
            }
        })
    }
}
