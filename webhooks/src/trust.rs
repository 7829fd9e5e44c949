//! Checks the rights of an account that the chart names as a trusted controller, as its match conditions do.

use std::time::Duration;

use rules::admission::{Operation, Request};
use rules::installation::Installation;
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(3);

/// Whoever makes a namespace chooses its accounts' names, but only the platform team gives rights in all namespaces.
pub(crate) async fn is_trusted(client: &kube::Client, installation: &Installation, request: &Request<'_>) -> bool {
    let user = &request.user_info;
    if !installation.names_controller(user) || user.service_account().is_none() {
        return installation.names_controller(user);
    }
    let verbs = match request.operation {
        Operation::Update => vec!["update", "patch"],
        other => vec![other.verb()],
    };
    for verb in verbs {
        let (group, resource) = request.target();
        let attributes =
            json!({"verb": verb, "group": group, "resource": resource, "subresource": request.sub_resource});
        let spec = json!({
            "user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra,
            "resourceAttributes": attributes,
        });
        match tokio::time::timeout(TIMEOUT, review(client, spec)).await {
            Ok(Ok(answer)) if answer["status"]["allowed"] == true => return true,
            Ok(Ok(_)) => {}
            failure => tracing::warn!(error = ?failure.map(Result::err), "cannot check a trusted controller's rights"),
        }
    }
    false
}

async fn review(client: &kube::Client, spec: Value) -> kube::Result<Value> {
    let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
    let reviews = kube::core::Request::new("/apis/authorization.k8s.io/v1/subjectaccessreviews");
    client
        .request(reviews.create(&Default::default(), review.to_string().into()).map_err(kube::Error::BuildRequest)?)
        .await
}
