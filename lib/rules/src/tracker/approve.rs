//! Admission of an `Approval`: records who approved it, and fixes when it ends.

use crds::ApprovalSpec;
use crds::policy::Service;
use jiff::Timestamp;
use serde::Deserialize;

use super::{Grant, LIFETIMES};
use crate::admission::context::decode;
use crate::admission::{Outcome, Refusal, Request, View};
use crate::duration::{self, DAY, whole_seconds};

#[derive(Deserialize)]
struct Written {
    spec: ApprovalSpec,
}

pub(crate) fn sign(request: &Request<'_>, view: &View, now: Timestamp) -> Result<Outcome, Refusal> {
    let Written { spec } = decode(request.object)?;
    let old = decode::<Written>(request.old_object).ok().map(|old| old.spec);
    let now = whole_seconds(now);
    let refuse = |cause: String| {
        let fix = format!("Run `ya -n {} approve {} --for 24h`", request.namespace, request.name.to_uppercase());
        Refusal::new(Service::Tracker, cause, fix)
    };
    let lifetime = match &spec.duration {
        Some(text) => duration::parse(text, LIFETIMES).map_err(|error| refuse(format!("spec.duration: {error}")))?,
        None => {
            let tracker = view.policy.as_deref().and_then(|policy| policy.as_ref().ok()?.tracker.as_ref());
            tracker.map_or(DAY, |settings| settings.approval_duration)
        }
    };

    // A stored end is kept, so that applying the same file again, or restoring a backup, revives nothing.
    let new_duration =
        old.as_ref().is_some_and(|old| old.duration != spec.duration && old.expires_at == spec.expires_at);
    let expires_at = match &spec.expires_at {
        Some(given) if !new_duration => given.0,
        _ => now + lifetime,
    };
    if expires_at > now + *LIFETIMES.end() {
        return Err(refuse(format!("spec.expiresAt is more than {} away", duration::format(*LIFETIMES.end()))));
    }
    // Whoever makes the approval allow more than it did is its approver.
    let standing = old.as_ref().and_then(Grant::of).filter(|grant| {
        spec.revoked
            || (!grant.revoked
                && spec.approved_at.is_some()
                && expires_at <= grant.expires_at
                && spec.assignees.iter().all(|assignee| grant.assignees.contains(assignee)))
    });
    let (approved_by, approved_at, incident) = match (standing, &spec.approved_by) {
        (Some(grant), _) => (grant.approved_by, grant.approved_at, old.and_then(|old| old.incident)),
        // The operator writes an incident's approval for an on-call account that it has checked.
        (None, Some(on_call)) if view.installation.is_operator(&request.user_info) => {
            (on_call.clone(), now, spec.incident.clone())
        }
        (None, _) => (request.user_info.username.to_string(), now, None),
    };

    let mut outcome = Outcome::default();
    match incident {
        Some(reason) => outcome.set(&["spec", "incident"], reason),
        None if spec.incident.is_some() => outcome.remove(&["spec", "incident"]),
        None => {}
    }
    outcome.set(&["spec", "approvedBy"], approved_by);
    outcome.set(&["spec", "approvedAt"], approved_at.to_string());
    outcome.set(&["spec", "expiresAt"], expires_at.to_string());
    Ok(outcome)
}
