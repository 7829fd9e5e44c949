//! What `superapp` knows of the cluster. Internal to the project.
//!
//! Every replica keeps one watch each of namespaces, policies, approvals, pods, Taxi's quotas, priority classes and
//! the replicas' Leases, and stores slim projections of them. Only the watches write.
//!
//! ```text
//! API server -> watch -> projection -> State -> view (webhooks), snapshots and changes (controllers)
//! ```

mod barrier;
mod freshness;
mod projections;
mod state;
mod watch;

pub use barrier::{ACKNOWLEDGEMENT, Acknowledgement};
pub use freshness::PATIENCE;
pub use state::{Quota, Snapshot, StoredApproval, StoredNamespace, StoredPolicy, Version};

use std::sync::Arc;
use std::time::Duration;

use crds::policy::DemandScope;
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use rules::admission::View;
use rules::hiring::Candidate;
use rules::installation::Installation;
use rules::policy::Policy;
use rules::taxi::{self, Demand, Usage};
use rules::tracker::Ticket;
use tokio::sync::mpsc;

use self::freshness::Freshness;
use self::state::{Namespace, State};

/// The kinds that are watched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Namespaces,
    Policies,
    Approvals,
    PriorityClasses,
    Pods,
    Quotas,
    Replicas,
}

const KINDS: usize = Kind::Replicas as usize + 1;

/// Something that a controller may have to act on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    Namespace(String),
    Candidate(String, String),
    Approval(String, Ticket),
}

pub struct Index {
    installation: Arc<Installation>,
    state: RwLock<State>,
    freshness: Freshness,
    listener: Mutex<Option<mpsc::UnboundedSender<Change>>>,
    unacknowledged: tokio::sync::Notify,
}

impl Index {
    /// An empty index. It fills once `run` is polled and `list_again` has been called.
    pub fn new(installation: Installation) -> Arc<Self> {
        Arc::new(Self {
            installation: Arc::new(installation),
            state: RwLock::default(),
            freshness: Freshness::default(),
            listener: Mutex::default(),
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
        let audited_taxi =
            stored.and_then(StoredPolicy::valid).filter(|policy| policy.audit).and_then(|p| p.taxi.as_ref());
        View {
            installation: self.installation.clone(),
            policy: stored.map(|stored| stored.policy.clone()),
            audit: stored.is_some_and(|stored| stored.audit),
            terminating: namespace.and_then(|n| n.object.as_ref()).is_some_and(|object| object.terminating),
            stale: !self.is_fresh(),
            approvals: namespace.map_or(&state.no_approvals, |namespace| &namespace.grants).clone(),
            workload_ticket: None,
            priority_classes: state.priority_classes.clone(),
            would_be_quota: audited_taxi.zip(namespace).map(|(settings, namespace)| Usage {
                quota: settings.quota(state.demand(namespace, settings, now).0),
                requested: namespace.queue.requested(),
            }),
        }
    }

    pub fn snapshot(&self, name: &str) -> Option<Snapshot> {
        self.state.read().namespaces.get(name)?.snapshot()
    }

    /// The namespace's policy, unless the namespace is not eligible for one.
    pub fn policy(&self, name: &str) -> Option<Arc<StoredPolicy>> {
        self.state.read().namespaces.get(name)?.policy.clone().filter(|stored| stored.eligible)
    }

    /// The demand that the namespace's quota follows, and when it will next change if no pod does.
    pub fn demand(&self, name: &str, settings: &taxi::Settings, now: Timestamp) -> (Demand, Option<Timestamp>) {
        let state = self.state.read();
        state.namespaces.get(name).map(|namespace| state.demand(namespace, settings, now)).unwrap_or_default()
    }

    pub fn candidate(&self, namespace: &str, name: &str) -> Option<Arc<Candidate>> {
        self.state.read().namespaces.get(namespace)?.pods.get(name)?.candidate.clone()
    }

    pub fn approval(&self, namespace: &str, ticket: &Ticket) -> Option<StoredApproval> {
        self.state.read().namespaces.get(namespace)?.approvals.get(ticket).cloned()
    }

    /// Visits each enabled namespace with its policy and the number of pods that our gates hold.
    pub fn each_enabled(&self, mut visit: impl FnMut(&str, &Policy, usize)) {
        for (name, namespace) in &self.state.read().namespaces {
            if let Some(policy) = namespace.policy_in_effect().and_then(StoredPolicy::valid) {
                visit(name, policy, namespace.held);
            }
        }
    }

    /// Everything that a controller may have to act on now, and each change from now on. There is one subscriber.
    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Change> {
        let (sender, receiver) = mpsc::unbounded_channel();
        *self.listener.lock() = Some(sender);
        for (name, namespace) in &self.state.read().namespaces {
            self.announce_namespace(name, namespace);
            self.announce_candidates(name, namespace);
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
                    if policy.taxi.as_ref().is_some_and(|settings| settings.scope == DemandScope::Cluster) {
                        self.announce(|| Change::Namespace(name.into()));
                    }
                });
            }
        }
    }

    fn announce(&self, change: impl FnOnce() -> Change) {
        let mut listener = self.listener.lock();
        if listener.as_ref().is_some_and(|listener| listener.send(change()).is_err()) {
            *listener = None;
        }
    }

    fn announce_namespace(&self, name: &str, namespace: &Namespace) {
        if namespace.concerns_us() {
            self.announce(|| Change::Namespace(name.into()));
        }
    }

    fn announce_candidates(&self, name: &str, namespace: &Namespace) {
        for (pod, _) in namespace.pods.iter().filter(|(_, pod)| pod.candidate.is_some()) {
            self.announce(|| Change::Candidate(name.into(), pod.clone()));
        }
    }
}
