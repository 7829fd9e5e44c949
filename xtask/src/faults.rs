//! Runs the program in `e2e/faults`.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::build::{Build, Profile};
use crate::cluster::Cluster;
use crate::released;
use crate::store::Store;

pub(crate) fn run(sh: &Shell, cluster: &Cluster<'_>, build: &Build, arguments: &[String]) -> Result<()> {
    let program = build.program("faults")?;
    // Help and a mistake in the arguments need no cluster.
    if arguments.iter().any(|word| word == "--help" || word == "-h") {
        return Ok(sh.cmd(program).args(arguments).quiet().run()?);
    }
    let chosen = cmd!(sh, "{program} --list {arguments...}").quiet().read()?;
    // Nothing can be installed from inside the lab.
    for server in ["chdb", "prometheus", "victoria-metrics"] {
        cmd!(sh, "meter/servers {server}").quiet().ignore_stdout().run()?;
    }
    sh.set_var("YANETES_TEST_PROGRAMS", std::env::join_paths(&build.tests)?);
    Store::Etcd.choose(sh, cluster, build)?;
    cluster.prepare(build)?;
    if chosen.lines().any(|name| name == "release") {
        sh.set_var("YANETES_RELEASED", released::prepare(sh, cluster)?);
        cluster.prepare_backend(build)?;
        cluster.recycle_volumes()?;
    }
    cluster.run(Profile::Dev, &[&[program.display().to_string()], arguments].concat())
}

/// The part that `cargo xtask test` runs, on a cluster that is prepared.
pub(crate) fn short(cluster: &Cluster<'_>, build: &Build) -> Result<()> {
    let mut command = vec![build.program("faults")?.display().to_string(), "--short".into()];
    if !cluster.is_lab() {
        eprintln!("Of the faults, only the upgrade is run: the others signal replicas' processes, which needs the lab");
        command.push("upgrade".into());
    }
    cluster.run(Profile::Dev, &command)
}
