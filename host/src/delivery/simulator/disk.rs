//! The real storage as the lane reaches it: slow, failing at times, and gone after a crash.

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;

use super::{plan::Weather, world::Shared};
use crate::{
    api::{Replayed, Selection},
    id::{DeadLetterId, ObjectId, Position, TenantId},
    storage::{sqlite::Sqlite, *},
};

pub struct Disk {
    pub storage: Arc<Sqlite>,
    pub world: Shared,
    pub session: u32,
}

impl Disk {
    /// Takes some time, and never returns in a process that has crashed.
    async fn pause(&self) {
        let latency = {
            let mut world = self.world.lock();
            let longest = world.plan.storage_latency;
            world.up_to(longest)
        };
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        if self.world.lock().session != self.session {
            std::future::pending::<()>().await;
        }
    }

    fn may_fail(&self) -> Result<()> {
        let mut world = self.world.lock();
        let weather = world.weather;
        match weather {
            Weather::StorageFails(share) if world.rng.f64() < share => {
                Err(StorageError::Transient("simulated".to_owned()))
            }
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

#[async_trait]
impl CatalogStore for Disk {
    async fn documents(&self, after: Option<TenantId>) -> Result<Vec<(TenantId, Document)>> {
        self.storage.documents(after).await
    }

    async fn change(&self, tenant: TenantId, changes: Vec<Change>) -> Result<()> {
        self.storage.change(tenant, changes).await
    }

    async fn blob(&self, tenant: TenantId, key: BlobKey) -> Result<Option<Vec<u8>>> {
        if self.world.lock().weather == Weather::HostFails {
            return Err(StorageError::Transient("simulated".to_owned()));
        }
        self.rough(self.storage.blob(tenant, key)).await
    }
}

/// Implements the outbox with the methods given, and with the listed ones going `rough` or `straight` to the real one.
macro_rules! outbox {
    (
        rough { $($rough:ident($($rough_argument:ident: $rough_type:ty),*) -> $rough_result:ty;)* }
        straight { $($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)* }
        $($method:tt)*
    ) => {
        #[async_trait]
        impl Outbox for Disk {
            $(async fn $rough(&self, $($rough_argument: $rough_type),*) -> $rough_result {
                self.rough(self.storage.$rough($($rough_argument),*)).await
            })*
            $(async fn $name(&self, $($argument: $type),*) -> $result {
                self.storage.$name($($argument),*).await
            })*
            $($method)*
        }
    };
}

outbox! {
    rough {
        read_lane(lane: LaneKey, read: LaneRead) -> Result<Page<Entry>>;
        read_lane_backwards(lane: LaneKey, positions: Range<Position>, limit: usize) -> Result<Page<Entry>>;
        waiting_before(lane: LaneKey, objects: Vec<ObjectId>, position: Position) -> Result<Vec<ObjectId>>;
        settle(lane: LaneKey, settlements: Vec<Settlement>) -> Result<()>;
    }
    straight {
        append(append: Append) -> Result<Result<(), BacklogFull>>;
        backlogs() -> Result<Vec<(LaneKey, Backlog)>>;
        list_lane(lane: LaneKey, positions: Range<Position>, limit: usize) -> Result<Page<Listed>>;
        backlog(lane: LaneKey) -> Result<Backlog>;
        dead_letters(tenant: TenantId, which: Selection, after: DeadLetterId, limit: usize) -> Result<DeadLetters>;
        purge_dead_letters(tenant: TenantId, which: Selection) -> Result<u64>;
    }

    /// The ledger learns of a replay's deliveries here, since their ids are made on the way.
    async fn replay(&self, lane: LaneKey, replays: Vec<Replay>, newest_seen: Option<Position>) -> Result<Replayed> {
        let letters = self.storage.dead_letters(lane.tenant, Selection::default(), DeadLetterId::default(), usize::MAX >> 1).await?;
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
        self.storage.replay(lane, replays, newest_seen).await
    }
}
