//! Serves a router over HTTP/1.1, which is what the API server speaks to a webhook behind a Service.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use crate::crowd::Place;
use crate::shutdown::Shutdown;
use crate::tls::Tls;

const HANDSHAKE: Duration = Duration::from_secs(10);
/// Longer than a Go client keeps an idle connection, so that it never sends on one that we are closing.
const IDLE: Duration = Duration::from_secs(120);
const LAST_REQUESTS: Duration = Duration::from_secs(10);

/// In the extensions of a request whose client presented a certificate that the client CA signed.
#[derive(Clone, Copy)]
pub struct VerifiedClient;

/// In the extensions of every request: the address that its connection came from.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// What a new connection may do.
pub enum Admission {
    Freely,
    /// One request, so that a ration of connections is one of requests too. A client certificate lifts that.
    Once(Place),
    /// It is hung up on before it costs anything.
    Refused,
}

/// Listens on every address, of both families where the host has IPv6.
pub async fn listen(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await
        }
        result => result,
    }
}

/// Returns once the shutdown has come and the requests under way are answered.
pub async fn serve(listener: TcpListener, router: Router, tls: Option<Arc<Tls>>, shutdown: Shutdown) {
    serve_those(|_| Admission::Freely, listener, router, tls, shutdown).await;
}

/// The same, for the peers that are admitted.
pub async fn serve_those(
    admit: impl Fn(IpAddr) -> Admission,
    listener: TcpListener,
    router: Router,
    tls: Option<Arc<Tls>>,
    shutdown: Shutdown,
) {
    let connections = TaskTracker::new();
    while let Some(accepted) = shutdown.stopping.run_until_cancelled(listener.accept()).await {
        let (stream, peer) = match accepted {
            Ok((stream, address)) => (stream, Peer(address.ip().to_canonical())),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        let admission = admit(peer.0);
        if matches!(admission, Admission::Refused) || stream.set_nodelay(true).is_err() {
            continue;
        }
        let (router, tls, shutdown) = (router.clone(), tls.clone(), shutdown.clone());
        connections.spawn(async move {
            let Some(tls) = tls else { return converse(stream, (peer, admission), false, router, shutdown).await };
            let Some(acceptor) = tls.acceptor() else { return };
            match timeout(HANDSHAKE, acceptor.accept(stream)).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(stream) => {
                    let verified = stream.get_ref().1.peer_certificates().is_some();
                    converse(stream, (peer, admission), verified, router, shutdown).await;
                }
                Err(error) => tracing::debug!(%error, "the TLS handshake failed"),
            }
        });
    }
    drop(listener);
    connections.close();
    if timeout(LAST_REQUESTS, connections.wait()).await.is_err() {
        tracing::warn!("stopping with requests unanswered");
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    (peer, admission): (Peer, Admission),
    verified: bool,
    router: Router,
    shutdown: Shutdown,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer);
        if verified {
            request.extensions_mut().insert(VerifiedClient);
        }
        let response = router.call(request);
        async {
            let mut response = response.await?;
            // A client that is told to hang up dials again, and reaches a replica that is staying.
            if shutdown.draining.is_cancelled() {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, std::convert::Infallible>(response)
        }
    });
    let mut builder = http1::Builder::new();
    builder.keep_alive(verified || matches!(admission, Admission::Freely));
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(64 * 1024);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    let result = match shutdown.stopping.run_until_cancelled(connection.as_mut()).await {
        Some(result) => result,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = result {
        tracing::debug!(%error, "a connection ended badly");
    }
}
