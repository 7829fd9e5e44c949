//! `ya size` and `ya sizing`.

mod live;
mod report;

pub use report::{Line, Sizing};

use std::path::PathBuf;

use clap::Args;
use crds::policy::Service;

use crate::Result;
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::services::meter::Address;
use crate::services::meter::savings::{self, Savings};
use crate::services::sizing::app::plan::Plan;
use crate::switch::{Caution, Edit, Editor, PolicyChange, Switch};

/// Show requests and limits after each step of sizing, and the RV saved: for an app.toml, or for what runs in a namespace.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ya -n shop size\n  ya size -A\n  ya -n shop size -f app.toml --env prod -o json\n  \
                        ya size -f app.toml --env prod --offline"
)]
pub struct Size {
    /// The app.toml, or - for standard input.
    #[arg(short = 'f', long = "filename", value_name = "FILE", requires = "env")]
    file: Option<PathBuf>,
    /// The environment in it.
    #[arg(long, requires = "file")]
    env: Option<String>,
    /// Ask no cluster and no meter: check the file, and size it with the built-in presets.
    #[arg(long, requires = "file")]
    offline: bool,
    /// Rank the workloads of all namespaces that you may see by what they waste.
    #[arg(short = 'A', long, conflicts_with = "file")]
    pub(crate) all_namespaces: bool,
    #[command(flatten)]
    meter: Address,
}

/// Have admission size the new pods that have the label yanetes.io/language or yanetes.io/size, or end that.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop sizing on\n  ya -n shop sizing off")]
pub struct SwitchSizing {
    /// Whether new pods are sized.
    switch: Switch,
    #[command(flatten)]
    caution: Caution,
}

impl Size {
    pub async fn rank(self, connection: &Connection) -> Result<Savings> {
        savings::rank(&self.meter, connection).await
    }

    pub async fn run(self, connection: &Connection) -> Result<Sizing> {
        let (Some(file), Some(environment)) = (&self.file, &self.env) else {
            return live::survey(&self.meter, connection).await;
        };
        let plan = Plan::make(file, environment, (!self.offline).then_some((&self.meter, connection)))?;
        let (mut lines, mut errors) = (Vec::<Line>::new(), Vec::new());
        for share in plan.shares {
            errors.extend(share.error.map(|error| format!("{}: {error}", share.context)));
            for item in share.items {
                let mut line = Line::new(item.manifest.label(), &plan.app, item.pods, item.now, &item.sizes);
                line.clusters.push(share.context.clone());
                match lines.iter_mut().find(|earlier| earlier.is_like(&line)) {
                    Some(earlier) => earlier.absorb(line),
                    None => lines.push(line),
                }
            }
        }
        Ok(Sizing::new(lines, plan.warnings, errors))
    }
}

impl SwitchSizing {
    pub(crate) async fn run(self, cluster: &Cluster, editor: impl Editor) -> Result<PolicyChange> {
        editor.edit(cluster, Edit::Service(Service::Sizing), self.switch, &self.caution).await
    }
}
