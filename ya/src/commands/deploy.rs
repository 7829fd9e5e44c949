//! `ya deploy`.

use std::path::PathBuf;

use clap::Args;
use crds::names::annotation;
use rules::duration::MINUTE;
use rules::tracker::Ticket;
use serde::Serialize;
use serde_json::Value;

use super::apply::{Apply, Write, Writes};
use super::delete::Delete;
use crate::app::plan::{Plan, Share};
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::manifest::Manifest;
use crate::meter::Address;
use crate::output::{Report, table};
use crate::{Result, contexts};

/// Size a service from its app.toml, and apply its Deployments and CronJobs to each of its clusters.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop deploy -f app.toml --env prod --ticket DEPLOY-1922\n  \
                        ya -n shop deploy -f app.toml --env prod --dry-run -o yaml\n  \
                        ya -n shop deploy -f app.toml --env prod --context west --prune")]
pub struct Deploy {
    /// The app.toml, or - for standard input.
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: PathBuf,
    /// The environment in it.
    #[arg(long)]
    env: String,
    /// The approved ticket to make the change under.
    #[arg(long)]
    ticket: Option<Ticket>,
    /// Delete the workers and crons that are no longer in the file. The default is to name them and leave them.
    #[arg(long)]
    prune: bool,
    /// Take over a Deployment or CronJob of the same name that something else made. What the file does not say is lost.
    #[arg(long)]
    adopt: bool,
    /// Ask the API servers, and change nothing.
    #[arg(long)]
    dry_run: bool,
    /// Ask no cluster and no meter: render with the built-in presets.
    #[arg(long, requires = "dry_run")]
    offline: bool,
    #[command(flatten)]
    meter: Address,
}

/// As data it is a Kubernetes `List` of what was rendered, with the results beside it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    api_version: &'static str,
    kind: &'static str,
    pub items: Vec<Value>,
    pub clusters: Vec<InCluster>,
    pub dry_run: bool,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct InCluster {
    pub context: String,
    pub namespace: Option<String>,
    pub writes: Vec<Write>,
    /// What is no longer in the file, and still there.
    pub left: Vec<String>,
    /// Why the rest was not written.
    pub error: Option<String>,
}

/// What is to be done in one cluster.
struct Errand {
    manifests: Vec<Manifest>,
    doomed: Vec<String>,
    ticket: Option<Ticket>,
    dry_run: bool,
}

impl Errand {
    async fn run(self, cluster: &Cluster) -> Result<Writes> {
        let mut writes = Apply::with(self.ticket.clone(), self.dry_run).write_all(cluster, &self.manifests).await?;
        if writes.error.is_none() && !self.doomed.is_empty() {
            let deleted = Delete::of(self.doomed, self.ticket, self.dry_run).run(cluster).await;
            let deleted =
                deleted.unwrap_or_else(|error| Writes { error: Some(error.to_string()), ..Writes::default() });
            writes.items.extend(deleted.items);
            writes.error = deleted.error;
        }
        writes.items.iter_mut().for_each(|write| write.object = None);
        Ok(writes)
    }
}

impl Deploy {
    pub fn run(self, connection: &Connection) -> Result<Rollout> {
        let online = (!self.offline).then_some((&self.meter, connection));
        let Plan { mut shares, mut warnings, .. } = Plan::make(&self.file, &self.env, online)?;
        for Share { error, foreign, .. } in shares.iter_mut().filter(|share| !share.foreign.is_empty() && !self.adopt) {
            let fix = "--adopt takes it over, and drops what app.toml does not say, such as volumes and sidecars";
            error.get_or_insert(format!("{} was not made by `ya deploy`. {fix}.", foreign.join(", ")));
        }
        let errands = shares.iter().filter(|share| share.error.is_none() && !self.offline).map(|share| {
            let errand = self.errand(share);
            (share.context.clone(), async move |cluster: &Cluster| errand.run(cluster).await)
        });
        // Each request has a timeout of its own. This one only ends the wait for a credential plugin that hangs.
        let mut done =
            contexts::ask_each(connection, errands.collect(), connection.timeout.unwrap_or(MINUTE) * 10).contexts;

        let items = shares.iter().flat_map(|share| self.errand(share).manifests).map(|manifest| manifest.0).collect();
        let mut clusters = Vec::new();
        for Share { context, namespace, mut error, items, removed, .. } in shares {
            let mut writes = Vec::new();
            if let Some(each) = done.iter_mut().find(|each| each.context == context) {
                let written = each.result.take().unwrap_or_default();
                (writes, error) = (written.items, written.error.or(each.error.take()));
            } else if self.offline {
                let rendered = |resource| Write { resource, result: "rendered", object: None };
                writes.extend(items.iter().map(|item| rendered(item.manifest.label())));
            }
            for item in &items {
                let doubts = item.sizes.doubts().into_iter();
                warnings.extend(doubts.map(|doubt| format!("{context}: {}: {doubt}", item.manifest.label())));
            }
            let left = if self.prune { Vec::new() } else { removed };
            warnings.extend(
                left.iter().map(|name| format!("{context}: {name} is no longer in the file. --prune deletes it.")),
            );
            clusters.push(InCluster { context, namespace, writes, left, error });
        }
        Ok(Rollout { api_version: "v1", kind: "List", items, clusters, dry_run: self.dry_run, warnings })
    }

    fn errand(&self, share: &Share) -> Errand {
        let mut manifests: Vec<Manifest> = share.items.iter().map(|item| item.manifest.clone()).collect();
        if let Some(ticket) = &self.ticket {
            manifests.iter_mut().for_each(|manifest| manifest.annotate(annotation::TICKET, ticket.as_str()));
        }
        // A cron that has moved always goes, or it would run twice.
        let doomed = share.moved.iter().chain(share.removed.iter().filter(|_| self.prune));
        let with_group =
            |label: &String| label.replace("Deployment/", "deployments.apps/").replace("CronJob/", "cronjobs.batch/");
        Errand {
            manifests,
            doomed: doomed.map(with_group).collect(),
            ticket: self.ticket.clone(),
            dry_run: self.dry_run,
        }
    }
}

impl Report for Rollout {
    fn text(&self) -> String {
        let (mut rows, suffix) = (Vec::new(), if self.dry_run { " (dry run)" } else { "" });
        for InCluster { context, namespace, writes, left, error } in &self.clusters {
            let row = |object: &str, result: String| {
                [context.clone(), namespace.clone().unwrap_or_else(|| "-".into()), object.into(), result]
            };
            rows.extend(writes.iter().map(|write| row(&write.resource, format!("{}{suffix}", write.result))));
            rows.extend(left.iter().map(|object| row(object, "left".into())));
            rows.extend(error.iter().map(|_| row("-", "failed".into())));
        }
        table(Some(["CLUSTER", "NAMESPACE", "OBJECT", "RESULT"]), rows)
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn failure(&self) -> Option<String> {
        let causes =
            self.clusters.iter().filter_map(|each| Some(format!("\n  {}: {}", each.context, each.error.as_ref()?)));
        let causes: Vec<String> = causes.collect();
        (!causes.is_empty())
            .then(|| format!("{} of {} clusters failed.{}", causes.len(), self.clusters.len(), causes.concat()))
    }
}
