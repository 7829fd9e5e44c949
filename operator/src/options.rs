//! The command line. The chart fills it in from its values.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use rules::duration::{self, DAY, MINUTE, SECOND};
use rules::quantity::Millicores;

#[derive(Parser)]
#[command(version, about)]
pub(crate) struct Options {
    /// The namespace that the chart is installed in.
    #[arg(long, env = "POD_NAMESPACE")]
    pub(crate) namespace: Option<String>,
    /// error, warn, info, debug or trace.
    #[arg(long, default_value = "info")]
    pub(crate) log_level: tracing::Level,
    /// Log one JSON object a line.
    #[arg(long)]
    pub(crate) log_json: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Serve the webhooks and the API, and run the controllers while this replica leads.
    Run(Box<Run>),
    /// Wait until the API server reaches the webhooks.
    AwaitWebhooks,
    /// After an uninstall: open gates, and remove our effects. Does nothing while Яnetes is installed.
    CleanUp,
    /// Fail, with the cause, unless the file is a model that can be used.
    CheckModel { file: PathBuf },
    /// Answer every request on port 8080. A node's probe pod and Elements run this.
    StandIn,
}

#[derive(Args)]
pub(crate) struct Run {
    /// This replica's name.
    #[arg(long, env = "POD_NAME")]
    pub(crate) name: String,
    /// The UID of this replica's pod, with which its Lease is deleted.
    #[arg(long, env = "POD_UID")]
    pub(crate) pod_uid: Option<String>,
    /// The name of the chart's release.
    #[arg(long, default_value = "yanetes")]
    pub(crate) release: String,
    /// A network that the API server calls from, if that cannot be found out.
    #[arg(long = "caller", value_name = "CIDR")]
    pub(crate) callers: Vec<ipnet::IpNet>,
    #[arg(long, default_value_t = 10250)]
    pub(crate) webhook_port: u16,
    #[arg(long, default_value_t = 8443)]
    pub(crate) api_port: u16,
    /// Serve the scheduler's extender on this port.
    #[arg(long)]
    pub(crate) extender_port: Option<u16>,
    /// A CatBoost model in JSON, to rank by in place of the built-in one.
    #[arg(long, value_name = "FILE")]
    pub(crate) model: Option<PathBuf>,
    /// The port of /healthz, /readyz and /metrics.
    #[arg(long, default_value_t = 1922)]
    pub(crate) admin_port: u16,
    /// Accept admission reviews only from clients with a certificate that this CA signed.
    #[arg(long, value_name = "PEM_FILE")]
    pub(crate) client_ca: Option<PathBuf>,
    /// Only load the certificate: something else issues it and injects its CA.
    #[arg(long)]
    pub(crate) external_certificate: bool,
    /// How long a certificate that we issue lasts. It is replaced after two thirds of that.
    #[arg(long, default_value = "365d", value_parser = |text: &str| duration::parse(text, SECOND * 30..=DAY * 3660))]
    pub(crate) certificate_lifetime: Duration,
    /// How long to go on answering after SIGTERM.
    #[arg(long, default_value = "5s", value_parser = |text: &str| duration::parse(text, Duration::ZERO..=MINUTE))]
    pub(crate) drain: Duration,
    /// The user name of a controller that counts as the control plane, or a prefix that ends in `*`.
    #[arg(long = "trusted-controller", value_name = "USER")]
    pub(crate) trusted_controllers: Vec<String>,
    /// A namespace that may be enabled, or a prefix that ends in `*`.
    #[arg(long = "eligible-namespace", value_name = "PATTERN")]
    pub(crate) eligible_namespaces: Vec<String>,
    /// A namespace that may not be enabled even so, or a prefix that ends in `*`.
    #[arg(long = "reserved-namespace", value_name = "PATTERN")]
    pub(crate) reserved_namespaces: Vec<String>,
    /// The highest base that an owner may give Taxi.
    #[arg(long, value_name = "CPUS")]
    pub(crate) max_taxi_base: Option<Millicores>,
    /// The most that Plus may add to a base. The default is that base.
    #[arg(long, value_name = "CPUS")]
    pub(crate) max_plus_bonus: Option<Millicores>,
    /// The chart's `sizing` values. The default is the chart's.
    #[arg(long, value_name = "JSON")]
    pub(crate) sizing: Option<sizing::Settings>,
    /// How long the journal keeps an entry, a request, and an approval that has ended.
    #[arg(long, default_value = "90d", value_parser = |text: &str| duration::parse(text, DAY..=DAY * 3660))]
    pub(crate) journal_retention: Duration,
    /// How much the journal may hold.
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u64).range(1..=1024))]
    pub(crate) journal_mebibytes: u64,
    /// Our own image, for helper pods.
    #[arg(long)]
    pub(crate) image: String,
    /// The image of the Tank engine. Without it no policy may choose that engine.
    #[arg(long)]
    pub(crate) tank_image: Option<String>,
    /// How many Tanks may run at once.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) tanks: u16,
    /// A Secret of our namespace that helper pods there pull their images with.
    #[arg(long = "pull-secret", value_name = "NAME")]
    pub(crate) pull_secrets: Vec<String>,
    /// Leave the choice of a pod's user to the cluster, as OpenShift demands.
    #[arg(long)]
    pub(crate) cluster_assigns_users: bool,
}
