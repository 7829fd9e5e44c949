//! `cargo xtask`: the demo, the tests, the image, the benchmarks and the faults, and the clusters that they run on.

mod build;
mod check;
mod cluster;
mod conformance;
mod faults;
mod fleet;
mod image;
mod lint;
mod released;
mod scenarios;
mod store;
mod tools;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use xshell::{Shell, cmd};

use self::build::{Build, Profile, cargo};
use self::cluster::Cluster;
use self::store::Store;

const DEMO: &str = "yanetes-demo";
const TEST: &str = "yanetes-test";

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Cli {
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Start a local cluster, install Яnetes, and show the services at work.
    Demo {
        /// Remove the demo's cluster.
        #[arg(long)]
        down: bool,
        /// Only start the cluster, with the images on its nodes, as the tutorial needs it.
        #[arg(long, conflicts_with = "down")]
        empty: bool,
    },
    /// Run a command in the demo's cluster, with kubectl, helm and ya on the PATH.
    Exec {
        /// Use the cluster that `e2e` left up.
        #[arg(long)]
        e2e: bool,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
    /// Run everything: format, lints, unit tests, and the scenarios and the short faults on new clusters.
    Test,
    /// Run rustfmt, clippy, helm lint, shellcheck, biome, ruff, mypy, gofmt and go vet.
    Lint,
    /// Run scenarios, on a cluster that stays up for the next run.
    E2e {
        /// Run only the scenarios whose names contain one of these.
        filters: Vec<String>,
        /// The cluster's only store. A cluster that is up on the other is replaced. yapi needs the lab.
        #[arg(long, value_enum, default_value_t = Store::Etcd)]
        store: Store,
        /// Remove the cluster.
        #[arg(long, conflicts_with = "filters")]
        down: bool,
    },
    /// Run Kubernetes' own storage tests on yapi and on etcd, and check yapi's histories under kills. It needs no cluster.
    Conformance {
        /// Keep yapi's data in this YDB database, in new folders under yapi-tests, and not in the embedded engine.
        #[arg(long, value_name = "CONNECTION_STRING")]
        ydb: Option<String>,
        /// More flags for yapi, such as --ydb-ca-file=/etc/ydb/ca.crt. A path must be absolute.
        #[arg(last = true)]
        flags: Vec<String>,
    },
    /// Build today's Prometheus and VictoriaMetrics, and run the tests of the meter's sources against them.
    Peers,
    /// Measure a release build beside its baselines, on a new cluster.
    Bench {
        /// The benchmarks to run, which `--help` lists; --check fails on a missed target.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Cause faults under load, on the lab's cluster, which stays up as that of `e2e` does.
    #[command(disable_help_flag = true)]
    Faults {
        /// [--seed N] [--short] [NAME...], which `--help` explains.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Write target/image/yanetes.tar and yapi.tar, tagged yanetes.local/yanetes:dev and yanetes.local/yapi:dev.
    Image {
        /// Use the optimised profile, which is the one to run in earnest.
        #[arg(long)]
        release: bool,
    },
    /// Rewrite the files that are generated from the types.
    Generate,
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match Cli::parse().task {
        Task::Demo { down: true, .. } => Cluster::choose(&sh, DEMO)?.down(),
        Task::Demo { empty, .. } => {
            let cluster = Cluster::choose(&sh, DEMO)?;
            let build = Build::run(&sh, Profile::Dev)?;
            // A cluster from an earlier demo would go on running the earlier build.
            cluster.down()?;
            cluster.prepare(&build)?;
            if empty { Ok(()) } else { cluster.run(Profile::Dev, &["e2e/demo"]) }
        }
        Task::Exec { e2e, command } => Cluster::choose(&sh, if e2e { TEST } else { DEMO })?.run(Profile::Dev, &command),
        Task::Test => check::all(&sh, &Cluster::choose(&sh, TEST)?),
        Task::Lint => lint::all(&sh),
        Task::E2e { down: true, .. } => Cluster::choose(&sh, TEST)?.down().and(fleet::down(&sh)),
        Task::E2e { filters, store, .. } => {
            scenarios::run(&sh, &Cluster::choose(&sh, TEST)?, &Build::run(&sh, Profile::Dev)?, store, &filters)
        }
        Task::Conformance { ydb, flags } => {
            conformance::compile(&sh)?;
            conformance::run(&sh, &Build::run(&sh, Profile::Dev)?, ydb.as_deref(), &flags)
        }
        Task::Peers => {
            ["prometheus", "victoria-metrics"].into_iter().try_for_each(|peer| tools::require_peer(&sh, peer))?;
            Ok(cargo(&sh).args(["test", "--locked", "--workspace", "--test", "sources"]).run()?)
        }
        Task::Bench { arguments } if needs_no_cluster(&arguments) => {
            let build = Build::run(&sh, Profile::Release)?;
            Ok(sh.cmd(build.program("bench")?).args(arguments).run()?)
        }
        Task::Bench { arguments } => {
            let cluster = Cluster::choose(&sh, TEST)?;
            let build = Build::run(&sh, Profile::Release)?;
            // Nothing can be installed from inside the lab.
            cmd!(sh, "model/build tools").run()?;
            for peer in ["etcd", "kine"] {
                cmd!(sh, "e2e/go/peers {peer}").ignore_stdout().run()?;
            }
            for server in ["chdb", "victoria-metrics"] {
                cmd!(sh, "meter/servers {server}").ignore_stdout().run()?;
            }
            // It would spend both cores on marking simulated nodes NotReady.
            sh.set_var("LAB_CONTROLLER_FLAGS", "--controllers=*,-node-lifecycle-controller");
            cluster.anew(|| {
                cluster.prepare(&build)?;
                cluster
                    .run(Profile::Release, &[vec![build.program("bench")?.display().to_string()], arguments].concat())
            })
        }
        Task::Faults { arguments } => {
            faults::run(&sh, &Cluster::choose(&sh, TEST)?, &Build::run(&sh, Profile::Dev)?, &arguments)
        }
        Task::Image { release } => {
            let build = Build::run(&sh, if release { Profile::Release } else { Profile::Dev })?;
            for image in [image::PRODUCT, image::YAPI] {
                println!("{}", image.write(&sh, &build)?.archive.display());
            }
            Ok(())
        }
        Task::Generate => {
            Ok(cargo(&sh).args(["test", "--workspace", "--test", "generated"]).env("YANETES_GENERATE", "1").run()?)
        }
    }
}

/// Whether every benchmark that is named starts its own servers.
fn needs_no_cluster(arguments: &[String]) -> bool {
    let mut names = arguments.iter().filter(|word| word.starts_with(char::is_alphabetic)).peekable();
    names.peek().is_some()
        && names.all(|name| name.starts_with("yapi") || ["meter", "collect", "replay"].contains(&name.as_str()))
}
