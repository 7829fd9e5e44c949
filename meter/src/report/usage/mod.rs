//! Who used what. The store's groups go by once, and only the largest lines are kept.

mod sums;

use api::meter::{
    AskUsage, DEFAULT_LINES, Dimension, Line, MAX_LINES, MAX_POINTS, MAX_STEPS, Order, Place, Step, Usage,
};

use self::sums::{Basis, Sums};
use super::View;
use super::calendar::{Calendar, Means};
use super::cost::{Books, Stocked, Till};
use crate::store::{Error, Result};
use crate::time::{DAY, Minute, Period};

const MAX_GAPS: usize = 1000;

/// The largest lines so far.
struct Largest<'a> {
    calendar: &'a Calendar,
    limit: usize,
    order: Option<Order>,
    is_priced: bool,
    /// With their sizes.
    kept: Vec<(f64, Means, Sums)>,
    count: usize,
    total: Means,
}

impl Largest<'_> {
    fn offer(&mut self, sums: Sums) {
        let (means, cost) = (sums.means(self.calendar), || sums.cost(self.calendar));
        let [used, requested, wasted] =
            [means.used, means.requested, means.wasted].map(|amount| Some(amount?.volume().rv));
        let size = match self.order {
            None => used.into_iter().chain(requested).reduce(f64::max),
            Some(Order::Requested) => requested,
            Some(Order::Used) => used,
            Some(Order::Idle) => requested.zip(used).map(|(requested, used)| requested - used),
            Some(Order::Cost) => cost().map(|cost| cost.total),
            Some(Order::Wasted) if self.is_priced => wasted.and(cost()).map(|cost| cost.wasted),
            Some(Order::Wasted) => wasted,
        };
        self.count += 1;
        self.total += means;
        self.kept.push((size.unwrap_or(f64::MIN), means, sums));
        if self.kept.len() > 2 * self.limit {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.kept.sort_by(|(one, ..), (other, ..)| other.total_cmp(one));
        self.kept.truncate(self.limit);
    }
}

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
    let mut dimensions = by.key().to_vec();
    let besides = [Dimension::Cluster].into_iter().chain(ask.spread.then_some(Dimension::Namespace));
    dimensions.extend(besides.filter(|dimension| !by.key().contains(dimension)));
    let query = view.itemised(view.query(asked_period(view, ask)?, &ask.filter, &dimensions, ask.step)?);
    let period = query.selection.period;
    let calendar = view.calendar(period, &ask.filter)?;
    let windows = windows(calendar.period, ask.step)?;

    let is_priced = view.pricing.list.is_some();
    let has_bill = is_priced && view.has_whole_clusters(&ask.filter);
    let books =
        ((has_bill || ask.spread) && !calendar.period.is_empty()).then(|| Books::read(view, period, &ask.filter));
    let books = books.transpose()?;
    let surcharges = books.as_ref().filter(|_| ask.spread).map(Books::surcharges).unwrap_or_default();
    let with_allocatable = by == Dimension::Cluster && !view.is_partial();
    let stocked = if calendar.period.is_empty() { Stocked::default() } else { Stocked::read(view, period)? };
    let basis =
        Basis { calendar: &calendar, windows: &windows, surcharges: &surcharges, stocked: &stocked, with_allocatable };

    let (limit, order) = (limit.min(MAX_POINTS / windows.len().max(1)), ask.order);
    let mut largest =
        Largest { calendar: &calendar, limit, order, is_priced, kept: Vec::new(), count: 0, total: Means::default() };
    let (mut line, mut all, mut till) = (None::<Sums>, Sums::default(), Till::new(view.pricing, period));
    if !calendar.period.is_empty() {
        view.store.totals(&query, &mut |group| {
            if group.item.offer().is_some() {
                return;
            }
            let differs = |line: &mut Sums| by.key().iter().any(|name| line.place.get(*name) != group.place.get(*name));
            line.take_if(differs).into_iter().for_each(|finished| largest.offer(finished));
            let line = line.get_or_insert_with(|| {
                let mut place = Place::default();
                by.key().iter().for_each(|name| place.set(*name, group.place.get(*name).map(str::to_owned)));
                Sums::of(place)
            });
            let is_shared = group.place.namespace.as_ref().is_some_and(|name| view.pricing.shared.contains(name));
            [line, &mut all].into_iter().for_each(|sums| sums.add(&group, is_shared, &mut till, &basis));
        })?;
    }
    line.into_iter().for_each(|last| largest.offer(last));
    largest.trim();

    Ok(Usage {
        by,
        from: calendar.period.from.start(),
        to: calendar.period.to.start(),
        lines: largest.kept.iter().map(|(_, means, sums)| sums.line(*means, &basis)).collect(),
        omitted: largest.count - largest.kept.len(),
        total: Line { measured: calendar.least_share(), ..all.line(largest.total, &basis) },
        partial: view.is_partial(),
        gaps: calendar.gaps().into_iter().take(MAX_GAPS).collect(),
        currency: view.pricing.currency(),
        bill: books.as_ref().filter(|_| has_bill).map(|books| books.bill(&calendar)),
        unpriced: till
            .notes()
            .into_iter()
            .chain(books.iter().flat_map(Books::notes))
            .chain(stocked.notes(&calendar).filter(|_| is_priced))
            .collect(),
    })
}
