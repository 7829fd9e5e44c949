//! What series say by being there: names that change with time, and when the cluster was scraped at all.

use super::track::{Sample, Track, WHOLE_MINUTE, Window, make_room};

/// A value, such as a pod's node, with the times at which it held.
pub(super) struct Facts<T>(Vec<Fact<T>>);

struct Fact<T> {
    from: f64,
    to: f64,
    value: T,
}

impl<T> Default for Facts<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone + Ord> Facts<T> {
    pub(super) fn add(&mut self, window: Window, samples: &[Sample], value: &T) {
        let reach = window.reach as f64;
        for run in window.runs(samples) {
            let (mut from, mut to) = (run[0].time, run[run.len() - 1].time);
            self.0.retain(|fact| {
                let joins = fact.value == *value && fact.from <= to + reach && from <= fact.to + reach;
                if joins {
                    (from, to) = (from.min(fact.from), to.max(fact.to));
                }
                !joins
            });
            make_room(&mut self.0);
            self.0.push(Fact { from, to, value: value.clone() });
        }
    }

    /// The nearest to the time, of those seen up to so many seconds before it or after it. The least wins a tie.
    pub(super) fn near(&self, time: f64, before: i64, after: i64) -> Option<&T> {
        let distance = |fact: &Fact<T>| (fact.from - time).max(time - fact.to).max(0.0);
        let near = self.0.iter().filter(|fact| time - fact.to <= before as f64 && fact.from - time <= after as f64);
        Some(&near.min_by(|a, b| distance(a).total_cmp(&distance(b)).then(a.value.cmp(&b.value)))?.value)
    }

    /// Whether there are any, and all are so.
    pub(super) fn is_always(&self, is_so: impl Fn(&T) -> bool) -> bool {
        !self.0.is_empty() && self.0.iter().all(|fact| is_so(&fact.value))
    }

    pub(super) fn onsets(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|fact| fact.from)
    }
}

/// The seconds in which any series of some kind has a sample.
pub(super) struct Pulse {
    window: Window,
    first: i64,
    beats: Vec<bool>,
}

impl Pulse {
    pub(super) fn new(window: Window) -> Self {
        let (first, last) = (window.start() - window.reach, window.end() + window.reach);
        Self { window, first, beats: vec![false; (last - first + 1) as usize] }
    }

    pub(super) fn add(&mut self, samples: &[Sample]) {
        for sample in samples {
            let place = usize::try_from((sample.time as i64).saturating_sub(self.first));
            if let Some(beat) = place.ok().and_then(|place| self.beats.get_mut(place)) {
                *beat = true;
            }
        }
    }

    pub(super) fn times(&self) -> impl Iterator<Item = i64> {
        (self.first..).zip(&self.beats).filter(|(_, beat)| **beat).map(|(time, _)| time)
    }

    pub(super) fn beat_within(&self, from: i64, to: i64) -> bool {
        self.times().any(|time| (from..to).contains(&time))
    }

    /// For each minute, whether it has a sample of its own and lies wholly between samples.
    pub(super) fn minutes(&self) -> Vec<bool> {
        let samples: Vec<_> = self.times().map(|time| Sample { time: time as f64, value: 1.0 }).collect();
        let mut track = Track::default();
        track.add_presence(self.window, &samples);
        let starts = (self.window.start()..self.window.end()).step_by(60);
        let is_whole = |(minute, start)| track.seconds(minute) == WHOLE_MINUTE && self.beat_within(start, start + 60);
        (0..=u8::MAX).zip(starts).map(is_whole).collect()
    }
}
