//! Asks the meter: through `superapp` with the user's own rights, or one that runs alone at its address.

pub mod budget;
pub mod quote;
pub mod savings;
pub mod usage;

use std::error::Error as _;
use std::time::Duration;

use api::meter::{PREFIX, Question};
use clap::Args;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Uri};
use kube::{Client, Config};
use rules::duration::MINUTE;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::superapp::Superapp;
use crate::{Error, Result, output};

const TOKEN_VARIABLE: &str = "YA_METER_TOKEN";

#[derive(Args, Clone, Default)]
pub(crate) struct Address {
    /// Ask the meter at this address, with the token in $YA_METER_TOKEN. The default is the cluster's meter.
    #[arg(long = "meter", global = true, env = "YA_METER", hide_env_values = true, value_name = "URL")]
    meter: Option<String>,
}

impl Address {
    /// The address, if one was given. An empty variable gives none.
    pub(crate) fn url(&self) -> Option<&str> {
        self.meter.as_deref().map(str::trim).filter(|url| !url.is_empty())
    }
}

pub(crate) struct Meter(Way);

enum Way {
    Through(Box<Superapp>),
    Direct { client: Client, url: Uri, timeout: Duration },
}

impl Meter {
    /// It opens the kubeconfig only where there is no address.
    pub(crate) async fn find(address: &Address, connection: &Connection) -> Result<Self> {
        match address.url() {
            Some(url) => Self::at(parse(url)?, connection.timeout.unwrap_or(MINUTE)),
            None => Self::of(&connection.open().await?).await,
        }
    }

    pub(crate) async fn of(cluster: &Cluster) -> Result<Self> {
        Ok(Self(Way::Through(Box::new(Superapp::find(cluster).await?))))
    }

    fn at(url: Uri, timeout: Duration) -> Result<Self> {
        let mut config = Config::new(url.clone());
        config.default_retry = false;
        if let Some(authorization) = authorization()? {
            if url.scheme_str() == Some("http") && !url.host().is_some_and(dashboard::is_loopback) {
                output::warn(&format!("${TOKEN_VARIABLE} goes to {url} unencrypted."));
            }
            config.headers.push((AUTHORIZATION, authorization));
        }
        let client = Client::try_from(config).map_err(|error| unreachable(&url, &error))?;
        Ok(Self(Way::Direct { client, url, timeout }))
    }

    pub(crate) async fn ask<Q: Question>(&self, question: &Q) -> Result<Q::Answer> {
        self.post(Q::ROUTE, json!(question).to_string()).await
    }

    pub(crate) async fn post<T: DeserializeOwned>(&self, route: &str, body: String) -> Result<T> {
        let path = format!("{PREFIX}{route}");
        let (client, url, timeout) = match &self.0 {
            Way::Through(superapp) => return superapp.send(Method::POST, &path, body).await,
            Way::Direct { client, url, timeout } => (client, url, *timeout),
        };
        let request = Request::post(path).header(CONTENT_TYPE, "application/json").body(body.into_bytes());
        let late = |_| format!("the meter at {url} did not answer in {}", rules::duration::format(timeout));
        let answer = tokio::time::timeout(timeout, client.request(request.map_err(Error::input)?)).await;
        answer.map_err(late).map_err(Error::Input)?.map_err(|error| match error {
            kube::Error::Api(status) if status.code == 401 => {
                Error::Input(format!("the meter at {url} wants its token. Put it in ${TOKEN_VARIABLE}."))
            }
            // Only our own refusals say that they are failures, with a reason that is one word.
            kube::Error::Api(status) if status.reason.contains(' ') || !status.is_failure() => {
                let text = rules::text::quoted(&status.message);
                Error::Input(format!("{url} does not answer as a meter does: HTTP {}, {text}", status.code))
            }
            kube::Error::Api(_) => error.into(),
            kube::Error::SerdeError(_) => Error::Input(format!("{url} does not answer as a meter does")),
            other => unreachable(url, &other),
        })
    }
}

fn parse(text: &str) -> Result<Uri> {
    // The text is not repeated, since it may hold a password.
    let refuse = |cause: &str| Err(Error::Input(format!("the meter's address {cause}")));
    match text.parse::<Uri>() {
        Ok(url) if url.authority().is_some_and(|authority| authority.as_str().contains('@')) => {
            refuse(&format!("holds credentials. Put its token in ${TOKEN_VARIABLE}."))
        }
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none() => Ok(url),
        _ => refuse("is not a URL such as https://meter.example.test or http://127.0.0.1:8480"),
    }
}

fn authorization() -> Result<Option<HeaderValue>> {
    let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
    let (token, ..) = encoding_rs::UTF_8.decode(token.as_bytes());
    let token = token.trim();
    if token.is_empty() {
        return Ok(None);
    }
    let mut header = HeaderValue::try_from(format!("Bearer {token}"))
        .map_err(|_| Error::Input(format!("${TOKEN_VARIABLE} holds a control character")))?;
    header.set_sensitive(true);
    Ok(Some(header))
}

fn unreachable(url: &Uri, error: &kube::Error) -> Error {
    let root = std::iter::successors(error.source(), |error| (*error).source()).last();
    let cause = root.map_or_else(|| error.to_string(), ToString::to_string);
    Error::Input(format!("cannot talk to the meter at {url}: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_plain_web_url() {
        assert_eq!(parse("https://example.test/meter/").unwrap().path(), "/meter/");
        for text in ["example.test:8480", "ftp://example.test", "http://a b", "http://example.test/?a=b"] {
            assert!(parse(text).unwrap_err().to_string().contains("is not a URL"), "{text}");
        }
        let refusal = parse("https://me:hunter2@example.test").unwrap_err().to_string();
        assert!(refusal.contains(TOKEN_VARIABLE) && !refusal.contains("hunter2"));
    }
}
