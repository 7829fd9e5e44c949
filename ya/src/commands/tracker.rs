//! `ya approve`, `ya approvals` and `ya revoke`.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::Args;
use crds::Approval;
use crds::approval::{Hold, TicketUse};
use jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch};
use rules::duration;
use rules::tracker::{Grant, LIFETIMES, State, Ticket};
use serde::Serialize;
use serde_json::{Value, json};

use crate::cluster::{Cluster, create_as_ya, patch_as_ya};
use crate::output::{Report, table};
use crate::{Error, Result, policy, wait};

/// Approve a ticket in a namespace, or approve it again. Only an owner can.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop approve DEPLOY-1922\n  \
                        ya -n shop approve GITOPS-1 --for 90d --assignee system:serviceaccount:flux-system:kustomize-controller")]
pub struct Approve {
    /// The ticket, such as DEPLOY-1922.
    ticket: Ticket,
    /// How long the approval lasts. The default is the policy's tracker.approvalDuration, which is 24h unless set.
    #[arg(long = "for", value_name = "DURATION", value_parser = |text: &str| duration::parse(text, LIFETIMES).map(|_| text.to_owned()))]
    duration: Option<String>,
    /// An account whose every change is to use this ticket. It can be repeated, and replaces earlier assignees.
    #[arg(long = "assignee", value_name = "ACCOUNT")]
    assignees: Vec<String>,
}

/// List a namespace's approvals, the ended ones too.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop approvals\n  ya -n shop approvals -o yaml")]
pub struct Approvals;

/// End an approval, and keep its history. Only an owner can.
#[derive(Args)]
#[command(after_help = "Example:\n  ya -n shop revoke DEPLOY-1922")]
pub struct Revoke {
    /// The ticket.
    ticket: Ticket,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovedTicket {
    pub ticket: String,
    /// Absent for an approval that admission never signed, which grants nothing.
    pub state: Option<State>,
    pub approved_by: Option<String>,
    pub expires_at: Option<Timestamp>,
    pub assignees: Vec<String>,
    /// The accounts that have taken it, while their holds last.
    pub holds: Vec<Hold>,
    /// The reason, if it is an incident's.
    pub incident: Option<String>,
    pub uses: i64,
    pub history: Vec<TicketUse>,
    #[serde(skip)]
    warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct ApprovalList {
    pub items: Vec<ApprovedTicket>,
}

async fn change(cluster: &Cluster, ticket: &Ticket, spec: Value) -> Result<DynamicObject> {
    let params = patch_as_ya(false);
    Ok(cluster.api::<Approval>().patch(&ticket.object_name(), &params, &Patch::Merge(json!({"spec": spec}))).await?)
}

async fn in_force(cluster: &Cluster, written: &DynamicObject) -> Result<ApprovedTicket> {
    let approval = wait::in_force(cluster, &cluster.api::<Approval>(), written).await?;
    Ok(ApprovedTicket::of(approval.try_parse().map_err(Error::input)?))
}

impl Approve {
    pub async fn run(self, cluster: &Cluster) -> Result<ApprovedTicket> {
        let name = self.ticket.object_name();
        let (stored, policy) = tokio::try_join!(cluster.get::<Approval, Value>(&name), policy::load(cluster))?;
        // With no end and no time of approval, admission takes this as a new approval by its sender.
        let mut spec = json!({"ticket": self.ticket, "duration": self.duration, "revoked": false, "expiresAt": null, "approvedAt": null});
        if !self.assignees.is_empty() || stored.as_ref().is_some_and(|stored| stored["spec"]["revoked"] == true) {
            spec["assignees"] = json!(self.assignees);
        }
        let written = match stored {
            Some(_) => change(cluster, &self.ticket, spec).await?,
            None => {
                let approval =
                    DynamicObject::new(&name, &ApiResource::erase::<Approval>(&())).data(json!({"spec": spec}));
                cluster.api::<Approval>().create(&create_as_ya(false), &approval).await?
            }
        };
        let mut report = in_force(cluster, &written).await?;
        if !policy.is_some_and(|policy| policy.spec.tracker.enabled) {
            report.warnings.push(format!("Tracker is off in {}, so no change needs a ticket yet.", cluster.namespace));
        }
        Ok(report)
    }
}

impl Approvals {
    pub async fn run(self, cluster: &Cluster) -> Result<ApprovalList> {
        let approvals = cluster.list::<Approval, _>(ListParams::default()).await?;
        Ok(ApprovalList { items: approvals.into_iter().map(ApprovedTicket::of).collect() })
    }
}

impl Revoke {
    pub async fn run(self, cluster: &Cluster) -> Result<ApprovedTicket> {
        let (ticket, namespace) = (&self.ticket, &cluster.namespace);
        if cluster.get::<Approval, Value>(&ticket.object_name()).await?.is_none() {
            return Err(Error::Input(format!(
                "{ticket} was never approved in {namespace}. Run `ya -n {namespace} approvals`."
            )));
        }
        in_force(cluster, &change(cluster, ticket, json!({"revoked": true})).await?).await
    }
}

impl ApprovedTicket {
    fn of(Approval { spec, status, .. }: Approval) -> Self {
        let status = status.unwrap_or_default();
        Self {
            ticket: spec.ticket.to_uppercase(),
            state: Grant::of(&spec).map(|grant| grant.state(Timestamp::now())),
            approved_by: spec.approved_by,
            expires_at: spec.expires_at.map(|time| time.0),
            assignees: spec.assignees,
            holds: status.holds.into_iter().filter(|hold| Timestamp::now() < hold.until.0).collect(),
            incident: spec.incident,
            uses: status.uses,
            history: status.history,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn brief(&self) -> String {
        let left = self.expires_at.map_or(0, |end| end.as_second() - Timestamp::now().as_second());
        format!("{} ({} left)", self.ticket, duration::format(Duration::from_secs(left.try_into().unwrap_or(0))))
    }

    fn cells(&self) -> [String; 6] {
        let holders = self.holds.iter().map(|hold| &hold.account);
        let accounts: BTreeSet<&str> = self.assignees.iter().chain(holders).map(String::as_str).collect();
        [
            self.ticket.clone(),
            self.state.map_or("Unsigned".into(), |state| format!("{state:?}")),
            self.approved_by.clone().unwrap_or_default(),
            self.expires_at.map(|time| time.to_string()).unwrap_or_default(),
            self.uses.to_string(),
            Vec::from_iter(accounts).join(","),
        ]
    }
}

impl Report for ApprovedTicket {
    fn text(&self) -> String {
        let [ticket, state, approver, end, _, assignees] = self.cells();
        match self.state {
            Some(State::Approved) if assignees.is_empty() => format!("{ticket} is approved by {approver} until {end}."),
            Some(State::Approved) => {
                format!("{ticket} is approved by {approver} until {end}, and assigned to {assignees}.")
            }
            _ => format!("{ticket} is {}.", state.to_lowercase()),
        }
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}

impl Report for ApprovalList {
    fn text(&self) -> String {
        table(
            Some(["TICKET", "STATE", "APPROVED BY", "EXPIRES", "USES", "ASSIGNEES"]),
            self.items.iter().map(ApprovedTicket::cells),
        )
    }
}
