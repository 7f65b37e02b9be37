//! Carries a call to the node that runs its lane, and the reply back.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::oneshot,
    task::{AbortHandle, JoinSet},
};

use super::{Call, PATIENCE, Reply};
use crate::{
    api::Name,
    catalog::STALENESS,
    delivery::Delivery,
    id::TenantId,
    storage::{LaneKey, Mail, NodeId},
};

/// How often a caller checks that the node which it waits for still has the lane.
const OWNER_INTERVAL: Duration = Duration::from_millis(250);

/// It is random, so that a node does not take a reply from before its restart for a new one.
type CallId = u64;

#[derive(Serialize, Deserialize)]
enum RelayMessage {
    Call {
        id: CallId,
        tenant: TenantId,
        #[serde(deserialize_with = "Name::read_reference")]
        target: Name,
        call: Call,
    },
    /// The caller has gone, so no message should be spent on its poll.
    Cancel(CallId),
    /// It has no reply if the lane is not on that node.
    Reply(CallId, Option<Reply>),
}

/// This node's calls that wait for another node.
#[derive(Default)]
pub struct Relay(Mutex<HashMap<CallId, oneshot::Sender<Option<Reply>>>>);

/// Cancels a call when it is dropped, unless the reply has come.
struct PendingCall<'a> {
    delivery: &'a Delivery,
    owner: NodeId,
    id: CallId,
}

impl Drop for PendingCall<'_> {
    fn drop(&mut self) {
        if self.delivery.relay.0.lock().remove(&self.id).is_some() {
            self.delivery.send_to_node(self.owner, &RelayMessage::Cancel(self.id));
        }
    }
}

impl Delivery {
    fn send_to_node(&self, to: NodeId, message: &RelayMessage) {
        self.cluster.send_mail(to, postcard::to_stdvec(message).expect("plain values always serialise"));
    }

    /// `None` if `owner` does not have the lane, or has lost it meanwhile.
    pub(super) async fn call_there(&self, owner: NodeId, lane: &LaneKey, call: Call) -> Option<Reply> {
        let id = fastrand::u64(..);
        let (caller, reply) = oneshot::channel();
        self.relay.0.lock().insert(id, caller);
        let _pending = PendingCall { delivery: self, owner, id };
        self.send_to_node(owner, &RelayMessage::Call { id, tenant: lane.tenant, target: lane.target.clone(), call });
        let moved = async {
            while self.cluster.other_owner(lane) == Some(owner) {
                tokio::time::sleep(OWNER_INTERVAL).await;
            }
            // The old owner may have given out messages a moment ago, and their reply may be on its way.
            tokio::time::sleep(OWNER_INTERVAL).await;
        };
        tokio::select! {
            biased;
            reply = reply => reply.ok().flatten(),
            () = moved => None,
        }
    }

    /// Serves the calls of other nodes, and passes their replies on.
    pub(in crate::delivery) async fn keep_relaying(self: &Arc<Self>) {
        // As a stream, a look into the mail is not dropped when a call ends.
        let mail = stream::repeat(()).then(|()| self.cluster.next_mail()).flat_map(stream::iter);
        let mut mail = std::pin::pin!(mail);
        let mut tasks = JoinSet::new();
        let mut serving = HashMap::<CallId, AbortHandle>::default();
        loop {
            tokio::select! {
                Some(Mail { from, body }) = mail.next() => match postcard::from_bytes(&body) {
                    Ok(RelayMessage::Call { id, tenant, target, call }) => {
                        let served = Arc::clone(self).serve_call(from, id, LaneKey { tenant, target }, call);
                        serving.insert(id, tasks.spawn(served));
                    }
                    Ok(RelayMessage::Cancel(id)) => serving.remove(&id).iter().for_each(AbortHandle::abort),
                    Ok(RelayMessage::Reply(id, reply)) => {
                        if let Some(caller) = self.relay.0.lock().remove(&id) {
                            let _ = caller.send(reply);
                        }
                    }
                    Err(error) => tracing::warn!(%error, "cannot read what another node has sent"),
                },
                Some(ended) = tasks.join_next() => {
                    if let Ok(id) = ended {
                        serving.remove(&id);
                    }
                }
            }
        }
    }

    async fn serve_call(self: Arc<Self>, from: NodeId, id: CallId, lane: LaneKey, call: Call) -> CallId {
        let longest = call.wait() + PATIENCE;
        let reply = async {
            // The caller may know of a change that has yet to reach this node, such as a pause.
            self.sync.catch_up(STALENESS).await.ok()?;
            self.catalog.caught_up(self.catalog.by_id(lane.tenant)?).await.ok()?;
            self.call_here(&lane, call).await
        };
        self.send_to_node(from, &RelayMessage::Reply(id, tokio::time::timeout(longest, reply).await.ok().flatten()));
        id
    }
}
