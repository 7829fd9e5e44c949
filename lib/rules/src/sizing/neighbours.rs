//! What a namespace holds that bears on a new pod's size. It is kept by workload, so that a pod's change costs the
//! same in a namespace of any size.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sizing::{Both, Field, Pair};

use super::shape::Shape;
use super::{Autoscaler, Blueprint, Quota, workload};
use crate::pod::Pod;

#[derive(Clone, Debug, Default)]
pub struct Neighbours {
    /// By name, both.
    pub quotas: BTreeMap<String, Quota>,
    pub autoscalers: BTreeMap<String, Autoscaler>,
    /// By the name that the meter knows each by. The pods that have no controller are together under the empty name.
    pub(super) workloads: BTreeMap<Box<str>, Box<Workload>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Workload {
    /// With their kinds. Workloads of one name count as one.
    pub(super) blueprints: Vec<(&'static str, Blueprint)>,
    /// Its newest pod and when that was made. It outlasts the pod for as long as there is a blueprint.
    pub(super) newest: Option<(Option<Timestamp>, Shape)>,
    /// How many pods it has, those that are leaving or have finished too.
    pods: u64,
    /// How many are neither, and what a quota charges for those.
    pub(super) active: u64,
    pub(super) held: Both<Pair<u128>>,
}

/// What one pod has added, by which it is taken out again.
#[derive(Debug)]
pub struct Seat {
    workload: Box<str>,
    charge: Option<Both<Pair>>,
}

impl Neighbours {
    pub fn is_empty(&self) -> bool {
        self.quotas.is_empty() && self.autoscalers.is_empty() && self.workloads.is_empty()
    }

    pub fn add(&mut self, pod: &Pod) -> Seat {
        let (created, shape) = (pod.metadata.creation_timestamp, Shape::of(pod));
        let name = pod.metadata.controller().map_or("", |_| workload(&pod.metadata));
        let seat = Seat { workload: name.into(), charge: pod.is_active().then(|| shape.charge()) };
        self.edit(name, |workload| {
            workload.pods += 1;
            workload.active += u64::from(seat.charge.is_some());
            seat.amounts().for_each(|(Field(resource, side), amount)| workload.held[resource][side] += amount);
            if !name.is_empty() && workload.newest.as_ref().is_none_or(|(newest, _)| *newest <= created) {
                workload.newest = Some((created, shape));
            }
        });
        seat
    }

    pub fn remove(&mut self, seat: &Seat) {
        self.edit(&seat.workload, |workload| {
            workload.pods -= 1;
            workload.active -= u64::from(seat.charge.is_some());
            seat.amounts().for_each(|(Field(resource, side), amount)| workload.held[resource][side] -= amount);
        });
    }

    /// Stores or forgets the blueprint of a workload.
    pub fn plan(&mut self, kind: &'static str, name: &str, blueprint: Option<Blueprint>) {
        self.edit(name, |workload| {
            workload.blueprints.retain(|(other, _)| *other != kind);
            workload.blueprints.extend(blueprint.map(|blueprint| (kind, blueprint)));
            workload.blueprints.shrink_to_fit();
        });
    }

    /// The names of the workloads of this kind that have a blueprint.
    pub fn planned<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        let is_its = move |workload: &Workload| workload.blueprints.iter().any(|(other, _)| *other == kind);
        self.workloads.iter().filter(move |(_, workload)| is_its(workload)).map(|(name, _)| &**name)
    }

    fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Workload)) {
        let workload = self.workloads.entry(name.into()).or_default();
        edit(workload);
        if workload.pods == 0 && workload.blueprints.is_empty() {
            self.workloads.remove(name);
        }
    }
}

impl Seat {
    fn amounts(&self) -> impl Iterator<Item = (Field, u128)> {
        self.charge.iter().flat_map(|charge| Field::ALL.map(|field| (field, charge[field.0][field.1].into())))
    }
}
