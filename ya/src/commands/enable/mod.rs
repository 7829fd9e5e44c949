//! `ya enable`, `ya disable` and `ya museum`: each says how the policy should change.

mod change;
mod report;

pub(crate) use change::Restock;
pub use report::PolicyChange;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use crds::policy::{Mode, Service};
use rules::quantity::Millicores;

use self::change::{Change, Removal};
use crate::Result;
use crate::cluster::Cluster;
use crate::setting::Setting;

/// What `ya enable` and `ya disable` offer, and mean when they name nothing.
const STANDARD: [Service; 6] =
    [Service::Hiring, Service::Search, Service::Taxi, Service::Lavka, Service::Tracker, Service::Captcha];

fn service() -> impl TypedValueParser<Value = Service> {
    let find =
        |name: String| STANDARD.into_iter().find(|service| service.key() == name).ok_or("there is no such service");
    PossibleValuesParser::new(STANDARD.map(Service::key)).try_map(find)
}

#[derive(Args, Default)]
pub(crate) struct Caution {
    /// Put the whole policy in audit mode, in which refusals are only warnings.
    #[arg(long)]
    audit: bool,
    /// Go on even if a workload's next pod would be refused or never hired.
    #[arg(long)]
    force: bool,
    /// Say what would change, and change nothing.
    #[arg(long)]
    dry_run: bool,
}

/// Switch services on in a namespace, or change their settings.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop enable\n  ya -n shop enable hiring taxi --audit --cpu 8\n  \
                        ya -n shop enable hiring --set hiring.month=10s\n  ya -n shop enable --enforce")]
pub struct Enable {
    /// The services to add to those that are on. The default is all of these, except that a change of mode or settings
    /// adds none where one is on already.
    #[arg(value_parser = service(), value_name = "SERVICE")]
    services: Vec<Service>,
    /// Leave audit mode.
    #[arg(long, conflicts_with = "audit")]
    enforce: bool,
    /// Taxi's base: the CPU that the namespace may request when there is no surge.
    #[arg(long, value_name = "CPUS")]
    cpu: Option<Millicores>,
    /// Set any field of the policy. An empty value resets it. It can be repeated.
    #[arg(long = "set", value_name = "FIELD=VALUE")]
    settings: Vec<Setting>,
    #[command(flatten)]
    caution: Caution,
}

/// Switch services off, which opens their gates and removes their quota.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop disable tracker\n  ya -n shop disable")]
pub struct Disable {
    /// The services to switch off. The default is all of these, and then the policy goes too, unless Plus, sizing or the museum is on.
    #[arg(value_parser = service(), value_name = "SERVICE")]
    services: Vec<Service>,
    /// Say what would change, and change nothing.
    #[arg(long)]
    dry_run: bool,
}

/// Make the namespace read-only, or end that.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop museum on\n  ya -n shop museum off")]
pub struct Museum {
    /// Whether the namespace is a museum.
    switch: Switch,
    #[command(flatten)]
    caution: Caution,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Switch {
    On,
    Off,
}

impl Caution {
    fn change(&self) -> Change {
        Change {
            mode: self.audit.then_some(Mode::Audit),
            force: self.force,
            dry_run: self.dry_run,
            ..Change::default()
        }
    }
}

impl Enable {
    pub async fn run(self, cluster: &Cluster) -> Result<PolicyChange> {
        let adjusts = self.caution.audit || self.cpu.is_some() || !self.settings.is_empty();
        // Somebody who raises the base of a namespace that has only Taxi does not mean to start demanding tickets.
        let only_adjusts = crate::policy::load(cluster).await?.is_some_and(|policy| {
            self.enforce || (adjusts && STANDARD.iter().any(|service| policy.spec.is_on(*service)))
        });
        let mut change = self.caution.change();
        change.on = if self.services.is_empty() && !only_adjusts { STANDARD.into() } else { self.services };
        change.mode = change.mode.or(self.enforce.then_some(Mode::Enforce));
        (change.cpu, change.settings) = (self.cpu, self.settings);
        change.make(cluster).await
    }
}

impl Disable {
    pub async fn run(self, cluster: &Cluster) -> Result<PolicyChange> {
        let (off, removal) = match self.services.is_empty() {
            true => (STANDARD.into(), Removal::IfIdle),
            false => (self.services, Removal::IfBlank),
        };
        Change { off, removal, dry_run: self.dry_run, ..Change::default() }.make(cluster).await
    }
}

impl Museum {
    pub async fn run(self, cluster: &Cluster) -> Result<PolicyChange> {
        switch(cluster, Service::Museum, self.switch, &self.caution).await
    }
}

pub(crate) async fn switch(cluster: &Cluster, service: Service, to: Switch, caution: &Caution) -> Result<PolicyChange> {
    match to {
        Switch::On => switch_on(cluster, service, caution).await,
        Switch::Off => switch_off(cluster, service, caution.dry_run).await,
    }
}

/// For the services that have commands of their own.
pub(crate) async fn switch_on(cluster: &Cluster, service: Service, caution: &Caution) -> Result<PolicyChange> {
    Change { on: vec![service], ..caution.change() }.make(cluster).await
}

pub(crate) async fn switch_off(cluster: &Cluster, service: Service, dry_run: bool) -> Result<PolicyChange> {
    Change { off: vec![service], removal: Removal::IfBlank, dry_run, ..Change::default() }.make(cluster).await
}

/// Changes Lavka's lists, again if somebody else writes the policy meanwhile.
pub(crate) async fn restock(cluster: &Cluster, restock: &Restock) -> Result<()> {
    let mut retries = 0..10;
    loop {
        match (Change { restock: Some(restock.clone()), ..Change::default() }).make(cluster).await {
            Err(error) if error.is(409) && retries.next().is_some() => {}
            result => return result.map(drop),
        }
    }
}
