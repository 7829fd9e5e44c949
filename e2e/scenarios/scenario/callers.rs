//! What a pod can do with nothing but the network.

use serde_json::json;
use yanetes_e2e::api::{Door, with_passport};
use yanetes_e2e::command::run;
use yanetes_e2e::install::SYSTEM;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{annotated, config_map, pod};
use yanetes_e2e::{eventually_eq, operator};

#[test]
fn a_pods_reviews_are_never_judged_and_keep_nobody_waiting() {
    let shop = Namespace::new("callers");
    // The API server's own node is the hard case, since that one's addresses are believed.
    let nodes: Vec<String> = shop.names("nodes -l kubernetes.io/os=linux");
    for node in &nodes {
        let mut stranger = pod(node, "idle");
        stranger["spec"]["nodeName"] = node.as_str().into();
        shop.editor.create(stranger).ok();
    }
    nodes.iter().for_each(|node| shop.await_ready(node));
    shop.owner.ya("enable tracker captcha --set captcha.writesPerMinute=10").ok();
    shop.owner.ya("approve DEPLOY-1").ok();
    let under_ticket = |name: &str| annotated(config_map(name), "ticket", "DEPLOY-1");

    let (host, ca) = operator::webhook_identity();
    let service = run(&format!("kubectl -n {SYSTEM} get service yanetes-webhook -o jsonpath={{.spec.clusterIP}}")).ok();
    let replica = operator::pods()[0]["status"]["podIP"].as_str().unwrap().to_owned();
    let review = operator::review(&shop.namespace, "configmaps", &under_ticket("forged")).to_string();
    let flood = |node: &String, address: String| {
        let job = json!({"address": address, "host": host, "ca": ca, "path": "/validate", "review": review});
        shop.kubectl_with(&format!("exec -i {node} -- /actor load --flood --clients 20 --seconds 6"), job).json()
    };
    std::thread::scope(|scope| {
        let ways = nodes.iter().flat_map(|node| [(node, format!("{service}:443")), (node, format!("{replica}:10250"))]);
        let floods: Vec<_> = ways.map(|(node, address)| scope.spawn(|| flood(node, address))).collect();
        for number in 0..8 {
            shop.editor.create(under_ticket(&format!("real-{number}"))).ok();
        }
        for result in floods.into_iter().map(|flood| flood.join().unwrap()) {
            assert!(result["tried"].as_u64() >= Some(20) && result["judged"] == 0, "{result}");
        }
    });
    shop.editor.create(under_ticket("last")).ok();
    eventually_eq(9, || shop.get("approval deploy-1")["status"]["uses"].take());
    assert!(!shop.get("approval deploy-1").to_string().contains("forged"));
}

#[test]
fn metrics_name_a_namespace_only_to_those_who_may_read_them() {
    let shop = Namespace::new("metrics");
    shop.owner.ya("enable").ok();
    shop.editor.create(config_map("a")).refused(&["Tracker: "]);
    for replica in operator::replicas() {
        let open = operator::metrics(&replica);
        assert!(open.contains("yanetes_enabled_namespaces") && !open.contains("e2e-"), "{open}");
        let door = Door::open(&replica);
        assert_eq!(door.call("Accept: */*", "/metrics", None).0, 401);
        assert_eq!(door.call(&with_passport(&shop.owner), "/metrics", None).0, 403);
    }
    assert_eq!(operator::total_by_namespace(&shop, "yanetes_refusals_total", &[&shop.namespace]), 1.0);
}
