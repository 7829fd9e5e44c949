-- Each statement can be run again, since a migration may die half-way.
-- A row counts only while its id is that of the latest record in `measured` for its minute, or in `days` for its day.

CREATE TABLE IF NOT EXISTS minutes $on_cluster (
    time DateTime('UTC'),
    id UInt64,
    environment LowCardinality(String),
    cluster LowCardinality(String),
    unit LowCardinality(String),
    namespace LowCardinality(String),
    workload LowCardinality(String),
    pod String,
    container LowCardinality(String),
    node LowCardinality(String),
    seconds UInt8,
    used_cores Nullable(Float64),
    used_bytes Nullable(Float64),
    requested_cores Nullable(Float64),
    requested_bytes Nullable(Float64),
    sent Nullable(Float64),
    received Nullable(Float64),
    killed_at Nullable(Float64),
    pod_seconds Float64 ALIAS seconds * isNotNull(sent),
    used_seconds Float64 ALIAS seconds * isNotNull(used_cores),
    requested_seconds Float64 ALIAS seconds * isNotNull(requested_cores),
    used_core_seconds Float64 ALIAS seconds * ifNull(used_cores, 0),
    used_byte_seconds Float64 ALIAS seconds * ifNull(used_bytes, 0),
    requested_core_seconds Float64 ALIAS seconds * ifNull(requested_cores, 0),
    requested_byte_seconds Float64 ALIAS seconds * ifNull(requested_bytes, 0),
    sent_bytes Float64 ALIAS ifNull(sent, 0),
    received_bytes Float64 ALIAS ifNull(received, 0)
) ENGINE = $MergeTree PARTITION BY toYYYYMM(time) ORDER BY (toStartOfHour(time), cluster, namespace, workload, time)
$durable;

CREATE TABLE IF NOT EXISTS service_minutes $on_cluster (
    time DateTime('UTC'), id UInt64, environment LowCardinality(String), cluster LowCardinality(String),
    unit LowCardinality(String), namespace LowCardinality(String), workload LowCardinality(String),
    seconds Float64, pod_seconds Float64, used_seconds Float64, requested_seconds Float64,
    used_core_seconds Float64, used_byte_seconds Float64, requested_core_seconds Float64, requested_byte_seconds Float64,
    sent_bytes Float64, received_bytes Float64
) ENGINE = $MergeTree PARTITION BY toYYYYMM(time) ORDER BY (toStartOfHour(time), cluster, namespace, workload, time)
$durable;

CREATE TABLE IF NOT EXISTS service_hours $on_cluster (
    time DateTime('UTC'), id UInt64, environment LowCardinality(String), cluster LowCardinality(String),
    unit LowCardinality(String), namespace LowCardinality(String), workload LowCardinality(String),
    seconds Float64, pod_seconds Float64, used_seconds Float64, requested_seconds Float64,
    used_core_seconds Float64, used_byte_seconds Float64, requested_core_seconds Float64, requested_byte_seconds Float64,
    sent_bytes Float64, received_bytes Float64
) ENGINE = $MergeTree PARTITION BY toYYYYMM(time) ORDER BY (toStartOfDay(time), cluster, namespace, workload, time)
$durable;

CREATE TABLE IF NOT EXISTS service_days $on_cluster (
    time DateTime('UTC'), id UInt64, environment LowCardinality(String), cluster LowCardinality(String),
    unit LowCardinality(String), namespace LowCardinality(String), workload LowCardinality(String),
    seconds Float64, pod_seconds Float64, used_seconds Float64, requested_seconds Float64,
    used_core_seconds Float64, used_byte_seconds Float64, requested_core_seconds Float64, requested_byte_seconds Float64,
    sent_bytes Float64, received_bytes Float64
) ENGINE = $MergeTree PARTITION BY toYYYYMM(time) ORDER BY (time, cluster, namespace, workload)
$durable;

CREATE TABLE IF NOT EXISTS pod_days $on_cluster (
    time DateTime('UTC'), id UInt64, environment LowCardinality(String), cluster LowCardinality(String),
    unit LowCardinality(String), namespace LowCardinality(String), workload LowCardinality(String),
    pod String, container LowCardinality(String), node LowCardinality(String),
    seconds Float64, pod_seconds Float64, used_seconds Float64, requested_seconds Float64,
    used_core_seconds Float64, used_byte_seconds Float64, requested_core_seconds Float64, requested_byte_seconds Float64,
    sent_bytes Float64, received_bytes Float64
) ENGINE = $MergeTree PARTITION BY toYYYYMM(time) ORDER BY (time, cluster, namespace, workload, pod)
$durable;

CREATE TABLE IF NOT EXISTS measured $on_cluster (
    time DateTime('UTC'),
    id UInt64,
    environment LowCardinality(String),
    cluster LowCardinality(String),
    sequence UInt64,
    seconds UInt64,
    cores Nullable(Float64),
    bytes Nullable(Float64)
) ENGINE = $MergeTree PARTITION BY toYYYYMM(time) ORDER BY (time, cluster) $durable;

CREATE TABLE IF NOT EXISTS days $on_cluster (
    time DateTime('UTC'),
    id UInt64,
    cluster LowCardinality(String),
    commits UInt64,
    sequence UInt64,
    seconds UInt64,
    runs String
) ENGINE = $MergeTree ORDER BY (time, cluster) $durable;

CREATE TABLE IF NOT EXISTS watermarks $on_cluster (cluster String, minute Int64, written DateTime64(9, 'UTC'))
ENGINE = $ReplacingMergeTree ORDER BY cluster $durable;

CREATE TABLE IF NOT EXISTS horizon $on_cluster (minute Int64) ENGINE = $MergeTree ORDER BY minute $durable
