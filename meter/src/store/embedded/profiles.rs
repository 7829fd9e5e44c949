//! Percentiles of use. They are exact, so the rows of one workload in one period are in memory at once.

use std::collections::{BTreeMap, HashMap};

use api::meter::{Place, Profile};
use rusqlite::Connection;

use super::read::{choose_services, seek};
use crate::store::plan::Table;
use crate::store::{Result, Selection};
use crate::time::Period;

/// One container in one cluster. Its rows come in the order of time.
#[derive(Default)]
struct Samples {
    environment: String,
    cores: Vec<f64>,
    bytes: Vec<f64>,
    minutes: u32,
    last_minute: Option<i64>,
    killed_at: Option<f64>,
}

pub(super) fn visit(
    connection: &Connection,
    selection: &Selection,
    period: Period,
    visit: &mut dyn FnMut(Profile),
) -> Result<()> {
    choose_services(connection, selection, false)?;
    let mut workloads = connection.prepare(
        "SELECT DISTINCT namespace, workload FROM services WHERE +id IN chosen ORDER BY namespace, workload",
    )?;
    // Series that ended before the period, which are most of them, are left out.
    let mut series = connection.prepare(
        "SELECT series.id, container, cluster, environment FROM services CROSS JOIN series ON service = services.id
         WHERE (namespace, workload) = (?1, ?2) AND +services.id IN chosen AND last_day + 1440 > ?3
           AND pod = ifnull(?4, pod) AND container = ifnull(?5, container)",
    )?;
    let services = "service IN (SELECT id FROM services WHERE (namespace, workload) = (?3, ?4) AND +id IN chosen)";
    let mut select =
        connection.prepare(&seek(Table::Minutes, "series, time, used_cores, used_bytes, killed_at", services))?;

    for names in workloads.query_map([], |row| <(String, String)>::try_from(row))? {
        let (namespace, workload) = names?;
        // Each series points to the samples of its container and cluster.
        let (mut members, mut containers) = (HashMap::new(), BTreeMap::new());
        let Place { pod, container, .. } = &selection.filter;
        let mut rows = series.query((&namespace, &workload, period.from.0, pod, container))?;
        while let Some(row) = rows.next()? {
            let (id, container, cluster, environment): (i64, String, String, String) = row.try_into()?;
            let next = containers.len();
            members.insert(id, (*containers.entry((container, cluster)).or_insert(next), environment));
        }
        if members.is_empty() {
            continue;
        }

        let mut samples: Vec<Samples> = containers.iter().map(|_| Samples::default()).collect();
        let since = selection.namespaces.as_ref().and_then(|all| all.get(&namespace)).unwrap_or(&period.from);
        let mut rows = select.query((period.from.max(*since).0, period.to.0, &namespace, &workload))?;
        while let Some(row) = rows.next()? {
            let (id, time, cores, bytes, killed_at): (i64, i64, Option<f64>, Option<f64>, Option<f64>) =
                row.try_into()?;
            if let Some((at, environment)) = members.get(&id) {
                samples[*at].add(environment, time, cores.zip(bytes), killed_at);
            }
        }
        for ((container, cluster), at) in containers {
            let Samples { environment, mut cores, mut bytes, minutes, killed_at, .. } =
                std::mem::take(&mut samples[at]);
            if minutes > 0 || killed_at.is_some() {
                let [environment, cluster, namespace, workload, container] =
                    [environment, cluster, namespace.clone(), workload.clone(), container].map(Some);
                visit(Profile {
                    place: Place { environment, cluster, namespace, workload, container, ..Place::default() },
                    minutes,
                    cores: upper_quartile(&mut cores),
                    memory_bytes: upper_quartile(&mut bytes),
                    peak_cores: cores.into_iter().fold(0.0, f64::max),
                    peak_memory_bytes: bytes.into_iter().fold(0.0, f64::max),
                    killed_at_bytes: killed_at,
                });
            }
        }
    }
    Ok(())
}

impl Samples {
    fn add(&mut self, environment: &str, minute: i64, used: Option<(f64, f64)>, killed_at: Option<f64>) {
        environment.clone_into(&mut self.environment);
        if killed_at > self.killed_at {
            self.killed_at = killed_at;
        }
        if let Some((cores, bytes)) = used {
            self.cores.push(cores);
            self.bytes.push(bytes);
            self.minutes += u32::from(self.last_minute.replace(minute) != Some(minute));
        }
    }
}

/// By nearest rank.
fn upper_quartile(values: &mut [f64]) -> f64 {
    match (values.len() * 3).div_ceil(4) {
        0 => 0.0,
        rank => *values.select_nth_unstable_by(rank - 1, f64::total_cmp).1,
    }
}
