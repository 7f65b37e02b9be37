-- Format 3: the limits on all of a tenant's backlogs and on what it stores, filter time, and writes that go in steps.

ALTER TABLE tenants ADD max_total_backlog_bytes INTEGER NOT NULL DEFAULT 9223372036854775807;
ALTER TABLE usage ADD filter_microseconds INTEGER NOT NULL DEFAULT 0;

-- A POST that goes in steps. A step is deleted in the commit that applies it, and only an accepted POST's are applied.
CREATE TABLE posts (
    id INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    is_accepted INTEGER NOT NULL,
    -- Who has the source.
    owner INTEGER NOT NULL
) STRICT;
CREATE TABLE steps (post INTEGER NOT NULL, number INTEGER NOT NULL, packed BLOB NOT NULL, UNIQUE (post, number)) STRICT;

-- The body of a large document or blob, written in many commits. Its own row then has an empty body.
CREATE TABLE parts (
    id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    tenant INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (id, number)
) STRICT;
ALTER TABLE documents ADD parts INTEGER;
ALTER TABLE blobs ADD parts INTEGER;

-- The parts that no row names, not yet or no longer.
CREATE TABLE loose_parts (id INTEGER PRIMARY KEY) STRICT;

CREATE VIEW whole_documents AS
SELECT tenant, kind, name, iif(parts IS NULL, body, coalesce((
    SELECT group_concat(body, '') FROM (SELECT body FROM parts p WHERE p.id = d.parts ORDER BY number)), '')) AS body, crc
FROM documents d;

CREATE VIEW whole_blobs AS
SELECT tenant, key, iif(parts IS NULL, body, CAST(coalesce((
    SELECT group_concat(body, '') FROM (SELECT body FROM parts p WHERE p.id = b.parts ORDER BY number)), '') AS BLOB)) AS body, crc
FROM blobs b;

-- The bytes of each tenant's documents, blobs and parts, which the triggers keep.
CREATE TABLE stored (tenant INTEGER PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;
INSERT INTO stored SELECT tenant, sum(bytes) FROM (
    SELECT tenant, octet_length(body) AS bytes FROM documents UNION ALL SELECT tenant, octet_length(body) FROM blobs)
GROUP BY tenant;

CREATE TRIGGER documents_added AFTER INSERT ON documents BEGIN
    INSERT INTO stored VALUES (new.tenant, octet_length(new.body)) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
    DELETE FROM loose_parts WHERE id = new.parts;
END;

CREATE TRIGGER documents_removed AFTER DELETE ON documents BEGIN
    UPDATE stored SET bytes = bytes - octet_length(old.body) WHERE tenant = old.tenant;
    DELETE FROM stored WHERE tenant = old.tenant AND bytes <= 0;
    INSERT INTO loose_parts SELECT old.parts WHERE old.parts IS NOT NULL;
END;

CREATE TRIGGER blobs_added AFTER INSERT ON blobs BEGIN
    INSERT INTO stored VALUES (new.tenant, octet_length(new.body)) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
    DELETE FROM loose_parts WHERE id = new.parts;
END;

CREATE TRIGGER blobs_removed AFTER DELETE ON blobs BEGIN
    UPDATE stored SET bytes = bytes - octet_length(old.body) WHERE tenant = old.tenant;
    DELETE FROM stored WHERE tenant = old.tenant AND bytes <= 0;
    INSERT INTO loose_parts SELECT old.parts WHERE old.parts IS NOT NULL;
END;

CREATE TRIGGER parts_added AFTER INSERT ON parts BEGIN
    INSERT INTO stored VALUES (new.tenant, octet_length(new.body)) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER parts_removed AFTER DELETE ON parts BEGIN
    UPDATE stored SET bytes = bytes - octet_length(old.body) WHERE tenant = old.tenant;
    DELETE FROM stored WHERE tenant = old.tenant AND bytes <= 0;
END;
