//! Whose Kubernetes a cluster is.

use std::fmt;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::{ListParams, ObjectMeta, PostParams};
use serde::Serialize;

use crate::cluster::Cluster;
use crate::{Result, error};

/// Only Autopilot has it. The API group `auto.gke.io` is no sign, since GKE Standard serves that too.
const AUTOPILOT_WEBHOOK: &str = "sasecret-redacter.config.common-webhooks.networking.gke.io";
/// The groups that Yandex Cloud's IAM roles put a user in.
const YANDEX_CLOUD_GROUPS: [&str; 4] = ["yc:viewer", "yc:editor", "yc:k8s-core-admin", "yc:admin"];

/// Whoever runs the control plane, or rules over it. The owner of the machines does not count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Distribution {
    YandexCloud,
    Deckhouse,
    Eks,
    Gke,
    GkeAutopilot,
    Aks,
    #[serde(rename = "openshift")]
    OpenShift,
    Plain,
}

/// What a cluster shows of itself. The first four are open to every user.
#[derive(Default)]
struct Signs {
    server: String,
    version: String,
    api_groups: Vec<String>,
    user_groups: Vec<String>,
    node: Option<ObjectMeta>,
    has_autopilot_webhook: bool,
}

/// Takes one round of requests. What the user may not read is left out, so a distribution may pass for a plainer one.
pub(crate) async fn detect(cluster: &Cluster) -> Result<Distribution> {
    let client = &cluster.client;
    let (version, apis, user, nodes, webhook) = tokio::try_join!(
        client.apiserver_version(),
        client.list_api_groups(),
        if_shown(async {
            Api::all(client.clone()).create(&PostParams::default(), &SelfSubjectReview::default()).await
        }),
        if_shown(async { Api::<Node>::all(client.clone()).list_metadata(&ListParams::default().limit(1)).await }),
        if_shown(async {
            Api::<MutatingWebhookConfiguration>::all(client.clone()).get_metadata(AUTOPILOT_WEBHOOK).await
        }),
    )?;
    Ok(Distribution::of(&Signs {
        server: cluster.server.clone(),
        version: version.git_version,
        api_groups: apis.groups.into_iter().map(|group| group.name).collect(),
        user_groups: user.and_then(|review| review.status?.user_info?.groups).unwrap_or_default(),
        node: nodes.and_then(|nodes| nodes.items.into_iter().next()).map(|node| node.metadata),
        has_autopilot_webhook: webhook.is_some(),
    }))
}

async fn if_shown<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<Option<T>> {
    match request.await {
        Err(error) if matches!(error::code(&error), Some(403..=405)) => Ok(None),
        answer => answer.map(Some),
    }
}

impl Distribution {
    fn of(signs: &Signs) -> Self {
        let serves = |group: &str| signs.api_groups.iter().any(|served| served == group);
        let node = signs.node.as_ref();
        let node_has =
            |label: &str| node.and_then(|node| node.labels.as_ref()).is_some_and(|all| all.contains_key(label));
        let server = signs.server.parse::<http::Uri>().unwrap_or_default();
        // The first two can be put on top of any of the others, and their admission is then what matters.
        if serves("deckhouse.io") {
            Self::Deckhouse
        } else if serves("security.openshift.io") {
            Self::OpenShift
        } else if signs.version.contains("-eks-") {
            Self::Eks
        } else if signs.version.contains("-gke.") {
            // An idle Autopilot cluster has no nodes.
            let name = node.and_then(|node| node.name.as_deref());
            match name.map_or(signs.has_autopilot_webhook, |name| name.starts_with("gk3-")) {
                true => Self::GkeAutopilot,
                false => Self::Gke,
            }
        } else if node_has("kubernetes.azure.com/cluster") || server.host().is_some_and(|h| h.ends_with(".azmk8s.io")) {
            Self::Aks
        } else if node_has("yandex.cloud/node-group-id")
            || serves("mks.yandex.cloud")
            || signs.user_groups.iter().any(|group| YANDEX_CLOUD_GROUPS.contains(&group.as_str()))
        {
            Self::YandexCloud
        } else {
            Self::Plain
        }
    }

    /// What the chart needs here and cannot find out by itself, each as `key=value`.
    pub(crate) fn chart_values(self) -> &'static [&'static str] {
        match self {
            Self::GkeAutopilot => &["gkeAutopilot=true"],
            Self::YandexCloud => &["yandexCloud=true"],
            _ => &[],
        }
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::YandexCloud => "Yandex Cloud",
            Self::Deckhouse => "Deckhouse",
            Self::Eks => "EKS",
            Self::Gke => "GKE",
            Self::GkeAutopilot => "GKE Autopilot",
            Self::Aks => "AKS",
            Self::OpenShift => "OpenShift",
            Self::Plain => "plain",
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Distribution::*;
    use super::*;

    const EKS: &str = "v1.30.5-eks-ce1d5eb";
    const GKE: &str = "v1.32.1-gke.1729000";

    fn version(version: &str) -> Signs {
        Signs { version: version.into(), ..Signs::default() }
    }

    fn serving(group: &str, signs: Signs) -> Signs {
        Signs { api_groups: vec!["apps".into(), group.into()], ..signs }
    }

    fn node(name: &str, label: &str, signs: Signs) -> Signs {
        Signs { node: serde_json::from_value(json!({"name": name, "labels": {label: "x"}})).unwrap(), ..signs }
    }

    fn stock() -> Signs {
        version("v1.33.3")
    }

    #[test]
    fn each_is_known_to_a_user_who_sees_no_nodes() {
        for (signs, expected) in [
            (Signs { user_groups: vec!["yc:editor".into()], ..stock() }, YandexCloud),
            (serving("mks.yandex.cloud", stock()), YandexCloud),
            (serving("deckhouse.io", stock()), Deckhouse),
            (version(EKS), Eks),
            (serving("auto.gke.io", version(GKE)), Gke),
            (Signs { has_autopilot_webhook: true, ..version(GKE) }, GkeAutopilot),
            (Signs { server: "https://shop.hcp.westeurope.azmk8s.io:443/".into(), ..stock() }, Aks),
            (serving("security.openshift.io", stock()), OpenShift),
            (stock(), Plain),
        ] {
            assert_eq!(Distribution::of(&signs), expected);
        }
    }

    #[test]
    fn a_node_tells_what_the_api_does_not() {
        assert_eq!(Distribution::of(&node("cl1-a", "yandex.cloud/node-group-id", stock())), YandexCloud);
        assert_eq!(Distribution::of(&node("aks-a", "kubernetes.azure.com/cluster", stock())), Aks);
        assert_eq!(Distribution::of(&node("gk3-shop-a", "any", version(GKE))), GkeAutopilot);
        assert_eq!(Distribution::of(&node("gke-shop-a", "any", version(GKE))), Gke);
    }

    #[test]
    fn deckhouse_is_deckhouse_whatever_is_under_it() {
        for under in [version(EKS), node("cl1-a", "yandex.cloud/node-group-id", stock())] {
            assert_eq!(Distribution::of(&serving("deckhouse.io", under)), Deckhouse);
        }
    }

    #[test]
    fn a_cloud_s_machines_and_lookalikes_are_plain() {
        for signs in [
            node("gk3-a", "topology.kubernetes.io/zone", stock()),
            node("a", "yandex.cloud/preemptible", stock()),
            serving("network.deckhouse.io", stock()),
            Signs { server: "https://example.test/shop.azmk8s.io".into(), ..stock() },
            Signs { user_groups: vec!["yc:team".into()], ..stock() },
        ] {
            assert_eq!(Distribution::of(&signs), Plain);
        }
    }

    #[test]
    fn the_names_in_json_are_fixed() {
        assert_eq!(
            json!([YandexCloud, Deckhouse, Eks, Gke, GkeAutopilot, Aks, OpenShift, Plain]),
            json!(["yandex-cloud", "deckhouse", "eks", "gke", "gke-autopilot", "aks", "openshift", "plain"])
        );
    }
}
