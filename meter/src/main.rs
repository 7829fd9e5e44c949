//! `meter`: collects, stores and reports who used what.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use meter::config::Config;
use meter::source::prometheus::Prometheus;
use meter::source::{Classes, backfill};
use meter::store::embedded::Embedded;
use meter::store::retention;
use meter::time::{Minute, Period};

/// A minute is written on whichever thread is free, and glibc would keep a minute's memory for each of them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about = "Collects, stores and reports who used what")]
struct Cli {
    /// The configuration, in YAML. Without one, there is an embedded store and no source.
    #[arg(long, global = true, env = "METER_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The namespace that the chart is installed in.
    #[arg(long, hide = true)]
    namespace: Option<String>,
    /// error, warn, info, debug or trace.
    #[arg(long, global = true, default_value = "info")]
    log_level: tracing::Level,
    /// Log one JSON object a line.
    #[arg(long, global = true)]
    log_json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Collect, and answer questions.
    Serve(meter::options::Options),
    /// Load history from VictoriaMetrics or Prometheus. Loading it again changes no total.
    Backfill {
        /// A time such as 2026-10-01, 2026-10-01T12:00:00Z or 7d, which is seven days ago.
        #[arg(long, value_parser = moment)]
        from: Timestamp,
        #[arg(long, value_parser = moment, default_value = "now")]
        to: Timestamp,
        /// Only this cluster's.
        #[arg(long)]
        cluster: Option<String>,
    },
    /// Copy the embedded store, even while it runs.
    Backup {
        /// A file that does not exist yet, or - for standard output.
        file: PathBuf,
    },
    /// Put the configuration's shorter retention in force, and delete what is past it. It says what, and asks first.
    ConfirmRetention {
        /// Do not ask.
        #[arg(long)]
        yes: bool,
    },
}

fn moment(text: &str) -> Result<Timestamp, rules::moment::Error> {
    rules::moment::parse(text, Timestamp::now())
}

fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(Cli { config, namespace, log_level, log_json, command }: Cli) -> Result<()> {
    let _log = serve::log::init(log_level, log_json);
    let read = |file: PathBuf| Config::read(&file).with_context(|| format!("cannot use {}", file.display()));
    let config = config.map(read).transpose()?.unwrap_or_default();
    match command {
        Command::Serve(options) => {
            let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
            let result = runtime.block_on(meter::run::serve(config, namespace, options));
            // The collectors never end by themselves.
            runtime.shutdown_background();
            result
        }
        Command::Backfill { from, to, cluster } => {
            load(config, Period { from: Minute::containing(from), to: Minute::containing(to) }, cluster.as_deref())
        }
        Command::Backup { file } => back_up(&config, &file),
        Command::ConfirmRetention { yes } => confirm_retention(&config, yes),
    }
}

/// A source that fails holds up no other.
fn load(mut config: Config, period: Period, cluster: Option<&str>) -> Result<()> {
    ensure!(!period.is_empty(), "--from must be at least a minute before --to");
    config.prometheus.retain(|source| cluster.is_none_or(|cluster| cluster == source.cluster));
    let which = cluster.map(|cluster| format!(" for the cluster {}", rules::text::quoted(cluster))).unwrap_or_default();
    ensure!(
        !config.prometheus.is_empty(),
        "the configuration has no `prometheus` source{which}; kubelets keep no history"
    );
    let classes = Classes::of(config.prices().map_err(anyhow::Error::msg)?.as_ref());
    let store = config.store.open().context("cannot open the store")?;
    let mut failed = Vec::new();
    for source in config.prometheus {
        let cluster = source.cluster.clone();
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} minutes, {eta} left")?;
        let bar = ProgressBar::new(period.minutes() as u64).with_style(style).with_prefix(cluster.clone());
        let mut progress = |reached: Minute| bar.set_position(Period { to: reached, ..period }.minutes() as u64);
        let source = Prometheus::new(source, config.units.clone()).map_err(anyhow::Error::from);
        let source = source.map(|source| source.with_classes(classes.clone()));
        let loaded = source.and_then(|source| Ok(backfill::run(&source, &*store, period, &mut progress)?));
        bar.finish_and_clear();
        match loaded {
            Ok(summary) => println!("{cluster}: {summary}"),
            Err(error) => {
                eprintln!("{cluster}: {error:#}");
                failed.push(cluster);
            }
        }
    }
    ensure!(failed.is_empty(), "not all is loaded for {}; it is safe to run this again", failed.join(", "));
    Ok(())
}

fn back_up(config: &Config, file: &Path) -> Result<()> {
    let Some(folder) = config.store.folder() else { bail!("the store is ClickHouse, which has backups of its own") };
    if file != "-" {
        return Ok(Embedded::backup(folder, file)?);
    }
    // The image has no tar, which `kubectl cp` needs.
    ensure!(!std::io::stdout().is_terminal(), "a database cannot be written to a terminal");
    let scratch = tempfile::tempdir_in(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
    let copy = scratch.path().join("backup");
    Embedded::backup(folder, &copy)?;
    let mut copy = std::fs::File::open(copy)?;
    scratch.close()?;
    std::io::copy(&mut copy, &mut std::io::stdout().lock())?;
    Ok(())
}

fn confirm_retention(config: &Config, yes: bool) -> Result<()> {
    let store = config.store.open().context("cannot open the store")?;
    let (terms, now) = (store.terms()?, Minute::now());
    if !terms.await_confirmation() {
        println!("The configuration's retention is in force already.");
        return Ok(());
    }
    let day = |minute: Minute| minute.start().strftime("%F").to_string();
    println!(
        "This deletes the minute rows from before {}, and all figures from before {}, for good. {}",
        day(terms.configured.minutes_from(now)),
        day(terms.configured.rollups_from(now)),
        retention::oldest(&*store)?
            .map_or("The store is empty.".into(), |first| format!("The oldest are of {}.", day(first))),
    );
    let mut answer = String::new();
    if !yes && std::io::stdin().is_terminal() {
        println!("Type yes to go on:");
        std::io::stdin().read_line(&mut answer)?;
    }
    ensure!(yes || answer.trim() == "yes", "nothing was deleted. To go on without a question, pass --yes");
    store.record(terms.configured)?;
    store.expire(now)?;
    println!("The shorter retention is in force.");
    Ok(())
}
