//! The gate between two waves: each workload is ready, hired and through its probation.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crds::Career;
use crds::career::{Standing, Stint};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use rules::duration::SECOND;
use rules::services::hiring::{Employee, Employer, unseen_since};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::report::{Halt, Stop};
use crate::cluster::Cluster;
use crate::manifest::Manifest;
use crate::rollout::{self, STEADY, State};
use crate::{Error, Result, discovery, policy};

/// A Job that is deleted sooner after its end may go between two looks.
const LEAST_TTL: u64 = 30;
pub(super) const NO_HIRING: &str = "so nobody would interview its pods. Enable it, or pass --without-hiring";

/// A Deployment, StatefulSet, DaemonSet or Job of the change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Watched {
    kind: String,
    namespace: String,
    name: String,
    /// The time of its last verdict before the change, by the operator's clock. Any later one is on the change.
    judged: Option<Timestamp>,
    /// A digest of its pods' template, once the change is written.
    template: Option<String>,
}

#[derive(Debug, PartialEq)]
enum Sight {
    Through,
    Waiting(String),
    /// It may take until then.
    OnProbation(Timestamp),
    /// A failure, if it lasts: a status can be older than the change.
    Stuck(String),
    Stopped(Halt, String),
}

/// What a wave must show beyond being ready.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Demand {
    Nothing,
    /// Wherever Hiring is on.
    Verdicts,
    /// It must be on.
    Hiring,
}

pub(super) fn workloads(cluster: &Cluster, manifests: &[Manifest]) -> Vec<Watched> {
    let is_awaited = |manifest: &&Manifest| match (manifest.group(), &manifest.0["spec"]) {
        ("apps", _) => Employer::of_kind(manifest.kind()).is_some(),
        ("batch", spec) if manifest.kind() == "Job" && spec["suspend"] != true => {
            spec["ttlSecondsAfterFinished"].as_u64().is_none_or(|ttl| ttl >= LEAST_TTL)
        }
        _ => false,
    };
    let watch = |manifest: &Manifest| Watched {
        kind: manifest.kind().into(),
        namespace: manifest.namespace().unwrap_or(&cluster.namespace).into(),
        name: manifest.name().unwrap_or_default().into(),
        judged: None,
        template: None,
    };
    manifests.iter().filter(is_awaited).map(watch).collect()
}

fn template(workload: &Value) -> String {
    rules::text::digest(&workload["spec"]["template"].to_string())
}

fn is_bad(stint: &Stint) -> bool {
    matches!(stint.standing, Standing::Rejected | Standing::Failed | Standing::RollingBack | Standing::RolledBack)
}

/// What Hiring says of a workload that is ready, and so has pods of one revision.
fn hired(pods: &[rules::pod::Pod], stints: &[Stint], hiring_since: Option<Timestamp>) -> Sight {
    for (pod, employee) in pods.iter().filter_map(|pod| Some((pod, Employee::of(pod, None)?))) {
        // In audit mode, and after an outage of the operator, a pod is Ready before its interview.
        if !employee.serves || hiring_since.zip(unseen_since(pod)).is_some_and(|(since, created)| created > since) {
            return Sight::Waiting(format!("its pod {} is not hired yet", employee.name));
        }
        let Some(stint) = stints.iter().find(|stint| *stint.revision == *employee.post.revision) else { continue };
        match (stint.standing, &stint.probation_ends) {
            _ if is_bad(stint) => return Sight::Stuck(stint.message.clone()),
            (Standing::OnProbation, Some(ends)) => return Sight::OnProbation(ends.0),
            (Standing::Passed, _) => return Sight::Waiting("its probation has not begun".into()),
            _ => {}
        }
    }
    Sight::Through
}

impl Watched {
    fn label(&self) -> String {
        format!("{}/{}", self.kind.to_lowercase(), self.name)
    }

    fn home(&self, cluster: &Cluster) -> Cluster {
        Cluster { namespace: self.namespace.clone(), ..cluster.clone() }
    }

    async fn stored(&self, cluster: &Cluster) -> Result<Option<DynamicObject>> {
        let kind = GroupVersionKind::gvk(if self.kind == "Job" { "batch" } else { "apps" }, "v1", &self.kind);
        let api = kube::Api::namespaced_with(cluster.client.clone(), &self.namespace, &ApiResource::from_gvk(&kind));
        Ok(api.get_opt(&self.name).await?)
    }

    async fn stints(&self, cluster: &Cluster) -> Result<Vec<Stint>> {
        let Some(employer) = Employer::of_kind(&self.kind) else { return Ok(Vec::new()) };
        match self.home(cluster).get::<Career, Career>(&employer.career(&self.name)).await {
            Err(Error::NotInstalled) => Ok(Vec::new()),
            career => Ok(career?.map(|career| career.spec.revisions).unwrap_or_default()),
        }
    }

    /// Nothing, if Hiring is off.
    async fn hiring_since(&self, cluster: &Cluster) -> Result<Option<Timestamp>> {
        let policy = match policy::load(&self.home(cluster)).await {
            Err(Error::NotInstalled) => None,
            policy => policy?.filter(|policy| policy.spec.hiring.enabled),
        };
        Ok(policy.map(|policy| policy.status.and_then(|status| status.hiring_since).map_or(Timestamp::MIN, |it| it.0)))
    }

    /// Why it could not be hired, if it could not.
    pub(super) async fn lacks_hiring(&self, cluster: &Cluster) -> Result<Option<String>> {
        let is_off = self.kind != "Job" && self.hiring_since(cluster).await?.is_none();
        Ok(is_off.then(|| format!("Hiring is off in {}, {NO_HIRING}", self.namespace)))
    }

    pub(super) async fn before_change(&mut self, cluster: &Cluster) -> Result<()> {
        self.judged = self.stints(cluster).await?.iter().map(|stint| stint.since.0).max();
        Ok(())
    }

    pub(super) async fn after_change(&mut self, cluster: &Cluster) -> Result<()> {
        self.template = self.stored(cluster).await?.map(|stored| template(&stored.data));
        Ok(())
    }

    /// For a wait after its rollback. Nothing, if it has gone.
    pub(super) async fn restored(self, cluster: &Cluster) -> Result<Option<Self>> {
        Ok((self.kind != "Job" && self.stored(cluster).await?.is_some()).then_some(Self { template: None, ..self }))
    }

    /// What Hiring has against the change. It stays on record after Hiring has put the earlier pods back.
    pub(super) async fn bad_verdict(&self, cluster: &Cluster) -> Result<Option<String>> {
        Ok(self.against(&self.stints(cluster).await?).map(|cause| format!("{}: {cause}", self.label())))
    }

    fn against(&self, stints: &[Stint]) -> Option<String> {
        stints
            .iter()
            .find(|stint| is_bad(stint) && Some(stint.since.0) > self.judged)
            .map(|stint| stint.message.clone())
    }

    async fn look(&self, cluster: &Cluster, demand: Demand) -> Result<Sight> {
        let Some(stored) = self.stored(cluster).await? else { return Ok(Sight::Stuck("it has gone".into())) };
        let (selector, now) = (discovery::pod_selector(&stored).unwrap_or_default(), json!(stored));
        let state = rollout::progress(&now);
        let mut pods: Vec<rules::pod::Pod> = Vec::new();
        if state == State::Ready && demand != Demand::Nothing {
            pods = self.home(cluster).list::<Pod, _>(ListParams::default().labels_from(&selector)).await?;
            pods.retain(|pod| Employee::of(pod, None).is_some_and(|one| *one.post.workload == *self.name));
        }
        // Last, since a revision's verdict is stored before anything follows from it.
        let stints = if demand == Demand::Nothing { Vec::new() } else { self.stints(cluster).await? };
        Ok(match (self.against(&stints), state) {
            (Some(cause), _) => Sight::Stopped(Halt::Failed, cause),
            _ if self.template.as_ref().is_some_and(|ours| *ours != template(&now)) => {
                let cause = "somebody else has changed its pods meanwhile. Pass --retry to write ours again";
                Sight::Stopped(Halt::Refused, cause.into())
            }
            (_, State::Waiting(cause)) => Sight::Waiting(cause),
            (_, State::Failed(cause)) => Sight::Stuck(cause),
            _ if demand == Demand::Nothing || self.kind == "Job" => Sight::Through,
            _ => match self.hiring_since(cluster).await? {
                None if demand == Demand::Hiring => {
                    Sight::Stopped(Halt::Refused, format!("Hiring is off, {NO_HIRING}"))
                }
                None => Sight::Through,
                since => hired(&pods, &stints, since),
            },
        })
    }

    async fn failure(&self, cluster: &Cluster, cause: String) -> Stop {
        let stored = json!(self.stored(cluster).await.ok().flatten());
        let trouble = rollout::pod_trouble(&cluster.client, &stored).await.map(|trouble| format!(" ({trouble})"));
        Halt::Failed.because(format!("{}: {cause}{}", self.label(), trouble.unwrap_or_default()))
    }
}

pub(super) struct Gate<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) demand: Demand,
    /// How long nothing new may happen, outside a probation.
    pub(super) patience: Duration,
}

impl Gate<'_> {
    /// `heed` hears what is awaited, and says whether to wait on. Returns whether all came through.
    pub(super) async fn pass(&self, mut watched: Vec<Watched>, heed: impl Fn(&str) -> bool) -> Result<bool, Stop> {
        let (mut deadline, mut seen) = (Instant::now() + self.patience, HashSet::new());
        let (mut through_since, mut stuck_since) = (None::<Instant>, None::<Instant>);
        while !watched.is_empty() {
            let sights = futures::future::join_all(watched.iter().map(|one| one.look(self.cluster, self.demand))).await;
            let (mut awaited, mut is_stuck, mut finished) = (Vec::new(), false, Vec::new());
            for (one, sight) in watched.iter().zip(sights) {
                let (is_unknown, words) = match sight {
                    // A Job may be deleted once it has ended.
                    Ok(Sight::Through) => {
                        finished.extend((one.kind == "Job").then(|| one.clone()));
                        continue;
                    }
                    Ok(Sight::Stopped(halt, cause)) => return Err(halt.because(format!("{}: {cause}", one.label()))),
                    Ok(Sight::Stuck(cause)) if stuck_since.is_some_and(|since| since.elapsed() >= STEADY) => {
                        return Err(one.failure(self.cluster, cause).await);
                    }
                    Ok(Sight::Stuck(cause)) => {
                        is_stuck = true;
                        (false, cause)
                    }
                    Ok(Sight::OnProbation(ends)) => {
                        let left = Duration::try_from(Timestamp::now().duration_until(ends));
                        deadline = left.map_or(deadline, |left| deadline.max(Instant::now() + left + self.patience));
                        // Only the operator ends a probation, so one that drags on says nothing of the change.
                        (true, format!("it is hired, and on probation until {ends}"))
                    }
                    Ok(Sight::Waiting(cause)) => (false, cause),
                    Err(error) => (true, error.to_string()),
                };
                if seen.insert((one.label(), words.clone())) {
                    deadline = deadline.max(Instant::now() + self.patience);
                }
                awaited.push((is_unknown, one, words));
            }
            stuck_since = is_stuck.then(|| stuck_since.unwrap_or_else(Instant::now));
            through_since = awaited.is_empty().then(|| through_since.unwrap_or_else(Instant::now));
            let after = |words| format!("after {} with no progress, {words}", rules::duration::format(self.patience));
            match awaited.into_iter().min_by_key(|(is_unknown, ..)| *is_unknown) {
                None if through_since.is_some_and(|since| since.elapsed() >= STEADY) => break,
                Some((false, one, words)) if Instant::now() > deadline => {
                    return Err(one.failure(self.cluster, after(words)).await);
                }
                Some((true, one, words)) if Instant::now() > deadline => {
                    return Err(Halt::Unreachable.because(format!("{}: {}", one.label(), after(words))));
                }
                Some((_, one, words)) if !heed(&format!("{}: {words}", one.label())) => return Ok(false),
                _ => {}
            }
            watched.retain(|one| !finished.contains(one));
            tokio::time::sleep(SECOND).await;
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn stint(revision: &str, standing: Standing, since: i64) -> Stint {
        let mut stint = Stint::new(revision.into(), standing, format!("{standing:?}"), Time(at(since)));
        stint.probation_ends = Some(Time(at(400)));
        stint
    }

    /// A Ready pod of the revision web-b, made at 100.
    fn pod(verdict: Option<(&str, &str)>) -> rules::pod::Pod {
        let condition = |kind, (status, reason)| json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": at(100)});
        let conditions =
            [condition("Ready", ("True", ""))].into_iter().chain(verdict.map(|it| condition("yanetes.io/Hired", it)));
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-b", "uid": "1", "controller": true});
        let metadata = json!({"name": "web-b-1", "creationTimestamp": at(100), "labels": {"pod-template-hash": "b"}, "ownerReferences": [owner]});
        let pod = json!({"metadata": metadata, "spec": {}, "status": {"phase": "Running", "conditions": Vec::from_iter(conditions)}});
        serde_json::from_str(&pod.to_string()).unwrap()
    }

    #[test]
    fn a_ready_workload_is_through_only_once_its_own_revision_is_confirmed() {
        let sight = |standing| {
            let stints = [stint("web-a", Standing::Confirmed, 300), stint("web-b", standing, 100)];
            hired(&[pod(Some(("True", "Hired")))], &stints, Some(at(0)))
        };
        assert_eq!(sight(Standing::Confirmed), Sight::Through);
        assert_eq!(sight(Standing::OnProbation), Sight::OnProbation(at(400)));
        assert!(matches!(sight(Standing::Passed), Sight::Waiting(_)));
        assert!(matches!(sight(Standing::Failed), Sight::Stuck(_)));
    }

    #[test]
    fn a_pod_that_is_ready_with_no_interview_is_awaited_unless_it_is_older_than_hiring() {
        assert!(matches!(hired(&[pod(None)], &[], Some(at(50))), Sight::Waiting(_)));
        assert!(matches!(hired(&[pod(Some(("False", "Rejected")))], &[], Some(at(50))), Sight::Waiting(_)));
        assert_eq!(hired(&[pod(None)], &[], Some(at(150))), Sight::Through);
    }

    #[test]
    fn only_a_verdict_since_the_change_counts_against_it() {
        let watched = |judged| Watched {
            kind: "Deployment".into(),
            namespace: "shop".into(),
            name: "web".into(),
            judged,
            template: None,
        };
        let stints = [stint("web-c", Standing::Withdrawn, 300), stint("web-b", Standing::RolledBack, 200)];
        assert_eq!(watched(Some(at(200))).against(&stints), None);
        assert_eq!(watched(Some(at(199))).against(&stints).unwrap(), "RolledBack");
        assert_eq!(watched(None).against(&stints).unwrap(), "RolledBack");
    }
}
