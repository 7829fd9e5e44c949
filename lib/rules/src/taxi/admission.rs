//! What Taxi does to a new pod.

use std::collections::BTreeMap;

use crds::names::{annotation, class, label};
use crds::policy::Service;

use crate::admission::context::Context;
use crate::admission::{Outcome, Refusal};
use crate::pod::{Pod, Resources};
use crate::quantity::Millicores;
use crate::text::quoted;

const COMFORT_PLUS: &str = "comfort-plus";

/// Our classes and the cluster's global default, by name.
pub type PriorityClasses = BTreeMap<String, PriorityClass>;

#[derive(Clone, Debug, PartialEq)]
pub struct PriorityClass {
    pub value: i32,
    pub preemption_policy: String,
    pub global_default: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub quota: Millicores,
    pub requested: Millicores,
}

pub(crate) fn set_tariff(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let mut outcome = Outcome::default();
    let Some(pod) = context.new_pod()? else { return Ok(outcome) };
    let tariff = match pod.metadata.annotation(annotation::TARIFF) {
        None | Some("economy") => class::ECONOMY,
        Some(COMFORT_PLUS) => {
            let selector = pod.spec.node_selector.as_ref();
            if selector.and_then(|selector| selector.get(label::TARIFF)) != Some(COMFORT_PLUS) {
                let existing = 1 + usize::from(selector.is_some());
                outcome.set_with_parents(&["spec", "nodeSelector", label::TARIFF], existing, COMFORT_PLUS);
            }
            class::COMFORT_PLUS
        }
        Some(other) => {
            return Err(Refusal::new(
                Service::Taxi,
                format!("there is no tariff {}", quoted(other)),
                format!(
                    "Set {} to economy or {COMFORT_PLUS}, and run `ya -n {} apply -f FILE`",
                    annotation::TARIFF,
                    context.request.namespace
                ),
            ));
        }
    };
    set_class(context, pod, tariff, &mut outcome);
    Ok(outcome)
}

/// Gives the pod the class of Plus or of its tariff, unless its author chose one that it may have.
pub(crate) fn set_class(context: &Context<'_>, pod: &Pod, tariff: &str, outcome: &mut Outcome) {
    let earned = if context.policy.plus.is_some() { class::PLUS } else { tariff };
    let classes = &context.view.priority_classes;
    let chosen = pod.spec.priority_class_name.as_str();
    let stays = match chosen {
        "" => false,
        _ if chosen == earned || chosen == tariff => true,
        _ if classes.get(chosen).is_some_and(|class| class.global_default) => false,
        _ => chosen == class::ECONOMY || !chosen.starts_with(class::PREFIX),
    };
    match classes.get(earned) {
        _ if stays => {}
        // The API server has already filled in the other two fields, and checks that the three agree.
        Some(class) => {
            outcome.set(&["spec", "priorityClassName"], earned);
            outcome.set(&["spec", "priority"], class.value);
            outcome.set(&["spec", "preemptionPolicy"], class.preemption_policy.as_str());
        }
        None => outcome.warnings.push(format!("Taxi: the priority class {earned} is missing. Run `ya doctor`.")),
    }
}

/// Gives each container the request that the quota insists on. In audit mode there is no quota, so this says instead
/// whether one would refuse the pod.
pub(crate) fn fit_quota(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let (Some(pod), Some(settings)) = (context.new_pod()?, &context.policy.taxi) else { return Ok(Outcome::default()) };
    if !context.policy.audit {
        return Ok(default_requests(pod, settings.default_request));
    }
    let request = pod.cpu_request(settings.default_request);
    match context.view.would_be_quota {
        Some(Usage { quota, requested }) if requested + request > quota => Err(Refusal::new(
            Service::Taxi,
            format!("the pod asks for {request} CPU, and {requested} of the quota of {quota} is taken"),
            format!("An owner raises the base with `ya -n {} enable taxi --cpu CPUS`", context.request.namespace),
        )),
        _ => Ok(Outcome::default()),
    }
}

fn default_requests(pod: &Pod, default: Millicores) -> Outcome {
    let mut outcome = Outcome::default();
    // The quota takes a request for the whole pod instead, and containers' requests could add up to more than it.
    if pod.spec.resources.as_ref().and_then(Resources::cpu).is_some() {
        return outcome;
    }
    for (list, containers) in [("initContainers", &pod.spec.init_containers), ("containers", &pod.spec.containers)] {
        for (index, container) in containers.iter().enumerate().filter(|(_, container)| container.cpu().is_none()) {
            let existing = 3 + container.resources.as_ref().map_or(0, |r| 1 + usize::from(r.requests.is_some()));
            let path = ["spec", list, &index.to_string(), "resources", "requests", "cpu"];
            outcome.set_with_parents(&path, existing, default.to_string());
        }
    }
    outcome
}
