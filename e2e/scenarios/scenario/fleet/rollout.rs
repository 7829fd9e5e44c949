use serde_json::{Value, json};
use yanetes_e2e::command::{Run, repository};
use yanetes_e2e::fleet::{CONTEXTS, Fleet};
use yanetes_e2e::objects::{config_map, job};
use yanetes_e2e::{eventually, eventually_eq};

use super::{each, list, shop, web};

const ROLLOUT: &str = "fleet rollout -f web.yaml --ticket SHIP-1 -o json";

/// Asserts the exit status, and each cluster's phase.
#[track_caller]
fn ends(run: Run, status: i32, phases: [&str; 3]) -> Run {
    let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}"));
    assert_eq!((run.status, json!(each(&report["clusters"], "/phase"))), (Some(status), json!(phases)), "{run:#?}");
    run
}

fn versions(fleet: &Fleet) -> [Value; 3] {
    CONTEXTS
        .map(|context| fleet.get(context, "deployment web")["spec"]["template"]["metadata"]["labels"]["version"].take())
}

fn record(fleet: &Fleet, context: &str) -> Value {
    let lease = fleet.get(context, "lease yanetes-rollout-ship-1");
    let record = lease["metadata"]["annotations"]["yanetes.io/rollout"].as_str().unwrap_or("null");
    serde_json::from_str(record).unwrap()
}

fn phase(fleet: &Fleet, context: &str) -> Value {
    record(fleet, context)["phase"].take()
}

#[test]
fn a_stage_waits_for_the_last_ones_probation_and_for_its_own_approval_and_freeze() {
    let fleet = shop("waves");
    fleet.file("web.yaml", web("1", "app"));
    fleet.ya("--context canary revoke SHIP-1").ok();
    fleet.ya("--context prod museum on").ok();
    fleet.ya(&format!("{ROLLOUT} --dry-run")).says(&["Tracker: ", "Museum: "]);
    assert!(fleet.get("test", "lease yanetes-rollout-ship-1").is_null());

    fleet.ya(&format!("{ROLLOUT} -l stage!=canary")).refused(&["canary, of the earlier stage canary, has not had"]);
    ends(fleet.ya(ROLLOUT), 3, ["done", "pending", "pending"])
        .refused(&["on probation until", "stopped at canary: held"]);
    assert_eq!(fleet.get("test", "career deployment.web")["spec"]["revisions"][0]["standing"], "Confirmed");
    fleet.ya("--context canary approve SHIP-1").ok();
    ends(fleet.ya(ROLLOUT), 3, ["done", "done", "pending"]).refused(&["Stage test is done already", "is a museum"]);
    assert_eq!(versions(&fleet), [json!("1"), json!("1"), Value::Null]);

    // What only a later cluster would find stops a new change before the first.
    fleet.file("two.yaml", web("2", "app"));
    fleet.ya("--context canary disable hiring").ok();
    fleet.ya("fleet rollout -f two.yaml --ticket SHIP-1").refused(&["canary: Hiring is off"]);
    assert_eq!(versions(&fleet)[0], "1");
    fleet.ya("--context prod museum off").ok();
    fleet.ya(&format!("{ROLLOUT} -l stage=prod")).says(&["prod: done"]);
    // The runs were one rollout, so they are undone as one.
    fleet.ya("fleet rollback --ticket SHIP-1").refused(&["in test, canary, prod"]);
}

#[test]
fn it_stops_at_a_cluster_that_is_cut_off_and_after_that_and_a_kill_does_no_step_twice() {
    let fleet = shop("cut");
    fleet.file("web.yaml", list(&[config_map("settings"), job("migrate"), web("1", "app")]));
    let cut = std::thread::scope(|scope| {
        let first = scope.spawn(|| fleet.ya(ROLLOUT));
        eventually_eq("applied", || phase(&fleet, "test"));
        let second = fleet.ya(ROLLOUT);
        assert_eq!(second.status, Some(5), "{second:#?}");
        second.refused(&["admin (run ", "is running this rollout"]);

        eventually_eq("applied", || phase(&fleet, "canary"));
        let cut = fleet.cut_off("canary");
        ends(first.join().unwrap(), 4, ["done", "applied", "pending"]).refused(&["stopped at canary: unreachable"]);
        cut
    });
    assert!(fleet.get("prod", "configmap settings").is_null());
    for view in ["journal --fleet", "get pods --fleet", "fleet status"] {
        fleet.ya(&format!("--timeout 1m {view}")).refused(&["test", "gave no result: canary"]);
    }
    drop(cut);

    let doomed = fleet.start(ROLLOUT);
    eventually("it writes to prod", || {
        if fleet.get("prod", "configmap settings").is_null() { Err(String::new()) } else { Ok(()) }
    });
    drop(doomed);
    ends(fleet.ya(ROLLOUT), 0, ["done"; 3]).says(&["has the lock", "Stage canary is done already"]);
    // As a kill leaves it that comes between the last write and its noting.
    let mut behind = record(&fleet, "prod");
    (behind["phase"], behind["written"]) = ("applying".into(), 2.into());
    fleet.file("patch.json", json!({"metadata": {"annotations": {"yanetes.io/rollout": behind.to_string()}}}));
    fleet.kubectl("prod", "patch lease yanetes-rollout-ship-1 --type merge --patch-file patch.json").ok();
    ends(fleet.ya(ROLLOUT), 0, ["done"; 3]).says(&["prod: done"]);

    let journal = fleet.ya("--timeout 1m journal --fleet --kind change -o json").json();
    let changes = each(&journal["items"], "/context").into_iter().zip(each(&journal["items"], "/what"));
    let steps = [
        "create secrets/yanetes-rollout-ship-1",
        "create configmaps/settings",
        "create jobs/migrate",
        "create deployments/web",
    ];
    let expected = CONTEXTS.into_iter().flat_map(|context| steps.map(|step| (json!(context), json!(step))));
    assert_eq!(Vec::from_iter(changes), Vec::from_iter(expected));
}

#[test]
fn a_rejection_stops_it_and_each_cluster_gets_back_what_it_had() {
    let fleet = shop("undo");
    let secret =
        |word| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"word": word}});
    fleet.file("old.yaml", list(&[secret("old"), web("1", "app")]));
    for context in CONTEXTS {
        fleet.ya(&format!("--context {context} apply -f old.yaml --ticket SHIP-1")).ok();
        let arguments = if context == "canary" { "app --status 500" } else { "app" };
        fleet.file(&format!("{context}.yaml"), list(&[secret("new"), config_map("new"), web("2", arguments)]));
    }
    CONTEXTS.iter().for_each(|context| drop(fleet.kubectl(context, "rollout status deployment/web --timeout 2m").ok()));

    let rollout = "fleet rollout -f {stage}.yaml --ticket SHIP-1 --rollback -o json";
    ends(fleet.ya(rollout), 1, ["rolledBack", "rolledBack", "pending"])
        .refused(&["was rejected", "stopped at canary: failed"]);
    assert_eq!(versions(&fleet), ["1"; 3]);
    for context in CONTEXTS {
        assert_eq!(
            (&fleet.get(context, "secret key")["data"]["word"], fleet.get(context, "configmap new")),
            (&json!("b2xk"), Value::Null)
        );
    }
    fleet.ya(rollout).refused(&["Pass --retry"]);
    assert_eq!(versions(&fleet), ["1"; 3]);
}

#[test]
fn with_one_stage_a_job_a_correction_is_undone_to_before_the_first_attempt() {
    let fleet = shop("jobs");
    let write = |word: &str| {
        let mut settings = config_map("settings");
        settings["data"] = json!({"word": word});
        fleet.file("settings.yaml", settings);
    };
    let (apply, rollout) = (
        "--context test apply -f settings.yaml --ticket SHIP-1",
        "fleet rollout -f settings.yaml --ticket SHIP-1 -o json",
    );
    write("old");
    fleet.ya(apply).ok();
    fleet.ya("--context canary revoke SHIP-1").ok();
    write("first");
    ends(fleet.ya(rollout), 3, ["done", "pending", "pending"]).refused(&["stopped at canary: held"]);
    write("second");
    fleet.ya(&format!("{rollout} -l stage=test")).ok();
    // As Hiring does when it goes back to the last revision that passed.
    write("first");
    fleet.ya(apply).ok();
    fleet.ya("fleet rollback -l stage=test --ticket SHIP-1 --yes").ok();
    assert_eq!(fleet.get("test", "configmap settings")["data"]["word"], "old");

    fleet.ya(&format!("{rollout} -l stage=test --retry")).ok();
    let _cut = fleet.cut_off("canary");
    let unknown = fleet.ya(&format!("{rollout} -l stage=prod"));
    assert_eq!(unknown.status, Some(4));
    unknown.refused(&["canary, of the earlier stage canary, cannot be asked"]);
}

#[test]
fn a_chart_goes_through_the_stages_once_and_is_rolled_back_on_request() {
    let fleet = shop("chart");
    let chart = repository().join("e2e/chart");
    let rollout =
        format!("fleet rollout -l stage!=prod --chart {} --release web --values - --ticket SHIP-1", chart.display());
    fleet
        .ya(&format!("--context test helm --ticket SHIP-1 --elements=false install web {} --wait", chart.display()))
        .ok();
    let rollout = || fleet.ya_with(&rollout, "greeting: new");
    fleet.ya("--context test museum on").ok();
    assert_eq!(rollout().status, Some(3));
    fleet.ya("--context test museum off").ok();

    rollout().says(&["canary: done"]);
    rollout().says(&["Stage canary is done already"]);
    let greetings = || CONTEXTS.map(|context| fleet.get(context, "configmap web")["data"]["greeting"].take());
    assert_eq!(greetings(), [json!("new"), json!("new"), Value::Null]);
    assert_eq!(each(&fleet.get("test", "secrets -l owner=helm")["items"], "/metadata/labels/version"), ["1", "2"]);

    fleet.ya("fleet rollback --ticket SHIP-1").refused(&["in test, canary", "pass --yes"]);
    ends(fleet.ya("fleet rollback --ticket SHIP-1 --yes -o json"), 0, ["rolledBack", "rolledBack", "pending"]).ok();
    assert_eq!(greetings(), [json!("hello"), Value::Null, Value::Null]);
}
