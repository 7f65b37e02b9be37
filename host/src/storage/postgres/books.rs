//! The rows that one commit works on: locked and read at its start, changed in memory, and written at its end.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use jiff::Timestamp;
use tokio_postgres::Row;

use super::{
    connection::{Connection, values},
    settle::{self, Ended},
    writer::{Done, Job},
};
use crate::{
    api::{Name, OnFull, Usage},
    id::TenantId,
    storage::{
        Append, BacklogFull, Entry, Fed, LaneKey, NewEvent, Result,
        format::{
            Damaged, damaged,
            intake::{self, Arrival, Depth},
            run::{Kind, Loose},
            slice::Slice,
        },
    },
};

const LOCK: &str = "
    SELECT tenant, max_backlog_bytes, max_journal_bytes - journal_bytes, max_dead_bytes - dead_bytes, dead_bytes > 0,
           last_event, trimmed_to, last_dead_letter, max_journal_bytes - copy_bytes
    FROM tenants WHERE tenant = ANY ($1) ORDER BY tenant FOR NO KEY UPDATE";

const LANES: &str = "
    SELECT tenant, target, entries, bytes, shed, last, (SELECT life FROM nodes WHERE life = owner), epoch
    FROM lanes WHERE tenant = ANY ($1)";

pub struct Books {
    /// The id of this node's.
    pub life: i64,
    pub now: i64,
    started: Instant,
    /// A tenant that was deleted while its write was on its way has none.
    pub accounts: BTreeMap<TenantId, Account>,
    /// Of shared sources: the last event's time, and how many were accepted and unclaimed.
    pub shared: BTreeMap<Name, [i64; 3]>,
}

#[derive(Default)]
pub struct Account {
    max_backlog: i64,
    pub journal_room: i64,
    pub copy_room: i64,
    pub dead_room: i64,
    pub has_dead_letters: bool,
    pub last_event: i64,
    pub trimmed_to: i64,
    pub dead_last_id: i64,
    pub lanes: BTreeMap<Name, Lane>,
    /// Those of the runs that settlements are about which are in the journal.
    pub journalled: BTreeMap<i64, Kind>,
    /// The rest is what this commit brings.
    pub events: Vec<Loose>,
    pub ended: Vec<Ended>,
    /// By position.
    pub attempts: BTreeMap<i64, (Kind, Vec<Arc<str>>)>,
    pub used: Usage,
    pub must_trim: bool,
}

#[derive(Default)]
pub struct Lane {
    pub depth: Depth,
    /// The life and the epoch of the claim on it, if that life goes on.
    pub owner: Option<(i64, i64)>,
    pub vitals: Option<Vec<u8>>,
    pub is_changed: bool,
    pub added: Vec<Entry>,
    pub fed: Option<Fed>,
    /// The rows that settlements are about, by their `last`, and which of them have changed.
    pub slices: BTreeMap<i64, Slice>,
    pub settled: BTreeSet<i64>,
    /// Whether one of the rows that settlements are about cannot be read.
    pub is_damaged: bool,
}

impl Books {
    /// Starts a transaction.
    pub async fn open(db: &Connection, jobs: &[Job]) -> Result<Self> {
        let (mut tenants, mut spans) = (BTreeSet::new(), Vec::new());
        for job in jobs {
            match job {
                Job::Append(append) => tenants.extend(append.events.iter().map(|event| event.tenant.0)),
                Job::Settle { lane, settlements, .. } | Job::SetAside(lane, settlements) => {
                    tenants.insert(lane.tenant.0);
                    spans.extend(settle::spans(lane, settlements));
                }
                Job::Claim(LaneKey { tenant, .. }, _) | Job::Release(LaneKey { tenant, .. }, _) | Job::Trim(tenant) => {
                    tenants.insert(tenant.0);
                }
            }
        }
        let (started, tenants, mut batch) = (Instant::now(), Vec::from_iter(tenants), db.begin());
        batch.add(LOCK, values![tenants.clone()]).add(LANES, values![tenants]).each(settle::SLICES, spans);
        let [accounts, lanes, slices] = db.last(&mut batch).await?;

        let accounts = accounts.iter().map(|row| (TenantId(row.get(0)), Account::read(row))).collect();
        let now = Timestamp::now().as_millisecond();
        let mut books = Self { life: db.life.id, now, started, accounts, shared: BTreeMap::new() };
        for row in lanes {
            let Some(lane) = books.lane(&key_of(&row)?) else { continue };
            lane.depth = Depth { entries: row.get(2), bytes: row.get(3), shed: row.get(4), last: row.get(5) };
            lane.owner = row.get::<_, Option<i64>>(6).zip(row.get(7));
        }
        for row in slices {
            let key = key_of(&row)?;
            let Some(account) = books.accounts.get_mut(&key.tenant) else { continue };
            let lane = account.lanes.entry(key.target).or_default();
            let Ok(slice) = slice_at(&row, 2) else {
                lane.is_damaged = true;
                continue;
            };
            let kind = row.get::<_, Option<i64>>(6).and_then(Kind::from_stored);
            account.journalled.extend(kind.filter(|_| slice.run > account.trimmed_to).map(|kind| (slice.run, kind)));
            lane.slices.insert(slice.last, slice);
        }
        Ok(books)
    }

    pub fn lane(&mut self, key: &LaneKey) -> Option<&mut Lane> {
        Some(self.accounts.get_mut(&key.tenant)?.lanes.entry(key.target.clone()).or_default())
    }

    pub fn apply(&mut self, job: Job) -> Result<Done> {
        let life = self.life;
        let applied = match job {
            Job::Append(append) => return Ok(self.append(&append)?.map_or(Done::Applied, Done::Full)),
            Job::Settle { lane, epoch, settlements, vitals } => {
                let account = self.accounts.get_mut(&lane.tenant);
                return Ok(
                    account.map_or(Done::Applied, |it| it.settle(&lane.target, (life, epoch), settlements, vitals))
                );
            }
            Job::SetAside(lane, settlements) => {
                self.accounts.get_mut(&lane.tenant).map(|account| account.apply(&lane.target, settlements)).is_some()
            }
            Job::Claim(key, epoch) => {
                let free = self.lane(&key).filter(|lane| lane.owner.is_none_or(|(owner, _)| owner == life));
                free.map(|lane| (lane.owner, lane.is_changed) = (Some((life, epoch)), true)).is_some()
            }
            Job::Release(key, epoch) => {
                let ours = self.lane(&key).filter(|lane| lane.owner == Some((life, epoch)));
                ours.map(|lane| (lane.owner, lane.is_changed) = (None, true)).is_some()
            }
            Job::Trim(tenant) => self.accounts.get_mut(&tenant).map(|account| account.must_trim = true).is_some(),
        };
        Ok(if applied { Done::Applied } else { Done::Denied })
    }

    fn append(&mut self, append: &Append) -> Result<Option<BacklogFull>> {
        if append.on_full == OnFull::Refuse
            && let Some(full) = self.first_without_room(&append.events)?
        {
            return Ok(Some(full));
        }
        let arrival = Arrival::of(append);
        if let Some([accepted, unclaimed]) = intake::shared_counts(append) {
            let seen = self.shared.entry(append.source.clone()).or_default();
            *seen = [arrival.received_at, seen[1] + accepted, seen[2] + unclaimed];
        }
        append.events.iter().try_for_each(|event| self.insert(event, &arrival)).map(|()| None)
    }

    pub fn first_without_room(&self, events: &[NewEvent]) -> Result<Option<BacklogFull>> {
        intake::first_without_room(events, |tenant, target| {
            Ok(self.accounts.get(&tenant).map(|account| (account.depth(target), account.max_backlog)))
        })
    }

    /// Journals an event and queues its deliveries.
    pub fn insert(&mut self, event: &NewEvent, arrival: &Arrival<'_>) -> Result<()> {
        let Some(account) = self.accounts.get_mut(&event.tenant) else { return Ok(()) };
        account.last_event += 1;
        let depth = |target: &Name| Result::<_>::Ok(account.depth(target));
        let record = arrival.record(account.last_event, event, account.max_backlog, depth)?;
        let bytes = record.pack();
        for (delivery, entry) in event.deliveries.iter().zip(record.entries(&bytes)) {
            let lane = account.lanes.entry(delivery.route.target.clone()).or_default();
            lane.is_changed = true;
            let Some(entry) = entry?.1 else {
                lane.depth.shed += 1;
                continue;
            };
            lane.fed.get_or_insert_with(|| Fed::after(lane.depth, self.started)).add(lane.depth, &entry);
            lane.depth.count(&entry);
            lane.added.push(entry);
        }
        account.events.push(Loose::of(&record, bytes));
        Ok(())
    }
}

impl Account {
    fn read(row: &Row) -> Self {
        Self {
            max_backlog: row.get(1),
            journal_room: row.get(2),
            dead_room: row.get(3),
            has_dead_letters: row.get(4),
            last_event: row.get(5),
            trimmed_to: row.get(6),
            dead_last_id: row.get(7),
            copy_room: row.get(8),
            ..Self::default()
        }
    }

    fn depth(&self, target: &Name) -> Depth {
        self.lanes.get(target).map(|lane| lane.depth).unwrap_or_default()
    }
}

/// From a row that starts with `tenant, target`.
pub fn key_of(row: &Row) -> Result<LaneKey> {
    Ok(LaneKey { tenant: TenantId(row.get(0)), target: Name::reference(row.get(1)).map_err(damaged)? })
}

/// From the columns `last, run, objects, entries`, which start at `at`.
pub fn slice_at(row: &Row, at: usize) -> Result<Slice, Damaged> {
    Slice::unpack(row.get(at), row.get(at + 1), row.get(at + 2), row.get(at + 3))
}
