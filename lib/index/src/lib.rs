//! What `superapp` knows of the cluster. Internal to the project.
//!
//! Every replica keeps one watch for each `Kind`, and stores slim projections of what it sees. Only the watches write.
//!
//! ```text
//! API server -> watch -> projection -> State -> view (webhooks), snapshots and changes (controllers)
//! ```

mod barrier;
mod freshness;
mod governance;
mod lookups;
mod projections;
mod sources;
mod state;
mod watch;

pub use barrier::{ACKNOWLEDGEMENT, Acknowledgement};
pub use freshness::PATIENCE;
pub use state::{
    Applicant, Occupant, Quota, Shelf, Snapshot, StoredApproval, StoredCaptcha, StoredConnector, StoredFloor,
    StoredNamespace, StoredParcel, StoredPassport, StoredPolicy, Version,
};

use std::sync::Arc;
use std::time::Duration;

use crds::policy::{DemandScope, Service};
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use rules::admission::View;
use rules::installation::Installation;
use rules::services::taxi::Usage;
use rules::services::tracker::Ticket;
use rules::services::{plus, sizing, taxi, tracker};
use tokio::sync::mpsc;

use self::freshness::Freshness;
use self::state::{Namespace, State};

/// The kinds that are watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Namespaces,
    Policies,
    Floors,
    Connectors,
    Budgets,
    Approvals,
    /// Those that are open.
    Careers,
    PriorityClasses,
    Pods,
    /// Taxi's.
    Quotas,
    Ledgers,
    /// Lavka's DaemonSets.
    Shelves,
    /// The Leases that hold captchas.
    Captchas,
    Nodes,
    Passports,
    /// The ConfigMaps that the meter publishes.
    Figures,
    LimitRanges,
    /// All but Taxi's.
    OtherQuotas,
    Autoscalers,
    Deployments,
    StatefulSets,
    DaemonSets,
    CronJobs,
    Jobs,
    /// The replicas' Leases.
    Replicas,
}

/// Something that a controller may have to act on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    Namespace(String),
    Candidate(String, String),
    Career(String, String),
    Approval(String, Ticket),
    Ledger(String),
    /// The sizes of the namespace's running pods.
    Sizes(String),
    Parcel(String, String),
    /// Our scheduler has just given the pod a node.
    Placed(String, String),
    Captcha(String),
    Node(String),
    Passports,
    Floor(String),
    Connector(String),
    /// These two go by the clock, and are announced only to start them.
    Pruning,
    Reports,
}

pub struct Index {
    installation: Arc<Installation>,
    state: RwLock<State>,
    freshness: Freshness,
    subscribers: Mutex<Vec<mpsc::UnboundedSender<Change>>>,
    unacknowledged: tokio::sync::Notify,
}

impl Index {
    /// An empty index. It fills once `run` is polled and `list_again` has been called.
    pub fn new(installation: Installation) -> Arc<Self> {
        Arc::new(Self {
            installation: Arc::new(installation),
            state: RwLock::default(),
            freshness: Freshness::of(sources::all().iter().map(|source| (source.kind, source.role))),
            subscribers: Mutex::default(),
            unacknowledged: tokio::sync::Notify::new(),
        })
    }

    pub fn installation(&self) -> &Installation {
        &self.installation
    }

    /// What admission needs to judge a request in the namespace. It shares the index's data and holds no lock.
    pub fn view(&self, name: &str, now: Timestamp) -> View {
        let state = self.state.read();
        let namespace = state.namespaces.get(name);
        let stored = namespace.and_then(Namespace::policy_in_effect);
        let would_be_quota = || {
            let (policy, namespace) = (stored?.valid().filter(|policy| policy.audits(Service::Taxi))?, namespace?);
            let settings = policy.of::<taxi::Settings>()?;
            let quota =
                settings.quota(plus::bonus(policy, namespace.bought()), state.demand(namespace, settings, now).0);
            Some(Usage { quota, requested: namespace.queue.requested() })
        };
        let sized =
            stored.and_then(StoredPolicy::valid).is_some_and(|policy| policy.is_on(Service::Sizing)).then_some(name);
        let limits = sized.and_then(|name| state.limit_ranges.get(name)).map(|stored| &stored.together);
        let view = View {
            installation: self.installation.clone(),
            policy: stored.map(|stored| stored.policy.clone()),
            audit: stored.is_some_and(|stored| stored.audit),
            terminating: namespace.and_then(|n| n.object.as_ref()).is_some_and(|object| object.terminating),
            stale: !self.is_fresh(),
            ..View::default()
        }
        .with(tracker::Known {
            approvals: namespace.map_or(&state.no_approvals, |namespace| &namespace.grants).clone(),
            queues: state.queues(name, namespace),
            ..Default::default()
        })
        .with(taxi::Known {
            priority_classes: state.priority_classes.clone(),
            would_be_quota: would_be_quota(),
            funded: stored.and_then(StoredPolicy::funded),
        })
        .with(sizing::Known {
            figures: sized.and_then(|name| state.figures.get(name)).unwrap_or(&state.no_figures).clone(),
            limits: limits.unwrap_or(&state.no_limits).clone(),
            neighbours: sized.and_then(|name| state.neighbours.get(name)).unwrap_or(&state.no_neighbours).known.clone(),
        });
        let Some(allowance) = stored.and_then(|stored| stored.allowance.clone()) else { return view };
        let neighbours = state.neighbours.get(name).unwrap_or(&state.no_neighbours).known.clone();
        view.with(rules::services::budget::Known { allowance, neighbours })
    }

    /// Everything that a controller may have to act on now, and each change from now on. Earlier subscribers hear
    /// of everything again, which costs them only a look.
    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Change> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.subscribers.lock().push(sender);
        let state = self.state.read();
        state.captchas.keys().for_each(|lease| self.announce(|| Change::Captcha(lease.clone())));
        state.applicants.keys().for_each(|node| self.announce(|| Change::Node(node.clone())));
        let own_pods = state.namespaces.get(&self.installation.namespace).into_iter().flat_map(|own| &own.listings);
        own_pods.for_each(|(pod, listing)| self.announce_probe(pod, listing));
        [Change::Passports, Change::Pruning, Change::Reports].into_iter().for_each(|change| self.announce(|| change));
        state.floors.keys().for_each(|floor| self.announce(|| Change::Floor(floor.clone())));
        state.connectors.keys().for_each(|connector| self.announce(|| Change::Connector(connector.clone())));
        for (name, namespace) in &state.namespaces {
            self.announce_namespace(name, namespace);
            self.announce_pods(name, namespace);
            namespace
                .approvals
                .keys()
                .for_each(|ticket| self.announce(|| Change::Approval(name.clone(), ticket.clone())));
        }
        receiver
    }

    /// Announces the namespaces that follow the whole cluster's demand, twice a second at most. Announcing them with
    /// each pod would multiply every change in the cluster by their number.
    async fn follow_cluster_demand(&self) {
        let mut announced = 0;
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let changes = self.state.read().demand_changes;
            if std::mem::replace(&mut announced, changes) != changes {
                self.each_enabled(|name, policy, _| {
                    if policy.of::<taxi::Settings>().is_some_and(|settings| settings.scope == DemandScope::Cluster) {
                        self.announce(|| Change::Namespace(name.into()));
                    }
                });
            }
        }
    }

    fn announce(&self, change: impl FnOnce() -> Change) {
        let mut subscribers = self.subscribers.lock();
        if !subscribers.is_empty() {
            let change = change();
            subscribers.retain(|subscriber| subscriber.send(change.clone()).is_ok());
        }
    }

    fn announce_namespace(&self, name: &str, namespace: &Namespace) {
        if namespace.concerns_us() {
            self.announce(|| Change::Namespace(name.into()));
        }
    }

    /// For a pod of our own namespace.
    fn announce_probe(&self, pod: &str, listing: &rules::services::search::Listing) {
        if pod == rules::services::hiring::node::probe_name(&listing.node) {
            self.announce(|| Change::Node(listing.node.to_string()));
        }
    }

    fn announce_pods(&self, name: &str, namespace: &Namespace) {
        if namespace.record_in_reach().is_some() {
            self.announce(|| Change::Ledger(name.into()));
        }
        if namespace.policy_in_effect().and_then(StoredPolicy::valid).is_some_and(|own| own.is_on(Service::Sizing)) {
            self.announce(|| Change::Sizes(name.into()));
        }
        namespace.careers.iter().for_each(|career| self.announce(|| Change::Career(name.into(), career.clone())));
        namespace.parcels.keys().for_each(|pod| self.announce(|| Change::Parcel(name.into(), pod.clone())));
        for (pod, _) in
            namespace.pods.iter().filter(|(_, pod)| pod.candidate.is_some() || namespace.has_skipped_interview(pod))
        {
            self.announce(|| Change::Candidate(name.into(), pod.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_subscriber_hears_of_a_change_until_it_leaves() {
        let index = Index::new(Default::default());
        let (first, mut second, mut third) = (index.subscribe(), index.subscribe(), index.subscribe());
        drop(first);
        index.announce(|| Change::Node("a".into()));
        for subscriber in [&mut second, &mut third] {
            assert_eq!(std::iter::from_fn(|| subscriber.try_recv().ok()).last(), Some(Change::Node("a".into())));
        }
        assert_eq!(index.subscribers.lock().len(), 2);
    }
}
