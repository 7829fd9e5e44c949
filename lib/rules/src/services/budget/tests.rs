use serde_json::{Value, json};

use super::*;
use crate::admission::View;
use crate::duration::HOUR;
use crate::fixtures::{self, Write, now};
use crate::services::sizing::Controller;

#[derive(Default)]
struct Shop {
    neighbours: Neighbours,
    allowance: Allowance,
    is_off: bool,
    floors: Vec<Value>,
}

fn spec() -> Value {
    json!({"budget": {"enabled": true}, "taxi": {"enabled": true, "base": "4"}})
}

/// Each pod is 2 RV for each core.
fn deployment(name: &str, replicas: u64, cores: u64) -> Value {
    let requests = json!({"cpu": cores.to_string(), "memory": format!("{}Gi", 3 * cores)});
    let template = json!({"spec": {"containers": [{"name": "main", "resources": {"requests": requests}}]}});
    let strategy = json!({"rollingUpdate": {"maxSurge": "25%"}});
    json!({"metadata": {"name": name}, "spec": {"replicas": replicas, "strategy": strategy, "template": template}})
}

impl Shop {
    fn runs(&mut self, name: &str, replicas: u64, cores: u64) -> &mut Self {
        let stored: Controller = serde_json::from_value(deployment(name, replicas, cores)).unwrap();
        self.neighbours.plan("Deployment", name, stored.blueprint("Deployment"));
        self
    }

    /// Its unit has 10 RV in another namespace. Returns Taxi's base.
    fn reckons(&mut self, approved: Option<f64>, hours: u32) -> i64 {
        let floor = |spec: &Value| {
            let mut spec = spec.clone();
            spec["namespaceSelector"] = json!({});
            crds::floor::AppliedFloor::new("all".into(), serde_json::from_value(spec).unwrap())
        };
        let (own, floors) = (self.neighbours.clone().into(), self.floors.iter().map(floor).collect());
        let ground = Ground { unit: Some("market".into()), approved, own, elsewhere: 10.0, floors };
        let mut spec = spec();
        spec["budget"]["enabled"] = (!self.is_off).into();
        let new = reckon(&self.allowance, ground, &fixtures::policy(spec), &Default::default(), now() + HOUR * hours);
        self.allowance = new.unwrap_or_default();
        self.allowance.base_millicores.unwrap_or(4000)
    }

    fn view(&self) -> View {
        fixtures::view(spec())
            .with(Known { allowance: self.allowance.clone().into(), neighbours: self.neighbours.clone().into() })
    }

    fn refusal(&self, write: Write) -> Option<String> {
        write.refusal(&self.view())
    }

    fn admits(&self, name: &str, replicas: u64, cores: u64) -> bool {
        self.refusal(Write::create("deployments.apps", deployment(name, replicas, cores))).is_none()
    }
}

#[test]
fn growth_past_the_budget_is_refused_and_nothing_is_without_one() {
    let mut shop = Shop::default();
    shop.runs("web", 4, 1).reckons(None, 0);
    assert!(shop.admits("db", 100, 1));
    shop.reckons(Some(22.0), 0);
    assert_eq!(
        [shop.admits("db", 2, 1), shop.admits("db", 1, 3), shop.admits("web", 6, 1), shop.admits("web", 7, 1)],
        [true, false, true, false]
    );
    let refusal = shop.refusal(Write::create("deployments.apps", deployment("db", 3, 1))).unwrap();
    assert!(
        refusal.contains("request 14.00 RV, and the budget of market leaves it 12.00") && refusal.contains("--rv 2 "),
        "{refusal}"
    );

    let scale = |replicas: u64| json!({"metadata": {"name": "web"}, "spec": {"replicas": replicas}});
    let scaled = |to| Write::new("UPDATE", "deployments.apps/scale", scale(4), scale(to));
    assert_eq!([6, 7].map(|to| shop.refusal(scaled(to)).is_some()), [false, true]);
    assert_eq!(shop.refusal(scaled(70).by("system:serviceaccount:kube-system:horizontal-pod-autoscaler")), None);

    let mut pod = deployment("", 1, 3)["spec"]["template"].take();
    pod["metadata"] = json!({"name": "web"});
    assert!(shop.refusal(Write::create("pods", pod.clone())).is_some());
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "example.test/v1", "kind": "Db", "name": "db", "controller": true}]);
    assert_eq!(shop.refusal(Write::create("pods", pod)), None);
}

#[test]
fn far_over_budget_a_workload_may_shrink_stay_and_go_back_for_a_week() {
    let mut shop = Shop::default();
    shop.runs("web", 10, 2).reckons(Some(11.0), 0);
    assert_eq!([shop.admits("web", 9, 2), shop.admits("web", 10, 2), shop.admits("web", 11, 2)], [true, true, false]);
    shop.runs("web", 10, 1).reckons(Some(11.0), 1);
    shop.reckons(Some(11.0), 168);
    assert!(shop.admits("web", 10, 2));
    shop.neighbours.plan("Deployment", "web", None);
    shop.reckons(Some(11.0), 168);
    assert!(shop.admits("web", 10, 2));
    // Each fall starts the week anew.
    shop.reckons(Some(11.0), 335);
    assert!(shop.admits("web", 10, 2));
    shop.reckons(Some(11.0), 336);
    assert!(!shop.admits("web", 10, 2) && shop.allowance.peaks.is_empty());
}

#[test]
fn the_base_follows_the_budget_and_always_leaves_room_for_a_rollout() {
    let mut shop = Shop::default();
    assert_eq!([shop.reckons(None, 0), shop.reckons(Some(11.0), 0), shop.reckons(Some(50.0), 0)], [4000, 1000, 40_000]);
    // The budget is full, and a rollout has five more pods.
    assert_eq!(shop.runs("web", 20, 1).reckons(Some(50.0), 0), 25_000);
    // A smaller budget, or none, takes nothing that runs, however long that lasts.
    for hours in [1, 170, 340, 510] {
        assert_eq!([shop.reckons(Some(11.0), hours), shop.reckons(None, hours)], [25_000; 2]);
    }
    // Nor does its end, until the workloads have done with less for a week.
    shop.is_off = true;
    assert_eq!(
        [shop.reckons(Some(50.0), 510), shop.runs("web", 1, 1).reckons(None, 511), shop.reckons(None, 679)],
        [25_000, 25_000, 4000]
    );
    assert_eq!(shop.allowance, Allowance::default());
    // Nor does a template that was never funded raise it.
    assert_eq!(Shop::default().runs("web", 1000, 1).reckons(Some(11.0), 0), 4000);
}

#[test]
fn only_a_floor_that_enforces_the_budget_lets_it_past_a_floors_base() {
    let (taxi, budget) = (json!({"taxi": {"enabled": true}}), json!({"budget": {"enabled": true}}));
    let audited = |mut spec: Value| {
        spec["mode"] = "Audit".into();
        spec
    };
    for (floors, base) in [
        (vec![taxi.clone()], 4000),
        (vec![audited(taxi.clone())], 40_000),
        (vec![taxi.clone(), audited(budget.clone())], 4000),
        (vec![taxi, budget], 40_000),
    ] {
        assert_eq!(Shop { floors, ..Shop::default() }.reckons(Some(50.0), 0), base);
    }
}
