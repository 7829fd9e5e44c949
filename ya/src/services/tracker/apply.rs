//! `ya apply`.

use std::collections::HashMap;

use clap::{ArgGroup, Args};
use crds::names::GROUP;
use crds::policy::Service;
use kube::api::DynamicObject;
use kube::{Api, ResourceExt};
use rules::services::tracker::Ticket;
use serde::Serialize;

use crate::cluster::Cluster;
use crate::discovery::{self, Resource};
use crate::manifest::{Files, Manifest};
use crate::output::Report;
use crate::services::tracker::applier::Applier;
use crate::{Error, Result, error, wait};

/// Apply manifests under a ticket. Nothing is written until all that can be have passed a dry run.
#[derive(Args)]
#[command(group(ArgGroup::new("input").arg("paths").required(true)))]
#[command(
    after_help = "Examples:\n  ya -n shop apply -f web.yaml --ticket DEPLOY-1922\n  ya -n shop apply -R -f manifests --dry-run"
)]
pub struct Apply {
    #[command(flatten)]
    files: Files,
    /// The approved ticket to make the change under.
    #[arg(long)]
    ticket: Option<Ticket>,
    /// Ask the API server, and change nothing.
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Writes {
    pub items: Vec<Write>,
    pub dry_run: bool,
    /// Why the rest were not written.
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct Write {
    /// Such as `deployment.apps/web`.
    pub resource: String,
    /// `applied`, `deleted`, `absent`, or in a dry run `unchecked`, for an object that needs an earlier one.
    pub result: &'static str,
    /// The object as the API server returned it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<DynamicObject>,
}

/// Finds each manifest's resource and namespace.
pub(crate) struct Locator<'a> {
    cluster: &'a Cluster,
    known: HashMap<(String, String), Resource>,
}

impl<'a> Locator<'a> {
    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, known: HashMap::new() }
    }

    /// Nothing, if the cluster does not serve the kind.
    pub(crate) async fn locate(&mut self, manifest: &Manifest) -> Result<Option<(Resource, Api<DynamicObject>)>> {
        let key = (manifest.api_version().to_owned(), manifest.kind().to_owned());
        if !self.known.contains_key(&key) {
            let found = discovery::by_kind(&self.cluster.client, &key.0, &key.1).await?;
            self.known.extend(found.map(|resource| (key.clone(), resource)));
        }
        let Some(resource) = self.known.get(&key) else { return Ok(None) };
        let namespace = manifest.namespace().unwrap_or(&self.cluster.namespace);
        if resource.namespaced && self.cluster.explicit_namespace && namespace != self.cluster.namespace {
            return Err(Error::Input(format!(
                "{} is in the namespace {namespace}, and -n says {}",
                manifest.label(),
                self.cluster.namespace
            )));
        }
        Ok(Some((resource.clone(), resource.api(&self.cluster.client, namespace))))
    }
}

pub(crate) fn unknown_kind(manifest: &Manifest) -> String {
    format!("{}: the cluster has no kind {} in {}", manifest.label(), manifest.kind(), manifest.api_version())
}

impl Apply {
    pub async fn run(self, cluster: &Cluster) -> Result<Writes> {
        self.write_all(cluster, &self.files.read()?).await
    }

    /// For manifests that come from no file.
    pub(crate) fn with(ticket: Option<Ticket>, dry_run: bool) -> Self {
        Self { files: Files::default(), ticket, dry_run }
    }

    pub(crate) async fn write_all(&self, cluster: &Cluster, manifests: &[Manifest]) -> Result<Writes> {
        let (mut locator, mut applier) = (Locator::new(cluster), Applier::new(cluster, self.ticket.as_ref()));
        let mut writes = Writes { dry_run: self.dry_run, ..Writes::default() };
        for (index, manifest) in manifests.iter().enumerate() {
            let earlier = &manifests[..index];
            let defines = |crd: &Manifest| {
                crd.kind() == "CustomResourceDefinition" && crd.0["spec"]["names"]["kind"] == manifest.kind()
            };
            let (resource, object) = match locator.locate(manifest).await? {
                _ if earlier.iter().any(defines) => (manifest.label(), None),
                Some((resource, _)) => match applier.apply(manifest, &resource, true).await {
                    Err(Error::Cluster(error)) if awaits_earlier(&error, earlier) => (manifest.label(), None),
                    Err(error) => return Err(Error::Input(format!("{}: {error}", manifest.label()))),
                    Ok(object) => (resource.label(&object.name_any()), Some(object)),
                },
                None => return Err(Error::Input(unknown_kind(manifest))),
            };
            let result = if object.is_some() { "applied" } else { "unchecked" };
            writes.items.extend(self.dry_run.then_some(Write { resource, result, object }));
        }
        for manifest in manifests.iter().filter(|_| !self.dry_run) {
            match Self::apply(cluster, &mut locator, &mut applier, manifest).await {
                Ok(write) => writes.items.push(write),
                Err(error) => return Ok(Writes { error: Some(format!("{}: {error}", manifest.label())), ..writes }),
            }
        }
        Ok(writes)
    }

    pub(crate) async fn apply(
        cluster: &Cluster,
        locator: &mut Locator<'_>,
        applier: &mut Applier<'_>,
        manifest: &Manifest,
    ) -> Result<Write> {
        // A kind that an earlier manifest defines takes a moment to be served.
        let served = wait::until(cluster.timeout, async || {
            Ok(locator.locate(manifest).await?.ok_or_else(|| unknown_kind(manifest)))
        });
        let (resource, api) = served.await?.map_err(Error::Input)?;
        let mut object = applier.apply(manifest, &resource, false).await?;
        if manifest.group() == GROUP && matches!(manifest.kind(), "NamespacePolicy" | "Approval" | "Floor") {
            object = wait::in_force(cluster, &api, &object).await?;
        }
        Ok(Write { resource: resource.label(&object.name_any()), result: "applied", object: Some(object) })
    }
}

/// Whether a dry run failed only for want of something that an earlier manifest brings: its namespace, its service
/// account, the approval of its ticket, or a policy that lets it in.
fn awaits_earlier(error: &kube::Error, earlier: &[Manifest]) -> bool {
    let message = error::describe(error);
    let refuser = Service::ALL.iter().find(|service| message.starts_with(&format!("{service}: ")));
    earlier.iter().any(|manifest| {
        let (spec, labels) = (&manifest.0["spec"], &manifest.0["metadata"]["labels"]);
        match (manifest.kind(), manifest.name(), spec["ticket"].as_str()) {
            ("Approval", _, Some(ticket)) => message.contains(&format!("approve {}`", ticket.to_uppercase())),
            ("NamespacePolicy", ..) => {
                refuser.is_some_and(|service| spec["mode"] == "Audit" || spec[service.key()]["enabled"] != true)
            }
            ("Namespace", ..) if message.contains("violates PodSecurity") => {
                let level = labels["pod-security.kubernetes.io/enforce"].as_str().unwrap_or("privileged");
                !message.contains(&format!("violates PodSecurity \"{level}:"))
            }
            (_, Some(name), _) => {
                message.contains(&format!("\"{name}\" not found"))
                    || message.contains(&format!("with name {name} was found"))
            }
            _ => false,
        }
    })
}

impl Report for Writes {
    fn text(&self) -> String {
        let suffix = if self.dry_run { " (dry run)" } else { "" };
        self.items.iter().map(|write| format!("{} {}{suffix}\n", write.resource, write.result)).collect()
    }

    fn failure(&self) -> Option<String> {
        self.error.clone()
    }
}
