//! A large cluster's minute, from a real VictoriaMetrics into the embedded store.

use anyhow::Result;
use serde_json::{Value, json};

use super::history::{History, Life};
use super::job::Job;
use super::server::Server;
use crate::results::{Results, Samples, Target};

pub(super) fn run(results: &mut Results, store: Value, containers: usize) -> Result<()> {
    let (server, start) = (Server::start("victoria-metrics"), History::new().start);
    for namespace in 0..containers / 1000 {
        let mut history = History::starting(start);
        history.interval = 60;
        for pod in 0..500 {
            let (namespace, workload) = (format!("team-{namespace}"), format!("service-{}-5d4f7c9b8d", pod / 10));
            let life = Life { namespace, ran: 0..=60, ..Life::of(&format!("{workload}-{pod:05}")) };
            history.pod(&life);
            history.pod(&Life { container: "proxy", ..life.clone() });
            let (labels, ran) = (life.pod_labels(), life.ran);
            history.add(
                &format!("kube_pod_owner {labels} owner_kind=ReplicaSet owner_name={workload}"),
                ran.clone(),
                |_| 1.0,
            );
            for way in ["transmit", "receive"] {
                history.add(
                    &format!("container_network_{way}_bytes_total {labels} interface=eth0"),
                    ran.clone(),
                    |t| t as f64,
                );
            }
        }
        history.load(&server);
    }
    let source = json!({"cluster": "east", "environment": "prod", "url": server.url()});
    let outcome = Job::Collect { store, source, minute: start.0, containers }.apart()?;
    let what = |figure| format!("meter: VictoriaMetrics, {figure} to collect a minute of {containers} containers");
    results.add(&what("seconds"), &Samples(outcome.seconds), None, Target::Under(60.0));
    results.add(&what("peak MiB"), &Samples(vec![outcome.peak_mib]), None, Target::Under(256.0));
    Ok(())
}
