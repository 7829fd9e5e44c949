//! The parts of a pod that the services read.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::object::{Meta, OurKeys, null_as_default, time_if_any};
use crate::quantity::Millicores;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Meta,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(deserialize_with = "null_as_default")]
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub ephemeral_containers: Vec<Container>,
    pub readiness_gates: Option<Vec<Gate>>,
    pub scheduling_gates: Vec<IgnoredAny>,
    pub node_name: String,
    pub scheduler_name: String,
    pub node_selector: Option<OurKeys>,
    pub host_network: bool,
    pub restart_policy: String,
    pub active_deadline_seconds: Option<i64>,
    pub priority_class_name: String,
    pub priority: Option<i32>,
    pub preemption_policy: Option<String>,
    pub resources: Option<Resources>,
    pub overhead: Option<Amounts>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Gate {
    pub condition_type: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    pub ports: Vec<Port>,
    pub readiness_probe: Option<Box<Probe>>,
    pub liveness_probe: Option<Box<Probe>>,
    pub startup_probe: Option<Box<Probe>>,
    #[serde(rename = "env", deserialize_with = "crate::mesh::replaced_probes")]
    pub replaced_probes: Option<String>,
    pub stdin: bool,
    pub resources: Option<Resources>,
    pub restart_policy: Option<String>,
    pub resize_policy: Vec<ResizePolicy>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResizePolicy {
    pub resource_name: String,
    pub restart_policy: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub name: String,
    pub container_port: i32,
    pub protocol: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub http_get: Option<ProbeAction>,
    pub tcp_socket: Option<ProbeAction>,
    pub grpc: Option<ProbeAction>,
    pub timeout_seconds: i32,
    pub failure_threshold: i32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProbeAction {
    pub host: String,
    pub port: IntOrString,
    pub path: String,
    pub scheme: String,
    pub http_headers: Vec<Header>,
    /// Of a gRPC probe.
    pub service: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Header {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: Option<Amounts>,
    pub limits: Option<Amounts>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Amounts {
    pub cpu: Option<Quantity>,
    pub memory: Option<Quantity>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    pub reason: String,
    #[serde(rename = "podIP")]
    pub pod_ip: String,
    pub conditions: Vec<Condition>,
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    #[serde(deserialize_with = "time_if_any")]
    pub last_probe_time: Option<Timestamp>,
    #[serde(deserialize_with = "time_if_any")]
    pub last_transition_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    #[serde(rename = "containerID")]
    pub container_id: String,
    pub ready: bool,
    pub restart_count: i32,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    running: Option<Start>,
    terminated: Option<Start>,
    waiting: Option<Waiting>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Waiting {
    reason: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Start {
    #[serde(deserialize_with = "time_if_any")]
    started_at: Option<Timestamp>,
    #[serde(deserialize_with = "time_if_any")]
    finished_at: Option<Timestamp>,
    reason: String,
}

impl ContainerStatus {
    pub fn waits_for(&self) -> Option<&str> {
        self.state.waiting.as_ref().map(|waiting| waiting.reason.as_str()).filter(|reason| !reason.is_empty())
    }

    /// What it waits for, or what it died of.
    pub fn trouble(&self) -> Option<&str> {
        let end = self.state.terminated.as_ref().map(|end| end.reason.as_str());
        self.waits_for().or(end.filter(|reason| !matches!(*reason, "" | "Completed")))
    }

    /// When it last ended, and whether for want of memory. An end that nobody saw, as when its node restarted, is left out.
    pub fn last_death(&self) -> Option<(Timestamp, bool)> {
        let end = self.state.terminated.as_ref().or(self.last_state.terminated.as_ref())?;
        Some((end.finished_at.filter(|_| !end.reason.ends_with("Unknown"))?, end.reason == "OOMKilled"))
    }

    pub fn running_since(&self) -> Option<Timestamp> {
        self.state.running.as_ref()?.started_at
    }

    /// The earliest start that the status still tells of. A start that failed is given as the epoch.
    pub fn first_start(&self) -> Option<Timestamp> {
        let starts = [&self.last_state.terminated, &self.state.terminated, &self.state.running];
        starts.into_iter().flatten().filter_map(|start| start.started_at).filter(|time| time.as_second() > 0).min()
    }
}

/// Picks one resource. Memory is read as CPU is, and so comes in thousandths of a byte.
type Resource = fn(&Amounts) -> Option<Millicores>;

/// An amount that we cannot hold is one that no quota admits.
fn amount(quantity: &Option<Quantity>) -> Option<Millicores> {
    Some(quantity.as_ref()?.0.parse().unwrap_or(Millicores(i64::MAX as u64)))
}

impl Amounts {
    pub(crate) fn cpu(&self) -> Option<Millicores> {
        amount(&self.cpu)
    }

    pub(crate) fn memory(&self) -> Option<Millicores> {
        amount(&self.memory)
    }
}

impl Resources {
    /// The request, or else the limit, which the API server copies into a missing request.
    fn of(&self, resource: Resource) -> Option<Millicores> {
        [&self.requests, &self.limits].into_iter().flatten().find_map(resource)
    }

    pub fn cpu(&self) -> Option<Millicores> {
        self.of(Amounts::cpu)
    }
}

impl Container {
    pub fn cpu(&self) -> Option<Millicores> {
        self.resources.as_ref()?.cpu()
    }
}

impl Pod {
    /// Neither finished nor being deleted.
    pub fn is_active(&self) -> bool {
        self.metadata.deletion_timestamp.is_none() && !self.is_finished()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// The containers, and then the init containers that go on running beside them.
    pub fn lasting_containers(&self) -> impl Iterator<Item = &Container> {
        let sidecars = self.spec.init_containers.iter().filter(|c| c.restart_policy.as_deref() == Some("Always"));
        self.spec.containers.iter().chain(sidecars)
    }

    pub fn restarts(&self) -> u32 {
        let statuses = self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        statuses.fold(0, |sum, status| sum.saturating_add_signed(status.restart_count))
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn is(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == "True")
    }

    /// The CPU that a quota charges for the pod, where a container with no request counts as `default`.
    pub fn cpu_request(&self, default: Millicores) -> Millicores {
        self.request(Amounts::cpu, default)
    }

    pub(crate) fn request(&self, resource: Resource, default: Millicores) -> Millicores {
        let of = |resources: &Option<Resources>| resources.as_ref()?.of(resource);
        let overhead = self.spec.overhead.as_ref().and_then(resource).unwrap_or_default();
        if let Some(whole_pod) = of(&self.spec.resources) {
            return whole_pod + overhead;
        }
        let mut sidecars = Millicores(0);
        let mut starting = Millicores(0);
        for container in &self.spec.init_containers {
            let together = sidecars + of(&container.resources).unwrap_or(default);
            starting = starting.max(together);
            if container.restart_policy.as_deref() == Some("Always") {
                sidecars = together;
            }
        }
        let running: Millicores = self.spec.containers.iter().map(|c| of(&c.resources).unwrap_or(default)).sum();
        starting.max(running + sidecars) + overhead
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::pod;

    #[test]
    fn whatever_status_kubernetes_stores_can_be_read() {
        let condition = json!({"type": "Ready", "status": "True", "lastProbeTime": null, "lastTransitionTime": "9999-12-31T23:59:59Z"});
        assert!(
            pod(json!({"status": {"conditions": [condition], "containerStatuses": [{"restartCount": -1}]}}))
                .is("Ready")
        );
    }

    #[test]
    fn a_pod_is_charged_for_its_busiest_moment() {
        let cpu = |amount: &str| json!({"requests": {"cpu": amount}});
        let charge = |spec| pod(json!({"spec": spec})).cpu_request(Millicores(50)).0;
        assert_eq!(charge(json!({"containers": [{}, {"resources": {"limits": {"cpu": 1}}}]})), 1050);
        let sidecar = json!({"restartPolicy": "Always", "resources": cpu("100m")});
        assert_eq!(charge(json!({"containers": [{}], "initContainers": [sidecar]})), 150);
        assert_eq!(charge(json!({"containers": [{}], "initContainers": [sidecar, {"resources": cpu("2")}]})), 2100);
        assert_eq!(charge(json!({"containers": [{}], "resources": cpu("3"), "overhead": {"cpu": "10m"}})), 3010);
    }
}
