-- Format 4: statistics of rules, recent dead letters, the state of jobs, and more of the audit log.

-- The name of the key that acted, and what changed.
ALTER TABLE audit ADD actor_name TEXT;
ALTER TABLE audit ADD detail TEXT;

-- A rule that has statistics. Deleting the rule clears `rule`, and the sweeper then deletes this row and its hours.
CREATE TABLE counted_rules (
    id      INTEGER PRIMARY KEY,
    tenant  INTEGER NOT NULL,
    rule    TEXT,
    -- JSON Lines, newest first.
    logs    TEXT NOT NULL,
    -- The latest failure of a filter, as JSON.
    failure TEXT,
    UNIQUE (tenant, rule)
) STRICT;
CREATE INDEX deleted_rules ON counted_rules (id) WHERE rule IS NULL;

CREATE TABLE rule_hours (
    rule_id       INTEGER NOT NULL,
    hour          INTEGER NOT NULL,
    matched       INTEGER NOT NULL,
    delivered     INTEGER NOT NULL,
    dropped       INTEGER NOT NULL,
    dead_letters  INTEGER NOT NULL,
    failed        INTEGER NOT NULL,
    fuel          INTEGER NOT NULL,
    filter_micros INTEGER NOT NULL,
    PRIMARY KEY (rule_id, hour)
) STRICT, WITHOUT ROWID;
CREATE INDEX oldest_rule_hours ON rule_hours (hour);

-- How many of a target's dead letters were given up in each minute. The sweeper deletes the minutes that are not recent.
CREATE TABLE dead_minutes (
    tenant  INTEGER NOT NULL,
    target  TEXT NOT NULL,
    minute  INTEGER NOT NULL,
    letters INTEGER NOT NULL,
    PRIMARY KEY (tenant, target, minute)
) STRICT, WITHOUT ROWID;
CREATE INDEX oldest_dead_minutes ON dead_minutes (minute);
INSERT INTO dead_minutes
SELECT tenant, target, failed_at / 60000, count(*) FROM dead_letters WHERE failed_at > (unixepoch() - 3600) * 1000
GROUP BY 1, 2, 3;

CREATE TRIGGER dead_minute_added AFTER INSERT ON dead_letters BEGIN
    INSERT INTO dead_minutes VALUES (new.tenant, new.target, new.failed_at / 60000, 1)
    ON CONFLICT DO UPDATE SET letters = letters + 1;
END;
CREATE TRIGGER dead_minute_removed AFTER DELETE ON dead_letters BEGIN
    UPDATE dead_minutes SET letters = letters - 1
    WHERE tenant = old.tenant AND target = old.target AND minute = old.failed_at / 60000;
END;

-- For the trace.
CREATE INDEX dead_letters_of_event ON dead_letters (origin, tenant);

-- How far alerts, syncs and subscriptions have come.
CREATE TABLE jobs (
    kind     INTEGER NOT NULL,
    owner    INTEGER NOT NULL,
    key      TEXT NOT NULL,
    body     TEXT NOT NULL,
    finished INTEGER NOT NULL,
    PRIMARY KEY (kind, owner, key)
) STRICT;
CREATE INDEX unfinished_jobs ON jobs (kind) WHERE NOT finished;
