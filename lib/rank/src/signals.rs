use serde::Deserialize;

/// What is known of a pod or a node: the first features, in this order. `None` is a missing value.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Signals {
    pub ready: bool,
    /// The free share of the node's CPU, from 0 to 1. A pod with no node has none.
    pub free_cpu: Option<f32>,
    /// The same for memory.
    pub free_memory: Option<f32>,
    /// Well-answered requests a minute, discounted for latency. A node has none.
    pub traffic: Option<f32>,
    pub labels: u32,
    pub restarts: u32,
    /// The match with the query, from 0 (no match) to 1. Without a query there is none.
    pub matched: Option<f32>,
    pub deleting: bool,
}

impl Signals {
    pub(crate) const COUNT: usize = 8;

    pub(crate) fn values(&self) -> [f32; Self::COUNT] {
        [
            self.ready.into(),
            self.free_cpu.unwrap_or(f32::NAN),
            self.free_memory.unwrap_or(f32::NAN),
            self.traffic.unwrap_or(f32::NAN),
            self.labels as f32,
            self.restarts as f32,
            self.matched.unwrap_or(f32::NAN),
            self.deleting.into(),
        ]
    }
}
