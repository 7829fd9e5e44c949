//! `ya usage prices`: the list in force, or a file as the meter would read it.

use std::io::Read;
use std::path::Path;

use api::meter::Prices;
use prices::{HOURS_A_MONTH, MAX_BYTES, Price, PriceList};

use super::cells::{self, Cell};
use crate::output::{Report, table};
use crate::{Error, Result};

pub(super) fn check(file: &Path) -> Result<Prices> {
    let (mut bytes, refused) =
        (Vec::new(), |cause: &dyn std::fmt::Display| Error::Input(format!("{}: {cause}", file.display())));
    let read = std::fs::File::open(file).and_then(|open| open.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| refused(&error))?;
    Ok(Prices { list: Some(PriceList::read(&bytes).map_err(|error| refused(&error))?), fault: None })
}

/// The day from which it holds, and its conditions.
fn terms(price: &Price) -> [String; 2] {
    let only = prices::class(price.only.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    [price.from.map(|from| from.strftime("%F").to_string()).unwrap_or_default(), only]
}

impl Report for Prices {
    fn text(&self) -> String {
        let Some(PriceList { currency, prices }) = &self.list else {
            return "There is no price list, so nothing costs anything that we know of. The chart's meter.prices sets one.".into();
        };
        let row = |price: &Price| {
            let [from, only] = terms(price);
            [
                price.resource.clone(),
                format!("{:.6}", price.hourly),
                format!("{:.2}", price.hourly * HOURS_A_MONTH),
                from,
                only,
            ]
        };
        let table = table(Some(["RESOURCE", "AN HOUR", "A MONTH", "FROM", "ONLY WITH"]), prices.iter().map(row));
        format!("{table}\n\nIn {currency}, for one core, GiB or piece.")
    }

    fn csv(&self) -> Result<String> {
        let rows = self.list.iter().flat_map(|list| list.prices.iter().map(move |price| (list, price))).map(
            |(list, price)| {
                let [from, only] = terms(price);
                [
                    Cell::Text(price.resource.clone()),
                    Cell::Exact(price.hourly),
                    Cell::Text(list.currency.clone()),
                    Cell::Text(from),
                    Cell::Text(only),
                ]
            },
        );
        cells::csv(["resource", "hourly", "currency", "from", "only"], rows)
    }

    fn failure(&self) -> Option<String> {
        self.fault.clone()
    }
}
