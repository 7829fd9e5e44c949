//! Looking is not changing.

use serde_json::{Value, json};
use yanetes_e2e::command::run_with;
use yanetes_e2e::eventually;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{config_map, deployment, policy};

fn web(hostname: &str) -> Value {
    let mut web = deployment("web", "idle");
    (web["spec"]["replicas"], web["spec"]["template"]["spec"]["hostname"]) = (0.into(), hostname.into());
    web
}

#[test]
fn a_reviewer_with_no_ticket_reads_a_change_and_is_told_what_it_would_meet() {
    let shop = Namespace::new("looking");
    shop.editor.kubectl_with("apply --server-side -f -", web("old")).ok();
    // A late write of its status would conflict with the `replace` below.
    shop.kubectl("rollout status deployment/web --timeout=120s").ok();
    let stored = shop.get("deployment web")["metadata"]["generation"].take();
    for (command, service) in [("enable tracker", "Tracker: "), ("museum on", "Museum: ")] {
        shop.owner.ya(command).ok();
        let foreseen = format!("The real write would be refused. {service}");
        for line in ["diff -f -", "diff --server-side --force-conflicts -f -"] {
            // kubectl exits with 1 for a difference, and prints it only if every dry run has passed.
            shop.editor.kubectl_with(line, web("new")).refused(&["+      hostname: new", &foreseen]);
        }
        for line in [
            "apply --dry-run=server -f -",
            "create configmap a --dry-run=server",
            "scale deployment web --replicas 3 --dry-run=server",
            "delete deployment web --dry-run=server",
        ] {
            shop.editor.kubectl_with(line, web("new")).says(&[&foreseen]);
        }
        // Ours answers whether the real write would pass.
        shop.editor.ya_with("apply --dry-run -f -", web("new")).refused(&[service]);

        let whole = shop.get("deployment web");
        for (line, input) in [
            (&*format!("replace --raw /apis/apps/v1/namespaces/{}/deployments/web -f -", shop.namespace), &whole),
            ("apply --server-side -f -", &web("old")),
            ("patch deployment web -p {}", &whole),
            ("scale deployment web --replicas 0", &whole),
        ] {
            assert_eq!(shop.editor.kubectl_with(line, input).result().err(), None, "{line}");
        }
        shop.editor.kubectl("label deployment web a=b").refused(&[service]);
    }
    assert_eq!(shop.get("deployment web")["metadata"]["generation"], stored);
}

#[test]
fn a_secret_that_is_applied_again_as_it_was_needs_no_ticket() {
    let shop = Namespace::new("same-secret");
    let secret = |text| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": text, "b": "b"}});
    shop.owner.ya("enable tracker").ok();
    shop.owner.ya("approve KEY-1").ok();
    for text in ["old", "new"] {
        shop.editor.ya_with("apply -f - --ticket KEY-1", secret(text)).ok();
    }
    shop.owner.ya("revoke KEY-1").ok();
    shop.editor.ya_with("apply -f -", secret("new")).ok();
    shop.editor.ya_with("apply -f -", secret("newer")).refused(&["Tracker: "]);
    assert_eq!(shop.get("secret a")["data"], json!({"a": "bmV3", "b": "Yg=="}));
}

/// Flux's own apply library tries every object of a commit, stops at the first refusal, and then applies those that differ.
#[test]
fn flux_delivers_the_commit_that_ends_a_museum_and_changes_things_under_a_standing_ticket() {
    let shop = Namespace::new("flux");
    let (flux, account) = (shop.account("flux", "admin"), format!("system:serviceaccount:{}:flux", shop.namespace));
    let reconcile = |hostname: &str, services: Value| {
        let items = [config_map("settings"), web(hostname), policy(services)];
        let commit = json!({"apiVersion": "v1", "kind": "List", "items": items});
        let applied = run_with(&format!("flux -as {account} -namespace {}", shop.namespace), commit);
        shop.kubectl("wait namespacepolicy yanetes --for condition=InForce --timeout 1m").ok();
        applied
    };
    let museum = |is_on: bool| json!({"museum": {"enabled": is_on}});
    reconcile("old", museum(true)).ok();
    eventually("it is a museum", || {
        let trial = flux.kubectl_with("create --dry-run=server -f -", config_map("late")).stderr;
        if trial.contains("Museum: ") { Ok(()) } else { Err(trial) }
    });
    assert_eq!(reconcile("old", museum(true)).ok().matches(" unchanged").count(), 3);
    reconcile("new", museum(true)).refused(&["Museum: "]);
    reconcile("old", museum(false)).ok();
    eventually("the museum has ended", || flux.create(config_map("late")).result());

    let tracker = json!({"tracker": {"enabled": true}});
    shop.owner.ya("enable tracker").ok();
    reconcile("new", tracker.clone()).refused(&["Tracker: "]);
    shop.owner.ya(&format!("approve GITOPS-1 --assignee {account}")).ok();
    reconcile("new", tracker).says(&["web configured"]);
}
