//! The rows that one commit works on: locked and read at its start, changed in memory, and written at its end.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use jiff::Timestamp;
use tokio_postgres::Row;

use super::{
    columns::{chunk_at, key_of},
    connection::{Connection, values},
    flush::{self, Taken},
    settle::{self, Ended},
    steps,
    writer::{Done, Job},
};
use crate::{
    api::{Name, Usage},
    id::TenantId,
    storage::{
        Append, Appended, BacklogFull, Demand, Entry, LaneKey, NewEvent, Portion, Result, StepId,
        format::{
            Millis,
            chunk::Chunk,
            intake::{self, Arrival, Depth, Room, SourceCounts},
            segment::{Kind, UnpackedEvent},
        },
    },
};

const LOCK: &str = "
    SELECT tenant, max_backlog_bytes, max_total_backlog_bytes, last_event, trimmed_to, last_dead_letter, dead_bytes > 0 AS has_dead_letters,
           max_journal_bytes - journal_bytes AS journal_room, max_journal_bytes - copy_bytes AS copy_room,
           max_dead_bytes - dead_bytes AS dead_room
    FROM tenants WHERE tenant = ANY ($1) ORDER BY tenant FOR NO KEY UPDATE";

const LANES: &str = "
    SELECT tenant, target, entries, bytes, shed, last, (SELECT life FROM nodes WHERE life = owner) AS session, epoch
    FROM lanes WHERE tenant = ANY ($1)";

pub struct WriteBatch {
    /// The id of this node's session.
    pub session: i64,
    pub now: Millis,
    started: Instant,
    /// A tenant that was deleted while its write was on its way has none.
    pub tenant_states: BTreeMap<TenantId, TenantState>,
    /// What each shared source has sent.
    pub shared: BTreeMap<Name, SourceCounts>,
    /// The steps that this commit has unstaged and has yet to apply.
    unstaged: Vec<StepId>,
}

#[derive(Default)]
pub struct TenantState {
    max_lane_bytes: i64,
    max_total_bytes: i64,
    pub journal_room: i64,
    pub copy_room: i64,
    pub dead_room: i64,
    pub has_dead_letters: bool,
    pub last_event: i64,
    pub trimmed_to: i64,
    pub dead_last_id: i64,
    pub lanes: BTreeMap<Name, LaneState>,
    /// The kind of each segment that a settlement is about, if the segment is in the journal.
    pub journalled: BTreeMap<i64, Kind>,
    /// This field and those below it are what this commit adds.
    pub events: Vec<UnpackedEvent>,
    pub ended: Vec<Ended>,
    /// By position.
    pub attempts: BTreeMap<i64, (Kind, Vec<Arc<str>>)>,
    pub used: Usage,
    pub must_trim: bool,
    /// Whether another node has accepted one of the events.
    pub has_foreign_events: bool,
}

#[derive(Default)]
pub struct LaneState {
    pub depth: Depth,
    /// Who has the lease on it, if that node's session goes on.
    pub owner: Option<Owner>,
    pub health: Option<Vec<u8>>,
    pub is_changed: bool,
    pub added: Vec<Entry>,
    pub appended: Option<Appended>,
    /// The rows that settlements are about, by their `last`, and which of them have changed.
    pub chunks: BTreeMap<i64, Chunk>,
    pub settled: BTreeSet<i64>,
    /// Whether one of the rows that settlements are about cannot be read.
    pub is_damaged: bool,
}

/// The holder of a lease.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Owner {
    pub session: i64,
    /// Tells one lease of the session from the next.
    pub epoch: i64,
}

impl WriteBatch {
    /// Starts a transaction.
    pub async fn open(db: &Connection, jobs: &[Job]) -> Result<Self> {
        let mut tenants = BTreeSet::new();
        let mut flushed = BTreeSet::new();
        let mut spans = Vec::new();
        let mut staged = Vec::new();
        for job in jobs {
            match job {
                Job::Append(append) => {
                    flushed.extend(append.events.iter().map(|event| event.tenant.0));
                    match &append.portion {
                        Portion::Whole => {}
                        Portion::Inquiry(demands) => flushed.extend(demands.iter().map(|demand| demand.lane.tenant.0)),
                        Portion::Step(step) => staged.push(*step),
                    }
                }
                Job::Flush(tenant, _) => {
                    flushed.insert(tenant.0);
                }
                Job::Settle { lane, settlements, .. } | Job::SetAside(lane, settlements) => {
                    tenants.insert(lane.tenant.0);
                    spans.extend(settle::spans(lane, settlements));
                }
                Job::Acquire(LaneKey { tenant, .. }, _)
                | Job::Release(LaneKey { tenant, .. }, _)
                | Job::Trim(tenant) => {
                    tenants.insert(tenant.0);
                }
            }
        }
        let started = Instant::now();
        let tenants = Vec::from_iter(tenants.union(&flushed).copied());
        let mut batch = db.begin();
        batch.add(LOCK, values![tenants.clone()]).add(LANES, values![tenants]).each(settle::CHUNKS, spans);
        let [tenant_states, lanes, chunks, taken] = db.last(batch.each(flush::TAKE, flushed)).await?;

        let tenant_states = tenant_states.iter().map(|row| (TenantId(row.get(0)), TenantState::read(row))).collect();
        let unstaged = steps::unstage(db, staged).await?;
        let now = Timestamp::now().as_millisecond();
        let mut write_batch =
            Self { session: db.session.id, now, started, tenant_states, shared: BTreeMap::new(), unstaged };
        for row in lanes {
            let Some(lane) = write_batch.lane(&key_of(&row)?) else { continue };
            lane.depth = Depth {
                entries: row.get("entries"),
                bytes: row.get("bytes"),
                shed: row.get("shed"),
                last: row.get("last"),
            };
            let session: Option<i64> = row.get("session");
            lane.owner = session.zip(row.get("epoch")).map(|(session, epoch)| Owner { session, epoch });
        }
        for row in chunks {
            let key = key_of(&row)?;
            let Some(tenant_state) = write_batch.tenant_states.get_mut(&key.tenant) else { continue };
            let lane = tenant_state.lanes.entry(key.target).or_default();
            let Ok(chunk) = chunk_at(&row, 2) else {
                lane.is_damaged = true;
                continue;
            };
            let kind = row.get::<_, Option<i64>>("kind").and_then(Kind::from_stored);
            tenant_state
                .journalled
                .extend(kind.filter(|_| chunk.segment > tenant_state.trimmed_to).map(|kind| (chunk.segment, kind)));
            lane.chunks.insert(chunk.last, chunk);
        }
        for Taken { tenant, is_foreign, appends } in flush::read(db, taken) {
            if let Some(tenant_state) = write_batch.tenant_states.get_mut(&tenant) {
                tenant_state.has_foreign_events |= is_foreign;
            }
            appends.iter().try_for_each(|append| write_batch.accept(append))?;
        }
        Ok(write_batch)
    }

    pub fn lane(&mut self, key: &LaneKey) -> Option<&mut LaneState> {
        Some(self.tenant_states.get_mut(&key.tenant)?.lanes.entry(key.target.clone()).or_default())
    }

    pub fn apply(&mut self, job: Job) -> Result<Done> {
        let session = self.session;
        let applied = match job {
            Job::Append(append) => return Ok(self.append(&append)?.map_or(Done::Applied, Done::Full)),
            // Opening the batch has done it.
            Job::Flush(..) => true,
            Job::Settle { lane, epoch, settlements, health } => {
                let tenant_state = self.tenant_states.get_mut(&lane.tenant);
                return Ok(tenant_state.map_or(Done::Applied, |it| {
                    it.settle(&lane.target, Owner { session, epoch }, settlements, health)
                }));
            }
            Job::SetAside(lane, settlements) => self
                .tenant_states
                .get_mut(&lane.tenant)
                .map(|tenant_state| tenant_state.apply(&lane.target, settlements))
                .is_some(),
            Job::Acquire(key, epoch) => {
                let free = self.lane(&key).filter(|lane| lane.owner.is_none_or(|owner| owner.session == session));
                free.map(|lane| lane.set_owner(Some(Owner { session, epoch }))).is_some()
            }
            Job::Release(key, epoch) => {
                let ours = self.lane(&key).filter(|lane| lane.owner == Some(Owner { session, epoch }));
                ours.map(|lane| lane.set_owner(None)).is_some()
            }
            Job::Trim(tenant) => {
                self.tenant_states.get_mut(&tenant).map(|tenant_state| tenant_state.must_trim = true).is_some()
            }
        };
        Ok(if applied { Done::Applied } else { Done::Denied })
    }

    fn append(&mut self, append: &Append) -> Result<Option<BacklogFull>> {
        if let Some(full) = self.first_without_room(&intake::demands_of(append))? {
            return Ok(Some(full));
        }
        if let Portion::Step(step) = append.portion
            && self.unstaged.extract_if(.., |unstaged| *unstaged == step).count() == 0
        {
            return Ok(None);
        }
        self.accept(append).map(|()| None)
    }

    /// Takes in an append that is known to have room.
    fn accept(&mut self, append: &Append) -> Result<()> {
        let arrival = Arrival::of(append);
        if let Some(counts) = intake::shared_counts(append) {
            *self.shared.entry(append.source.clone()).or_default() += counts;
        }
        append.events.iter().try_for_each(|event| self.insert(event, &arrival))
    }

    pub fn first_without_room(&self, demands: &[Demand]) -> Result<Option<BacklogFull>> {
        intake::first_without_room(demands, |lane| {
            Ok(self
                .tenant_states
                .get(&lane.tenant)
                .map(|tenant_state| (tenant_state.depth(&lane.target), tenant_state.room())))
        })
    }

    /// Journals an event and queues its deliveries.
    pub fn insert(&mut self, event: &NewEvent, arrival: &Arrival<'_>) -> Result<()> {
        let Some(tenant_state) = self.tenant_states.get_mut(&event.tenant) else { return Ok(()) };
        tenant_state.last_event += 1;
        let depth = |target: &Name| Result::<_>::Ok(tenant_state.depth(target));
        let record = arrival.record(tenant_state.last_event, event, tenant_state.room(), depth)?;
        let bytes = record.pack();
        for (delivery, entry) in event.deliveries.iter().zip(record.entries(&bytes)) {
            let lane = tenant_state.lanes.entry(delivery.route.target.clone()).or_default();
            lane.is_changed = true;
            let Some(entry) = entry?.1 else {
                lane.depth.shed += 1;
                continue;
            };
            lane.appended.get_or_insert_with(|| Appended::after(lane.depth, self.started)).add(lane.depth, &entry);
            lane.depth.count(&entry);
            lane.added.push(entry);
        }
        tenant_state.events.push(UnpackedEvent::of(&record, bytes));
        Ok(())
    }
}

impl LaneState {
    fn set_owner(&mut self, owner: Option<Owner>) {
        self.owner = owner;
        self.is_changed = true;
    }
}

impl TenantState {
    fn read(row: &Row) -> Self {
        Self {
            max_lane_bytes: row.get("max_backlog_bytes"),
            max_total_bytes: row.get("max_total_backlog_bytes"),
            journal_room: row.get("journal_room"),
            dead_room: row.get("dead_room"),
            has_dead_letters: row.get("has_dead_letters"),
            last_event: row.get("last_event"),
            trimmed_to: row.get("trimmed_to"),
            dead_last_id: row.get("last_dead_letter"),
            copy_room: row.get("copy_room"),
            ..Self::default()
        }
    }

    fn room(&self) -> Room {
        let total_bytes = self.lanes.values().map(|lane| lane.depth.bytes).sum();
        Room { max_lane_bytes: self.max_lane_bytes, max_total_bytes: self.max_total_bytes, total_bytes }
    }

    fn depth(&self, target: &Name) -> Depth {
        self.lanes.get(target).map(|lane| lane.depth).unwrap_or_default()
    }
}
