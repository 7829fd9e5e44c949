//! Money. The stores keep only quantities, so a price list holds for the past too, and a wrong one is mended by the next.

mod books;
pub mod charges;
mod rates;
mod stocked;
mod till;

pub(crate) use books::Books;
pub(crate) use rates::Rates;
pub(crate) use stocked::Stocked;
pub(crate) use till::Till;

use std::collections::BTreeSet;

use api::meter::{AskPrices, Prices};
use prices::PriceList;

use super::View;
use crate::store::{Error, Result};
use crate::time::{Minute, Period};

#[derive(Clone, Debug, Default)]
pub struct Pricing {
    pub list: Option<PriceList>,
    /// Why the list that was given is not in force.
    pub fault: Option<String>,
    pub shared: BTreeSet<String>,
}

impl Pricing {
    pub fn currency(&self) -> Option<String> {
        self.list.as_ref().map(|list| list.currency.clone())
    }

    /// The midnights within the period at which a price changes.
    pub(crate) fn changes(&self, period: Period) -> Vec<Minute> {
        let all = self.list.iter().flat_map(PriceList::changes).map(Minute::containing);
        all.filter(|change| period.from < *change && *change < period.to).collect()
    }

    /// For a question that is about nothing but money.
    pub(crate) fn required(&self) -> Result<&PriceList> {
        let none = || "there is no price list, and the platform team sets one in meter.prices".into();
        self.list.as_ref().ok_or_else(|| Error::Refused(self.fault.clone().unwrap_or_else(none)))
    }
}

pub fn prices(view: View<'_>, _: &AskPrices) -> Result<Prices> {
    Ok(Prices { list: view.pricing.list.clone(), fault: view.pricing.fault.clone() })
}
