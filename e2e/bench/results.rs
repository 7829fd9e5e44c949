//! Medians, spread, ratios and targets.

use std::fmt;

use comfy_table::{Table, presets};

/// One figure from each round.
#[derive(Clone, Default)]
pub(crate) struct Samples(pub(crate) Vec<f64>);

#[derive(Clone, Copy)]
pub(crate) enum Target {
    None,
    RatioAtLeast(f64),
    RatioAtMost(f64),
    Under(f64),
}

#[derive(Default)]
pub(crate) struct Results {
    rows: Vec<[String; 6]>,
    missed: bool,
}

impl Samples {
    fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
    }

    fn describe(&self, decimals: usize) -> String {
        let (least, most) = self.0.iter().fold((f64::MAX, f64::MIN), |(least, most), x| (least.min(*x), most.max(*x)));
        let spread =
            if self.0.len() > 1 { format!(" ({least:.decimals$}–{most:.decimals$})") } else { String::new() };
        format!("{:.decimals$}{spread}", self.median())
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(if self.median() < 100.0 { 1 } else { 0 }))
    }
}

impl Results {
    /// The ratio is taken round by round, so that a drift of the machine affects both sides.
    pub(crate) fn add(&mut self, what: &str, measured: &Samples, baseline: Option<&Samples>, target: Target) {
        let ratio = baseline.map(|baseline| Samples(measured.0.iter().zip(&baseline.0).map(|(a, b)| a / b).collect()));
        let median = ratio.as_ref().map_or(f64::NAN, Samples::median);
        let (target, met) = match target {
            Target::None => (String::new(), None),
            Target::RatioAtLeast(least) => (format!("ratio ≥ {least}"), Some(median >= least)),
            Target::RatioAtMost(most) => (format!("ratio ≤ {most}"), Some(median <= most)),
            Target::Under(limit) => (format!("< {limit}"), Some(measured.median() < limit)),
        };
        self.missed |= met == Some(false);
        let result = met.map_or("", |met| if met { "met" } else { "MISSED" });
        let (baseline, ratio) = (baseline.map(Samples::to_string), ratio.map(|ratio| ratio.describe(2)));
        self.rows.push([
            what.into(),
            measured.to_string(),
            baseline.unwrap_or_default(),
            ratio.unwrap_or_default(),
            target,
            result.into(),
        ]);
    }

    pub(crate) fn missed(&self) -> bool {
        self.missed
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table
            .load_style(presets::ASCII_MARKDOWN)
            .set_header(["Figure", "Measured", "Baseline", "Ratio", "Target", "Result"]);
        table.add_rows(self.rows.clone()).fmt(f)
    }
}
