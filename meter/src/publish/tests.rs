use api::meter::AskProfiles;
use sizing::{Both, MIB};

use super::*;
use crate::row::{Amount, Batch, Measured, Row, Series};
use crate::store::embedded::Embedded;
use crate::store::{Retention, Store};
use crate::time::{DAY, Minute, Period};

/// In three minutes of four it uses `cores`, and in the fourth much more.
fn record(store: &dyn Store, [environment, cluster, namespace]: [&str; 3], ended: i64, cores: f64) {
    let period = Period::ending(Minute::now() - ended, 8);
    let (namespace, workload, container) = (namespace.into(), "web".into(), "main".into());
    let series = Arc::new(Series { namespace, workload, container, pod: "web-1".into(), ..Series::default() });
    let minutes = || (period.from.0..period.to.0).map(Minute);
    let rows = minutes().map(|minute| {
        let used = Amount { cores, bytes: 100.0 * MIB as f64 }.times(if minute.0 % 4 == 0 { 9.0 } else { 1.0 });
        let pod = Some(Default::default());
        Row { minute, series: series.clone(), seconds: 60, used: Some(used), requested: None, pod, killed_at: None }
    });
    let measured = minutes().map(|minute| Measured { minute, allocatable: None }).collect();
    let batch =
        Batch { environment: environment.into(), cluster: cluster.into(), period, measured, rows: rows.collect() };
    store.write(&batch).unwrap();
}

#[test]
fn figures_come_from_three_days_of_the_own_cluster_and_a_caller_sees_only_their_own() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Embedded::open(folder.path(), Retention::default()).unwrap());
    record(&*store, ["prod", "east", "shop"], 3 * DAY + 5, 7.0);
    record(&*store, ["prod", "east", "bank"], 30, 3.0);
    record(&*store, ["prod", "east", "shop"], 5, 0.4);
    record(&*store, ["prod", "west", "shop"], 2 * DAY, 0.6);
    record(&*store, ["staging", "lab", "shop"], 5, 0.001);
    let meter = Meter::new(store, "east", BTreeSet::new());

    let mut settings = sizing::Settings::default();
    settings.min_history_minutes = 8;
    let figures = measure(meter.view(&Scope::Everything), "shop", &settings).unwrap()["web"]["main"];
    assert_eq!((figures.typical, figures.peak_memory), (Some(Both { cpu: 400, memory: 100 * MIB }), 900 * MIB));

    let tenant = Scope::Namespaces([("shop".into(), jiff::Timestamp::UNIX_EPOCH)].into());
    let seen = profiles::answer(meter.view(&tenant), &AskProfiles::default()).unwrap().profiles;
    assert_eq!(seen.iter().map(|profile| profile.place.to_string()).collect::<Vec<_>>(), ["prod/east/shop/web/main"]);

    let homeless = Meter { home: "local".into(), ..meter };
    assert_eq!(measure(homeless.view(&Scope::Everything), "shop", &settings).unwrap(), Workloads::new());
}

#[test]
fn an_empty_store_takes_nothing_from_what_still_runs() {
    let known = json!({"main": {"typical": {"cpu": 500, "memory": 1}, "peakCpu": 900, "peakMemory": 2}});
    let (mut figures, published) = (Workloads::new(), json!({"web": known, "gone": known}));
    let pod = serde_json::from_value(json!({"metadata": {"name": "web"}})).unwrap();
    carry_over(&mut figures, serde_json::from_value(published).unwrap(), &[pod]);
    assert_eq!(json!(figures), json!({"web": known}));
}
