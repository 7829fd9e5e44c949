//! Whether the installation suits the cluster's distribution.

use crds::NamespacePolicy;
use crds::names::WEBHOOKS;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::Resource;
use kube::api::ListParams;
use rules::installation::is_among;
use rules::text::some_of;
use serde_json::Value;

use super::{Examination, Health, Trouble, deckhouse, failed, read, trouble};
use crate::cluster::Cluster;
use crate::distribution::Distribution;
use crate::json::items;
use crate::superapp;

/// Users of its control plane that write in people's namespaces, and that only `trustedControllers` lets through.
fn controllers(distribution: Distribution) -> &'static [&'static str] {
    match distribution {
        Distribution::Deckhouse => &[
            "system:serviceaccount:d8-system:deckhouse",
            "system:serviceaccount:d8-cert-manager:cert-manager",
            "system:serviceaccount:d8-multitenancy-manager:multitenancy-manager",
        ],
        Distribution::Eks => &["eks:vpc-resource-controller"],
        Distribution::Gke | Distribution::GkeAutopilot => &["system:controller:glbc"],
        Distribution::OpenShift => &["system:serviceaccount:openshift-infra:serviceaccount-pull-secrets-controller"],
        Distribution::YandexCloud | Distribution::Aks | Distribution::Plain => &[],
    }
}

/// The namespaces that it keeps for itself, and the flag of `helm upgrade` that keeps us out of them.
fn reserved(distribution: Distribution) -> Option<(&'static [&'static str], &'static str)> {
    match distribution {
        Distribution::Deckhouse => Some((&["d8-*", "kube-*"], "--set 'reservedNamespaces={d8-*,kube-*}'")),
        Distribution::YandexCloud => Some((&["yandex-system"], "--set yandexCloud=true")),
        _ => None,
    }
}

pub(super) async fn examine(
    cluster: &Cluster,
    distribution: Distribution,
    deployment: &Result<Value, Trouble>,
) -> Examination {
    let deployment = || deployment.as_ref().map_err(Clone::clone);
    let mut results = Vec::new();
    if !controllers(distribution).is_empty() {
        results.push(deployment().and_then(|deployment| trusts(deployment, controllers(distribution))));
    }
    if distribution == Distribution::GkeAutopilot {
        let webhooks = read::<ValidatingWebhookConfiguration>(cluster, None, WEBHOOKS).await;
        results.push(webhooks.and_then(|webhooks| suits_autopilot(&webhooks)));
    }
    if let Some((patterns, flag)) = reserved(distribution) {
        match policies(cluster).await {
            Err(trouble) => results.push(Err(trouble)),
            Ok(policies) => {
                results.push(keeps_out(&policies, patterns, flag));
                if distribution == Distribution::Deckhouse {
                    results.extend(deckhouse::examine(cluster, &policies, deployment()).await);
                }
            }
        }
    }
    conclude(distribution, results.into_iter().filter_map(Result::err).collect())
}

/// The worst result, with every fault. What could not be seen is mentioned only if nothing else is wrong.
fn conclude(distribution: Distribution, mut troubles: Vec<Trouble>) -> Examination {
    let has = |health: &Health| troubles.iter().any(|(its, _)| its == health);
    let Some(worst) = [Health::Failed, Health::Warning, Health::Unknown].into_iter().find(has) else {
        return Ok(distribution.to_string());
    };
    troubles.retain(|(health, _)| *health != Health::Unknown || worst == Health::Unknown);
    troubles.dedup();
    let details: Vec<String> = troubles.into_iter().map(|(_, detail)| detail).collect();
    Err((worst, format!("{distribution}: {}", details.join("; "))))
}

/// The policies of all namespaces that the chart lets be enabled. A namespace that a floor selects has one too.
async fn policies(cluster: &Cluster) -> Result<Vec<Value>, Trouble> {
    let everywhere = kube::core::Request::new(NamespacePolicy::url_path(&(), None));
    let mut all: Vec<Value> =
        listing::all(&cluster.client, everywhere, ListParams::default()).await.map_err(trouble)?;
    all.retain(|policy| items(&policy["status"]["conditions"]).all(|condition| condition["reason"] != "Ineligible"));
    Ok(all)
}

fn trusts(deployment: &Value, controllers: &[&str]) -> Result<(), Trouble> {
    let trusted: Vec<&str> = superapp::told(deployment, "--trusted-controller").collect();
    match some_of(controllers.iter().filter(|name| !is_among(name, &trusted))) {
        names if names.is_empty() => Ok(()),
        names => Err((
            Health::Warning,
            format!("Tracker and museums stop {names}. Copy its entries of trustedControllers from values.yaml"),
        )),
    }
}

fn suits_autopilot(configuration: &Value) -> Result<(), Trouble> {
    let rules = items(&configuration["webhooks"]).flat_map(|webhook| items(&webhook["rules"]));
    match rules.flat_map(|rule| items(&rule["apiGroups"])).any(|group| group == "*") {
        true => failed("it refuses our wildcard rules. Run `helm upgrade` with --set gkeAutopilot=true"),
        false => Ok(()),
    }
}

fn keeps_out(policies: &[Value], patterns: &[&str], flag: &str) -> Result<(), Trouble> {
    let namespaces = policies.iter().filter_map(|policy| policy["metadata"]["namespace"].as_str());
    match some_of(namespaces.filter(|name| is_among(name, patterns))) {
        names if names.is_empty() => Ok(()),
        names => failed(format!("a policy or a floor reaches its own {names}. Run `helm upgrade` with {flag}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Distribution::*;
    use super::*;

    fn trusting(names: &Value) -> Value {
        let args: Value = items(names).map(|name| format!("--trusted-controller={}", name.as_str().unwrap())).collect();
        json!({"spec": {"template": {"spec": {"containers": [{"name": "superapp", "args": args}]}}}})
    }

    #[test]
    fn the_chart_s_defaults_suit_every_control_plane_and_a_list_that_replaces_them_may_not() {
        let values: Value = serde_saphyr::from_str(include_str!("../../../../helm/yanetes/values.yaml")).unwrap();
        for distribution in [YandexCloud, Deckhouse, Eks, Gke, GkeAutopilot, Aks, OpenShift] {
            assert_eq!(trusts(&trusting(&values["trustedControllers"]), controllers(distribution)), Ok(()));
            for (key, _) in distribution.chart_values().iter().map(|setting| setting.split_once('=').unwrap()) {
                assert!(values.get(key).is_some(), "{key}");
            }
        }
        let (health, detail) = trusts(&trusting(&json!(["eks:*"])), controllers(Deckhouse)).unwrap_err();
        assert!(health == Health::Warning && detail.contains("d8-system:deckhouse"), "{detail}");
    }

    #[test]
    fn autopilot_takes_no_wildcard() {
        let with = |group| suits_autopilot(&json!({"webhooks": [{"rules": [{"apiGroups": ["", group]}]}]}));
        assert_eq!(with("apps"), Ok(()));
        assert!(with("*").unwrap_err().1.contains("gkeAutopilot=true"));
    }

    #[test]
    fn only_the_distribution_s_own_namespaces_are_named() {
        let policies = ["shop", "d8-system", "yandex-system"].map(|name| json!({"metadata": {"namespace": name}}));
        let check = |policies, distribution| {
            let (patterns, flag) = reserved(distribution).unwrap();
            keeps_out(policies, patterns, flag)
        };
        assert!(check(&policies, Deckhouse).unwrap_err().1.contains("its own d8-system. "));
        assert!(check(&policies, YandexCloud).unwrap_err().1.contains("its own yandex-system. "));
        assert_eq!(check(&policies[..2], YandexCloud), Ok(()));
    }

    #[test]
    fn the_worst_trouble_decides() {
        let [a, b, unseen] = [(Health::Warning, "a"), (Health::Failed, "b"), (Health::Unknown, "unseen")]
            .map(|(health, detail)| (health, detail.to_owned()));
        assert_eq!(conclude(Eks, vec![]), Ok("EKS".into()));
        assert_eq!(conclude(Eks, vec![unseen.clone(); 2]), Err((Health::Unknown, "EKS: unseen".into())));
        assert_eq!(conclude(Eks, vec![a, unseen, b]), Err((Health::Failed, "EKS: a; b".into())));
    }
}
