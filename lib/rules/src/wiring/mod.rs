//! Puts the services and the core together.

pub mod chart;
mod records;

use std::sync::LazyLock;

use crds::floor::AppliedFloor;
use crds::names::GROUP;
use crds::policy::Service;
use crds::{FloorSpec, NamespacePolicySpec};
use jiff::Timestamp;
use serde_json::Value;

use crate::admission::{Decision, Phase, Request, View, pipeline, policies};
use crate::declaration::Declaration;
use crate::floor::{self, Terms};
use crate::installation::Installation;
use crate::policy::{Invalid, Policy};
use crate::selector::Selector;
use crate::services::{
    budget, captcha, connectors, hiring, lavka, museum, plus, releases, search, sizing, taxi, tracker,
};

/// In the order of their steps. Taxi gives a request only to what sizing has left without one, a museum's refusal says
/// more than Tracker's, and captcha counts only a write that everybody else admits.
pub fn services() -> &'static [Declaration] {
    static SERVICES: LazyLock<Vec<Declaration>> = LazyLock::new(|| {
        vec![
            Declaration::of::<hiring::Settings>(),
            Declaration::of::<search::Settings>(),
            Declaration::of::<sizing::Settings>(),
            Declaration::of::<taxi::Settings>(),
            Declaration::of::<plus::Settings>(),
            Declaration::of::<lavka::Settings>(),
            Declaration::of::<museum::Settings>(),
            Declaration::of::<budget::Settings>(),
            Declaration::of::<tracker::Settings>(),
            Declaration::of::<captcha::Settings>(),
        ]
    });
    &SERVICES
}

/// The same, in the order in which they are shown to people.
pub fn listed() -> impl Iterator<Item = &'static Declaration> {
    Service::ALL.iter().filter_map(|service| services().iter().find(|declared| declared.service == *service))
}

impl Terms {
    pub fn of(own: &NamespacePolicySpec, floors: &[AppliedFloor]) -> Self {
        Self::raised(services(), own, floors)
    }

    pub fn compile(&self, installation: &Installation) -> Result<Policy, Invalid> {
        policies::compile(services(), self, installation)
    }
}

impl Policy {
    /// With no floor.
    pub fn compile(spec: &NamespacePolicySpec, installation: &Installation) -> Result<Self, Invalid> {
        Terms::of(spec, &[]).compile(installation)
    }
}

/// The namespaces that a floor selects, if it can be followed.
pub fn compile_floor(spec: &FloorSpec, installation: &Installation) -> Result<Selector, Invalid> {
    floor::admission::compile(services(), spec, installation)
}

pub fn decide(phase: Phase, request: &Request<'_>, view: &View, now: Timestamp) -> Decision {
    let mut decision = Decision::default();
    let is_for = |resource, when| request.target() == (GROUP, resource) && when == phase;
    let mut keepers =
        services().iter().flat_map(|declared| declared.kinds).chain([&releases::KEEPER, &connectors::KEEPER]);
    let mut outcome = match keepers.find(|keeper| is_for(keeper.resource, keeper.phase)) {
        Some(keeper) => (keeper.run)(request, view, now),
        None if is_for("namespacepolicies", Phase::Validate) => policies::validate(services(), request, view),
        None if is_for("floors", Phase::Validate) => floor::admission::validate(services(), request, view, now),
        None => pipeline::run(services(), phase, request, view, now, &mut decision),
    };
    if ["namespacepolicies", "floors", "connectors"].into_iter().any(|resource| is_for(resource, Phase::Validate)) {
        outcome = outcome.map(|outcome| records::settings(request, now, outcome));
    }
    let mut decision = decision.conclude(request, outcome);
    if !request.dry_run {
        records::objections(request, view, &decision, now).into_iter().for_each(|entry| decision.effects.push(entry));
        records::identify(request, &mut decision);
    }
    decision
}

/// The object after the decision's patches.
pub fn patched(mut object: Value, decision: &Decision) -> Result<Value, json_patch::PatchError> {
    json_patch::patch(&mut object, &decision.patches).map(|()| object)
}

#[cfg(test)]
mod admission_tests;
#[cfg(test)]
mod policy_tests;
#[cfg(test)]
mod vetting_tests;
