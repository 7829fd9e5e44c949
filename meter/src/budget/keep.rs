//! Sends the events at 80% and 100%. It keeps nothing in memory.

use std::sync::Arc;
use std::time::Duration;

use api::meter::{Quarter, Scope};
use crds::budget::Budget;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use rules::text::digest;
use serde_json::json;

use super::marks::{self, Watch};
use super::spending::Spending;
use crate::report::Meter;

const EVERY: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Cluster(#[from] kube::Error),
    #[error(transparent)]
    Store(#[from] crate::store::Error),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

/// Never returns.
pub async fn keep(client: Client, meter: Arc<Meter>) {
    loop {
        if let Err(error) = look(&client, meter.clone()).await {
            tracing::warn!(%error, "cannot check the budgets");
        }
        tokio::time::sleep(EVERY).await;
    }
}

async fn look(client: &Client, meter: Arc<Meter>) -> Result<(), Error> {
    let now = Timestamp::now();
    let quarter = Quarter::containing(now);
    let watches = marks::watches(&super::list(client).await?, quarter);
    if watches.is_empty() {
        return Ok(());
    }
    let spending =
        tokio::task::spawn_blocking(move || Spending::read(meter.view(&Scope::Everything), quarter)).await??;
    for watch in watches {
        let news =
            spending.get(&watch.budget.spec.unit).and_then(|own| Some(watch.news(own.spent?, now))).unwrap_or_default();
        if !news.is_empty()
            && let Err(error) = tell(client, &watch, &news).await
        {
            tracing::warn!(%error, budget = watch.budget.name_any(), "cannot announce a budget's mark");
        }
    }
    Ok(())
}

/// The event goes first, under a name that follows from the mark. After a crash between the two writes it is there
/// already, and only the status is left to write.
async fn tell(client: &Client, watch: &Watch, news: &[Condition]) -> Result<(), kube::Error> {
    let events = Api::<Event>::default_namespaced(client.clone());
    for mark in news {
        match events.create(&PostParams::default(), &event(client.default_namespace(), watch, mark)).await {
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            result => drop(result?),
        }
    }
    let patch = json!({"metadata": {"resourceVersion": watch.budget.resource_version()}, "status": watch.status(news)});
    let budgets = Api::<Budget>::all(client.clone());
    budgets.patch_status(&watch.budget.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
}

/// It stands in our own namespace. A cluster object's events would go to `default`, for its viewers to read the figures.
fn event(namespace: &str, watch: &Watch, mark: &Condition) -> Event {
    let about = ObjectReference { namespace: Some(namespace.into()), ..watch.budget.object_ref(&()) };
    let key = digest(&format!("{} {} {}", watch.budget.uid().unwrap_or_default(), watch.approved, mark.type_));
    Event {
        metadata: ObjectMeta { name: Some(format!("budget.{key:.32}")), ..ObjectMeta::default() },
        involved_object: about,
        type_: Some("Warning".into()),
        reason: Some(format!("Budget{}", mark.type_)),
        message: Some(mark.message.clone()),
        source: Some(EventSource { component: Some("yanetes-meter".into()), host: None }),
        first_timestamp: Some(mark.last_transition_time.clone()),
        last_timestamp: Some(mark.last_transition_time.clone()),
        count: Some(1),
        ..Event::default()
    }
}
