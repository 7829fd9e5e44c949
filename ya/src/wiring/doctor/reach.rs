//! Whether the API server reaches `superapp`, and what opens the way on each distribution.

use crds::Approval;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, PostParams};
use serde_json::{Value, json};

use super::{Examination, Health, UPGRADE, failed, trouble};
use crate::cluster::Cluster;
use crate::distribution::Distribution;
use crate::json::items;
use crate::superapp::Superapp;
use crate::superapp::container;
use crate::{Error, error};

/// What to append to a call that got no answer. With no replica ready, the network is not to blame.
pub(super) fn remedy(distribution: Distribution, deployment: Option<&Value>) -> String {
    if deployment.is_some_and(|deployment| deployment["status"]["readyReplicas"].as_u64().unwrap_or(0) == 0) {
        return String::new();
    }
    let port = |name: &str| {
        items(&container(deployment?)["ports"]).find(|port| port["name"] == name)?["containerPort"].as_u64()
    };
    let ports = match (port("webhook"), port("api")) {
        (Some(webhook), Some(api)) => format!("TCP {webhook} and {api}"),
        _ => "the chart's webhook.port and api.port (TCP 10250 and 8443 by default)".into(),
    };
    let advice = match distribution {
        Distribution::YandexCloud => format!(
            "On Yandex Cloud, the nodes' security groups must admit {ports} from the master. Give the master and \
             the node groups one group that admits itself (Self), and the ranges of the pods and the services"
        ),
        Distribution::Deckhouse => format!(
            "On Deckhouse, the masters must reach superapp's pods on {ports}. Behind a firewall between nodes, put \
             the CNI in tunnel mode and open its VXLAN port (UDP 8472, 8469, 4299 or 4298, by CNI and version)"
        ),
        Distribution::Eks => format!(
            "On EKS, the nodes' security group must admit {ports} from the cluster's. With a CNI that the control \
             plane cannot reach, set webhook.hostNetwork=true"
        ),
        Distribution::Gke | Distribution::GkeAutopilot => {
            format!("On a private GKE cluster, add a firewall rule for {ports} from the control plane's range")
        }
        Distribution::Aks => format!(
            "On AKS, these calls come through the konnectivity-agent pods of kube-system. See that they run, and \
             that no network security group closes {ports} between nodes"
        ),
        Distribution::OpenShift | Distribution::Plain => {
            format!("No firewall or NetworkPolicy may close {ports} of superapp's pods to the API server")
        }
    };
    format!(". {advice}")
}

pub(super) async fn api(cluster: &Cluster, remedy: &str) -> Examination {
    let error = match async { Superapp::find(cluster).await?.about().await }.await {
        Ok(about) => {
            return Ok(format!("superapp {} knows you as {}", about.version, about.account));
        }
        Err(error) => error,
    };
    let is_silence = match &error {
        Error::Unanswered(_) => true,
        // A firewall that drops packets can outlast our own patience.
        Error::Cluster(cause) => error::code(cause).is_none_or(|code| code >= 500),
        other => other.to_string().contains("does not answer"),
    };
    let remedy = if is_silence { remedy } else { "" };
    failed(format!("the API server must reach superapp's pods on the chart's api.port: {error}{remedy}"))
}

/// An approval is the one thing that admission visibly changes in any namespace.
pub(super) async fn dry_run(cluster: &Cluster, remedy: &str) -> Examination {
    let ticket = format!("doctor-{}", Timestamp::now().as_second());
    let approval =
        DynamicObject::new(&ticket, &ApiResource::erase::<Approval>(&())).data(json!({"spec": {"ticket": ticket}}));
    let params = PostParams { dry_run: true, field_manager: None };
    let answered = Ok(format!("the webhooks answered for {}", cluster.namespace));
    let explain = |error| match (error::is_unanswered(&error), trouble(error)) {
        (true, (health, detail)) => (health, format!("{detail}{remedy}")),
        (false, other) => other,
    };
    match cluster.api::<Approval>().create(&params, &approval).await.map_err(explain) {
        Ok(signed) if signed.data["spec"]["approvedBy"].is_string() => answered,
        Ok(_) => failed(format!("the API server did not call the webhooks, so nothing is enforced. {UPGRADE}")),
        // An editor cannot approve. A write of theirs still shows whether we answer, wherever we judge it.
        Err(unknown @ (Health::Unknown, _)) => {
            let container = json!({"name": "doctor", "image": "doctor"});
            let pod = DynamicObject::new(&ticket, &ApiResource::erase::<Pod>(&()))
                .data(json!({"spec": {"containers": [container]}}));
            match cluster.api::<Pod>().create(&params, &pod).await {
                Ok(pod) if pod.data["spec"]["readinessGates"].is_array() => answered,
                Err(kube::Error::Api(status)) if status.message.contains(error::DENIED) => answered,
                Err(error) if error::is_unanswered(&error) => {
                    failed(format!("the webhooks do not answer. Tell the platform team{remedy}"))
                }
                _ => Err(unknown),
            }
        }
        Err(other) => Err(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deployment(ready: u32) -> Value {
        let ports = json!([{"name": "webhook", "containerPort": 10260}, {"name": "api", "containerPort": 9443}]);
        let containers = json!([{"name": "sidecar"}, {"name": "superapp", "ports": ports}]);
        json!({"spec": {"template": {"spec": {"containers": containers}}}, "status": {"readyReplicas": ready}})
    }

    #[test]
    fn the_remedy_is_the_distribution_s_own_with_the_ports_in_use() {
        for (distribution, word) in [
            (Distribution::YandexCloud, "Self"),
            (Distribution::Deckhouse, "VXLAN"),
            (Distribution::Eks, "webhook.hostNetwork"),
            (Distribution::GkeAutopilot, "firewall rule"),
            (Distribution::Aks, "konnectivity-agent"),
            (Distribution::Plain, "NetworkPolicy"),
        ] {
            let remedy = remedy(distribution, Some(&deployment(1)));
            assert!(remedy.contains(word) && remedy.contains("TCP 10260 and 9443"), "{remedy}");
        }
    }

    #[test]
    fn ports_that_cannot_be_read_are_called_defaults_and_an_outage_is_no_firewall() {
        assert!(remedy(Distribution::Gke, None).contains("10250 and 8443 by default"));
        assert_eq!(remedy(Distribution::Gke, Some(&deployment(0))), "");
    }
}
