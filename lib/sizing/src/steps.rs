//! Box, Usage, Range and Manual.

use crate::figures::whole_mib;
use crate::fit::fit;
use crate::{Both, Bounds, Figures, Given, Pair, Preset, Resource, Settings, UNLIMITED};

/// A container is throttled within a tenth of a second, so long before a whole minute's mean reaches its limit.
const BURST_RATIO: f64 = 2.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Container {
    pub role: Role,
    pub manual: Given,
    pub figures: Figures,
    /// What it would have without sizing, beside its manual values.
    pub otherwise: Given,
    /// The limits that it is known to run with. Zero if it is new.
    pub proven: Both<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// It finishes before the next container starts.
    Init,
    #[default]
    Application,
    /// It runs beside the application.
    Sidecar,
}

/// One resource of one container, after each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Steps {
    pub preset: Pair,
    pub usage: Pair,
    pub range: Pair,
    pub manual: Pair,
    /// Within what the LimitRanges and quotas allow. Absent if no way was found to size the pod so.
    pub fitted: Option<Pair>,
    /// The limit that its peak and its kills call for.
    pub(crate) needed: u64,
    /// The limit that it keeps, since nothing shows that it can do with less.
    pub(crate) proven: u64,
    /// Whether a quota had no room for all that the steps came to.
    pub(crate) is_rationed: bool,
}

#[derive(Clone, Debug)]
pub struct Sizes {
    pub container: Container,
    pub preset: String,
    pub steps: Both<Steps>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the {} request of {} is above the limit of {}", .resource.key(), .resource.quantity(*.request), .resource.quantity(*.limit))]
pub struct Conflict {
    pub resource: Resource,
    pub request: u64,
    pub limit: u64,
}

impl Role {
    /// What a pod of these containers counts as: the most that they hold at any one time.
    pub fn total(containers: impl IntoIterator<Item = (Self, Pair)>) -> Pair {
        let (mut running, mut busiest) = (Pair::<u64>::default(), Pair::<u64>::default());
        for (role, pair) in containers {
            let together = Pair::from_fn(|side| running[side].saturating_add(pair[side]));
            busiest = Pair::from_fn(|side| busiest[side].max(together[side]));
            if role != Self::Init {
                running = together;
            }
        }
        busiest
    }
}

impl Conflict {
    pub fn check(manual: &Given) -> Result<(), Self> {
        Resource::ALL.into_iter().try_for_each(|resource| match manual[resource] {
            Pair { request: Some(request), limit: Some(limit) } if request > limit => {
                Err(Self { resource, request, limit })
            }
            _ => Ok(()),
        })
    }
}

impl Steps {
    pub fn result(&self) -> Pair {
        self.fitted.unwrap_or(self.manual)
    }

    fn take(resource: Resource, settings: &Settings, preset: Pair, container: &Container, bounds: &Bounds) -> Self {
        let figures = &container.figures;
        let times = |amount: u64, ratio: f64| match resource {
            Resource::Cpu => (amount as f64 * ratio).round() as u64,
            Resource::Memory => whole_mib(amount as f64 * ratio),
        };
        let needed = match resource {
            Resource::Cpu => 0,
            Resource::Memory => times(figures.peak_memory, settings.peak_ratio)
                .max(times(figures.killed_at.unwrap_or(0), settings.kill_ratio)),
        };
        // A preset is a guess, and so is the top of the range. Neither may kill or throttle what has run with more.
        let top = u64::from(settings.ranges[resource].limit.max) * resource.unit();
        let proven = match container.proven[resource] {
            _ if figures.typical.is_some_and(|typical| typical[resource].max(needed) <= top) => 0,
            UNLIMITED => container.otherwise[resource].limit.unwrap_or(bounds.loosest_limit(resource)),
            limit => limit,
        };
        // An autoscaler divides use by the request, so a request that followed use would have the two chase each other.
        let stays = resource == Resource::Cpu && figures.autoscaled;
        let kept = Pair { request: figures.cpu_request.filter(|request| stays && *request > 0), limit: None };

        let mut usage = figures
            .typical
            .map_or(preset, |typical| Pair::from_fn(|side| times(typical[resource], settings.ratios[resource][side])));
        // Unlike `needed`, this never takes the request up with it under a LimitRange's ratio.
        let burst = if resource == Resource::Cpu { times(figures.peak_cpu, BURST_RATIO) } else { 0 };
        usage.limit = usage.limit.max(needed).max(proven).max(burst);
        let usage = usage.under(Pair { request: kept.request.or(stays.then_some(preset.request)), limit: None });
        let range = Pair::from_fn(|side| {
            let (range, unit) = (settings.ranges[resource][side], resource.unit());
            usage[side].max(u64::from(range.min) * unit).min(u64::from(range.max) * unit)
        });
        let range = Pair { limit: range.limit.max(proven), ..range }.under(kept);
        let manual = range.under(container.manual[resource]);
        Self { preset, usage, range, manual, fitted: None, needed, proven, is_rationed: false }
    }
}

/// Sizes the containers of one pod, which come in the order in which they start.
pub fn size(
    settings: &Settings,
    preset: &Preset,
    bounds: &Bounds,
    containers: &[Container],
) -> Result<Vec<Sizes>, Conflict> {
    let (mut pod, sidecar) = (Vec::new(), settings.sidecar(preset));
    for container in containers {
        Conflict::check(&container.manual)?;
        let preset = if container.role == Role::Sidecar { &sidecar } else { preset };
        let steps =
            Both::from_fn(|resource| Steps::take(resource, settings, preset.values[resource], container, bounds));
        pod.push(Sizes { container: *container, preset: preset.name.clone(), steps });
    }
    for resource in Resource::ALL {
        fit(&mut pod, resource, bounds, u64::from(settings.ranges[resource].request.min) * resource.unit());
    }
    Ok(pod)
}
