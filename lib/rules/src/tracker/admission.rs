//! Finds the ticket of a change, and judges it.

use crds::names::annotation;
use crds::policy::Service;

use super::{Grant, State, Ticket, Use};
use crate::admission::context::Context;
use crate::admission::{Effect, Operation, Outcome, Refusal, Request};

const SCALABLE: [(&str, &str); 4] =
    [("apps", "deployments"), ("apps", "replicasets"), ("apps", "statefulsets"), ("", "replicationcontrollers")];

/// Whether the request scales a built-in workload, so that the view should hold that workload's ticket.
pub fn needs_workload_ticket(request: &Request<'_>) -> bool {
    request.sub_resource == "scale" && SCALABLE.contains(&request.target())
}

pub(crate) fn require_ticket(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let mut outcome = Outcome::default();
    if context.is_change() {
        outcome.effects.push(Effect::TicketUsed(Use {
            ticket: ticket(context)?,
            namespace: context.request.namespace.to_string(),
            account: context.request.user_info.username.to_string(),
            change: context.change(),
            time: context.now,
        }));
    }
    Ok(outcome)
}

/// The approved ticket that the change is made under. An assignment wins over the annotation.
pub(super) fn ticket(context: &Context<'_>) -> Result<Ticket, Refusal> {
    let account = &*context.request.user_info.username;
    let four_eyes = context.policy.tracker.as_ref().is_some_and(|settings| settings.four_eyes);
    let is_own = |grant: &Grant| four_eyes && grant.approved_by == account;
    let assigned = context.view.approvals.iter().filter(|(_, grant)| {
        grant.assignees.iter().any(|assignee| assignee == account)
            && grant.state(context.now) == State::Approved
            && !is_own(grant)
    });
    if let Some((ticket, _)) = assigned.max_by_key(|(_, grant)| grant.approved_at) {
        return Ok(ticket.clone());
    }

    let written = context.metadata()?.annotation(annotation::TICKET).or(context.view.workload_ticket.as_deref());
    let ticket: Ticket = match written.map(str::parse) {
        Some(Ok(ticket)) => ticket,
        Some(Err(error)) => return Err(refusal(context, &error.to_string(), "An owner", "TICKET")),
        None => return Err(refusal(context, "it has none", "An owner", "TICKET")),
    };
    let (approver, cause) = match context.view.approvals.get(&ticket).map(|grant| (grant, grant.state(context.now))) {
        None => ("An owner", format!("{ticket} is not approved in {}", context.request.namespace)),
        Some((_, State::Revoked)) => ("An owner", format!("{ticket} was revoked")),
        Some((grant, State::Expired)) => ("An owner", format!("{ticket} expired at {}", grant.expires_at)),
        Some((grant, _)) if is_own(grant) => {
            ("Another owner", format!("you approved {ticket} yourself, and it takes four eyes"))
        }
        Some(_) => return Ok(ticket),
    };
    Err(refusal(context, &cause, approver, ticket.as_str()))
}

fn refusal(context: &Context<'_>, cause: &str, approver: &str, ticket: &str) -> Refusal {
    let request = context.request;
    let (namespace, name) = (&request.namespace, context.name());
    let resource = match request.target() {
        ("", resource) => resource.to_owned(),
        (group, resource) => format!("{resource}.{group}"),
    };
    let approve = format!("{approver} runs `ya -n {namespace} approve {ticket}");
    let fix = match (request.operation, &*request.sub_resource) {
        (Operation::Delete, _) => {
            format!("{approve}`; then run `ya -n {namespace} delete {resource}/{name} --ticket {ticket}`")
        }
        (_, "") => format!("{approve}`; then run `ya -n {namespace} apply -f FILE --ticket {ticket}`"),
        // We may not read other people's kinds, so the ticket of a custom resource cannot reach its scale.
        (_, "scale") if !needs_workload_ticket(request) => {
            format!("{approve} --assignee {}`", request.user_info.username)
        }
        _ => format!(
            "{approve}`; then run `kubectl -n {namespace} annotate --overwrite {resource}/{name} {}={ticket}` and try again",
            annotation::TICKET
        ),
    };
    Refusal::new(Service::Tracker, format!("to {} you need an approved ticket, but {cause}", context.change()), fix)
}
