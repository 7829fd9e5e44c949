//! A change that is manifests, and its undoing.
//!
//! The earlier objects are kept in a Secret, as Helm keeps its own: they may be secret, and whoever rolls back writes them
//! with their own rights.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crds::names::{TICKET_MANAGER, annotation, label};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::Secret;
use kube::api::Patch;
use rules::merge_patch::difference;
use rules::services::tracker::Ticket;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lock::Lock;
use crate::cluster::{Cluster, FIELD_MANAGER};
use crate::manifest::{MAX_FILE_BYTES, Manifest};
use crate::merge::record::LAST_APPLIED;
use crate::services::tracker::applier::Applier;
use crate::services::tracker::apply::{Apply, Locator, unknown_kind};
use crate::services::tracker::delete::Delete;
use crate::services::tracker::ticketed::patch_with_ticket;
use crate::{Error, Result, wait};

const KEY: &str = "earlier.json.gz";
/// To delete one of these is to delete data, so no rollback does.
const HOLDERS_OF_DATA: [&str; 4] =
    ["CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim"];

#[derive(Serialize, Deserialize)]
struct Change {
    /// Null for an object that the rollout creates.
    before: Value,
    after: Value,
    /// What earlier attempts made of it. Hiring may have gone back to one.
    between: Vec<Value>,
}

impl Change {
    fn versions(&self) -> Vec<&Value> {
        [&self.before, &self.after].into_iter().chain(&self.between).collect()
    }

    /// Adds a later attempt, without what others have changed in between.
    fn follow(&mut self, later: &Self) {
        let earlier = self.after.clone();
        json_patch::merge(&mut self.after, &difference(&later.before, &later.after));
        if !self.versions().contains(&&earlier) {
            self.between.push(earlier);
        }
    }

    /// The merge patch that puts back each field that any attempt changed.
    fn reversal(&self, now: &Value) -> Value {
        let mut wanted = now.clone();
        for version in self.versions() {
            json_patch::merge(&mut wanted, &difference(version, &self.before));
        }
        difference(now, &wanted)
    }
}

pub(super) fn holds_data(manifest: &Manifest) -> bool {
    HOLDERS_OF_DATA.contains(&manifest.kind())
}

/// What its authors wrote of an object, without what the cluster and admission keep there.
fn authored(object: &Value) -> Value {
    let (mut object, metadata) = (object.clone(), &object["metadata"]);
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
        let mut own =
            json!({"name": metadata["name"], "namespace": metadata["namespace"], "labels": {}, "annotations": {}});
        for map in ["labels", "annotations"].into_iter().filter(|map| metadata[map].is_object()) {
            own[map] = metadata[map].clone();
        }
        json_patch::merge(&mut own["annotations"], &json!({annotation::TICKET: null, annotation::POD_TICKET: null}));
        fields.insert("metadata".into(), own);
    }
    object
}

/// Whether each field in which the versions differ is as in one of them.
fn is_untouched(now: &Value, versions: &[&Value]) -> bool {
    let field = |key: &String| is_untouched(&now[key], &Vec::from_iter(versions.iter().map(|version| &version[key])));
    match versions.iter().map(|version| version.as_object()).collect::<Option<Vec<_>>>() {
        _ if versions.iter().all(|version| *version == versions[0]) => true,
        Some(objects) => BTreeSet::from_iter(objects.iter().flat_map(|object| object.keys())).into_iter().all(field),
        None => versions.contains(&now),
    }
}

/// Whether nobody else has applied an object that the rollout created, or written more of it than its metadata.
fn is_ours_alone(now: &Value, written: &[&Value]) -> bool {
    let applied = |object: &Value| object["metadata"]["annotations"][LAST_APPLIED].clone();
    let is_anothers = |writer: &Value| {
        let mut fields = writer["fieldsV1"].as_object().into_iter().flat_map(|fields| fields.keys());
        [FIELD_MANAGER, TICKET_MANAGER].iter().all(|manager| writer["manager"] != *manager)
            && writer["subresource"].is_null()
            && fields.any(|field| !["f:metadata", "f:status"].contains(&field.as_str()))
    };
    written.iter().any(|ours| applied(ours).is_null() || applied(ours) == applied(now))
        && !now["metadata"]["managedFields"].as_array().into_iter().flatten().any(is_anothers)
}

fn identity(object: &Value) -> [Option<&str>; 4] {
    let group = object["apiVersion"].as_str().and_then(|version| Some(version.split_once('/')?.0));
    [group, object["kind"].as_str(), object["metadata"]["namespace"].as_str(), object["metadata"]["name"].as_str()]
}

async fn foresee(cluster: &Cluster, ticket: &Ticket, manifests: &[Manifest]) -> Result<Vec<Change>> {
    let (mut locator, mut applier, mut changes) =
        (Locator::new(cluster), Applier::new(cluster, Some(ticket)), Vec::new());
    for manifest in manifests {
        let (mut before, mut after) = (Value::Null, manifest.0.clone());
        after["metadata"]["namespace"] = manifest.namespace().unwrap_or(&cluster.namespace).into();
        if let Some((resource, api)) = locator.locate(manifest).await? {
            (before, after) = match applier.write(manifest, &resource, true).await {
                Ok(change) => change,
                // It needs an earlier manifest.
                Err(error) if error.status().is_some_and(|status| status.code < 500) => {
                    let before = json!(api.get_opt(manifest.name().unwrap_or_default()).await?);
                    let mut merged = before.clone();
                    json_patch::merge(&mut merged, &after);
                    (before, merged)
                }
                Err(error) => return Err(error),
            };
        }
        changes.push(Change { before: authored(&before), after: authored(&after), between: Vec::new() });
    }
    Ok(changes)
}

pub(super) async fn is_written(cluster: &Cluster, ticket: &Ticket, manifest: &Manifest) -> Result<bool> {
    let changes = foresee(cluster, ticket, std::slice::from_ref(manifest)).await?;
    Ok(changes.iter().all(|change| change.before == change.after))
}

async fn read(cluster: &Cluster, lock: &Lock) -> Result<Vec<Change>> {
    let secret = cluster.get::<Secret, Secret>(&lock.name).await?;
    let bytes = secret.and_then(|secret| secret.data?.remove(KEY));
    let bytes =
        bytes.ok_or_else(|| Error::Input(format!("the Secret {}, with the earlier objects, has gone", lock.name)))?;
    let changes = serde_json::from_reader(GzDecoder::new(&bytes.0[..]).take(MAX_FILE_BYTES as u64));
    changes.map_err(|_| Error::Input(format!("the Secret {} is damaged", lock.name)))
}

/// Stores the objects as they are. With `goes_on`, those that an attempt before this one stored stay as they were then.
pub(super) async fn keep(
    cluster: &Cluster,
    ticket: &Ticket,
    lock: &Lock,
    manifests: &[Manifest],
    goes_on: bool,
) -> Result<()> {
    let mut changes = if goes_on { read(cluster, lock).await? } else { Vec::new() };
    for new in foresee(cluster, ticket, manifests).await? {
        match changes.iter_mut().find(|old| identity(&old.after) == identity(&new.after)) {
            Some(old) => old.follow(&new),
            None => changes.push(new),
        }
    }
    changes.retain(|change| change.before != change.after || !change.between.is_empty());
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    let packed =
        packer.write_all(json!(changes).to_string().as_bytes()).and_then(|()| packer.finish()).map_err(Error::input)?;
    store(cluster, ticket, lock, &packed, false).await
}

/// Whether the ticket's approval, the quota and our rights let the earlier objects be kept.
pub(super) async fn can_keep(cluster: &Cluster, ticket: &Ticket, lock: &Lock) -> Result<()> {
    store(cluster, ticket, lock, b"?", true).await
}

async fn store(cluster: &Cluster, ticket: &Ticket, lock: &Lock, packed: &[u8], dry_run: bool) -> Result<()> {
    let owners = Vec::from_iter(lock.is_ours().then(|| lock.as_owner()));
    let metadata = json!({"name": lock.name, "labels": {label::ROLLOUT: "true"}, "ownerReferences": owners});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {KEY: BASE64_STANDARD.encode(packed)}});
    let writes = Apply::with(Some(ticket.clone()), dry_run).write_all(cluster, &[Manifest(secret)]).await?;
    writes.error.map_or(Ok(()), |cause| Err(Error::Input(cause)))
}

/// Puts back the fields that the rollout changed, and deletes what it created. Returns what it could not undo, and
/// tells `note` what it spares.
pub(super) async fn undo(
    cluster: &Cluster,
    ticket: &Ticket,
    lock: &Lock,
    note: impl Fn(String),
) -> Result<Vec<String>> {
    let (mut locator, mut left) = (Locator::new(cluster), Vec::new());
    let changes = read(cluster, lock).await?;
    // Deletions come last, so that no pod which is being replaced loses its configuration first.
    let (created, changed): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.before.is_null());
    for change @ Change { before, after, .. } in changed.into_iter().chain(created.into_iter().rev()) {
        let manifest = Manifest(after.clone());
        let (name, label) = (manifest.name().unwrap_or_default(), manifest.label());
        let Some((resource, api)) = locator.locate(&manifest).await? else {
            left.extend((!before.is_null()).then(|| unknown_kind(&manifest)));
            continue;
        };
        let attempt = async || {
            let Some(stored) = api.get_opt(name).await? else { return Ok(None) };
            let now = json!(stored);
            if before.is_null() && holds_data(&manifest) {
                note(format!("{label} stays, as it may hold data."));
                return Ok(None);
            } else if !if before.is_null() {
                is_ours_alone(&now, &change.versions()[1..])
            } else {
                is_untouched(&authored(&now), &change.versions())
            } {
                return Ok(Some(format!("{label} stays, as somebody else has changed it since.")));
            } else if before.is_null() && !left.is_empty() {
                return Ok(Some(format!("{label} stays, as what stays may need it.")));
            } else if before.is_null() {
                let home =
                    Cluster { namespace: manifest.namespace().unwrap_or(&cluster.namespace).into(), ..cluster.clone() };
                let deleted = Delete::of(vec![resource.label(name)], Some(ticket.clone()), false).run(&home).await?;
                return deleted.error.map_or(Ok(None), |cause| Err(Error::Input(cause)));
            }
            let mut patch = change.reversal(&authored(&now));
            patch["metadata"]["resourceVersion"] = json!(stored.metadata.resource_version);
            if resource.namespaced {
                patch["metadata"]["annotations"][annotation::TICKET] = json!(ticket);
            }
            api.patch(name, &patch_with_ticket(Some(ticket), false), &Patch::Merge(patch)).await?;
            Ok::<_, Error>(None)
        };
        let undone = wait::until(cluster.timeout, async || match attempt().await {
            Err(error) if error.is(409) => Ok(Err(error.to_string())),
            // Such as a claim that cannot shrink.
            Err(error) if error.is(422) => Ok(Ok(Some(format!("{label} stays: {error}")))),
            done => done.map(Ok),
        });
        let stays = undone.await?.map_err(Error::Input)?;
        left.extend(stays);
    }
    Ok(left)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(before: Value, after: Value) -> Change {
        Change { before, after, between: Vec::new() }
    }

    #[test]
    fn others_may_change_any_field_but_those_of_the_rollout() {
        let web = |image, replicas| json!({"spec": {"image": image, "replicas": replicas}});
        let change = change(web("1", 2), web("2", 2));
        assert!(is_untouched(&web("2", 9), &change.versions()) && is_untouched(&web("1", 9), &change.versions()));
        assert!(!is_untouched(&web("3", 2), &change.versions()));
        assert_eq!(change.reversal(&web("2", 9)), json!({"spec": {"image": "1"}}));
    }

    #[test]
    fn any_attempt_is_undone_and_an_autoscalers_change_between_two_stays() {
        let web = |image, flag, replicas| json!({"spec": {"image": image, "flag": flag, "replicas": replicas}});
        let mut all = change(web("0", "off", 2), web("1", "on", 2));
        all.follow(&change(web("1", "on", 5), web("2", "off", 5)));
        for mut now in [web("0", "off", 7), web("1", "on", 7), web("2", "off", 7)] {
            assert!(is_untouched(&now, &all.versions()));
            let patch = all.reversal(&now);
            json_patch::merge(&mut now, &patch);
            assert_eq!(now, web("0", "off", 7));
        }
        assert!(!is_untouched(&web("3", "off", 7), &all.versions()));
    }

    #[test]
    fn a_created_object_is_ours_until_somebody_edits_it() {
        let written = |writer: Value| {
            let ours = json!({"manager": "ya", "fieldsV1": {"f:data": {}}});
            is_ours_alone(&json!({"metadata": {"managedFields": [ours, writer]}}), &[&json!({})])
        };
        assert!(written(json!({"manager": "autoscaler", "subresource": "scale", "fieldsV1": {"f:spec": {}}})));
        assert!(written(json!({"manager": "operator", "fieldsV1": {"f:metadata": {}}})));
        assert!(!written(json!({"manager": "kubectl-edit", "fieldsV1": {"f:data": {}}})));
    }

    #[test]
    fn a_first_annotation_is_undone_alone() {
        let object = |annotations: Value| {
            authored(&json!({"metadata": {"name": "a", "uid": "1", "annotations": annotations}, "status": {}}))
        };
        let (before, after) = (object(Value::Null), object(json!({"ours": "1", annotation::TICKET: "T-1"})));
        assert_eq!(difference(&after, &before), json!({"metadata": {"annotations": {"ours": null}}}));
        assert!(is_untouched(&object(json!({"ours": "1", "theirs": "2"})), &[&before, &after]));
    }
}
