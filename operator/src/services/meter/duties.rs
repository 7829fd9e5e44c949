use api::meter::{AskAnomalies, AskBudgets, AskCharges, AskForecast, AskPrices, AskProfiles, AskSources, AskUsage};

use super::{Window, ask};
use crate::duties::{Duties, Setup};
use crate::routes::Routes;

pub(crate) struct Meter;

impl Duties for Meter {
    fn set_up(&self, setup: &mut Setup<'_>) -> anyhow::Result<()> {
        setup.keep(Window::default());
        Ok(())
    }

    fn routes(&self, routes: Routes) -> Routes {
        routes
            .question(ask::<AskUsage>)
            .question(ask::<AskAnomalies>)
            .question(ask::<AskForecast>)
            .question(ask::<AskBudgets>)
            .question(ask::<AskProfiles>)
            .question(ask::<AskPrices>)
            .question(ask::<AskCharges>)
            .question(ask::<AskSources>)
    }
}
