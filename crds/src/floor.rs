//! `Floor`: the least that the platform team demands of some namespaces.

#![allow(clippy::duplicated_attributes, reason = "columns share their type")]

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DURATION_PATTERN;
use crate::policy::{ArchitectureRule, Exemption, Hiring, Mode, Museum, Service, Taxi, Tracker};

/// The namespaces, and what holds in them. A service's settings count only while the floor has it on.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "yanetes.io",
    version = "v1",
    kind = "Floor",
    status = "FloorStatus",
    derive = "PartialEq",
    doc = "The least that the platform team demands of the namespaces that it selects. Their own policies can only tighten it.",
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Services", type_ = "string", json_path = ".status.services"),
    printcolumn(name = "Namespaces", type_ = "integer", json_path = ".status.namespaces"),
    printcolumn(name = "In force", type_ = "string", json_path = ".status.conditions[?(@.type==\"InForce\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FloorSpec {
    /// The labels of the namespaces, new ones too. An empty selector takes every eligible namespace.
    pub namespace_selector: LabelSelector,
    /// Enforce refuses, whatever a namespace's own mode. Audit only reports, and leaves what a namespace enforces as it is.
    #[serde(default)]
    pub mode: Mode,
    /// No pod takes traffic before it passes an interview.
    #[serde(default)]
    pub hiring: FloorHiring,
    /// Pods are ranked.
    #[serde(default)]
    pub search: Switch,
    /// The CPU quota follows demand.
    #[serde(default)]
    pub taxi: FloorTaxi,
    /// No change without an approved ticket. Of its value and the namespace's, the stricter holds.
    #[serde(default)]
    pub tracker: Tracker,
    /// Freezes that an owner cannot lift.
    #[serde(default)]
    pub museum: Museum,
    /// Each account's writes are limited.
    #[serde(default)]
    pub captcha: FloorCaptcha,
    /// New pods get requests and limits.
    #[serde(default)]
    pub sizing: Switch,
    /// Each unit's approved budget binds.
    #[serde(default)]
    pub budget: Switch,
    /// The group that somebody must be in to declare an incident. Unset, the role yanetes:on-call is enough, which an owner can bind.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub on_call_group: Option<String>,
    /// Requests that the floor's services leave alone, if each other policy that has the service on exempts them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub exemptions: Vec<Exemption>,
    /// Namespaces that are excused for a while.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub exceptions: Vec<Exception>,
}

impl FloorSpec {
    /// The services that it switches on.
    pub fn services(&self) -> Vec<Service> {
        let is_on = |service: &Service| match service {
            Service::Hiring => self.hiring.enabled,
            Service::Search => self.search.enabled,
            Service::Taxi => self.taxi.enabled,
            Service::Tracker => self.tracker.enabled,
            Service::Museum => self.museum.enabled || !self.museum.windows.is_empty(),
            Service::Captcha => self.captcha.enabled,
            Service::Sizing => self.sizing.enabled,
            Service::Budget => self.budget.enabled,
            Service::Plus | Service::Lavka => false,
        };
        Service::ALL.iter().copied().filter(is_on).collect()
    }
}

/// A service of which a floor sets nothing else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Switch {
    /// Whether the service is on.
    pub enabled: bool,
}

/// What a floor sets of Hiring.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct FloorHiring {
    /// Whether new pods are interviewed.
    pub enabled: bool,
    /// The team of pods that name none, in a namespace that names none either.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub default_team: Option<String>,
    /// The longest time that a namespace may allow an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DURATION_PATTERN))]
    pub request_timeout: Option<String>,
    /// Rules that hold beside the namespace's own. The default ones are those of a policy.
    #[schemars(length(max = 16))]
    pub architecture: Vec<ArchitectureRule>,
}

impl Default for FloorHiring {
    fn default() -> Self {
        Self { enabled: false, default_team: None, request_timeout: None, architecture: Hiring::default().architecture }
    }
}

/// What a floor sets of Taxi.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct FloorTaxi {
    /// Whether the quota and the tariffs apply.
    pub enabled: bool,
    /// Each namespace's base, unless it chooses a lower one.
    pub base: Quantity,
}

impl Default for FloorTaxi {
    fn default() -> Self {
        Self { enabled: false, base: Taxi::default().base }
    }
}

/// What a floor sets of captcha.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct FloorCaptcha {
    /// Whether each account's writes are limited.
    pub enabled: bool,
    /// How many writes an account may make in a minute, unless the namespace chooses fewer.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub writes_per_minute: i32,
}

impl Default for FloorCaptcha {
    fn default() -> Self {
        Self { enabled: false, writes_per_minute: crate::policy::Captcha::default().writes_per_minute }
    }
}

/// Excuses one namespace from some of the floor, until a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Exception {
    /// The namespace.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: String,
    /// The services. Empty means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub services: Vec<Service>,
    /// The one account that is excused. Unset, everybody is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub account: Option<String>,
    /// Why, for the journal and for `ya status`.
    #[schemars(length(min = 1, max = 200))]
    pub reason: String,
    /// When it ends, at most 366 days from now.
    pub expires_at: Time,
}

/// What the operator has made of the floor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FloorStatus {
    /// InForce is true once every replica and every selected namespace follows this generation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The services that are on, separated by commas.
    #[serde(default)]
    pub services: String,
    /// How many namespaces it applies to.
    #[serde(default)]
    pub namespaces: i64,
}

/// A floor as it applies to one namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AppliedFloor {
    /// The floor's name.
    pub name: String,
    /// Its spec, with only this namespace's present exceptions.
    #[schemars(schema_with = "any_object")]
    pub spec: FloorSpec,
}

impl AppliedFloor {
    /// The floor of this name.
    pub fn new(name: String, spec: FloorSpec) -> Self {
        Self { name, spec }
    }
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
