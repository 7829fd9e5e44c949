//! The parts of pods, nodes, namespaces, volumes and Services that the meter reads.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use listing::slim;
use rules::quantity::Millicores;
use serde::Deserialize;

use crate::row::{Amount, is_figure};
use crate::source::holdings::Holding;

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::Pod)]
pub(super) struct Pod {
    #[serde(deserialize_with = "slim")]
    pub(super) metadata: ObjectMeta,
    #[serde(default)]
    pub(super) spec: PodSpec,
    #[serde(default)]
    pub(super) status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    pub(super) node_name: String,
    pub(super) host_network: bool,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Resources,
    overhead: Quantities,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Container {
    name: String,
    #[serde(default)]
    resources: Resources,
    /// `Always` makes an init container a sidecar.
    restart_policy: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Quantities,
    limits: Quantities,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Quantities(BTreeMap<String, String>);

impl Quantities {
    fn number(&self, resource: &str) -> f64 {
        let thousandths = self.0.get(resource).and_then(|text| text.parse::<Millicores>().ok());
        thousandths.map_or(0.0, |thousandths| thousandths.0 as f64 / 1000.0)
    }

    fn amount(&self) -> Amount {
        Amount { cores: self.number("cpu"), bytes: self.number("memory") }
    }

    fn extended(&self) -> Vec<(String, f64)> {
        let all = self.0.keys().filter(|name| name.contains('/')).map(|name| (name.clone(), self.number(name)));
        all.filter(|(_, quantity)| *quantity > 0.0 && is_figure(*quantity)).collect()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodStatus {
    phase: String,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    state: State,
    last_state: State,
    /// What is in force, which lags behind the spec while a pod is resized.
    resources: Option<Resources>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct State {
    running: Option<Span>,
    terminated: Option<Span>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Span {
    started_at: Option<String>,
    finished_at: Option<String>,
    reason: String,
}

/// One life of a container, in seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub(super) start: i64,
    pub(super) end: Option<i64>,
    pub(super) out_of_memory: bool,
}

/// What a pod's object says of one of its containers.
pub(super) struct Declared<'a> {
    pub(super) name: &'a str,
    pub(super) requested: Amount,
    pub(super) extended: Vec<(String, f64)>,
    pub(super) memory_limit: f64,
    /// The earlier one first.
    pub(super) runs: Vec<Run>,
}

impl ContainerStatus {
    fn runs(&self) -> Vec<Run> {
        let spans = [&self.last_state.terminated, &self.state.terminated, &self.state.running];
        let second = |text: &str| text.parse().ok().map(Timestamp::as_second);
        let run = |span: &Span| {
            // A container that could not be started is given the start of 1970.
            let start = second(span.started_at.as_deref()?).filter(|start| *start > 0)?;
            let end = span.finished_at.as_deref().map(|end| second(end).unwrap_or(start).max(start + 1));
            Some(Run { start, end, out_of_memory: span.reason == "OOMKilled" })
        };
        spans.into_iter().flatten().filter_map(run).collect()
    }
}

impl Pod {
    pub(super) fn has_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    pub(super) fn containers(&self) -> Vec<Declared<'_>> {
        let Self { spec, status, .. } = self;
        let statuses =
            [&status.container_statuses, &status.init_container_statuses, &status.ephemeral_container_statuses];
        let none = Resources::default();
        let declare = |status| {
            let status: &ContainerStatus = status;
            let wanted = spec.containers.iter().chain(&spec.init_containers).find(|one| one.name == status.name);
            let resources = status.resources.as_ref().or(wanted.map(|one| &one.resources)).unwrap_or(&none);
            let (requested, memory_limit) = (resources.requests.amount(), resources.limits.amount().bytes);
            let extended = wanted.map(|one| one.resources.requests.extended()).unwrap_or_default();
            Declared { name: &status.name, requested, extended, memory_limit, runs: status.runs() }
        };
        let mut containers: Vec<_> = statuses.into_iter().flatten().map(declare).collect();

        // What the pod as a whole requests beyond its containers, and its runtime's overhead, stand at the first of them.
        let mut spare = spec.resources.requests.amount();
        for one in spec
            .containers
            .iter()
            .chain(spec.init_containers.iter().filter(|one| one.restart_policy.as_deref() == Some("Always")))
        {
            spare += one.resources.requests.amount().times(-1.0);
        }
        if let Some(first) = containers.first_mut() {
            first.requested += Amount { cores: spare.cores.max(0.0), bytes: spare.bytes.max(0.0) };
            first.requested += spec.overhead.amount();
        }
        containers
    }

    pub(super) fn workload(&self) -> String {
        let controller = self.owner_references().iter().find(|owner| owner.controller == Some(true));
        let labels = self.labels().iter().map(|(key, value)| (&**key, &**value));
        rules::workload::name_from(
            &self.name_any(),
            controller.map(|owner| [&*owner.kind, &*owner.name]),
            labels,
            self.creation_timestamp().map(|time| time.0),
        )
        .into()
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::Node)]
pub(super) struct Node {
    #[serde(deserialize_with = "slim")]
    metadata: ObjectMeta,
    #[serde(default)]
    status: NodeStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    allocatable: Quantities,
    addresses: Vec<BTreeMap<String, String>>,
    daemon_endpoints: serde_json::Value,
    conditions: Vec<serde_json::Value>,
}

impl Node {
    pub(super) fn allocatable(&self) -> Amount {
        self.status.allocatable.amount()
    }

    pub(super) fn extended(&self) -> Vec<(String, f64)> {
        self.status.allocatable.extended()
    }

    /// Since when the control plane has not heard from it.
    pub(super) fn lost_since(&self) -> Option<i64> {
        let lost = self.status.conditions.iter().find(|it| it["type"] == "Ready" && it["status"] == "Unknown")?;
        lost["lastTransitionTime"].as_str()?.parse().ok().map(Timestamp::as_second)
    }

    pub(super) fn kubelet(&self) -> Option<SocketAddr> {
        let of_type = |wanted: &str| {
            let mut addresses = self.status.addresses.iter();
            addresses
                .find(|one| one.get("type").is_some_and(|kind| kind == wanted))?
                .get("address")?
                .parse::<IpAddr>()
                .ok()
        };
        let port = self.status.daemon_endpoints["kubeletEndpoint"]["Port"].as_u64()?.try_into().ok()?;
        Some(SocketAddr::new(of_type("InternalIP").or_else(|| of_type("ExternalIP"))?, port))
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::Namespace)]
pub(super) struct Namespace {
    #[serde(deserialize_with = "slim")]
    metadata: ObjectMeta,
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::PersistentVolume)]
pub(super) struct Volume {
    #[serde(deserialize_with = "slim")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: VolumeSpec,
    #[serde(default)]
    status: serde_json::Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSpec {
    capacity: Quantities,
    storage_class_name: String,
    claim_ref: BTreeMap<String, String>,
}

impl Volume {
    pub(super) fn holding(&self) -> Option<Holding> {
        let VolumeSpec { capacity, storage_class_name, claim_ref } = &self.spec;
        // A released volume still names its claim, whose namespace may by now be somebody else's.
        let claim = claim_ref.get("namespace").zip(claim_ref.get("name")).filter(|_| self.status["phase"] == "Bound");
        let claim = claim.map(|(namespace, name)| [&**namespace, &**name]);
        Some(Holding::volume(&self.name_any(), claim, storage_class_name, capacity.number("storage")))
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::Service)]
pub(super) struct Service {
    #[serde(deserialize_with = "slim")]
    metadata: ObjectMeta,
    #[serde(default)]
    status: serde_json::Value,
}

impl Service {
    /// Only once a load balancer has been made for it.
    pub(super) fn holding(&self) -> Option<Holding> {
        let namespace =
            self.metadata.namespace.as_deref().filter(|_| self.status["loadBalancer"]["ingress"][0].is_object())?;
        Some(Holding::load_balancer(namespace, &self.name_any()))
    }
}
