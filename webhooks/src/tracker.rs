//! Reads the ticket for a scale.

use std::time::Duration;

use axum::http::StatusCode;
use crds::names::annotation;
use kube::api::GetParams;
use rules::admission::Request;
use rules::object::Object;

use crate::body::Rejection;

const TIMEOUT: Duration = Duration::from_secs(3);

/// The ticket on a built-in workload that the request scales. A cache would have to watch every ReplicaSet in the
/// cluster for the sake of a rare request, and could still miss a ticket that was set a moment ago.
pub(crate) async fn workload_ticket(client: &kube::Client, request: &Request<'_>) -> Result<Option<String>, Rejection> {
    // The name is checked because it goes into a URL.
    let is_name =
        !request.name.starts_with('.') && request.name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b));
    if !rules::tracker::needs_workload_ticket(request) || !is_name {
        return Ok(None);
    }
    let (group, resource) = request.target();
    let root = if group.is_empty() { "/api/v1" } else { "/apis/apps/v1" };
    let collection = kube::core::Request::new(format!("{root}/namespaces/{}/{resource}", request.namespace));
    let get = async {
        let get = collection.get_metadata(&request.name, &GetParams::default()).map_err(|error| error.to_string())?;
        client.request::<Object>(get).await.map_err(|error| error.to_string())
    };
    match tokio::time::timeout(TIMEOUT, get).await.unwrap_or_else(|elapsed| Err(elapsed.to_string())) {
        Ok(workload) => Ok(workload.metadata.annotation(annotation::TICKET).map(str::to_owned)),
        Err(error) => {
            tracing::warn!(error, "cannot read the ticket of a workload");
            let text =
                "Tracker: the workload's ticket could not be read. Try again, and run `ya doctor` if it goes on.";
            Err(Rejection(StatusCode::SERVICE_UNAVAILABLE, text.into()))
        }
    }
}
