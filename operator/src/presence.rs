//! This replica's own Lease: its sign of life, and its acknowledgement of policies and approvals.

use std::sync::Arc;
use std::time::Duration;

use crds::names::label;
use index::{ACKNOWLEDGEMENT, Index, PATIENCE};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{DeleteParams, DynamicObject, Patch};
use kube::{Api, Client};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::cluster;

const RENEW_EVERY: Duration = Duration::from_secs(4);
const RETRY_EVERY: Duration = Duration::from_millis(500);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Presence {
    leases: Api<DynamicObject>,
    index: Arc<Index>,
    name: String,
    pod_uid: Option<String>,
}

impl Presence {
    pub(crate) fn new(client: Client, index: Arc<Index>, name: &str, pod_uid: Option<String>) -> Self {
        let leases = cluster::untyped::<Lease>(&client, Some(&index.installation().namespace));
        Self { leases, index, name: name.into(), pod_uid }
    }

    pub(crate) async fn keep(self: Arc<Self>) {
        let mut last: Option<(Instant, Option<String>)> = None;
        loop {
            let sent = Instant::now();
            let uid = match timeout(CALL_TIMEOUT, self.renew()).await.unwrap_or_else(|elapsed| Err(elapsed.to_string()))
            {
                Ok(lease) => lease.metadata.uid,
                Err(error) => {
                    tracing::warn!(error, "cannot renew this replica's Lease");
                    sleep(RETRY_EVERY).await;
                    continue;
                }
            };
            // While the Lease was missing or lapsed, nobody waited for us. The list comes after the Lease, so that
            // whatever the list misses is waited for.
            if !last.is_some_and(|(last_sent, last_uid)| last_sent.elapsed() < PATIENCE && last_uid == uid) {
                self.index.list_again();
            }
            self.index.confirm_contact(sent);
            last = Some((sent, uid));
            tokio::select! {
                () = sleep(RENEW_EVERY) => {}
                () = self.index.needs_acknowledging() => {}
            }
        }
    }

    async fn renew(&self) -> Result<DynamicObject, String> {
        let owner = |uid| json!({"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": uid});
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": self.name,
                "labels": {label::REPLICA: "true"},
                "annotations": {ACKNOWLEDGEMENT: json!(self.index.acknowledgement()).to_string()},
                "ownerReferences": self.pod_uid.iter().map(owner).collect::<Vec<_>>(),
            },
            "spec": {
                "holderIdentity": self.name,
                "leaseDurationSeconds": PATIENCE.as_secs(),
                "renewTime": MicroTime(Timestamp::now()),
            },
        });
        let applied = self.leases.patch(&self.name, &cluster::as_operator().force(), &Patch::Apply(lease)).await;
        applied.map_err(|error| cluster::describe(&error))
    }

    /// Spares commands the wait for a replica that has stopped answering.
    pub(crate) async fn leave(&self) {
        if !matches!(timeout(CALL_TIMEOUT, self.leases.delete(&self.name, &DeleteParams::default())).await, Ok(Ok(_))) {
            tracing::warn!("cannot delete this replica's Lease; it will lapse");
        }
    }
}
