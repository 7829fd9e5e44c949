//! `ya budget`.

mod request;
mod standing;

use api::meter::{BudgetRequest, Quarter};
use clap::{Args, Subcommand};
use crds::budget::Verdict;
use crds::policy::Service;
use serde::Serialize;

use self::request::{Decide, Request};
use self::standing::Standing;
use crate::Result;
use crate::cluster::Cluster;
use crate::output::Report;
use crate::switch::{Caution, Edit, Editor, PolicyChange, Switch};

/// Show each unit's quarterly budget beside what it uses, or request, approve or reject one.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya budget\n  \
                        ya budget request --unit payments --quarter 2027Q1 --rv 400 --reason launch\n  \
                        ya budget approve 2027q1-400rv-payments-x7k2p")]
pub struct Budget {
    #[command(subcommand)]
    action: Option<Action>,
    /// Show this quarter. The default is the present one and those to come.
    #[arg(long)]
    quarter: Option<Quarter>,
    /// Show only this unit.
    #[arg(long)]
    unit: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Ask for Resource Volume in a quarter. A further request adds to what is approved.
    #[command(after_help = "Example:\n  ya budget request --unit payments --quarter 2027Q1 --rv 400 --reason launch")]
    Request(Request),
    /// Approve a request, for good. It takes the verb approve on budgets.
    #[command(after_help = "Example:\n  ya budget approve 2027q1-400rv-payments-x7k2p")]
    Approve(Decide),
    /// Reject a request, for good. It takes the verb approve on budgets.
    #[command(after_help = "Example:\n  ya budget reject 2027q1-400rv-payments-x7k2p --comment postponed")]
    Reject(Decide),
    /// Have the namespace's unit's budget refuse growth past it, and set Taxi's quota. Or end that.
    #[command(after_help = "Examples:\n  ya -n shop budget bind on\n  ya -n shop budget bind off")]
    Bind {
        /// Whether the budget binds.
        switch: Switch,
        #[command(flatten)]
        caution: Caution,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Standing(Standing),
    Request(BudgetRequest),
    Bound(PolicyChange),
}

impl Budget {
    pub(crate) async fn run(self, cluster: &Cluster, editor: impl Editor) -> Result<Outcome> {
        match self.action {
            None => Standing::read(cluster, self.quarter, self.unit.as_deref()).await.map(Outcome::Standing),
            Some(_) if self.quarter.is_some() || self.unit.is_some() => {
                Err(crate::Error::input("--quarter and --unit go after `request`, or with `ya budget` alone."))
            }
            Some(Action::Request(request)) => request.run(cluster).await.map(Outcome::Request),
            Some(Action::Approve(decide)) => decide.run(cluster, Verdict::Approved).await.map(Outcome::Request),
            Some(Action::Reject(decide)) => decide.run(cluster, Verdict::Rejected).await.map(Outcome::Request),
            Some(Action::Bind { switch, caution }) => {
                editor.edit(cluster, Edit::Service(Service::Budget), switch, &caution).await.map(Outcome::Bound)
            }
        }
    }
}

impl Report for Outcome {
    fn text(&self) -> String {
        match self {
            Self::Standing(standing) => standing.text(),
            Self::Bound(change) => change.text(),
            Self::Request(BudgetRequest { name, spec }) => {
                let terms = format!("{} RV for {} in {}", spec.rv, spec.unit, spec.quarter);
                match spec.verdict() {
                    None => format!("Requested {terms}. An approver runs `ya budget approve {name}`."),
                    Some(verdict) => format!("{verdict:?} {terms}."),
                }
            }
        }
    }

    fn warnings(&self) -> Vec<String> {
        match self {
            Self::Standing(standing) => standing.warnings(),
            Self::Bound(change) => change.warnings(),
            Self::Request(_) => Vec::new(),
        }
    }

    fn failure(&self) -> Option<String> {
        if let Self::Bound(change) = self { change.failure() } else { None }
    }
}
