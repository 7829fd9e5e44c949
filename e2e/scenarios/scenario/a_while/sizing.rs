use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use yanetes_e2e::install::SYSTEM;
use yanetes_e2e::namespace::{Namespace, User};
use yanetes_e2e::objects::{annotated, container, deployment, pod};
use yanetes_e2e::webhook::Webhook;
use yanetes_e2e::{eventually, eventually_eq};

/// A pod that no scheduler takes up.
pub(crate) fn labelled(name: &str, language: &str, resources: Value) -> Value {
    let mut pod = pod(name, "idle");
    pod["metadata"]["labels"] = json!({"yanetes.io/language": language, "yanetes.io/size": "small"});
    (pod["spec"]["schedulerName"], pod["spec"]["containers"][0]["resources"]) = ("nobody".into(), resources);
    pod
}

/// For each container: the CPU request and limit, then those of memory.
pub(crate) fn sizes(pod: &Value) -> String {
    let of = |container: &Value| {
        let value = |field: &str| container.pointer(&format!("/resources/{field}")).and_then(Value::as_str);
        ["requests/cpu", "limits/cpu", "requests/memory", "limits/memory"].map(|f| value(f).unwrap_or("-")).join(" ")
    };
    pod["spec"]["containers"].as_array().unwrap().iter().map(of).collect::<Vec<_>>().join(", ")
}

/// What admission makes of the pod, or its refusal.
pub(crate) fn tried(user: &User, pod: &Value) -> String {
    let answer = user.kubectl_with("create --dry-run=server -f - -o json", pod);
    if answer.success { sizes(&answer.json()) } else { answer.stderr }
}

pub(crate) fn steps(pod: &Value) -> Value {
    serde_json::from_str(pod["metadata"]["annotations"]["yanetes.io/sizing"].as_str().unwrap()).unwrap()
}

pub(crate) fn limit_range(name: &str, limit: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": name}, "spec": {"limits": [limit]}})
}

/// Promises 2, 5 and 7.
#[test]
fn an_owner_has_pods_sized_beside_taxi_and_tracker() {
    let shop = Namespace::new("sizing");
    let web = annotated(labelled("web", "go", json!({"requests": {"memory": "20Mi"}})), "ticket", "SIZE-1");
    shop.editor.ya("sizing on").refused(&["forbidden"]);
    assert_eq!(tried(&shop.editor, &web), "- - 20Mi -");
    shop.owner.ya("sizing on --audit").says(&["auditing sizing"]);
    assert_eq!(tried(&shop.editor, &web), "- - 20Mi -");

    shop.owner.ya("enable taxi tracker --enforce").says(&["enforcing taxi, tracker, sizing"]);
    shop.owner.ya("approve SIZE-1").ok();
    let created = eventually("the quota is at rest", || shop.editor.create(&web).result());
    let created: Value = serde_json::from_str(&created).unwrap();
    assert_eq!(
        (sizes(&created), &created["spec"]["priorityClassName"]),
        ("100m 1 20Mi 256Mi".into(), &json!("ya-economy"))
    );
    let expected = json!({"box": "64Mi", "usage": "64Mi", "range": "64Mi", "manual": "20Mi", "result": "20Mi"});
    assert_eq!(steps(&created)["main"]["values"]["requests.memory"], expected);
    let other = |pod: Value| tried(&shop.editor, &annotated(pod, "ticket", "SIZE-1"));
    assert_eq!(other(pod("plain", "idle")), "50m - - -");
    assert_eq!(other(labelled("odd", "cobol", json!({}))), "150m 1 256Mi 1Gi");

    // The scenarios' installation changes this preset.
    shop.editor.create(annotated(labelled("ios", "swift", json!({})), "ticket", "SIZE-1")).ok();
    assert_eq!(sizes(&shop.get("pod ios")), "70m 1 96Mi 384Mi");
    let report = shop.viewer.ya("size -o json").json();
    assert_eq!(report["containers"][0]["values"], steps(&shop.get("pod ios"))["main"]["values"]);

    shop.owner.ya("sizing off").says(&["Sizing is off"]);
    assert_eq!(other(labelled("late", "go", json!({}))), "50m - - -");
}

#[test]
fn limit_ranges_and_a_later_sidecar_refuse_nothing_that_was_sized() {
    let shop = Namespace::new("sizing-limits");
    shop.owner.ya("sizing on").ok();
    let (default, most) = (json!({"cpu": "300m", "memory": "100Mi"}), json!({"cpu": "800m", "memory": "1.1Gi"}));
    let each = json!({
        "type": "Container", "default": default, "defaultRequest": default, "max": most, "min": {"memory": "80Mi"},
        "maxLimitRequestRatio": {"cpu": "4.03"},
    });
    shop.create(limit_range("each", each)).ok();
    let web = labelled("web", "go", json!({}));
    // In floating point 403 / 100 is above 4.03, and the API server would refuse it.
    eventually_eq("100m 402m 80Mi 256Mi", || tried(&shop.editor, &web));
    // The author's value stays, though it equals the default.
    let chosen = labelled("web", "go", json!({"requests": {"cpu": "300m"}}));
    eventually_eq("300m 800m 80Mi 256Mi", || tried(&shop.editor, &chosen));
    let mut large = labelled("web", "kotlin", json!({}));
    (large["metadata"]["labels"]["yanetes.io/size"], large["spec"]["initContainers"]) =
        ("large".into(), json!([container("migrate", "finish")]));
    eventually_eq("800m 800m 1181116006 1181116006", || tried(&shop.editor, &large));

    shop.create(limit_range("all", json!({"type": "Pod", "max": {"cpu": "400m"}}))).ok();
    let mesh = shop.neighbour("sizing-mesh");
    let patch = json!([{"op": "add", "path": "/spec/containers/0", "value": container("proxy", "idle")}]);
    let answer = json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())});
    let injector = Webhook::start(&mesh, 1, &json!({"/inject": answer}));
    injector.intercept(&shop.namespace, "pods", "/inject");
    eventually_eq("20m 80m 80Mi 256Mi, 100m 200m 80Mi 256Mi", || tried(&shop.editor, &web));
    assert!(!steps(&shop.editor.create(&web).json()).to_string().contains("manual"));
}

#[test]
fn the_next_pod_is_sized_by_what_the_meter_measured() {
    let shop = Namespace::patient("sizing-use");
    let mut web = deployment("web", "burn 20 100");
    web["spec"]["template"]["metadata"]["labels"]["yanetes.io/language"] = "go".into();
    web["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"requests": {"cpu": "130m", "memory": "1Gi"}});
    shop.editor.create(web).ok();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"scaleTargetRef": target, "maxReplicas": 1});
    shop.editor.create(json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec})).ok();
    let first = shop.await_pods("web", 1, "Ready");

    // Twice the 100 MiB that it holds, and the little that the program takes.
    let is_measured = |quantity: &Value| {
        let mib = quantity.as_str().and_then(|text| text.strip_suffix("Mi")?.parse::<u32>().ok());
        mib.is_some_and(|mib| (200..250).contains(&mib))
    };
    let started = std::time::Instant::now();
    let report = loop {
        let report = shop.viewer.ya("size -o json").json();
        if is_measured(&report["containers"][0]["values"]["requests.memory"]["usage"]) {
            break report;
        }
        // A whole minute must pass and be collected, which can take longer than `eventually` waits.
        assert!(started.elapsed().as_secs() < 300, "{report}");
        std::thread::sleep(std::time::Duration::from_secs(5));
    };
    assert_eq!(report["savedRv"], 0.0);
    assert!((0.25..0.27).contains(&report["savedRvWithoutManual"].as_f64().unwrap()), "{report}");
    shop.viewer.ya("size").says(&["Deployment/web, container main: go/small, 1 pod", "the CPU request stays"]);

    shop.owner.ya("sizing on").ok();
    let figures = format!("get -n {SYSTEM} configmap yanetes-figures-{}", shop.namespace);
    eventually("the figures are published", || shop.kubectl(&figures).result());
    shop.owner.kubectl(&figures).refused(&["forbidden"]);
    let meter = shop.user(&format!("system:serviceaccount:{SYSTEM}:yanetes-meter"));
    meter
        .kubectl(&format!("delete -n {SYSTEM} configmap yanetes-sizing --dry-run=server"))
        .refused(&["only its figures"]);

    let patch = json!([{"op": "remove", "path": "/spec/template/spec/containers/0/resources"}]);
    shop.editor.kubectl(&format!("patch deployment web --type json -p '{patch}'")).ok();
    let next = eventually("the pod is replaced", || {
        Some(shop.await_pods("web", 1, "Ready")).filter(|pods| *pods != first).ok_or_else(String::new)
    });
    let next = shop.get(&format!("pod {}", next[0]));
    let requests = &next["spec"]["containers"][0]["resources"]["requests"];
    assert!(is_measured(&requests["memory"]) && requests["cpu"] == "130m", "{}", steps(&next));

    shop.owner.ya("sizing off").ok();
    eventually_eq(false, || shop.kubectl(&figures).success);
}
