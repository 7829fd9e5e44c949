-- A time is in minutes since 1970. Keys start with it, so that a write adds at the end and expiry takes from the start.

CREATE TABLE services (
    id INTEGER PRIMARY KEY,
    environment TEXT NOT NULL,
    cluster TEXT NOT NULL,
    unit TEXT NOT NULL,
    namespace TEXT NOT NULL,
    workload TEXT NOT NULL,
    UNIQUE (namespace, workload, cluster, environment, unit)
);

CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    service INTEGER NOT NULL,
    pod TEXT NOT NULL,
    container TEXT NOT NULL,
    node TEXT NOT NULL,
    last_day INTEGER NOT NULL,
    UNIQUE (service, pod, container, node)
);

CREATE TABLE minutes (
    time INTEGER NOT NULL,
    service INTEGER NOT NULL,
    series INTEGER NOT NULL,
    seconds REAL NOT NULL,
    used_cores REAL,
    used_bytes REAL,
    requested_cores REAL,
    requested_bytes REAL,
    sent REAL,
    received REAL,
    killed_at REAL,
    pod_seconds AS (seconds * (sent IS NOT NULL)),
    used_seconds AS (seconds * (used_cores IS NOT NULL)),
    requested_seconds AS (seconds * (requested_cores IS NOT NULL)),
    used_core_seconds AS (seconds * ifnull(used_cores, 0)),
    used_byte_seconds AS (seconds * ifnull(used_bytes, 0)),
    requested_core_seconds AS (seconds * ifnull(requested_cores, 0)),
    requested_byte_seconds AS (seconds * ifnull(requested_bytes, 0)),
    sent_bytes AS (ifnull(sent, 0)),
    received_bytes AS (ifnull(received, 0)),
    PRIMARY KEY (time, service, series)
) WITHOUT ROWID;

CREATE TABLE pod_days (
    time INTEGER, service INTEGER, series INTEGER,
    seconds REAL, pod_seconds REAL, used_seconds REAL, requested_seconds REAL,
    used_core_seconds REAL, used_byte_seconds REAL, requested_core_seconds REAL, requested_byte_seconds REAL,
    sent_bytes REAL, received_bytes REAL,
    PRIMARY KEY (time, service, series)
) WITHOUT ROWID;

CREATE TABLE service_minutes (
    time INTEGER, service INTEGER,
    seconds REAL, pod_seconds REAL, used_seconds REAL, requested_seconds REAL,
    used_core_seconds REAL, used_byte_seconds REAL, requested_core_seconds REAL, requested_byte_seconds REAL,
    sent_bytes REAL, received_bytes REAL,
    PRIMARY KEY (time, service)
) WITHOUT ROWID;

CREATE TABLE service_hours (
    time INTEGER, service INTEGER,
    seconds REAL, pod_seconds REAL, used_seconds REAL, requested_seconds REAL,
    used_core_seconds REAL, used_byte_seconds REAL, requested_core_seconds REAL, requested_byte_seconds REAL,
    sent_bytes REAL, received_bytes REAL,
    PRIMARY KEY (time, service)
) WITHOUT ROWID;

CREATE TABLE service_days (
    time INTEGER, service INTEGER,
    seconds REAL, pod_seconds REAL, used_seconds REAL, requested_seconds REAL,
    used_core_seconds REAL, used_byte_seconds REAL, requested_core_seconds REAL, requested_byte_seconds REAL,
    sent_bytes REAL, received_bytes REAL,
    PRIMARY KEY (time, service)
) WITHOUT ROWID;

CREATE TABLE days (cluster TEXT NOT NULL, time INTEGER NOT NULL, runs TEXT NOT NULL, PRIMARY KEY (cluster, time));
CREATE TABLE watermarks (cluster TEXT PRIMARY KEY, time INTEGER NOT NULL);
CREATE TABLE horizon (time INTEGER NOT NULL);
INSERT INTO horizon VALUES (0);
