//! Chooses the node of YDB to work through, and another when that one fails.
//!
//! The SDK's own discovery checks a private CA's certificate against the server's IP address, drops TLS for a node that
//! is listed without it, and ignores the name that YDB gives for a node's certificate.

use std::time::{Duration, Instant};

use prost::Message;
use tonic::Request;
use tonic::transport::{ClientTlsConfig, Endpoint};
use ydb_grpc::ydb_proto::discovery::v1::discovery_service_client::DiscoveryServiceClient;
use ydb_grpc::ydb_proto::discovery::{EndpointInfo, ListEndpointsRequest, ListEndpointsResult};
use ydb_grpc::ydb_proto::status_ids::StatusCode;

use crate::address::{Address, Node};
use crate::failure::{Failure, Outcome};

const LIFE_OF_A_LIST: Duration = Duration::from_secs(60);

/// The nodes that the named address lists, or that address itself if none can be reached as securely.
pub(crate) async fn list(address: &Address, tls: Option<ClientTlsConfig>, token: &str) -> Outcome<Vec<Node>> {
    let malformed = |_| Failure::refused("the host is malformed");
    let mut endpoint = Endpoint::from_shared(address.named.endpoint.replacen("grpc", "http", 1)).map_err(malformed)?;
    if let Some(tls) = tls {
        endpoint = endpoint.tls_config(tls).map_err(|_| Failure::refused("the CAs' certificates cannot be used"))?;
    }
    let channel = endpoint.connect().await.map_err(ydb::YdbError::from)?;
    let mut request = Request::new(ListEndpointsRequest { database: address.database.clone(), ..Default::default() });
    for (name, value) in [("x-ydb-database", address.database.as_str()), ("x-ydb-auth-ticket", token)] {
        request.metadata_mut().insert(name, value.parse().map_err(|_| Failure::refused("the token is malformed"))?);
    }
    let answer = DiscoveryServiceClient::new(channel).list_endpoints(request).await.map_err(ydb::YdbError::from)?;
    let operation = answer.into_inner().operation.unwrap_or_default();
    if operation.status() != StatusCode::Success {
        let issues: Vec<_> = operation.issues.iter().map(|issue| (issue.issue_code, issue.message.as_str())).collect();
        return Err(Failure::answered(operation.status().as_str_name(), &issues));
    }
    let listed = ListEndpointsResult::decode(operation.result.unwrap_or_default().value.as_slice());
    let listed = listed.map_err(|error| Failure::away(format!("YDB's list of its nodes is malformed: {error}")))?;
    let nodes: Vec<_> = listed.endpoints.iter().filter_map(|listed| node(address, listed)).collect();
    Ok(if nodes.is_empty() { vec![address.named.clone()] } else { nodes })
}

fn node(address: &Address, listed: &EndpointInfo) -> Option<Node> {
    let host = if listed.address.contains(':') { format!("[{}]", listed.address) } else { listed.address.clone() };
    let mut node = Node::new(listed.ssl, &host, listed.port.try_into().ok()?)?;
    if !listed.ssl_target_name_override.is_empty() {
        node.name.clone_from(&listed.ssl_target_name_override);
    }
    Some(node).filter(|node| node.has_tls() == address.named.has_tls())
}

/// Each listed node is tried once before they are listed again, unless the list has grown old.
#[derive(Default)]
pub(crate) struct Turns {
    known: Vec<Node>,
    untried: Vec<Node>,
    listed: Option<Instant>,
}

impl Turns {
    pub(crate) fn has_more(&self) -> bool {
        !self.untried.is_empty()
    }

    /// While the named address is away, the last list serves.
    pub(crate) fn next(&mut self, list: impl FnOnce() -> Outcome<Vec<Node>>) -> Outcome<Node> {
        if self.untried.is_empty() || self.listed.is_some_and(|listed| listed.elapsed() > LIFE_OF_A_LIST) {
            match list() {
                Ok(nodes) => self.known = nodes,
                Err(failure) if self.known.is_empty() || !failure.is_passing() => return Err(failure),
                Err(_) => {}
            }
            self.listed = Some(Instant::now());
            self.untried.clone_from(&self.known);
            fastrand::shuffle(&mut self.untried);
        }
        self.untried.pop().ok_or_else(|| Failure::away("YDB lists no node"))
    }
}
