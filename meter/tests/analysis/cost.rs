use api::meter::{AskBudgets, AskCharges, AskForecast, AskUsage, Dimension, Order, Place, Scope, Step, Usage};
use crds::budget::{Budget, BudgetSpec, Decision, Verdict};
use fastrand::Rng;
use meter::report::cost::charges;
use meter::report::{forecast, usage};
use meter::row::{Amount, Item, Series};
use meter::time::{DAY, HOUR};

use crate::forecast::{assert_near, days};
use crate::history::{GIB, HOME, History, Pod, seeds};

const EXACT: f64 = 1e-9;

fn pod(unit: &str, class: &str, [cores, gib]: [f64; 2], used: f64) -> Pod {
    let requested = Amount { cores, bytes: gib * GIB };
    let mut pod = Pod::new(unit, "web", format!("web-{class}"), requested.times(used), requested);
    pod.series.item.class = class.into();
    pod
}

fn holding(unit: &str, item: Item, quantity: f64) -> Pod {
    let series = Series { unit: unit.into(), namespace: unit.into(), item, ..Series::default() };
    Pod { series, used: Amount::default(), requested: Amount { cores: quantity, bytes: 0.0 } }
}

fn held(unit: &str, resource: &str, class: &str, quantity: f64) -> Pod {
    holding(unit, Item { resource: resource.into(), class: class.into() }, quantity)
}

fn nodes(resource: &str, class: &str, quantity: f64) -> Pod {
    holding("", Item::offered(resource, class), quantity)
}

fn ask(history: &History, scope: &Scope, ask: AskUsage) -> Usage {
    usage::answer(history.view(scope, 30 * DAY), &AskUsage { from: ask.from.or(Some(history.time(0))), ..ask }).unwrap()
}

fn costs(usage: &Usage) -> Vec<String> {
    let line = |line: &api::meter::Line| {
        format!("{} {:.2}", line.place, line.cost.as_ref().map_or(f64::NAN, |cost| cost.total))
    };
    usage.lines.iter().map(line).collect()
}

fn by_cost() -> AskUsage {
    AskUsage { order: Some(Order::Cost), ..AskUsage::default() }
}

/// Two hours, the second of which is on the next day, with a gap of ten minutes.
fn company() -> History {
    let mut history = History::since("2026-03-01");
    history.allocatable = Some(Amount { cores: 30.0, bytes: 60.0 * GIB });
    let minutes = (DAY - HOUR..DAY + HOUR).filter(|minute| !(DAY - 5..DAY + 5).contains(minute));
    history.measure(HOME, minutes, |_| {
        let pods = [
            pod("shop", "pool=", [4.0, 8.0], 0.25),
            pod("shop", "pool=spot", [2.0, 0.0], 1.0),
            pod("bank", "pool=", [1.0, 2.0], 3.0),
            pod("system", "pool=", [2.0, 0.0], 0.5),
        ];
        let offered = [
            ("cpu", "pool=", 20.0),
            ("cpu", "pool=spot", 10.0),
            ("memory", "pool=", 60.0),
            ("nvidia.com/gpu", "pool=", 2.0),
            (meter::row::STOCK_TAKEN, "", 1.0),
        ];
        let others = [
            held("shop", "storage", "storage class=ssd", 100.0),
            held("bank", "nvidia.com/gpu", "pool=", 1.0),
            held("bank", "loadbalancer", "", 1.0),
        ];
        pods.into_iter()
            .chain(others)
            .chain(offered.map(|(resource, class, quantity)| nodes(resource, class, quantity)))
            .collect()
    });
    history
}

const PRICES: &str = "cpu,1 cpu,2,2026-03-02 cpu,0.5,,pool=spot memory,0.25 nvidia.com/gpu,10 storage,0.01,,,ssd";

#[test]
fn with_no_price_list_there_are_quantities_and_no_money() {
    let usage = ask(&company(), &Scope::Everything, AskUsage::default());
    let held: Vec<_> = usage.total.held.iter().map(|(name, quantity)| format!("{name} {quantity:.0}")).collect();
    assert_eq!(held, ["loadbalancer 1", "nvidia.com/gpu 1", "storage 100"]);
    assert_near(usage.total.requested.unwrap().cores, 9.0, EXACT);
    let json = serde_json::json!(usage).to_string();
    assert!(["cost", "currency", "bill", "unpriced"].iter().all(|word| !json.contains(word)), "{json}");
}

#[test]
fn a_chart_of_the_largest_lines_is_a_part_of_the_chart_of_all() {
    let history = company().priced(PRICES);
    for (by, spread) in [(Dimension::Namespace, true), (Dimension::Workload, false), (Dimension::Workload, true)] {
        let [mut all, largest] = [1000, 2].map(|limit| {
            let question = AskUsage { by: Some(by), step: Some(Step::Hour), limit: Some(limit), spread, ..by_cost() };
            ask(&history, &Scope::Everything, question)
        });
        all.omitted = all.lines.split_off(2).len();
        assert!(all.omitted > 0 && all.lines[0].points.len() == 2);
        // Sums that are taken in another order differ in their last digits.
        let rounded = |usage: &Usage| format!("{usage:.6?}");
        assert_eq!(rounded(&largest), rounded(&all));
    }
}

#[test]
fn each_hour_has_its_own_price_and_use_beyond_requests_is_charged() {
    let history = company().priced(PRICES);
    for step in [None, Some(Step::Hour), Some(Step::Day)] {
        let usage = ask(&history, &Scope::Everything, AskUsage { step, ..by_cost() });
        // The shop: 4 cores at 1 and at 2, 2 spot cores, 8 GiB, and its volume. The bank uses 3 cores and 6 GiB, and has a GPU.
        assert_eq!(costs(&usage), ["bank 32.00", "shop 20.00", "system 6.00"]);
        let bill = usage.bill.unwrap();
        assert_eq!(
            [bill.nodes, bill.allocated, bill.idle, bill.other, bill.shared].map(f64::round),
            [140.0, 56.0, 84.0, 2.0, 6.0]
        );
        assert_eq!(
            usage.unpriced,
            ["No price holds for loadbalancer in all of the period, and the cost leaves that out."]
        );
        let points: Vec<_> = usage.total.points.iter().map(|point| format!("{:.2}", point.cost.unwrap())).collect();
        assert_eq!(points, ["24.50", "33.50"][..step.map_or(0, |_| 2)]);
    }
    let wasted = ask(&history, &Scope::Everything, AskUsage { order: Some(Order::Wasted), ..AskUsage::default() });
    assert_eq!(
        wasted.lines.iter().map(|line| line.cost.as_ref().unwrap().wasted.round()).collect::<Vec<_>>(),
        [12.0, 3.0, 0.0]
    );
    // 90 of idle and shared, over the 52 of the others.
    let spread = ask(&history, &Scope::Everything, AskUsage { spread: true, ..by_cost() });
    assert_eq!(costs(&spread), ["bank 87.38", "shop 54.62", "system 0.00"]);
    let filter = Place { unit: Some("shop".into()), ..Place::default() };
    let alone = ask(&history, &Scope::Everything, AskUsage { spread: true, filter, ..by_cost() });
    assert_eq!((costs(&alone), alone.bill), (vec!["shop 54.62".into()], None));
}

#[test]
fn a_tenant_sees_its_own_cost_and_nothing_of_the_clusters() {
    let (history, shop) =
        (company().priced(PRICES), Scope::Namespaces([("shop".into(), jiff::Timestamp::UNIX_EPOCH)].into()));
    for (scope, lines) in [(&shop, 1), (&Scope::Cluster, 3)] {
        let (usage, view) = (ask(&history, scope, by_cost()), history.view(scope, 30 * DAY));
        assert!(costs(&usage).contains(&"shop 20.00".into()) && usage.lines.len() == lines && usage.bill.is_none());
        assert!(
            usage::answer(view, &AskUsage { spread: true, ..by_cost() })
                .unwrap_err()
                .to_string()
                .contains("meter-viewer")
        );
        let month = charges::answer(view, &AskCharges { month: history.time(0), filter: Place::default() }).unwrap();
        assert!(month.charges.iter().all(|charge| charge.place.workload.is_some()));
    }
}

#[test]
fn history_from_before_nodes_were_recorded_has_the_general_price_and_says_so() {
    let mut history = History::since("2026-03-01").priced("cpu,1 cpu,0.5,,pool=spot");
    history.allocatable = Some(Amount { cores: 10.0, bytes: 0.0 });
    history.measure(HOME, 0..HOUR, |_| vec![pod("shop", "", [4.0, 0.0], 0.5)]);
    history.measure(HOME, HOUR..2 * HOUR, |_| {
        vec![pod("shop", "pool=spot", [4.0, 0.0], 0.5), nodes("cpu", "pool=spot", 10.0)]
    });
    let usage = ask(&history, &Scope::Everything, by_cost());
    assert_eq!([usage.bill.unwrap().nodes, usage.bill.unwrap().idle].map(f64::round), [15.0, 9.0]);
    assert!(usage.unpriced.iter().any(|note| note.contains("The label pool was not recorded")), "{:?}", usage.unpriced);
}

#[test]
fn allocated_and_idle_are_the_nodes_cost_however_they_are_cut() {
    for seed in seeds(12) {
        let mut rng = Rng::with_seed(seed);
        let [early, late, spot, memory] = [(); 4].map(|()| f64::from(rng.u16(1..999)) / 10_000.0);
        let history = History::since("2026-03-01")
            .priced(&format!("cpu,{early} cpu,{late},2026-03-02 cpu,{spot},,pool=spot memory,{memory} loadbalancer,1"));
        let mut truth = 0.0;
        for cluster in [HOME, "west"] {
            history.measure(cluster, DAY - 20..DAY + 20, |minute| {
                let mut rows = vec![held("bank", "loadbalancer", "", 1.0)];
                for (class, price) in [("pool=", if minute < DAY { early } else { late }), ("pool=spot", spot)] {
                    let [cores, gib] = [rng.f64() * 64.0, rng.f64() * 256.0];
                    truth += (cores * price + gib * memory) / 60.0;
                    rows.extend([nodes("cpu", class, cores), nodes("memory", class, gib)]);
                    let units = ["shop", "bank", "system"].into_iter().take(rng.usize(..4));
                    rows.extend(units.map(|unit| {
                        pod(unit, class, [cores * rng.f64() / 3.0, gib * rng.f64() / 3.0], rng.f64() * 2.0)
                    }));
                }
                rows
            });
        }
        history.expire((seed as i64 % 2) * 30 * DAY);
        for by in Dimension::ALL {
            let question = |spread| AskUsage { by: Some(by), spread, ..AskUsage::default() };
            let [own, spread] = [false, true].map(|spread| ask(&history, &Scope::Everything, question(spread)));
            let sum = |usage: &Usage| usage.lines.iter().map(|line| line.cost.as_ref().unwrap().total).sum::<f64>();
            let bill = own.bill.unwrap();
            assert_near(sum(&own) - bill.other + bill.idle, truth, EXACT);
            assert_near(sum(&spread) - bill.other, truth, EXACT);
            assert_near(bill.nodes, truth, EXACT);
        }
        let question = AskCharges { month: history.time(9 * DAY), filter: Place::default() };
        let month = charges::answer(history.view(&Scope::Everything, 40 * DAY), &question).unwrap();
        let on_nodes = month.charges.iter().filter(|charge| charge.resource != "loadbalancer");
        assert_near(on_nodes.map(|charge| charge.hours * charge.hourly).sum(), truth, 1e-6);
    }
}

#[test]
fn the_forecast_has_next_quarters_prices_and_the_day_on_which_a_cluster_is_full() {
    let mut history = History::since("2026-01-01").priced("cpu,1 cpu,2,2026-02-01 cpu,3,2026-04-01 loadbalancer,4");
    history.allocatable = Some(Amount { cores: 200.0, bytes: 1000.0 * GIB });
    // A core more each day, from 100.
    history.measure(HOME, days(0..70), |minute| {
        vec![pod("shop", "", [100.0 + minute as f64 / DAY as f64, 10.0], 0.5), held("shop", "loadbalancer", "", 1.0)]
    });
    let of = |scope| forecast::answer(history.view(scope, 70 * DAY), &AskForecast::default()).unwrap();
    let all = of(&Scope::Everything);
    assert_near(all.units[0].cost.unwrap().total, (235.5 * 3.0 + 4.0) * 91.0 * 24.0, 0.005);
    let east = &all.clusters[0];
    assert!((100..=101).contains(&(history.minute_of(east.runs_out.unwrap()) / DAY)), "{east:?}");
    assert_eq!(east.overcommitted, ["cpu"]);
    assert!(of(&Scope::Cluster).clusters.is_empty());
}

#[test]
fn a_budget_has_its_cost_so_far_and_what_the_approved_amount_comes_to() {
    let history = History::since("2026-04-01").priced("cpu,1 memory,0 loadbalancer,4");
    history.measure(HOME, 0..10 * HOUR, |_| {
        vec![pod("shop", "", [5.0, 15.0], 0.5), held("shop", "loadbalancer", "", 1.0)]
    });
    let mut spec = BudgetSpec::default();
    (spec.unit, spec.quarter, spec.rv) = ("shop".into(), "2026Q2".into(), 20.0);
    spec.decision = Some(Decision::new(Verdict::Approved, "finance".into(), None));
    let budgets = meter::budget::answer(
        history.view(&Scope::Everything, 10 * HOUR),
        Some(&[Budget::new("b", spec)]),
        &AskBudgets::default(),
    );
    let line = budgets.unwrap().units.remove(0);
    assert_near(line.cost.unwrap(), 90.0, EXACT);
    assert_near(line.approved_cost.unwrap(), 10.0 * 91.0 * 24.0, EXACT);
}

#[test]
fn a_volume_is_no_smaller_for_the_time_before_volumes_were_recorded_and_is_no_pod() {
    let history = History::since("2026-01-01").priced("cpu,1 memory,0 storage,1");
    history.measure(HOME, days(0..40), |_| vec![pod("shop", "", [8.0, 0.0], 0.5)]);
    history.measure(HOME, days(40..80), |_| {
        vec![held("shop", "storage", "", 100.0), nodes(meter::row::STOCK_TAKEN, "", 1.0)]
    });
    let view = history.view(&Scope::Everything, 80 * DAY);
    let usage = usage::answer(view, &AskUsage { from: Some(history.time(0)), ..AskUsage::default() }).unwrap();
    assert_near(usage.total.held["storage"], 100.0, EXACT);
    assert!(usage.unpriced.iter().any(|note| note.contains("not known for 50% of the measured time in east")));
    assert_eq!(forecast::answer(view, &AskForecast::default()).unwrap().units[0].requested.unwrap().rv, 0.0);
}
