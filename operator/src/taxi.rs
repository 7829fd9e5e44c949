//! Keeps Taxi's ResourceQuota, and the LimitRange by which pods pass it while we are down.

use std::time::Duration;

use crds::names::{TAXI_QUOTA, label};
use index::{Kind, Quota, Snapshot, Version};
use k8s_openapi::api::core::v1::{LimitRange, ResourceQuota};
use kube::ResourceExt;
use kube::api::Patch;
use rules::quantity::Millicores;
use serde_json::{Value, json};

use crate::controllers::Context;
use crate::{cluster, namespace};

/// The least time between two rounds of writes for one namespace's demand. Each competes with pod creation, which
/// updates the same quota.
pub(crate) const PACE: Duration = Duration::from_millis(400);

pub(crate) async fn set_quota(
    context: &Context,
    name: &str,
    namespace: &Snapshot,
    policy: &Version,
    cpu: Millicores,
) -> kube::Result<()> {
    let quotas = cluster::untyped::<ResourceQuota>(&context.client, Some(name));
    let mut quota = json!({
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {
            "name": TAXI_QUOTA,
            "labels": {label::MANAGED: "true", "app.kubernetes.io/part-of": "yanetes"},
            "ownerReferences": namespace::owned_by(policy),
        },
        "spec": {"hard": {"requests.cpu": cpu.to_string()}},
    });
    let version = match &namespace.quota {
        // Scopes cannot be edited away. The deletion brings us back here.
        Some(stored) if stored.scoped => return delete(context, name, stored).await,
        Some(stored) if stored.labelled && stored.cpu == Some(cpu) && stored.other_resources.is_empty() => {
            return Ok(());
        }
        Some(stored) => {
            stored.other_resources.iter().for_each(|resource| quota["spec"]["hard"][resource] = Value::Null);
            cluster::merge(&quotas, TAXI_QUOTA, quota).await?
        }
        None => {
            let created = quotas.patch(TAXI_QUOTA, &cluster::as_operator().force(), &Patch::Apply(quota)).await?;
            created.resource_version().unwrap_or_default()
        }
    };
    context.index.catch_up(Kind::Quotas, &version).await;
    Ok(())
}

/// The quota refuses a container with no CPU request, so the API server itself must be able to give it one. Two
/// LimitRanges' defaults would compete, so the namespace's own comes first.
pub(crate) async fn set_default_request(
    context: &Context,
    name: &str,
    wanted: Option<(Millicores, &Version)>,
) -> kube::Result<()> {
    let (ours, theirs): (Vec<_>, Vec<_>) =
        context.index.default_cpu_requests(name).into_iter().partition(|(range, _)| range == TAXI_QUOTA);
    let ranges = cluster::untyped::<LimitRange>(&context.client, Some(name));
    match (wanted.filter(|_| theirs.iter().all(|(_, default)| default.is_none())), ours.first()) {
        (None, None) => {}
        (None, Some(_)) => cluster::delete(&ranges, TAXI_QUOTA, None).await?,
        (Some((cpu, _)), Some((_, stored))) if *stored == Some(cpu) => {}
        (Some((cpu, policy)), _) => {
            let labels = json!({label::MANAGED: "true", "app.kubernetes.io/part-of": "yanetes"});
            let range = json!({
                "apiVersion": "v1",
                "kind": "LimitRange",
                "metadata": {"name": TAXI_QUOTA, "labels": labels, "ownerReferences": namespace::owned_by(policy)},
                "spec": {"limits": [{"type": "Container", "defaultRequest": {"cpu": cpu.to_string()}}]},
            });
            let written = ranges.patch(TAXI_QUOTA, &cluster::as_operator().force(), &Patch::Apply(range)).await?;
            context.index.catch_up(Kind::LimitRanges, &written.resource_version().unwrap_or_default()).await;
        }
    }
    Ok(())
}

/// In a namespace that never had a policy, somebody else's quota of the same name is left alone.
pub(crate) async fn remove_quota(context: &Context, name: &str, namespace: &Snapshot) -> kube::Result<()> {
    match namespace.quota.as_ref().filter(|quota| quota.labelled || !namespace.object.labels.is_empty()) {
        Some(quota) => delete(context, name, quota).await,
        None => Ok(()),
    }
}

async fn delete(context: &Context, name: &str, quota: &Quota) -> kube::Result<()> {
    cluster::delete(&cluster::untyped::<ResourceQuota>(&context.client, Some(name)), TAXI_QUOTA, Some(&quota.uid)).await
}
