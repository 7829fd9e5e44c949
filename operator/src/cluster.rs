//! The connections to the API server.

use std::time::Duration;

use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use kube::client::ClientBuilder;
use kube::{Api, Client, Config, Resource, ResourceExt};
pub(crate) use listing::{code, unless_gone};
use serde_json::Value;
use tower::limit::ConcurrencyLimitLayer;
use tower::util::MapRequestLayer;

use crate::metrics::Metrics;

pub(crate) const FIELD_MANAGER: &str = "superapp";
/// Each request under way holds a TLS connection, so this bounds memory when a thousand pods apply at once.
const WORK_AT_ONCE: usize = 32;

pub(crate) struct Clients {
    pub(crate) watches: Client,
    /// For the controllers.
    pub(crate) work: Client,
    /// For what must queue behind nothing: Leases and the certificate.
    pub(crate) urgent: Client,
    pub(crate) admission: Client,
    /// Reviews wait for it.
    pub(crate) journal: Client,
    /// For callers of our API, who must not be able to starve the rest.
    pub(crate) api: Client,
}

impl Clients {
    pub(crate) fn new(mut config: Config, metrics: &Metrics) -> kube::Result<Self> {
        // kube would repeat a 429, 503 or 504 for minutes. Every caller here has a deadline or a backoff of its own.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        let build = |config: &Config, limit| -> kube::Result<Client> {
            let requests = metrics.api_requests.clone();
            let count = MapRequestLayer::new(move |request: http::Request<kube::client::Body>| {
                let resource = if request.uri().path().contains("/leases") { "leases" } else { "other" };
                requests
                    .get_or_create(&[("method", request.method().to_string()), ("resource", resource.into())])
                    .inc();
                request
            });
            let builder = ClientBuilder::try_from(config.clone())?;
            Ok(builder.with_layer(&count).with_layer(&ConcurrencyLimitLayer::new(limit)).build())
        };
        let watches = build(&config, WORK_AT_ONCE)?;
        listing::limit_silence(&mut config, Some(Duration::from_secs(30)));
        Ok(Self {
            watches,
            work: build(&config, WORK_AT_ONCE)?,
            urgent: build(&config, WORK_AT_ONCE)?,
            admission: build(&config, WORK_AT_ONCE / 4)?,
            journal: build(&config, 1)?,
            api: build(&config, WORK_AT_ONCE / 2)?,
        })
    }
}

/// The kind `K`, as untyped JSON. That keeps most of Kubernetes' generated types out of the binary.
pub(crate) fn untyped<K: Resource<DynamicType = ()>>(client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
    let resource = ApiResource::erase::<K>(&());
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}

pub(crate) fn as_operator() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

/// Sends a merge patch to the object or its status, and returns the new resource version.
pub(crate) async fn merge(api: &Api<DynamicObject>, name: &str, patch: Value) -> kube::Result<String> {
    let written = match patch.get("status") {
        Some(_) => api.patch_status(name, &as_operator(), &Patch::Merge(patch)).await?,
        None => api.patch(name, &as_operator(), &Patch::Merge(patch)).await?,
    };
    Ok(written.resource_version().unwrap_or_default())
}

pub(crate) async fn create(api: &Api<DynamicObject>, object: Value, dry_run: bool) -> kube::Result<DynamicObject> {
    let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
    api.create(&params, &serde_json::from_value(object).map_err(kube::Error::SerdeError)?).await
}

/// Deletes the object, unless it has gone or another has taken its name.
pub(crate) async fn delete(api: &Api<DynamicObject>, name: &str, uid: Option<&str>) -> kube::Result<()> {
    let this_one = Preconditions { uid: uid.map(str::to_owned), resource_version: None };
    unless_gone(api.delete(name, &DeleteParams::background().preconditions(this_one)).await).map(drop)
}

/// Deletes the object, unless it has changed since it had this resource version.
pub(crate) async fn delete_version(api: &Api<DynamicObject>, name: &str, version: &str) -> kube::Result<()> {
    let as_read = Preconditions { uid: None, resource_version: Some(version.into()) };
    unless_gone(api.delete(name, &DeleteParams::background().preconditions(as_read)).await).map(drop)
}

/// The error by which an attempt asks `until_unopposed` for another.
pub(crate) fn conflict() -> kube::Error {
    kube::Error::Api(Box::new(kube::core::Status::failure("the object changed meanwhile", "Conflict").with_code(409)))
}

/// Repeats a read and a conditional write until nobody else has written in between.
pub(crate) async fn until_unopposed<T, F: Future<Output = kube::Result<T>>>(
    attempt: impl Fn() -> F,
) -> kube::Result<T> {
    let mut retries = 1..20;
    loop {
        match (attempt().await, retries.next()) {
            (Err(error), Some(retry)) if code(&error) == Some(409) => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..10 * retry))).await;
            }
            (result, _) => return result,
        }
    }
}

/// Repeats work that is safe to repeat, a few times, while the API server is busy or does not answer.
pub(crate) async fn insist<T, F: Future<Output = kube::Result<T>>>(attempt: impl Fn() -> F) -> kube::Result<T> {
    let mut pauses = [1, 3].map(Duration::from_secs).into_iter();
    loop {
        match (attempt().await, pauses.next()) {
            (Err(error), Some(pause)) if matches!(code(&error), None | Some(429 | 500..)) => {
                tokio::time::sleep(pause).await
            }
            (result, _) => return result,
        }
    }
}

/// The error in one line. kube's own text repeats a status in full.
pub(crate) fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_failure_that_may_pass_is_tried_again_and_not_for_ever() {
        for (answers, outcome) in
            [([0, 503, 200], Ok(())), ([429, 403, 200], Err(Some(403))), ([500, 500, 504], Err(Some(504)))]
        {
            let answers = RefCell::new(answers.into_iter());
            let attempt = async || match answers.borrow_mut().next().unwrap() {
                0 => Err(kube::Error::Service("it does not answer".into())),
                200 => Ok(()),
                code => Err(kube::Error::Api(Box::new(kube::core::Status::failure("", "").with_code(code)))),
            };
            assert_eq!(insist(attempt).await.map_err(|error| code(&error)), outcome);
        }
    }
}
