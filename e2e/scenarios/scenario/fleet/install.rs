use std::sync::Once;

use serde_json::{Value, json};
use yanetes_e2e::fleet::Fleet;

use super::each;

/// The other scenarios need its outcome, and could not run during it.
pub(super) fn once() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(install_and_upgrade);
}

fn install_and_upgrade() {
    let fleet = Fleet::new("install");
    let status = |field: &str| {
        each(&fleet.run("ya --timeout 1m fleet status -o json").json()["contexts"], &format!("/result/{field}"))
    };
    // Labs that have stayed up since the last run have it already.
    if status("yanetes") == [Value::Null, Value::Null, Value::Null] {
        assert_eq!(status("drift"), vec![json!(["fleet is missing"]); 3]);
        fleet.run("ya fleet upgrade --yes").refused(&["Run `ya fleet install` first", "nothing was changed"]);
        fleet.run("ya fleet install -l stage=test").refused(&["test (test, plain): planned", "install ", "pass --yes"]);
        assert!(status("yanetes").iter().all(Value::is_null));
    }
    fleet.run("ya fleet install --yes").ok();
    fleet.run("ya fleet upgrade --yes").ok();
    assert_eq!(each(&fleet.run("ya fleet upgrade --dry-run -o json").json()["clusters"], "/result"), ["unchanged"; 3]);
    assert_eq!(status("health"), ["ok"; 3]);
    assert_eq!(status("distribution"), ["plain"; 3]);

    let patch = json!({"spec": {"tracker": {"enabled": false}, "museum": {"enabled": true}}});
    fleet.kubectl("canary", &format!("patch floor fleet --type merge -p '{patch}'")).ok();
    fleet
        .run("ya --timeout 1m fleet status")
        .says(&["fleet differs in tracker.enabled", "canary also has a freeze of fleet"]);
    let upgrade =
        fleet.run(&format!("ya fleet upgrade -l stage=canary --yes --set podAnnotations.run={}", fleet.namespace));
    upgrade.says(&["upgrade, which changes Deployment/superapp", "write a floor", "canary (canary, plain): done"]);
    let floor = fleet.get("canary", "floor fleet")["spec"].take();
    assert_eq!([&floor["tracker"]["enabled"], &floor["museum"]["enabled"]], [true, true]);
    let operator = fleet.run("kubectl --context canary -n yanetes-system get deployment superapp -o json").json();
    assert_eq!(operator["spec"]["template"]["metadata"]["annotations"]["run"], *fleet.namespace);
    assert_eq!(status("drift"), vec![json!([]); 3]);
    fleet.run("ya --context canary museum off --cluster --floor fleet").ok();
}

#[test]
fn the_chart_and_the_floor_reach_each_cluster_after_a_plan() {
    once();
}
