//! Builders that the tests share.

use std::sync::Arc;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::admission::{Decision, Phase, View};
use crate::installation::Installation;
use crate::pod::Pod;
use crate::policy::Policy;
use crate::services::taxi::PriorityClass;
use crate::services::tracker::Grant;
use crate::services::{taxi, tracker};
use crate::wiring::{decide, patched};

pub(crate) const REPLICA_SETS: &str = "system:serviceaccount:kube-system:replicaset-controller";

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1922), failure_persistence: None, ..Config::default() }
}

/// ASCII text in which a few characters have become the punctuation of JSON and YAML.
pub(crate) fn damaged(text: String) -> impl Strategy<Value = String> {
    prop::collection::vec((0..text.len(), r#"[-:,&*!?|>\[\]{}#'"%\\\n\t 09e]"#), 1..4).prop_map(move |edits| {
        let mut text = text.clone();
        edits.iter().for_each(|(at, mark)| text.replace_range(*at..=*at, mark));
        text
    })
}

pub(crate) fn now() -> Timestamp {
    "2027-01-01T12:00:00Z".parse().unwrap()
}

pub(crate) fn pod(json: Value) -> Pod {
    serde_json::from_value(json).unwrap()
}

pub(crate) fn policy(spec: Value) -> Policy {
    Policy::compile(&serde_json::from_value(spec).unwrap(), &Installation::default()).unwrap()
}

/// A namespace under this policy, in which olga has approved OK-1 for another hour, and egor has used it.
pub(crate) fn view(spec: Value) -> View {
    view_under(policy(spec))
}

pub(crate) fn view_under(policy: Policy) -> View {
    let class = |value, global_default| PriorityClass { value, preemption_policy: "Never".into(), global_default };
    let classes = [
        ("ya-economy", class(1000, false)),
        ("ya-comfort-plus", class(2000, false)),
        ("ya-plus", class(3000, false)),
        ("usual", class(5, true)),
    ];
    let grant = Grant { presenters: vec!["egor".into()], ..Grant::by("olga", now(), now() + crate::duration::HOUR) };
    let approvals = Arc::new([("OK-1".parse().unwrap(), grant)].into());
    let priority_classes = Arc::new(classes.map(|(name, class)| (name.to_owned(), class)).into());
    View { audit: policy.audit, policy: Some(Arc::new(Ok(policy))), ..View::default() }
        .with(tracker::Known { approvals, ..Default::default() })
        .with(taxi::Known { priority_classes, ..Default::default() })
}

/// A request in the namespace shop, as JSON.
#[derive(Clone)]
pub(crate) struct Write(pub(crate) Value);

impl Write {
    /// `resource` is `plural[.group][/subresource]`.
    pub(crate) fn new(operation: &str, resource: &str, old: Value, new: Value) -> Self {
        let (resource, sub_resource) = resource.split_once('/').unwrap_or((resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        Self(json!({
            "uid": "1", "operation": operation, "kind": {}, "namespace": "shop", "userInfo": {"username": "egor"},
            "resource": {"group": group, "version": "v1", "resource": resource}, "subResource": sub_resource,
            "object": new, "oldObject": old,
        }))
    }

    pub(crate) fn create(resource: &str, object: Value) -> Self {
        Self::new("CREATE", resource, Value::Null, object)
    }

    pub(crate) fn by(mut self, account: &str) -> Self {
        self.0["userInfo"]["username"] = account.into();
        self
    }

    pub(crate) fn decide(&self, phase: Phase, view: &View) -> Decision {
        let json = self.0.to_string();
        decide(phase, &serde_json::from_str(&json).unwrap(), view, now())
    }

    pub(crate) fn refusal(&self, view: &View) -> Option<String> {
        self.decide(Phase::Validate, view).refusal.map(|refusal| refusal.to_string())
    }

    /// The object after mutation. A second pass, as a reinvocation makes, must change nothing more.
    pub(crate) fn mutated(&self, view: &View) -> Value {
        let pass = |write: &Self| {
            let decision = write.decide(Phase::Mutate, view);
            assert_eq!(decision.refusal, None);
            patched(write.0["object"].clone(), &decision).unwrap()
        };
        let mut again = self.clone();
        again.0["object"] = pass(self);
        assert_eq!(pass(&again), again.0["object"]);
        again.0["object"].take()
    }
}
