//! What delivery takes from the world around it. The simulator replaces each part.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::lane::{SendId, Tuning};
use crate::{
    budget::Windows,
    catalog::Tenant,
    clock::Clock,
    net::Dialer,
    targets::{Answer, Link, Message, Target},
};

/// The way to one target. Dropping a send abandons it.
pub trait Sender: Send + Sync {
    /// Resolves to `id` and one answer for each message, in order. A send that was called off before it began has no answers.
    fn send(self: Arc<Self>, id: SendId, messages: Vec<Message>, start: Start) -> BoxFuture<'static, Sent>;

    /// Closes the idle connections if others wait for one. Says whether any are left.
    fn close_if_wanted(&self) -> bool {
        false
    }
}

pub type Sent = (SendId, Option<Vec<Answer>>);

/// What a send waits for before it begins.
pub struct Start {
    /// Its `deliveries_per_second` applies.
    pub tenant: Arc<Tenant>,
    pub called_off: CancellationToken,
}

impl Sender for Link {
    fn send(self: Arc<Self>, id: SendId, messages: Vec<Message>, start: Start) -> BoxFuture<'static, Sent> {
        Box::pin(async move {
            let seat = async {
                start.tenant.pace_deliveries(messages.len()).await;
                let seat = self.seat().await;
                (seat, start.tenant.pace_bytes(messages.iter().map(|message| message.body.len()).sum()).await)
            };
            let Some((seat, _under_way)) = start.called_off.run_until_cancelled(seat).await else { return (id, None) };
            // A slow send must not keep an old snapshot in memory.
            drop(start);
            (id, Some(self.send_from(seat, &messages).await))
        })
    }

    fn close_if_wanted(&self) -> bool {
        Self::close_if_wanted(self)
    }
}

pub type Connect = dyn Fn(Arc<Target>, Dialer) -> Arc<dyn Sender> + Send + Sync;

pub struct Wiring {
    pub connect: Box<Connect>,
    pub clock: Clock,
    pub tuning: Tuning,
    /// Replaces the server's memory budget for windows.
    pub windows: Option<Windows>,
}

impl Default for Wiring {
    fn default() -> Self {
        Self {
            connect: Box::new(|target, dialer| Arc::new(Link::new(target, dialer))),
            clock: Clock::default(),
            tuning: Tuning::default(),
            windows: None,
        }
    }
}
