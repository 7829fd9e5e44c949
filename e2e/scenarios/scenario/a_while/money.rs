//! Costs, by examples/prices.csv, which the scenarios' installation has.

use jiff::Timestamp;
use serde_json::json;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{deployment, service};
use yanetes_e2e::{FIRST_FIGURES, within};

#[test]
fn pods_volumes_and_load_balancers_cost_money_and_a_request_says_how_much() {
    let shop = Namespace::patient("money");
    let (name, mut web) = (&shop.namespace, deployment("web", "idle"));
    web["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"requests": {"cpu": "10m", "memory": "1Gi"}});
    shop.editor.create(&web).ok();
    let (size, modes) = (json!({"storage": "100Gi"}), ["ReadWriteOnce"]);
    let volume =
        json!({"capacity": size, "accessModes": modes, "storageClassName": "ssd", "hostPath": {"path": "/nowhere"}});
    shop.create(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}))
        .ok();
    let claim =
        json!({"volumeName": name, "accessModes": modes, "storageClassName": "ssd", "resources": {"requests": size}});
    shop.editor
        .create(
            json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim}),
        )
        .ok();
    let mut door = service("web", 80);
    door["spec"]["type"] = "LoadBalancer".into();
    shop.editor.create(door).ok();
    // The lab has no cloud, whose controller would write this.
    let made = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "web.example.test"}]}}});
    shop.kubectl(&format!("patch service web --subresource status --type merge -p '{made}'")).ok();
    shop.await_pods("web", 1, "Ready");
    shop.kubectl("wait --for jsonpath={.status.phase}=Bound pvc/data").ok();

    let start = (Timestamp::now().as_second() + 5) / 60 * 60 + 60;
    let [from, to] = [start, start + 60].map(|second| Timestamp::from_second(second).unwrap());
    let total = within(FIRST_FIGURES * 2, "the minute is collected", || {
        let usage = shop.viewer.ya(&format!("usage --by workload --from {from} --to {to} -o json")).json();
        Some(usage["total"].clone()).filter(|total| total["cost"].is_object()).ok_or(usage.to_string())
    });
    assert_eq!(total["held"]["loadbalancer"], 1.0);
    for (resource, monthly) in [("memory", 0.0043 * 730.0), ("storage", 17.0), ("loadbalancer", 18.0)] {
        let found = total["cost"]["resources"][resource].as_f64().unwrap() * 60.0 * 730.0;
        assert!((found / monthly - 1.0).abs() < 1e-6, "{resource}: {total}");
    }
    shop.viewer.ya("usage --by workload").says(&["claim/data", "service/web", "STORAGE GIB", "USD"]);
    shop.viewer.ya("usage -o focus").says(&["BilledCost,", &format!("local/{name}/claim/data")]);
    shop.viewer.ya("usage --spread").refused(&["yanetes:meter-viewer"]);
    shop.account("reader", "view").ya("size -A").says(&[name, "USD A MONTH"]);
    let bill = yanetes_e2e::command::run(&format!("ya usage --from {from} --to {to} -o json")).json()["bill"].take();
    assert!(bill["nodes"].as_f64() > bill["allocated"].as_f64() && bill["shared"].as_f64() > Some(0.0), "{bill}");

    shop.owner.ya("enable tracker").ok();
    let mut more = service("web", 80);
    more["spec"]["type"] = "ClusterIP".into();
    shop.editor.ya_with("request -f - --ticket COST-1", more).says(&["It saves 18.00 USD a month."]);
    shop.owner.ya("review COST-1").says(&["It saves 18.00 USD a month."]);
    shop.kubectl(&format!("delete persistentvolume {name} --wait=false")).ok();
}
