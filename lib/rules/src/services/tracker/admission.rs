//! Finds the ticket of a change, and judges it.

use crds::journal::EntryKind;
use crds::names::annotation;
use crds::policy::Service;

use super::presenters::{brings_ticket, is_undone, stored};
use super::{Claim, Grant, Known, Settings, State, Ticket, Unusable, Use, scope};
use crate::admission::change::Impact;
use crate::admission::context::Context;
use crate::admission::{Operation, Outcome, Refusal};

pub(crate) fn require_ticket(context: &Context<'_>, settings: &Settings) -> Result<Outcome, Refusal> {
    let mut outcome = Outcome::default();
    let is_session =
        settings.sessions && context.request.operation == Operation::Connect && !context.is_control_plane();
    let is_use = is_session || context.is_change();
    let ticket = match context.impact() {
        _ if is_use => ticket(context)?,
        // It needs no ticket, and may still bring one for the account's next write.
        Impact::Idle if let Ok(ticket) = ticket(context) => ticket,
        _ => return Ok(outcome),
    };
    if !has_presented(context, &ticket) {
        let written =
            context.metadata().ok().and_then(|metadata| metadata.annotation(annotation::TICKET)?.parse().ok());
        if written.as_ref() == Some(&ticket) && brings_ticket(context.request) {
            outcome.effects.push(super::Presented(ticket.clone()));
        } else if is_use && assigned(context) != Some(&ticket) {
            return Err(without_ticket(context, format!("somebody else left {ticket} on it")));
        }
    }
    if is_use {
        record(context, ticket, &mut outcome);
    }
    Ok(outcome)
}

fn record(context: &Context<'_>, ticket: Ticket, outcome: &mut Outcome) {
    if context.repeats_deletion() {
        return;
    }
    let mut entry = context.entry(EntryKind::Change).under(&ticket);
    entry.approved_by = judge(context, &ticket).unwrap_or_default().into_iter().map(str::to_owned).collect();
    let known = context.view.fact::<Known>();
    let ends =
        grant(context, &ticket).and_then(|grant| known.end_of_grace(grant).filter(|end| *end < grant.expires_at));
    outcome
        .warnings
        .extend(ends.map(|end| format!("Tracker: {ticket} is from no tracker, so it counts only until {end}.")));
    outcome.effects.push(Use {
        approved_by: entry.approved_by.join(", "),
        ticket,
        namespace: entry.namespace.clone(),
        account: entry.account.clone(),
        change: entry.what.clone(),
        time: context.now,
    });
    outcome.effects.push(entry);
}

/// The approved ticket that the change is made under. An assignment wins over the annotation.
pub(super) fn ticket(context: &Context<'_>) -> Result<Ticket, Refusal> {
    let admitted = |ticket: &Ticket| match judge(context, ticket).and_then(|_| covers(context, ticket)) {
        Ok(()) => Ok(ticket.clone()),
        Err(unusable) => Err(refusal(context, unusable, ticket.as_str())),
    };
    let held = assigned(context).map(admitted);
    if let Some(Ok(ticket)) = held {
        return Ok(ticket);
    }
    let written = match carried(context)?.as_deref().map(str::parse::<Ticket>) {
        Some(Ok(ticket)) => admitted(&ticket),
        Some(Err(error)) => Err(without_ticket(context, error.to_string())),
        None => Err(without_ticket(context, "it has none".into())),
    };
    written.or_else(|refusal| held.unwrap_or(Err(refusal)))
}

/// The ticket on the object. A write that names none goes by the stored one, and so does an undo, unless only the
/// revision's would serve the account.
pub(super) fn carried(context: &Context<'_>) -> Result<Option<String>, Refusal> {
    let request = context.request;
    let serves = |text: &str| {
        text.parse().is_ok_and(|ticket| judge(context, &ticket).is_ok() && has_presented(context, &ticket))
    };
    Ok(match context.metadata()?.annotation(annotation::TICKET) {
        Some(written) if is_undone(request) => {
            stored(request).filter(|stored| serves(stored) || !serves(written)).or_else(|| Some(written.into()))
        }
        Some(written) => Some(written.into()),
        None => stored(request).or_else(|| context.view.fact::<Known>().workload_ticket.clone()),
    })
}

fn grant<'a>(context: &Context<'a>, ticket: &Ticket) -> Option<&'a Grant> {
    context.view.fact::<Known>().approvals.get(ticket)
}

fn claim<'a>(context: &Context<'a>) -> Claim<'a> {
    let (request, known) = (context.request, context.view.fact());
    Claim { namespace: &request.namespace, account: &request.user_info.username, known, now: context.now }
}

fn has_presented(context: &Context<'_>, ticket: &Ticket) -> bool {
    grant(context, ticket).is_some_and(|grant| grant.was_presented_by(&context.request.user_info.username))
}

/// If the account's changes are now made under an incident that it has declared itself: what is left to record.
pub(crate) fn under_own_incident(context: &Context<'_>) -> Option<Outcome> {
    let is_own = |grant: &Grant| grant.incident && grant.approved_by == context.request.user_info.username;
    let ticket = assigned(context).filter(|ticket| grant(context, ticket).is_some_and(is_own))?;
    let mut outcome = Outcome::default();
    if !context.is_on(Service::Tracker) {
        record(context, ticket.clone(), &mut outcome);
    }
    Some(outcome)
}

/// Of the usable tickets that are assigned to the account: one that is for this change if any is, and of those the last
/// that it took, or else the last approved.
pub(super) fn assigned<'a>(context: &Context<'a>) -> Option<&'a Ticket> {
    let account = &*context.request.user_info.username;
    let assignments = context.view.fact::<Known>().approvals.iter().filter_map(|(ticket, grant)| {
        let since = grant.assignment(account, context.now).filter(|_| grant.state(context.now) == State::Approved)?;
        judge(context, ticket).is_ok().then(|| (covers(context, ticket).is_ok(), since, ticket))
    });
    assignments.max().map(|(.., ticket)| ticket)
}

/// The approvers on whose word the account may use the ticket.
pub(super) fn judge<'a>(context: &Context<'a>, ticket: &Ticket) -> Result<Vec<&'a str>, Unusable> {
    let grant = grant(context, ticket);
    match context.settings::<Settings>() {
        Some(settings) => settings.judge(claim(context), ticket, grant).map_err(|mut unusable| {
            if settings.require_request && context.is_change() && grant.is_none_or(|grant| grant.changes.is_none()) {
                unusable.remedy = claim(context).ask_for_review(ticket.as_str());
            }
            unusable
        }),
        None => Ok(grant.iter().map(|grant| &*grant.approved_by).collect()),
    }
}

fn covers(context: &Context<'_>, ticket: &Ticket) -> Result<(), Unusable> {
    let Some((settings, grant)) = context.settings::<Settings>().zip(grant(context, ticket)) else { return Ok(()) };
    scope::covers(context, settings, grant).map_err(|cause| {
        let is_reviewed = (settings.require_request || grant.changes.is_some()) && context.is_change();
        let remedy = match claim(context) {
            claim if is_reviewed => claim.ask_for_review(ticket.as_str()),
            claim => claim.remedy("An owner", None),
        };
        Unusable { cause: format!("{ticket} {cause}"), remedy }
    })
}

fn without_ticket(context: &Context<'_>, cause: String) -> Refusal {
    let remedy = match claim(context) {
        claim if context.is_change() && context.settings().is_some_and(|own: &Settings| own.require_request) => {
            claim.ask_for_review("TICKET")
        }
        claim => claim.remedy("An owner", None),
    };
    refusal(context, Unusable { cause, remedy }, "TICKET")
}

fn refusal(context: &Context<'_>, Unusable { cause, remedy }: Unusable, ticket: &str) -> Refusal {
    let request = context.request;
    let object = super::requests::object_name(request.target(), context.name());
    let ya = format!("ya -n {}", request.namespace);
    let take = format!("`{ya} take {ticket}`");
    let then = match (request.operation, &*request.sub_resource) {
        _ if super::helm::is_release(context) => format!("`{ya} helm --ticket {ticket} …`"),
        (Operation::Delete, _) => format!("`{ya} delete {object} --ticket {ticket}`, or {take} and try again"),
        (_, "") => format!("`{ya} apply -f FILE --ticket {ticket}`, or {take} and try again"),
        _ => format!("{take} and try again"),
    };
    let cause = format!("to {} you need an approved ticket, but {cause}", context.change());
    Refusal::new(Service::Tracker, cause, format!("{remedy}; then run {then}"))
}
