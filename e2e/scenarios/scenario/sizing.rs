//! A workload that ran without sizing runs with it.

use serde_json::{Value, json};
use yanetes_e2e::eventually_eq;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{container, deployment};

use super::a_while::sizing::{limit_range, sizes, steps};

pub(crate) fn go(name: &str, replicas: usize, arguments: &str) -> Value {
    let mut workload = deployment(name, arguments);
    workload["spec"]["template"]["metadata"]["labels"]["yanetes.io/language"] = "go".into();
    workload["spec"]["replicas"] = replicas.into();
    workload
}

pub(crate) fn quota(shop: &Namespace, flags: &str) {
    shop.kubectl(&format!("create quota all {flags}")).ok();
    eventually_eq(true, || shop.get("quota all")["status"]["used"].is_object());
}

/// Waits until the rollout is over, and gives the new pods.
pub(crate) fn rolled_out(shop: &Namespace, app: &str, replicas: usize) -> Vec<Value> {
    shop.kubectl(&format!("rollout status deployment/{app} --timeout=120s")).ok();
    shop.await_pods(app, replicas, "Ready").iter().map(|pod| shop.get(&format!("pod {pod}"))).collect()
}

fn restarted(shop: &Namespace, app: &str, replicas: usize) -> Vec<Value> {
    shop.kubectl(&format!("rollout restart deployment/{app}")).ok();
    rolled_out(shop, app, replicas)
}

#[test]
fn replicas_that_fitted_a_quota_still_roll_out_and_come_back() {
    let shop = Namespace::new("sizing-quota");
    shop.create(limit_range("each", json!({"type": "Container", "default": {"memory": "50Mi"}}))).ok();
    quota(&shop, "--hard limits.memory=200Mi");
    shop.editor.create(go("web", 2, "idle")).ok();
    shop.await_pods("web", 2, "Ready");

    shop.owner.ya("sizing on").ok();
    // Two replicas and the pod that a rollout adds have a third each.
    let limit = |pod: &Value| pod["spec"]["containers"][0]["resources"]["limits"]["memory"].clone();
    let all = |pods: Vec<Value>| pods.iter().map(limit).collect::<Vec<_>>();
    assert_eq!(all(restarted(&shop, "web", 2)), ["66Mi"; 2]);
    shop.editor.kubectl("delete pods --all").ok();
    assert_eq!(all(rolled_out(&shop, "web", 2)), ["66Mi"; 2]);
    shop.viewer.ya("size").says(&["66Mi", "a quota moved the memory values"]);
}

#[test]
fn replicas_that_fitted_taxis_quota_still_do() {
    let shop = Namespace::new("sizing-taxi");
    shop.owner.ya("enable taxi --cpu 240m --set taxi.floor=240m").ok();
    shop.owner.ya("sizing on").ok();
    shop.editor.create(go("web", 3, "idle")).ok();
    for pod in rolled_out(&shop, "web", 3) {
        assert_eq!(steps(&pod)["main"]["notes"][1], "a quota moved the cpu values");
    }
}

#[test]
fn a_pod_is_not_sized_into_a_scoped_quota() {
    let shop = Namespace::new("sizing-scope");
    quota(&shop, "--hard pods=0 --scopes NotBestEffort");
    shop.owner.ya("sizing on").ok();
    shop.editor.create(go("web", 1, "idle")).ok();
    assert_eq!(sizes(&rolled_out(&shop, "web", 1)[0]), "- - - -");
    shop.owner.ya("enable taxi").refused(&["Deployment/web: ", "the ResourceQuota all, which allows 0 pods"]);
}

/// The autoscaler comes after the meter has published, so admission cannot have learnt of it from there.
#[test]
fn a_new_pod_keeps_its_lack_of_limits_and_its_autoscalers_request_and_its_sidecar_is_small() {
    let shop = Namespace::new("sizing-ran");
    let mut web = go("web", 1, "burn 1 300");
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "130m"}});
    shop.editor.create(web).ok();
    shop.await_pods("web", 1, "Ready");
    shop.owner.ya("sizing on").ok();
    let spec =
        json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 1});
    shop.editor.create(json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec})).ok();

    let containers = "/spec/template/spec/containers";
    let patch = json!([
        {"op": "remove", "path": format!("{containers}/0/resources")},
        {"op": "add", "path": format!("{containers}/-"), "value": container("logs", "idle")},
    ]);
    shop.editor.kubectl(&format!("patch deployment web --type json -p '{patch}'")).ok();
    let pod = rolled_out(&shop, "web", 1).remove(0);
    let sizes = sizes(&pod);
    assert!(sizes.starts_with("130m ") && sizes.ends_with(", 20m 500m 32Mi 256Mi"), "{}", steps(&pod));
    // Should the meter have measured it by now, the limit is ten times its use.
    assert_ne!(steps(&pod)["main"]["values"]["limits.memory"]["result"], "256Mi");
    assert_eq!(pod["status"]["containerStatuses"][1]["restartCount"], 0);
}
