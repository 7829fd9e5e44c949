//! Reads only the metadata that the meter needs.
//!
//! The rest has times that a tenant can set past what we can represent, and one such object would fail a whole list.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::{Deserialize, Deserializer};

pub(crate) fn slim<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Slim {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        labels: Option<BTreeMap<String, String>>,
        owner_references: Option<Vec<OwnerReference>>,
    }
    let Slim { name, namespace, uid, resource_version, labels, owner_references } = Slim::deserialize(deserializer)?;
    Ok(ObjectMeta { name, namespace, uid, resource_version, labels, owner_references, ..ObjectMeta::default() })
}
