//! Steady growth of a pod's memory, be it unbroken or cut off by restarts.
//!
//! A leak adds about as much in each stretch of time. A rollout adds all at once, a cache that warms up adds less and
//! less, and a cycle did the same yesterday or last week.

use super::Finding;
use super::hours::{DAY, Hours, MIB, Resource::Memory, WEEK, duration};
use crate::report::series::{changes, known, level, mean, median};

const LEAST_BYTES: f64 = 32.0 * MIB;
/// How many of the latest hours show that the memory is still held.
const LATELY: usize = 3;
/// Memory that falls to this part of what it was has been reset.
const RESET: f64 = 0.7;
/// How many climbs must have ended in a reset, and how many hours each must have lasted.
const TEETH: usize = 3;
const SHORTEST_TOOTH: usize = 6;

/// So many rises in a row, each over `lag` hours. Together they span whole days, so a daily cycle adds nothing.
struct Scale {
    lag: usize,
    rises: usize,
    /// The part by which memory must have grown, and the same where no earlier week can rule out a weekly cycle.
    least: f64,
    least_in_first_week: f64,
}

const SCALES: [Scale; 5] = [
    // A weekly wave can rise for four days, but not for five.
    Scale { lag: DAY, rises: 5, least: 0.10, least_in_first_week: 0.25 },
    Scale { lag: DAY, rises: 2, least: 0.30, least_in_first_week: 0.50 },
    Scale { lag: 2 * DAY, rises: 2, least: 0.30, least_in_first_week: 0.50 },
    Scale { lag: 6, rises: 4, least: 0.25, least_in_first_week: 0.30 },
    Scale { lag: WEEK, rises: 2, least: 0.20, least_in_first_week: 0.20 },
];

struct Climb {
    /// The sum of the scale's rises.
    bytes: f64,
    /// For how long it has kept up that pace, which may be longer.
    hours: usize,
}

pub(super) fn find(hours: &Hours) -> Option<Finding> {
    let (memory, pods) = (hours.used_by_each(Memory), hours.pods);
    let now = level(&memory, memory.len(), LATELY)?;
    let over_last_week = changes(&memory, WEEK);
    let unbroken = SCALES.iter().find_map(|scale| {
        let climb = scale.find(&memory, &over_last_week)?;
        let pace = climb.bytes / (scale.lag * scale.rises) as f64;
        let evidence = format!(
            "Each pod's memory has grown by {} a day for {}, to {}.",
            Memory.show(pace * DAY as f64),
            duration(climb.hours),
            Memory.show(now)
        );
        let since = Some(memory.len().saturating_sub(climb.hours));
        Some(Finding { since, stake: Memory.amount((pace * climb.hours as f64).min(now) * pods), evidence })
    });
    unbroken.or_else(|| sawtooth(&memory, pods))
}

impl Scale {
    fn find(&self, memory: &[Option<f64>], over_last_week: &[Option<f64>]) -> Option<Climb> {
        let (end, span) = (memory.len(), self.lag * self.rises);
        let base = level(memory, end.checked_sub(span)?, self.lag)?;
        let above_last_week = level(over_last_week, end, self.lag);
        let least = (base * above_last_week.map_or(self.least_in_first_week, |_| self.least)).max(LEAST_BYTES);
        let climb = |series: &[Option<f64>]| self.climb(series).filter(|climb| climb.bytes >= least);
        if self.lag == WEEK {
            return climb(memory);
        }
        let Some(above_last_week) = above_last_week else { return climb(memory) };
        let rose_last_week = || Some(self.rises(&memory[..end - WEEK]).get(..self.rises)?.iter().sum::<f64>());
        let is_new = |climb: &Climb| above_last_week >= climb.bytes / 2.0;
        let plain = climb(memory)
            .filter(|climb| is_new(climb) || rose_last_week().is_some_and(|bytes| bytes < climb.bytes / 3.0));
        // A weekend's dip can hide a leak, which then shows against the week before.
        plain.or_else(|| climb(over_last_week).filter(is_new))
    }

    /// The latest first. Each is a median, so a jump or a restart within it counts for nothing.
    fn rises(&self, series: &[Option<f64>]) -> Vec<f64> {
        let changes = changes(series, self.lag);
        (1..=series.len()).rev().step_by(self.lag).map_while(|end| level(&changes, end, self.lag)).collect()
    }

    fn climb(&self, series: &[Option<f64>]) -> Option<Climb> {
        let rises = self.rises(series);
        let pace = mean(rises.get(..self.rises)?.iter().copied()).filter(|pace| *pace > 0.0)?;
        let steady = rises.iter().take_while(|rise| **rise >= pace / 2.0).count();
        let is_held = level(&changes(series, self.lag), series.len(), LATELY).is_none_or(|rise| rise > -pace / 2.0);
        let (bytes, span) = (pace * self.rises as f64, self.lag * self.rises);
        // Two rollouts make two long rises too, but they leave most days level.
        let daily = || level(&changes(series, DAY), series.len(), span);
        let creeps = self.lag <= DAY || daily()? * (span / DAY) as f64 >= bytes / 2.0;
        (steady >= self.rises && is_held && creeps).then_some(Climb { bytes, hours: steady * self.lag })
    }
}

fn sawtooth(memory: &[Option<f64>], pods: f64) -> Option<Finding> {
    // A reset in mid-hour is spread over two hours.
    let has_fallen = |at: usize| memory[at].is_some_and(|now| known(&memory[at - 2..at]).any(|was| now < RESET * was));
    let resets: Vec<usize> = (3..memory.len()).filter(|at| has_fallen(*at) && !has_fallen(at - 1)).collect();
    let resets = &resets[resets.len().checked_sub(TEETH + 1)?..];
    let lengths = || resets.windows(2).map(|pair| pair[1] - pair[0]);
    let keeps_time = lengths().all(|hours| (hours + 1) % DAY <= 2);
    let has_stopped = memory.len() - resets[TEETH] > 2 * lengths().max()?;
    if keeps_time || has_stopped {
        return None;
    }
    let teeth: Vec<[f64; 2]> =
        resets.windows(2).map(|pair| tooth(&memory[pair[0] + 1..pair[1] - 1])).collect::<Option<_>>()?;
    // The daily cycle bends each tooth its own way, and a warm-up bends them all alike.
    let [early, late] = [0, 1].map(|half| teeth.iter().map(|tooth| tooth[half]).sum::<f64>() / TEETH as f64);
    let (bytes, hours) = (1.5 * (early + late), lengths().sum::<usize>() / TEETH);
    let usual = median(known(&memory[resets[0]..]))?;
    if bytes < (usual * (1.0 - RESET)).max(LEAST_BYTES) || late < 0.7 * early {
        return None;
    }
    let evidence = format!(
        "Each pod's memory grows by {} in about {}, falls back, and grows again.",
        Memory.show(bytes),
        duration(hours)
    );
    Some(Finding { since: Some(resets[0]), stake: Memory.amount(bytes * pods), evidence })
}

/// The rises from its first third to its second and on to its last, if it rose in both.
fn tooth(memory: &[Option<f64>]) -> Option<[f64; 2]> {
    let third = Some(memory.len() / 3).filter(|_| memory.len() >= SHORTEST_TOOTH)?;
    let thirds = [&memory[..third], &memory[third..memory.len() - third], &memory[memory.len() - third..]];
    let [first, middle, last] = thirds.map(|part| median(known(part)));
    let (early, late) = (middle? - first?, last? - middle?);
    (early.min(late) > early.max(late) / 4.0).then_some([early, late])
}
