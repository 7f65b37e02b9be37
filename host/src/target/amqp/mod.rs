//! AMQP 0-9-1: publishes to an exchange and waits for the broker's confirms.

mod transport;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use lapin::{
    BasicProperties, Channel, Confirmation, ExchangeKind,
    message::BasicReturnMessage,
    options::{BasicPublishOptions, ConfirmSelectOptions, ExchangeDeclareOptions},
    types::{AMQPValue, FieldTable},
    uri::{AMQPUri, AMQPUserInfo},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Answer, Connection, Kind, Message, Outgoing, Pace,
    settings::{Common, Own},
    template::Template,
};
use crate::{
    model::{Invalid, Name},
    net::{Dialer, Endpoint, Leash, Schemes},
};

const SCHEMES: Schemes = Schemes { plain: ("amqp", 5672), secure: ("amqps", 5671) };
/// The protocol's limit on names. lapin panics beyond it.
const MAX_NAME_BYTES: usize = 255;
/// An unroutable batch comes back whole.
const MAX_ANSWER_BYTES: usize = 32 << 20;

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    exchange: String,
    exchange_type: String,
    routing_key: String,
    durable: bool,
    internal: bool,
    auto_deleted: bool,
    no_wait: bool,
    mandatory: bool,
    delivery_mode: u8,
}

impl Default for Settings {
    /// The exchange's flags default as in MinIO. `mandatory` and `delivery_mode` default to losing nothing.
    fn default() -> Self {
        Self {
            exchange: String::new(),
            exchange_type: "direct".to_owned(),
            routing_key: String::new(),
            durable: false,
            internal: false,
            auto_deleted: false,
            no_wait: false,
            mandatory: true,
            delivery_mode: 2,
        }
    }
}

pub struct Amqp {
    settings: Arc<Settings>,
    endpoint: Endpoint,
    login: AMQPUri,
    routing_key: Template,
}

impl Amqp {
    pub fn new(own: Own, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let settings: Settings = own.read()?;
        let endpoint = common.endpoint(SCHEMES)?;
        let mut login = AMQPUri::default();
        if let Some((username, password)) = endpoint.credentials() {
            login.authority.userinfo = AMQPUserInfo { username, password };
        }
        login.vhost = Some(endpoint.sole_path()?).filter(|vhost| !vhost.is_empty()).unwrap_or_else(|| "/".to_owned());
        settings.check(&login.vhost)?;
        let routing_key = Template::parse("routing_key", &settings.routing_key, tenant)?;
        Ok(Self { settings: Arc::new(settings), endpoint, login, routing_key })
    }

    async fn open_channel(&self, connection: &lapin::Connection) -> lapin::Result<Channel> {
        let Settings { exchange, exchange_type, durable, internal, auto_deleted, no_wait, .. } = &*self.settings;
        let channel = connection.create_channel().await?;
        // The default exchange cannot be declared, and the broker's own can only be checked.
        if !exchange.is_empty() {
            let options = ExchangeDeclareOptions {
                passive: exchange.starts_with("amq."),
                durable: *durable,
                auto_delete: *auto_deleted,
                internal: *internal,
                nowait: *no_wait,
            };
            let kind = ExchangeKind::Custom(exchange_type.clone());
            channel.exchange_declare(exchange.as_str().into(), kind, options, FieldTable::default()).await?;
        }
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(channel)
    }
}

impl Settings {
    fn check(&self, vhost: &str) -> Result<(), Invalid> {
        const TYPES: [&str; 4] = ["direct", "fanout", "topic", "headers"];
        let Self { exchange, exchange_type, routing_key, .. } = self;
        let names =
            [("exchange", &**exchange), ("exchange_type", exchange_type), ("routing_key", routing_key), ("url", vhost)];
        if let Some((field, _)) = names.iter().find(|(_, name)| name.len() > MAX_NAME_BYTES) {
            return Err(Invalid::new(*field, format!("AMQP allows names of at most {MAX_NAME_BYTES} bytes")));
        }
        // Plugins name their types `x-…`.
        if !TYPES.contains(&exchange_type.as_str()) && !exchange_type.starts_with("x-") {
            return Err(Invalid::unknown("value", exchange_type, TYPES).under("exchange_type"));
        }
        if exchange.is_empty() && routing_key.is_empty() {
            return Err(Invalid::new("exchange", "is required, unless `routing_key` names a queue"));
        }
        if self.delivery_mode > 2 {
            return Err(Invalid::new("delivery_mode", "must be 2 (persistent), 1 (transient) or 0 (unset)"));
        }
        Ok(())
    }
}

#[async_trait]
impl Kind for Amqp {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    fn settings(&self) -> Value {
        serde_json::json!(self.settings)
    }

    /// Each connection costs a thread.
    fn pace(&self) -> Pace {
        Pace { batch: 256, concurrency: 1 }
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let routing_key = self.routing_key.render(outgoing);
        if routing_key.len() > MAX_NAME_BYTES {
            return Err(format!("the routing key has {} bytes; AMQP allows {MAX_NAME_BYTES}", routing_key.len()));
        }
        let mut message = Message { routing_key: Some(routing_key), ..outgoing.message() };
        for (name, value) in [("minio-bucket", outgoing.current.bucket()), ("minio-event", outgoing.current.name())] {
            message.headers.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
        Ok(message)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        let (stream, leash) = dialer.dial(&self.endpoint, MAX_ANSWER_BYTES).await?;
        let connection = transport::open(stream, self.login.clone()).await;
        let connection = connection.map_err(|error| format!("the broker refused the connection: {error}"))?;
        let channel = self.open_channel(&connection).await;
        let channel = channel.map_err(|error| format!("the broker refused the exchange: {error}"))?;
        let link = Some((connection, leash));
        Ok(Box::new(Publisher { settings: Arc::clone(&self.settings), channel, link }))
    }
}

struct Publisher {
    settings: Arc<Settings>,
    channel: Channel,
    /// `None` only while being dropped.
    link: Option<(lapin::Connection, Leash)>,
}

impl Drop for Publisher {
    fn drop(&mut self) {
        if let Some((connection, leash)) = self.link.take() {
            transport::close(connection, leash);
        }
    }
}

#[async_trait]
impl Connection for Publisher {
    fn is_closed(&self) -> bool {
        !self.channel.status().connected()
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, String> {
        self.link.iter().for_each(|(_, leash)| leash.renew());
        self.publish(messages).await.map_err(|error| format!("publishing failed: {error}"))
    }
}

impl Publisher {
    async fn publish(&self, messages: &[Message]) -> lapin::Result<Vec<Answer>> {
        let options = BasicPublishOptions { mandatory: self.settings.mandatory, immediate: false };
        let mut confirms = Vec::with_capacity(messages.len());
        for message in messages {
            let (exchange, key) = (self.settings.exchange.as_str(), message.destination());
            let properties = properties(message, self.settings.delivery_mode);
            confirms.push(
                self.channel.basic_publish(exchange.into(), key.into(), options, &message.body, properties).await?,
            );
        }

        let mut answers = Vec::with_capacity(messages.len());
        // lapin hangs a returned message on whichever confirm comes next, so it is known by its id.
        let mut returned = HashMap::new();
        for confirm in confirms {
            let (answer, back) = match confirm.await? {
                Confirmation::Ack(back) => (Answer::Done, back),
                Confirmation::Nack(back) => (Answer::Retry("the broker refused the message (nack)".to_owned()), back),
                Confirmation::NotRequested => (Answer::Down("the broker does not confirm messages".to_owned()), None),
            };
            answers.push(answer);
            returned.extend(back.as_ref().map(unroutable));
        }
        for (message, answer) in messages.iter().zip(&mut answers) {
            if let Some(reason) = returned.get(&message.id.to_string()) {
                *answer = Answer::Down(reason.clone());
            }
        }
        Ok(answers)
    }
}

fn properties(message: &Message, delivery_mode: u8) -> BasicProperties {
    let mut headers = FieldTable::default();
    for (name, value) in &message.headers {
        headers.insert(name.as_str().into(), AMQPValue::LongString(value.as_str().into()));
    }
    let properties = BasicProperties::default()
        .with_content_type((&*message.content_type).into())
        .with_headers(headers)
        .with_message_id(message.id.to_string().into());
    if delivery_mode == 0 { properties } else { properties.with_delivery_mode(delivery_mode) }
}

/// The id of a returned message, and why it came back.
fn unroutable(back: &BasicReturnMessage) -> (String, String) {
    let id = back.properties.message_id().as_ref().map(ToString::to_string).unwrap_or_default();
    let reason = format!(
        "unroutable ({}): no queue is bound to the exchange `{}` for the routing key `{}`",
        back.reply_text, back.exchange, back.routing_key
    );
    (id, reason)
}
