use serde_json::{Value, json};
use yanetes_e2e::command::{command, finish, kubeconfig, run};
use yanetes_e2e::eventually;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{config_map, parked_pod};
use yanetes_e2e::webhook::Webhook;

/// A kind whose spec may hold anything, so that the API server hands back whatever a client read.
fn free_form(shop: &Namespace) -> (String, Value) {
    let group = format!("{}.example.test", shop.namespace);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("notes.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"plural": "notes", "kind": "Note"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    (format!("apiVersion: {group}/v1\nkind: Note\nmetadata: {{name: a}}\n"), crd)
}

#[test]
fn ya_reads_yaml_as_kubectl_does() {
    let shop = Namespace::new("yaml");
    let (head, crd) = free_form(&shop);
    shop.ya_with("apply -f -", format!("{crd}\n---\n{head}")).ok();
    let scalars = "0644, 0o644, 0x1F, 0b11, 089, 1_000, +7, -0, 1.0, 1.50, .5, 1e3, 1E+2, 12e03, 12e3456, inf, NaN, Infinity, 1:30, 2027-01-01, 1.2.3, \
                   y, Y, n, yes, No, on, OFF, True, yEs, tRUE, ~, Null, nULL, '0644', \"no\", !!str 7, !!binary aGk=, 500m, =, \
                   9223372036854775807";
    let spec = format!(
        "spec:\n  scalars: [{scalars}]\n  keys: {{1: a, 0x10: b, 1.5: c, on: d, 'off': e, N: f}}\n  twice: 1\n  twice: 2\n  \
         base: &base {{a: 1, b: 1}}\n  more: &more {{b: 2, c: 2}}\n  merged:\n    <<: [*base, *more]\n    a: 3\n  \
         late:\n    a: 3\n    <<: *base\n  folded: >-\n    one\n    two\n  literal: |\n    one\n    two\n"
    );
    for text in [format!("{head}{spec}"), format!("\u{feff}---\n{head}{spec}...\n").replace('\n', "\r\n")] {
        let theirs =
            shop.kubectl_with("create --dry-run=client --validate=false -f - -o json", &text).json()["spec"].take();
        let ours = shop.ya_with("apply --dry-run -f - -o json", &text).json()["items"][0]["object"]["spec"].take();
        assert_eq!(ours, theirs);
    }
    shop.ya_with("delete -f -", crd).ok();
}

#[test]
fn kubectl_reads_back_the_yaml_that_ya_prints() {
    let shop = Namespace::new("output");
    let tricky = ["no", "on", "0644", "y", "1e3", "null", "a: b", "two\nlines"];
    let mut object = config_map("a");
    object["data"] = tricky
        .iter()
        .map(|text| (text.replace([':', ' ', '\n'], ""), json!(text)))
        .collect::<serde_json::Map<_, _>>()
        .into();
    let printed = shop.editor.ya_with("apply -f - -o yaml", &object).ok();
    let wrapped =
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\nreport:\n  {}", printed.replace('\n', "\n  "));
    let read = shop.kubectl_with("create --dry-run=client --validate=false -f - -o json", wrapped).json();
    assert_eq!(read["report"]["items"][0]["object"]["data"], object["data"]);
}

#[test]
fn ya_finds_its_cluster_as_kubectl_does() {
    let shop = Namespace::new("kubeconfig");
    let folder = tempfile::tempdir().unwrap();
    let mut context = run("kubectl config view --minify -o json").json()["contexts"][0].take();
    (context["name"], context["context"]["namespace"]) = (json!("shop"), json!(shop.namespace));
    let extra = folder.path().join("extra");
    std::fs::write(&extra, json!({"apiVersion": "v1", "kind": "Config", "contexts": [context]}).to_string()).unwrap();
    let ya = |line: &str| {
        let mut ya = command(line);
        ya.env(
            "KUBECONFIG",
            std::env::join_paths([folder.path().join("missing"), extra.clone(), kubeconfig()]).unwrap(),
        );
        finish(line, ya, "")
    };
    assert_eq!(ya("ya status --context shop -o json").json()["namespace"], *shop.namespace);
    assert_eq!(ya("ya --context shop status -n default -o json").json()["namespace"], "default");
    assert_eq!(ya("ya status --context nowhere").fails(&["nowhere"]).stdout, "");
    ya("ya status --kubeconfig /nowhere").refused(&["cannot use the kubeconfig", "/nowhere"]);
}

#[test]
fn ya_shows_a_429_instead_of_retrying_it() {
    let shop = Namespace::new("throttled");
    let limiter = Webhook::start(
        &shop,
        1,
        &json!({"/limit": {"allowed": false, "status": {"code": 429, "message": "slow down"}}}),
    );
    limiter.intercept(&shop.namespace, "configmaps", "/limit");
    eventually("the limit applies", || {
        Some(shop.kubectl("create configmap a --dry-run=server").stderr)
            .filter(|e| e.contains("slow down"))
            .ok_or_else(String::new)
    });
    let calls = || {
        let labels = ["actor.example.test", "rejection_code=\"429\""];
        yanetes_e2e::operator::sum(
            &run("kubectl get --raw /metrics").ok(),
            "apiserver_admission_webhook_rejection_count",
            &labels,
        )
    };
    let before = calls();
    shop.editor.ya_with("apply -f -", config_map("a")).refused(&["slow down"]);
    assert_eq!(calls() - before, 1.0);
}

#[test]
fn apply_copes_with_objects_that_need_earlier_ones() {
    let shop = Namespace::new("order");
    shop.owner.ya("enable tracker").ok();
    let approval = json!({"apiVersion": "yanetes.io/v1", "kind": "Approval", "metadata": {"name": "a-1"}, "spec": {"ticket": "A-1"}});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "worker"}});
    let mut pod = parked_pod("worker", "10m");
    pod["spec"]["serviceAccountName"] = "worker".into();
    shop.owner.ya_with("apply -f - --ticket A-1", format!("{approval}{account}{pod}")).says(&["pod/worker applied"]);
    shop.owner.ya_with("delete -f - --ticket A-1", format!("{approval}{account}{pod}")).ok();
    shop.owner
        .ya_with("apply -f - --ticket A-1 --dry-run", format!("{approval}{account}"))
        .says(&["ServiceAccount/worker unchecked"]);
}

#[test]
fn apply_removes_what_the_manifest_has_lost_since_kubectl_applied_it() {
    let shop = Namespace::new("adopt");
    let with = |data: Value| {
        let mut object = config_map("a");
        object["data"] = data;
        object
    };
    shop.editor.kubectl_with("apply -f -", with(json!({"kept": "1", "lost": "1"}))).ok();
    shop.editor.kubectl(r#"patch configmap a -p '{"data": {"theirs": "1"}}'"#).ok();
    shop.owner.ya("enable tracker").ok();
    shop.owner.ya("approve A-1").ok();
    shop.editor.ya_with("apply -f - --ticket A-1", with(json!({"kept": "2"}))).ok();
    assert_eq!(shop.get("configmap a")["data"], json!({"kept": "2", "theirs": "1"}));
    shop.editor.ya("doctor").says(&["the webhooks answered"]);
}

#[test]
fn check_gives_offline_the_verdicts_that_the_cluster_gives() {
    let shop = Namespace::new("check");
    shop.owner.ya("apply -f examples/policy.yaml").ok();
    shop.owner.ya("approve DEPLOY-1").ok();
    let mut business = parked_pod("a", "10m");
    business["metadata"]["annotations"] = json!({"yanetes.io/tariff": "business"});
    for (object, ticket) in
        [(config_map("a"), ""), (config_map("a"), "--ticket DEPLOY-1"), (business, "--ticket DEPLOY-1")]
    {
        let offline = shop.editor.ya_with(
            &format!("check --kubeconfig /nowhere --policy examples/policy.yaml -f - {ticket} -o json"),
            &object,
        );
        let online = shop.editor.ya_with(&format!("apply --dry-run -f - {ticket}"), &object);
        assert_eq!(offline.success, online.success, "{offline:?} {online:?}");
        let verdict = serde_json::from_str::<Value>(&offline.stdout).unwrap()["items"][0].take();
        assert!(
            online.stderr.contains(verdict["findings"][0]["cause"].as_str().unwrap_or_default()),
            "{verdict} {online:?}"
        );
    }
}

#[test]
fn the_doctor_passes_a_healthy_installation() {
    let shop = Namespace::new("doctor");
    let results = |diagnosis: Value| {
        diagnosis["checks"].as_array().unwrap().iter().map(|check| check["result"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(results(shop.ya("doctor -o json").json()), ["ok"; 10]);
    assert_eq!(
        results(shop.owner.ya("doctor -o json").json()),
        ["ok", "ok", "ok", "unknown", "ok", "unknown", "ok", "ok", "unknown", "ok"]
    );
    assert_eq!(shop.names("approvals"), [""; 0]);
}
