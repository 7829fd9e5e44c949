//! Puts an input where admission would find it.

use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crds::names::annotation::TICKET;
use crds::policy::Service;
use crds::{ApprovalSpec, NamespacePolicySpec};
use jiff::Timestamp;
use rules::admission::{Decision, Phase, Refusal, Request, View};
use rules::installation::Installation;
use rules::policy::Policy;
use rules::services::taxi::{self, PriorityClass};
use rules::services::tracker::{self, Grant};
use rules::wiring::decide;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::seeds;

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

/// Every service is on but the museum, which would refuse before Tracker has looked.
static BUSY: LazyLock<View> = LazyLock::new(|| {
    let mut spec = json!({"exemptions": [{"name": "a", "expression": "object.metadata.name == request.uid"}]});
    Service::ALL.iter().for_each(|service| spec[service.key()]["enabled"] = (*service != Service::Museum).into());
    view(compile(&spec).expect("the policy is valid"))
});
static POD: LazyLock<Value> = LazyLock::new(seeds::pod);

fn compile(spec: &Value) -> Option<Policy> {
    Policy::compile(&NamespacePolicySpec::deserialize(spec).ok()?, &Installation::default()).ok()
}

/// A namespace in which OK-1 is approved.
fn view(policy: Policy) -> View {
    let class = PriorityClass { value: 1000, preemption_policy: "Never".into(), global_default: false };
    let classes = [crds::names::class::ECONOMY, crds::names::class::COMFORT_PLUS, crds::names::class::PLUS];
    let approval = json!({
        "ticket": "OK-1", "approvedBy": "owner", "approvedAt": Timestamp::UNIX_EPOCH, "expiresAt": "2100-01-01T00:00:00Z",
    });
    let grant = ApprovalSpec::deserialize(approval).ok().as_ref().and_then(Grant::of).expect("the approval is signed");
    let approvals = Arc::new([("OK-1".parse().expect("it is a ticket"), grant)].into());
    let priority_classes = Arc::new(classes.map(|name| (name.to_owned(), class.clone())).into());
    View { audit: policy.audit, policy: Some(Arc::new(Ok(policy))), ..View::default() }
        .with(tracker::Known { approvals, ..Default::default() })
        .with(taxi::Known { priority_classes, ..Default::default() })
}

fn decisions(request: &Request<'_>, view: &View) -> [Decision; 2] {
    [Phase::Mutate, Phase::Validate].map(|phase| decide(phase, request, view, Timestamp::UNIX_EPOCH))
}

fn create(resource: &str, object: &Value, view: &View) -> Option<Refusal> {
    let review = seeds::review("CREATE", resource, object);
    let Review { request } = serde_json::from_str(&review).expect("the review is well formed");
    decisions(&request, view).into_iter().find_map(|decision| decision.refusal)
}

pub(crate) fn review(text: &str) {
    drop(serde_json::from_str(text).map(|Review { request }| decisions(&request, &BUSY)));
}

/// A policy's spec is admitted, and then judges a pod.
pub(crate) fn policy(text: &str) {
    let Ok(spec) = serde_json::from_str::<Value>(text) else { return };
    create("namespacepolicies.yanetes.io", &json!({"spec": spec}), &BUSY);
    if let Some(policy) = compile(&spec) {
        create("pods", &POD, &view(policy));
    }
}

pub(crate) fn expression(source: &str) {
    let exemptions = json!([{"name": "a", "expression": source}]);
    policy(&json!({"museum": {"enabled": true}, "exemptions": exemptions}).to_string());
}

/// The input is the stored release if it starts like one, and else the release's manifests.
pub(crate) fn release(input: &[u8]) {
    let stored = match input {
        [b'{' | 0x1f, ..] => BASE64_STANDARD.encode(input),
        _ => BASE64_STANDARD.encode(seeds::release(input)),
    };
    let metadata = json!({"name": "sh.helm.release.v1.web.v1", "annotations": {TICKET: "OK-1"}});
    let data = json!({"release": BASE64_STANDARD.encode(stored)});
    let refusal = create("secrets", &json!({"metadata": metadata, "type": "helm.sh/release.v1", "data": data}), &BUSY);
    // Any other refusal would mean that the release was never opened.
    assert!(refusal.as_ref().is_none_or(|refusal| refusal.cause.starts_with("the Helm release")), "{refusal:?}");
}
