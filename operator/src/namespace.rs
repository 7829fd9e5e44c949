//! Brings a namespace into line with its policy, or with having none, and says when the policy is in force.
//!
//! There is no finalizer, since one would hold up a namespace's deletion while we are down. The labels do that job:
//! a namespace that has them and no policy is yet to be cleaned up.

use std::collections::BTreeMap;

use crds::NamespacePolicy;
use crds::names::{API_VERSION, GLASS_BROKEN, POLICY, label};
use crds::policy::{Service, TaxiStatus};
use index::{Kind, Snapshot, StoredPolicy, Version};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rules::duration::whole_seconds;
use rules::policy::Policy;
use serde_json::{Value, json};

use crate::controllers::{Context, Reconciled, until};
use crate::in_force::{self, Obstacle};
use crate::{cluster, lavka, probe, taxi};

/// What a policy's status says besides its condition.
#[derive(Default)]
struct Progress {
    figures: Option<TaxiStatus>,
    hiring_since: Option<Time>,
}

impl Progress {
    fn of(stored: &StoredPolicy) -> Self {
        Self { figures: stored.status.taxi.clone(), hiring_since: stored.status.hiring_since.clone() }
    }
}

pub(crate) async fn reconcile(context: &Context, name: &str) -> Reconciled {
    let Some(namespace) = context.index.snapshot(name) else { return Ok(None) };
    let Some(stored) = namespace.policy.as_deref() else { return disable(context, name, &namespace).await };
    if namespace.object.terminating {
        return Ok(None);
    }
    let policy = match &*stored.policy {
        Ok(policy) if stored.eligible => policy,
        // Whatever was being enforced goes on being enforced.
        Err(invalid) if stored.eligible => {
            return report(
                context,
                name,
                stored,
                Progress { figures: None, ..Progress::of(stored) },
                Err(Obstacle::lasting("Invalid", invalid.to_string())),
            )
            .await;
        }
        _ => {
            disable(context, name, &namespace).await?;
            let message = "The chart's eligibleNamespaces does not include this namespace.";
            return report(context, name, stored, Progress::default(), Err(Obstacle::lasting("Ineligible", message)))
                .await;
        }
    };

    match follow(context, name, &namespace, stored, policy).await {
        // The API server's own caches are yet to have the policy, its kind, or the labels.
        Err(error)
            if ["yanetes-enabling", "yanetes-reach"].iter().any(|own| cluster::describe(&error).contains(own)) =>
        {
            let obstacle = Obstacle::passing("WaitingForApiServer", "The API server has not taken it up yet.");
            report(context, name, stored, Progress::of(stored), Err(obstacle)).await
        }
        // Another party's admission rule can refuse our writes, and the owner should hear of it.
        Err(error) if matches!(cluster::code(&error), Some(400 | 403 | 422)) => {
            let obstacle = Obstacle::lasting("WriteRefused", rules::text::line(&cluster::describe(&error), 1000));
            report(context, name, stored, Progress::of(stored), Err(obstacle)).await?;
            Err(error)
        }
        result => result,
    }
}

async fn follow(
    context: &Context,
    name: &str,
    namespace: &Snapshot,
    stored: &StoredPolicy,
    policy: &Policy,
) -> Reconciled {
    let demand =
        policy.taxi.as_ref().map(|settings| (settings, context.index.demand(name, settings, Timestamp::now())));
    let bonus = policy.bonus(namespace.bought);
    let enforced = demand.filter(|_| !policy.audit && !namespace.object.lifted);
    let quota = enforced.map(|(settings, (demand, _))| settings.quota(bonus, demand));
    if quota.is_none() {
        taxi::remove_quota(context, name, namespace).await?;
    }
    set_labels(context, name, namespace, &policy.namespace_labels()).await?;

    let settled = in_force::is_true(&stored.status.conditions, &stored.version);
    // The quota is created only where the rest is enforced too.
    let check = !settled || (quota.is_some() && namespace.quota.is_none());
    let mut state = match check {
        _ if namespace.object.lifted => {
            let message = format!("Its glass is broken. The platform team runs `ya -n {name} break-glass --undo`.");
            Err(Obstacle::lasting(GLASS_BROKEN, message))
        }
        true => admission_follows(context, name, stored, policy).await,
        false => Ok(()),
    };
    let gates_pods = state.is_ok().then(|| Time(whole_seconds(Timestamp::now())));
    let hiring_since = stored.status.hiring_since.clone().or(gates_pods).filter(|_| policy.hiring.is_some());
    let kept = quota.zip(enforced).filter(|_| state.is_ok() || namespace.quota.is_some());
    let request = kept.map(|(_, (settings, _))| settings.default_request);
    taxi::set_defaults(context, name, (policy, &stored.version), request).await?;
    if let Some((quota, _)) = kept {
        taxi::set_quota(context, name, namespace, &stored.version, quota).await?;
    }
    let shelf = policy.lavka.as_ref().and_then(|settings| settings.shelf.as_ref());
    let stocked = lavka::set_shelf(context, name, namespace, shelf.map(|shelf| (shelf, &stored.version))).await?;
    state = state.and(stocked);
    if !settled {
        state = state.and_then(|()| effects_follow(namespace, policy, quota));
    }

    let figures = demand.map(|(settings, (demand, _))| settings.status(bonus, demand));
    let again = report(context, name, stored, Progress { figures, hiring_since }, state).await?;
    Ok(again.into_iter().chain(demand.and_then(|(_, (_, changes))| changes).map(until)).min())
}

async fn disable(context: &Context, name: &str, namespace: &Snapshot) -> Reconciled {
    taxi::remove_quota(context, name, namespace).await?;
    if !namespace.object.labels.is_empty() {
        taxi::remove_defaults(context, name).await?;
    }
    lavka::remove_shelf(context, name, namespace).await?;
    set_labels(context, name, namespace, &BTreeMap::new()).await?;
    Ok(None)
}

/// The owner references by which an object goes with the policy, even while we are down.
pub(crate) fn owned_by(policy: &Version) -> Value {
    json!([{"apiVersion": API_VERSION, "kind": "NamespacePolicy", "name": POLICY, "uid": policy.uid}])
}

async fn set_labels(
    context: &Context,
    name: &str,
    namespace: &Snapshot,
    wanted: &BTreeMap<&str, &str>,
) -> kube::Result<()> {
    let stored = &namespace.object.labels;
    if label::OF_NAMESPACES.iter().all(|key| stored.get(key).map(String::as_str) == wanted.get(key).copied()) {
        return Ok(());
    }
    let mut labels = BTreeMap::from(label::OF_NAMESPACES.map(|key| (key, wanted.get(key).copied())));
    // The write brings us back here, to take this one off again.
    if !stored.contains_key(label::ENABLED) && !wanted.is_empty() {
        labels.insert(label::ENABLING, Some("true"));
    }
    // With the version, the late write of a leader that was paused cannot switch enforcement off.
    let patch = json!({"metadata": {"labels": labels, "resourceVersion": namespace.object.resource_version}});
    let version = cluster::merge(&cluster::untyped::<Namespace>(&context.client, None), name, patch).await?;
    tracing::info!(labels = ?wanted, "labelled the namespace");
    context.index.catch_up(Kind::Namespaces, &version).await;
    Ok(())
}

/// Whether every replica has the policy, and the API server sends them the namespace's writes.
async fn admission_follows(
    context: &Context,
    name: &str,
    stored: &StoredPolicy,
    policy: &Policy,
) -> Result<(), Obstacle> {
    in_force::acknowledged(context, Kind::Policies, &stored.version)?;
    let labels = policy.namespace_labels();
    for (_, probe) in probe::BY_LABEL.iter().filter(|(label, _)| labels.contains_key(label)) {
        let reached = probe::reach(&context.client, name, probe).await;
        reached.map_err(|cause| Obstacle::passing("WebhooksUnreachable", format!("A dry run failed: {cause}.")))?;
    }
    Ok(())
}

/// Whether the quota is enforced, and the gates that should be open are.
fn effects_follow(
    namespace: &Snapshot,
    policy: &Policy,
    quota: Option<rules::quantity::Millicores>,
) -> Result<(), Obstacle> {
    if namespace.quota.as_ref().map(|stored| stored.enforced_cpu) != quota.map(Some) {
        return Err(Obstacle::passing("WaitingForQuota", "The controller manager has not taken up the quota yet."));
    }
    if namespace.held > 0 && (policy.hiring.is_none() || policy.audit) {
        return Err(Obstacle::passing("OpeningGates", "Some pods' gates are yet to be opened."));
    }
    Ok(())
}

async fn report(
    context: &Context,
    name: &str,
    stored: &StoredPolicy,
    Progress { figures, hiring_since }: Progress,
    state: Result<(), Obstacle>,
) -> Reconciled {
    let is_on = |service: &&Service| stored.valid().is_some_and(|policy| policy.is_on(**service));
    let services: Vec<&str> = Service::ALL.iter().filter(is_on).map(|service| service.key()).collect();
    let mut status = stored.status.clone();
    let again;
    (status.conditions, again) = in_force::report(&stored.status.conditions, &stored.version, state);
    status.services = Some(services.join(","));
    status.operator_namespace = Some(context.index.installation().namespace.clone());
    (status.taxi, status.hiring_since) = (figures, hiring_since);
    let about_to_settle =
        again.is_some() && crds::in_force_condition(&status.conditions, Some(stored.version.generation)).is_none();
    if status == stored.status || about_to_settle {
        return Ok(again);
    }

    let mut patch =
        json!({"metadata": {"resourceVersion": stored.version.resource_version.to_string()}, "status": status});
    // A merge patch removes only what it names.
    patch["status"]["hiringSince"] = json!(status.hiring_since);
    match &status.taxi {
        Some(figures) => {
            patch["status"]["taxi"]["total"] = json!(figures.total);
            patch["status"]["taxi"]["bonus"] = json!(figures.bonus);
        }
        None => patch["status"]["taxi"] = Value::Null,
    }
    let version =
        cluster::merge(&cluster::untyped::<NamespacePolicy>(&context.client, Some(name)), POLICY, patch).await?;
    context.index.catch_up(Kind::Policies, &version).await;
    if status.conditions == stored.status.conditions {
        tokio::time::sleep(taxi::PACE).await;
    }
    Ok(again)
}
