//! The stored projections.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use crds::floor::AppliedFloor;
use crds::policy::{DemandScope, Service};
use crds::{ConnectorStatus, FloorSpec, FloorStatus, NamespacePolicyStatus};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use rules::policy::{Invalid, Policy};
use rules::quantity::Millicores;
use rules::selector::Selector;
use rules::services::captcha::Challenge;
use rules::services::connectors::Connector;
use rules::services::hiring::{Candidate, Employee};
use rules::services::lavka::Parcel;
use rules::services::search::Listing;
use rules::services::search::scheduler::{Load, Site};
use rules::services::sizing::Limits;
use rules::services::taxi::{self, Demand, PriorityClasses, Queue, Rider};
use rules::services::tracker::{self, Approvals, Ticket};
use sizing::Workloads;
use tokio::time::Instant;

use crate::barrier::Replica;
use crate::projections::StoredNeighbours;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) namespaces: HashMap<String, Namespace>,
    pub(crate) floors: BTreeMap<String, Arc<StoredFloor>>,
    pub(crate) connectors: BTreeMap<String, Arc<StoredConnector>>,
    /// The approved ones, by name.
    pub(crate) budgets: HashMap<String, crds::budget::BudgetSpec>,
    pub(crate) cluster_queue: Queue,
    pub(crate) demand_changes: u64,
    pub(crate) priority_classes: Arc<PriorityClasses>,
    pub(crate) replicas: BTreeMap<String, Replica>,
    pub(crate) no_approvals: Arc<Approvals>,
    /// By the name of the Lease.
    pub(crate) captchas: HashMap<String, StoredCaptcha>,
    pub(crate) nodes: HashMap<Box<str>, StoredNode>,
    /// The pod that last took each IP.
    pub(crate) addresses: HashMap<IpAddr, Occupant>,
    pub(crate) applicants: BTreeMap<String, Applicant>,
    pub(crate) passports: HashMap<String, StoredPassport>,
    /// By namespace, both.
    pub(crate) figures: HashMap<String, Arc<Workloads>>,
    pub(crate) limit_ranges: HashMap<String, StoredLimitRanges>,
    pub(crate) no_figures: Arc<Workloads>,
    pub(crate) no_limits: Arc<Limits>,
    /// By namespace.
    pub(crate) neighbours: HashMap<String, StoredNeighbours>,
    pub(crate) no_neighbours: StoredNeighbours,
}

#[derive(Default)]
pub(crate) struct StoredLimitRanges {
    pub(crate) each: BTreeMap<String, Limits>,
    pub(crate) together: Arc<Limits>,
}

/// Everything under one namespace's name. The watches are independent, so any part may arrive or leave first.
#[derive(Default)]
pub(crate) struct Namespace {
    pub(crate) object: Option<StoredNamespace>,
    pub(crate) policy: Option<Arc<StoredPolicy>>,
    pub(crate) grants: Arc<Approvals>,
    pub(crate) approvals: BTreeMap<Ticket, StoredApproval>,
    pub(crate) pods: HashMap<String, StoredPod>,
    /// Every pod, those that have finished too.
    pub(crate) listings: HashMap<Arc<str>, Arc<Listing>>,
    pub(crate) queue: Queue,
    pub(crate) held: usize,
    pub(crate) quota: Option<Quota>,
    pub(crate) ledger: Option<StoredLedger>,
    /// When each pod that counts for Plus became Ready, by name.
    pub(crate) earners: HashMap<String, Timestamp>,
    pub(crate) parcels: BTreeMap<String, StoredParcel>,
    pub(crate) shelf: Option<Shelf>,
    /// The names of those that are open.
    pub(crate) careers: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredNamespace {
    /// Those of the labels that the operator owns.
    pub labels: BTreeMap<&'static str, String>,
    /// The rest of them, and the resource version at which those last changed.
    pub other_labels: Arc<BTreeMap<String, String>>,
    pub labelled_in: u64,
    pub created: Timestamp,
    pub terminating: bool,
    /// Whether its glass is broken.
    pub lifted: bool,
    pub uid: String,
    pub resource_version: String,
}

/// Which state of one of our objects this is.
#[derive(Clone, Debug)]
pub struct Version {
    pub uid: String,
    pub generation: i64,
    pub resource_version: u64,
    /// The resource version and the time at which this replica first saw this generation.
    pub first_seen: (u64, Instant),
}

#[derive(Debug)]
pub struct StoredPolicy {
    pub version: Version,
    pub eligible: bool,
    pub audit: bool,
    /// The spec, raised to the floors.
    pub policy: Arc<Result<Policy, Invalid>>,
    pub status: NamespacePolicyStatus,
    /// The status's, for admission to share.
    pub(crate) allowance: Option<Arc<crds::policy::Allowance>>,
    pub floors: Vec<AppliedFloor>,
    /// Absent while only the floors give the policy.
    pub(crate) spec: Option<Arc<str>>,
    /// Whether we made it for a floor's sake, and nobody has changed it.
    pub is_placeholder: bool,
    /// Whether this replica has ever seen a `NamespacePolicy` there.
    pub has_existed: bool,
}

#[derive(Debug)]
pub struct StoredFloor {
    pub version: Version,
    pub spec: FloorSpec,
    /// One that cannot be followed selects nothing, as it must not stop every namespace at once.
    pub selector: Result<Selector, Invalid>,
    pub status: FloorStatus,
}

#[derive(Debug)]
pub struct StoredConnector {
    pub version: Version,
    pub created: Timestamp,
    pub connector: Result<Connector, Invalid>,
    pub status: ConnectorStatus,
}

#[derive(Clone, Debug)]
pub struct StoredApproval {
    pub version: Version,
    /// Whether admission recorded an approver, without which the approval grants nothing.
    pub signed: bool,
    /// The resource version at which its spec or its holds last changed.
    pub(crate) granted_in: u64,
    pub conditions: Vec<Condition>,
    /// Whether there is more to tell of it than a comment on its ticket does.
    pub has_news: bool,
}

/// A pod that has not finished.
#[derive(PartialEq)]
pub(crate) struct StoredPod {
    pub(crate) rider: Rider,
    pub(crate) candidate: Option<Arc<Candidate>>,
    pub(crate) employee: Option<Box<Employee>>,
    /// When it was made, if Hiring knows nothing of it.
    pub(crate) unseen_since: Option<Timestamp>,
}

/// The pod that has an IP.
#[derive(Clone)]
pub struct Occupant {
    pub listing: Arc<Listing>,
    /// Whether it is one of the agents through which managed clusters' API servers reach pods.
    pub is_tunnel: bool,
}

/// The ResourceQuota with Taxi's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub uid: String,
    /// Whether it has the label of the quotas that we make.
    pub labelled: bool,
    pub scoped: bool,
    pub cpu: Option<Millicores>,
    pub other_resources: Vec<String>,
    /// `status.hard`, which is what the API server enforces.
    pub enforced_cpu: Option<Millicores>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct StoredLedger {
    pub(crate) bought: Millicores,
    pub(crate) earned: usize,
}

#[derive(Clone, Debug)]
pub struct StoredParcel {
    pub parcel: Parcel,
    pub resource_version: u64,
}

/// The DaemonSet with Lavka's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Shelf {
    pub uid: String,
    /// The digest of what we made it from. One that is not ours has none.
    pub stock: Option<String>,
    /// The UID of the policy that we made it for.
    pub policy: Option<String>,
}

#[derive(Clone, Debug)]
pub struct StoredCaptcha {
    pub namespace: String,
    pub challenge: Challenge,
    pub resource_version: u64,
}

/// A node that is being interviewed.
#[derive(Clone, Debug, PartialEq)]
pub struct Applicant {
    pub uid: String,
    pub attempt: String,
}

/// The watches are independent, so a node's pods may arrive before it, or leave after it.
#[derive(Default)]
pub(crate) struct StoredNode {
    pub(crate) site: Option<Site>,
    pub(crate) load: Load,
}

#[derive(Clone, Debug)]
pub struct StoredPassport {
    pub account: String,
    pub created: Timestamp,
    /// Orders those of one second.
    pub resource_version: u64,
}

/// A namespace at one moment, for its controller.
pub struct Snapshot {
    pub object: StoredNamespace,
    pub policy: Option<Arc<StoredPolicy>>,
    pub quota: Option<Quota>,
    pub shelf: Option<Shelf>,
    /// The CPU that its points have bought.
    pub bought: Millicores,
    /// How many pods our gates keep from traffic.
    pub held: usize,
}

impl StoredNamespace {
    /// Whether its labels of ours are just these.
    pub fn has_labels(&self, wanted: &BTreeMap<&str, &str>) -> bool {
        self.labels
            .iter()
            .map(|(key, value)| (*key, value.as_str()))
            .eq(wanted.iter().map(|(key, value)| (*key, *value)))
    }
}

impl StoredFloor {
    pub(crate) fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.selector.as_ref().is_ok_and(|selector| selector.selects(labels))
    }
}

impl StoredPolicy {
    /// Whether the namespace has a `NamespacePolicy`.
    pub fn exists(&self) -> bool {
        self.spec.is_some()
    }

    pub fn valid(&self) -> Option<&Policy> {
        self.policy.as_ref().as_ref().ok()
    }

    pub(crate) fn funded(&self) -> Option<taxi::Funding> {
        taxi::Funding::of(self.status.budget.as_ref()?)
    }
}

impl Namespace {
    pub(crate) fn policy_in_effect(&self) -> Option<&StoredPolicy> {
        self.policy.as_deref().filter(|stored| stored.eligible)
    }

    pub(crate) fn has_plus(&self) -> bool {
        self.policy_in_effect().and_then(StoredPolicy::valid).is_some_and(|policy| policy.is_on(Service::Plus))
    }

    pub(crate) fn bought(&self) -> Millicores {
        self.ledger.map(|ledger| ledger.bought).unwrap_or_default()
    }

    /// The points that have been earned, if Plus is on and there are more Ready pods than that.
    pub(crate) fn record_in_reach(&self) -> Option<usize> {
        let earned = self.ledger.map_or(0, |ledger| ledger.earned);
        (self.earners.len() > earned && self.has_plus()).then_some(earned)
    }

    pub(crate) fn has_skipped_interview(&self, pod: &StoredPod) -> bool {
        let since = self.policy_in_effect().and_then(|stored| stored.status.hiring_since.as_ref());
        since.zip(pod.unseen_since).is_some_and(|(since, created)| created > since.0)
    }

    pub(crate) fn concerns_us(&self) -> bool {
        self.policy.is_some()
            || self.quota.is_some()
            || self.shelf.is_some()
            || self.object.as_ref().is_some_and(|o| !o.labels.is_empty())
    }

    pub(crate) fn snapshot(&self) -> Option<Snapshot> {
        Some(Snapshot {
            object: self.object.clone()?,
            policy: self.policy.clone(),
            quota: self.quota.clone(),
            shelf: self.shelf.clone(),
            bought: self.bought(),
            held: self.held,
        })
    }
}

impl State {
    /// Changes a namespace's entry, which exists only while it holds something.
    pub(crate) fn edit<T>(&mut self, name: &str, edit: impl FnOnce(&mut Namespace) -> T) -> T {
        let namespace = self.namespaces.entry(name.to_owned()).or_default();
        let result = edit(namespace);
        if namespace.object.is_none()
            && !namespace.concerns_us()
            && namespace.approvals.is_empty()
            && namespace.ledger.is_none()
            && namespace.careers.is_empty()
            && namespace.listings.is_empty()
            && namespace.pods.is_empty()
        {
            self.namespaces.remove(name);
        }
        result
    }

    pub(crate) fn queues(&self, name: &str, namespace: Option<&Namespace>) -> Vec<tracker::Queue> {
        let Some(object) = namespace.and_then(|namespace| namespace.object.as_ref()) else { return Vec::new() };
        let serving = self.connectors.values().filter_map(|stored| {
            let connector = stored.connector.as_ref().ok().filter(|one| one.selector.selects(&object.other_labels))?;
            let connected = stored.status.serving_since.get(name).map(|since| since.0);
            Some(tracker::Queue { connected, ..connector.queue.clone()? })
        });
        serving.collect()
    }

    pub(crate) fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut StoredNode)) {
        let node = self.nodes.entry(name.into()).or_default();
        edit(node);
        if node.site.is_none() && node.load == Load::default() {
            self.nodes.remove(name);
        }
    }

    pub(crate) fn demand(
        &self,
        namespace: &Namespace,
        settings: &taxi::Settings,
        now: Timestamp,
    ) -> (Demand, Option<Timestamp>) {
        let queue = match settings.scope {
            DemandScope::Namespace => &namespace.queue,
            DemandScope::Cluster => &self.cluster_queue,
        };
        let (demand, changes) = queue.demand(settings.pending_after, now);
        let funded = namespace.policy_in_effect().and_then(StoredPolicy::funded);
        (Demand { established: namespace.queue.established(), funded, ..demand }, changes)
    }
}
