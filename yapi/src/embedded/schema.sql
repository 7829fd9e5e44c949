-- Each value is written once, at the end of this table. The other tables are slim, so that a write dirties few pages
-- and a count reads few.
CREATE TABLE payloads (id INTEGER PRIMARY KEY, value BLOB NOT NULL);

CREATE TABLE objects (
    key BLOB PRIMARY KEY,
    payload INTEGER NOT NULL,
    create_revision INTEGER NOT NULL,
    mod_revision INTEGER NOT NULL,
    version INTEGER NOT NULL,
    lease INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX leased ON objects (lease) WHERE lease <> 0;

-- A tombstone has no payload, and a creation has no previous object. A payload belongs to its object until it is
-- replaced, and then to the event that replaced it.
CREATE TABLE events (
    revision INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    key BLOB NOT NULL,
    payload INTEGER,
    create_revision INTEGER NOT NULL,
    version INTEGER NOT NULL,
    lease INTEGER NOT NULL,
    previous_payload INTEGER,
    previous_create_revision INTEGER,
    previous_mod_revision INTEGER,
    previous_version INTEGER,
    previous_lease INTEGER,
    PRIMARY KEY (revision, ordinal)
) WITHOUT ROWID;

CREATE TABLE leases (id INTEGER PRIMARY KEY, ttl INTEGER NOT NULL, expires INTEGER NOT NULL);

-- One row each.
CREATE TABLE revisions (revision INTEGER NOT NULL, loading INTEGER NOT NULL);
CREATE TABLE compactions (revision INTEGER NOT NULL);
INSERT INTO revisions VALUES (1, FALSE);
INSERT INTO compactions VALUES (-1);
