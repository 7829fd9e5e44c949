//! The order in which a sale goes, and how it ends when a step fails.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join;
use rules::duration::{MINUTE, SECOND};
use tokio::signal::unix::{SignalKind, signal};

use super::freight::Freight;
use super::inventory::{Catalogue, Stock};
use super::object::Rank;
use super::transfer::Transfer;
use crate::cluster::Cluster;
use crate::interruptions::Interruptions;
use crate::services::tracker::hold;
use crate::{Error, Result, output};

pub(super) struct Steps<'a> {
    pub(super) transfer: Transfer<'a>,
    pub(super) freight: Freight<'a>,
    pub(super) catalogue: &'a Catalogue,
    pub(super) stock: &'a Stock,
    pub(super) context: &'a str,
    pub(super) moves: bool,
}

impl Steps<'_> {
    /// Tries all that can be tried with no ticket held.
    pub(super) async fn rehearse(&mut self, resume: bool) -> Result<()> {
        self.transfer.check_names(resume).await?;
        let missing = self.transfer.make_namespaces(true).await?;
        self.transfer.copy(.., true, &missing).await?;
        self.freight.rehearse(&self.transfer, &missing).await
    }

    pub(super) async fn rehearse_handover(&mut self) -> Result<()> {
        if self.moves {
            self.transfer.delete_sources(&self.stock.tokens, true).await?;
            self.transfer.pause_sources(true).await?;
        }
        Ok(())
    }

    fn has_files(&self) -> bool {
        !self.freight.loads.is_empty()
    }

    /// Whether there may be carriers or stopped workloads when the work ends.
    fn leaves_traces(&self) -> bool {
        let has_pauses = self.transfer.shipments.iter().any(|each| each.pauses || each.asset.is_paused);
        has_pauses || self.has_files() || self.stock.has_carriers
    }

    /// Does the work with the tickets held, as a command in a pod can bring none, and a deletion goes by the ticket on
    /// an object that must stay unchanged. The outer error is one before anything was written.
    pub(super) async fn take(&mut self) -> Result<Result<()>> {
        let source = Some(&self.freight.source).filter(|_| self.moves || self.leaves_traces());
        let sites = self.freight.targets.iter().filter(|_| self.has_files()).chain(source);
        let holds: Vec<_> = sites.filter_map(|site| Some((site.cluster.clone(), site.ticket?.clone()))).collect();
        let mut work = self.write_and_tidy().boxed_local();
        for (cluster, ticket) in &holds {
            work = hold::holding(cluster, ticket, work).boxed_local();
        }
        work.await
    }

    async fn write_and_tidy(&mut self) -> Result<Result<()>> {
        self.rehearse_handover().await?;
        if !self.leaves_traces() {
            return Ok(self.write().await);
        }
        let (source, target, patience) = (self.transfer.source, self.transfer.target, self.freight.source.patience);
        let patience = patience.max(MINUTE);
        // No signal but a kill may leave a service stopped. With its terminal lost, the sale goes on.
        let (mut interruptions, _hang_ups) =
            (Interruptions::listen()?, signal(SignalKind::hangup()).map_err(Error::input)?);
        let interrupted = || Err(Error::input("it was interrupted"));
        let written = tokio::select! {
            written = self.write() => written,
            _ = interruptions.next() => interrupted(),
            cause = silence(source, "source", patience) => Err(cause),
            cause = silence(target, "target", patience) => Err(cause),
        };
        let clear =
            async { if self.has_files() || self.stock.has_carriers { self.freight.clear().await } else { Ok(()) } };
        let tidied = tokio::select! {
            (started, cleared) = join(self.transfer.start_sources(), clear) => started.and(cleared),
            _ = interruptions.by_key.recv() => interrupted(),
        };
        Ok(match (written, tidied) {
            (Err(cause), Err(also)) => Err(Error::Input(format!("{cause}\nTidying up failed too: {also}"))),
            (written, tidied) => written.and(tidied),
        })
    }

    async fn write(&mut self) -> Result<()> {
        let (has_files, nowhere) = (self.has_files(), BTreeSet::new());
        let Self { transfer, freight, moves, .. } = self;
        // No service is stopped for a move that cannot end.
        if *moves && has_files && transfer.is_stale() {
            return Ok(());
        }
        if has_files {
            freight.clear().await?;
            output::say("mounting the volumes");
            freight.open_originals(false).await?;
        }
        transfer.make_namespaces(false).await?;
        transfer.copy(..=Rank::Claim, false, &nowhere).await?;
        freight.open_copies(transfer).await?;
        if *moves {
            transfer.drop_old_schedules().await?;
            transfer.pause_sources(false).await?;
            freight.await_stillness().await?;
        }
        if has_files {
            freight.open_originals(true).await?;
            freight.fill(transfer).await?;
            freight.clear_targets().await?;
            // No workload starts on files that are out of date.
            if transfer.is_stale() {
                return Ok(());
            }
        }
        transfer.copy(.., false, &nowhere).await?;
        transfer.start_copies().await?;
        if *moves {
            transfer.await_target(self.context, freight.source.patience).await?;
            // That took time, so both sides are read again.
            freight.check_originals(transfer).await?;
            transfer.read_back().await?;
            transfer.review_sources(&self.catalogue.take_stock(transfer.source).await?);
            transfer.delete_sources(&self.stock.tokens, false).await?;
        }
        Ok(())
    }
}

/// Ends once the cluster has not answered for so long. A stream of files cannot tell that from a large file being read.
async fn silence(cluster: &Cluster, side: &str, patience: Duration) -> Error {
    let answer = async || {
        while cluster.client.apiserver_version().await.is_err() {
            tokio::time::sleep(SECOND).await;
        }
    };
    while tokio::time::timeout(patience, answer()).await.is_ok() {
        tokio::time::sleep(SECOND * 5).await;
    }
    Error::Input(format!("the {side} has not answered for {}", rules::duration::format(patience)))
}
