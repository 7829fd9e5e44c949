//! Stops a workload in a way that can be undone from any machine: the workload itself records how it was.

use serde_json::{Value, json};

use super::object::{kind, lacks};
use crate::json::text;

/// On a workload that a sale has stopped. Its value is the merge patch that starts it again.
pub(super) const PAUSED: &str = "yanetes.io/paused";

fn stopped(object: &Value) -> Option<Value> {
    let spec = match kind(object) {
        // An autoscaler leaves a workload of no replicas alone.
        "Deployment" | "ReplicaSet" | "ReplicationController" => json!({"replicas": 0}),
        // It may have been told to delete its claims when it shrinks.
        "StatefulSet" => json!({"replicas": 0, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}}),
        // No node has this label.
        "DaemonSet" => json!({"template": {"spec": {"nodeSelector": {PAUSED: "true"}}}}),
        "CronJob" | "Job" => json!({"suspend": true}),
        _ => return None,
    };
    Some(json!({"spec": spec}))
}

/// What the object has in the fields that the patch sets.
fn overwritten(patch: &Value, object: &Value) -> Value {
    match patch.as_object().filter(|_| object.is_object()) {
        Some(fields) => fields.iter().map(|(key, value)| (key.clone(), overwritten(value, &object[key]))).collect(),
        None => object.clone(),
    }
}

/// The merge patch that stops the workload, if it is of a kind that can be stopped.
pub(super) fn stop(workload: &Value) -> Option<Value> {
    let mut patch = stopped(workload)?;
    let record = overwritten(&patch, workload).to_string();
    patch["metadata"] = json!({"annotations": {PAUSED: record}});
    Some(patch)
}

/// The merge patch that starts it again, if a sale has stopped it and nobody has started it since.
pub(super) fn start(workload: &Value) -> Option<Value> {
    let stopped = stopped(workload).filter(|stopped| lacks(stopped, workload).is_none())?;
    let record: Value = serde_json::from_str(text(&workload["metadata"]["annotations"][PAUSED])).ok()?;
    // Anybody may have written the record, so it can set only what a pause sets.
    let spec = record["spec"].is_object().then(|| overwritten(&stopped["spec"], &record["spec"]))?;
    Some(json!({"spec": spec, "metadata": {"annotations": {PAUSED: null}}}))
}

/// The object as it would be with no pause.
pub(super) fn undone(mut object: Value) -> Value {
    if let Some(patch) = start(&object) {
        json_patch::merge(&mut object, &patch);
    }
    object
}

#[cfg(test)]
mod tests {
    use super::super::object::sample;
    use super::*;

    fn paused(workload: &Value) -> Value {
        let mut paused = workload.clone();
        json_patch::merge(&mut paused, &stop(workload).unwrap());
        paused
    }

    #[test]
    fn every_pause_is_undone_exactly() {
        let forgetful = json!({"whenScaled": "Delete", "whenDeleted": "Delete"});
        for (what, spec) in [
            ("apps/v1 Deployment a", json!({"replicas": 3})),
            ("apps/v1 StatefulSet a", json!({"replicas": 3, "persistentVolumeClaimRetentionPolicy": forgetful})),
            ("apps/v1 DaemonSet a", json!({"template": {"spec": {}}})),
            ("apps/v1 DaemonSet a", json!({"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}})),
            ("batch/v1 CronJob a", json!({"suspend": false})),
        ] {
            let workload = sample(what, json!({"metadata": {"annotations": {}}, "spec": spec}));
            let paused = paused(&workload);
            assert_ne!(paused["spec"], workload["spec"]);
            assert_ne!(paused["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"], "Delete");
            assert_eq!(undone(paused), workload);
        }
    }

    #[test]
    fn a_record_sets_nothing_else_and_yields_to_whoever_started_the_workload() {
        let mut workload = paused(&sample("apps/v1 Deployment a", json!({"spec": {"replicas": 3}})));
        workload["metadata"]["annotations"][PAUSED] = r#"{"spec": {"replicas": 3, "template": {}}}"#.into();
        assert_eq!(start(&workload).unwrap()["spec"], json!({"replicas": 3}));
        workload["spec"]["replicas"] = 5.into();
        assert_eq!(start(&workload), None);
    }
}
