//! Turns sums into means, so that a gap never counts as a zero.
//!
//! A cluster's mean over the minutes that were measured stands for the rest of the period, even before its first minute
//! and after its last. Only a cluster that it never ran beside, as under its earlier name, takes that time from it.
//!
//! A cost is filled up only over the gaps within the cluster's life: from its first minute until now, or until its last
//! if it has no source any more.

use std::collections::{BTreeMap, BTreeSet};

use api::meter::Gap;

use crate::row::Amount;
use crate::store::{Coverage, Totals};
use crate::time::{Minute, Period};

/// A healthy source's last minute is up to this old.
const USUAL_DELAY_MINUTES: i64 = 6;

pub struct Calendar {
    /// The period that was asked for, without the time before any cluster was measured and after all were.
    pub period: Period,
    clusters: BTreeMap<String, Coverage>,
    /// For each cluster: the time for which its means stand.
    extents: BTreeMap<String, Period>,
    /// For each cluster: the part of what was asked for that should have been measured by now.
    due: Vec<(String, Period)>,
}

/// Means over a window of time. What is not known is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Means {
    pub used: Option<Amount>,
    pub requested: Option<Amount>,
    pub wasted: Option<Amount>,
    pub pods: f64,
    pub containers: f64,
}

impl Calendar {
    pub fn new(asked: Period, mut clusters: Vec<Coverage>, collected: &BTreeSet<String>, now: Minute) -> Self {
        let from = clusters.iter().map(|one| one.life.from).min().unwrap_or(asked.from);
        let to = clusters.iter().map(|one| one.life.to).max().unwrap_or(asked.from);
        let lasts: BTreeMap<String, Minute> = clusters.iter().map(|one| (one.cluster.clone(), one.life.to)).collect();
        for one in clusters.iter_mut().filter(|one| collected.contains(&one.cluster)) {
            one.life.to = to;
        }
        let extent = |Coverage { cluster, life, .. }: &Coverage| {
            let before = clusters.iter().map(|other| other.life.to).filter(|end| *end <= life.from).max();
            let after = clusters.iter().map(|other| other.life.from).filter(|start| *start >= life.to).min();
            (cluster.clone(), Period { from: before.unwrap_or(from), to: after.unwrap_or(to) })
        };
        let extents: BTreeMap<_, _> = clusters.iter().map(extent).collect();
        let due = |cluster: &String| {
            let extent = extents.get(cluster).copied().unwrap_or(Period { from, to });
            let last = lasts.get(cluster).filter(|_| collected.contains(cluster));
            let to = last.map_or(extent.to, |last| if *last < now - USUAL_DELAY_MINUTES { now } else { *last });
            (cluster.clone(), Period { to, ..extent }.within(asked))
        };
        let seen = clusters.iter().filter(|one| !one.life.within(asked).is_empty()).map(|one| &one.cluster);
        let due = seen.chain(collected).collect::<BTreeSet<_>>().into_iter().map(due).collect();
        let clusters = clusters.into_iter().map(|one| (one.cluster.clone(), one)).collect();
        Self { period: asked.within(Period { from, to }), clusters, extents, due }
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Coverage> {
        self.clusters.values()
    }

    /// How many of the window's minutes the cluster was measured in.
    pub fn measured(&self, cluster: &str, window: Period) -> i64 {
        let runs = self.clusters.get(cluster).map_or(&[][..], |one| &one.runs);
        let runs = runs[runs.partition_point(|run| run.to <= window.from)..].iter();
        runs.take_while(|run| run.from < window.to).map(|run| run.within(window).minutes()).sum()
    }

    /// The part of the window, from 0 to 1, in which the cluster existed.
    pub fn existed(&self, cluster: &str, window: Period) -> f64 {
        self.life(cluster, window).minutes() as f64 / window.within(self.period).minutes().max(1) as f64
    }

    /// The part of the window, from 0 to 1, for which the cluster's means stand.
    pub fn weight(&self, cluster: &str, window: Period) -> f64 {
        let window = window.within(self.period);
        let own = self.extents.get(cluster).map_or(window, |extent| extent.within(window));
        own.minutes() as f64 / window.minutes().max(1) as f64
    }

    /// The part of that time, in the whole period, in which it was measured.
    pub fn share(&self, cluster: &str) -> f64 {
        let minutes = self.period.minutes() as f64 * self.weight(cluster, self.period);
        (self.measured(cluster, self.period) as f64 / minutes.round().max(1.0)).min(1.0)
    }

    /// The least of those, among the clusters that should have been measured.
    pub fn least_share(&self) -> f64 {
        let due = self.due.iter().filter(|(_, period)| !period.is_empty());
        due.map(|(cluster, _)| self.share(cluster)).reduce(f64::min).unwrap_or(0.0)
    }

    /// The part of the window in which the cluster existed.
    pub fn life(&self, cluster: &str, window: Period) -> Period {
        let window = window.within(self.period);
        self.clusters.get(cluster).map_or(Period::starting(window.from, 0), |one| one.life.within(window))
    }

    /// By how much to multiply one cluster's sum over a window, for it to stand for the gaps too.
    pub fn fill(&self, cluster: &str, window: Period) -> f64 {
        self.life(cluster, window).minutes() as f64 / self.measured(cluster, window).max(1) as f64
    }

    /// The means of one cluster's sums over a window, which is the whole period or one step of it.
    pub fn means(&self, cluster: &str, window: Period, totals: &Totals) -> Means {
        let per_second = self.weight(cluster, window) / (60 * self.measured(cluster, window).max(1)) as f64;
        // Containers that ran unmeasured, as on a node whose kubelet was away, count like their siblings.
        let mean = |sum: Amount, known: f64| (known > 0.0).then(|| sum.times(per_second * totals.seconds / known));
        Means {
            used: mean(totals.used, totals.used_seconds),
            requested: mean(totals.requested, totals.requested_seconds),
            wasted: totals.wasted().map(|sum| sum.times(per_second)),
            pods: totals.pod_seconds * per_second,
            containers: totals.seconds * per_second,
        }
    }

    /// The latest first.
    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for (cluster, life) in &self.due {
            let runs = self.clusters.get(cluster).map_or(&[][..], |one| &one.runs);
            let starts = std::iter::once(life.from).chain(runs.iter().map(|run| run.to));
            let ends = runs.iter().map(|run| run.from).chain([life.to]);
            let between = starts.zip(ends).filter(|(from, to)| from < to);
            gaps.extend(between.map(|(from, to)| Gap { cluster: cluster.clone(), from: from.start(), to: to.start() }));
        }
        gaps.sort_by_key(|gap| std::cmp::Reverse(gap.from));
        gaps
    }
}

impl std::ops::AddAssign for Means {
    fn add_assign(&mut self, other: Self) {
        for (sum, more) in
            [(&mut self.used, other.used), (&mut self.requested, other.requested), (&mut self.wasted, other.wasted)]
        {
            if let Some(more) = more {
                *sum.get_or_insert_default() += more;
            }
        }
        self.pods += other.pods;
        self.containers += other.containers;
    }
}
