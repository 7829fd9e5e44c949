//! Runs scenarios, and prepares only what the chosen ones need.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::build::{Build, Profile};
use crate::cluster::Cluster;
use crate::store::Store;
use crate::{fleet, tools};

/// The part that `cargo xtask test` runs on yapi as well.
pub(crate) const ON_YAPI: &[&str] = &[
    "scenario::all_services::",
    "scenario::api::",
    "scenario::client::",
    "scenario::enabling::",
    "scenario::hiring::",
    "scenario::products::",
    "scenario::releases::",
    STORAGE,
];
const STORAGE: &str = "scenario::storage::";
pub(crate) const ALONE: &str = "scenario::whole_cluster::";
const BACKEND: &str = "scenario::whole_cluster::backend::";
/// Like those on yapi, these need no metrics server, Tank, registry or second cluster.
const PLAIN: &[&str] = &[BACKEND, "scenario::taxi::", "scenario::tracker::"];

pub(crate) fn run(sh: &Shell, cluster: &Cluster<'_>, build: &Build, store: Store, filters: &[String]) -> Result<()> {
    let list = list(sh, build, filters)?;
    let names = list.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned);
    let (of_fleet, others): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with(fleet::SCENARIOS));
    let mut result = Ok(());
    if !others.is_empty() {
        let filters = &[filters, &[format!("--skip={}", fleet::SCENARIOS)]].concat();
        result = prepare(sh, cluster, build, store, filters).and_then(|()| play(cluster, build, filters));
    }
    if !of_fleet.is_empty() {
        result = result.and(fleet::prepare(sh, build).and_then(|()| fleet::play(sh, build, &of_fleet)));
    }
    result
}

fn list(sh: &Shell, build: &Build, filters: &[String]) -> Result<String> {
    let program = build.program("scenarios")?;
    let list = cmd!(sh, "{program} --list --format=terse {filters...}").read()?;
    ensure!(!list.is_empty(), "no scenario's name contains {}", filters.join(" or "));
    Ok(list)
}

pub(crate) fn prepare(
    sh: &Shell,
    cluster: &Cluster<'_>,
    build: &Build,
    store: Store,
    filters: &[String],
) -> Result<()> {
    let list = list(sh, build, filters)?;
    let has = |module: &str| list.lines().any(|name| name.starts_with(module));
    let is_plain = |name: &str| ON_YAPI.iter().chain(PLAIN).any(|module| name.starts_with(module));

    store.choose(sh, cluster, build)?;
    cluster.prepare(build)?;
    sh.set_var("YANETES_E2E_HELM_3", tools::HELM.install(sh)?);
    sh.set_var("YANETES_E2E_HELM_4", tools::HELM_4.install(sh)?);
    if has(STORAGE) {
        cluster.prepare_storage()?;
    }
    if list.contains("flux") {
        tools::require_peer(sh, "flux")?;
    }
    if has(BACKEND) {
        cluster.prepare_backend(build)?;
    }
    if !list.lines().all(is_plain) {
        cluster.prepare_scenarios(build)?;
    }
    Ok(())
}

pub(crate) fn play(cluster: &Cluster<'_>, build: &Build, filters: &[String]) -> Result<()> {
    // The harness lets six work at once, and five more wait for the meter.
    let command = vec![build.program("scenarios")?.display().to_string(), "--test-threads=11".into()];
    cluster.run(Profile::Dev, &[command, filters.to_vec()].concat())
}
