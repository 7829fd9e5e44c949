//! `PlusLedger`: a namespace's points.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many redemptions a ledger holds. Each is kept for good, so that its request can be repeated at any time.
pub const REDEMPTION_LIMIT: usize = 1000;
/// How many entries `unmarked` can have.
pub const UNMARKED_LIMIT: usize = 200;

/// Nothing is chosen here. The settings are in the NamespacePolicy.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "yanetes.io",
    version = "v1",
    kind = "PlusLedger",
    category = "yanetes",
    namespaced,
    status = "PlusLedgerStatus",
    derive = "PartialEq",
    doc = "A namespace's Plus points. It is always named yanetes, and only the operator writes or deletes it.",
    validation = Rule::new("self.metadata.name == 'yanetes'").message("a PlusLedger is always named yanetes"),
    printcolumn(name = "Balance", type_ = "integer", json_path = ".status.balance"),
    printcolumn(name = "Earned", type_ = "integer", json_path = ".status.earned"),
    printcolumn(name = "Bonus", type_ = "string", json_path = ".status.bonus"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[non_exhaustive]
pub struct PlusLedgerSpec {}

/// The points, and what they bought.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlusLedgerStatus {
    /// Settled is true once every credit is complete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The points that can be redeemed.
    #[serde(default)]
    pub balance: i64,
    /// Every point ever earned. More come only with more Ready pods at once than this.
    #[serde(default)]
    pub earned: i64,
    /// The CPU that the redemptions bought. The installation's cap applies on top.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bonus: Option<String>,
    /// Every redemption, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = REDEMPTION_LIMIT))]
    pub redemptions: Vec<Redemption>,
    /// Unused. The first release noted pods here while it credited them, and may do so until an upgrade has replaced it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = UNMARKED_LIMIT))]
    pub unmarked: Vec<Earner>,
}

/// Points that were spent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Redemption {
    /// The ID of the request. A request with the same ID spends nothing more.
    pub request_id: String,
    /// How many points it spent.
    pub points: i64,
    /// When.
    pub time: Time,
}

impl Redemption {
    /// A redemption of `points` at `time`.
    pub fn new(request_id: String, points: i64, time: Time) -> Self {
        Self { request_id, points, time }
    }
}

/// A pod that has earned its point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Earner {
    /// The pod's name.
    pub name: String,
    /// The pod's UID.
    pub uid: String,
}

impl Earner {
    /// The pod of this name and UID.
    pub fn new(name: String, uid: String) -> Self {
        Self { name, uid }
    }
}
