//! The platform team's kinds: floors, connectors and budgets.

use std::collections::HashSet;
use std::sync::Arc;

use crds::budget::{BudgetSpec, Verdict};
use crds::{ConnectorSpec, FloorSpec};
use kube::api::ApiResource;
use rules::policy::Invalid;
use rules::services::connectors;
use serde::Deserialize;

use super::ours::Loose;
use super::plain_keys;
use crate::state::{State, StoredConnector, StoredFloor, Version};
use crate::watch::{Key, Projection};
use crate::{Change, Index, Kind};

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Floor(Loose);

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Connector(Loose);

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Budget(Loose);

fn unreadable(error: serde_json::Error) -> Invalid {
    Invalid { field: String::new(), cause: error.to_string(), fix: None }
}

impl Projection for Floor {
    const KIND: Kind = Kind::Floors;

    fn generation(index: &Index, (_, name): &Key) -> Option<u64> {
        Some(index.floor(name)?.version.first_seen.0)
    }

    fn resource() -> ApiResource {
        ApiResource::erase::<crds::Floor>(&())
    }

    fn identity(&self) -> (&str, &str, &str) {
        self.0.metadata.identity()
    }

    fn store(index: &Index, (_, name): &Key, object: Option<Self>) {
        let old = index.floor(name);
        let new = object.map(|Self(Loose { metadata, spec, status })| {
            let spec = FloorSpec::deserialize(&spec).map_err(unreadable);
            Arc::new(StoredFloor {
                version: Version::after(old.as_ref().map(|old| &old.version), &metadata),
                selector: spec.clone().and_then(|spec| rules::wiring::compile_floor(&spec, &index.installation)),
                spec: spec.unwrap_or_default(),
                status: serde_json::from_value(status).unwrap_or_default(),
            })
        });
        let is_changed = old.as_ref().map(|old| &old.spec) != new.as_ref().map(|new| &new.spec);
        let mut state = index.state.write();
        state.floors.remove(name);
        state.floors.extend(new.map(|new| (name.clone(), new)));
        drop(state);
        if is_changed {
            index.namespaces().iter().for_each(|namespace| index.govern_anew(namespace));
        }
        index.announce(|| Change::Floor(name.clone()));
    }

    fn keys(state: &State) -> HashSet<Key> {
        plain_keys(state.floors.keys())
    }
}

impl Projection for Connector {
    const KIND: Kind = Kind::Connectors;

    fn resource() -> ApiResource {
        ApiResource::erase::<crds::Connector>(&())
    }

    fn identity(&self) -> (&str, &str, &str) {
        self.0.metadata.identity()
    }

    fn store(index: &Index, (_, name): &Key, object: Option<Self>) {
        let connectors = &mut index.state.write().connectors;
        let old = connectors.remove(name);
        let new = object.map(|Self(Loose { metadata, spec, status })| StoredConnector {
            version: Version::after(old.as_ref().map(|old| &old.version), &metadata),
            created: metadata.creation_timestamp.unwrap_or_default(),
            connector: ConnectorSpec::deserialize(&spec).map_err(unreadable).and_then(connectors::Connector::read),
            status: serde_json::from_value(status).unwrap_or_default(),
        });
        // A write of its status must not bring the next exchange forward.
        if old.map(|old| old.version.first_seen) != new.as_ref().map(|new| new.version.first_seen) {
            index.announce(|| Change::Connector(name.clone()));
        }
        connectors.extend(new.map(|new| (name.clone(), Arc::new(new))));
    }

    fn keys(state: &State) -> HashSet<Key> {
        plain_keys(state.connectors.keys())
    }
}

impl Projection for Budget {
    const KIND: Kind = Kind::Budgets;

    fn resource() -> ApiResource {
        ApiResource::erase::<crds::Budget>(&())
    }

    fn identity(&self) -> (&str, &str, &str) {
        self.0.metadata.identity()
    }

    fn store(index: &Index, (_, name): &Key, object: Option<Self>) {
        let spec = object.and_then(|object| BudgetSpec::deserialize(&object.0.spec).ok());
        let mut state = index.state.write();
        state.budgets.remove(name);
        state
            .budgets
            .extend(spec.filter(|spec| spec.verdict() == Some(Verdict::Approved)).map(|spec| (name.clone(), spec)));
        let is_bound = |one: &crate::state::Namespace| one.policy.as_ref().is_some_and(|it| it.status.budget.is_some());
        state
            .namespaces
            .iter()
            .filter(|(_, one)| is_bound(one))
            .for_each(|(name, one)| index.announce_namespace(name, one));
    }

    fn keys(state: &State) -> HashSet<Key> {
        plain_keys(state.budgets.keys())
    }
}
