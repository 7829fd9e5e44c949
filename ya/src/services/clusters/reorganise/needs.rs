//! Which objects another cannot work without, and so which of them a move must leave in the source.

use crds::names::label::HELPER;
use serde_json::Value;

use super::asset::Asset;
use super::object::{self, CLAIM, Rank, kind, name, pod};
use crate::json::{items, text};

/// An object that a move may leave at work in the source.
pub(super) struct Stayer {
    pub(super) object: Value,
    /// The UIDs of the assets whose deletion would take it along.
    pub(super) owners: Vec<String>,
    /// The UID of the asset that makes it, with which it stays or goes.
    pub(super) maker: Option<String>,
}

/// Whether the Service selects the pod, or the workload's pods.
pub(super) fn selects(service: &Value, workload: &Value) -> bool {
    let selector = service["spec"]["selector"].as_object().filter(|all| kind(service) == "Service" && !all.is_empty());
    selector
        .zip(pod(workload))
        .is_some_and(|(selector, pod)| selector.iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value))
}

/// The number of the StatefulSet's pod that the claim was made for.
pub(super) fn ordinal(set: &Value, claim: &str) -> Option<u32> {
    let number = |template| claim.strip_prefix(&format!("{}-{}-", name(template), name(set)))?.parse().ok();
    items(&set["spec"]["volumeClaimTemplates"]).find_map(number)
}

/// Whether the pod, or some pod of the workload, mounts the claim.
pub(super) fn mounts(user: &Value, claim: &str) -> bool {
    let mut volumes = pod(user).into_iter().flat_map(|pod| items(&pod["spec"]["volumes"]));
    volumes.any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim) || ordinal(user, claim).is_some()
}

/// Whether `user` refers to `other`. Kinds that we have never seen mostly spell a reference as Kubernetes' own do.
pub(super) fn names(user: &Value, other: &Value) -> bool {
    let fields = user.as_object().into_iter().flatten();
    fields
        .filter(|(key, _)| !["metadata", "status"].contains(&key.as_str()))
        .any(|(key, value)| within(value, key, other))
}

fn within(value: &Value, parent: &str, other: &Value) -> bool {
    let is_reference = |key: &str| {
        if key == "name" && value["kind"].is_string() {
            return value["kind"] == other["kind"];
        }
        let word = if kind(other) == CLAIM { "claim".into() } else { text(&other["kind"]).to_lowercase() };
        let field = if key == "name" { parent } else { key }.to_lowercase();
        field.contains(&word) && (word != "service" || !field.contains("serviceaccount"))
    };
    match value {
        Value::Array(items) => items.iter().any(|item| within(item, parent, other)),
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| (*value == name(other) && is_reference(key)) || within(value, key, other))
        }
        _ => false,
    }
}

/// Whether `user` names the asset, mounts it, or is selected by it. An autoscaler can do without its workload.
pub(super) fn uses(user: &Value, asset: &Asset) -> bool {
    selects(&asset.declared, user)
        || (asset.rank == Rank::Claim && mounts(user, &asset.name))
        || (kind(user) != "HorizontalPodAutoscaler" && names(user, &asset.declared))
}

/// Whether the asset works for `user`, which need not know of it: as its rights, its autoscaler or its route, or as
/// something that may bear on any pod.
fn serves(asset: &Asset, user: &Value) -> bool {
    let is_for_any_pod = asset.rank == Rank::Rule
        || asset.kind().is_empty()
        || items(&asset.declared["subjects"]).any(|each| each["kind"] != "ServiceAccount" || each["name"] == "default");
    let runs = pod(user).is_some_and(|pod| pod["metadata"]["labels"][HELPER].is_null());
    (is_for_any_pod && runs) || (matches!(asset.rank, Rank::Binding | Rank::Other) && names(&asset.declared, user))
}

/// Why the asset must stay if this object does.
pub(super) fn holds(object: &Value, owners: &[String], asset: &Asset) -> Option<String> {
    let how = match () {
        () if owners.contains(&asset.uid) => "would be deleted with it",
        () if uses(object, asset) => "stays, and uses it",
        () if serves(asset, object) => "stays, and may need it",
        () => return None,
    };
    Some(format!("{} {how}", object::label(object)))
}

/// Anchors whatever is needed by an object that stays, or by an asset that is anchored.
pub(super) fn anchor(assets: &mut [Asset], others: &[Stayer]) {
    let made_by = |uid: Option<&str>| {
        let made = others.iter().filter(|other| other.maker.as_deref() == uid);
        made.map(|other| (other.object.clone(), other.owners.clone())).collect::<Vec<_>>()
    };
    let with_its_work =
        |asset: &Asset| [vec![(asset.declared.clone(), asset.owners.clone())], made_by(Some(&asset.uid))].concat();
    let anchored = assets.iter().filter(|asset| asset.anchor.is_some()).flat_map(with_its_work);
    let mut staying: std::collections::VecDeque<_> = made_by(None).into_iter().chain(anchored).collect();
    while let Some((object, owners)) = staying.pop_front() {
        for asset in assets.iter_mut().filter(|asset| asset.anchor.is_none()) {
            asset.anchor = holds(&object, &owners, asset);
            if asset.anchor.is_some() {
                staying.extend(with_its_work(asset));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::inventory::Stock;
    use super::super::object::sample;
    use super::*;

    /// What a move deletes. Objects that are called `stays` are not carried.
    fn moving(objects: &[Value]) -> Vec<String> {
        let stock = Stock::of(objects, &|object| (name(object) == "stays").then_some("unwanted"));
        stock.assets.iter().filter(|asset| asset.anchor.is_none()).map(Asset::label).collect()
    }

    fn pods(spec: Value) -> Value {
        json!({"spec": {"template": {"metadata": {"labels": {"app": "db"}}, "spec": spec}}})
    }

    #[test]
    fn what_stays_keeps_all_that_it_needs_and_no_more() {
        let mut database = pods(json!({"containers": [{"name": "db", "envFrom": [{"secretRef": {"name": "db"}}]}]}));
        database["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}}]);
        let binding = |name: &str| json!({"subjects": [{"kind": "ServiceAccount", "name": name}], "roleRef": {"kind": "Role", "name": name}});
        let scaler = |name: &str| json!({"spec": {"scaleTargetRef": {"kind": "Deployment", "name": name}}});
        let objects = [
            sample("apps/v1 StatefulSet stays", database),
            sample("v1 ConfigMap stays", json!({"metadata": {"ownerReferences": [{"uid": "deployment/owner"}]}})),
            sample("v1 ServiceAccount robot", json!({"imagePullSecrets": [{"name": "registry"}]})),
            sample("rbac.authorization.k8s.io/v1 RoleBinding robot", binding("robot")),
            sample("rbac.authorization.k8s.io/v1 RoleBinding other", binding("other")),
            sample("rbac.authorization.k8s.io/v1 Role robot", json!({})),
            sample("networking.k8s.io/v1 NetworkPolicy closed", json!({})),
            sample("v1 Secret registry", json!({})),
            sample("v1 Secret db", json!({})),
            sample("v1 ConfigMap db", json!({})),
            sample("v1 PersistentVolumeClaim data-stays-0", json!({})),
            sample("v1 PersistentVolumeClaim data-stays-not-0", json!({})),
            sample("v1 Service db", json!({"spec": {"selector": {"app": "db"}}})),
            sample("v1 Service robot", json!({"spec": {"selector": {"app": "web"}}})),
            sample("v1 Service mainframe", json!({"spec": {}})),
            sample("apps/v1 Deployment owner", pods(json!({"serviceAccountName": "robot"}))),
            sample("apps/v1 Deployment db", pods(json!({}))),
            sample("autoscaling/v2 HorizontalPodAutoscaler owner", scaler("owner")),
            sample("autoscaling/v2 HorizontalPodAutoscaler stays", scaler("db")),
        ];
        let expected = "rolebinding.rbac.authorization.k8s.io/other configmap/db \
                        persistentvolumeclaim/data-stays-not-0 service/robot deployment/db";
        assert_eq!(moving(&objects).join(" "), expected);
    }

    #[test]
    fn a_claim_that_stays_keeps_its_owner_and_what_that_owner_s_workloads_use() {
        let made_by = |uid: &str| json!({"ownerReferences": [{"uid": uid, "controller": true}]});
        let mut set = pods(json!({"volumes": [{"secret": {"secretName": "key"}}]}));
        set["metadata"] = made_by("database.example.test/db");
        let objects = |claim: &str| {
            [
                sample("example.test/v1 Database db", json!({})),
                sample("apps/v1 StatefulSet db", set.clone()),
                sample("v1 Secret key", json!({})),
                sample(&format!("v1 {CLAIM} {claim}"), json!({"metadata": made_by("statefulset.apps/db")})),
            ]
        };
        assert_eq!(moving(&objects("goes")), ["secret/key", "persistentvolumeclaim/goes", "database.example.test/db"]);
        assert_eq!(moving(&objects("stays")), [""; 0]);
    }
}
