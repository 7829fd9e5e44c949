//! Sets what units have requested of the clusters against what was approved. The API server guards the decisions.

mod keep;
pub mod marks;
mod spending;

pub use keep::keep;

use std::collections::BTreeMap;

use api::meter::{AskBudgets, Budgets, Dimension, Place, Quarter, Scope, UnitBudget};
use crds::budget::Budget;
use jiff::Timestamp;
use kube::api::ListParams;
use kube::{Client, Resource};
use listing::Lenient;

use self::spending::Spending;
use crate::report::View;
use crate::report::forecast::{history, minutes_of, trend};
use crate::store::{Error, Group, Result};
use crate::time::{DAY, Period};

const NO_CLUSTER: &str = "Budgets are objects of a cluster, and this meter runs without one.";
const NO_WHOLE_UNIT: &str = "You see a unit's budget if you may list the pods of every namespace that it runs in, \
                             or have the role yanetes:meter-viewer.";

pub async fn list(client: &Client) -> Result<Vec<Budget>, kube::Error> {
    let everywhere = kube::core::Request::new(Budget::url_path(&(), None));
    let budgets = listing::all(client, everywhere, ListParams::default()).await?;
    Ok(budgets.into_iter().map(|Lenient(budget)| budget).collect())
}

pub fn answer(view: View, budgets: Option<&[Budget]>, ask: &AskBudgets) -> Result<Budgets> {
    let quarter = match &ask.quarter {
        Some(text) => text.parse::<Quarter>().map_err(|cause| Error::Refused(cause.into()))?,
        None => Quarter::containing(view.now.start()),
    };
    let mut units = UnitBudget::tally(budgets.unwrap_or_default(), quarter);
    if view.is_partial() && !units.is_empty() {
        let whole = seen_whole(view, quarter)?;
        units.retain(|line| whole.get(&line.unit) == Some(&true));
    }
    if !units.is_empty() {
        measure(view, quarter, &mut units)?;
        units.iter_mut().for_each(|line| line.runs_out = runs_out(line, elapsed(view, quarter), minutes_of(quarter)));
    }
    // The same words whether or not others have budgets, since even that is theirs to know.
    let hidden = (view.is_partial() && units.is_empty()).then_some(NO_WHOLE_UNIT);
    let withheld = if budgets.is_none() { Some(NO_CLUSTER) } else { hidden };
    Ok(Budgets {
        quarter: quarter.to_string(),
        units,
        withheld: withheld.map(str::to_owned),
        currency: view.pricing.currency(),
    })
}

fn unscoped(view: View) -> View {
    View { scope: &Scope::Everything, ..view }
}

/// For each unit, whether the caller may see all that it ran in the quarter, or lately if the quarter is yet to come.
fn seen_whole(view: View, quarter: Quarter) -> Result<BTreeMap<String, bool>> {
    let Period { from, to } = minutes_of(quarter);
    let period = Period { from: from.min(view.now - 7 * DAY), to: to.min(view.now) };
    let by = [Dimension::Unit, Dimension::Cluster, Dimension::Namespace];
    let places = |view: View| {
        let (query, mut places) = (view.itemised(view.query(period, &Place::default(), &by, None)?), BTreeMap::new());
        let mut add = |group: Group| *places.entry(group.place).or_insert(0.0) += group.totals.seconds;
        view.store.totals(&query, &mut add).map(|()| places)
    };
    let (theirs, mut units) = (places(view)?, BTreeMap::new());
    for (place, seconds) in places(unscoped(view))? {
        // The rest would be an earlier owner's, but for the first hour, which a caller may not see.
        let is_theirs = theirs.get(&place).is_some_and(|seen| *seen >= seconds * 0.98);
        *units.entry(place.unit.clone().unwrap_or_default()).or_insert(true) &= is_theirs;
    }
    Ok(units)
}

/// The part of the quarter that has passed, from 0 to 1.
fn elapsed(view: View, quarter: Quarter) -> f64 {
    let whole = minutes_of(quarter);
    (view.now.0 - whole.from.0).clamp(0, whole.minutes()) as f64 / whole.minutes() as f64
}

/// Spending is taken to be even up to now, and from now to the forecast, or with none to go on as it has.
fn runs_out(line: &UnitBudget, elapsed: f64, whole: Period) -> Option<Timestamp> {
    let spent = line.spent.unwrap_or(0.0);
    let at_end = line.forecast.or(line.used.map(|mean| spent + mean * (1.0 - elapsed)))?;
    let part = match spent > line.approved {
        true => elapsed * line.approved / spent,
        false => elapsed + (1.0 - elapsed) * (line.approved - spent) / (at_end - spent),
    };
    let is_exceeded = line.approved > 0.0 && at_end.max(spent) > line.approved * (1.0 + marks::ROUNDING);
    is_exceeded.then(|| (whole.from + (whole.minutes() as f64 * part) as i64).start())
}

fn measure(view: View, quarter: Quarter, units: &mut [UnitBudget]) -> Result<()> {
    // A unit has one figure, whoever asks, and the caller may see all the rows behind it.
    let spending = Spending::read(unscoped(view), quarter)?;
    let whole = minutes_of(quarter);
    let rest = whole.within(Period { from: view.now, ..whole });
    for line in &mut *units {
        let Some(own) = spending.get(&line.unit) else { continue };
        (line.used, line.spent, line.measured, line.cost) = (own.mean, own.spent, Some(own.measured), own.cost);
        line.approved_cost = own.cost_of(line.approved);
        line.forecast = line.spent.filter(|_| rest.is_empty());
    }
    if rest.is_empty() {
        return Ok(());
    }
    let left = 1.0 - elapsed(view, quarter);
    let visited = history::visit(view, &Place::default(), view.now, &mut |unit, history| {
        let Some(line) = units.iter_mut().find(|line| line.unit == unit) else { return };
        let ahead = trend::estimate(&history.requested, history.end, rest);
        line.forecast = ahead.map(|ahead| line.spent.unwrap_or(0.0) + ahead.rv * left);
    });
    visited.map(drop)
}
