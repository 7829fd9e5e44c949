//! `BrokenGlass`: the record that enforcement is lifted in one namespace.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who lifted enforcement, and why.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "yanetes.io",
    version = "v1",
    kind = "BrokenGlass",
    plural = "brokenglasses",
    derive = "PartialEq",
    doc = "The record that enforcement is lifted in the namespace of this name. `ya break-glass` makes and deletes it.",
    validation = Rule::new("self.spec == oldSelf.spec").message("the record of broken glass cannot be changed"),
    printcolumn(name = "Broken by", type_ = "string", json_path = ".spec.brokenBy"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BrokenGlassSpec {
    /// The account that lifted enforcement. The API server refuses any other name.
    #[schemars(length(min = 1, max = 1024))]
    pub broken_by: String,
    /// Why it did.
    #[schemars(length(min = 1, max = 1024))]
    pub reason: String,
}
