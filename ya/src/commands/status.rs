//! `ya status`.

use clap::Args;
use crds::policy::{Mode, Service};
use rules::tracker::State;
use serde::Serialize;

use super::hiring::Standing;
use super::plus::Balance;
use super::taxi::Figures;
use super::tracker::{self, ApprovedTicket};
use crate::cluster::Cluster;
use crate::enforcement::{self, Enforcement};
use crate::output::{Report, table};
use crate::{Result, policy};

/// Show a namespace's services, its quota, its points, its approved tickets, and the pods that are waiting.
#[derive(Args, Clone)]
#[command(after_help = "Examples:\n  ya -n shop status\n  ya -n shop status --all-contexts -o json")]
pub struct Status {
    /// Ask every context of the kubeconfig.
    #[arg(long)]
    pub(crate) all_contexts: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub namespace: String,
    pub enabled: bool,
    pub mode: Option<Mode>,
    pub services: Vec<Service>,
    pub in_force: bool,
    pub enforcement: Option<enforcement::State>,
    pub taxi: Option<Figures>,
    pub plus: Option<Balance>,
    pub approvals: Vec<ApprovedTicket>,
    /// The pods that are not hired. In audit mode, or if they came in while we were down, they take traffic all the same.
    pub waiting: Vec<Standing>,
    pub warnings: Vec<String>,
}

impl Status {
    pub async fn run(self, cluster: &Cluster) -> Result<Overview> {
        let mut overview = Overview { namespace: cluster.namespace.clone(), ..Overview::default() };
        let Some(policy) = policy::load(cluster).await? else {
            return cluster.require_namespace().await.map(|()| overview);
        };
        let (pods, approvals, enforcement) =
            tokio::try_join!(cluster.pods(), tracker::Approvals.run(cluster), Enforcement::of(cluster, &policy))?;

        overview.enforcement = Some(enforcement.state);
        overview.in_force = enforcement.state == enforcement::State::InForce;
        overview.enabled = true;
        overview.mode = Some(policy.spec.mode);
        overview.services = policy.spec.services();
        overview.taxi = Figures::of(&policy, &pods, &enforcement);
        overview.warnings.extend(enforcement.warning);
        if policy.spec.plus.enabled {
            overview.plus = Some(Balance::read(cluster, Some(&policy)).await?);
        }
        overview.approvals =
            approvals.items.into_iter().filter(|ticket| ticket.state == Some(State::Approved)).collect();
        overview.waiting = pods.iter().filter(|pod| pod.is_active()).filter_map(Standing::of).collect();
        Ok(overview)
    }
}

impl Report for Overview {
    fn text(&self) -> String {
        let namespace = &self.namespace;
        let Some(mode) = self.mode else {
            return format!("{namespace} is not enabled. An owner runs `ya -n {namespace} enable`.");
        };
        let list = |items: Vec<String>| if items.is_empty() { "none".into() } else { items.join(", ") };
        let mut rows = vec![
            ["Namespace:".into(), namespace.clone()],
            ["Mode:".into(), format!("{mode:?}{}", self.enforcement.map_or("", enforcement::State::remark))],
            ["Services:".into(), list(self.services.iter().map(|service| service.key().into()).collect())],
        ];
        rows.extend(self.taxi.iter().flat_map(Figures::rows));
        rows.extend(self.plus.iter().flat_map(Balance::rows));
        if self.services.contains(&Service::Tracker) {
            rows.push(["Approvals:".into(), list(self.approvals.iter().map(ApprovedTicket::brief).collect())]);
        }
        if self.waiting.is_empty() {
            return table(None, rows);
        }
        let pods = self
            .waiting
            .iter()
            .map(|s| [s.pod.clone(), format!("{:?}", s.section), format!("{:?}", s.reason), s.message.clone()]);
        format!("{}\n\n{}", table(None, rows), table(Some(["POD", "SECTION", "REASON", "MESSAGE"]), pods))
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}
