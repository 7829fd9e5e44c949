//! Carries the claims' files. A copy's annotation says how far it has got, so a run that is killed can go on.
//!
//! ```text
//! no annotation: the volume must be empty -> `filling`: it is ours to overwrite -> a checksum: workloads may start
//! ```

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::api::core::v1::PersistentVolume;
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::ListParams;
use serde_json::{Value, json};

use super::asset::CONTENTS;
use super::carrier::{Site, identity};
use super::files::Volume;
use super::needs::mounts;
use super::object;
use super::transfer::{Shipment, Stage, Transfer};
use super::volumes::{Load, refusal, writes};
use crate::json::text;
use crate::{Error, Result, output, wait};

pub(super) const FILLING: &str = "filling";

pub(super) struct Freight<'a> {
    pub(super) loads: &'a [Load],
    pub(super) source: Site<'a>,
    pub(super) targets: Vec<Site<'a>>,
    /// The source's volumes that a carrier has now, by their claims.
    pub(super) originals: HashMap<String, Volume>,
    /// The same of the target's, by their namespaces and claims.
    pub(super) copies: HashMap<(String, String), Volume>,
}

/// The claims of a load whose copies in a namespace nothing else uses.
fn unused<'a>(load: &'a Load, namespace: &str, transfer: &Transfer<'_>) -> Vec<&'a String> {
    let is_free = |each: &&Shipment<'_>| each.asset.has_files && each.namespace == namespace && each.user.is_none();
    let free = || transfer.shipments.iter().filter(is_free);
    load.claims.iter().filter(|claim| free().any(|each| each.asset.name == **claim)).collect()
}

impl Freight<'_> {
    /// Stops unless the target can take the files and carriers can run. `missing` are the namespaces yet to be made.
    pub(super) async fn rehearse(&mut self, transfer: &Transfer<'_>, missing: &BTreeSet<String>) -> Result<()> {
        for shipment in transfer.shipments.iter().filter(|each| each.asset.has_files && each.checksum().is_none()) {
            if let Some(user) = &shipment.user {
                let cause =
                    format!("is not filled yet in {}, where {user} would use it. Delete that", shipment.namespace);
                return Err(refusal(shipment.asset, &cause));
            }
            let class = text(&shipment.wanted["spec"]["storageClassName"]);
            if shipment.stage == Stage::Planned && !class.is_empty() && lacks_class(transfer, class).await? {
                let cause = format!("needs the storage class {class}, which the target lacks. Give --storage-class");
                return Err(refusal(shipment.asset, &cause));
            }
        }
        for load in self.loads {
            self.source.rehearse(load, &load.claims.iter().collect::<Vec<_>>()).await?;
            for site in &mut self.targets {
                let claims = unused(load, &site.cluster.namespace, transfer);
                if missing.contains(&site.cluster.namespace) {
                    // It will get the source's Pod Security labels.
                    site.is_restricted = self.source.is_restricted;
                } else if !claims.is_empty() {
                    site.rehearse(load, &claims).await?;
                }
            }
        }
        Ok(())
    }

    /// Mounts the source's volumes: either those that must wait for their pod to stop, or all others.
    pub(super) async fn open_originals(&mut self, exclusive: bool) -> Result<()> {
        let mut launched = Vec::new();
        for load in self.loads.iter().filter(|load| load.is_exclusive == exclusive) {
            let claims: Vec<_> = load.claims.iter().collect();
            launched.push((load, self.source.launch(load, &claims, false).await?, claims));
        }
        for (load, pod, claims) in launched {
            for volume in self.source.reach(&pod, &claims).await? {
                self.survey(load, &volume).await?;
                self.originals.insert(volume.claim.clone(), volume);
            }
        }
        Ok(())
    }

    /// Stops if the files need root, and a carrier cannot be root.
    async fn survey(&self, load: &Load, volume: &Volume) -> Result<()> {
        let mut obstacle = None;
        if self.source.is_restricted {
            obstacle = volume.unreadable_file().await?.map(|file| ("source", format!("read {file}")));
        }
        if obstacle.is_none() && self.targets.iter().any(|site| site.is_restricted) {
            let file = volume.foreign_file(identity(load)).await?;
            obstacle = file.map(|file| ("target", format!("keep the owner of {file}")));
        }
        let Some((side, task)) = obstacle else { return Ok(()) };
        Err(Error::Input(format!(
            "Pod Security admits no root in the {side}, and the user {} cannot {task} in persistentvolumeclaim/{}. \
             Have that namespace enforce baseline during the sale.",
            identity(load)[0],
            volume.claim
        )))
    }

    /// Mounts the copies that nothing uses, and takes the new ones for ours. No service has been stopped yet.
    pub(super) async fn open_copies(&mut self, transfer: &mut Transfer<'_>) -> Result<()> {
        for site in &mut self.targets {
            let (namespace, mut launched) = (site.cluster.namespace.clone(), Vec::new());
            for load in self.loads {
                let claims = unused(load, &namespace, transfer);
                if !claims.is_empty() {
                    launched.push((site.launch(load, &claims, false).await?, claims));
                }
            }
            for (pod, claims) in launched {
                let volumes = site.reach(&pod, &claims).await?.into_iter();
                self.copies.extend(volumes.map(|volume| ((namespace.clone(), volume.claim.clone()), volume)));
            }
        }
        for index in 0..transfer.shipments.len() {
            let shipment = &transfer.shipments[index];
            let Some(copy) = self.copy_of(shipment).filter(|_| shipment.contents.is_none()) else { continue };
            if let Some(file) = copy.any_file().await? {
                let (label, namespace) = (shipment.asset.label(), &shipment.namespace);
                return Err(Error::Input(format!("the volume of {label} in {namespace} is not empty: it has {file}")));
            }
            mark(transfer, index, FILLING).await?;
        }
        Ok(())
    }

    fn copy_of(&self, shipment: &Shipment<'_>) -> Option<&Volume> {
        self.copies.get(&(shipment.namespace.clone(), shipment.asset.name.clone())).filter(|_| shipment.asset.has_files)
    }

    fn original_of(&self, shipment: &Shipment<'_>) -> Option<&Volume> {
        self.originals.get(&shipment.asset.name).filter(|_| shipment.asset.has_files)
    }

    /// A pod of the source that can still change a volume.
    async fn writer(&self) -> Result<Option<String>> {
        let claims = || self.loads.iter().flat_map(|load| &load.claims);
        let pods = if self.loads.is_empty() { Vec::new() } else { self.source.other_pods().await? };
        Ok(pods.iter().find_map(|pod| {
            let claim = claims().find(|claim| writes(pod, claim))?;
            Some(format!("{} can still write to persistentvolumeclaim/{claim}", object::label(pod)))
        }))
    }

    pub(super) async fn await_stillness(&self) -> Result<()> {
        let still = wait::until(self.source.patience, async || Ok(self.writer().await?.map_or(Ok(()), Err)));
        still.await?.map_err(Error::Input)
    }

    /// Brings each copy up to date, unless that could overwrite what the target has written.
    pub(super) async fn fill(&self, transfer: &mut Transfer<'_>) -> Result<()> {
        for index in 0..transfer.shipments.len() {
            let shipment = &transfer.shipments[index];
            let Some(original) = self.original_of(shipment) else { continue };
            let (label, namespace) = (shipment.asset.label(), shipment.namespace.clone());
            let mut copy = self.copy_of(shipment);
            if let Some(copied) = shipment.checksum() {
                if let Some(volume) = copy
                    && volume.checksum().await? != copied
                {
                    copy = None;
                } else if original.checksum().await? == copied {
                    continue;
                }
            }
            let Some(copy) = copy else {
                transfer.shipments[index].stage = Stage::Outdated;
                continue;
            };
            for site in self.targets.iter().filter(|site| site.cluster.namespace == namespace) {
                if let Some(pod) = site.other_pods().await?.iter().find(|pod| mounts(pod, &copy.claim)) {
                    let pod = object::label(pod);
                    return Err(Error::Input(format!("{pod} in {namespace} uses {label}, which is not filled yet")));
                }
            }
            mark(transfer, index, FILLING).await?;
            output::say(&format!("filling {label} in {namespace}"));
            let bytes = copy.fill(original).await?;
            // The source is read again, so files that agree have all been so at one moment: the end of the copy.
            let (ours, theirs) = tokio::try_join!(original.checksum(), copy.checksum())?;
            if ours != theirs {
                return Err(Error::Input(format!(
                    "the copy of {label} is not good, as its checksum is not the source's. Either the files changed \
                     while they were copied, or the target's storage does not keep their owners and modes. Stop \
                     their writers, as --move does."
                )));
            }
            mark(transfer, index, &ours).await?;
            output::say(&format!("filled {label} in {namespace} with {bytes} bytes, and the checksums agree"));
        }
        Ok(())
    }

    /// Stops unless the source's files are still those that were copied, and nothing can change them.
    pub(super) async fn check_originals(&self, transfer: &mut Transfer<'_>) -> Result<()> {
        for shipment in &mut transfer.shipments {
            let Some(original) = self.original_of(shipment) else { continue };
            if shipment.checksum() != Some(&original.checksum().await?) {
                shipment.stage = Stage::Outdated;
            }
        }
        self.writer().await?.map_or(Ok(()), |cause| Err(Error::Input(format!("nothing was deleted, because {cause}"))))
    }

    pub(super) async fn clear_targets(&self) -> Result<()> {
        futures::future::try_join_all(self.targets.iter().map(Site::clear)).await.map(drop)
    }

    /// Each side is cleared even if the other cannot be.
    pub(super) async fn clear(&self) -> Result<()> {
        let targets = async { if self.loads.is_empty() { Ok(()) } else { self.clear_targets().await } };
        let (here, there) = tokio::join!(self.source.clear(), targets);
        here.and(there)
    }
}

async fn mark(transfer: &mut Transfer<'_>, index: usize, contents: &str) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {CONTENTS: contents}}});
    let shipment = &transfer.shipments[index];
    transfer.patch_copy(shipment, shipment.uid.as_deref(), patch).await?;
    transfer.shipments[index].contents = Some(contents.into());
    Ok(())
}

/// A class need not be an object: volumes that are made by hand can just bear its name.
async fn lacks_class(transfer: &Transfer<'_>, class: &str) -> Result<bool> {
    let look = async {
        if transfer.target.get::<StorageClass, Value>(class).await?.is_some() {
            return Ok(false);
        }
        let volumes = transfer.target.list::<PersistentVolume, Value>(ListParams::default()).await?;
        Ok(!volumes.iter().any(|volume| volume["spec"]["storageClassName"] == class))
    };
    // Whoever may not look learns it from the carrier, which cannot start.
    look.await.or_else(|error: Error| if error.is(403) { Ok(false) } else { Err(error) })
}
