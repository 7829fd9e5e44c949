//! Where each unit stands. An approver reads the requests from the cluster, so they show with the meter down too.

use std::collections::BTreeSet;

use api::meter::{AskBudgets, BudgetRequest, Budgets, Quarter, UnitBudget};
use crds::Budget;
use jiff::Timestamp;
use kube::api::ListParams;
use rules::text::line;
use serde::Serialize;

use crate::cluster::Cluster;
use crate::output::{Report, columns, table};
use crate::services::meter::Meter;
use crate::services::meter::usage::cells::figure;
use crate::{Error, Result};

#[derive(Default, Serialize)]
pub struct Standing {
    pub items: Vec<UnitQuarter>,
    #[serde(skip)]
    warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct UnitQuarter {
    pub quarter: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    #[serde(flatten)]
    pub budget: UnitBudget,
}

async fn ask(cluster: &Cluster, quarters: &BTreeSet<Quarter>) -> Result<Vec<Budgets>> {
    let (meter, mut answers) = (Meter::of(cluster).await?, Vec::new());
    for quarter in quarters {
        answers.push(meter.ask(&AskBudgets { quarter: Some(quarter.to_string()) }).await?);
    }
    Ok(answers)
}

impl Standing {
    pub(super) async fn read(cluster: &Cluster, quarter: Option<Quarter>, unit: Option<&str>) -> Result<Self> {
        let present = Quarter::containing(Timestamp::now());
        let listed = cluster.list::<Budget, listing::Lenient<Budget>>(ListParams::default()).await;
        let mut standing = match listed.map(|all| all.into_iter().map(|one| one.0).collect::<Vec<_>>()) {
            Ok(mut budgets) => {
                budgets.retain(|budget| unit.is_none_or(|unit| unit == budget.spec.unit));
                let quarters = budgets.iter().filter_map(|budget| budget.spec.quarter.parse::<Quarter>().ok());
                let quarters = quarters.filter(|one| quarter.map_or(*one >= present, |asked| *one == asked));
                Self::of_objects(cluster, &budgets, &quarters.collect()).await
            }
            Err(error) if error.is(403) => {
                let quarters = quarter.map_or([present, present.following()].into(), |asked| [asked].into());
                let answers = ask(cluster, &quarters).await.map_err(|error| {
                    Error::Input(format!("you may not list budgets, and the meter does not show you any: {error}"))
                });
                Self::of_answers(answers?)
            }
            Err(error) => return Err(error),
        };
        standing.items.retain(|item| unit.is_none_or(|unit| unit == item.budget.unit));
        Ok(standing)
    }

    fn of_answers(answers: Vec<Budgets>) -> Self {
        let withheld = answers.iter().find_map(|answer| answer.withheld.clone());
        let lines = |Budgets { quarter, units, currency, .. }| {
            units.into_iter().map(move |budget| UnitQuarter {
                quarter: quarter.clone(),
                currency: currency.clone(),
                budget,
            })
        };
        let items: Vec<UnitQuarter> = answers.into_iter().flat_map(lines).collect();
        Self { warnings: withheld.into_iter().filter(|_| items.is_empty()).collect(), items }
    }

    async fn of_objects(cluster: &Cluster, budgets: &[Budget], quarters: &BTreeSet<Quarter>) -> Self {
        if quarters.is_empty() {
            return Self::default();
        }
        let measured = match ask(cluster, quarters).await {
            Ok(answers) => Self::of_answers(answers),
            Err(error) => Self { items: Vec::new(), warnings: vec![error.to_string()] },
        };
        let mut items = Vec::new();
        for quarter in quarters {
            for budget in UnitBudget::tally(budgets, *quarter) {
                let quarter = quarter.to_string();
                let same =
                    measured.items.iter().find(|item| item.quarter == quarter && item.budget.unit == budget.unit);
                let UnitBudget { unit, approved, pending, requests, .. } = budget;
                let figures = same.map(|same| same.budget.clone()).unwrap_or_default();
                let budget = UnitBudget { unit, approved, pending, requests, ..figures };
                items.push(UnitQuarter { quarter, currency: same.and_then(|same| same.currency.clone()), budget });
            }
        }
        let warnings = measured.warnings.iter().map(|cause| format!("use and forecast are not shown: {cause}"));
        Self { items, warnings: warnings.collect() }
    }
}

impl UnitQuarter {
    fn cells(&self) -> [String; 6] {
        let UnitBudget { unit, approved, pending, used, forecast, .. } = &self.budget;
        let share = |rv: Option<f64>| match rv {
            Some(rv) if *approved > 0.0 => format!("{rv:.2} ({:.0}%)", 100.0 * rv / approved),
            Some(rv) => format!("{rv:.2}"),
            None => "-".into(),
        };
        [
            self.quarter.clone(),
            line(unit, 64),
            approved.to_string(),
            pending.to_string(),
            share(*used),
            share(*forecast),
        ]
    }
}

fn request_cells(BudgetRequest { name, spec }: &BudgetRequest) -> [String; 6] {
    let state = spec.decision.as_ref().map_or("Pending".into(), |decision| {
        let comment = decision.comment.as_ref().map(|comment| format!(": {}", line(comment, 40))).unwrap_or_default();
        format!("{:?} by {}{comment}", decision.verdict, line(&decision.by, 64))
    });
    [
        name.clone(),
        line(&spec.unit, 64),
        spec.rv.to_string(),
        line(&spec.requested_by, 64),
        state,
        line(&spec.reason, 60),
    ]
}

impl Report for Standing {
    fn text(&self) -> String {
        if self.items.is_empty() {
            return "There are no budgets to show. A unit files one with `ya budget request`.".into();
        }
        let sums = ["QUARTER", "UNIT", "APPROVED RV", "PENDING RV", "USED RV", "FORECAST RV"];
        let currency = self.items.iter().find_map(|item| item.currency.as_ref());
        let money = currency.into_iter().flat_map(|code| [format!("APPROVED {code}"), format!("{code} SO FAR")]);
        let row = |item: &UnitQuarter| {
            let costs = currency.into_iter().flat_map(|_| [item.budget.approved_cost, item.budget.cost].map(figure));
            item.cells().into_iter().chain(costs).collect::<Vec<_>>()
        };
        let sums = columns(
            [sums.map(String::from).into_iter().chain(money).collect()].into_iter().chain(self.items.iter().map(row)),
        );
        let requests = self.items.iter().flat_map(|item| &item.budget.requests).map(request_cells);
        let requests = table(Some(["REQUEST", "UNIT", "RV", "REQUESTED BY", "STATE", "REASON"]), requests);
        format!("{sums}\n\n{requests}")
    }

    fn warnings(&self) -> Vec<String> {
        let thin =
            self.items.iter().filter_map(|item| Some((item, item.budget.measured.filter(|share| *share < 0.95)?)));
        let covers = |(item, share): (&UnitQuarter, f64)| {
            format!(
                "The figures of {} rest on {:.0}% of {} so far.",
                line(&item.budget.unit, 64),
                share * 100.0,
                item.quarter
            )
        };
        self.warnings.iter().cloned().chain(thin.map(covers)).collect()
    }
}
