//! The questions that the meter answers. `superapp` and a meter that runs alone take them at the same routes.

mod analysis;
mod budgets;
mod money;
mod profiles;
mod quarter;
mod usage;

pub use analysis::*;
pub use budgets::*;
pub use money::*;
pub use profiles::*;
pub use quarter::*;
pub use usage::*;

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A question is a POST to this, followed by its route.
pub const PREFIX: &str = "/v1/meter/";
/// Where `superapp` sends a `Scoped` question.
pub const SCOPED_PREFIX: &str = "/v1/scoped/";
pub const MAX_QUESTION_BYTES: usize = 16 * 1024;

pub trait Question: Serialize + DeserializeOwned + Send + 'static {
    const ROUTE: &str;
    type Answer: Serialize + DeserializeOwned + Send + 'static;

    /// The one namespace that it is about, if there is one.
    fn namespace(&self) -> Option<&str> {
        None
    }
}

/// How `superapp` reaches the meter. The meter writes it to its Secret, as JSON.
#[derive(Serialize, Deserialize)]
pub struct Door {
    pub address: std::net::SocketAddr,
    /// In PEM. It signed itself.
    pub certificate: String,
    pub token: String,
}

impl Door {
    pub const KEY: &str = "door.json";
}

/// What a caller may see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    /// Every cluster, and totals such as what is allocatable.
    Everything,
    /// Every namespace of the meter's own cluster.
    Cluster,
    /// These namespaces of the meter's own cluster, each since it was made. Before that, its name may have been another's.
    Namespaces(BTreeMap<String, Timestamp>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scoped<Q> {
    pub scope: Scope,
    pub question: Q,
}

/// What a figure belongs to. As a filter, it selects what has each of the names that it gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Place {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
}

/// One of the names of a `Place`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Dimension {
    Environment,
    Cluster,
    Unit,
    Namespace,
    Workload,
    Pod,
    Container,
}

impl Dimension {
    pub const ALL: [Self; 7] =
        [Self::Environment, Self::Cluster, Self::Unit, Self::Namespace, Self::Workload, Self::Pod, Self::Container];

    pub fn name(self) -> &'static str {
        ["environment", "cluster", "unit", "namespace", "workload", "pod", "container"][self as usize]
    }

    /// The names that tell the lines of a report by this dimension apart. A workload is one line in all its clusters.
    pub fn key(self) -> &'static [Self] {
        match self {
            Self::Environment => &[Self::Environment],
            Self::Cluster => &[Self::Environment, Self::Cluster],
            Self::Unit => &[Self::Unit],
            Self::Namespace => &[Self::Namespace],
            Self::Workload => &[Self::Namespace, Self::Workload],
            Self::Pod => &[Self::Cluster, Self::Namespace, Self::Workload, Self::Pod],
            Self::Container => &[Self::Cluster, Self::Namespace, Self::Workload, Self::Pod, Self::Container],
        }
    }
}

impl Place {
    pub fn get(&self, dimension: Dimension) -> Option<&str> {
        let Self { environment, cluster, unit, namespace, workload, pod, container } = self;
        [environment, cluster, unit, namespace, workload, pod, container][dimension as usize].as_deref()
    }

    pub fn set(&mut self, dimension: Dimension, name: Option<String>) {
        let Self { environment, cluster, unit, namespace, workload, pod, container } = self;
        *[environment, cluster, unit, namespace, workload, pod, container][dimension as usize] = name;
    }

    /// The names that it gives.
    pub fn names(&self) -> impl Iterator<Item = (Dimension, &str)> {
        Dimension::ALL.into_iter().filter_map(|dimension| Some((dimension, self.get(dimension)?)))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().map(|(_, name)| name).collect::<Vec<_>>().join("/"))
    }
}

/// Resource Volume: the one figure for management.
pub fn rv(cores: f64, memory_gib: f64) -> f64 {
    cores + memory_gib / 3.0
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskSources {}

impl Question for AskSources {
    const ROUTE: &str = "sources";
    type Answer = Sources;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sources {
    pub sources: Vec<SourceHealth>,
    /// What whoever runs the meter has to decide.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceHealth {
    pub cluster: String,
    pub environment: String,
    /// `kubelets` or `prometheus`.
    pub kind: String,
    pub state: SourceState,
    /// When it came into that state.
    pub since: Timestamp,
    /// The end of the last minute that was collected.
    pub watermark: Option<Timestamp>,
    /// What is wrong, if anything is.
    pub cause: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SourceState {
    Starting,
    Up,
    /// It answers, and the minutes that were missed are being loaded.
    Backfilling,
    /// Part of its data is missing, such as one node's.
    Degraded,
    Down,
}
