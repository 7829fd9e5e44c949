//! `ya review`.

use clap::Args;
use crds::request::ObjectChange;
use crds::{Approval, ChangeRequest};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ListParams;
use rules::services::tracker::{Settings, State, Ticket};
use rules::text::{line, some_of};
use serde::Serialize;
use serde_json::json;

use super::approvals::{self, ApprovedTicket, Conditions};
use super::diff;
use crate::cluster::Cluster;
use crate::output::{Report, table};
use crate::services::meter::quote::{self, Quote};
use crate::{Error, Result};

/// How much of a request's UID names it. The API server picks that, so an author cannot make a second that matches.
const REVISION_LENGTH: usize = 8;

/// List the changes that are up for review, read one, or approve or reject it.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop review\n  ya -n shop review DEPLOY-1922\n  \
                        ya -n shop review DEPLOY-1922 --approve 3fa9c1d2\n  \
                        ya -n shop review DEPLOY-1922 --reject 3fa9c1d2 --reason not-on-a-friday")]
pub struct Review {
    /// The ticket. Without one, the requests are listed.
    ticket: Option<Ticket>,
    /// Approve the request, if it is still the revision that you read.
    #[arg(long, value_name = "REVISION", requires = "ticket", conflicts_with = "reject")]
    approve: Option<String>,
    /// Reject it, which also ends any approval of the ticket.
    #[arg(long, value_name = "REVISION", requires = "ticket")]
    reject: Option<String>,
    #[command(flatten)]
    terms: Conditions,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Standing {
    /// It lacks one approver or more.
    Waiting,
    Approved,
    Rejected,
    Expired,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Requested {
    pub namespace: String,
    pub ticket: String,
    pub revision: String,
    pub author: String,
    pub reason: String,
    pub created_at: Option<Timestamp>,
    pub state: Standing,
    /// The ticket's approval, if it is of this request.
    pub approval: Option<ApprovedTicket>,
    pub objects: Vec<ObjectChange>,
    /// The same, in lines for a person.
    pub diff: Vec<String>,
    /// Only for one request, and where the meter has prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Quote>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Reviewed {
    All { items: Vec<Requested> },
    One(Box<Requested>),
    Decided(Box<ApprovedTicket>),
}

impl Review {
    pub async fn run(self, cluster: &Cluster) -> Result<Reviewed> {
        let approves = self.approve.is_some();
        match (&self.ticket, self.approve.or(self.reject)) {
            (Some(ticket), Some(revision)) => decide(cluster, ticket, &revision, approves, &self.terms)
                .await
                .map(|done| Reviewed::Decided(done.into())),
            _ if self.terms != Conditions::default() => Err(Error::input("those flags go with --approve or --reject")),
            (Some(ticket), None) => {
                let name = ticket.object_name();
                let (request, approval, settings) = tokio::try_join!(
                    find(cluster, ticket),
                    cluster.get::<Approval, _>(&name),
                    approvals::settings(cluster)
                )?;
                Ok(Reviewed::One(Requested::of(request, approval, settings.as_ref()).priced(cluster).await.into()))
            }
            (None, _) => list(cluster).await.map(|items| Reviewed::All { items }),
        }
    }
}

/// Newest first.
pub(crate) async fn list(cluster: &Cluster) -> Result<Vec<Requested>> {
    let (requests, approvals, settings) = tokio::try_join!(
        cluster.list::<ChangeRequest, ChangeRequest>(ListParams::default()),
        cluster.list::<Approval, Approval>(ListParams::default()),
        approvals::settings(cluster),
    )?;
    let with_verdict = |request: ChangeRequest| {
        let approval = approvals.iter().find(|approval| approval.metadata.name == request.metadata.name).cloned();
        Requested::of(request, approval, settings.as_ref())
    };
    let mut all: Vec<Requested> = requests.into_iter().map(with_verdict).collect();
    all.sort_by_key(|request| std::cmp::Reverse(request.created_at));
    Ok(all)
}

async fn find(cluster: &Cluster, ticket: &Ticket) -> Result<ChangeRequest> {
    let namespace = &cluster.namespace;
    let none =
        || Error::Input(format!("{ticket} has no request in {namespace}. `ya -n {namespace} review` lists them."));
    cluster.get::<ChangeRequest, _>(&ticket.object_name()).await?.ok_or_else(none)
}

pub(crate) async fn decide(
    cluster: &Cluster,
    ticket: &Ticket,
    revision: &str,
    approves: bool,
    terms: &Conditions,
) -> Result<ApprovedTicket> {
    let uid = find(cluster, ticket).await?.uid().unwrap_or_default();
    if uid.get(..REVISION_LENGTH) != Some(revision.trim()) {
        let again = format!("ya -n {} review {ticket}", cluster.namespace);
        return Err(Error::Input(format!(
            "the request is not at that revision, so it may have been replaced. Run `{again}`."
        )));
    }
    approvals::sign(cluster, ticket, terms, json!({"request": uid, "scope": null, "revoked": !approves})).await
}

impl Requested {
    pub(super) fn of(request: ChangeRequest, approval: Option<Approval>, settings: Option<&Settings>) -> Self {
        let (uid, namespace) = (request.uid().unwrap_or_default(), request.namespace().unwrap_or_default());
        let approval = approval.filter(|approval| approval.spec.request.as_ref() == Some(&uid));
        let approval = approval.map(|approval| ApprovedTicket::of(approval, settings));
        Self {
            namespace,
            revision: uid.chars().take(REVISION_LENGTH).collect(),
            created_at: request.creation_timestamp().map(|time| time.0),
            state: match approval.as_ref().and_then(|approval| approval.state) {
                None | Some(State::Pending) => Standing::Waiting,
                Some(State::Approved) => Standing::Approved,
                Some(State::Expired) => Standing::Expired,
                Some(State::Revoked) => Standing::Rejected,
            },
            approval,
            diff: request.spec.objects.iter().flat_map(diff::lines).collect(),
            ticket: request.spec.ticket.to_uppercase(),
            author: request.spec.author.account,
            reason: request.spec.reason,
            objects: request.spec.objects,
            cost: None,
        }
    }

    pub(crate) async fn priced(self, cluster: &Cluster) -> Self {
        Self { cost: quote::of(cluster, &self.objects).await, ..self }
    }
}

impl Report for Requested {
    fn text(&self) -> String {
        let Self { namespace, ticket, revision, .. } = self;
        let reason = Some(&self.reason).filter(|reason| !reason.is_empty()).map(|reason| format!(": {reason}"));
        let heading = line(&format!("{ticket}, asked by {}{}", self.author, reason.unwrap_or_default()), 2000);
        let mut lines = [vec![heading, String::new()], self.diff.clone(), vec![String::new()]].concat();
        lines.extend(self.cost.iter().map(Quote::to_string));
        lines.extend(self.approval.iter().map(|approval| line(&approval.text(), 4000)));
        if self.state == Standing::Waiting {
            lines.push(format!(
                "An approver runs `ya -n {namespace} review {ticket} --approve {revision}`, or --reject."
            ));
        }
        lines.join("\n")
    }
}

impl Report for Reviewed {
    fn text(&self) -> String {
        match self {
            Self::One(request) => request.text(),
            Self::Decided(approval) => approval.text(),
            Self::All { items } => {
                let rows = items.iter().map(|one| {
                    let objects = some_of(one.objects.iter().map(|each| &each.object));
                    [one.ticket.clone(), format!("{:?}", one.state), one.author.clone(), objects, line(&one.reason, 80)]
                });
                table(Some(["TICKET", "STATE", "AUTHOR", "OBJECTS", "REASON"]), rows)
            }
        }
    }

    fn warnings(&self) -> Vec<String> {
        if let Self::Decided(approval) = self { approval.warnings() } else { Vec::new() }
    }
}
