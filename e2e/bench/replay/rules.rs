//! The rules, each with its defaults. Ours is the `sizing` crate; the other two are models of their programs.

use anyhow::{Context, Result};
use sizing::{Both, Bounds, Container, FALLBACK, Figures, Pair, Resource, Sample, Settings};

use super::trace::{DAY, HOUR, STEP_MINUTES};

const MIB: f64 = sizing::MIB as f64;

pub(super) type Size = Both<Pair<f64>>;

/// All that a rule gets to know of one step.
pub(super) struct Seen {
    pub(super) used: Both<f64>,
    pub(super) size: Size,
    pub(super) is_killed: bool,
}

pub(super) trait Rule {
    /// Asked before every step. With no answer, the size stays.
    fn resize(&mut self, past: &[Seen]) -> Result<Option<Size>>;
}

fn last_days(past: &[Seen], days: usize) -> &[Seen] {
    &past[past.len().saturating_sub(days * DAY)..]
}

/// By nearest rank.
fn percentile(window: &[Seen], resource: Resource, percent: usize) -> f64 {
    let mut amounts: Vec<f64> = window.iter().map(|seen| seen.used[resource]).collect();
    *amounts.select_nth_unstable_by((window.len() * percent).div_ceil(100) - 1, f64::total_cmp).1
}

fn peak(window: &[Seen], resource: Resource) -> f64 {
    window.iter().map(|seen| seen.used[resource]).fold(0.0, f64::max)
}

pub(super) struct Provisioned;

impl Rule for Provisioned {
    fn resize(&mut self, _: &[Seen]) -> Result<Option<Size>> {
        Ok(None)
    }
}

/// Applied each day, as KRR's is.
#[derive(Default)]
pub(super) struct Ours(Settings);

/// What the meter would report.
fn sample(past: &[Seen]) -> Sample {
    let window = last_days(past, 3);
    let kills = window.iter().filter(|seen| seen.is_killed).map(|seen| seen.size.memory.limit);
    Sample {
        minutes: (window.len() * STEP_MINUTES) as u32,
        cores: percentile(window, Resource::Cpu, 75) / 1000.0,
        memory_bytes: percentile(window, Resource::Memory, 75),
        peak_cores: peak(window, Resource::Cpu) / 1000.0,
        peak_memory_bytes: peak(window, Resource::Memory),
        killed_at_bytes: kills.reduce(f64::max),
    }
}

impl Rule for Ours {
    fn resize(&mut self, past: &[Seen]) -> Result<Option<Size>> {
        let Some(last) = past.last().filter(|_| past.len().is_multiple_of(DAY)) else { return Ok(None) };
        let container = Container {
            figures: Figures::of(sample(past), &self.0),
            proven: Both::from_fn(|resource| last.size[resource].limit as u64),
            ..Container::default()
        };
        let preset = self.0.preset(FALLBACK, sizing::Size::Small);
        let pod = sizing::size(&self.0, &preset, &Bounds::default(), &[container])?;
        let steps = pod.first().context("the container got no size")?.steps;
        Ok(Some(Both::from_fn(|resource| Pair::from_fn(|side| steps[resource].result()[side] as f64))))
    }
}

/// The `simple` strategy of KRR 1.29, applied each day. By default it does not look at kills.
pub(super) struct Krr;

impl Rule for Krr {
    fn resize(&mut self, past: &[Seen]) -> Result<Option<Size>> {
        Ok(past.len().is_multiple_of(DAY).then(|| {
            let window = last_days(past, 14);
            let cpu = percentile(window, Resource::Cpu, 95).ceil().max(10.0);
            let memory = (peak(window, Resource::Memory) * 1.15 / MIB).ceil().max(100.0) * MIB;
            Both { cpu: Pair { request: cpu, limit: f64::INFINITY }, memory: Pair { request: memory, limit: memory } }
        }))
    }
}

/// Each bucket is 5% wider than the one before, and a weight halves in a day.
struct Histogram {
    first_width: f64,
    weights: Vec<f64>,
}

impl Histogram {
    const GROWTH: f64 = 0.05;

    fn new(first_width: f64) -> Self {
        Self { first_width, weights: Vec::new() }
    }

    fn add(&mut self, amount: f64, day: f64) {
        let bucket = (1.0 + amount * Self::GROWTH / self.first_width).log(1.0 + Self::GROWTH) as usize;
        self.weights.resize(self.weights.len().max(bucket + 1), 0.0);
        self.weights[bucket] += day.exp2();
    }

    /// The end of the bucket that holds the 90th percentile, with a margin of 15%.
    fn target(&self) -> f64 {
        let mut left = 0.9 * self.weights.iter().sum::<f64>();
        let below = self.weights.iter().take_while(|weight| {
            left -= **weight;
            left > 0.0
        });
        let buckets = below.count() as i32 + 1;
        1.15 * self.first_width * ((1.0 + Self::GROWTH).powi(buckets) - 1.0) / Self::GROWTH
    }
}

/// The target of VPA 1.8's recommender. VPA alone replaces pods itself, so it acts each hour and after each kill.
pub(super) struct Vpa {
    limit_ratios: Both<f64>,
    steps: usize,
    cpu: Histogram,
    /// Each day's highest memory use, or what a kill on that day called for.
    peaks: Vec<f64>,
    used_today: f64,
}

impl Vpa {
    pub(super) fn new(limit_ratios: Both<f64>) -> Self {
        Self { limit_ratios, steps: 0, cpu: Histogram::new(10.0), peaks: Vec::new(), used_today: 0.0 }
    }

    fn take(&mut self, seen: &Seen) {
        self.cpu.add(seen.used.cpu, self.steps as f64 / DAY as f64);
        if self.steps.is_multiple_of(DAY) {
            self.peaks.push(0.0);
            self.used_today = 0.0;
        }
        self.used_today = self.used_today.max(seen.used.memory);
        let base = self.used_today.max(seen.size.memory.request);
        let needed = if seen.is_killed { (base * 1.2).max(base + 100.0 * MIB) } else { seen.used.memory };
        let today = &mut self.peaks[self.steps / DAY];
        *today = needed.max(*today);
        self.steps += 1;
    }
}

impl Rule for Vpa {
    fn resize(&mut self, past: &[Seen]) -> Result<Option<Size>> {
        if !past.len().is_multiple_of(HOUR) && !past.last().is_some_and(|last| last.is_killed) {
            return Ok(None);
        }
        for seen in &past[self.steps..] {
            self.take(seen);
        }
        let mut memory = Histogram::new(1e7);
        for (day, amount) in self.peaks.iter().enumerate() {
            memory.add(*amount, day as f64);
        }
        let requests = Both { cpu: self.cpu.target().max(25.0), memory: memory.target().max(250.0 * MIB) };
        let pair = |resource: Resource| {
            let request = requests[resource];
            Pair { request, limit: request * self.limit_ratios[resource] }
        };
        Ok(Some(Both::from_fn(pair)))
    }
}
