//! Answers a `ConversionReview` for `Product`.
//!
//! The API server presents no client certificate to a conversion webhook, so none is asked for.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Webhooks;
use crate::body::{self, Rejection};

#[derive(Deserialize)]
struct Request {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    version: String,
    objects: Vec<Value>,
}

pub(crate) async fn review(State(webhooks): State<Arc<Webhooks>>, body: Body) -> Result<Response, Rejection> {
    let (bytes, _share) = body::read(body, &webhooks.large_bodies).await?;
    let Request { uid, version, objects } = body::decode(&bytes)?;
    let converted: Result<Vec<Value>, _> =
        objects.into_iter().map(|object| rules::product::convert(object, &version)).collect();
    let response = match converted {
        Ok(objects) => json!({"uid": uid, "result": {"status": "Success"}, "convertedObjects": objects}),
        Err(error) => json!({"uid": uid, "result": {"status": "Failure", "message": error.to_string()}}),
    };
    body::encode("apiextensions.k8s.io/v1", "ConversionReview", response)
}
