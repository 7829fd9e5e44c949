//! A workload of the change, and whether it is ready, hired and through its probation.

use std::collections::BTreeMap;

use crds::Career;
use crds::career::{Standing, Stint};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use rules::services::hiring::{Employee, Employer, unseen_since};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::report::{Halt, Stop};
use crate::cluster::Cluster;
use crate::manifest::Manifest;
use crate::rollout::{self, State};
use crate::{Error, Result, discovery, policy, superapp};

/// A Job that is deleted sooner after its end may go between two looks.
const LEAST_TTL: u64 = 30;
const NO_HIRING: &str = "so nobody would interview its pods. Enable it, or pass --without-hiring";

/// A Deployment, StatefulSet, DaemonSet or Job of the change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Watched {
    kind: String,
    namespace: String,
    name: String,
    /// The time of its last verdict before the change, by the operator's clock.
    judged: Option<Timestamp>,
    /// The revisions on record then, each with whether it had failed already.
    earlier: BTreeMap<String, bool>,
    /// A digest of its pods' template, once the change is written.
    template: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Sight {
    Through,
    /// Of a Job, which is then through for good.
    Completed,
    /// Of a Job, which takes as long as its own deadline lets it.
    AtWork,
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

pub(super) fn all(cluster: &Cluster, manifests: &[Manifest]) -> Vec<Watched> {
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
        earlier: BTreeMap::new(),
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
    pub(super) fn label(&self) -> String {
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
        self.stints(cluster).await.map(|stints| self.follow(&stints))
    }

    fn follow(&mut self, stints: &[Stint]) {
        let has_failed = |stint: &Stint| matches!(stint.standing, Standing::Failed | Standing::RollingBack);
        self.judged = stints.iter().map(|stint| stint.since.0).max();
        self.earlier = stints.iter().map(|stint| (stint.revision.clone(), has_failed(stint))).collect();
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

    /// The stints are newest first. Those after the first new revision's are somebody else's.
    fn against(&self, stints: &[Stint]) -> Option<String> {
        let ours = stints.iter().rposition(|stint| !self.earlier.contains_key(&stint.revision));
        let is_news =
            |stint: &&Stint| Some(stint.since.0) > self.judged && self.earlier.get(&stint.revision) != Some(&true);
        // Until the template is on record, nothing else would show that our pods were taken back.
        let from = ours.filter(|_| self.template.is_some()).unwrap_or(0);
        stints[from..].iter().filter(is_news).find(|stint| is_bad(stint)).map(|stint| stint.message.clone())
    }

    pub(super) async fn look(&self, cluster: &Cluster, demand: Demand) -> Result<Sight> {
        let Some(stored) = self.stored(cluster).await? else {
            return Ok(Sight::Stopped(
                Halt::Refused,
                "it has gone, so its fate is not known. Pass --retry to write it again".into(),
            ));
        };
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
            (_, State::Waiting(_)) if self.kind == "Job" && now["status"]["ready"].as_u64() > Some(0) => Sight::AtWork,
            (_, State::Waiting(cause)) => Sight::Waiting(cause),
            (_, State::Halted(cause)) => Sight::Stopped(Halt::Held, format!("{cause}. Finish it by hand")),
            (_, State::Failed(cause)) => Sight::Stuck(cause),
            _ if self.kind == "Job" => Sight::Completed,
            _ if demand == Demand::Nothing => Sight::Through,
            _ => match self.hiring_since(cluster).await? {
                None if demand == Demand::Hiring => {
                    Sight::Stopped(Halt::Refused, format!("Hiring is off, {NO_HIRING}"))
                }
                None => Sight::Through,
                since => hired(&pods, &stints, since),
            },
        })
    }

    pub(super) async fn failure(&self, cluster: &Cluster, cause: String) -> Stop {
        // Nobody is hired meanwhile, however good.
        if self.kind != "Job"
            && matches!(self.hiring_since(cluster).await, Ok(Some(_)))
            && !superapp::answers(cluster).await
        {
            return Halt::Unreachable.because(format!("{}: Яnetes does not answer, and {cause}", self.label()));
        }
        let stored = json!(self.stored(cluster).await.ok().flatten());
        let trouble = rollout::pod_trouble(&cluster.client, &stored).await.map(|trouble| format!(" ({trouble})"));
        Halt::Failed.because(format!("{}: {cause}{}", self.label(), trouble.unwrap_or_default()))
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
    fn only_a_verdict_on_the_change_counts_against_it() {
        use Standing::*;
        let against = |before: Standing, now: &[Stint]| {
            let (kind, namespace, name) = ("Deployment".into(), "shop".into(), "web".into());
            let mut watched =
                Watched { kind, namespace, name, judged: None, earlier: BTreeMap::new(), template: Some("b".into()) };
            watched.follow(&[stint("web-a", before, 100)]);
            watched.against(now).is_some()
        };
        assert!(against(Confirmed, &[stint("web-b", RolledBack, 200), stint("web-a", Confirmed, 100)]));
        assert!(against(RolledBack, &[stint("web-a", Rejected, 200)]), "a second try is judged anew");
        assert!(!against(RolledBack, &[stint("web-a", RolledBack, 100)]));
        assert!(!against(RollingBack, &[stint("web-b", OnProbation, 200), stint("web-a", RolledBack, 210)]));
        let colleagues =
            [stint("web-c", Rejected, 300), stint("web-b", Confirmed, 200), stint("web-a", Confirmed, 100)];
        assert!(!against(Confirmed, &colleagues));
    }
}
