//! `ya get pods` and `ya webmaster`.

pub mod proxy;

use api::{Found, Hit, Search};
use clap::{Args, ValueEnum};
use jiff::Timestamp;
use serde::Serialize;

use crate::Result;
use crate::cluster::{self, Cluster};
use crate::fleet::Several;
use crate::output::{Report, table};
use crate::superapp::Superapp;

/// Search the namespace's pods: advertisements first, then the wizard's answer, then the results by rank.
#[derive(Args, Clone)]
#[command(
    after_help = "Examples:\n  ya -n shop get pods\n  ya -n shop get pods web crashloop\n  ya -n shop get pods app=web --all-contexts"
)]
pub struct Get {
    /// What to search. Only pods are indexed.
    kind: Kind,
    /// Words that must each be in a pod's name, labels, team, status or node.
    query: Vec<String>,
    #[command(flatten)]
    pub(crate) several: Several,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    #[value(aliases = ["pod", "po"])]
    Pods,
}

/// Show each pod's score, and each penalty with its cause and its size.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop webmaster\n  ya -n shop webmaster web-6d4cf56db6-x7k2p")]
pub struct Webmaster {
    /// The pod. The default is all of them.
    #[arg(value_parser = cluster::pod_name)]
    pod: Option<String>,
}

#[derive(Serialize)]
pub struct Letter {
    pub pods: Vec<Hit>,
}

impl Get {
    pub async fn run(self, cluster: &Cluster) -> Result<Found> {
        Superapp::find(cluster).await?.call(&Search { query: self.query.join(" "), pod: None }).await
    }
}

impl Webmaster {
    pub async fn run(self, cluster: &Cluster) -> Result<Letter> {
        let found = Superapp::find(cluster).await?.call(&Search { pod: self.pod, ..Search::default() }).await?;
        let mut pods: Vec<Hit> = found.ads.into_iter().chain(found.results).collect();
        pods.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(Letter { pods })
    }
}

fn results(hits: &[Hit], mark: &str) -> String {
    let now = Timestamp::now().as_second();
    let row = |hit: &Hit| {
        let age = hit
            .created
            .map(|created| std::time::Duration::from_secs((now - created.as_second()).try_into().unwrap_or(0)));
        [
            format!("{mark}{}", hit.name),
            format!("{}/{}", hit.ready_containers, hit.containers),
            hit.status.clone(),
            hit.restarts.to_string(),
            age.map(rules::duration::format).unwrap_or_default(),
            format!("{:.3}", hit.score),
            hit.penalties.iter().map(|penalty| &*penalty.filter).collect::<Vec<_>>().join(","),
        ]
    };
    table(Some(["NAME", "READY", "STATUS", "RESTARTS", "AGE", "RANK", "FILTERS"]), hits.iter().map(row))
}

impl Report for Found {
    fn text(&self) -> String {
        let ads = (!self.ads.is_empty()).then(|| results(&self.ads, "[Ad] "));
        let organic =
            if self.results.is_empty() { "Nothing else was found.".into() } else { results(&self.results, "") };
        Vec::from_iter(ads.into_iter().chain([self.wizard.clone(), organic])).join("\n\n")
    }
}

impl Report for Letter {
    fn text(&self) -> String {
        let mut text = String::new();
        for Hit { name, score, relevance, penalties, traffic, .. } in &self.pods {
            text += &format!("{name}: {score:.3}\n  {relevance:+.3}  YetiRank\n");
            text.extend(penalties.iter().map(|p| format!("  {:+.3}  {}: {}\n", -p.size, p.filter, p.cause)));
            text.extend(traffic.iter().map(|t| {
                format!("  Requests: {}. Errors: {}. Latency: {:.1} ms.\n", t.requests, t.errors, t.latency_ms)
            }));
        }
        text + "\nHello! Develop your pods for people, and not for the ranking, and in time their positions will improve.\n\n\
                Sincerely,\nPlaton Shchukin"
    }
}
