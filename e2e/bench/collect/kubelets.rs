//! Stand-ins for kubelets, each on a loopback port of its own. They answer `/stats/summary` and `/metrics/resource` with
//! the fields that Kubernetes publishes for those.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use jiff::Timestamp;
use parking_lot::Mutex;
use serve::shutdown::Shutdown;
use serve::tls::Tls;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

pub(super) const PODS_OF_EACH: usize = 10;
pub(super) const CONTAINERS: [&str; 2] = ["app", "proxy"];
/// What each container uses.
pub(super) const CORES: f64 = 0.25;
const BYTES: u64 = 200 << 20;

pub(super) struct Kubelets {
    pub(super) ports: Vec<u16>,
    pub(super) certificate: String,
    /// Since when every container has run.
    pub(super) started: Timestamp,
    /// When each summary was asked for.
    pub(super) asked: Arc<Mutex<Vec<Timestamp>>>,
    _runtime: Runtime,
}

/// The namespace and the name.
pub(super) fn pod(number: usize) -> [String; 2] {
    [format!("namespace-{}", number % 3000 % 500), format!("service-{}-5d4f7c9b8d-{number}", number % 3000)]
}

fn pods(node: usize) -> impl Iterator<Item = [String; 2]> {
    (node * PODS_OF_EACH..(node + 1) * PODS_OF_EACH).map(pod)
}

fn summary(node: usize, started: Timestamp, now: Timestamp) -> String {
    let (age, time) = (now.duration_since(started).as_secs_f64(), format!(r#""time":"{now}""#));
    let (used, sent) = ((age * CORES * 1e9) as u64, (age * 1e4) as u64);
    let usage = format!(
        r#""startTime":"{started}","cpu":{{{time},"usageNanoCores":250000000,"usageCoreNanoSeconds":{used}}},"memory":{{{time},"availableBytes":{BYTES},"usageBytes":{BYTES},"workingSetBytes":{BYTES},"rssBytes":{BYTES},"pageFaults":123456,"majorPageFaults":12}},"swap":{{{time},"swapAvailableBytes":0,"swapUsageBytes":0}}"#
    );
    let disk = format!(
        r#"{{{time},"availableBytes":71234567890,"capacityBytes":101234567890,"usedBytes":40960,"inodesFree":6123456,"inodes":6553600,"inodesUsed":12}}"#
    );
    let containers =
        CONTAINERS.map(|name| format!(r#"{{"name":"{name}",{usage},"rootfs":{disk},"logs":{disk}}}"#)).join(",");
    let interface = format!(r#""name":"eth0","rxBytes":{sent},"rxErrors":0,"txBytes":{sent},"txErrors":0"#);
    let pod = |[namespace, name]: [String; 2]| {
        format!(
            r#"{{"podRef":{{"name":"{name}","namespace":"{namespace}","uid":"00000000-0000-0000-0000-000000000000"}},{usage},"containers":[{containers}],"network":{{{time},{interface},"interfaces":[{{{interface}}}]}},"volume":[{disk}],"ephemeral-storage":{disk},"process_stats":{{"process_count":3}}}}"#
        )
    };
    format!(r#"{{"node":{{{usage},"fs":{disk}}},"pods":[{}]}}"#, pods(node).map(pod).collect::<Vec<_>>().join(","))
}

fn metrics(node: usize, started: Timestamp, now: Timestamp) -> String {
    let (used, mut page) = (now.duration_since(started).as_secs_f64() * CORES, String::new());
    for [namespace, name] in pods(node) {
        let pod = format!(r#"namespace="{namespace}",pod="{name}""#);
        let containers = CONTAINERS.map(|container| ("container", format!(r#"container="{container}",{pod}"#)));
        for (level, labels) in containers.into_iter().chain([("pod", pod)]) {
            let _ = writeln!(
                page,
                "{level}_cpu_usage_seconds_total{{{labels}}} {used}\n{level}_memory_working_set_bytes{{{labels}}} {BYTES}"
            );
        }
    }
    page
}

impl Kubelets {
    pub(super) fn start(count: usize) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
        let (certificate, tls) = (issued.cert.pem(), Tls::new(None)?);
        tls.load(certificate.as_bytes(), issued.signing_key.serialize_pem().as_bytes())?;
        let (started, asked) =
            (Timestamp::from_second(Timestamp::now().as_second() - 3600)?, Arc::<Mutex<Vec<_>>>::default());
        let mut ports = Vec::new();
        for node in 0..count {
            let (listener, asked) = (runtime.block_on(TcpListener::bind("127.0.0.1:0"))?, asked.clone());
            ports.push(listener.local_addr()?.port());
            let answer = async move || {
                asked.lock().push(Timestamp::now());
                summary(node, started, Timestamp::now())
            };
            let router = Router::new().route("/stats/summary", get(answer));
            let router = router.route("/metrics/resource", get(async move || metrics(node, started, Timestamp::now())));
            runtime.spawn(serve::http::serve(listener, router, Some(tls.clone()), Shutdown::default()));
        }
        Ok(Self { ports, certificate, started, asked, _runtime: runtime })
    }
}
