//! What admission and the interview would make of an object, worked out offline by the rules that `superapp` runs.

use std::sync::Arc;

use crds::names::{annotation, class};
use crds::policy::Service;
use jiff::Timestamp;
use kube::api::{ApiResource, GroupVersionKind};
use rules::admission::{Kind, Phase, Request, Resource, User, View};
use rules::pod::Pod;
use rules::policy::Policy;
use rules::services::hiring::{Reason, Section, Target, parse_team};
use rules::services::taxi::{self, PriorityClass};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::finding::{Finding, Outcome};
use crate::manifest::Manifest;
use crate::{Error, Result};

impl Finding {
    pub(crate) fn no_team(namespace: &str) -> Self {
        let fix = format!(
            "Annotate the workload or its pod template with {}, or run `ya -n {namespace} enable hiring --set \
             hiring.defaultTeam=TEAM`",
            annotation::TEAM
        );
        let cause = "the pod has no team, and would take no traffic until `ya team` gives it one";
        Self::new(Service::Hiring, Outcome::Waiting, cause, fix)
    }
}

/// One namespace under one policy.
pub(crate) struct Forecast {
    namespace: String,
    pub(crate) view: View,
}

/// An object after admission.
pub(crate) struct Admitted {
    pub(crate) object: Value,
    pub(crate) findings: Vec<Finding>,
    pub(crate) warnings: Vec<String>,
}

/// A workload's next pod.
pub(crate) struct NextPod {
    pub(crate) pod: Pod,
    pub(crate) findings: Vec<Finding>,
    pub(crate) is_interviewed: bool,
    /// What its interview would ask for.
    pub(crate) target: Option<Target>,
}

fn resource(manifest: &Manifest) -> ApiResource {
    let version = manifest.api_version().rsplit('/').next().unwrap_or_default();
    ApiResource::from_gvk(&GroupVersionKind::gvk(manifest.group(), version, manifest.kind()))
}

/// The API server reads a null as an absent field.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Forecast {
    /// Takes the chart's default priority classes, as only their names matter to a verdict.
    pub(crate) fn new(namespace: &str, policy: Policy) -> Self {
        let class = |value| PriorityClass { value, preemption_policy: "Never".into(), global_default: false };
        let classes = [
            (class::ECONOMY.into(), class(1000)),
            (class::COMFORT_PLUS.into(), class(2000)),
            (class::PLUS.into(), class(3000)),
        ];
        let view = View { audit: policy.audit, policy: Some(Arc::new(Ok(policy))), ..View::default() };
        let view = view.with(taxi::Known { priority_classes: Arc::new(classes.into()), ..Default::default() });
        Self { namespace: namespace.into(), view }
    }

    pub(crate) fn policy(&self) -> Option<&Policy> {
        self.view.valid_policy()
    }

    /// Puts the object's creation through both phases of admission.
    pub(crate) fn admit(&self, manifest: &Manifest, user: &str, groups: &[String]) -> Result<Admitted> {
        let api = resource(manifest);
        let mut admitted = Admitted { object: manifest.0.clone(), findings: Vec::new(), warnings: Vec::new() };
        drop_nulls(&mut admitted.object);
        for phase in [Phase::Mutate, Phase::Validate] {
            let object = to_raw_value(&admitted.object).map_err(Error::input)?;
            let request = Request {
                kind: Kind { group: (&api.group).into(), version: (&api.version).into(), kind: (&api.kind).into() },
                resource: Resource {
                    group: (&api.group).into(),
                    version: (&api.version).into(),
                    resource: (&api.plural).into(),
                },
                name: manifest.name().unwrap_or_default().into(),
                namespace: (&self.namespace).into(),
                user_info: User { groups: groups.to_vec(), ..User::named(user) },
                object: Some(&object),
                ..Request::default()
            };
            let decision = rules::wiring::decide(phase, &request, &self.view, Timestamp::now());
            admitted.object = rules::wiring::patched(admitted.object, &decision)
                .map_err(|error| Error::Input(format!("{} is malformed: {error}", manifest.label())))?;
            let refused = decision.refusal.is_some();
            admitted.findings.extend(decision.audited.into_iter().chain(decision.refusal).map(Finding::from));
            admitted.warnings.extend(decision.warnings);
            if refused {
                break;
            }
        }
        Ok(admitted)
    }

    /// The pod that the control plane would make from a built-in workload, with what would befall it.
    pub(crate) fn next_pod(&self, workload: &Manifest) -> Result<Option<NextPod>> {
        let api = resource(workload);
        let Some(path) = rules::workload::template_path(&api.group, &api.plural) else { return Ok(None) };
        let template = path.iter().fold(&workload.0, |value, key| &value[key]);
        if !template["spec"].is_object() || !(template["metadata"].is_object() || template["metadata"].is_null()) {
            return Err(Error::Input(format!("{} has no pod template at {}", workload.label(), path.join("."))));
        }
        let (owner, controller) = match api.kind.as_str() {
            "Job" | "CronJob" => ("Job", "job"),
            "Deployment" | "ReplicaSet" => ("ReplicaSet", "replicaset"),
            "StatefulSet" => ("StatefulSet", "statefulset"),
            "DaemonSet" => ("DaemonSet", "daemon-set"),
            other => (other, "replication"),
        };
        let mut pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        let name = workload.name().unwrap_or_default();
        pod["metadata"]["generateName"] = format!("{name}-").into();
        pod["metadata"]["namespace"] = self.namespace.as_str().into();
        pod["metadata"]["ownerReferences"] =
            json!([{"apiVersion": api.api_version, "kind": owner, "name": name, "controller": true}]);
        let admitted =
            self.admit(&Manifest(pod), &format!("system:serviceaccount:kube-system:{controller}-controller"), &[])?;
        let team = workload.0["metadata"]["annotations"][annotation::TEAM].as_str();
        Ok(Some(self.interview_in(admitted, team.and_then(|team| parse_team(team).ok()))))
    }

    /// Adds the verdicts that need no running pod.
    pub(crate) fn interview(&self, pod: Admitted) -> NextPod {
        self.interview_in(pod, None)
    }

    /// `team` is that of the pod's workload.
    fn interview_in(&self, Admitted { object, mut findings, .. }: Admitted, team: Option<&str>) -> NextPod {
        let pod = serde_path_to_error::deserialize(&object).unwrap_or_else(|error| {
            findings.retain(|finding| !finding.is_unreadable());
            findings.push(Finding::unreadable(&format!("in the pod, {error}")));
            Pod::default()
        });
        let gated = pod.spec.readiness_gates.iter().flatten().any(|gate| gate.condition_type == Section::Hired.gate());
        let Some(settings) =
            self.policy().and_then(|policy| policy.of::<rules::services::hiring::Settings>()).filter(|_| gated)
        else {
            return NextPod { pod, findings, is_interviewed: false, target: None };
        };
        let verdict = settings.architecture.review(&object.to_string());
        if verdict.reason == Reason::Failed {
            let cause = format!("the pod would fail Architecture. {}", verdict.message.trim_end_matches('.'));
            let fix = "Change the pod, or have an owner change hiring.architecture or add an exemption";
            findings.push(Finding::new(Service::Hiring, Outcome::Rejected, cause, fix));
        }
        if pod.metadata.annotation(annotation::TEAM).or(team).is_none()
            && settings.default_team.is_none()
            && rules::services::hiring::needs_team(&pod)
        {
            findings.push(Finding::no_team(&self.namespace));
        }
        NextPod { target: Target::of(&pod).ok().flatten(), is_interviewed: true, pod, findings }
    }
}
