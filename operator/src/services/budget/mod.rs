//! Keeps in the policy's status what the unit's budget allows the namespace. Admission and Taxi read it from there.

use std::time::Duration;

use api::meter::Quarter;
use crds::NamespacePolicyStatus;
use crds::policy::Service;
use index::Kind;
use jiff::Timestamp;
use rules::services::budget::reckon;

use crate::duties::{Duties, Lapse, Pass, Work};

/// The unit's other namespaces, and the workloads, change unannounced.
const EVERY: Duration = Duration::from_secs(10);
const READ: [Kind; 7] =
    [Kind::Budgets, Kind::Pods, Kind::Deployments, Kind::StatefulSets, Kind::DaemonSets, Kind::CronJobs, Kind::Jobs];

pub(crate) struct Budget;

impl Duties for Budget {
    fn converge<'a>(&self, pass: &'a mut Pass<'_>) -> Work<'a> {
        Box::pin(async {
            let (index, now) = (&pass.context.index, Timestamp::now());
            if !pass.policy.is_on(Service::Budget) && pass.status.budget.is_none() {
                return Ok(());
            }
            pass.again.push(EVERY);
            // Half a list would make the workloads seem to need less.
            if READ.into_iter().all(|kind| index.is_following(kind)) {
                let ground = index.ground(pass.name, &Quarter::containing(now).to_string());
                let old = pass.status.budget.take().unwrap_or_default();
                pass.status.budget = reckon(&old, ground, pass.policy, index.installation(), now);
            }
            Ok(())
        })
    }

    fn forget(&self, status: &mut NamespacePolicyStatus, lapse: Lapse) {
        status.budget.take_if(|_| lapse == Lapse::Ineligible);
    }
}
