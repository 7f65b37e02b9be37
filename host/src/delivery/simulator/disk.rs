//! The real store as the lane reaches it: slow, failing at times, and gone after a crash.

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;

use super::{plan::Weather, world::Shared};
use crate::{
    model::{Name, TenantId},
    store::{sqlite::Sqlite, *},
};

pub struct Disk {
    pub store: Arc<Sqlite>,
    pub world: Shared,
    pub life: u32,
}

impl Disk {
    /// Takes some time, and never returns in a process that has crashed.
    async fn pause(&self) {
        let latency = {
            let mut world = self.world.lock();
            let longest = world.plan.store_latency;
            world.up_to(longest)
        };
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        if self.world.lock().life != self.life {
            std::future::pending::<()>().await;
        }
    }

    fn may_fail(&self) -> Result<()> {
        let mut world = self.world.lock();
        let weather = world.weather;
        match weather {
            Weather::StoreFails(share) if world.rng.f64() < share => Err(StoreError("simulated".to_owned())),
            _ => Ok(()),
        }
    }

    /// The call takes effect somewhere within its time, and may fail before or after that.
    async fn rough<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.pause().await;
        self.may_fail()?;
        let result = call.await;
        self.pause().await;
        self.may_fail()?;
        result
    }
}

/// Implements the store with the methods given, and with the listed ones going `rough` or `straight` to the real one.
macro_rules! store {
    (
        rough { $($rough:ident($($rough_argument:ident: $rough_type:ty),*) -> $rough_result:ty;)* }
        straight { $($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)* }
        $($method:tt)*
    ) => {
        #[async_trait]
        impl Store for Disk {
            $(async fn $rough(&self, $($rough_argument: $rough_type),*) -> $rough_result {
                self.rough(self.store.$rough($($rough_argument),*)).await
            })*
            $(async fn $name(&self, $($argument: $type),*) -> $result {
                self.store.$name($($argument),*).await
            })*
            $($method)*
        }
    };
}

store! {
    rough {
        read_lane(lane: LaneKey, read: LaneRead) -> Result<Page<Entry>>;
        read_lane_backwards(lane: LaneKey, positions: Range<u64>, limit: usize) -> Result<Page<Entry>>;
        waiting_before(lane: LaneKey, objects: Vec<u64>, position: u64) -> Result<Vec<u64>>;
        settle(lane: LaneKey, settlements: Vec<Settlement>) -> Result<()>;
    }
    straight {
        documents(after: Option<TenantId>) -> Result<Vec<(TenantId, Document)>>;
        change(tenant: TenantId, changes: Vec<Change>) -> Result<()>;
        append(append: Append) -> Result<Result<(), BacklogFull>>;
        backlogs() -> Result<Vec<(LaneKey, Backlog)>>;
        list_lane(lane: LaneKey, positions: Range<u64>, limit: usize) -> Result<Page<Listed>>;
        backlog(lane: LaneKey) -> Result<Backlog>;
        dead_letters(tenant: TenantId, which: Selection, after: u64, limit: usize) -> Result<DeadLetters>;
        purge_dead_letters(tenant: TenantId, which: Selection) -> Result<u64>;
        journal(tenant: TenantId, before: u64, limit: usize) -> Result<Page<Journalled>>;
        keep_journal(tenant: TenantId) -> Result<()>;
        follow(tenant: TenantId, cursor: Option<u64>, limit: usize) -> Result<Followed>;
        trails(tenant: TenantId, event: u64, routes: usize) -> Result<Vec<Trail>>;
        note_source(tenant: TenantId, source: Name, error: Option<String>) -> Result<()>;
        source_activity(tenant: TenantId, source: Name) -> Result<SourceActivity>;
        usage(query: UsageQuery) -> Result<Page<UsageRow>>;
        audit(tenant: Option<TenantId>, before: u64, limit: usize) -> Result<Page<AuditEntry>>;
        check(repair: bool) -> Result<Vec<Damage>>;
        failure() -> String;
        close() -> ();
    }

    async fn blob(&self, tenant: TenantId, key: BlobKey) -> Result<Option<Vec<u8>>> {
        if self.world.lock().weather == Weather::HostFails {
            return Err(StoreError("simulated".to_owned()));
        }
        self.rough(self.store.blob(tenant, key)).await
    }

    /// The ledger learns of a replay's deliveries here, since their ids are made on the way.
    async fn replay(&self, lane: LaneKey, replays: Vec<Replay>, newest_seen: Option<u64>) -> Result<Replayed> {
        let letters = self.store.dead_letters(lane.tenant, Selection::default(), 0, usize::MAX >> 1).await?;
        {
            let mut world = self.world.lock();
            for Replay { of, object, delivery } in &replays {
                if let Some(letter) = letters.page.items.iter().find(|letter| *of == Stored::DeadLetter(letter.id)) {
                    let max_attempts = world.plan.max_attempts;
                    world.ledger.bury(letter.delivery_id, &letter.cause, max_attempts);
                }
                let object = world.numbers[object];
                world.ledger.accept(delivery.route.id, object);
            }
        }
        self.store.replay(lane, replays, newest_seen).await
    }

    fn check_ready(&self) -> Result<()> {
        self.store.check_ready()
    }

    fn damaged(&self) -> u64 {
        self.store.damaged()
    }
}
