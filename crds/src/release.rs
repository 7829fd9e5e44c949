//! `Release`: one city in the chain.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The city that the release is called after.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "yanetes.io",
    version = "v1",
    kind = "Release",
    shortname = "yarelease",
    derive = "PartialEq",
    doc = "One city in the chain of releases. It is named for its place: release-0001, release-0002 and so on.",
    validation = Rule::new("self.spec.city == oldSelf.spec.city")
        .message("Releases: a release keeps its city. Add the next one with `ya release CITY`."),
    printcolumn(name = "City", type_ = "string", json_path = ".spec.city"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[non_exhaustive]
pub struct ReleaseSpec {
    /// A city in Russian that starts with the previous city's last letter, and has not been used.
    #[schemars(length(min = 1, max = 64))]
    pub city: String,
}
