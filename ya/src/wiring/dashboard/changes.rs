//! Answers the questions of the page's Changes, with the functions that the commands use.

use std::cmp::Reverse;

use api::AskJournal;
use crds::Career;
use futures::StreamExt;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use rules::services::tracker::Ticket;
use rules::text::{is_dns_label, quoted};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::cluster::Cluster;
use crate::output::Report;
use crate::services::museum;
use crate::services::tracker::approvals::Conditions;
use crate::services::tracker::review::Requested;
use crate::services::tracker::{journal, review};
use crate::{Error, Result};

const AT_ONCE: usize = 16;
const MOST_ENTRIES: usize = 10_000;

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase", deny_unknown_fields)]
pub(super) enum Question {
    /// Who is asking, of which cluster, and the namespace to start in.
    Context {},
    Requests {
        namespace: Namespace,
        /// The one that is open, whose cost is wanted.
        ticket: Option<String>,
    },
    Decide {
        namespace: Namespace,
        ticket: String,
        /// The one that the page showed.
        revision: String,
        approves: bool,
        reason: Option<String>,
    },
    Journal {
        namespace: Namespace,
        filter: AskJournal,
        last: usize,
    },
    Calendar {
        namespace: Namespace,
    },
    Rollouts {
        namespace: Namespace,
    },
}

/// A name that is safe in a URL.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Namespace(String);

impl TryFrom<String> for Namespace {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if is_dns_label(&name) { Ok(Self(name)) } else { Err(format!("{} is not a namespace's name", quoted(&name))) }
    }
}

type Errand = (Question, oneshot::Sender<Result<Value>>);

/// Takes questions from any task.
pub(super) struct Desk(mpsc::Sender<Errand>);

/// The desk, and the work behind it. A command's future need not be `Send` as a handler's must, so the caller runs that.
pub(super) fn desk(cluster: Cluster) -> (Desk, impl Future<Output = ()>) {
    let (desk, mut errands) = mpsc::channel(AT_ONCE);
    let work = async move {
        let errands = futures::stream::poll_fn(|context| errands.poll_recv(context));
        errands.for_each_concurrent(AT_ONCE, |errand| attend(&cluster, errand)).await;
    };
    (Desk(desk), work)
}

impl Desk {
    pub(super) async fn ask(&self, question: Question) -> Result<Value> {
        let (reply, answer) = oneshot::channel();
        // An errand that is not taken drops its reply, which is noticed below.
        drop(self.0.send((question, reply)).await);
        answer.await.map_err(|_| Error::input("`ya dashboard` is stopping"))?
    }
}

async fn attend(cluster: &Cluster, (question, mut reply): Errand) {
    // A long search of the journal ends when its reader leaves. A decision stands even so.
    let only_reads = !matches!(question, Question::Decide { .. });
    tokio::select! {
        answer = answer(cluster, question) => drop(reply.send(answer)),
        () = reply.closed(), if only_reads => {}
    }
}

async fn answer(cluster: &Cluster, question: Question) -> Result<Value> {
    let within = |Namespace(namespace)| Cluster { namespace, ..cluster.clone() };
    let parsed = |ticket: &str| ticket.parse::<Ticket>().map_err(Error::input);
    match question {
        Question::Context {} => {
            let review = cluster.create::<SelfSubjectReview>(json!({})).await?;
            let account = &review["status"]["userInfo"]["username"];
            Ok(json!({"account": account, "server": cluster.server, "namespace": cluster.namespace}))
        }
        Question::Requests { namespace, ticket } => {
            let (cluster, mut items) = (within(namespace), Vec::new());
            for request in review::list(&cluster).await? {
                let is_open = ticket.as_ref().is_some_and(|ticket| ticket.eq_ignore_ascii_case(&request.ticket));
                items.push(with_verdict(&if is_open { request.priced(&cluster).await } else { request }));
            }
            Ok(json!({"items": items}))
        }
        Question::Decide { namespace, ticket, revision, approves, reason } => {
            let terms = Conditions { reason, ..Conditions::default() };
            let decided = review::decide(&within(namespace), &parsed(&ticket)?, &revision, approves, &terms).await?;
            Ok(json!({"warnings": decided.warnings()}))
        }
        Question::Journal { namespace, filter, last } => {
            filter.ticket.as_deref().map(parsed).transpose()?;
            Ok(json!(journal::read(&within(namespace), filter, Some(last.min(MOST_ENTRIES))).await?))
        }
        Question::Rollouts { namespace } => {
            let mut all = within(namespace).list::<Career, Career>(Default::default()).await?;
            all.sort_by_key(|career| Reverse(career.spec.revisions.first().map(|stint| stint.since.0)));
            Ok(json!({"items": all.into_iter().map(|career| career.spec).collect::<Vec<_>>()}))
        }
        Question::Calendar { namespace } => {
            let calendar = museum::calendar(&within(namespace)).await?;
            // The command's JSON is public, and leaves the words for people out.
            let mut shown = json!(calendar);
            shown["summary"] = calendar.summary.into();
            for (at, entry) in calendar.windows.into_iter().enumerate() {
                shown["windows"][at]["state"] = entry.state.into();
            }
            Ok(shown)
        }
    }
}

fn with_verdict(request: &Requested) -> Value {
    let mut shown = json!(request);
    shown["verdict"] = request.approval.as_ref().map(Report::text).into();
    shown["cost"] = request.cost.as_ref().map(ToString::to_string).into();
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_cannot_leave_its_place_in_a_url() {
        let read = |name: &str| serde_json::from_value::<Question>(json!({"ask": "requests", "namespace": name}));
        assert!(read("shop-1").is_ok());
        for name in ["", "..", "a.b", "a/secrets", "a?watch=1", "%2e", "Shop"] {
            assert!(read(name).is_err_and(|error| error.to_string().contains("is not a namespace's name")), "{name}");
        }
    }
}
