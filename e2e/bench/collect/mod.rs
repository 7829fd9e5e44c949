//! The real meter collects a large cluster from its kubelets, and then a real Prometheus scrapes the same ones. The API
//! server is real too, and needs no lab.

mod kubelets;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use api::meter::{AskUsage, Scope};
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use meter::report::{Meter, usage};
use meter::store::embedded::Embedded;
use meter::time::Minute;
use serde_json::json;
use yanetes_e2e::client::Client;
use yanetes_e2e::free_address;
use yanetes_e2e::objects::simulated_node;

use self::kubelets::{CONTAINERS, CORES, Kubelets, PODS_OF_EACH};
use crate::meter::server;
use crate::process::Process;
use crate::requests::{node_name, post, write_each};
use crate::results::{Results, Samples, Target};
use crate::yapi::api_server;
use crate::yapi::servers::{Contender, Server, on_path};

/// How many whole minutes of each contender are measured.
const MINUTES: i64 = 2;

struct Run {
    first: Minute,
    cpu_seconds: Samples,
    peak_mib: Samples,
}

async fn populate(api: &Client, kubelets: &Kubelets) -> Result<()> {
    let account = json!({"metadata": {"name": "yanetes-meter-kubelets"}});
    write_each(api, 0..500, |n| post("/api/v1/namespaces", &json!({"metadata": {"name": format!("namespace-{n}")}})))
        .await?;
    write_each(api, 0..1, |_| post("/api/v1/namespaces/namespace-0/serviceaccounts", &account)).await?;
    let node = |number: usize| {
        let mut node = simulated_node(&node_name(number));
        node["status"]["addresses"] = json!([{"type": "InternalIP", "address": "127.0.0.1"}]);
        node["status"]["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": kubelets.ports[number]}});
        post("/api/v1/nodes", &node)
    };
    write_each(api, 0..kubelets.ports.len(), node).await?;

    let requests = json!({"requests": {"cpu": "300m", "memory": "256Mi"}});
    let containers = CONTAINERS.map(|name| json!({"name": name, "image": "example.test/app", "resources": requests}));
    let create = |number: usize| {
        let [namespace, name] = kubelets::pod(number);
        let set = name.rsplit_once('-').map(|(set, _)| set);
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set, "uid": "1", "controller": true});
        let metadata = json!({"name": name, "labels": {"pod-template-hash": "5d4f7c9b8d"}, "ownerReferences": [owner]});
        let spec = json!({"nodeName": node_name(number / PODS_OF_EACH), "containers": containers});
        post(&format!("/api/v1/namespaces/{namespace}/pods"), &json!({"metadata": metadata, "spec": spec}))
    };
    let statuses = CONTAINERS.map(|name| json!({"name": name, "state": {"running": {"startedAt": kubelets.started}}}));
    let running = Patch::Merge(json!({"status": {"phase": "Running", "containerStatuses": statuses}}));
    let start = |number: usize| {
        let [namespace, name] = kubelets::pod(number);
        let pods = kube::core::Request::new(format!("/api/v1/namespaces/{namespace}/pods"));
        Ok(pods.patch_subresource("status", &name, &PatchParams::default(), &running)?)
    };
    let pods = 0..kubelets.ports.len() * PODS_OF_EACH;
    write_each(api, pods.clone(), create).await?;
    write_each(api, pods, start).await.map(drop)
}

fn sleep_until(time: Timestamp) {
    std::thread::sleep(Timestamp::now().duration_until(time).try_into().unwrap_or_default());
}

/// It first has a minute or more to find its targets.
fn watch(process: Process) -> Result<Run> {
    let (first, mut readings) = (Minute::now() + 2, Vec::new());
    for minute in 0..=MINUTES {
        sleep_until((first + minute).start());
        readings.push(process.cpu_seconds()?);
    }
    let cpu_seconds = Samples(readings.windows(2).map(|pair| pair[1] - pair[0]).collect());
    Ok(Run { first, cpu_seconds, peak_mib: Samples(vec![process.peak_mib()?]) })
}

fn ours(folder: &Path, kubelets: &Kubelets, containers: usize) -> Result<Run> {
    std::fs::write(folder.join("kubelets.crt"), &kubelets.certificate)?;
    std::fs::write(
        folder.join("meter.json"),
        json!({"kubelets": {"caFile": "kubelets.crt"}, "store": {"folder": "store"}}).to_string(),
    )?;
    let (program, address) = (std::env::current_exe()?.with_file_name("meter"), free_address());
    let arguments = format!(
        "KUBECONFIG=kubeconfig {} --config meter.json --namespace namespace-0 serve --pod-ip 127.0.0.1 --listen {address}",
        program.display()
    );
    let meter = Server::start("meter", &on_path("env").context("env is not on the PATH")?, &arguments, folder)?;
    let run = watch(meter.process()).with_context(|| meter.last_words())?;

    let store =
        Meter::new(Arc::new(Embedded::open(&folder.join("store"), Default::default())?), "local", Default::default());
    let ask = AskUsage { from: Some(run.first.start()), to: Some((run.first + 1).start()), ..AskUsage::default() };
    let total = usage::answer(store.view(&Scope::Everything), &ask)?.total;
    let is_right = total.used.is_some_and(|used| (used.cores / CORES / containers as f64 - 1.0).abs() < 0.01);
    ensure!(
        is_right && total.pods.round() as usize * CONTAINERS.len() == containers,
        "{total:?} from {}",
        meter.last_words()
    );
    Ok(run)
}

fn theirs(kubelets: &Kubelets, containers: usize) -> Result<Run> {
    let mut prometheus = server::Server::stopped("prometheus", &[]);
    let targets: Vec<_> = kubelets.ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
    let job = json!({
        "job_name": "kubelet", "scrape_interval": "30s", "scheme": "https", "metrics_path": "/metrics/resource",
        "tls_config": {"insecure_skip_verify": true}, "static_configs": [{"targets": targets}],
    });
    std::fs::write(prometheus.folder().join("prometheus.yml"), json!({"scrape_configs": [job]}).to_string())?;
    prometheus.restart();
    let run = watch(Process(prometheus.id().context("Prometheus has ended")?))?;
    let query = format!("{}/api/v1/query?query=count(container_memory_working_set_bytes)", prometheus.url());
    let (_, answer) = server::call(&query, &[], &json!({}));
    ensure!(answer["data"]["result"][0]["value"][1] == containers.to_string().as_str(), "wrong counts: {answer}");
    Ok(run)
}

pub(crate) fn run(results: &mut Results, small: bool) -> Result<()> {
    let kubelets = Kubelets::start(if small { 50 } else { 5000 })?;
    let containers = kubelets.ports.len() * PODS_OF_EACH * CONTAINERS.len();
    let ours = {
        let store = Contender::etcd()?.start()?;
        let (server, api) = api_server::start(&store)?;
        api.runtime.block_on(populate(&api, &kubelets)).with_context(|| server.last_words())?;
        ours(store.folder.path(), &kubelets, containers)?
    };
    // A round of questions starts at each half minute.
    let asked = std::mem::take(&mut *kubelets.asked.lock());
    let round = |start: Timestamp| -> Result<f64> {
        let own = || asked.iter().filter(|time| (start..start + Duration::from_secs(30)).contains(time));
        ensure!(own().count() == kubelets.ports.len(), "only {} kubelets were asked in a round", own().count());
        Ok(own().max().map_or(0.0, |last| last.duration_since(start).as_secs_f64()))
    };
    let minute =
        |at: i64| Ok(round((ours.first + at).start())? + round((ours.first + at).start() + Duration::from_secs(30))?);
    let seconds = Samples((0..MINUTES).map(minute).collect::<Result<_>>()?);
    let theirs = theirs(&kubelets, containers)?;

    let what = |figure: &str| format!("collect: {containers} containers, {figure}");
    results.add(&what("seconds of a minute spent asking"), &seconds, None, Target::Under(30.0));
    results.add(&what("peak MiB, against Prometheus"), &ours.peak_mib, Some(&theirs.peak_mib), Target::Under(256.0));
    let cpu = what("CPU seconds a minute, against Prometheus");
    results.add(&cpu, &ours.cpu_seconds, Some(&theirs.cpu_seconds), Target::RatioAtMost(1.0));
    Ok(())
}
