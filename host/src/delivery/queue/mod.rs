//! Brings the calls of a queue's consumers to its lane, on whichever node that runs.

mod calls;
mod relay;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::oneshot, time::Instant};

pub use self::calls::{Call, Change, Content, ReceiptHandle, Receive, Received, Refusal, Reply};
pub(super) use self::relay::Relay;
use super::Delivery;
use crate::{
    digest::ShortId,
    id::TenantId,
    storage::LaneKey,
    targets::{Answer, Message, Target},
};

/// How long a call waits for its lane, besides the time that it asks for. A dead node's lanes move within this.
const PATIENCE: Duration = Duration::from_secs(14);
const RETRY: Duration = Duration::from_millis(25);
/// How often an alert asks whether its notice has been deleted.
const OFFER_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the target is not a queue any more")]
    NoQueue,
    #[error("the queue cannot answer now, because its database or its node is away; send this again")]
    Unavailable,
}

/// A call that waits for its lane. Dropping it makes the caller look for the lane again.
pub(super) struct WaitingCall {
    pub call: Call,
    pub caller: oneshot::Sender<Reply>,
}

/// The calls that a lane has yet to look at.
#[derive(Default)]
pub(super) struct Calls(Mutex<Vec<WaitingCall>>);

impl Calls {
    fn push(&self, call: WaitingCall) {
        let mut calls = self.0.lock();
        // Callers come and go while a lane waits for its lease.
        calls.retain(|open| !open.caller.is_closed());
        calls.push(call);
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn take(&self) -> Vec<WaitingCall> {
        std::mem::take(&mut self.0.lock())
    }
}

impl Call {
    fn wait(&self) -> Duration {
        if let Self::Receive(receive) = self { receive.wait } else { Duration::ZERO }
    }

    /// The same call, when `elapsed` of its wait is over.
    fn after(&self, elapsed: Duration) -> Self {
        match *self {
            Self::Receive(receive) => Self::Receive(Receive { wait: receive.wait.saturating_sub(elapsed), ..receive }),
            _ => self.clone(),
        }
    }
}

impl Delivery {
    /// Dropping the future withdraws the call. A change may still be made then.
    pub async fn call(self: &Arc<Self>, lane: &LaneKey, call: Call) -> Result<Reply, CallError> {
        let started = Instant::now();
        let attempts = async {
            loop {
                if !self.catalog.by_id(lane.tenant).is_some_and(|tenant| tenant.has_queue(&lane.target)) {
                    return Err(CallError::NoQueue);
                }
                let call = call.after(started.elapsed());
                let reply = match self.cluster.other_owner(lane) {
                    Some(owner) => self.call_there(owner, lane, call).await,
                    None => self.call_here(lane, call).await,
                };
                match reply {
                    Some(reply) => return Ok(reply),
                    None if self.stop.is_cancelled() => return Err(CallError::Unavailable),
                    None => tokio::time::sleep(RETRY).await,
                }
            }
        };
        tokio::time::timeout(call.wait() + PATIENCE, attempts).await.unwrap_or(Err(CallError::Unavailable))
    }

    /// `None` if the lane has ended or moved meanwhile.
    async fn call_here(self: &Arc<Self>, lane: &LaneKey, call: Call) -> Option<Reply> {
        let (caller, reply) = oneshot::channel();
        // The handle is dropped before the wait, since it would keep the lane from ending.
        {
            let handle = self.wake(lane.clone(), None);
            handle.calls.push(WaitingCall { call, caller });
            handle.wake.notify_one();
        }
        let reply = reply.await.ok()?;
        if let Reply::Messages(messages) = &reply
            && !messages.is_empty()
        {
            self.catalog.by_id(lane.tenant)?.pace_deliveries(messages.len()).await;
        }
        Some(reply)
    }

    /// Says whether a consumer has deleted the message.
    async fn offer(self: &Arc<Self>, tenant: TenantId, target: &Target, content: Content) -> Result<bool, CallError> {
        let reply = self.call(&LaneKey { tenant, target: target.name.clone() }, Call::Offer(content)).await?;
        Ok(matches!(reply, Reply::IsDeleted(true)))
    }

    /// A test does not wait for a consumer, since whoever tests a queue usually starts one afterwards.
    pub(super) async fn offer_test(self: &Arc<Self>, tenant: TenantId, target: &Target, id: ShortId) -> Answer {
        let message = match target.test_message(id) {
            Ok(message) => message,
            Err(reason) => return Answer::Rejected(reason),
        };
        let offered = self.offer(tenant, target, message.into()).await;
        offered.map_or_else(|error| Answer::Down(error.to_string()), |_| Answer::Done)
    }

    /// The message stays on offer after a failure, so a later try can find that it has been deleted meanwhile.
    pub(super) async fn offer_until_deleted(
        self: &Arc<Self>,
        tenant: TenantId,
        target: &Target,
        message: Message,
    ) -> Answer {
        let content = Content::from(message);
        let deletion = async {
            while !self.offer(tenant, target, content.clone()).await? {
                tokio::time::sleep(OFFER_INTERVAL).await;
            }
            Ok::<_, CallError>(())
        };
        match tokio::time::timeout(target.common.timeout(), deletion).await {
            Ok(Ok(())) => Answer::Done,
            Ok(Err(error)) => Answer::Down(error.to_string()),
            Err(_) => Answer::Down("no consumer has deleted the notice from the queue yet".to_owned()),
        }
    }
}
