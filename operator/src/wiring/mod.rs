//! Puts the services and the core together.

mod controllers;
pub(crate) mod run;

use crate::duties::Duties;
use crate::services::{budget, captcha, connectors, hiring, lavka, meter, museum, plus, search, taxi, tracker};

/// In the order in which they converge.
const SERVICES: &[&dyn Duties] = &[
    &budget::Budget,
    &taxi::duties::Taxi,
    &lavka::duties::Lavka,
    &hiring::duties::Hiring,
    &plus::duties::Plus,
    &search::duties::Search,
    &tracker::duties::Tracker,
    &connectors::Connectors,
    &museum::Museum,
    &captcha::duties::Captcha,
    &meter::duties::Meter,
];
