//! The client port: etcd's services, gRPC health, and the two HTTP routes that kubeadm and load balancers ask for.

mod calls;
mod kv;
mod lease;
mod member;
mod tls;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::routing::get;
use etcd_client::proto::{
    PbClusterServer, PbKvServer, PbLeaseServer, PbMaintenanceServer, PbWatchRequest, PbWatchResponse, PbWatchServer,
    PbWatchService,
};
use futures::Stream;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};

pub(crate) use self::tls::Tls;
use crate::error::Error;
use crate::metrics::Metrics;
use crate::store::Store;
use crate::watch;

/// The API server trusts a request for progress from 3.5.13 on, and kubeadm takes no older store than this.
const ETCD_VERSION: &str = "3.5.24";
/// etcd reads this much past its limit, so that it can say why it refuses.
const OVERHEAD_BYTES: usize = 512 << 10;
const LAST_REQUESTS: Duration = Duration::from_secs(5);

type Answer<T> = Result<Response<T>, Status>;
type Answers<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

pub(crate) struct Api {
    pub(crate) store: Arc<Store>,
    pub(crate) url: String,
    pub(crate) max_request_bytes: usize,
    pub(crate) progress: Duration,
    pub(crate) stopping: CancellationToken,
}

#[tonic::async_trait]
impl PbWatchService for Api {
    type WatchStream = Answers<PbWatchResponse>;

    async fn watch(&self, request: Request<Streaming<PbWatchRequest>>) -> Answer<Self::WatchStream> {
        let needs_leader = request.metadata().get("hasleader").is_some_and(|value| value == "true");
        if needs_leader && self.store.cache.is_stale() {
            return Err(Error::NoLeader.into());
        }
        let settings = watch::Settings { progress: self.progress, needs_leader, stopping: self.stopping.clone() };
        Ok(Response::new(Box::pin(watch::open(self.store.clone(), request.into_inner(), settings))))
    }
}

/// Returns once the server is stopping and the requests under way are answered.
pub(crate) async fn serve(
    api: Api,
    listener: TcpListener,
    tls: Option<Tls>,
    metrics: Arc<Metrics>,
) -> Result<(), tonic::transport::Error> {
    let stopping = api.stopping.clone();
    let server = Server::builder()
        .accept_http1(true)
        .max_concurrent_streams(u32::MAX >> 1)
        // The API server cancels many calls at once when it is overloaded, and must not lose its connection for that.
        .http2_max_pending_accept_reset_streams(Some(10_000))
        .http2_keepalive_interval(Some(Duration::from_secs(60)))
        .add_routes(routes(Arc::new(api), metrics));
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    let serving = async {
        match tls {
            None => server.serve_with_incoming_shutdown(incoming, stopping.cancelled()).await,
            Some(tls) => server.serve_with_incoming_shutdown(tls.accept(incoming), stopping.cancelled()).await,
        }
    };
    tokio::select! {
        result = serving => result,
        () = async { stopping.cancelled().await; tokio::time::sleep(LAST_REQUESTS).await } => Ok(()),
    }
}

fn routes(api: Arc<Api>, metrics: Arc<Metrics>) -> Routes {
    let (reporter, health) = health_reporter();
    tokio::spawn(report_health(reporter, api.store.clone()));
    let (store, largest) = (api.store.clone(), api.max_request_bytes + OVERHEAD_BYTES);
    let json = |body: serde_json::Value| ([(header::CONTENT_TYPE, "application/json")], body.to_string());
    let is_healthy = async move || match store.head().await {
        Ok(_) => (StatusCode::OK, json(json!({"health": "true"}))),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, json(json!({"health": "false", "reason": error.to_string()}))),
    };
    let router = Routes::new(PbKvServer::from_arc(api.clone()).max_decoding_message_size(largest))
        .add_service(PbWatchServer::from_arc(api.clone()).max_decoding_message_size(largest))
        .add_service(PbLeaseServer::from_arc(api.clone()))
        .add_service(PbMaintenanceServer::from_arc(api.clone()))
        .add_service(PbClusterServer::from_arc(api))
        .add_service(health)
        .into_axum_router()
        .layer(axum::middleware::from_fn_with_state(metrics, calls::observe))
        .route("/version", get(async move || json(json!({"etcdserver": ETCD_VERSION, "etcdcluster": "3.5.0"}))))
        .route("/health", get(is_healthy));
    Routes::from(router).prepare()
}

async fn report_health(reporter: HealthReporter, store: Arc<Store>) {
    let mut reported = ServingStatus::Serving;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let status = if store.cache.is_stale() { ServingStatus::NotServing } else { ServingStatus::Serving };
        if std::mem::replace(&mut reported, status) != status {
            reporter.set_service_status("", status).await;
        }
    }
}
