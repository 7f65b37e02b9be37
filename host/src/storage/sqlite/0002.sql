-- Checksums, replayed copies apart from the journal's allowance, and retired blobs by position.
-- upgrade.rs then gives every row its checksum. A packed column ends with its own, and other rows have it in `crc`.

ALTER TABLE documents ADD crc INTEGER NOT NULL DEFAULT 0;
ALTER TABLE blobs ADD crc INTEGER NOT NULL DEFAULT 0;
ALTER TABLE dead_letters ADD crc INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD tenant INTEGER NOT NULL DEFAULT 0;

-- Rows of the log that could not be read, each by the last event before it. They stay until a repair.
CREATE TABLE damaged_log (after_event INTEGER PRIMARY KEY) STRICT;

-- A run holds either events as they came (0) or copies that a replay made (1). Copies are charged to `copy_bytes`.
ALTER TABLE journal ADD kind INTEGER NOT NULL DEFAULT 0;
CREATE INDEX copies ON journal (tenant, run) WHERE kind = 1;
ALTER TABLE tenants ADD copy_bytes INTEGER NOT NULL DEFAULT 0;

-- Blobs that the catalog no longer names. See blobs.rs.
CREATE TABLE retired (
    tenant    INTEGER NOT NULL,
    key       TEXT NOT NULL,
    -- Whether a round of grace has begun since.
    is_marked INTEGER NOT NULL DEFAULT 0,
    -- Once that round has ended: no event beyond this id needs the blob.
    needed_to INTEGER,
    PRIMARY KEY (tenant, key)
) STRICT, WITHOUT ROWID;
INSERT INTO retired (tenant, key) SELECT tenant, key FROM blobs WHERE retired_at IS NOT NULL AND tenant NOT IN remains;
DROP INDEX retired_blobs;
ALTER TABLE blobs DROP retired_at;

-- How many dead letters each target has, so that a status need not count them.
CREATE TABLE dead_counts (
    tenant  INTEGER NOT NULL,
    target  TEXT NOT NULL,
    letters INTEGER NOT NULL,
    PRIMARY KEY (tenant, target)
) STRICT, WITHOUT ROWID;
INSERT INTO dead_counts SELECT tenant, target, count(*) FROM dead_letters GROUP BY tenant, target;

CREATE TRIGGER dead_letter_added AFTER INSERT ON dead_letters BEGIN
    INSERT INTO dead_counts VALUES (new.tenant, new.target, 1) ON CONFLICT DO UPDATE SET letters = letters + 1;
END;
CREATE TRIGGER dead_letter_removed AFTER DELETE ON dead_letters BEGIN
    UPDATE dead_counts SET letters = letters - 1 WHERE tenant = old.tenant AND target = old.target;
    DELETE FROM dead_counts WHERE tenant = old.tenant AND target = old.target AND letters = 0;
END;
