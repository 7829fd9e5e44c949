//! What every call passes through: its count, and etcd's refusal of a message that is too large to read.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use tonic::{Code, Status};

use crate::metrics::Metrics;

/// Any other is counted as `Other`, so that a caller cannot add series.
const METHODS: [&str; 13] = [
    "Txn",
    "Range",
    "RangeStream",
    "Put",
    "DeleteRange",
    "Compact",
    "Watch",
    "LeaseGrant",
    "LeaseRevoke",
    "LeaseKeepAlive",
    "LeaseTimeToLive",
    "LeaseLeases",
    "Status",
];

/// In the order of their numbers.
const CODES: [&str; 17] = [
    "OK",
    "Canceled",
    "Unknown",
    "InvalidArgument",
    "DeadlineExceeded",
    "NotFound",
    "AlreadyExists",
    "PermissionDenied",
    "ResourceExhausted",
    "FailedPrecondition",
    "Aborted",
    "OutOfRange",
    "Unimplemented",
    "Internal",
    "Unavailable",
    "DataLoss",
    "Unauthenticated",
];

pub(super) async fn observe(State(metrics): State<Arc<Metrics>>, request: Request, next: Next) -> Response {
    let name = request.uri().path().rsplit('/').next();
    let method = METHODS.into_iter().find(|method| Some(*method) == name).unwrap_or("Other");
    let mut response = next.run(request).await;
    // A failure comes in the headers, and a success only after the body.
    let status =
        response.headers().contains_key(Status::GRPC_STATUS).then(|| Status::from_header_map(response.headers()));
    let mut code = Code::Ok;
    if let Some(status) = status.flatten() {
        code = status.code();
        if let Some(refusal) = too_large(&status) {
            code = refusal.code();
            response = refusal.into_http();
        }
    }
    metrics.requests.get_or_create(&[("method", method), ("code", CODES[code as usize])]).inc();
    response
}

/// tonic says `OutOfRange`, which from etcd means a compacted revision. The API server looks for Go's words.
fn too_large(status: &Status) -> Option<Status> {
    let (_, sizes) =
        status.message().split_once("message length too large").filter(|_| status.code() == Code::OutOfRange)?;
    let mut numbers = sizes.split(' ').filter_map(|word| word.parse::<u64>().ok());
    let (found, limit) = (numbers.next()?, numbers.next()?);
    Some(Status::resource_exhausted(format!("grpc: received message larger than max ({found} vs. {limit})")))
}
