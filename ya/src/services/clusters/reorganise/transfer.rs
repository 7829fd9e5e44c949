//! Makes the copies. Every step is one conditional write, so a run that is killed has lost nothing.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeBounds;
use std::time::Duration;

use crds::names::annotation::{ORIGIN, TICKET};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::{ApiResource, DynamicObject, Patch};
use kube::{Api, ResourceExt};
use rules::services::tracker::Ticket;
use serde_json::{Value, json};

use super::asset::{Asset, CONTENTS, difference};
use super::carrier::is_carrier;
use super::freight::FILLING;
use super::inventory::{api, objects};
use super::needs::mounts;
use super::object::{self, Rank};
use super::pause;
use crate::cluster::{Cluster, create_as_ya, patch_as_ya};
use crate::{Error, Result, error, output, wait};

/// How long a cluster's controllers may take to count a new quota, or to give a new namespace its account.
const SETTLING: Duration = Duration::from_secs(30);

/// One object on its way to one namespace.
pub(super) struct Shipment<'a> {
    pub(super) asset: &'a Asset,
    pub(super) resource: &'a ApiResource,
    pub(super) namespace: String,
    /// What the copy must be.
    pub(super) wanted: Value,
    pub(super) stage: Stage,
    /// Whether a move stops the source.
    pub(super) pauses: bool,
    /// The copy's UID, once there is one.
    pub(super) uid: Option<String>,
    /// Whether an earlier run left a copy that no sale has stopped.
    pub(super) was_at_work: bool,
    /// What a claim's copy says of its files.
    pub(super) contents: Option<String>,
    /// What in the target uses a claim's copy, and so may write to it.
    pub(super) user: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Planned,
    /// A claim whose copy does not have its files.
    Incomplete,
    Copied,
    /// An earlier run copied it, and the source has changed since.
    Outdated,
    Moved,
    /// Copied, and not deleted, because the source or something that goes with it has changed.
    Kept,
}

pub(super) struct Transfer<'a> {
    pub(super) source: &'a Cluster,
    pub(super) target: &'a Cluster,
    pub(super) ticket: Option<&'a Ticket>,
    pub(super) namespaces: BTreeSet<String>,
    pub(super) shipments: Vec<Shipment<'a>>,
}

impl Shipment<'_> {
    pub(super) fn fault(&self, error: impl Into<Error>) -> Error {
        Error::Input(format!("{}: {}", self.asset.label(), error.into()))
    }

    pub(super) fn is_copy(&self, object: &Value) -> bool {
        annotation(object, ORIGIN).is_some_and(|origin| origin.split('/').next() == Some(&self.asset.uid))
    }

    /// Of the files that a claim's copy was given.
    pub(super) fn checksum(&self) -> Option<&str> {
        self.contents.as_deref().filter(|contents| *contents != FILLING)
    }
}

/// Creates an object, and waits if it comes too soon after its namespace or a quota.
pub(super) async fn create(api: &Api<DynamicObject>, object: Value, dry_run: bool) -> Result<DynamicObject> {
    let object = serde_json::from_value(object).map_err(Error::input)?;
    let is_early =
        |text: &str| text.contains("status unknown for quota") || text.contains("looking up service account");
    let created = wait::until(SETTLING, async || match api.create(&create_as_ya(dry_run), &object).await {
        Err(error) if is_early(&error::message(&error)) => Ok(Err(error::message(&error))),
        result => Ok(Ok(result?)),
    });
    created.await?.map_err(Error::Input)
}

fn annotation(object: &Value, key: &str) -> Option<String> {
    object["metadata"]["annotations"][key].as_str().map(Into::into)
}

impl Transfer<'_> {
    /// The objects of the kinds that are carried, and the pods that might use a volume, by namespace and label.
    async fn in_target(&self) -> Result<HashMap<(String, String), Value>> {
        let pods = ApiResource::erase::<Pod>(&());
        let mut lists = Vec::new();
        for shipment in &self.shipments {
            for resource in [Some(shipment.resource), shipment.asset.has_files.then_some(&pods)].into_iter().flatten() {
                if !lists.contains(&(&shipment.namespace, resource)) {
                    lists.push((&shipment.namespace, resource));
                }
            }
        }
        let mut found = HashMap::new();
        for (namespace, resource) in lists {
            let list = objects(self.target, namespace, resource).await?.into_iter();
            found.extend(list.map(|object| ((namespace.clone(), object::label(&object)), object)));
        }
        Ok(found)
    }

    /// Stops unless every name is free, or with `resume`, is taken by our own copy of the same object.
    pub(super) async fn check_names(&mut self, resume: bool) -> Result<()> {
        let (existing, mut taken, mut resumable) = (self.in_target().await?, Vec::new(), true);
        for shipment in &mut self.shipments {
            if shipment.asset.has_files {
                let users = existing.iter().filter(|((namespace, _), object)| {
                    *namespace == shipment.namespace && !is_carrier(object) && mounts(object, &shipment.asset.name)
                });
                // A workload is a better thing to name than its pod.
                let user = users.min_by_key(|((_, label), object)| (object::rank(object), label));
                shipment.user = user.map(|((_, label), _)| label.clone());
            }
            let Some(object) = existing.get(&(shipment.namespace.clone(), shipment.asset.label())) else { continue };
            let origin = annotation(object, ORIGIN).unwrap_or_default();
            let is_ours = shipment.is_copy(object);
            shipment.stage = if origin == shipment.asset.origin() { Stage::Copied } else { Stage::Outdated };
            (shipment.uid, shipment.contents) = (Some(object::uid(object).into()), annotation(object, CONTENTS));
            shipment.was_at_work = pause::start(object).is_none();
            resumable &= is_ours;
            taken
                .extend((!resume || !is_ours).then(|| format!("{} in {}", shipment.asset.label(), shipment.namespace)));
        }
        let fix = if resumable {
            "They are from an earlier run, which --resume finishes."
        } else {
            "Choose another namespace, or delete them."
        };
        if taken.is_empty() {
            Ok(())
        } else {
            Err(Error::Input(format!(
                "nothing was written, because the target has {}. {fix}",
                rules::text::some_of(taken)
            )))
        }
    }

    /// Creates the namespaces that are missing, and returns those. They are no less strict than the source.
    pub(super) async fn make_namespaces(&self, dry_run: bool) -> Result<BTreeSet<String>> {
        let (ours, theirs) =
            (Api::<Namespace>::all(self.source.client.clone()), Api::<Namespace>::all(self.target.client.clone()));
        let mut labels =
            ours.get_metadata(&self.source.namespace).await.map(|found| found.labels().clone()).unwrap_or_default();
        labels.retain(|key, _| key.starts_with("pod-security.kubernetes.io/"));
        let mut made = BTreeSet::new();
        for name in self.namespaces.clone() {
            match theirs.get_metadata_opt(&name).await {
                Ok(None) => {
                    let namespace = serde_json::from_value(json!({"metadata": {"name": name, "labels": labels}}))
                        .map_err(Error::input)?;
                    theirs.create(&create_as_ya(dry_run), &namespace).await?;
                    made.insert(name);
                }
                Err(error) if error::code(&error) != Some(403) => return Err(error.into()),
                _ => {}
            }
        }
        Ok(made)
    }

    /// Creates what is planned of these ranks, except in the namespaces to skip.
    pub(super) async fn copy(
        &mut self,
        ranks: impl RangeBounds<Rank>,
        dry_run: bool,
        skip: &BTreeSet<String>,
    ) -> Result<()> {
        let is_due = |each: &&mut Shipment<'_>| {
            each.stage == Stage::Planned && ranks.contains(&each.asset.rank) && !skip.contains(&each.namespace)
        };
        for shipment in self.shipments.iter_mut().filter(is_due) {
            let mut copy = shipment.wanted.clone();
            copy["metadata"]["annotations"][ORIGIN] = shipment.asset.origin().into();
            self.ticket.into_iter().for_each(|ticket| copy["metadata"]["annotations"][TICKET] = json!(ticket));
            // It would fire in both clusters.
            if let Some(patch) = pause::stop(&copy).filter(|_| shipment.asset.kind() == "CronJob") {
                json_patch::merge(&mut copy, &patch);
            }
            match create(&api(self.target, &shipment.namespace, shipment.resource), copy, dry_run).await {
                // The dry run of its Role has left nothing to bind.
                Err(error) if dry_run && shipment.asset.rank == Rank::Binding && error.is(404) => {}
                Err(error) if error.is(403) && error.to_string().contains("cannot create resource") => {
                    let (fault, label) = (shipment.fault(error), shipment.asset.label());
                    return Err(Error::Input(format!("{fault}. To leave it behind, give --except {label}")));
                }
                Err(error) => return Err(shipment.fault(error)),
                Ok(_) if dry_run => {}
                Ok(copy) => {
                    (shipment.stage, shipment.uid) = (Stage::Copied, copy.uid());
                    output::say(&format!("copied {} to {}", shipment.asset.label(), shipment.namespace));
                }
            }
        }
        Ok(())
    }

    /// Changes the copy with this UID, and never a namesake that has taken its place.
    pub(super) async fn patch_copy(&self, shipment: &Shipment<'_>, uid: Option<&str>, mut patch: Value) -> Result<()> {
        patch["metadata"]["uid"] = json!(uid);
        let api = api(self.target, &shipment.namespace, shipment.resource);
        let patched = api.patch(&shipment.asset.name, &patch_as_ya(false), &Patch::Merge(patch)).await;
        patched.map(drop).map_err(|error| shipment.fault(error))
    }

    /// Stops unless each copy is whole. Returns those whose source would be deleted, by their labels.
    pub(super) async fn read_back(&self) -> Result<Vec<(String, Value)>> {
        let (mut copies, mut successors) = (self.in_target().await?, Vec::new());
        // The objects of a namespace that is being deleted look whole for a while.
        for name in &self.namespaces {
            match Api::<Namespace>::all(self.target.client.clone()).get_metadata(name).await {
                Ok(namespace) if namespace.metadata.deletion_timestamp.is_some() => {
                    return Err(Error::Input(format!(
                        "nothing was deleted, because the target {name} is being deleted"
                    )));
                }
                Err(error) if error::code(&error) != Some(403) => return Err(error.into()),
                _ => {}
            }
        }
        for shipment in self.shipments.iter().filter(|each| each.stage == Stage::Copied) {
            let label = shipment.asset.label();
            let fault = |fault| Error::Input(format!("nothing was deleted, because the copy of {label} {fault}"));
            let copy = copies.remove(&(shipment.namespace.clone(), label.clone()));
            let is_ours =
                |copy: &Value| !object::is_being_deleted(copy) && shipment.uid.as_deref() == Some(object::uid(copy));
            let copy = pause::undone(copy.filter(is_ours).ok_or_else(|| fault("has gone".into()))?);
            difference(&shipment.wanted, &copy).map_or(Ok(()), |path| Err(fault(format!("differs at {path}"))))?;
            successors.extend(shipment.asset.anchor.is_none().then_some((label, copy)));
        }
        Ok(successors)
    }

    /// While a copy is outdated, the target is not ready to take over.
    pub(super) fn is_stale(&self) -> bool {
        self.shipments.iter().any(|each| each.stage == Stage::Outdated)
    }
}
