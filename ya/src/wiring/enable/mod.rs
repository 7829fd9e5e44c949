//! `ya enable` and `ya disable`: each says how the policy should change.

mod change;
mod floor;
mod preview;
mod report;

pub(super) use floor::{floors, foresee_floor};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use crds::NamespacePolicySpec;
use crds::policy::{Mode, Service};
use rules::quantity::Millicores;

use self::change::{Change, Removal};
use crate::cluster::Cluster;
use crate::setting::Setting;
use crate::switch::{Caution, Edit, Editor, PolicyChange, Reach, Switch};
use crate::{Result, policy};

/// What `ya enable` and `ya disable` offer, and mean when they name nothing.
fn standard() -> impl Iterator<Item = Service> {
    rules::wiring::listed().filter(|declared| declared.is_standard).map(|declared| declared.service)
}

fn service() -> impl TypedValueParser<Value = Service> {
    let find = |name: String| standard().find(|service| service.key() == name).ok_or("there is no such service");
    PossibleValuesParser::new(standard().map(Service::key)).try_map(find)
}

/// Switch services on in a namespace, or in a floor under many, or change their settings.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya -n shop enable\n  ya -n shop enable hiring taxi --audit --cpu 8\n  \
                        ya -n shop enable hiring --set hiring.month=10s\n  ya -n shop enable --enforce\n  \
                        ya enable tracker --cluster --selector env=prod --audit")]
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
    #[command(flatten)]
    reach: Reach,
}

/// Switch services off, which opens their gates and removes their quota.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ya -n shop disable tracker\n  ya -n shop disable\n  ya disable --cluster --floor env-prod"
)]
pub struct Disable {
    /// The services to switch off. The default is all of these, and then the policy goes too, unless Plus, sizing, a budget or the museum is on.
    #[arg(value_parser = service(), value_name = "SERVICE")]
    services: Vec<Service>,
    /// Say what would change, and change nothing.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    reach: Reach,
}

impl Caution {
    fn change(&self, to: Switch, reach: Reach) -> Change<'static> {
        let change = Change { reach, insists: true, dry_run: self.dry_run, ..Change::default() };
        match to {
            Switch::On => Change { mode: self.audit.then_some(Mode::Audit), force: self.force, ..change },
            Switch::Off => Change { is_harmless: true, removal: Removal::IfBlank, ..change },
        }
    }
}

impl Enable {
    pub async fn run(self, cluster: &Cluster) -> Result<PolicyChange> {
        let adjusts = self.caution.audit || self.cpu.is_some() || !self.settings.is_empty();
        // Somebody who raises the base of a namespace that has only Taxi does not mean to start demanding tickets.
        let only_adjusts = self.reach.cluster
            || policy::load(cluster).await?.is_some_and(|policy| {
                self.enforce || (adjusts && standard().any(|service| policy.spec.is_on(service)))
            });
        let mut change = self.caution.change(Switch::On, self.reach);
        change.on = if self.services.is_empty() && !only_adjusts { standard().collect() } else { self.services };
        change.mode = change.mode.or(self.enforce.then_some(Mode::Enforce));
        (change.cpu, change.settings) = (self.cpu, self.settings);
        change.make(cluster).await
    }
}

impl Disable {
    pub async fn run(self, cluster: &Cluster) -> Result<PolicyChange> {
        let change = Caution { dry_run: self.dry_run, ..Caution::default() }.change(Switch::Off, self.reach);
        let change = match self.services.is_empty() {
            true => Change { off: standard().collect(), removal: Removal::IfIdle, insists: false, ..change },
            false => Change { off: self.services, ..change },
        };
        change.make(cluster).await
    }
}

/// Changes the policy, or a floor, for the services' own commands.
#[derive(Default)]
pub(crate) struct Policies(pub(crate) Reach);

impl Editor for Policies {
    async fn stored(&self, cluster: &Cluster) -> Result<NamespacePolicySpec> {
        match self.0.cluster {
            true => policy::decode(&floors(cluster).get(&self.0.floor_name()?).await?.data["spec"]),
            false => Ok(policy::load(cluster).await?.unwrap_or_default().own),
        }
    }

    async fn edit(&self, cluster: &Cluster, edit: Edit<'_>, to: Switch, caution: &Caution) -> Result<PolicyChange> {
        let change = caution.change(to, self.0.clone());
        let change = match (edit, to) {
            (Edit::Service(service), Switch::On) => Change { on: vec![service], ..change },
            (Edit::Service(service), Switch::Off) => Change { off: vec![service], ..change },
            (Edit::Settings(amendment), _) => Change { amendment: Some(amendment), ..change },
        };
        change.make(cluster).await
    }
}
