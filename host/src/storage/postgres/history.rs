//! Reading a tenant's journal, backwards for a search and forwards for a listener, and its attempt logs.

use std::{collections::BTreeMap, ops::Range};

use tokio_postgres::Row;

use super::{
    columns::text,
    connection::{Batch, Connection, values},
    parameters::SegmentKey,
};
use crate::{
    id::{EventId, TenantId},
    storage::{
        AttemptLog, JournalTail, Journalled, PackedOutcomes, Page, Result, damage,
        format::{
            Filling, SegmentId, attempt_log,
            record::first_position,
            segment::{Segment, damaged_in_journal},
        },
    },
};

/// Bounds the memory of expanded segments.
pub const SEGMENTS_AT_ONCE: usize = 64;

/// A column with `packed`, or null once the rows before it in `$order` have filled a page.
macro_rules! packed_within_a_page {
    ($order:literal) => {
        concat!(
            "CASE WHEN sum(octet_length(packed)) OVER (ORDER BY ",
            $order,
            ") - octet_length(packed) < 1048576 THEN packed END"
        )
    };
}
pub(super) use packed_within_a_page;

const BEFORE: &str = concat!(
    "SELECT run, last, events, newest_at, ",
    packed_within_a_page!("run DESC"),
    " FROM (
        SELECT * FROM runs
        WHERE tenant = $1 AND run > (SELECT trimmed_to FROM tenants WHERE tenant = $1) AND run < $2 AND kind <> 2
        ORDER BY run DESC LIMIT $3) r
     ORDER BY run DESC"
);

const AFTER: &str = concat!(
    "SELECT run, last, events, newest_at, ",
    packed_within_a_page!("run"),
    " FROM (
        SELECT * FROM runs WHERE tenant = $1 AND last > $2 AND kind <> 2 AND run >= (
            SELECT greatest(trimmed_to + 1, (
                SELECT run FROM runs WHERE tenant = $1 AND run <= $2 AND run > trimmed_to ORDER BY run DESC LIMIT 1))
            FROM tenants WHERE tenant = $1)
        ORDER BY run LIMIT $3) r
     ORDER BY run"
);

const BOUNDS: &str = "SELECT trimmed_to, last_event FROM tenants WHERE tenant = $1";

/// How many rows to ask for, when each holds anything from one item to a hundred.
pub struct FetchSize {
    pub rows: i64,
    limit: usize,
    had: usize,
}

impl FetchSize {
    pub fn up_to(limit: usize) -> Self {
        Self { rows: 8, limit, had: 0 }
    }

    /// Takes the last answer, whose last column is from [`packed_within_a_page`], and says whether more may follow.
    pub fn after(&mut self, answer: &[Row], items: usize) -> bool {
        let is_cut = answer.last().is_some_and(|row| row.get::<_, Option<&[u8]>>(row.len() - 1).is_none());
        let goes_on = is_cut || answer.len() as i64 == self.rows;
        let per_row = ((items - self.had) / answer.len().max(1)).max(1);
        self.rows = ((self.limit - items) / per_row).min(1000) as i64 + 2;
        self.had = items;
        goes_on
    }
}

pub async fn before(db: &Connection, tenant: TenantId, before: EventId, limit: usize) -> Result<Page<Journalled>> {
    let mut filling = Filling::up_to(limit);
    let mut fetch_size = FetchSize::up_to(limit);
    let mut before = before.to_column();
    loop {
        let rows = db.query(BEFORE, values![tenant.0, before, fetch_size.rows]).await?;
        for row in &rows {
            let Some(events) = events_of(db, tenant, row, 0..before) else { break };
            if !fill(&mut filling, events.into_iter().rev()) {
                return Ok(filling.page);
            }
            before = row.get(0);
        }
        if !fetch_size.after(&rows, filling.page.items.len()) {
            return Ok(filling.page);
        }
    }
}

/// `None` if it is damaged.
pub fn expand(db: &Connection, tenant: TenantId, segment: SegmentId, packed: &[u8]) -> Option<Segment> {
    Segment::expand(tenant, packed).inspect_err(|_| db.damage.note(tenant, damage::Row::Segment(segment))).ok()
}

/// The `wanted` events of a row of [`BEFORE`] or [`AFTER`], unless the row is beyond the page.
fn events_of(db: &Connection, tenant: TenantId, row: &Row, wanted: Range<i64>) -> Option<Vec<Journalled>> {
    let segment = row.get(0);
    let sound = expand(db, tenant, segment, row.get::<_, Option<&[u8]>>(4)?);
    let events = sound.and_then(|segment| segment.journalled(wanted.clone()).collect::<Result<_, _>>().ok());
    let stand_in =
        || Vec::from_iter(wanted.contains(&segment).then(|| damaged_in_journal(segment, row.get(2), row.get(3))));
    Some(events.unwrap_or_else(stand_in))
}

/// Says whether all had room.
fn fill(filling: &mut Filling<Journalled>, mut events: impl Iterator<Item = Journalled>) -> bool {
    events.all(|event| {
        let size = event.size();
        filling.take(event, size)
    })
}

pub async fn after(db: &Connection, tenant: TenantId, cursor: Option<EventId>, limit: usize) -> Result<JournalTail> {
    let mut filling = Filling::up_to(limit);
    let mut fetch_size = FetchSize::up_to(limit);
    let mut seen = cursor.map_or(i64::MAX, EventId::to_column);
    // The bounds are read after the segments, so that no gap is missed.
    let bounds = 'reading: loop {
        let mut batch = Batch::default();
        let [rows, bounds] =
            db.last(batch.add(AFTER, values![tenant.0, seen, fetch_size.rows]).add(BOUNDS, values![tenant.0])).await?;
        for row in &rows {
            let Some(events) = events_of(db, tenant, row, seen + 1..i64::MAX) else { break };
            if !fill(&mut filling, events.into_iter()) {
                break 'reading bounds;
            }
            seen = row.get(1);
        }
        if !fetch_size.after(&rows, filling.page.items.len()) {
            break bounds;
        }
    };
    let bound = |column: usize| EventId::from_column(bounds.first().map_or(0, |row| row.get(column)));
    let trimmed_to = bound(0);
    let newest = bound(1);
    let page = filling.page;
    let cursor = cursor.unwrap_or(newest);
    let next = page.items.last().map_or(cursor.clamp(trimmed_to, newest), |last| last.id);
    let gap = !(trimmed_to..=newest).contains(&cursor) || page.items.iter().any(|event| event.damaged > 0);
    Ok(JournalTail { page, cursor: next, gap })
}

pub async fn attempt_logs(db: &Connection, tenant: TenantId, event: EventId, routes: usize) -> Result<Vec<AttemptLog>> {
    let attempts = "SELECT position, count, notes FROM attempts WHERE tenant = $1 AND position >= $2 AND position < $3";
    let outcomes = "
        SELECT packed, first FROM endings WHERE tenant = $1 AND last >= $2 AND first < $3
            AND first >= (SELECT run << 16 FROM runs WHERE tenant = $1 AND run <= $2 >> 16 ORDER BY run DESC LIMIT 1)";
    let first = first_position(event.to_column());
    let span = || values![tenant.0, first, first + routes as i64];
    // The outcomes are read first, so that an outcome never comes without the attempts before it.
    let [outcomes, attempts] = db.last(Batch::default().add(outcomes, span()).add(attempts, span())).await?;

    let mut attempt_logs = Vec::from_iter(std::iter::repeat_with(AttemptLog::default).take(routes));
    for row in attempts {
        let count = row.get::<_, i64>(1).cast_unsigned();
        attempt_logs[(row.get::<_, i64>(0) - first) as usize] = AttemptLog { count, notes: text(&row, "notes") };
    }
    for row in outcomes {
        if attempt_log::add_outcomes(&mut attempt_logs, first, row.get(0)).is_err() {
            db.damage.note(tenant, damage::Row::Outcomes(row.get(1)));
        }
    }
    Ok(attempt_logs)
}

/// The rows of outcomes that may tell of the events from `first` to `last`.
pub async fn outcomes(db: &Connection, tenant: TenantId, first: EventId, last: EventId) -> Result<Vec<PackedOutcomes>> {
    let sql = "
        SELECT packed FROM endings WHERE tenant = $1 AND first < ($3::bigint + 1) << 16
            AND first >= coalesce((SELECT run FROM runs WHERE tenant = $1 AND run <= $2 ORDER BY run DESC LIMIT 1), $2) << 16";
    let rows = db.query(sql, values![tenant.0, first.to_column(), last.to_column()]).await?;
    Ok(rows.iter().map(|row| PackedOutcomes(row.get(0))).collect())
}

/// By tenant and id. Those that are damaged are left out.
pub async fn load(db: &Connection, segments: &[SegmentKey]) -> Result<BTreeMap<SegmentKey, Segment>> {
    let sql = "SELECT g.tenant, g.run, r.packed FROM unnest($1::bigint[], $2::bigint[]) AS g (tenant, run),
               LATERAL (SELECT packed FROM runs WHERE tenant = g.tenant AND run = g.run LIMIT 1) r";
    let rows = db.query_each(sql, segments.to_vec()).await?;
    let read = |row: &Row| {
        let key = SegmentKey { tenant: row.get(0), segment: row.get(1) };
        Some((key, expand(db, TenantId(key.tenant), key.segment, row.get(2))?))
    };
    Ok(rows.iter().filter_map(read).collect())
}
