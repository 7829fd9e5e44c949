//! Joins what the API server says ran with what the kubelets say it used, and closes one minute after another.
//! It does no I/O. Times are seconds since 1970.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::SocketAddr;

use crds::names::label;
use kube::ResourceExt;
use kube::runtime::watcher::Event;

use super::account::Account;
use super::objects::{Namespace, Node, Pod, Service, Volume};
use super::summary::Summary;
use crate::row::{Amount, Measured, Row};
use crate::source::holdings::{Holding, Stock};
use crate::source::{Classes, Units};
use crate::time::{Minute, Period};

/// A minute is a gap if the API server was out of sight for longer than this in it.
const MAX_BLIND_SECONDS: i64 = 30;
/// A kubelet's figures are up to 15 s old, so this is when all of a minute has been seen.
const CLOSE_AFTER_SECONDS: i64 = 20;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Pods,
    Nodes,
    Namespaces,
    Volumes,
    Services,
}

struct Machine {
    listing: u64,
    class: String,
    allocatable: Amount,
    extended: Vec<(String, f64)>,
    kubelet: Option<SocketAddr>,
    lost_since: Option<i64>,
    /// When its kubelet last answered us.
    answered: i64,
}

impl Machine {
    /// Its pods' status says for ever that they run.
    fn is_dead_at(&self, time: i64) -> bool {
        self.lost_since.is_some_and(|since| since <= time) && self.answered < time
    }
}

pub(super) struct Book {
    units: Units,
    pub(super) classes: Classes,
    /// The first minute that is not closed.
    open: Minute,
    /// By node, namespace and name. A static pod has another UID in the kubelet than in the API server.
    accounts: HashMap<[Box<str>; 3], Account>,
    nodes: BTreeMap<String, Machine>,
    /// Each namespace's unit label, and the listing in which it was last seen while it exists.
    labels: HashMap<String, (String, Option<u64>)>,
    /// The nodes that have gone, until their last pods are charged.
    departed: HashMap<String, Machine>,
    /// By kind, namespace and name, with the listing in which each was last seen.
    holdings: HashMap<(usize, Option<String>, String), (Holding, u64)>,
    /// For each kind: how many listings have begun, and whether its watch is current.
    listings: [(u64, bool); 5],
    blind: Vec<(i64, Option<i64>)>,
    /// The minutes in which some kubelet answered.
    heard: BTreeSet<Minute>,
}

impl Book {
    pub(super) fn new(units: Units, now: i64) -> Self {
        Self {
            units,
            classes: Classes::default(),
            open: Minute(now / 60),
            accounts: HashMap::new(),
            nodes: BTreeMap::new(),
            labels: HashMap::new(),
            departed: HashMap::new(),
            holdings: HashMap::new(),
            listings: Default::default(),
            blind: vec![(0, None)],
            heard: BTreeSet::new(),
        }
    }

    pub(super) fn is_current(&self) -> bool {
        self.listings.iter().all(|(_, current)| *current)
    }

    pub(super) fn set_current(&mut self, kind: Kind, current: bool, now: i64) {
        let was_current = self.is_current();
        self.listings[kind as usize].1 = current;
        match (was_current, self.is_current(), self.blind.last_mut()) {
            (true, false, _) => self.blind.push((now, None)),
            (false, true, Some((_, end))) => *end = Some(now),
            _ => {}
        }
    }

    /// Follows a kind's listings, and returns the number of the latest.
    fn listing<K>(&mut self, kind: Kind, event: &Event<K>, now: i64) -> u64 {
        match event {
            Event::Init => self.listings[kind as usize].0 += 1,
            Event::InitDone => self.set_current(kind, true, now),
            _ => {}
        }
        self.listings[kind as usize].0
    }

    pub(super) fn pods(&mut self, event: Event<Pod>, now: i64) {
        let lost_sight = self.blind.last().map_or(now, |(since, _)| *since);
        let listing = self.listing(Kind::Pods, &event, now);
        let (pod, exists, now) = match event {
            Event::Init => return,
            Event::InitDone => {
                for gone in self.accounts.values_mut().filter(|account| account.listing != Some(listing)) {
                    gone.listing = None;
                    gone.end(lost_sight);
                }
                return;
            }
            // What has ended by the time of a listing, and does not say when, ended unseen.
            Event::InitApply(pod) => (pod, true, lost_sight),
            Event::Apply(pod) => (pod, true, now),
            Event::Delete(pod) => (pod, false, now),
        };
        if pod.spec.node_name.is_empty() {
            return;
        }
        let key = [pod.spec.node_name.clone(), pod.namespace().unwrap_or_default(), pod.name_any()];
        let key = key.map(String::into_boxed_str);
        // A pod that had finished before we heard of it is charged only for the times that it gives.
        let now = if pod.has_finished() && !self.accounts.contains_key(&key) { 0 } else { now };
        let account = self.accounts.entry(key).or_default();
        account.declare(&pod, now);
        account.listing = (exists && !pod.has_finished()).then_some(listing);
        if !exists {
            account.end(now);
        }
    }

    pub(super) fn nodes(&mut self, event: Event<Node>, now: i64) {
        let listing = self.listing(Kind::Nodes, &event, now);
        match event {
            Event::Init => {}
            Event::InitDone => self.nodes.retain(|_, node| node.listing == listing),
            Event::InitApply(node) | Event::Apply(node) => {
                let answered = self.nodes.get(&node.name_any()).map_or(0, |known| known.answered);
                let (allocatable, kubelet, lost_since) = (node.allocatable(), node.kubelet(), node.lost_since());
                let (class, extended) = (self.classes.class(|key| node.labels().get(key)), node.extended());
                let machine = Machine { listing, class, allocatable, extended, kubelet, lost_since, answered };
                self.nodes.insert(node.name_any(), machine);
            }
            Event::Delete(node) => self.departed.extend(self.nodes.remove_entry(&node.name_any())),
        }
    }

    pub(super) fn volumes(&mut self, event: Event<Volume>, now: i64) {
        self.hold(Kind::Volumes, event, Volume::holding, now);
    }

    pub(super) fn services(&mut self, event: Event<Service>, now: i64) {
        self.hold(Kind::Services, event, Service::holding, now);
    }

    fn hold<K: ResourceExt>(&mut self, kind: Kind, event: Event<K>, read: fn(&K) -> Option<Holding>, now: i64) {
        let (listing, kind) = (self.listing(kind, &event, now), kind as usize);
        let (holding, object) = match event {
            Event::Init => return,
            Event::InitDone => return self.holdings.retain(|(of, ..), (_, seen)| *of != kind || *seen == listing),
            Event::InitApply(object) | Event::Apply(object) => (read(&object), object),
            Event::Delete(object) => (None, object),
        };
        let key = (kind, object.namespace(), object.name_any());
        self.holdings.remove(&key);
        self.holdings.extend(holding.map(|holding| (key, (holding, listing))));
    }

    /// A deleted namespace keeps its label here until its last pods are charged.
    pub(super) fn namespaces(&mut self, event: Event<Namespace>, now: i64) {
        let listing = self.listing(Kind::Namespaces, &event, now);
        let (namespace, listing) = match event {
            Event::Init | Event::InitDone => return,
            Event::InitApply(namespace) | Event::Apply(namespace) => (namespace, Some(listing)),
            Event::Delete(namespace) => (namespace, None),
        };
        match namespace.labels().get(label::UNIT) {
            Some(unit) => self.labels.insert(namespace.name_any(), (unit.clone(), listing)),
            None => self.labels.remove(&namespace.name_any()),
        };
    }

    pub(super) fn kubelets(&self) -> Vec<(String, SocketAddr)> {
        self.nodes.iter().filter_map(|(name, node)| Some((name.clone(), node.kubelet?))).collect()
    }

    /// A kubelet is believed only about the pods that the API server has on its node.
    pub(super) fn observe(&mut self, node: &str, summary: &Summary, now: i64) {
        self.heard.insert(Minute(now / 60));
        self.nodes.get_mut(node).into_iter().for_each(|machine| machine.answered = now);
        let open = Period { from: self.open, to: Minute(now / 60 + 2) };
        for stats in summary.pods.iter().flatten() {
            if let Some(account) =
                self.accounts.get_mut(&[node, &stats.pod_ref.namespace, &stats.pod_ref.name].map(Box::from))
            {
                account.observe(stats, open);
            }
        }
    }

    /// Closes the next minute if it is due for a round of questions that began then. It is absent if it is a gap.
    pub(super) fn close(&mut self, round: i64) -> Option<Option<(Measured, Vec<Row>)>> {
        let minute = self.open;
        let (from, to) = (minute.0 * 60, minute.0 * 60 + 60);
        if round < to + CLOSE_AFTER_SECONDS {
            return None;
        }
        self.open = minute + 1;
        let mut rows = Vec::new();
        let unit =
            |namespace: &str| self.units.of(namespace, self.labels.get(namespace).map(|(unit, _)| unit.as_str()));
        let mut stock = Stock::default();
        self.holdings.values().for_each(|(holding, _)| stock.hold(holding, unit(&holding.namespace), 1.0));
        self.accounts.retain(|[node, namespace, pod], account| {
            let machine = self.nodes.get(&**node).or(self.departed.get(&**node));
            let (class, offered) = machine.map_or(("", &[][..]), |machine| (&machine.class, &machine.extended));
            account.close(minute, [unit(namespace), namespace, pod, node, class], offered, &mut rows);
            account.listing.is_some() || !account.is_settled()
        });
        rows.retain(|row| !self.nodes.get(&row.series.node).is_some_and(|node| node.is_dead_at(from)));
        if let (listing, true) = self.listings[Kind::Namespaces as usize] {
            let in_use: BTreeSet<&str> = self.accounts.keys().map(|[_, namespace, _]| &**namespace).collect();
            self.labels.retain(|name, (_, seen)| *seen == Some(listing) || in_use.contains(name.as_str()));
        }
        let blind: i64 =
            self.blind.iter().map(|(start, end)| (end.unwrap_or(to).min(to) - from.max(*start)).max(0)).sum();
        self.blind.retain(|(_, end)| end.is_none_or(|end| end > to));
        let mut allocatable = Amount::default();
        for node in self.nodes.values().filter(|node| !node.is_dead_at(from)) {
            allocatable += node.allocatable;
            stock.offer(&node.class, node.allocatable, node.extended.iter().cloned());
        }
        rows.extend(stock.rows(minute));
        self.departed.retain(|name, _| self.accounts.keys().any(|[node, ..]| **node == **name));
        let is_measured = self.heard.remove(&minute) && blind <= MAX_BLIND_SECONDS;
        Some(is_measured.then_some((Measured { minute, allocatable: Some(allocatable) }, rows)))
    }
}

#[cfg(test)]
mod tests;
