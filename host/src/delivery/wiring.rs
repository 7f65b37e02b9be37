//! What delivery takes from the world around it. The simulator replaces each part.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::lane::{SendId, Tuning};
use crate::{
    clock::Clock,
    net::Dialer,
    targets::{Answer, Link, Message, Target},
};

/// The way to one target. Dropping a send abandons it.
pub trait Sender: Send + Sync {
    /// Resolves to `id` and one answer for each message, in order.
    fn send(self: Arc<Self>, id: SendId, messages: Vec<Message>) -> BoxFuture<'static, (SendId, Vec<Answer>)>;
}

impl Sender for Link {
    fn send(self: Arc<Self>, id: SendId, messages: Vec<Message>) -> BoxFuture<'static, (SendId, Vec<Answer>)> {
        Box::pin(async move { (id, Self::send(&self, &messages).await) })
    }
}

pub type Connect = dyn Fn(Arc<Target>, Dialer) -> Arc<dyn Sender> + Send + Sync;

pub struct Wiring {
    pub connect: Box<Connect>,
    pub clock: Clock,
    pub tuning: Tuning,
}

impl Default for Wiring {
    fn default() -> Self {
        Self {
            connect: Box::new(|target, dialer| Arc::new(Link::new(target, dialer))),
            clock: Clock::default(),
            tuning: Tuning::default(),
        }
    }
}
