use crds::names::{GROUP, label};
use crds::policy::Service;
use crds::{FloorSpec, NamespacePolicySpec};

use super::{Settings, admission};
use crate::admission::Phase;
use crate::declaration::{Declare, Right, Step};
use crate::floor::Raise;
use crate::hooks::{BY_PERSON, Hook, Rule, WRITES};
use crate::installation::Installation;
use crate::policy::Invalid;

impl Declare for Settings {
    const SERVICE: Service = Service::Budget;
    const IS_STANDARD: bool = false;
    const STEPS: &[Step<Self>] = &[Step::optional(Phase::Validate, admission::refuse_growth)];
    const RIGHTS: &[Right] =
        &[Right { verbs: &["list", "watch"], group: GROUP, resources: &["budgets"], why: "The approved ones bind" }];

    fn parse(_: &NamespacePolicySpec, _: &Installation) -> Result<Self, Invalid> {
        Ok(Self)
    }

    /// It fails open, since a rollback must not wait for us.
    fn hooks() -> Vec<Hook> {
        const RULES: &[Rule] = &[
            Rule::of(WRITES, "apps", &["deployments", "statefulsets", "daemonsets"]),
            Rule::of(&["UPDATE"], "apps", &["deployments/scale", "statefulsets/scale"]),
            Rule::of(WRITES, "batch", &["jobs"]),
            Rule::of(&["CREATE"], "", &["pods"]),
        ];
        let growth = Hook::new(Phase::Validate, "growth", RULES).labelled(label::BUDGET).without(label::WRITES);
        vec![growth.failing_open().when(BY_PERSON)]
    }

    fn raise(spec: &mut NamespacePolicySpec, _: &FloorSpec, raise: &mut Raise<'_>) {
        raise.demand("enabled", &mut spec.budget.enabled, true);
    }

    fn describe(spec: &NamespacePolicySpec, _: &str) -> String {
        if !spec.budget.enabled {
            return "The budget does not bind. Taxi's quota, if there is one, goes by its own base.".into();
        }
        "Budget: growth past what is approved for the unit in the label yanetes.io/unit is refused, and with Taxi on the \
         budget sets the quota. Healing, rollbacks and scale-downs pass."
            .into()
    }
}
