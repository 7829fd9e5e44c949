//! `yapi` against etcd and kine on the same disk: alone, and under an API server. Neither needs a cluster.

pub(crate) mod api_server;
mod cluster;
mod direct;
mod lists;
pub(crate) mod servers;

use anyhow::{Context, Result, ensure};

use self::servers::{Contender, Store};
use crate::results::{Results, Samples, Target};

/// A round of `yapi-cluster` takes minutes.
const CLUSTER_ROUNDS: usize = 3;

const FASTER: Target = Target::RatioAtLeast(2.0);
const SMALLER: Target = Target::RatioAtMost(0.25);
const NO_FEWER: Target = Target::RatioAtLeast(1.0);
const NO_MORE: Target = Target::RatioAtMost(1.0);

/// One measurement of one store in one round.
struct Figure {
    what: String,
    value: f64,
    target: Target,
    /// For a list, what answered it. That can differ between the stores.
    source: Option<&'static str>,
}

impl Figure {
    fn new(what: impl Into<String>, value: f64, target: Target) -> Self {
        Self { what: what.into(), value, target, source: None }
    }
}

pub(crate) fn run(results: &mut Results, rounds: usize, small: bool) -> Result<()> {
    compare(results, "yapi", rounds, |store| direct::measure(store, small))
}

pub(crate) fn run_cluster(results: &mut Results, rounds: usize, small: bool) -> Result<()> {
    compare(results, "yapi-cluster", rounds.min(CLUSTER_ROUNDS), |store| cluster::measure(store, small))
}

fn compare(
    results: &mut Results,
    name: &str,
    rounds: usize,
    measure: impl Fn(&Store) -> Result<Vec<Figure>>,
) -> Result<()> {
    let contenders = [Contender::yapi()?, Contender::etcd()?, Contender::kine()?];
    let mut measured = <[Vec<Vec<Figure>>; 3]>::default();
    for round in 0..rounds {
        for turn in (round..).take(contenders.len()).map(|turn| turn % contenders.len()) {
            let (label, store) = (&contenders[turn].label, contenders[turn].start()?);
            let figures = measure(&store).with_context(|| format!("{name} failed on {}", store.server.last_words()))?;
            let values: Vec<f64> = figures.iter().map(|figure| figure.value).collect();
            eprintln!("{name}: round {} of {rounds}, {label}: {values:.1?}", round + 1);
            measured[turn].push(figures);
        }
    }
    let [ours, etcd, kine] = &measured;
    report(results, &format!("{name}, against {}", contenders[1].label), [ours, etcd], |target| target)?;
    // Only etcd is to be beaten by a margin.
    report(results, &format!("{name}, against {}", contenders[2].label), [ours, kine], |target| match target {
        Target::RatioAtLeast(_) => NO_FEWER,
        Target::RatioAtMost(_) => NO_MORE,
        other => other,
    })
}

fn report(results: &mut Results, title: &str, measured: [&[Vec<Figure>]; 2], aim: fn(Target) -> Target) -> Result<()> {
    for (index, Figure { what, target, .. }) in measured[0][0].iter().enumerate() {
        let sources = measured.map(|rounds| rounds[0][index].source);
        let is_steady = |turn: usize| measured[turn].iter().all(|round| round[index].source == sources[turn]);
        ensure!(is_steady(0) && is_steady(1), "{what}: the rounds were not answered from the same place");
        let source = match sources {
            [Some(ours), Some(theirs)] if ours != theirs => format!(", from {ours} (the baseline's from {theirs})"),
            [Some(both), _] => format!(", from {both}"),
            _ => String::new(),
        };
        let samples = measured.map(|rounds| Samples(rounds.iter().map(|round| round[index].value).collect()));
        results.add(&format!("{title}: {what}{source}"), &samples[0], Some(&samples[1]), aim(*target));
    }
    Ok(())
}
