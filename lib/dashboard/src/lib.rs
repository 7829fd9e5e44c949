//! The web page of the meter and of changes. Internal to the project.
//!
//! ```text
//! page/ in a browser -> POST v1/meter/ROUTE -> Guard -> a meter that runs alone, or `ya dashboard` and then superapp
//!                    -> POST v1/changes     -> Guard -> `ya dashboard`, and then the cluster
//! ```
//!
//! The files hold no figures, so they are served to anybody. The questions are what is guarded.

mod guard;

pub use guard::{Guard, is_loopback};

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Nothing but our own files may load or run, and no script may turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($kind:literal: $($name:literal)*;)*) => {
        [$($((concat!("/", $name), concat!($kind, "; charset=utf-8"), include_str!(concat!("../page/", $name))),)*)*]
    };
}

/// Each file's path, type and text.
const FILES: &[(&str, &str, &str)] = &files! {
    "text/html": "index.html";
    "text/css": "page.css" "figures.css" "changes.css";
    "image/svg+xml": "icon.svg";
    "text/javascript": "main.js" "ask.js" "place.js" "dom.js" "format.js" "chart.js" "table.js" "usage.js"
        "history.js" "money.js" "savings.js" "anomalies.js" "forecast.js" "budgets.js" "reports.js"
        "changes.js" "requests.js" "journal.js" "calendar.js" "rollouts.js";
};

/// The views that a server can answer for.
#[derive(Clone, Copy)]
pub enum Offer {
    Meter,
    MeterAndChanges,
}

/// Serves the page at `/`. Its links are relative, so a proxy may put it under any path that ends in a slash.
pub fn page(offer: Offer) -> Router {
    let offer = match offer {
        Offer::Meter => "export const HAS_CHANGES = false;",
        Offer::MeterAndChanges => "export const HAS_CHANGES = true;",
    };
    let offer = ("/offer.js", "text/javascript; charset=utf-8", offer);
    FILES.iter().chain([&offer]).fold(Router::new(), |router, &(path, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(if path == "/index.html" { "/" } else { path }, get(async move || (headers, text)))
    })
}
