//! Whether an object is carried, and why not.

use std::collections::HashMap;

use crds::names::{GROUP, label};
use serde_json::Value;

use super::object::{self, CLAIM, group, has_finished, kind, name, own_subject, owners, uid};
use crate::json::{items, text};

/// ConfigMaps that a cluster's own controllers put in every namespace.
const PUBLISHED: [&str; 3] = ["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"];
/// Kinds that mean nothing apart from their controller.
const DERIVED: [&str; 5] = ["Pod", "ReplicaSet", "ControllerRevision", "Job", "EndpointSlice"];
/// Owners can form a ring.
const LONGEST_CHAIN: usize = 8;
const EVERY_CLUSTER: &str = "every cluster makes its own";
const OURS: &str = "Яnetes keeps it for this cluster";
pub(super) const MADE_AGAIN: &str = "its controller makes it again";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate<'a> {
    Carried,
    /// The carried object with this UID makes it again.
    MadeBy(&'a str),
    /// It stays at work, and so must all that it needs.
    Stays(&'static str),
    /// It is left, and needs nothing.
    Idle(&'static str),
}

pub(super) struct Fates<'a> {
    by_uid: HashMap<&'a str, &'a Value>,
    /// The names of the Services whose endpoints somebody writes by hand.
    by_hand: Vec<&'a str>,
    /// Why the user or the target will not have an object.
    unwanted: &'a dyn Fn(&Value) -> Option<&'static str>,
}

pub(super) fn has_own_endpoints(object: &Value) -> bool {
    kind(object) == "Service" && object["spec"]["selector"].is_null() && object["spec"]["type"] != "ExternalName"
}

/// The reference to the object's controller. What a pod owns is that pod's doing, whatever the reference says.
pub(super) fn maker(object: &Value) -> Option<&Value> {
    owners(object).find(|owner| owner["controller"] == true || owner["kind"] == "Pod")
}

impl<'a> Fates<'a> {
    pub(super) fn new(objects: &'a [Value], unwanted: &'a dyn Fn(&Value) -> Option<&'static str>) -> Self {
        let by_hand = objects.iter().filter(|each| has_own_endpoints(each) && inborn(each).is_none()).map(name);
        Self { by_uid: objects.iter().map(|each| (uid(each), each)).collect(), by_hand: by_hand.collect(), unwanted }
    }

    pub(super) fn of(&self, object: &Value) -> Fate<'a> {
        self.follow(object, 0)
    }

    /// The UID of the carried object that is, or that makes, the one that a reference means.
    pub(super) fn carried_owner(&self, reference: &Value) -> Option<&'a str> {
        let owner = self.by_uid.get(text(&reference["uid"]))?;
        match self.of(owner) {
            Fate::Carried => Some(uid(owner)),
            Fate::MadeBy(root) => Some(root),
            Fate::Stays(_) | Fate::Idle(_) => None,
        }
    }

    fn follow(&self, object: &Value, depth: usize) -> Fate<'a> {
        if let Some(fate) = inborn(object) {
            return fate;
        }
        let reference = maker(object);
        let is_derived = reference.is_some_and(|owner| owner["kind"] == "Pod" || DERIVED.contains(&kind(object)));
        let maker = (reference.and_then(|owner| self.by_uid.get(text(&owner["uid"]))))
            .filter(|maker| depth < LONGEST_CHAIN && !matches!(kind(maker), "ConfigMap" | "Secret"));
        // A controller can make a claim again, but not its files, and a Secret, but not the password that those need.
        let is_remade = is_derived || (![CLAIM, "Secret"].contains(&kind(object)) && (self.unwanted)(object).is_none());
        match maker.map(|maker| (uid(maker), self.follow(maker, depth + 1))) {
            Some((root, Fate::Carried) | (_, Fate::MadeBy(root))) if is_remade => Fate::MadeBy(root),
            Some((_, Fate::Idle(reason))) if is_derived => Fate::Idle(reason),
            _ if is_derived && kind(object) != "ControllerRevision" => Fate::Stays("its controller is not copied"),
            _ => self.alone(object),
        }
    }

    /// The fate of what no carried object makes again.
    fn alone(&self, object: &Value) -> Fate<'a> {
        let namespace = text(&object["metadata"]["namespace"]);
        let service = object["metadata"]["labels"]["kubernetes.io/service-name"].as_str().unwrap_or(name(object));
        match kind(object) {
            "Pod" => Fate::Stays("it has no controller, and a running process does not move"),
            "ControllerRevision" => Fate::Idle("it is only a record"),
            "Endpoints" | "EndpointSlice" if !self.by_hand.contains(&service) => Fate::Idle(EVERY_CLUSTER),
            "RoleBinding" if !items(&object["subjects"]).any(|each| own_subject(each, namespace, "").is_some()) => {
                Fate::Stays("the target chooses its own people")
            }
            _ => (self.unwanted)(object).map_or(Fate::Carried, Fate::Stays),
        }
    }
}

/// The fate that an object has whoever owns it.
fn inborn(object: &Value) -> Option<Fate<'static>> {
    let (metadata, name) = (&object["metadata"], name(object));
    let has = |label: &str| metadata["labels"][label].is_string();
    let has_begun = ["startTime", "succeeded", "failed"].iter().any(|field| !object["status"][field].is_null());
    let reason = match (group(object), kind(object)) {
        _ if object::is_being_deleted(object) => "it is being deleted",
        _ if has_finished(object) => "it has finished, and a copy would run again",
        _ if has(label::ROLLOUT) => "it is the record of a rollout in this cluster",
        _ if has(label::MANAGED) => return Some(Fate::Stays(OURS)),
        _ if has(label::HELPER) => OURS,
        (GROUP, _) if object["kind"] != "Product" => OURS,
        ("snapshot.storage.k8s.io" | "groupsnapshot.storage.k8s.io", _) => "a snapshot is good only in its own cluster",
        ("openreports.io" | "wgpolicyk8s.io", _) => "it is only a record",
        ("coordination.k8s.io", _) => "a lease is good only in its own cluster",
        (_, "Job") if has_begun || object["spec"]["suspend"] != true => {
            return Some(Fate::Stays("it has started, and would run twice"));
        }
        (_, "Secret") if object["type"] == "kubernetes.io/service-account-token" => {
            "a token is good only in its own cluster"
        }
        (_, "Secret") if object["type"] == "helm.sh/release.v1" => "it is Helm's record of a release",
        (_, "ConfigMap") if metadata["labels"]["owner"] == "helm" && name.starts_with("sh.helm.release.") => {
            "it is Helm's record of a release"
        }
        (_, "ServiceAccount") if name == "default" && object["imagePullSecrets"].is_array() => {
            return Some(Fate::Stays("every cluster makes its own, so give that one these imagePullSecrets yourself"));
        }
        (_, "ServiceAccount") if name == "default" => EVERY_CLUSTER,
        (_, "ConfigMap") if PUBLISHED.contains(&name) => EVERY_CLUSTER,
        (_, "Service") if name == "kubernetes" && metadata["namespace"] == "default" => EVERY_CLUSTER,
        (_, "CSIStorageCapacity") => EVERY_CLUSTER,
        _ => return None,
    };
    Some(Fate::Idle(reason))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::object::sample;
    use super::*;

    #[test]
    fn only_what_nothing_makes_again_and_what_is_safe_elsewhere_is_carried() {
        let made_by = |kind: &str, uid: &str| json!({"metadata": {"ownerReferences": [{"kind": kind, "uid": uid, "controller": true}]}});
        let binding = |kind: &str| json!({"subjects": [{"kind": kind, "name": "a"}]});
        let done = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
        let cases = [
            ("example.test/v1 Database db", json!({}), "Carried"),
            ("apps/v1 StatefulSet db", made_by("Database", "database.example.test/db"), "MadeBy(\"database"),
            ("v1 Pod db-0", made_by("StatefulSet", "statefulset.apps/db"), "MadeBy(\"database"),
            ("v1 PersistentVolumeClaim data", made_by("StatefulSet", "statefulset.apps/db"), "Carried"),
            ("v1 PersistentVolumeClaim scratch", made_by("Pod", "pod/db-0"), "MadeBy(\"database"),
            ("v1 Secret password", made_by("Database", "database.example.test/db"), "Carried"),
            ("v1 ConfigMap parent", json!({}), "Carried"),
            ("v1 Secret child", made_by("ConfigMap", "configmap/parent"), "Carried"),
            ("example.test/v1 Unserved a", json!({}), "Stays(\"unwanted"),
            ("v1 Secret foster", made_by("Unserved", "unserved.example.test/a"), "Carried"),
            ("v1 Pod foster", made_by("Unserved", "unserved.example.test/a"), "Stays(\"its controller"),
            ("v1 Pod bare", json!({}), "Stays(\"it has no controller"),
            ("batch/v1 Job done", done, "Idle(\"it has finished"),
            ("batch/v1 Job running", json!({}), "Stays(\"it has started"),
            ("batch/v1 Job waiting", json!({"spec": {"suspend": true}}), "Carried"),
            ("v1 Service mainframe", json!({}), "Carried"),
            ("v1 Endpoints mainframe", json!({}), "Carried"),
            ("v1 Endpoints web", json!({}), "Idle(\"every cluster"),
            ("rbac.authorization.k8s.io/v1 RoleBinding robots", binding("ServiceAccount"), "Carried"),
            ("rbac.authorization.k8s.io/v1 RoleBinding people", binding("User"), "Stays(\"the target chooses"),
            ("yanetes.io/v1 Approval deal-1", json!({}), "Idle(\"Яnetes"),
            ("yanetes.io/v1 Product taxi", json!({}), "Carried"),
            ("v1 ResourceQuota taxi", json!({"metadata": {"labels": {label::MANAGED: "true"}}}), "Stays(\"Яnetes"),
            ("v1 ConfigMap wave", json!({"metadata": {"labels": {label::ROLLOUT: "a"}}}), "Idle(\"it is the record"),
            ("snapshot.storage.k8s.io/v1 VolumeSnapshot a", json!({}), "Idle(\"a snapshot"),
            ("example.test/v1 Pod namesake", json!({}), "Carried"),
        ];
        let objects: Vec<Value> = cases.iter().map(|(what, fields, _)| sample(what, fields.clone())).collect();
        let unwanted = |object: &Value| (object["kind"] == "Unserved").then_some("unwanted");
        let fates = Fates::new(&objects, &unwanted);
        for (object, (what, _, expected)) in objects.iter().zip(&cases) {
            let fate = format!("{:?}", fates.of(object));
            assert!(fate.starts_with(expected), "{what}: {fate}");
        }
    }
}
