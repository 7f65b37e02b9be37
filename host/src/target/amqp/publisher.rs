//! One channel to the broker: it declares the exchange, publishes a batch, and matches the confirms to it.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use lapin::{
    BasicProperties, Channel, Confirmation, ErrorKind, ExchangeKind,
    message::BasicReturnMessage,
    options::{BasicPublishOptions, ConfirmSelectOptions, ExchangeDeclareOptions},
    types::{AMQPValue, FieldTable},
};

use super::{Settings, transport};
use crate::{
    net::Leash,
    target::{Answer, Connection, Message},
};

pub struct Publisher {
    settings: Arc<Settings>,
    channel: Channel,
    /// The broker tells it only by refusing a message.
    max_body: usize,
    /// `None` only while being dropped.
    link: Option<(lapin::Connection, Leash)>,
}

impl Publisher {
    pub(super) async fn start(
        connection: lapin::Connection,
        leash: Leash,
        settings: Arc<Settings>,
    ) -> Result<Self, String> {
        let channel = open_channel(&connection, &settings).await?;
        Ok(Self { settings, channel, max_body: usize::MAX, link: Some((connection, leash)) })
    }

    async fn publish(&self, messages: &[Message]) -> lapin::Result<Vec<Answer>> {
        let options = BasicPublishOptions { mandatory: self.settings.mandatory, immediate: false };
        let mut confirms = Vec::with_capacity(messages.len());
        for message in messages {
            if message.body.len() > self.max_body {
                confirms.push(None);
                continue;
            }
            let (exchange, key) = (self.settings.exchange.as_str(), message.destination());
            let properties = properties(message, self.settings.delivery_mode);
            match self.channel.basic_publish(exchange.into(), key.into(), options, &message.body, properties).await {
                Ok(confirm) => confirms.push(Some(confirm)),
                // This says only that the channel is closed. An earlier message has the broker's reason.
                Err(error) => {
                    for confirm in confirms.into_iter().flatten() {
                        confirm.await?;
                    }
                    return Err(error);
                }
            }
        }

        let mut answers = Vec::with_capacity(messages.len());
        // lapin hangs a returned message on whichever confirm comes next, so it is known by its id.
        let mut returned = HashMap::new();
        for (message, confirm) in messages.iter().zip(confirms) {
            let (answer, back) = match confirm {
                Some(confirm) => judge(confirm.await?),
                None => (too_large(message, self.max_body), None),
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

#[async_trait]
impl Connection for Publisher {
    fn is_closed(&self) -> bool {
        !self.channel.status().connected()
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, String> {
        self.link.iter().for_each(|(_, leash)| leash.renew());
        let mut outcome = self.publish(messages).await;
        // One message that is too large closes the channel under the whole batch.
        if let (Some(max), Some((connection, _))) = (outcome.as_ref().err().and_then(size_limit), &self.link) {
            self.channel = open_channel(connection, &self.settings).await?;
            self.max_body = max;
            outcome = self.publish(messages).await;
        }
        outcome.map_err(|error| format!("publishing failed: {error}"))
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        if let Some((connection, leash)) = self.link.take() {
            transport::close(connection, leash);
        }
    }
}

async fn open_channel(connection: &lapin::Connection, settings: &Settings) -> Result<Channel, String> {
    let Settings { exchange, exchange_type, durable, internal, auto_deleted, no_wait, .. } = settings;
    let refused = |error: lapin::Error| format!("the broker refused the exchange: {error}");
    let channel = connection.create_channel().await.map_err(refused)?;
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
        channel
            .exchange_declare(exchange.as_str().into(), kind, options, FieldTable::default())
            .await
            .map_err(refused)?;
    }
    channel.confirm_select(ConfirmSelectOptions::default()).await.map_err(refused)?;
    Ok(channel)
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

fn judge(confirmation: Confirmation) -> (Answer, Option<BasicReturnMessage>) {
    match confirmation {
        Confirmation::Ack(back) => (Answer::Done, back),
        Confirmation::Nack(back) => (Answer::Retry("the broker refused the message (nack)".to_owned()), back),
        Confirmation::NotRequested => (Answer::Down("the broker does not confirm messages".to_owned()), None),
    }
}

/// RabbitMQ has no code of its own for a message that is too large. Its text ends in the limit.
fn size_limit(error: &lapin::Error) -> Option<usize> {
    let ErrorKind::ProtocolError(error) = error.kind() else { return None };
    let text = error.get_message().as_str().strip_prefix("PRECONDITION_FAILED - message size ")?;
    text.rsplit_once(" max size ")?.1.parse().ok()
}

fn too_large(message: &Message, max: usize) -> Answer {
    Answer::Rejected(format!(
        "the message has {} bytes, and the broker's `max_message_size` is {max}",
        message.body.len()
    ))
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
