//! `Passport`: a short-lived proof of identity for the API.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How long a passport is accepted, from its creation.
pub const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// Whose passport it is. Admission refuses any identity but its creator's.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "yanetes.io",
    version = "v1",
    kind = "Passport",
    derive = "PartialEq",
    doc = "A proof of identity for the Яnetes API, good for 15 minutes. Its name is its secretHash.",
    validation = Rule::new("self.metadata.name == self.spec.secretHash").message("a Passport is named for its secretHash"),
    validation = Rule::new("self.spec == oldSelf.spec").message("a Passport cannot be changed"),
    printcolumn(name = "User", type_ = "string", json_path = ".spec.username"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PassportSpec {
    /// The SHA-256 of the secret that its holder presents, in lower-case hexadecimal.
    #[schemars(length(max = 64), regex(pattern = r"^[0-9a-f]{64}$"))]
    pub secret_hash: String,
    /// The creator's user name, as a SelfSubjectReview gives it.
    #[schemars(length(min = 1, max = 512))]
    pub username: String,
    /// The creator's UID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The creator's groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Whatever else the authenticator says of the creator.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}
