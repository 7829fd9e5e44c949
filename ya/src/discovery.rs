//! Finds the API resource that a manifest or a command line means.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::Selector;
use kube::core::discovery::v2::APIResourceDiscovery;
use kube::discovery::Scope;
use kube::{Api, Client};
use rules::text::quoted;
use serde::Deserialize;
use serde_json::json;

use crate::{Error, Result, cluster};

#[derive(Clone)]
pub(crate) struct Resource {
    pub(crate) api: ApiResource,
    pub(crate) namespaced: bool,
}

impl Resource {
    pub(crate) fn api(&self, client: &Client, namespace: &str) -> Api<DynamicObject> {
        match self.namespaced {
            true => Api::namespaced_with(client.clone(), namespace, &self.api),
            false => Api::all_with(client.clone(), &self.api),
        }
    }

    /// As kubectl prints it, such as `deployment.apps/web`.
    pub(crate) fn label(&self, name: &str) -> String {
        let dot = if self.api.group.is_empty() { "" } else { "." };
        format!("{}{dot}{}/{name}", self.api.kind.to_lowercase(), self.api.group)
    }
}

/// What a cluster serves: Kubernetes' core first, and each group's preferred version before its others.
pub(crate) struct Served<T> {
    pub(crate) resources: Vec<(Resource, T)>,
    /// The groups whose API server does not answer, so that their resources may be missing.
    pub(crate) silent_groups: Vec<String>,
}

/// An API that is down hides no other.
async fn served(client: &Client) -> Result<Served<APIResourceDiscovery>> {
    let (core, others) =
        tokio::try_join!(client.list_core_api_versions_aggregated(), client.list_api_groups_aggregated())?;
    let mut all = Served { resources: Vec::new(), silent_groups: Vec::new() };
    for group in core.items.into_iter().chain(others.items) {
        let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        if group.versions.iter().any(|version| version.freshness.as_deref() == Some("Stale")) {
            all.silent_groups.push(name.clone());
        }
        for listed in group.versions {
            let version = listed.version.unwrap_or_default();
            all.resources.extend(listed.resources.into_iter().filter_map(|found| {
                let kind = GroupVersionKind::gvk(&name, &version, found.response_kind.as_ref()?.kind.as_ref()?);
                let api = ApiResource::from_gvk_with_plural(&kind, found.resource.as_ref()?);
                Some((Resource { api, namespaced: found.scope.as_deref() == Some("Namespaced") }, found))
            }));
        }
    }
    Ok(all)
}

/// The resource of a manifest's `apiVersion` and `kind`, if the cluster serves it.
pub(crate) async fn by_kind(client: &Client, api_version: &str, kind: &str) -> Result<Option<Resource>> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    match kube::discovery::pinned_kind(client, &GroupVersionKind::gvk(group, version, kind)).await {
        Err(kube::Error::Discovery(_)) => Ok(None),
        found => {
            Ok(listing::unless_gone(found)?
                .map(|(api, has)| Resource { api, namespaced: has.scope == Scope::Namespaced }))
        }
    }
}

/// The resource of a plural, a singular or a short name, with or without its group: `deploy`, `deployments.apps`.
pub(crate) async fn by_name(client: &Client, text: &str) -> Result<Resource> {
    let lower = text.to_lowercase();
    let (name, group) = lower.split_once('.').map_or((lower.as_str(), None), |(name, group)| (name, Some(group)));
    let is_meant = |(Resource { api, .. }, found): &(Resource, APIResourceDiscovery)| {
        group.is_none_or(|group| api.group == group)
            && (api.plural == name
                || api.kind.eq_ignore_ascii_case(name)
                || found.short_names.iter().any(|short| short == name))
    };
    let found = served(client).await?.resources.into_iter().find(is_meant).map(|(resource, _)| resource);
    found.ok_or_else(|| Error::Input(format!("the cluster has no resource type {}", quoted(text))))
}

/// The namespaced resources, each with its verbs.
pub(crate) async fn in_namespaces(client: &Client) -> Result<Served<Vec<String>>> {
    let Served { resources, silent_groups } = served(client).await?;
    let namespaced = resources.into_iter().filter(|(resource, _)| resource.namespaced);
    Ok(Served { resources: namespaced.map(|(resource, found)| (resource, found.verbs)).collect(), silent_groups })
}

/// Splits `KIND/NAME`. A bare name is of the default kind.
pub(crate) fn split<'a>(text: &'a str, default_kind: &'a str) -> Result<(&'a str, String)> {
    let (kind, name) = text.split_once('/').unwrap_or((default_kind, text));
    Ok((kind, cluster::name(name).map_err(Error::Input)?))
}

/// The selector of a workload's or a Service's pods.
pub(crate) fn pod_selector(object: &DynamicObject) -> Option<Selector> {
    let written = object.data["spec"]
        .get("selector")
        .filter(|selector| selector.as_object().is_some_and(|map| !map.is_empty()))?;
    let is_full = written.get("matchLabels").or(written.get("matchExpressions")).is_some();
    // A Service and a ReplicationController give the labels alone.
    let selector = if is_full { written.clone() } else { json!({"matchLabels": written}) };
    LabelSelector::deserialize(selector).ok()?.try_into().ok()
}
