//! `ya uninstall`.

use std::io::IsTerminal;

use clap::Args;

use crate::cluster::Cluster;
use crate::output::{self, Report};
use crate::{Error, Result};

/// Stop Яnetes in the whole cluster and undo its effects, with no Helm and no running operator.
///
/// It deletes the webhooks and the operator, opens every gate, and removes our quotas and labels. The CRDs and their
/// objects stay. It needs a cluster administrator's rights.
#[derive(Args)]
#[command(after_help = "Example:\n  ya --context east uninstall --yes")]
pub struct Uninstall {
    /// Do not ask first.
    #[arg(long)]
    yes: bool,
}

impl Uninstall {
    pub async fn run(self, cluster: &Cluster) -> Result<teardown::Report> {
        if !self.yes {
            let mut answer = String::new();
            if std::io::stdin().is_terminal() {
                output::say(&format!(
                    "This ends enforcement in every namespace of {}. Type yes to go on:",
                    cluster.server
                ));
                std::io::stdin().read_line(&mut answer).map_err(Error::input)?;
            }
            if answer.trim() != "yes" {
                return Err(Error::input("nothing was changed. To end enforcement in the whole cluster, pass --yes."));
            }
        }
        let operators = teardown::stop(&cluster.client).await?;
        teardown::wait_for_operators(&cluster.client, &operators).await?;
        Ok(teardown::undo(&cluster.client).await?)
    }
}

impl Report for teardown::Report {
    fn text(&self) -> String {
        format!(
            "Pods released: {}. Quotas removed: {}. Namespaces unlabelled: {}.\nThe chart's other objects do nothing now. \
             Remove them with `helm uninstall --no-hooks`, or as you installed them.",
            self.pods_released, self.quotas_removed, self.namespaces_unlabelled
        )
    }
}
