//! What each workload requests when it has the pods that it asks for.

use sizing::{Both, Pair};

use super::Blueprint;
use super::neighbours::{Neighbours, Workload};
use super::shape::{Member, Shape, charge};
use crate::pod::Pod;

/// For a container that states no request and has had no pod. It is Taxi's usual default.
const UNKNOWN_CPU: u64 = 50;

#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub cores: f64,
    gib: f64,
    /// In the middle of a rollout, or of replacing a pod.
    pub cores_at_most: f64,
    /// Whether it is a Deployment, a StatefulSet or a DaemonSet.
    pub lasts: bool,
}

impl Footprint {
    fn of(each: Both<Pair>, pods: u64, at_most: u64) -> Self {
        let (cores, gib) = (each.cpu.request as f64 / 1000.0, each.memory.request as f64 / f64::from(1 << 30));
        Self { cores: cores * pods as f64, gib: gib * pods as f64, cores_at_most: cores * at_most as f64, lasts: false }
    }

    pub fn of_pod(pod: &Pod) -> Self {
        Self::of(Shape::of(pod).charge(), 1, 1)
    }

    pub fn rv(&self) -> f64 {
        self.cores + self.gib / 3.0
    }
}

impl Workload {
    /// What a template leaves out, and what webhooks add, is taken from the newest pod.
    fn each(&self, template: &Shape) -> Both<Pair> {
        let newest = self.newest.as_ref().map(|(_, shape)| shape);
        let is_stated = |name: &str| {
            self.blueprints.iter().map(|(_, one)| &one.shape).chain([template]).any(|one| one.member(name).is_some())
        };
        let added = newest.iter().flat_map(|pod| &pod.members).filter(|one| !is_stated(&one.name));
        let unknown = Both { cpu: Pair { request: Some(UNKNOWN_CPU), limit: None }, ..Default::default() };
        let own = |one: &Member| {
            one.values.or(newest.and_then(|pod| pod.member(&one.name)).map_or(unknown, |had| had.values))
        };
        charge(added.map(|one| (one.role, one.values)).chain(template.members.iter().map(|one| (one.role, own(one)))))
    }

    fn planned(&self, blueprint: &Blueprint) -> Footprint {
        Footprint::of(self.each(&blueprint.shape), blueprint.replicas, blueprint.peak(0))
    }

    fn footprint(&self) -> Footprint {
        let held =
            Both::from_fn(|resource| Pair::from_fn(|side| self.held[resource][side].try_into().unwrap_or(u64::MAX)));
        let held = Footprint::of(held, 1, 1);
        let Some((kind, blueprint)) = self.blueprints.first() else {
            let one_more = self.newest.as_ref().map_or(0.0, |(_, shape)| Footprint::of(shape.charge(), 1, 1).cores);
            return Footprint { cores_at_most: held.cores + one_more, ..held };
        };
        let planned = self.planned(blueprint);
        // Pods of an earlier template may be larger, and the surge comes on top of them.
        let cores_at_most = planned.cores_at_most + (held.cores - planned.cores).max(0.0);
        match *kind {
            // It has no pods for most of the time.
            "CronJob" => Footprint { cores_at_most, ..held },
            kind => Footprint { cores_at_most, lasts: kind != "Job", ..planned },
        }
    }
}

impl Neighbours {
    /// By name. Bare pods are together under the empty one.
    pub fn footprints(&self) -> impl Iterator<Item = (&str, Footprint)> {
        self.workloads.iter().map(|(name, workload)| (&**name, workload.footprint()))
    }

    pub fn planned_as(&self, name: &str, blueprint: &Blueprint) -> Footprint {
        self.workloads.get(name).map_or(&Workload::default(), |workload| workload).planned(blueprint)
    }

    pub fn scaled(&self, name: &str, replicas: u64) -> Footprint {
        let each = self.workloads.get(name).and_then(|one| Some(one.each(&one.blueprints.first()?.1.shape)));
        Footprint::of(each.unwrap_or_default(), replicas, replicas)
    }
}
