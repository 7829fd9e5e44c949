//! Turns a survey into a batch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::estate::Estate;
use super::facts::Pulse;
use super::objects::{Container, Kills, Namespace, Pod, Resources};
use super::survey::{Survey, UNIT_MEMORY};
use super::track::{Seconds, Track, WHOLE_MINUTE, Window};
use super::{Config, Reading, workload};
use crate::row::{Amount, Batch, Item, Measured, Row, Series, Traffic};
use crate::source::{Units, holdings};
use crate::time::Minute;

/// A minute that was measured.
#[derive(Clone, Copy)]
struct Slot {
    /// Within the window.
    number: u8,
    minute: Minute,
    /// Whether any container had requests. If none had, the metric is taken to be missing.
    has_requests: bool,
}

struct Tally<'a> {
    window: Window,
    slots: Vec<Slot>,
    kube_state: Pulse,
    lost: BTreeMap<Box<str>, Track>,
    estate: &'a Estate,
    units: &'a Units,
    rows: Vec<Row>,
}

pub(super) fn reading(survey: Survey, config: &Config, units: &Units) -> Reading {
    let Survey { window, mut namespaces, estate, lost, cadvisor, kube_state, requests, .. } = survey;
    // Of the exporter that is further behind.
    let newest = [&cadvisor, &kube_state].into_iter().filter_map(|pulse| pulse.times().last()).min();
    let slot = |number: u8| {
        let minute = window.period.from + i64::from(number);
        let has_requests = requests.beat_within(minute.0 * 60 - window.reach, minute.0 * 60 + 60 + window.reach);
        Slot { number, minute, has_requests }
    };
    let is_measured = cadvisor.minutes().into_iter().zip(kube_state.minutes()).map(|(one, other)| one || other);
    let slots = (0..=u8::MAX).zip(is_measured).filter(|(_, is_measured)| *is_measured).map(|(number, _)| slot(number));
    let mut tally =
        Tally { window, slots: slots.collect(), kube_state, lost, estate: &estate, units, rows: Vec::new() };
    // Each pod is freed as its rows are made.
    for (name, namespace) in &mut namespaces {
        for (pod_name, pod) in std::mem::take(&mut namespace.pods) {
            tally.pod((name, namespace), (&pod_name, &pod));
        }
    }
    let on_lost_nodes = tally.rows.iter().filter(|row| tally.lost.contains_key(&*row.series.node));
    let at_work: BTreeSet<_> = on_lost_nodes.map(|row| (&*row.series.node, row.minute)).collect();
    let unit = |name: &str, time: f64| {
        let label = namespaces.get(name).and_then(|namespace| namespace.unit.near(time, UNIT_MEMORY, window.reach));
        units.of(name, label.map(|label| label.0.as_str()))
    };
    let mut held = Vec::new();
    let measured = |slot: &Slot| {
        let is_lost = |node: &str| tally.lost.get(node).is_some_and(|lost| lost.seconds(slot.number) == WHOLE_MINUTE);
        let is_alive = |node: &str| !is_lost(node) || at_work.contains(&(node, slot.minute));
        held.extend(estate.stock(window, slot.number, is_alive, unit).rows(slot.minute));
        Measured { minute: slot.minute, allocatable: allocatable(&estate, is_alive, slot.number) }
    };
    let measured = tally.slots.iter().map(measured).collect();
    tally.rows.append(&mut held);
    Reading {
        batch: Batch {
            environment: config.environment.clone(),
            cluster: config.cluster.clone(),
            period: window.period,
            measured,
            rows: tally.rows,
        },
        settled: newest.map(|newest| Minute((newest - window.reach / 2).div_euclid(60))),
    }
}

/// A store refuses a whole batch for one absurd figure, so such a figure is unknown.
fn sound(figure: f64) -> Option<f64> {
    Some(figure).filter(|figure| crate::row::is_figure(*figure))
}

/// What a pod holds beyond its running containers: its overhead, and the rest of its own requests if it has any.
fn spare(pod: &Pod, track: fn(&Resources) -> &Track, minute: u8, ran: &[(Seconds, Option<f64>)]) -> f64 {
    let mean = |resources: &Resources| track(resources).mean(minute, WHOLE_MINUTE).and_then(sound).unwrap_or_default();
    let [whole, overhead] = [&pod.whole, &pod.overhead].map(|resources| resources.as_deref().map_or(0.0, mean));
    let requests = pod.containers.iter().map(|(_, container)| mean(&container.requested));
    let running: f64 = requests.clone().zip(ran).filter(|(_, (seconds, _))| *seconds != 0).map(|(one, _)| one).sum();
    if whole > (requests.sum::<f64>() + overhead) * 1.001 { whole - running } else { overhead }
}

fn allocatable(estate: &Estate, is_alive: impl Fn(&str) -> bool, minute: u8) -> Option<Amount> {
    let nodes = estate.nodes.iter().map(|(name, node)| (name, &node.allocatable));
    let alive = nodes.clone().filter(|(name, _)| is_alive(name));
    let mean = |track: fn(&Resources) -> &Track| {
        let seconds = nodes.clone().fold(0, |all, (_, node)| all | track(node).seconds(minute));
        let sum = || alive.clone().map(|(_, node)| track(node).integral(minute)).sum::<f64>();
        (seconds == WHOLE_MINUTE).then(|| sound(sum() / 60.0))?
    };
    Some(Amount { cores: mean(|node| &node.cores)?, bytes: mean(|node| &node.bytes)? })
}

impl Tally<'_> {
    fn pod(&mut self, (namespace_name, namespace): (&str, &Namespace), (name, pod): (&str, &Pod)) {
        let reach = self.window.reach;
        let kills: Vec<_> =
            pod.containers.iter().map(|(_, container)| self.kills(container.kills.as_deref())).collect();
        let mut latest: Vec<Option<Arc<Series>>> = vec![None; pod.containers.len()];
        for &slot in &self.slots {
            let start = slot.minute.0 * 60;
            // A dead node's pods seem to run for ever. One that is still scraped is only cut off from the control plane.
            let lost = pod.node.near(start as f64 + 30.0, reach, reach).and_then(|(node, _)| self.lost.get(node));
            let dead = |container: &Container| {
                lost.map_or(0, |lost| lost.seconds(slot.number) & !container.used.cores.seconds(slot.number))
            };
            let ran = |((_, container), kills): (&(_, Container), &Vec<i64>)| {
                let kill = kills.iter().map(|time| time - start).filter(|second| (0..60).contains(second)).min();
                let limit = kill.and_then(|second| container.kills.as_ref()?.limit.mean(slot.number, 1 << second));
                match (container.running.seconds(slot.number) & !dead(container), kill.zip(limit)) {
                    // One that is killed as it starts is in no sample, and sizing most needs to hear of it.
                    (0, Some((second, _))) => (1 << second, limit),
                    (seconds, _) => (seconds, limit),
                }
            };
            let ran: Vec<(Seconds, Option<f64>)> = pod.containers.iter().zip(&kills).map(ran).collect();
            let all = ran.iter().fold(0, |all, (seconds, _)| all | seconds);
            if all == 0 {
                continue;
            }
            let time = start as f64 + f64::from(all.trailing_zeros() + all.ilog2() + 1) / 2.0;
            let label = namespace.unit.near(start as f64 + 30.0, UNIT_MEMORY, reach);
            let unit = self.units.of(namespace_name, label.map(|label| label.0.as_str()));
            let owner = pod.owner.near(time, reach, reach);
            let top = owner.and_then(|owner| namespace.owners.get(owner)?.near(time, reach, reach));
            let (workload, place) = (workload::name(name, owner, top), pod.node.near(time, reach, reach));
            let longest = ran.iter().map(|(seconds, _)| seconds.count_ones()).max();
            let bytes = |interfaces: &[(Box<str>, Track)]| match place {
                // What it shows is the node's traffic.
                Some((_, true)) => 0.0,
                _ => interfaces.iter().fold(0.0, |sum, (_, track)| sum + track.integral(slot.number)),
            };
            let [sent, received] = [&pod.sent, &pod.received].map(|way| sound(bytes(way)).unwrap_or_default());
            let mut traffic = Some(Traffic { sent, received });
            let spare = [spare(pod, |of| &of.cores, slot.number, &ran), spare(pod, |of| &of.bytes, slot.number, &ran)];

            for (((container_name, container), (seconds, killed_at)), latest) in
                pod.containers.iter().zip(ran).zip(&mut latest)
            {
                if seconds == 0 {
                    continue;
                }
                let node = place.map(|(node, _)| node).or_else(|| container.node.near(time, reach, reach));
                let node = node.map_or("", |node| node);
                let class = self.estate.class(node, self.window, time);
                latest.take_if(|series| {
                    [&series.unit, &series.workload, &series.node, &series.item.class] != [unit, workload, node, class]
                });
                let series = latest.get_or_insert_with(|| {
                    let names = [unit, namespace_name, workload, name, container_name, node];
                    let [unit, namespace, workload, pod, container, node] = names.map(str::to_owned);
                    let item = Item { resource: String::new(), class: class.into() };
                    Arc::new(Series { unit, namespace, workload, item, pod, container, node })
                });
                let mean = |track: &Track| track.mean(slot.number, seconds).and_then(sound);
                let (used, requested) =
                    (&container.used, [&container.requested.cores, &container.requested.bytes].map(mean));
                let is_known = requested != [None; 2] || (slot.has_requests && mean(&container.listed).is_some());
                let of_pod = traffic.take_if(|_| Some(seconds.count_ones()) == longest);
                let spare = if of_pod.is_some() { spare } else { [0.0; 2] };
                let [cores, bytes] = [0, 1].map(|at| requested[at].unwrap_or_default() + spare[at]);
                let row = Row {
                    minute: slot.minute,
                    series: series.clone(),
                    seconds: seconds.count_ones() as u8,
                    used: mean(&used.cores).zip(mean(&used.bytes)).map(|(cores, bytes)| Amount { cores, bytes }),
                    requested: is_known.then_some(Amount { cores, bytes }),
                    pod: of_pod,
                    killed_at,
                };
                self.rows.extend(container.extended.iter().filter_map(|(resource, track)| {
                    let offered = self.estate.offered(node, resource, slot.number)?;
                    Some(holdings::beside(&row, resource, mean(track)?, offered))
                }));
                self.rows.push(row);
            }
        }
    }

    /// The seconds at which kills were first seen.
    fn kills(&self, kills: Option<&Kills>) -> Vec<i64> {
        let Some(Kills { latest, restarts, .. }) = kills else { return Vec::new() };
        // After an outage of kube-state-metrics, every old kill seems to be new.
        let is_news = |time: &f64| self.kube_state.beat_within(*time as i64 - self.window.reach, *time as i64);
        let repeats = restarts.iter().copied().filter(|&time| latest.near(time, 0, 0).is_some());
        latest.onsets().filter(is_news).chain(repeats).map(|time| time as i64).collect()
    }
}
