//! `Totals` as the columns that every table of both stores has.

use super::Totals;
use crate::row::{Amount, Row};

pub(super) type Sums = [f64; COLUMNS.len()];

const COLUMNS: [&str; 12] = [
    "seconds",
    "pod_seconds",
    "used_seconds",
    "requested_seconds",
    "used_core_seconds",
    "used_byte_seconds",
    "requested_core_seconds",
    "requested_byte_seconds",
    "sent_bytes",
    "received_bytes",
    "excess_core_seconds",
    "excess_byte_seconds",
];

/// A list for SQL, with each column's name in place of the `$`.
pub(super) fn columns(pattern: &str) -> String {
    COLUMNS.map(|column| pattern.replace('$', column)).join(", ")
}

/// What the schemas compute for a minute row.
pub(super) fn of(row: &Row) -> Sums {
    let seconds = f64::from(row.seconds);
    let known = |known: bool| if known { seconds } else { 0.0 };
    let (used, requested) = (row.used.unwrap_or_default(), row.requested.unwrap_or_default());
    let traffic = row.pod.unwrap_or_default();
    [
        seconds,
        known(row.pod.is_some()),
        known(row.used.is_some()),
        known(row.requested.is_some()),
        used.cores * seconds,
        used.bytes * seconds,
        requested.cores * seconds,
        requested.bytes * seconds,
        traffic.sent,
        traffic.received,
        (used.cores - requested.cores).max(0.0) * seconds,
        (used.bytes - requested.bytes).max(0.0) * seconds,
    ]
}

pub(super) fn add(sums: &mut Sums, more: &Sums) {
    for column in 0..COLUMNS.len() {
        sums[column] += more[column];
    }
}

pub(super) fn totals(sums: Sums) -> Totals {
    let [seconds, pod_seconds, used_seconds, requested_seconds, amounts @ .., sent, received, cores, bytes] = sums;
    let (used, requested) =
        (Amount { cores: amounts[0], bytes: amounts[1] }, Amount { cores: amounts[2], bytes: amounts[3] });
    Totals {
        seconds,
        pod_seconds,
        used_seconds,
        requested_seconds,
        used,
        requested,
        sent,
        received,
        excess: Amount { cores, bytes },
    }
}

/// The columns of a minute row that may be null: use, requests, traffic, and the limit of a kill.
pub(super) fn figures(row: &Row) -> [Option<f64>; 7] {
    [
        row.used.map(|used| used.cores),
        row.used.map(|used| used.bytes),
        row.requested.map(|requested| requested.cores),
        row.requested.map(|requested| requested.bytes),
        row.pod.map(|pod| pod.sent),
        row.pod.map(|pod| pod.received),
        row.killed_at,
    ]
}
