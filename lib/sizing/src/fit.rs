//! Moves a pod's automatic values to where the LimitRanges and the quotas admit it.

use crate::{Bound, Bounds, Pair, Resource, Role, Side, Sizes};

/// Leaves `fitted` empty if it finds no way. A quota brings no value below `least`, unless it would be so without sizing.
pub(crate) fn fit(pod: &mut [Sizes], resource: Resource, bounds: &Bounds, least: u64) {
    let wanted: Vec<Pair> = pod.iter().map(|sizes| sizes.steps[resource].manual).collect();
    let Some(allowed) = within_ranges(pod, resource, bounds, &wanted, false) else { return };
    let fitted = within_quotas(pod, resource, bounds, &allowed, least);
    for (index, sizes) in pod.iter_mut().enumerate() {
        let steps = &mut sizes.steps[resource];
        steps.fitted = fitted.as_ref().map(|fitted| fitted[index]);
        steps.is_rationed = steps.fitted != Some(allowed[index]);
    }
}

fn within_ranges(
    pod: &[Sizes],
    resource: Resource,
    bounds: &Bounds,
    wanted: &[Pair],
    requests_stay: bool,
) -> Option<Vec<Pair>> {
    let each = bounds.container[resource];
    [Bound::default(), share(pod, resource, bounds.pod[resource])].into_iter().find_map(|share| {
        let fit = |(Sizes { container, steps, .. }, wanted): (&Sizes, &Pair)| {
            let (mut fixed, steps) = (container.manual[resource], &steps[resource]);
            let share = Bound { max: share.max.filter(|_| fixed.limit.is_none()), ..share };
            fixed.request = fixed.request.or(requests_stay.then_some(wanted.request.min(wanted.limit)));
            Some(each.and(share).fit(*wanted, fixed, steps.needed.max(steps.proven))).filter(|pair| each.allows(*pair))
        };
        let pairs: Vec<Pair> = pod.iter().zip(wanted).map(fit).collect::<Option<_>>()?;
        let total = Role::total(pod.iter().map(|sizes| sizes.container.role).zip(pairs.iter().copied()));
        bounds.pod[resource].allows(total).then_some(pairs)
    })
}

/// An equal part of the pod's bound for each container, once the manual limits have had theirs.
fn share(pod: &[Sizes], resource: Resource, bound: Bound) -> Bound {
    let running = pod.iter().map(|sizes| &sizes.container).filter(|container| container.role != Role::Init);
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

/// Cuts what each container would gain by sizing in one proportion, until the gains together are within what is spare.
fn within_quotas(pod: &[Sizes], resource: Resource, bounds: &Bounds, wanted: &[Pair], least: u64) -> Option<Vec<Pair>> {
    let spare = bounds.spare[resource];
    let otherwise = |sizes: &Sizes, side: Side| sizes.container.manual.or(sizes.container.otherwise)[resource][side];
    let gain = |pairs: &[Pair], side: Side| -> u128 {
        let gain = |(sizes, pair): (&Sizes, &Pair)| pair[side].saturating_sub(otherwise(sizes, side).unwrap_or(0));
        pod.iter().zip(pairs).map(gain).map(u128::from).sum()
    };
    let is_over = |pairs: &[Pair], side: Side| spare[side].is_some_and(|spare| gain(pairs, side) > spare.into());
    let over: Vec<Side> = [Side::Request, Side::Limit].into_iter().filter(|side| is_over(wanted, *side)).collect();
    if over.is_empty() {
        return Some(wanted.to_vec());
    }

    let mut cut = wanted.to_vec();
    for side in over {
        for (sizes, pair) in pod.iter().zip(&mut cut) {
            pair[side] = pair[side].min(otherwise(sizes, side).unwrap_or(least));
        }
        let left = u128::from(spare[side]?).checked_sub(gain(&cut, side))?;
        let asked = gain(wanted, side) - gain(&cut, side);
        for (pair, wanted) in cut.iter_mut().zip(wanted) {
            let more = (u128::from(wanted[side] - pair[side]) * left / asked) as u64;
            pair[side] += more - more % resource.unit();
        }
    }
    let fitted = within_ranges(pod, resource, bounds, &cut, spare.request.is_some())?;
    (!is_over(&fitted, Side::Request) && !is_over(&fitted, Side::Limit)).then_some(fitted)
}
