//! An object that is carried to another cluster, and what is left of it on the way.

use crds::names::annotation::{ORIGIN, POD_TICKET, TICKET};
use rules::text::digest;
use serde_json::{Value, json};

use super::object::{self, CLAIM, Rank, lacks, own_subject};
use super::pause::{self, PAUSED};
use crate::json::{items, text};

/// On a claim's copy: `filling` while its files are on their way, and then their checksum.
pub(super) const CONTENTS: &str = "yanetes.io/contents";
const ASSIGNED_ANNOTATIONS: [&str; 16] = [
    TICKET,
    POD_TICKET,
    ORIGIN,
    PAUSED,
    CONTENTS,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/last-applied-configuration",
    "endpoints.kubernetes.io/last-change-trigger-time",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "pv.kubernetes.io/migrated-to",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/storage-resizer",
    "volume.kubernetes.io/selected-node",
];
const JOB_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

#[derive(Clone, Debug)]
pub(super) struct Asset {
    pub(super) rank: Rank,
    pub(super) name: String,
    pub(super) namespace: String,
    pub(super) uid: String,
    pub(super) resource_version: String,
    /// Without what the source cluster, our own admission and a pause added.
    pub(super) declared: Value,
    /// The UIDs of the assets whose deletion would take it along.
    pub(super) owners: Vec<String>,
    /// Whether a sale has stopped it.
    pub(super) is_paused: bool,
    /// Whether it is a claim that has a volume.
    pub(super) has_files: bool,
    /// Why a move copies it and does not delete it.
    pub(super) anchor: Option<String>,
}

fn remove(object: &mut Value, parent: &str, keys: &[&str]) {
    if let Some(fields) = object.pointer_mut(parent).and_then(Value::as_object_mut) {
        keys.iter().for_each(|key| drop(fields.remove(*key)));
    }
}

fn items_mut<'a>(object: &'a mut Value, path: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.pointer_mut(path).and_then(Value::as_array_mut).into_iter().flatten()
}

impl Asset {
    /// `tokens` are the names of the namespace's token Secrets.
    pub(super) fn new(stored: &Value, tokens: &[String]) -> Self {
        let mut object = pause::undone(stored.clone());
        let metadata = object["metadata"].take();
        let field = |field: &str| text(&metadata[field]).to_owned();
        let map = |field: &str| metadata[field].as_object().cloned().unwrap_or_default();
        object["metadata"] = json!({"name": field("name"), "labels": map("labels"), "annotations": map("annotations")});
        remove(&mut object, "", &["status"]);
        remove(&mut object, "/metadata/annotations", &ASSIGNED_ANNOTATIONS);
        remove(&mut object, "/spec/template/metadata/annotations", &[TICKET]);
        let has_files = object::kind(stored) == CLAIM && matches!(text(&stored["status"]["phase"]), "Bound" | "Lost");
        match object::kind(stored) {
            "ServiceAccount" => {
                if let Some(secrets) = object.get_mut("secrets").and_then(Value::as_array_mut) {
                    secrets.retain(|secret| !tokens.iter().any(|token| secret["name"] == *token));
                }
            }
            "Service" => {
                let allocated = ["clusterIPs", "ipFamilies", "healthCheckNodePort", "clusterIP"];
                let headless = object["spec"]["clusterIP"] == "None";
                remove(&mut object, "/spec", &allocated[..allocated.len() - usize::from(headless)]);
                items_mut(&mut object, "/spec/ports").for_each(|port| remove(port, "", &["nodePort"]));
            }
            "Job" if object["spec"]["manualSelector"] != true => {
                remove(&mut object, "/spec", &["selector"]);
                remove(&mut object, "/metadata/labels", &JOB_LABELS);
                remove(&mut object, "/spec/template/metadata/labels", &JOB_LABELS);
            }
            // Its files come from the source's volume, and not from whatever that was first filled with.
            CLAIM if has_files => remove(&mut object, "/spec", &["volumeName", "dataSource", "dataSourceRef"]),
            CLAIM => remove(&mut object, "/spec", &["volumeName"]),
            _ => {}
        }
        Self {
            rank: object::rank(stored),
            name: field("name"),
            namespace: field("namespace"),
            uid: field("uid"),
            resource_version: field("resourceVersion"),
            declared: object,
            owners: Vec::new(),
            is_paused: pause::start(stored).is_some(),
            has_files,
            anchor: None,
        }
    }

    pub(super) fn kind(&self) -> &str {
        object::kind(&self.declared)
    }

    pub(super) fn label(&self) -> String {
        object::label(&self.declared)
    }

    /// What a copy is annotated with, by which an interrupted run knows its own work. The UID salts the digest, so
    /// that the digest of a short secret cannot be looked up.
    pub(super) fn origin(&self) -> String {
        format!("{}/{}", self.uid, &digest(&format!("{}{}", self.uid, self.declared))[..16])
    }

    /// Whether `now` is this very object, and says what it did when it was copied.
    pub(super) fn is_same(&self, now: &Self) -> bool {
        (&self.uid, &self.declared, self.has_files) == (&now.uid, &now.declared, now.has_files)
    }

    /// What it becomes in a namespace of the target, where claims may be of another storage class.
    pub(super) fn copy(&self, namespace: &str, storage_class: Option<&str>) -> Value {
        let mut copy = self.declared.clone();
        match (self.kind(), storage_class) {
            ("RoleBinding", _) => {
                let subjects = items(&self.declared["subjects"]);
                copy["subjects"] = subjects.filter_map(|each| own_subject(each, &self.namespace, namespace)).collect();
            }
            (CLAIM, Some(class)) => copy["spec"]["storageClassName"] = class.into(),
            ("StatefulSet", Some(class)) => items_mut(&mut copy, "/spec/volumeClaimTemplates")
                .for_each(|claim| claim["spec"]["storageClassName"] = class.into()),
            _ => {}
        }
        copy
    }
}

/// The path of the first thing that we wanted and the copy lacks. Its cluster may add defaults, but no data.
pub(super) fn difference(wanted: &Value, copy: &Value) -> Option<String> {
    let data = |object: &Value, field: &str| object[field].as_object().cloned().unwrap_or_default();
    let unequal = ["data", "binaryData"].into_iter().find(|field| data(wanted, field) != data(copy, field));
    unequal.map(|field| format!(".{field}")).or_else(|| lacks(wanted, copy))
}

#[cfg(test)]
mod tests {
    use super::super::object::sample;
    use super::*;

    #[test]
    fn what_the_cluster_assigned_is_dropped_and_a_headless_service_stays_so() {
        let metadata = json!({
            "resourceVersion": "2", "managedFields": [{}], "ownerReferences": [{}],
            "finalizers": ["service.kubernetes.io/load-balancer-cleanup"], "annotations": {TICKET: "T-1", "note": "kept"},
        });
        let service = |address: &str| {
            let spec = json!({"clusterIP": address, "clusterIPs": [address], "ipFamilies": ["IPv4"], "healthCheckNodePort": 1, "ports": [{"port": 80, "nodePort": 30_000}]});
            Asset::new(&sample("v1 Service a", json!({"metadata": metadata, "spec": spec, "status": {}})), &[]).declared
        };
        let kept = json!({"name": "a", "labels": {}, "annotations": {"note": "kept"}});
        assert_eq!(
            service("10.0.0.1"),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": kept, "spec": {"ports": [{"port": 80}]}})
        );
        assert_eq!(service("None")["spec"], json!({"clusterIP": "None", "ports": [{"port": 80}]}));
    }

    #[test]
    fn a_copy_is_tied_to_nothing_of_the_source() {
        let copy = |what, fields| Asset::new(&sample(what, fields), &[]).copy("store", Some("fast"));
        let claim = json!({
            "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes", CONTENTS: "1922"}},
            "spec": {"volumeName": "pv-1", "dataSource": {}, "storageClassName": "slow"}, "status": {"phase": "Bound"},
        });
        let claim = copy("v1 PersistentVolumeClaim a", claim);
        assert_eq!(json!([claim["spec"], claim["metadata"]["annotations"]]), json!([{"storageClassName": "fast"}, {}]));

        let job = json!({"spec": {"selector": {}, "template": {"metadata": {"labels": {"controller-uid": "1"}}}}});
        assert_eq!(copy("batch/v1 Job a", job)["spec"], json!({"template": {"metadata": {"labels": {}}}}));

        let own = |namespace: &str| {
            vec![
                json!({"kind": "ServiceAccount", "name": "robot", "namespace": namespace}),
                json!({"kind": "User", "name": format!("system:serviceaccount:{namespace}:robot")}),
                json!({"kind": "Group", "name": format!("system:serviceaccounts:{namespace}")}),
            ]
        };
        let subjects = [own("shop"), own("shop-2"), vec![json!({"kind": "User", "name": "seller"})]].concat();
        let binding = copy("rbac.authorization.k8s.io/v1 RoleBinding a", json!({"subjects": subjects}));
        assert_eq!(binding["subjects"], json!(own("store")));
    }

    #[test]
    fn a_copy_may_gain_defaults_and_may_lose_nothing() {
        let wanted = json!({"data": {"a": "1"}, "list": [{"x": 1}]});
        let difference = |field: &str, value: Value| {
            let mut copy = wanted.clone();
            copy[field] = value;
            difference(&wanted, &copy)
        };
        assert_eq!(difference("list", json!([{"y": 2}, {"x": 1, "z": 3}])), None);
        assert_eq!(difference("list", json!([{"x": 2}])).unwrap(), ".list[0].x");
        assert_eq!(difference("data", json!({"a": "1", "b": "2"})).unwrap(), ".data");
    }
}
