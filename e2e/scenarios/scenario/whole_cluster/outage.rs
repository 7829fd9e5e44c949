use serde_json::json;
use yanetes_e2e::command::run;
use yanetes_e2e::install::{self, SYSTEM};
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{annotated, config_map, deployment, parked_pod, pod};
use yanetes_e2e::{eventually, eventually_eq, operator};

use crate::scenario::taxi::{cpu, quota};

/// Promises 1 and 5.
#[test]
fn with_every_replica_down_only_enforcing_namespaces_notice() {
    let shop = Namespace::alone("down");
    let [audited, museum, doomed, legacy] =
        ["down-audit", "down-museum", "down-doomed", "down-legacy"].map(|name| shop.neighbour(name));
    shop.owner.ya("enable").ok();
    shop.owner.ya("approve DEPLOY-1").ok();
    audited.owner.ya("enable --audit").ok();
    doomed.owner.ya("enable").ok();
    museum.editor.create(deployment("web", "idle")).ok();
    let old = museum.await_pods("web", 1, "Ready");
    museum.owner.ya("museum on").ok();
    let product = |name: &str| json!({"apiVersion": "yanetes.io/v1alpha1", "kind": "Product", "metadata": {"name": name}, "spec": {"brand": "Taxi"}});
    let mut owned = product("owned");
    let uid = legacy.create(config_map("parent")).json()["metadata"]["uid"].take();
    owned["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": uid}]);
    legacy.create(format!("{owned}{}", product("kept"))).ok();
    operator::stop();

    shop.editor
        .ya_with("apply -f - --ticket DEPLOY-1", config_map("a"))
        .refused(&["Яnetes does not answer", "`ya doctor`"]);
    shop.ya("doctor").refused(&["0 of 0 replicas", "Dry run"]);
    shop.editor.ya("doctor").refused(&["the webhooks do not answer"]);
    let bystander = shop.neighbour("down-bystander");
    for namespace in [&bystander, &audited] {
        namespace.editor.create(format!("{}{}", config_map("a"), deployment("web", "app"))).ok();
        namespace.await_pods("web", 1, "Ready");
    }
    museum.editor.create(config_map("a")).refused(&["failed calling webhook"]);
    museum.editor.evict(&old[0]).ok();
    eventually_eq(true, || museum.await_pods("web", 1, "Ready") != old);

    // The conversion webhook is down too, and neither garbage collection nor a namespace's deletion needs it.
    legacy.kubectl("delete configmap parent").ok();
    eventually_eq(["kept"], || legacy.names("products"));
    let doomed = [&bystander, &audited, &doomed, &legacy].map(|namespace| namespace.namespace.as_str()).join(" ");
    run(&format!("kubectl delete namespace {doomed} --timeout=120s")).ok();

    operator::start();
    eventually("a ticket works again", || {
        shop.editor.ya_with("apply -f - --ticket DEPLOY-1", config_map("a")).result()
    });
}

#[test]
fn one_documented_command_lifts_enforcement() {
    let shop = Namespace::alone("emergency");
    shop.owner.ya("enable").ok();
    let manual = std::fs::read_to_string(yanetes_e2e::command::repository().join("docs/operating.md")).unwrap();
    run(manual.lines().find(|line| line.starts_with("kubectl delete mutating")).unwrap()).ok();
    eventually("a write is admitted", || shop.editor.create(config_map("a")).result());
    shop.ya("doctor").refused(&["nothing is enforced"]);
    shop.kubectl("wait namespacepolicy/yanetes --for=condition=InForce=False --timeout=120s").ok();
    shop.viewer.ya("status").says(&["does not call the webhooks"]);
    shop.owner.ya("enable --set hiring.month=1d --timeout 1s").refused(&["is stored, but not in force yet"]);
    eventually("a pod with no request is admitted", || shop.editor.create(pod("unsized", "idle")).result());
    shop.await_ready("unsized");

    install::helm("").ok();
    shop.kubectl("wait namespacepolicy/yanetes --for=condition=InForce --timeout=120s").ok();
    shop.editor.create(config_map("b")).refused(&["Tracker: "]);
    eventually_eq(cpu("4"), || quota(&shop));
}

/// Promise 3.
#[test]
fn killing_every_replica_loses_nothing() {
    let shop = Namespace::alone("killed");
    shop.owner.ya("enable --set hiring.defaultTeam=Search --set hiring.requests=30").ok();
    shop.owner.ya("approve DEPLOY-1").ok();
    shop.editor.create(annotated(pod("web", "app"), "ticket", "DEPLOY-1")).ok();
    eventually_eq(1, || shop.get("approval deploy-1")["status"]["uses"].take());
    eventually_eq(true, || shop.interviews("web").len() > 2);

    // Their uses are still being gathered when the replicas go.
    shop.editor
        .create(
            (0..20)
                .map(|n| annotated(config_map(&format!("c{n}")), "ticket", "DEPLOY-1").to_string())
                .collect::<String>(),
        )
        .ok();
    run(&format!("kubectl -n {SYSTEM} delete pods -l app.kubernetes.io/name=superapp --force --grace-period=0")).ok();
    shop.await_ready("web");
    assert!(shop.condition("web", "Algorithms")["message"].as_str().unwrap().contains("30 of 30"));
    assert!(shop.interviews("web").len() > 33, "the interview starts over");
    operator::settle();
    let uses = shop.get("approval deploy-1")["status"]["uses"].as_i64().unwrap();
    assert!((1..=21).contains(&uses), "{uses}");
    shop.editor.create(config_map("a")).refused(&["Tracker: "]);
    shop.owner.ya("revoke DEPLOY-1").ok();
}

#[test]
fn an_idle_cluster_sees_no_writes_from_us_but_leases() {
    let shop = Namespace::alone("idle");
    // Those of earlier scenarios may expire meanwhile, and be pruned.
    run("kubectl delete passports.yanetes.io --all --wait=false").ok();
    shop.owner.ya("enable hiring taxi --set taxi.pendingAfter=0s --set hiring.warmUp=1s").ok();
    shop.owner.ya("approve DEPLOY-1").ok();
    let pods = [
        pod("teamless", "app"),
        pod("rejected", "app --status 500"),
        pod("deaf", "app --port 1922"),
        parked_pod("unplaced", "10m"),
    ];
    shop.editor.create(pods.map(|pod| pod.to_string()).concat()).ok();
    shop.await_reason("teamless", "TeamMatching", "NoTeam");
    shop.await_reason("rejected", "Hired", "Rejected");
    shop.await_reason("deaf", "Algorithms", "Unreachable");
    eventually_eq(cpu("2807m"), || quota(&shop));
    eventually_eq(shop.namespace.clone(), || run("kubectl get namespacepolicies -A -o jsonpath={..namespace}").ok());

    let count = |resource: &str| {
        ["POST", "PUT", "PATCH", "DELETE"]
            .map(|method| operator::total("yanetes_api_requests_total", &[method, resource]))
            .iter()
            .sum::<f64>()
    };
    let wait_for_renewals = |renewals: f64| {
        let start = count("leases");
        eventually_eq(true, || count("leases") >= start + renewals);
    };
    wait_for_renewals(2.0);
    let before = count("other");
    assert!(before > 0.0);
    wait_for_renewals(10.0);
    assert_eq!(count("other"), before);
}
