//! A refusal as a Kubernetes `Status`. Kubernetes' clients show its message, and drop any other body.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// The code's name as one word, such as `NotFound`.
pub fn usual_reason(code: StatusCode) -> String {
    code.canonical_reason().unwrap_or_default().replace(' ', "")
}

pub fn failure(code: StatusCode, reason: Option<&str>, message: &str) -> Response {
    let mut status =
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "message": message});
    if let Some(reason) = reason {
        status["reason"] = reason.into();
    }
    (code, [(header::CONTENT_TYPE, "application/json")], status.to_string()).into_response()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[tokio::test]
    async fn a_status_has_a_reason_only_when_given_one() {
        let code = StatusCode::NOT_FOUND;
        let sent = async |reason: Option<&str>| {
            let response = failure(code, reason, "no");
            assert_eq!(response.status(), code);
            assert_eq!(response.headers()[header::CONTENT_TYPE], "application/json");
            serde_json::from_slice::<Value>(&axum::body::to_bytes(response.into_body(), 1024).await.unwrap()).unwrap()
        };
        let mut status =
            json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 404, "message": "no"});
        assert_eq!(sent(None).await, status);
        status["reason"] = "NotFound".into();
        assert_eq!(sent(Some(&usual_reason(code))).await, status);
    }
}
