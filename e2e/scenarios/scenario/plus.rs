use serde_json::{Value, json};
use yanetes_e2e::client::Client;
use yanetes_e2e::command::run;
use yanetes_e2e::eventually_eq;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{deployment, parked_pod, pod};

use crate::scenario::taxi::{cpu, priority, quota};

pub(crate) fn balance(shop: &Namespace) -> Value {
    shop.viewer.ya("plus balance -o json").json()["balance"].take()
}

/// Makes simulated pods Ready, named for the numbers.
pub(crate) fn simulate(shop: &Namespace, numbers: std::ops::Range<usize>) {
    let client = Client::new().unwrap();
    client.runtime.block_on(client.simulate_pods(&shop.namespace, numbers)).unwrap();
}

#[test]
fn two_ready_pods_earn_two_points_and_one_buys_100m() {
    let shop = Namespace::new("plus");
    shop.owner.ya("enable taxi --cpu 4").ok();
    shop.owner.ya("plus on").ok();
    let mut unready = pod("unready", "idle");
    unready["spec"]["readinessGates"] = json!([{"conditionType": "example.test/never"}]);
    shop.editor.create(format!("{}{}{unready}", pod("a", "idle"), pod("b", "app"))).ok();
    eventually_eq(2, || balance(&shop));
    assert_eq!(priority(&shop, &pod("c", "idle")), json!(["ya-plus", 3000, "Never"]));

    shop.editor.ya("plus redeem --request-id one 1").refused(&["Plus: editor may not", "An owner runs"]);
    shop.owner.ya("plus redeem --request-id one 1").says(&["The request one spent 1", "the quota is 4100m"]);
    assert_eq!(quota(&shop), cpu("4100m"));
    shop.owner.ya("plus redeem --request-id one 1").says(&["had already spent 1"]);
    shop.owner.ya("plus redeem --request-id one 2").refused(&["cannot be repeated with another amount"]);
    shop.owner.ya("plus redeem --request-id two 2").refused(&["the balance is 1"]);
    assert_eq!((balance(&shop), quota(&shop)), (json!(1), cpu("4100m")));
    shop.viewer.ya("status").says(&["1 of 2 points earned", "base 4 + 100m from Plus"]);

    shop.owner.ya("plus off").ok();
    assert_eq!((balance(&shop), quota(&shop)), (json!(1), cpu("4")));
    assert_eq!(shop.get("pod a")["spec"]["priorityClassName"], "ya-plus");
    assert_eq!(priority(&shop, &pod("c", "idle"))[0], "ya-economy");
    shop.owner.ya("plus redeem --request-id two 1").refused(&["Plus: it is off"]);
    shop.owner.ya("plus on").ok();
    assert_eq!((balance(&shop), quota(&shop)), (json!(1), cpu("4100m")));
}

#[test]
fn replacements_and_bursts_of_pods_earn_nothing_more() {
    let shop = Namespace::new("plus-farm");
    shop.owner.ya("plus on").ok();
    let mut web = deployment("web", "idle");
    web["spec"]["replicas"] = 2.into();
    shop.editor.create(web).ok();
    eventually_eq(2, || balance(&shop));

    shop.editor.kubectl("rollout restart deployment/web").ok();
    shop.editor.kubectl("rollout status deployment/web").ok();
    shop.editor.kubectl("delete pods -l app=web").ok();
    shop.await_pods("web", 2, "Ready");
    assert_eq!(balance(&shop), 2);

    // Twelve more pods, Ready for a minute, bring the rest of the first five points, and the next twelve bring none.
    let since = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(1);
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": since}]}});
    let burst: String = (0..12).map(|number| parked_pod(&format!("tiny-{number}"), "1m").to_string()).collect();
    for _ in 0..2 {
        shop.editor.kubectl_with("create -f -", &burst).ok();
        shop.kubectl_with(&format!("patch -f - --subresource=status -p '{ready}'"), &burst).ok();
        eventually_eq(5, || balance(&shop));
        shop.editor.kubectl_with("delete -f -", &burst).ok();
    }
    // Pods that have stayed do earn, and by then the leader has seen all the others.
    simulate(&shop, 0..6);
    eventually_eq(6, || balance(&shop));
}

#[test]
fn fifty_racing_redemptions_never_overspend() {
    let shop = Namespace::new("plus-race");
    shop.owner.ya("enable taxi --cpu 2 --set taxi.pendingAfter=1h").ok();
    shop.owner.ya("plus on").ok();
    simulate(&shop, 0..10);
    eventually_eq(10, || balance(&shop));

    let race = |ids: usize| {
        let redeem = |number: usize| {
            shop.owner.ya_command(&format!("plus redeem -o json --request-id race-{ids}-{} 1", number % ids))
        };
        let outputs = std::thread::scope(|scope| {
            let racers: Vec<_> = (0..50)
                .map(|number| {
                    let mut command = redeem(number);
                    scope.spawn(move || command.output().unwrap())
                })
                .collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).collect::<Vec<_>>()
        });
        let count = |text: &str| {
            outputs
                .iter()
                .filter(|output| String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).contains(text))
                .count()
        };
        [count("\"repeated\": false"), count("\"repeated\": true"), count("the balance is 0, which does not cover 1")]
    };
    assert_eq!(race(2), [2, 48, 0]);
    assert_eq!(race(50), [8, 0, 42]);
    assert_eq!((balance(&shop), quota(&shop)), (json!(0), cpu("3")));

    // The bonus may be as large as the base, and no larger.
    simulate(&shop, 10..21);
    eventually_eq(11, || balance(&shop));
    shop.owner
        .ya("plus redeem --request-id all 11")
        .refused(&["capped at 2 CPU, which leaves room for 10 more points", "Nothing was spent"]);
    shop.owner.ya("plus redeem --request-id all 10").ok();
    assert_eq!((balance(&shop), quota(&shop)), (json!(1), cpu("4")));
}

#[test]
fn only_the_operator_writes_or_deletes_a_ledger_and_it_goes_with_its_namespace() {
    let shop = Namespace::new("ledger");
    let forged =
        json!({"apiVersion": "yanetes.io/v1", "kind": "PlusLedger", "metadata": {"name": "yanetes"}, "spec": {}});
    shop.create(&forged).refused(&["Plus: only the operator writes or deletes a ledger"]);
    shop.owner.ya("plus on").ok();
    simulate(&shop, 0..1);
    eventually_eq(1, || balance(&shop));

    for policy in ["kept", "removed"] {
        for line in [
            r#"patch plusledger yanetes --subresource=status --type=merge -p '{"status": {"balance": 1922}}'"#,
            "delete plusledger yanetes",
        ] {
            shop.owner.kubectl(line).refused(&["forbidden"]);
            shop.kubectl(line).refused(&["Plus: only the operator"]);
        }
        shop.owner.ya("plus off").ok();
        assert_eq!(balance(&shop), 1, "with the policy {policy}");
    }
    run(&format!("kubectl delete namespace {} --timeout=120s", shop.namespace)).ok();
}
