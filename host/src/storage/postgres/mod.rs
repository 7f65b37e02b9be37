//! The storage for many machines: PostgreSQL, which does all of the replication. `docs/cluster.md` has the design.

mod address;
mod allowances;
mod backfill;
mod blobs;
mod catalog;
mod check;
mod cluster;
mod columns;
mod connection;
mod dead_letters;
mod erasure;
mod flush;
mod heartbeat;
mod history;
mod import;
mod intake;
mod jobs;
mod lane_page;
mod lanes;
mod leases;
mod ledger;
mod locks;
mod mail;
mod notifications;
mod orders;
mod parameters;
mod pool;
mod primary;
mod replay;
mod rows;
mod salvage;
mod scan;
mod schema;
mod session;
mod settle;
mod space;
mod statistics;
mod steps;
mod sweep;
mod trim;
mod upgrade;
mod write_batch;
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

pub use self::{address::Address, import::Moved};
use self::{
    connection::{Connection, away, values},
    intake::Offer,
    leases::Leases,
    locks::Locks,
    mail::Mailbox,
    notifications::PendingNotifications,
    orders::Writer,
    pool::{Pool, PooledConnection},
    primary::Primary,
    session::{Session, random_id},
    write_batch::WriteBatch,
    writer::Job,
};
use super::{
    Append, Appended, AttemptLog, Backlog, BacklogFull, BlobKey, CatalogStore, Change, Damage, DeadLetters, Document,
    Entry, History, JournalTail, Journalled, LaneKey, LaneRead, LetterOfEvent, Listed, Outbox, PackedOutcomes, Page,
    Replay, Result, Settlement, Storage, Wakeups, format::salvage::Progress, queue::ROW_BYTES,
    space::STAGED_FROM_BYTES,
};
use crate::{
    api::{Name, Replayed, Selection, SourceActivity},
    budget::Pacer,
    id::{DeadLetterId, EventId, ObjectId, Position, TenantId},
};

pub struct Postgres {
    node: Arc<Node>,
    tasks: Mutex<JoinSet<()>>,
    /// The name of a task that has ended by itself.
    ended: watch::Sender<Option<&'static str>>,
}

/// What the storage shares with its tasks and its leases.
struct Node {
    id: i64,
    installation: i64,
    primary: Primary,
    /// While the database cannot be reached, this is the session that has ended.
    session: RwLock<Arc<Session>>,
    serving: AtomicBool,
    /// The nodes that serve, ascending.
    members: RwLock<Vec<i64>>,
    /// For the reads that deliveries wait for. Each kind of work has its own pool, so that none delays another.
    readers: Pool,
    /// For the reads of API calls and listeners.
    query_pool: Pool,
    /// For small changes.
    editors: Pool,
    /// For large changes.
    bulk_pool: Pool,
    /// For the catalog's change feed.
    feed_pool: Pool,
    writer: Writer<Job>,
    intake: Writer<Offer>,
    /// Says when a tenant's tables are written. Its events gather in the intake meanwhile.
    pacer: Mutex<Pacer>,
    /// Notified when the pacer holds a flush back.
    flush_later: Notify,
    leases: Leases,
    locks: Locks,
    pending: PendingNotifications,
    mailbox: Mailbox,
    beat_now: Notify,
    look_for_work: Notify,
    wake: mpsc::UnboundedSender<(LaneKey, Appended)>,
    arrivals: broadcast::Sender<TenantId>,
}

impl Node {
    fn session(&self) -> Arc<Session> {
        Arc::clone(&self.session.read())
    }

    /// While the database is away only the heartbeat dials. The error may reach a tenant, so it names no host.
    async fn connect(&self) -> Result<Connection> {
        let session = self.session();
        let connected = session.ended.run_until_cancelled(self.primary.connect(&session)).await.ok_or_else(away)?;
        connected.inspect_err(|error| tracing::warn!(%error, "cannot connect to the database")).map_err(|_| away())
    }
}

impl Postgres {
    /// Ends once [`Self::open`] is worth a try: it may still fail, but not because the database is away.
    pub async fn wait_for(address: Address) {
        Primary::at(address).wait().await;
    }

    /// Like [`Self::open`], but it makes no tables in an empty database.
    pub async fn open_existing(address: Address) -> Result<Self> {
        let db = Primary::at(address.clone()).find(&Arc::new(Session::new()), None).await?;
        schema::check_tables(&db).await?;
        Ok(Self::open(address, None).await?.0)
    }

    /// Makes or migrates the tables. The node gets no lanes before it has joined.
    ///
    /// An `id` that a node had before takes that node's leases at once, so the caller must know that it is dead.
    pub async fn open(address: Address, id: Option<i64>) -> Result<(Self, Wakeups)> {
        let primary = Primary::at(address);
        let session = Arc::new(Session::new());
        let installation = schema::prepare(&primary.find(&session, None).await?).await?;
        let (wake, wakeups) = mpsc::unbounded_channel();
        let (writer, jobs) = Writer::new();
        let (intake, offers) = Writer::new();
        let node = Arc::new(Node {
            id: id.unwrap_or_else(random_id),
            installation,
            primary,
            session: session.into(),
            serving: false.into(),
            members: RwLock::default(),
            readers: Pool::of(3),
            query_pool: Pool::of(3),
            editors: Pool::of(2),
            bulk_pool: Pool::of(1),
            feed_pool: Pool::of(1),
            writer,
            intake,
            pacer: Mutex::default(),
            flush_later: Notify::new(),
            leases: Leases::default(),
            locks: Locks::default(),
            pending: PendingNotifications::default(),
            mailbox: Mailbox::default(),
            beat_now: Notify::new(),
            look_for_work: Notify::new(),
            wake,
            arrivals: broadcast::Sender::new(4096),
        });
        let heartbeat = node.enter(None).await?;
        let storage = Self { node, tasks: Mutex::default(), ended: watch::Sender::new(None) };
        storage.spawn("heartbeat", |node| async move { node.keep_beating(heartbeat).await });
        storage.spawn("writer", |node| async move { node.keep_writing(jobs).await });
        storage.spawn("intake", |node| async move { node.keep_taking_in(offers).await });
        storage.spawn("flusher", |node| async move { node.keep_flushing().await });
        storage.spawn("notifier", |node| async move { node.keep_notifying().await });
        storage.spawn("mailer", |node| async move { node.keep_mailing().await });
        storage.spawn("lane finder", |node| async move { node.keep_looking_for_work().await });
        storage.spawn("sweeper", |node| async move { node.keep_sweeping().await });
        Ok((storage, wakeups))
    }

    /// Starts a task that should run until the storage is closed.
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
        self.node.flush_all().await?;
        let db = self.editor().await?;
        let round = blobs::next_round(&db, None).await?;
        blobs::next_round(&db, Some(round)).await.map(drop)
    }

    async fn reader(&self) -> Result<PooledConnection<'_>> {
        self.node.readers.get(&self.node).await
    }

    async fn query_connection(&self) -> Result<PooledConnection<'_>> {
        self.node.query_pool.get(&self.node).await
    }

    async fn bulk_connection(&self) -> Result<PooledConnection<'_>> {
        self.node.bulk_pool.get(&self.node).await
    }

    /// Runs a large write, and then waits three times as long. The caller keeps the bulk connection meanwhile, so such
    /// writes take about a quarter of the time of the database's log. Every commit waits for that log, and for longest
    /// when a new file of it is made.
    async fn leaving_gaps<T>(&self, write: impl Future<Output = Result<T>>) -> Result<T> {
        const LONGEST_GAP: std::time::Duration = std::time::Duration::from_millis(750);
        let started = tokio::time::Instant::now();
        let written = write.await?;
        tokio::time::sleep(LONGEST_GAP.min(3 * started.elapsed())).await;
        Ok(written)
    }

    async fn editor(&self) -> Result<PooledConnection<'_>> {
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
        let bytes: usize = changes.iter().map(|change| ROW_BYTES + change.body_len()).sum();
        let db = if bytes < STAGED_FROM_BYTES { self.editor().await? } else { self.bulk_connection().await? };
        if let Some(version) = catalog::change(&db, tenant, changes, expected).await? {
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
        self.node.append(append).await
    }

    async fn backlogs(&self) -> Result<Vec<(LaneKey, Backlog)>> {
        self.node.flush_all_briefly().await?;
        lanes::backlogs(&*self.query_connection().await?).await
    }

    async fn read_lane(&self, lane: LaneKey, read: LaneRead) -> Result<Page<Entry>> {
        self.read_past_damage(&lane, || async { lanes::read(&*self.reader().await?, &lane, &read).await }).await
    }

    async fn read_lane_backwards(
        &self,
        lane: LaneKey,
        positions: Range<Position>,
        limit: usize,
    ) -> Result<Page<Entry>> {
        self.read_past_damage(&lane, || async {
            lanes::read_backwards(&*self.reader().await?, &lane, positions.clone(), limit).await
        })
        .await
    }

    async fn list_lane(&self, lane: LaneKey, positions: Range<Position>, limit: usize) -> Result<Page<Listed>> {
        self.read_past_damage(&lane, || async {
            lanes::list(&*self.reader().await?, &lane, positions.clone(), limit).await
        })
        .await
    }

    async fn waiting_before(&self, lane: LaneKey, objects: Vec<ObjectId>, position: Position) -> Result<Vec<ObjectId>> {
        self.node.session().objects.waiting_before(self, lane, objects, position).await
    }

    async fn settle(&self, lane: LaneKey, settlements: Vec<Settlement>) -> Result<()> {
        self.node.settle(lane, settlements).await
    }

    async fn replay(&self, lane: LaneKey, replays: Vec<Replay>, newest_seen: Option<Position>) -> Result<Replayed> {
        let db = self.bulk_connection().await?;
        // The job only says which tenant the batch must lock. What is in the intake is newer, and so comes afterwards.
        let mut write_batch = WriteBatch::open(&db, &[Job::Trim(lane.tenant)]).await?;
        let replayed = replay::queue(&db, &mut write_batch, &lane, &replays, newest_seen).await?;
        self.node.finish_batch(&db, write_batch).await.map(|()| replayed)
    }

    async fn backlog(&self, lane: LaneKey) -> Result<Backlog> {
        self.node.flush(lane.tenant).await?;
        lanes::backlog(&*self.query_connection().await?, &lane).await
    }

    async fn dead_letters(
        &self,
        tenant: TenantId,
        which: Selection,
        after: DeadLetterId,
        limit: usize,
    ) -> Result<DeadLetters> {
        dead_letters::list(&*self.query_connection().await?, tenant, &which, after, limit).await
    }

    async fn purge_dead_letters(&self, tenant: TenantId, which: Selection) -> Result<u64> {
        let mut purged = 0;
        let mut after = 0;
        // In batches, so that the tenant's events get in between.
        loop {
            let db = self.bulk_connection().await?;
            db.run(db.begin().add(catalog::LOCK, values![tenant.0])).await?;
            let removed = dead_letters::remove_some(&db, tenant, &which, after).await?;
            db.commit().await?;
            let Some((count, last)) = removed else { return Ok(purged) };
            purged += count.cast_unsigned();
            after = last;
        }
    }
}

#[async_trait]
impl History for Postgres {
    async fn journal(&self, tenant: TenantId, before: EventId, limit: usize) -> Result<Page<Journalled>> {
        if before == EventId::MAX {
            self.node.flush(tenant).await?;
        }
        history::before(&*self.query_connection().await?, tenant, before, limit).await
    }

    async fn keep_journal(&self, tenant: TenantId) -> Result<()> {
        trim::keep(&*self.editor().await?, tenant).await
    }

    async fn tail_journal(&self, tenant: TenantId, cursor: Option<EventId>, limit: usize) -> Result<JournalTail> {
        self.node.flush(tenant).await?;
        history::after(&*self.query_connection().await?, tenant, cursor, limit).await
    }

    async fn attempt_logs(&self, tenant: TenantId, event: EventId, routes: usize) -> Result<Vec<AttemptLog>> {
        history::attempt_logs(&*self.query_connection().await?, tenant, event, routes).await
    }

    async fn outcomes(&self, tenant: TenantId, first: EventId, last: EventId) -> Result<Vec<PackedOutcomes>> {
        history::outcomes(&*self.query_connection().await?, tenant, first, last).await
    }

    async fn dead_letters_of(&self, tenant: TenantId, origin: EventId) -> Result<Vec<LetterOfEvent>> {
        dead_letters::of_event(&*self.query_connection().await?, tenant, origin).await
    }

    async fn record_source_contact(&self, tenant: TenantId, source: Name, error: Option<String>) -> Result<()> {
        ledger::record_source_contact(&*self.editor().await?, tenant, &source, error.as_deref()).await
    }

    async fn source_activity(&self, tenant: TenantId, source: Name) -> Result<SourceActivity> {
        // The operator's sources take in the events of all tenants.
        self.flush_for_ledger(Some(tenant).filter(|tenant| *tenant != TenantId::OPERATOR)).await?;
        ledger::source_activity(&*self.query_connection().await?, tenant, &source).await
    }
}

#[async_trait]
impl Storage for Postgres {
    fn check_ready(&self) -> Result<()> {
        self.node.session().is_alive().then_some(()).ok_or_else(away)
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
            // These two writes return once the writes that were queued before them are done.
            node.intake.write(Offer::nothing()).await?;
            node.writer.write(Job::Trim(TenantId::OPERATOR)).await?;
            let mut tasks = std::mem::take(&mut *self.tasks.lock());
            tasks.shutdown().await;
            node.leave().await
        };
        if !matches!(tokio::time::timeout(heartbeat::LEAVE_TIMEOUT, leave).await, Ok(Ok(()))) {
            tracing::warn!("cannot tell the other nodes; they take over when this one's leases expire");
        }
        self.tasks.lock().abort_all();
        node.session().ended.cancel();
        [&node.readers, &node.query_pool, &node.editors, &node.bulk_pool, &node.feed_pool]
            .into_iter()
            .for_each(Pool::close);
    }
}
