//! Usage in steps of five minutes. CPU is in millicores and memory in bytes.
//!
//! The format is that of GWA-T-12, which Bitbrains IT Services Inc. gave to the Grid Workloads Archive.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sizing::Both;

pub(super) const STEP_MINUTES: usize = 5;
pub(super) const HOUR: usize = 60 / STEP_MINUTES;
pub(super) const DAY: usize = 24 * HOUR;
pub(super) const GIB: f64 = 1024.0 * 1024.0 * 1024.0;

/// The times are in seconds, whatever their heading says.
const COLUMNS: [&str; 5] =
    ["Timestamp [ms]", "CPU cores", "CPU usage [%]", "Memory capacity provisioned [KB]", "Memory usage [KB]"];

pub(super) struct Point {
    pub(super) demand: Both<f64>,
    pub(super) provisioned: Both<f64>,
}

impl Point {
    /// A hypervisor's figures can be a little over what the machine has.
    fn new(demand: Both<f64>, provisioned: Both<f64>) -> Self {
        Self { demand: Both::from_fn(|resource| demand[resource].min(provisioned[resource])), provisioned }
    }
}

pub(super) fn read(folder: &Path) -> Result<Vec<Vec<Point>>> {
    let list = || -> std::io::Result<Vec<PathBuf>> { folder.read_dir()?.map(|entry| Ok(entry?.path())).collect() };
    let mut files = list().with_context(|| format!("cannot list {}", folder.display()))?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "csv"));
    ensure!(!files.is_empty(), "{} has no .csv files", folder.display());
    files.sort();
    files.iter().map(|file| machine(file).with_context(|| format!("cannot read {}", file.display()))).collect()
}

/// Leaves out repeated times and those at which the machine is off, and closes up the gaps.
fn machine(file: &Path) -> Result<Vec<Point>> {
    let mut reader = csv::ReaderBuilder::new().delimiter(b';').from_path(file)?;
    let mut places = Vec::new();
    for name in COLUMNS {
        let place = reader.headers()?.iter().position(|heading| heading.trim() == name);
        places.push(place.with_context(|| format!("it has no column `{name}` between semicolons"))?);
    }
    let (mut points, mut row, mut due) = (Vec::new(), csv::StringRecord::new(), 0.0);
    while reader.read_record(&mut row)? {
        let number = |column: usize| {
            let text = row.get(places[column]).unwrap_or_default().trim();
            text.parse::<f64>().ok().filter(|number| (0.0..1e15).contains(number)).with_context(|| {
                let line = row.position().map_or(0, csv::Position::line);
                format!("line {line} has `{text}` for `{}`, which is not an amount", COLUMNS[column])
            })
        };
        let [time, cores, percent, kib, used_kib] = [number(0)?, number(1)?, number(2)?, number(3)?, number(4)?];
        if time >= due && cores > 0.0 && kib > 0.0 {
            let provisioned = Both { cpu: cores * 1000.0, memory: kib * 1024.0 };
            let demand = Both { cpu: provisioned.cpu * percent / 100.0, memory: used_kib * 1024.0 };
            points.push(Point::new(demand, provisioned));
            due = time + STEP_MINUTES as f64 * 60.0 / 2.0;
        }
    }
    Ok(points)
}

/// A daily wave with noise and rare bursts. It tries the benchmark itself, and says nothing about the rules.
pub(super) fn synthetic() -> Vec<Vec<Point>> {
    let mut random = fastrand::Rng::with_seed(1);
    let machine = |cores: f64| -> Vec<Point> {
        let provisioned = Both { cpu: cores * 1000.0, memory: cores * 2.0 * GIB };
        let level = Both::from_fn(|resource| provisioned[resource] * (0.02 + 0.2 * random.f64()));
        let point = |step: usize| {
            let wave = 1.0 + 0.4 * (std::f64::consts::TAU * step as f64 / DAY as f64).sin();
            let burst = if random.usize(..4 * DAY) == 0 { 1.0 + 9.0 * random.f64() } else { 1.0 };
            let demand = Both::from_fn(|resource| level[resource] * wave * burst * (0.9 + 0.2 * random.f64()));
            Point::new(demand, provisioned)
        };
        (0..21 * DAY).map(point).collect()
    };
    [1.0, 2.0, 4.0, 8.0].into_iter().cycle().take(16).map(machine).collect()
}
