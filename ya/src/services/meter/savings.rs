//! `ya size -A`: the workloads that request the most and do not use it, whoever set their requests.

use api::meter::{AskUsage, Dimension, Line, Order, Usage, Volume};
use jiff::{SignedDuration, Timestamp};
use prices::HOURS_A_MONTH;
use serde::Serialize;

use super::usage::cells::{ESTIMATED, PARTIAL, figure, gaps, name, time};
use super::{Address, Meter};
use crate::Result;
use crate::connection::Connection;
use crate::output::{Report, columns};

const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
const LISTED: usize = 50;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Savings {
    pub from: Timestamp,
    pub to: Timestamp,
    pub currency: Option<String>,
    /// The most wasteful first.
    pub workloads: Vec<Waste>,
    /// Of all workloads, listed or not.
    pub total: Waste,
    #[serde(skip)]
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waste {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    pub requested: Option<Volume>,
    pub wasted: Option<Volume>,
    pub monthly_cost: Option<f64>,
}

pub(crate) async fn rank(address: &Address, connection: &Connection) -> Result<Savings> {
    let (by, from, order) = (Some(Dimension::Workload), Some(Timestamp::now() - WEEK), Some(Order::Wasted));
    let question = AskUsage { by, from, order, limit: Some(LISTED), ..AskUsage::default() };
    let Usage { from, to, lines, total, partial, gaps: missing, currency, unpriced, .. } =
        Meter::find(address, connection).await?.ask(&question).await?;
    let months = to.duration_since(from).as_secs_f64() / 3600.0 / HOURS_A_MONTH;
    let waste = |Line { place, requested, wasted, cost, .. }| Waste {
        namespace: place.namespace,
        workload: place.workload,
        requested,
        wasted,
        monthly_cost: cost.map(|cost| cost.wasted / months),
    };
    let workloads =
        lines.into_iter().filter(|line| line.wasted.is_some_and(|wasted| wasted.rv > 0.0)).map(waste).collect();
    let warnings =
        gaps(&missing, ESTIMATED).into_iter().chain(unpriced).chain(partial.then(|| PARTIAL.into())).collect();
    Ok(Savings { from, to, currency, workloads, total: waste(total), warnings })
}

impl Report for Savings {
    fn text(&self) -> String {
        let Some(first) = self.workloads.first() else {
            return "Nothing is wasted that the meter has seen. A new one needs a few minutes.".into();
        };
        let money = self.currency.as_ref().map(|currency| format!("{currency} A MONTH"));
        let header = ["NAMESPACE", "WORKLOAD", "REQUESTED RV", "WASTED RV", "CORES", "GIB"].map(String::from);
        let row = |one: &Waste| {
            let names =
                [one.namespace.as_deref().unwrap_or("TOTAL"), one.workload.as_deref().unwrap_or_default()].map(name);
            let wasted = one.wasted.map_or([None; 3], |wasted| [wasted.rv, wasted.cores, wasted.memory_gib].map(Some));
            let figures = [one.requested.map(|all| all.rv)]
                .into_iter()
                .chain(wasted)
                .chain(money.as_ref().map(|_| one.monthly_cost));
            names.into_iter().chain(figures.map(figure)).collect::<Vec<_>>()
        };
        let rows = self.workloads.iter().chain([&self.total]).map(row);
        format!(
            "{}\n\nRequested and not used, from {} to {}. Some of it is headroom: `ya -n {} size` shows what would be enough.",
            columns([header.into_iter().chain(money.clone()).collect()].into_iter().chain(rows)),
            time(self.from),
            time(self.to),
            name(first.namespace.as_deref().unwrap_or_default()),
        )
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}
