//! What sizing shares a namespace's quotas by: the quotas, the workloads, their autoscalers and their pods.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::Arc;

use crds::names::TAXI_QUOTA;
use k8s_openapi::api::{apps, autoscaling, batch, core};
use kube::api::ApiResource;
use kube::runtime::watcher::Config;
use rules::pod::Pod;
use rules::services::sizing::{Controller, Neighbours, Seat};
use serde::Deserialize;

use super::Metadata;
use crate::state::State;
use crate::watch::{Key, Projection};
use crate::{Index, Kind};

#[derive(Default)]
pub(crate) struct StoredNeighbours {
    pub(crate) known: Arc<Neighbours>,
    /// By the pod's name.
    seats: HashMap<Box<str>, Seat>,
}

/// Changes a namespace's entry, which exists only while it holds something.
fn edit(state: &mut State, namespace: &str, edit: impl FnOnce(&mut Neighbours, &mut HashMap<Box<str>, Seat>)) {
    let stored = state.neighbours.entry(namespace.into()).or_default();
    edit(Arc::make_mut(&mut stored.known), &mut stored.seats);
    if stored.known.is_empty() {
        state.neighbours.remove(namespace);
    }
}

fn keys(state: &State, names: impl Fn(&Neighbours) -> Vec<String>) -> HashSet<Key> {
    let all = state.neighbours.iter();
    all.flat_map(|(namespace, stored)| names(&stored.known).into_iter().map(|name| (namespace.clone(), name))).collect()
}

/// Whether a sized pod has a container that runs again after a kill for memory.
pub(super) fn is_short_of_memory(pod: &Pod) -> bool {
    let mut statuses = pod.status.container_statuses.iter().chain(&pod.status.init_container_statuses);
    pod.metadata.annotation(crds::names::annotation::SIZING).is_some()
        && statuses.any(|status| {
            status.running_since().is_some() && status.last_death().is_some_and(|(_, for_memory)| for_memory)
        })
}

pub(super) fn store_pod(state: &mut State, namespace: &str, name: &str, pod: Option<&Pod>, has_policies: bool) {
    let policy = state.namespaces.get(namespace).and_then(|stored| stored.policy_in_effect()?.valid());
    let is_off = has_policies && !policy.is_some_and(|policy| policy.is_on(crds::policy::Service::Sizing));
    edit(state, namespace, |known, seats| {
        known.is_off = is_off;
        // The new seat comes first, so that a workload of one pod is not forgotten in between.
        let old = match pod {
            Some(pod) => seats.insert(name.into(), known.add(pod)),
            None => seats.remove(name),
        };
        old.iter().for_each(|seat| known.remove(seat));
    });
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct OtherQuota {
    metadata: Metadata,
    #[serde(default)]
    spec: rules::services::sizing::Quota,
}

impl Projection for OtherQuota {
    const KIND: Kind = Kind::OtherQuotas;

    fn resource() -> ApiResource {
        ApiResource::erase::<core::v1::ResourceQuota>(&())
    }

    /// Sizing works Taxi's out from the policy.
    fn narrow(config: Config) -> Config {
        config.fields(&format!("metadata.name!={TAXI_QUOTA}"))
    }

    fn identity(&self) -> (&str, &str, &str) {
        self.metadata.identity()
    }

    fn store(index: &Index, (namespace, name): &Key, object: Option<Self>) {
        let (mut state, new) = (index.state.write(), object.map(|object| object.spec));
        // Our LimitRange follows what the quotas count.
        if state.neighbours.get(namespace).and_then(|stored| stored.known.quotas.get(name)) != new.as_ref() {
            state.namespaces.get(namespace).into_iter().for_each(|stored| index.announce_namespace(namespace, stored));
        }
        edit(&mut state, namespace, |known, _| {
            known.quotas.remove(name);
            known.quotas.extend(new.map(|quota| (name.clone(), quota)));
        });
    }

    fn keys(state: &State) -> HashSet<Key> {
        keys(state, |known| known.quotas.keys().cloned().collect())
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Autoscaler {
    metadata: Metadata,
    #[serde(flatten)]
    autoscaler: rules::services::sizing::Autoscaler,
}

impl Projection for Autoscaler {
    const KIND: Kind = Kind::Autoscalers;

    fn resource() -> ApiResource {
        ApiResource::erase::<autoscaling::v2::HorizontalPodAutoscaler>(&())
    }

    fn identity(&self) -> (&str, &str, &str) {
        self.metadata.identity()
    }

    fn store(index: &Index, (namespace, name): &Key, object: Option<Self>) {
        edit(&mut index.state.write(), namespace, |known, _| {
            known.autoscalers.remove(name);
            known.autoscalers.extend(object.map(|object| (name.clone(), object.autoscaler)));
        });
    }

    fn keys(state: &State) -> HashSet<Key> {
        keys(state, |known| known.autoscalers.keys().cloned().collect())
    }
}

/// A kind of workload. ReplicaSets are not watched: a Deployment keeps many, and says all that they do.
pub(crate) trait Watched:
    k8s_openapi::Resource + kube::Resource<DynamicType = ()> + Clone + Debug + Send + 'static
{
    const AS: Kind;
}

impl Watched for apps::v1::Deployment {
    const AS: Kind = Kind::Deployments;
}

impl Watched for apps::v1::StatefulSet {
    const AS: Kind = Kind::StatefulSets;
}

impl Watched for apps::v1::DaemonSet {
    const AS: Kind = Kind::DaemonSets;
}

impl Watched for batch::v1::CronJob {
    const AS: Kind = Kind::CronJobs;
}

impl Watched for batch::v1::Job {
    const AS: Kind = Kind::Jobs;
}

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent, bound = "")]
pub(crate) struct Workload<K>(Controller, #[serde(skip)] PhantomData<K>);

impl<K: Watched> Projection for Workload<K> {
    const KIND: Kind = K::AS;

    fn resource() -> ApiResource {
        ApiResource::erase::<K>(&())
    }

    fn identity(&self) -> (&str, &str, &str) {
        let metadata = &self.0.metadata;
        (&metadata.namespace, &metadata.name, &metadata.resource_version)
    }

    fn store(index: &Index, (namespace, name): &Key, object: Option<Self>) {
        let blueprint = object.and_then(|object| object.0.blueprint(K::KIND));
        edit(&mut index.state.write(), namespace, |known, _| known.plan(K::KIND, name, blueprint));
    }

    fn keys(state: &State) -> HashSet<Key> {
        keys(state, |known| known.planned(K::KIND).map(str::to_owned).collect())
    }
}
