//! Tracker: no change without an approved ticket.

pub(crate) mod admission;
pub(crate) mod approve;
pub(crate) mod stamp;
mod ticket;

pub use admission::needs_workload_ticket;
pub use stamp::template_path;
pub use ticket::{BadTicket, Ticket};

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use crds::ApprovalSpec;
use jiff::Timestamp;

use crate::duration::{self, DAY, SECOND};
use crate::policy::{InField, Invalid};

/// How long an approval may last.
pub const LIFETIMES: RangeInclusive<Duration> = SECOND..=DAY.saturating_mul(3660);

#[derive(Debug)]
pub struct Settings {
    pub four_eyes: bool,
    pub approval_duration: Duration,
}

impl Settings {
    pub(crate) fn parse(spec: &crds::policy::Tracker) -> Result<Self, Invalid> {
        Ok(Self {
            four_eyes: spec.four_eyes,
            approval_duration: duration::parse(&spec.approval_duration, LIFETIMES)
                .in_field("tracker.approvalDuration")?,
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
        })
    }

    pub fn state(&self, now: Timestamp) -> State {
        match self.revoked {
            true => State::Revoked,
            false if now >= self.expires_at => State::Expired,
            false => State::Approved,
        }
    }
}

/// One change that was admitted under a ticket.
#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    pub namespace: String,
    pub ticket: Ticket,
    pub account: String,
    pub change: String,
    pub time: Timestamp,
}

#[cfg(test)]
mod tests;
