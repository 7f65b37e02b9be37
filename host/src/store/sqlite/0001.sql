-- Times are milliseconds since the epoch.

CREATE TABLE tenants (
    -- 0 holds what the operator shares.
    id                INTEGER PRIMARY KEY,
    name              TEXT NOT NULL,
    max_backlog_bytes INTEGER NOT NULL,
    max_journal_bytes INTEGER NOT NULL,
    max_journal_ms    INTEGER NOT NULL,
    max_dead_bytes    INTEGER NOT NULL,
    journal_bytes     INTEGER NOT NULL DEFAULT 0,
    -- Events up to this id have left the journal, and stay only while an outbox entry needs them.
    trimmed_to        INTEGER NOT NULL DEFAULT 0,
    dead_bytes        INTEGER NOT NULL DEFAULT 0,
    dead_last_id      INTEGER NOT NULL DEFAULT 0,
    dead_evicted      INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Deleted tenants whose rows have not all gone yet.
CREATE TABLE remains (tenant INTEGER PRIMARY KEY) STRICT;

CREATE TABLE documents (
    tenant INTEGER NOT NULL,
    kind   TEXT NOT NULL,
    name   TEXT NOT NULL,
    body   TEXT NOT NULL,
    UNIQUE (tenant, kind, name)
) STRICT;

CREATE TABLE blobs (
    tenant     INTEGER NOT NULL,
    key        TEXT NOT NULL,
    retired_at INTEGER,
    body       BLOB NOT NULL,
    UNIQUE (tenant, key)
) STRICT;
CREATE INDEX retired_blobs ON blobs (tenant, retired_at) WHERE retired_at IS NOT NULL;

-- Appended to in one sequence for all tenants. It has no index, since an index spread over many tenants would
-- dirty a page for each of them in every commit.
CREATE TABLE events (
    id          INTEGER PRIMARY KEY,
    tenant      INTEGER NOT NULL,
    source      TEXT NOT NULL,
    received_at INTEGER NOT NULL,
    invalid     TEXT,
    -- For a replay, the id of the event that it is a copy of.
    origin      INTEGER,
    -- JSON: the deliveries that it caused, in the order of their numbers.
    routes      TEXT NOT NULL,
    body        BLOB NOT NULL
) STRICT;

-- The index that `events` lacks, written in arrears: one row for a run of one tenant's events.
CREATE TABLE journal (
    tenant    INTEGER NOT NULL,
    first     INTEGER NOT NULL,
    newest_at INTEGER NOT NULL,
    bytes     INTEGER NOT NULL,
    -- The events' ids, eight bytes each, little-endian, ascending.
    ids       BLOB NOT NULL,
    PRIMARY KEY (tenant, first)
) STRICT, WITHOUT ROWID;

-- One row: the id of the last event that `journal` covers.
CREATE TABLE progress (indexed_to INTEGER NOT NULL) STRICT;
INSERT INTO progress VALUES (0);

CREATE TABLE source_activity (
    tenant        INTEGER NOT NULL,
    source        TEXT NOT NULL,
    last_event_at INTEGER NOT NULL,
    accepted      INTEGER NOT NULL,
    invalid       INTEGER NOT NULL,
    unclaimed     INTEGER NOT NULL,
    PRIMARY KEY (tenant, source)
) STRICT, WITHOUT ROWID;

CREATE TABLE lanes (
    id      INTEGER PRIMARY KEY,
    tenant  INTEGER NOT NULL,
    target  TEXT NOT NULL,
    entries INTEGER NOT NULL DEFAULT 0,
    bytes   INTEGER NOT NULL DEFAULT 0,
    shed    INTEGER NOT NULL DEFAULT 0,
    -- The last position that it was given.
    last    INTEGER NOT NULL DEFAULT 0,
    UNIQUE (tenant, target)
) STRICT;

CREATE TABLE outbox (
    lane     INTEGER NOT NULL,
    -- The event's id times 65,536, plus the delivery's number within that event.
    position INTEGER NOT NULL,
    id       BLOB NOT NULL,
    revision INTEGER NOT NULL,
    object   INTEGER NOT NULL,
    bytes    INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (lane, position)
) STRICT, WITHOUT ROWID;

-- What happened to each delivery of an event in the journal. It is charged to the journal, and goes with the event.
CREATE TABLE trails (
    position INTEGER PRIMARY KEY,
    -- Counts the notes that did not fit too.
    count    INTEGER NOT NULL,
    -- JSON Lines.
    notes    TEXT NOT NULL
) STRICT;

-- Each holds its own copy of the event, charged to the tenant's dead letters.
CREATE TABLE dead_letters (
    tenant      INTEGER NOT NULL,
    id          INTEGER NOT NULL,
    bytes       INTEGER NOT NULL,
    rule        TEXT,
    target      TEXT NOT NULL,
    source      TEXT NOT NULL,
    delivery_id BLOB NOT NULL,
    accepted_at INTEGER NOT NULL,
    failed_at   INTEGER NOT NULL,
    object      INTEGER NOT NULL,
    origin      INTEGER NOT NULL,
    -- Whether a later event of the same object has settled on the same target.
    superseded  INTEGER NOT NULL DEFAULT 0,
    cause       TEXT NOT NULL,
    event       BLOB NOT NULL,
    UNIQUE (tenant, id)
) STRICT;
CREATE INDEX newest_dead_letters ON dead_letters (tenant, object) WHERE NOT superseded;

-- These two outlast their tenant, so they carry its name.
CREATE TABLE usage (
    hour       INTEGER NOT NULL,
    tenant     INTEGER NOT NULL,
    name       TEXT NOT NULL,
    events     INTEGER NOT NULL,
    deliveries INTEGER NOT NULL,
    bytes      INTEGER NOT NULL,
    fuel       INTEGER NOT NULL,
    PRIMARY KEY (hour, tenant)
) STRICT, WITHOUT ROWID;
CREATE INDEX usage_of_tenant ON usage (tenant, hour);

CREATE TABLE audit (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant   INTEGER NOT NULL,
    -- Counts the tenant's entries, so that it can be held to a number of them.
    number   INTEGER NOT NULL,
    name     TEXT NOT NULL,
    at       INTEGER NOT NULL,
    actor    TEXT NOT NULL,
    action   TEXT NOT NULL,
    resource TEXT NOT NULL,
    UNIQUE (tenant, number)
) STRICT;
