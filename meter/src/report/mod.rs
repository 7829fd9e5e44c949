//! Answers questions from a store, within what the caller may see.

pub mod anomalies;
pub mod calendar;
pub mod cost;
pub mod forecast;
pub mod profiles;
pub(crate) mod series;
pub mod usage;

use std::collections::BTreeSet;
use std::sync::Arc;

use api::meter::{Dimension, Place, Scope, Step};

use self::calendar::Calendar;
use self::cost::Pricing;
use crate::store::{Query, Result, Selection, Store};
use crate::time::{Minute, Period};

/// A store as one caller sees it, at one time.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub store: &'a dyn Store,
    pub scope: &'a Scope,
    pub home: &'a str,
    pub collected: &'a BTreeSet<String>,
    pub pricing: &'a Pricing,
    pub now: Minute,
}

impl View<'_> {
    pub fn is_partial(&self) -> bool {
        *self.scope != Scope::Everything
    }

    pub fn sees(&self, cluster: &str) -> bool {
        !self.is_partial() || cluster == self.home
    }

    /// The rows that the filter selects and the caller may see. Every query is built on this.
    pub fn select(&self, period: Period, filter: &Place) -> Selection {
        let namespaces = match self.scope {
            _ if filter.cluster.as_deref().is_some_and(|cluster| !self.sees(cluster)) => Some(Default::default()),
            Scope::Namespaces(namespaces) => {
                Some(namespaces.iter().map(|(name, since)| (name.clone(), Minute::containing(*since))).collect())
            }
            Scope::Cluster | Scope::Everything => None,
        };
        let cluster = if self.is_partial() { Some(self.home.to_owned()) } else { filter.cluster.clone() };
        Selection { period, filter: Place { cluster, ..filter.clone() }, namespaces, among: None }
    }

    /// A query of containers, over the period or the nearest that the store can answer for.
    pub fn query(&self, period: Period, filter: &Place, by: &[Dimension], step: Option<Step>) -> Result<Query> {
        let mut query = Query::new(self.select(period, filter), by.to_vec(), step);
        query.selection.period = self.store.answerable(&query)?;
        Ok(query)
    }

    /// The same query of everything that costs money, with no group across a change of prices.
    pub fn itemised(&self, query: Query) -> Query {
        Query { is_itemised: true, cuts: self.pricing.changes(query.selection.period), ..query }
    }

    /// Whether the caller sees all that is in the clusters which the filter selects.
    pub fn has_whole_clusters(&self, filter: &Place) -> bool {
        !self.is_partial() && filter.names().all(|(dimension, _)| dimension <= Dimension::Cluster)
    }

    /// When the clusters that the filter selects and the caller may see were measured.
    pub fn calendar(&self, period: Period, filter: &Place) -> Result<Calendar> {
        let is = |wanted: &Option<String>, name: &str| wanted.as_deref().is_none_or(|wanted| wanted == name);
        let mut clusters = self.store.coverage(period)?;
        let is_wanted = |cluster: &str| self.sees(cluster) && is(&filter.cluster, cluster);
        clusters.retain(|one| is_wanted(&one.cluster));
        let collected = self.collected.iter().filter(|cluster| is_wanted(cluster)).cloned().collect();
        Ok(Calendar::new(period, clusters, &collected, self.now))
    }
}

/// Asks the store two things at once, since one scan of it keeps only one core busy.
fn both<A: Send, B>(one: impl FnOnce() -> Result<A> + Send, other: impl FnOnce() -> Result<B>) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        Ok((one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, other?))
    })
}

/// A store, and what is needed to read it rightly.
pub struct Meter {
    pub store: Arc<dyn Store>,
    /// The cluster whose RBAC a scope comes from.
    pub home: String,
    /// The clusters that have a source. The time since such a cluster's last minute is a gap, and not its end.
    pub collected: BTreeSet<String>,
    pub pricing: Pricing,
}

impl Meter {
    /// With no prices.
    pub fn new(store: Arc<dyn Store>, home: &str, collected: BTreeSet<String>) -> Self {
        Self { store, home: home.into(), collected, pricing: Pricing::default() }
    }

    pub fn view<'a>(&'a self, scope: &'a Scope) -> View<'a> {
        let Self { store, home, collected, pricing } = self;
        View { store: &**store, scope, home, collected, pricing, now: Minute::now() }
    }
}
