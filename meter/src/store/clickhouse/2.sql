-- No part is written anew.

ALTER TABLE minutes $on_cluster
    ADD COLUMN IF NOT EXISTS resource LowCardinality(String), ADD COLUMN IF NOT EXISTS class LowCardinality(String),
    ADD COLUMN IF NOT EXISTS excess_core_seconds Float64
        ALIAS seconds * greatest(ifNull(used_cores, 0) - ifNull(requested_cores, 0), 0),
    ADD COLUMN IF NOT EXISTS excess_byte_seconds Float64
        ALIAS seconds * greatest(ifNull(used_bytes, 0) - ifNull(requested_bytes, 0), 0);

ALTER TABLE service_minutes $on_cluster
    ADD COLUMN IF NOT EXISTS resource LowCardinality(String), ADD COLUMN IF NOT EXISTS class LowCardinality(String),
    ADD COLUMN IF NOT EXISTS excess_core_seconds Float64, ADD COLUMN IF NOT EXISTS excess_byte_seconds Float64;

ALTER TABLE service_hours $on_cluster
    ADD COLUMN IF NOT EXISTS resource LowCardinality(String), ADD COLUMN IF NOT EXISTS class LowCardinality(String),
    ADD COLUMN IF NOT EXISTS excess_core_seconds Float64, ADD COLUMN IF NOT EXISTS excess_byte_seconds Float64;

ALTER TABLE service_days $on_cluster
    ADD COLUMN IF NOT EXISTS resource LowCardinality(String), ADD COLUMN IF NOT EXISTS class LowCardinality(String),
    ADD COLUMN IF NOT EXISTS excess_core_seconds Float64, ADD COLUMN IF NOT EXISTS excess_byte_seconds Float64;

ALTER TABLE pod_days $on_cluster
    ADD COLUMN IF NOT EXISTS resource LowCardinality(String), ADD COLUMN IF NOT EXISTS class LowCardinality(String),
    ADD COLUMN IF NOT EXISTS excess_core_seconds Float64, ADD COLUMN IF NOT EXISTS excess_byte_seconds Float64
