//! The real program's memory on a very large cluster.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::history::{History, Life};
use crate::reading::{meter_backfill, open, settings, totals, victoria};

#[test]
#[ignore = "a measurement that takes minutes; docs/meter-sources.md gives its command"]
fn a_minute_of_very_many_containers_fits_in_256_mib() {
    let containers: u32 = std::env::var("CONTAINERS").map_or(100_000, |count| count.parse().unwrap());
    let (server, folder, start) = (victoria(&[]), tempfile::tempdir().unwrap(), History::new().start);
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
    let period = History::starting(start).minutes(0, 1);
    let (started, mut peak_kib) = (Instant::now(), 0_u32);
    let mut meter = meter_backfill(folder.path(), settings(&server, json!({})), period).spawn().unwrap();
    while meter.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", meter.id())).unwrap();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak_kib = peak.unwrap_or(peak_kib);
        std::thread::sleep(Duration::from_millis(10));
    }
    eprintln!("{containers} containers: {} MiB at most, {:.1?}", peak_kib / 1024, started.elapsed());
    assert_eq!(totals(&open(folder.path()), period, &[], None)[0].totals.used_seconds, f64::from(containers) * 60.0);
    assert!((1..256 * 1024).contains(&peak_kib));
}
