//! Finds the API resource that a manifest or a command line means.

use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, LabelSelector};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::Selector;
use kube::{Api, Client};
use rules::text::quoted;
use serde::Deserialize;
use serde_json::json;

use crate::{Error, Result, cluster, error};

#[derive(Clone)]
pub(crate) struct Resource {
    pub(crate) api: ApiResource,
    pub(crate) namespaced: bool,
}

impl Resource {
    fn new(api_version: &str, found: &APIResource) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let api = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, &found.kind), &found.name);
        Self { api, namespaced: found.namespaced }
    }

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

async fn served(client: &Client, api_version: &str) -> kube::Result<Vec<APIResource>> {
    let list = match api_version.contains('/') {
        true => client.list_api_group_resources(api_version).await?,
        false => client.list_core_api_resources(api_version).await?,
    };
    Ok(list.resources.into_iter().filter(|resource| !resource.name.contains('/')).collect())
}

/// The resource of a manifest's `apiVersion` and `kind`, if the cluster serves it.
pub(crate) async fn by_kind(client: &Client, api_version: &str, kind: &str) -> Result<Option<Resource>> {
    match served(client, api_version).await {
        Err(error) if error::code(&error) == Some(404) => Ok(None),
        found => Ok(found?.iter().find(|found| found.kind == kind).map(|found| Resource::new(api_version, found))),
    }
}

/// The resource of a plural, a singular or a short name, with or without its group: `deploy`, `deployments.apps`.
pub(crate) async fn by_name(client: &Client, text: &str) -> Result<Resource> {
    let lower = text.to_lowercase();
    let (name, group) = lower.split_once('.').map_or((lower.as_str(), None), |(name, group)| (name, Some(group)));
    let find = |api_version: &str, resources: &[APIResource]| {
        let is_named = |found: &&APIResource| {
            found.name == name
                || found.kind.eq_ignore_ascii_case(name)
                || found.short_names.iter().flatten().any(|s| s == name)
        };
        resources.iter().find(is_named).map(|found| Resource::new(api_version, found))
    };
    if group.is_none()
        && let Some(core) = find("v1", &served(client, "v1").await?)
    {
        return Ok(core);
    }
    let groups = client
        .list_api_groups()
        .await?
        .groups
        .into_iter()
        .filter(|found| group.is_none_or(|group| found.name == group));
    let versions: Vec<String> = groups.filter_map(|group| Some(group.preferred_version?.group_version)).collect();
    // An aggregated API that is down must not hide the others.
    let lists = join_all(versions.iter().map(|version| served(client, version))).await;
    let found = versions.iter().zip(lists).find_map(|(version, list)| find(version, &list.ok()?));
    found.ok_or_else(|| Error::Input(format!("the cluster has no resource type {}", quoted(text))))
}

/// Every namespaced kind that can be listed, in its group's preferred version.
pub(crate) async fn listable_in_namespaces(client: &Client) -> Result<Vec<Resource>> {
    let groups = client.list_api_groups().await?.groups.into_iter();
    let versions: Vec<String> = ["v1".into()]
        .into_iter()
        .chain(groups.filter_map(|group| Some(group.preferred_version?.group_version)))
        .collect();
    let lists = join_all(versions.iter().map(|version| served(client, version))).await;
    let found = versions
        .iter()
        .zip(lists)
        .flat_map(|(version, list)| list.into_iter().flatten().map(move |found| (version, found)));
    let listable = found.filter(|(_, found)| found.namespaced && found.verbs.iter().any(|verb| verb == "list"));
    Ok(listable.map(|(version, found)| Resource::new(version, &found)).collect())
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
