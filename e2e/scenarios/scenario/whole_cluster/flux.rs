//! Flux's own apply library installs the rendered chart, keeps it, and prunes it.

use yanetes_e2e::command::{run, run_with};
use yanetes_e2e::install::{self, SYSTEM};
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::config_map;

#[test]
fn flux_installs_the_chart_finds_no_drift_and_prunes_all_but_the_data() {
    let shop = Namespace::alone("flux-chart");
    shop.editor.ya("product ride Taxi").ok();
    run(&format!("helm uninstall yanetes -n {SYSTEM} --wait --timeout 2m")).ok();
    // The scheduler's image would be that of the version named here, which the cluster need not have.
    let flags = "--kube-version 1.30.0 --set scheduler.enabled=false --no-hooks";
    let manifests = run(&format!("helm template {} {flags}", install::release())).ok();
    let flux = |flags: &str| run_with(&format!("flux {flags}"), &manifests).ok();

    assert!(flux("-wait").contains(&format!("Deployment/{SYSTEM}/superapp created")));
    shop.await_webhooks();
    shop.owner.ya("museum on").ok();
    shop.editor.create(config_map("frozen")).refused(&["Museum: "]);
    // By now superapp has put its certificate's authority into the webhooks and the conversion.
    let again = flux("");
    assert_eq!(Vec::from_iter(again.lines().filter(|line| !line.ends_with(" unchanged"))), [""; 0]);
    shop.editor.create(config_map("frozen")).refused(&["Museum: "]);

    shop.ya("uninstall --yes").ok();
    assert!(flux("-prune").contains("CustomResourceDefinition/namespacepolicies.yanetes.io skipped"));
    shop.editor.create(config_map("free")).ok();
    assert_eq!(shop.get("product ride")["spec"]["brand"], "Go");
}
