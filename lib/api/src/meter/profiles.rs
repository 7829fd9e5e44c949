//! What containers have used, for sizing.

use serde::{Deserialize, Serialize};

use super::{Place, Question};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AskProfiles {
    /// With no environment or cluster in it, it selects the meter's own cluster.
    pub filter: Place,
}

impl Question for AskProfiles {
    const ROUTE: &str = "profiles";
    type Answer = Profiles;

    fn namespace(&self) -> Option<&str> {
        self.filter.namespace.as_deref()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profiles {
    pub profiles: Vec<Profile>,
}

/// One container of a workload in one cluster, over all the workload's pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    /// The environment, cluster, namespace, workload and container.
    pub place: Place,
    /// In how many different minutes its use was measured.
    pub minutes: u32,
    /// The 75th percentiles of those rows, by nearest rank.
    pub cores: f64,
    pub memory_bytes: f64,
    /// In its busiest minute.
    #[serde(default)]
    pub peak_cores: f64,
    pub peak_memory_bytes: f64,
    /// The highest limit at which it was killed for memory.
    pub killed_at_bytes: Option<f64>,
}

impl From<&Profile> for sizing::Sample {
    fn from(profile: &Profile) -> Self {
        let Profile { minutes, cores, memory_bytes, peak_cores, peak_memory_bytes, killed_at_bytes, .. } = *profile;
        Self { minutes, cores, memory_bytes, peak_cores, peak_memory_bytes, killed_at_bytes }
    }
}
