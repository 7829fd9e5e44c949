//! The `yapi` program.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser};
use tokio::runtime::Runtime;
use yapi::transfer::{Backup, Import, Restore, Salvage};
use yapi::{Database, Serve, credentials};

/// Most values are too large for glibc's per-thread caches, and are freed by another thread than the one that made them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The store of a Kubernetes API server: etcd's v3 API over YDB or an embedded database.
#[derive(Parser)]
#[command(name = "yapi", version)]
enum Command {
    /// Serve the API.
    #[command(after_help = "Example:\n  yapi serve --listen 127.0.0.1:2379 --data-dir data")]
    Serve(On<Serve>),
    /// Write one revision of the database to a file. Servers may go on running.
    #[command(after_help = "Example:\n  yapi backup monday.yapi --data-dir data")]
    Backup(On<Backup>),
    /// Fill a new database from a backup.
    #[command(after_help = "Example:\n  yapi restore monday.yapi --data-dir restored")]
    Restore(On<Restore>),
    /// Fill a new database from a running etcd.
    #[command(after_help = "Example:\n  yapi import --from-etcd http://127.0.0.1:2379 --data-dir data")]
    Import(On<Import>),
    /// Fill a new database with what can be read of a damaged folder, and say what is lost.
    #[command(after_help = "Example:\n  yapi salvage data --data-dir salvaged")]
    Salvage(On<Salvage>),
    /// Issue the certificates and kubeconfigs of the chart's hosted control plane.
    Credentials(credentials::Options),
}

#[derive(Args)]
struct On<T: Args> {
    #[command(flatten)]
    task: T,
    #[command(flatten, next_help_heading = "Database")]
    database: Database,
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    let summary = match command {
        Command::Serve(On { task, database }) => return task.run(&database),
        Command::Credentials(options) => return Runtime::new()?.block_on(options.run()),
        Command::Backup(On { task, database }) => task.run(&*database.open_existing()?)?,
        Command::Restore(On { task, database }) => task.run(&*database.open()?)?,
        Command::Import(On { task, database }) => task.run(&*database.open()?)?,
        Command::Salvage(On { task, database }) => task.run(&*database.open()?)?,
    };
    eprintln!("{summary}");
    Ok(())
}
