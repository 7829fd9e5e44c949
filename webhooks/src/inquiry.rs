//! Puts a question to the API server, such as a SubjectAccessReview or a TokenReview.

use serde_json::{Value, json};

/// The status of the review.
pub async fn inquire(client: &kube::Client, group: &str, kind: &str, spec: Value) -> kube::Result<Value> {
    let review = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "spec": spec});
    let collection = kube::core::Request::new(format!("/apis/{group}/v1/{}s", kind.to_lowercase()));
    let request = collection.create(&Default::default(), review.to_string().into_bytes());
    Ok(client.request::<Value>(request.map_err(kube::Error::BuildRequest)?).await?["status"].take())
}
