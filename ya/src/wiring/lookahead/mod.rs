//! Running pods are left alone, so the harm of a policy shows only at the next eviction. This finds it beforehand.

mod interviews;
mod operators;

use crds::names::annotation;
use crds::policy::{Mode, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::ListParams;
use rules::admission::View;
use rules::floor::Terms;
use rules::pod::Pod;
use rules::policy::Policy;
use rules::quantity::Millicores;
use rules::services::taxi::Funding;
use serde_json::Value;

use self::interviews::Evidence;
use crate::Result;
use crate::cluster::Cluster;
use crate::finding::{Finding, Outcome, Problem};
use crate::services::sizing::app::site::Site;
use crate::tenants::{Tenants, requested};
use crate::wiring::forecast::{Forecast, NextPod};

pub(crate) const NETWORK_POLICIES: &str = "The namespace has NetworkPolicies. If one keeps the interviewers out, new pods \
                                           wait as Unreachable, and `ya why POD` prints the rule that lets them in.";

/// A namespace, as far as it decides what a policy would do there.
pub(crate) struct Prospect {
    site: Site,
    has_network_policies: bool,
    evidence: Evidence,
    funding: Option<Funding>,
}

#[derive(Default)]
pub(crate) struct Outlook {
    pub(crate) problems: Vec<Problem>,
    /// What may go wrong, and cannot be known without trying.
    pub(crate) doubts: Vec<String>,
}

impl Outlook {
    /// Whether a problem is of a service that is enforced.
    pub(crate) fn stops(&self, terms: &Terms) -> bool {
        let is_audited =
            |problem: &Problem| terms.audited.iter().any(|service| service.key() == problem.finding.service);
        terms.spec.mode == Mode::Enforce && !self.problems.iter().all(is_audited)
    }

    fn add(&mut self, workload: &str, findings: impl IntoIterator<Item = Finding>) {
        self.problems.extend(findings.into_iter().map(|finding| Problem { workload: workload.into(), finding }));
    }
}

impl Prospect {
    pub(crate) async fn survey(cluster: &Cluster) -> Result<Self> {
        let network_policies = cluster.list::<NetworkPolicy, Value>(ListParams::default());
        let (tenants, site, network_policies) =
            tokio::try_join!(Tenants::survey(cluster), Site::bounds(cluster), network_policies)?;
        let allowance = crate::policy::load(cluster).await.ok().flatten().and_then(|stored| stored.status?.budget);
        let funding = allowance.as_ref().and_then(Funding::of);
        let has_network_policies = !network_policies.is_empty();
        Ok(Self { site: Site { tenants, ..site }, has_network_policies, evidence: Evidence::default(), funding })
    }

    /// Asks the running pods what only they can tell of an interview.
    pub(crate) async fn rehearse(&mut self, cluster: &Cluster) -> Result<()> {
        self.evidence = Evidence::gather(cluster, &self.site.tenants).await?;
        Ok(())
    }

    /// What the pods will request once each has been replaced under Taxi.
    pub(crate) fn requested(&self, default: Millicores) -> Millicores {
        requested(&self.site.tenants.pods, default)
    }

    pub(crate) fn under(&self, policy: Policy) -> Result<Outlook> {
        let Site { namespace, tenants, .. } = &self.site;
        let mut forecast = Forecast::new(namespace, policy);
        *forecast.view.fact_mut::<rules::services::sizing::Known>() = self.site.known();
        let (mut outlook, running) = (Outlook::default(), tenants.by_workload());
        let Some(policy) = forecast.policy() else { return Ok(outlook) };

        if policy.is_on(Service::Hiring) && self.has_network_policies {
            outlook.doubts.push(NETWORK_POLICIES.into());
        }
        for pod in tenants.bare().filter(|pod| policy.is_on(Service::Hiring) && interviews::setback(pod).is_some()) {
            let name = &pod.metadata.name;
            outlook.doubts.push(format!(
                "Pod/{name} did not pass its interview. It stays in, but one made like it would take no traffic. See `ya -n \
                 {namespace} why {name}`."
            ));
        }
        for (workload, pods) in &running {
            if pods.iter().filter_map(|pod| pod.metadata.controller()).any(|owner| !rules::workload::is_built_in(owner))
            {
                outlook.add(workload, self.operated_from_outside(policy, pods));
            }
        }
        operators::look_ahead(&mut outlook, &tenants.workloads, policy, namespace);
        for workload in &tenants.workloads {
            let Some(next) = forecast.next_pod(workload)? else { continue };
            let label = workload.label();
            let pods = running.get(&label).map_or(&[][..], Vec::as_slice);
            let (shown, quotas) =
                (self.interview(policy, &next, pods), self.quotas(&forecast.view, policy, &next, pods));
            if shown.is_none() {
                outlook.doubts.extend(doubt(&label, &next, pods));
            }
            outlook.add(&label, next.findings.into_iter().chain(shown).chain(quotas));
        }
        Ok(outlook)
    }

    /// What the workload's pods show against its next one, unless that is known to be rejected anyway.
    fn interview(&self, policy: &Policy, next: &NextPod, pods: &[&Pod]) -> Option<Finding> {
        let is_open = next.is_interviewed && next.findings.iter().all(|finding| finding.outcome != Outcome::Rejected);
        self.evidence.against(
            pods,
            policy.of::<rules::services::hiring::Settings>().filter(|_| is_open)?,
            &self.site.namespace,
        )
    }

    fn quotas(&self, view: &View, policy: &Policy, next: &NextPod, pods: &[&Pod]) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Some(taxi) = policy.of::<rules::services::taxi::Settings>() {
            let needed = next.pod.cpu_request(taxi.default_request).max(self.requested(taxi.default_request));
            if needed > self.funding.map_or(taxi.base, |funding| funding.base.max(taxi.base)) {
                let cause =
                    format!("its next pod needs a quota of at least {needed} CPU, and the base is {}", taxi.base);
                let fix = format!("Run `ya -n {} enable taxi --cpu {}`", self.site.namespace, needed + needed);
                findings.push(Finding::new(Service::Taxi, Outcome::Refused, cause, fix));
            }
        }
        let service = [Service::Taxi, Service::Plus].into_iter().find(|service| policy.is_on(*service));
        findings.extend(service.zip(pods.first()).and_then(|(service, newest)| {
            let cause = rules::services::sizing::newly_refused(view, newest, &next.pod, pods.len() as u64)?;
            Some(Finding::new(service, Outcome::Refused, cause, "Raise that quota, or make the pods meet it"))
        }));
        findings
    }

    /// For the pods that an operator creates itself. It is not the control plane, so its writes are judged like a person's.
    fn operated_from_outside(&self, policy: &Policy, pods: &[&Pod]) -> Vec<Finding> {
        let namespace = &self.site.namespace;
        let unless_trusted = |service, outcome, cause: &str, fix: &str| {
            let cause = format!(
                "its next pod is created by a controller outside Kubernetes, and unless that is trusted, {cause}"
            );
            let fix =
                format!("{fix}Exempt that account in the policy or the chart's trustedControllers, then pass --force");
            Finding::new(service, outcome, cause, fix)
        };
        let mut findings = Vec::new();
        if policy.is_on(Service::Museum) {
            findings.push(unless_trusted(Service::Museum, Outcome::Refused, "the museum would refuse it", ""));
        } else if policy.is_on(Service::Tracker) {
            let fix = format!("Run `ya -n {namespace} approve TICKET --assignee ACCOUNT` for its account. Or: ");
            findings.push(unless_trusted(Service::Tracker, Outcome::Refused, "it would need a ticket", &fix));
        }
        if let Some(hiring) = policy.of::<rules::services::hiring::Settings>() {
            let has_team = |pod: &&Pod| {
                pod.metadata.annotation(annotation::TEAM).is_some() || !rules::services::hiring::needs_team(pod)
            };
            if hiring.default_team.is_none() && !pods.iter().all(has_team) {
                let Finding { cause, fix, .. } = Finding::no_team(namespace);
                findings.push(unless_trusted(Service::Hiring, Outcome::Waiting, &cause, &format!("{fix}. Or: ")));
            }
            findings.extend(self.evidence.against(pods, hiring, namespace));
        }
        findings
    }
}

/// What is not known of the next pod's interview.
pub(crate) fn doubt(workload: &str, next: &NextPod, pods: &[&Pod]) -> Option<String> {
    if next.is_interviewed && pods.first().is_some_and(|newest| interviews::is_pending(newest)) {
        return Some(format!("{workload} has a pod whose interview is not over, so its verdict could not be counted."));
    }
    let target = next.target.as_ref().filter(|target| target.is_guess() && !target.is_up)?;
    Some(format!(
        "{workload} has no readiness probe, so its interview is {target}, which a server error or a slow answer \
         fails. A probe, or the annotation yanetes.io/interview-path, replaces that guess."
    ))
}
