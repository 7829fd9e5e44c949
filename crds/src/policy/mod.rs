//! `NamespacePolicy`: which services a namespace uses, and their settings.

mod budget;
mod captcha;
mod hiring;
mod lavka;
mod museum;
mod plus;
mod search;
mod sizing;
mod taxi;
mod tracker;

pub use budget::{Allowance, Binding, Peak};
pub use captcha::Captcha;
pub use hiring::{ArchitectureRule, Engine, Hiring};
pub use lavka::{Lavka, LavkaMethod};
pub use museum::{Museum, MuseumWindow};
pub use plus::Plus;
pub use search::Search;
pub use sizing::Sizing;
pub use taxi::{DemandScope, Taxi, TaxiStatus};
pub use tracker::Tracker;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which Яnetes services this namespace uses, and their settings.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "yanetes.io",
    version = "v1",
    kind = "NamespacePolicy",
    plural = "namespacepolicies",
    shortname = "yapolicy",
    category = "yanetes",
    namespaced,
    status = "NamespacePolicyStatus",
    derive = "PartialEq",
    doc = "Which Яnetes services a namespace uses, and their settings. It is always named yanetes.",
    validation = Rule::new("self.metadata.name == 'yanetes'").message("a NamespacePolicy is always named yanetes"),
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Services", type_ = "string", json_path = ".status.services"),
    printcolumn(name = "Surge", type_ = "string", json_path = ".status.taxi.surge"),
    printcolumn(name = "In force", type_ = "string", json_path = ".status.conditions[?(@.type==\"InForce\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NamespacePolicySpec {
    /// Enforce refuses. Audit turns each refusal into a warning and a metric, opens gates and creates no quota.
    pub mode: Mode,
    /// No pod takes traffic before it passes a load test and has a team.
    pub hiring: Hiring,
    /// Pods are ranked, for triage and for routing.
    pub search: Search,
    /// The CPU quota follows demand, and pods get a priority by tariff.
    pub taxi: Taxi,
    /// Ready pods earn points, which buy quota.
    pub plus: Plus,
    /// Images are kept on the nodes, and each pod is promised a start in time.
    pub lavka: Lavka,
    /// No change without an approved ticket.
    pub tracker: Tracker,
    /// The namespace is read-only, and still heals itself.
    pub museum: Museum,
    /// Each account's writes are limited, until it solves a problem.
    pub captcha: Captcha,
    /// New pods get requests and limits from presets and from their past use.
    pub sizing: Sizing,
    /// The unit's approved budget refuses growth past it, and sets Taxi's quota.
    pub budget: Binding,
    /// Requests that the services leave alone.
    #[schemars(length(max = 16))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exemptions: Vec<Exemption>,
}

impl NamespacePolicySpec {
    /// Whether the service is switched on.
    pub fn is_on(&self, service: Service) -> bool {
        match service {
            Service::Hiring => self.hiring.enabled,
            Service::Search => self.search.enabled,
            Service::Taxi => self.taxi.enabled,
            Service::Tracker => self.tracker.enabled,
            Service::Museum => self.museum.enabled || !self.museum.windows.is_empty(),
            Service::Plus => self.plus.enabled,
            Service::Lavka => self.lavka.enabled,
            Service::Captcha => self.captcha.enabled,
            Service::Sizing => self.sizing.enabled,
            Service::Budget => self.budget.enabled,
        }
    }

    /// The services that are switched on.
    pub fn services(&self) -> Vec<Service> {
        Service::ALL.iter().copied().filter(|service| self.is_on(*service)).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Enforce,
    Audit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Service {
    Hiring,
    Search,
    Taxi,
    Plus,
    Lavka,
    Tracker,
    Museum,
    Captcha,
    Sizing,
    Budget,
}

impl Service {
    /// Every service.
    pub const ALL: &[Self] = &[
        Self::Hiring,
        Self::Search,
        Self::Taxi,
        Self::Plus,
        Self::Lavka,
        Self::Tracker,
        Self::Museum,
        Self::Captcha,
        Self::Sizing,
        Self::Budget,
    ];

    /// The service's field in the policy, and its name on the command line.
    pub fn key(self) -> &'static str {
        match self {
            Self::Hiring => "hiring",
            Self::Search => "search",
            Self::Taxi => "taxi",
            Self::Tracker => "tracker",
            Self::Museum => "museum",
            Self::Plus => "plus",
            Self::Lavka => "lavka",
            Self::Captcha => "captcha",
            Self::Sizing => "sizing",
            Self::Budget => "budget",
        }
    }
}

impl std::fmt::Display for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

/// A class of requests that some or all services leave alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Exemption {
    /// A name for messages.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// CEL over `request` and `object`. True exempts the request.
    #[schemars(length(min = 1, max = 2048))]
    pub expression: String,
    /// The services that it exempts from. Empty means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub services: Vec<Service>,
}

/// What the operator has made of the policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NamespacePolicyStatus {
    /// InForce is true once every replica, the API server and the quota follow this generation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The services that are on, separated by commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub services: Option<String>,
    /// Those of them that are only audited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audited: Vec<Service>,
    /// The floors that hold here. What is in force is the spec, raised to these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub floors: Vec<crate::floor::AppliedFloor>,
    /// The museum's windows that are on now, separated by commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frozen_by: Option<String>,
    /// The namespace that the operator runs in, and that interviews come from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator_namespace: Option<String>,
    /// Since when Hiring has been on. A pod that was made later with no gates is interviewed after the fact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hiring_since: Option<Time>,
    /// Taxi's current figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taxi: Option<TaxiStatus>,
    /// What the budget allows, where it binds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Allowance>,
}
