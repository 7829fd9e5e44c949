//! Gets a kubelet's summary: directly, or through the API server where its certificate cannot be checked.

use std::collections::HashSet;
use std::io::Read;
use std::net::SocketAddr;
use std::time::Duration;

use http::Request;
use http_body_util::{BodyExt, Limited};
use kube::Client;
use kube::client::Body;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::summary::Summary;
use crate::calls::Agent;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 16 << 20;
/// With `nodes/proxy`, a token could run commands through a kubelet. This user has no token, so it acts only through the API
/// server, where an admission policy holds it to one path.
const PROXY_USER: &str = "system:yanetes:meter-proxy";

pub(super) struct Reader {
    agent: Agent,
    client: Client,
    runtime: Handle,
    /// The nodes whose certificates failed, and which the API server has answered for.
    relayed: Mutex<HashSet<String>>,
}

impl Reader {
    pub(super) fn new(agent: Agent, client: Client) -> Self {
        Self { agent, client, runtime: Handle::current(), relayed: Mutex::default() }
    }

    pub(super) fn keep_only(&self, kubelets: &[(String, SocketAddr)]) {
        let nodes: HashSet<_> = kubelets.iter().map(|(node, _)| node).collect();
        self.relayed.lock().retain(|node| nodes.contains(node));
    }

    pub(super) fn summary(&self, node: &str, kubelet: SocketAddr, token: &str) -> Result<Summary, String> {
        let was_relayed = self.relayed.lock().remove(node);
        let json = match (!was_relayed).then(|| self.directly(kubelet, token)) {
            Some(Err(cause)) if !cause.contains("certificate") => return Err(cause),
            Some(Ok(json)) => json,
            None | Some(Err(_)) => {
                let relayed =
                    self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, self.by_proxy(node)).await? });
                let json = relayed.map_err(|error| {
                    format!("its certificate cannot be checked, and the API server does not relay ({error}); set the chart's meter.kubelets.ca, or meter.kubelets.insecureSkipVerify")
                })?;
                self.relayed.lock().insert(node.into());
                json
            }
        };
        serde_json::from_slice(&json).map_err(|error| format!("a malformed summary: {error}"))
    }

    fn directly(&self, kubelet: SocketAddr, token: &str) -> Result<Vec<u8>, String> {
        let request =
            Request::get(format!("https://{kubelet}/stats/summary")).header("authorization", format!("Bearer {token}"));
        // Each is asked once in a round, and thousands of idle connections would hold their buffers.
        let request = request.header("connection", "close");
        let response = self.agent.call(request, String::new()).map_err(|error| error.to_string())?;
        match response.status().as_u16() {
            200 => {}
            code @ (401 | 403) => {
                return Err(format!("HTTP {code}; the kubelet must use webhook authentication and authorization"));
            }
            code => return Err(format!("HTTP {code}")),
        }
        let mut json = Vec::new();
        match response.into_body().take(MAX_BYTES as u64).read_to_end(&mut json).map_err(|error| error.to_string())? {
            MAX_BYTES => Err(format!("a summary of over {} MiB", MAX_BYTES >> 20)),
            _ => Ok(json),
        }
    }

    async fn by_proxy(&self, node: &str) -> anyhow::Result<Vec<u8>> {
        let request =
            Request::get(format!("/api/v1/nodes/{node}/proxy/stats/summary")).header("impersonate-user", PROXY_USER);
        let response = self.client.send(request.body(Body::empty())?).await?;
        anyhow::ensure!(response.status().is_success(), "HTTP {}", response.status().as_u16());
        let body = Limited::new(response.into_body(), MAX_BYTES).collect().await;
        Ok(body.map_err(anyhow::Error::from_boxed)?.to_bytes().into())
    }
}
