//! One pod's figures for the minutes that are not closed yet.

use std::sync::Arc;

use super::objects::{Pod, Run};
use super::summary::{PodStats, Sample};
use crate::row::{Amount, Item, Row, Series, Traffic};
use crate::source::holdings;
use crate::time::{Minute, Period};

/// A pod that takes the name of another on the same node goes on in its account.
#[derive(Default)]
pub(super) struct Account {
    /// The listing in which it was last seen, while it exists.
    pub(super) listing: Option<u64>,
    workload: String,
    host_network: bool,
    containers: Vec<Container>,
    traffic: Counter,
}

#[derive(Default)]
struct Container {
    /// Rows share it. Its names are brought up to date when a minute is closed.
    series: Arc<Series>,
    requested: Amount,
    extended: Vec<(String, f64)>,
    memory_limit: f64,
    runs: Vec<Run>,
    usage: Counter,
}

/// Two sums for each minute, and the seconds of it that they cover.
#[derive(Default)]
struct Counter {
    last: Option<Sample>,
    minutes: Vec<(Minute, f64, [f64; 2])>,
}

impl Counter {
    /// Spreads what happened since the last sample evenly over the open minutes in between.
    fn add(&mut self, sample: Sample, is_newborn: bool, open: Period, rates: impl Fn(Sample, f64) -> [f64; 2]) {
        if self.last.is_some_and(|last| sample.time <= last.time) {
            return;
        }
        let same_life = self.last.replace(sample).filter(|last| (last.started - sample.started).abs() < 1.0);
        // What started long ago has a total that says nothing of now.
        let from_birth = (is_newborn && sample.started >= (open.from.0 * 60) as f64 && sample.time > sample.started)
            .then_some(Sample { time: sample.started, values: [0.0; 2], ..sample });
        let Some(before) = same_life.or(from_birth) else { return };
        let rates = rates(before, sample.time - before.time);
        if rates.iter().any(|rate| *rate < 0.0) {
            return;
        }
        let first = open.from.0.max(before.time as i64 / 60);
        for minute in first..open.to.0.min(sample.time as i64 / 60 + 1) {
            let span = sample.time.min((minute * 60 + 60) as f64) - before.time.max((minute * 60) as f64);
            if self.minutes.last().is_none_or(|last| last.0 != Minute(minute)) {
                self.minutes.reserve_exact(1);
                self.minutes.push((Minute(minute), 0.0, [0.0; 2]));
            }
            if let Some((_, covered, sums)) = self.minutes.last_mut() {
                *covered += span;
                *sums = [sums[0] + rates[0] * span, sums[1] + rates[1] * span];
            }
        }
    }

    fn close(&mut self, minute: Minute) -> Option<(f64, [f64; 2])> {
        let found = self.minutes.iter().find(|one| one.0 == minute && one.1 > 0.0).map(|one| (one.1, one.2));
        self.minutes.retain(|one| one.0 > minute);
        found
    }
}

impl Container {
    /// cAdvisor's start of a container can move forward while its counters go on, so the API server's word decides.
    fn is_no_older_than(&self, sample: Sample) -> bool {
        self.runs.iter().all(|run| run.end.is_some() || run.start as f64 > sample.started - 10.0)
    }
}

impl Account {
    pub(super) fn declare(&mut self, pod: &Pod, now: i64) {
        (self.workload, self.host_network) = (pod.workload(), pod.spec.host_network);
        let mut declared = pod.containers();
        for new in &declared {
            if !self.containers.iter().any(|known| known.series.container == new.name) {
                let series = Arc::new(Series { container: new.name.into(), ..Series::default() });
                self.containers.reserve_exact(1);
                self.containers.push(Container { series, ..Container::default() });
            }
        }
        for container in &mut self.containers {
            let mut runs = Vec::new();
            if let Some(declared) = declared.iter_mut().find(|one| one.name == container.series.container) {
                (container.requested, container.memory_limit) = (declared.requested, declared.memory_limit);
                container.extended = std::mem::take(&mut declared.extended);
                runs = std::mem::take(&mut declared.runs);
            }
            // A run that the status no longer shows has ended, at the latest when the next began.
            for mut old in container.runs.drain(..) {
                if !runs.iter().any(|run| run.start == old.start) {
                    let next = runs.iter().map(|run| run.start).filter(|start| *start > old.start).min();
                    old.end = old.end.or(next).or(Some(now));
                    runs.push(old);
                }
            }
            runs.shrink_to_fit();
            container.runs = runs;
        }
        if pod.has_finished() {
            // An evicted pod's status may still say that a container runs. It is not known until when it did.
            self.end(now);
        }
    }

    pub(super) fn end(&mut self, now: i64) {
        for run in self.containers.iter_mut().flat_map(|container| &mut container.runs) {
            run.end.get_or_insert(now);
        }
    }

    pub(super) fn observe(&mut self, stats: &PodStats, open: Period) {
        // A pod on the host's network is given the whole node's traffic.
        if let Some(sample) = stats.sample().filter(|_| !self.host_network) {
            let is_newborn = self.containers.iter().all(|container| container.is_no_older_than(sample));
            self.traffic.add(sample, is_newborn, open, |before, span| {
                [0, 1].map(|i| (sample.values[i] - before.values[i]) / span)
            });
        }
        for stats in stats.containers.iter().flatten() {
            let container = self.containers.iter_mut().find(|known| known.series.container == stats.name);
            let Some((container, sample)) = container.zip(stats.sample()) else { continue };
            let [core_seconds, bytes] = sample.values;
            container.usage.add(
                sample,
                container.is_no_older_than(sample),
                open,
                |Sample { values: before, .. }, span| {
                    [(core_seconds - before[0]) / span, if before[1] > 0.0 { (before[1] + bytes) / 2.0 } else { bytes }]
                },
            );
        }
    }

    /// Adds the minute's rows. `whose` has the unit, the namespace, the pod, the node and its class.
    pub(super) fn close(&mut self, minute: Minute, whose: [&str; 5], offered: &[(String, f64)], rows: &mut Vec<Row>) {
        let (from, to, first) = (minute.0 * 60, minute.0 * 60 + 60, rows.len());
        let [unit, namespace, pod, node, class] = whose;
        for container in &mut self.containers {
            let used = container.usage.close(minute);
            let overlap = |run: &Run| (run.end.unwrap_or(to).min(to) - run.start.max(from)).max(0);
            let seconds = container.runs.iter().map(overlap).sum::<i64>().min(60) as u8;
            let killed = |run: &Run| run.out_of_memory && run.end.is_some_and(|end| (from + 1..=to).contains(&end));
            let killed = container.runs.iter().any(killed) && container.memory_limit > 0.0;
            container.runs.retain(|run| run.end.is_none_or(|end| end > to));
            if seconds == 0 {
                continue;
            }
            if container.series.unit != unit
                || container.series.workload != self.workload
                || container.series.item.class != class
            {
                let names = [unit, namespace, &self.workload, pod, &container.series.container, node];
                let [unit, namespace, workload, pod, name, node] = names.map(str::to_owned);
                let item = Item { resource: String::new(), class: class.into() };
                container.series = Arc::new(Series { unit, namespace, workload, item, pod, container: name, node });
            }
            let row = Row {
                minute,
                series: container.series.clone(),
                seconds,
                used: used.map(|(covered, [cores, bytes])| Amount { cores, bytes }.times(1.0 / covered)),
                requested: Some(container.requested),
                pod: None,
                killed_at: killed.then_some(container.memory_limit),
            };
            let extended = offered.iter().filter_map(|(resource, all)| {
                let (_, quantity) = container.extended.iter().find(|(name, _)| name == resource)?;
                Some(holdings::beside(&row, resource, *quantity, *all))
            });
            let extended: Vec<Row> = extended.collect();
            // The container's own row comes first, so that it is the one to carry the pod.
            rows.extend([row].into_iter().chain(extended));
        }
        let [sent, received] = self.traffic.close(minute).map_or([0.0; 2], |(_, bytes)| bytes);
        if let Some(longest) = rows[first..].iter_mut().rev().max_by_key(|row| row.seconds) {
            longest.pod = Some(Traffic { sent, received });
        }
    }

    /// Whether it has nothing more to charge.
    pub(super) fn is_settled(&self) -> bool {
        self.containers.iter().all(|container| container.runs.is_empty())
    }
}
