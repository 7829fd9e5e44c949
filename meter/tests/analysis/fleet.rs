//! Services with everything that is not an anomaly: cycles, noise, autoscaling, rollouts and restarts.

use std::f64::consts::TAU;

use fastrand::Rng;
use meter::row::Amount;

use crate::history::{GIB, Pod, normal};

/// Times are in hours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// Memory grows by this part of its size each day, in pods that are not restarted.
    Leak {
        from: f64,
        daily: f64,
    },
    /// Memory doubles in so many hours, and every pod is killed.
    Sawtooth {
        every: f64,
    },
    Step {
        at: f64,
        times: f64,
    },
    /// One pod uses so many times its share of CPU.
    Outlier {
        times: f64,
    },
    Overrequest,
}

pub(crate) struct Service {
    pub(crate) name: String,
    pub(crate) fault: Option<Fault>,
    random: Rng,
    size: Amount,
    replicas: usize,
    autoscaled: bool,
    /// The load's swing over a day, and its level at weekends.
    daily: f64,
    weekend: f64,
    /// Memory's swing over a day and over a week.
    memory_daily: f64,
    memory_weekly: f64,
    /// How far into its week it is at the start.
    phase: f64,
    noise: f64,
    /// The part of its memory that a new pod lacks, and the time in which the lack falls to a third.
    cold: f64,
    warm_up: f64,
    /// When each version came, and how much memory it needs.
    rollouts: Vec<(f64, f64)>,
    /// When a single pod restarted, and which.
    restarts: Vec<(f64, usize)>,
}

/// Random times, with this mean between them, over more hours than any test has.
fn now_and_then(random: &mut Rng, between: f64) -> Vec<f64> {
    let times = std::iter::successors(Some(-100.0), |time| Some(time - between * (1.0 - random.f64()).ln()));
    times.take_while(|time| *time < 1000.0).collect()
}

impl Service {
    pub(crate) fn new(name: &str, fault: Option<Fault>, seeds: &mut Rng) -> Self {
        let mut random = seeds.fork();
        let mut within = |low: f64, high: f64| low + (high - low) * seeds.f64();
        let mut rollouts: Vec<(f64, f64)> =
            now_and_then(&mut random, within(12.0, 240.0)).into_iter().map(|time| (time, within(0.92, 1.08))).collect();
        let mut restarts: Vec<(f64, usize)> =
            now_and_then(&mut random, within(12.0, 120.0)).into_iter().map(|time| (time, random.usize(..4))).collect();
        let unbroken_from = match fault {
            Some(Fault::Leak { from, .. }) => from,
            Some(Fault::Sawtooth { .. }) => 0.0,
            _ => f64::MAX,
        };
        rollouts.retain(|(time, _)| *time < unbroken_from);
        restarts.retain(|(time, _)| *time < unbroken_from);
        Self {
            name: name.into(),
            fault,
            size: Amount { cores: within(0.4, 2.0), bytes: within(0.5, 4.0) * GIB },
            replicas: random.usize(3..=4),
            autoscaled: random.bool(),
            daily: within(0.0, 0.6),
            weekend: within(0.4, 1.3),
            memory_daily: within(0.0, 0.15),
            memory_weekly: within(0.0, 0.08),
            phase: within(0.0, 168.0),
            noise: within(0.02, 0.15),
            cold: within(0.0, 0.4),
            warm_up: within(0.2, 4.0),
            rollouts,
            restarts,
            random,
        }
    }

    pub(crate) fn pods(&mut self, minute: i64) -> Vec<Pod> {
        let hour = minute as f64 / 60.0;
        let [day, week] = [24.0, 168.0].map(|length| (TAU * (hour + self.phase) / length).sin());
        let mut load = (1.0 + self.daily * day) * if (hour + self.phase) % 168.0 >= 120.0 { self.weekend } else { 1.0 };
        let count = self.replicas + usize::from(self.autoscaled && load > 1.1);
        load *= (self.noise * normal(&mut self.random)).exp() * self.replicas as f64 / count as f64;
        let version = self.rollouts.partition_point(|(time, _)| *time <= hour) - 1;
        let (rolled_out, need) = self.rollouts[version];
        let cycles = 1.0 + self.memory_daily * day + self.memory_weekly * week;
        let pod = |number: usize| {
            let restart = self.restarts.iter().rfind(|(time, pod)| *time <= hour && *pod == number);
            let age = hour - restart.map_or(rolled_out, |(time, _)| time.max(rolled_out));
            let warmth = 1.0 - self.cold * (-age / self.warm_up).exp();
            let mut cpu = load * (1.0 + 0.05 * normal(&mut self.random));
            let mut memory = need * cycles * warmth * (1.0 + 0.02 * normal(&mut self.random));
            let mut requested = self.size.times(2.0);
            match self.fault {
                Some(Fault::Leak { from, daily }) => memory += daily * (hour - from).max(0.0) / 24.0,
                Some(Fault::Sawtooth { every }) => memory += hour % every / every,
                Some(Fault::Step { at, times }) if hour >= at => cpu *= times,
                Some(Fault::Outlier { times }) if number == 1 => cpu *= times,
                Some(Fault::Overrequest) => requested = requested.times(10.0),
                _ => {}
            }
            let used = Amount { cores: self.size.cores * cpu, bytes: self.size.bytes * memory };
            Pod::new("shop", &self.name, format!("{}-{version}-{number}", self.name), used, requested)
        };
        (0..count).map(pod).collect()
    }
}
