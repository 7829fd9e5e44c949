//! `ya status`.

use clap::Args;
use crds::floor::Exception;
use crds::policy::{Mode, Service};
use rules::services::tracker::State;
use rules::text::some_of;
use serde::Serialize;

use super::provenance::{self, Origin};
use crate::cluster::Cluster;
use crate::enforcement::{self, Enforcement};
use crate::fleet::Several;
use crate::output::{Report, table};
use crate::services::hiring::Standing;
use crate::services::museum::calendar::Calendar;
use crate::services::plus::Balance;
use crate::services::taxi::Figures;
use crate::services::tracker::approvals::{self, ApprovedTicket};
use crate::{Result, policy};

/// Show a namespace's services, its quota, its points, its approved tickets, and the pods that are waiting.
#[derive(Args, Clone)]
#[command(after_help = "Examples:\n  ya -n shop status\n  ya -n shop status --all-contexts -o json")]
pub struct Status {
    #[command(flatten)]
    pub(crate) several: Several,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub namespace: String,
    pub enabled: bool,
    pub mode: Option<Mode>,
    pub services: Vec<Service>,
    /// Those of them that are only audited.
    pub audited: Vec<Service>,
    pub floors: Vec<String>,
    pub exceptions: Vec<Exception>,
    /// Each value that is not a default, and which policy set it.
    pub settings: Vec<Origin>,
    pub in_force: bool,
    pub enforcement: Option<enforcement::State>,
    pub taxi: Option<Figures>,
    pub plus: Option<Balance>,
    pub museum: Option<Calendar>,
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
            tokio::try_join!(cluster.pods(), approvals::Approvals.run(cluster), Enforcement::of(cluster, &policy))?;

        overview.enforcement = Some(enforcement.state);
        overview.in_force = enforcement.state == enforcement::State::InForce;
        overview.enabled = true;
        overview.mode = Some(policy.spec.mode);
        overview.services = policy.spec.services();
        overview.audited.clone_from(&policy.audited);
        overview.floors = policy.floors.iter().map(|floor| floor.name.clone()).collect();
        overview.exceptions = policy.floors.iter().flat_map(|floor| floor.spec.exceptions.clone()).collect();
        overview.settings = provenance::of(&policy);
        overview.taxi = Figures::of(&policy, &pods, &enforcement);
        overview.warnings.extend(enforcement.warning);
        // An invalid policy is among the warnings.
        overview.museum =
            policy.spec.is_on(Service::Museum).then(|| Calendar::of(&policy, &cluster.namespace).ok()).flatten();
        if policy.spec.plus.enabled {
            overview.plus = Some(Balance::read(cluster, Some(&policy)).await?);
        }
        overview.approvals =
            approvals.items.into_iter().filter(|ticket| ticket.state == Some(State::Approved)).collect();
        // Only the first few are named.
        overview.approvals.sort_by_key(|ticket| std::cmp::Reverse(ticket.expires_at));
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
        let list = |items: String| if items.is_empty() { "none".into() } else { items };
        let mut rows = vec![
            ["Namespace:".into(), namespace.clone()],
            ["Mode:".into(), format!("{mode:?}{}", self.enforcement.map_or("", enforcement::State::remark))],
            [
                "Services:".into(),
                list(self.services.iter().map(|service| service.key()).collect::<Vec<_>>().join(", ")),
            ],
        ];
        if !self.floors.is_empty() {
            rows.push(["Floors:".into(), some_of(&self.floors)]);
        }
        rows.extend(self.exceptions.iter().map(|exception| ["Exception:".into(), excuse(exception)]));
        rows.extend(self.taxi.iter().flat_map(Figures::rows));
        rows.extend(self.plus.iter().flat_map(Balance::rows));
        rows.extend(self.museum.iter().map(|calendar| ["Museum:".into(), calendar.summary.clone()]));
        if self.services.contains(&Service::Tracker) {
            rows.push(["Approvals:".into(), list(some_of(self.approvals.iter().map(ApprovedTicket::brief)))]);
        }
        let mut tables = vec![table(None, rows)];
        if !self.floors.is_empty() && !self.settings.is_empty() {
            tables.push(table(Some(["SETTING", "VALUE", "SET BY"]), self.settings.iter().map(Origin::cells)));
        }
        if !self.waiting.is_empty() {
            let cells = |s: &Standing| {
                [s.pod.clone(), format!("{:?}", s.section), format!("{:?}", s.reason), s.message.clone()]
            };
            tables.push(table(Some(["POD", "SECTION", "REASON", "MESSAGE"]), self.waiting.iter().map(cells)));
        }
        tables.join("\n\n")
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}

fn excuse(Exception { services, account, reason, expires_at, .. }: &Exception) -> String {
    let what = if services.is_empty() { "everything".into() } else { some_of(services.iter().map(|one| one.key())) };
    let whom = account.as_ref().map(|account| format!(" for {account}")).unwrap_or_default();
    format!("{what}{whom} until {}: {reason}", expires_at.0)
}
