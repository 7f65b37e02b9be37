//! The store for many machines: PostgreSQL, which does all of the replication. `docs/cluster.md` has the design.

mod address;
mod blobs;
mod books;
mod catalog;
mod check;
mod cluster;
mod connection;
mod dead_letters;
mod history;
mod import;
mod lanes;
mod leases;
mod ledger;
mod life;
mod locks;
mod notices;
mod pool;
mod presence;
mod primary;
mod replay;
mod rows;
mod salvage;
mod scan;
mod schema;
mod settle;
mod sweep;
mod trim;
mod upgrade;
mod writer;

use std::{
    ops::Range,
    sync::{Arc, atomic::AtomicBool},
};

use async_trait::async_trait;
use futures_util::FutureExt;
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::{Notify, broadcast, mpsc, watch},
    task::JoinSet,
};

use self::{
    books::Books,
    connection::{Connection, away, values},
    leases::Leases,
    life::{Life, random_id},
    locks::Locks,
    notices::Untold,
    pool::{Lent, Pool},
    primary::Primary,
    writer::{Done, Job, Writer},
};
use super::{
    Append, Backlog, BacklogFull, BlobKey, CatalogStore, Change, Cluster, Damage, DeadLetters, Document, Entry, Fed,
    Followed, History, Journalled, LaneKey, LaneRead, Ledger, Listed, Outbox, Page, Replay, Result, Settlement,
    Storage, Trail, UsageQuery, UsageRow, Wakeups, format::salvage::Progress,
};
use crate::{
    api::{AuditEntry, Name, Replayed, Selection, SourceActivity},
    id::TenantId,
};

pub use self::{address::Address, import::Moved};

pub struct Postgres {
    node: Arc<Node>,
    tasks: Mutex<JoinSet<()>>,
    /// The name of a task that has ended by itself.
    ended: watch::Sender<Option<&'static str>>,
}

/// What the store shares with its tasks and its leases.
struct Node {
    id: i64,
    installation: i64,
    primary: Primary,
    /// It has ended while the database is away.
    life: RwLock<Arc<Life>>,
    serving: AtomicBool,
    /// The nodes that serve, ascending.
    members: RwLock<Vec<i64>>,
    /// Four pools, so that none of these waits for another: lanes, people, changes, and the catalog that all need.
    readers: Pool,
    onlookers: Pool,
    editors: Pool,
    follower: Pool,
    writer: Writer,
    leases: Leases,
    locks: Locks,
    untold: Untold,
    beat_now: Notify,
    look_for_work: Notify,
    wake: mpsc::UnboundedSender<(LaneKey, Fed)>,
    arrivals: broadcast::Sender<TenantId>,
}

impl Node {
    fn life(&self) -> Arc<Life> {
        Arc::clone(&self.life.read())
    }

    /// While the database is away only the heartbeat dials. The error may reach a tenant, so it names no host.
    async fn connect(&self) -> Result<Connection> {
        let life = self.life();
        let connected = life.ended.run_until_cancelled(self.primary.connect(&life)).await.ok_or_else(away)?;
        connected.inspect_err(|error| tracing::warn!(%error, "cannot connect to the database")).map_err(|_| away())
    }
}

impl Postgres {
    /// Makes or migrates the tables. The node gets no lanes before it has joined.
    ///
    /// An `id` that a node had before takes that node's leases at once, so the caller must know that it is dead.
    pub async fn open(address: Address, id: Option<i64>) -> Result<(Self, Wakeups)> {
        let (primary, life) = (Primary::at(address), Arc::new(Life::new()));
        let installation = schema::prepare(&primary.find(&life, None).await?).await?;
        let ((wake, wakeups), (jobs, orders)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let node = Arc::new(Node {
            id: id.unwrap_or_else(random_id),
            installation,
            primary,
            life: life.into(),
            serving: false.into(),
            members: RwLock::default(),
            readers: Pool::of(3),
            onlookers: Pool::of(3),
            editors: Pool::of(2),
            follower: Pool::of(1),
            writer: Writer(jobs),
            leases: Leases::default(),
            locks: Locks::default(),
            untold: Untold::default(),
            beat_now: Notify::new(),
            look_for_work: Notify::new(),
            wake,
            arrivals: broadcast::Sender::new(4096),
        });
        let presence = node.enter(None).await?;
        let store = Self { node, tasks: Mutex::default(), ended: watch::Sender::new(None) };
        store.spawn("heartbeat", |node| async move { node.stay(presence).await });
        store.spawn("writer", |node| async move { node.keep_writing(orders).await });
        store.spawn("notifier", |node| async move { node.keep_telling().await });
        store.spawn("lane finder", |node| async move { node.keep_looking_for_work().await });
        store.spawn("sweeper", |node| async move { node.keep_sweeping().await });
        Ok((store, wakeups))
    }

    /// Starts a task that should run until the store is closed.
    fn spawn<F: Future<Output = ()> + Send + 'static>(&self, name: &'static str, task: impl FnOnce(Arc<Node>) -> F) {
        let task = std::panic::AssertUnwindSafe(task(Arc::clone(&self.node))).catch_unwind();
        let ended = self.ended.clone();
        self.tasks.lock().spawn(async move {
            let _ = task.await;
            ended.send_replace(Some(name));
        });
    }

    /// Reads a lane, and clears away the damage that is in the way.
    async fn read_past_damage<T, F>(&self, lane: &LaneKey, read: impl Fn() -> F) -> Result<Page<T>>
    where
        F: Future<Output = lanes::Read<T>>,
    {
        let mut progress = Progress::default();
        loop {
            let obstacle = match read().await? {
                Ok(page) => return Ok(page),
                Err(obstacle) => progress.check(obstacle)?,
            };
            self.node.clear(lane, obstacle).await?;
        }
    }

    /// Lets the retired blobs' grace pass.
    #[cfg(all(test, feature = "servers"))]
    pub async fn pass_grace(&self) -> Result<()> {
        let db = self.editor().await?;
        let round = blobs::next_round(&db, None).await?;
        blobs::next_round(&db, Some(round)).await.map(drop)
    }

    async fn reader(&self) -> Result<Lent<'_>> {
        self.node.readers.get(&self.node).await
    }

    async fn onlooker(&self) -> Result<Lent<'_>> {
        self.node.onlookers.get(&self.node).await
    }

    async fn editor(&self) -> Result<Lent<'_>> {
        self.node.editors.get(&self.node).await
    }
}

#[async_trait]
impl CatalogStore for Postgres {
    async fn documents(&self, after: Option<TenantId>) -> Result<Vec<(TenantId, Document)>> {
        catalog::documents(&*self.reader().await?, after).await
    }

    async fn change(&self, tenant: TenantId, changes: Vec<Change>) -> Result<()> {
        let versions = &self.node.locks.versions;
        let expected = versions.lock().get(&tenant).copied();
        if let Some(version) = catalog::change(&*self.editor().await?, tenant, changes, expected).await? {
            versions.lock().entry(tenant).and_modify(|expected| *expected = version);
        }
        Ok(())
    }

    async fn blob(&self, tenant: TenantId, key: BlobKey) -> Result<Option<Vec<u8>>> {
        blobs::get(&*self.reader().await?, tenant, key).await
    }
}

#[async_trait]
impl Outbox for Postgres {
    async fn append(&self, append: Append) -> Result<Result<(), BacklogFull>> {
        Ok(if let Done::Full(full) = self.node.writer.write(Job::Append(append)).await? { Err(full) } else { Ok(()) })
    }

    async fn backlogs(&self) -> Result<Vec<(LaneKey, Backlog)>> {
        lanes::backlogs(&*self.onlooker().await?).await
    }

    async fn read_lane(&self, lane: LaneKey, read: LaneRead) -> Result<Page<Entry>> {
        self.read_past_damage(&lane, || async { lanes::read(&*self.reader().await?, &lane, &read).await }).await
    }

    async fn read_lane_backwards(&self, lane: LaneKey, positions: Range<u64>, limit: usize) -> Result<Page<Entry>> {
        self.read_past_damage(&lane, || async {
            lanes::read_backwards(&*self.reader().await?, &lane, positions.clone(), limit).await
        })
        .await
    }

    async fn list_lane(&self, lane: LaneKey, positions: Range<u64>, limit: usize) -> Result<Page<Listed>> {
        self.read_past_damage(&lane, || async {
            lanes::list(&*self.reader().await?, &lane, positions.clone(), limit).await
        })
        .await
    }

    async fn waiting_before(&self, lane: LaneKey, objects: Vec<u64>, position: u64) -> Result<Vec<u64>> {
        self.node.life().objects.waiting_before(self, lane, objects, position).await
    }

    async fn settle(&self, lane: LaneKey, settlements: Vec<Settlement>) -> Result<()> {
        self.node.settle(lane, settlements).await
    }

    async fn replay(&self, lane: LaneKey, replays: Vec<Replay>, newest_seen: Option<u64>) -> Result<Replayed> {
        let db = self.editor().await?;
        // The job only says whose books to open.
        let mut books = Books::open(&db, &[Job::Trim(lane.tenant)]).await?;
        let replayed = replay::queue(&db, &mut books, &lane, &replays, newest_seen).await?;
        self.node.close_books(&db, books).await.map(|()| replayed)
    }

    async fn backlog(&self, lane: LaneKey) -> Result<Backlog> {
        lanes::backlog(&*self.onlooker().await?, &lane).await
    }

    async fn dead_letters(&self, tenant: TenantId, which: Selection, after: u64, limit: usize) -> Result<DeadLetters> {
        dead_letters::list(&*self.onlooker().await?, tenant, &which, after, limit).await
    }

    async fn purge_dead_letters(&self, tenant: TenantId, which: Selection) -> Result<u64> {
        let (mut purged, mut after) = (0, 0);
        // In slices, so that the tenant's events get in between.
        loop {
            let db = self.editor().await?;
            db.run(db.begin().add(catalog::LOCK, values![tenant.0])).await?;
            let removed = dead_letters::remove_some(&db, tenant, &which, after).await?;
            db.commit().await?;
            let Some((count, last)) = removed else { return Ok(purged) };
            (purged, after) = (purged + count.cast_unsigned(), last);
        }
    }
}

#[async_trait]
impl History for Postgres {
    async fn journal(&self, tenant: TenantId, before: u64, limit: usize) -> Result<Page<Journalled>> {
        history::before(&*self.onlooker().await?, tenant, before, limit).await
    }

    async fn keep_journal(&self, tenant: TenantId) -> Result<()> {
        trim::keep(&*self.editor().await?, tenant).await
    }

    async fn follow(&self, tenant: TenantId, cursor: Option<u64>, limit: usize) -> Result<Followed> {
        history::after(&*self.onlooker().await?, tenant, cursor, limit).await
    }

    async fn trails(&self, tenant: TenantId, event: u64, routes: usize) -> Result<Vec<Trail>> {
        history::trails(&*self.onlooker().await?, tenant, event, routes).await
    }

    async fn note_source(&self, tenant: TenantId, source: Name, error: Option<String>) -> Result<()> {
        ledger::note_source(&*self.editor().await?, tenant, &source, error.as_deref()).await
    }

    async fn source_activity(&self, tenant: TenantId, source: Name) -> Result<SourceActivity> {
        ledger::source_activity(&*self.onlooker().await?, tenant, &source).await
    }
}

#[async_trait]
impl Ledger for Postgres {
    async fn usage(&self, query: UsageQuery) -> Result<Page<UsageRow>> {
        ledger::usage(&*self.onlooker().await?, &query).await
    }

    async fn audit(&self, tenant: Option<TenantId>, before: u64, limit: usize) -> Result<Page<AuditEntry>> {
        ledger::audit(&*self.onlooker().await?, tenant, before, limit).await
    }
}

#[async_trait]
impl Storage for Postgres {
    fn check_ready(&self) -> Result<()> {
        self.node.life().goes_on().then_some(()).ok_or_else(away)
    }

    async fn check(&self, repair: bool) -> Result<Vec<Damage>> {
        self.node.check(repair).await
    }

    fn damaged(&self) -> u64 {
        self.node.primary.damage.count()
    }

    async fn failure(&self) -> String {
        let name = self.ended.subscribe().wait_for(Option::is_some).await.ok().and_then(|name| *name);
        format!("the database's {} has ended", name.unwrap_or("task"))
    }

    async fn close(&self) {
        let node = &self.node;
        let leave = async {
            // It has its turn after what is queued.
            node.writer.write(Job::Trim(TenantId::OPERATOR)).await?;
            let mut tasks = std::mem::take(&mut *self.tasks.lock());
            tasks.shutdown().await;
            node.leave().await
        };
        if !matches!(tokio::time::timeout(presence::GOODBYE, leave).await, Ok(Ok(()))) {
            tracing::warn!("cannot tell the other nodes; they take over when this one's leases expire");
        }
        self.tasks.lock().abort_all();
        node.life().ended.cancel();
        [&node.readers, &node.onlookers, &node.editors, &node.follower].into_iter().for_each(Pool::close);
    }
}
