//! Which claims' files are carried together, who must stop writing them, and what cannot be carried at all.

use serde_json::Value;

use super::asset::Asset;
use super::inventory::Stock;
use super::needs::{mounts, ordinal};
use super::object::{self, Rank, pod};
use crate::json::items;
use crate::{Error, Result};

/// The claims of one pod. One carrier mounts them all, so that their copies are made where one node can reach them.
#[derive(Debug, Default)]
pub(super) struct Load {
    pub(super) claims: Vec<String>,
    /// The spec of that pod, if there is one.
    pub(super) user: Value,
    /// Where they are mounted now, which may be the only place where they can be.
    pub(super) node: Option<String>,
    /// Whether no carrier can mount them until their pod has stopped.
    pub(super) is_exclusive: bool,
}

/// Whether the pod can change the claim's files.
pub(super) fn writes(pod: &Value, claim: &str) -> bool {
    let spec = &pod["spec"];
    let containers =
        || ["containers", "initContainers", "ephemeralContainers"].into_iter().flat_map(|k| items(&spec[k]));
    items(&spec["volumes"]).any(|volume| {
        let source = &volume["persistentVolumeClaim"];
        let mut mounts = containers().flat_map(|container| items(&container["volumeMounts"]));
        source["claimName"] == claim
            && source["readOnly"] != true
            && mounts.any(|mount| mount["name"] == volume["name"] && mount["readOnly"] != true)
    })
}

/// Whether a move stops the asset: so that its files lie still, or so that it does not fire in both clusters.
pub(super) fn pauses(asset: &Asset, loads: &[Load]) -> bool {
    let has_files = loads.iter().flat_map(|load| &load.claims).any(|claim| mounts(&asset.declared, claim));
    asset.rank == Rank::Workload && (has_files || (asset.kind() == "CronJob" && asset.anchor.is_none()))
}

pub(super) fn refusal(claim: &Asset, cause: &str) -> Error {
    let label = claim.label();
    Error::Input(format!("nothing was written, because {label} {cause}, or leave it behind with --except {label}"))
}

pub(super) fn loads(stock: &Stock, moves: bool) -> Result<Vec<Load>> {
    let workloads = || stock.assets.iter().filter(|asset| asset.rank == Rank::Workload);
    let mut loads: Vec<((String, Option<u32>), Load)> = Vec::new();
    for claim in stock.assets.iter().filter(|asset| asset.has_files) {
        let spec = &claim.declared["spec"];
        if spec["volumeMode"] == "Block" {
            return Err(refusal(claim, "is a block device, and only files are copied. Copy it yourself"));
        }
        let is_single = items(&spec["accessModes"]).any(|mode| mode == "ReadWriteOncePod");
        let users: Vec<_> = stock.pods.iter().filter(|(pod, _)| mounts(pod, &claim.name)).collect();
        for (pod, maker) in users.iter().filter(|(pod, _)| !object::is_being_deleted(pod)) {
            let is_stopped = moves && workloads().any(|workload| Some(&workload.uid) == maker.as_ref());
            let how = match () {
                () if is_stopped => continue,
                () if is_single => "admits one pod at a time, and is in use by",
                () if moves && writes(pod, &claim.name) => "must lie still, and a move cannot stop its writer",
                () => continue,
            };
            return Err(refusal(claim, &format!("{how} {}. Stop that pod", object::label(pod))));
        }
        let workload = workloads().map(|workload| &workload.declared).find(|each| mounts(each, &claim.name));
        let user = workload.or(users.first().map(|(pod, _)| pod));
        let key = user.map_or((claim.label(), None), |user| (object::label(user), ordinal(user, &claim.name)));
        let index = loads.iter().position(|(other, _)| *other == key).unwrap_or_else(|| {
            let user = user.and_then(pod).map(|pod| pod["spec"].clone()).unwrap_or_default();
            loads.push((key, Load { user, ..Load::default() }));
            loads.len() - 1
        });
        let (_, load) = &mut loads[index];
        load.claims.push(claim.name.clone());
        load.is_exclusive |= is_single && !users.is_empty();
        // A claim that many nodes share says nothing of where the others are.
        if !items(&spec["accessModes"]).any(|mode| mode == "ReadWriteMany" || mode == "ReadOnlyMany") {
            load.node =
                load.node.take().or(users.iter().find_map(|(pod, _)| Some(pod["spec"]["nodeName"].as_str()?.into())));
        }
    }
    Ok(loads.into_iter().map(|(_, load)| load).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::object::sample;
    use super::*;

    fn claim(name: &str, spec: Value) -> Value {
        sample(&format!("v1 PersistentVolumeClaim {name}"), json!({"spec": spec, "status": {"phase": "Bound"}}))
    }

    fn user(claim: &str, is_read_only: bool) -> Value {
        json!({"spec": {
            "nodeName": "node-1", "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": claim}}],
            "containers": [{"volumeMounts": [{"name": "v", "readOnly": is_read_only}]}],
        }})
    }

    fn plan(objects: &[Value], moves: bool) -> Result<Vec<Load>, String> {
        loads(&Stock::of(objects, &|_| None), moves).map_err(|error| error.to_string())
    }

    #[test]
    fn the_claims_of_one_pod_go_together_and_an_unbound_one_has_no_files() {
        let templates = json!([{"metadata": {"name": "data"}}, {"metadata": {"name": "log"}}]);
        let set = sample("apps/v1 StatefulSet db", json!({"spec": {"volumeClaimTemplates": templates}}));
        let mut objects = vec![set, sample("v1 PersistentVolumeClaim unbound", json!({}))];
        objects.extend(["data-db-0", "data-db-1", "log-db-0", "spare"].map(|name| claim(name, json!({}))));
        let loads = plan(&objects, true).unwrap();
        let claims: Vec<String> = loads.iter().map(|load| load.claims.join("+")).collect();
        assert_eq!(claims, ["data-db-0+log-db-0", "data-db-1", "spare"]);
        assert!(pauses(&Asset::new(&objects[0], &[]), &loads));
        assert!(!pauses(&Asset::new(&sample("apps/v1 Deployment web", json!({})), &[]), &loads));
    }

    #[test]
    fn what_cannot_be_copied_safely_is_refused_by_name() {
        let block = plan(&[claim("raw", json!({"volumeMode": "Block"}))], false).unwrap_err();
        assert!(block.contains("persistentvolumeclaim/raw is a block device"), "{block}");

        let bare = |is_read_only| [claim("data", json!({})), sample("v1 Pod bare", user("data", is_read_only))];
        assert!(plan(&bare(false), true).unwrap_err().contains("cannot stop its writer pod/bare"));
        assert!(plan(&bare(true), true).is_ok());
        assert_eq!(plan(&bare(false), false).unwrap()[0].node.as_deref(), Some("node-1"));

        let mut pod = user("data", false);
        pod["metadata"]["ownerReferences"] = json!([{"uid": "statefulset.apps/db", "controller": true}]);
        let single = [
            claim("data", json!({"accessModes": ["ReadWriteOncePod"]})),
            sample("apps/v1 StatefulSet db", json!({"spec": {"template": user("data", false)}})),
            sample("v1 Pod db-0", pod),
        ];
        assert!(plan(&single, false).unwrap_err().contains("one pod at a time, and is in use by pod/db-0"));
        assert!(plan(&single, true).unwrap()[0].is_exclusive);
    }
}
