//! Decides when a compile may start.
//!
//! A compile can take a minute and cannot be paused. So each tenant has one at a time, and a new one starts beside the
//! others and does not wait for them to end. Those that have run for long then yield the CPU to it.

use std::{
    hash::Hash,
    sync::{Arc, Weak},
    time::Duration,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedMutexGuard, Semaphore, SemaphorePermit};

use crate::id::TenantId;

/// In each queue. One compile may take 2 GiB.
const MAX_RUNNING: usize = 8;
/// A compile that has run for this long makes way for newer ones.
const LONG: Duration = Duration::from_secs(2);

/// A lock for each key that is in use.
pub struct Locks<K>(Mutex<HashMap<K, Weak<tokio::sync::Mutex<()>>>>);

impl<K> Default for Locks<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash> Locks<K> {
    pub async fn lock(&self, key: K) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.0.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(key, Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }
}

/// The compiles for one purpose.
pub struct Queue {
    turns: Locks<TenantId>,
    slots: Semaphore,
}

impl Default for Queue {
    fn default() -> Self {
        Self { turns: Locks::default(), slots: Semaphore::new(MAX_RUNNING) }
    }
}

impl Queue {
    /// A compile takes its tenant's turn before it takes a slot, so a tenant waits for at most one slot at a time.
    pub async fn turn(&self, tenant: TenantId) -> OwnedMutexGuard<()> {
        self.turns.lock(tenant).await
    }

    pub async fn slot(&self) -> Option<SemaphorePermit<'_>> {
        self.slots.acquire().await.ok()
    }
}

/// What all running compiles share.
#[derive(Default)]
pub struct Compilers {
    started: Notify,
    /// Held while an artifact is in the server's memory, since an artifact can be 128 MiB.
    pub receiving: Arc<tokio::sync::Mutex<()>>,
}

impl Compilers {
    /// Announces a compile. Completes when it has become long and another one starts.
    pub async fn overtaken(&self) {
        self.started.notify_waiters();
        tokio::time::sleep(LONG).await;
        self.started.notified().await;
    }
}
