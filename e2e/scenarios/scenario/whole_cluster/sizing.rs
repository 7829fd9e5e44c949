use serde_json::json;
use yanetes_e2e::eventually_eq;
use yanetes_e2e::install::SYSTEM;
use yanetes_e2e::namespace::Namespace;

use crate::scenario::a_while::sizing::{labelled, sizes, steps, tried};
use crate::scenario::sizing::{go, quota, rolled_out};

#[test]
fn with_the_meter_down_pods_get_the_last_known_or_the_box_values() {
    let shop = Namespace::alone("sizing-outage");
    let system = |line: &str| shop.kubectl(&format!("-n {SYSTEM} {line}")).ok();
    system("scale deployment yanetes-meter --replicas=0");
    eventually_eq("", || system("get pods -l app.kubernetes.io/name=yanetes-meter -o name"));
    shop.owner.ya("sizing on").ok();
    let sized = |name: &str| tried(&shop.editor, &labelled(name, "go", json!({})));
    assert_eq!(sized("web"), "100m 1 64Mi 256Mi");
    shop.viewer.ya("size").says(&["going on without the meter's figures"]);

    let name = format!("yanetes-figures-{}", shop.namespace);
    let using = |cpu: u32| json!({"main": {"typical": {"cpu": cpu, "memory": 500 << 20}}});
    system(&format!(
        "create configmap {name} --from-literal 'figures.json={}'",
        json!({"web": using(500), "wild": using(90_000)})
    ));
    system(&format!("label configmap {name} yanetes.io/figures={}", shop.namespace));
    eventually_eq("1 5 1000Mi 5000Mi", || sized("web"));
    eventually_eq("4 16 1000Mi 5000Mi", || sized("wild"));
    assert_eq!(sized("new"), "100m 1 64Mi 256Mi");

    // It clears up after what was switched off while it was away.
    shop.owner.ya("sizing off").ok();
    system("scale deployment yanetes-meter --replicas=1");
    eventually_eq("", || system(&format!("get configmap {name} --ignore-not-found -o name")));
}

/// Under broken glass no webhook is called, as when every replica is down.
#[test]
fn a_workload_that_passes_a_quota_only_by_sizing_heals_without_it() {
    let shop = Namespace::alone("sizing-heal");
    quota(&shop, "--hard limits.memory=200Mi");
    shop.owner.ya("enable taxi").ok();
    shop.owner.ya("sizing on").ok();
    shop.editor.create(go("web", 2, "idle")).ok();
    let replaced = || {
        shop.editor.kubectl("delete pods --all").ok();
        rolled_out(&shop, "web", 2).iter().map(sizes).collect::<Vec<_>>()
    };
    let defaults = || shop.get("limitrange yanetes-taxi")["spec"]["limits"][0].take();
    rolled_out(&shop, "web", 2);
    eventually_eq(json!({"memory": "66Mi"}), || defaults()["default"].take());

    shop.ya("break-glass --reason drill").ok();
    eventually_eq(json!({"memory": "64Mi"}), || defaults()["defaultRequest"].take());
    assert_eq!(replaced(), ["- - 64Mi 66Mi"; 2]);
    shop.ya("break-glass --undo").ok();
    assert_eq!(replaced(), ["100m 1 64Mi 66Mi"; 2]);
    let pod = rolled_out(&shop, "web", 2).remove(0);
    assert!(!steps(&pod).to_string().contains("manual"), "{}", steps(&pod));

    shop.kubectl("delete quota all").ok();
    eventually_eq(json!({"type": "Container", "defaultRequest": {"cpu": "50m"}}), defaults);
}
