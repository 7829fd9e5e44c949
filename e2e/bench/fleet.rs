//! `ya fleet status` over 100 contexts, of which some are dead. The live ones all lead to this cluster.

use std::net::TcpListener;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use yanetes_e2e::command::{repository, run as run_line};
use yanetes_e2e::free_address;
use yanetes_e2e::install::Turn;

use crate::results::{Results, Samples, Target};

const CONTEXTS: usize = 100;
const DEAD: usize = 10;
const TIME_OUT_MS: f64 = 10_000.0;

pub(crate) fn run(results: &mut Results, rounds: usize) -> Result<()> {
    let (_turn, folder) = (Turn::shared(), tempfile::tempdir()?);
    let own = run_line("kubectl config view --raw --flatten --minify -o json").json();
    // The kernel takes its connections, and nobody answers them.
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let (mut config, mut members) = (json!({"clusters": [], "users": [], "contexts": []}), Vec::new());
    for number in 0..CONTEXTS + DEAD {
        let (name, mut cluster) = (format!("c{number}"), own["clusters"][0]["cluster"].clone());
        let (health, address) = match number / DEAD {
            0 => ("silent", Some(silent.local_addr()?)),
            1 => ("refusing", Some(free_address())),
            _ => ("live", None),
        };
        address.into_iter().for_each(|address| cluster["server"] = format!("https://{address}").into());
        let context = json!({"cluster": name, "user": name});
        for (kind, value) in [("cluster", cluster), ("user", own["users"][0]["user"].clone()), ("context", context)] {
            config[format!("{kind}s")]
                .as_array_mut()
                .into_iter()
                .for_each(|all| all.push(json!({"name": name, kind: value})));
        }
        members.push(json!({"context": name, "labels": {"health": health}}));
    }
    let (kubeconfig, fleet) = (folder.path().join("kubeconfig"), folder.path().join("fleet.yaml"));
    std::fs::write(&kubeconfig, config.to_string())?;
    std::fs::write(
        &fleet,
        json!({"floors": repository().join("examples/floor.yaml"), "clusters": members}).to_string(),
    )?;

    let cases = [("context=c99", 1), ("health!=silent", CONTEXTS - DEAD), ("health!=refusing", CONTEXTS - DEAD)];
    let mut times = <[Samples; 3]>::default();
    for turn in (0..rounds).flat_map(|round| (round..round + cases.len()).map(|turn| turn % 3)) {
        let ((selector, live), started) = (cases[turn], Instant::now());
        let (kubeconfig, fleet) = (kubeconfig.display(), fleet.display());
        let status =
            run_line(&format!("ya --kubeconfig {kubeconfig} fleet status --fleet-file {fleet} -l {selector} -o json"));
        times[turn].0.push(started.elapsed().as_secs_f64() * 1000.0);
        let report: Value = serde_json::from_str(&status.stdout)?;
        let healthy =
            report["contexts"].as_array().into_iter().flatten().filter(|one| one["result"]["health"] == "ok").count();
        ensure!(healthy == live, "{healthy} contexts of {live} were healthy");
    }
    let time_out = Samples(vec![TIME_OUT_MS; rounds]);
    results.add(
        "fleet: ms for 100 contexts of which 10 never answer, against the time-out",
        &times[2],
        Some(&time_out),
        Target::RatioAtMost(2.0),
    );
    results.add(
        "fleet: ms for 100 contexts of which 10 refuse, against one live context",
        &times[1],
        Some(&times[0]),
        Target::None,
    );
    Ok(())
}
