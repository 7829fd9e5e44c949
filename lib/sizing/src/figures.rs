//! What is known of a container's past.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Both, MIB, Settings};

/// A namespace's figures, by workload and container. The meter publishes this as JSON.
pub type Workloads = BTreeMap<String, BTreeMap<String, Figures>>;

/// One container in one cluster.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub minutes: u32,
    /// The 75th percentiles.
    pub cores: f64,
    pub memory_bytes: f64,
    pub peak_cores: f64,
    pub peak_memory_bytes: f64,
    pub killed_at_bytes: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Figures {
    /// The 75th percentiles. Absent with too little history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub typical: Option<Both<u64>>,
    /// In its busiest minute.
    pub peak_cpu: u64,
    pub peak_memory: u64,
    /// The highest limit at which it was killed for memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub killed_at: Option<u64>,
    /// Whether an autoscaler scales it on CPU utilisation.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub autoscaled: bool,
    /// The CPU request that the autoscaler has been going by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_request: Option<u64>,
}

/// Rounds up to whole MiB.
pub(crate) fn whole_mib(bytes: f64) -> u64 {
    ((bytes / MIB as f64).ceil() as u64).saturating_mul(MIB)
}

impl Figures {
    /// A peak or a kill counts however short the history, as one is enough to show that a limit is too low.
    pub fn of(sample: Sample, settings: &Settings) -> Self {
        let typical = Both { cpu: (sample.cores * 1000.0).round() as u64, memory: whole_mib(sample.memory_bytes) };
        Self {
            typical: (sample.minutes >= settings.min_history_minutes).then_some(typical),
            peak_cpu: (sample.peak_cores * 1000.0).round() as u64,
            peak_memory: whole_mib(sample.peak_memory_bytes),
            killed_at: sample.killed_at_bytes.map(|bytes| bytes as u64),
            ..Self::default()
        }
    }

    /// For when the history is out of reach: earlier figures stand in for it.
    pub fn or_last_known(self, known: Self) -> Self {
        if self.typical.is_some() {
            return self;
        }
        let (peak_memory, killed_at) = (self.peak_memory.max(known.peak_memory), self.killed_at.max(known.killed_at));
        Self { typical: known.typical, peak_cpu: self.peak_cpu.max(known.peak_cpu), peak_memory, killed_at, ..self }
    }
}
