//! Takes stock of the source namespace: what goes, and what is left behind.

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::asset::{Asset, Kind};
use crate::cluster::Cluster;
use crate::{Result, discovery};

/// What controllers derive from other objects, or what is only a record.
const DERIVED: [&str; 5] = ["events", "endpoints", "endpointslices", "controllerrevisions", "leases"];

#[derive(Serialize)]
pub struct LeftBehind {
    pub resource: String,
    pub reason: &'static str,
}

pub(super) fn api(cluster: &Cluster, namespace: &str, kind: Kind) -> Api<DynamicObject> {
    Api::namespaced_with(cluster.client.clone(), namespace, &kind.resource())
}

pub(super) async fn objects(cluster: &Cluster, namespace: &str, kind: Kind) -> Result<Vec<Value>> {
    let (api, mut page, mut objects) = (api(cluster, namespace, kind), ListParams::default().limit(100), Vec::new());
    loop {
        let list = api.list(&page).await?;
        objects.extend(list.items.iter().map(|object| json!(object)));
        match list.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page = page.continue_token(&token),
            None => return Ok(objects),
        }
    }
}

/// The assets, in the order of their creation.
pub(super) async fn take(cluster: &Cluster) -> Result<(Vec<Asset>, Vec<LeftBehind>)> {
    cluster.require_namespace().await?;
    let lists = futures::future::try_join_all(Kind::ALL.map(|kind| objects(cluster, &cluster.namespace, kind))).await?;
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let tokens: Vec<String> = lists
        .iter()
        .flatten()
        .filter(|object| object["type"] == "kubernetes.io/service-account-token")
        .map(name)
        .collect();
    let (mut assets, mut left) = (Vec::new(), Vec::new());
    for (kind, object) in
        Kind::ALL.into_iter().zip(lists).flat_map(|(kind, list)| list.into_iter().map(move |object| (kind, object)))
    {
        match kind.stays(&object) {
            Some(reason) => left.push(LeftBehind { resource: kind.label(&name(&object)), reason }),
            None => assets.push(Asset::new(kind, object, &tokens)),
        }
    }
    left.extend(others(cluster).await?);
    Ok((assets, left))
}

/// The objects of all other kinds that no controller would make again.
async fn others(cluster: &Cluster) -> Result<Vec<LeftBehind>> {
    let is_other = |resource: &ApiResource| {
        !DERIVED.contains(&&*resource.plural)
            && resource.group != "metrics.k8s.io"
            && !Kind::ALL.iter().any(|kind| kind.resource() == *resource)
    };
    let resources = discovery::listable_in_namespaces(&cluster.client)
        .await?
        .into_iter()
        .filter(|resource| is_other(&resource.api));
    let look = async |resource: discovery::Resource| {
        let Ok(list) = resource.api(&cluster.client, &cluster.namespace).list_metadata(&ListParams::default()).await
        else {
            return vec![LeftBehind {
                resource: resource.label("*"),
                reason: "you cannot list this kind, so there may be some",
            }];
        };
        let reason =
            if resource.api.kind == "PersistentVolumeClaim" { "volumes do not move" } else { "its kind is not copied" };
        let own =
            list.iter().filter(|object| !object.owner_references().iter().any(|owner| owner.controller == Some(true)));
        own.map(|object| LeftBehind { resource: resource.label(&object.name_any()), reason }).collect()
    };
    Ok(futures::stream::iter(resources).map(look).buffered(8).concat().await)
}
