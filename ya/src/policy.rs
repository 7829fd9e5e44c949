//! Reads a namespace's policy.

use crds::names::POLICY;
use crds::{NamespacePolicy, NamespacePolicySpec};
use rules::installation::Installation;
use rules::policy::Policy;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::{Error, Result};

pub(crate) async fn load(cluster: &Cluster) -> Result<Option<NamespacePolicy>> {
    cluster.get::<NamespacePolicy, _>(POLICY).await
}

pub(crate) fn decode(spec: &Value) -> Result<NamespacePolicySpec> {
    serde_path_to_error::deserialize(spec)
        .map_err(|error| Error::Input(format!("spec.{}: {}", error.path(), error.inner())))
}

/// The chart's limits are not known here. Admission applies them.
pub(crate) fn compile(spec: &NamespacePolicySpec) -> Result<Policy> {
    Policy::compile(spec, &Installation::default()).map_err(Error::input)
}
