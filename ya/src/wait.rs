//! Waiting, with a spinner on a terminal.

use std::time::{Duration, Instant};

use crds::names::NO_IMAGE_VOLUMES;
use indicatif::ProgressBar;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::DynamicObject;
use kube::{Api, ResourceExt};
use serde::Deserialize;

use crate::cluster::Cluster;
use crate::{Error, Result};

/// Asks until the answer is ready or the time is up. Until then the answer is the reason for waiting.
pub(crate) async fn until<T>(
    timeout: Duration,
    mut ask: impl AsyncFnMut() -> Result<Result<T, String>>,
) -> Result<Result<T, String>> {
    let started = Instant::now();
    let spinner = ProgressBar::new_spinner();
    loop {
        let answer = ask().await;
        match &answer {
            Ok(Err(reason)) if started.elapsed() < timeout => {
                if started.elapsed() > Duration::from_secs(1) {
                    spinner.set_message(rules::text::line(reason, 200));
                    spinner.tick();
                }
                tokio::time::sleep(
                    (started.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(250)),
                )
                .await;
            }
            _ => {
                spinner.finish_and_clear();
                return answer;
            }
        }
    }
}

/// Waits until every replica follows a policy or an approval as it was written. Returns the object as it is then.
pub(crate) async fn in_force(
    cluster: &Cluster,
    api: &Api<DynamicObject>,
    written: &DynamicObject,
) -> Result<DynamicObject> {
    let name = written.name_any();
    let answer = until(cluster.timeout, async || {
        let object = api.get(&name).await?;
        let conditions = Vec::<Condition>::deserialize(&object.data["status"]["conditions"]).unwrap_or_default();
        // The generation may have moved on, and then the later one includes ours.
        Ok(match crds::in_force_condition(&conditions, object.metadata.generation) {
            Some(condition) if condition.status == "True" => Ok(object),
            Some(condition) if condition.reason == NO_IMAGE_VOLUMES => return Err(Error::input(&condition.message)),
            Some(condition) => Err(condition.message.clone()),
            None => Err("The operator has not taken it up.".into()),
        })
    });
    let kind = written.types.as_ref().map_or("object", |types| &types.kind);
    answer.await?.map_err(|reason| Error::NotInForce(format!("the {kind} {name}"), reason))
}
