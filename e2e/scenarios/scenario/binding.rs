//! A budget that binds.

use api::meter::Quarter;
use jiff::Timestamp;
use serde_json::{Value, json};
use yanetes_e2e::eventually_eq;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::deployment;

use super::sizing::rolled_out;

fn requesting(name: &str, replicas: usize, cpu: &str) -> Value {
    let mut workload = deployment(name, "idle");
    workload["spec"]["replicas"] = replicas.into();
    workload["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": cpu}});
    workload
}

fn approve(shop: &Namespace, rv: &str) -> String {
    let (unit, quarter) = (&shop.namespace, Quarter::containing(Timestamp::now()));
    let request =
        shop.ya(&format!("budget request --unit {unit} --quarter {quarter} --rv {rv} --reason growth -o json")).json();
    let name = request["name"].as_str().unwrap();
    shop.ya(&format!("budget approve {name}")).ok();
    name.into()
}

#[test]
fn it_sets_the_quota_and_refuses_growth_and_never_a_rollback() {
    let shop = Namespace::new("binding");
    let annex = shop.neighbour("binding-annex");
    shop.kubectl(&format!("label namespace {0} {1} yanetes.io/unit={0}", shop.namespace, annex.namespace)).ok();
    annex.editor.create(requesting("db", 1, "10m")).ok();
    shop.editor.create(requesting("web", 2, "20m")).ok();
    rolled_out(&shop, "web", 2);
    shop.owner.ya("enable taxi --cpu 1 --set taxi.floor=0").ok();
    shop.editor.ya("budget bind on").refused(&["forbidden"]);
    shop.owner.ya("budget bind on").says(&["growth past what is approved"]);
    let quota = || shop.get("quota yanetes-taxi")["status"]["hard"]["requests.cpu"].take();
    let allowance = || shop.get("namespacepolicy yanetes")["status"]["budget"].take();
    assert_eq!((quota(), &allowance()["rv"]), ("1".into(), &Value::Null));

    // It runs 40m, the annex has 10m, and a rollout needs a third pod.
    let small = approve(&shop, "0.03");
    eventually_eq("60m", quota);
    let refusal = ["Budget: ", "leaves it 0.02", "ya budget request"];
    shop.editor.kubectl("scale deployment web --replicas 3").refused(&refusal);
    shop.editor.create(requesting("cache", 1, "10m")).refused(&refusal);
    shop.editor.kubectl("set resources deployment web --requests cpu=10m").ok();
    rolled_out(&shop, "web", 2);
    eventually_eq(true, || allowance()["peaks"]["web"]["until"].is_string());
    shop.editor.kubectl("rollout undo deployment web").ok();
    rolled_out(&shop, "web", 2);
    shop.editor.kubectl("delete pods --all").ok();
    rolled_out(&shop, "web", 2);
    shop.editor.kubectl("scale deployment web --replicas 1").ok();

    let large = approve(&shop, "2");
    eventually_eq("2020m", quota);
    shop.editor.kubectl("scale deployment web --replicas 3").ok();
    shop.owner.ya("budget bind off").says(&["does not bind"]);
    eventually_eq("1", quota);
    assert_eq!(allowance(), Value::Null);

    // Under a floor, whoever may label the namespace still cannot choose a richer unit.
    let name = &shop.namespace;
    let spec = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}, "budget": {"enabled": true}});
    shop.create(json!({"apiVersion": "yanetes.io/v1", "kind": "Floor", "metadata": {"name": name}, "spec": spec})).ok();
    eventually_eq("2020m", quota);
    shop.kubectl("create role labeller --verb get,patch --resource namespaces").ok();
    let labeller = shop.user("labeller");
    shop.grant(&labeller, "create rolebinding labeller --role labeller --user labeller");
    let relabel =
        || labeller.kubectl(&format!("label --dry-run=server --overwrite namespace {name} yanetes.io/unit=rich"));
    eventually_eq(true, || relabel().stderr.contains("to the budget of its unit"));
    shop.kubectl(&format!("delete floor {name}")).ok();
    shop.kubectl(&format!("delete budgets.yanetes.io {small} {large}")).ok();
}
