//! Reads what matters to a sale from an object of any kind.

use serde_json::Value;

use crate::json::{items, text};

/// With those that have no dot, the API groups whose kinds we know by name.
const KNOWN_GROUPS: [&str; 5] =
    ["rbac.authorization.k8s.io", "networking.k8s.io", "discovery.k8s.io", "coordination.k8s.io", "storage.k8s.io"];
pub(super) const CLAIM: &str = "PersistentVolumeClaim";

/// In the order of creation: a pod finds its limits and all that it needs already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// What binds every pod of the namespace.
    Rule,
    Account,
    Role,
    Binding,
    Configuration,
    Claim,
    Service,
    Workload,
    /// A custom resource may run pods too, and its operator may be one of the workloads.
    Other,
}

pub(super) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(super) fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub(super) fn group(object: &Value) -> &str {
    text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group)
}

/// Empty for a custom resource, which may share its kind's name with one of Kubernetes' own.
pub(super) fn kind(object: &Value) -> &str {
    let group = group(object);
    if !group.contains('.') || KNOWN_GROUPS.contains(&group) { text(&object["kind"]) } else { "" }
}

/// As kubectl prints it, but for `deployment/web`, which scripts have long read from the report.
pub(super) fn label(object: &Value) -> String {
    let group = if kind(object) == "Deployment" { "" } else { group(object) };
    let dot = if group.is_empty() { "" } else { "." };
    format!("{}{dot}{group}/{}", text(&object["kind"]).to_lowercase(), name(object))
}

pub(super) fn rank(object: &Value) -> Rank {
    match kind(object) {
        "ResourceQuota" | "LimitRange" | "NetworkPolicy" | "PodDisruptionBudget" => Rank::Rule,
        "ServiceAccount" => Rank::Account,
        "Role" => Rank::Role,
        "RoleBinding" => Rank::Binding,
        "Secret" | "ConfigMap" => Rank::Configuration,
        CLAIM => Rank::Claim,
        "Service" => Rank::Service,
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController" | "Job" | "CronJob" => {
            Rank::Workload
        }
        _ => Rank::Other,
    }
}

pub(super) fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    items(&object["metadata"]["ownerReferences"])
}

pub(super) fn is_being_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The pod itself, or a workload's template of one.
pub(super) fn pod(object: &Value) -> Option<&Value> {
    let places = ["/spec/jobTemplate/spec/template", "/spec/template"];
    places.into_iter().find_map(|place| object.pointer(place)).or((kind(object) == "Pod").then_some(object))
}

/// Whether it is a pod or a Job that has run to its end.
pub(super) fn has_finished(object: &Value) -> bool {
    let is_end = |each: &Value| matches!(text(&each["type"]), "Complete" | "Failed") && each["status"] == "True";
    match kind(object) {
        "Pod" => matches!(text(&object["status"]["phase"]), "Succeeded" | "Failed"),
        "Job" => items(&object["status"]["conditions"]).any(is_end),
        _ => false,
    }
}

/// A RoleBinding's subject as it is called in the namespace `to`, if it stands for accounts of the namespace `from`.
pub(super) fn own_subject(subject: &Value, from: &str, to: &str) -> Option<Value> {
    let (mut moved, name) = (subject.clone(), text(&subject["name"]));
    match text(&subject["kind"]) {
        "ServiceAccount" if ["", from].contains(&text(&subject["namespace"])) => moved["namespace"] = to.into(),
        "Group" if name == format!("system:serviceaccounts:{from}") => {
            moved["name"] = format!("system:serviceaccounts:{to}").into();
        }
        "User" => {
            let account = name.strip_prefix(&format!("system:serviceaccount:{from}:"))?;
            moved["name"] = format!("system:serviceaccount:{to}:{account}").into();
        }
        _ => return None,
    }
    Some(moved)
}

/// The path of the first thing that `declared` has and `copy` lacks.
pub(super) fn lacks(declared: &Value, copy: &Value) -> Option<String> {
    match declared {
        Value::Null => None,
        Value::Object(fields) => {
            fields.iter().find_map(|(key, value)| Some(format!(".{key}{}", lacks(value, &copy[key])?)))
        }
        // A webhook may have put an item of its own among them.
        Value::Array(wanted) => wanted.iter().enumerate().find_map(|(index, item)| {
            let is_there = items(copy).any(|other| lacks(item, other).is_none());
            (!is_there).then(|| format!("[{index}]{}", lacks(item, &copy[index]).unwrap_or_default()))
        }),
        scalar => (scalar != copy).then(String::new),
    }
}

/// An object in the namespace `shop` whose UID is its label. `what` is its `apiVersion`, kind and name.
#[cfg(test)]
pub(super) fn sample(what: &str, mut fields: Value) -> Value {
    let words: Vec<&str> = what.split(' ').collect();
    (fields["apiVersion"], fields["kind"]) = (words[0].into(), words[1].into());
    (fields["metadata"]["name"], fields["metadata"]["namespace"]) = (words[2].into(), "shop".into());
    fields["metadata"]["uid"] = label(&fields).into();
    fields
}
