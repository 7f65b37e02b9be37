//! One channel to the broker: it declares the exchange, publishes a batch, and matches the confirms to it.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use lapin::{
    BasicProperties, Channel, Confirmation, ExchangeKind,
    message::BasicReturnMessage,
    options::{BasicPublishOptions, ConfirmSelectOptions, ExchangeDeclareOptions},
    types::{AMQPValue, FieldTable},
};

use super::{Settings, alarm::Alarm, refusal::Refusal, transport};
use crate::{
    net::StreamGuard,
    targets::{Answer, Connection, Message, template::Destinations},
};

pub struct Publisher {
    settings: Arc<Settings>,
    routing_keys: Destinations,
    channel: Channel,
    alarm: Alarm,
    /// Whether an alarm has interrupted a batch. Its late confirms and returns must not be taken for another's.
    interrupted: bool,
    /// The broker's `max_message_size`, which it reveals only by refusing a message.
    max_body: usize,
    /// `None` only while being dropped.
    link: Option<(lapin::Connection, StreamGuard)>,
}

/// The user may not publish under one of a batch's routing keys.
struct Forbidden(String);

impl Publisher {
    pub(super) async fn start(
        connection: lapin::Connection,
        guard: StreamGuard,
        settings: Arc<Settings>,
        routing_keys: Destinations,
    ) -> Result<Self, String> {
        let alarm = Alarm::watch(&connection);
        let channel = open_channel(&connection, &settings).await?;
        let link = Some((connection, guard));
        Ok(Self { settings, routing_keys, channel, alarm, interrupted: false, max_body: usize::MAX, link })
    }

    /// One message that is too large or forbidden closes the channel under the whole batch. The others then go again.
    async fn publish_all(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        if let Ok(answers) = self.publish_unless_forbidden(messages).await? {
            return Ok(answers);
        }
        let mut answers = Vec::with_capacity(messages.len());
        let mut forbidden = HashMap::new();
        for run in messages.chunk_by(|a, b| a.routing_key == b.routing_key) {
            let key = run[0].destination();
            if !forbidden.contains_key(key) {
                match self.publish_unless_forbidden(run).await? {
                    Ok(part) => answers.extend(part),
                    Err(Forbidden(reason)) => _ = forbidden.insert(key, run[0].unavailable(reason)),
                }
            }
            if let Some(answer) = forbidden.get(key) {
                answers.extend(std::iter::repeat_n(answer.clone(), run.len()));
            }
        }
        Ok(answers)
    }

    /// Unless the outer result is an error, the channel is open afterwards.
    async fn publish_unless_forbidden(
        &mut self,
        messages: &[Message],
    ) -> Result<Result<Vec<Answer>, Forbidden>, Answer> {
        let mut limit_is_new = false;
        loop {
            match self.publish(messages).await.map_err(Refusal::from) {
                Ok(answers) => return Ok(Ok(answers)),
                Err(Refusal::TooLarge(max)) if limit_is_new => {
                    return Err(Answer::Retry(format!("the broker refused a message as larger than {max} bytes")));
                }
                Err(Refusal::TooLarge(max)) => {
                    self.max_body = max;
                    limit_is_new = true;
                    self.reopen().await?;
                }
                Err(Refusal::Forbidden(reason)) => {
                    self.reopen().await?;
                    return Ok(Err(Forbidden(reason)));
                }
                Err(Refusal::Other(answer)) => return Err(answer),
            }
        }
    }

    async fn reopen(&mut self) -> Result<(), Answer> {
        if let Some((connection, _)) = &self.link {
            self.channel = open_channel(connection, &self.settings).await.map_err(Answer::Down)?;
        }
        Ok(())
    }

    async fn publish(&self, messages: &[Message]) -> lapin::Result<Vec<Answer>> {
        let options = BasicPublishOptions { mandatory: self.settings.mandatory, immediate: false };
        let mut confirms = Vec::with_capacity(messages.len());
        for message in messages {
            if message.body.len() > self.max_body {
                confirms.push(None);
                continue;
            }
            let exchange = self.settings.exchange.as_str();
            let key = message.destination();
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
                Some(confirm) => judge(confirm.await?, message, self.routing_keys),
                None => (too_large(message, self.max_body), None),
            };
            answers.push(answer);
            returned.extend(back.as_ref().map(unroutable));
        }
        for (message, answer) in messages.iter().zip(&mut answers) {
            if let Some(reason) = returned.get(&message.id.to_string()) {
                *answer = message.unavailable(reason.clone());
            }
        }
        Ok(answers)
    }
}

#[async_trait]
impl Connection for Publisher {
    /// A blocked connection is kept until the alarm ends. The broker would not notice its end before that, so each
    /// new one would stay open there.
    fn is_closed(&mut self) -> bool {
        !self.channel.status().connected() || (self.interrupted && self.alarm.reason().is_none())
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        self.link.iter().for_each(|(_, guard)| guard.renew());
        let reason = match self.alarm.reason() {
            Some(reason) => reason,
            None if self.interrupted => return Err(blocked("the alarm has just ended")),
            None => {
                let raised = self.alarm.raised();
                let reason = tokio::select! {
                    biased;
                    outcome = self.publish_all(messages) => return outcome,
                    reason = raised => reason,
                };
                self.interrupted = true;
                reason
            }
        };
        Ok(vec![blocked(&reason); messages.len()])
    }
}

fn blocked(reason: &str) -> Answer {
    Answer::Busy(format!("the broker has blocked publishing: {reason}"), None)
}

impl Drop for Publisher {
    fn drop(&mut self) {
        if let Some((connection, guard)) = self.link.take() {
            transport::close(connection, guard);
        }
    }
}

async fn open_channel(connection: &lapin::Connection, settings: &Settings) -> Result<Channel, String> {
    let Settings { exchange, exchange_type, durable, internal, auto_deleted, no_wait, .. } = settings;
    let refused = |error: lapin::Error| format!("the broker refused the exchange: {error}");
    let channel = connection.create_channel().await.map_err(refused)?;
    // The default exchange cannot be declared, and the broker's own can only be checked.
    if settings.declare && !exchange.is_empty() {
        let options = ExchangeDeclareOptions {
            passive: exchange.starts_with("amq."),
            durable: *durable,
            auto_delete: *auto_deleted,
            internal: *internal,
            nowait: *no_wait,
        };
        let kind = ExchangeKind::Custom(exchange_type.clone());
        let declared = channel.exchange_declare(exchange.as_str().into(), kind, options, FieldTable::default()).await;
        declared
            .map_err(|error| format!("{}; to use the exchange as it is, set `declare` to false", refused(error)))?;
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

fn judge(confirmation: Confirmation, message: &Message, keys: Destinations) -> (Answer, Option<BasicReturnMessage>) {
    match confirmation {
        Confirmation::Ack(back) => (Answer::Done, back),
        Confirmation::Nack(back) => {
            let reason = "the broker refused the message (nack): a queue is full or unavailable".to_owned();
            (message.no_room(keys, reason), back)
        }
        Confirmation::NotRequested => (Answer::Down("the broker does not confirm messages".to_owned()), None),
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nack_is_never_the_messages_fault() {
        let scope = |confirmation, keys| judge(confirmation, &Message::sample("k"), keys).0.scope();
        assert_eq!(scope(Confirmation::Ack(None), Destinations::One), "done");
        assert_eq!(scope(Confirmation::Nack(None), Destinations::One), "busy");
        assert_eq!(scope(Confirmation::Nack(None), Destinations::Many), "destination k");
        assert_eq!(scope(Confirmation::NotRequested, Destinations::One), "down");
    }
}
