//! A cluster's nodes, volumes and load balancers.

use std::collections::BTreeMap;

use super::Error;
use super::answer::{AllLabels, Labels};
use super::client::Selector;
use super::config::Exporter;
use super::facts::Facts;
use super::objects::{Resources, entry};
use super::survey::{Believed, CPU_AND_MEMORY, EXTENDED, Survey};
use super::track::{Track, WHOLE_MINUTE, Window};
use crate::row::Amount;
use crate::source::Classes;
use crate::source::holdings::{Holding, Stock};

#[derive(Default)]
pub(super) struct Estate {
    pub nodes: BTreeMap<Box<str>, Node>,
    volumes: BTreeMap<Box<str>, Volume>,
    /// By namespace and name.
    balancers: BTreeMap<[Box<str>; 2], Track>,
}

#[derive(Default)]
pub(super) struct Node {
    pub allocatable: Resources,
    extended: Vec<(Box<str>, Track)>,
    class: Facts<Box<str>>,
}

#[derive(Default)]
struct Volume {
    bytes: Track,
    class: Facts<Box<str>>,
    claim: Facts<[Box<str>; 2]>,
    bound: Facts<()>,
}

/// As kube-state-metrics names a label: `label_`, and then the key in snake case.
fn exported(key: &str) -> String {
    let mut name = String::from("label_");
    for (before, c) in std::iter::once('_').chain(key.chars()).zip(key.chars()) {
        name.extend(
            (c.is_ascii_uppercase() && (before.is_ascii_lowercase() || before.is_ascii_digit())).then_some('_'),
        );
        name.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' });
    }
    name
}

impl Survey {
    fn node(&mut self, labels: &Labels) -> &mut Node {
        self.estate.nodes.entry(labels.node.as_str().into()).or_default()
    }

    fn volume(&mut self, labels: &Labels) -> Option<&mut Volume> {
        self.estate.volumes.get_mut(&*labels.persistentvolume)
    }

    pub(super) fn estate(&mut self, client: &Believed, classes: &Classes) -> Result<(), Error> {
        let window = self.window;
        self.ask(client, ("kube_node_status_allocatable", CPU_AND_MEMORY), |survey, labels, samples| {
            survey.node(labels).allocatable.add(window, labels, samples);
            Some(())
        })?;
        self.ask(client, ("kube_node_status_allocatable", EXTENDED), |survey, labels, samples| {
            entry(&mut survey.node(labels).extended, &labels.resource).add_gauge(window, samples);
            Some(())
        })?;
        if !classes.0.is_empty() {
            client.client.series(
                Selector::new(("kube_node_labels", ""), window),
                &mut |all: &mut AllLabels, samples| {
                    let mut labels = Labels::among(all);
                    if client.senders.believes(Exporter::KubeState, &labels) {
                        labels.honour();
                        self.node(&labels).class.add(
                            window,
                            samples,
                            &classes.class(|key| all.get(&exported(key))).into(),
                        );
                    }
                },
            )?;
        }
        self.ask(client, ("kube_service_status_load_balancer_ingress", ""), |survey, labels, samples| {
            // Its unit is asked for even if it has no pod.
            survey.namespaces.entry(labels.namespace.as_str().into()).or_default();
            let key = [&labels.namespace, &labels.service].map(|name| name.as_str().into());
            survey.estate.balancers.entry(key).or_default().add_presence(window, samples);
            Some(())
        })?;
        self.volumes(client)
    }

    fn volumes(&mut self, client: &Believed) -> Result<(), Error> {
        let window = self.window;
        self.ask(client, ("kube_persistentvolume_capacity_bytes", ""), |survey, labels, samples| {
            survey
                .estate
                .volumes
                .entry(labels.persistentvolume.as_str().into())
                .or_default()
                .bytes
                .add_gauge(window, samples);
            Some(())
        })?;
        if self.estate.volumes.is_empty() {
            return Ok(());
        }
        self.ask(client, ("kube_persistentvolume_info", ""), |survey, labels, samples| {
            survey.volume(labels).map(|volume| volume.class.add(window, samples, &labels.storageclass.as_str().into()))
        })?;
        self.ask(client, ("kube_persistentvolume_status_phase", r#"phase="Bound""#), |survey, labels, samples| {
            let samples: Vec<_> = samples.iter().copied().filter(|sample| sample.value > 0.0).collect();
            survey.volume(labels).map(|volume| volume.bound.add(window, &samples, &()))
        })?;
        self.ask(client, ("kube_persistentvolume_claim_ref", ""), |survey, labels, samples| {
            survey.namespaces.entry(labels.claim_namespace.as_str().into()).or_default();
            let claim = [&labels.claim_namespace, &labels.name].map(|name| name.as_str().into());
            survey.volume(labels).map(|volume| volume.claim.add(window, samples, &claim))
        })
    }
}

impl Estate {
    pub(super) fn offered(&self, node: &str, resource: &str, minute: u8) -> Option<f64> {
        let (_, track) = self.nodes.get(node)?.extended.iter().find(|(name, _)| **name == *resource)?;
        track.mean(minute, WHOLE_MINUTE).filter(|quantity| *quantity > 0.0)
    }

    pub(super) fn class(&self, node: &str, window: Window, time: f64) -> &str {
        let class = self.nodes.get(node).and_then(|node| node.class.near(time, window.reach, window.reach));
        class.map_or("", |class| class)
    }

    /// Of the window's minute of this number.
    pub(super) fn stock<'a>(
        &self,
        window: Window,
        minute: u8,
        is_alive: impl Fn(&str) -> bool,
        unit: impl Fn(&str, f64) -> &'a str,
    ) -> Stock {
        let (mut stock, time) = (Stock::default(), (window.start() + i64::from(minute) * 60 + 30) as f64);
        let mean = |track: &Track| track.integral(minute) / 60.0;
        for (name, node) in self.nodes.iter().filter(|(name, _)| is_alive(name)) {
            let allocatable = Amount { cores: mean(&node.allocatable.cores), bytes: mean(&node.allocatable.bytes) };
            let extended = node.extended.iter().map(|(resource, track)| (resource.to_string(), mean(track)));
            stock.offer(self.class(name, window, time), allocatable, extended);
        }
        for (name, volume) in &self.volumes {
            let (class, claim) = (volume.class.near(time, window.reach, window.reach), volume.claim.near(time, 30, 30));
            let claim = volume.bound.near(time, 30, 30).and(claim).map(|[namespace, name]| [&**namespace, &**name]);
            let holding = Holding::volume(name, claim, class.map_or("", |class| class), mean(&volume.bytes));
            stock.hold(&holding, unit(&holding.namespace, time), 1.0);
        }
        for ([namespace, name], presence) in &self.balancers {
            stock.hold(&Holding::load_balancer(namespace, name), unit(namespace, time), mean(presence));
        }
        stock
    }
}
