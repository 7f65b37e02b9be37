//! The consumer's side of each kind of target, read with that server's own client.

#[cfg(feature = "servers")]
pub mod kafka;
#[cfg(feature = "servers")]
pub mod kafka_front;
#[cfg(feature = "servers")]
pub mod mqtt;
#[cfg(feature = "servers")]
pub mod nats;
#[cfg(feature = "servers")]
pub mod outside;
#[cfg(feature = "servers")]
pub mod table;
#[cfg(feature = "servers")]
pub mod tls;

use bucketsieve_tests::Receiver;
use serde_json::Value;

pub trait Sink {
    /// The settings of a target that appends each event here.
    fn target(&self) -> Value;

    /// All that has arrived so far, in order.
    async fn bodies(&mut self) -> Vec<Vec<u8>>;

    /// What is left of a body once this server has stored it.
    fn stored(body: &[u8]) -> Vec<u8> {
        body.to_vec()
    }

    /// The S3 record in what arrives when there is no filter.
    fn record(body: &[u8]) -> Value {
        serde_json::from_slice::<Value>(body).unwrap()["Records"][0].take()
    }
}

/// A sink whose target has further settings.
pub struct With<S>(pub S, pub Value);

impl<S: Sink> Sink for With<S> {
    fn target(&self) -> Value {
        bucketsieve_tests::events::with(self.0.target(), self.1.clone())
    }

    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        self.0.bodies().await
    }

    fn stored(body: &[u8]) -> Vec<u8> {
        S::stored(body)
    }

    fn record(body: &[u8]) -> Value {
        S::record(body)
    }
}

impl Sink for Receiver {
    fn target(&self) -> Value {
        Receiver::target(self)
    }

    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        self.taken().into_iter().map(|received| received.body.into()).collect()
    }
}
