//! Next quarter's RV and cost for each unit, and how long each cluster will hold them.

mod capacity;
pub(crate) mod history;
pub(crate) mod trend;

use api::meter::{AskForecast, CostEstimate, Estimate, Forecast, Quarter, UnitForecast};

use super::View;
use crate::store::Result;
use crate::time::{HOUR, Minute, Period};

pub fn answer(view: View, ask: &AskForecast) -> Result<Forecast> {
    let quarter = Quarter::containing(view.now.start()).following();
    let (mut units, period) = (Vec::new(), minutes_of(quarter));
    let hours = (period.minutes() / HOUR) as f64;
    let whole =
        |hour: Estimate| CostEstimate { total: hour.rv * hours, low: hour.low * hours, high: hour.high * hours };
    let clusters = history::visit(view, &ask.filter, period.from, &mut |unit, history| {
        units.push(UnitForecast {
            unit: unit.into(),
            history_days: history.requested.iter().zip(&history.used).filter(|(a, b)| a.or(**b).is_some()).count(),
            requested: trend::estimate(&history.requested, history.end, period),
            used: trend::estimate(&history.used, history.end, period),
            cost: trend::estimate(&history.hourly_cost, history.end, period).map(whole),
        });
    })?;
    let size = |unit: &UnitForecast| unit.requested.or(unit.used).map_or(-1.0, |estimate| estimate.rv);
    units.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let clusters =
        if view.has_whole_clusters(&ask.filter) { capacity::of(view, &clusters, period)? } else { Vec::new() };
    let currency = view.pricing.currency();
    Ok(Forecast { quarter: quarter.to_string(), units, partial: view.is_partial(), clusters, currency })
}

pub(crate) fn minutes_of(quarter: Quarter) -> Period {
    Period { from: Minute::containing(quarter.start()), to: Minute::containing(quarter.end()) }
}
