//! `ya sell` and `ya split`: careful copies of a namespace's objects and files into another cluster.
//!
//! ```text
//! inventory -> plan -> names are free -> dry runs -> copy up to the claims -> with --move: pause their writers
//!   -> fill the volumes -> copy the rest -> with --move: wait until ready -> delete what is unchanged
//! ```

mod asset;
mod carrier;
mod deed;
mod fate;
mod files;
mod freight;
mod handover;
mod inventory;
mod markets;
mod needs;
mod object;
mod pause;
mod steps;
mod transfer;
mod volumes;

pub use deed::Deed;

use std::path::PathBuf;

use clap::Args;
use rules::services::tracker::Ticket;

use self::asset::Asset;
use self::carrier::Site;
use self::deed::{Files, Item, Price};
use self::freight::Freight;
use self::inventory::{Catalogue, Choice};
use self::steps::Steps;
use self::transfer::{Shipment, Stage, Transfer};
use crate::cluster::{self, Cluster};
use crate::connection::Connection;
use crate::{Error, Result, output, rollout};

#[derive(Args)]
struct Terms {
    /// The kubeconfig context of the cluster to copy to.
    #[arg(long, value_name = "NAME")]
    to_context: String,
    /// The kubeconfig that has that context. The default is the source's.
    #[arg(long, value_name = "FILE")]
    to_kubeconfig: Option<PathBuf>,
    /// The ticket, where Tracker is on in either cluster.
    #[arg(long)]
    ticket: Option<Ticket>,
    /// The ticket in the target, if that is another.
    #[arg(long, value_name = "TICKET")]
    to_ticket: Option<Ticket>,
    #[command(flatten)]
    choice: Choice,
    /// The image of the pods that copy volumes, in both clusters. It needs BusyBox's commands.
    #[arg(long, value_name = "IMAGE", default_value = "busybox:1.37")]
    volume_image: String,
    /// The storage class of the claims in the target. The default is each claim's own.
    #[arg(long, value_name = "CLASS", value_parser = cluster::name)]
    storage_class: Option<String>,
    /// Finish a run that was interrupted.
    #[arg(long)]
    resume: bool,
    /// Show the plan, try it on both clusters, and change nothing.
    #[arg(long)]
    dry_run: bool,
}

/// Copy the namespace's objects, and the files of its volumes, to another cluster.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop sell --to-context buyer --dry-run\n  \
                        ya -n shop sell --to-context buyer --to-namespace store --move --ticket DEAL-1")]
pub struct Sell {
    #[command(flatten)]
    terms: Terms,
    /// The namespace to copy to. The default is the same name.
    #[arg(long, value_name = "NAMESPACE", value_parser = cluster::name)]
    to_namespace: Option<String>,
    /// Wait until the copies are whole and ready, and then delete each source that has not changed. Workloads that
    /// have volumes are stopped meanwhile.
    #[arg(long = "move")]
    moves: bool,
}

/// Copy the namespace into two in another cluster, NAMESPACE-ru and NAMESPACE-intl.
#[derive(Args)]
#[command(after_help = "Example:\n  ya -n shop split --to-context holding --dry-run")]
pub struct Split {
    #[command(flatten)]
    terms: Terms,
}

struct Plan {
    namespaces: Vec<String>,
    /// Which of them each asset goes to.
    routes: Vec<Vec<String>>,
}

impl Sell {
    pub async fn run(self, connection: &Connection) -> Result<Deed> {
        let plan = |namespace: &str, assets: &[Asset]| {
            let namespaces = vec![self.to_namespace.clone().unwrap_or(namespace.into())];
            Ok(Plan { routes: vec![namespaces.clone(); assets.len()], namespaces })
        };
        let deed = self.terms.carry_out(connection, plan, self.moves).await?;
        Ok(Deed { price: Some(Price::of(deed.items.len())), ..deed })
    }
}

impl Split {
    pub async fn run(self, connection: &Connection) -> Result<Deed> {
        let plan = |namespace: &str, assets: &[Asset]| {
            if namespace.len() + "-intl".len() > 63 {
                return Err(Error::Input(format!("{namespace}-intl would be longer than a namespace's name may be")));
            }
            let names = |markets: Vec<&str>| markets.iter().map(|market| format!("{namespace}-{market}")).collect();
            let routes = markets::divide(assets)?.into_iter().map(names).collect();
            Ok(Plan { namespaces: names(markets::MARKETS.into()), routes })
        };
        self.terms.carry_out(connection, plan, false).await
    }
}

impl Terms {
    async fn carry_out(
        &self,
        connection: &Connection,
        plan: impl Fn(&str, &[Asset]) -> Result<Plan>,
        moves: bool,
    ) -> Result<Deed> {
        let kubeconfig = self.to_kubeconfig.clone().or(connection.kubeconfig.clone());
        let there = Connection { kubeconfig, context: Some(self.to_context.clone()), ..connection.clone() };
        if there.kubeconfig()?.is_none() {
            return Err(Error::Kubeconfig(format!(
                "there is none to find {} in. Name one with --to-kubeconfig",
                self.to_context
            )));
        }
        let (source, target) = (connection.open().await?, there.open().await?);
        source.require_namespace().await?;
        let catalogue = Catalogue::read(&source, &target, &self.choice).await?;
        let mut stock = catalogue.take_stock(&source).await?;
        let left_behind = std::mem::take(&mut stock.left);
        stock.assets.iter().filter(|asset| asset.is_paused).for_each(handover::warn_of_pause);
        let Plan { namespaces, routes } = plan(&source.namespace, &stock.assets)?;
        let loads = volumes::loads(&stock, moves)?;
        let mut shipments = Vec::new();
        for (asset, namespaces) in stock.assets.iter().zip(routes) {
            let unknown = || Error::Input(format!("{} is of no kind that the cluster serves", asset.label()));
            let resource = catalogue.resource(&asset.declared).ok_or_else(unknown)?;
            shipments.extend(namespaces.into_iter().map(|namespace| Shipment {
                asset,
                resource,
                wanted: asset.copy(&namespace, self.storage_class.as_deref()),
                namespace,
                stage: Stage::Planned,
                pauses: moves && volumes::pauses(asset, &loads),
                uid: None,
                was_at_work: false,
                contents: None,
                user: None,
            }));
        }
        let ticket = self.to_ticket.as_ref().or(self.ticket.as_ref());
        let site = |cluster: &Cluster, streams: &Cluster, namespace: &String, is_source: bool| Site {
            cluster: Cluster { namespace: namespace.clone(), ..cluster.clone() },
            streams: streams.client.clone(),
            is_source,
            sale: &source.namespace,
            image: &self.volume_image,
            ticket: if is_source { self.ticket.as_ref() } else { ticket },
            patience: rollout::patience(connection),
            is_restricted: false,
        };
        let streams = match loads.is_empty() {
            true => (source.clone(), target.clone()),
            false => (connection.open_with(None).await?, there.open_with(None).await?),
        };
        let freight = Freight {
            loads: &loads,
            source: site(&source, &streams.0, &source.namespace, true),
            targets: namespaces.iter().map(|namespace| site(&target, &streams.1, namespace, false)).collect(),
            originals: Default::default(),
            copies: Default::default(),
        };
        let namespaces = namespaces.into_iter().collect();
        let transfer = Transfer { source: &source, target: &target, ticket, namespaces, shipments };
        let context = &self.to_context;
        let mut steps = Steps { transfer, freight, catalogue: &catalogue, stock: &stock, context, moves };

        steps.rehearse(self.resume).await?;
        let mut deed = Deed {
            namespace: source.namespace.clone(),
            to_context: self.to_context.clone(),
            items: items(&steps.transfer, moves),
            left_behind,
            price: None,
            dry_run: self.dry_run,
            error: None,
        };
        // A ticket cannot be held in a dry run, and without it these writes would only seem to be refused.
        if self.dry_run && self.ticket.is_none() {
            steps.rehearse_handover().await?;
        }
        if !self.dry_run {
            output::say(&format!("The plan:\n{}\n", deed.plan()));
            deed.error = steps.take().await?.err().map(|error| error.to_string());
            deed.items = items(&steps.transfer, moves);
        }
        Ok(deed)
    }
}

fn items(transfer: &Transfer<'_>, moves: bool) -> Vec<Item> {
    let item = |each: &Shipment<'_>| {
        let is_empty = each.asset.has_files && each.stage == Stage::Copied && each.checksum().is_none();
        let takes_over =
            each.stage == Stage::Moved || (each.stage == Stage::Planned && moves && each.asset.anchor.is_none());
        Item {
            resource: each.asset.label(),
            to_namespace: each.namespace.clone(),
            result: if is_empty { Stage::Incomplete } else { each.stage },
            stays_because: each.asset.anchor.clone().filter(|_| moves),
            pauses: each.pauses,
            suspended: each.asset.kind() == "CronJob" && !takes_over,
            files: each.asset.has_files.then(|| Files { checksum: each.checksum().map(Into::into) }),
        }
    };
    transfer.shipments.iter().map(item).collect()
}
