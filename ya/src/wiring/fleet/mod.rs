//! `ya fleet`.

mod add;
mod chart;
mod floors;
mod install;
mod rollout;
mod status;

use std::process::ExitCode;

use clap::{Args, Subcommand};

use crate::connection::Connection;
use crate::fleet::{self, Member, Selector, Source, file};
use crate::output::{self, Format};
use crate::{Error, Result};

/// Manage many clusters as one: list them, install Яnetes in them, and roll a change through them stage by stage.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya fleet add prod-1 --label stage=prod\n  ya fleet status\n  \
                        ya -n shop fleet rollout -f web.yaml --ticket DEPLOY-1922")]
pub struct Fleet {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    source: Source,
}

#[derive(Subcommand)]
enum Command {
    Add(add::Add),
    Status(status::Status),
    /// Install the chart where it is missing, and bring the fleet's floors to each cluster. It shows the plan first.
    #[command(after_help = "Example:\n  ya fleet install -l stage=test --chart helm/yanetes --values values.yaml")]
    Install(install::Install),
    /// Upgrade the chart stage by stage, and bring the fleet's floors to each cluster. It shows the plan first.
    #[command(after_help = "Example:\n  ya fleet upgrade --set image.tag=0.2.0 --dry-run")]
    Upgrade(install::Install),
    Rollout(rollout::Rollout),
    Rollback(rollout::Rollback),
}

#[derive(Args)]
struct Choice {
    /// Only the clusters with these labels, such as stage=prod,region!=east.
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
}

impl Choice {
    fn of(&self, fleet: &fleet::Fleet, connection: &Connection) -> Result<Vec<Member>> {
        fleet.select(&self.selector.clone().unwrap_or_default(), connection)
    }
}

/// Whether the plan is to be carried out.
fn confirm(yes: bool, plan: &str) -> Result<()> {
    output::say(plan);
    match if yes { Some("y".into()) } else { output::ask("Go ahead? [y/N]")? } {
        Some(answer) if ["y", "yes"].contains(&&*answer.to_lowercase()) => Ok(()),
        Some(_) => Err(Error::input("nothing was changed")),
        None => Err(Error::input("nothing was changed. With no terminal to ask at, pass --yes.")),
    }
}

impl Fleet {
    pub async fn run(self, connection: &Connection, format: Option<Format>) -> Result<ExitCode> {
        let path = &self.source.fleet_file;
        let fleet = || file::read(path);
        match self.command {
            Command::Add(command) => output::print(&command.run(path, connection).await?, format),
            Command::Status(command) => output::print(&command.run(&fleet()?, connection)?, format),
            Command::Install(command) => output::print(&command.run(&fleet()?, connection, false).await?, format),
            Command::Upgrade(command) => output::print(&command.run(&fleet()?, connection, true).await?, format),
            Command::Rollout(command) => command.run(&fleet()?, connection).await?.print(format),
            Command::Rollback(command) => command.run(&fleet()?, connection).await?.print(format),
        }
    }
}
