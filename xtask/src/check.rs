//! `cargo xtask test`. To shorten it, work that leaves a core idle has other work beside it.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::build::{Build, Profile, cargo};
use crate::cluster::Cluster;
use crate::store::Store;
use crate::{conformance, faults, fleet, lint, scenarios, tools};

const SECOND_HALF: [&str; 7] = ["outage", "platforms", "restarts", "scheduler", "sizing", "tutorial", "uninstall"];

pub(crate) fn all(sh: &Shell, cluster: &Cluster<'_>) -> Result<()> {
    let build = &beside(sh, lint::quick, || Build::run(sh, Profile::Dev))?;
    // The scenarios are selected, so that features are unified as in the build, and then filtered out.
    let unit_tests =
        cargo(sh).args(["test", "--locked", "--workspace", "--no-fail-fast", "--", "--skip", "scenario::"]);
    beside(sh, |sh| python_tests(sh, build).and(go_builds(sh)), || Ok(unit_tests.run()?))?;

    let mut in_labs = Ok(());
    if cluster.is_lab() {
        fleet::down(sh)?;
        in_labs = on_yapi_and_fleet(sh, cluster, build).and(fleet::down(sh));
    } else {
        eprintln!("The scenarios on yapi and those of the fleet need the lab, and are not run.");
    }
    in_labs.and(cluster.anew(|| on_etcd(sh, cluster, build)))
}

/// The fleet's scenarios mostly wait. Its clusters are prepared first, since the images are written to the same files.
fn on_yapi_and_fleet(sh: &Shell, cluster: &Cluster<'_>, build: &Build) -> Result<()> {
    fleet::prepare(sh, build)?;
    let part: Vec<String> = scenarios::ON_YAPI.iter().map(|&name| name.into()).collect();
    let on_fleet = |sh: &Shell| fleet::play(sh, build, &[fleet::SCENARIOS.into()]);
    beside(sh, on_fleet, || cluster.anew(|| scenarios::run(sh, cluster, build, Store::Yapi, &part)))
}

fn python_tests(sh: &Shell, build: &Build) -> Result<()> {
    cmd!(sh, "tank/build test").run()?;
    Ok(cmd!(sh, "model/build test").arg(build.program("rank")?).run()?)
}

/// On one core, so that the tests beside it keep the other.
fn go_builds(sh: &Shell) -> Result<()> {
    sh.set_var("GOMAXPROCS", "1");
    tools::require_peer(sh, "flux").and_then(|()| conformance::compile(sh))
}

/// Upstream's tests mostly wait.
fn last_checks(sh: &Shell, build: &Build) -> Result<()> {
    let lints = |sh: &Shell| lint::clippy(sh, &["--jobs=1", "--quiet"]).and(lint::go(sh));
    beside(sh, lints, || conformance::run(sh, build, None, &[]))
}

fn on_etcd(sh: &Shell, cluster: &Cluster<'_>, build: &Build) -> Result<()> {
    scenarios::prepare(sh, cluster, build, Store::Etcd, &[])?;
    let faults = faults::short(cluster, build);
    let together =
        scenarios::play(cluster, build, &[scenarios::ALONE, fleet::SCENARIOS].map(|part| format!("--skip={part}")));
    // These take turns and mostly wait, which leaves one core for other work.
    let alone = beside(sh, |sh| last_checks(sh, build), || alone(sh, cluster, build));
    faults.and(together).and(alone)
}

/// A lab is cheap to start, so a second one takes half of the turns.
fn alone(sh: &Shell, cluster: &Cluster<'_>, build: &Build) -> Result<()> {
    let mut own = vec![scenarios::ALONE.to_owned()];
    if !cluster.is_lab() {
        return scenarios::play(cluster, build, &own);
    }
    let half = SECOND_HALF.map(|module| format!("{}{module}::", scenarios::ALONE));
    own.extend(half.iter().map(|module| format!("--skip={module}")));
    let on_second_lab = |sh: &Shell| {
        let second = Cluster::choose(sh, "yanetes-half")?;
        second.anew(|| scenarios::run(sh, &second, build, Store::Etcd, &half))
    };
    beside(sh, on_second_lab, || scenarios::play(cluster, build, &own))
}

/// Does both at once, and fails if either does.
pub(crate) fn beside<T>(
    sh: &Shell,
    other: impl FnOnce(&Shell) -> Result<()> + Send,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let own = sh.clone();
    std::thread::scope(|scope| {
        let other = scope.spawn(move || other(&own));
        let result = work();
        other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(result)
    })
}
