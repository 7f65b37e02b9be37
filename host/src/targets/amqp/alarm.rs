//! RabbitMQ stops reading from a publisher while it is short of memory or disk, and says so with `connection.blocked`.

use std::pin::pin;

use futures_util::StreamExt;
use lapin::{Connection, Event};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub struct Alarm {
    /// The broker's reason, while the connection is blocked.
    reason: watch::Receiver<Option<String>>,
    /// lapin queues events without a limit, so they are read even while nothing is sent.
    _listener: AbortOnDropHandle<()>,
}

impl Alarm {
    pub fn watch(connection: &Connection) -> Self {
        let (sender, reason) = watch::channel(None);
        let events = connection.events_listener();
        let listener = tokio::spawn(async move {
            let mut events = pin!(events);
            while let Some(event) = events.next().await {
                match event {
                    Event::ConnectionBlocked(reason) => _ = sender.send_replace(Some(reason)),
                    Event::ConnectionUnblocked => _ = sender.send_replace(None),
                    _ => {}
                }
            }
        });
        Self { reason, _listener: AbortOnDropHandle::new(listener) }
    }

    pub fn reason(&self) -> Option<String> {
        self.reason.borrow().clone()
    }

    /// Waits until the connection is blocked, and returns the broker's reason.
    pub fn raised(&self) -> impl Future<Output = String> + use<> {
        let mut receiver = self.reason.clone();
        async move {
            let reason = receiver.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
            match reason {
                Some(reason) => reason,
                None => std::future::pending().await,
            }
        }
    }
}
