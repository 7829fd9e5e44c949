//! What is not a running container's own CPU and memory.

use meter::row::Row;
use meter::source::Classes;

use crate::history::{ALWAYS, GIB, History, Life};
use crate::reading::{assert_near, on_both, read, source, source_with};

#[test]
fn gpus_volumes_load_balancers_and_the_nodes_labels_are_read() {
    let (mut history, web) = (History::new(), Life::of("web"));
    history.pod(&web);
    for (series, value) in [
        (&*format!("kube_pod_container_resource_requests {} resource=nvidia_com_gpu unit=integer", web.labels()), 2.0),
        ("kube_node_labels node=n1 label_example_test_capacity_type=SPOT label_os=linux", 1.0),
        ("kube_node_status_allocatable node=n1 resource=cpu unit=core", 8.0),
        ("kube_node_status_allocatable node=n1 resource=memory unit=byte", 16.0 * GIB),
        ("kube_node_status_allocatable node=n1 resource=pods unit=integer", 110.0),
        ("kube_node_status_allocatable node=n1 resource=nvidia_com_gpu unit=integer", 4.0),
        ("kube_namespace_labels namespace=vault label_yanetes_io_unit=bank", 1.0),
        ("kube_service_status_load_balancer_ingress namespace=shop service=door ip=192.0.2.1", 1.0),
        ("kube_service_status_load_balancer_ingress namespace=shop service=door ip=192.0.2.2", 1.0),
    ] {
        history.add(series, ALWAYS, |_| value);
    }
    for (volume, bound) in [("one", 1.0), ("two", 0.0)] {
        for (metric, labels, value) in [
            ("capacity_bytes", "", 10.0 * GIB),
            ("info", " storageclass=ssd", 1.0),
            ("claim_ref", " claim_namespace=vault name=data", 1.0),
            ("status_phase", " phase=Bound", bound),
        ] {
            history
                .add(&format!("kube_persistentvolume_{metric} persistentvolume={volume}{labels}"), ALWAYS, |_| value);
        }
    }
    on_both(&history, |server| {
        let source = source(server).with_classes(Classes(["example.test/capacityType".into()].into()));
        let read = read(&source, history.minutes(5, 6)).unwrap();
        let line = |Row { series, requested, .. }: &Row| {
            let class = series.item.class.replace("example.test/capacityType", "type");
            format!(
                "{} {} {} {class} {:.3}",
                series.unit,
                series.workload,
                series.item.resource,
                requested.unwrap().cores
            )
        };
        let expected = [
            "mapped web  type=SPOT 1.000",
            "  nodes:cpu type=SPOT 8.000",
            "  nodes:memory type=SPOT 16.000",
            "  nodes:nvidia_com_gpu type=SPOT 4.000",
            "  nodes:stock taken  1.000",
            "bank claim/data storage storage class=ssd 10.000",
            "mapped service/door loadbalancer  1.000",
            "mapped web nvidia_com_gpu type=SPOT 2.000",
            "unassigned volume/two storage storage class=ssd 10.000",
        ];
        assert_eq!(read.rows.iter().chain(&read.held).map(line).collect::<Vec<_>>(), expected);
    });
}

#[test]
fn init_containers_that_no_scrape_saw_and_a_pods_own_requests_are_charged() {
    let mut history = History::new();
    let (web, whole) = (Life { ran: 312..=3600, ..Life::of("web") }, Life::of("whole"));
    history.cadvisor(&web);
    history.kube_state(&web, 302..=3600);
    let [started, initialised] = [302, 312].map(|second| history.time(second));
    history.add(&format!("kube_pod_start_time {}", web.pod_labels()), 302..=3600, |_| started);
    history.add(&format!("kube_pod_status_initialized_time {}", web.pod_labels()), 312..=3600, |_| initialised);
    for (name, cores) in [("fetch", 2.0), ("migrate", 4.0)] {
        let labels = format!("{} container={name}", web.pod_labels());
        history.add(&format!("kube_pod_init_container_status_running {labels}"), 302..=3600, |_| 0.0);
        history.add(&format!("kube_pod_init_container_resource_requests {labels} resource=cpu"), 302..=3600, |_| cores);
    }
    history.pod(&whole);
    history.scraper = ("job=scheduler", 0);
    history.add("up namespace=kube-system", ALWAYS, |_| 1.0);
    // The scheduler sets aside the most that a pod needs at once.
    for (pod, cores) in [(&web, 4.0), (&whole, 3.0)] {
        history.add(&format!("kube_pod_resource_request {} resource=cpu", pod.pod_labels()), ALWAYS, |_| cores);
    }
    on_both(&history, |server| {
        let source = source_with(server, serde_json::json!({"kubeStateLabels": {"job": "a"}})).unwrap();
        let read = read(&source, history.minutes(5, 7)).unwrap();
        assert_near([read.charged("web")[2], read.charged("whole")[2]], [5.0 * 2.0 + 5.0 * 4.0 + 108.0, 360.0]);
    });
}
