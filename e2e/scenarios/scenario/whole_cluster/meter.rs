use yanetes_e2e::command::{command, run};
use yanetes_e2e::install::{self, SYSTEM};
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::{eventually, eventually_eq};

fn usage(line: &str) -> serde_json::Value {
    let answer = eventually("the meter answers", || run(&format!("ya usage {line} -o json")).result());
    serde_json::from_str(&answer).unwrap()
}

#[test]
fn its_figures_outlive_it_and_its_troubles_are_named() {
    let shop = Namespace::alone("meter-chart");
    install::helm("--set meter.volume.enabled=true").ok();
    let before = eventually("a minute is collected", || {
        Some(usage("--by namespace")).filter(|usage| usage["total"]["used"].is_object()).ok_or("none".into())
    });
    let backup =
        command(&format!("kubectl -n {SYSTEM} exec deployment/yanetes-meter -- /meter backup -")).output().unwrap();
    assert!(
        backup.status.success() && backup.stdout.starts_with(b"SQLite format 3\0"),
        "{:?}",
        String::from_utf8_lossy(&backup.stderr)
    );

    install::helm("--set meter.enabled=false").ok();
    shop.viewer.ya("usage").refused(&["Meter: it is off", "meter.enabled"]);

    // The test clusters' kubelets sign their own certificates.
    install::helm("--set meter.volume.enabled=true,meter.kubelets.insecureSkipVerify=false").ok();
    eventually_eq("Down", || usage("sources")["sources"][0]["state"].take());
    run("ya usage sources").says(&["certificate", "meter.kubelets.insecureSkipVerify"]);
    let [from, to] = ["from", "to"].map(|end| before[end].as_str().unwrap());
    assert_eq!(usage(&format!("--by namespace --from {from} --to {to}"))["lines"], before["lines"]);
}
