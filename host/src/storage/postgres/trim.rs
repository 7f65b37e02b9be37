//! Taking segments out of the journal, and deleting them once no lane needs them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tokio_postgres::Row;

use super::{
    columns::chunk_at,
    connection::{Batch, Connection, row_parameters, values},
    history,
    parameters::{SegmentKey, TrimRequest},
};
use crate::{
    id::TenantId,
    storage::{
        Result,
        format::{
            JOURNAL_KEPT, SegmentId,
            record::{event_at, first_position},
            segment::{Charge, Kind},
        },
    },
};

/// A full journal is trimmed by up to this part of its bound more, so that few commits need to.
const SLACK: i64 = 64;

const _: () = assert!(first_position(1) == 1 << 16, "the statements here shift an event's id by 16 to get a position");

/// What the segment `r` of the tenant `g.tenant` and its attempt logs are charged. A position is an event's id shifted by 16.
macro_rules! charge {
    () => {
        "(r.bytes
          + (SELECT coalesce(sum(octet_length(notes)), 0) FROM attempts
             WHERE tenant = g.tenant AND position >= r.run << 16 AND position < (r.last + 1) << 16)
          + (SELECT coalesce(sum(bytes), 0) FROM endings
             WHERE tenant = g.tenant AND first >= r.run << 16 AND first < (r.last + 1) << 16))::bigint"
    };
}

/// Deletes the attempt logs of the events from `low` to `high` of each row of `spans`.
macro_rules! delete_attempt_logs {
    () => {
        "a AS (DELETE FROM attempts WHERE ctid = ANY (ARRAY (SELECT it.ctid FROM spans s, LATERAL (
             SELECT ctid FROM attempts WHERE tenant = s.tenant AND position >= s.low << 16 AND position < (s.high + 1) << 16 OFFSET 0) it))),
         e AS (DELETE FROM endings WHERE ctid = ANY (ARRAY (SELECT it.ctid FROM spans s, LATERAL (
             SELECT ctid FROM endings WHERE tenant = s.tenant AND first >= s.low << 16 AND first < (s.high + 1) << 16 OFFSET 0) it)))"
    };
}

/// Takes the oldest copies out of each journal that has too many, and gives their segments.
const DROP_COPIES: &str = concat!(
    "WITH oldest AS MATERIALIZED (
        SELECT g.tenant, r.place, r.run AS low, r.last AS high, t.copy_bytes - t.max_journal_bytes AS excess, ",
    charge!(),
    " AS charge
        FROM unnest($1::bigint[], $2::bigint[]) AS g (tenant, most),
        LATERAL (SELECT * FROM tenants WHERE tenant = g.tenant AND copy_bytes > max_journal_bytes LIMIT 1) t,
        LATERAL (SELECT ctid AS place, run, last, bytes FROM runs
                 WHERE tenant = g.tenant AND kind = 1 AND run > t.trimmed_to ORDER BY run LIMIT g.most) r),
    spans AS MATERIALIZED (
        SELECT * FROM (SELECT *, sum(charge) OVER (PARTITION BY tenant ORDER BY low) - charge AS freed FROM oldest) o
        WHERE freed < excess), ",
    delete_attempt_logs!(),
    ", r AS (UPDATE runs SET kind = 2, bytes = 0 WHERE ctid = ANY (ARRAY (SELECT place FROM spans))),
    t AS (UPDATE tenants SET copy_bytes = copy_bytes - (SELECT sum(charge) FROM spans WHERE tenant = tenants.tenant)
          WHERE tenant = ANY (ARRAY (SELECT tenant FROM spans)))
    SELECT tenant, low FROM spans"
);

/// The oldest segments, each with what it and its attempt logs are charged.
const OLDEST: &str = concat!(
    "SELECT g.tenant, t.trimmed_to, t.journal_bytes, t.copy_bytes, t.max_journal_bytes, t.max_journal_ms,
            coalesce(t.kept_until > clock_timestamp(), false) AS is_kept, r.run, r.last, r.newest_at, r.kind, ",
    charge!(),
    " AS charge FROM unnest($1::bigint[], $2::bigint[]) AS g (tenant, most),
    LATERAL (SELECT * FROM tenants WHERE tenant = g.tenant LIMIT 1) t,
    LATERAL (SELECT run, last, newest_at, kind, bytes FROM runs
             WHERE tenant = g.tenant AND run > t.trimmed_to ORDER BY run LIMIT g.most) r
    ORDER BY g.tenant, r.run"
);

const CUT: &str = concat!(
    "WITH spans AS (
        SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[])
            AS g (tenant, low, high, originals, copies)), ",
    delete_attempt_logs!(),
    " UPDATE tenants t SET trimmed_to = s.high, journal_bytes = s.originals, copy_bytes = s.copies
    FROM spans s WHERE t.tenant = s.tenant AND t.tenant = ANY ($1)"
);

/// Deletes those of the segments that no row of the outbox needs, and gives the rows that need the others.
const RELEASE: &str = "
    WITH given AS MATERIALIZED (
        SELECT g.tenant, g.run, r.* FROM unnest($1::bigint[], $2::bigint[]) AS g (tenant, run), LATERAL (
            SELECT ctid AS place, last, events, octet_length(packed)::bigint AS size
            FROM runs WHERE tenant = g.tenant AND run = g.run LIMIT 1) r),
    needs AS MATERIALIZED (
        SELECT g.tenant, g.events, g.size, g.place, o.* FROM given g LEFT JOIN LATERAL (
            SELECT o.* FROM (SELECT target FROM lanes WHERE tenant = g.tenant AND entries > 0 OFFSET 0) l, LATERAL (
                SELECT last, run, objects, entries FROM outbox
                WHERE tenant = g.tenant AND target = l.target AND last >= g.run << 16 AND last < (g.last + 1) << 16 OFFSET 0) o
            OFFSET 0) o ON true),
    gone AS (DELETE FROM runs WHERE ctid = ANY (ARRAY (SELECT place FROM needs WHERE run IS NULL)))
    SELECT tenant, events, size, last, run, objects, entries FROM needs WHERE run IS NOT NULL";

const CUT_DOWN: &str = "
    INSERT INTO runs SELECT tenant, run, 0, events, 0, 0, packed
    FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bytea[]) AS g (tenant, run, events, packed)
    ON CONFLICT (tenant, run) DO UPDATE SET events = excluded.events, packed = excluded.packed";

row_parameters! {
    /// The events from `low` to `high` leave a journal, which is then charged `originals` and `copies`.
    struct Cut {
        tenant: i64,
        low: i64,
        high: i64,
        originals: i64,
        copies: i64,
    }

    struct SmallerSegment {
        tenant: i64,
        segment: SegmentId,
        events: i64,
        packed: Vec<u8>,
    }
}

/// How much of a segment that has left the journal is still needed.
struct Needed {
    stored_events: i64,
    /// The segment's size, less twice that of the entries that wait.
    spare_bytes: i64,
    events: BTreeSet<i64>,
}

/// More than were `added`, so that a journal over its bound shrinks, but not so many that one commit takes long.
pub fn max_segments(added: usize, is_sweep: bool) -> i64 {
    2 * added as i64 + if is_sweep { 512 } else { 64 }
}

pub async fn keep(db: &Connection, tenant: TenantId) -> Result<()> {
    let sql = "UPDATE tenants SET kept_until = clock_timestamp() + make_interval(secs => $2) WHERE tenant = $1";
    db.query(sql, values![tenant.0, JOURNAL_KEPT.as_secs_f64()]).await.map(drop)
}

/// Runs `writes`, trims the journals of `tenants`, and releases what that and the writes have let go.
pub async fn after(
    db: &Connection,
    mut writes: Batch,
    tenants: Vec<TrimRequest>,
    mut released: Vec<SegmentKey>,
) -> Result<()> {
    if !tenants.is_empty() {
        let [dropped, oldest] = db.last(writes.each(DROP_COPIES, tenants.clone()).each(OLDEST, tenants)).await?;
        released.extend(dropped.iter().map(|row| SegmentKey { tenant: row.get(0), segment: row.get(1) }));
        let of_tenants = oldest.chunk_by(|a, b| a.get::<_, i64>(0) == b.get::<_, i64>(0));
        writes.each(CUT, Vec::from_iter(of_tenants.filter_map(|segments| cut(segments, &mut released))));
    }
    let [needs] = db.last(writes.each(RELEASE, released)).await?;
    cut_down(db, &needs).await
}

/// The parameters of [`CUT`] for one tenant's rows of [`OLDEST`].
fn cut(segments: &[Row], released: &mut Vec<SegmentKey>) -> Option<Cut> {
    // Each row repeats the tenant's columns.
    let first = &segments[0];
    let tenant: i64 = first.get("tenant");
    let from: i64 = first.get("trimmed_to");
    let mut left = Charge { originals: first.get("journal_bytes"), copies: first.get("copy_bytes") };
    let mut max_bytes: i64 = first.get("max_journal_bytes");
    let mut horizon = Timestamp::now().as_millisecond().saturating_sub(first.get("max_journal_ms"));
    if first.get("is_kept") {
        // A replay is reading the journal.
        max_bytes = max_bytes.saturating_mul(2);
        horizon = i64::MIN;
    }
    let goal = if left.originals > max_bytes { max_bytes - max_bytes / SLACK } else { i64::MAX };

    let mut to = from;
    for row in segments {
        let charge: i64 = row.get("charge");
        let newest_at: i64 = row.get("newest_at");
        let is_in_the_way = left.originals > max_bytes || left.originals - charge >= goal;
        if !is_in_the_way && newest_at >= horizon {
            break;
        }
        to = row.get("last");
        left.add(Kind::from_stored(row.get("kind")).unwrap_or(Kind::Copies), -charge);
        released.push(SegmentKey { tenant, segment: row.get("run") });
    }
    (to > from).then_some(Cut { tenant, low: from + 1, high: to, originals: left.originals, copies: left.copies })
}

/// Only what waits is charged, so a segment of which little is needed loses the rest.
async fn cut_down(db: &Connection, needs: &[Row]) -> Result<()> {
    let mut segments = BTreeMap::<SegmentKey, Needed>::new();
    // A damaged row of the outbox is restored from the whole segment, and does not say for sure which that is.
    let damaged =
        BTreeSet::from_iter(needs.iter().filter(|row| chunk_at(row, 3).is_err()).map(|row| row.get::<_, i64>(0)));
    for row in needs.iter().filter(|row| !damaged.contains(&row.get(0))) {
        let chunk = chunk_at(row, 3)?;
        let whole = Needed { stored_events: row.get(1), spare_bytes: row.get(2), events: BTreeSet::new() };
        let needed = segments.entry(SegmentKey { tenant: row.get(0), segment: chunk.segment }).or_insert(whole);
        for entry in chunk.entries {
            needed.spare_bytes -= 2 * entry.bytes;
            needed.events.insert(event_at(entry.position));
        }
    }
    segments.retain(|_, needed| needed.spare_bytes > 0 && (needed.events.len() as i64) < needed.stored_events);
    for some in Vec::from_iter(segments.keys().copied()).chunks(history::SEGMENTS_AT_ONCE) {
        let mut smaller = Vec::new();
        for (key, segment) in history::load(db, some).await? {
            let Some(needed) = segments.get(&key) else { continue };
            let (events, packed) = segment.cut_down(TenantId(key.tenant), &needed.events);
            smaller.push(SmallerSegment { tenant: key.tenant, segment: key.segment, events, packed });
        }
        db.query_each(CUT_DOWN, smaller).await?;
    }
    Ok(())
}
