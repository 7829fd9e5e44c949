//! What Prometheus and the meter know of a revision on probation. Their silence is never held against it.

use std::time::Duration;

use api::meter::{AskUsage, Dimension, Place, Point, Step, Volume};
use crds::career::{Check, Stint};
use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rules::duration::{MINUTE, whole_seconds};
use rules::services::hiring::appetite::{self, Appetite, Meal};
use rules::services::hiring::{Employee, checks};

use crate::context::Context;
use crate::services::{connectors, meter};

/// How far back the meter is asked about the predecessor, and about the revision itself.
const LOOK_BACK: Duration = MINUTE.saturating_mul(10);
const MOST_PODS: usize = 200;

/// A revision's pods that have been hired.
pub(super) struct Hires<'a> {
    context: &'a Context,
    namespace: &'a str,
    pods: Vec<&'a Employee>,
    /// When the first was made.
    came: Timestamp,
}

impl<'a> Hires<'a> {
    pub(super) fn of(context: &'a Context, namespace: &'a str, stint: &Stint, staff: &'a [Employee]) -> Option<Self> {
        let pods: Vec<_> =
            staff.iter().filter(|pod| *pod.post.revision == stint.revision && pod.hired.is_some()).collect();
        Some(Self { context, namespace, came: pods.iter().map(|pod| pod.created).min()?.min(stint.since.0), pods })
    }

    /// Makes the stint's checks if they are due. Returns when they next are.
    pub(super) async fn check(&self, stint: &mut Stint, now: Timestamp) -> Option<Timestamp> {
        let due = stint.next_check.as_ref().map_or(now, |time| time.0);
        if stint.checks.is_empty() || now < due {
            return stint.next_check.as_ref().map(|time| time.0);
        }
        let (server, interval) = connectors::prometheus(self.context, self.namespace).await;
        let [own, earlier] = checks::patterns(&self.pods)?;
        let read = async |check: &Check, pods: &str, time| {
            let query = checks::query(check, self.namespace, pods)?;
            server.as_ref().map_err(Clone::clone)?.query(&query, time).await.map_err(|error| error.to_string())
        };
        let mut readings = Vec::new();
        for check in &stint.checks {
            readings.push(async {
                let reading = read(check, &own, now).await;
                let is_breach = reading.as_ref().is_ok_and(|values| checks::breach(check, values).is_some());
                (reading, if is_breach { Some(read(check, &earlier, self.came).await) } else { None })
            });
        }
        let readings = join_all(readings).await;
        stint.checks.iter_mut().zip(readings).for_each(|(check, (now, before))| checks::score(check, now, before));
        Some(stint.next_check.insert(Time(whole_seconds(now + interval))).0)
    }

    pub(super) async fn appetite(&self, stint: &Stint, now: Timestamp) -> Option<Appetite> {
        let predecessor = stint.predecessor.as_ref().filter(|_| !stint.skips_comparison)?;
        // The meter counts whole minutes, and the one in which the revision came is neither's.
        let came = Timestamp::from_second(self.came.as_second() / 60 * 60).ok()?;
        let before = self.meals(came - LOOK_BACK, came, false).await?;
        appetite::compare(&before, &self.meals((came + MINUTE).max(now - LOOK_BACK), now, true).await?, predecessor)
    }

    async fn meals(&self, from: Timestamp, to: Timestamp, only_own: bool) -> Option<Vec<Vec<Meal>>> {
        let workload = Some(self.pods.first()?.post.workload.to_string());
        let filter = Place { namespace: Some(self.namespace.into()), workload, ..Place::default() };
        let (by, step) = (Some(Dimension::Pod), Some(Step::Minute));
        let question = AskUsage {
            by,
            from: Some(from),
            to: Some(to),
            filter,
            step,
            limit: Some(MOST_PODS),
            ..AskUsage::default()
        };
        let lines = meter::consult(self.context, question).await?.lines;
        let pair = |volume: Volume| [volume.cores, volume.memory_gib];
        let meal = |point: &Point| Some(Meal { used: pair(point.used?), requested: pair(point.requested?) });
        let is_own = |place: &Place| self.pods.iter().any(|pod| place.pod.as_deref() == Some(&*pod.name));
        let lines = lines.iter().filter(|line| !only_own || is_own(&line.place));
        Some(lines.map(|line| line.points.iter().filter_map(meal).collect()).collect())
    }
}
