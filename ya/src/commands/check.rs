//! `ya check`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgGroup, Args};
use crds::names::{GROUP, annotation};
use crds::policy::Service;
use crds::{ApprovalSpec, NamespacePolicySpec};
use jiff::Timestamp;
use rules::quantity::Millicores;
use rules::tracker::{Approvals, Grant, Ticket};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::connection::Connection;
use crate::forecast::{Finding, Forecast, Outcome};
use crate::manifest::{self, Files, Manifest};
use crate::output::Report;
use crate::{Error, Result, policy, setting};

/// Kubernetes' kinds that belong to no namespace.
const CLUSTER_KINDS: [&str; 19] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "CustomResourceDefinition",
    "FlowSchema",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
];

/// The kinds that have pods, with their versions. A near miss would pass for a kind that has none to judge.
const WORKLOADS: [(&str, &str); 8] = [
    ("v1", "Pod"),
    ("v1", "ReplicationController"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("batch/v1", "CronJob"),
    ("batch/v1", "Job"),
];

/// Give the verdicts of admission and of the Architecture section, with no cluster.
#[derive(Args)]
#[command(group(ArgGroup::new("input").arg("paths").required(true)))]
#[command(after_help = "Example:\n  ya check -f web.yaml --policy policy.yaml --ticket DEPLOY-1922")]
pub struct Check {
    #[command(flatten)]
    files: Files,
    /// A file with one NamespacePolicy. If it holds Approvals too, only their tickets count as approved.
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The ticket that `ya apply` would be given.
    #[arg(long)]
    ticket: Option<Ticket>,
}

#[derive(Serialize)]
pub struct Verdicts {
    /// In audit mode the findings are only warnings, as they would be in the cluster.
    pub audit: bool,
    pub items: Vec<Verdict>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Verdict {
    pub object: String,
    /// Whether it would be admitted, and its pods would meet the Architecture rules.
    pub passes: bool,
    pub findings: Vec<Finding>,
}

fn is_ours(manifest: &Manifest, kind: &str) -> bool {
    manifest.group() == GROUP && manifest.kind() == kind
}

/// Offline, a kind's scope comes from its CRD if that is among the manifests, and else from its name.
fn is_namespaced(kind: &str, crds: &[&Manifest]) -> bool {
    match crds.iter().find(|crd| crd.0["spec"]["names"]["kind"] == kind) {
        Some(crd) => crd.0["spec"]["scope"] != "Cluster",
        None => !CLUSTER_KINDS.contains(&kind) && (kind == "Cluster" || !kind.starts_with("Cluster")),
    }
}

fn policy_spec(manifest: &Manifest) -> Result<NamespacePolicySpec> {
    let mut spec = json!({});
    // As a merge patch, the spec loses its nulls, which the API server reads as absent fields.
    json_patch::merge(
        &mut spec,
        Some(&manifest.0["spec"])
            .filter(|spec| !spec.is_null())
            .ok_or_else(|| Error::input("the policy has no spec"))?,
    );
    setting::check_spec(&spec).map_err(Error::Input)?;
    match manifest.name() {
        Some(crds::names::POLICY) => policy::decode(&spec),
        _ => Err(Error::input("a NamespacePolicy is always named yanetes")),
    }
}

impl Check {
    pub fn run(self, connection: &Connection) -> Result<Verdicts> {
        let in_file = |error: Error| Error::Input(format!("{}: {error}", self.policy.display()));
        let setup = manifest::read(&self.policy, false)?;
        let [policy] = setup.iter().filter(|manifest| is_ours(manifest, "NamespacePolicy")).collect::<Vec<_>>()[..]
        else {
            return Err(in_file(Error::input("it must hold exactly one NamespacePolicy, of apiVersion yanetes.io/v1")));
        };
        let compiled = policy_spec(policy).and_then(|spec| policy::compile(&spec)).map_err(in_file)?;
        let namespace = connection.namespace.as_deref().or(policy.namespace());
        let mut forecast = Forecast::new(namespace.unwrap_or("default"), compiled);
        let user = connection.user.as_deref().unwrap_or("ya-check");
        let mut verdicts = Verdicts { audit: forecast.view.audit, items: Vec::new(), warnings: Vec::new() };
        verdicts.warnings.extend(forecast.admit(policy, user, &[])?.warnings);

        let mut manifests = self.files.read()?;
        if let Some(ticket) = &self.ticket {
            manifests.iter_mut().for_each(|manifest| manifest.annotate(annotation::TICKET, ticket.as_str()));
        }
        forecast.view.approvals = Arc::new(approvals(&forecast, &setup, &manifests).map_err(in_file)?);
        let crds: Vec<_> = manifests.iter().filter(|manifest| manifest.kind() == "CustomResourceDefinition").collect();
        for manifest in &manifests {
            let mut findings = Vec::new();
            if is_namespaced(manifest.kind(), &crds) {
                if let Some((ours, theirs)) =
                    namespace.zip(manifest.namespace()).filter(|(ours, theirs)| ours != theirs)
                {
                    return Err(Error::Input(format!(
                        "{} is in the namespace {theirs}, and the policy is for {ours}",
                        manifest.label()
                    )));
                }
                if is_ours(manifest, "NamespacePolicy") {
                    policy_spec(manifest).map_err(|error| Error::Input(format!("{}: {error}", manifest.label())))?;
                }
                findings = judge(&forecast, manifest, (user, &connection.groups), &mut verdicts.warnings)?;
            }
            let passes = findings.iter().all(|finding| finding.outcome == Outcome::Waiting);
            verdicts.items.push(Verdict { object: manifest.label(), passes, findings });
        }
        Ok(verdicts)
    }
}

fn judge(
    forecast: &Forecast,
    manifest: &Manifest,
    (user, groups): (&str, &[String]),
    warnings: &mut Vec<String>,
) -> Result<Vec<Finding>> {
    // A group of somebody else's has a dot in it.
    let meant = WORKLOADS
        .iter()
        .find(|(_, kind)| kind.eq_ignore_ascii_case(manifest.kind()) && !manifest.group().contains('.'));
    if let Some((version, kind)) = meant.filter(|meant| **meant != (manifest.api_version(), manifest.kind())) {
        return Err(Error::Input(format!(
            "{}: Kubernetes knows this as apiVersion {version}, kind {kind}",
            manifest.label()
        )));
    }
    let admitted = forecast.admit(manifest, user, groups)?;
    warnings
        .extend(admitted.warnings.iter().filter(|warning| !warnings.contains(warning)).cloned().collect::<Vec<_>>());
    let (mut findings, next) = match (manifest.api_version(), manifest.kind()) {
        ("v1", "Pod") => (Vec::new(), Some(forecast.interview(admitted))),
        _ => (admitted.findings, forecast.next_pod(&Manifest(admitted.object))?),
    };
    if let Some(error) = next.as_ref().and_then(|next| next.pod.bad_cpu()) {
        return Err(Error::Input(format!("{}: the CPU {error}", manifest.label())));
    }
    let replicas = &manifest.0["spec"]["replicas"];
    if next.is_some() && !replicas.is_null() && !replicas.is_u64() {
        let cause = "spec.replicas is not a count; write digits alone, with no quotes";
        return Err(Error::Input(format!("{}: {cause}", manifest.label())));
    }
    if let (Some(next), Some(taxi)) = (&next, forecast.policy().and_then(|policy| policy.taxi.as_ref())) {
        let replicas = replicas.as_u64().unwrap_or(1);
        let request = Millicores(next.pod.cpu_request(taxi.default_request).0.saturating_mul(replicas));
        if request > taxi.base {
            let cause = format!("it asks for {request} CPU in all, and the quota is never above {}", taxi.base);
            findings.push(Finding::new(
                Service::Taxi,
                Outcome::Refused,
                cause,
                "Ask for less, or have an owner run `ya enable taxi --cpu CPUS`",
            ));
        }
    }
    findings.extend(next.into_iter().flat_map(|next| next.findings));
    Ok(findings)
}

/// The approvals beside the policy. With none, what is approved cannot be known, so any well-formed ticket is.
fn approvals(forecast: &Forecast, setup: &[Manifest], manifests: &[Manifest]) -> Result<Approvals> {
    let mut approvals = Approvals::new();
    for manifest in setup.iter().filter(|manifest| is_ours(manifest, "Approval")) {
        let signed = forecast.admit(manifest, manifest.0["spec"]["approvedBy"].as_str().unwrap_or("an owner"), &[])?;
        if let Some(finding) = signed.findings.first() {
            return Err(Error::Input(format!("{}: {}", manifest.label(), finding.cause)));
        }
        let spec = ApprovalSpec::deserialize(&signed.object["spec"]).map_err(Error::input)?;
        let ticket: Ticket = spec.ticket.parse().map_err(Error::input)?;
        approvals.extend(Grant::of(&spec).map(|grant| (ticket, grant)));
    }
    if approvals.is_empty() {
        let grant = Grant {
            approved_by: String::new(),
            approved_at: Timestamp::MIN,
            expires_at: Timestamp::MAX,
            revoked: false,
            assignees: Vec::new(),
            incident: false,
            holds: Vec::new(),
            presenters: Vec::new(),
        };
        let tickets =
            manifests.iter().filter_map(|m| m.0["metadata"]["annotations"][annotation::TICKET].as_str()?.parse().ok());
        approvals.extend(tickets.map(|ticket| (ticket, grant.clone())));
    }
    Ok(approvals)
}

impl Report for Verdicts {
    fn text(&self) -> String {
        let mut text = String::new();
        for Verdict { object, passes, findings } in &self.items {
            let verdict = match (passes, self.audit) {
                (true, _) => "ok",
                (false, true) => "would fail, but the policy only audits",
                (false, false) => "fails",
            };
            text += &format!("{object}: {verdict}\n");
            text.extend(
                findings.iter().map(|finding| format!("  {}: {}. {}.\n", finding.service, finding.cause, finding.fix)),
            );
        }
        text
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn failure(&self) -> Option<String> {
        let failed = self.items.iter().filter(|verdict| !verdict.passes).count();
        (failed > 0 && !self.audit).then(|| format!("{failed} of {} objects fail", self.items.len()))
    }
}
