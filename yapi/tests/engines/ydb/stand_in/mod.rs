//! A server that speaks YDB's gRPC on loopback, runs the engine's own statements in SQLite, and fails as it is told.
//!
//! It shows what the engine and the SDK do with each answer. It cannot show that YDB gives those answers.

mod state;
mod tables;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::{Builder, Runtime};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use ydb_grpc::ydb_proto::discovery::EndpointInfo;

pub(super) use self::state::{Fault, Reply, State};
use crate::server::free_address;

pub(super) struct StandIn {
    address: SocketAddr,
    identity: Option<Identity>,
    state: Arc<Mutex<State>>,
    runtime: Option<Runtime>,
}

impl StandIn {
    pub(super) fn start() -> Self {
        Self::with(None)
    }

    pub(super) fn with(identity: Option<Identity>) -> Self {
        Self::on(Arc::default(), identity)
    }

    /// Another node of the same database.
    pub(super) fn sibling(&self, identity: Option<Identity>) -> Self {
        Self::on(self.state.clone(), identity)
    }

    fn on(state: Arc<Mutex<State>>, identity: Option<Identity>) -> Self {
        let mut stand_in = Self { address: free_address(), identity, state, runtime: None };
        stand_in.resume();
        stand_in
    }

    /// As discovery would list it.
    pub(super) fn listed_as(&self, host: &str) -> EndpointInfo {
        let (port, ssl) = (self.address.port().into(), self.identity.is_some());
        EndpointInfo { address: host.into(), port, ssl, ..Default::default() }
    }

    pub(super) fn url(&self) -> String {
        format!("{}://{}/local", if self.identity.is_some() { "grpcs" } else { "grpc" }, self.address)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Each fault meets one run of the statement, in order.
    pub(super) fn fail(&self, statement: &'static str, faults: impl IntoIterator<Item = Fault>) {
        self.state().faults.extend(faults.into_iter().map(|fault| (statement, fault)));
    }

    /// The statements since the last call.
    pub(super) fn heard(&self) -> Vec<String> {
        std::mem::take(&mut self.state().heard)
    }

    /// Closes the port and every connection, and forgets the sessions.
    pub(super) fn stop(&mut self) {
        self.runtime = None;
        self.state().forget_sessions();
    }

    pub(super) fn resume(&mut self) {
        let node = wire::Node { own: self.listed_as("127.0.0.1"), state: self.state.clone() };
        let runtime = self.runtime.insert(Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());
        let _inside = runtime.enter();
        let mut server = Server::builder();
        if let Some(identity) = &self.identity {
            server = server.tls_config(ServerTlsConfig::new().identity(identity.clone())).unwrap();
        }
        let service = tower::service_fn(move |request| node.clone().answer(request));
        let incoming = TcpIncoming::bind(self.address).unwrap().with_nodelay(Some(true));
        runtime.spawn(server.serve_with_incoming(service, incoming));
    }
}
