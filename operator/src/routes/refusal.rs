//! How the API says no: with a Kubernetes `Status`, whose message names the service, the cause and the fix.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serve::status;

use crate::cluster;

#[derive(Debug)]
pub(crate) struct Refusal {
    code: StatusCode,
    pub(super) reason: Option<&'static str>,
    message: String,
}

impl Refusal {
    pub(crate) fn of(service: impl Display, code: StatusCode, cause: impl Display, fix: &str) -> Self {
        Self { code, reason: None, message: format!("{service}: {cause}. {fix}.") }
    }

    pub(crate) fn off(service: impl Display, place: &str, fix: &str) -> Self {
        let refusal = Self::of(service, StatusCode::CONFLICT, format!("it is off in {place}"), fix);
        Self { reason: Some(api::SERVICE_OFF), ..refusal }
    }

    pub(super) fn general(code: StatusCode, cause: impl Display, fix: &str) -> Self {
        Self::of("Яnetes", code, cause, fix)
    }
}

/// The text goes to the log alone, since the caller may be nobody.
impl From<kube::Error> for Refusal {
    fn from(error: kube::Error) -> Self {
        tracing::warn!(error = cluster::describe(&error), "cannot answer a call");
        let cause = match cluster::code(&error) {
            Some(code) => format!("the API server answered us with HTTP {code}"),
            None => "the API server did not answer us".into(),
        };
        Self::general(StatusCode::SERVICE_UNAVAILABLE, cause, "Try again, and run `ya doctor` if it goes on")
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let usual = status::usual_reason(self.code);
        status::failure(self.code, Some(self.reason.unwrap_or(&usual)), &self.message)
    }
}
