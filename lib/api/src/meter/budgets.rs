//! What each unit may request in a quarter, and what it has.

use std::collections::BTreeMap;

use crds::budget::{Budget, BudgetSpec, Verdict};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Quarter, Question};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AskBudgets {
    /// The default is the present one.
    pub quarter: Option<String>,
}

impl Question for AskBudgets {
    const ROUTE: &str = "budgets";
    type Answer = Budgets;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Budgets {
    pub quarter: String,
    /// Those that have filed a request, in the order of their names.
    pub units: Vec<UnitBudget>,
    /// Why there are none to show, where the caller sees no whole unit that has one or the meter has no cluster.
    pub withheld: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
}

/// In RV.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UnitBudget {
    pub unit: String,
    /// The sums of the unit's requests in those states.
    pub approved: f64,
    pub pending: f64,
    /// The mean that its pods have requested so far in the quarter.
    pub used: Option<f64>,
    /// What that mean will be at the quarter's end.
    pub forecast: Option<f64>,
    /// What it would be if they requested nothing from now on. The budget is gone once this is what was approved.
    #[serde(default)]
    pub spent: Option<f64>,
    /// When that is, or was, if it is within the quarter.
    #[serde(default, rename = "runsOut")]
    pub runs_out: Option<Timestamp>,
    /// The part of the quarter so far, from 0 to 1, in which its least measured cluster was measured.
    #[serde(default)]
    pub measured: Option<f64>,
    /// What the unit has cost in the time that the meter covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// What the approved RV comes to over the quarter, at what the unit has paid for its own so far.
    #[serde(default, rename = "approvedCost", skip_serializing_if = "Option::is_none")]
    pub approved_cost: Option<f64>,
    /// The oldest first.
    #[serde(default)]
    pub requests: Vec<BudgetRequest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BudgetRequest {
    pub name: String,
    #[serde(flatten)]
    pub spec: BudgetSpec,
}

impl From<&Budget> for BudgetRequest {
    fn from(budget: &Budget) -> Self {
        Self { name: budget.metadata.name.clone().unwrap_or_default(), spec: budget.spec.clone() }
    }
}

impl UnitBudget {
    /// Adds up the quarter's requests, unit by unit.
    pub fn tally(budgets: &[Budget], quarter: Quarter) -> Vec<Self> {
        let quarter = quarter.to_string();
        let mut budgets: Vec<&Budget> = budgets.iter().filter(|budget| budget.spec.quarter == quarter).collect();
        budgets.sort_by_key(|budget| (&budget.metadata.creation_timestamp, &budget.metadata.name));
        let mut units = BTreeMap::<&str, Self>::new();
        for budget in budgets {
            let BudgetSpec { unit, rv, .. } = &budget.spec;
            let line = units.entry(unit).or_insert_with(|| Self { unit: unit.clone(), ..Self::default() });
            match budget.spec.verdict() {
                Some(Verdict::Approved) => line.approved = plus(line.approved, *rv),
                None => line.pending = plus(line.pending, *rv),
                Some(Verdict::Rejected) => {}
            }
            line.requests.push(budget.into());
        }
        units.into_values().collect()
    }
}

/// People type decimals, and expect 0.1 and 0.2 to make 0.3.
fn plus(sum: f64, rv: f64) -> f64 {
    ((sum + rv) * 1e6).round() / 1e6
}
