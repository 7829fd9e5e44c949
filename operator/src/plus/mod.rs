//! Credits the pods that have become Ready. `rules::plus` gives the order of the writes, and why it is safe.

mod book;
pub(crate) mod calls;

use std::time::Duration;

use crds::ledger::{Earner, UNMARKED_LIMIT};
use crds::names::PLUS_EARNED;
use futures::{StreamExt, TryStreamExt};
use index::Kind;
use jiff::Timestamp;
use rules::duration::whole_seconds;
use serde_json::json;

use self::book::Book;
use crate::controllers::{Context, Reconciled};
use crate::{cluster, pods};

const AT_ONCE: usize = 8;
/// Gathers a rollout's pods into fewer writes of the ledger.
const PACE: Duration = Duration::from_millis(250);

pub(crate) async fn reconcile(context: &Context, namespace: &str) -> Reconciled {
    let is_open = context.index.snapshot(namespace).is_some_and(|snapshot| !snapshot.object.terminating);
    let is_on = context.index.policy(namespace).is_some_and(|stored| stored.valid().is_some_and(|p| p.plus.is_some()));
    let earners = if is_on { context.index.earners(namespace, UNMARKED_LIMIT) } else { Vec::new() };
    if !is_open || (earners.is_empty() && !context.index.has_unmarked(namespace)) {
        return Ok(None);
    }

    let mut book = Book::open(&context.client, namespace).await?;
    let earned = book.ledger.0.earned;
    // The index may be behind, and the ledger has no note of a pod that is marked. So each pod is read after the
    // ledger: if it is unmarked then, and the ledger is still the same when we write, it has never been credited.
    let unnoted: Vec<Earner> = earners.into_iter().filter(|earner| !book.ledger.is_noted(&earner.uid)).collect();
    let checks = futures::stream::iter(unnoted).take(book.ledger.room()).map(async |earner| {
        let pod = pods::get(&context.client, namespace, &earner.name).await?;
        Ok::<_, kube::Error>(
            pod.filter(|pod| pod.metadata.uid == earner.uid && rules::plus::can_earn(pod)).map(|_| earner),
        )
    });
    let owed: Vec<Option<Earner>> = checks.buffered(AT_ONCE).try_collect().await?;
    owed.into_iter().flatten().for_each(|earner| book.ledger.credit(earner));
    book.save().await?;
    context.metrics.points_earned.inc_by((book.ledger.0.earned - earned).unsigned_abs());

    let marks = futures::stream::iter(book.ledger.0.unmarked.clone())
        .map(async |earner| (mark(context, namespace, &earner).await, earner.uid));
    let (mut newest, mut failure) = (0, None);
    for (marked, uid) in marks.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
        match marked {
            Ok(version) => {
                newest = newest.max(version);
                book.ledger.settle(&uid);
            }
            Err(error) => failure = Some(error),
        }
    }
    book.save().await?;
    tokio::join!(context.index.catch_up(Kind::Ledgers, &book.version), async {
        context.index.catch_up(Kind::Pods, &newest.to_string()).await;
    });
    if context.index.earners(namespace, UNMARKED_LIMIT).len() < UNMARKED_LIMIT || newest == 0 {
        tokio::time::sleep(PACE).await;
    }
    failure.map_or(Ok(Some(Duration::ZERO)), Err)
}

/// Returns the pod's new resource version, or zero if it has gone.
async fn mark(context: &Context, namespace: &str, Earner { name, uid, .. }: &Earner) -> kube::Result<u64> {
    let condition = json!({
        "type": PLUS_EARNED, "status": "True", "reason": "Credited", "message": "The pod has earned its Plus point.",
        "lastTransitionTime": whole_seconds(Timestamp::now()),
    });
    let patch = json!({"metadata": {"uid": uid}, "status": {"conditions": [condition]}});
    match cluster::unless_gone(pods::record(&context.client, namespace, name, patch).await) {
        Ok(written) => Ok(written.and_then(|written| written.resource_version.parse().ok()).unwrap_or(0)),
        // The UID makes the patch fail where another pod has taken the name.
        Err(error) => match pods::get(&context.client, namespace, name).await? {
            Some(pod) if pod.metadata.uid == *uid => Err(error),
            _ => Ok(0),
        },
    }
}
