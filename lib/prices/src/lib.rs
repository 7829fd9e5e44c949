//! What an hour of each resource costs. No I/O. Internal to the project.

mod cells;
mod sheet;

pub use sheet::{Error, MAX_BYTES};

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// By the core, the GiB, the GiB and the piece. Any other resource is an extended one, by the piece.
pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const STORAGE: &str = "storage";
pub const LOAD_BALANCER: &str = "loadbalancer";
/// The key of a volume's class. No node label has a space in it.
pub const STORAGE_CLASS: &str = "storage class";
/// A twelfth of a year, as clouds count it.
pub const HOURS_A_MONTH: f64 = 730.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PriceList {
    pub currency: String,
    pub prices: Vec<Price>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub resource: String,
    pub hourly: f64,
    /// A midnight of UTC. Without one, it has always held.
    pub from: Option<Timestamp>,
    /// The node's labels, or the volume's class.
    pub only: BTreeMap<String, String>,
}

/// What a price can depend on, as `key=value` with commas between. A key that a node lacks has an empty value.
pub fn class<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    pairs.into_iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

fn value_in<'a>(class: &'a str, key: &str) -> Option<&'a str> {
    class.split(',').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

pub fn is_on_nodes(resource: &str) -> bool {
    ![STORAGE, LOAD_BALANCER].contains(&resource)
}

impl Price {
    /// kube-state-metrics writes `nvidia.com/gpu` as `nvidia_com_gpu`.
    fn is_of(&self, resource: &str, time: Timestamp) -> bool {
        let plain = |byte: u8| if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { b'_' };
        self.from <= Some(time) && self.resource.bytes().map(plain).eq(resource.bytes().map(plain))
    }
}

impl PriceList {
    /// Of the prices that hold, the one with the most conditions wins, then the newest, and then the first.
    pub fn hourly(&self, resource: &str, class: &str, time: Timestamp) -> Option<f64> {
        let fits = |price: &&Price| price.only.iter().all(|(key, value)| value_in(class, key) == Some(value));
        let holding = self.prices.iter().rev().filter(|price| price.is_of(resource, time)).filter(fits);
        holding.max_by_key(|price| (price.only.len(), price.from)).map(|price| price.hourly)
    }

    /// A label that the resource's price goes by, and of which the class says nothing.
    pub fn unknown_label(&self, resource: &str, class: &str, time: Timestamp) -> Option<&str> {
        let keys = self.prices.iter().filter(|price| price.is_of(resource, time)).flat_map(|price| price.only.keys());
        keys.map(String::as_str).find(|key| value_in(class, key).is_none())
    }

    pub fn node_labels(&self) -> BTreeSet<String> {
        self.prices.iter().flat_map(|price| price.only.keys()).filter(|key| *key != STORAGE_CLASS).cloned().collect()
    }

    pub fn changes(&self) -> BTreeSet<Timestamp> {
        self.prices.iter().filter_map(|price| price.from).collect()
    }
}

#[cfg(test)]
mod tests;
