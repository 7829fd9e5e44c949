use serde_json::Value;
use yanetes_e2e::command::run;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{config_map, parked_pod, pod};
use yanetes_e2e::operator;

/// Promise 5.
#[test]
fn audit_mode_warns_counts_and_holds_nothing_up() {
    let shop = Namespace::new("audit");
    shop.owner.ya("enable --audit").says(&["nothing is refused"]);
    shop.owner.ya("museum on").says(&["auditing"]);
    assert_eq!(shop.names("resourcequotas"), [""; 0]);

    shop.editor.create(config_map("a")).says(&["Warning: Audit mode let this through. Tracker: ", "Museum: "]);
    let counted = |service: &str| {
        operator::total_by_namespace(&shop, "yanetes_refusals_total", &[&shop.namespace, "mode=\"audit\"", service])
    };
    assert_eq!((counted("tracker"), counted("museum")), (1.0, 1.0));
    shop.editor
        .ya_with("apply -f -", parked_pod("limousine", "5"))
        .says(&["warning: Audit mode let this through. Taxi: "]);
    run(&format!("kubectl delete namespace {} --dry-run=server", shop.namespace)).says(&["Museum: "]);

    shop.editor.create(pod("broken", "app --status 500")).ok();
    shop.await_ready("broken");
    assert!(shop.await_reason("broken", "Algorithms", "Failed").starts_with("Audit: "));
    shop.await_reason("broken", "Hired", "Rejected");
    shop.viewer.ya("status").says(&["HTTP 500"]);

    shop.editor.kubectl("delete pod limousine").ok();
    shop.owner.ya("museum off").ok();
    shop.owner.ya("enable --enforce").says(&["enforcing hiring, ", "tracker, captcha"]);
    shop.editor.create(config_map("b")).refused(&["Tracker: "]);
    assert_ne!(super::taxi::quota(&shop), Value::Null);
    assert_eq!(shop.condition("broken", "Ready")["status"], "True");
}
