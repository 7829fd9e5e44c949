use std::collections::HashSet;
use std::sync::Arc;

use kube::api::ApiResource;
use rules::pod::Pod;
use rules::services::hiring::{Candidate, Employee};
use rules::services::lavka::Parcel;
use rules::services::search::Listing;
use rules::services::taxi::Rider;

use super::namespaced_keys;
use crate::state::{Namespace, Occupant, State, StoredParcel, StoredPod};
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
        let pod = pod.as_ref();
        let new = pod.and_then(|pod| {
            let candidate = Candidate::of(pod).map(Arc::new);
            Some(StoredPod {
                rider: Rider::of(pod)?,
                candidate,
                employee: None,
                unseen_since: rules::services::hiring::unseen_since(pod),
            })
        });
        let summary = |pod: Option<&StoredPod>| {
            let held = pod.and_then(|pod| pod.candidate.as_ref()).is_some_and(|candidate| candidate.is_held());
            (pod.map(|pod| pod.rider), usize::from(held))
        };
        let (joins, held) = summary(new.as_ref());

        let listing = pod.map(Listing::of).map(Arc::new);
        let has_policies = index.is_fresh();
        let mut state = index.state.write();
        super::neighbours::store_pod(&mut state, name, pod_name, pod, has_policies);
        if pod.is_some_and(super::neighbours::is_short_of_memory) {
            index.announce(|| Change::Sizes(name.clone()));
        }
        store_listing(index, (name, pod_name), &mut state, listing);
        let leaves = state.edit(name, |namespace| {
            store_earner(index, (name, pod_name), namespace, pod);
            store_parcel(index, (name, pod_name), namespace, pod);
            let mut old = namespace.pods.remove(pod_name);
            let earlier = old.as_mut().and_then(|old| old.employee.take());
            let employee = pod.and_then(|pod| Employee::of(pod, earlier.as_deref())).map(Box::new);
            if earlier != employee && !namespace.careers.is_empty() {
                let career = employee.as_ref().or(earlier.as_ref()).map(|one| one.post.career());
                let open = career.filter(|career| namespace.careers.contains(career));
                open.into_iter().for_each(|career| index.announce(|| Change::Career(name.clone(), career)));
            }
            let (leaves, was_held) = summary(old.as_ref());
            leaves.into_iter().for_each(|rider| namespace.queue.remove(rider));
            joins.into_iter().for_each(|rider| namespace.queue.add(rider));
            namespace.held = namespace.held + held - was_held;
            if (leaves, was_held) != (joins, held) {
                index.announce_namespace(name, namespace);
            }
            if old != new
                && new.as_ref().is_some_and(|pod| pod.candidate.is_some() || namespace.has_skipped_interview(pod))
            {
                index.announce(|| Change::Candidate(name.clone(), pod_name.clone()));
            }
            namespace.pods.extend(new.map(|pod| (pod_name.clone(), StoredPod { employee, ..pod })));
            leaves
        });
        if leaves != joins {
            leaves.into_iter().for_each(|rider| state.cluster_queue.remove(rider));
            joins.into_iter().for_each(|rider| state.cluster_queue.add(rider));
            state.demand_changes += 1;
        }
    }

    fn keys(state: &State) -> HashSet<Key> {
        namespaced_keys(state, |namespace| namespace.listings.keys().map(ToString::to_string))
    }
}

fn store_earner(index: &Index, (name, pod_name): (&String, &String), namespace: &mut Namespace, pod: Option<&Pod>) {
    let Some(since) = pod.and_then(rules::services::plus::ready_since) else {
        namespace.earners.remove(pod_name);
        return;
    };
    if namespace.earners.insert(pod_name.clone(), since) != Some(since) && namespace.record_in_reach().is_some() {
        index.announce(|| Change::Ledger(name.clone()));
    }
}

fn store_parcel(index: &Index, (name, pod_name): (&String, &String), namespace: &mut Namespace, pod: Option<&Pod>) {
    let new = pod.and_then(|pod| {
        Some(StoredParcel { parcel: Parcel::of(pod)?, resource_version: pod.metadata.resource_version.parse().ok()? })
    });
    // A parcel that has gone is announced too, which drops its timer.
    if namespace.parcels.remove(pod_name).map(|old| old.parcel).as_ref() != new.as_ref().map(|new| &new.parcel) {
        index.announce(|| Change::Parcel(name.clone(), pod_name.clone()));
    }
    namespace.parcels.extend(new.map(|parcel| (pod_name.clone(), parcel)));
}

fn store_listing(index: &Index, (name, pod_name): (&String, &String), state: &mut State, new: Option<Arc<Listing>>) {
    let old = state.edit(name, |namespace| match &new {
        Some(new) => namespace.listings.insert(pod_name.as_str().into(), new.clone()),
        None => namespace.listings.remove(pod_name.as_str()),
    });
    store_address(
        name == "kube-system" && pod_name.starts_with("konnectivity-agent"),
        state,
        old.as_deref(),
        new.as_ref(),
    );
    let (old, new) = (old.as_deref(), new.as_deref());
    let burden = |listing: Option<&Listing>| listing.and_then(|listing| Some((listing.node.clone(), listing.load?)));
    if burden(old) != burden(new) {
        burden(old).into_iter().for_each(|(node, load)| state.edit_node(&node, |node| node.load = node.load - load));
        burden(new).into_iter().for_each(|(node, load)| state.edit_node(&node, |node| node.load = node.load + load));
    }
    if old.zip(new).is_some_and(|(old, new)| new.is_ranked_by_scheduler && old.node.is_empty() && !new.node.is_empty())
    {
        index.announce(|| Change::Placed(name.clone(), pod_name.clone()));
    }
    if *name == index.installation.namespace {
        new.or(old).into_iter().for_each(|listing| index.announce_probe(pod_name, listing));
    }
}

fn store_address(is_tunnel: bool, state: &mut State, old: Option<&Listing>, new: Option<&Arc<Listing>>) {
    let tenancy = |listing: &Listing| Some((listing.address?, listing.uid.clone()));
    if old.and_then(tenancy) == new.and_then(|new| tenancy(new)) {
        return;
    }
    // Another pod may have taken the address before we heard that this one had gone.
    if let Some((address, uid)) = old.and_then(tenancy)
        && state.addresses.get(&address).is_some_and(|occupant| occupant.listing.uid == uid)
    {
        state.addresses.remove(&address);
    }
    let occupant = |listing: &Arc<Listing>| Occupant { listing: listing.clone(), is_tunnel };
    state.addresses.extend(new.and_then(|listing| Some((listing.address?, occupant(listing)))));
}
