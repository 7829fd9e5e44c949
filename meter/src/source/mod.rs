//! Where rows come from. A cluster has one source.

pub mod backfill;
pub mod collector;
pub mod health;
mod holdings;
pub mod kubelet;
pub mod prometheus;

use std::collections::{BTreeMap, BTreeSet};

use prices::PriceList;

use crate::row::UNASSIGNED;

/// The configuration's map from a namespace's name, or a prefix that ends in `*`, to its unit.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Units(pub BTreeMap<String, String>);

impl Units {
    /// The namespace's label wins, then its name in the map, then the longest prefix.
    pub fn of<'a>(&'a self, namespace: &str, label: Option<&'a str>) -> &'a str {
        let is_prefix = |key: &str| key.strip_suffix('*').is_some_and(|prefix| namespace.starts_with(prefix));
        let by_prefix = || self.0.iter().filter(|(key, _)| is_prefix(key)).max_by_key(|(key, _)| key.len());
        let mapped = || self.0.get(namespace).or_else(|| Some(by_prefix()?.1)).map(String::as_str);
        label.filter(|label| !label.is_empty()).or_else(mapped).unwrap_or(UNASSIGNED)
    }
}

/// The node labels that prices go by. No others are recorded, since each splits a workload's rollups.
#[derive(Clone, Debug, Default)]
pub struct Classes(pub BTreeSet<String>);

impl Classes {
    pub fn of(list: Option<&PriceList>) -> Self {
        Self(list.map(PriceList::node_labels).unwrap_or_default())
    }

    fn class<'a>(&'a self, label: impl Fn(&str) -> Option<&'a String>) -> String {
        prices::class(self.0.iter().map(|key| (key.as_str(), label(key).map_or("", String::as_str))))
    }
}
