//! `ya request`.

use clap::{ArgGroup, Args};
use crds::ChangeRequest;
use crds::request::{OBJECT_LIMIT, ObjectChange};
use kube::api::DeleteParams;
use listing::unless_gone;
use rules::services::tracker::Ticket;
use rules::services::tracker::requests::change;
use serde_json::{Value, json};

use super::applier::Applier;
use super::apply::{Locator, unknown_kind};
use super::review::Requested;
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::discovery::{self, Resource};
use crate::manifest::{Files, Manifest};
use crate::{Error, Result};

/// The API server stores an object of up to 1.5 MiB.
const MAX_BYTES: usize = 1 << 20;

/// Put a change up for review. Nothing is changed, and the approval will admit this change alone.
#[derive(Args)]
#[command(group(ArgGroup::new("input").args(["paths", "deletions"]).required(true).multiple(true)))]
#[command(after_help = "Examples:\n  ya -n shop request -f web.yaml --ticket DEPLOY-1922 --reason faster-checkout\n  \
                        ya -n shop request --delete deployment/old --ticket DEPLOY-1922")]
pub struct Request {
    #[command(flatten)]
    files: Files,
    /// An object to delete. It can be repeated.
    #[arg(long = "delete", value_name = "KIND/NAME")]
    deletions: Vec<String>,
    /// The ticket. An earlier request under it is replaced.
    #[arg(long)]
    ticket: Ticket,
    /// Why the change is wanted.
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
}

impl Request {
    pub async fn run(self, connection: &Connection) -> Result<Requested> {
        let manifests = if self.files.paths.is_empty() { Vec::new() } else { self.files.read()? };
        if manifests.len() + self.deletions.len() > OBJECT_LIMIT {
            return Err(Error::Input(format!("a request takes at most {OBJECT_LIMIT} objects. Split the change.")));
        }
        let cluster = &Connection { expects_refusals: true, ..connection.clone() }.open().await?;
        let (mut locator, mut applier) = (Locator::new(cluster), Applier::new(cluster, None));
        let mut objects = Vec::new();
        for manifest in &manifests {
            let (resource, _) = locator.locate(manifest).await?.ok_or_else(|| Error::Input(unknown_kind(manifest)))?;
            let foreseen = foresee(cluster, &resource, &mut applier, manifest).await;
            objects.push(foreseen.map_err(|error| Error::Input(format!("{}: {error}", manifest.label())))?);
        }
        for text in &self.deletions {
            let (kind, name) = discovery::split(text, "")?;
            let resource = discovery::by_name(&cluster.client, kind).await?;
            if resource.api(&cluster.client, &cluster.namespace).get_metadata_opt(&name).await?.is_none() {
                return Err(Error::Input(format!("there is no {}", resource.label(&name))));
            }
            objects.push(change((&resource.api.group, &resource.api.plural), &name, Value::Null, Value::Null));
        }
        if objects.iter().all(|object| object.fields.is_empty() && !object.delete) {
            return Err(Error::input("the cluster has all this already, so there is nothing to review."));
        }
        self.file(cluster, objects).await
    }

    async fn file(&self, cluster: &Cluster, objects: Vec<ObjectChange>) -> Result<Requested> {
        let name = self.ticket.object_name();
        let spec = json!({"ticket": self.ticket, "reason": self.reason.trim(), "objects": objects});
        if spec.to_string().len() > MAX_BYTES {
            return Err(Error::input("the change is over 1 MiB. Split it, or have the ticket approved with a scope."));
        }
        let request = json!({"metadata": {"name": name}, "spec": spec});
        let stored = match cluster.create::<ChangeRequest>(request.clone()).await {
            // The earlier one goes only now that this one has passed admission.
            Err(error) if error.is(409) => {
                unless_gone(cluster.api::<ChangeRequest>().delete(&name, &DeleteParams::default()).await)?;
                cluster.create::<ChangeRequest>(request).await?
            }
            created => created?,
        };
        Ok(Requested::of(serde_json::from_value(stored).map_err(Error::input)?, None, None).priced(cluster).await)
    }
}

/// What `ya apply` would do to the object, as a dry run shows it.
async fn foresee(
    cluster: &Cluster,
    resource: &Resource,
    applier: &mut Applier<'_>,
    manifest: &Manifest,
) -> Result<ObjectChange> {
    if !resource.namespaced || manifest.namespace().is_some_and(|namespace| namespace != cluster.namespace) {
        return Err(Error::Input(format!("it is not in {}, and a request is for one namespace", cluster.namespace)));
    }
    let name =
        manifest.name().ok_or_else(|| Error::input("it has no name, so a later write could not be matched with it"))?;
    let (old, new) = applier.write(manifest, resource, true).await?;
    Ok(change((&resource.api.group, &resource.api.plural), name, old, new))
}
