//! What a move does to the source: it stops the writers, and deletes them or starts them again.

use std::time::Duration;

use kube::Api;
use kube::api::{DeleteParams, DynamicObject, Patch, Preconditions};
use serde_json::{Value, json};

use super::asset::Asset;
use super::inventory::{Stock, api};
use super::object::{self, Rank};
use super::transfer::{Shipment, Stage, Transfer};
use super::{needs, pause};
use crate::cluster::patch_as_ya;
use crate::{Error, Result, error, output, rollout, wait};

/// Of a deletion, while a controller keeps writing the object's status.
const ATTEMPTS: usize = 10;

/// Says how to start a workload by hand, in case the sale cannot be resumed.
pub(super) fn warn_of_pause(asset: &Asset) {
    let (namespace, label) = (&asset.namespace, asset.label());
    let record = pause::stop(&asset.declared).map(|mut patch| patch["metadata"]["annotations"][pause::PAUSED].take());
    let patch = record.as_ref().and_then(Value::as_str).unwrap_or_default();
    output::warn(&format!(
        "a move has left {label} stopped. If it is not resumed, run: kubectl -n {namespace} patch {label} --type merge -p '{patch}'"
    ));
}

impl Shipment<'_> {
    /// Whether the source is as it was copied, and is still stopped if it must be.
    fn is_unchanged(&self, now: &Asset) -> bool {
        self.asset.is_same(now) && (now.is_paused || !self.pauses)
    }
}

/// Whether the asset must stay because this one has been kept. Of a changed workload or claim, we cannot tell what it
/// needs now, or what needs it.
fn keeps(kept: &Asset, asset: &Asset) -> bool {
    kept.rank >= Rank::Workload
        || kept.rank == Rank::Claim
        || needs::holds(&kept.declared, &kept.owners, asset).is_some()
}

impl Transfer<'_> {
    fn sources(&self, shipment: &Shipment<'_>) -> Api<DynamicObject> {
        api(self.source, &self.source.namespace, shipment.resource)
    }

    async fn patch_source(&self, shipment: &Shipment<'_>, mut patch: Value, dry_run: bool) -> Result<()> {
        patch["metadata"]["uid"] = json!(shipment.asset.uid);
        let sources = self.sources(shipment);
        let patched = sources.patch(&shipment.asset.name, &patch_as_ya(dry_run), &Patch::Merge(patch)).await;
        patched.map(drop).map_err(|error| shipment.fault(error))
    }

    pub(super) async fn pause_sources(&self, dry_run: bool) -> Result<()> {
        for shipment in self.shipments.iter().filter(|each| each.pauses) {
            let Some(patch) = pause::stop(&shipment.asset.declared) else { continue };
            self.patch_source(shipment, patch, dry_run).await?;
            if !dry_run {
                output::say(&format!("stopped {}", shipment.asset.label()));
            }
        }
        Ok(())
    }

    /// A CronJob makes up for the last time that it missed since it was created, so an old copy would repeat what its
    /// source has done meanwhile. Such a copy is deleted, to be made again once the source is stopped.
    pub(super) async fn drop_old_schedules(&mut self) -> Result<()> {
        for shipment in self.shipments.iter_mut().filter(|each| each.asset.kind() == "CronJob" && each.pauses) {
            if shipment.stage == Stage::Copied && !shipment.was_at_work && !shipment.asset.is_paused {
                let ours = DeleteParams::background()
                    .preconditions(Preconditions { uid: shipment.uid.take(), resource_version: None });
                let copies = api(self.target, &shipment.namespace, shipment.resource);
                copies.delete(&shipment.asset.name, &ours).await.map_err(|error| shipment.fault(error))?;
                shipment.stage = Stage::Planned;
            }
        }
        Ok(())
    }

    /// Starts the copies that a move which failed has stopped.
    pub(super) async fn start_copies(&self) -> Result<()> {
        for shipment in self.shipments.iter().filter(|each| each.asset.rank == Rank::Workload && !each.was_at_work) {
            if shipment.asset.kind() != "CronJob" {
                self.switch_copy(shipment, pause::start).await?;
            }
        }
        Ok(())
    }

    /// Starts what this run or an earlier one has stopped, and stops the copies that this run has started in its place.
    /// Once the target has taken over, or has been left to work alone, its files are the newer ones. Then only what is
    /// meant to stay is started.
    pub(super) async fn start_sources(&self) -> Result<()> {
        let works_alone = |each: &Shipment<'_>| each.asset.is_paused && each.was_at_work;
        let has_handed_over = self.shipments.iter().any(|each| each.stage == Stage::Moved || works_alone(each));
        let (stopped, mut result) = (self.shipments.iter().filter(|each| each.pauses || each.asset.is_paused), Ok(()));
        let mut due = Vec::new();
        for shipment in stopped.filter(|each| each.stage != Stage::Moved) {
            if has_handed_over && shipment.asset.anchor.is_none() {
                warn_of_pause(shipment.asset);
                continue;
            }
            // What cut the move short may take a moment to pass.
            let attempt = async || Ok(self.start_source(shipment).await.map_err(|error| error.to_string()));
            let started = wait::until(self.source.timeout, attempt).await?.map_err(Error::Input);
            // A copy is stopped only for a source that is known to run, or the service would run nowhere.
            if matches!(started, Ok(true))
                && shipment.pauses
                && shipment.asset.anchor.is_none()
                && !shipment.was_at_work
            {
                due.push(shipment);
            }
            result = result.and(started.map(drop).inspect_err(|_| warn_of_pause(shipment.asset)));
        }
        // Last, so that a target which does not answer keeps no source waiting.
        for shipment in due {
            let stopped = self.switch_copy(shipment, pause::stop).await;
            if matches!(stopped, Ok(true)) {
                output::say(&format!("stopped the copy of {}", shipment.asset.label()));
            }
            result = result.and(stopped.map(drop));
        }
        result
    }

    /// False if it has gone, as after a deletion whose answer was lost.
    async fn start_source(&self, shipment: &Shipment<'_>) -> Result<bool> {
        let now = self.sources(shipment).get_opt(&shipment.asset.name).await.map_err(|error| shipment.fault(error))?;
        let Some(now) = now.map(|now| json!(now)).filter(|now| !object::is_being_deleted(now)) else {
            return Ok(false);
        };
        if let Some(patch) = pause::start(&now) {
            self.patch_source(shipment, patch, false).await?;
            output::say(&format!("started {} again", shipment.asset.label()));
        }
        Ok(true)
    }

    /// Stops or starts a copy, and says whether it had to. It goes by the name, as the answer to its creation may be lost.
    async fn switch_copy(&self, shipment: &Shipment<'_>, how: fn(&Value) -> Option<Value>) -> Result<bool> {
        let (copies, name) = (api(self.target, &shipment.namespace, shipment.resource), &shipment.asset.name);
        let copy = json!(copies.get_opt(name).await.map_err(|error| shipment.fault(error))?);
        // A second pause would record the first as the way things were.
        let is_due =
            |patch: &Value| patch["metadata"]["annotations"][pause::PAUSED].is_null() || pause::start(&copy).is_none();
        let Some(patch) = how(&copy).filter(|patch| shipment.is_copy(&copy) && is_due(patch)) else {
            return Ok(false);
        };
        self.patch_copy(shipment, Some(object::uid(&copy)), patch).await.map(|()| true)
    }

    /// Stops unless the copies are whole and at work.
    pub(super) async fn await_target(&self, context: &str, patience: Duration) -> Result<()> {
        let successors = self.read_back().await?;
        if self.is_stale() {
            return Ok(());
        }
        let outcomes = rollout::wait(&self.target.client, context, &successors, patience).await;
        rollout::failure(&outcomes)
            .map_or(Ok(()), |cause| Err(Error::Input(format!("nothing was deleted, because in {context} {cause}"))))
    }

    /// A new status is no reason to keep a source. A new declaration or a new user is.
    pub(super) fn review_sources(&mut self, now: &Stock) {
        let is_new = |asset: &&Asset| !self.shipments.iter().any(|each| each.asset.uid == asset.uid);
        let newcomers: Vec<&Asset> = now.assets.iter().filter(is_new).collect();
        for shipment in self.shipments.iter_mut().filter(|each| each.asset.anchor.is_none()) {
            let asset = now.assets.iter().find(|asset| asset.uid == shipment.asset.uid);
            let has_changed = asset.is_some_and(|asset| asset.anchor.is_some() || !shipment.is_unchanged(asset));
            if shipment.stage == Stage::Copied
                && (has_changed || newcomers.iter().any(|new| keeps(new, shipment.asset)))
            {
                shipment.stage = Stage::Kept;
            }
        }
    }

    /// Deletes each source that is still as we read it, users before what they use.
    pub(super) async fn delete_sources(&mut self, tokens: &[String], dry_run: bool) -> Result<()> {
        let is_stale = self.is_stale();
        let mut kept: Vec<&Asset> =
            self.shipments.iter().filter(|each| each.stage == Stage::Kept).map(|each| each.asset).collect();
        for index in (0..self.shipments.len()).rev() {
            let shipment = &self.shipments[index];
            let asset = shipment.asset;
            let stage = match shipment.stage {
                _ if asset.anchor.is_some() => continue,
                Stage::Outdated | Stage::Kept => shipment.stage,
                _ if is_stale || kept.iter().any(|kept| keeps(kept, asset)) => Stage::Kept,
                _ => self.delete_source(shipment, tokens, dry_run).await?,
            };
            if !dry_run {
                kept.extend((stage != Stage::Moved).then_some(asset));
                self.shipments[index].stage = stage;
                output::say(&format!("{} {}", if stage == Stage::Moved { "deleted" } else { "kept" }, asset.label()));
            }
        }
        Ok(())
    }

    async fn delete_source(&self, shipment: &Shipment<'_>, tokens: &[String], dry_run: bool) -> Result<Stage> {
        let (sources, Asset { name, uid, .. }) = (self.sources(shipment), shipment.asset);
        // Before the deletion, since after it a run that resumes would not know of the copy.
        if !dry_run && shipment.asset.kind() == "CronJob" {
            self.switch_copy(shipment, pause::start).await?;
        }
        let mut version = shipment.asset.resource_version.clone();
        for _ in 0..ATTEMPTS {
            let unchanged = Preconditions { uid: Some(uid.clone()), resource_version: Some(version) };
            let params = DeleteParams { dry_run, ..DeleteParams::background().preconditions(unchanged) };
            match sources.delete(name, &params).await {
                Err(error) if error::code(&error) == Some(409) => {}
                Err(error) if error::code(&error) != Some(404) => return Err(shipment.fault(error)),
                _ => return Ok(Stage::Moved),
            }
            let now = sources.get_opt(name).await.map_err(|error| shipment.fault(error))?;
            let Some(now) = now.map(|now| Asset::new(&json!(now), tokens)) else { return Ok(Stage::Moved) };
            if !shipment.is_unchanged(&now) {
                break;
            }
            version = now.resource_version;
        }
        Ok(Stage::Kept)
    }
}
