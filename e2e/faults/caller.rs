//! Single requests to the API server, each sent once, so that the model learns what became of every one.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use http::Method;
use serde_json::Value;
use yanetes_e2e::client::Client;

/// Longer than the API server waits for a webhook.
const PATIENCE: Duration = Duration::from_secs(25);

/// One thread's connection.
pub(crate) struct Caller {
    api: Client,
    identity: &'static [(&'static str, &'static str)],
}

pub(crate) struct Reply {
    /// Zero where no answer came.
    pub(crate) code: u16,
    pub(crate) text: String,
}

impl Caller {
    pub(crate) fn administrator() -> Result<Self> {
        Ok(Self { api: Client::new()?, identity: &[] })
    }

    pub(crate) fn editor() -> Result<Self> {
        Ok(Self { api: Client::new()?, identity: &[("Impersonate-User", "editor")] })
    }

    /// It needs no ticket.
    pub(crate) fn control_plane() -> Result<Self> {
        let identity = &[("Impersonate-User", "system:apiserver"), ("Impersonate-Group", "system:masters")];
        Ok(Self { api: Client::new()?, identity })
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.send(Method::GET, path, "application/json", Vec::new())
    }

    pub(crate) fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(path).json()?["items"].take())?)
    }

    pub(crate) fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.post_bytes(path, body.to_string().into())
    }

    pub(crate) fn post_bytes(&self, path: &str, body: Vec<u8>) -> Reply {
        self.send(Method::POST, path, "application/json", body)
    }

    /// The kind is `json`, `merge` or `strategic-merge`.
    pub(crate) fn patch(&self, kind: &str, path: &str, patch: Value) -> Reply {
        self.send(Method::PATCH, path, &format!("application/{kind}-patch+json"), patch.to_string().into())
    }

    pub(crate) fn delete(&self, path: &str) -> Reply {
        self.send(Method::DELETE, path, "application/json", Vec::new())
    }

    fn send(&self, method: Method, path: &str, content_type: &str, body: Vec<u8>) -> Reply {
        let exchange = async {
            let request = http::Request::builder().method(method).uri(path).header("Content-Type", content_type);
            let request = self.identity.iter().fold(request, |request, (name, value)| request.header(*name, *value));
            let response = self.api.client.send(request.body(body.into())?).await?;
            let code = response.status().as_u16();
            let text = String::from_utf8_lossy(&response.into_body().collect_bytes().await?).into_owned();
            anyhow::Ok(Reply { code, text })
        };
        let reply = self.api.runtime.block_on(async { tokio::time::timeout(PATIENCE, exchange).await? });
        reply.unwrap_or_else(|error| Reply { code: 0, text: format!("{error:#}") })
    }
}

impl Reply {
    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    pub(crate) fn says(&self, code: u16, words: &str) -> bool {
        self.code == code && self.text.contains(words)
    }

    /// Whether admission turned the write away, so that it was never stored.
    pub(crate) fn is_refusal(&self) -> bool {
        !self.is_success() && ["denied the request", "failed calling webhook"].iter().any(|it| self.text.contains(it))
    }

    pub(crate) fn ok(self) -> Result<String> {
        ensure!(self.is_success(), "{self}");
        Ok(self.text)
    }

    pub(crate) fn json(self) -> Result<Value> {
        Ok(serde_json::from_str(&self.ok()?)?)
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.code, rules::text::line(&self.text, 600))
    }
}
