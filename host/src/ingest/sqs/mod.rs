//! Polls one queue: receive, commit, and only then delete. Whatever fails before that, SQS hands the message out again,
//! to this node or another.

mod client;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::{sync::watch, time::Instant};

use self::client::{Client, Message};
use super::{
    Ingest, IngestError,
    sns::Notice,
    submit::{CommitPermit, Submission, Transport},
};
use crate::{
    api::Name,
    catalog::{STALENESS, Source, Tenant},
    id::TenantId,
    source::{Body, Decoded, Records, put_in_order},
};

/// The pause after a first failure. It is also the least time between polls that bring nothing.
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// How often messages that found no room are offered again.
const ROOM_INTERVAL: Duration = Duration::from_secs(2);

struct Poller {
    ingest: Arc<Ingest>,
    /// The owner and the source as they were at the start. The poller ends when a setting that it uses changes.
    owner: Arc<Tenant>,
    source: Arc<Source>,
    snapshots: watch::Receiver<Arc<Tenant>>,
}

/// Runs until the source or its tenant's egress changes, or either goes away.
pub async fn poll(ingest: Arc<Ingest>, tenant: TenantId, name: Name) {
    let Some(snapshots) = ingest.catalog.watch(tenant) else { return };
    let owner = Arc::clone(&snapshots.borrow());
    let Some(source) = owner.sources.get(&name).cloned() else { return };
    let Some(queue) = source.queue.clone() else { return };
    let mut client = Client::new(queue, ingest.dialer(&owner));
    let mut poller = Poller { ingest, owner, source, snapshots };
    let mut backoff = FIRST_BACKOFF;
    loop {
        let started = Instant::now();
        let Some(received) = poller.unless_changed(client.receive()).await else { return };
        let pause = match async { poller.take(&mut client, &received?).await }.await {
            Ok(taken) => {
                backoff = FIRST_BACKOFF;
                if taken == 0 { FIRST_BACKOFF.saturating_sub(started.elapsed()) } else { continue }
            }
            Err(error) => {
                poller.ingest.record_contact(&poller.owner, &poller.source, Some(error)).await;
                let next = MAX_BACKOFF.min(2 * backoff);
                std::mem::replace(&mut backoff, next)
            }
        };
        if poller.unless_changed(tokio::time::sleep(pause)).await.is_none() {
            return;
        }
    }
}

impl Poller {
    async fn unless_changed<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let Self { owner, source, snapshots, .. } = self;
        let has_changed = |now: &Arc<Tenant>| {
            let is_same = now.sources.get(&source.name).is_some_and(|now| now.is_like(source));
            !is_same || now.spec.suspended || now.egress() != owner.egress()
        };
        tokio::select! {
            biased;
            _ = snapshots.wait_for(has_changed) => None,
            result = work => Some(result),
        }
    }

    /// Commits the messages and deletes them from the queue. Returns how many it has deleted.
    ///
    /// While a backlog is full, the poller keeps the messages. Each receive counts towards the queue's
    /// `maxReceiveCount`, so receiving more would move events to the queue's own dead letters.
    async fn take(&mut self, client: &mut Client, messages: &[Message]) -> Result<usize, String> {
        let handles = loop {
            match self.commit(messages).await {
                Err(full @ (IngestError::Full(_) | IngestError::AllFull)) => {
                    self.ingest.record_contact(&self.owner, &self.source, Some(full.to_string())).await;
                    if self.unless_changed(tokio::time::sleep(ROOM_INTERVAL)).await.is_none() {
                        return Ok(0);
                    }
                }
                other => break other.map_err(|error| error.to_string())?,
            }
        };
        if !handles.is_empty() {
            client.delete(&handles).await?;
        }
        Ok(handles.len())
    }

    /// Returns the receipt handles of the messages that may now be deleted.
    async fn commit(&self, messages: &[Message]) -> Result<Vec<String>, IngestError> {
        let Self { ingest, source, snapshots, .. } = self;
        // As for a request: a rule that was saved on another node before a message came must apply to it.
        ingest.sync.catch_up(STALENESS).await?;
        let bytes = messages.iter().map(|message| message.body.len()).sum();
        let mut permit = CommitPermit::wait(&ingest.budgets, &self.owner, bytes, None).await;
        let mut records = Vec::new();
        let mut handles = Vec::new();
        let mut trouble = None;
        for Message { receipt_handle, body } in messages {
            match self.open(body.clone().into()).await {
                Ok(found) => {
                    records.extend(found);
                    handles.push(receipt_handle.clone());
                }
                Err(error) => trouble = Some(error),
            }
        }
        let owner = Arc::clone(&snapshots.borrow());
        if let Err(limited) = owner.count_events(records.len()) {
            // The messages are hidden from other pollers for now, so one short wait is better than handing them back.
            tokio::time::sleep(limited.retry_after.min(MAX_BACKOFF)).await;
            owner.count_events(records.len())?;
        }
        let in_order = move || {
            put_in_order(&mut records);
            Records::from(records)
        };
        let records = ingest.budgets.host_work.run_sized(owner.id, bytes, in_order).await;
        let batch = ingest.match_all(&owner, source, records, &mut permit).await?;
        let submission = Submission { owner: &owner, source, transport: Transport::Poll, batch, permit };
        ingest.submit(submission).await?;
        // A refused message is only noted. An error would cause a backoff, and so slow the other messages down.
        if trouble.is_some() {
            ingest.record_contact(&owner, source, trouble).await;
        }
        Ok(handles)
    }

    /// Decodes a message. It fails if other settings could accept the message, which then stays in the queue.
    async fn open(&self, body: Bytes) -> Result<Vec<Decoded>, String> {
        let Self { ingest, owner, source, .. } = self;
        let Body { records, notices } = match ingest.decode(owner, source, &body).await {
            Ok(decoded) => decoded,
            Err(reason) => return Ok(vec![Decoded::invalid(&body, reason)]),
        };
        if let Some(notice) = Notice::only(&notices).map_err(|error| error.to_string())? {
            // The queue's policy has decided who may send, so only a link to follow needs its signature checked.
            let checked = if notice.asks_to_confirm() {
                ingest.verify(owner, source, &notice).await
            } else if source.spec.topic_arn.is_empty() {
                Ok(())
            } else {
                notice.check_topic(&source.spec.topic_arn)
            };
            checked.map_err(|error| error.to_string())?;
        }
        Ok(ingest.with_defaults(|defaults| records.into_vec(defaults)))
    }
}
