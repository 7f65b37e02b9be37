-- Format 3: the limits on all of a tenant's backlogs and on what it stores, filter time, and POSTs that go in steps.

ALTER TABLE tenants ADD max_total_backlog_bytes bigint NOT NULL DEFAULT 9223372036854775807;
ALTER TABLE usage ADD filter_microseconds bigint NOT NULL DEFAULT 0;

-- A POST that goes in steps. A step is deleted in the commit that applies it, and only an accepted POST's are applied.
CREATE TABLE posts (
    id bigint PRIMARY KEY,
    started_at bigint NOT NULL,
    is_accepted boolean NOT NULL,
    -- Who has the source.
    owner bigint NOT NULL
);
CREATE TABLE steps (post bigint, number bigint, packed bytea NOT NULL, PRIMARY KEY (post, number));
ALTER TABLE steps ALTER packed SET STORAGE EXTERNAL;

-- The sum of a tenant's rows is the size of its documents and blobs. The triggers only add rows, so that they wait for
-- no lock, and the sweeper folds them into one.
CREATE TABLE stored (tenant bigint NOT NULL, bytes bigint NOT NULL);
CREATE INDEX stored_of_tenant ON stored (tenant);
INSERT INTO stored SELECT tenant, sum(bytes) FROM (
    SELECT tenant, octet_length(body) AS bytes FROM documents UNION ALL SELECT tenant, octet_length(body) FROM blobs) s
GROUP BY tenant;

CREATE FUNCTION count_stored() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    growth bigint := coalesce(octet_length(NEW.body), 0) - coalesce(octet_length(OLD.body), 0);
BEGIN
    INSERT INTO stored SELECT coalesce(NEW.tenant, OLD.tenant), growth WHERE growth <> 0;
    RETURN NULL;
END $$;
CREATE TRIGGER counted AFTER INSERT OR DELETE OR UPDATE OF body ON documents FOR EACH ROW EXECUTE FUNCTION count_stored();
CREATE TRIGGER counted AFTER INSERT OR DELETE OR UPDATE OF body ON blobs FOR EACH ROW EXECUTE FUNCTION count_stored();
