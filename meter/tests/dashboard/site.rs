//! The company's meter, running alone.

use std::net::TcpListener;
use std::path::Path;
use std::sync::LazyLock;

use api::meter::{AskBudgets, Quarter, Scope};
use axum::Router;
use axum::routing::post;
use crds::budget::Budget;
use jiff::Timestamp;
use meter::report::Meter;
use serde_json::json;

use crate::company::Company;

pub(crate) const TOKEN: &str = "open-sesame";

/// A static is never dropped, so its folder is one that the next run clears.
pub(crate) static COMPANY: LazyLock<Company> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dashboard");
    drop(std::fs::remove_dir_all(&folder));
    std::fs::create_dir_all(&folder).unwrap();
    Company::found(&folder)
});

/// It stops when it is dropped.
pub(crate) struct Site {
    pub(crate) url: String,
    _runtime: tokio::runtime::Runtime,
}

impl Site {
    pub(crate) fn start(token: Option<&str>) -> Self {
        Self::serve(meter::server::alone(COMPANY.meter.clone(), COMPANY.sources.clone(), token.map(Into::into)))
    }

    /// A core costs 73 a month, and so does an RV of memory.
    pub(crate) fn with_prices() -> Self {
        let Meter { store, home, collected, .. } = &*COMPANY.meter;
        let mut meter = Meter::new(store.clone(), home, collected.clone());
        let list = "resource,price,per,currency\ncpu,0.1,hour,EUR\nmemory,0.8,day,EUR";
        meter.pricing.list = Some(prices::PriceList::read(list.as_bytes()).unwrap());
        Self::serve(meter::server::alone(meter.into(), COMPANY.sources.clone(), None))
    }

    /// Budgets are a cluster's objects, so here the real report is given some.
    pub(crate) fn with_budgets() -> Self {
        let budgets = async |question: String| {
            let ask: AskBudgets = serde_json::from_str(&question).unwrap();
            let quarter = ask.quarter.clone().unwrap_or_else(|| Quarter::containing(Timestamp::now()).to_string());
            let budgets = [("taxi", 60, true), ("taxi", 40, true), ("search", 100, true), ("lavka", 50, false)]
                .map(|each| budget(&quarter, each));
            json!(meter::budget::answer(COMPANY.meter.view(&Scope::Everything), Some(&budgets), &ask).unwrap())
                .to_string()
        };
        let rest = meter::server::alone(COMPANY.meter.clone(), COMPANY.sources.clone(), None);
        Self::serve(Router::new().route("/v1/meter/budgets", post(budgets)).fallback_service(rest))
    }

    pub(crate) fn serve(router: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await });
        Self { url, _runtime: runtime }
    }
}

fn budget(quarter: &str, (unit, rv, approved): (&str, u32, bool)) -> Budget {
    let decision = approved.then(|| json!({"verdict": "Approved", "by": "finance"}));
    let spec = json!({"unit": unit, "quarter": quarter, "rv": rv, "reason": "Growth", "requestedBy": "planning", "decision": decision});
    Budget::new(&format!("{unit}-{rv}"), serde_json::from_value(spec).unwrap())
}
