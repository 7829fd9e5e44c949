//! Keeps Taxi's ResourceQuota.

use std::time::Duration;

use crds::names::{TAXI_QUOTA, label};
use index::{Kind, Quota, Snapshot, Version};
use k8s_openapi::api::core::v1::ResourceQuota;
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
            // The emergency command finds quotas by the second label.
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
