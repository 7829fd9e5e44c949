//! `ya check`, as CI would run it.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

/// Whether it passed, and all that it printed.
fn check(policy: &str, arguments: &str, manifests: impl ToString) -> (bool, String) {
    let mut file = tempfile::NamedTempFile::new().expect("a file can be made");
    write!(file, "apiVersion: yanetes.io/v1\nkind: NamespacePolicy\nmetadata: {{name: yanetes}}\nspec: {policy}")
        .expect("it is writable");
    let mut ya = Command::new(env!("CARGO_BIN_EXE_ya"));
    ya.args(["check", "-f", "-", "--policy"]).arg(file.path()).args(arguments.split_whitespace());
    let mut child = ya.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("ya starts");
    // It may refuse the policy before it reads this.
    drop(child.stdin.take().map(|mut stdin| stdin.write_all(manifests.to_string().as_bytes())));
    let output = child.wait_with_output().expect("ya ends");
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

#[track_caller]
fn assert_verdict((passed, printed): (bool, String), passes: bool, saying: &str) {
    assert!(passed == passes && printed.contains(saying), "{passed}: {printed}");
}

fn deployment(replicas: u32, container: Value) -> Value {
    let spec = json!({"replicas": replicas, "template": {"metadata": null, "spec": {"containers": [container]}}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
}

#[test]
fn architecture_is_judged_and_a_missing_team_is_only_mentioned() {
    let privileged = deployment(1, json!({"name": "a", "securityContext": {"privileged": true}}));
    assert_verdict(check("{hiring: {enabled: true}}", "", &privileged), false, "no container may be privileged");
    assert_verdict(check("{mode: Audit, hiring: {enabled: true}}", "", &privileged), true, "would fail");
    assert_verdict(
        check("{hiring: {enabled: yes}}", "", deployment(1, json!({"name": "a", "ports": null}))),
        true,
        "has no team",
    );
}

#[test]
fn all_the_replicas_must_fit_the_base() {
    let of = |replicas| deployment(replicas, json!({"resources": {"requests": {"cpu": 0.5}}}));
    assert_verdict(check("{taxi: {enabled: true}}", "", of(8)), true, "ok");
    assert_verdict(check("{taxi: {enabled: true}}", "", of(9)), false, "4500m CPU in all");
}

#[test]
fn tickets_are_held_to_the_approvals_beside_the_policy() {
    let (tracker, web) = ("{tracker: {enabled: true}}", deployment(1, json!({})));
    assert_verdict(check(tracker, "", &web), false, "it has none");
    assert_verdict(check(tracker, "--ticket ANY-1", &web), true, "ok");
    let approved = format!(
        "{tracker}\n---\n{{apiVersion: yanetes.io/v1, kind: Approval, metadata: {{name: a-1}}, spec: {{ticket: A-1}}}}"
    );
    assert_verdict(check(&approved, "--ticket a-1", &web), true, "ok");
    assert_verdict(check(&approved, "--ticket ANY-1", &web), false, "ANY-1 is not approved");
    assert_verdict(
        check(tracker, "", "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: a}}"),
        true,
        "ok",
    );
}

#[test]
fn a_number_in_quotes_is_pointed_at_under_any_policy() {
    let port = deployment(1, json!({"ports": [{"containerPort": "80"}]}));
    let mut replicas = deployment(1, json!({}));
    replicas["spec"]["replicas"] = "900".into();
    for policy in ["{}", "{taxi: {enabled: true}}"] {
        let fault = "fails\n  manifest: in the pod, spec.containers[0].ports[0].containerPort: invalid type: string";
        assert_verdict(check(policy, "", &port), false, fault);
        assert_verdict(check(policy, "", &replicas), false, "Deployment/web: spec.replicas is not a count");
    }
}

#[test]
fn a_mistake_in_the_input_is_named() {
    let elsewhere = "{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: other}}";
    assert_verdict(check("{}", "-n shop", elsewhere), false, "is in the namespace other");
    assert_verdict(
        check("{}", "", "{apiVersion: v1, kind: POD, metadata: {name: a}}"),
        false,
        "apiVersion v1, kind Pod",
    );
    let vague = deployment(1, json!({"resources": {"limits": {"cpu": "n/a"}}}));
    assert_verdict(check("{}", "", vague), false, "the CPU \"n/a\" is not a quantity");
    assert_verdict(check("{hirng: {}}", "", elsewhere), false, "spec has no field \"hirng\"");
    assert_verdict(check("{hiring: {requests: nine}}", "", elsewhere), false, "spec.hiring.requests: invalid type");
    assert_verdict(
        check("{}", "", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: 1}"),
        false,
        "has no pod template",
    );
}
