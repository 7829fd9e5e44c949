//! Takes over the fields that `kubectl apply` set.
//!
//! A server-side apply removes only the fields that its own manager set. Without this, a line deleted from a manifest
//! would stay in force on any object that was there before Tracker.

use crds::names::annotation;
use kube::Api;
use kube::api::{DynamicObject, Patch};
use rules::tracker::Ticket;
use serde_json::{Value, json};

use crate::cluster::{FIELD_MANAGER, patch_with_ticket};
use crate::error;

const KUBECTL: &str = "kubectl-client-side-apply";
const LAST_APPLIED: &str = "f:kubectl.kubernetes.io/last-applied-configuration";

pub(crate) async fn adopt(api: &Api<DynamicObject>, name: &str, ticket: Option<&Ticket>) -> kube::Result<()> {
    let mut retries = 0..5;
    loop {
        let Some(stored) = api.get_metadata_opt(name).await? else { return Ok(()) };
        let Some(entries) = handed_over(json!(stored.metadata.managed_fields)) else { return Ok(()) };
        let mut patch =
            json!({"metadata": {"resourceVersion": stored.metadata.resource_version, "managedFields": entries}});
        ticket.into_iter().for_each(|ticket| patch["metadata"]["annotations"][annotation::TICKET] = json!(ticket));
        let params = patch_with_ticket(ticket, false);
        match api.patch_metadata(name, &params, &Patch::Merge(patch)).await {
            Err(error) if error::code(&error) == Some(409) && retries.next().is_some() => {}
            result => return result.map(drop),
        }
    }
}

/// The managed fields with kubectl's given to `ya`, if kubectl has any.
fn handed_over(entries: Value) -> Option<Vec<Value>> {
    let Value::Array(mut entries) = entries else { return None };
    let mut theirs = entries.remove(entries.iter().position(|entry| entry["manager"] == KUBECTL)?);
    // kubectl's own record stays, for whoever goes back to it.
    theirs
        .pointer_mut("/fieldsV1/f:metadata/f:annotations")
        .and_then(|owned| owned.as_object_mut()?.remove(LAST_APPLIED));
    match entries.iter_mut().find(|entry| entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply") {
        Some(ours) => json_patch::merge(&mut ours["fieldsV1"], &theirs["fieldsV1"]),
        None => {
            (theirs["manager"], theirs["operation"]) = (FIELD_MANAGER.into(), "Apply".into());
            entries.push(theirs);
        }
    }
    Some(entries)
}
