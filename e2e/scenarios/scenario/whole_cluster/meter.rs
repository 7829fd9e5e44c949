use serde_json::json;
use yanetes_e2e::command::{command, run, run_with};
use yanetes_e2e::install::{self, SYSTEM};
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::serving::Serving;
use yanetes_e2e::{FIRST_FIGURES, eventually, eventually_eq, within};

fn usage(line: &str) -> serde_json::Value {
    let answer = eventually("the meter answers", || run(&format!("ya usage {line} -o json")).result());
    serde_json::from_str(&answer).unwrap()
}

/// The meter may make its Secret, but no other, and none that Kubernetes would fill with an account's token.
fn assert_confined() {
    let apply = |name: &str, kind: &str| {
        let metadata = json!({"name": name, "annotations": {"kubernetes.io/service-account.name": "superapp"}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "type": kind, "metadata": metadata});
        let user = format!("--as system:serviceaccount:{SYSTEM}:yanetes-meter");
        run_with(&format!("kubectl -n {SYSTEM} {user} apply --server-side --dry-run=server -f -"), secret)
    };
    apply("yanetes-meter", "kubernetes.io/service-account-token").refused(&["must be Opaque"]);
    apply("another", "Opaque").refused(&["forbidden"]);
    apply("yanetes-meter", "Opaque").ok();
}

#[test]
fn its_figures_outlive_it_and_its_troubles_are_named() {
    let shop = Namespace::alone("meter-chart");
    install::helm("--set meter.volume.enabled=true").ok();
    let before = within(FIRST_FIGURES, "a minute is collected", || {
        Some(usage("--by namespace")).filter(|usage| usage["total"]["used"].is_object()).ok_or("none".into())
    });
    let backup =
        command(&format!("kubectl -n {SYSTEM} exec deployment/yanetes-meter -- /meter backup -")).output().unwrap();
    assert!(
        backup.status.success() && backup.stdout.starts_with(b"SQLite format 3\0"),
        "{:?}",
        String::from_utf8_lossy(&backup.stderr)
    );

    let system = |line: &str| run(&format!("kubectl -n {SYSTEM} {line}"));
    system("delete secret yanetes-meter --wait=false").ok();
    eventually("the meter makes its Secret again", || system("get secret yanetes-meter").result());
    usage("sources");
    system("scale deployment yanetes-meter --replicas=0").ok();
    eventually_eq("", || system("get pods -l app.kubernetes.io/name=yanetes-meter -o name").ok());
    system("delete secret yanetes-meter").ok();
    assert_confined();
    system("scale deployment yanetes-meter --replicas=1").ok();
    usage("sources");

    // Helm deletes the Secret that the meter has made, or the meter would not seem off.
    install::helm("--set meter.enabled=false").ok();
    shop.viewer.ya("usage").refused(&["Meter: it is off", "meter.enabled"]);
    assert!(Serving::start(shop.viewer.ya_command("dashboard --no-open")).line.contains("#view=changes&"));

    let changed = "meter.kubelets.insecureSkipVerify=true,meter.store.retention.minuteDays=3";
    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&list, "resource,price,per,currency\ncpu,cheap,hour,USD").unwrap();
    let prices = format!("--set-file meter.prices={}", list.path().display());
    install::helm(&format!("--set meter.volume.enabled=true,{changed} {prices}")).ok();
    // A bad price list stops no collection.
    eventually_eq("Up", || usage("sources")["sources"][0]["state"].take());
    run("ya usage prices").refused(&["line 2: the price \"cheap\" is not a number"]);
    run("ya usage").says(&["There are no costs, because the price list is refused: line 2"]);
    run("ya usage sources").says(&["/meter confirm-retention"]);
    run("kubectl get clusterrole yanetes:meter-proxy").refused(&["NotFound"]);
    system("exec deployment/yanetes-meter -- /meter confirm-retention").refused(&["nothing was deleted"]);
    system("exec deployment/yanetes-meter -- /meter confirm-retention --yes").says(&["is in force"]);
    let [from, to] = ["from", "to"].map(|end| before[end].as_str().unwrap());
    let figures = |usage: &serde_json::Value| {
        Vec::from_iter(
            usage["lines"]
                .as_array()
                .unwrap()
                .iter()
                .map(|line| json!([line["place"], line["used"], line["requested"]])),
        )
    };
    assert_eq!(figures(&usage(&format!("--by namespace --from {from} --to {to}"))), figures(&before));
}
