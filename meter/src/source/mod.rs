//! Where rows come from. A cluster has one source.

pub mod backfill;
pub mod collector;
pub mod health;
mod holdings;
pub mod kubelet;
pub mod prometheus;

use std::collections::{BTreeMap, BTreeSet};

use api::meter::{Place, Step};
use prices::PriceList;

use crate::row::UNASSIGNED;
use crate::store::{self, Query, Selection, Store};
use crate::time::{DAY, Minute, Period};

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

    /// Those of the last days, for when the price list cannot be read.
    pub fn recorded(store: &dyn Store) -> store::Result<Self> {
        let period = Period::ending(Minute::now().ceil(Step::Day), 3 * DAY);
        let filter = Place { namespace: Some(String::new()), ..Place::default() };
        let query = Query::new(Selection { period, filter, namespaces: None, among: None }, Vec::new(), None);
        let mut keys = BTreeSet::new();
        store.totals(&Query { is_itemised: true, ..query }, &mut |group| {
            let pairs = group.item.class.split(',').filter(|_| group.item.offer().is_some());
            keys.extend(pairs.filter_map(|pair| Some(pair.split_once('=')?.0.to_owned())));
        })?;
        Ok(Self(keys))
    }

    fn class<'a>(&'a self, label: impl Fn(&str) -> Option<&'a String>) -> String {
        prices::class(self.0.iter().map(|key| (key.as_str(), label(key).map_or("", String::as_str))))
    }
}
