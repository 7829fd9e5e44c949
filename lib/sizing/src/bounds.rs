//! What a namespace's LimitRanges and quotas allow.

use crate::{Both, Given, Pair, Resource, UNLIMITED};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub container: Both<Bound>,
    pub pod: Both<Bound>,
    /// For each value that a quota counts: how much more the pod may have than it would without sizing.
    pub spare: Given,
}

impl Bounds {
    /// The nearest that a container can come to having no limit. Zero where it needs one and nothing says how high.
    pub(crate) fn loosest_limit(&self, resource: Resource) -> u64 {
        let bound = self.container[resource].and(self.pod[resource]);
        let is_required = bound.ratio.is_some() || self.spare[resource].limit.is_some();
        bound.max.unwrap_or(if is_required { 0 } else { UNLIMITED })
    }
}

/// For one resource's request and limit alike.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bound {
    pub min: u64,
    pub max: Option<u64>,
    /// The most that the limit may be, in thousandths of the request.
    pub ratio: Option<u64>,
}

/// The API server compares in floating point, and so refuses some ratios that are exactly the highest.
fn within_ratio(request: u64, limit: u64, ratio: u64) -> bool {
    request > 0 && limit > 0 && limit as f64 / request as f64 * 1000.0 <= ratio as f64
}

impl Bound {
    /// What both allow.
    pub fn and(self, other: Self) -> Self {
        let least = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).min();
        Self { min: self.min.max(other.min), max: least(self.max, other.max), ratio: least(self.ratio, other.ratio) }
    }

    pub fn allows(self, Pair { request, limit }: Pair) -> bool {
        self.min <= request
            && request <= limit
            && self.max.is_none_or(|max| limit <= max)
            && self.ratio.is_none_or(|ratio| within_ratio(request, limit, ratio))
    }

    /// Moves the values that are not fixed towards what is allowed. To meet a ratio the limit comes down, as far as
    /// `needed`, before the request goes up: only requests cost money.
    pub(crate) fn fit(self, wanted: Pair, fixed: Pair<Option<u64>>, needed: u64) -> Pair {
        let mut pair = Pair::from_fn(|side| wanted[side].max(self.min).min(self.max.unwrap_or(u64::MAX))).under(fixed);
        let Some(ratio) = self.ratio.filter(|ratio| *ratio >= 1000) else { return pair };
        if fixed.limit.is_none() {
            let most = pair.request.saturating_mul(ratio) / 1000;
            let most = most.saturating_sub(u64::from(!within_ratio(pair.request, most, ratio)));
            pair.limit = pair.limit.min(most.max(if fixed.request.is_none() { needed } else { 0 }));
        }
        if fixed.request.is_none() && !within_ratio(pair.request, pair.limit, ratio) {
            let least = pair.limit.saturating_mul(1000).div_ceil(ratio);
            pair.request = least + u64::from(!within_ratio(least, pair.limit, ratio));
        }
        pair.under(fixed)
    }
}
