//! Tracker: no change without an approved ticket.

pub(crate) mod admission;
pub(crate) mod approve;
pub(crate) mod helm;
pub mod holds;
mod manifests;
pub mod presenters;
pub(crate) mod stamp;
mod ticket;

pub use admission::needs_workload_ticket;
pub use helm::{documents, may_open_release};
pub use stamp::template_path;
pub use ticket::{BadTicket, Ticket};

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use crds::ApprovalSpec;
use crds::approval::Hold;
use jiff::Timestamp;

use crate::duration::{self, DAY, SECOND};
use crate::policy::{InField, Invalid};

/// How long an approval may last.
pub const LIFETIMES: RangeInclusive<Duration> = SECOND..=DAY.saturating_mul(3660);

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub four_eyes: bool,
    pub approval_duration: Duration,
    pub take_duration: Duration,
}

impl Settings {
    pub(crate) fn parse(spec: &crds::policy::Tracker) -> Result<Self, Invalid> {
        Ok(Self {
            four_eyes: spec.four_eyes,
            approval_duration: duration::parse(&spec.approval_duration, LIFETIMES)
                .in_field("tracker.approvalDuration")?,
            take_duration: duration::parse(&spec.take_duration, SECOND..=DAY * 7).in_field("tracker.takeDuration")?,
        })
    }
}

/// A namespace's approvals, the ended ones too, so that a refusal can say what became of a ticket.
pub type Approvals = BTreeMap<Ticket, Grant>;

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub approved_by: String,
    pub approved_at: Timestamp,
    pub expires_at: Timestamp,
    pub revoked: bool,
    pub assignees: Vec<String>,
    /// Whether it is an incident's, which its approver may use in spite of four eyes.
    pub incident: bool,
    pub holds: Vec<Hold>,
    /// The accounts that have brought the ticket themselves.
    pub presenters: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum State {
    Approved,
    Expired,
    Revoked,
}

impl Grant {
    /// An approval that admission never signed grants nothing.
    pub fn of(spec: &ApprovalSpec) -> Option<Self> {
        Some(Self {
            approved_by: spec.approved_by.clone()?,
            approved_at: spec.approved_at.as_ref()?.0,
            expires_at: spec.expires_at.as_ref()?.0,
            revoked: spec.revoked,
            assignees: spec.assignees.clone(),
            incident: spec.incident.is_some(),
            holds: Vec::new(),
            presenters: Vec::new(),
        })
    }

    pub fn state(&self, now: Timestamp) -> State {
        match self.revoked {
            true => State::Revoked,
            false if now >= self.expires_at => State::Expired,
            false => State::Approved,
        }
    }

    pub(crate) fn is_assigned_to(&self, account: &str) -> bool {
        self.assignees.iter().any(|assignee| assignee == account)
    }

    /// Since when the account's changes use this ticket, if they do: by a hold, or else as an assignee.
    fn assignment(&self, account: &str, now: Timestamp) -> Option<(bool, Timestamp)> {
        let holds = self.holds.iter().filter(|hold| hold.account == account && now < hold.until.0);
        let taken = holds.map(|hold| (true, hold.since.0)).max();
        taken.or_else(|| self.is_assigned_to(account).then_some((false, self.approved_at)))
    }
}

/// Why an account cannot use a ticket.
#[derive(Debug, PartialEq)]
pub struct Unusable {
    pub cause: String,
    /// Who could approve it, as the subject of a sentence.
    pub approver: &'static str,
}

impl Settings {
    /// Whether the account may use the ticket in the namespace now, given its approval there.
    pub fn judge(
        &self,
        namespace: &str,
        ticket: &Ticket,
        grant: Option<&Grant>,
        account: &str,
        now: Timestamp,
    ) -> Result<(), Unusable> {
        let (approver, cause) = match grant.map(|grant| (grant, grant.state(now))) {
            None => ("An owner", format!("{ticket} is not approved in {namespace}")),
            Some((_, State::Revoked)) => ("An owner", format!("{ticket} was revoked")),
            Some((grant, State::Expired)) => ("An owner", format!("{ticket} expired at {}", grant.expires_at)),
            Some((grant, _)) if self.four_eyes && grant.approved_by == account && !grant.incident => {
                ("Another owner", format!("you approved {ticket} yourself, and it takes four eyes"))
            }
            Some(_) => return Ok(()),
        };
        Err(Unusable { cause, approver })
    }
}

/// One change that was admitted under a ticket.
#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    pub namespace: String,
    pub ticket: Ticket,
    pub account: String,
    pub approved_by: String,
    pub change: String,
    pub time: Timestamp,
}

#[cfg(test)]
mod tests;
