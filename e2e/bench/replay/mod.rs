//! Our sizing beside KRR's rule and VPA's, replayed over recorded usage.
//!
//! ```text
//! trace -> demand, cut off at the rule's limits -> what the rule has seen -> its next size -> score
//! ```

mod rules;
mod trace;

use std::path::Path;

use anyhow::{Result, ensure};
use sizing::{Both, Pair, Resource};

use self::rules::{Krr, Ours, Provisioned, Rule, Seen, Vpa};
use self::trace::{DAY, GIB, Point};
use crate::results::{Results, Samples, Target};

/// The longest history that any of the rules asks for. A machine has its provisioned size until then.
const WARM_UP: usize = 14 * DAY;
/// The top of our range of requests. Above it we look cheap only because we stop, so those machines count apart.
const RANGE: Both<f64> = Both { cpu: 4000.0, memory: 16.0 * GIB };

type Contender = (&'static str, fn() -> Box<dyn Rule>);

/// VPA keeps the ratio of limit to request that a template has, so it runs with KRR's ratios and with ours.
const CONTENDERS: [Contender; 5] = [
    ("ours", || Box::new(Ours::default())),
    ("KRR", || Box::new(Krr)),
    ("VPA with KRR's ratios", || Box::new(Vpa::new(Both { cpu: f64::INFINITY, memory: 1.0 }))),
    ("VPA with our ratios", || Box::new(Vpa::new(Both { cpu: 5.0, memory: 5.0 }))),
    ("as provisioned", || Box::new(Provisioned)),
];

/// Sums over the samples after the warm-up.
#[derive(Default)]
struct Score {
    samples: f64,
    requested: Both<f64>,
    unused: Both<f64>,
    over: Both<Pair<f64>>,
    /// Samples in a row that are over the memory limit count as one kill.
    kills: f64,
}

impl Score {
    fn replay(&mut self, trace: &[Point], rule: &mut dyn Rule) -> Result<()> {
        let mut past: Vec<Seen> = Vec::with_capacity(trace.len());
        let mut chosen = None;
        for Point { demand, provisioned } in trace {
            let is_scored = past.len() >= WARM_UP;
            if is_scored {
                chosen = rule.resize(&past)?.or(chosen);
            }
            let size = chosen.unwrap_or_else(|| Both::from_fn(|resource| Pair::from_fn(|_| provisioned[resource])));
            let used = Both::from_fn(|resource| demand[resource].min(size[resource].limit));
            let is_killed = demand.memory > size.memory.limit;
            if is_scored {
                self.samples += 1.0;
                self.kills += f64::from(is_killed && !past.last().is_some_and(|last| last.is_killed));
                for resource in Resource::ALL {
                    let Pair { request, limit } = size[resource];
                    ensure!(0.0 < request && request <= limit, "a request of {request} has a limit of {limit}");
                    self.requested[resource] += request;
                    self.unused[resource] += (request - used[resource]).max(0.0);
                    self.over[resource].request += f64::from(demand[resource] > request);
                    self.over[resource].limit += f64::from(demand[resource] > limit);
                }
            }
            past.push(Seen { used, size, is_killed });
        }
        Ok(())
    }

    fn figures(&self, machines: usize) -> [(&'static str, f64); 7] {
        let volume = self.requested.cpu / 1000.0 + self.requested.memory / GIB / 3.0;
        let in_thousand = |count: f64| 1000.0 * count / self.samples;
        [
            ("RV requested", volume / self.samples * machines as f64),
            ("CPU slack, %", 100.0 * self.unused.cpu / self.requested.cpu),
            ("memory slack, %", 100.0 * self.unused.memory / self.requested.memory),
            ("samples in 1000 over the CPU request", in_thousand(self.over.cpu.request)),
            ("samples in 1000 throttled", in_thousand(self.over.cpu.limit)),
            ("samples in 1000 over the memory limit", in_thousand(self.over.memory.limit)),
            ("memory kills in 1000 workload-days", in_thousand(self.kills) * DAY as f64),
        ]
    }
}

fn compare(results: &mut Results, group: &str, traces: &[Vec<Point>]) -> Result<()> {
    let mut rows: Vec<(usize, &str, (&str, f64))> = Vec::new();
    for (name, new) in CONTENDERS {
        let mut score = Score::default();
        for trace in traces {
            score.replay(trace, new().as_mut())?;
        }
        ensure!(score.kills <= score.over.memory.limit, "{name} has more kills than samples over the limit");
        rows.extend(score.figures(traces.len()).into_iter().enumerate().map(|(order, figure)| (order, name, figure)));
    }
    rows.sort_by_key(|(order, ..)| *order);
    for (_, name, (what, figure)) in rows {
        results.add(&format!("replay, {group}: {what}, {name}"), &Samples(vec![figure]), None, Target::None);
    }
    Ok(())
}

/// The folder has a file for each machine, in the format of the Bitbrains traces. Without one, the usage is made up.
pub(crate) fn run(results: &mut Results, folder: Option<&Path>) -> Result<()> {
    let (mut traces, kind) = match folder {
        Some(folder) => (trace::read(folder)?, "machines"),
        None => (trace::synthetic(), "synthetic machines"),
    };
    let (found, least) = (traces.len(), WARM_UP + DAY);
    traces.retain(|trace| trace.len() >= least);
    ensure!(!traces.is_empty(), "none of the {found} traces has the {} days that a replay needs", least / DAY);
    eprintln!("replay: {} of {found} traces are long enough", traces.len());

    let fits = |point: &Point| point.provisioned.cpu <= RANGE.cpu && point.provisioned.memory <= RANGE.memory;
    let (small, large): (Vec<_>, Vec<_>) = traces.into_iter().partition(|trace| trace.iter().all(fits));
    for (size, traces) in [("small", small), ("large", large)] {
        if !traces.is_empty() {
            compare(results, &format!("{} {size} {kind}", traces.len()), &traces)?;
        }
    }
    Ok(())
}
