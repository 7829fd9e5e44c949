//! A container's four values.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

pub const MIB: u64 = 1 << 20;
/// Stands for the limit of a container that has none.
pub const UNLIMITED: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Cpu,
    Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Request,
    Limit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field(pub Resource, pub Side);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Both<T> {
    pub cpu: T,
    pub memory: T,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair<T = u64> {
    pub request: T,
    pub limit: T,
}

/// Those of the four values that somebody has set.
pub type Given = Both<Pair<Option<u64>>>;

impl Resource {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];

    pub fn key(self) -> &'static str {
        ["cpu", "memory"][self as usize]
    }

    /// What a bare number counts, in the settings and in `app.toml`: millicores, or MiB.
    pub fn unit(self) -> u64 {
        [1, MIB][self as usize]
    }

    /// The amount as a Kubernetes quantity.
    pub fn quantity(self, amount: u64) -> String {
        let units: &[(u64, &str)] = match self {
            Self::Cpu => &[(1000, ""), (1, "m")],
            Self::Memory => &[(1 << 30, "Gi"), (MIB, "Mi"), (1 << 10, "Ki"), (1, "")],
        };
        let whole = units.iter().find(|(unit, _)| amount > 0 && amount.is_multiple_of(*unit));
        whole.map_or_else(|| "0".into(), |(unit, suffix)| format!("{}{suffix}", amount / unit))
    }
}

impl Side {
    pub fn key(self) -> &'static str {
        ["requests", "limits"][self as usize]
    }
}

impl Field {
    pub const ALL: [Self; 4] = [
        Self(Resource::Cpu, Side::Request),
        Self(Resource::Cpu, Side::Limit),
        Self(Resource::Memory, Side::Request),
        Self(Resource::Memory, Side::Limit),
    ];
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.1.key(), self.0.key())
    }
}

impl<T> Both<T> {
    pub fn from_fn(mut of: impl FnMut(Resource) -> T) -> Self {
        Self { cpu: of(Resource::Cpu), memory: of(Resource::Memory) }
    }
}

impl<T> Pair<T> {
    pub fn from_fn(mut of: impl FnMut(Side) -> T) -> Self {
        Self { request: of(Side::Request), limit: of(Side::Limit) }
    }
}

impl<T> Index<Resource> for Both<T> {
    type Output = T;

    fn index(&self, resource: Resource) -> &T {
        if resource == Resource::Cpu { &self.cpu } else { &self.memory }
    }
}

impl<T> IndexMut<Resource> for Both<T> {
    fn index_mut(&mut self, resource: Resource) -> &mut T {
        if resource == Resource::Cpu { &mut self.cpu } else { &mut self.memory }
    }
}

impl<T> Index<Side> for Pair<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        if side == Side::Request { &self.request } else { &self.limit }
    }
}

impl<T> IndexMut<Side> for Pair<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        if side == Side::Request { &mut self.request } else { &mut self.limit }
    }
}

impl Given {
    /// With the other's values in place of those that it lacks.
    pub fn or(self, other: Self) -> Self {
        Self::from_fn(|resource| Pair::from_fn(|side| self[resource][side].or(other[resource][side])))
    }
}

impl Pair {
    /// With the fixed values in place of its own. Where the request would pass the limit, one that is not fixed yields.
    pub(crate) fn under(self, fixed: Pair<Option<u64>>) -> Self {
        let limit = fixed.limit.unwrap_or(self.limit.max(fixed.request.unwrap_or(0)));
        Self { request: fixed.request.unwrap_or(self.request.min(limit)), limit }
    }
}
