//! A namespace's LimitRanges.

use serde::Deserialize;
use sizing::{Bound, Bounds, Field, Resource, Side};

use super::rounded;
use crate::object::null_as_default;
use crate::pod::Amounts;
use crate::quantity::Millicores;

/// The spec of one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct LimitRange {
    #[serde(deserialize_with = "null_as_default")]
    limits: Vec<Item>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Item {
    #[serde(rename = "type")]
    kind: String,
    min: Amounts,
    max: Amounts,
    max_limit_request_ratio: Amounts,
    default: Amounts,
    default_request: Amounts,
}

/// What some LimitRanges come to together.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub bounds: Bounds,
    defaults: Vec<(Field, Millicores)>,
}

impl Limits {
    pub fn and(mut self, other: &Self) -> Self {
        for resource in Resource::ALL {
            self.bounds.container[resource] = self.bounds.container[resource].and(other.bounds.container[resource]);
            self.bounds.pod[resource] = self.bounds.pod[resource].and(other.bounds.pod[resource]);
        }
        self.defaults.extend(&other.defaults);
        self
    }

    pub fn default_cpu_request(&self) -> Option<Millicores> {
        self.defaults(Field(Resource::Cpu, Side::Request)).next()
    }

    pub(super) fn defaults(&self, field: Field) -> impl Iterator<Item = Millicores> {
        self.defaults.iter().filter(move |(of, _)| *of == field).map(|(_, amount)| *amount)
    }
}

impl From<&LimitRange> for Limits {
    fn from(range: &LimitRange) -> Self {
        let mut limits = Self::default();
        for (item, resource) in range.limits.iter().flat_map(|item| Resource::ALL.map(|resource| (item, resource))) {
            let of = |amounts: &Amounts| if resource == Resource::Cpu { amounts.cpu() } else { amounts.memory() };
            let bounds = match item.kind.as_str() {
                "Container" => &mut limits.bounds.container,
                "Pod" => &mut limits.bounds.pod,
                _ => continue,
            };
            bounds[resource] = bounds[resource].and(Bound {
                min: of(&item.min).map_or(0, |min| rounded(resource, min, true)),
                max: of(&item.max).map(|max| rounded(resource, max, false)),
                ratio: of(&item.max_limit_request_ratio).map(|ratio| ratio.0),
            });
            for (side, default) in [(Side::Request, &item.default_request), (Side::Limit, &item.default)] {
                limits.defaults.extend(of(default).map(|amount| (Field(resource, side), amount)));
            }
        }
        limits
    }
}
