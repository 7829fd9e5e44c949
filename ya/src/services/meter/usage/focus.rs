//! A month's charges as FOCUS 1.2, the FinOps Foundation's format for bills.

use api::meter::{Charge, Charges};
use prices::{CPU, LOAD_BALANCER, MEMORY, STORAGE};
use serde_json::json;

use super::cells::{PARTIAL, gaps};
use crate::Result;
use crate::output::Report;
use crate::spreadsheet::{self, Cell};

const ISSUER: &str = "Яnetes";

fn row(all: &Charges, charge: &Charge) -> [(&'static str, Cell); 35] {
    let Charge { place, resource, from, to, hours, hourly } = charge;
    let (category, subcategory, unit) = match resource.as_str() {
        CPU => ("Compute", "Containers", "Core-Hours"),
        MEMORY => ("Compute", "Containers", "GiB-Hours"),
        STORAGE => ("Storage", "Other (Storage)", "GiB-Hours"),
        LOAD_BALANCER => ("Networking", "Application Networking", "Hours"),
        _ => ("Compute", "Containers", "Unit-Hours"),
    };
    let (cluster, workload) = (place.cluster.as_deref().unwrap_or_default(), place.workload.as_deref());
    let namespace = place.namespace.as_deref().filter(|name| !name.is_empty());
    let id = workload.map(|workload| format!("{cluster}/{}/{workload}", namespace.unwrap_or_default()));
    let account = namespace.map(|namespace| format!("{cluster}/{namespace}"));
    let description = format!("{resource} {}", workload.map_or("that was idle".into(), |name| format!("of {name}")));
    let (text, cost) = (|text: &str| Cell::text(Some(text)), || Cell::Exact(hours * hourly));
    [
        ("BilledCost", cost()),
        ("BillingAccountId", text(cluster)),
        ("BillingAccountName", text(cluster)),
        ("BillingCurrency", text(&all.currency)),
        ("BillingPeriodEnd", Cell::text(Some(all.to))),
        ("BillingPeriodStart", Cell::text(Some(all.from))),
        ("ChargeCategory", text("Usage")),
        ("ChargeClass", text("")),
        ("ChargeDescription", text(&description)),
        ("ChargeFrequency", text("Usage-Based")),
        ("ChargePeriodEnd", Cell::text(Some(to))),
        ("ChargePeriodStart", Cell::text(Some(from))),
        ("ConsumedQuantity", Cell::Exact(*hours)),
        ("ConsumedUnit", text(unit)),
        ("ContractedCost", cost()),
        ("ContractedUnitPrice", Cell::Exact(*hourly)),
        ("EffectiveCost", cost()),
        ("InvoiceIssuerName", text(ISSUER)),
        ("ListCost", cost()),
        ("ListUnitPrice", Cell::Exact(*hourly)),
        ("PricingQuantity", Cell::Exact(*hours)),
        ("PricingUnit", text(unit)),
        ("ProviderName", text(ISSUER)),
        ("PublisherName", text(ISSUER)),
        ("ResourceId", Cell::text(id)),
        ("ResourceName", Cell::text(workload)),
        ("ServiceCategory", text(category)),
        ("ServiceName", text(&format!("Kubernetes {category}"))),
        ("ServiceSubcategory", text(subcategory)),
        ("SkuId", text(resource)),
        ("SkuMeter", text(resource)),
        ("SkuPriceId", text(&format!("{resource}:{hourly}"))),
        ("SubAccountId", Cell::text(account)),
        ("SubAccountName", Cell::text(namespace)),
        ("Tags", Cell::text(place.unit.as_ref().map(|unit| json!({"yanetes.io/unit": unit})))),
    ]
}

impl Report for Charges {
    fn text(&self) -> String {
        self.csv().unwrap_or_default()
    }

    fn csv(&self) -> Result<String> {
        let blank = Charge {
            place: Default::default(),
            resource: String::new(),
            from: self.from,
            to: self.to,
            hours: 0.0,
            hourly: 0.0,
        };
        let rows = self.charges.iter().map(|charge| row(self, charge).map(|(_, cell)| cell));
        spreadsheet::csv_with_nulls(row(self, &blank).map(|(name, _)| name), rows)
    }

    fn warnings(&self) -> Vec<String> {
        let empty = self.charges.is_empty().then(|| "Nothing with a price was measured there in that month.".into());
        let partial = self.partial.then(|| PARTIAL.into());
        let gaps = gaps(&self.gaps, "That time is not billed");
        gaps.into_iter().chain(self.unpriced.clone()).chain(empty).chain(partial).collect()
    }
}
