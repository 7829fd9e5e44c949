use api::meter::{AskBudgets, Budgets, Scope};
use crds::budget::{Budget, BudgetSpec, Decision, Verdict};
use jiff::Timestamp;
use meter::budget::{answer, marks};
use meter::time::DAY;

use crate::forecast::{assert_near, days};
use crate::history::{HOME, History, Pod};

const APPROVED: Option<Verdict> = Some(Verdict::Approved);

fn budget(unit: &str, quarter: &str, rv: f64, verdict: Option<Verdict>) -> Budget {
    let mut spec = BudgetSpec::default();
    (spec.unit, spec.quarter, spec.rv) = (unit.into(), quarter.into(), rv);
    spec.decision = verdict.map(|verdict| Decision::new(verdict, "finance".into(), None));
    Budget::new(&format!("{}{unit}", spec.name_prefix()), spec)
}

fn ask(history: &History, scope: &Scope, day: i64, budgets: &[Budget], quarter: Option<&str>) -> Budgets {
    answer(history.view(scope, day * DAY), Some(budgets), &AskBudgets { quarter: quarter.map(str::to_owned) }).unwrap()
}

#[test]
fn requests_add_up_and_stand_beside_the_quarters_mean() {
    // The second quarter is days 31 to 122. The unit doubles on its 20th day, and the meter misses a day of each size.
    let history = History::since("2026-03-01");
    let minutes = days(0..71).filter(|minute| ![40, 60].contains(&(minute / DAY)));
    history
        .measure(HOME, minutes, |minute| vec![Pod::requesting("shop", if minute < 51 * DAY { 100.0 } else { 200.0 })]);
    history.expire(71 * DAY);
    let budgets = [
        budget("shop", "2026Q2", 100.1, APPROVED),
        budget("shop", "2026Q2", 50.2, APPROVED),
        budget("shop", "2026Q2", 30.0, None),
        budget("shop", "2026Q2", 900.0, Some(Verdict::Rejected)),
        budget("shop", "2026Q1", 90.0, APPROVED),
        budget("shop", "2026Q3", 250.0, None),
        budget("unborn", "2026Q2", 5.0, APPROVED),
    ];
    let of = |quarter| ask(&history, &Scope::Everything, 71, &budgets, quarter);
    let Budgets { quarter, units, withheld, .. } = of(None);
    assert_eq!((&*quarter, units.len(), withheld), ("2026Q2", 2, None));
    assert_eq!((units[0].approved, units[0].pending, units[0].requests.len()), (150.3, 30.0, 4));
    assert_near(units[0].used.unwrap(), 150.0, 0.001);
    assert_near(units[0].forecast.unwrap(), (20.0 * 100.0 + 71.0 * 200.0) / 91.0, 0.001);
    // 6000 of its 13,677 RV-days are gone, and the rest lasts 38 more days.
    assert_near(units[0].spent.unwrap(), 6000.0 / 91.0, 0.001);
    assert_eq!(units[0].runs_out.unwrap().strftime("%F").to_string(), "2026-06-18");
    assert_eq!((units[1].used, units[1].forecast), (None, None));

    let (past, coming) = (of(Some("2026q1")).units.remove(0), of(Some("2026Q3")).units.remove(0));
    assert_near(past.used.unwrap(), 100.0, 0.001);
    // The meter has only March of that quarter, and one minute in 120 of that.
    assert_near(past.measured.unwrap(), 31.0 / 90.0 / 120.0, 0.001);
    assert_eq!((past.forecast, coming.used), (past.spent, None));
    assert_near(coming.forecast.unwrap(), 200.0, 0.001);
}

#[test]
fn a_unit_that_requests_just_its_budget_has_spent_little_on_the_first_day_and_never_runs_out() {
    let history = History::since("2026-04-01");
    history.measure(HOME, days(0..1), |_| vec![Pod::requesting("shop", 91.0)]);
    let line = ask(&history, &Scope::Everything, 1, &[budget("shop", "2026Q2", 91.0, APPROVED)], None).units.remove(0);
    assert_near(line.spent.unwrap(), 1.0, 0.001);
    assert_eq!(line.runs_out, None);
}

#[test]
fn a_budget_is_shown_only_to_who_sees_the_whole_unit() {
    let history = History::since("2026-04-01");
    let mut annex = Pod::requesting("bank", 1.0);
    annex.series.namespace = "annex".into();
    history.measure(HOME, days(0..2), |_| {
        ["bank", "shop", "taxi"].map(|unit| Pod::requesting(unit, 1.0)).into_iter().chain([annex.clone()]).collect()
    });
    history.measure("west", days(0..2), |_| vec![Pod::requesting("taxi", 1.0)]);
    let budgets = ["bank", "shop", "taxi", "unborn"].map(|unit| budget(unit, "2026Q2", 9.0, APPROVED));
    let shown = |scope: Scope| {
        let Budgets { units, withheld, .. } = ask(&history, &scope, 2, &budgets, None);
        assert_eq!(withheld.is_some(), units.is_empty());
        units.iter().map(|line| format!("{} {:.1}", line.unit, line.used.unwrap_or(-1.0))).collect::<Vec<_>>()
    };
    let viewer = |namespaces: &[&str]| {
        Scope::Namespaces(namespaces.iter().map(|name| (name.to_string(), Timestamp::UNIX_EPOCH)).collect())
    };
    assert_eq!(shown(viewer(&["shop"])), ["shop 1.0"]);
    assert_eq!(shown(viewer(&["bank", "taxi", "unborn"])), [""; 0]);
    assert_eq!(shown(viewer(&["bank", "annex"])), ["bank 2.0"]);
    assert_eq!(shown(Scope::Cluster), ["bank 2.0", "shop 1.0"]);
    assert_eq!(shown(Scope::Everything), ["bank 2.0", "shop 1.0", "taxi 2.0", "unborn -1.0"]);

    let view = history.view(&Scope::Everything, 2 * DAY);
    assert!(answer(view, None, &AskBudgets::default()).unwrap().withheld.unwrap().contains("runs without one"));
    let refusal = answer(view, Some(&budgets), &AskBudgets { quarter: Some("soon".into()) }).unwrap_err();
    assert!(refusal.to_string().contains("2027Q1"));
}

#[test]
fn each_mark_is_told_once_for_each_approved_sum() {
    // As the meter does, with nothing kept but the objects.
    let look = |budgets: &mut [Budget], used: f64| {
        let mut told = Vec::new();
        for watch in marks::watches(budgets, "2026Q2".parse().unwrap()) {
            let news = watch.news(used, Timestamp::UNIX_EPOCH);
            let stored = budgets.iter_mut().find(|budget| budget.metadata.name == watch.budget.metadata.name).unwrap();
            if !news.is_empty() {
                stored.status = Some(watch.status(&news));
            }
            told.extend(news.into_iter().map(|condition| condition.type_));
        }
        told.join(" ")
    };
    let mut budgets = [
        budget("shop", "2026Q2", 10.0, None),
        budget("shop", "2026Q2", 90.0, None),
        budget("shop", "2026Q1", 1.0, APPROVED),
    ];
    assert_eq!(look(&mut budgets, 500.0), "");
    budgets[1] = budget("shop", "2026Q2", 90.0, APPROVED);
    let told = [71.9, 72.0, 80.0, 10.0, 80.0, 90.0, 95.0].map(|used| look(&mut budgets, used));
    assert_eq!(told, ["", "NearlySpent", "", "", "", "Spent", ""]);
    // An earlier request is approved later, so the same object holds a new sum.
    budgets[0] = budget("shop", "2026Q2", 10.0, APPROVED);
    assert_eq!([70.0, 100.0, 100.0].map(|used| look(&mut budgets, used)), ["", "NearlySpent Spent", ""]);
}
