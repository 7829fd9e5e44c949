//! Plans a change of policy, looks ahead, writes it, and waits until it is in force.

use std::collections::BTreeSet;

use crds::names::{POLICY, label};
use crds::policy::{Mode, Service};
use crds::{NamespacePolicy, NamespacePolicySpec};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch};
use kube::{Api, ResourceExt};
use rules::quantity::Millicores;
use serde_json::{Value, json};

use super::PolicyChange;
use crate::cluster::{Cluster, create_as_ya, patch_as_ya};
use crate::lookahead::{Outlook, Prospect};
use crate::setting::Setting;
use crate::{Error, Result, policy, wait};

#[derive(Default)]
pub(super) struct Change {
    pub(super) on: Vec<Service>,
    pub(super) off: Vec<Service>,
    pub(super) mode: Option<Mode>,
    pub(super) cpu: Option<Millicores>,
    pub(super) settings: Vec<Setting>,
    pub(super) restock: Option<Restock>,
    pub(super) removal: Removal,
    pub(super) force: bool,
    pub(super) dry_run: bool,
}

/// A change of Lavka's lists.
#[derive(Clone, Default)]
pub(crate) struct Restock {
    pub(crate) add: Vec<String>,
    pub(crate) remove: Vec<String>,
    pub(crate) pull_secrets: Vec<String>,
}

/// When the policy itself goes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Removal {
    #[default]
    Never,
    /// If no service is on and it holds no setting of the owner's.
    IfBlank,
    /// If no service is on.
    IfIdle,
}

/// Combines two merge patches, keeping the nulls that reset fields.
fn overlay(patch: &mut Value, more: &Value) {
    match (patch.as_object_mut(), more.as_object()) {
        (Some(fields), Some(more)) => {
            more.iter().for_each(|(key, value)| overlay(fields.entry(key).or_insert(Value::Null), value))
        }
        _ => *patch = more.clone(),
    }
}

fn patched(spec: &Value, patch: &Value) -> Result<NamespacePolicySpec> {
    let mut spec = spec.clone();
    json_patch::merge(&mut spec, patch);
    policy::decode(&spec)
}

impl Change {
    pub(super) async fn make(self, cluster: &Cluster) -> Result<PolicyChange> {
        let stored: Option<Value> = cluster.get::<NamespacePolicy, _>(POLICY).await?;
        let stored_spec = stored.as_ref().map_or_else(|| json!({}), |policy| policy["spec"].clone());
        let old = policy::decode(&stored_spec)?;
        let only_relaxes = !self.off.is_empty();
        if stored.is_none() && only_relaxes {
            cluster.require_namespace().await?;
            return Ok(PolicyChange { removed: true, ..PolicyChange::new(cluster, &old, &old, self.dry_run) });
        }

        let prospect =
            if only_relaxes || self.restock.is_some() { None } else { Some(Prospect::survey(cluster).await?) };
        let patch = self.patch(&stored_spec, &old, |default| {
            prospect.as_ref().map(|prospect| prospect.requested(default)).unwrap_or_default()
        })?;
        let new = patched(&stored_spec, &patch)?;
        let mut report = PolicyChange::new(cluster, &old, &new, self.dry_run);
        let outlook = match prospect {
            Some(prospect) => look_ahead(cluster, prospect, &old, &new).await?,
            None => Outlook::default(),
        };
        report.stopped = !outlook.problems.is_empty() && new.mode == Mode::Enforce && !self.force;
        (report.problems, report.doubts) = (outlook.problems, outlook.doubts);
        report.removed = match self.removal {
            Removal::Never => false,
            Removal::IfBlank => new == NamespacePolicySpec::default(),
            Removal::IfIdle => new.services().is_empty(),
        };

        // Even a change that is stopped is tried, so that a lack of rights is the first thing that its author hears.
        let dry_run = self.dry_run || report.stopped;
        let api = cluster.api::<NamespacePolicy>();
        let written = match stored {
            Some(stored) => {
                let mut patch = json!({"spec": patch});
                // A list is written whole, so it must not replace one that we have not read.
                if self.restock.is_some() {
                    patch["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
                }
                api.patch(POLICY, &patch_as_ya(dry_run), &Patch::Merge(patch)).await?
            }
            None => {
                let object = DynamicObject::new(POLICY, &ApiResource::erase::<NamespacePolicy>(&()))
                    .data(json!({"spec": patch}));
                api.create(&create_as_ya(dry_run), &object).await?
            }
        };
        // A namespace that is no longer eligible has nothing in force to wait for.
        let ineligible = report.removed && written.data["status"]["conditions"][0]["reason"] == "Ineligible";
        if !dry_run && !ineligible {
            // A deleted policy can report nothing, so it is first emptied and only then deleted.
            wait::in_force(cluster, &api, &written).await?;
        }
        if !dry_run && report.removed {
            remove(cluster, &api).await?;
        }
        Ok(report)
    }

    /// The change as a merge patch of the spec, so that fields which this build does not know stay as they are.
    fn patch(
        &self,
        stored: &Value,
        old: &NamespacePolicySpec,
        requested: impl Fn(Millicores) -> Millicores,
    ) -> Result<Value> {
        let mut patch = json!({});
        for (services, enabled) in [(&self.on, true), (&self.off, false)] {
            services.iter().for_each(|service| patch[service.key()]["enabled"] = enabled.into());
        }
        self.mode.into_iter().for_each(|mode| patch["mode"] = json!(mode));
        self.cpu.into_iter().for_each(|cpu| patch["taxi"]["base"] = cpu.to_string().into());
        self.settings.iter().for_each(|setting| overlay(&mut patch, &setting.0));
        if let Some(Restock { add, remove, pull_secrets }) = &self.restock {
            let images: BTreeSet<_> =
                old.lavka.images.iter().chain(add).filter(|image| !remove.contains(image)).collect();
            patch["lavka"]["images"] = json!(images);
            patch["lavka"]["pullSecrets"] =
                json!(old.lavka.pull_secrets.iter().chain(pull_secrets).collect::<BTreeSet<_>>());
        }

        let new = patched(stored, &patch)?;
        let cpu = |quantity: &Value| quantity.as_str()?.parse::<Millicores>().ok();
        let (given_base, given_floor) = (cpu(&patch["taxi"]["base"]), cpu(&patch["taxi"]["floor"]));
        let stored_floor: Millicores = old.taxi.floor.0.parse().unwrap_or_default();
        let starts = new.taxi.enabled && (!old.taxi.enabled || (old.mode, new.mode) == (Mode::Audit, Mode::Enforce));
        if starts {
            let chosen =
                old.taxi.base.0.parse().ok().filter(|_| old.taxi.base != NamespacePolicySpec::default().taxi.base);
            let requested = requested(new.taxi.default_request.0.parse().unwrap_or_default());
            let terms = rules::taxi::starting_terms(requested, given_floor, given_base.or(chosen));
            let floor = terms.1.max(if old.taxi.enabled { stored_floor.min(terms.0) } else { Millicores(0) });
            let mut proposal = json!({"taxi": {"base": terms.0.to_string(), "floor": floor.to_string()}});
            overlay(&mut proposal, &patch);
            patch = proposal;
        } else if let Some(base) = given_base.filter(|base| given_floor.is_none() && *base < stored_floor) {
            patch["taxi"]["floor"] = base.to_string().into();
        }
        Ok(patch)
    }
}

async fn look_ahead(
    cluster: &Cluster,
    mut prospect: Prospect,
    old: &NamespacePolicySpec,
    new: &NamespacePolicySpec,
) -> Result<Outlook> {
    let tightens =
        (old.mode, new.mode) == (Mode::Audit, Mode::Enforce) || new.services().iter().any(|s| !old.is_on(*s));
    if tightens && new.is_on(Service::Hiring) {
        prospect.rehearse(cluster).await?;
    }
    let mut outlook = prospect.under(policy::compile(new)?)?;
    // A mere change of settings answers only for the problems that it brings.
    if let (false, Ok(old)) = (tightens, policy::compile(old)) {
        let known = prospect.under(old)?;
        outlook.problems.retain(|problem| !known.problems.contains(problem));
        outlook.doubts.retain(|doubt| !known.doubts.contains(doubt));
    }
    Ok(outlook)
}

async fn remove(cluster: &Cluster, policies: &Api<DynamicObject>) -> Result<()> {
    policies.delete(POLICY, &DeleteParams::default()).await?;
    let namespaces = Api::<Namespace>::all(cluster.client.clone());
    let unlabelled = wait::until(cluster.timeout, async || {
        let labelled = namespaces.get_metadata(&cluster.namespace).await?.labels().contains_key(label::ENABLED);
        Ok(if labelled { Err("The namespace still has our labels.".into()) } else { Ok(()) })
    });
    unlabelled.await?.map_err(|reason| Error::NotInForce("the policy's removal".into(), reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taxi(change: Change, stored: Value, requested: u64) -> Value {
        change.patch(&stored, &policy::decode(&stored).unwrap(), |_| Millicores(requested)).unwrap()["taxi"].take()
    }

    #[test]
    fn taxi_starts_with_room_for_what_runs() {
        let on = || Change { on: vec![Service::Taxi], ..Change::default() };
        let terms = |base: &str, floor: &str| json!({"enabled": true, "base": base, "floor": floor});
        assert_eq!(taxi(on(), json!({}), 0), terms("4", "0"));
        assert_eq!(taxi(on(), json!({}), 4000), terms("10", "5"));
        assert_eq!(taxi(Change { cpu: Some(Millicores(4500)), ..on() }, json!({}), 4000), terms("4500m", "4500m"));
        assert_eq!(
            taxi(Change { settings: vec!["taxi.floor=6".parse().unwrap()], ..on() }, json!({}), 0),
            terms("12", "6")
        );

        let running = json!({"taxi": terms("10", "5")});
        assert_eq!(taxi(on(), running.clone(), 9000), json!({"enabled": true}));
        assert_eq!(taxi(Change { cpu: Some(Millicores(2000)), ..on() }, running, 0), terms("2", "2"));
    }
}
