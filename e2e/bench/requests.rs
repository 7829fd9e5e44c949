//! Many requests to an API server at once.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use kube::api::PostParams;
use kube::core::Request;
use serde::Deserialize;
use serde_json::Value;
use yanetes_e2e::client::{CLIENTS, Client};
use yanetes_e2e::objects::simulated_node;

pub(crate) const NODES: usize = 30_001;

/// The one part of an answer that is kept, since the client shares the server's cores.
#[derive(Deserialize)]
pub(crate) struct Written {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
}

impl Written {
    pub(crate) fn version(&self) -> Result<u64> {
        Ok(self.metadata.resource_version.parse()?)
    }
}

/// Sends one write for each number, and returns the latest resource version.
pub(crate) async fn write_each(
    api: &Client,
    numbers: Range<usize>,
    request: impl Fn(usize) -> Result<http::Request<Vec<u8>>>,
) -> Result<u64> {
    let write = async |number| api.client.request::<Written>(request(number)?).await?.version();
    let versions = futures::stream::iter(numbers).map(write).buffer_unordered(CLIENTS);
    versions.try_fold(0, async |latest: u64, version| Ok(latest.max(version))).await
}

pub(crate) fn post(collection: &str, object: &Value) -> Result<http::Request<Vec<u8>>> {
    Ok(Request::new(collection).create(&PostParams::default(), serde_json::to_vec(object)?)?)
}

pub(crate) fn node_name(number: usize) -> String {
    format!("simulated-{number}")
}

pub(crate) async fn create_nodes(api: &Client, numbers: Range<usize>) -> Result<u64> {
    write_each(api, numbers, |number| post("/api/v1/nodes", &simulated_node(&node_name(number)))).await
}

/// Brings the cluster's simulated nodes up to this many. Nothing deletes them, so the benchmarks of a run share them.
pub(crate) fn grow_cluster(api: &Client, nodes: usize) -> Result<()> {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    api.runtime.block_on(create_nodes(api, MADE.fetch_max(nodes, Ordering::Relaxed)..nodes)).map(drop)
}
