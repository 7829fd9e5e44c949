//! `Budget`: one request for Resource Volume in a quarter, and what was decided.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The least that one request can be for.
pub const MIN_RV: f64 = 0.001;
/// The most. From a million on, the API server would write the amount in a name with an exponent.
pub const MAX_RV: f64 = 999_999.0;
/// The most characters in a unit's name.
pub const UNIT_LIMIT: usize = 253;
/// The most characters in a reason or a comment.
pub const TEXT_LIMIT: usize = 1024;
/// The condition that is true once a unit has used 80% of what is approved.
pub const NEARLY_SPENT: &str = "NearlySpent";
/// The condition that is true once a unit has used all that is approved.
pub const SPENT: &str = "Spent";

/// What is asked for, and the answer.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "yanetes.io",
    version = "v1",
    kind = "Budget",
    shortname = "yabudget",
    status = "BudgetStatus",
    derive = "PartialEq",
    doc = "A unit's request for Resource Volume in a quarter. Its name starts with the quarter and the amount, as in 2027q1-400rv-payments.",
    validation = Rule::new(
        "self.spec.unit == oldSelf.spec.unit && self.spec.quarter == oldSelf.spec.quarter && self.spec.rv == oldSelf.spec.rv \
         && self.spec.reason == oldSelf.spec.reason && self.spec.requestedBy == oldSelf.spec.requestedBy"
    ).message("Budgets: a request cannot be edited. File a further one with `ya budget request`."),
    validation = Rule::new(
        "!has(oldSelf.spec.decision) || (has(self.spec.decision) && self.spec.decision == oldSelf.spec.decision)"
    ).message("Budgets: a decision is final. File a further request with `ya budget request`."),
    printcolumn(name = "Unit", type_ = "string", json_path = ".spec.unit"),
    printcolumn(name = "Quarter", type_ = "string", json_path = ".spec.quarter"),
    printcolumn(name = "RV", type_ = "number", json_path = ".spec.rv"),
    printcolumn(name = "Verdict", type_ = "string", json_path = ".spec.decision.verdict"),
    printcolumn(name = "Decided by", type_ = "string", json_path = ".spec.decision.by"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BudgetSpec {
    /// The unit, as `ya usage` names it.
    #[schemars(length(min = 1, max = UNIT_LIMIT), regex(pattern = r"^\S(.*\S)?$"))]
    pub unit: String,
    /// A calendar quarter of UTC, such as 2027Q1.
    #[schemars(length(max = 6), regex(pattern = r"^2[0-9]{3}Q[1-4]$"))]
    pub quarter: String,
    /// The mean Resource Volume that the unit's pods may request over the quarter. Approved amounts add up.
    #[schemars(range(min = MIN_RV, max = MAX_RV))]
    pub rv: f64,
    /// What it is needed for.
    #[schemars(length(min = 1, max = TEXT_LIMIT))]
    pub reason: String,
    /// The creator's user name. Admission refuses any other.
    #[schemars(length(min = 1, max = 512))]
    pub requested_by: String,
    /// Unset while the request is pending. Setting it takes the verb approve, and it cannot be changed afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
}

impl BudgetSpec {
    /// Absent while the request is pending.
    pub fn verdict(&self) -> Option<Verdict> {
        self.decision.as_ref().map(|decision| decision.verdict)
    }

    /// How the object's name must start. So a name can never come to stand for another amount.
    pub fn name_prefix(&self) -> String {
        format!("{}-{}rv-", self.quarter.to_lowercase(), self.rv)
    }
}

/// An approver's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Decision {
    /// Approved or Rejected.
    pub verdict: Verdict,
    /// The approver's user name. Admission refuses any other.
    #[schemars(length(min = 1, max = 512))]
    pub by: String,
    /// What the approver has to say.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = TEXT_LIMIT))]
    pub comment: Option<String>,
}

impl Decision {
    /// The answer of the account `by`.
    pub fn new(verdict: Verdict, by: String, comment: Option<String>) -> Self {
        Self { verdict, by, comment }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    Approved,
    Rejected,
}

/// What the meter has announced. It stands on the latest approved request of a unit's quarter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BudgetStatus {
    /// NearlySpent appears when the unit has reached 80% of approvedRv, and Spent at 100%.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The sum of the unit's approved requests for the quarter, when the conditions were set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_rv: Option<f64>,
}
