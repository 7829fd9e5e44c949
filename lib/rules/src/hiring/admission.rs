//! Gates new pods, and keeps the results for the operator alone to write.

use crds::names::annotation;
use crds::policy::Service;
use serde_json::{Value, json};

use super::target::application;
use super::{Section, Target, parse_team};
use crate::admission::context::{Context, decode};
use crate::admission::{Outcome, Refusal};
use crate::pod::Pod;

pub(crate) fn add_gates(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let mut outcome = Outcome::default();
    let Some(pod) = context.new_tenant_pod()? else { return Ok(outcome) };
    // Anyone can write an owner reference, so it counts only from the control plane.
    let of_job = pod.metadata.controller().is_some_and(|owner| owner.kind == "Job" && owner.api_version == "batch/v1");
    let installation = &context.view.installation;
    if (of_job && context.is_control_plane()) || installation.is_trusted_controller(&context.request.user_info) {
        return Ok(outcome);
    }

    let refuse = |cause: String| {
        let fix = format!("Correct the annotation, and run `ya -n {} apply -f FILE`", context.request.namespace);
        Refusal::new(Service::Hiring, cause, fix)
    };
    Target::of(pod).map_err(refuse)?;
    let team = pod.metadata.annotation(annotation::TEAM).map(parse_team).transpose();
    team.map_err(|error| refuse(format!("in {}, {error}", annotation::TEAM)))?;
    // A later webhook may put a sidecar first, so the choice of container is made now and written down.
    if let (None, Ok(Some(container))) = (pod.metadata.annotation(annotation::INTERVIEW_CONTAINER), application(pod)) {
        outcome.annotations.insert(annotation::INTERVIEW_CONTAINER.into(), container.name.as_str().into());
    }

    let present = pod.spec.readiness_gates.as_deref();
    let missing =
        Section::ALL.iter().filter(|s| !present.unwrap_or_default().iter().any(|g| g.condition_type == s.gate()));
    let missing = missing.map(|section| json!({"conditionType": section.gate()}));
    match present {
        Some(_) => missing.for_each(|gate| outcome.set(&["spec", "readinessGates", "-"], gate)),
        None => outcome.set(&["spec", "readinessGates"], missing.collect::<Value>()),
    }
    Ok(outcome)
}

/// The API server itself drops the status of a new pod, and of an update that does not come through `pods/status`.
pub(crate) fn guard_results(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let request = context.request;
    if !context.could_forge_results() || request.sub_resource != "status" {
        return Ok(Outcome::default());
    }
    let results = |pod: Pod| {
        let referral = pod.metadata.annotation(annotation::REFERRAL).map(str::to_owned);
        let mut ours: Vec<_> = pod
            .status
            .conditions
            .into_iter()
            .filter(|c| Section::ALL.iter().any(|section| section.gate() == c.kind))
            .collect();
        ours.sort_by(|a, b| a.kind.cmp(&b.kind));
        (ours, referral)
    };
    if results(decode(request.old_object)?) == results(decode(request.object)?) {
        return Ok(Outcome::default());
    }
    let (namespace, name) = (&request.namespace, context.name());
    Err(Refusal::new(
        Service::Hiring,
        format!("only the interviewers write the results of {name}"),
        format!("Run `ya -n {namespace} why {name}` to see what it is waiting for"),
    ))
}
