use std::collections::HashSet;
use std::sync::Arc;

use kube::api::ApiResource;
use rules::hiring::Candidate;
use rules::pod::Pod;
use rules::taxi::Rider;

use super::namespaced_keys;
use crate::state::{State, StoredPod};
use crate::watch::{Key, Projection};
use crate::{Change, Index, Kind};

impl Projection for Pod {
    const KIND: Kind = Kind::Pods;

    fn resource() -> ApiResource {
        ApiResource::erase::<k8s_openapi::api::core::v1::Pod>(&())
    }

    fn identity(&self) -> (&str, &str, &str) {
        (&self.metadata.namespace, &self.metadata.name, &self.metadata.resource_version)
    }

    fn store(index: &Index, (name, pod_name): &Key, pod: Option<Self>) {
        let new = pod
            .and_then(|pod| Some(StoredPod { rider: Rider::of(&pod)?, candidate: Candidate::of(&pod).map(Arc::new) }));
        let summary = |pod: Option<&StoredPod>| {
            let held = pod.and_then(|pod| pod.candidate.as_ref()).is_some_and(|candidate| candidate.is_held());
            (pod.map(|pod| pod.rider), usize::from(held))
        };
        let (joins, held) = summary(new.as_ref());

        let mut state = index.state.write();
        let leaves = state.edit(name, |namespace| {
            let old = namespace.pods.remove(pod_name);
            let (leaves, was_held) = summary(old.as_ref());
            leaves.into_iter().for_each(|rider| namespace.queue.remove(rider));
            joins.into_iter().for_each(|rider| namespace.queue.add(rider));
            namespace.held = namespace.held + held - was_held;
            if (leaves, was_held) != (joins, held) {
                index.announce_namespace(name, namespace);
            }
            if old != new && new.as_ref().is_some_and(|pod| pod.candidate.is_some()) {
                index.announce(|| Change::Candidate(name.clone(), pod_name.clone()));
            }
            namespace.pods.extend(new.map(|pod| (pod_name.clone(), pod)));
            leaves
        });
        if leaves != joins {
            leaves.into_iter().for_each(|rider| state.cluster_queue.remove(rider));
            joins.into_iter().for_each(|rider| state.cluster_queue.add(rider));
            state.demand_changes += 1;
        }
    }

    fn keys(state: &State) -> HashSet<Key> {
        namespaced_keys(state, |namespace| namespace.pods.keys().cloned())
    }
}
