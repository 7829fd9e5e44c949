//! The reports of anomalies, the forecast and the sources.

use api::meter::{
    Anomalies, Anomaly, AnomalyKind, Capacity, Dimension, Estimate, Forecast, SourceHealth, Sources, UnitForecast,
};

use super::cells::{self, Cell, PARTIAL, figure, name, percent, time, time_if_any};
use crate::Result;
use crate::output::{Report, columns, table};

fn title(kind: AnomalyKind) -> &'static str {
    match kind {
        AnomalyKind::MemoryGrowth => "Memory growth",
        AnomalyKind::Step => "Sudden step",
        AnomalyKind::Outlier => "Unlike its siblings",
        AnomalyKind::Overrequested => "Requests far above use",
    }
}

impl Report for Anomalies {
    fn text(&self) -> String {
        let entry = |Anomaly { kind, place, since, rv, evidence, monthly_cost, .. }: &Anomaly| {
            let since = since.map(|since| format!(", since {}", time(since))).unwrap_or_default();
            let (place, rv) = (name(&place.to_string()), figure(Some(*rv)));
            let cost =
                monthly_cost.zip(self.currency.as_ref()).map(|(cost, code)| format!(", or {cost:.2} {code} a month,"));
            let cost = cost.unwrap_or_default();
            format!("{}: {place}\n  {rv} RV{cost} at stake{since}\n  {}\n\n", title(*kind), name(evidence))
        };
        let found = match (self.anomalies.is_empty(), self.examined) {
            (false, _) => self.anomalies.iter().map(entry).collect(),
            (true, 0) => String::from("It is too early to say. "),
            (true, _) => String::from("Nothing unusual, which is itself unusual. "),
        };
        let as_of = self.as_of.map(|time| format!(" As of {time}.")).unwrap_or_default();
        format!("{found}Workloads examined: {}. Too new to judge: {}.{as_of}", self.examined, self.too_new)
    }

    fn csv(&self) -> Result<String> {
        let rows = self.anomalies.iter().map(|Anomaly { kind, place, since, rv, evidence, monthly_cost, .. }| {
            let names = Dimension::ALL.map(|dimension| Cell::text(place.get(dimension)));
            let rest = [Cell::text(*since), Cell::Number(Some(*rv)), Cell::text(Some(evidence))];
            [Cell::Text(format!("{kind:?}"))]
                .into_iter()
                .chain(names)
                .chain(rest)
                .chain(self.currency.as_ref().map(|_| Cell::Number(*monthly_cost)))
        });
        let names = Dimension::ALL.map(Dimension::name);
        cells::csv(
            ["kind"]
                .into_iter()
                .chain(names)
                .chain(["since", "rv", "evidence"])
                .chain(self.currency.as_ref().map(|_| "monthly_cost")),
            rows,
        )
    }

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(
            (self.omitted > 0).then(|| format!("Smaller anomalies left out: {}. Add a filter.", self.omitted)),
        )
    }
}

impl Report for Forecast {
    fn text(&self) -> String {
        if self.units.is_empty() {
            return format!("There is no history to forecast {} from.", self.quarter);
        }
        let estimate = |estimate: Option<Estimate>| match estimate {
            Some(Estimate { rv, low, high, backtest_error }) => {
                [figure(Some(rv)), format!("{} to {}", figure(Some(low)), figure(Some(high))), percent(backtest_error)]
            }
            None => [figure(None), "not enough history".into(), percent(None)],
        };
        let row = |UnitForecast { unit, history_days, requested, used, cost }: &UnitForecast| {
            let ([requested, range, error], [used, used_range, used_error]) = (estimate(*requested), estimate(*used));
            let usual = [name(unit), requested, range, error, used, used_range, used_error, format!("{history_days}d")];
            usual.into_iter().chain(self.currency.as_ref().map(|_| figure(cost.map(|cost| cost.total)))).collect()
        };
        let header = ["UNIT", "REQUESTED RV", "RANGE", "ERROR", "USED RV", "RANGE", "ERROR", "HISTORY"];
        let header: Vec<_> = header.map(String::from).into_iter().chain(self.currency.clone()).collect();
        let units = columns([header].into_iter().chain(self.units.iter().map(row)));
        let row = |one: &Capacity| {
            let day = one.runs_out.map(|day| day.strftime("%F").to_string());
            let unknown = if one.requested.is_some() { "not within a year" } else { "not enough history" };
            [
                name(&one.cluster),
                figure(Some(one.allocatable.rv)),
                figure(one.requested.map(|all| all.rv)),
                day.unwrap_or(unknown.into()),
            ]
        };
        let clusters =
            table(Some(["CLUSTER", "ALLOCATABLE RV", "REQUESTED RV", "RUNS OUT"]), self.clusters.iter().map(row));
        let clusters = if self.clusters.is_empty() { String::new() } else { format!("\n\n{clusters}") };
        let sums = if self.currency.is_some() { ", and its whole cost" } else { "" };
        format!(
            "{units}{clusters}\n\nMeans for {}{sums}. The error is that of the same method on the unit's history.",
            self.quarter
        )
    }

    fn csv(&self) -> Result<String> {
        let estimate = |estimate: Option<Estimate>| {
            estimate.map_or([None; 4], |one| [Some(one.rv), Some(one.low), Some(one.high), one.backtest_error])
        };
        let rows = self.units.iter().map(|UnitForecast { unit, history_days, requested, used, cost }| {
            let cost = cost.map_or([None; 3], |one| [one.total, one.low, one.high].map(Some));
            let numbers = [Some(*history_days as f64)].into_iter().chain(estimate(*requested)).chain(estimate(*used));
            let numbers = numbers.chain(cost.into_iter().filter(|_| self.currency.is_some()));
            [unit, &self.quarter].map(Some).map(Cell::text).into_iter().chain(numbers.map(Cell::Number))
        });
        let header = "unit quarter history_days requested_rv requested_low requested_high requested_error \
            used_rv used_low used_high used_error";
        cells::csv(
            header.split(' ').chain(["cost", "cost_low", "cost_high"].into_iter().filter(|_| self.currency.is_some())),
            rows,
        )
    }

    fn warnings(&self) -> Vec<String> {
        let warning = |Capacity { cluster, overcommitted, .. }: &Capacity| {
            let (cluster, resources) = (name(cluster), name(&overcommitted.join(" and ")));
            format!(
                "{cluster} is overcommitted: in {} its pods will request more {resources} than its nodes have now.",
                self.quarter
            )
        };
        let over = self.clusters.iter().filter(|one| !one.overcommitted.is_empty());
        over.map(warning).chain(self.partial.then(|| PARTIAL.into())).collect()
    }
}

impl Report for Sources {
    fn text(&self) -> String {
        if self.sources.is_empty() {
            return "The meter has no such source.".into();
        }
        let row = |SourceHealth { cluster, environment, kind, state, since, watermark, cause }: &SourceHealth| {
            let [cluster, environment, kind, cause] =
                [cluster, environment, kind, cause.as_deref().unwrap_or_default()].map(name);
            [cluster, environment, kind, format!("{state:?}"), time(*since), time_if_any(*watermark), cause]
        };
        let header = ["CLUSTER", "ENVIRONMENT", "SOURCE", "STATE", "SINCE", "COLLECTED UP TO", "CAUSE"];
        table(Some(header), self.sources.iter().map(row))
    }

    fn csv(&self) -> Result<String> {
        let rows =
            self.sources.iter().map(|SourceHealth { cluster, environment, kind, state, since, watermark, cause }| {
                let names = [cluster, environment, kind, &format!("{state:?}")].map(Some).map(Cell::text);
                names.into_iter().chain([Cell::text(Some(since)), Cell::text(*watermark), Cell::text(cause.as_ref())])
            });
        cells::csv(["cluster", "environment", "kind", "state", "since", "watermark", "cause"], rows)
    }

    fn warnings(&self) -> Vec<String> {
        self.notice.iter().cloned().collect()
    }
}
