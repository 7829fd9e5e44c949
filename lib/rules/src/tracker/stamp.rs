//! Pods carry the ticket of the change that made them.

use crds::names::annotation::TICKET;
use serde_json::Value;

use super::admission::ticket;
use crate::admission::change::take;
use crate::admission::context::{Context, decode};
use crate::admission::{Outcome, Refusal};

/// Where a built-in workload keeps its pod template.
pub fn template_path(group: &str, resource: &str) -> Option<&'static [&'static str]> {
    match (group, resource) {
        ("apps", "deployments" | "replicasets" | "statefulsets" | "daemonsets")
        | ("batch", "jobs")
        | ("", "replicationcontrollers") => Some(&["spec", "template"]),
        ("batch", "cronjobs") => Some(&["spec", "jobTemplate", "spec", "template"]),
        _ => None,
    }
}

pub(crate) fn stamp_pods(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let request = context.request;
    let mut outcome = Outcome::default();
    if context.is_control_plane() || !request.sub_resource.is_empty() {
        return Ok(outcome);
    }
    // A change with no good ticket is left as it is, for validation to refuse.
    let current = || ticket(context).ok().map(|ticket| Value::from(ticket.as_str()));
    if let Some(pod) = context.new_pod()? {
        let ticket = current().filter(|ticket| ticket.as_str() != pod.metadata.annotation(TICKET));
        outcome.annotations.extend(ticket.map(|ticket| (TICKET.to_owned(), ticket)));
        return Ok(outcome);
    }
    let (group, resource) = request.target();
    let Some(path) = template_path(group, resource).filter(|_| request.object.is_some()) else { return Ok(outcome) };
    // A controller would no longer recognise a workload whose template we changed, and would make another.
    if context.metadata()?.controller().is_some() {
        return Ok(outcome);
    }

    let template = |json: Option<_>| -> Result<Option<Value>, Refusal> {
        let workload = json.map(|json| decode::<Value>(Some(json))).transpose()?;
        Ok(workload.and_then(|mut workload| workload.pointer_mut(&format!("/{}", path.join("/"))).map(Value::take)))
    };
    let Some(new) = template(request.object)?.filter(Value::is_object) else { return Ok(outcome) };
    let parents = [&new["metadata"], &new["metadata"]["annotations"]].iter().filter(|map| map.is_object()).count();
    let (new, written) = split_ticket(new);
    // An unchanged template keeps the ticket that it had, or a new ticket alone would restart the pods.
    let wanted = match template(request.old_object)?.map(split_ticket) {
        Some((old, stored)) if old == new => stored,
        _ => current().or_else(|| written.clone()),
    };
    let field = [path, &["metadata", "annotations", TICKET]].concat();
    match wanted {
        _ if wanted == written => {}
        Some(ticket) => outcome.set_with_parents(&field, path.len() + parents, ticket),
        None => outcome.remove(&field),
    }
    Ok(outcome)
}

/// The template without its ticket, and the ticket.
fn split_ticket(mut template: Value) -> (Value, Option<Value>) {
    let ticket = take(&mut template, "/metadata/annotations", TICKET);
    for (parent, key) in [("/metadata", "annotations"), ("", "metadata")] {
        if template.pointer(&format!("{parent}/{key}")).and_then(Value::as_object).is_some_and(|map| map.is_empty()) {
            take(&mut template, parent, key);
        }
    }
    (template, ticket)
}
