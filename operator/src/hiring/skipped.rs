//! Opens a record for a pod that came in while we were down or enforcement was lifted. That makes it a candidate.

use index::Kind;
use jiff::Timestamp;
use rules::hiring::{Record, unseen_since};
use serde_json::json;

use crate::controllers::Context;
use crate::events::{self, Note};
use crate::pods;

pub(super) async fn enrol(context: &Context, namespace: &str, name: &str) -> kube::Result<()> {
    if !context.index.has_skipped_interview(namespace, name) {
        return Ok(());
    }
    let Some(pod) = pods::get(&context.client, namespace, name).await?.filter(|pod| unseen_since(pod).is_some()) else {
        return Ok(());
    };
    let conditions = Record::default().with(&[], false, Timestamp::now()).conditions();
    let patch =
        json!({"metadata": {"resourceVersion": pod.metadata.resource_version}, "status": {"conditions": conditions}});
    let written = pods::record(&context.client, namespace, name, patch).await?;
    tracing::warn!(namespace, pod = name, "the pod skipped its interview");
    context.metrics.skipped_interviews.inc();
    context.events.publish(Note {
        about: events::reference("v1", "Pod", namespace, name, &written.uid),
        warning: true,
        reason: "InterviewSkipped".into(),
        message: "It came in while nobody was at the desk. It keeps its traffic, and is interviewed now.".into(),
    });
    context.index.catch_up(Kind::Pods, &written.resource_version).await;
    Ok(())
}
