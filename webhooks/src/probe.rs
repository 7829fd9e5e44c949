//! Answers the dry runs by which `superapp` learns that the API server calls it, and from where.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Extension, Request as HttpRequest, State};
use axum::http::StatusCode;
use axum::response::Response;
use rules::admission::Request;
use rules::object::Object;
use serde_json::json;
use serve::http::Peer;

use crate::body::{self, Rejection};
use crate::callers::{SECRET_ANNOTATION, hang_up};
use crate::{Webhooks, admission};

/// How every probe is refused, which shows the sender that the API server called us.
pub const PROBE_ANSWER: &str = "the probe reached the webhook";
/// Anybody may send one, since it must get through before its sender is known.
const MAX_BYTES: usize = 32 * 1024;

pub(crate) async fn review(
    State(webhooks): State<Arc<Webhooks>>,
    Extension(Peer(address)): Extension<Peer>,
    request: HttpRequest,
) -> Result<Response, Rejection> {
    let bytes = to_bytes(webhooks.authenticate(request)?, MAX_BYTES).await;
    let bytes =
        bytes.map_err(|_| Rejection(StatusCode::BAD_REQUEST, "the review is malformed: it is too long".into()))?;
    let request: Request<'_> = body::decode(&bytes)?;
    let object: Object = request.subject().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let status = admission::Status::forbidden(PROBE_ANSWER.into());
    let answer = json!({"uid": request.uid, "allowed": false, "status": status});
    let response = body::encode("admission.k8s.io/v1", "AdmissionReview", answer)?;
    let Some(secret) = object.metadata.annotation(SECRET_ANNOTATION) else { return Ok(response) };
    webhooks.config.callers.hear(address, secret);
    Ok(hang_up(response))
}
