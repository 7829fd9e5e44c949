use serde_json::json;
use yanetes_e2e::eventually_eq;
use yanetes_e2e::install::SYSTEM;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::pod;

#[test]
fn real_tank_passes_a_good_pod_and_fails_a_slow_one_by_its_report() {
    let shop = Namespace::new("tank");
    shop.owner
        .ya("enable hiring --set hiring.engine=tank --set hiring.defaultTeam=Load --set hiring.requestTimeout=2s")
        .ok();
    let mut good = pod("good", "app");
    let headers = json!([{"name": "X-Token", "value": "$(EXERCISE) {a: [b"}]);
    good["spec"]["containers"][0]["readinessProbe"] =
        json!({"httpGet": {"port": 8080, "path": "/@other-host/?a=1", "httpHeaders": headers}});
    shop.editor.create(format!("{good}{}", pod("slow", "app --delay-ms 2500"))).ok();

    assert!(
        shop.await_reason("good", "Algorithms", "Passed")
            .starts_with("Tank reports: GET /@other-host/?a=1 on port 8080: 9 of 9 answered well")
    );
    shop.await_ready("good");
    let seen = shop.interviews("good");
    assert_eq!(seen.len(), 11, "the operator's warm-up, Tank's, and the nine");
    assert!(
        seen.iter().all(|request| request["token"] == "$(EXERCISE) {a: [b" && request["path"] == "/@other-host/?a=1")
    );
    assert!(
        shop.await_reason("slow", "Hired", "Rejected")
            .contains("Tank reports: GET / on port 8080: 0 of 9 answered well; 9 took over 2s")
    );

    shop.owner
        .ya("enable hiring --set hiring.requests=250 --set hiring.requestsPerSecond=50 --set hiring.requestTimeout=10s")
        .ok();
    shop.owner.ya("enable hiring --set hiring.requestsPerSecond=1").refused(&["Tank's exercise may take 1m"]);
    shop.editor.create(pod("busy", "app")).ok();
    assert!(shop.await_reason("busy", "Algorithms", "Passed").contains("250 of 250"));
    assert_eq!(shop.interviews("busy").len(), 252);
    eventually_eq(0, || shop.list(&format!("jobs,pods -n {SYSTEM} -l yanetes.io/helper=tank")).len());
}
