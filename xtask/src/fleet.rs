//! The three clusters of the fleet's scenarios. They have one node each, and no Яnetes until a scenario installs it.

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::build::Build;
use crate::cluster::Cluster;
use crate::scenarios;
use crate::store::Store;

pub(crate) const SCENARIOS: &str = "scenario::fleet::";
const LABS: [&str; 3] = ["yanetes-fleet-1", "yanetes-fleet-2", "yanetes-fleet-3"];

fn clusters(sh: &Shell) -> Result<Vec<Cluster<'_>>> {
    LABS.into_iter().map(|name| Ok(Cluster::choose(sh, name)?.with_nodes(1))).collect()
}

/// All three stay up.
pub(crate) fn prepare(sh: &Shell, build: &Build) -> Result<()> {
    let clusters = clusters(sh)?;
    ensure!(clusters[0].is_lab(), "the fleet's scenarios cut clusters off, which only the lab can do");
    for cluster in &clusters {
        Store::Etcd.choose(sh, cluster, build)?;
        cluster.prepare(build)?;
        cluster.recycle_volumes()?;
    }
    Ok(())
}

/// The scenarios run in the first, and link it to the others.
pub(crate) fn play(sh: &Shell, build: &Build, filters: &[String]) -> Result<()> {
    sh.set_var("YANETES_E2E_FLEET", LABS.join(" "));
    scenarios::play(&clusters(sh)?[0], build, filters)
}

pub(crate) fn down(sh: &Shell) -> Result<()> {
    clusters(sh)?.iter().filter(|cluster| cluster.is_lab()).try_for_each(Cluster::down)
}
