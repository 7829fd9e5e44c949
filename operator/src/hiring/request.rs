//! One request to a candidate.
//!
//! We open the connection to the pod's IP ourselves and only then speak HTTP over it. No path, header or redirect can
//! lead anywhere else.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::header::{ACCEPT, CONNECTION, HOST, USER_AGENT};
use http::{HeaderName, HeaderValue, Request};
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use rules::hiring::{Answer, Protocol, Target};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use serve::tls::provider;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;

/// As much of a body as the kubelet's probe reads. It counts towards the time, and is not kept.
const BODY_BYTES: usize = 10 * 1024;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// ENFILE, EMFILE and ENOBUFS, for which `ErrorKind` has no name.
const OUT_OF_SOCKETS: [i32; 3] = [23, 24, 105];

pub(super) async fn ask(address: IpAddr, target: &Target, limit: Duration) -> Answer {
    let started = Instant::now();
    match timeout(limit, exchange(SocketAddr::new(address, target.port), target)).await {
        Ok(Ok(status)) => Answer::Answered { status, latency: started.elapsed() },
        Ok(Err(failure)) => failure,
        Err(_) => Answer::TimedOut,
    }
}

fn broken(error: impl std::fmt::Display) -> Answer {
    Answer::Broken(error.to_string())
}

async fn exchange(address: SocketAddr, target: &Target) -> Result<Option<u16>, Answer> {
    let stream = TcpStream::connect(address).await.map_err(|error| match error.kind() {
        ErrorKind::AddrNotAvailable | ErrorKind::OutOfMemory => Answer::NotSent,
        _ if error.raw_os_error().is_some_and(|code| OUT_OF_SOCKETS.contains(&code)) => Answer::NotSent,
        kind => broken(kind),
    })?;
    stream.set_nodelay(true).map_err(broken)?;
    match target.protocol {
        Protocol::Tcp => Ok(None),
        Protocol::Http => get(stream, address, target).await.map(Some),
        Protocol::Https => {
            let tls = TLS.as_ref().ok_or(Answer::NotSent)?;
            let stream = Box::pin(tls.connect(ServerName::from(address.ip()), stream)).await.map_err(broken)?;
            get(Box::new(stream), address, target).await.map(Some)
        }
    }
}

async fn get(stream: impl AsyncRead + AsyncWrite + Unpin, address: SocketAddr, target: &Target) -> Result<u16, Answer> {
    let mut request = Request::get(&target.path).body(Empty::<Bytes>::new()).map_err(broken)?;
    let headers = request.headers_mut();
    for header in &target.headers {
        let name = HeaderName::try_from(&header.name).map_err(broken)?;
        headers.append(name, HeaderValue::try_from(&header.value).map_err(broken)?);
    }
    headers.entry(HOST).or_insert(HeaderValue::try_from(address.to_string()).map_err(broken)?);
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static("yanetes-interview"));
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
    headers.insert(CONNECTION, HeaderValue::from_static("close"));

    let mut builder = hyper::client::conn::http1::Builder::new();
    let handshake = builder.max_buf_size(MAX_HEAD_BYTES).title_case_headers(true).handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(broken)?;
    let answer = async {
        let mut response = sender.send_request(request).await.map_err(broken)?;
        let mut read = 0;
        while read < BODY_BYTES {
            // Like the kubelet, we go by the status once there is one. Many servers hang up without closing TLS.
            let Some(Ok(frame)) = response.frame().await else { break };
            read += frame.data_ref().map_or(0, Bytes::len);
        }
        Ok(response.status().as_u16())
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

/// A pod's certificate does not name its IP, so, like the kubelet, we check none. We send nothing secret.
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
