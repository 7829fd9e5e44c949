//! The same change, made to a floor: previews it in each namespace, writes it, and waits until it is in force in all.

use std::collections::BTreeMap;

use crds::{Floor, FloorSpec};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch};
use kube::{Api, ResourceExt};
use rules::floor::Terms;
use rules::installation::Installation;
use rules::merge_patch::difference;
use serde_json::{Value, json};

use super::change::{Change, Removal};
use super::preview::preview;
use crate::cluster::{Cluster, create_as_ya, patch_as_ya};
use crate::switch::{PolicyChange, Reach};
use crate::{Error, Result, policy, setting, superapp, wait};

pub(in crate::wiring) fn floors(cluster: &Cluster) -> Api<DynamicObject> {
    Api::all_with(cluster.client.clone(), &ApiResource::erase::<Floor>(&()))
}

/// What the floor would do to the namespaces that it selects.
pub(in crate::wiring) async fn foresee_floor(cluster: &Cluster, name: &str, spec: &FloorSpec) -> Result<PolicyChange> {
    let mut report = PolicyChange::new("", &Terms::default(), &Terms::default(), true);
    report.namespaces = Some(selected(cluster, spec).await?);
    preview(cluster, name, spec, &mut report).await.map(|()| report)
}

impl Change<'_> {
    pub(super) async fn attempt_on_floor(&self, cluster: &Cluster, reach: &Reach) -> Result<PolicyChange> {
        let name = reach.floor_name()?;
        let stored: Option<Value> = cluster.get::<Floor, _>(&name).await?;
        let old = stored.as_ref().map_or_else(|| json!({}), |floor| floor["spec"].clone());
        let mut patch = self.plain_patch(&policy::decode(&old)?);
        // A service that no floor can have is off already.
        let is_moot = |key: &str| {
            self.off.iter().any(|service| service.key() == key) && setting::check_floor(&json!({key: {}})).is_err()
        };
        patch.as_object_mut().into_iter().for_each(|services| services.retain(|key, _| !is_moot(key)));
        setting::check_floor(&patch).map_err(|cause| Error::Input(format!("a floor's {cause}")))?;
        let mut new = old.clone();
        json_patch::merge(&mut new, &patch);
        match (&reach.selector, &stored) {
            (Some(labels), None) if !self.is_harmless => new["namespaceSelector"] = json!({"matchLabels": labels}),
            (_, None) => {
                return Err(Error::Input(format!("there is no floor {name}. `kubectl get floors` lists them.")));
            }
            // To take the new one would lift the floor wherever only the old one held, and a typo would be enough.
            (Some(labels), _) if !selects_just(&old, labels) => {
                return Err(Error::Input(format!(
                    "the floor {name} has another selector. Pass --floor {name} alone to change that floor, \
                     or give a new one another name."
                )));
            }
            _ => {}
        }
        let spec: FloorSpec = serde_path_to_error::deserialize(&new).map_err(Error::input)?;
        if stored.is_none() && spec.services().is_empty() {
            return Err(Error::input("name the services that the new floor is to switch on"));
        }

        let [before, after] = [policy::decode(&old)?, policy::decode(&new)?].map(|spec| Terms::of(&spec, &[]));
        let mut report = PolicyChange::new("NAMESPACE", &before, &after, self.dry_run);
        report.namespace.clear();
        let mut blank = FloorSpec::default();
        blank.namespace_selector = spec.namespace_selector.clone();
        report.removed = match self.removal {
            Removal::Never => false,
            Removal::IfBlank => spec == blank,
            Removal::IfIdle => spec.services().is_empty(),
        };
        let write = async |dry_run| match &stored {
            Some(stored) => {
                let as_read = json!({"resourceVersion": stored["metadata"]["resourceVersion"]});
                let patch = Patch::Merge(json!({"metadata": as_read, "spec": difference(&old, &new)}));
                floors(cluster).patch(&name, &patch_as_ya(dry_run), &patch).await
            }
            None => {
                let floor = DynamicObject::new(&name, &ApiResource::erase::<Floor>(&())).data(json!({"spec": new}));
                floors(cluster).create(&create_as_ya(dry_run), &floor).await
            }
        };
        // A lack of rights, or a bad field, is the first thing that its author should hear.
        write(true).await?;
        report.namespaces = Some(selected(cluster, &spec).await?);
        if !self.is_harmless {
            preview(cluster, &name, &spec, &mut report).await?;
            report.stopped &= !self.force;
        }
        if !self.dry_run && !report.stopped {
            let latest = wait::in_force(cluster, &floors(cluster), &write(false).await?).await?;
            if report.removed {
                let as_read = kube::api::Preconditions { uid: latest.uid(), resource_version: None };
                floors(cluster).delete(&name, &DeleteParams::default().preconditions(as_read)).await?;
            }
        }
        report.floor = Some(name);
        Ok(report)
    }
}

fn selects_just(spec: &Value, labels: &BTreeMap<String, String>) -> bool {
    let selector = &spec["namespaceSelector"];
    selector["matchExpressions"].as_array().is_none_or(Vec::is_empty)
        && selector.get("matchLabels").unwrap_or(&json!({})) == &json!(labels)
}

/// Which namespaces the chart lets be enabled. To a user who may not read the operator's Deployment, all seem to be.
async fn installation(cluster: &Cluster) -> Result<Installation> {
    let namespace = superapp::home(cluster).await?;
    let operator = superapp::deployment(cluster, &namespace).await?.unwrap_or_default();
    let mut installation = Installation { namespace, ..Installation::default() };
    if !operator.is_null() {
        let all = |flag| superapp::told(&operator, flag).map(String::from).collect();
        installation.eligible_namespaces = all("--eligible-namespace");
        installation.reserved_namespaces = all("--reserved-namespace");
    }
    Ok(installation)
}

async fn selected(cluster: &Cluster, floor: &FloorSpec) -> Result<Vec<String>> {
    let installation = installation(cluster).await?;
    let selector = rules::wiring::compile_floor(floor, &installation).map_err(Error::input)?;
    let mut all = cluster.list::<Namespace, Namespace>(ListParams::default()).await?;
    all.retain(|one| one.metadata.deletion_timestamp.is_none() && selector.selects(one.labels()));
    Ok(all.iter().map(ResourceExt::name_any).filter(|name| installation.is_eligible(name)).collect())
}
