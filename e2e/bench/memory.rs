//! `superapp`'s memory: idle, and with 1000 pods in 100 enabled namespaces.

use anyhow::Result;
use serde_json::json;
use yanetes_e2e::command::{run as command, run_with};
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::{eventually_eq, objects, operator};

use crate::pods::{self, Creator};
use crate::process::Process;
use crate::results::{Results, Samples, Target};

const NAMESPACES: usize = 100;
const PODS: usize = 1000;
const MIB: f64 = 1024.0 * 1024.0;

/// The larger of the replicas.
pub(crate) fn ours(metric: &str) -> Samples {
    let each = operator::replicas().into_iter().map(|replica| operator::sum(&operator::metrics(&replica), metric, &[]));
    Samples(vec![each.fold(0.0, f64::max) / MIB])
}

pub(crate) fn controller_manager(read: fn(Process) -> Result<f64>) -> Result<Samples> {
    Ok(Samples(vec![read(Process::controller_manager()?)?]))
}

pub(crate) fn run(results: &mut Results) -> Result<()> {
    let first = Namespace::new("memory");
    first.owner.ya("enable").ok();
    // Long enough for every timer and watch to have come round once.
    std::thread::sleep(std::time::Duration::from_secs(65));
    let resident = ours("process_resident_memory_bytes");
    results.add(
        "memory: MiB when idle, against the controller manager",
        &resident,
        Some(&controller_manager(Process::resident_mib)?),
        Target::Under(25.0),
    );

    let names: Vec<String> = (0..NAMESPACES).map(|n| format!("{}-{n}", first.namespace)).collect();
    let manifests = names.iter().map(|name| {
        let mut policy = objects::policy(json!({"hiring": {"enabled": true}, "taxi": {"enabled": true}}));
        policy["metadata"]["namespace"] = name.as_str().into();
        format!("{}{policy}", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
    });
    run_with("kubectl create -f -", manifests.collect::<String>()).ok();
    let count = |template: &str, wanted: &str| {
        command(&format!("kubectl get {template}")).ok().split(' ').filter(|word| *word == wanted).count()
    };
    eventually_eq(NAMESPACES + 1, || count("namespacepolicies -A -o jsonpath={..conditions[0].status}", "True"));
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    Creator::new()?.create(&pods::sample(10), &names, PODS)?;
    eventually_eq(NAMESPACES, || count(r"resourcequotas -A -o 'jsonpath={..status.hard.requests\.cpu}'", "1481m"));
    eventually_eq(2.0 * PODS as f64, || operator::total("yanetes_hiring_held_pods", &[]));

    let what = format!("memory: MiB at its peak, {PODS} pods in {NAMESPACES} namespaces");
    results.add(
        &what,
        &ours("process_resident_memory_peak_bytes"),
        Some(&controller_manager(Process::peak_mib)?),
        Target::Under(100.0),
    );
    command(&format!("kubectl delete namespaces {} --timeout=10m", names.join(" "))).ok();
    Ok(())
}
