//! Reads pods, workloads, LimitRanges, quotas and autoscalers for the `sizing` crate, and writes its results into pods.

mod admission;
mod autoscaler;
mod blueprint;
mod declaration;
mod footprint;
mod limit_range;
mod neighbours;
mod newcomer;
mod origins;
mod quota;
mod resize;
mod room;
mod shape;
mod stand_in;

pub use autoscaler::Autoscaler;
pub use blueprint::{Blueprint, Controller};
pub use footprint::Footprint;
pub use limit_range::{LimitRange, Limits};
pub use neighbours::{Neighbours, Seat};
pub use newcomer::Newcomer;
pub use origins::manual_values;
pub use quota::Quota;
pub use resize::{Resize, STEADY, resize};
pub use room::newly_refused;
pub use stand_in::stand_ins;

use std::sync::Arc;

use crds::names::label;
use sizing::{Both, FALLBACK, Field, Given, Pair, Preset, Resource, Role, Side, Size};

use crate::object::Meta;
use crate::pod::{Container, Pod, Resources};
use crate::quantity::Millicores;
use crate::workload::{is_built_in, name as workload, name_from as workload_of};

/// A policy only switches it on. The platform team sets the rest in the chart.
#[derive(Debug)]
pub struct Settings;

/// What a namespace's pods are sized by.
#[derive(Clone, Debug, Default)]
pub struct Known {
    /// What the meter last published of it.
    pub figures: Arc<sizing::Workloads>,
    pub limits: Arc<Limits>,
    pub neighbours: Arc<Neighbours>,
}

crate::admission::fact!(Known);

fn label<'a>(pod: &'a Meta, key: &str) -> Option<&'a str> {
    pod.labels().find_map(|(name, value)| (name == key).then_some(value))
}

/// The preset that the pod's labels choose, if it has either of them.
pub fn preset(pod: &Meta, settings: &sizing::Settings) -> Option<Preset> {
    let (language, size) = (label(pod, label::LANGUAGE), label(pod, label::SIZE));
    language.or(size)?;
    Some(settings.preset(language.unwrap_or(FALLBACK), size.and_then(Size::named).unwrap_or_default()))
}

/// In the order in which they start. Which of the main ones are sidecars is for `Newcomer` to say.
pub fn containers(pod: &Pod) -> impl Iterator<Item = (&Container, Role)> {
    let early = pod.spec.init_containers.iter().map(|container| match container.restart_policy.as_deref() {
        Some("Always") => (container, Role::Sidecar),
        _ => (container, Role::Init),
    });
    early.chain(pod.spec.containers.iter().map(|container| (container, Role::Application)))
}

/// A value exactly as it is written, in thousandths.
fn written(resources: Option<&Resources>, Field(resource, side): Field) -> Option<Millicores> {
    let resources = resources?;
    let amounts = if side == Side::Request { &resources.requests } else { &resources.limits }.as_ref()?;
    if resource == Resource::Cpu { amounts.cpu() } else { amounts.memory() }
}

/// A quantity such as `1.1Gi` is no whole number of bytes. What stands above it must round up, and what stands below
/// it down.
fn rounded(resource: Resource, Millicores(amount): Millicores, up: bool) -> u64 {
    match resource {
        Resource::Cpu => amount,
        Resource::Memory if up => amount.div_ceil(1000),
        Resource::Memory => amount / 1000,
    }
}

fn given(value: impl Fn(Field) -> Option<Millicores>) -> Given {
    Both::from_fn(|resource| {
        let Pair { request, limit } = Pair::from_fn(|side| value(Field(resource, side)));
        Pair {
            request: request.map(|request| rounded(resource, request, limit.is_none())),
            limit: limit.map(|limit| rounded(resource, limit, false)),
        }
    })
}

/// The container's values. As in any pod, a limit stands in for a missing request.
pub fn values(container: &Container) -> Given {
    values_in(container.resources.as_ref())
}

fn values_in(resources: Option<&Resources>) -> Given {
    given(|field| written(resources, field).or_else(|| written(resources, Field(field.0, Side::Limit))))
}

#[cfg(test)]
mod outage_tests;
#[cfg(test)]
mod room_tests;
#[cfg(test)]
mod tests;
