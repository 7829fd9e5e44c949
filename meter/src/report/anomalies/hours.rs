//! One workload in one cluster, hour by hour.

use api::meter::Place;
use jiff::Timestamp;

use crate::report::calendar::Calendar;
use crate::row::Amount;
use crate::store::{Group, Totals};
use crate::time::{HOUR, Minute, Period};

/// In hours.
pub(super) const DAY: usize = 24;
pub(super) const WEEK: usize = 7 * DAY;
pub(super) const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Resource {
    Cpu,
    Memory,
}

impl Resource {
    pub(super) const BOTH: [Self; 2] = [Self::Cpu, Self::Memory];

    pub(super) fn name(self) -> &'static str {
        if self == Self::Cpu { "CPU" } else { "memory" }
    }

    pub(super) fn of(self, amount: Amount) -> f64 {
        if self == Self::Cpu { amount.cores } else { amount.bytes }
    }

    pub(super) fn amount(self, value: f64) -> Amount {
        if self == Self::Cpu { Amount { cores: value, bytes: 0.0 } } else { Amount { cores: 0.0, bytes: value } }
    }

    pub(super) fn rv(self, value: f64) -> f64 {
        self.amount(value).volume().rv
    }

    pub(super) fn show(self, value: f64) -> String {
        match self {
            Self::Cpu if value < 1.0 => format!("{:.0}m", value * 1000.0),
            Self::Cpu => format!("{value:.2} cores"),
            Self::Memory if value < 1024.0 * MIB => format!("{:.0} MiB", value / MIB),
            Self::Memory => format!("{:.2} GiB", value / MIB / 1024.0),
        }
    }
}

/// Means for one pod, and how many there were.
#[derive(Clone, Copy)]
pub(super) struct Hour {
    used: Option<Amount>,
    pub(super) requested: Option<Amount>,
    pods: f64,
}

pub(super) struct Hours {
    pub(super) place: Place,
    start: Minute,
    /// From the workload's first hour to the cluster's last. Absent where it did not run, or was not measured.
    hours: Vec<Option<Hour>>,
    /// How many ran at a time in the last day. A job counts for the part of it in which it ran.
    pub(super) pods: f64,
}

impl Hours {
    /// Absent for a workload that was not seen in the period's last day.
    pub(super) fn read(calendar: &Calendar, period: Period, groups: &[Group]) -> Option<Self> {
        // There is a group for each unit that its namespace has been in. The latest names it.
        let latest = groups.iter().max_by_key(|group| group.time)?;
        if latest.time? + (DAY as i64 + 1) * HOUR < period.to {
            return None;
        }
        let cluster = latest.place.cluster.as_deref()?;
        let start = groups.iter().filter_map(|group| group.time).min()?;
        let end = calendar.clusters().find(|one| one.cluster == cluster)?.runs.last()?.to;
        let index = |time: Minute| usize::try_from((time.0 - start.0) / HOUR).ok();
        let mut sums = vec![Totals::default(); index(end - 1)? + 1];
        for group in groups {
            // The collector may have written an hour since the calendar was read.
            if let Some(sum) = group.time.and_then(index).and_then(|at| sums.get_mut(at)) {
                *sum += group.totals;
            }
        }
        let hour = |(at, totals): (i64, &Totals)| {
            let means = calendar.means(cluster, Period::starting(start + at * HOUR, HOUR), totals);
            let each = |all: Option<Amount>| all.map(|all| all.times(1.0 / means.pods));
            (means.pods > 0.0).then(|| Hour {
                used: each(means.used),
                requested: each(means.requested),
                pods: means.pods,
            })
        };
        let last_day = sums.len().saturating_sub(DAY);
        let pod_seconds: f64 = sums[last_day..].iter().map(|sum| sum.pod_seconds).sum();
        let measured = calendar.measured(cluster, Period { from: start + last_day as i64 * HOUR, to: end });
        let pods = pod_seconds / (60 * measured.max(1)) as f64;
        Some(Self { place: latest.place.clone(), start, hours: (0..).zip(&sums).map(hour).collect(), pods })
    }

    pub(super) fn is_too_new(&self) -> bool {
        self.hours.len() < DAY
    }

    pub(super) fn time(&self, hour: usize) -> Timestamp {
        (self.start + hour as i64 * HOUR).start()
    }

    pub(super) fn latest(&self) -> Option<Hour> {
        self.hours.iter().rev().find_map(|hour| *hour)
    }

    pub(super) fn used_by_each(&self, resource: Resource) -> Vec<Option<f64>> {
        self.hours.iter().map(|hour| Some(resource.of((*hour)?.used?))).collect()
    }

    pub(super) fn used_by_all(&self, resource: Resource) -> Vec<Option<f64>> {
        self.hours.iter().map(|hour| Some(resource.of((*hour)?.used?) * (*hour)?.pods)).collect()
    }
}

/// A number of hours, in words.
pub(super) fn duration(hours: usize) -> String {
    if hours < 2 * DAY { format!("{hours} hours") } else { format!("{} days", (hours + DAY / 2) / DAY) }
}
