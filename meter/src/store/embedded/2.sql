-- Only `services`, which is small, is written anew.

CREATE TABLE itemised (
    id INTEGER PRIMARY KEY,
    environment TEXT NOT NULL,
    cluster TEXT NOT NULL,
    unit TEXT NOT NULL,
    namespace TEXT NOT NULL,
    workload TEXT NOT NULL,
    resource TEXT NOT NULL,
    class TEXT NOT NULL,
    UNIQUE (namespace, workload, cluster, environment, unit, resource, class)
);
INSERT INTO itemised SELECT *, '', '' FROM services;
DROP TABLE services;
ALTER TABLE itemised RENAME TO services;

ALTER TABLE minutes ADD excess_core_seconds AS (seconds * max(ifnull(used_cores, 0) - ifnull(requested_cores, 0), 0));
ALTER TABLE minutes ADD excess_byte_seconds AS (seconds * max(ifnull(used_bytes, 0) - ifnull(requested_bytes, 0), 0));
ALTER TABLE pod_days ADD excess_core_seconds REAL DEFAULT 0;
ALTER TABLE pod_days ADD excess_byte_seconds REAL DEFAULT 0;
ALTER TABLE service_minutes ADD excess_core_seconds REAL DEFAULT 0;
ALTER TABLE service_minutes ADD excess_byte_seconds REAL DEFAULT 0;
ALTER TABLE service_hours ADD excess_core_seconds REAL DEFAULT 0;
ALTER TABLE service_hours ADD excess_byte_seconds REAL DEFAULT 0;
ALTER TABLE service_days ADD excess_core_seconds REAL DEFAULT 0;
ALTER TABLE service_days ADD excess_byte_seconds REAL DEFAULT 0;
