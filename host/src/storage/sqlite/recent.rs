//! What has happened since the last flush, in memory. On disk it is the table `log`, from which it can be rebuilt.
//!
//! A commit thus writes one row, however many tenants it serves, and a delivery that ends before the next flush never
//! gets into the outbox. Whoever reads a lane or a journal must add what is here to what the tables have.

use std::{
    collections::{BTreeMap, hash_map},
    sync::Arc,
};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use rusqlite::{OptionalExtension, Result, Row, Transaction, params};
use serde::{Deserialize, Serialize};

use super::{db::Db, rows::bytes};
use crate::{
    api::{Name, Usage},
    id::{Position, TenantId},
    storage::{
        Backlog, Entry, LaneKey, damage,
        format::{
            Millis, damaged,
            intake::{Depth, Room},
            packed::{self, as_bytes},
            record::Record,
            segment::UnpackedEvent,
        },
    },
};

/// More than one commit holds. The ids of a damaged commit are unknown, and must not be given out again.
const LOST_IDS: i64 = 1 << 24;

/// One line of the log.
#[derive(Serialize, Deserialize)]
pub enum Logged<'a> {
    Event {
        tenant: i64,
        #[serde(serialize_with = "as_bytes")]
        record: &'a [u8],
    },
    /// A delivery of a recent event was finished.
    End {
        tenant: i64,
        target: &'a str,
        position: Position,
        note: &'a str,
        hour: Millis,
        deliveries: u64,
        bytes: u64,
        fuel: u64,
    },
}

#[derive(Default)]
pub struct Recent {
    /// The tenants that were written to since they were last flushed.
    pub tenant_states: HashMap<TenantId, TenantState>,
    /// The highest event id ever used.
    pub last_event: i64,
    /// The size of the log, before it is compressed.
    pub bytes: usize,
    /// For each row of the log that cannot be read, the last event before it.
    pub damaged: Vec<i64>,
}

pub struct TenantState {
    tenant: TenantId,
    /// Its total leaves out the `lanes` below.
    room: Room,
    /// It can stay true after the tenant's last dead letter is removed, which only costs needless queries.
    pub has_dead_letters: bool,
    pub flushed_to: i64,
    /// Ascending.
    pub events: Vec<UnpackedEvent>,
    pub lanes: BTreeMap<Name, Lane>,
    /// By hour.
    pub usage: BTreeMap<i64, Usage>,
}

pub struct Lane {
    pub id: i64,
    pub target: Name,
    /// It includes what is flushed.
    pub depth: Depth,
    /// Ascending, each with the note on its end once it has one.
    pub recent: Vec<(Entry, Option<Arc<str>>)>,
}

impl Recent {
    pub fn load(db: &Db) -> Result<Self> {
        let last_event = db.query_row("SELECT last_event FROM progress", [], |row| row.get(0))?;
        let mut recent = Self { last_event, ..Self::default() };
        let mut query = db.prepare("SELECT packed FROM log ORDER BY id")?;
        let mut commits = query.query([])?;
        let mut is_after_damage = false;
        while let Some(commit) = commits.next()? {
            let lines = packed::expand(packed::ANYONE, bytes(commit, 0)).unwrap_or_default();
            recent.bytes += lines.len().max(1);
            let lines = packed::values(&lines).collect::<Result<Vec<(Logged<'_>, _)>, _>>().unwrap_or_default();
            if lines.is_empty() {
                db.record_damage(TenantId::OPERATOR, damage::Row::Log(recent.last_event));
                recent.damaged.push(recent.last_event);
                is_after_damage = true;
            }
            let before = recent.last_event;
            lines.iter().try_for_each(|(line, _)| recent.redo(db, line))?;
            is_after_damage &= recent.last_event == before;
        }
        if is_after_damage {
            recent.last_event += LOST_IDS;
        }
        Ok(recent)
    }

    /// Applies one line of the log, unless its event has been flushed since.
    fn redo(&mut self, db: &Db, line: &Logged<'_>) -> Result<()> {
        match *line {
            Logged::Event { tenant, record } => {
                let bytes = Bytes::copy_from_slice(record);
                let record = packed::read::<Record<'_>>(record)?;
                self.last_event = self.last_event.max(record.id);
                if let Some(tenant_state) =
                    self.tenant_state(db, TenantId(tenant))?.filter(|it| it.flushed_to < record.id)
                {
                    tenant_state.add(db, &record, bytes, |_, _| {})?;
                }
            }
            Logged::End { tenant, target, position, note, hour, deliveries, bytes, fuel } => {
                if let Some(tenant_state) = self.tenant_state(db, TenantId(tenant))? {
                    tenant_state.end(
                        target,
                        position,
                        &note.into(),
                        hour,
                        Usage { events: 0, deliveries, bytes, fuel },
                    );
                }
            }
        }
        Ok(())
    }

    /// `None` if the tenant was deleted while the write was on its way.
    pub fn tenant_state(&mut self, db: &Db, tenant: TenantId) -> Result<Option<&mut TenantState>> {
        let place = match self.tenant_states.entry(tenant) {
            hash_map::Entry::Occupied(known) => return Ok(Some(known.into_mut())),
            hash_map::Entry::Vacant(place) => place,
        };
        let read = |row: &Row<'_>| {
            let (max_lane_bytes, max_total_bytes, total_bytes, has_dead_letters, flushed_to) = row.try_into()?;
            Ok(TenantState {
                tenant,
                room: Room { max_lane_bytes, max_total_bytes, total_bytes },
                has_dead_letters,
                flushed_to,
                events: Default::default(),
                lanes: Default::default(),
                usage: Default::default(),
            })
        };
        let mut query = db.prepare_cached(
            "SELECT max_backlog_bytes, max_total_backlog_bytes,
                    (SELECT coalesce(sum(bytes), 0) FROM lanes WHERE tenant = ?1), dead_bytes > 0, folded_to
             FROM tenants WHERE id = ?1",
        )?;
        Ok(query.query_row([tenant], read).optional()?.map(|tenant_state| place.insert(tenant_state)))
    }

    pub fn lane(&self, key: &LaneKey) -> Option<&Lane> {
        self.tenant_states.get(&key.tenant)?.lanes.get(&key.target)
    }
}

impl TenantState {
    pub fn room(&self) -> Room {
        let in_memory: i64 = self.lanes.values().map(|lane| lane.depth.bytes).sum();
        Room { total_bytes: self.room.total_bytes + in_memory, ..self.room }
    }

    /// It is made if it does not exist.
    pub fn lane(&mut self, db: &Db, target: &str) -> Result<&mut Lane> {
        if !self.lanes.contains_key(target) {
            let key = params![self.tenant, target];
            let name = Name::reference(target).map_err(damaged)?;
            let mut select =
                db.prepare_cached("SELECT id, entries, bytes, shed, last FROM lanes WHERE tenant = ? AND target = ?")?;
            let insert = "INSERT INTO lanes (tenant, target) VALUES (?, ?) RETURNING id, 0, 0, 0, 0";
            let (id, entries, bytes, shed, last) = match select.query_row(key, |row| row.try_into()).optional()? {
                Some(counters) => counters,
                None => db.query_row(insert, key, |row| row.try_into())?,
            };
            let depth = Depth { entries, bytes, shed, last };
            self.room.total_bytes -= bytes;
            self.lanes.insert(name.clone(), Lane { id, target: name, depth, recent: Vec::new() });
        }
        Ok(self.lanes.get_mut(target).expect("it was just put there"))
    }

    /// Adds an event. `bytes` are the packed `record`. `queued` is shown each entry, before its lane has counted it.
    pub fn add(
        &mut self,
        db: &Db,
        record: &Record<'_>,
        bytes: Bytes,
        mut queued: impl FnMut(&Lane, &Entry),
    ) -> Result<()> {
        for delivery in record.entries(&bytes) {
            let (target, entry) = delivery?;
            let lane = self.lane(db, target)?;
            let Some(entry) = entry else {
                lane.depth.shed += 1;
                continue;
            };
            queued(lane, &entry);
            lane.depth.count(&entry);
            lane.recent.push((entry, None));
        }
        self.events.push(UnpackedEvent::of(record, bytes));
        Ok(())
    }

    /// Finishes a recent entry and returns it, unless it is gone.
    pub fn end(
        &mut self,
        target: &str,
        position: Position,
        note: &Arc<str>,
        hour: Millis,
        used: Usage,
    ) -> Option<&Entry> {
        let lane = self.lanes.get_mut(target)?;
        let index = lane.recent.binary_search_by_key(&position, |(entry, _)| entry.position).ok()?;
        let (entry, end @ None) = &mut lane.recent[index] else { return None };
        *end = Some(Arc::clone(note));
        lane.depth.entries -= 1;
        lane.depth.bytes -= entry.event.len() as i64;
        *self.usage.entry(hour).or_default() += used;
        Some(entry)
    }
}

impl Lane {
    /// The recent entries that have not ended.
    pub fn waiting(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.recent.iter().filter(|(_, end)| end.is_none()).map(|(entry, _)| entry)
    }

    /// With only the recent entries counting for `oldest` and `last`.
    pub fn backlog(&self) -> Backlog {
        let [entries, bytes, shed] = [self.depth.entries, self.depth.bytes, self.depth.shed].map(i64::cast_unsigned);
        let oldest = self.waiting().next().map(|entry| entry.accepted_at);
        let last = self.waiting().next_back().map_or(0, |entry| entry.position);
        Backlog { entries, bytes, shed, oldest, last, ..Backlog::default() }
    }
}

/// The writer holds this through each transaction, and leaves it empty if that fails.
#[derive(Clone, Default)]
pub struct Shared(pub Arc<Mutex<Option<Recent>>>);

impl Shared {
    /// What `look` sees, and a snapshot of the tables at the same moment. The writer waits for `look`.
    pub fn look<'a, T>(&self, db: &'a Db, look: impl FnOnce(&Recent) -> T) -> Result<(T, Transaction<'a>)> {
        let mut slot = self.0.lock();
        let snapshot = db.unchecked_transaction()?;
        // A snapshot starts with its first read.
        db.prepare_cached("SELECT 1 FROM progress")?.exists([])?;
        let recent = slot.take().map_or_else(|| Recent::load(db), Ok)?;
        Ok((look(slot.insert(recent)), snapshot))
    }
}
