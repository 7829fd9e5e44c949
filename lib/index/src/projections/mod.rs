//! For each watched kind: what is decoded, how it is stored, and whom a change concerns.

mod builtin;
mod neighbours;
mod nodes;
mod ours;
mod platform;
mod pods;
mod services;
mod sizing;

pub(crate) use self::sizing::{Figures, LimitRange};
pub(crate) use builtin::{Lease, Namespace, PriorityClass, Quota};
pub(crate) use neighbours::{Autoscaler, OtherQuota, StoredNeighbours, Workload};
pub(crate) use ours::{Approval, Career, Ledger, Passport, Policy};
pub(crate) use platform::{Budget, Connector, Floor};
pub(crate) use services::{Captcha, Shelf};

use std::collections::HashSet;

use rules::object::OurKeys;
use serde::Deserialize;

use crate::state::{self, State};
use crate::watch::Key;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
    generation: i64,
    #[serde(deserialize_with = "rules::object::time_if_any")]
    creation_timestamp: Option<jiff::Timestamp>,
    deletion_timestamp: Option<String>,
    labels: OurKeys,
    annotations: OurKeys,
}

impl Metadata {
    fn identity(&self) -> (&str, &str, &str) {
        (&self.namespace, &self.name, &self.resource_version)
    }

    fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }
}

/// The keys of a namespaced kind, given the names that one namespace holds.
fn namespaced_keys<'a, Names: IntoIterator<Item = String>>(
    state: &'a State,
    names: impl Fn(&'a state::Namespace) -> Names,
) -> HashSet<Key> {
    let keys = |(key, namespace): (&'a String, _)| names(namespace).into_iter().map(move |name| (key.clone(), name));
    state.namespaces.iter().flat_map(keys).collect()
}

/// The keys of a kind whose objects have no namespace, or are all in ours.
fn plain_keys<'a>(names: impl Iterator<Item = &'a String>) -> HashSet<Key> {
    names.map(|name| (String::new(), name.clone())).collect()
}
