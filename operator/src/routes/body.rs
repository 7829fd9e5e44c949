//! Reads and writes the bodies of calls, within limits.

use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt};
use rules::text::line;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::Refusal;

const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn read(body: Body, limit: usize) -> Result<axum::body::Bytes, Refusal> {
    let too_large = || {
        let cause = format!("the body is cut short or over {} KiB", limit >> 10);
        Refusal::general(StatusCode::PAYLOAD_TOO_LARGE, cause, "Send less, or use `ya`")
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let late = |_| Refusal::general(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time", "Try again");
    timeout(READ_TIMEOUT, to_bytes(body, limit)).await.map_err(late)?.map_err(|_| too_large())
}

pub(super) async fn parse<T: DeserializeOwned>(body: Body, limit: usize) -> Result<T, Refusal> {
    serde_json::from_slice(&read(body, limit).await?).map_err(|error| {
        let cause = format!("the body is malformed: {}", line(&error.to_string(), 200));
        Refusal::general(StatusCode::BAD_REQUEST, cause, "Correct it, or use `ya`")
    })
}

/// Keeps the account's share until the answer has been read, so that a caller who reads none pins a few at most.
pub(super) fn holding(share: Option<OwnedSemaphorePermit>, body: Body) -> Body {
    const PIECE: usize = 32 * 1024;
    if body.size_hint().lower() <= PIECE as u64 {
        return body;
    }
    let pieces = body.into_data_stream().map_ok(|all| {
        let starts = (0..all.len()).step_by(PIECE);
        futures::stream::iter(
            starts.map(move |start| Ok::<_, axum::Error>(all.slice(start..all.len().min(start + PIECE)))),
        )
    });
    Body::from_stream(pieces.try_flatten().inspect(move |_| {
        let _held = &share;
    }))
}

pub(super) fn json_response(code: StatusCode, body: &impl Serialize) -> Response {
    let json = serde_json::to_vec(body).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
    json.map(|json| (code, [(header::CONTENT_TYPE, "application/json")], json)).into_response()
}
