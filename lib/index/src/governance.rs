//! Works out what holds in a namespace, from its own policy and the floors that select it.
//!
//! Only the watches' task calls this, so nothing changes between the reading and the writing.

use std::sync::Arc;
use std::time::Duration;

use crds::floor::AppliedFloor;
use crds::policy::Mode;
use crds::{NamespacePolicySpec, NamespacePolicyStatus};
use jiff::Timestamp;
use rules::floor::{self, Terms};
use rules::policy::{Invalid, Policy};
use serde_json::Value;
use tokio::time::Instant;

use crate::state::{State, StoredPolicy, Version};
use crate::{Change, Index};

/// A namespace's own policy.
pub(crate) struct Own {
    pub(crate) version: Version,
    /// As JSON, which takes a fraction of the room.
    pub(crate) spec: Arc<str>,
    pub(crate) status: NamespacePolicyStatus,
    pub(crate) is_placeholder: bool,
}

impl StoredPolicy {
    fn own(&self) -> Option<Own> {
        let (version, status, is_placeholder) = (self.version.clone(), self.status.clone(), self.is_placeholder);
        Some(Own { spec: self.spec.clone()?, version, status, is_placeholder })
    }
}

impl State {
    fn floors_over(&self, name: &str, now: Timestamp) -> Vec<AppliedFloor> {
        let Some(object) = self.namespaces.get(name).and_then(|namespace| namespace.object.as_ref()) else {
            return Vec::new();
        };
        let selecting = self.floors.iter().filter(|(_, stored)| stored.selects(&object.other_labels));
        let mut floors: Vec<_> =
            selecting.filter_map(|(floor, stored)| floor::applied(floor, &stored.spec, name, now)).collect();
        floors.shrink_to_fit();
        floors
    }
}

impl Index {
    /// A floor holds even where no policy is stored, so that an owner gains nothing by deleting it.
    pub(crate) fn govern(&self, name: &str, own: Option<Own>) {
        let eligible = self.installation.is_eligible(name);
        let (old, floors) = {
            let state = self.state.read();
            let old = state.namespaces.get(name).and_then(|namespace| namespace.policy.clone());
            (old, if eligible { state.floors_over(name, Timestamp::now()) } else { Vec::new() })
        };
        let spec = own.as_ref().map(|own| own.spec.clone());
        let same = old.as_ref().filter(|old| (&old.spec, &old.floors) == (&spec, &floors));
        let new = (own.is_some() || !floors.is_empty()).then(|| {
            let mut version = own.as_ref().map_or_else(Version::none, |own| own.version.clone());
            if old.as_ref().is_some_and(|old| old.floors != floors) {
                version.first_seen.1 = Instant::now();
            }
            let (policy, audit) = match same {
                Some(old) => (old.policy.clone(), old.audit),
                None => self.compile(spec.as_deref().unwrap_or("{}"), &floors),
            };
            let (status, is_placeholder) = own.map(|own| (own.status, own.is_placeholder)).unwrap_or_default();
            let has_existed = spec.is_some() || old.as_ref().is_some_and(|old| old.has_existed);
            Arc::new(StoredPolicy {
                has_existed,
                version,
                eligible,
                audit,
                policy,
                allowance: status.budget.clone().map(Arc::new),
                status,
                floors,
                spec,
                is_placeholder,
            })
        });
        if same.is_none() {
            let concerned = old.iter().chain(&new).flat_map(|stored| &stored.floors);
            concerned.for_each(|floor| self.announce(|| Change::Floor(floor.name.clone())));
        }
        self.state.write().edit(name, |namespace| {
            namespace.policy = new;
            self.announce_namespace(name, namespace);
            if same.is_none() {
                self.announce_pods(name, namespace);
            }
        });
    }

    /// Also says whether nothing is enforced, which must be known even of a policy that does not compile.
    fn compile(&self, json: &str, floors: &[AppliedFloor]) -> (Arc<Result<Policy, Invalid>>, bool) {
        match serde_json::from_str::<NamespacePolicySpec>(json).map(|spec| Terms::of(&spec, floors)) {
            Ok(terms) => (Arc::new(terms.compile(&self.installation)), terms.spec.mode == Mode::Audit),
            Err(error) => {
                let audits = serde_json::from_str::<Value>(json).is_ok_and(|spec| spec["mode"] == "Audit");
                let invalid = Invalid { field: String::new(), cause: error.to_string(), fix: None };
                (Arc::new(Err(invalid)), audits && floors.iter().all(|floor| floor.spec.mode == Mode::Audit))
            }
        }
    }

    /// For when the namespace's labels, the floors or the time have changed.
    pub(crate) fn govern_anew(&self, name: &str) {
        let (stored, floors) = {
            let state = self.state.read();
            (state.namespaces.get(name).and_then(|one| one.policy.clone()), state.floors_over(name, Timestamp::now()))
        };
        if stored.as_ref().map_or(&[][..], |stored| &stored.floors) != floors {
            self.govern(name, stored.and_then(|stored| stored.own()));
        }
    }

    /// Each replica ends an exception by its own clock, so no controller has to.
    pub(crate) async fn end_exceptions(&self) {
        let mut last = Timestamp::now();
        loop {
            tokio::time::sleep(Duration::from_millis(250)).await;
            let now = Timestamp::now();
            let since = std::mem::replace(&mut last, now);
            let ended: Vec<String> = {
                let state = self.state.read();
                let all = state.floors.values().flat_map(|stored| &stored.spec.exceptions);
                all.filter(|one| (since..=now).contains(&one.expires_at.0)).map(|one| one.namespace.clone()).collect()
            };
            ended.iter().for_each(|name| self.govern_anew(name));
        }
    }
}
