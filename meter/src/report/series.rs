//! What anomalies and forecasts need of series with gaps in them.

use api::meter::Dimension;

use crate::store::{Group, Query, Result, Store};

/// Visits together the groups that agree in the first `names` of the query's dimensions, and holds no others.
pub(crate) fn together(store: &dyn Store, query: &Query, names: usize, visit: &mut dyn FnMut(&[Group])) -> Result<()> {
    let mut held = Vec::<Group>::new();
    store.totals(query, &mut |group| {
        let differs = |first: &Group, name: &Dimension| first.place.get(*name) != group.place.get(*name);
        if held.first().is_some_and(|first| query.by.iter().take(names).any(|name| differs(first, name))) {
            visit(&held);
            held.clear();
        }
        held.push(group);
    })?;
    if !held.is_empty() {
        visit(&held);
    }
    Ok(())
}

pub(super) fn known(series: &[Option<f64>]) -> impl Iterator<Item = f64> {
    series.iter().flatten().copied()
}

pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

pub(super) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

/// The median of the `length` values before `end`, unless most of them are gaps.
pub(super) fn level(series: &[Option<f64>], end: usize, length: usize) -> Option<f64> {
    let window = series.get(end.saturating_sub(length)..end)?;
    median(known(window)).filter(|_| known(window).count() * 2 >= length)
}

/// By how much each value exceeds the one `lag` places before it.
pub(super) fn changes(series: &[Option<f64>], lag: usize) -> Vec<Option<f64>> {
    (0..series.len()).map(|at| Some(series[at]? - series[at.checked_sub(lag)?]?)).collect()
}
