use jiff::Timestamp;
use serde_json::{Value, from_value, json};

use super::*;

/// The start of a minute. The tests count seconds from it.
const T: i64 = 1_800_000_000;
const MIB: f64 = 1048576.0;

fn at(seconds: i64) -> String {
    Timestamp::from_second(T + seconds).unwrap().to_string()
}

fn book() -> Book {
    let mut book = Book::new(Units::default(), T);
    [Kind::Pods, Kind::Nodes, Kind::Namespaces, Kind::Volumes, Kind::Services]
        .into_iter()
        .for_each(|kind| book.set_current(kind, true, T));
    book
}

fn running(start: i64) -> Value {
    json!({"running": {"startedAt": at(start)}})
}

fn ended(start: i64, end: i64, reason: &str) -> Value {
    json!({"terminated": {"startedAt": at(start), "finishedAt": at(end), "reason": reason}})
}

fn manifest(state: Value) -> Value {
    let resources = json!({"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"memory": "2Gi"}});
    json!({
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"nodeName": "n", "containers": [{"name": "main", "resources": resources}]},
        "status": {"containerStatuses": [{"name": "main", "state": state}]},
    })
}

fn apply(book: &mut Book, pod: Value, now: i64) {
    book.pods(Event::Apply(from_value(pod).unwrap()), T + now);
}

/// A container that has used a quarter of a core and sent 10 bytes a second since it started, as seen 7 s earlier.
fn summary_json(started: i64, now: i64) -> Value {
    let (time, age) = (at(now - 7), (now - 7 - started).max(0));
    let container = json!({
        "name": "main", "startTime": at(started),
        "cpu": {"time": time, "usageCoreNanoSeconds": age * 250_000_000}, "memory": {"workingSetBytes": 100 << 20},
    });
    let network = json!({"time": time, "txBytes": age * 10, "rxBytes": 0});
    let pod = json!({"podRef": {"namespace": "shop", "name": "web"}, "startTime": at(started), "containers": [container], "network": network});
    json!({"pods": [pod]})
}

fn summary(started: i64, now: i64) -> Summary {
    from_value(summary_json(started, now)).unwrap()
}

fn poll(book: &mut Book, started: i64, times: &[i64]) {
    times.iter().for_each(|now| book.observe("n", &summary(started, *now), T + now));
}

fn rows(book: &mut Book) -> Vec<Row> {
    book.close(T + 3600).unwrap().expect("the minute was measured").1
}

fn assert_quarter_core(row: &Row) {
    let used = row.used.unwrap();
    assert!((used.cores - 0.25).abs() < 1e-9 && (used.bytes - 100.0 * MIB).abs() < 1e-3, "{used:?}");
}

#[test]
fn a_minute_has_the_rate_of_the_counters_and_not_their_total() {
    let mut book = book();
    apply(&mut book, manifest(running(-9000)), 0);
    poll(&mut book, -9000, &[0, 30, 30, 60]);
    assert!(book.close(T + 60).is_none(), "the kubelet has not yet seen the end of the minute");
    poll(&mut book, -9000, &[90]);
    let [row] = &rows(&mut book)[..] else { panic!() };
    assert_quarter_core(row);
    assert_eq!((row.seconds, row.requested), (60, Some(Amount { cores: 0.5, bytes: 1024.0 * MIB })));
    assert_eq!(row.pod.unwrap().sent.round(), 600.0);
    assert_eq!((&*row.series.unit, &*row.series.workload, &*row.series.node), ("unassigned", "web", "n"));
}

#[test]
fn a_restart_resets_the_counter_and_records_the_limit_that_killed() {
    let mut book = book();
    apply(&mut book, manifest(running(-9000)), 0);
    poll(&mut book, -9000, &[0, 15]);
    let mut restarted = manifest(running(30));
    restarted["status"]["containerStatuses"][0]["lastState"] = ended(-9000, 20, "OOMKilled");
    apply(&mut book, restarted, 31);
    poll(&mut book, 30, &[60, 90, 120, 150]);
    let first = &rows(&mut book)[0];
    assert_quarter_core(first);
    assert_eq!((first.seconds, first.killed_at), (50, Some(2048.0 * MIB)));
    assert_eq!(rows(&mut book)[0].killed_at, None);
}

#[test]
fn only_running_time_is_charged() {
    let mut book = book();
    let mut finished = manifest(ended(5, 8, "Completed"));
    finished["status"]["phase"] = "Succeeded".into();
    apply(&mut book, finished.clone(), 9);
    for now in [0, 60] {
        book.observe("n", &Summary::default(), T + now);
    }
    let first = rows(&mut book);
    assert_eq!((first.len(), first[0].seconds, first[0].used), (1, 3, None));
    apply(&mut book, finished, 100);
    assert_eq!(rows(&mut book), []);
    assert!(book.accounts.is_empty());
}

#[test]
fn a_reused_name_is_one_row_with_both_lives() {
    let mut book = book();
    apply(&mut book, manifest(running(-9000)), 0);
    book.pods(Event::Delete(from_value(manifest(running(-9000))).unwrap()), T + 10);
    apply(&mut book, manifest(running(40)), 41);
    poll(&mut book, 40, &[55, 90]);
    let [row] = &rows(&mut book)[..] else { panic!() };
    assert_eq!(row.seconds, 30);
    assert_quarter_core(row);
}

#[test]
fn a_minute_without_a_kubelet_or_without_the_api_server_is_a_gap() {
    let mut book = book();
    apply(&mut book, manifest(running(-9000)), 0);
    poll(&mut book, -9000, &[60, 90, 120, 150, 180, 210]);
    book.set_current(Kind::Pods, false, T + 100);
    book.pods(Event::Init, T + 160);
    book.pods(Event::InitDone, T + 160);
    let closed = [(); 4].map(|()| book.close(T + 3600).unwrap().map(|(_, rows)| rows.first().map(|row| row.seconds)));
    assert_eq!(closed, [None, Some(Some(40)), None, Some(None)]);
}

#[test]
fn another_nodes_word_and_the_hosts_traffic_do_not_count() {
    let mut book = book();
    let mut pod = manifest(running(-9000));
    pod["spec"]["hostNetwork"] = true.into();
    apply(&mut book, pod, 0);
    [0, 30].iter().for_each(|now| book.observe("other", &summary(-9000, *now), T + now));
    poll(&mut book, -9000, &[90, 120, 150]);
    assert_eq!(rows(&mut book)[0].used, None);
    assert_eq!(rows(&mut book)[0].pod.unwrap().sent, 0.0);
}

#[test]
fn a_row_has_the_unit_of_its_time_even_once_the_namespace_is_gone() {
    let mut book = book();
    apply(&mut book, manifest(running(-9000)), 0);
    poll(&mut book, -9000, &[0, 60]);
    let shop = |unit| from_value(json!({"metadata": {"name": "shop", "labels": {label::UNIT: unit}}})).unwrap();
    book.namespaces(Event::Apply(shop("taxi")), T);
    assert_eq!(rows(&mut book)[0].series.unit, "taxi");
    book.pods(Event::Delete(from_value(manifest(running(-9000))).unwrap()), T + 100);
    book.namespaces(Event::Delete(shop("market")), T + 100);
    assert_eq!(rows(&mut book)[0].series.unit, "market");
    assert!(book.labels.is_empty());
}

#[test]
fn what_a_pod_requests_as_a_whole_is_charged_once() {
    let mut book = book();
    let mut pod = manifest(running(-9000));
    pod["spec"]["resources"] = json!({"requests": {"cpu": "2"}});
    pod["spec"]["overhead"] = json!({"cpu": "250m"});
    pod["spec"]["initContainers"] =
        json!([{"name": "once", "restartPolicy": "Never", "resources": {"requests": {"cpu": "1"}}}]);
    pod["status"]["initContainerStatuses"] = json!([{"name": "sidecar", "state": running(-9000)}]);
    apply(&mut book, pod, 0);
    poll(&mut book, -9000, &[0]);
    let charged: Vec<_> = rows(&mut book).iter().map(|row| (row.requested.unwrap().cores, row.pod.is_some())).collect();
    assert_eq!(charged, [(2.25, true), (0.0, false)]);
}

#[test]
fn a_dead_node_is_not_charged_for_and_one_that_only_we_can_reach_is() {
    let mut book = book();
    apply(&mut book, manifest(running(-9000)), 0);
    let lost = json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": at(30)}]);
    let node = json!({"metadata": {"name": "n"}, "status": {"allocatable": {"cpu": "8"}, "conditions": lost}});
    book.nodes(Event::Apply(from_value(node).unwrap()), T + 30);
    let minutes = [(0, "other"), (60, "other"), (120, "n")].map(|(now, node)| {
        book.observe(node, &Summary::default(), T + now);
        let (measured, rows) = book.close(T + 3600).unwrap().unwrap();
        (rows.iter().filter(|row| row.pod.is_some()).count(), measured.allocatable.unwrap().cores)
    });
    assert_eq!(minutes, [(1, 8.0), (0, 0.0), (1, 8.0)]);
}

#[test]
fn a_pods_own_request_does_not_double_when_it_ends() {
    let mut book = book();
    apply(&mut book, manifest(running(0)), 0);
    let mut pod = manifest(ended(0, 30, "Completed"));
    pod["spec"]["resources"] = json!({"requests": {"cpu": "500m"}});
    apply(&mut book, pod, 30);
    poll(&mut book, 0, &[30]);
    assert_eq!(rows(&mut book)[0].requested.unwrap().cores, 0.5);
}

#[test]
fn a_start_that_moves_forward_does_not_charge_a_whole_life() {
    let mut book = book();
    apply(&mut book, manifest(running(-9000)), 0);
    poll(&mut book, -9000, &[0, 30]);
    let mut moved = summary_json(-9000, 60);
    moved["pods"][0]["containers"][0]["startTime"] = at(40).into();
    book.observe("n", &from_value(moved).unwrap(), T + 60);
    assert_quarter_core(&rows(&mut book)[0]);
}

#[test]
fn times_that_a_tenant_invents_break_no_watch() {
    let mut pod = manifest(json!({"running": {"startedAt": "9999-12-31T23:59:59Z"}}));
    pod["metadata"]["managedFields"] = json!([{"time": "9999-12-31T23:59:59Z"}]);
    assert!(from_value::<Node>(pod.clone()).is_ok() && from_value::<Namespace>(pod.clone()).is_ok());
    assert!(from_value::<Pod>(pod).unwrap().containers()[0].runs.is_empty());
}

#[test]
fn a_workload_is_the_top_controller() {
    for (kind, owner, pod, workload) in [
        ("ReplicaSet", "web-5d4f", "web-5d4f-x", "web"),
        ("ReplicaSet", "by-hand", "by-hand-x", "by-hand"),
        ("Job", "import-29970000", "import-29970000-x", "import"),
        ("Job", "backup-20261225", "backup-20261225-x", "backup-20261225"),
        ("Job", "backup-31122026", "backup-31122026-x", "backup-31122026"),
        ("Job", "migrate-2", "migrate-2-x", "migrate-2"),
        ("StatefulSet", "db", "db-0", "db"),
        ("Node", "node-1", "etcd-node-1", "etcd"),
    ] {
        let owner = json!({"apiVersion": "v1", "kind": kind, "name": owner, "uid": "u", "controller": true});
        let metadata = json!({"name": pod, "creationTimestamp": "2026-12-25T12:00:00Z", "labels": {"pod-template-hash": "5d4f"}, "ownerReferences": [owner]});
        assert_eq!(from_value::<Pod>(json!({"metadata": metadata})).unwrap().workload(), workload);
    }
}

#[test]
fn gpus_volumes_and_load_balancers_are_held_and_nodes_are_told_apart_by_priced_labels() {
    let mut book = book();
    book.classes = Classes(["pool".into(), "zone".into()].into());
    let allocatable = json!({"cpu": "8", "memory": "16Gi", "pods": "110", "nvidia.com/gpu": "4"});
    let node = json!({"metadata": {"name": "n", "labels": {"pool": "gpu", "os": "linux"}}, "status": {"allocatable": allocatable}});
    book.nodes(Event::Apply(from_value(node).unwrap()), T);
    let mut pod = manifest(running(30));
    pod["spec"]["containers"][0]["resources"]["requests"]["nvidia.com/gpu"] = "2".into();
    pod["spec"]["containers"][0]["resources"]["requests"]["example.test/made-up"] = "1M".into();
    apply(&mut book, pod, 30);
    for (name, phase) in [("one", "Bound"), ("two", "Released")] {
        let spec = json!({"capacity": {"storage": "10Gi"}, "storageClassName": "ssd", "claimRef": {"namespace": "shop", "name": "data"}});
        book.volumes(
            Event::Apply(
                from_value(json!({"metadata": {"name": name}, "spec": spec, "status": {"phase": phase}})).unwrap(),
            ),
            T,
        );
    }
    for (name, ingress) in [("door", json!([{"ip": "192.0.2.1"}])), ("pending", json!([]))] {
        let service =
            json!({"metadata": {"name": name, "namespace": "shop"}, "status": {"loadBalancer": {"ingress": ingress}}});
        book.services(Event::Apply(from_value(service).unwrap()), T);
    }
    poll(&mut book, 30, &[40]);
    let line = |row: &Row| {
        let (of, quantity) = (&row.series, row.requested.unwrap().cores);
        format!(
            "{} {} {} {} {quantity} {}s {}",
            of.namespace,
            of.workload,
            of.item.resource,
            of.item.class,
            row.seconds,
            row.pod.is_some()
        )
    };
    let expected = [
        "shop web  pool=gpu,zone= 0.5 30s true",
        "shop web nvidia.com/gpu pool=gpu,zone= 2 30s false",
        "  nodes:cpu pool=gpu,zone= 8 60s false",
        "  nodes:memory pool=gpu,zone= 16 60s false",
        "  nodes:nvidia.com/gpu pool=gpu,zone= 4 60s false",
        "  nodes:stock taken  1 60s false",
        " volume/two storage storage class=ssd 10 60s false",
        "shop claim/data storage storage class=ssd 10 60s false",
        "shop service/door loadbalancer  1 60s false",
    ];
    assert_eq!(rows(&mut book).iter().map(line).collect::<Vec<_>>(), expected);
}
