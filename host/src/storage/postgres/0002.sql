-- Checksums, replayed copies apart from the journal's allowance, and retired blobs by position.
-- upgrade.rs then gives every row its checksum. A packed column ends with its own, and other rows have it in `crc`.

-- A node of format 1 notices the migration only at its next heartbeat, and must not write rows without checksums until
-- then. Each of its commits reads this column by its old name, and its other writes leave `crc` null.
ALTER TABLE tenants RENAME dead_last_id TO last_dead_letter;

ALTER TABLE documents ADD crc bigint NOT NULL DEFAULT 0;
ALTER TABLE documents ALTER crc DROP DEFAULT;
ALTER TABLE blobs ADD crc bigint NOT NULL DEFAULT 0;
ALTER TABLE blobs ALTER crc DROP DEFAULT;
ALTER TABLE dead_letters ADD crc bigint NOT NULL DEFAULT 0;
ALTER TABLE dead_letters ALTER crc DROP DEFAULT;

-- A run holds events as they came (0), copies that a replay made (1), or such copies that have left the journal ahead of
-- `trimmed_to` (2). Copies are charged to `copy_bytes`.
ALTER TABLE runs ADD kind bigint NOT NULL DEFAULT 0;
CREATE INDEX copies ON runs (tenant, run) WHERE kind = 1;
ALTER TABLE tenants ADD copy_bytes bigint NOT NULL DEFAULT 0;
-- Until then a replay is reading the journal.
ALTER TABLE tenants ADD kept_until timestamptz;

-- Blobs that the catalog no longer names. See blobs.rs.
CREATE TABLE retired (
    tenant bigint,
    key    text,
    -- The round of grace that began after it was retired.
    mark   bigint,
    -- The round that began when that one ended.
    round  bigint,
    PRIMARY KEY (tenant, key)
);
INSERT INTO retired SELECT tenant, key FROM blobs WHERE retired_at IS NOT NULL;
ALTER TABLE blobs DROP retired_at;

-- A lane had entries up to the position `last` when a round began. The row goes once they have.
CREATE TABLE holds (
    round  bigint,
    tenant bigint,
    target text,
    last   bigint NOT NULL,
    PRIMARY KEY (round, tenant, target)
);
CREATE INDEX holds_of_tenant ON holds (tenant);

-- How many dead letters each target has, so that a status need not count them.
CREATE TABLE dead_counts (
    tenant  bigint,
    target  text,
    letters bigint NOT NULL,
    PRIMARY KEY (tenant, target)
) WITH (fillfactor = 50);
INSERT INTO dead_counts SELECT tenant, target, count(*) FROM dead_letters GROUP BY tenant, target;

CREATE FUNCTION count_dead_letters() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO dead_counts AS counted
    SELECT tenant, target, count(*) * TG_ARGV[0]::bigint FROM changed GROUP BY tenant, target
    ON CONFLICT (tenant, target) DO UPDATE SET letters = counted.letters + excluded.letters;
    DELETE FROM dead_counts WHERE tenant = ANY (ARRAY (SELECT DISTINCT tenant FROM changed)) AND letters = 0;
    RETURN NULL;
END
$$;
CREATE TRIGGER added AFTER INSERT ON dead_letters REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_dead_letters('1');
CREATE TRIGGER removed AFTER DELETE ON dead_letters REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_dead_letters('-1');
