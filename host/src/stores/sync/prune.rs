//! Removes the entries whose objects are gone.
//!
//! An entry is removed only after the store has said, for that one key, that it has no such object. The listing only
//! saves those requests for the keys that it has shown.

use std::{collections::VecDeque, hash::BuildHasher, sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{keys, run::Run};
use crate::{
    delivery::reason_for_tenant,
    source::ListedObject,
    stores::{
        client::{Client, Listing},
        feed::{Access, Feed, Halt},
    },
    targets::Scan,
};

/// How many keys all of a node's syncs remember together. A key takes eight bytes.
const MAX_REMEMBERED: usize = 4_000_000;
const MAX_PER_SYNC: usize = 2_000_000;

/// A node's room for remembered keys, with a permit for each key.
pub struct Memory(Arc<Semaphore>);

impl Default for Memory {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_REMEMBERED)))
    }
}

/// The hashes of some of the keys that a listing has shown.
pub struct Present {
    hasher: foldhash::quality::RandomState,
    hashes: Vec<u64>,
    memory: Arc<Semaphore>,
    permit: Option<OwnedSemaphorePermit>,
}

impl Present {
    pub fn new(Memory(memory): &Memory) -> Self {
        Self { hasher: Default::default(), hashes: Vec::new(), memory: Arc::clone(memory), permit: None }
    }

    /// Returns `false` if there is no room to remember the objects' keys.
    pub fn extend(&mut self, objects: &[ListedObject]) -> bool {
        let permit = Arc::clone(&self.memory).try_acquire_many_owned(objects.len() as u32).ok();
        let Some(mut permit) = permit.filter(|_| self.hashes.len() < MAX_PER_SYNC) else { return false };
        if let Some(earlier) = self.permit.take() {
            permit.merge(earlier);
        }
        self.permit = Some(permit);
        self.hashes.extend(objects.iter().map(|object| self.hasher.hash_one(&*object.key)));
        true
    }

    /// The hashes must be sorted.
    fn contains(&self, key: &str) -> bool {
        self.hashes.binary_search(&self.hasher.hash_one(key)).is_ok()
    }
}

impl Run {
    /// Goes through all of the target's entries. After a failure it begins again at the first.
    pub(super) async fn prune(&mut self) -> Result<(), Halt> {
        let _turn = self.turn(&self.access().await?.0).await?;
        let (first, target) = self.access().await?;
        let mut client = self.stores.client_for(&first);
        let mut present = match self.present.take() {
            Some(present) => present,
            None => self.list_again(&first, &mut client).await?,
        };
        let sort = move || {
            present.hashes.sort_unstable();
            present
        };
        self.present = Some(self.stores.parts.pipeline.budgets().host_work.run(first.tenant.id, sort).await);

        let status = &mut self.job.state.status;
        status.unidentified = 0;
        if status.check {
            status.removed = 0;
        }
        let start = format!("{}/", status.bucket);
        let mut scan =
            Scan { bucket: status.bucket.clone(), prefix: format!("{start}{}", status.prefix), cursor: None };
        let link = self.stores.parts.delivery.link(&first.tenant, &target);
        loop {
            let page = self.unless_stopped(link.read_entries(&scan)).await?;
            let page = page.map_err(|error| {
                Halt::Transient(format!(
                    "the target's entries cannot be read: {}",
                    reason_for_tenant(&target.name, error)
                ))
            })?;
            let keys =
                page.keys.iter().filter(|key| key.starts_with(&scan.prefix)).filter_map(|key| key.strip_prefix(&start));
            let is_in_doubt =
                |key: &&str| !key.is_empty() && !self.present.as_ref().is_some_and(|present| present.contains(key));
            let mut in_doubt = VecDeque::from_iter(keys.filter(is_in_doubt).map(str::to_owned));
            // Waiting keeps the place in the scan.
            while let Err(halt) = self.remove_if_gone(&first, &mut client, &mut in_doubt).await {
                let Halt::Waiting(what) = halt else { return Err(halt) };
                self.wait(what.to_owned(), Duration::from_secs(1)).await?;
            }
            self.job.state.status.unidentified += page.unidentified;
            self.job.state.status.waiting = None;
            self.save().await?;
            scan.cursor = page.cursor;
            if scan.cursor.is_none() {
                return Ok(());
            }
        }
    }

    /// Rebuilds [`Present`] after a restart, which is quicker than asking the store about each entry.
    async fn list_again(&self, access: &Access, client: &mut Client) -> Result<Present, Halt> {
        let mut present = Present::new(&self.stores.sync_memory);
        let mut listing = Listing::new(&access.bucket, &self.job.state.status.prefix, None, false);
        loop {
            self.access().await?;
            let objects = self.unless_stopped(listing.next(client)).await?.map_err(|error| access.halt(error))?;
            if !present.extend(&objects) || listing.is_complete {
                return Ok(present);
            }
        }
    }

    /// Queues a removal for each key whose object is gone. If it halts, `keys` has the keys that are still to do.
    async fn remove_if_gone(
        &mut self,
        first: &Access,
        client: &mut Client,
        keys: &mut VecDeque<String>,
    ) -> Result<(), Halt> {
        let (access, target) = self.access().await?;
        if !access.is_like(first) {
            return Err(Halt::Transient("the source has changed".to_owned()));
        }
        if keys.is_empty() {
            return Ok(());
        }
        self.wait_for_room(&access).await?;
        let stores = Arc::clone(&self.stores);
        let mut feed = Feed::begin(&stores, access.tenant.id, self.destination()).await?;
        let mut gone = VecDeque::new();
        for key in Vec::from_iter(keys.iter().cloned()) {
            let missing_at = self.unless_stopped(client.missing_at(&access.bucket, &key)).await?;
            match missing_at.map_err(|error| access.halt(error))? {
                Some(at) => gone.push_back((key, at)),
                None => keys.retain(|other| *other != key),
            }
        }
        let objects = Vec::from_iter(gone.iter().map(|(key, _)| keys::named(key.clone())));
        if let Some(reason) = stores.chosen_key(&access, &target, &objects).await? {
            return Err(Halt::Failed(reason));
        }
        while !gone.is_empty() {
            let (access, _) = self.access().await?;
            self.wait_for_room(&access).await?;
            let owned = access.clone();
            let (taken, queued) =
                feed.queue(&access, &mut gone, move |(key, at)| owned.snapshot(*at).removal(key).ok()).await?;
            keys.drain(..taken.len());
            self.job.state.status.removed += queued;
        }
        Ok(())
    }
}
