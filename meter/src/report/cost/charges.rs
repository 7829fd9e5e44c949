//! A month's charges, one for each workload, resource and price, for a bill that other tools read. Unlike a
//! report, a bill has only what was measured.

use api::meter::{AskCharges, Charge, Charges, Dimension, MAX_CHARGES, Place};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Books, Stocked, Till};
use crate::report::View;
use crate::store::{Error, Result};
use crate::time::{Minute, Period};

fn month(time: Timestamp) -> Result<Period, jiff::Error> {
    let first = time.to_zoned(TimeZone::UTC).first_of_month()?.start_of_day()?;
    let next = first.last_of_month()?.tomorrow()?;
    Ok(Period { from: Minute::containing(first.timestamp()), to: Minute::containing(next.timestamp()) })
}

pub fn answer(view: View<'_>, ask: &AskCharges) -> Result<Charges> {
    let currency = view.pricing.required()?.currency.clone();
    let month = month(ask.month).map_err(|error| Error::Refused(error.to_string()))?;
    let by = [Dimension::Cluster, Dimension::Unit, Dimension::Namespace, Dimension::Workload];
    let so_far = month.within(Period { from: Minute(0), to: view.now + 1 });
    let query = view.itemised(view.query(so_far, &ask.filter, &by, None)?);
    let (period, mut charges) = (query.selection.period, Vec::new());
    let (calendar, mut till) = (view.calendar(period, &ask.filter)?, Till::new(view.pricing, period));
    let stretches = till.stretches.clone();
    let mut charge = |place: Place, resource: &str, stretch: usize, hours: f64, hourly: f64| {
        let cluster = place.cluster.as_deref().unwrap_or_default();
        let life = calendar.life(cluster, stretches[stretch]);
        if hours.abs() > 1e-9 && charges.len() <= MAX_CHARGES {
            charges.push(Charge {
                place,
                resource: resource.into(),
                from: life.from.start(),
                to: life.to.start(),
                hours,
                hourly,
            });
        }
    };
    let mut unpriced = Vec::new();
    if !calendar.period.is_empty() {
        view.store.totals(&query, &mut |group| {
            let stretch = till.stretch(group.time);
            for part in till.parts(&group).filter(|_| group.item.offer().is_none()) {
                part.hourly
                    .into_iter()
                    .for_each(|hourly| charge(group.place.clone(), part.resource, stretch, part.hours, hourly));
            }
        })?;
        unpriced.extend(Stocked::read(view, period)?.notes(&calendar));
        if view.has_whole_clusters(&ask.filter) {
            let books = Books::read(view, period, &ask.filter)?;
            unpriced.extend(books.notes());
            for (cluster, book) in books.0.iter().filter(|(_, book)| book.knows_nodes()) {
                for ((stretch, resource, hourly), entry) in &book.nodes {
                    let place = Place { cluster: Some(cluster.clone()), ..Place::default() };
                    charge(place, resource, *stretch, entry.offered - entry.taken, f64::from_bits(*hourly));
                }
            }
        }
    }
    if charges.len() > MAX_CHARGES {
        return Err(Error::Refused(format!("the month has over {MAX_CHARGES} charges; ask for one cluster or unit")));
    }
    unpriced.extend(till.notes());
    let (from, to) = (month.from.start(), month.to.start());
    Ok(Charges { currency, from, to, charges, unpriced, partial: view.is_partial(), gaps: calendar.gaps() })
}
