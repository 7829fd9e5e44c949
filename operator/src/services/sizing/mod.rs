//! Resizes a sized namespace's running pods in place, one pod of a workload at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crds::policy::Service;
use jiff::Timestamp;
use k8s_openapi::api::{core, policy};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::Resource;
use kube::api::{ListParams, Patch};
use rules::pod::Pod;
use rules::selector::Selector;
use rules::services::museum;
use rules::services::sizing::{Resize, STEADY, resize};
use rules::workload;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cluster;
use crate::context::{Context, Reconciled};
use crate::events::{Note, reference};

/// Also the time for which a resized pod must stay Ready before its next sibling is resized.
const NEXT_POD: Duration = Duration::from_secs(30);
/// Of one turn. It bounds how long other namespaces wait, and how old the checks of a turn can be.
const MOST_PODS: usize = 5;
/// New figures and a container's kill do not wait for this.
const NEXT_LOOK: Duration = Duration::from_secs(600);
/// For a pod that waits only for a sibling to settle.
const NEXT_TRY: Duration = Duration::from_secs(60);
/// For how many seconds the kubelet is watched for a refusal.
const PATIENCE: usize = 5;

/// Each turn holds a namespace's pods in memory.
static TURNS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(4);

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct DisruptionBudget {
    spec: Selects,
    status: Value,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Selects {
    selector: Option<LabelSelector>,
}

async fn list<K: Resource<DynamicType = ()>, T: serde::de::DeserializeOwned + Clone>(
    context: &Context,
    namespace: &str,
) -> kube::Result<Vec<T>> {
    let collection = kube::core::Request::new(K::url_path(&(), Some(namespace)));
    listing::all(&context.client, collection, ListParams::default()).await
}

fn is_resizing(pod: &Pod) -> bool {
    pod.is("PodResizePending") || pod.is("PodResizeInProgress")
}

/// Whether a disruption budget of the pod's has nothing to spare.
fn is_guarded(pod: &Pod, budgets: &[DisruptionBudget]) -> bool {
    let labels: BTreeMap<_, _> = pod.metadata.labels().map(|(key, value)| (key.into(), value.into())).collect();
    let spent = budgets.iter().filter(|budget| budget.status["disruptionsAllowed"].as_i64() < Some(1));
    spent
        .filter_map(|budget| budget.spec.selector.as_ref())
        .any(|one| Selector::read(one).is_ok_and(|one| one.selects(&labels)))
}

pub(crate) async fn reconcile(context: &Context, namespace: &str) -> Reconciled {
    // For the container whose restart has brought us here. It also paces one that keeps being killed.
    tokio::time::sleep(STEADY).await;
    let turn = TURNS.acquire().await;
    let (index, now) = (&context.index, Timestamp::now());
    let stored = index.policy(namespace);
    let policy = stored.as_ref().and_then(|stored| stored.valid()).filter(|policy| policy.is_on(Service::Sizing));
    let Some(policy) = policy.filter(|policy| !policy.audits(Service::Sizing)) else { return Ok(None) };
    if index.is_lifted(namespace) {
        return Ok(Some(NEXT_LOOK));
    }
    let pods = list::<core::v1::Pod, Pod>(context, namespace).await?;
    let view = index.view(namespace, now);
    let mut plans: Vec<_> = pods.iter().filter_map(|pod| Some((pod, resize(&view, pod, now)?))).collect();
    drop(view);
    let budgets = match plans.is_empty() {
        true => Vec::new(),
        false => list::<policy::v1::PodDisruptionBudget, DisruptionBudget>(context, namespace).await?,
    };
    let unsettled = pods.iter().filter(|pod| pod.is_active() && (!pod.is("Ready") || is_resizing(pod)));
    let mut taken: BTreeSet<&str> = unsettled.map(|pod| workload::name(&pod.metadata)).collect();
    let (is_frozen, mut has_tried) = (museum::is_frozen(policy, now), false);
    plans.sort_by_key(|(_, plan)| !plan.is_relief);
    plans.retain(|(pod, plan)| plan.is_relief || (!is_frozen && !is_guarded(pod, &budgets)));
    let allowed = plans.len();
    plans.retain(|(pod, plan)| plan.is_relief || taken.insert(workload::name(&pod.metadata)));
    let next_look = if plans.is_empty() && allowed > 0 { NEXT_TRY } else { NEXT_LOOK };
    plans.truncate(MOST_PODS);
    for (pod, plan) in plans {
        let result = carry_out(context, namespace, pod, plan).await;
        // The pod has gone, or the cluster is older than 1.33.
        has_tried |= result.as_ref().err().and_then(cluster::code) != Some(404);
        if let Some(error) = result.err().filter(|error| !matches!(cluster::code(error), Some(404 | 409))) {
            tracing::warn!(pod = pod.metadata.name, error = cluster::describe(&error), "cannot resize");
        }
    }
    drop((pods, turn));
    if has_tried {
        tokio::time::sleep(NEXT_POD).await;
    }
    Ok(Some(if has_tried { Duration::ZERO } else { next_look }))
}

async fn carry_out(context: &Context, namespace: &str, pod: &Pod, plan: Resize) -> kube::Result<()> {
    let (pods, name) = (cluster::untyped::<core::v1::Pod>(&context.client, Some(namespace)), &pod.metadata.name);
    let send = async |mut patch: Value, precondition: Value| {
        patch["metadata"] = precondition;
        pods.patch_subresource("resize", name, &cluster::as_operator(), &Patch::Strategic(patch)).await
    };
    let annotate = async |annotations: &Value| {
        cluster::merge(
            &pods,
            name,
            json!({"metadata": {"uid": pod.metadata.uid, "annotations": annotations}, "status": {}}),
        )
        .await
    };
    let refusal = match send(plan.patch, json!({"resourceVersion": pod.metadata.resource_version})).await {
        // A quota, a LimitRange, another party's rule, or a change of the QoS class.
        Err(error) if matches!(cluster::code(&error), Some(400 | 403 | 422)) => Some(cluster::describe(&error)),
        Err(error) => return Err(error),
        Ok(_) => {
            annotate(&plan.annotations).await?;
            let refusal = kubelets_refusal(&pods, name).await?;
            if refusal.is_some() {
                // A quota charges for the greater of the two sizes meanwhile, and the meter might.
                send(plan.undo, json!({"uid": pod.metadata.uid})).await?;
            }
            refusal
        }
    };
    if refusal.is_some() {
        annotate(&plan.attempt).await?;
    }
    let changes = plan.changes.join("; ");
    context.events.publish(Note {
        about: reference("v1", "Pod", namespace, name, &pod.metadata.uid),
        warning: plan.is_relief || refusal.is_some(),
        reason: if refusal.is_some() { "NotResized" } else { "Resized" }.into(),
        message: refusal.map_or_else(
            || format!("Sizing: changed {changes}."),
            |cause| format!("Sizing: cannot change {changes}: {cause}"),
        ),
    });
    Ok(())
}

/// Why the node has no room for the new size, if it says so soon.
async fn kubelets_refusal(pods: &kube::Api<kube::api::DynamicObject>, name: &str) -> kube::Result<Option<String>> {
    for _ in 0..PATIENCE {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let pod = pods.get(name).await?;
        let status = &pod.data["status"];
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        if let Some(pending) = conditions.find(|one| one["type"] == "PodResizePending" && one["status"] == "True") {
            return Ok(Some(pending["message"].as_str().unwrap_or("the node has no room").into()));
        }
        if status["observedGeneration"].as_i64() >= pod.metadata.generation {
            break;
        }
    }
    Ok(None)
}
