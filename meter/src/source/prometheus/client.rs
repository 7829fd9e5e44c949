//! Asks a server for raw samples, and asks by namespaces when it refuses to give them all at once.

use std::io::Read;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Config;
use super::answer::{self, Visit};
use super::config::Exporter;
use super::survey::UNIT_MEMORY;
use super::track::Window;
use crate::calls::Agent;
use crate::endpoint;

/// What VictoriaMetrics says when a query has too many series. A shorter time seldom helps there.
const TOO_MANY_SERIES: [&str; 2] = ["matching timeseries exceeds", "too long query"];
const TOO_MANY_SAMPLES: [&str; 5] =
    ["too many samples", "maxSamplesPer", "not enough memory", "query timed out in expression", "timeout exceeded"];
const MAX_NAMES_BYTES: u64 = 10 << 20;
const MAX_QUERY_IN_URL: usize = 2000;
const MAX_ERROR_BYTES: u64 = 256 << 10;
const MAX_ERROR_CHARS: usize = 400;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Config(String),
    #[error(transparent)]
    Endpoint(#[from] endpoint::Error),
    #[error("cannot reach {0}: {1}")]
    Unreachable(String, String),
    #[error("{0} refuses the credentials ({1}); check the source's `access`")]
    Denied(String, StatusCode),
    #[error("{0} has no query API ({1}); `url` is what comes before /api/v1/query, with the tenant's path")]
    Misplaced(String, StatusCode),
    #[error("the server answers {0}: {1}")]
    Failed(StatusCode, String),
    #[error("the server's limits are too low, even for one minute: {0}")]
    Limit(String),
    #[error("the server's answer cannot be read: {0}")]
    Broken(String),
    #[error("the server gives only part of its data: {0}")]
    Partial(String),
}

pub(super) struct Client {
    url: String,
    agent: Agent,
    config: Config,
    /// The seconds that the server may take. Less than we wait, so that it can say that a query was too slow.
    patience: String,
}

#[derive(Clone, Copy)]
pub(super) struct Selector<'a> {
    metric: &'a str,
    /// In PromQL, or empty.
    matchers: &'a str,
    window: Window,
}

impl<'a> Selector<'a> {
    pub(super) fn new((metric, matchers): (&'a str, &'a str), window: Window) -> Self {
        Self { metric, matchers, window }
    }

    /// In seconds. A second more on each side, because the servers differ on whether a range has its ends.
    fn range(self) -> (i64, i64) {
        let before = if self.metric == "kube_namespace_labels" { UNIT_MEMORY } else { self.window.reach };
        (self.window.start() - before - 1, self.window.end() + self.window.reach + 1)
    }
}

impl Client {
    pub(super) fn new(config: &Config) -> Result<Self, Error> {
        config.access.authorization()?;
        Ok(Self {
            url: endpoint::base_url(&config.url)?,
            agent: config.access.agent(Duration::from_secs(config.timeout_seconds.into()))?,
            config: config.clone(),
            patience: (f64::from(config.timeout_seconds) * 0.9).to_string(),
        })
    }

    /// It may visit a series more than once.
    pub(super) fn series<L: DeserializeOwned>(&self, selector: Selector, visit: &mut Visit<L>) -> Result<(), Error> {
        match self.query(selector, "", visit) {
            Err(Error::Limit(cause))
                if is_for_namespaces(selector, &cause)
                    && !OF_CLUSTER.iter().any(|start| selector.metric.starts_with(start)) =>
            {
                match self.namespaces(selector)? {
                    namespaces if namespaces.len() > 1 => self.halves(selector, &namespaces, visit),
                    _ => Err(Error::Limit(cause)),
                }
            }
            other => other,
        }
    }

    fn halves<L: DeserializeOwned>(
        &self,
        selector: Selector,
        namespaces: &[String],
        visit: &mut Visit<L>,
    ) -> Result<(), Error> {
        for half in namespaces.chunks(namespaces.len().div_ceil(2)) {
            match (self.query(selector, &format!("namespace=~\"{}\"", half.join("|")), visit), half) {
                (Err(Error::Limit(cause)), [namespace]) => {
                    let place =
                        if namespace.is_empty() { "no namespace" } else { &format!("the namespace {namespace}") };
                    return Err(Error::Limit(format!("{} in {place}: {cause}", selector.metric)));
                }
                (Err(Error::Limit(cause)), _) if is_for_namespaces(selector, &cause) => {
                    self.halves(selector, half, visit)?
                }
                (other, _) => other?,
            }
        }
        Ok(())
    }

    fn query<L: DeserializeOwned>(
        &self,
        selector: Selector,
        namespaces: &str,
        visit: &mut Visit<L>,
    ) -> Result<(), Error> {
        let own = self
            .config
            .matchers((![UP, OF_SCHEDULER].contains(&selector.metric)).then(|| Exporter::of(selector.metric)));
        let mut matchers: Vec<_> = own.iter().map(String::as_str).collect();
        matchers.extend([selector.matchers, namespaces].into_iter().filter(|matcher| !matcher.is_empty()));
        let (from, to) = selector.range();
        let (query, time) = (format!("{}{{{}}}[{}s]", selector.metric, matchers.join(","), to - from), to.to_string());
        let form =
            [("query", query.as_str()), ("time", time.as_str()), ("timeout", self.patience.as_str()), ("nocache", "1")];
        answer::read(self.ask("query", &form, query.len() > MAX_QUERY_IN_URL)?, visit)
    }

    /// Of every metric, because a list for one metric is subject to the limit that has just been met.
    fn namespaces(&self, selector: Selector) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Names {
            data: Vec<String>,
        }
        let (from, to) = selector.range();
        let answer =
            self.ask("label/namespace/values", &[("start", &from.to_string()), ("end", &to.to_string())], false)?;
        let text =
            std::io::read_to_string(answer.take(MAX_NAMES_BYTES)).map_err(|error| Error::Broken(error.to_string()))?;
        let Names { mut data } = serde_json::from_str(&text).map_err(|error| Error::Broken(error.to_string()))?;
        // Only these can be Kubernetes's, and they mean themselves in a regular expression.
        data.retain(|name| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'));
        // A kubelet's target may be in no namespace.
        data.extend((selector.metric == UP).then(String::new));
        Ok(data)
    }

    /// Only a long question is a POST, since vmauth cuts short about one answer in a thousand to those.
    fn ask(&self, route: &str, form: &[(&str, &str)], is_long: bool) -> Result<Box<dyn Read>, Error> {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .append_pair("deny_partial_response", "1")
            .finish();
        let url = format!("{}/api/v1/{route}", self.url);
        let (request, body) = match is_long {
            true => (Request::post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded"), form),
            false => (Request::get(format!("{url}?{form}")), String::new()),
        };
        let request = self
            .config
            .access
            .authorization()?
            .into_iter()
            .fold(request, |request, value| request.header(AUTHORIZATION, value));
        let request = self.config.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let response =
            self.agent.call(request, body).map_err(|error| Error::Unreachable(self.url.clone(), error.to_string()))?;
        let (status, body) = (response.status(), response.into_body());
        if status == StatusCode::OK {
            return Ok(body);
        }
        let text = complaint(body, self.config.access.authorization()?);
        let is_limit = TOO_MANY_SERIES.iter().chain(&TOO_MANY_SAMPLES).any(|sign| text.contains(sign));
        Err(match status.as_u16() {
            401 | 403 => Error::Denied(self.url.clone(), status),
            400 if text.contains("auth token") => Error::Denied(self.url.clone(), status),
            300..400 | 404 | 405 => Error::Misplaced(self.url.clone(), status),
            _ if text.contains("unsupported path") => Error::Misplaced(self.url.clone(), status),
            _ if is_limit => Error::Limit(text),
            _ => Error::Failed(status, text),
        })
    }
}

/// The scraper writes it for each target, with that target's labels.
pub(super) const UP: &str = "up";
/// The metrics that have no namespace.
pub(super) const OF_SCHEDULER: &str = "kube_pod_resource_request";
const OF_CLUSTER: [&str; 2] = ["kube_node_", "kube_persistentvolume_"];

/// Time is split first, where that can help.
fn is_for_namespaces(selector: Selector, cause: &str) -> bool {
    selector.window.period.minutes() == 1 || TOO_MANY_SERIES.iter().any(|sign| cause.contains(sign))
}

/// The end of an error's text, on one line. VictoriaMetrics repeats the query first, and names the cause last.
fn complaint(body: impl Read, authorization: Option<String>) -> String {
    let mut bytes = Vec::new();
    // The status is enough if the rest does not come.
    let _ = body.take(MAX_ERROR_BYTES).read_to_end(&mut bytes);
    let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let text = json["error"].as_str().map_or_else(|| String::from_utf8_lossy(&bytes), Into::into);
    // A proxy may repeat our credentials, and users read this.
    let secret =
        authorization.as_deref().and_then(|value| value.split_once(' ')).filter(|(_, secret)| !secret.is_empty());
    let text = secret.map_or_else(|| text.to_string(), |(_, secret)| text.replace(secret, "***"));
    let cut = text.trim().chars().count().saturating_sub(MAX_ERROR_CHARS);
    let end = text.trim().chars().skip(cut).map(|c| if c.is_control() { ' ' } else { c });
    (cut > 0).then_some('…').into_iter().chain(end).collect()
}
