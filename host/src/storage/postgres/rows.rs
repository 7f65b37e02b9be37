//! The end of a commit: what has changed in the write batch, as rows, with one statement for each table.
//!
//! A row is deleted by its `ctid`, from a lateral probe of the index. A join could scan the table instead.

use std::collections::BTreeMap;

use super::{
    connection::{Batch, Connection},
    dead_letters::Changes,
    parameters::{
        ActivityRow, AttemptsRow, ChunkKey, ChunkRow, JournalGrowth, LaneRow, LaneRowKey, OutcomesRow, SegmentKey,
        SegmentRow, TrimRequest, UsageIncrease,
    },
    trim,
    write_batch::{LaneState, TenantState, WriteBatch},
};
use crate::{
    api::Usage,
    id::TenantId,
    storage::{
        Appended, LaneKey, Result,
        format::{
            attempt_log::{self, MAX_ATTEMPT_BYTES},
            chunk::Chunk,
            hour_of,
            intake::{Depth, SourceCounts},
            record::first_position,
            segment::{self, Charge, Kind, Packed, SegmentCounts},
            signed,
        },
    },
};

/// Keeps a row within a page.
const ROW_ENTRIES: usize = 128;
/// More is packed off the async threads.
const INLINE_EVENTS: usize = 256;

const SEGMENTS: &str = "
    INSERT INTO runs
    SELECT * FROM unnest(
        $1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bytea[], $8::bigint[])";

pub const CHUNKS: &str = "
    INSERT INTO outbox
    SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bytea[], $7::bytea[])
    ON CONFLICT (tenant, target, last) DO UPDATE
    SET oldest_at = excluded.oldest_at, objects = excluded.objects, entries = excluded.entries";

const EMPTY_CHUNKS: &str = "
    DELETE FROM outbox WHERE ctid = ANY (ARRAY (
        SELECT (SELECT ctid FROM outbox WHERE tenant = g.tenant AND target = g.target AND last = g.last)
        FROM unnest($1::bigint[], $2::text[], $3::bigint[]) AS g (tenant, target, last)))";

const LANES: &str = "
    INSERT INTO lanes AS old
    SELECT * FROM unnest(
        $1::bigint[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[], $9::bytea[])
    ON CONFLICT (tenant, target) DO UPDATE
    SET entries = excluded.entries, bytes = excluded.bytes, shed = excluded.shed, last = excluded.last,
        owner = excluded.owner, epoch = excluded.epoch, vitals = coalesce(excluded.vitals, old.vitals)";

const IDLE_LANES: &str = "
    DELETE FROM lanes WHERE ctid = ANY (ARRAY (
        SELECT (SELECT ctid FROM lanes WHERE tenant = g.tenant AND target = g.target)
        FROM unnest($1::bigint[], $2::text[]) AS g (tenant, target)))";

/// An entry can end twice only if damage had hidden its first outcome.
const OUTCOMES: &str = "
    INSERT INTO endings SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[])
    ON CONFLICT (tenant, first) DO UPDATE SET last = excluded.last, bytes = endings.bytes + excluded.bytes, packed = excluded.packed";

const ATTEMPTS: &str = "
    WITH added AS MATERIALIZED (
        SELECT tenant, position, count, is_copy, CASE
            WHEN (SELECT octet_length(notes) FROM attempts WHERE tenant = g.tenant AND position = g.position) >= most THEN ''
            ELSE notes END AS notes
        FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::text[], $5::bigint[], $6::boolean[])
            AS g (tenant, position, count, notes, most, is_copy)),
    noted AS (
        INSERT INTO attempts AS old SELECT tenant, position, count, notes FROM added
        ON CONFLICT (tenant, position) DO UPDATE SET count = old.count + excluded.count, notes = old.notes || excluded.notes)
    UPDATE tenants t SET (journal_bytes, copy_bytes) = (
        SELECT t.journal_bytes + coalesce(sum(octet_length(notes)) FILTER (WHERE NOT is_copy), 0),
               t.copy_bytes + coalesce(sum(octet_length(notes)) FILTER (WHERE is_copy), 0)
        FROM added WHERE tenant = t.tenant)
    WHERE tenant = ANY ($1)";

const TENANTS: &str = "
    UPDATE tenants t
    SET last_event = g.last_event, journal_bytes = t.journal_bytes + g.originals, copy_bytes = t.copy_bytes + g.copies
    FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[]) AS g (tenant, last_event, originals, copies)
    WHERE t.tenant = g.tenant AND t.tenant = ANY ($1)";

const USAGE: &str = "
    INSERT INTO usage AS old
    SELECT hour, tenant, (SELECT name FROM tenants WHERE tenant = g.tenant), events, deliveries, bytes, fuel
    FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[])
        AS g (hour, tenant, events, deliveries, bytes, fuel)
    ON CONFLICT (hour, tenant) DO UPDATE
    SET events = old.events + excluded.events, deliveries = old.deliveries + excluded.deliveries,
        bytes = old.bytes + excluded.bytes, fuel = old.fuel + excluded.fuel";

const ACTIVITY: &str = "
    INSERT INTO source_activity AS old
    SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[])
    ON CONFLICT (tenant, source) DO UPDATE
    SET last_event_at = greatest(old.last_event_at, excluded.last_event_at), accepted = old.accepted + excluded.accepted,
        invalid = old.invalid + excluded.invalid, unclaimed = old.unclaimed + excluded.unclaimed";

/// The lanes that a commit has added entries to, and the tenants that it has added events to.
#[derive(Default)]
pub struct News {
    pub lanes: Vec<(LaneKey, Appended)>,
    pub tenants: Vec<TenantId>,
}

/// The parameters of the statements above.
#[derive(Default)]
struct Rows {
    segments: Vec<SegmentRow>,
    chunks: Vec<ChunkRow>,
    empty_chunks: Vec<ChunkKey>,
    lanes: Vec<LaneRow>,
    idle_lanes: Vec<LaneRowKey>,
    outcomes: Vec<OutcomesRow>,
    attempts: Vec<AttemptsRow>,
    tenants: Vec<JournalGrowth>,
    /// By hour and tenant.
    usage: BTreeMap<(i64, i64), Usage>,
    /// By tenant and source. These are sorted, since the operator's are under no tenant's lock.
    activity: BTreeMap<(i64, String), SourceCounts>,
    trims: Vec<TrimRequest>,
    /// The segments outside the journal that are needed less than before.
    released: Vec<SegmentKey>,
    news: News,
}

impl WriteBatch {
    /// Sends every statement of the transaction except `COMMIT`.
    pub async fn write(mut self, db: &Connection) -> Result<News> {
        let letters = Changes::gather(db, &mut self).await?;
        let events: usize = self.tenant_states.values().map(|tenant_state| tenant_state.events.len()).sum();
        let rows = if events <= INLINE_EVENTS {
            self.into_rows()?
        } else {
            tokio::task::spawn_blocking(|| self.into_rows()).await??
        };
        let usage =
            rows.usage.into_iter().filter(|(_, used)| *used != Usage::default()).map(|((hour, tenant), used)| {
                UsageIncrease {
                    hour,
                    tenant,
                    events: signed(used.events),
                    deliveries: signed(used.deliveries),
                    bytes: signed(used.bytes),
                    fuel: signed(used.fuel),
                }
            });
        let activity = rows.activity.into_iter().map(|((tenant, source), counts)| {
            let SourceCounts { last_event_at, accepted, invalid, unclaimed } = counts;
            ActivityRow { tenant, source, last_event_at, accepted, invalid, unclaimed }
        });
        let mut batch = Batch::default();
        batch.each(SEGMENTS, rows.segments).each(CHUNKS, rows.chunks).each(EMPTY_CHUNKS, rows.empty_chunks);
        batch.each(LANES, rows.lanes).each(IDLE_LANES, rows.idle_lanes).each(TENANTS, rows.tenants);
        batch.each(OUTCOMES, rows.outcomes).each(ATTEMPTS, rows.attempts).each(USAGE, usage).each(ACTIVITY, activity);
        letters.add_to(&mut batch);
        trim::after(db, batch, rows.trims, rows.released).await?;
        Ok(rows.news)
    }

    fn into_rows(self) -> Result<Rows> {
        let mut rows = Rows::default();
        for (source, counts) in self.shared {
            rows.activity.insert((TenantId::OPERATOR.0, source.to_string()), counts);
        }
        for (TenantId(tenant), tenant_state) in self.tenant_states {
            rows.usage.insert((hour_of(self.now), tenant), tenant_state.used);
            rows.add_tenant(tenant, tenant_state)?;
        }
        Ok(rows)
    }
}

impl Rows {
    fn add_tenant(&mut self, tenant: i64, mut tenant_state: TenantState) -> Result<()> {
        let mut counts = SegmentCounts::default();
        let segments = segment::split(&tenant_state.events)
            .map(|segment| counts.pack(TenantId(tenant), segment))
            .collect::<Result<Vec<_>, _>>()?;
        for (source, counts) in counts.activity {
            *self.activity.entry((tenant, source.to_owned())).or_default() += counts;
        }
        for (hour, events) in counts.events_in_hour {
            self.usage.entry((hour, tenant)).or_default().events += events;
        }
        for (target, mut lane) in
            std::mem::take(&mut tenant_state.lanes).into_iter().filter(|(_, lane)| lane.is_changed)
        {
            lane.appended.iter_mut().for_each(|appended| appended.is_foreign = tenant_state.has_foreign_events);
            self.add_lane(LaneKey { tenant: TenantId(tenant), target }, lane, &segments);
        }

        let mut charge = self.add_attempt_logs(tenant, &tenant_state);
        segments.iter().for_each(|segment| charge.add(segment.kind, segment.charge));
        if charge != Charge::default() {
            self.tenants.push(JournalGrowth {
                tenant,
                last_event: tenant_state.last_event,
                originals: charge.originals,
                copies: charge.copies,
            });
        }
        if tenant_state.must_trim
            || charge.originals > tenant_state.journal_room
            || charge.copies > tenant_state.copy_room
        {
            self.trims
                .push(TrimRequest { tenant, max_segments: trim::max_segments(segments.len(), tenant_state.must_trim) });
        }
        self.news.tenants.extend((!segments.is_empty()).then_some(TenantId(tenant)));
        for Packed { first, last, events, newest_at, kind, charge, bytes } in segments {
            self.segments.push(SegmentRow {
                tenant,
                first,
                last,
                events,
                newest_at,
                charge,
                packed: bytes,
                kind: kind as i64,
            });
        }
        Ok(())
    }

    fn add_lane(&mut self, key: LaneKey, mut lane: LaneState, segments: &[Packed]) {
        let tenant = key.tenant.0;
        let target = key.target.to_string();
        let mut rest = &lane.added[..];
        let mut chunks = Vec::from_iter(lane.settled.iter().filter_map(|last| lane.chunks.remove(last)));
        for segment in segments {
            let its;
            (its, rest) =
                rest.split_at(rest.partition_point(|it| signed(it.position) < first_position(segment.last + 1)));
            chunks.extend(Chunk::of(segment.first, its.iter(), ROW_ENTRIES));
        }
        for chunk in chunks {
            match ChunkRow::of(&key, &chunk) {
                Some(row) => self.chunks.push(row),
                None => self.empty_chunks.push(ChunkKey { tenant, target: target.clone(), last: chunk.last }),
            }
        }
        let depth = lane.depth;
        let owner = lane.owner.map(|owner| owner.session);
        let epoch = lane.owner.map(|owner| owner.epoch);
        if depth.entries == 0 && depth.shed == 0 && owner.is_none() {
            self.idle_lanes.push(LaneRowKey { tenant, target });
        } else {
            let Depth { entries, bytes, shed, last } = depth;
            self.lanes.push(LaneRow { tenant, target, entries, bytes, shed, last, owner, epoch, health: lane.health });
        }
        self.news.lanes.extend(lane.appended.map(|appended| (key, appended)));
    }

    /// Returns what the outcomes are charged. `tenant_state.ended` is in order of segments.
    fn add_attempt_logs(&mut self, tenant: i64, tenant_state: &TenantState) -> Charge {
        for (position, (kind, notes)) in &tenant_state.attempts {
            let mut lines = String::new();
            for note in notes {
                if (lines.len() as i64) < MAX_ATTEMPT_BYTES {
                    lines.extend([note, "\n"]);
                }
            }
            self.attempts.push(AttemptsRow {
                tenant,
                position: *position,
                count: notes.len() as i64,
                lines,
                max_bytes: MAX_ATTEMPT_BYTES,
                is_copy: *kind == Kind::Copies,
            });
        }
        let mut charge = Charge::default();
        for of_segment in tenant_state.ended.chunk_by(|a, b| a.segment == b.segment) {
            let Some(&kind) = tenant_state.journalled.get(&of_segment[0].segment) else {
                self.released.push(SegmentKey { tenant, segment: of_segment[0].segment });
                continue;
            };
            for row in attempt_log::pack(of_segment.iter().map(|end| (end.entry.position, &*end.note)).collect()) {
                charge.add(kind, row.charge);
                self.outcomes.push(OutcomesRow {
                    tenant,
                    first: row.first,
                    last: row.last,
                    charge: row.charge,
                    packed: row.bytes,
                });
            }
        }
        charge
    }
}
