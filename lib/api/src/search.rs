//! Search and the proxy.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Call;

/// The largest body that the proxy sends on, and the largest that it brings back.
pub const MAX_FORWARDED_BYTES: usize = 64 * 1024;
pub const MAX_RETURNED_BYTES: usize = 1024 * 1024;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    pub query: String,
    /// Only the pod of this name.
    pub pod: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Found {
    /// The sponsored pods, whatever the query.
    pub ads: Vec<Hit>,
    pub wizard: String,
    /// The other pods that match, best first.
    pub results: Vec<Hit>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    pub name: String,
    pub score: f64,
    /// The model's score, before the penalties.
    pub relevance: f64,
    pub penalties: Vec<Penalty>,
    pub ready: bool,
    pub ready_containers: u16,
    pub containers: u16,
    pub status: String,
    pub restarts: u32,
    pub created: Option<Timestamp>,
    pub node: Option<String>,
    pub traffic: Option<Traffic>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Penalty {
    pub filter: String,
    pub size: f64,
    pub cause: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    pub requests: u64,
    pub errors: u64,
    pub latency_ms: f32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forward {
    /// `[https:]SERVICE[:PORT]`, as in the API server's own proxy.
    pub service: String,
    pub method: String,
    pub path: String,
    #[serde(default)]
    pub headers: Vec<(String, String)>,
    /// In base64.
    #[serde(default)]
    pub body: String,
}

impl Call for Forward {
    const ROUTE: &str = "search/proxy";
    const MAX_BYTES: usize = 2 * MAX_FORWARDED_BYTES;
    type Answer = Forwarded;
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Forwarded {
    pub pod: String,
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// In base64.
    pub body: String,
    /// Whether the body is whole, and not cut at the limit or broken off.
    pub complete: bool,
    pub latency_ms: f64,
    /// Whether the request is in the pod's figures.
    pub recorded: bool,
}
