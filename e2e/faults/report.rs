//! The tables that a run prints.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use comfy_table::{Table, presets};

use crate::fault::Fault;
use crate::model::{Count, Model, Stream};

#[derive(Default)]
pub(crate) struct Report {
    faults: Vec<[String; 4]>,
    load: Vec<Vec<String>>,
    totals: String,
    breaches: Vec<String>,
}

impl Report {
    /// Takes the counts out of the model, so that the next fault starts from none.
    pub(crate) fn add(&mut self, fault: Fault, took: Duration, notes: &[String], model: &mut Model) {
        let result = if model.breaches.is_empty() { "held" } else { "FAILED" };
        let row = [fault.to_string(), notes.join(". "), took.as_secs().to_string(), result.into()];
        eprintln!("faults: {}", row.join(" | "));
        self.faults.push(row);
        if !model.counts.is_empty() {
            let cell = |stream| {
                let Count { done, failures } = model.of(stream);
                print_kinds(stream, &failures);
                format!("{done} / {}", failures.len())
            };
            self.load.push([fault.to_string()].into_iter().chain(Stream::ALL.map(cell)).collect());
        }
        let stored = model.config_maps.values().filter(|is_admitted| **is_admitted).count();
        let totals = format!(
            "The model: {stored} writes stored and {} refused; {} pods hired and {} rejected; {} points credited, and {} \
             spent in {} redemptions.",
            model.config_maps.len() - stored,
            model.hired.len(),
            model.rejected,
            model.credited,
            model.spent(),
            model.redemptions.len(),
        );
        // Some faults put no load on this model's stage.
        self.totals = if stored > 0 { totals } else { String::new() };
        model.counts.clear();
        self.breaches.append(&mut model.breaches);
    }

    pub(crate) fn failed(&self) -> bool {
        !self.breaches.is_empty()
    }
}

/// What users would have seen. Failures that differ only in their numbers are of one kind.
fn print_kinds(stream: Stream, failures: &[String]) {
    let mut kinds = BTreeMap::<String, (usize, &str)>::new();
    for failure in failures {
        kinds.entry(failure.replace(|c: char| c.is_ascii_digit(), "")).or_insert((0, failure)).0 += 1;
    }
    for (count, example) in kinds.values() {
        eprintln!("faults:   {stream:?}, {count} times: {}", rules::text::line(example, 400));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut faults, mut load) = (Table::new(), Table::new());
        faults.load_style(presets::ASCII_MARKDOWN).set_header(["Fault", "Done and checked", "Seconds", "Result"]);
        let streams = Stream::ALL.map(|stream| format!("{stream:?}"));
        load.load_style(presets::ASCII_MARKDOWN)
            .set_header(["Answered / failed".to_owned()].into_iter().chain(streams));
        let (faults, load) = (faults.add_rows(self.faults.clone()), load.add_rows(self.load.clone()));
        writeln!(f, "{faults}\n\n{load}\n\n{}", self.totals)?;
        self.breaches.iter().take(20).try_for_each(|breach| writeln!(f, "FAILED: {breach}"))
    }
}
