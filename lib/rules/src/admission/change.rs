//! Which requests count as changes to a namespace. Tracker asks a ticket for them, a museum refuses them, and captcha
//! counts them.

use crds::names::{GROUP, annotation};
use serde_json::Value;

use super::context::{Context, decode};
use super::{Operation, Request};

/// The chart's match conditions keep these from the webhook. They are listed here for `ya check`.
const FREE_RESOURCES: [(&str, &str); 9] = [
    ("", "events"),
    ("events.k8s.io", "events"),
    ("", "endpoints"),
    ("discovery.k8s.io", "endpointslices"),
    ("coordination.k8s.io", "leases"),
    ("authorization.k8s.io", "localsubjectaccessreviews"),
    (GROUP, "namespacepolicies"),
    (GROUP, "approvals"),
    (GROUP, "plusledgers"),
];
const JUDGED_SUBRESOURCES: [&str; 4] = ["", "scale", "resize", "ephemeralcontainers"];

impl Context<'_> {
    pub(crate) fn is_change(&self) -> bool {
        *self.is_change.get_or_init(|| self.judge_change())
    }

    /// The API server reviews the deletion of a pod with no grace twice: as it marks the pod, and as it removes it.
    pub(crate) fn repeats_deletion(&self) -> bool {
        (self.request.operation, self.request.target()) == (Operation::Delete, ("", "pods"))
            && self.metadata().is_ok_and(|metadata| metadata.deletion_grace_period_seconds == Some(0))
    }

    fn judge_change(&self) -> bool {
        let request = self.request;
        !self.view.terminating
            && request.operation != Operation::Connect
            && request.target() != ("", "namespaces")
            && !FREE_RESOURCES.contains(&request.target())
            && JUDGED_SUBRESOURCES.contains(&&*request.sub_resource)
            && !self.is_control_plane()
            && !is_free_update(request)
    }
}

/// Whether an update touches something that is free to change, and nothing else.
fn is_free_update(request: &Request<'_>) -> bool {
    if request.operation != Operation::Update || !request.sub_resource.is_empty() {
        return false;
    }
    let (Ok(mut old), Ok(mut new)) = (decode::<Value>(request.old_object), decode::<Value>(request.object)) else {
        return false;
    };
    let mut differs = |parent: &str, key: &str| take(&mut old, parent, key) != take(&mut new, parent, key);
    for bookkeeping in ["managedFields", "resourceVersion", "generation"] {
        differs("/metadata", bookkeeping);
    }
    // A custom resource without a status subresource takes its status through the object itself.
    let mut free = differs("", "status");
    let (group, resource) = request.target();
    if (group, resource) == ("", "pods") || crate::tracker::template_path(group, resource).is_some() {
        free |= differs("/metadata/annotations", annotation::TEAM);
    }
    if (group, resource) == ("", "pods") {
        free |= differs("/metadata/annotations", annotation::REFERRAL);
    }
    // The API server lets such an object lose finalizers, but not gain any.
    if old["metadata"]["deletionTimestamp"].is_string() {
        free |= take(&mut old, "/metadata", "finalizers") != take(&mut new, "/metadata", "finalizers");
    }
    for object in [&mut old, &mut new] {
        if object["metadata"]["annotations"].as_object().is_some_and(serde_json::Map::is_empty) {
            take(object, "/metadata", "annotations");
        }
    }
    free && old == new
}

/// Removes a field from the map at `parent`, and returns it.
pub(crate) fn take(object: &mut Value, parent: &str, key: &str) -> Option<Value> {
    object.pointer_mut(parent)?.as_object_mut()?.remove(key)
}
