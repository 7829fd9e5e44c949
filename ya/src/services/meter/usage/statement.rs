//! The report of who used what.

use std::collections::BTreeSet;
use std::iter::once;

use api::meter::{Bill, Dimension, Line, MAX_LINES, Point, SourceHealth, SourceState, Step, Usage, Volume};
use serde::Serialize;

use super::cells::{self, Cell, PARTIAL, figure, gaps, name, percent, time};
use crate::Result;
use crate::output::{Report, columns};

#[derive(Serialize)]
pub struct Statement {
    #[serde(flatten)]
    pub usage: Usage,
    pub sources: Vec<SourceHealth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    #[serde(skip)]
    pub(super) step: Option<Step>,
}

const TITLES: [&str; 5] = ["USED RV", "REQUESTED RV", "USE", "CORES", "GIB"];
const FIELDS: [&str; 6] =
    ["used_rv", "used_cores", "used_memory_gib", "requested_rv", "requested_cores", "requested_memory_gib"];

fn figures(used: Option<Volume>, requested: Option<Volume>) -> [String; 5] {
    let [used_rv, requested_rv] = [used, requested].map(|volume| volume.map(|volume| volume.rv));
    let both = |part: fn(Volume) -> f64| format!("{}/{}", figure(used.map(part)), figure(requested.map(part)));
    [
        figure(used_rv),
        figure(requested_rv),
        percent(used_rv.zip(requested_rv).map(|(used, requested)| used / requested)),
        both(|volume| volume.cores),
        both(|volume| volume.memory_gib),
    ]
}

fn fields(volume: Option<Volume>) -> [Cell; 3] {
    let Some(Volume { rv, cores, memory_gib }) = volume else { return [None; 3].map(Cell::Number) };
    [rv, cores, memory_gib].map(Some).map(Cell::Number)
}

impl Statement {
    fn key<'a>(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.usage.by.key().iter().map(|dimension| dimension.name())
    }

    fn names<'a>(&self, line: &'a Line) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
        self.usage.by.key().iter().map(|dimension| line.place.get(*dimension))
    }

    fn has_allocatable(&self) -> bool {
        self.usage.by == Dimension::Cluster && !self.usage.partial && self.step.is_none()
    }

    fn header(&self) -> Vec<String> {
        let (before, after) = if self.step.is_some() { (Some("TIME"), None) } else { (None, Some("PODS")) };
        let allocatable = self.has_allocatable().then_some("ALLOCATABLE RV");
        let usual = self.key().chain(before).chain(TITLES).chain(after).chain(allocatable);
        let held = self.held().map(|resource| if resource == prices::STORAGE { "STORAGE GIB" } else { resource });
        usual.chain(held).chain(self.usage.currency.as_deref()).map(|title| name(title).to_uppercase()).collect()
    }

    /// The resources other than CPU and memory that have a column.
    fn held(&self) -> impl Iterator<Item = &str> {
        self.usage.total.held.keys().map(String::as_str).filter(|_| self.step.is_none())
    }

    /// Nothing without a price list.
    fn cost(&self, cost: Option<f64>) -> Option<Option<f64>> {
        self.usage.currency.as_ref().map(|_| cost)
    }

    fn bill(&self) -> Option<String> {
        let (Bill { nodes, allocated, idle, other, shared }, currency) =
            self.usage.bill.zip(self.usage.currency.as_ref())?;
        Some(format!(
            "\nThe nodes cost {nodes:.2} {currency}: {allocated:.2} allocated, and {idle:.2} idle. Volumes and load balancers \
             cost {other:.2}. Shared namespaces took {shared:.2}."
        ))
    }

    /// One row, or one for each of the line's steps.
    fn rows(&self, line: &Line, names: Vec<String>) -> Vec<Vec<String>> {
        if self.step.is_some() {
            let row = |point: &Point| {
                let cost = self.cost(point.cost).map(figure);
                [&names[..], &[time(point.time)], &figures(point.used, point.requested), cost.as_slice()].concat()
            };
            return line.points.iter().map(row).collect();
        }
        // A pod is counted at only one of its containers.
        let pods = figure(Some(line.pods).filter(|pods| *pods > 0.0));
        let mut row = [&names[..], &figures(line.used, line.requested), &[pods]].concat();
        row.extend(self.has_allocatable().then(|| figure(line.allocatable.map(|volume| volume.rv))));
        row.extend(self.held().map(|resource| figure(line.held.get(resource).copied())));
        row.extend(self.cost(line.cost.as_ref().map(|cost| cost.total)).map(figure));
        vec![row]
    }
}

fn trouble(source: &SourceHealth) -> Option<String> {
    let state = match source.state {
        SourceState::Up => return None,
        SourceState::Starting => "starting",
        SourceState::Backfilling => "loading the minutes that were missed",
        SourceState::Degraded => "missing part of its data",
        SourceState::Down => "down",
    };
    let cause = source.cause.as_deref().map_or(".".into(), |cause| format!(": {}", name(cause)));
    Some(format!("The source of {} has been {state} since {}{cause}", name(&source.cluster), time(source.since)))
}

impl Report for Statement {
    fn text(&self) -> String {
        let Usage { from, to, lines, omitted, total, .. } = &self.usage;
        if lines.is_empty() {
            return "Nothing was measured there in that period. A new meter needs a few minutes.".into();
        }
        let named = |line| self.rows(line, self.names(line).map(|text| name(text.unwrap_or_default())).collect());
        let label = once("TOTAL".to_owned()).chain(self.key().skip(1).map(|_| String::new())).collect();
        let sum = if lines.len() + omitted > 1 { self.rows(total, label) } else { Vec::new() };
        let table = columns(once(self.header()).chain(lines.iter().flat_map(named)).chain(sum));
        let sums = if self.usage.currency.is_some() { " Costs are sums." } else { "" };
        let (from, to, bill) = (time(*from), time(*to), self.bill().unwrap_or_default());
        format!("{table}\n\nMeans from {from} to {to}. Cores and GiB are used/requested.{sums}{bill}")
    }

    /// It has no total, so that a column can be summed.
    fn csv(&self) -> Result<String> {
        let lines = self.usage.lines.iter();
        if self.step.is_some() {
            let points = lines.flat_map(|line| line.points.iter().map(move |point| (line, point)));
            let rows = points.map(|(line, point)| {
                let start = self.names(line).map(Cell::text).chain([Cell::text(Some(point.time))]);
                start
                    .chain(fields(point.used))
                    .chain(fields(point.requested))
                    .chain(self.cost(point.cost).map(Cell::Number))
            });
            return cells::csv(self.key().chain(["time"]).chain(FIELDS).chain(self.cost(None).map(|_| "cost")), rows);
        }
        let priced: BTreeSet<&String> = self.usage.total.cost.iter().flat_map(|cost| cost.resources.keys()).collect();
        let rows = lines.map(|line| {
            let (cost, held) = (line.cost.as_ref(), self.held().map(|resource| line.held.get(resource).copied()));
            let sums = [cost.map(|cost| cost.total), cost.map(|cost| cost.wasted), cost.map(|cost| cost.spread)];
            let costs = sums.into_iter().filter_map(|sum| self.cost(sum));
            let costs = costs.chain(priced.iter().map(move |resource| cost?.resources.get(*resource).copied()));
            let more = [Some(line.measured)].into_iter().chain(held).chain(costs).map(Cell::Number);
            let period = [self.usage.from, self.usage.to].map(Some).map(Cell::text);
            let counts = [line.pods, line.sent_bytes.round(), line.received_bytes.round()].map(Some).map(Cell::Number);
            let allocatable = self.has_allocatable().then(|| Cell::Number(line.allocatable.map(|volume| volume.rv)));
            let start = self.names(line).map(Cell::text).chain(period);
            start
                .chain(fields(line.used))
                .chain(fields(line.requested))
                .chain(counts)
                .chain(allocatable)
                .chain(more)
                .chain(self.usage.currency.clone().map(Cell::Text))
        });
        let header = self.key().chain(["from", "to"]).chain(FIELDS).chain(["pods", "sent_bytes", "received_bytes"]);
        let sums = ["cost", "cost_wasted", "cost_spread"]
            .into_iter()
            .filter(|_| self.usage.currency.is_some())
            .map(String::from);
        let more = self.held().map(|resource| format!("held_{resource}")).chain(sums);
        let more: Vec<_> =
            more.chain(priced.iter().map(|resource| format!("cost_{resource}"))).map(|title| name(&title)).collect();
        let header = header.chain(self.has_allocatable().then_some("allocatable_rv")).chain(["measured"]);
        cells::csv(header.chain(more.iter().map(String::as_str)).chain(self.cost(None).map(|_| "currency")), rows)
    }

    fn warnings(&self) -> Vec<String> {
        let Usage { omitted, partial, .. } = self.usage;
        let omitted = (omitted > 0)
            .then(|| format!("Smaller lines left out: {omitted}. Add a filter, or raise --limit, up to {MAX_LINES}."));
        let sources = self.sources.iter().filter_map(trouble).chain(self.notice.clone());
        sources
            .chain(gaps(&self.usage.gaps, cells::ESTIMATED))
            .chain(self.usage.unpriced.clone())
            .chain(omitted)
            .chain(partial.then(|| PARTIAL.into()))
            .collect()
    }
}
