//! Synthetic samples of the last hour, and their loading by remote write. Times are seconds from the history's start.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use meter::time::{Minute, Period};

use super::server::Server;

pub(crate) const GIB: f64 = (1 << 30) as f64;
/// From before the start to after now.
pub(crate) const ALWAYS: RangeInclusive<i64> = -300..=3600;
const AGE: i64 = 40;

/// One run of a container in the namespace `shop`, unless it says otherwise.
#[derive(Clone)]
pub(crate) struct Life {
    pub(crate) namespace: String,
    pub(crate) pod: String,
    pub(crate) container: &'static str,
    pub(crate) node: &'static str,
    pub(crate) ran: RangeInclusive<i64>,
    /// Cores and GiB.
    pub(crate) used: [f64; 2],
    pub(crate) requested: [f64; 2],
}

impl Life {
    pub(crate) fn of(pod: &str) -> Self {
        let (namespace, pod) = ("shop".into(), pod.into());
        Self { namespace, pod, container: "main", node: "n1", ran: ALWAYS, used: [0.5, 1.0], requested: [1.0, 2.0] }
    }

    pub(crate) fn pod_labels(&self) -> String {
        format!("namespace={} pod={}", self.namespace, self.pod)
    }

    pub(crate) fn labels(&self) -> String {
        format!("{} container={}", self.pod_labels(), self.container)
    }
}

pub(crate) struct History {
    pub(crate) start: Minute,
    /// The labels that the scraper adds, and the second at which it scrapes, for the series that are added next.
    pub(crate) scraper: (&'static str, i64),
    pub(crate) interval: i64,
    series: Vec<(String, Vec<(i64, f64)>)>,
}

impl History {
    pub(crate) fn new() -> Self {
        Self::starting(Minute::now() - AGE)
    }

    pub(crate) fn starting(start: Minute) -> Self {
        Self { start, scraper: ("job=a", 0), interval: 15, series: Vec::new() }
    }

    pub(crate) fn minutes(&self, from: i64, to: i64) -> Period {
        Period { from: self.start + from, to: self.start + to }
    }

    pub(crate) fn time(&self, second: i64) -> f64 {
        (self.start.0 * 60 + second) as f64
    }

    /// The series is a metric's name and its labels, as `name a=b c=d`.
    pub(crate) fn add(&mut self, series: &str, when: RangeInclusive<i64>, value: impl Fn(i64) -> f64) {
        let (scraper, phase) = self.scraper;
        let past = *when.start()..=(*when.end()).min(AGE * 60);
        let samples = past.filter(|t| (t - phase) % self.interval == 0).map(|t| (t, value(t))).collect();
        self.series.push((format!("__name__={series} {scraper}"), samples));
    }

    pub(crate) fn cadvisor(&mut self, life: &Life) {
        let (start, [cores, gib]) = (*life.ran.start(), life.used);
        let labels = format!("{} id=/kubepods/{start}", life.labels());
        let cpu = format!("container_cpu_usage_seconds_total {labels} cpu=total");
        self.add(&cpu, life.ran.clone(), |t| cores * (t - start) as f64);
        self.add(&format!("container_memory_working_set_bytes {labels}"), life.ran.clone(), |_| gib * GIB);
    }

    /// The pod exists for the given time, and has finished if that outlasts its run.
    pub(crate) fn kube_state(&mut self, life: &Life, exists: RangeInclusive<i64>) {
        let uid = format!("uid=u{}", exists.start());
        let (pod, container) = (format!("{} {uid}", life.pod_labels()), format!("{} {uid}", life.labels()));
        let (start, end, gone) = (*life.ran.start(), *life.ran.end(), *exists.end());
        let (started, completed) = (self.time(start), self.time(end));
        self.add(&format!("kube_pod_info {pod} node={} host_network=false", life.node), exists.clone(), |_| 1.0);
        self.add(&format!("kube_pod_container_state_started {container}"), start.max(*exists.start())..=gone, |_| {
            started
        });
        self.add(&format!("kube_pod_completion_time {pod}"), end + 1..=gone, |_| completed);
        let is_running = |t| f64::from(life.ran.contains(&t));
        self.add(&format!("kube_pod_container_status_running {container}"), exists.clone(), is_running);
        for (resource, amount) in [("cpu", life.requested[0]), ("memory", life.requested[1] * GIB)] {
            if amount > 0.0 {
                let series = format!("kube_pod_container_resource_requests {container} resource={resource}");
                self.add(&series, exists.clone(), |_| amount);
            }
        }
    }

    /// Both exporters' series, for a pod that exists only while it runs.
    pub(crate) fn pod(&mut self, life: &Life) {
        self.cadvisor(life);
        self.kube_state(life, life.ran.clone());
    }

    /// Drops the samples of some time from the series that have this text in their names or labels.
    pub(crate) fn lose(&mut self, text: &str, when: RangeInclusive<i64>) {
        for (_, samples) in self.series.iter_mut().filter(|(labels, _)| labels.contains(text)) {
            samples.retain(|(t, _)| !when.contains(t));
        }
    }

    /// Takes away what the scraper saw in those seconds.
    pub(crate) fn forget(&mut self, scraper: &str, when: RangeInclusive<i64>) {
        let own = self.series.iter_mut().filter(|(labels, _)| labels.ends_with(scraper));
        own.for_each(|(_, samples)| samples.retain(|(t, _)| !when.contains(t)));
    }

    /// As an exporter would give them to a scraper, each sample with its time.
    pub(crate) fn page(&self) -> String {
        let mut page = String::new();
        for (labels, samples) in &self.series {
            let mut labels: BTreeMap<_, _> = labels.split(' ').filter_map(|pair| pair.split_once('=')).collect();
            let name = labels.remove("__name__").unwrap();
            let labels = Vec::from_iter(labels.iter().map(|(name, value)| format!("{name}={value:?}"))).join(",");
            page.extend(
                samples.iter().map(|(t, value)| format!("{name}{{{labels}}} {value} {}\n", self.time(*t) * 1e3)),
            );
        }
        page
    }

    pub(crate) fn load(&self, server: &Server) {
        self.load_part(server, i64::MIN..=i64::MAX);
    }

    pub(crate) fn load_part(&self, server: &Server, when: RangeInclusive<i64>) {
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        for chunk in self.series.chunks(5000) {
            let mut request = Vec::new();
            for (labels, samples) in chunk {
                let mut series = Vec::new();
                for (name, value) in
                    labels.split(' ').filter_map(|pair| pair.split_once('=')).collect::<BTreeMap<_, _>>()
                {
                    let mut label = Vec::new();
                    field(&mut label, 1, name.as_bytes());
                    field(&mut label, 2, value.as_bytes());
                    field(&mut series, 1, &label);
                }
                for (t, value) in samples.iter().filter(|(t, _)| when.contains(t)) {
                    let mut sample = [&[1 << 3 | 1][..], &value.to_le_bytes(), &[2 << 3]].concat();
                    varint(&mut sample, self.time(*t) as usize * 1000);
                    field(&mut series, 2, &sample);
                }
                field(&mut request, 1, &series);
            }
            let post = agent.post(server.url() + "/api/v1/write").header("content-encoding", "snappy");
            post.content_type("application/x-protobuf").send(&snappy(&request)[..]).unwrap();
        }
        // VictoriaMetrics shows new samples only after a second or so. Prometheus has no such path.
        let flushed = agent.get(server.url() + "/internal/force_flush").call();
        assert!(matches!(flushed, Ok(_) | Err(ureq::Error::StatusCode(404))), "{flushed:?}");
    }
}

fn varint(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// A protobuf field of bytes.
fn field(out: &mut Vec<u8>, number: u8, bytes: &[u8]) {
    out.push(number << 3 | 2);
    varint(out, bytes.len());
    out.extend_from_slice(bytes);
}

/// A Snappy block of one literal, which is no shorter than its text.
fn snappy(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    varint(&mut out, bytes.len());
    out.push(63 << 2);
    out.extend_from_slice(&(bytes.len() as u32 - 1).to_le_bytes());
    out.extend_from_slice(bytes);
    out
}
