//! The rules of Kubernetes that are in no schema, and that manifests break most often.

use std::collections::HashSet;

use rules::quantity::{self, Millicores};
use rules::text::{is_dns_label, is_dns_name, is_label_key, is_label_value, quoted};
use serde_json::Value;

use super::Faults;
use crate::json::{items, text};
use crate::manifest::Manifest;

/// Its Jobs' names add a time to it.
const MAX_CRON_JOB_NAME: usize = 52;
const MAX_PORT_NAME: usize = 15;

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

pub(super) fn check_metadata(metadata: &Value, path: &str, faults: &mut Faults) {
    for (key, value) in entries(&metadata["labels"]) {
        if !is_label_key(key) {
            faults.add(path, format_args!("has the label {}, which is no valid key", quoted(key)));
        } else if !is_label_value(text(value)) {
            let rule = "must be up to 63 letters, digits, dashes, dots and underscores";
            faults.add(&format!("{path}.labels.{key}"), format_args!("is {}, and {rule}", quoted(text(value))));
        }
    }
    for (key, _) in entries(&metadata["annotations"]).filter(|(key, _)| !is_label_key(&key.to_lowercase())) {
        faults.add(path, format_args!("has the annotation {}, which is no valid key", quoted(key)));
    }
}

/// The object is of a built-in kind, and fits its schema.
pub(super) fn check(manifest: &Manifest, faults: &mut Faults) {
    let (kind, spec) = (manifest.kind(), &manifest.0["spec"]);
    let is_valid = |name: &str| match kind {
        "ClusterRole" | "ClusterRoleBinding" | "PodDisruptionBudget" | "Role" | "RoleBinding" => true,
        "Namespace" | "Service" => is_dns_label(name),
        "CronJob" => is_dns_name(name) && name.len() <= MAX_CRON_JOB_NAME,
        _ => is_dns_name(name),
    };
    if !manifest.name().is_none_or(is_valid) {
        faults.add("metadata.name", format_args!("is too long for a {kind}, or is not in lower case and dashes"));
    }
    match kind {
        "Pod" => check_pod(spec, "spec", &Value::Null, faults),
        "CronJob" => check_workload(manifest, &spec["jobTemplate"]["spec"], "spec.jobTemplate.spec", faults),
        "DaemonSet" | "Deployment" | "Job" | "ReplicaSet" | "ReplicationController" | "StatefulSet" => {
            check_workload(manifest, spec, "spec", faults);
        }
        _ => {}
    }
}

fn check_workload(manifest: &Manifest, spec: &Value, path: &str, faults: &mut Faults) {
    let (template, selector) = (&spec["template"], &spec["selector"]);
    if !template["spec"].is_object() {
        return faults.add(path, "has no pod template");
    }
    if spec["replicas"].as_i64().is_some_and(i64::is_negative) {
        faults.add(&format!("{path}.replicas"), "is negative");
    }
    let is_missed = |(key, value): (&String, &Value)| text(&template["metadata"]["labels"][key]) != text(value);
    if manifest.group() == "apps" && selector.is_null() {
        faults.add(&format!("{path}.selector"), "is missing");
    } else if entries(&selector["matchLabels"]).any(is_missed) {
        faults.add(&format!("{path}.selector"), "does not match the template's labels");
    }
    let (restart_policy, field) =
        (text(&template["spec"]["restartPolicy"]), format!("{path}.template.spec.restartPolicy"));
    match (manifest.group(), matches!(restart_policy, "" | "Always")) {
        ("batch", true) => faults.add(&field, "must be Never or OnFailure"),
        ("" | "apps", false) => faults.add(&field, "must be Always"),
        _ => {}
    }
    check_metadata(&template["metadata"], &format!("{path}.template.metadata"), faults);
    check_pod(&template["spec"], &format!("{path}.template.spec"), &spec["volumeClaimTemplates"], faults);
}

fn check_pod(spec: &Value, path: &str, claims: &Value, faults: &mut Faults) {
    if items(&spec["containers"]).next().is_none() {
        faults.add(&format!("{path}.containers"), "is missing");
    }
    let volumes = items(&spec["volumes"]).chain(items(claims).map(|claim| &claim["metadata"]));
    let volumes: HashSet<&str> = volumes.map(|volume| text(&volume["name"])).collect();
    let mut names = HashSet::new();
    for list in ["containers", "initContainers"] {
        for (at, container) in items(&spec[list]).enumerate() {
            let (path, name) = (format!("{path}.{list}[{at}]"), text(&container["name"]));
            if !is_dns_label(name) {
                faults.add(&format!("{path}.name"), "must be up to 63 letters in lower case, digits and dashes");
            } else if !names.insert(name) {
                faults.add(&format!("{path}.name"), "is that of another container");
            }
            check_container(container, &path, &volumes, faults);
        }
    }
}

fn check_container(container: &Value, path: &str, volumes: &HashSet<&str>, faults: &mut Faults) {
    if text(&container["image"]).is_empty() {
        faults.add(&format!("{path}.image"), "is missing");
    }
    for (at, port) in items(&container["ports"]).enumerate() {
        if !port["containerPort"].as_i64().is_some_and(|number| (1..=65535).contains(&number)) {
            faults.add(&format!("{path}.ports[{at}].containerPort"), "must be from 1 to 65535");
        }
        let name = text(&port["name"]);
        if !name.is_empty() && (name.len() > MAX_PORT_NAME || !is_dns_label(name)) {
            let rule = format_args!("must be up to {MAX_PORT_NAME} letters in lower case, digits and dashes");
            faults.add(&format!("{path}.ports[{at}].name"), rule);
        }
    }
    for (at, mount) in items(&container["volumeMounts"]).enumerate() {
        if !volumes.contains(text(&mount["name"])) {
            faults.add(&format!("{path}.volumeMounts[{at}].name"), "is that of no volume");
        }
    }
    let amount = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into).parse::<Millicores>();
    let resources = &container["resources"];
    for side in ["requests", "limits"] {
        for (name, value) in entries(&resources[side]) {
            let cause = match (amount(value), amount(&resources["limits"][name])) {
                (Err(quantity::Error::Negative(_)), _) => "is negative",
                (Ok(request), Ok(limit)) if request > limit => "is above its limit",
                _ => continue,
            };
            faults.add(&format!("{path}.resources.{side}.{name}"), cause);
        }
    }
}
