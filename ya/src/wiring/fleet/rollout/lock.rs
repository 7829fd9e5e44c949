//! The Lease that holds a cluster's record, and lets one run at a time write it. Neither Tracker nor a museum counts a
//! Lease as a change, so a rollout that is held up can still say so.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use crds::names::{annotation, label};
use jiff::Timestamp;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{DeleteParams, ListParams, Patch, Preconditions};
use rules::duration::{DAY, SECOND};
use rules::services::tracker::Ticket;
use serde_json::{Value, json};

use super::record::Record;
use super::report::{Halt, Stop};
use crate::cluster::{Cluster, patch_as_ya};
use crate::{Error, Result};

const RENEWAL: Duration = Duration::from_secs(4);
/// A run that has not renewed for so long stops, well before another may take over.
const TENURE: Duration = Duration::from_secs(15);
const LAPSE: Duration = Duration::from_secs(25);
const KEPT: Duration = DAY.saturating_mul(30);

pub(super) struct Lock {
    cluster: Cluster,
    pub(super) name: String,
    /// Ours, once we have the lock.
    holder: RefCell<Option<String>>,
    uid: RefCell<Value>,
    record: RefCell<Record>,
    renewed: Cell<Instant>,
    trouble: RefCell<Stop>,
}

fn now() -> String {
    format!("{:.6}", Timestamp::now())
}

fn holder(lease: &Value) -> Option<&str> {
    lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
}

impl Lock {
    /// Reads the record, and takes nothing.
    pub(super) async fn look(cluster: &Cluster, ticket: &Ticket) -> Result<Self> {
        let lock = Self {
            cluster: cluster.clone(),
            name: format!("yanetes-rollout-{}", ticket.object_name()),
            holder: RefCell::default(),
            uid: RefCell::default(),
            record: RefCell::default(),
            renewed: Cell::new(Instant::now()),
            trouble: RefCell::new(Halt::Unreachable.because("it does not answer")),
        };
        lock.read().await.map(|_| lock)
    }

    async fn read(&self) -> Result<Option<Value>> {
        let lease = self.cluster.get::<Lease, Value>(&self.name).await?;
        let text = lease.as_ref().and_then(|lease| lease["metadata"]["annotations"][annotation::ROLLOUT].as_str());
        let damaged =
            |error| Error::Input(format!("the Lease {} holds no record that this ya can read: {error}", self.name));
        self.record.replace(text.map(serde_json::from_str).transpose().map_err(damaged)?.unwrap_or_default());
        Ok(lease)
    }

    /// Returns who has it, if somebody else is at work. Clocks differ, so a holder is dead only if we see no renewal.
    pub(super) async fn take(&self, run: &str, say: impl Fn(&str)) -> Result<Option<String>> {
        let review = self.cluster.create::<SelfSubjectReview>(json!({})).await?;
        let us = format!("{} ({run})", review["status"]["userInfo"]["username"].as_str().unwrap_or_default());
        let mut first_seen: Option<(Instant, Value)> = None;
        loop {
            let lease = self.read().await?;
            if let Some((other, spec)) = lease.as_ref().and_then(|lease| Some((holder(lease)?, &lease["spec"]))) {
                if other.ends_with(&format!("({run})")) {
                    return Err(Error::input("another context of the fleet is this same cluster"));
                }
                let (since, seen) = first_seen.get_or_insert_with(|| (Instant::now(), spec.clone()));
                if seen != spec {
                    return Ok(Some(other.into()));
                } else if since.elapsed() < LAPSE {
                    say(&format!("{other} has the lock. Waiting to see whether that run is alive."));
                    tokio::time::sleep(SECOND).await;
                    continue;
                }
            }
            let (asked, spec) = (
                Instant::now(),
                json!({"holderIdentity": us, "leaseDurationSeconds": LAPSE.as_secs(), "renewTime": now()}),
            );
            match self.claim(lease, spec).await {
                Err(error) if error.is(409) => {}
                claimed => {
                    self.uid.replace(claimed?);
                    self.holder.replace(Some(us));
                    self.renewed.set(asked);
                    return Ok(None);
                }
            }
        }
    }

    /// Returns the Lease's UID.
    async fn claim(&self, lease: Option<Value>, spec: Value) -> Result<Value> {
        let mut metadata = json!({"labels": {label::ROLLOUT: "true"}, "annotations": {annotation::ROLLOUT: json!(self.record()).to_string()}});
        let Some(lease) = lease else {
            metadata["name"] = json!(self.name);
            return Ok(
                self.cluster.create::<Lease>(json!({"metadata": metadata, "spec": spec})).await?["metadata"]["uid"]
                    .take(),
            );
        };
        metadata["resourceVersion"] = lease["metadata"]["resourceVersion"].clone();
        let patch = Patch::Merge(json!({"metadata": metadata, "spec": spec}));
        Ok(json!(self.cluster.api::<Lease>().patch(&self.name, &patch_as_ya(false), &patch).await?.metadata.uid))
    }

    /// Writes one field, if we still have the lock.
    async fn write(&self, path: &str, value: Value) -> Result<(), Stop> {
        let patch = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": *self.holder.borrow()},
            {"op": "add", "path": "/spec/renewTime", "value": now()},
            {"op": "add", "path": path, "value": value},
        ]);
        let patch = Patch::<()>::Json(serde_json::from_value(patch).map_err(|error| Halt::Refused.because(error))?);
        let (asked, api, params) = (Instant::now(), self.cluster.api::<Lease>(), patch_as_ya(false));
        let stop = match tokio::time::timeout(RENEWAL * 2, api.patch(&self.name, &params, &patch)).await {
            Ok(Ok(_)) => {
                self.renewed.set(asked);
                return Ok(());
            }
            Ok(Err(error)) if matches!(listing::code(&error), Some(404 | 422)) => {
                Halt::Locked.because("another run has taken its lock over")
            }
            Ok(Err(error)) => Halt::Unreachable.because(Error::from(error)),
            Err(_) => Halt::Unreachable.because("it does not answer"),
        };
        self.trouble.replace(stop.clone());
        Err(stop)
    }

    pub(super) fn is_ours(&self) -> bool {
        self.holder.borrow().is_some()
    }

    pub(super) fn record(&self) -> Record {
        self.record.borrow().clone()
    }

    /// For a dry run.
    pub(super) fn suppose(&self, record: Record) {
        self.record.replace(record);
    }

    /// Tries until it is stored, so it belongs in `guard`.
    pub(super) async fn save(&self, change: impl FnOnce(&mut Record)) -> Result<(), Stop> {
        let (mut record, path) =
            (self.record(), format!("/metadata/annotations/{}", annotation::ROLLOUT.replace('/', "~1")));
        change(&mut record);
        while let Err(stop) = self.write(&path, json!(record).to_string().into()).await {
            if stop.halt != Halt::Unreachable || self.renewed.get().elapsed() > TENURE {
                return Err(stop);
            }
            tokio::time::sleep(SECOND).await;
        }
        self.record.replace(record);
        Ok(())
    }

    /// So that what a rollout keeps beside the Lease goes with it.
    pub(super) fn as_owner(&self) -> Value {
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "name": self.name, "uid": *self.uid.borrow()})
    }

    /// Never ends. A cluster that is away while another wave is at work may be back for its own.
    pub(super) async fn renew(&self) {
        loop {
            // It runs during the write, so that one which times out is followed by another within the tenure.
            let pause = tokio::time::sleep(RENEWAL);
            if self.is_ours() {
                drop(self.write("/spec/renewTime", now().into()).await);
            }
            pause.await;
        }
    }

    /// Does the work for only as long as nobody else can have the lock.
    pub(super) async fn guard<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        let lost = async {
            while let Some(left) = TENURE.checked_sub(self.renewed.get().elapsed()) {
                tokio::time::sleep(left).await;
            }
            self.trouble.borrow().clone()
        };
        tokio::select! {
            biased;
            stop = lost, if self.is_ours() => Err(stop),
            done = work => done,
        }
    }

    /// One that cannot be given back lapses.
    pub(super) async fn release(&self) {
        if self.is_ours() {
            drop(tokio::time::timeout(RENEWAL, self.write("/spec/holderIdentity", "".into())).await);
        }
    }

    /// Removes the records of other tickets that nobody has touched for long.
    pub(super) async fn prune(&self) -> Result<()> {
        let is_old = |lease: &Lease| {
            let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
            renewed.is_some_and(|renewed| renewed.0 + KEPT < Timestamp::now())
        };
        let all = self.cluster.list::<Lease, Lease>(ListParams::default().labels(label::ROLLOUT)).await?;
        for Lease { metadata, .. } in all.into_iter().filter(is_old) {
            let as_read = Preconditions { uid: metadata.uid, resource_version: metadata.resource_version };
            let params = DeleteParams::background().preconditions(as_read);
            self.cluster.api::<Lease>().delete(&metadata.name.unwrap_or_default(), &params).await?;
        }
        Ok(())
    }
}
