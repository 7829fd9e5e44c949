//! Prices the store's groups.

use std::collections::{BTreeSet, HashMap};

use prices::{CPU, MEMORY};

use super::Pricing;
use crate::row::{GIB, Item};
use crate::store::Group;
use crate::time::{Minute, Period};

const MAX_NOTES: usize = 20;

/// One resource of a group, in hours of a core, a GiB or a piece.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub(crate) resource: &'a str,
    pub(crate) hours: f64,
    pub(crate) wasted: f64,
    pub(crate) hourly: Option<f64>,
}

impl Part<'_> {
    pub(crate) fn cost(&self) -> Option<f64> {
        Some(self.hourly? * self.hours)
    }
}

pub(crate) struct Till<'a> {
    pricing: &'a Pricing,
    /// The stretches of the period in which no price changes.
    pub(crate) stretches: Vec<Period>,
    /// By stretch. A container's CPU and memory are two parts, and any other item is one.
    known: Vec<HashMap<Item, [Option<f64>; 2]>>,
    notes: BTreeSet<String>,
}

impl<'a> Till<'a> {
    /// What lies outside the period has the prices of its nearer end.
    pub(crate) fn new(pricing: &'a Pricing, period: Period) -> Self {
        let edges = [vec![period.from], pricing.changes(period), vec![period.to]].concat();
        let stretches: Vec<_> = edges.windows(2).map(|pair| Period { from: pair[0], to: pair[1] }).collect();
        Self { pricing, known: vec![HashMap::new(); stretches.len()], stretches, notes: BTreeSet::new() }
    }

    pub(crate) fn stretch(&self, time: Option<Minute>) -> usize {
        self.stretches.partition_point(|stretch| Some(stretch.from) <= time).saturating_sub(1)
    }

    pub(crate) fn parts<'g>(&mut self, group: &'g Group) -> impl Iterator<Item = Part<'g>> + use<'g> {
        let (item, totals, stretch) = (&group.item, &group.totals, self.stretch(group.time));
        let resources = match item.offer().unwrap_or(&item.resource) {
            "" => [Some(CPU), Some(MEMORY)],
            resource => [Some(resource), None],
        };
        let prices = self.known[stretch].get(item).copied().unwrap_or_else(|| {
            let prices = resources.map(|resource| self.look_up(resource?, item, stretch));
            self.known[stretch].insert(item.clone(), prices);
            prices
        });
        let amounts = [totals.charged(), totals.wasted().filter(|_| item.resource.is_empty()).unwrap_or_default()];
        let [hours, wasted] = amounts.map(|seconds| [seconds.cores / 3600.0, seconds.bytes / GIB / 3600.0]);
        (0..2).filter_map(move |at| {
            Some(Part { resource: resources[at]?, hours: hours[at], wasted: wasted[at], hourly: prices[at] })
        })
    }

    fn look_up(&mut self, resource: &str, item: &Item, stretch: usize) -> Option<f64> {
        let (list, time) = (self.pricing.list.as_ref()?, self.stretches[stretch].from.start());
        let (price, class) = (list.hourly(resource, &item.class, time), &item.class);
        let note = match (price, list.unknown_label(resource, class, time)) {
            // Nodes offer many things that nobody takes or pays for.
            _ if item.offer().is_some() => None,
            (None, _) => {
                let which = if class.is_empty() { String::new() } else { format!(" with {class}") };
                Some(format!(
                    "No price holds for {resource}{which} in all of the period, and the cost leaves that out."
                ))
            }
            (Some(_), label) => label.map(|label| {
                format!(
                    "The label {label} was not recorded in all of the period, where prices that go by it do not apply."
                )
            }),
        };
        self.notes.extend(note);
        price
    }

    /// What the costs so far leave out.
    pub(crate) fn notes(self) -> Vec<String> {
        let fault = self.pricing.fault.iter().map(|cause| format!("There are no costs, because {cause}."));
        fault.chain(self.notes).take(MAX_NOTES).collect()
    }
}
