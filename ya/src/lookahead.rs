//! Running pods are left alone, so the harm of a policy shows only at the next eviction. This finds it beforehand.

use std::collections::BTreeSet;

use crds::names::LAVKA_SHELF;
use crds::policy::Service;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::ReplicationController;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::ListParams;
use rules::pod::Pod;
use rules::policy::Policy;
use rules::quantity::Millicores;
use serde::Serialize;
use serde_json::Value;

use crate::Result;
use crate::cluster::{Cluster, Kind};
use crate::forecast::{Finding, Forecast, Outcome};
use crate::manifest::Manifest;

/// What runs in a namespace.
pub(crate) struct Tenants {
    namespace: String,
    pub(crate) workloads: Vec<Manifest>,
    pub(crate) pods: Vec<Pod>,
    has_network_policies: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub workload: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Default)]
pub(crate) struct Outlook {
    pub(crate) problems: Vec<Problem>,
    /// What may go wrong, and cannot be known without trying.
    pub(crate) doubts: Vec<String>,
}

pub(crate) async fn workloads<K: Kind>(cluster: &Cluster) -> Result<Vec<Manifest>> {
    let objects: Vec<Value> = cluster.list::<K, _>(ListParams::default()).await?;
    let makes_its_own_pods = |object: &Value| {
        let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        let retired = K::kind(&()) == "ReplicaSet" && object["spec"]["replicas"] == 0;
        !retired
            && object["metadata"]["name"] != LAVKA_SHELF
            && !owners.any(|owner| owner["kind"] == "Deployment" || owner["kind"] == "CronJob")
            && !conditions.any(|c| (c["type"] == "Complete" || c["type"] == "Failed") && c["status"] == "True")
    };
    let typed = |mut object: Value| {
        (object["apiVersion"], object["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        Manifest(object)
    };
    Ok(objects.into_iter().filter(makes_its_own_pods).map(typed).collect())
}

/// What the pods request, where a container with no request counts as `default`.
pub(crate) fn requested(pods: &[Pod], default: Millicores) -> Millicores {
    pods.iter().filter(|pod| pod.is_active()).map(|pod| pod.cpu_request(default)).sum()
}

impl Tenants {
    pub(crate) async fn survey(cluster: &Cluster) -> Result<Self> {
        let (a, b, c, d, e, f, g, pods, network_policies) = tokio::try_join!(
            workloads::<Deployment>(cluster),
            workloads::<StatefulSet>(cluster),
            workloads::<DaemonSet>(cluster),
            workloads::<ReplicaSet>(cluster),
            workloads::<ReplicationController>(cluster),
            workloads::<CronJob>(cluster),
            workloads::<Job>(cluster),
            cluster.pods(),
            cluster.list::<NetworkPolicy, Value>(ListParams::default()),
        )?;
        let namespace = cluster.namespace.clone();
        Ok(Self {
            namespace,
            workloads: [a, b, c, d, e, f, g].concat(),
            pods,
            has_network_policies: !network_policies.is_empty(),
        })
    }

    /// What the pods will request once each has been replaced under Taxi.
    pub(crate) fn requested(&self, default: Millicores) -> Millicores {
        requested(&self.pods, default)
    }

    pub(crate) fn under(&self, policy: Policy) -> Result<Outlook> {
        let namespace = &self.namespace;
        let mut outlook = Outlook::default();
        if policy.hiring.is_some() && self.has_network_policies {
            outlook.doubts.push(
                "The namespace has NetworkPolicies. If one keeps the interviewers out, new pods wait as Unreachable, and \
                 `ya why POD` prints the rule that lets them in."
                    .into(),
            );
        }
        outlook.problems.extend(self.operated_from_outside(&policy));

        let forecast = Forecast::new(namespace, policy);
        for workload in &self.workloads {
            let Some(mut next) = forecast.next_pod(workload)? else { continue };
            if let Some(taxi) = forecast.policy().and_then(|policy| policy.taxi.as_ref()) {
                let needed = next.pod.cpu_request(taxi.default_request).max(self.requested(taxi.default_request));
                if needed > taxi.base {
                    let cause =
                        format!("its next pod needs a quota of at least {needed} CPU, and the base is {}", taxi.base);
                    let fix = format!("Run `ya -n {namespace} enable taxi --cpu {}`", needed + needed);
                    next.findings.push(Finding::new(Service::Taxi, Outcome::Refused, cause, fix));
                }
            }
            if let Some(target) = next.target.filter(|target| target.guessed) {
                outlook.doubts.push(format!(
                    "{} has no readiness probe, so its interview is {target}, which must answer 2xx. If it will not, add a \
                     probe, or the annotation yanetes.io/interview-path or yanetes.io/interview-protocol: tcp.",
                    workload.label()
                ));
            }
            outlook
                .problems
                .extend(next.findings.into_iter().map(|finding| Problem { workload: workload.label(), finding }));
        }
        Ok(outlook)
    }

    /// Pods that an operator creates itself. It is not the control plane, so its writes are judged like a person's.
    fn operated_from_outside(&self, policy: &Policy) -> Vec<Problem> {
        let namespace = &self.namespace;
        let (service, cause, fix) = match (policy.museum, &policy.tracker) {
            (true, _) => (Service::Museum, "the museum would refuse it", String::new()),
            (_, Some(_)) => (
                Service::Tracker,
                "it would need a ticket",
                format!("Run `ya -n {namespace} approve TICKET --assignee ACCOUNT` for its account. Or: "),
            ),
            _ => return Vec::new(),
        };
        let owners = self.pods.iter().filter(|pod| pod.is_active()).filter_map(|pod| pod.metadata.controller());
        let foreign = owners.filter(|owner| !matches!(owner.api_version.as_str(), "v1" | "apps/v1" | "batch/v1"));
        let workloads: BTreeSet<String> = foreign.map(|owner| format!("{}/{}", owner.kind, owner.name)).collect();
        let cause =
            format!("its next pod is created by a controller outside Kubernetes, and unless that is trusted, {cause}");
        let fix =
            format!("{fix}Exempt that account in the policy or the chart's trustedControllers, then pass --force");
        workloads
            .into_iter()
            .map(|workload| Problem { workload, finding: Finding::new(service, Outcome::Refused, &cause, &fix) })
            .collect()
    }
}
