//! What a survey keeps of a namespace, a pod and a container.

use std::collections::BTreeMap;

use super::answer::Labels;
use super::facts::Facts;
use super::track::{Sample, Span, Track, Window, make_room};
use super::workload::Owner;

#[derive(Default)]
pub(super) struct Namespace {
    /// Empty while it had no label.
    /// Reversed, so that an exporter which was not told of the label loses a tie.
    pub unit: Facts<std::cmp::Reverse<String>>,
    pub pods: BTreeMap<Box<str>, Pod>,
    /// The owners of its pods' ReplicaSets and Jobs.
    pub owners: BTreeMap<Owner, Facts<Owner>>,
}

#[derive(Default)]
pub(super) struct Pod {
    pub containers: Vec<(Box<str>, Container)>,
    pub owner: Facts<Owner>,
    /// With whether it shared the node's network.
    pub node: Facts<(Box<str>, bool)>,
    /// By interface.
    pub sent: Vec<(Box<str>, Track)>,
    pub received: Vec<(Box<str>, Track)>,
    pub completions: Vec<f64>,
    pub overhead: Option<Box<Resources>>,
    /// What the scheduler has set aside for it.
    pub whole: Option<Box<Resources>>,
    /// When the kubelet took it up, and when its init containers were done.
    pub starts: Vec<f64>,
    pub initialisations: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Container {
    pub running: Track,
    /// When kube-state-metrics knew of it.
    pub listed: Track,
    pub used: Resources,
    pub requested: Resources,
    pub extended: Vec<(Box<str>, Track)>,
    /// For an init container: the pod's initialisations in which no sample has it running.
    pub unseen: Vec<Span>,
    /// As cAdvisor's series have it.
    pub node: Facts<Box<str>>,
    pub kills: Option<Box<Kills>>,
    pub starts: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Resources {
    pub cores: Track,
    pub bytes: Track,
}

#[derive(Default)]
pub(super) struct Kills {
    /// When its latest end was a kill for memory.
    pub latest: Facts<()>,
    pub restarts: Vec<f64>,
    pub limit: Track,
}

impl Resources {
    pub(super) fn add(&mut self, window: Window, labels: &Labels, samples: &[Sample]) {
        let track = if labels.resource == "cpu" { &mut self.cores } else { &mut self.bytes };
        track.add_gauge(window, samples);
    }
}

/// The item of that name in a sorted list, which is made if it is new.
pub(super) fn entry<'a, T: Default>(list: &'a mut Vec<(Box<str>, T)>, name: &str) -> &'a mut T {
    let place = list.binary_search_by(|(other, _)| (**other).cmp(name)).unwrap_or_else(|place| {
        make_room(list);
        list.insert(place, (name.into(), T::default()));
        place
    });
    &mut list[place].1
}
