//! Finds the ticket of a change, and judges it.

use crds::names::annotation;
use crds::policy::Service;

use super::presenters::brings_ticket;
use super::{State, Ticket, Unusable, Use};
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
    if !context.is_change() {
        return Ok(outcome);
    }
    let (ticket, account) = (ticket(context)?, &*context.request.user_info.username);
    let grant = context.view.approvals.get(&ticket);
    if grant.is_some_and(|grant| !grant.was_presented_by(account)) {
        let written =
            context.metadata().ok().and_then(|metadata| metadata.annotation(annotation::TICKET)?.parse().ok());
        if written.as_ref() == Some(&ticket) && brings_ticket(context.request) {
            outcome.effects.push(Effect::TicketPresented(ticket.clone()));
        } else if assigned(context).is_none() {
            let cause = format!("somebody else left {ticket} on it");
            return Err(refusal(context, &cause, "An owner", "TICKET"));
        }
    }
    if !context.repeats_deletion() {
        outcome.effects.push(Effect::TicketUsed(Use {
            approved_by: grant.map(|grant| grant.approved_by.clone()).unwrap_or_default(),
            ticket,
            namespace: context.request.namespace.to_string(),
            account: account.into(),
            change: context.change(),
            time: context.now,
        }));
    }
    Ok(outcome)
}

/// The approved ticket that the change is made under. An assignment wins over the annotation.
pub(super) fn ticket(context: &Context<'_>) -> Result<Ticket, Refusal> {
    if let Some(ticket) = assigned(context) {
        return Ok(ticket.clone());
    }
    let written = context.metadata()?.annotation(annotation::TICKET).or(context.view.workload_ticket.as_deref());
    let ticket: Ticket = match written.map(str::parse) {
        Some(Ok(ticket)) => ticket,
        Some(Err(error)) => return Err(refusal(context, &error.to_string(), "An owner", "TICKET")),
        None => return Err(refusal(context, "it has none", "An owner", "TICKET")),
    };
    judge(context, &ticket)
        .map_err(|Unusable { cause, approver }| refusal(context, &cause, approver, ticket.as_str()))?;
    Ok(ticket)
}

/// Of the usable tickets that are assigned to the account: the last that it took, or else the last approved.
pub(super) fn assigned<'a>(context: &Context<'a>) -> Option<&'a Ticket> {
    let account = &*context.request.user_info.username;
    let assignments = context.view.approvals.iter().filter_map(|(ticket, grant)| {
        let since = grant.assignment(account, context.now).filter(|_| grant.state(context.now) == State::Approved)?;
        judge(context, ticket).is_ok().then_some((since, ticket))
    });
    assignments.max().map(|(_, ticket)| ticket)
}

pub(super) fn judge(context: &Context<'_>, ticket: &Ticket) -> Result<(), Unusable> {
    let (request, grant) = (context.request, context.view.approvals.get(ticket));
    context.policy.tracker.as_ref().map_or(Ok(()), |settings| {
        settings.judge(&request.namespace, ticket, grant, &request.user_info.username, context.now)
    })
}

fn refusal(context: &Context<'_>, cause: &str, approver: &str, ticket: &str) -> Refusal {
    let request = context.request;
    let (namespace, name) = (&request.namespace, context.name());
    let resource = match request.target() {
        ("", resource) => resource.to_owned(),
        (group, resource) => format!("{resource}.{group}"),
    };
    let ya = format!("ya -n {namespace}");
    let take = format!("`{ya} take {ticket}`");
    let then = match (request.operation, &*request.sub_resource) {
        _ if super::helm::is_release(context) => format!("`{ya} helm --ticket {ticket} …`"),
        (Operation::Delete, _) => format!("`{ya} delete {resource}/{name} --ticket {ticket}`, or {take} and try again"),
        (_, "") => format!("`{ya} apply -f FILE --ticket {ticket}`, or {take} and try again"),
        _ => format!("{take} and try again"),
    };
    let fix = format!("{approver} runs `{ya} approve {ticket}`; then run {then}");
    Refusal::new(Service::Tracker, format!("to {} you need an approved ticket, but {cause}", context.change()), fix)
}
