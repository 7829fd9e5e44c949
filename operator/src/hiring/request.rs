//! One request to a candidate.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use http::header::{ACCEPT, USER_AGENT};
use http::{HeaderName, HeaderValue, Request};
use rules::hiring::{Answer, Protocol, Target};
use tokio::time::{Instant, timeout};

use crate::dial::{self, Failure, theirs};

/// As much of a body as the kubelet's probe reads. It counts towards the time, and is not kept.
const BODY_BYTES: usize = 10 * 1024;

pub(super) async fn ask(address: IpAddr, target: &Target, limit: Duration) -> Answer {
    let started = Instant::now();
    match timeout(limit, exchange(SocketAddr::new(address, target.port), target)).await {
        Ok(Ok(status)) => Answer::Answered { status, latency: started.elapsed() },
        Ok(Err(Failure::Ours)) => Answer::NotSent,
        Ok(Err(Failure::Theirs(cause))) => Answer::Broken(cause),
        Err(_) => Answer::TimedOut,
    }
}

async fn exchange(address: SocketAddr, target: &Target) -> Result<Option<u16>, Failure> {
    if target.protocol == Protocol::Tcp {
        return dial::connect(address).await.map(|_| None);
    }
    let mut request = Request::get(&target.path).body(Default::default()).map_err(theirs)?;
    let headers = request.headers_mut();
    for header in &target.headers {
        let name = HeaderName::try_from(&header.name).map_err(theirs)?;
        headers.append(name, HeaderValue::try_from(&header.value).map_err(theirs)?);
    }
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static("yanetes-interview"));
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));

    let mut read = 0;
    let wants_more = |data: &[u8]| {
        read += data.len();
        read < BODY_BYTES
    };
    // Like the kubelet, we go by the status once there is one. Many servers hang up without closing TLS.
    let (head, _) = dial::exchange(address, target.protocol == Protocol::Https, request, wants_more).await?;
    Ok(Some(head.status.as_u16()))
}
