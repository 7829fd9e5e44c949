use serde_json::Value;
use yanetes_e2e::fleet::{CONTEXTS, Fleet};
use yanetes_e2e::{FIRST_FIGURES, within};

use super::{each, install};

#[test]
fn usage_and_cost_are_the_sums_of_the_clusters_meters_and_name_one_that_is_missing() {
    install::once();
    let fleet = Fleet::new("view");
    let usage = |flags: &str| fleet.run(&format!("ya --timeout 1m -n yanetes-system usage -o json {flags}"));
    let first = within(FIRST_FIGURES * 2, "each meter has figures", || {
        let report: Value = serde_json::from_str(&usage("--fleet --by cluster").result()?).unwrap();
        if report["lines"].as_array().unwrap().len() == 3 { Ok(report) } else { Err(report.to_string()) }
    });
    for (report, field) in [(first, "/place/cluster"), (usage("--fleet --by environment").json(), "/place/environment")]
    {
        let mut names = each(&report["lines"], field);
        names.sort_by_key(Value::to_string);
        assert_eq!(names, ["canary", "prod", "test"]);
    }

    // A period that every meter has finished.
    let own = |flags: &str| CONTEXTS.map(|context| usage(&format!("--context {context} {flags}")).json());
    let to = format!("--to {}", own("").iter().filter_map(|report| report["to"].as_str()).min().unwrap());
    let (whole, parts) = (usage(&format!("--fleet --by namespace {to}")).json(), own(&to));
    for figure in ["/requested/rv", "/cost/total"] {
        let sum: f64 = parts.iter().filter_map(|part| part["total"].pointer(figure)?.as_f64()).sum();
        let lines = each(&whole["lines"], figure);
        assert!(
            sum > 0.0 && lines.len() == 1 && (lines[0].as_f64().unwrap() / sum - 1.0).abs() < 1e-6,
            "{figure}: {whole} {parts:?}"
        );
    }
    fleet.run("ya --timeout 1m usage --fleet stage=prod -o focus").says(&["prod/yanetes-system"]);

    let _cut = fleet.cut_off("prod");
    fleet.run("ya --timeout 1m usage --fleet --by cluster").refused(&["It lacks prod", "gave no result: prod"]);
}
