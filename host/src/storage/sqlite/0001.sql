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
    -- Its events up to this id are in runs, whatever the log says.
    folded_to         INTEGER NOT NULL DEFAULT 0,
    -- Those up to this id have left the journal.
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

-- One row for each commit since the last fold: its events, and the ends of deliveries of those. See recent.rs.
CREATE TABLE log (id INTEGER PRIMARY KEY, packed BLOB NOT NULL) STRICT;

-- One row: the highest event id at the last fold.
CREATE TABLE progress (last_event INTEGER NOT NULL) STRICT;
INSERT INTO progress VALUES (0);

-- Events of one tenant that follow each other, packed together. Ids count the events of all tenants.
CREATE TABLE runs (
    -- That of its first event.
    id     INTEGER PRIMARY KEY,
    last   INTEGER NOT NULL,
    events INTEGER NOT NULL,
    packed BLOB NOT NULL
) STRICT;

-- The runs that are in a tenant's journal. Of any other run, only the events stay that an outbox entry needs.
CREATE TABLE journal (
    tenant    INTEGER NOT NULL,
    run       INTEGER NOT NULL,
    last      INTEGER NOT NULL,
    newest_at INTEGER NOT NULL,
    bytes     INTEGER NOT NULL,
    PRIMARY KEY (tenant, run)
) STRICT, WITHOUT ROWID;

CREATE TABLE source_activity (
    tenant        INTEGER NOT NULL,
    source        TEXT NOT NULL,
    last_event_at INTEGER,
    accepted      INTEGER NOT NULL DEFAULT 0,
    invalid       INTEGER NOT NULL DEFAULT 0,
    unclaimed     INTEGER NOT NULL DEFAULT 0,
    -- When it last spoke without bringing an event.
    noted_at      INTEGER,
    last_error    TEXT,
    last_error_at INTEGER,
    PRIMARY KEY (tenant, source)
) STRICT, WITHOUT ROWID;

-- The counters leave out what is still in the log.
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

-- A row is a few entries of one lane, whose events are in one run. An entry's position is its event's id times 65,536,
-- plus the delivery's number within that event.
CREATE TABLE outbox (
    lane      INTEGER NOT NULL,
    -- The position of the last entry that it had when it was written.
    last      INTEGER NOT NULL,
    run       INTEGER NOT NULL,
    oldest_at INTEGER NOT NULL,
    -- Eight bytes for each entry, little-endian. They are apart so that SQL can search them.
    objects   BLOB NOT NULL,
    entries   BLOB NOT NULL,
    PRIMARY KEY (lane, last)
) STRICT, WITHOUT ROWID;

-- These two say what happened to the deliveries of a run. They are charged to the journal, and leave it with the run.
CREATE TABLE attempts (
    run      INTEGER NOT NULL,
    position INTEGER NOT NULL,
    -- Counts the notes that did not fit too.
    count    INTEGER NOT NULL,
    -- JSON Lines.
    notes    TEXT NOT NULL,
    UNIQUE (run, position)
) STRICT;

CREATE TABLE endings (
    run    INTEGER NOT NULL,
    -- The lowest and the highest position in it.
    first  INTEGER NOT NULL,
    last   INTEGER NOT NULL,
    bytes  INTEGER NOT NULL,
    packed BLOB NOT NULL
) STRICT;
CREATE INDEX endings_of_run ON endings (run, first, last);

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
