//! Stand-ins for what AKS, Deckhouse, GKE Autopilot and OpenShift do to a chart.

use serde_json::{Value, json};
use yanetes_e2e::command::{run, run_with, unopposed};
use yanetes_e2e::floor::Floor;
use yanetes_e2e::install::{self, SYSTEM};
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{config_map, deployment};
use yanetes_e2e::{eventually, eventually_eq};

use crate::scenario::lavka::stock;

const CLOSED_ON_AUTOPILOT: [(&str, &str); 4] = [
    ("", "nodes"),
    ("", "persistentvolumes"),
    ("certificates.k8s.io", "certificatesigningrequests"),
    ("authentication.k8s.io", "tokenreviews"),
];

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn covers(list: &Value, wanted: &str) -> bool {
    each(list).filter_map(|name| name.as_str()?.split('/').next()).any(|name| name == wanted || name == "*")
}

/// The names of the objects that Autopilot would refuse.
fn refused_by_autopilot(objects: &[Value]) -> Vec<&Value> {
    let is_closed = |rule: &Value| {
        CLOSED_ON_AUTOPILOT
            .iter()
            .any(|(group, name)| covers(&rule["apiGroups"], group) && covers(&rule["resources"], name))
    };
    let is_refused = |object: &&Value| {
        let of_webhooks = each(&object["webhooks"]).flat_map(|webhook| each(&webhook["rules"]));
        of_webhooks.chain(each(&object["spec"]["matchConstraints"]["resourceRules"])).any(is_closed)
    };
    objects.iter().filter(is_refused).map(|object| &object["metadata"]["name"]).collect()
}

#[test]
fn autopilot_takes_the_chart_and_changes_are_still_judged() {
    let shop = Namespace::alone("autopilot");
    assert_eq!(refused_by_autopilot(&install::rendered("")).len(), 5);
    assert_eq!(refused_by_autopilot(&install::rendered("--set gkeAutopilot=true")), [""; 0]);

    install::helm("--set gkeAutopilot=true").ok();
    shop.editor.create(deployment("web", "app")).ok();
    shop.owner.ya("enable tracker").ok();
    shop.editor.create(config_map("a")).refused(&["Tracker: "]);
    shop.editor.kubectl("scale deployment web --replicas 0").refused(&["Tracker: "]);
    shop.editor.ya("product ride Taxi").refused(&["Tracker: "]);
    let superapp = format!("system:serviceaccount:{SYSTEM}:superapp");
    assert_eq!(run(&format!("kubectl auth can-i patch nodes --as {superapp}")).stdout, "no");
}

#[test]
fn helm_4_upgrades_after_the_admissions_enforcer_of_aks_has_run() {
    let _alone = Namespace::alone("aks");
    let helm = format!("{}/helm", std::env::var("YANETES_E2E_HELM_4").unwrap());
    let upgrade = format!("{helm} upgrade {} --server-side true", install::release());
    run(&format!("{upgrade} --force-conflicts")).ok();
    unopposed(|| {
        let mut all =
            run("kubectl get mutatingwebhookconfiguration,validatingwebhookconfiguration yanetes -o json").json();
        for object in all["items"].as_array_mut().unwrap() {
            if object["metadata"]["annotations"]["admissions.enforcer/disabled"] != "true" {
                let managed = json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]});
                object["webhooks"][1]["namespaceSelector"]["matchExpressions"] = json!([managed]);
            }
        }
        run_with("kubectl replace -f - --field-manager admissionsenforcer", all)
    })
    .ok();
    run(&upgrade).ok();
}

#[test]
fn no_pod_of_ours_chooses_its_user_on_openshift() {
    let shop = Namespace::alone("openshift");
    let all = "--set backend.enabled=true --api-versions security.openshift.io/v1";
    assert!(!json!(install::rendered(all)).to_string().contains("65532"));

    let uid = shop.get(&format!("namespace {}", shop.namespace))["metadata"]["uid"].take();
    let constraints = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {
            "name": "securitycontextconstraints.security.openshift.io",
            "ownerReferences": [{"apiVersion": "v1", "kind": "Namespace", "name": shop.namespace, "uid": uid}],
        },
        "spec": {
            "group": "security.openshift.io", "scope": "Cluster",
            "names": {"kind": "SecurityContextConstraints", "plural": "securitycontextconstraints"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    });
    run_with("kubectl create -f -", &constraints).ok();
    eventually("its API is served", || run("kubectl get --raw /apis/security.openshift.io/v1").result());
    // Nothing assigns users here, and the scheduler's image has none.
    let upgrade = install::helm("--set scheduler.enabled=false");
    run_with("kubectl delete -f -", &constraints).ok();
    upgrade.ok();

    shop.owner.ya(&format!("enable lavka --set 'lavka.images=[{}]'", stock("lab.test"))).ok();
    let context = || shop.get("daemonset yanetes-lavka")["spec"]["template"]["spec"]["securityContext"].take();
    eventually_eq(json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}), context);
}

#[test]
fn deckhouse_keeps_its_namespaces_and_the_doctor_knows_its_admission() {
    let shop = Namespace::alone("deckhouse");
    let reserves = |flags, name| json!(install::rendered(flags)).to_string().contains(&format!("namespace={name}"));
    assert!(!reserves("", "d8-*") && reserves("--set yandexCloud=true", "yandex-system"));

    // Each goes with the namespace, should the scenario stop early.
    let uid = shop.get(&format!("namespace {}", shop.namespace))["metadata"]["uid"].take();
    let create = |api: &str, kind: &str, name: &str, spec: Value| {
        let owners = json!([{"apiVersion": "v1", "kind": "Namespace", "name": shop.namespace, "uid": uid}]);
        let metadata = json!({"name": name, "ownerReferences": owners});
        let object = json!({"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec});
        eventually("its kind is served", || run_with("kubectl create -f -", &object).result());
        object
    };
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "group": "deckhouse.io", "scope": "Cluster", "names": {"kind": "OperationPolicy", "plural": "operationpolicies"},
        "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
    });
    let crd =
        create("apiextensions.k8s.io/v1", "CustomResourceDefinition", "operationpolicies.deckhouse.io", definition);
    let classes = json!({
        "match": {"namespaceSelector": {"matchNames": [shop.namespace]}},
        "policies": {"priorityClassNames": ["production-high"]},
    });
    create("deckhouse.io/v1alpha1", "OperationPolicy", "common", classes);
    let (floor, module) = (Floor::under(&shop), format!("d8-{}", shop.namespace));
    create("v1", "Namespace", &module, json!({}));
    run(&format!("kubectl label namespace {module} {}", floor.label())).ok();
    floor.ya("enable tracker --enforce").ok();
    shop.ya("doctor").refused(&[&format!("Deckhouse: a policy or a floor reaches its own {module}")]);

    install::helm("").ok();
    let in_module = || run(&format!("kubectl -n {module} create configmap a"));
    eventually("the floor has left the module", || in_module().result());
    shop.editor.create(config_map("a")).refused(&["Tracker: "]);
    assert_eq!(floor.ya("enable tracker --dry-run -o json").json()["namespaces"], json!([shop.namespace]));
    let gap = run("kubectl get validatingadmissionpolicybinding yanetes-floor-gap -o json").ok();
    assert!(gap.contains("multitenancy-manager"), "a floor would refuse every change in a Project: {gap}");
    let verdict = || serde_json::from_str::<Value>(&shop.ya("doctor -o json").stdout).unwrap()["checks"][9].take();
    eventually_eq(json!({"name": "Distribution", "result": "ok", "detail": "Deckhouse"}), verdict);
    shop.owner.ya("enable taxi --cpu 1").ok();
    shop.ya("doctor").says(&["the OperationPolicy common needs ya-economy in its priorityClassNames"]);
    shop.viewer.ya("doctor").says(&["Deckhouse: your rights do not reach this"]);

    // It refuses dry runs alone, so that no real replica depends on its removal.
    let (admission, pods) = (
        "admissionregistration.k8s.io/v1",
        json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}),
    );
    let rule = json!({"expression": format!("!request.dryRun || request.namespace != '{SYSTEM}'")});
    let policy = json!({"matchConstraints": {"resourceRules": [pods]}, "validations": [rule]});
    create(admission, "ValidatingAdmissionPolicy", &module, policy);
    let binding = json!({"policyName": module, "validationActions": ["Deny"]});
    let binding = create(admission, "ValidatingAdmissionPolicyBinding", &module, binding);
    eventually_eq(true, || verdict()["detail"].to_string().contains("a new pod of superapp would be refused"));
    for object in [binding, crd] {
        run_with("kubectl delete -f -", object).ok();
    }
}
