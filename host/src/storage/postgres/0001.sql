-- Times are milliseconds since the epoch. Packed columns have the same format as in SQLite.
-- Whoever changes a tenant's rows first locks its row in `tenants`; several are locked in ascending order.

-- One row.
CREATE TABLE bucketsieve (
    -- Random. It keeps the locks and notifications of installations in one database apart.
    id      bigint PRIMARY KEY,
    format  bigint NOT NULL,
    -- Counts the commits that changed documents. Its lock makes the numbers follow the order of commits.
    catalog bigint NOT NULL DEFAULT 0
);

-- A lease holds for as long as its owner's row exists. Any node deletes the rows that have expired.
CREATE TABLE nodes (
    node       bigint PRIMARY KEY,
    -- New each time that it has lost touch with the database.
    life       bigint NOT NULL,
    serving    boolean NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE TABLE tenants (
    -- 0 holds what the operator shares.
    tenant            bigint PRIMARY KEY,
    name              text NOT NULL,
    max_backlog_bytes bigint NOT NULL,
    max_journal_bytes bigint NOT NULL,
    max_journal_ms    bigint NOT NULL,
    max_dead_bytes    bigint NOT NULL,
    -- The `catalog` of its last change.
    version           bigint NOT NULL DEFAULT 0,
    -- Event ids come from here, since a cursor over a sequence would skip rows that commit late.
    last_event        bigint NOT NULL DEFAULT 0,
    journal_bytes     bigint NOT NULL DEFAULT 0,
    -- Its events up to this id have left the journal.
    trimmed_to        bigint NOT NULL DEFAULT 0,
    dead_bytes        bigint NOT NULL DEFAULT 0,
    dead_last_id      bigint NOT NULL DEFAULT 0,
    dead_evicted      bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX tenant_names ON tenants (name) WHERE tenant <> 0;

-- Deleted tenants whose rows have not all gone yet.
CREATE TABLE remains (tenant bigint PRIMARY KEY);

CREATE TABLE documents (
    tenant bigint,
    kind   text,
    name   text,
    body   text NOT NULL,
    PRIMARY KEY (tenant, kind, name)
);

-- Which documents the latest commits touched. An empty kind stands for a deleted tenant.
CREATE TABLE changes (
    version bigint,
    tenant  bigint NOT NULL,
    kind    text,
    name    text,
    PRIMARY KEY (version, kind, name)
);

CREATE TABLE blobs (
    tenant     bigint,
    key        text,
    retired_at bigint,
    body       bytea NOT NULL,
    PRIMARY KEY (tenant, key)
);
CREATE INDEX retired_blobs ON blobs (tenant, retired_at) WHERE retired_at IS NOT NULL;

-- Events that came in one commit. Beyond `trimmed_to` they are the journal; the others stay while the outbox needs them.
CREATE TABLE runs (
    tenant    bigint,
    -- The id of its first event.
    run       bigint,
    last      bigint NOT NULL,
    events    bigint NOT NULL,
    newest_at bigint NOT NULL,
    bytes     bigint NOT NULL,
    packed    bytea NOT NULL,
    PRIMARY KEY (tenant, run)
) WITH (toast_tuple_target = 8160);

CREATE TABLE source_activity (
    tenant        bigint,
    source        text,
    last_event_at bigint,
    accepted      bigint NOT NULL DEFAULT 0,
    invalid       bigint NOT NULL DEFAULT 0,
    unclaimed     bigint NOT NULL DEFAULT 0,
    noted_at      bigint,
    last_error    text,
    last_error_at bigint,
    PRIMARY KEY (tenant, source)
) WITH (fillfactor = 50);

-- A lane has a row while it has entries or an owner, or has shed something.
CREATE TABLE lanes (
    tenant  bigint,
    target  text,
    entries bigint NOT NULL,
    bytes   bigint NOT NULL,
    shed    bigint NOT NULL,
    -- The last position that it was given.
    last    bigint NOT NULL,
    -- The `life` of a node, and the number of that node's claim. Only that claim may settle.
    owner   bigint,
    epoch   bigint,
    vitals  bytea,
    PRIMARY KEY (tenant, target)
) WITH (fillfactor = 50);

CREATE TABLE outbox (
    tenant    bigint,
    target    text,
    -- The position of the last entry that it had when it was written.
    last      bigint,
    run       bigint NOT NULL,
    oldest_at bigint NOT NULL,
    objects   bytea NOT NULL,
    entries   bytea NOT NULL,
    PRIMARY KEY (tenant, target, last)
) WITH (toast_tuple_target = 8160);

-- These two say what happened to deliveries. They are charged to the journal, and leave it with their run.
CREATE TABLE attempts (
    tenant   bigint,
    position bigint,
    -- Counts the notes that did not fit too.
    count    bigint NOT NULL,
    notes    text NOT NULL,
    PRIMARY KEY (tenant, position)
);

CREATE TABLE endings (
    tenant bigint,
    first  bigint,
    last   bigint NOT NULL,
    bytes  bigint NOT NULL,
    packed bytea NOT NULL,
    PRIMARY KEY (tenant, first)
) WITH (toast_tuple_target = 8160);

CREATE TABLE dead_letters (
    tenant      bigint,
    id          bigint,
    bytes       bigint NOT NULL,
    rule        text,
    target      text NOT NULL,
    source      text NOT NULL,
    delivery_id bytea NOT NULL,
    accepted_at bigint NOT NULL,
    failed_at   bigint NOT NULL,
    object      bigint NOT NULL,
    origin      bigint NOT NULL,
    superseded  boolean NOT NULL DEFAULT false,
    cause       text NOT NULL,
    event       bytea NOT NULL,
    PRIMARY KEY (tenant, id)
);
-- The object comes first, so that the planner cannot take it for a way to a tenant's rows.
CREATE INDEX newest_dead_letters ON dead_letters (object, tenant) WHERE NOT superseded;

-- These two outlast their tenant, so they carry its name.
CREATE TABLE usage (
    hour       bigint,
    tenant     bigint,
    name       text NOT NULL,
    events     bigint NOT NULL,
    deliveries bigint NOT NULL,
    bytes      bigint NOT NULL,
    fuel       bigint NOT NULL,
    PRIMARY KEY (hour, tenant)
) WITH (fillfactor = 80);
CREATE INDEX usage_of_tenant ON usage (tenant, hour);

CREATE TABLE audit (
    id       bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
    tenant   bigint NOT NULL,
    -- Counts the tenant's entries, so that it can be held to a number of them.
    number   bigint NOT NULL,
    name     text NOT NULL,
    at       bigint NOT NULL,
    actor    text NOT NULL,
    action   text NOT NULL,
    resource text NOT NULL,
    UNIQUE (tenant, number)
);

-- These are compressed already.
ALTER TABLE runs ALTER packed SET STORAGE EXTERNAL;
ALTER TABLE endings ALTER packed SET STORAGE EXTERNAL;
ALTER TABLE outbox ALTER objects SET STORAGE EXTERNAL, ALTER entries SET STORAGE EXTERNAL;

-- Their rows live for seconds or minutes. By default vacuum would wait for a fifth of a table, and then dawdle.
DO $$
DECLARE
    churning text;
BEGIN
    FOREACH churning IN ARRAY ARRAY['runs', 'outbox', 'attempts', 'endings', 'dead_letters', 'lanes'] LOOP
        EXECUTE format(
            'ALTER TABLE %I SET (
                 autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0,
                 toast.autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_threshold = 1000,
                 toast.autovacuum_vacuum_cost_delay = 0)',
            churning);
    END LOOP;
END
$$;
