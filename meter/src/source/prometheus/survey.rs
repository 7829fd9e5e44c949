//! Asks for each metric of a window in turn, and keeps what its series say of each container.

use std::collections::BTreeMap;

use super::answer::Labels;
use super::client::{Client, OF_SCHEDULER, Selector};
use super::clusters::{self, Sightings};
use super::config::Exporter;
use super::estate::Estate;
use super::facts::Pulse;
use super::objects::{Container, Namespace, Pod, Resources, entry};
use super::senders::Senders;
use super::track::{Sample, Span, Track, Window};
use super::workload::Owner;
use super::{Config, Error};
use crate::source::Classes;

/// What bounds our memory. A window of one minute may hold more.
pub(super) const MAX_CONTAINER_MINUTES: i64 = 150_000;
/// For how many seconds a namespace keeps its unit while kube-state-metrics is away.
pub(super) const UNIT_MEMORY: i64 = 3600;

/// cAdvisor also has a series for each pod's cgroup and pause container, and may have one for each CPU.
const CONTAINERS: &str = r#"container!="",container!="POD",pod!="""#;
pub(super) const CPU_USE: (&str, &str) =
    ("container_cpu_usage_seconds_total", r#"container!="",container!="POD",pod!="",cpu=~"total|""#);
pub(super) const CPU_AND_MEMORY: &str = r#"resource=~"cpu|memory""#;
pub(super) const EXTENDED: &str = r#"unit="integer",resource!="pods""#;

pub(super) struct Survey {
    pub window: Window,
    pub namespaces: BTreeMap<Box<str>, Namespace>,
    pub containers: i64,
    pub estate: Estate,
    /// When the control plane did not hear from each node.
    pub lost: BTreeMap<Box<str>, Track>,
    pub cadvisor: Pulse,
    pub kube_state: Pulse,
    pub requests: Pulse,
}

/// Keeps those of the samples' values, which are times, that can bear on the window.
fn add_times(times: &mut Vec<f64>, window: Window, samples: &[Sample]) {
    for sample in samples {
        if sample.value >= (window.start() - window.reach) as f64 && !times.contains(&sample.value) {
            times.push(sample.value);
        }
    }
}

/// Gives only the series whose senders are believed.
pub(super) struct Believed<'a> {
    pub client: &'a Client,
    pub senders: Senders<'a>,
}

impl Survey {
    pub(super) fn take(client: &Client, config: &Config, classes: &Classes, window: Window) -> Result<Self, Error> {
        let senders = Senders::find(client, config, window)?;
        clusters::check_ages(client, &senders, window)?;
        let client = &Believed { client, senders };
        let mut survey = Self {
            window,
            namespaces: BTreeMap::new(),
            containers: 0,
            estate: Estate::default(),
            lost: BTreeMap::new(),
            cadvisor: Pulse::new(window),
            kube_state: Pulse::new(window),
            requests: Pulse::new(window),
        };
        survey.running(client)?;
        if survey.containers > 0 {
            survey.estate(client, classes)?;
            survey.names(client)?;
            survey.amounts(client)?;
            survey.kills(client, "kube_pod_container")?;
            survey.kills(client, "kube_pod_init_container")?;
        }
        Ok(survey)
    }

    fn is_too_large(&self) -> bool {
        self.window.period.minutes() > 1 && self.containers * self.window.period.minutes() > MAX_CONTAINER_MINUTES
    }

    pub(super) fn ask(
        &mut self,
        Believed { client, senders }: &Believed,
        wanted: (&str, &str),
        mut visit: impl FnMut(&mut Self, &Labels, &[Sample]) -> Option<()>,
    ) -> Result<(), Error> {
        client.series(Selector::new(wanted, self.window), &mut |labels: &mut Labels, samples| {
            let is_believed = match wanted.0 {
                OF_SCHEDULER => senders.is_from_system(labels),
                metric => senders.believes(Exporter::of(metric), labels),
            };
            if !self.is_too_large() && is_believed {
                labels.honour();
                visit(self, labels, samples);
            }
        })?;
        if self.is_too_large() { Err(Error::Limit("the window has too many containers".into())) } else { Ok(()) }
    }

    fn pod(&mut self, labels: &Labels) -> Option<&mut Pod> {
        self.namespaces.get_mut(&*labels.namespace)?.pods.get_mut(&*labels.pod)
    }

    fn container(&mut self, labels: &Labels) -> Option<&mut Container> {
        self.pod(labels)?.containers.iter_mut().find(|(name, _)| **name == *labels.container).map(|(_, found)| found)
    }

    fn meet_pod(&mut self, labels: &Labels) -> Option<&mut Pod> {
        let namespace = self.namespaces.entry(labels.namespace.as_str().into()).or_default();
        (!labels.pod.is_empty()).then(|| namespace.pods.entry(labels.pod.as_str().into()).or_default())
    }

    /// Makes the container if it is new. Its pod's completions come with it.
    fn meet(&mut self, labels: &Labels) -> Option<(&mut Container, &[f64])> {
        if [&labels.namespace, &labels.pod, &labels.container].iter().any(|name| name.is_empty()) {
            return None;
        }
        self.containers += i64::from(self.container(labels).is_none());
        let pod = self.meet_pod(labels)?;
        Some((entry(&mut pod.containers, &labels.container), &pod.completions))
    }

    /// A container ran when either exporter shows that it did.
    fn running(&mut self, client: &Believed) -> Result<(), Error> {
        let window = self.window;
        self.ask(client, ("kube_pod_container_state_started", ""), |survey, labels, samples| {
            survey.meet(labels).map(|(container, _)| add_times(&mut container.starts, window, samples))
        })?;
        self.ask(client, ("kube_pod_completion_time", ""), |survey, labels, samples| {
            survey.pod(labels).map(|pod| add_times(&mut pod.completions, window, samples))
        })?;
        self.ask(client, ("kube_pod_start_time", ""), |survey, labels, samples| {
            survey.meet_pod(labels).map(|pod| add_times(&mut pod.starts, window, samples))
        })?;
        self.ask(client, ("kube_pod_status_initialized_time", ""), |survey, labels, samples| {
            survey.pod(labels).map(|pod| add_times(&mut pod.initialisations, window, samples))
        })?;
        for (metric, is_init) in
            [("kube_pod_container_status_running", false), ("kube_pod_init_container_status_running", true)]
        {
            self.ask(client, (metric, ""), |survey, labels, samples| {
                survey.kube_state.add(samples);
                let unseen = survey.pod(labels).filter(|_| is_init).map(|pod| unseen(window, pod, samples));
                let (container, completions) = survey.meet(labels)?;
                container.unseen.extend(unseen.into_iter().flatten());
                container.listed.add_gauge(window, samples);
                container.running.add(window, running(window, samples, &container.starts, completions));
                Some(())
            })?;
        }
        self.namespaces
            .values_mut()
            .flat_map(|one| one.pods.values_mut())
            .for_each(|pod| share_initialisation(window, pod));
        let mut clusters = Sightings::default();
        self.ask(client, CPU_USE, |survey, labels, samples| {
            clusters.add(&labels.cluster, samples);
            survey.cadvisor.add(samples);
            let (container, _) = survey.meet(labels)?;
            container.running.add_presence(window, samples);
            container.used.cores.add_counter(window, samples, &container.starts);
            (!labels.node.is_empty()).then(|| container.node.add(window, samples, &labels.node.as_str().into()))
        })?;
        clusters.check_names()
    }

    fn names(&mut self, client: &Believed) -> Result<(), Error> {
        let window = self.window;
        self.ask(client, ("kube_namespace_labels", ""), |survey, labels, samples| {
            survey
                .namespaces
                .get_mut(&*labels.namespace)
                .map(|namespace| namespace.unit.add(window, samples, &std::cmp::Reverse(labels.unit.clone())))
        })?;
        self.ask(client, ("kube_pod_info", r#"node!="""#), |survey, labels, samples| {
            let place = (labels.node.as_str().into(), labels.host_network == "true");
            survey.pod(labels).map(|pod| pod.node.add(window, samples, &place))
        })?;
        self.ask(client, ("kube_pod_owner", ""), |survey, labels, samples| {
            let owner = Owner::of(labels);
            survey.pod(labels)?.owner.add(window, samples, &owner);
            survey.namespaces.get_mut(&*labels.namespace)?.owners.entry(owner).or_default();
            Some(())
        })?;
        for metric in ["kube_replicaset_owner", "kube_job_owner"] {
            self.ask(client, (metric, ""), |survey, labels, samples| {
                let owned = match metric {
                    "kube_job_owner" => Owner::Job(labels.job_name.as_str().into()),
                    _ => Owner::ReplicaSet(labels.replicaset.as_str().into()),
                };
                let owners = &mut survey.namespaces.get_mut(&*labels.namespace)?.owners;
                owners.get_mut(&owned).map(|owner| owner.add(window, samples, &Owner::of(labels)))
            })?;
        }
        Ok(())
    }

    fn amounts(&mut self, client: &Believed) -> Result<(), Error> {
        let window = self.window;
        self.ask(client, ("container_memory_working_set_bytes", CONTAINERS), |survey, labels, samples| {
            survey.container(labels).map(|container| container.used.bytes.add_gauge(window, samples))
        })?;
        for metric in ["kube_pod_container_resource_requests", "kube_pod_init_container_resource_requests"] {
            self.ask(client, (metric, CPU_AND_MEMORY), |survey, labels, samples| {
                survey.requests.add(samples);
                survey.container(labels).map(|container| container.requested.add(window, labels, samples))
            })?;
            self.ask(client, (metric, EXTENDED), |survey, labels, samples| {
                survey
                    .container(labels)
                    .map(|one| entry(&mut one.extended, &labels.resource).add_gauge(window, samples))
            })?;
        }
        self.ask(client, (OF_SCHEDULER, CPU_AND_MEMORY), |survey, labels, samples| {
            survey.pod(labels).map(|pod| pod.whole.get_or_insert_default().add(window, labels, samples))
        })?;
        for (metric, is_sent) in
            [("container_network_transmit_bytes_total", true), ("container_network_receive_bytes_total", false)]
        {
            self.ask(client, (metric, r#"pod!="",interface!="lo""#), |survey, labels, samples| {
                // Such a pod has a series for each of the node's interfaces, which may be hundreds.
                let pod = survey.pod(labels).filter(|pod| !pod.node.is_always(|(_, host_network)| *host_network))?;
                let interfaces = if is_sent { &mut pod.sent } else { &mut pod.received };
                entry(interfaces, &labels.interface).add_counter(window, samples, &[]);
                Some(())
            })?;
        }
        for (metric, is_cpu) in [("kube_pod_overhead_cpu_cores", true), ("kube_pod_overhead_memory_bytes", false)] {
            self.ask(client, (metric, ""), |survey, labels, samples| {
                let Resources { cores, bytes } = &mut **survey.pod(labels)?.overhead.get_or_insert_default();
                (if is_cpu { cores } else { bytes }).add_gauge(window, samples);
                Some(())
            })?;
        }
        self.ask(
            client,
            ("kube_node_status_condition", r#"condition="Ready",status="unknown""#),
            |survey, labels, samples| {
                for lost in samples.split(|sample| sample.value == 0.0).filter(|run| !run.is_empty()) {
                    survey.lost.entry(labels.node.as_str().into()).or_default().add_presence(window, lost);
                }
                Some(())
            },
        )
    }

    /// `family` starts the names of the metrics of ordinary containers, or of init containers and sidecars.
    fn kills(&mut self, client: &Believed, family: &str) -> Result<(), Error> {
        let (window, mut has_any) = (self.window, false);
        for metric in
            [&format!("{family}_status_terminated_reason"), &format!("{family}_status_last_terminated_reason")]
        {
            self.ask(client, (metric, r#"reason="OOMKilled""#), |survey, labels, samples| {
                let samples: Vec<_> = samples.iter().copied().filter(|sample| sample.value > 0.0).collect();
                let container = survey.container(labels).filter(|_| !samples.is_empty())?;
                container.kills.get_or_insert_default().latest.add(window, &samples, &());
                has_any = true;
                Some(())
            })?;
        }
        if !has_any {
            return Ok(());
        }
        self.ask(client, (&format!("{family}_status_restarts_total"), ""), |survey, labels, samples| {
            let rises =
                window.runs(samples).flat_map(|run| run.windows(2)).filter(|pair| pair[1].value > pair[0].value);
            survey.container(labels)?.kills.as_mut().map(|kills| kills.restarts.extend(rises.map(|pair| pair[1].time)))
        })?;
        self.ask(client, (&format!("{family}_resource_limits"), r#"resource="memory""#), |survey, labels, samples| {
            survey.container(labels)?.kills.as_mut().map(|kills| kills.limit.add_gauge(window, samples))
        })
    }
}

/// When a container ran, by samples of 1 and 0. Its starts and completions place the ends, even between two zeros.
fn running(window: Window, samples: &[Sample], starts: &[f64], completions: &[f64]) -> Vec<Span> {
    let span = |before: Option<&Sample>, sample: &Sample| {
        let from = before.filter(|before| before.value > 0.0).map(|before| before.time);
        let from = from.or_else(|| window.latest(starts, sample.time))?;
        let completed =
            || completions.iter().copied().filter(|end| (from..=sample.time).contains(end)).min_by(f64::total_cmp);
        Some(Span { from, to: if sample.value > 0.0 { sample.time } else { completed()? }, value: 1.0 })
    };
    let pairs = window.runs(samples).flat_map(|run| [None].into_iter().chain(run.iter().map(Some)).zip(run));
    pairs.filter_map(|(before, sample)| span(before, sample)).collect()
}

/// The pod's short initialisations in which these samples of an init container do not have it running.
fn unseen(window: Window, pod: &Pod, samples: &[Sample]) -> Vec<Span> {
    let spans = pod
        .initialisations
        .iter()
        .filter_map(|&to| Some(Span { from: window.latest(&pod.starts, to)?, to, value: 1.0 }));
    spans
        .filter(|span| !samples.iter().any(|one| one.value > 0.0 && (span.from..=span.to).contains(&one.time)))
        .collect()
}

/// Nothing tells when each of those ran, so they share the time evenly.
fn share_initialisation(window: Window, pod: &mut Pod) {
    let mut sharers: Vec<&mut Container> =
        pod.containers.iter_mut().map(|(_, one)| one).filter(|one| !one.unseen.is_empty()).collect();
    let count = sharers.len() as f64;
    for (turn, container) in sharers.iter_mut().enumerate() {
        for Span { from, to, value } in std::mem::take(&mut container.unseen) {
            let at = |turn: usize| from + (to - from) * turn as f64 / count;
            container.running.add(window, [Span { from: at(turn), to: at(turn + 1), value }]);
        }
    }
}
