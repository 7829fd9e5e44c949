//! The one admission pipeline. It fixes the order of the services, and applies exemptions, audit mode and dry run.

pub(crate) mod change;
pub(crate) mod context;
mod decision;
mod one_pass;
mod policies;
mod request;

pub(crate) use decision::Outcome;
pub use decision::{Decision, Effect, Refusal, Refuser};
pub use one_pass::NewPod;
pub use request::{Kind, Operation, Options, Request, Resource, User};

use std::cell::LazyCell;
use std::sync::Arc;

use crds::names::GROUP;
use crds::policy::Service;
use jiff::Timestamp;
use serde_json::{Map, Value};

use self::context::Context;
use crate::installation::Installation;
use crate::policy::{Invalid, Policy};
use crate::{captcha, hiring, lavka, museum, plus, release, sizing, taxi, tracker};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Mutate,
    Validate,
}

/// What is known of the request's namespace.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub installation: Arc<Installation>,
    pub policy: Option<Arc<Result<Policy, Invalid>>>,
    /// Whether the stored policy asks for audit mode. It is known even when the policy does not compile.
    pub audit: bool,
    pub terminating: bool,
    /// The replica has lost the API server, so the rest of the view may be out of date.
    pub stale: bool,
    /// The request is from one of the chart's trusted controllers, with the rights that make it one.
    pub by_trusted_controller: bool,
    pub approvals: Arc<tracker::Approvals>,
    /// For a scale: the ticket annotation of the workload, which the request lacks.
    pub workload_ticket: Option<String>,
    pub priority_classes: Arc<taxi::PriorityClasses>,
    /// In audit mode, where there is no quota: how the namespace stands against the one that it would have.
    pub would_be_quota: Option<taxi::Usage>,
    /// Whether the account has used up this minute's writes, and has not solved a captcha.
    pub out_of_writes: bool,
    /// For a write of a `Release`: those that there are.
    pub releases: release::Chain,
    /// What the meter last published of the namespace.
    pub figures: Arc<::sizing::Workloads>,
    pub limits: Arc<sizing::Limits>,
    pub neighbours: Arc<sizing::Neighbours>,
}

impl View {
    fn is_control_plane(&self, user: &User<'_>) -> bool {
        self.by_trusted_controller || self.installation.is_control_plane(user)
    }
}

type Run = fn(&Context<'_>) -> Result<Outcome, Refusal>;

struct Step {
    phase: Phase,
    service: Service,
    run: Run,
    /// What is done instead for a request that the policy exempts. Without it, exemptions do not apply.
    exempt: Option<Run>,
}

impl Step {
    const fn always(phase: Phase, service: Service, run: Run) -> Self {
        Self { phase, service, run, exempt: None }
    }

    const fn optional(phase: Phase, service: Service, run: Run) -> Self {
        Self { phase, service, run, exempt: Some(|_| Ok(Outcome::default())) }
    }

    const fn or(self, exempt: Run) -> Self {
        Self { exempt: Some(exempt), ..self }
    }
}

const STEPS: &[Step] = &[
    Step::optional(Phase::Mutate, Service::Hiring, hiring::admission::add_gates).or(hiring::admission::waive),
    Step::always(Phase::Mutate, Service::Hiring, hiring::replacement::note_new_images),
    Step::optional(Phase::Mutate, Service::Taxi, taxi::admission::set_tariff),
    Step::optional(Phase::Mutate, Service::Sizing, sizing::admission::size_pod),
    // The quota knows of no exemptions, and would refuse an exempt pod that has no request.
    Step::always(Phase::Mutate, Service::Taxi, taxi::admission::fit_quota),
    Step::optional(Phase::Mutate, Service::Plus, plus::admission::set_priority),
    Step::always(Phase::Mutate, Service::Lavka, lavka::admission::drop_results),
    Step::optional(Phase::Mutate, Service::Lavka, lavka::admission::promise),
    Step::always(Phase::Mutate, Service::Tracker, tracker::stamp::stamp_pods),
    Step::optional(Phase::Validate, Service::Museum, museum::refuse_changes),
    Step::optional(Phase::Validate, Service::Tracker, tracker::admission::require_ticket),
    Step::optional(Phase::Validate, Service::Tracker, tracker::helm::check_release),
    Step::optional(Phase::Validate, Service::Captcha, captcha::admission::limit_writes),
    Step::always(Phase::Validate, Service::Hiring, hiring::team::warn_of_no_team),
];

pub fn decide(phase: Phase, request: &Request<'_>, view: &View, now: Timestamp) -> Decision {
    let mut decision = Decision::default();
    let outcome = match (request.target(), phase) {
        ((GROUP, "namespacepolicies"), Phase::Validate) if request.object.is_some() => {
            policies::validate(request, &view.installation)
        }
        ((GROUP, "approvals"), Phase::Mutate) if request.object.is_some() => tracker::approve::sign(request, view, now),
        ((GROUP, "releases"), Phase::Validate) => release::validate(request, &view.releases),
        _ => run_services(phase, request, view, now, &mut decision),
    };
    match outcome {
        Ok(outcome) => {
            decision.patches = outcome.patches;
            decision.warnings.extend(outcome.warnings);
            decision.effects = if request.dry_run { Vec::new() } else { outcome.effects };
        }
        Err(refusal) => decision.refusal = Some(refusal),
    }
    decision
}

fn run_services(
    phase: Phase,
    request: &Request<'_>,
    view: &View,
    now: Timestamp,
    decision: &mut Decision,
) -> Result<Outcome, Refusal> {
    let mut total = Outcome::default();
    let mut refuse = |refusal: Refusal| {
        if !view.audit {
            return Err(refusal);
        }
        decision.audited.push(refusal);
        Ok(())
    };
    let no_services = Policy::default();
    let policy = match usable_policy(request, view) {
        Ok(policy) => policy.unwrap_or(&no_services),
        // As when we are down: workloads heal, and their pods are interviewed later.
        Err(_) if request.creates_pod() && view.is_control_plane(&request.user_info) => return Ok(total),
        Err(refusal) => return refuse(refusal).map(|()| total),
    };

    let mut context = Context::new(request, view, policy, now);
    // Most requests give no step anything to do, and then no CEL runs.
    let exemptions = LazyCell::new(|| policy.exemptions.evaluate(request));
    for step in STEPS.iter().filter(|step| step.phase == phase && policy.is_on(step.service)) {
        let mut result = (step.run)(&context);
        let interferes = result.as_ref().map_or(true, Outcome::changes_object);
        if let Some(instead) = step.exempt.filter(|_| interferes && exemptions.exempt_from(step.service)) {
            result = instead(&context);
        }
        match result {
            Ok(outcome) => {
                outcome.pod.into_iter().for_each(|pod| context.replace_pod(pod));
                total.patches.extend(outcome.patches);
                total.annotations.extend(outcome.annotations);
                total.warnings.extend(outcome.warnings);
                total.effects.extend(outcome.effects);
            }
            Err(refusal) => {
                if step.exempt.is_some() {
                    decision.warnings.extend(exemptions.failures(step.service));
                }
                refuse(refusal)?;
            }
        }
    }
    // Our priority classes can be named in any namespace.
    match phase {
        Phase::Mutate => taxi::class::take_unearned(&context, &mut total).or_else(&mut refuse)?,
        Phase::Validate => taxi::class::refuse_unearned(&context).or_else(&mut refuse)?,
    }
    let annotations = std::mem::take(&mut total.annotations);
    if !annotations.is_empty() {
        annotate(&mut total, annotations, context.metadata()?.annotations.is_some());
    }
    Ok(total)
}

fn usable_policy<'a>(request: &Request<'_>, view: &'a View) -> Result<Option<&'a Policy>, Refusal> {
    let namespace = &request.namespace;
    match view.policy.as_deref() {
        _ if view.stale => Err(Refusal {
            by: Refuser::StaleReplica,
            cause: "this replica has lost the API server, so it cannot tell what is allowed".into(),
            fix: "Try again, and run `ya doctor` if it goes on".into(),
        }),
        None => Ok(None),
        Some(Ok(policy)) => Ok(Some(policy)),
        // Admission keeps such a policy out, so it was stored while the webhooks were lifted.
        Some(Err(invalid)) => Err(Refusal {
            by: Refuser::Policy,
            cause: format!("the policy of {namespace} is invalid: {invalid}"),
            fix: format!("An owner corrects it with `kubectl -n {namespace} edit namespacepolicy yanetes`"),
        }),
    }
}

fn annotate(outcome: &mut Outcome, annotations: Map<String, Value>, map_exists: bool) {
    if !map_exists {
        return outcome.set(&["metadata", "annotations"], annotations);
    }
    for (key, value) in annotations {
        outcome.set(&["metadata", "annotations", &key], value);
    }
}

/// The object after the decision's patches.
pub fn patched(mut object: Value, decision: &Decision) -> Result<Value, json_patch::PatchError> {
    json_patch::patch(&mut object, &decision.patches).map(|()| object)
}

#[cfg(test)]
mod tests;
