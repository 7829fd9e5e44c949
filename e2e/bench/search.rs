//! `ya get pods` against `kubectl get pods`, each from its start to its exit.

use std::time::Instant;

use anyhow::{Result, ensure};
use yanetes_e2e::eventually_eq;
use yanetes_e2e::namespace::Namespace;

use crate::pods::{self, Creator};
use crate::results::{Results, Samples, Target};

const PODS: usize = 10_000;

pub(crate) fn run(results: &mut Results, rounds: usize) -> Result<()> {
    let shop = Namespace::new("search");
    shop.owner.ya("enable search").ok();
    Creator::new()?.create(&pods::sample(10), &[&shop.namespace], PODS)?;
    let listed = |text: &str| text.lines().filter(|line| line.starts_with("bench-")).count();
    eventually_eq(PODS, || listed(&shop.viewer.ya("get pods").ok()));

    let mut times = <[Samples; 2]>::default();
    for turn in (0..rounds).flat_map(|round| [round % 2, 1 - round % 2]) {
        let started = Instant::now();
        let text = if turn == 0 { shop.viewer.ya("get pods") } else { shop.viewer.kubectl("get pods") }.ok();
        times[turn].0.push(started.elapsed().as_secs_f64() * 1000.0);
        ensure!(listed(&text) == PODS, "{} pods were listed", listed(&text));
    }
    results.add(
        "search: ms to list 10,000 pods, against kubectl",
        &times[0],
        Some(&times[1]),
        Target::RatioAtMost(1.0),
    );
    pods::delete_all(&shop);
    Ok(())
}
