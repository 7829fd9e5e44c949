//! Benchmarks, each beside its baseline in the same run. `cargo xtask bench` builds and starts what they need.
//!
//! A failed request or a wrong count ends the run, but for a lost race for a quota, which is counted.
//! docs/design/performance.md gives the method and the figures.

mod admission;
mod bystander;
mod collect;
mod crowd;
mod dummy;
mod fleet;
mod flood;
mod hiring;
mod ledger;
mod memory;
mod meter;
mod pods;
mod process;
mod profile;
mod rank;
mod replay;
mod requests;
mod results;
mod scale;
mod schedule;
mod search;
mod verdicts;
mod wait;
mod webhook;
mod yapi;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use yanetes_e2e::command::run;

use self::results::Results;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Name {
    Admission,
    Flood,
    Webhook,
    Bystander,
    Hiring,
    Verdicts,
    Rank,
    Meter,
    Collect,
    Replay,
    Yapi,
    YapiCluster,
    Search,
    Fleet,
    Ledger,
    Crowd,
    Scale,
    Schedule,
}

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// The default is all but `crowd`, which leaves too much behind for the others.
    names: Vec<Name>,
    /// Fail unless every target is met.
    #[arg(long)]
    check: bool,
    /// How many times each contender is measured, in turn with the others. The longest benchmarks stop sooner.
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Run `verdicts`, `meter`, `collect`, `yapi` and `yapi-cluster` on little data, to try the benchmark itself. The targets are not meant for that.
    #[arg(long)]
    small: bool,
    /// A folder of Bitbrains traces for `replay`. Without one, the usage is synthetic.
    #[arg(long)]
    traces: Option<std::path::PathBuf>,
    #[arg(long, hide = true)]
    meter_job: Option<String>,
}

fn main() -> Result<ExitCode> {
    let Options { names, check, rounds, small, traces, meter_job } = Options::parse();
    if let Some(job) = meter_job {
        return meter::work(&job).map(|()| ExitCode::SUCCESS);
    }
    yanetes_e2e::install::WITH_METER.store(false, std::sync::atomic::Ordering::SeqCst);
    let mut results = Results::default();
    let is_chosen = |name: &Name| names.contains(name) || (names.is_empty() && *name != Name::Crowd);
    // Those that leave simulated nodes behind come last.
    for name in Name::value_variants().iter().filter(|name| is_chosen(name)) {
        match name {
            Name::Admission => admission::run(&mut results, rounds.into(), None)?,
            Name::Flood => flood::run(&mut results, rounds.into())?,
            Name::Webhook => webhook::run(&mut results, rounds.into())?,
            Name::Bystander => bystander::run(&mut results, rounds.into())?,
            Name::Hiring => hiring::run(&mut results, rounds.into())?,
            Name::Verdicts => verdicts::run(&mut results, small)?,
            Name::Rank => rank::run(&mut results, rounds.into())?,
            Name::Meter => meter::run(&mut results, rounds.into(), small)?,
            Name::Collect => collect::run(&mut results, small)?,
            Name::Replay => replay::run(&mut results, traces.as_deref())?,
            Name::Yapi => yapi::run(&mut results, rounds.into(), small)?,
            Name::YapiCluster => yapi::run_cluster(&mut results, rounds.into(), small)?,
            Name::Search => search::run(&mut results, rounds.into())?,
            Name::Fleet => fleet::run(&mut results, rounds.into())?,
            Name::Ledger => ledger::run(&mut results)?,
            Name::Crowd => crowd::run(&mut results, rounds.into())?,
            Name::Scale => scale::run(&mut results, !is_chosen(&Name::Schedule))?,
            Name::Schedule => schedule::run(&mut results)?,
        }
        // The later ones are long, and one that fails must not lose these.
        eprintln!("{results}");
    }
    let stands_alone =
        |name: &Name| matches!(name, Name::Meter | Name::Collect | Name::Replay | Name::Yapi | Name::YapiCluster);
    let kubernetes = match !names.is_empty() && names.iter().all(stands_alone) {
        true => "No cluster".into(),
        false => format!("Kubernetes {}", run("kubectl get --raw /version").json()["gitVersion"]),
    };
    println!("{results}\n\n{kubernetes}, {} cores, up to {rounds} rounds.", std::thread::available_parallelism()?);
    Ok(if check && results.missed() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
