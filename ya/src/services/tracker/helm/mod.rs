//! `ya helm`: runs the user's own Helm under a ticket.

mod arguments;
mod elements;
pub(crate) mod program;
mod render;

pub use render::post_render;

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use rules::services::tracker::Ticket;
use rules::text::quoted;

use self::arguments::Arguments;
use self::render::{Order, Renderer};
use crate::cluster::{self, Cluster};
use crate::connection::Connection;
use crate::output::{self, Format};
use crate::services::tracker::hold;
use crate::{Error, Result};

/// Helm's commands that change nothing in the cluster. Any other, a plugin's too, runs under the ticket.
const READERS: &str = "completion create dependency env get help history lint list ls package plugin pull push registry repo \
                       search show status template verify version";
/// Helm's ways to reach a cluster that is in no kubeconfig, as a flag and as a variable.
const OTHER_WAYS_IN: [(&str, &str); 2] = [("kube-apiserver", "HELM_KUBEAPISERVER"), ("kube-token", "HELM_KUBETOKEN")];

/// Run your Helm, 3 or 4, under a ticket. Its output and its exit status are passed on.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop helm --ticket=DEPLOY-1922 install web ./chart --wait\n  \
                        ya -n shop helm --ticket=DEPLOY-1923 --elements=false upgrade --install web ./chart\n  \
                        ya -n shop helm --ticket=DEPLOY-1924 rollback web 1")]
pub struct Helm {
    /// The ticket. It is stamped on each manifest, and held while Helm runs.
    #[arg(long)]
    ticket: Option<Ticket>,
    /// Whether the release includes Elements. An install does by default, and an upgrade keeps what there is.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    elements: Option<bool>,
    /// Whether to post-render. Without that there are no stamps and no Elements, and the hold alone covers the release.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    stamp: Option<bool>,
    /// Helm's command, and then its arguments.
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMMAND")]
    words: Vec<String>,
}

impl Helm {
    pub async fn run(mut self, connection: Connection, format: Option<Format>) -> Result<ExitCode> {
        let name = self.words.remove(0);
        if name.starts_with('-') {
            return Err(Error::Input(format!(
                "put Helm's command before {}, as in `ya helm install …`",
                quoted(&name)
            )));
        }
        let arguments = Arguments::read(&self.words, &program::ask_plainly(&[&name, "--help"]).await?);
        let connection = follow(connection, &arguments)?;
        let ticket = arguments.value("ticket").map(str::parse).transpose().map_err(Error::input)?.or(self.ticket);
        let switch = |name: &str| {
            arguments
                .value(name)
                .map(str::parse)
                .transpose()
                .map_err(|_| Error::Input(format!("--{name} takes true or false")))
        };
        let (elements, stamps) =
            (switch("elements")?.or(self.elements), switch("stamp")?.or(self.stamp) != Some(false));

        let mut command = program::command(&name, &connection);
        command.args(
            format
                .and_then(|format| format.to_possible_value())
                .map(|format| format!("--output={}", format.get_name())),
        );
        if READERS.split(' ').any(|reader| reader == name) || arguments.is_on("help") {
            return program::run(command.args(arguments.for_helm())).await;
        }
        let is_set = |(flag, name): &&(&str, &str)| arguments.value(flag).is_some() || variable(name).is_some();
        if let Some((flag, name)) = OTHER_WAYS_IN.iter().find(is_set) {
            return Err(Error::Input(format!(
                "ya reaches a cluster only through a kubeconfig, so it cannot follow --{flag} or ${name}"
            )));
        }
        let cluster = connection.open().await?;
        let order = match name.as_str() {
            _ if !stamps => Order::default(),
            "install" | "upgrade" if arguments.value("post-renderer").is_some() => {
                output::say(
                    "Helm takes one post-renderer, so yours runs: no manifest is stamped, and there is no Elements.",
                );
                Order::default()
            }
            "install" | "upgrade" => Order {
                ticket: ticket.as_ref().map(Ticket::to_string),
                elements: offer_elements(&cluster, &connection, name == "install", &arguments, elements).await?,
            },
            _ => Order::default(),
        };
        let renderer = match order.ticket.is_some() || order.elements.is_some() {
            true => Some(Renderer::attach(&mut command, &order).await?),
            false => None,
        };

        let run = program::run(command.args(arguments.for_helm()));
        let status = match ticket.filter(|_| !arguments.is_on("dry-run")) {
            Some(ticket) => hold::holding(&cluster, &ticket, run).await?,
            None => run.await?,
        };
        renderer.and_then(|renderer| renderer.failure()).map_or(Ok(status), |cause| Err(Error::Input(cause)))
    }
}

async fn offer_elements(
    cluster: &Cluster,
    connection: &Connection,
    installs: bool,
    arguments: &Arguments,
    chosen: Option<bool>,
) -> Result<Option<serde_json::Value>> {
    let release = arguments.positional.first().map(String::as_str).filter(|_| !arguments.is_on("generate-name"));
    let is_new = match release.filter(|_| !installs && arguments.is_on("install") && chosen.is_none()) {
        Some(release) => program::ask(program::command("status", connection).args(["--", release])).await?.is_none(),
        None => installs,
    };
    elements::offer(cluster, release, is_new, chosen).await
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Takes up whatever tells Helm where to go, so that the ticket is held where Helm writes, by the account that writes.
fn follow(mut connection: Connection, arguments: &Arguments) -> Result<Connection> {
    let choose = |flags: [&str; 2], ours: Option<String>, name| {
        flags.iter().find_map(|flag| arguments.value(flag)).map(str::to_owned).or(ours).or_else(|| variable(name))
    };
    connection.kubeconfig = arguments.value("kubeconfig").map(Into::into).or(connection.kubeconfig);
    connection.context = choose(["kube-context", "context"], connection.context, "HELM_KUBECONTEXT");
    connection.user = choose(["kube-as-user", "as"], connection.user, "HELM_KUBEASUSER");
    let namespace = choose(["namespace"; 2], connection.namespace, "HELM_NAMESPACE");
    connection.namespace = namespace.as_deref().map(cluster::name).transpose().map_err(Error::Input)?;
    connection.groups.extend(arguments.values("as-group").map(str::to_owned));
    // Helm's own flag replaces its variable.
    if arguments.value("kube-as-group").is_some() {
        connection.groups = arguments.values("kube-as-group").map(str::to_owned).collect();
    } else if let Some(groups) = variable("HELM_KUBEASGROUPS").filter(|_| connection.groups.is_empty()) {
        connection.groups = groups.split(',').map(|group| group.trim().to_owned()).collect();
    }
    Ok(connection)
}
