//! What the journal is told of refusals, and of changes to policies, floors and connectors.

use crds::journal::{Entry, EntryKind};
use crds::names::annotation;
use crds::policy::Service;
use crds::{FloorSpec, NamespacePolicySpec};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::admission::context::{Context, decode};
use crate::admission::{Decision, Operation, Outcome, Phase, Refuser, Request, View};
use crate::difference;
use crate::object::Object;
use crate::policy::Policy;
use crate::text::{digest, is_token, line};

/// An entry for each refusal in an enabled namespace, those that audit mode let through too.
pub(super) fn objections(request: &Request<'_>, view: &View, decision: &Decision, now: Timestamp) -> Vec<Entry> {
    if view.policy.is_none() || (decision.refusal.is_none() && decision.audited.is_empty()) {
        return Vec::new();
    }
    let no_services = Policy::default();
    let context = Context::new(Phase::Validate, request, view, &no_services, now);
    let written = context.metadata().ok().and_then(|metadata| metadata.annotation(annotation::TICKET));
    let ticket = written.map(str::trim).filter(|text| is_token(text, 45)).unwrap_or_default().to_uppercase();
    let enforced = decision.refusal.iter().map(|refusal| (EntryKind::Refusal, refusal));
    let all = enforced.chain(decision.audited.iter().map(|refusal| (EntryKind::Finding, refusal)));
    let entries = all.filter(|(_, refusal)| refusal.by != Refuser::StaleReplica).map(|(kind, refusal)| {
        let mut entry = context.entry(kind).under(&ticket).because(format!("{}: {}", refusal.by, refusal.cause));
        entry.object = (kind == EntryKind::Finding).then(|| ObjectReference {
            api_version: Some([&*request.kind.group, &request.kind.version].join("/").trim_start_matches('/').into()),
            kind: Some(request.kind.kind.to_string()),
            name: Some(line(context.name(), 253)),
            ..ObjectReference::default()
        });
        entry
    });
    entries.collect()
}

/// The API server asks again about a write if the object's status changes meanwhile. The attempts' entries get the same IDs.
pub(super) fn identify(request: &Request<'_>, decision: &mut Decision) {
    if decision.refusal.is_some() || decision.effects.of::<Entry>().next().is_none() {
        return;
    }
    let Some(step) = step(request) else { return };
    for entry in decision.effects.of_mut::<Entry>() {
        let told = json!([step, entry.kind, entry.account, entry.what, entry.ticket, entry.reason]);
        entry.id = digest(&told.to_string())[..16].into();
    }
}

/// What only one write can do to an object: make a generation, or begin its deletion.
fn step(request: &Request<'_>) -> Option<String> {
    let metadata = |json: Option<&RawValue>| Some(serde_json::from_str::<Object>(json?.get()).ok()?.metadata);
    let old = metadata(request.old_object)?;
    if request.operation == Operation::Delete {
        return old.deletion_timestamp.is_none().then_some(old.uid);
    }
    let new = metadata(request.object).filter(|new| new.generation > old.generation)?;
    Some(format!("{} {}", old.uid, new.generation))
}

/// Adds an entry for each sort of setting that the request changes.
pub(super) fn settings(request: &Request<'_>, now: Timestamp, mut outcome: Outcome) -> Outcome {
    let blank = match request.target().1 {
        "namespacepolicies" => json!(NamespacePolicySpec::default()),
        "floors" => json!(FloorSpec::default()),
        _ => json!({}),
    };
    let spec = |object| decode::<Value>(object).map_or_else(|_| blank.clone(), |object| object["spec"].clone());
    let (mut old, mut new) = (spec(request.old_object), spec(request.object));
    // A webhook's path is often its secret, and more people read the journal than a connector.
    let has_moved = old.get("url").is_some_and(|url| *url != new["url"]);
    for (spec, remark) in [(&mut old, ""), (&mut new, if has_moved { " (another address)" } else { "" })] {
        if let Some(url) = spec.get_mut("url") {
            *url = json!(url.as_str().and_then(|url| Some(url.parse::<http::Uri>().ok()?.host()?.to_owned() + remark)));
        }
    }
    let mut sorts: Vec<(EntryKind, String)> = Vec::new();
    // An entry's text is cut at some length, and padding must not hide what follows it.
    let mut note = |kind, text: String| {
        let has_room = |sort: &&mut (EntryKind, String)| sort.0 == kind && sort.1.len() + text.len() < 4000;
        match sorts.iter_mut().find(has_room) {
            Some(sort) => sort.1 += &format!("; {text}"),
            None => sorts.push((kind, text)),
        }
    };
    // To take one item out of a list would read as a change of all those after it.
    const LISTS: [&str; 3] = ["/exemptions", "/exceptions", "/museum/windows"];
    for list in LISTS {
        let [before, after] =
            [&old, &new].map(|spec| spec.pointer(list).and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
        for (verb, these, those) in [("removed from", before, after), ("added to", after, before)] {
            for item in these.iter().filter(|item| !those.contains(item)) {
                note(kind_of(list), format!("{verb} {}: {item}", dotted(list)));
            }
        }
    }
    for field in difference::fields(&old, &new) {
        if !LISTS.iter().any(|list| field.path.starts_with(list)) {
            let [from, to] = [&field.from, &field.to].map(|value| line(value.as_deref().unwrap_or("unset"), 200));
            note(kind_of(&field.path), format!("{} from {from} to {to}", dotted(&field.path)));
        }
    }
    let what = format!("{} {}/{}", request.operation.verb(), request.resource.resource, request.name);
    for (kind, changes) in sorts {
        let entry = Entry::new(now, kind, &request.namespace, &request.user_info.username, &what);
        outcome.effects.push(entry.because(changes));
    }
    outcome
}

fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

fn kind_of(pointer: &str) -> EntryKind {
    match pointer.split('/').nth(1).unwrap_or_default() {
        "exemptions" | "exceptions" => EntryKind::Exception,
        key if key == Service::Museum.key() => EntryKind::Freeze,
        _ => EntryKind::Policy,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{Write, view};

    fn ids(operation: &str, resource: &str, old: &Value, new: &Value) -> Vec<String> {
        let (write, view) =
            (Write::new(operation, resource, old.clone(), new.clone()), view(json!({"tracker": {"enabled": true}})));
        write.decide(Phase::Validate, &view).effects.of::<Entry>().map(|entry| entry.id.clone()).collect()
    }

    fn object(generation: i64, spec: Value) -> Value {
        json!({"metadata": {"name": "yanetes", "uid": "uid-1", "generation": generation}, "spec": spec})
    }

    #[test]
    fn attempts_at_one_change_or_deletion_have_the_same_ids_and_nothing_else_has() {
        const POLICIES: &str = "namespacepolicies.yanetes.io";
        let spec = |base: u8| json!({"museum": {"enabled": true}, "taxi": {"base": base}});
        let change = |from, base| ids("UPDATE", POLICIES, &object(from, json!({})), &object(from + 1, spec(base)));
        let delete = |old: &Value| ids("DELETE", POLICIES, old, &Value::Null);
        let mut stored = object(2, spec(8));
        assert_eq!((change(1, 8), delete(&stored)), (change(1, 8), delete(&stored)));
        let all = [change(1, 8), change(2, 8), delete(&stored)].concat();
        let distinct = std::collections::BTreeSet::from_iter(all.iter().filter(|id| !id.is_empty()));
        assert_eq!(distinct.len(), 6, "{all:?}");
        assert_ne!(change(1, 8), change(1, 9));

        stored["metadata"]["deletionTimestamp"] = "2027-01-01T00:00:00Z".into();
        assert_eq!(delete(&stored), ["", ""]);
    }

    #[test]
    fn each_refusal_is_an_entry_of_its_own() {
        assert_eq!(ids("DELETE", "deployments.apps", &object(1, json!({})), &Value::Null), [""]);
    }
}
