//! Reads one pod, and writes what we record on it.

use k8s_openapi::api::core::v1::Pod as PodKind;
use kube::api::{GetParams, Patch};
use kube::core::Request;
use kube::{Client, Resource};
use rules::object::{Meta, Object};
use serde_json::Value;

use crate::cluster;

fn pods(namespace: &str) -> Request {
    Request::new(PodKind::url_path(&(), Some(namespace)))
}

pub(crate) async fn json(client: &Client, namespace: &str, name: &str) -> kube::Result<String> {
    client.request_text(pods(namespace).get(name, &GetParams::default()).map_err(kube::Error::BuildRequest)?).await
}

pub(crate) async fn get(client: &Client, namespace: &str, name: &str) -> kube::Result<Option<rules::pod::Pod>> {
    let json = cluster::unless_gone(json(client, namespace, name).await)?;
    json.map(|json| serde_json::from_str(&json).map_err(kube::Error::SerdeError)).transpose()
}

/// Sends a strategic merge patch through `pods/status`, which takes annotations too and cannot change what the pod runs.
pub(crate) async fn record(client: &Client, namespace: &str, name: &str, patch: Value) -> kube::Result<Meta> {
    let request = pods(namespace).patch_subresource("status", name, &cluster::as_operator(), &Patch::Strategic(patch));
    let written: Object = client.request(request.map_err(kube::Error::BuildRequest)?).await?;
    Ok(written.metadata)
}
