//! Box, Usage, Range and Manual.

use crate::figures::whole_mib;
use crate::{Both, Bound, Bounds, Figures, Given, Pair, Preset, Resource, Settings};

#[derive(Clone, Copy, Debug, Default)]
pub struct Container {
    pub role: Role,
    pub manual: Given,
    pub figures: Figures,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// It finishes before the next container starts.
    Init,
    #[default]
    Running,
}

/// One resource of one container, after each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Steps {
    pub preset: Pair,
    pub usage: Pair,
    pub range: Pair,
    pub manual: Pair,
    /// Within what the LimitRanges allow. Absent if no way was found to size the pod so.
    pub fitted: Option<Pair>,
    /// The limit that its peak and its kills call for.
    pub(crate) needed: u64,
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

    fn take(resource: Resource, settings: &Settings, preset: Pair, container: &Container) -> Self {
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
        // An autoscaler divides use by the request, so a request that followed use would have the two chase each other.
        let stays = resource == Resource::Cpu && figures.autoscaled;
        let kept = Pair { request: figures.cpu_request.filter(|request| stays && *request > 0), limit: None };

        let mut usage = figures
            .typical
            .map_or(preset, |typical| Pair::from_fn(|side| times(typical[resource], settings.ratios[resource][side])));
        usage.limit = usage.limit.max(needed);
        let usage = usage.under(Pair { request: kept.request.or(stays.then_some(preset.request)), limit: None });
        let range = Pair::from_fn(|side| {
            let (range, unit) = (settings.ranges[resource][side], resource.unit());
            usage[side].max(u64::from(range.min) * unit).min(u64::from(range.max) * unit)
        });
        let range = range.under(kept);
        Self { preset, usage, range, manual: range.under(container.manual[resource]), fitted: None, needed }
    }
}

/// Sizes the containers of one pod, which come in the order in which they start.
pub fn size(
    settings: &Settings,
    preset: &Preset,
    bounds: &Bounds,
    containers: &[Container],
) -> Result<Vec<Sizes>, Conflict> {
    let mut pod = Vec::new();
    for container in containers {
        Conflict::check(&container.manual)?;
        let steps = Both::from_fn(|resource| Steps::take(resource, settings, preset.values[resource], container));
        pod.push(Sizes { container: *container, preset: preset.name.clone(), steps });
    }
    for resource in Resource::ALL {
        let shares = [Bound::default(), share(&pod, resource, bounds.pod[resource])];
        let fitted = shares.into_iter().find_map(|share| fit(&pod, resource, bounds, share));
        for (sizes, pair) in pod.iter_mut().zip(fitted.into_iter().flatten()) {
            sizes.steps[resource].fitted = Some(pair);
        }
    }
    Ok(pod)
}

/// An equal part of the pod's bound for each container, once the manual limits have had theirs.
fn share(pod: &[Sizes], resource: Resource, bound: Bound) -> Bound {
    let running = pod.iter().map(|sizes| &sizes.container).filter(|container| container.role == Role::Running);
    let limits: Vec<Option<u64>> = running.map(|container| container.manual[resource].limit).collect();
    let taken = limits.iter().flatten().fold(0, |sum: u64, limit| sum.saturating_add(*limit));
    let free = limits.iter().filter(|limit| limit.is_none()).count();
    Bound {
        min: bound.min.div_ceil(limits.len().max(1) as u64),
        // A limit of zero would be no limit at all.
        max: bound.max.map(|max| (max.saturating_sub(taken) / free.max(1) as u64).max(1)),
        ratio: bound.ratio,
    }
}

fn fit(pod: &[Sizes], resource: Resource, bounds: &Bounds, share: Bound) -> Option<Vec<Pair>> {
    let (mut pairs, mut running, mut busiest) = (Vec::new(), Pair::<u64>::default(), Pair::<u64>::default());
    for Sizes { container, steps, .. } in pod {
        let (fixed, steps) = (container.manual[resource], &steps[resource]);
        let share = Bound { max: share.max.filter(|_| fixed.limit.is_none()), ..share };
        let pair = bounds.container[resource].and(share).fit(steps.manual, fixed, steps.needed);
        if !bounds.container[resource].allows(pair) {
            return None;
        }
        let together = Pair::from_fn(|side| running[side].saturating_add(pair[side]));
        busiest = Pair::from_fn(|side| busiest[side].max(together[side]));
        if container.role == Role::Running {
            running = together;
        }
        pairs.push(pair);
    }
    bounds.pod[resource].allows(busiest).then_some(pairs)
}
