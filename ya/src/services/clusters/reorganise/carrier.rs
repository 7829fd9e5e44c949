//! The short-lived pods through which a sale reaches volumes.

use std::time::Duration;

use crds::names::annotation::TICKET;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DeleteParams, ListParams};
use kube::{Api, Client, ResourceExt};
use rules::services::tracker::Ticket;
use serde_json::{Value, json};

use super::files::{MOUNTS, Volume};
use super::inventory;
use super::object;
use super::transfer::create;
use super::volumes::Load;
use crate::cluster::Cluster;
use crate::json::{items, text};
use crate::{Error, Result, error, wait};

/// On a carrier. Its value is the namespace that is being sold.
const CARRIER: &str = "yanetes.io/carrier";
const CONTAINER: &str = "carrier";
/// So that one which nobody comes back for lets go of its volumes.
const LIFE: Duration = Duration::from_secs(3 * 24 * 3600);
/// For a workload that does not say who it runs as.
const NOBODY: u64 = 65532;

/// A namespace in which carriers run.
pub(super) struct Site<'a> {
    pub(super) cluster: Cluster,
    /// A connection that does not mind a long silence, as while a large file is read.
    pub(super) streams: Client,
    pub(super) is_source: bool,
    /// The namespace that is being sold.
    pub(super) sale: &'a str,
    pub(super) image: &'a str,
    pub(super) ticket: Option<&'a Ticket>,
    pub(super) patience: Duration,
    /// Whether Pod Security refuses root here, so that carriers run as their workload's user.
    pub(super) is_restricted: bool,
}

pub(super) fn is_carrier(object: &Value) -> bool {
    object::kind(object) == "Pod" && object["metadata"]["labels"][CARRIER].is_string()
}

/// The user, group and volume group of a load's workload.
pub(super) fn identity(load: &Load) -> [u64; 3] {
    let contexts = || items(&load.user["containers"]).chain([&load.user]).map(|each| &each["securityContext"]);
    let stated = |field: &str| contexts().find_map(|context| context[field].as_u64());
    // A runtime gives the group 0 to a user that the image does not know.
    let group = stated("runAsGroup").unwrap_or(0);
    [stated("runAsUser").filter(|user| *user != 0).unwrap_or(NOBODY), group, stated("fsGroup").unwrap_or(group)]
}

impl Site<'_> {
    fn manifest(&self, load: &Load, claims: &[&String]) -> Value {
        let each = |make: &dyn Fn(String, &String) -> Value| -> Value {
            claims.iter().enumerate().map(|(index, claim)| make(format!("v{index}"), claim)).collect()
        };
        let (user, mark) = (&load.user, json!({CARRIER: self.sale}));
        let mut security = json!({
            "seccompProfile": {"type": "RuntimeDefault"}, "seLinuxOptions": user["securityContext"]["seLinuxOptions"],
            "runAsUser": 0, "runAsGroup": 0,
        });
        let mut capabilities = json!({"drop": ["ALL"]});
        if self.is_restricted {
            let [uid, gid, volume_group] = identity(load);
            // With `fsGroup` the kubelet changes the files' groups and modes, which the source must be spared.
            let access = match self.is_source {
                true => json!({"supplementalGroups": [volume_group]}),
                false => json!({"fsGroup": volume_group, "fsGroupChangePolicy": "OnRootMismatch"}),
            };
            json_patch::merge(&mut security, &json!({"runAsNonRoot": true, "runAsUser": uid, "runAsGroup": gid}));
            json_patch::merge(&mut security, &access);
        } else {
            capabilities["add"] = json!(["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "MKNOD"]);
        }
        // A new volume may be tied to the carrier's node for good: one that suits the workload, and not its twin's.
        let apart = json!({"labelSelector": {"matchLabels": mark}, "topologyKey": "kubernetes.io/hostname"});
        let affinity = json!({
            "nodeAffinity": user["affinity"]["nodeAffinity"],
            "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]},
        });
        let mut pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {
                "generateName": "ya-carrier-", "labels": mark,
                "annotations": {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"},
            },
            "spec": {
                "restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "automountServiceAccountToken": false,
                "enableServiceLinks": false, "securityContext": security, "imagePullSecrets": user["imagePullSecrets"],
                "tolerations": user["tolerations"], "nodeSelector": user["nodeSelector"], "affinity": affinity,
                "nodeName": load.node.as_ref().filter(|_| self.is_source),
                "volumes": each(&|name, claim| json!({"name": name, "persistentVolumeClaim": {"claimName": claim}})),
                "containers": [{
                    "name": CONTAINER, "image": self.image,
                    "command": ["sh", "-c", format!("trap exit TERM; sleep {} & wait", LIFE.as_secs())],
                    "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}},
                    "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": capabilities},
                    "volumeMounts": each(&|name, claim| json!({"name": name, "mountPath": format!("{MOUNTS}/{claim}"), "readOnly": self.is_source})),
                }],
            },
        });
        self.ticket.into_iter().for_each(|ticket| pod["metadata"]["annotations"][TICKET] = json!(ticket));
        pod
    }

    fn fault(&self, claims: &[&String], cause: &str) -> Error {
        let claims = rules::text::some_of(claims.iter().map(|claim| format!("persistentvolumeclaim/{claim}")));
        let side = if self.is_source { "source" } else { "target" };
        Error::Input(format!("the pod for the files of {claims} cannot run in the {side}: {cause}"))
    }

    /// Creates a carrier, as root unless Pod Security refuses that, and returns its name.
    pub(super) async fn launch(&mut self, load: &Load, claims: &[&String], dry_run: bool) -> Result<String> {
        loop {
            match create(&self.cluster.api::<Pod>(), self.manifest(load, claims), dry_run).await {
                Ok(pod) => return Ok(pod.name_any()),
                Err(error) if !self.is_restricted && error.to_string().contains("violates PodSecurity") => {
                    self.is_restricted = true;
                }
                Err(error) => return Err(self.fault(claims, &error.to_string())),
            }
        }
    }

    /// Tries all that a carrier needs, and changes nothing.
    pub(super) async fn rehearse(&mut self, load: &Load, claims: &[&String]) -> Result<()> {
        self.launch(load, claims, true).await?;
        // A command over a WebSocket counts as `get`, and in later versions of Kubernetes as `create` too.
        for (verb, part) in [("get", "exec"), ("create", "exec"), ("list", ""), ("delete", "")] {
            let wish =
                json!({"namespace": self.cluster.namespace, "verb": verb, "resource": "pods", "subresource": part});
            let review = json!({"spec": {"resourceAttributes": wish}});
            if self.cluster.create::<SelfSubjectAccessReview>(review).await?["status"]["allowed"] != true {
                return Err(self.fault(claims, format!("you may not {verb} pods/{part}").trim_end_matches('/')));
            }
        }
        Ok(())
    }

    /// Waits until the carrier runs, and returns its volumes. It need not be Ready, so no interview holds it up.
    pub(super) async fn reach(&self, pod: &str, claims: &[&String]) -> Result<Vec<Volume>> {
        let running = wait::until(self.patience, async || {
            let status = json!(self.cluster.api::<Pod>().get(pod).await?)["status"].take();
            let containers = items(&status["containerStatuses"]).flat_map(|each| each["state"].as_object()).flatten();
            let unmet = items(&status["conditions"]).filter(|condition| condition["status"] == "False");
            let mut causes = containers.map(|(_, state)| state).chain([&status]).chain(unmet);
            let cause = causes.find_map(|cause| cause["message"].as_str()).unwrap_or("it has not started");
            let cause = rules::text::line(cause, 300);
            match text(&status["phase"]) {
                "Running" => Ok(Ok(())),
                "Pending" | "" => Ok(Err(cause)),
                _ => Err(self.fault(claims, &format!("{cause}. Its image, --volume-image, needs BusyBox's commands"))),
            }
        });
        running.await?.map_err(|cause| self.fault(claims, &cause))?;
        let pods = Api::namespaced(self.streams.clone(), &self.cluster.namespace);
        let volume = |claim: &&String| Volume {
            pods: pods.clone(),
            pod: pod.into(),
            container: CONTAINER,
            claim: (*claim).clone(),
            is_root: !self.is_restricted,
        };
        Ok(claims.iter().map(volume).collect())
    }

    /// The pods here that have not finished, but for carriers.
    pub(super) async fn other_pods(&self) -> Result<Vec<Value>> {
        let mut pods =
            inventory::objects(&self.cluster, &self.cluster.namespace, &ApiResource::erase::<Pod>(&())).await?;
        pods.retain(|pod| !is_carrier(pod) && !object::has_finished(pod));
        Ok(pods)
    }

    /// Deletes this sale's carriers, of any run, and waits until they have let go of their volumes.
    pub(super) async fn clear(&self) -> Result<()> {
        let (pods, ours) =
            (self.cluster.api::<Pod>(), ListParams::default().labels(&format!("{CARRIER}={}", self.sale)));
        let gone = wait::until(self.patience, async || {
            let left = pods.list_metadata(&ours).await?.items;
            for pod in left.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
                match pods.delete(&pod.name_any(), &DeleteParams::default()).await {
                    Err(error) if error::code(&error) != Some(404) => return Err(error.into()),
                    _ => {}
                }
            }
            Ok(left.first().map_or(Ok(()), |pod| Err(format!("pod/{} has not ended", pod.name_any()))))
        });
        gone.await?.map_err(Error::Input)
    }
}
