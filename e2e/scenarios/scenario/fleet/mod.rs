//! Three clusters as one.

mod install;
mod rollout;
mod sale;
mod view;

use serde_json::{Value, json};
use yanetes_e2e::fleet::{CONTEXTS, Fleet};
use yanetes_e2e::objects::{deployment, probed};

/// A namespace in each cluster, under the fleet's floor, with a short probation and the ticket SHIP-1 approved.
fn shop(name: &str) -> Fleet {
    install::once();
    let fleet = Fleet::new(name);
    for context in CONTEXTS {
        fleet.kubectl(context, &format!("create namespace {}", fleet.namespace)).ok();
        fleet.ya(&format!("--context {context} enable hiring search tracker --set hiring.defaultTeam=Search --set hiring.probation=10s")).ok();
        fleet.ya(&format!("--context {context} approve SHIP-1")).ok();
    }
    fleet
}

/// It is compared with no other revision, since three clusters share our cores.
fn web(version: &str, arguments: &str) -> Value {
    let mut web = probed(deployment("web", arguments));
    let metadata = &mut web["spec"]["template"]["metadata"];
    (metadata["labels"]["version"], metadata["annotations"]) =
        (version.into(), json!({"yanetes.io/interview": "compare: false"}));
    web
}

fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// One field of each item.
fn each(items: &Value, pointer: &str) -> Vec<Value> {
    items.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}
