//! The rows that are inserted, with the columns of the schema.

use clickhouse::Row;
use serde::Serialize;

use crate::time::Minute;

#[derive(Row, Serialize)]
pub(super) struct ContainerRow<'a> {
    pub(super) time: u32,
    pub(super) id: u64,
    pub(super) environment: &'a str,
    pub(super) cluster: &'a str,
    pub(super) unit: &'a str,
    pub(super) namespace: &'a str,
    pub(super) workload: &'a str,
    pub(super) resource: &'a str,
    pub(super) class: &'a str,
    pub(super) pod: &'a str,
    pub(super) container: &'a str,
    pub(super) node: &'a str,
    pub(super) seconds: u8,
    pub(super) used_cores: Option<f64>,
    pub(super) used_bytes: Option<f64>,
    pub(super) requested_cores: Option<f64>,
    pub(super) requested_bytes: Option<f64>,
    pub(super) sent: Option<f64>,
    pub(super) received: Option<f64>,
    pub(super) killed_at: Option<f64>,
}

#[derive(Row, Serialize)]
pub(super) struct ServiceRow<'a> {
    pub(super) time: u32,
    pub(super) id: u64,
    pub(super) environment: &'a str,
    pub(super) cluster: &'a str,
    pub(super) unit: &'a str,
    pub(super) namespace: &'a str,
    pub(super) workload: &'a str,
    pub(super) resource: &'a str,
    pub(super) class: &'a str,
    pub(super) seconds: f64,
    pub(super) pod_seconds: f64,
    pub(super) used_seconds: f64,
    pub(super) requested_seconds: f64,
    pub(super) used_core_seconds: f64,
    pub(super) used_byte_seconds: f64,
    pub(super) requested_core_seconds: f64,
    pub(super) requested_byte_seconds: f64,
    pub(super) sent_bytes: f64,
    pub(super) received_bytes: f64,
    pub(super) excess_core_seconds: f64,
    pub(super) excess_byte_seconds: f64,
}

#[derive(Row, Serialize)]
pub(super) struct MeasuredRow<'a> {
    pub(super) time: u32,
    pub(super) id: u64,
    pub(super) environment: &'a str,
    pub(super) cluster: &'a str,
    pub(super) sequence: u64,
    pub(super) seconds: u64,
    pub(super) cores: Option<f64>,
    pub(super) bytes: Option<f64>,
}

#[derive(Row, Serialize)]
pub(super) struct DayRow<'a> {
    pub(super) time: u32,
    pub(super) id: u64,
    pub(super) cluster: &'a str,
    pub(super) commits: u64,
    pub(super) sequence: u64,
    pub(super) seconds: u64,
    pub(super) runs: &'a str,
}

/// The minute is a checked one.
pub(super) fn time(minute: Minute) -> u32 {
    (minute.0 * 60) as u32
}
