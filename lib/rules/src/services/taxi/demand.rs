//! Demand: how many pods there are, and how many of them wait for a node.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::pod::Pod;
use crate::quantity::Millicores;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Demand {
    pub pending: u32,
    pub total: u32,
    /// What the namespace's pods requested when none last waited, or what those with a node do now, if that is more.
    pub established: Millicores,
    pub funded: Option<Funding>,
}

/// What takes the place of the base where a budget binds, and the part of it that no surge takes away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Funding {
    pub base: Millicores,
    pub(super) needed: Millicores,
}

impl Funding {
    pub fn of(allowance: &crds::policy::Allowance) -> Option<Self> {
        let base = Millicores(allowance.base_millicores?.try_into().ok()?);
        Some(Self { base, needed: Millicores(allowance.needed.as_ref()?.amount as u64).min(base) })
    }
}

impl Demand {
    /// From 0 to 10, with halves rounded up.
    pub fn jam(self) -> u8 {
        let (pending, total) = (u64::from(self.pending), u64::from(self.total.max(1)));
        ((20 * pending + total) / (2 * total)) as u8
    }
}

/// What one pod adds to demand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rider {
    request: Millicores,
    /// Lavka's pods are no demand: there is one for each node, and one waits for as long as its node is full. Nor is a
    /// pod that is being deleted, though a quota still charges for it.
    counts: bool,
    /// The second in which it was created, while it waits for a node.
    waiting_since: Option<i64>,
}

impl Rider {
    pub fn of(pod: &Pod) -> Option<Self> {
        let counts = pod.is_active() && !crate::services::lavka::is_shelf(pod);
        let waits = counts && pod.spec.node_name.is_empty() && pod.spec.scheduling_gates.is_empty();
        (!pod.is_finished()).then(|| Self {
            request: pod.cpu_request(Millicores(0)),
            counts,
            waiting_since: pod.metadata.creation_timestamp.filter(|_| waits).map(Timestamp::as_second),
        })
    }
}

/// A running count, so that one pod's change costs the same in a namespace of any size.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    total: u32,
    requested: u128,
    waiting: BTreeMap<i64, u32>,
    requested_by_waiting: u128,
    requested_when_calm: u128,
}

impl Queue {
    pub fn add(&mut self, rider: Rider) {
        self.total += u32::from(rider.counts);
        self.requested += u128::from(rider.request.0);
        if let Some(since) = rider.waiting_since {
            *self.waiting.entry(since).or_default() += 1;
            self.requested_by_waiting += u128::from(rider.request.0);
        }
        self.note_calm();
    }

    /// Takes out a rider that was added.
    pub fn remove(&mut self, rider: Rider) {
        self.total -= u32::from(rider.counts);
        self.requested -= u128::from(rider.request.0);
        if let Some((since, count)) = rider.waiting_since.and_then(|s| Some((s, self.waiting.get_mut(&s)?))) {
            *count -= 1;
            self.requested_by_waiting -= u128::from(rider.request.0);
            if *count == 0 {
                self.waiting.remove(&since);
            }
        }
        self.note_calm();
    }

    fn note_calm(&mut self) {
        if self.waiting.is_empty() {
            self.requested_when_calm = self.requested;
        }
    }

    pub fn established(&self) -> Millicores {
        let most = self.requested_when_calm.max(self.requested - self.requested_by_waiting);
        Millicores(most.try_into().unwrap_or(u64::MAX))
    }

    pub fn requested(&self) -> Millicores {
        Millicores(self.requested.try_into().unwrap_or(u64::MAX))
    }

    /// The demand now, and when it will next change if no pod does.
    pub fn demand(&self, pending_after: Duration, now: Timestamp) -> (Demand, Option<Timestamp>) {
        // Creation times are cut to the second. Counting from the end of that second, no pod is pending too soon.
        let patience = pending_after + Duration::from_secs(1);
        let latest = (now - patience).as_second();
        let pending = self.waiting.range(..=latest).map(|(_, count)| count).sum();
        let next = self.waiting.range(latest + 1..).next();
        let change = next.and_then(|(since, _)| Timestamp::from_second(*since).ok()?.checked_add(patience).ok());
        (Demand { pending, total: self.total, established: self.established(), funded: None }, change)
    }
}
