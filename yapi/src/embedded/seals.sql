-- What shows damage that SQLite cannot see. It is added to every database that lacks it, a new one too.

-- The checksum of the value together with its key, revisions, version and lease.
ALTER TABLE payloads ADD COLUMN seal INTEGER;
-- The sum of the checksums of the head, every lease and every object.
ALTER TABLE revisions ADD COLUMN seal INTEGER;
-- Counts the commits. `yapi.mark` follows it.
ALTER TABLE revisions ADD COLUMN commits INTEGER NOT NULL DEFAULT 1;
-- Set by every commit, and cleared by a clean stop. While it is set, this file alone may not be the whole store.
ALTER TABLE revisions ADD COLUMN is_open INTEGER NOT NULL DEFAULT FALSE;

-- A writer that keeps no checksums, as after a rollback of yapi, leaves the sum to be worked out again.
CREATE TRIGGER unsealed AFTER UPDATE OF revision ON revisions WHEN new.commits = old.commits
BEGIN
    UPDATE revisions SET seal = NULL;
END;
