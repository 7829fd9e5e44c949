//! Next quarter's RV for each unit.

pub(crate) mod history;
pub(crate) mod trend;

use api::meter::{AskForecast, Forecast, Quarter, UnitForecast};

use super::View;
use crate::store::Result;
use crate::time::{Minute, Period};

pub fn answer(view: View, ask: &AskForecast) -> Result<Forecast> {
    let quarter = Quarter::containing(view.now.start()).following();
    let mut units = Vec::new();
    history::visit(view, &ask.filter, &mut |unit, history| {
        units.push(UnitForecast {
            unit: unit.into(),
            history_days: history.requested.iter().zip(&history.used).filter(|(a, b)| a.or(**b).is_some()).count(),
            requested: trend::estimate(&history.requested, history.end, minutes_of(quarter)),
            used: trend::estimate(&history.used, history.end, minutes_of(quarter)),
        });
    })?;
    let size = |unit: &UnitForecast| unit.requested.or(unit.used).map_or(-1.0, |estimate| estimate.rv);
    units.sort_by(|a, b| size(b).total_cmp(&size(a)));
    Ok(Forecast { quarter: quarter.to_string(), units, partial: view.is_partial() })
}

pub(crate) fn minutes_of(quarter: Quarter) -> Period {
    Period { from: Minute::containing(quarter.start()), to: Minute::containing(quarter.end()) }
}
