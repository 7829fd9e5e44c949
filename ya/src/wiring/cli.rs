//! The command line, and which function each command calls.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::output::{self, Format};
use crate::services::clusters::reorganise;
use crate::services::hiring::{interview, node};
use crate::services::meter::{budget, usage};
use crate::services::museum;
use crate::services::plus::logs;
use crate::services::search::proxy;
use crate::services::sizing::{deploy, size};
use crate::services::tracker::{apply, approvals, delete, helm, journal, request, review, take};
use crate::services::{alice, backend, captcha, clusters, hiring, lavka, plus, products, releases, search, taxi};
use crate::wiring::{check, dashboard, doctor, enable, except, fleet, glass, nih, status, uninstall, why};
use crate::{Error, Result};

/// Job interviews for pods, tickets for changes, and quotas that follow demand.
#[derive(Parser)]
#[command(name = "ya", version, after_help = "Example:\n  ya -n shop enable")]
pub struct Cli {
    #[command(flatten, next_help_heading = "Global options")]
    connection: Connection,
    /// Print the result as data.
    #[arg(short, long, global = true, value_name = "FORMAT", help_heading = "Global options")]
    output: Option<Format>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Enable(enable::Enable),
    Disable(enable::Disable),
    Except(except::Except),
    Museum(museum::Museum),
    Status(status::Status),
    Why(why::Why),
    Get(search::Get),
    Webmaster(search::Webmaster),
    Proxy(proxy::Proxy),
    Check(check::Check),
    Team(hiring::Team),
    Refer(hiring::Refer),
    Interview(interview::Interview),
    Node(node::Node),
    Approve(approvals::Approve),
    Approvals(approvals::Approvals),
    Revoke(approvals::Revoke),
    Request(request::Request),
    Review(review::Review),
    Journal(journal::Journal),
    Take(take::Take),
    Incident(take::Incident),
    Apply(apply::Apply),
    Delete(delete::Delete),
    Helm(helm::Helm),
    Taxi(taxi::Taxi),
    Plus(plus::Plus),
    Logs(logs::Logs),
    Lavka(lavka::Lavka),
    Captcha(captcha::Captcha),
    Product(products::Product),
    Rebrand(products::Rebrand),
    Release(releases::Release),
    Usage(usage::Usage),
    Dashboard(dashboard::Dashboard),
    Budget(budget::Budget),
    Size(size::Size),
    Sizing(size::SwitchSizing),
    Deploy(deploy::Deploy),
    Sell(reorganise::Sell),
    Split(reorganise::Split),
    Clusters(clusters::Clusters),
    Fleet(fleet::Fleet),
    Backend(backend::Backend),
    Alice(alice::Alice),
    Nih(nih::Nih),
    Doctor(doctor::Doctor),
    BreakGlass(glass::BreakGlass),
    Uninstall(uninstall::Uninstall),
    /// What Helm runs for `ya helm`.
    #[command(hide = true)]
    PostRender,
    /// Print a shell's completion script.
    #[command(after_help = "Example:\n  source <(ya completion bash)")]
    Completion {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

impl Cli {
    /// Runs the command and prints its report. Returns the status to exit with.
    pub async fn run(self) -> Result<ExitCode> {
        let (cluster, format) = (self.connection.open(), self.output.filter(|format| !matches!(format, Format::Table)));
        // It is refused before the command changes anything.
        if matches!(format, Some(Format::Csv)) && !matches!(self.command, Command::Usage(_) | Command::Journal(_)) {
            return Err(output::no_csv());
        }
        let is_focus = matches!(format, Some(Format::Focus));
        if is_focus && !matches!(self.command, Command::Usage(_)) {
            return Err(crate::Error::input("only `ya usage` prints FOCUS. Use -o json."));
        }
        match self.command {
            Command::Enable(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Disable(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Except(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Museum(command) => {
                let editor = enable::Policies(command.reach.clone());
                output::print(&command.run(&cluster.await?, editor).await?, format)
            }
            Command::Status(command) if command.several.are_asked() => {
                let (several, ask) =
                    (command.several.clone(), async move |cluster: &Cluster| command.run(cluster).await);
                output::print(&several.ask(&self.connection, ask)?, format)
            }
            Command::Get(command) if command.several.are_asked() => {
                let (several, ask) =
                    (command.several.clone(), async move |cluster: &Cluster| command.run(cluster).await);
                output::print(&several.ask(&self.connection, ask)?, format)
            }
            Command::Journal(command) if command.across.is_asked() => {
                output::print(&command.run_across(&self.connection, format.is_none())?, format)
            }
            Command::Get(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Webmaster(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Proxy(command) => output::print(&command.run(&cluster.await?, format.is_none()).await?, format),
            Command::Status(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Why(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Check(command) => output::print(&command.run(&self.connection)?, format),
            Command::Team(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Refer(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Interview(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Approve(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Approvals(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Revoke(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Request(command) => output::print(&command.run(&self.connection).await?, format),
            Command::Review(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Journal(command) => output::print(&command.run(&cluster.await?, format.is_none()).await?, format),
            Command::Apply(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Delete(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Taxi(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Product(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Rebrand(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Doctor(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::BreakGlass(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Uninstall(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Node(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Take(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Incident(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Plus(command) => {
                output::print(&command.run(&cluster.await?, enable::Policies::default()).await?, format)
            }
            Command::Lavka(command) => {
                output::print(&command.run(&cluster.await?, enable::Policies::default()).await?, format)
            }
            Command::Captcha(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Release(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Usage(command) => output::print(&command.run(&self.connection, is_focus).await?, format),
            Command::Dashboard(command) => command.run(&self.connection).await.map(|()| ExitCode::SUCCESS),
            Command::Budget(command) => {
                output::print(&command.run(&cluster.await?, enable::Policies::default()).await?, format)
            }
            Command::Logs(command) => command.run(&self.connection).await.map(|()| ExitCode::SUCCESS),
            Command::Helm(command) => command.run(self.connection.clone(), format).await,
            Command::Size(command) if command.all_namespaces => {
                output::print(&command.rank(&self.connection).await?, format)
            }
            Command::Size(command) => output::print(&command.run(&self.connection).await?, format),
            Command::Sizing(command) => {
                output::print(&command.run(&cluster.await?, enable::Policies::default()).await?, format)
            }
            Command::Deploy(command) => output::print(&command.run(&self.connection)?, format),
            Command::Sell(command) => output::print(&command.run(&self.connection).await?, format),
            Command::Split(command) => output::print(&command.run(&self.connection).await?, format),
            Command::Clusters(command) => output::print(&command.run(&self.connection)?, format),
            Command::Fleet(command) => command.run(&self.connection, format).await,
            Command::Backend(command) => output::print(&command.run(&cluster.await?).await?, format),
            Command::Nih(command) => output::print(&command.run(), format),
            Command::Alice(alice) if alice.dry_run => output::print(&alice.listen()?, format),
            Command::Alice(alice) => {
                let errand = Self::try_parse_from(alice.listen()?.words());
                let command = errand
                    .map_err(|error| {
                        Error::input(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
                    })?
                    .command;
                Box::pin(Self { connection: self.connection.clone(), output: format, command }.run()).await
            }
            Command::PostRender => helm::post_render().map(|()| ExitCode::SUCCESS),
            Command::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "ya", &mut script);
                output::write(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_help_has_examples_that_parse() {
        let root = Cli::command();
        root.clone().debug_assert();
        for command in
            root.get_subcommands().filter(|command| command.get_name() != "completion" && !command.is_hide_set())
        {
            let help = command.get_after_help().unwrap_or_else(|| panic!("{command} has no example")).to_string();
            let examples: Vec<&str> = help.lines().filter(|line| line.starts_with("  ya ")).collect();
            assert!(!examples.is_empty(), "{command} has no example");
            for example in examples {
                Cli::try_parse_from(example.split_whitespace()).unwrap_or_else(|error| panic!("{example}: {error}"));
            }
        }
    }

    #[test]
    fn connection_flags_go_before_or_after_the_command() {
        for line in ["ya -n shop --context east status", "ya status --namespace=shop --context east"] {
            assert_eq!(Cli::parse_from(line.split(' ')).connection.namespace.as_deref(), Some("shop"));
        }
    }
}
