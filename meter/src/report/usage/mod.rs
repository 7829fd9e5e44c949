//! Who used what.

mod lines;
mod sums;

use api::meter::{AskUsage, DEFAULT_LINES, Dimension, Line, MAX_LINES, MAX_POINTS, MAX_STEPS, Step, Usage};

use self::lines::{Lines, Reader, dimensions};
use self::sums::Basis;
use super::View;
use super::cost::{Books, Stocked};
use crate::store::{Error, Result};
use crate::time::{DAY, Minute, Period};

const MAX_GAPS: usize = 1000;

fn asked_period(view: View<'_>, ask: &AskUsage) -> Result<Period> {
    if ask.from.is_some_and(|from| from >= ask.to.unwrap_or((view.now + 1).start())) {
        return Err(Error::Refused("the period must start before it ends".into()));
    }
    let ceiling = |time| Minute::containing(time) + i64::from(Minute::containing(time).start() != time);
    let to = ask.to.map_or(view.now + 1, ceiling);
    let from = ask.from.map_or(to - DAY, Minute::containing);
    // Nothing is measured before 1970 or after now, and the stores need not think of such times.
    Ok(Period { from, to }.within(Period { from: Minute(0), to: view.now + 1 }))
}

fn windows(period: Period, step: Option<Step>) -> Result<Vec<Period>> {
    let Some(step) = step.filter(|_| !period.is_empty()) else { return Ok(Vec::new()) };
    let starts = (period.from.floor(step).0..period.to.0).step_by(step.minutes() as usize);
    let windows: Vec<_> =
        starts.take(MAX_STEPS + 1).map(|start| Period::starting(Minute(start), step.minutes())).collect();
    match windows.len() > MAX_STEPS {
        true => Err(Error::Refused(format!("the period has over {MAX_STEPS} steps; take a longer step"))),
        false => Ok(windows),
    }
}

pub fn answer(view: View<'_>, ask: &AskUsage) -> Result<Usage> {
    let (by, limit) = (ask.by.unwrap_or(Dimension::Unit), ask.limit.unwrap_or(DEFAULT_LINES));
    if limit > MAX_LINES {
        return Err(Error::Refused(format!("the limit is {MAX_LINES} lines at most")));
    }
    if ask.spread && view.pricing.required().map(|_| view.is_partial())? {
        return Err(Error::Refused(
            "spreading shows what whole clusters cost, which takes the role yanetes:meter-viewer".into(),
        ));
    }
    let dimensions = dimensions(by.key(), ask);
    let query = view.itemised(view.query(asked_period(view, ask)?, &ask.filter, &dimensions, ask.step)?);
    let period = query.selection.period;
    let calendar = view.calendar(period, &ask.filter)?;
    let windows = windows(calendar.period, ask.step)?;

    let is_priced = view.pricing.list.is_some();
    let has_bill = is_priced && view.has_whole_clusters(&ask.filter);
    let is_measured = !calendar.period.is_empty();
    let books =
        |is_wanted: bool| (is_wanted && is_measured).then(|| Books::read(view, period, &ask.filter)).transpose();
    // Lines cannot be spread over until the books are read.
    let early = books(ask.spread)?;
    let surcharges = early.as_ref().map(Books::surcharges).unwrap_or_default();
    let with_allocatable = by == Dimension::Cluster && !view.is_partial();
    let stocked = if is_measured { Stocked::read(view, period)? } else { Stocked::default() };
    let basis =
        Basis { calendar: &calendar, windows: &windows, surcharges: &surcharges, stocked: &stocked, with_allocatable };

    let limit = limit.min(MAX_POINTS / windows.len().max(1));
    let reader = Reader { view, ask, query: &query, basis: &basis, limit };
    let (late, Lines { largest, all, notes }) = reader.read(by, || books(has_bill && !ask.spread))?;
    let books = early.or(late);

    Ok(Usage {
        by,
        from: calendar.period.from.start(),
        to: calendar.period.to.start(),
        lines: largest.kept.iter().map(|(_, means, sums)| sums.line(*means, &basis)).collect(),
        omitted: largest.count.saturating_sub(largest.kept.len()),
        total: Line { measured: calendar.least_share(), ..all.line(largest.total, &basis) },
        partial: view.is_partial(),
        gaps: calendar.gaps().into_iter().take(MAX_GAPS).collect(),
        currency: view.pricing.currency(),
        bill: books.as_ref().filter(|_| has_bill).map(|books| books.bill(&calendar)),
        unpriced: notes
            .into_iter()
            .chain(books.iter().flat_map(Books::notes))
            .chain(stocked.notes(&calendar).filter(|_| is_priced))
            .collect(),
    })
}
