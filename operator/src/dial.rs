//! One HTTP exchange with a pod.
//!
//! We open the connection to the pod's IP ourselves and only then speak HTTP over it. No path, header or redirect can
//! lead anywhere else.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use http::header::{CONNECTION, HOST};
use http::response::Parts;
use http::{HeaderValue, Request};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use serve::tls::provider;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

const MAX_HEAD_BYTES: usize = 64 * 1024;
/// ENFILE, EMFILE and ENOBUFS, for which `ErrorKind` has no name.
const OUT_OF_SOCKETS: [i32; 3] = [23, 24, 105];

pub(crate) enum Failure {
    /// For want of sockets or memory.
    Ours,
    /// The pod refused, reset or garbled the exchange.
    Theirs(String),
}

pub(crate) fn theirs(error: impl std::fmt::Display) -> Failure {
    Failure::Theirs(error.to_string())
}

pub(crate) async fn connect(address: SocketAddr) -> Result<TcpStream, Failure> {
    let stream = TcpStream::connect(address).await.map_err(|error| match error.kind() {
        ErrorKind::AddrNotAvailable | ErrorKind::OutOfMemory => Failure::Ours,
        _ if error.raw_os_error().is_some_and(|code| OUT_OF_SOCKETS.contains(&code)) => Failure::Ours,
        kind => theirs(kind),
    })?;
    stream.set_nodelay(true).map_err(theirs).map(|()| stream)
}

/// Hands `take` the body for as long as it wants more. Returns the head, and whether the body came to its proper end.
pub(crate) async fn exchange(
    address: SocketAddr,
    with_tls: bool,
    request: Request<Full<Bytes>>,
    take: impl FnMut(&[u8]) -> bool,
) -> Result<(Parts, bool), Failure> {
    let tls = with_tls.then(|| TLS.as_ref().ok_or(Failure::Ours)).transpose()?;
    exchange_over(address, tls, request, take).await
}

/// For a pod whose certificate we know.
pub(crate) fn trusting(pem: &[u8]) -> Option<TlsConnector> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(pem).ok()?).ok()?;
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().ok()?;
    Some(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into())
}

pub(crate) async fn exchange_over(
    address: SocketAddr,
    tls: Option<&TlsConnector>,
    mut request: Request<Full<Bytes>>,
    take: impl FnMut(&[u8]) -> bool,
) -> Result<(Parts, bool), Failure> {
    request.headers_mut().entry(HOST).or_insert(HeaderValue::try_from(address.to_string()).map_err(theirs)?);
    request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    let stream = connect(address).await?;
    let Some(tls) = tls else { return converse(stream, request, take).await };
    let stream = Box::pin(tls.connect(ServerName::from(address.ip()), stream)).await.map_err(theirs)?;
    converse(Box::new(stream), request, take).await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
    mut take: impl FnMut(&[u8]) -> bool,
) -> Result<(Parts, bool), Failure> {
    let mut builder = hyper::client::conn::http1::Builder::new();
    let handshake = builder.max_buf_size(MAX_HEAD_BYTES).title_case_headers(true).handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(theirs)?;
    let answer = async {
        let (head, mut body) = sender.send_request(request).await.map_err(theirs)?.into_parts();
        loop {
            match body.frame().await {
                Some(Ok(frame)) if frame.data_ref().is_none_or(|data| take(data)) => {}
                last => return Ok((head, last.is_none())),
            }
        }
    };
    // The connection reports its errors through the answer.
    let drive = async {
        let _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        result = answer => result,
        never = drive => never,
    }
}

/// A pod's certificate does not name its IP, so, like the kubelet, we check none. We send no secret of ours.
static TLS: LazyLock<Option<TlsConnector>> = LazyLock::new(|| {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().ok()?;
    let config = builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate));
    Some(Arc::new(config.with_no_client_auth()).into())
});

#[derive(Debug)]
struct AnyCertificate;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
