//! When clusters were measured. Both stores keep one record of that for each cluster and day.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Coverage, Error, Result};
use crate::row::{Amount, Measured};
use crate::time::{Minute, Period};

/// Minutes in a row that have the same environment, and the same allocatable cores and bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Run {
    from: i64,
    to: i64,
    environment: String,
    allocatable: Option<[f64; 2]>,
}

/// The measured minutes of one cluster in one day, in order. It is stored as JSON.
#[derive(Clone, Debug, Default)]
pub(super) struct Day(Vec<Run>);

impl Day {
    pub(super) fn parse(json: &str) -> Result<Self> {
        let damaged = |error| Error::Failed(format!("the store's record of a day is damaged: {error}"));
        serde_json::from_str(json).map(Self).map_err(damaged)
    }

    pub(super) fn json(&self) -> String {
        serde_json::json!(self.0).to_string()
    }

    pub(super) fn has(&self, Minute(minute): Minute) -> bool {
        self.0.get(self.0.partition_point(|run| run.to <= minute)).is_some_and(|run| run.from <= minute)
    }

    pub(super) fn set(&mut self, environment: &str, measured: Measured) {
        let (from, to) = (measured.minute.0, measured.minute.0 + 1);
        let allocatable = measured.allocatable.map(|amount| [amount.cores, amount.bytes]);
        let at = self.0.partition_point(|run| run.to <= from);
        let mut runs = vec![Run { from, to, environment: environment.into(), allocatable }];
        if self.has(measured.minute) {
            let old = self.0.remove(at);
            runs.insert(0, Run { to: from, ..old.clone() });
            runs.push(Run { from: to, ..old });
        }
        self.0.splice(at..at, runs.into_iter().filter(|run| run.from < run.to));
        self.0.dedup_by(|next, run| {
            let joins =
                run.to == next.from && run.allocatable == next.allocatable && run.environment == next.environment;
            if joins {
                run.to = next.to;
            }
            joins
        });
    }
}

/// Gathers a period's coverage from the days in it and each cluster's first and last, in any order.
pub(super) struct Gathering {
    period: Period,
    /// With the sum of what was allocatable, and the minutes in that sum.
    clusters: BTreeMap<String, (Coverage, Amount, i64)>,
}

impl Gathering {
    pub(super) fn new(period: Period) -> Self {
        Self { period, clusters: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, cluster: &str, day: Day) {
        for Run { from, to, environment, allocatable } in day.0 {
            let run = Period { from: Minute(from), to: Minute(to) };
            let (coverage, sum, minutes) = self.clusters.entry(cluster.into()).or_insert_with(|| {
                let (environment, cluster) = (String::new(), cluster.into());
                (
                    Coverage { environment, cluster, life: run, runs: Vec::new(), allocatable: None },
                    Amount::default(),
                    0,
                )
            });
            coverage.life.from = coverage.life.from.min(run.from);
            if run.to >= coverage.life.to {
                (coverage.life.to, coverage.environment) = (run.to, environment);
            }
            let run = run.within(self.period);
            match coverage.runs.last_mut() {
                _ if run.is_empty() => continue,
                Some(last) if last.to == run.from => last.to = run.to,
                _ => coverage.runs.push(run),
            }
            if let Some([cores, bytes]) = allocatable {
                *sum += Amount { cores, bytes }.times(run.minutes() as f64);
                *minutes += run.minutes();
            }
        }
    }

    pub(super) fn finish(self) -> Vec<Coverage> {
        let finish = |(mut coverage, sum, minutes): (Coverage, Amount, i64)| {
            coverage.runs.sort_by_key(|run| run.from);
            coverage.runs.dedup_by(|next, run| {
                let joins = run.to == next.from;
                if joins {
                    run.to = next.to;
                }
                joins
            });
            let mean = Amount { cores: sum.cores / minutes as f64, bytes: sum.bytes / minutes as f64 };
            Coverage { allocatable: (minutes > 0).then_some(mean), ..coverage }
        };
        self.clusters.into_values().map(finish).collect()
    }
}
