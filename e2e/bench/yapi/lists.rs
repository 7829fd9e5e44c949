//! Lists through the API server, each counted, and traced to the cache or the store.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use http::header::ACCEPT;
use prost::Message;
use serde::Deserialize;
use yanetes_e2e::client::Client;
use yanetes_e2e::operator;

use super::{Figure, NO_MORE};

const JSON: &str = "application/json";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const CACHE: &str = "the cache";
const STORE: &str = "the store";
/// One list takes longer whenever the API server collects its garbage, so a round's figure is the median of these.
const READS: usize = 5;

/// The envelope of a protobuf answer.
#[derive(Message)]
struct Unknown {
    #[prost(message, required, tag = 2)]
    raw: Page,
}

#[derive(Message, Deserialize)]
struct Page {
    #[prost(message, required, tag = 1)]
    metadata: Metadata,
    #[prost(message, repeated, tag = 2)]
    items: Vec<Item>,
}

#[derive(Message, Deserialize)]
struct Metadata {
    #[prost(string, tag = 3)]
    #[serde(default, rename = "continue")]
    next: String,
}

#[derive(Message, Deserialize)]
struct Item {}

/// Every object of one kind.
pub(super) struct Collection<'a> {
    pub(super) api: &'a Client,
    pub(super) resource: &'static str,
    pub(super) count: usize,
    /// That of the last write.
    pub(super) version: u64,
}

impl Collection<'_> {
    pub(super) async fn measure(&self) -> Result<Vec<Figure>> {
        let at = |rule: &str| format!("resourceVersion={}&resourceVersionMatch={rule}", self.version);
        // Not timed: it waits until the cache has caught up.
        self.read(PROTOBUF, &at("NotOlderThan")).await?;
        let mut figures = Vec::new();
        for (how, format, query, wanted) in [
            ("as JSON", JSON, at("NotOlderThan"), Some(CACHE)),
            ("as protobuf", PROTOBUF, at("NotOlderThan"), Some(CACHE)),
            // The API server trusts its cache with these only if the store's progress notifications are sound.
            ("as protobuf, consistently", PROTOBUF, String::new(), None),
            ("as protobuf, in pages", PROTOBUF, format!("limit=500&{}", at("Exact")), Some(STORE)),
        ] {
            let before = self.fetched().await?;
            let mut times = Vec::new();
            for _ in 0..READS {
                times.push(self.read(format, &query).await?);
            }
            times.sort();
            let time = times[READS / 2];
            let source = if self.fetched().await? - before >= self.count as f64 { STORE } else { CACHE };
            let what = format!("ms to list {} {} {how}", self.count, self.resource);
            ensure!(wanted.is_none_or(|wanted| wanted == source), "{what}: the answer came from {source}");
            figures.push(Figure { source: Some(source), ..Figure::new(what, time.as_secs_f64() * 1000.0, NO_MORE) });
        }
        Ok(figures)
    }

    /// How many objects the API server's lists have read from the store.
    async fn fetched(&self) -> Result<f64> {
        let metrics = self.api.client.request_text(http::Request::get("/metrics").body(Vec::new())?).await?;
        Ok(operator::sum(&metrics, "apiserver_storage_list_fetched_objects_total", &[]))
    }

    /// The time is that spent waiting for the pages, without our own parsing.
    async fn read(&self, format: &str, query: &str) -> Result<Duration> {
        let (mut query, mut time, mut count) = (query.to_owned(), Duration::ZERO, 0);
        loop {
            let request = http::Request::get(format!("/api/v1/{}?{query}", self.resource)).header(ACCEPT, format);
            let sent = Instant::now();
            let answer = self.api.client.send(request.body(kube::client::Body::empty())?).await?;
            let (status, body) = (answer.status(), answer.into_body().collect_bytes().await?);
            time += sent.elapsed();
            ensure!(status.is_success(), "a list got {status}: {}", String::from_utf8_lossy(&body));
            let page = match format {
                JSON => serde_json::from_slice(&body)?,
                _ => Unknown::decode(body.strip_prefix(b"k8s\0").context("a list is not protobuf")?)?.raw,
            };
            count += page.items.len();
            if page.metadata.next.is_empty() {
                ensure!(count == self.count, "{count} {} were listed, and not {}", self.resource, self.count);
                return Ok(time);
            }
            query = format!("limit=500&continue={}", page.metadata.next);
        }
    }
}
