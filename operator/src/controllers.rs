//! Hands each change in the index to its controller.

use std::sync::Arc;
use std::time::Duration;

use index::{Change, Index};
use jiff::Timestamp;
use tracing::Instrument;
use webhooks::Lanes;

use crate::events::Events;
use crate::metrics::Metrics;
use crate::{captcha, cluster, hiring, lavka, namespace, node, passports, plus, queue, scheduler, tracker};

pub(crate) struct Context {
    /// This replica's name.
    pub(crate) name: String,
    pub(crate) index: Arc<Index>,
    pub(crate) client: kube::Client,
    pub(crate) events: Events,
    pub(crate) lanes: Arc<Lanes>,
    pub(crate) sockets: hiring::Sockets,
    pub(crate) tanks: hiring::Tanks,
    pub(crate) model: rank::Model,
    pub(crate) metrics: Metrics,
}

/// When to look again if nothing changes.
pub(crate) type Reconciled = kube::Result<Option<Duration>>;

pub(crate) fn until(time: Timestamp) -> Duration {
    Timestamp::now().duration_until(time).try_into().unwrap_or_default()
}

pub(crate) async fn run(context: Arc<Context>) {
    let reconcile = |change: Change| {
        let span = tracing::info_span!("reconcile", ?change);
        reconcile(context.clone(), change).instrument(span)
    };
    queue::run(context.index.subscribe(), reconcile).await;
}

async fn reconcile(context: Arc<Context>, change: Change) -> queue::Outcome {
    // Boxed, so that a task is only as large as its own controller needs.
    let (controller, result) = match &change {
        Change::Namespace(name) => ("namespace", Box::pin(namespace::reconcile(&context, name)).await),
        Change::Candidate(namespace, name) => ("hiring", Box::pin(hiring::reconcile(&context, namespace, name)).await),
        Change::Approval(namespace, ticket) => {
            ("tracker", Box::pin(tracker::reconcile(&context, namespace, ticket)).await)
        }
        Change::Ledger(namespace) => ("plus", Box::pin(plus::reconcile(&context, namespace)).await),
        Change::Parcel(namespace, name) => ("lavka", Box::pin(lavka::deliver(&context, namespace, name)).await),
        Change::Placed(namespace, name) => ("scheduler", scheduler::announce(&context, namespace, name).await),
        Change::Captcha(lease) => ("captcha", Box::pin(captcha::expire(&context, lease)).await),
        Change::Node(name) => ("node", Box::pin(node::reconcile(&context, name)).await),
        Change::Passports => ("passports", Box::pin(passports::prune(&context)).await),
    };
    result.map_err(|error| {
        // The index was behind, and the retry will find it caught up.
        if !matches!(cluster::code(&error), Some(404 | 409)) {
            tracing::warn!(error = cluster::describe(&error), "failed; will try again");
            context.metrics.reconcile_errors.get_or_create(&[("controller", controller)]).inc();
        }
    })
}
