use yanetes_e2e::command::run;
use yanetes_e2e::eventually_eq;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{annotated, config_map, deployment};

#[test]
fn nothing_changes_and_an_evicted_pod_is_replaced() {
    let shop = Namespace::new("museum");
    shop.editor.create(deployment("web", "idle")).ok();
    let old = shop.await_pods("web", 1, "Ready");
    shop.owner.ya("museum on").ok();
    shop.owner.ya("approve DEPLOY-1").ok();

    let refusal = ["Museum: ", &format!("`ya -n {} museum off`", shop.namespace)];
    shop.create(annotated(config_map("a"), "ticket", "DEPLOY-1")).refused(&refusal);
    shop.editor.ya("delete deployment/web --ticket DEPLOY-1").refused(&refusal);
    for change in [
        "scale deployment web --replicas=2",
        "rollout restart deployment web",
        "delete deployment web",
        "delete pods --all",
    ] {
        shop.kubectl(change).refused(&refusal);
    }
    run(&format!("kubectl delete namespace {}", shop.namespace)).refused(&refusal);
    shop.editor.ya("museum off").refused(&["forbidden"]);
    shop.owner.ya("disable").says(&["enforcing museum"]);
    shop.viewer.ya("why configmap/a").says(&["is a museum"]);

    shop.editor.evict(&old[0]).ok();
    eventually_eq(true, || shop.await_pods("web", 1, "Ready") != old);

    shop.owner.ya("museum off").says(&["not enabled"]);
    shop.editor.kubectl("scale deployment web --replicas=0").ok();
    run(&format!("kubectl delete namespace {} --dry-run=server", shop.namespace)).ok();
}
