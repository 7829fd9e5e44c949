//! Tickets, and changes that are made under them.

pub(crate) mod applier;
pub mod apply;
pub mod approvals;
pub mod delete;
mod diff;
pub mod helm;
pub(crate) mod hold;
pub mod journal;
pub mod request;
pub mod review;
pub mod take;
pub(crate) mod ticketed;
