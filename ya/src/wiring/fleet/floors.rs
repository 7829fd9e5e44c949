//! The fleet's floors, and how a cluster's differ from them.

use std::collections::BTreeMap;

use crds::names::GROUP;
use crds::{Floor, FloorSpec};
use kube::ResourceExt;
use kube::api::{ListParams, Patch};
use rules::installation::Installation;
use rules::merge_patch::difference;
use serde_json::{Value, json};

use crate::cluster::{Cluster, patch_as_ya};
use crate::fleet::Fleet;
use crate::manifest::{self, Manifest};
use crate::output::Report;
use crate::wiring::enable;
use crate::wiring::forecast::drop_nulls;
use crate::{Error, Result, setting, wait};

/// By name.
#[derive(Clone, Default)]
pub(super) struct Floors(BTreeMap<String, FloorSpec>);

/// A floor that a cluster has not as the fleet has it.
pub(super) struct Drift {
    name: String,
    stored: Option<Floor>,
    wanted: FloorSpec,
}

fn spec(manifest: &Manifest) -> Result<FloorSpec, String> {
    if (manifest.group(), manifest.kind()) != (GROUP, "Floor") {
        return Err("it is not a Floor".into());
    }
    let mut written = manifest.0["spec"].clone();
    drop_nulls(&mut written);
    setting::check_floor(&written)?;
    let spec = serde_path_to_error::deserialize(&written).map_err(|error| error.to_string())?;
    rules::wiring::compile_floor(&spec, &Installation::default()).map_err(|error| error.to_string())?;
    Ok(spec)
}

impl Floors {
    pub(super) fn of(fleet: &Fleet) -> Result<Self> {
        let (Some(path), mut floors) = (&fleet.floors, BTreeMap::new()) else { return Ok(Self::default()) };
        for manifest in manifest::read(path, false)? {
            let fault = |cause: String| Error::Input(format!("{}: {}: {cause}", path.display(), manifest.label()));
            let name = rules::text::object_name(manifest.name().unwrap_or_default()).map_err(fault)?;
            if floors.insert(name, spec(&manifest).map_err(fault)?).is_some() {
                return Err(fault("it is there twice".into()));
            }
        }
        Ok(Self(floors))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) async fn stored(cluster: &Cluster) -> Result<Vec<Floor>> {
        match cluster.list::<Floor, Floor>(ListParams::default()).await {
            Err(Error::NotInstalled) => Ok(Vec::new()),
            stored => stored,
        }
    }

    pub(super) fn drift(&self, stored: &[Floor]) -> Vec<Drift> {
        let compare = |(name, spec): (&String, &FloorSpec)| {
            let stored = stored.iter().find(|floor| floor.name_any() == *name).cloned();
            let wanted = stored.as_ref().map_or_else(|| spec.clone(), |stored| keeping_local(spec, &stored.spec));
            stored.as_ref().is_none_or(|stored| stored.spec != wanted).then(|| Drift {
                name: name.clone(),
                stored,
                wanted,
            })
        };
        self.0.iter().filter_map(compare).collect()
    }

    /// What the cluster has besides, which no command of the fleet takes away.
    pub(super) fn local(&self, stored: &[Floor]) -> Vec<String> {
        let mut found = Vec::new();
        for floor in stored {
            let (name, FloorSpec { museum, exceptions, .. }) = (floor.name_any(), &floor.spec);
            let Some(ours) = self.0.get(&name) else {
                found.push(format!("the floor {name}"));
                continue;
            };
            found.extend((museum.enabled && !ours.museum.enabled).then(|| format!("a freeze of {name}")));
            let windows =
                museum.windows.iter().filter(|its| ours.museum.windows.iter().all(|our| our.name != its.name));
            found.extend(windows.map(|window| format!("the window {} of {name}", window.name)));
            let exceptions = exceptions.iter().filter(|its| !ours.exceptions.contains(its));
            found.extend(exceptions.map(|exception| format!("an exception from {name} for {}", exception.namespace)));
        }
        found
    }
}

/// Freezes and exceptions are made in one cluster for its own reasons, so an upgrade must not end them.
fn keeping_local(ours: &FloorSpec, theirs: &FloorSpec) -> FloorSpec {
    let mut spec = ours.clone();
    spec.museum.enabled |= theirs.museum.enabled;
    spec.museum.windows = theirs.museum.windows.clone();
    for window in &ours.museum.windows {
        match spec.museum.windows.iter_mut().find(|its| its.name == window.name) {
            Some(its) => *its = window.clone(),
            None => spec.museum.windows.push(window.clone()),
        }
    }
    spec.exceptions = theirs.exceptions.clone();
    spec.exceptions.extend(ours.exceptions.iter().filter(|our| !theirs.exceptions.contains(our)).cloned());
    spec
}

fn fields(patch: &Value, path: &str) -> Vec<String> {
    let Some(map) = patch.as_object() else { return vec![path.trim_start_matches('.').into()] };
    map.iter().flat_map(|(key, value)| fields(value, &format!("{path}.{key}"))).collect()
}

impl Drift {
    pub(super) fn describe(&self) -> String {
        let Some(stored) = &self.stored else { return format!("{} is missing", self.name) };
        let fields = fields(&difference(&json!(stored.spec), &json!(self.wanted)), "");
        format!("{} differs in {}", self.name, rules::text::some_of(fields))
    }

    /// Fails if the floor would keep a workload from replacing its pods, or take a pipeline's ticket away.
    pub(super) async fn look_ahead(&self, cluster: &Cluster) -> Result<()> {
        let outlook = enable::foresee_floor(cluster, &self.name, &self.wanted).await?;
        let refusal =
            || format!("the floor {} would do harm. Fix that, or pass --force.\n{}", self.name, outlook.text());
        if outlook.stopped { Err(Error::Input(refusal())) } else { Ok(()) }
    }

    /// Returns once it is in force.
    pub(super) async fn mend(&self, cluster: &Cluster) -> Result<()> {
        let api = enable::floors(cluster);
        let written = match &self.stored {
            Some(stored) => {
                let spec = difference(&json!(stored.spec), &json!(self.wanted));
                let patch = json!({"metadata": {"resourceVersion": stored.resource_version()}, "spec": spec});
                api.patch(&self.name, &patch_as_ya(false), &Patch::Merge(patch)).await?
            }
            None => {
                let floor = json!({"metadata": {"name": self.name}, "spec": self.wanted});
                serde_json::from_value(cluster.create::<Floor>(floor).await?).map_err(Error::input)?
            }
        };
        wait::in_force(cluster, &api, &written).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floor(more: Value) -> FloorSpec {
        let mut spec = json!({"namespaceSelector": {}, "tracker": {"enabled": true}});
        json_patch::merge(&mut spec, &more);
        serde_json::from_value(spec).unwrap()
    }

    #[test]
    fn a_weaker_floor_is_drift_and_a_clusters_own_freezes_outlast_its_mending() {
        let window = |name, from| json!({"name": name, "from": from, "until": "06:00", "timeZone": "UTC"});
        let ours = Floors([("prod".into(), floor(json!({"museum": {"windows": [window("night", "22:00")]}})))].into());
        let exception = json!({"namespace": "shop", "reason": "a fix", "expiresAt": "2027-01-01T00:00:00Z"});
        let local = |night| {
            let museum = json!({"enabled": true, "windows": [window("sale", "01:00"), window("night", night)]});
            floor(json!({"museum": museum, "exceptions": [exception]}))
        };
        let stored = [Floor::new("prod", local("22:00")), Floor::new("other", floor(json!({})))];
        assert!(ours.drift(&stored).is_empty());
        assert_eq!(
            ours.local(&stored),
            ["a freeze of prod", "the window sale of prod", "an exception from prod for shop", "the floor other"]
        );

        let mut weaker = local("23:00");
        weaker.tracker.enabled = false;
        let drift = ours.drift(&[Floor::new("prod", weaker)]).remove(0);
        assert_eq!(drift.describe(), "prod differs in museum.windows, tracker.enabled");
        assert_eq!(drift.wanted, local("22:00"));
        assert_eq!(ours.drift(&[])[0].describe(), "prod is missing");
    }
}
