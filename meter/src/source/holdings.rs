//! The rows of what is no container's CPU and memory, which both sources make alike.

use std::collections::BTreeMap;

use prices::{CPU, LOAD_BALANCER, MEMORY, STORAGE, STORAGE_CLASS};

use crate::row::{Amount, GIB, Item, Row, STOCK_TAKEN, Series, UNASSIGNED};
use crate::time::Minute;

/// A volume or a load balancer. Its kind and name stand as its workload, so that it has a line of its own.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Holding {
    /// Empty for a volume that no claim is bound to.
    pub(super) namespace: String,
    kind: &'static str,
    name: String,
    item: Item,
    quantity: f64,
}

impl Holding {
    /// `claim` is the namespace and the name of the one that is bound to it.
    pub(super) fn volume(name: &str, claim: Option<[&str; 2]>, class: &str, bytes: f64) -> Self {
        let (kind, [namespace, name]) = claim.map_or(("volume", ["", name]), |claim| ("claim", claim));
        let item = Item { resource: STORAGE.into(), class: prices::class([(STORAGE_CLASS, class)]) };
        Self { namespace: namespace.into(), kind, name: name.into(), item, quantity: bytes / GIB }
    }

    pub(super) fn load_balancer(namespace: &str, name: &str) -> Self {
        let item = Item { resource: LOAD_BALANCER.into(), class: String::new() };
        Self { namespace: namespace.into(), kind: "service", name: name.into(), item, quantity: 1.0 }
    }
}

/// One minute of a cluster's volumes, load balancers and nodes. What has the same names is added up.
#[derive(Default)]
pub(super) struct Stock(BTreeMap<Series, f64>);

impl Stock {
    /// `share` is the part of the minute for which it was there.
    pub(super) fn hold(&mut self, holding: &Holding, unit: &str, share: f64) {
        let Holding { namespace, kind, name, item, quantity } = holding.clone();
        let (unit, workload) = (if namespace.is_empty() { UNASSIGNED } else { unit }.into(), format!("{kind}/{name}"));
        let series =
            Series { unit, namespace, workload, item, pod: name.clone(), container: name, node: String::new() };
        *self.0.entry(series).or_default() += quantity * share;
    }

    pub(super) fn offer(
        &mut self,
        class: &str,
        allocatable: Amount,
        extended: impl IntoIterator<Item = (String, f64)>,
    ) {
        let usual = [(CPU.into(), allocatable.cores), (MEMORY.into(), allocatable.bytes / GIB)];
        for (resource, quantity) in usual.into_iter().chain(extended) {
            *self.0.entry(Series { item: Item::offered(&resource, class), ..Series::default() }).or_default() +=
                quantity;
        }
    }

    pub(super) fn rows(mut self, minute: Minute) -> impl Iterator<Item = Row> {
        if self.0.iter().any(|(series, quantity)| series.item.offer().is_some() && *quantity > 0.0) {
            self.0.insert(Series { item: Item::offered(STOCK_TAKEN, ""), ..Series::default() }, 1.0);
        }
        let sound = self.0.into_iter().filter(|(_, quantity)| *quantity > 0.0 && crate::row::is_figure(*quantity));
        sound.map(move |(series, quantity)| Row::holding(minute, series, 60, quantity))
    }
}

/// The row of an extended resource, beside its container's. A kubelet runs a pod that asks for what its node does not
/// offer, so no more is believed than is offered.
pub(super) fn beside(container: &Row, resource: &str, quantity: f64, offered: f64) -> Row {
    let mut series = Series::clone(&container.series);
    series.item.resource = resource.into();
    Row::holding(container.minute, series, container.seconds, quantity.min(offered))
}
