use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DURATION_PATTERN;

/// Lavka's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Lavka {
    /// Whether the images are kept on the nodes, and new pods are promised delivery.
    pub enabled: bool,
    /// The time from a pod's creation within which its containers should have started, from 1s to 30d.
    #[schemars(regex(pattern = DURATION_PATTERN))]
    pub promise: String,
    /// The images to keep on every node, up to 32.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(min = 1, max = 512)))]
    pub images: Vec<String>,
    /// Container holds each image open with an idle program of ours. ImageVolume mounts it, where the cluster can.
    pub method: LavkaMethod,
    /// The namespace's Secrets to pull the images with. Unset, those of its default service account apply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 253)))]
    pub pull_secrets: Vec<String>,
    /// The labels that a node must have to be stocked.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub node_selector: BTreeMap<String, String>,
    /// The keys of taints in spite of which a node is stocked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 317)))]
    pub tolerate: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum LavkaMethod {
    #[default]
    Container,
    ImageVolume,
}

impl Default for Lavka {
    fn default() -> Self {
        Self {
            enabled: false,
            promise: "15m".into(),
            images: Vec::new(),
            method: LavkaMethod::Container,
            pull_secrets: Vec::new(),
            node_selector: BTreeMap::new(),
            tolerate: Vec::new(),
        }
    }
}
