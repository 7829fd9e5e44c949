//! A budget that binds: it refuses people's growth past it, and sets Taxi's base.

mod admission;
mod allowance;
mod declaration;

pub use allowance::{Ground, reckon};

use std::sync::Arc;

use crds::policy::Allowance;

use crate::services::sizing::Neighbours;

/// A policy only switches it on. The amounts are the Budgets'.
#[derive(Debug)]
pub struct Settings;

#[derive(Clone, Debug, Default)]
pub struct Known {
    /// As the policy's status has it.
    pub allowance: Arc<Allowance>,
    pub neighbours: Arc<Neighbours>,
}

crate::admission::fact!(Known);

#[cfg(test)]
mod tests;
