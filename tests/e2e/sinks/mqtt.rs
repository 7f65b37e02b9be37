//! A subscriber at Mosquitto, on rumqttc.

use bucketsieve_tests::{outside::Address, unique};
use rumqttc::v5::{
    AsyncClient, Event, EventLoop, MqttOptions,
    mqttbytes::{
        QoS,
        v5::{Packet, Publish},
    },
};
use serde_json::{Value, json};

use super::Sink;

/// To every topic under `name`. The broker keeps its messages until it reads them.
pub struct Subscriber {
    pub name: String,
    pub port: u16,
    client: AsyncClient,
    events: EventLoop,
    seen: Vec<Publish>,
}

impl Subscriber {
    pub async fn new() -> Self {
        Self::on(&Address::shared("mosquitto")).await
    }

    pub async fn on(broker: &Address) -> Self {
        let name = unique("topic");
        let port = broker.port;
        let mut options = MqttOptions::new(&name, "127.0.0.1", port);
        options.set_credentials("tester", "p@ss").set_max_packet_size(Some(1 << 20)).set_connection_timeout(60);
        options.set_keep_alive(std::time::Duration::from_secs(3600));
        let (client, events) = AsyncClient::new(options, 4);
        client.subscribe(format!("{name}/#"), QoS::AtLeastOnce).await.unwrap();
        let mut subscriber = Self { name, port, client, events, seen: Vec::new() };
        subscriber.messages().await;
        subscriber
    }

    /// A message of our own comes back behind all that the broker had taken.
    pub async fn messages(&mut self) -> &[Publish] {
        let end = format!("{}/end", self.name);
        self.client.publish(&end, QoS::AtLeastOnce, false, "").await.unwrap();
        loop {
            match self.events.poll().await.unwrap() {
                Event::Incoming(Packet::Publish(message)) if message.topic == end => return &self.seen,
                Event::Incoming(Packet::Publish(message)) => self.seen.push(message),
                _ => {}
            }
        }
    }

    /// The settings of a target that leads here through another port.
    pub fn target_at(&self, port: u16) -> Value {
        let url = format!("mqtt://tester:p%40ss@127.0.0.1:{port}");
        json!({"kind": "mqtt", "url": url, "topic": format!("{}/events", self.name)})
    }
}

impl Sink for Subscriber {
    fn target(&self) -> Value {
        self.target_at(self.port)
    }

    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        self.messages().await.iter().map(|message| message.payload.to_vec()).collect()
    }
}
