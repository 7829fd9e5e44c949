//! Hands each change in the index to its controller.

use std::sync::Arc;

use index::Change;
use tokio::sync::Semaphore;
use tracing::Instrument;

use super::SERVICES;
use crate::context::Context;
use crate::services::hiring::node;
use crate::services::search::scheduler;
use crate::services::{captcha, connectors, hiring, lavka, plus, sizing, tracker};
use crate::{cluster, floors, namespace, passports, queue, reports};

/// Namespaces and approvals come by the thousand, as under a new floor. Those that wait for a turn take little memory, and do not
/// queue ahead of the other controllers' requests. A namespace's turn may end in a pause, so there are more of those.
static NAMESPACES: Semaphore = Semaphore::const_new(256);
static APPROVALS: Semaphore = Semaphore::const_new(16);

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
        Change::Namespace(name) => {
            let _turn = NAMESPACES.acquire().await;
            ("namespace", Box::pin(namespace::reconcile(&context, SERVICES, name)).await)
        }
        Change::Candidate(namespace, name) => ("hiring", Box::pin(hiring::reconcile(&context, namespace, name)).await),
        Change::Career(namespace, name) => {
            ("probation", Box::pin(hiring::probation::reconcile(&context, namespace, name)).await)
        }
        Change::Approval(namespace, ticket) => {
            let _turn = APPROVALS.acquire().await;
            ("tracker", Box::pin(tracker::reconcile(&context, namespace, ticket)).await)
        }
        Change::Ledger(namespace) => ("plus", Box::pin(plus::reconcile(&context, namespace)).await),
        Change::Sizes(namespace) => ("sizing", Box::pin(sizing::reconcile(&context, namespace)).await),
        Change::Parcel(namespace, name) => ("lavka", Box::pin(lavka::deliver(&context, namespace, name)).await),
        Change::Placed(namespace, name) => ("scheduler", scheduler::announce(&context, namespace, name).await),
        Change::Captcha(lease) => ("captcha", Box::pin(captcha::expire(&context, lease)).await),
        Change::Node(name) => ("node", Box::pin(node::reconcile(&context, name)).await),
        Change::Passports => ("passports", Box::pin(passports::prune(&context)).await),
        Change::Floor(name) => ("floor", Box::pin(floors::reconcile(&context, name)).await),
        Change::Connector(name) => ("connector", Box::pin(connectors::reconcile(&context, name)).await),
        Change::Pruning => ("journal", Box::pin(tracker::pruning::sweep(&context)).await),
        Change::Reports => ("reports", Box::pin(reports::publish(&context)).await),
    };
    result.map_err(|error| {
        // The index was behind, and the retry will find it caught up.
        if !matches!(cluster::code(&error), Some(404 | 409)) {
            tracing::warn!(error = cluster::describe(&error), "failed; will try again");
            context.metrics.reconcile_errors.get_or_create(&[("controller", controller)]).inc();
        }
    })
}
