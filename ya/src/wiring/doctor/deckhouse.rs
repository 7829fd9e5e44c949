//! What Deckhouse's own admission would refuse of ours.

use std::collections::BTreeMap;

use crds::names::{OPERATOR, class, label};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::core::{Selector, SelectorExt};
use kube::{Api, ResourceExt};
use rules::text::{line, some_of};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Health, Trouble, failed, mishap, trouble};
use crate::cluster::{Cluster, create_as_ya};
use crate::error;
use crate::json::items;
use crate::superapp::container;

/// Only Deckhouse's controllers may change an object whose label `heritage` has one of these values.
const HERITAGES: [&str; 2] = ["deckhouse", "multitenancy-manager"];

/// A namespace that has a policy.
struct Tenant<'a> {
    name: &'a str,
    labels: &'a BTreeMap<String, String>,
    policy: &'a Value,
}

pub(super) async fn examine(
    cluster: &Cluster,
    policies: &[Value],
    deployment: Result<&Value, Trouble>,
) -> Vec<Result<(), Trouble>> {
    let all = async {
        let deployment = deployment?;
        let namespaces = cluster.list::<Namespace, Namespace>(ListParams::default()).await.map_err(mishap)?;
        let labels: BTreeMap<_, _> = namespaces.iter().map(|one| (one.name_any(), one.labels())).collect();
        let tenants = policies.iter().filter_map(|policy| {
            let name = policy["metadata"]["namespace"].as_str()?;
            Some(Tenant { name, labels: labels.get(name)?, policy })
        });
        let tenants: Vec<Tenant> = tenants.collect();
        let mut results = vec![can_be_labelled(&tenants), admits_superapp(cluster, deployment).await];
        let image = container(deployment)["image"].as_str().unwrap_or_default();
        match operation_policies(cluster).await {
            Ok(rules) => results.extend(rules.iter().flat_map(|rule| conflicts(rule, &tenants, image)).map(Err)),
            Err(trouble) => results.push(Err(trouble)),
        }
        Ok(results)
    };
    all.await.unwrap_or_else(|trouble| vec![Err(trouble)])
}

/// Our webhooks see a namespace only by the labels that `superapp` gives it.
fn can_be_labelled(tenants: &[Tenant]) -> Result<(), Trouble> {
    let is_locked = |tenant: &&Tenant| {
        tenant.labels.get("heritage").is_some_and(|heritage| HERITAGES.contains(&heritage.as_str()))
            && !tenant.labels.contains_key(label::ENABLED)
    };
    match some_of(tenants.iter().filter(is_locked).map(|tenant| tenant.name)) {
        names if names.is_empty() => Ok(()),
        names => failed(format!(
            "the label heritage keeps superapp from labelling {names}, so no policy or floor comes into force \
             there. Add each to the chart's reservedNamespaces"
        )),
    }
}

/// A new policy leaves running pods alone, so it would otherwise show only once a replica has to be replaced.
async fn admits_superapp(cluster: &Cluster, deployment: &Value) -> Result<(), Trouble> {
    let namespace = deployment["metadata"]["namespace"].as_str().unwrap_or_default();
    let mut pod = deployment["spec"]["template"].clone();
    json_patch::merge(&mut pod, &json!({"metadata": {"generateName": format!("{OPERATOR}-")}}));
    let pod: Pod = serde_json::from_value(pod).map_err(|error| (Health::Failed, error.to_string()))?;
    let Err(error) = Api::namespaced(cluster.client.clone(), namespace).create(&create_as_ya(true), &pod).await else {
        return Ok(());
    };
    let advice = match pod.spec.is_some_and(|spec| spec.host_network == Some(true)) {
        true => format!(
            "The host's network needs `kubectl label namespace {namespace} security.deckhouse.io/pod-policy=privileged`"
        ),
        false => format!("Leave {namespace} out of that policy"),
    };
    match error::message(&error) {
        refusal if refusal.contains("denied") => {
            failed(format!("a new pod of superapp would be refused ({}). {advice}", line(&refusal, 400)))
        }
        _ => Err(trouble(error)),
    }
}

/// There are none while the module admission-policy-engine is off.
async fn operation_policies(cluster: &Cluster) -> Result<Vec<DynamicObject>, Trouble> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("deckhouse.io", "v1alpha1", "OperationPolicy"));
    let all = Api::all_with(cluster.client.clone(), &kind).list(&ListParams::default()).await;
    Ok(listing::unless_gone(all).map_err(trouble)?.map(|all| all.items).unwrap_or_default())
}

/// Where an OperationPolicy would refuse the class that we give a pod, or a pod of ours.
fn conflicts(rule: &DynamicObject, tenants: &[Tenant], image: &str) -> Vec<Trouble> {
    let spec = &rule.data["spec"];
    if spec["enforcementAction"].as_str().is_some_and(|action| action != "Deny") {
        return Vec::new();
    }
    let conflict = |field: &str, needed: &str, allows: fn(&str, &str) -> bool, uses: fn(&Value) -> bool| {
        let allowed: Vec<&str> = items(&spec["policies"][field]).filter_map(Value::as_str).collect();
        let is_allowed = allowed.is_empty() || allowed.iter().any(|entry| allows(entry, needed));
        let hit = tenants.iter().filter(|it| uses(it.policy) && selects(&spec["match"]["namespaceSelector"], it));
        let names = some_of(hit.map(|tenant| tenant.name));
        let detail = format!("the OperationPolicy {} needs {needed} in its {field}, for {names}", rule.name_any());
        (!is_allowed && !names.is_empty()).then_some((Health::Warning, detail))
    };
    let (same, prefix) = (|entry: &str, name: &str| entry == name, |entry: &str, image: &str| image.starts_with(entry));
    // The status has Taxi under a floor too.
    let has_taxi = |policy: &Value| policy["status"]["taxi"].is_object();
    let all = [
        conflict("priorityClassNames", class::ECONOMY, same, has_taxi),
        conflict("priorityClassNames", class::COMFORT_PLUS, same, has_taxi),
        conflict("priorityClassNames", class::PLUS, same, |policy| policy["spec"]["plus"]["enabled"] == true),
        conflict("allowedRepos", image, prefix, |policy| policy["spec"]["lavka"]["enabled"] == true),
    ];
    all.into_iter().flatten().collect()
}

fn selects(selector: &Value, tenant: &Tenant) -> bool {
    let fits = |glob: &str| match (glob.strip_prefix('*'), glob.strip_suffix('*')) {
        (Some(_), Some(_)) => tenant.name.contains(glob.trim_matches('*')),
        (Some(end), None) => tenant.name.ends_with(end),
        (None, Some(start)) => tenant.name.starts_with(start),
        (None, None) => tenant.name == glob,
    };
    let names = |field: &str| items(&selector[field]).filter_map(Value::as_str).any(fits);
    let labels = LabelSelector::deserialize(&selector["labelSelector"]).ok().and_then(|it| Selector::try_from(it).ok());
    (items(&selector["matchNames"]).next().is_none() || names("matchNames"))
        && !names("excludeNames")
        && labels.is_none_or(|selector| selector.matches(tenant.labels))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(labels: Value) -> BTreeMap<String, String> {
        serde_json::from_value(labels).unwrap()
    }

    /// For `shop-1`, which has Taxi and Lavka.
    fn found(spec: Value) -> Vec<String> {
        let rule = serde_json::from_value(json!({"metadata": {"name": "common"}, "spec": spec})).unwrap();
        let policy = json!({"spec": {"lavka": {"enabled": true}}, "status": {"taxi": {}}});
        let tenant = Tenant { name: "shop-1", labels: &labels(json!({"env": "prod"})), policy: &policy };
        conflicts(&rule, &[tenant], "registry.test/yanetes:1").into_iter().map(|(_, detail)| detail).collect()
    }

    #[test]
    fn an_operation_policy_must_allow_what_the_namespace_s_services_use() {
        assert_eq!(
            found(json!({"policies": {"priorityClassNames": ["ya-economy"], "allowedRepos": ["other.test"]}})),
            [
                "the OperationPolicy common needs ya-comfort-plus in its priorityClassNames, for shop-1",
                "the OperationPolicy common needs registry.test/yanetes:1 in its allowedRepos, for shop-1",
            ]
        );
        assert_eq!(found(json!({"policies": {"allowedRepos": ["registry.test/"]}})), [""; 0]);
        assert_eq!(found(json!({"enforcementAction": "Warn", "policies": {"allowedRepos": ["other.test"]}})), [""; 0]);
    }

    #[test]
    fn it_counts_only_in_the_namespaces_that_it_selects() {
        for (selector, count) in [
            (json!({"matchNames": ["shop-*"]}), 1),
            (json!({"matchNames": ["shop"]}), 0),
            (json!({"excludeNames": ["*-1"]}), 0),
            (json!({"excludeNames": ["*mall*"]}), 1),
            (json!({"labelSelector": {"matchLabels": {"env": "prod"}}}), 1),
            (json!({"matchNames": ["*"], "labelSelector": {"matchLabels": {"env": "test"}}}), 0),
        ] {
            let spec = json!({"match": {"namespaceSelector": selector}, "policies": {"allowedRepos": ["other.test"]}});
            assert_eq!(found(spec).len(), count, "{selector}");
        }
    }

    #[test]
    fn a_project_s_namespace_is_a_fault_only_while_it_lacks_our_label() {
        let check = |all| can_be_labelled(&[Tenant { name: "shop", labels: &labels(all), policy: &Value::Null }]);
        assert!(check(json!({"heritage": "multitenancy-manager"})).unwrap_err().1.contains("labelling shop"));
        assert_eq!(check(json!({"heritage": "multitenancy-manager", label::ENABLED: "true"})), Ok(()));
        assert_eq!(check(json!({"heritage": "Helm"})), Ok(()));
    }
}
